const byId = (id) => document.getElementById(id);

/** Strings among `children` become text, never markup. */
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function scoreCell(score, lack) {
  if (score?.ratio == null) return element("td", { className: "lack" }, element("small", {}, score?.reason ?? lack));
  const interval = `${score.low.toFixed(2)} to ${score.high.toFixed(2)}`;
  return element("td", {}, `${score.ratio.toFixed(2)} `, element("small", {}, interval));
}

/** The legend, the scores and the filter by title. `onChange` is called whenever `shown()` may have changed. */
function titleTable(titles, onChange) {
  const all = byId("all-titles"), boxes = titles.map(() => element("input", { type: "checkbox", checked: true, autocomplete: "off" }));
  let alone = -1;
  const showAlone = (index) => {
    alone = index;
    onChange();
  };
  titles.forEach((title, index) => {
    byId("titles").append(element(
      "tr",
      { onpointerenter: (event) => event.pointerType === "mouse" && showAlone(index), onpointerleave: () => alone < 0 || showAlone(-1) },
      element("td", {}, element("label", {}, boxes[index], drawMarker(title, 12, false), title.name)),
      element("td", {}, title.length),
      scoreCell(title.rgb, title.reason),
      scoreCell(title.depth, title.rgb?.ratio == null ? title.reason : "it has no depth"),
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
  const reset = () => Object.assign(all, { checked: true, indeterminate: false }).onchange();
  return { reset, shown: () => boxes.map((box, index) => (alone < 0 ? box.checked : index === alone)) };
}
