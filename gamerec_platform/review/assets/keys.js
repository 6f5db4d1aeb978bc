// Every command is a control with a `data-key`, so the keyboard and the mouse can do the same things.
const isWriting = element => element.matches("input:not([type=checkbox]), select, textarea");

function keyName(event) {
  const key = event.key === " " ? "Space" : event.key.length === 1 ? event.key.toUpperCase() : event.key;
  return event.shiftKey && key.startsWith("Arrow") ? `Shift+${key}` : key;
}

let lastItem = null;
document.addEventListener("focusin", event => lastItem = event.target.closest("a.item") ?? lastItem);

/** Gives the keys back to the page, at the place in its list where they were. */
function leaveField() {
  document.activeElement.blur();
  lastItem?.focus({preventScroll: true});
}

document.addEventListener("keydown", event => {
  const target = event.target;
  if (isWriting(target)) {
    if (event.key === "Escape") leaveField();
    return;
  }
  const isUndo = (event.ctrlKey || event.metaKey) && event.key === "z";
  if (!isUndo && (event.ctrlKey || event.metaKey || event.altKey)) return;
  const name = isUndo ? "U" : keyName(event);
  if (["Space", "Enter"].includes(name) && target.matches("button, input, summary")) return;
  const control = [...document.querySelectorAll("[data-key]")].find(each => each.dataset.key === name);
  if (!control) return;
  event.preventDefault();
  if (event.repeat && !("repeats" in control.dataset)) return;
  if (isWriting(control)) control.select();
  else control.click();
});

// A clicked button gives up the focus, or else the space bar would press it again.
document.addEventListener("click", event => {
  if (event.detail) event.target.closest("button, summary")?.blur();
});

/** Moves the focus through a list's links. */
function stepThrough(selector, step) {
  const links = [...document.querySelectorAll(selector)], now = links.indexOf(document.activeElement);
  links[Math.min(Math.max(now + step, 0), links.length - 1)]?.focus();
}

for (const button of document.querySelectorAll("[data-step]")) {
  button.onmousedown = event => event.preventDefault();
  button.onclick = () => stepThrough("a.item", Number(button.dataset.step));
}
