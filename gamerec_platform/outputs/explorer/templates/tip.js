const TIP_GAP = 16;

const clock = (seconds) => new Date(1000 * Math.floor(seconds)).toISOString().slice(11, 19);

/** Shows a point's frame and depth beside it. `hit` comes from PointMap.nearest, and null hides them. */
function showTip(data, points, hit) {
  const tip = byId("tip"), ring = byId("ring"), stage = byId("stage");
  tip.hidden = ring.hidden = !hit;
  if (!hit) return;
  const { index, x, y } = hit, thumbnail = points.thumbnail[index], pictured = data.pictured[thumbnail];
  const [rgb, depth] = data.thumbnails[thumbnail];
  const place = (at) => `${data.sessions[points.session[at]]}, frame ${points.frame[at]}`;
  const releases = [points.in_release[index] && data.release, points.in_against[index] && data.against];

  byId("tip-title").textContent = data.titles[points.title[index]].name;
  byId("tip-place").textContent = `${place(index)}, at ${clock(points.t_s[index])}`;
  byId("tip-labels").textContent = `${data.terrains[points.terrain[index]]}; in ${releases.filter(Boolean).join(" and ")}`;
  byId("tip-note").textContent = [
    pictured !== index && `Not this frame: the picture is of its nearest pictured neighbour, ${place(pictured)}.`,
    rgb ? !depth && "No depth." : "Its picture may not be shown.",
  ].filter(Boolean).join(" ");

  const keepInView = () => {
    const beside = (at, size, room) => Math.max(0, at + TIP_GAP + size <= room ? at + TIP_GAP : at - TIP_GAP - size);
    tip.style.left = `${beside(x, tip.offsetWidth, stage.clientWidth)}px`;
    tip.style.top = `${beside(y, tip.offsetHeight, stage.clientHeight)}px`;
  };
  for (const [image, jpeg] of [[byId("rgb"), rgb], [byId("depth"), depth]]) {
    image.hidden = !jpeg;
    if (jpeg) Object.assign(image, { onload: keepInView, src: `data:image/jpeg;base64,${jpeg}` });
  }
  Object.assign(ring.style, { left: `${x}px`, top: `${y}px` });
  keepInView();
}
