// The player. It asks for the piece that is shown and, while it plays, for a few more.
const session = JSON.parse(byId("data").textContent);
const AHEAD_S = 1.5, MOST_PIECES = 60, LONGEST_LAPSE_S = 0.25;
const DEPTH_VIEWS = ["outlines", "colours", "off"], SPEEDS = [1, 2, 4, 0.25];
let frame = session.start, depthView = session.hasDepth ? "outlines" : "off", speed = 1, withoutLag = false;
let showsExcluded = false;
let pieces = new Map(), lanes = null, isFetching = false;

const startOf = (at, length) => at - at % length;
const pieceAt = at => pieces.get(startOf(at, session.pieceFrames));
const share = at => `${at / session.frames * 100}%`;

/** Exact where the frame has been fetched, and else by the nominal rate. */
const timeOf = at => pieceAt(at)?.times[at % session.pieceFrames] ?? at / session.fps;

/** The next request that the position calls for, if there is one. */
function nextFetch() {
  const wanted = Math.min(Math.ceil(AHEAD_S * speed * session.fps / session.pieceFrames), MOST_PIECES / 2);
  const ahead = playing === null ? 0 : wanted, first = startOf(frame, session.pieceFrames);
  const starts = Array.from({length: ahead + 1}, (_, index) => first + index * session.pieceFrames);
  const missing = starts.find(start => start < session.frames && !pieces.has(start));
  const lanesStart = startOf(frame, session.laneFrames);
  if (missing !== first && lanes?.start !== lanesStart) return () => fetchLanes(lanesStart);
  return missing === undefined ? null : () => fetchPiece(missing);
}

const shownAt = start => ({session: session.id, start, with_excluded: showsExcluded});

async function fetchPiece(start) {
  const asked = pieces;  // If the pieces are dropped meanwhile, this one goes with them.
  asked.set(start, await ask("piece", {...shownAt(start), depth: depthView, without_lag: withoutLag}));
  if (asked.size > MOST_PIECES) asked.delete(asked.keys().next().value);
}

async function fetchLanes(start) {
  const asked = pieces, answer = await ask("lanes", shownAt(start));
  if (asked !== pieces) return;
  lanes = answer;
  byId("logs").innerHTML = lanes.html;  // The server has escaped it.
}

/** One request at a time, so that a drag along the timeline leaves no backlog. */
async function fetchWanted() {
  if (isFetching) return;
  isFetching = true;
  try {
    for (let next = nextFetch(); next; next = nextFetch()) {
      await next();
      draw();
    }
  } catch (error) {
    pause();
    say(error.message, true);
  } finally {
    isFetching = false;
  }
}

function draw() {
  const piece = pieceAt(frame), row = frame % session.pieceFrames, screen = byId("screen");
  byId("position").value = `frame ${frame} · ${timeText(timeOf(frame))}`;
  byId("needle").style.left = share(frame + 0.5);
  screen.setAttribute("aria-busy", !piece);
  if (lanes?.start === startOf(frame, session.laneFrames)) drawLanes(lanes.curves, frame - lanes.start, lanes.frames);
  if (!piece) return;
  const picture = piece.pictures[row], arrow = piece.arrows[row];
  screen.dataset.frame = frame;
  screen.dataset.depth = depthView;
  setImage(byId("picture"), picture);
  setImage(byId("depth"), piece.depths[row]);
  byId("no-picture").textContent = picture ? "" : piece.noPicture;
  byId("no-depth").textContent = picture && !piece.depths[row] ? piece.noDepth : "";
  byId("held").replaceChildren(...piece.held[row].map(name => element("bdi", "", name)));
  byId("arrow").setAttribute("d", arrow ? `M0 0L${arrow.join(" ")}` : "");
}

function goTo(at) {
  frame = Math.min(Math.max(at, 0), session.frames - 1);
  draw();
  fetchWanted();
}

function stopAt(at) {
  pause();
  goTo(at);
}

function dropPieces() {
  pieces = new Map();
  lanes = null;
  goTo(frame);
}

/** It waits where a piece has not come yet, and stops at the frame before `end`. */
function play(end = session.frames) {
  let spare = 0;
  pause();
  playBy(seconds => {
    let at = frame;
    spare = Math.min(spare + seconds * speed, LONGEST_LAPSE_S * speed + lengthOf(at));
    while (at + 1 < end && pieceAt(at + 1) && spare >= lengthOf(at)) spare -= lengthOf(at++);
    if (at + 1 >= end) pause();
    if (at === frame) fetchWanted();
    else goTo(at);
  });
}

function lengthOf(at) {
  const times = pieceAt(at)?.times, row = at % session.pieceFrames;
  return times ? times[row + 1] - times[row] : 1 / session.fps;
}

const following = (values, value) => values[(values.indexOf(value) + 1) % values.length];

function connect(id, command) {
  if (byId(id)) byId(id).onclick = () => command(byId(id).querySelector("output"));
}

connect("play", () => playing === null ? play() : pause());
connect("speed", shown => shown.value = speed = following(SPEEDS, speed));
connect("show-hand", shown => shown.value = byId("hand").toggleAttribute("hidden") ? "off" : "on");
connect("show-depth", shown => {
  shown.value = depthView = following(DEPTH_VIEWS, depthView);
  dropPieces();
});
connect("show-excluded", shown => {
  showsExcluded = !showsExcluded;
  shown.value = showsExcluded ? "shown" : "hidden";
  dropPieces();
});
connect("depth-lag", shown => {
  withoutLag = !withoutLag;
  shown.value = withoutLag ? "taken out" : "as delivered";
  dropPieces();
});
for (const button of document.querySelectorAll("[data-frames-by], [data-seconds-by]")) {
  const {framesBy = 0, secondsBy = 0} = button.dataset, step = Number(framesBy) + Math.round(secondsBy * session.fps);
  button.onclick = () => (secondsBy ? goTo : stopAt)(frame + step);
}
byId("going").onsubmit = async event => {
  event.preventDefault();
  const seconds = byId("time").value.split(":").reduce((total, part) => total * 60 + Number(part), 0);
  if (!(seconds >= 0)) return say("Give a time such as 73.3 or 1:13.3.", true);
  byId("time").blur();
  await ask("frame", {session: session.id, seconds}).then(stopAt, error => say(error.message, true));
};
byId("logs").onpointerdown = byId("logs").onpointermove = event => {
  if (event.buttons !== 1 || !lanes || event.target.closest("#track") === null) return;
  stopAt(lanes.start + Math.min(Math.max(rowUnder(event, byId("track"), lanes.frames), 0), lanes.frames - 1));
};
