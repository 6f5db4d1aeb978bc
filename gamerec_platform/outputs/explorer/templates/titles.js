const byId = (id) => document.getElementById(id);

/** Strings among `children` become text, never markup. */
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function scoreCell(score) {
  if (score?.ratio == null) return element("td", { title: score?.reason ?? "it has no samples in this release" }, "–");
  const interval = `${score.low.toFixed(2)} to ${score.high.toFixed(2)}`;
  return element("td", {}, `${score.ratio.toFixed(2)} `, element("small", {}, interval));
}

/** The legend, the scores and the filter by title. `onChange` is called whenever `shown()` may have changed. */
function titleTable(titles, onChange) {
  const all = byId("all-titles"), boxes = titles.map(() => element("input", { type: "checkbox", checked: true }));
  let alone = -1;
  const showAlone = (index) => {
    alone = index;
    onChange();
  };
  titles.forEach((title, index) => {
    const hours = title.hours?.toLocaleString("en", { maximumSignificantDigits: 3 }) ?? "–";
    byId("titles").append(element(
      "tr",
      { onpointerenter: (event) => event.pointerType === "mouse" && showAlone(index), onpointerleave: () => showAlone(-1) },
      element("td", {}, element("label", {}, boxes[index], drawMarker(title, 12, false), title.name)),
      element("td", {}, hours),
      scoreCell(title.rgb),
      scoreCell(title.depth),
    ));
  });
  byId("titles").onchange = () => {
    all.checked = boxes.every((box) => box.checked);
    all.indeterminate = !all.checked && boxes.some((box) => box.checked);
    showAlone(-1);
  };
  all.onchange = () => {
    for (const box of boxes) box.checked = all.checked;
    showAlone(-1);
  };
  return { shown: () => boxes.map((box, index) => (alone < 0 ? box.checked : index === alone)) };
}
