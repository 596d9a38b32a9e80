// Keep the board, its colour key and the words around it up to date.

import { readColours, shading } from "./colours.js";
import { byId } from "./dom.js";
import { contains, isStart, kindAt, shapeOf } from "./drawing.js";
import { currentFrame } from "./frames.js";
import { LEAST, drawBoard } from "./picture.js";
import { state, watch } from "./store.js";
import { arrow, describe, fixed } from "./words.js";

const ANSWER_MS = 25; // an edit waits this long for its numbers, to be drawn once and not twice
const MAX_SIDE = 300;
const PICTURE_PIXELS = 2400;
const [board, easel] = [byId("board"), byId("easel")];
let colours = null;
let isDue = false;
let fallback = null;

const scene = () => ({ ...state, frame: currentFrame(), colours });

function redraw() {
  clearTimeout(fallback);
  [isDue, fallback] = [false, null];
  if (!state.drawing.map) return;
  const [rows, columns] = shapeOf(state.drawing);
  easel.style.setProperty("--aspect", rows / columns);
  const room = Math.min(easel.clientWidth / columns, easel.clientHeight / rows, MAX_SIDE);
  const side = room < LEAST.lines ? room : Math.floor(room * devicePixelRatio) / devicePixelRatio;
  drawBoard(board, scene(), side, devicePixelRatio);
  Object.assign(board.style, { width: `${side * columns}px`, height: `${side * rows}px` });
}

function redrawSoon() {
  if (!isDue) requestAnimationFrame(redraw);
  isDue = true;
}

/** The board as a PNG, larger than on the screen and without the cursor. */
export function pictureOfBoard() {
  const canvas = document.createElement("canvas");
  const side = Math.max(1, Math.min(Math.floor(PICTURE_PIXELS / Math.max(...shapeOf(state.drawing))), 400));
  const density = side >= 2 * LEAST.qNumbers ? 2 : 1;
  drawBoard(canvas, { ...scene(), cursor: null }, side / density, density);
  return new Promise((resolve) => canvas.toBlob(resolve));
}

function showKey() {
  const frame = currentFrame();
  byId("key").hidden = !frame;
  if (!frame) return;
  const [lowest, highest] = frame.range;
  const [ramp, shade] = [byId("ramp"), shading(colours, frame.range, state.drawing.minimize)];
  const image = new ImageData(ramp.width, 1);
  for (let x = 0; x < ramp.width; x++) {
    image.data.set([...shade(lowest + ((highest - lowest) * x) / (ramp.width - 1)), 255], 4 * x);
  }
  ramp.getContext("2d").putImageData(image, 0, 0);
  byId("lowest").textContent = fixed(lowest, frame.decimals);
  byId("highest").textContent = fixed(highest, frame.decimals);
}

function readout({ pointed, drawing }) {
  if (!pointed || !contains(drawing, pointed)) return `${shapeOf(drawing).join("×")} grid`;
  const [frame, kind] = [currentFrame(), kindAt(drawing, pointed)];
  const index = pointed[0] * shapeOf(drawing)[1] + pointed[1];
  const parts = [`${pointed} (S${index + 1})`, isStart(drawing, ...pointed) ? "start" : describe(kind)];
  if (frame && !kind.wall) {
    const best = frame.directions.filter((_, action) => frame.best[index] & (1 << action));
    parts.push(`V = ${fixed(frame.values[index], frame.digits)} ${best.map(arrow).join("")}`.trim());
  }
  return parts.join(" · ");
}

function showWords({ error }) {
  const frame = currentFrame();
  // A blank caption keeps its line, so that the board stays still between two frames.
  byId("caption").textContent = frame?.caption ?? "\u00a0";
  for (const [id, text] of [["notes", frame?.notes.join(" ")], ["error", error]]) {
    Object.assign(byId(id), { textContent: text ?? "", hidden: !text });
  }
}

watch(["theme"], () => (colours = readColours()));
watch(["frame", "lit", "walk", "theme"], redrawSoon);
watch(["drawing", "mode", "show", "cell", "cursor"], () => (fallback ??= setTimeout(redrawSoon, ANSWER_MS)));
watch(["frame", "theme"], showKey);
watch(["frame", "mode", "error"], showWords);
watch(["frame", "drawing", "pointed"], () => (byId("readout").textContent = readout(state)));
new ResizeObserver(redrawSoon).observe(easel);
