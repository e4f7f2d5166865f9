// The values of the mark nearest to the pointer or a finger, which need not hit it.

const REACH = { mouse: 14, pen: 14, touch: 28 }; // pixels
// Counted as distance, so that a point wins over the bar, line or text that it lies on.
const HANDICAP = { symbol: 0, other: 6, otherTask: 10 };
const NO_VALUE = [null, undefined, "", "null", "undefined", "NaN"];

/** The nearest mark that has values, with its place on the screen. */
function markNear(chart, { clientX, clientY, pointerType }, task) {
  const reach = REACH[pointerType] ?? REACH.mouse;
  let best = null;
  for (const group of chart.querySelectorAll("g.role-mark")) {
    // Vega keeps an item on each element, and the item knows all those of its mark.
    const { marktype, items = [] } = group.firstChild?.__data__?.mark ?? {};
    const { a: scale, e: left, f: top } = group.getScreenCTM();
    for (const item of items.filter(({ tooltip }) => tooltip)) {
      const [x, y] = nearestPoint(marktype, item, (clientX - left) / scale, (clientY - top) / scale);
      const found = { item, x: left + scale * x, y: top + scale * y };
      const distance = Math.hypot(found.x - clientX, found.y - clientY);
      // A cell that the pointer is in wins over its neighbours, whichever task is picked out.
      const isUnder = marktype === "rect" && distance < 0.01;
      const faded = !isUnder && task !== null && (item.datum.task ?? task) !== task;
      found.score = distance + (HANDICAP[marktype] ?? HANDICAP.other) + faded * HANDICAP.otherTask;
      if (distance <= reach && found.score <= (best?.score ?? Infinity)) best = found;
    }
  }
  return best;
}

function nearestPoint(marktype, item, x, y) {
  if (["symbol", "line", "area"].includes(marktype)) return [item.x, item.y];
  const within = (value, a, b) => Math.max(Math.min(a, b), Math.min(Math.max(a, b), value));
  // A rectangle's bounds take in its outline, and so overlap its neighbour's.
  const own = { x1: item.x, y1: item.y, x2: item.x + item.width, y2: item.y + item.height };
  const { x1, y1, x2, y2 } = marktype === "rect" ? own : item.bounds;
  return [within(x, x1, x2), within(y, y1, y2)];
}

/** The legend's entry at the pointer. Legends take no events of their own. */
function legendEntryAt(chart, { clientX: x, clientY: y }) {
  const parts = chart.querySelectorAll(".role-legend-label text, .role-legend-symbol path");
  // A legend that is made of marks, as in Figure 2.
  const marks = [...chart.querySelectorAll(".role-mark > *")];
  const hit = [...parts, ...marks.filter((mark) => mark.__data__.cursor === "pointer")].find((part) => {
    const { left, right, top, bottom } = part.getBoundingClientRect();
    return left - 3 <= x && x <= right + 3 && top - 1 <= y && y <= bottom + 1;
  });
  return hit?.__data__.datum.value ?? hit?.__data__.datum.task;
}

function showTip({ item, x, y }) {
  const lines = typeof item.tooltip === "object" ? item.tooltip : { "": item.tooltip };
  const rows = Object.entries(lines)
    .filter(([name, text]) =>
      name in item.datum ? (item.datum[name] ?? null) !== null : !NO_VALUE.includes(text),
    )
    .map(([name, text]) => element("tr", {}, element("th", {}, name), element("td", {}, text)));
  placeTip(element("table", {}, ...rows), x, y);
  const ring = document.getElementById("pointed");
  ring.hidden = false;
  ring.style.translate = `${x}px ${y}px`;
}

function placeTip(content, x, y) {
  const tip = document.getElementById("tip");
  tip.replaceChildren(content);
  tip.hidden = false;
  // Above the mark if there is room, as a finger covers what is below it.
  const { clientWidth, clientHeight } = document.documentElement;
  const above = y - tip.offsetHeight - 16;
  const top = above > 0 ? above : Math.min(y + 20, clientHeight - tip.offsetHeight);
  const left = Math.max(4, Math.min(x + 12, clientWidth - tip.offsetWidth - 4));
  tip.style.translate = `${Math.round(left)}px ${Math.round(top)}px`;
}

function hideTip() {
  for (const id of ["tip", "pointed"]) document.getElementById(id).hidden = true;
}

/** A click of the mouse also picks out a task. A tap on a mark only asks for its values. */
function watchPointer(chart, chosenTask, pickTask) {
  let pointerType; // a click does not tell it in every browser
  const point = ({ clientX, clientY }) => {
    const found = markNear(chart, { clientX, clientY, pointerType }, chosenTask());
    found ? showTip(found) : hideTip();
    return found;
  };
  chart.addEventListener("pointerdown", (event) => (pointerType = event.pointerType));
  chart.addEventListener("pointermove", (event) => {
    pointerType = event.pointerType;
    if (pointerType !== "touch") point(event);
  });
  chart.addEventListener("pointerleave", (event) => event.pointerType === "touch" || hideTip());
  chart.addEventListener("click", (event) => {
    const entry = legendEntryAt(chart, event);
    if (entry !== undefined) return pickTask(entry);
    const found = point(event);
    if (found && pointerType !== "touch") pickTask(found.item.datum.task);
  });
}

window.addEventListener("scroll", hideTip, { capture: true });
window.addEventListener("pointerdown", hideTip);
window.addEventListener("keydown", hideTip);
