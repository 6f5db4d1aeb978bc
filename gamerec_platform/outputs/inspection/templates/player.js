const byId = id => document.getElementById(id);
const excerpts = JSON.parse(byId("data").textContent);
let data, scrubber, frames, playing = null;

function setImage(image, source) {
  if (!image) return;
  image.hidden = !source;
  if (source) image.src = source;
}

function timeText(seconds) {
  const hundredths = Math.round(seconds * 100);
  return `${Math.floor(hundredths / 6000)}:${(hundredths % 6000 / 100).toFixed(2).padStart(5, "0")}`;
}

function draw() {
  const frame = scrubber.valueAsNumber, row = frame - data.start;
  const depthFrame = frame + (byId("corrected")?.checked ? data.depthLags[row] : 0);
  setImage(byId("picture"), data.pictures[frame]);
  setImage(byId("depth"), data.depths[depthFrame]);
  setImage(byId("outline"), byId("outlined")?.checked && data.outlines[depthFrame]);
  byId("position").value = `frame ${frame} · ${timeText(data.times[row])}`;
  byId("cursor").style.left = `${(row + 0.5) / frames * 100}%`;
  document.querySelectorAll(".curve output").forEach((output, index) => output.value = data.curves[index][row] ?? "–");
  for (const lane of document.querySelectorAll(".lane")) {
    lane.classList.toggle("on", JSON.parse(lane.dataset.spans).some(([start, end]) => start <= row && row < end));
  }
  const camera = data.cameras[row];
  byId("camera")?.setAttribute("visibility", camera ? "visible" : "hidden");
  if (camera) byId("camera").setAttribute("transform", `translate(${camera[0]} ${camera[1]}) rotate(${-camera[2]})`);
}

function goTo(frame) {
  scrubber.value = frame;
  draw();
}

function pause() {
  cancelAnimationFrame(playing);
  playing = null;
  byId("play").textContent = "Play";
}

function play() {
  const first = data.times[0], length = data.times[frames] - first;
  const offset = data.times[scrubber.valueAsNumber - data.start] - first, began = performance.now();
  const step = () => {
    const now = first + (offset + (performance.now() - began) / 1000) % length;
    goTo(data.start + data.times.findLastIndex(time => time <= now));
    playing = requestAnimationFrame(step);
  };
  byId("play").textContent = "Pause";
  step();
}

function stopAt(frame) {
  pause();
  goTo(frame);
}

function follow(event) {
  if (event.buttons !== 1) return;
  const box = byId("track").getBoundingClientRect();
  stopAt(data.start + Math.floor((event.clientX - box.left) / box.width * frames));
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
