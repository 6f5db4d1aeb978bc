// The marked stretch of a session, and its labels.
let mark = null, labels = [], excluded = null;

const spanText = (start, end) => `${timeText(timeOf(start))} to ${timeText(timeOf(end))}`;
const storedText = label => `${timeText(label.start_s)} to ${timeText(label.end_s)}`;
const edges = Object.values(session.timeline).flatMap(lane => Object.values(lane).flat(2));

function place(box, start, end) {
  Object.assign(box.style, {left: share(start), width: share(end - start)});
  return box;
}

function setMark(span) {
  mark = span;
  byId("marked").hidden = !mark;
  if (mark) place(byId("marked"), ...mark);
  byId("mark").value = mark ? `${spanText(...mark)} · frames ${mark[0]} to ${mark[1] - 1}` : "Nothing is marked.";
}

function showSpan(start, end) {
  setMark([start, end]);
  stopAt(start);
}

function labelMark(kind) {
  if (!mark) return say("Mark a stretch first: I and O set its ends, and W marks the whole session.", true);
  const span = {session_id: session.id, content: session.content, start_frame: mark[0], end_frame: mark[1]};
  label([span], kind, `${spanText(...mark)} of ${session.id}`);
}

function deleteLabel(label) {
  if (!label.is_current && !confirm("Deleting a stale label cannot be undone. Delete it?")) return;
  decide("labels", {delete: [label.label_id]}, `Deleted “${labelName(label)}” at ${storedText(label)} of ${session.id}.`);
}

function button(className, text, command) {
  return Object.assign(element("button", className, text), {onclick: command});
}

function labelRow(label) {
  const row = element("li", label.counts ? label.kind : "stale");
  const stale = label.is_current ? "" : "stale: the recording has changed";
  const about = [label.note, label.author, label.source === "person" ? "" : label.source, stale].filter(Boolean);
  row.append(
    button("link", storedText(label), () => showSpan(label.start_frame, label.end_frame)),
    element("bdi", "name", labelName(label)),
    button("link delete", "Delete", () => deleteLabel(label)),
    element("bdi", "note", about.join(" · ")),
  );
  return row;
}

function labelBox(label) {
  return Object.assign(place(element("i", label.kind), label.start_frame, label.end_frame), {title: labelName(label)});
}

async function showStored() {
  const stored = await ask("stored", {}, {sessions: [session.id]});
  labels = stored.labels[session.id];
  byId("labels").replaceChildren(...labels.map(labelRow));
  byId("label-lane").replaceChildren(...labels.filter(label => label.counts).map(labelBox));
  const now = labels.filter(label => label.kind === "exclude").map(label => label.label_id).join();
  if (excluded !== null && now !== excluded) dropPieces();
  excluded = now;
  showRectangles(await ask("rectangles", {session: session.id}));
}

function frameUnder(event) {
  return Math.min(Math.max(rowUnder(event, byId("whole"), session.frames), 0), session.frames - 1);
}

byId("whole").onpointerdown = down => {
  if (down.button) return;
  const whole = byId("whole"), first = frameUnder(down), isMarking = down.shiftKey || down.target.closest("#mark-lane");
  const follow = event => {
    stopAt(frameUnder(event));
    if (isMarking) setMark([Math.min(first, frame), Math.max(first, frame) + 1]);
  };
  whole.setPointerCapture(down.pointerId);
  whole.onpointermove = follow;
  whole.onlostpointercapture = () => whole.onpointermove = null;
  follow(down);
};

const allEdges = () => [...edges, ...mark ?? [], ...labels.flatMap(label => [label.start_frame, label.end_frame])];

connect("mark-in", () => setMark([frame, mark && mark[1] > frame ? mark[1] : frame + 1]));
connect("mark-out", () => setMark([mark && mark[0] <= frame ? mark[0] : 0, frame + 1]));
connect("mark-all", () => setMark([0, session.frames]));
connect("mark-run", () => {
  setMark(Object.values(session.timeline.proof).flat().find(([start, end]) => start <= frame && frame < end));
});
connect("play-mark", () => {
  if (!mark) return say("Nothing is marked.", true);
  stopAt(mark[0]);
  play(Math.min(mark[1], session.frames));
});
connect("edge-back", () => stopAt(allEdges().reduce((best, at) => at < frame ? Math.max(best, at) : best, 0)));
connect("edge-ahead", () => stopAt(allEdges().reduce((best, at) => at > frame ? Math.min(best, at) : best, Infinity)));
connect("delete-label", () => {
  const here = labels.filter(label => label.start_frame <= frame && frame < label.end_frame);
  if (!here.length) return say("No label holds this frame.", true);
  deleteLabel(here.reduce((newest, label) => label.created_at < newest.created_at ? newest : label));
});
for (const link of document.querySelectorAll("[data-span]")) {
  link.onclick = () => showSpan(...JSON.parse(link.dataset.span));
}
connectDecisions(labelMark);
