const polygon = (corners, radius, turn) =>
  Array.from({ length: corners }, (_, corner) => {
    const angle = 2 * Math.PI * (corner / corners + turn);
    return [radius * Math.sin(angle), -radius * Math.cos(angle)];
  });

const arms = (turn) =>
  [0, 1, 2, 3].flatMap((arm) => {
    const angle = 2 * Math.PI * (arm / 4 + turn), cos = Math.cos(angle), sin = Math.sin(angle);
    return [[0.4, -0.4], [1.15, -0.4], [1.15, 0.4]].map(([x, y]) => [x * cos - y * sin, x * sin + y * cos]);
  });

const OUTLINES = {
  circle: polygon(24, 1, 0),
  triangle: polygon(3, 1.3, 0),
  wedge: polygon(3, 1.3, 1 / 2),
  square: polygon(4, 1.2, 1 / 8),
  diamond: polygon(4, 1.25, 0),
  plus: arms(0),
  cross: arms(1 / 8),
};

const markerReach = (radius) => Math.ceil(1.4 * radius + 1);

/** A square canvas with the title's marker in its middle. */
function drawMarker(title, radius, hollow) {
  const canvas = document.createElement("canvas"), reach = markerReach(radius);
  canvas.width = canvas.height = 2 * reach + 1;
  const pen = canvas.getContext("2d", { willReadFrequently: true });
  pen.translate(reach + 0.5, reach + 0.5);
  for (const [x, y] of OUTLINES[title.shape]) pen.lineTo(x * radius, y * radius);
  pen.closePath();
  pen.fillStyle = pen.strokeStyle = title.colour;
  pen.lineWidth = Math.max(0.8, radius / 4);
  if (hollow) pen.stroke();
  else pen.fill();
  return canvas;
}

/** A marker's pixels: their offsets from its middle in an image `width` pixels wide, and how opaque each is. */
function markerStamp(title, radius, hollow, width) {
  const canvas = drawMarker(title, radius, hollow), side = canvas.width, reach = markerReach(radius);
  const pixels = canvas.getContext("2d").getImageData(0, 0, side, side).data, offsets = [], opacities = [];
  for (let pixel = 0; pixel < side * side; pixel++) {
    if (pixels[4 * pixel + 3] < 24) continue;
    offsets.push((Math.floor(pixel / side) - reach) * width + (pixel % side) - reach);
    opacities.push(pixels[4 * pixel + 3]);
  }
  const [red, green, blue] = [1, 3, 5].map((at) => parseInt(title.colour.slice(at, at + 2), 16));
  const colour = red | (green << 8) | (blue << 16);
  return { offsets: Int32Array.from(offsets), opacities: Int32Array.from(opacities), colour };
}

/** One pixel over another. Red and blue lie far enough apart in the word to share a multiplication. */
function blend(over, under, opacity) {
  const redAndBlue = Math.imul(over & 0xff00ff, opacity) + Math.imul(under & 0xff00ff, 256 - opacity);
  const green = Math.imul(over & 0xff00, opacity) + Math.imul(under & 0xff00, 256 - opacity);
  return ((redAndBlue >>> 8) & 0xff00ff) | ((green >>> 8) & 0xff00) | (255 << 24);
}
