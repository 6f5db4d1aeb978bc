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
  const dropTip = control(canvas, map, (hit) => showTip(data, points, hit));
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
    dropTip();
  }
  function showAsSet() {
    map.use(byId("map-kind").value);
    filter();
  }

  byId("release").onchange = byId("terrain").onchange = filter;
  byId("map-kind").onchange = showAsSet;
  byId("reset").onclick = () => {
    for (const id of ["release", "terrain", "map-kind"]) byId(id).selectedIndex = 0;
    titles.reset();
    showAsSet();
  };
  // After Back, a browser may put the controls as they were, and say nothing.
  window.onpageshow = (event) => event.persisted || showAsSet();
  showAsSet();
}

const data = JSON.parse(byId("data").textContent);
if (data.reason) titleTable(data.titles, () => {});
else explore(data);
