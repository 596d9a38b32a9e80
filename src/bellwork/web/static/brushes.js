// The tools, and what each does to cells.

import { bind, byId, element, reflect } from "./dom.js";
import { kindAt, kindOf, painted, withReward } from "./drawing.js";
import { edit, state, update, watch } from "./store.js";
import { describe, signed } from "./words.js";

// name: [label, the mark on its swatch, the symbol that it paints]
const STANDARD = {
  inspect: ["Inspect", "Σ"],
  wall: ["Wall", "", "#"],
  goal: ["Goal", "G", "G"],
  fire: ["Fire", "X", "X"],
  reward: ["Reward", "±"],
  start: ["Start", "S", "S"],
  erase: ["Erase", "", "."],
};
let brushes = STANDARD;
let listed = null;

export function pickBrush(place) {
  const brush = Object.keys(brushes)[place];
  if (brush) update({ brush });
}

/** Use the tool on these cells. Uses with the same `gesture` are undone together. */
export function useTool(cells, gesture = null, brush = state.brush) {
  if (brush === "inspect") return inspect(cells.at(-1));
  const [drawing, symbol] =
    brush === "reward" ? withReward(state.drawing, state.reward, state.ends) : [state.drawing, brushes[brush][2]];
  edit({ drawing: painted(drawing, cells, symbol) }, gesture);
}

function inspect(cell) {
  if (kindAt(state.drawing, cell).wall) update({ cell: null });
  else if (state.mode === "hand") edit({ cell, order: [...state.order, cell] });
  else update({ cell });
}

/** The standard tools, then one for each further kind of cell in the legend. */
function list({ drawing }) {
  if (drawing.legend === listed) return;
  listed = drawing.legend;
  const own = Object.keys(listed).filter((symbol) => !"#GXS.".includes(symbol));
  const entry = (symbol) => [`legend ${symbol}`, [describe(kindOf(drawing, symbol)), symbol, symbol]];
  brushes = { ...STANDARD, ...Object.fromEntries(own.map(entry)) };
  const labels = Object.entries(brushes).map(([value, [text, mark]], place) => {
    const isStandard = value in STANDARD;
    const radio = Object.assign(element("input"), { type: "radio", name: "brush", value });
    const swatch = Object.assign(element("span", `swatch ${isStandard ? value : ""}`, mark), { ariaHidden: "true" });
    const label = element("label", isStandard ? "" : "wide", swatch, text, radio);
    const pays = ["goal", "fire"].includes(value) ? `Pays ${signed(kindOf(drawing, mark).reward)}. ` : "";
    label.title = pays + (place < 9 ? `Key ${place + 1}` : "");
    return label;
  });
  byId("brushes").replaceChildren(...labels);
  if (!(state.brush in brushes)) update({ brush: "inspect" });
  reflect(state, ["brush"]);
}

const NAMES = ["brush", "reward", "ends"];
bind(byId("paint"), NAMES, (name, value) => update({ [name]: value }));
watch(["drawing"], list);
watch(NAMES, ({ brush }) => {
  reflect(state, NAMES);
  byId("reward-options").hidden = brush !== "reward";
  byId("board").classList.toggle("painting", brush !== "inspect");
});
