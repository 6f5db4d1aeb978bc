const KEY_STEP = 60, ZOOM_STEP = 1.5, TAP_SLACK = 6;

/** Mouse, touch and keyboard. `show` takes what PointMap.nearest gives, or null. */
function control(canvas, map, show) {
  const held = new Map();
  let travelled = 0, rank = -1;
  const place = (event) => ({ x: event.offsetX, y: event.offsetY });
  const changed = () => {
    rank = -1;
    show(null);
  };
  const zoom = (factor, x = canvas.clientWidth / 2, y = canvas.clientHeight / 2) => {
    map.zoomAt(x, y, factor);
    changed();
  };
  // The middle of a map often lies between its islands, so a key or a button zooms in on the nearest point.
  const zoomIn = () => {
    map.centreOnNearest();
    zoom(ZOOM_STEP);
  };
  const move = (dx, dy) => {
    map.moveBy(dx, dy);
    changed();
  };

  canvas.onpointerdown = (event) => {
    canvas.setPointerCapture(event.pointerId);
    travelled = held.size ? Infinity : 0;
    held.set(event.pointerId, place(event));
  };
  canvas.onpointermove = (event) => {
    const from = held.get(event.pointerId), to = place(event);
    if (!from) return show(map.nearest(to.x, to.y));
    const other = [...held.values()].find((each) => each !== from);
    const apart = (one) => Math.hypot(one.x - other.x, one.y - other.y) || 1;
    held.set(event.pointerId, to);
    travelled += Math.hypot(to.x - from.x, to.y - from.y);
    move((to.x - from.x) / held.size, (to.y - from.y) / held.size);
    if (other) zoom(apart(to) / apart(from), (to.x + other.x) / 2, (to.y + other.y) / 2);
  };
  canvas.onpointerup = canvas.onpointercancel = (event) => {
    held.delete(event.pointerId);
    if (travelled <= TAP_SLACK) show(map.nearest(event.offsetX, event.offsetY, event.pointerType === "touch"));
  };
  canvas.onpointerleave = (event) => event.pointerType === "mouse" && show(null);
  canvas.onwheel = (event) => {
    event.preventDefault();
    zoom(Math.exp(-event.deltaY / 400), event.offsetX, event.offsetY);
  };
  const step = (by) => show(map.fromTheMiddle((rank = Math.min(Math.max(rank + by, 0), map.drawn - 1))));
  const keys = {
    arrowleft: () => move(KEY_STEP, 0),
    arrowright: () => move(-KEY_STEP, 0),
    arrowup: () => move(0, KEY_STEP),
    arrowdown: () => move(0, -KEY_STEP),
    "+": (byId("zoom-in").onclick = zoomIn),
    "=": zoomIn,
    "-": (byId("zoom-out").onclick = () => zoom(1 / ZOOM_STEP)),
    n: () => step(1),
    p: () => step(-1),
    escape: changed,
  };
  canvas.onkeydown = (event) => {
    const act = keys[event.key.toLowerCase()];
    if (!act || event.ctrlKey || event.altKey || event.metaKey) return;
    event.preventDefault();
    act();
  };
  return changed;
}
