// A title's rectangles, drawn on the picture or typed.
const SMALLEST_SHARE = 0.005;  // Anything smaller was a click.
const EDGE_SHARE = 0.01;  // A side that comes this near to the picture's edge is meant to reach it.
let rectangles = null;

function frameBox(box, [left, top, right, bottom]) {
  const [x, y, width, height] = [left, top, right - left, bottom - top].map(side => `${side * 100}%`);
  Object.assign(box.style, {left: x, top: y, width, height});
  return box;
}

function changeRectangles(change, verb, sides) {
  decide("rectangles", {session_id: session.id, [change]: [sides]}, `${verb} [${sides.join(", ")}] for ${session.title}.`);
}

function showRectangles(stored) {
  if (rectangles && JSON.stringify(stored) !== JSON.stringify(rectangles)) dropPieces();
  rectangles = stored;
  byId("boxes").replaceChildren(...stored.map(sides => frameBox(element("i", ""), sides)));
  byId("rectangles").replaceChildren(...stored.map(sides => {
    const row = element("li", "");
    const remove = () => changeRectangles("remove", "Removed the rectangle", sides);
    row.append(element("span", "name", `[${sides.join(", ")}]`), button("link delete", "Remove", remove));
    return row;
  }));
}

function pointOn(event) {
  const box = byId("screen").getBoundingClientRect();
  return [(event.clientX - box.left) / box.width, (event.clientY - box.top) / box.height].map(
    part => part < EDGE_SHARE ? 0 : part > 1 - EDGE_SHARE ? 1 : Number(part.toFixed(3))
  );
}

byId("screen").onpointerdown = down => {
  const screen = byId("screen"), draft = byId("draft"), [x, y] = pointOn(down);
  if (down.button || !screen.classList.contains("drawing")) return;
  const sidesAt = event => {
    const [toX, toY] = pointOn(event);
    return [Math.min(x, toX), Math.min(y, toY), Math.max(x, toX), Math.max(y, toY)];
  };
  screen.setPointerCapture(down.pointerId);
  screen.onpointermove = event => frameBox(draft, sidesAt(event)).hidden = false;
  screen.onpointerup = event => {
    const sides = sidesAt(event);
    if (Math.min(sides[2] - sides[0], sides[3] - sides[1]) >= SMALLEST_SHARE) changeRectangles("add", "Blanked", sides);
  };
  screen.onlostpointercapture = () => {
    screen.onpointermove = screen.onpointerup = null;
    draft.hidden = true;
  };
};

connect("draw", () => {
  const isDrawing = byId("screen").classList.toggle("drawing");
  byId("draw").setAttribute("aria-pressed", isDrawing);
  byId("drawing").hidden = !isDrawing;
  pause();
});
byId("typed-sides").onsubmit = event => {
  event.preventDefault();
  const sides = byId("sides").value.split(/[\s,[\]]+/).filter(Boolean).map(Number);
  if (sides.length !== 4 || sides.some(Number.isNaN)) return say("Give four shares, such as 0, 0.75, 0.4, 1.", true);
  byId("sides").blur();
  changeRectangles("add", "Blanked", sides);
};

setMark(session.end === null ? null : [session.start, session.end]);
goTo(frame);
decisions = showStored().catch(error => say(error.message, true));
