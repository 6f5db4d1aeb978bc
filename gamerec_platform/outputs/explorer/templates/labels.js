const LABEL_HEIGHT = 16, LABEL_LETTERS = 20, LABEL_CELL = 32;

/** Names each title where it is densest, for when the marks are too small to be told apart by shape. */
function drawLabels({ canvas, titles, points, drawn, onScreen, screenX, screenY }) {
  const cell = LABEL_CELL * devicePixelRatio, columns = Math.ceil(canvas.width / cell);
  const counts = titles.map(() => new Int32Array(columns * Math.ceil(canvas.height / cell)));
  for (let slot = 0; slot < drawn; slot++) {
    counts[points.title[onScreen[slot]]][((screenY[slot] / cell) | 0) * columns + ((screenX[slot] / cell) | 0)]++;
  }
  const pen = canvas.getContext("2d"), taken = [];
  pen.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
  Object.assign(pen, { font: "11px system-ui, sans-serif", textAlign: "center", textBaseline: "middle" });
  titles.forEach(({ name, colour }, title) => {
    const text = name.length > LABEL_LETTERS ? `${name.slice(0, LABEL_LETTERS - 1)}…` : name;
    const width = pen.measureText(text).width + 8, count = counts[title];
    const isFree = ({ x, y }) =>
      taken.every((label) => Math.abs(label.x - x) > (label.width + width) / 2 || Math.abs(label.y - y) > LABEL_HEIGHT);
    const spot = [...count.keys()]
      .filter((at) => count[at])
      .sort((a, b) => count[b] - count[a])
      .map((at) => ({ x: ((at % columns) + 0.5) * LABEL_CELL, y: (Math.floor(at / columns) + 0.5) * LABEL_CELL }))
      .find(isFree);
    if (!spot) return;
    taken.push({ ...spot, width });
    const box = [spot.x - width / 2, spot.y - LABEL_HEIGHT / 2, width, LABEL_HEIGHT];
    Object.assign(pen, { fillStyle: "#fffe", strokeStyle: colour });
    pen.fillRect(...box);
    pen.strokeRect(...box);
    pen.fillStyle = "#000";
    pen.fillText(text, spot.x, spot.y + 1);
  });
}
