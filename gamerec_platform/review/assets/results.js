// The clips that a search has found, and labelling those that are ticked.
const tiles = [...document.querySelectorAll(".tile")];
const spanOf = tile => JSON.parse(tile.dataset.span);
const tickOf = tile => tile.querySelector("input");
const ticked = () => tiles.filter(tile => tickOf(tile).checked);
const clipsText = count => `${count} clip${count === 1 ? "" : "s"}`;

function showCount() {
  document.getElementById("count").value = `${clipsText(ticked().length)} ticked`;
}

async function showStored() {
  const sessions = new Set(tiles.map(tile => spanOf(tile).session_id));
  const {labels} = await ask("stored", {}, {sessions: [...sessions]});
  for (const tile of tiles) {
    const span = spanOf(tile);
    const own = labels[span.session_id].filter(
      label => label.counts && label.start_frame < span.end_frame && label.end_frame > span.start_frame
    );
    const chips = own.filter(label => label.kind !== "caption").map(label => {
      const isWhole = label.start_frame <= span.start_frame && label.end_frame >= span.end_frame;
      return element("bdi", `chip ${label.kind}`, labelName(label) + (isWhole ? "" : " (in part)"));
    });
    tile.querySelector(".chips").replaceChildren(...chips);
  }
}

// A clip without a sampled frame has one decoded, once it comes into view.
let stills = Promise.resolve();
const watcher = new IntersectionObserver(entries => {
  for (const {target} of entries.filter(entry => entry.isIntersecting)) {
    watcher.unobserve(target);
    const {session_id, start_frame, end_frame} = spanOf(target.closest(".tile"));
    stills = stills.then(async () => {
      const still = await ask("still", {session: session_id, start: Math.floor((start_frame + end_frame) / 2)});
      if (still.picture) target.replaceChildren(Object.assign(new Image(), {src: still.picture, alt: ""}));
      else target.replaceChildren(element("p", "", still.noPicture));
    }).catch(error => target.replaceChildren(element("p", "", error.message)));
  }
});
document.querySelectorAll(".tile .screen:empty").forEach(screen => watcher.observe(screen));

connectDecisions(kind => {
  if (!ticked().length) return say("Tick some clips first: Space ticks one, and W all.", true);
  label(ticked().map(spanOf), kind, clipsText(ticked().length));
});
document.getElementById("tick").onmousedown = event => event.preventDefault();
document.getElementById("tick").onclick = () => document.activeElement.closest(".tile")?.querySelector("input").click();
document.getElementById("tick-all").onclick = () => {
  const isWanted = ticked().length < tiles.length;
  for (const tile of tiles) tickOf(tile).checked = isWanted;
  showCount();
};
document.addEventListener("change", showCount);
showCount();
decisions = showStored().catch(error => say(error.message, true));
