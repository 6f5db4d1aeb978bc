const excerpts = JSON.parse(byId("data").textContent);
let data, scrubber, frames;

function draw() {
  const frame = scrubber.valueAsNumber, row = frame - data.start;
  const depthFrame = frame + (byId("corrected")?.checked ? data.depthLags[row] : 0);
  setImage(byId("picture"), data.pictures[frame]);
  setImage(byId("depth"), data.depths[depthFrame]);
  setImage(byId("outline"), byId("outlined")?.checked && data.outlines[depthFrame]);
  byId("position").value = `frame ${frame} · ${timeText(data.times[row])}`;
  drawLanes(data.curves, row, frames);
  const camera = data.cameras[row];
  byId("camera")?.setAttribute("visibility", camera ? "visible" : "hidden");
  if (camera) byId("camera").setAttribute("transform", `translate(${camera[0]} ${camera[1]}) rotate(${-camera[2]})`);
}

function goTo(frame) {
  scrubber.value = frame;
  draw();
}

function play() {
  const first = data.times[0], length = data.times[frames] - first;
  let offset = data.times[scrubber.valueAsNumber - data.start] - first;
  playBy(seconds => {
    offset = (offset + seconds) % length;
    goTo(data.start + data.times.findLastIndex(time => time <= first + offset));
  });
}

function stopAt(frame) {
  pause();
  goTo(frame);
}

function follow(event) {
  if (event.buttons === 1) stopAt(data.start + rowUnder(event, byId("track"), frames));
}

const stepBy = count => stopAt(scrubber.valueAsNumber + count);

/** Each excerpt's controls are made anew, so the browser has no state of theirs to restore. */
function show(index, frame) {
  byId("player").replaceChildren(document.querySelectorAll("template")[index].content.cloneNode(true));
  [data, scrubber, frames] = [excerpts[index], byId("scrubber"), excerpts[index].times.length - 1];
  for (const mark of document.querySelectorAll("[data-excerpt]:not(a)")) {
    mark.setAttribute("aria-current", Number(mark.dataset.excerpt) === index);
  }
  byId("play").onclick = () => playing === null ? play() : pause();
  byId("back").onclick = () => stepBy(-1);
  byId("ahead").onclick = () => stepBy(1);
  byId("track").onpointerdown = byId("track").onpointermove = follow;
  byId("views").onchange = draw;
  scrubber.oninput = () => stopAt(scrubber.value);
  stopAt(frame ?? scrubber.value);
}

for (const link of document.querySelectorAll("a[data-excerpt], button[data-excerpt]")) {
  link.onclick = () => show(Number(link.dataset.excerpt), link.dataset.frame);
}
document.onkeydown = event => {
  const step = {ArrowLeft: -1, ArrowRight: 1}[event.key];
  if (!step || event.altKey || event.metaKey) return;
  event.preventDefault();
  stepBy(step);
};
window.onpageshow = draw;
show(0);
