// The grid's size and settings.

import { bind, byId, reflect } from "./dom.js";
import { resized, shapeOf } from "./drawing.js";
import { edit, endGesture, state, update, watch } from "./store.js";

const rules = byId("rules");
const NAMES = [...new Set(Array.from(rules.querySelectorAll("[name]"), (control) => control.name))];
const sizes = [byId("rows"), byId("columns")];

bind(rules, NAMES, (name, value, control) => {
  const drawing = { ...state.drawing, [name]: value };
  // Average reward is a criterion of its own, with no discount and no horizon.
  if (name === "average") Object.assign(drawing, { gamma: value ? null : 0.9, horizon: null });
  else if (name === "gamma" || name === "horizon") drawing.average = false;
  edit({ drawing }, control.type === "range" ? control : null);
});
rules.addEventListener("pointerup", endGesture);

export function allowResizing(maxCells) {
  for (const input of sizes) {
    input.addEventListener("change", () => {
      if (!sizes.every((size) => size.reportValidity())) return;
      const [rows, columns] = sizes.map((size) => size.valueAsNumber);
      if (rows * columns <= maxCells) return edit({ drawing: resized(state.drawing, rows, columns) });
      update({ error: `A ${rows}×${columns} grid is past the page's limit of ${maxCells.toLocaleString("en")} cells.` });
      showSize(state);
    });
  }
}

function showSize({ drawing }) {
  shapeOf(drawing).forEach((size, axis) => (sizes[axis].value = size));
}

watch(["drawing"], showSize);
watch(["drawing"], ({ drawing }) => reflect(drawing, NAMES));
