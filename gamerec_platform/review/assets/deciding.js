// Sends decisions one after another, and remembers how to take each back. The page changes only on an answer.
const UNDO = "gamerec-review-undo", MOST_UNDONE = 100;
let decisions = Promise.resolve(), waiting = 0;

function say(text, isError = false) {
  const status = document.getElementById("said");
  status.value = text;
  status.classList.toggle("error", isError);
}

async function ask(path, query, body) {
  const options = body && {method: "POST", headers: {"Content-Type": "application/json"}, body: JSON.stringify(body)};
  const answer = await fetch(`${path}?${new URLSearchParams(query)}`, options).catch(() => {
    throw new Error("gamerec review does not answer. Start it again, and open the address that it prints.");
  });
  if (!answer.ok) throw Object.assign(new Error(await answer.text()), {status: answer.status});
  return answer.json();
}

const undoable = () => JSON.parse(sessionStorage.getItem(UNDO) ?? "[]");

function remember(steps) {
  sessionStorage.setItem(UNDO, JSON.stringify(steps.slice(-MOST_UNDONE)));
  document.getElementById("undo").title = steps.at(-1)?.words ?? "";
}

/** `work` returns what to tell the curator. Before that, the page shows what is stored now. */
function inTurn(work) {
  waiting += 1;
  decisions = decisions.then(async () => {
    say("Saving…");
    const words = await work();
    await showStored();
    say(words);
  }).catch(error => say(error.message, true)).finally(() => waiting -= 1);
}

function decide(path, change, words, ifRefused = () => {}) {
  inTurn(async () => {
    const {undo} = await ask(path, {}, change).catch(error => {
      ifRefused();
      throw error;
    });
    remember([...undoable(), {path, change: undo, words}]);
    return words;
  });
}

/** Labels these spans, with the page's note. */
function label(spans, kind, what) {
  const note = document.getElementById("note"), tag = document.getElementById("tag");
  const value = kind === "tag" ? tag.value.trim() : "";
  const words = {exclude: `Excluded ${what}.`, accept: `Accepted ${what}.`, tag: `Tagged ${what} as “${value}”.`}[kind];
  const add = spans.map(span => ({...span, kind, value, note: note.value.trim()})), written = note.value;
  note.value = "";
  decide("labels", {add}, words, () => note.value ||= written);
}

/** Connects the controls that the player and the search share. `labelAs` is given a kind. */
function connectDecisions(labelAs) {
  document.getElementById("exclude").onclick = () => labelAs("exclude");
  document.getElementById("accept").onclick = () => labelAs("accept");
  document.getElementById("tagging").onsubmit = event => {
    event.preventDefault();
    leaveField();
    labelAs("tag");
  };
  document.getElementById("note").onkeydown = event => {
    if (event.key !== "Enter") return;
    event.preventDefault();
    leaveField();
  };
  document.getElementById("undo").onclick = () => inTurn(undo);
}

async function undo() {
  const steps = undoable(), last = steps.pop();
  if (!last) return "There is nothing to undo in this tab.";
  const {renamed} = await ask(last.path, {}, last.change).catch(error => {
    if (error.status === 400) remember(steps);  // A step that can never be undone would block those before it.
    throw error;
  });
  // A label that is restored has a new id, and the earlier steps must find it by that.
  for (const {change} of renamed ? steps : []) change.delete &&= change.delete.map(id => renamed[id] ?? id);
  remember(steps);
  return `Undone: ${last.words}`;
}

// Leaving the page would drop a decision that has not been sent yet.
document.addEventListener("click", event => {
  const link = event.target.closest("a[href]");
  if (!link || !waiting || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  decisions.then(() => {
    if (!document.getElementById("said").classList.contains("error")) location.assign(link.href);
  });
});

// Another tab or a command may have changed the labels meanwhile.
window.addEventListener("focus", () => {
  decisions = decisions.then(showStored).catch(error => say(error.message, true));
});

function element(tag, className, text = "") {
  return Object.assign(document.createElement(tag), {className, textContent: text});
}

const labelName = label => label.value ? `${label.kind}: ${label.value}` : label.kind;
