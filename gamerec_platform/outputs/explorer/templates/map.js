const LARGEST_RADIUS = 5, LEGIBLE_RADIUS = 4, POINTER_REACH = 12, MOST_ZOOM = 2000;

/** The scatter plot. It writes pixels itself, because a canvas call for each of 100,000 marks takes too long. */
class PointMap {
  constructor(canvas, points, titles) {
    Object.assign(this, { canvas, points, titles, selected: [], drawn: 0, stamps: new Map() });
    [this.onScreen, this.screenX, this.screenY] = [0, 1, 2].map(() => new Int32Array(points.frame.length));
    new ResizeObserver(() => this.redraw()).observe(canvas);
  }

  /** Shows the whole of the "map" or the "scene" layout. */
  use(kind) {
    [this.x, this.y] = [this.points[`${kind}_x`], this.points[`${kind}_y`]];
    const extent = (values) => [values.reduce((a, b) => Math.min(a, b)), values.reduce((a, b) => Math.max(a, b))];
    const [left, right] = extent(this.x), [bottom, top] = extent(this.y);
    [this.spanX, this.spanY] = [right - left || 1, top - bottom || 1];
    [this.centreX, this.centreY, this.zoom] = [(left + right) / 2, (bottom + top) / 2, 1];
    this.redraw();
  }

  select(indices) {
    this.selected = indices;
    this.redraw();
  }

  /** CSS pixels for one unit of the layout. */
  get scale() {
    return 0.92 * this.zoom * Math.min(this.canvas.clientWidth / this.spanX, this.canvas.clientHeight / this.spanY);
  }

  moveBy(dx, dy) {
    this.centreX -= dx / this.scale;
    this.centreY += dy / this.scale;
    this.redraw();
  }

  zoomAt(x, y, factor) {
    const dx = x - this.canvas.clientWidth / 2, dy = y - this.canvas.clientHeight / 2;
    this.moveBy(-dx, -dy);
    this.zoom = Math.min(MOST_ZOOM, Math.max(0.5, this.zoom * factor));
    this.moveBy(dx, dy);
  }

  centreOnNearest() {
    if (!this.selected.length) return;
    const away = (index) => Math.hypot(this.x[index] - this.centreX, this.y[index] - this.centreY);
    const nearest = this.selected.reduce((best, index) => (away(index) < away(best) ? index : best));
    [this.centreX, this.centreY] = [this.x[nearest], this.y[nearest]];
  }

  /** The drawn point nearest to a place on the canvas, and where it is; null if none is within reach. */
  nearest(x, y, isFinger) {
    const ratio = devicePixelRatio;
    let best = -1, least = ((isFinger ? 2 : 1) * POINTER_REACH * ratio) ** 2;
    for (let slot = 0; slot < this.drawn; slot++) {
      const dx = this.screenX[slot] - x * ratio, dy = this.screenY[slot] - y * ratio;
      if (dx * dx + dy * dy <= least) [best, least] = [slot, dx * dx + dy * dy];
    }
    return this.hit(best);
  }

  /** The drawn point of this rank by its distance from the middle of the canvas. */
  fromTheMiddle(rank) {
    const { canvas, screenX, screenY } = this;
    const away = Float32Array.from({ length: this.drawn }, (_, slot) =>
      Math.hypot(screenX[slot] - canvas.width / 2, screenY[slot] - canvas.height / 2));
    this.outward ??= Int32Array.from(away.keys()).sort((a, b) => away[a] - away[b]);
    return this.hit(this.outward[rank] ?? -1);
  }

  hit(slot) {
    const [x, y] = [this.screenX[slot] / devicePixelRatio, this.screenY[slot] / devicePixelRatio];
    return slot < 0 ? null : { index: this.onScreen[slot], x, y };
  }

  redraw() {
    this.pending ??= requestAnimationFrame(() => {
      this.pending = null;
      const [width, height] = [this.canvas.clientWidth, this.canvas.clientHeight].map((side) =>
        Math.max(1, Math.round(side * devicePixelRatio)));
      if (this.image?.width !== width || this.image.height !== height) {
        Object.assign(this.canvas, { width, height });
        this.image = new ImageData(width, height);
        this.stamps.clear();
      }
      this.place(width, height);
      this.paint(width);
    });
  }

  place(width, height) {
    const { x, y, centreX, centreY, selected, onScreen, screenX, screenY } = this;
    const scale = this.scale * devicePixelRatio, margin = markerReach(LARGEST_RADIUS * devicePixelRatio);
    let drawn = 0;
    for (let at = 0; at < selected.length; at++) {
      const index = selected[at];
      const column = width / 2 + (x[index] - centreX) * scale, row = height / 2 - (y[index] - centreY) * scale;
      if (column < margin || row < margin || column >= width - margin || row >= height - margin) continue;
      onScreen[drawn] = index;
      screenX[drawn] = column;
      screenY[drawn++] = row;
    }
    [this.drawn, this.outward] = [drawn, null];
  }

  paint(width) {
    const { points, onScreen, screenX, screenY, drawn } = this, pixels = new Int32Array(this.image.data.buffer);
    // Marks shrink as they get more numerous, which keeps both the overlap and the work in bounds.
    const fitting = Math.min(LARGEST_RADIUS, Math.max(1.25, 300 / Math.sqrt(drawn)));
    const radius = (Math.round(4 * fitting) / 4) * devicePixelRatio;
    if (!this.stamps.has(radius)) {
      const both = (title) => [false, true].map((hollow) => markerStamp(title, radius, hollow, width));
      this.stamps.set(radius, this.titles.flatMap(both));
    }
    const stamps = this.stamps.get(radius);
    pixels.fill(-1);
    for (let slot = 0; slot < drawn; slot++) {
      const index = onScreen[slot], middle = screenY[slot] * width + screenX[slot];
      const { offsets, opacities, colour } = stamps[2 * points.title[index] + points.in_against[index]];
      for (let part = 0; part < offsets.length; part++) {
        const at = middle + offsets[part];
        pixels[at] = blend(colour, pixels[at], opacities[part]);
      }
    }
    this.canvas.getContext("2d").putImageData(this.image, 0, 0);
    if (fitting < LEGIBLE_RADIUS) drawLabels(this);
  }
}
