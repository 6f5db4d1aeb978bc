function unpack(columns, Numbers) {
  const bytes = (base64) => {
    const letters = atob(base64);
    return new Uint8Array(letters.length).map((_, at) => letters.charCodeAt(at));
  };
  return Object.fromEntries(Object.entries(columns).map(([name, packed]) => [name, new Numbers(bytes(packed).buffer)]));
}

function explore(data) {
  const points = { ...unpack(data.integers, Int32Array), ...unpack(data.reals, Float32Array) };
  const everyPoint = points.frame.map((_, index) => index);
  const canvas = byId("map"), map = new PointMap(canvas, points, data.titles), titles = titleTable(data.titles, filter);
  const releases = {
    both: () => true,
    release: (index) => points.in_release[index],
    against: (index) => points.in_against[index],
    new: (index) => !points.in_against[index],
  };

  function filter() {
    const shown = titles.shown(), inRelease = releases[byId("release").value], terrain = Number(byId("terrain").value);
    const selected = everyPoint.filter((index) =>
      shown[points.title[index]] && inRelease(index) && (terrain < 0 || points.terrain[index] === terrain));
    const [some, all] = [selected.length, everyPoint.length].map((count) => count.toLocaleString("en"));
    byId("count").textContent = `${some} of ${all} frames.`;
    map.select(selected);
  }
  const showWholeMap = () => map.use(byId("map-kind").value);
  const tipAt = (event) => showTip(data, points, event && map.nearest(event.offsetX, event.offsetY));

  byId("release").onchange = byId("terrain").onchange = filter;
  byId("map-kind").onchange = byId("reset").onclick = showWholeMap;
  canvas.onpointerdown = (event) => {
    canvas.setPointerCapture(event.pointerId);
    tipAt(event);
  };
  canvas.onpointermove = (event) => {
    if (event.buttons) map.moveBy(event.movementX, event.movementY);
    tipAt(event.buttons ? null : event);
  };
  canvas.onpointerleave = (event) => event.pointerType === "mouse" && tipAt(null);
  canvas.onwheel = (event) => {
    event.preventDefault();
    map.zoomAt(event.offsetX, event.offsetY, Math.exp(-event.deltaY / 400));
    tipAt(null);
  };
  showWholeMap();
  filter();
}

const data = JSON.parse(byId("data").textContent);
if (data.reason) titleTable(data.titles, () => {});
else explore(data);
