// What the evidence page's player shares with that of `gamerec review`.
const byId = id => document.getElementById(id);
let playing = null;

function setImage(image, source) {
  if (!image) return;
  image.hidden = !source;
  if (source) image.src = source;
}

function timeText(seconds) {
  const hundredths = Math.round(seconds * 100);
  return `${Math.floor(hundredths / 6000)}:${(hundredths % 6000 / 100).toFixed(2).padStart(5, "0")}`;
}

/** Puts the cursor on a row of the lanes, and shows that row's values. */
function drawLanes(curves, row, frames) {
  byId("cursor").style.left = `${(row + 0.5) / frames * 100}%`;
  document.querySelectorAll(".curve output").forEach((output, index) => output.value = curves[index][row] ?? "–");
  for (const lane of document.querySelectorAll(".lane")) {
    lane.classList.toggle("on", JSON.parse(lane.dataset.spans).some(([start, end]) => start <= row && row < end));
  }
}

function rowUnder(event, track, frames) {
  const box = track.getBoundingClientRect();
  return Math.floor((event.clientX - box.left) / box.width * frames);
}

function pause() {
  cancelAnimationFrame(playing);
  playing = null;
  byId("play").textContent = "Play";
}

/** Until the next pause, `advance` is told how many seconds have passed before each repaint. */
function playBy(advance) {
  let last = performance.now();
  const step = () => {
    const seconds = (performance.now() - last) / 1000;
    last += seconds * 1000;
    playing = requestAnimationFrame(step);
    advance(seconds);
  };
  byId("play").textContent = "Pause";
  step();
}
