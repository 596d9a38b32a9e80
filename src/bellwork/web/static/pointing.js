// The pointer and the arrow keys on the board.

import { useTool } from "./brushes.js";
import { byId } from "./dom.js";
import { contains, shapeOf, stroke } from "./drawing.js";
import { endGesture, state, update } from "./store.js";

const STEPS = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };
const board = byId("board");
let drag = null;

const onBoard = (cell) => shapeOf(state.drawing).map((size, axis) => Math.min(Math.max(cell[axis], 0), size - 1));

function cellUnder({ clientX, clientY }) {
  const { left, top, width, height } = board.getBoundingClientRect();
  const [rows, columns] = shapeOf(state.drawing);
  return [((clientY - top) / height) * rows, ((clientX - left) / width) * columns].map(Math.floor);
}

board.addEventListener("pointerdown", (event) => {
  board.setPointerCapture(event.pointerId);
  const cell = onBoard(cellUnder(event));
  drag = { cell, brush: event.button === 2 && state.brush !== "inspect" ? "erase" : state.brush };
  update({ cursor: null, pointed: cell });
  if (drag.brush !== "inspect") useTool([cell], drag, drag.brush);
});

board.addEventListener("pointermove", (event) => {
  const cell = cellUnder(event);
  if (`${cell}` === `${state.pointed}`) return;
  update({ pointed: cell });
  if (!drag || drag.brush === "inspect") return;
  const cells = stroke(drag.cell, cell).filter((place) => contains(state.drawing, place));
  if (cells.length) useTool(cells, drag, drag.brush);
  drag.cell = cell;
});

// Inspecting waits for the release, so that a finger can still scroll the page.
board.addEventListener("pointerup", (event) => {
  if (drag?.brush === "inspect" && event.button === 0) useTool([drag.cell]);
});
board.addEventListener("lostpointercapture", () => (drag = null));
board.addEventListener("pointerleave", () => update({ pointed: state.cursor }));
board.addEventListener("contextmenu", (event) => state.brush !== "inspect" && event.preventDefault());

const cursor = () => onBoard(state.cursor ?? state.cell ?? [0, 0]);
const moveTo = (cell) => update({ cursor: cell, pointed: cell });

board.addEventListener("focus", () => board.matches(":focus-visible") && moveTo(cursor()));
board.addEventListener("blur", () => update({ cursor: null }));
board.addEventListener("keyup", (event) => event.key === "Shift" && endGesture());
board.addEventListener("keydown", (event) => {
  if (event.altKey || event.ctrlKey || event.metaKey) return;
  const from = cursor();
  if (event.key in STEPS) {
    const to = onBoard(from.map((at, axis) => at + STEPS[event.key][axis]));
    moveTo(to);
    if (event.shiftKey) useTool([from, to], "keys");
  } else if (event.key === "Enter" || event.key === " ") {
    moveTo(from);
    useTool([from]);
  } else return;
  event.preventDefault();
});
