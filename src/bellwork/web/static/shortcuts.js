// Undo and redo, and the keys that work anywhere on the page.

import { pickBrush } from "./brushes.js";
import { byId } from "./dom.js";
import { runEpisode } from "./episode.js";
import { canRedo, canUndo, redo, state, undo, update, watch } from "./store.js";
import { playOrPause, step } from "./transport.js";

const KEYS = {
  q: () => update({ show: state.show === "q" ? "values" : "q" }),
  p: playOrPause,
  e: runEpisode,
  ",": () => step(-1),
  ".": () => step(1),
  escape: () => update({ brush: "inspect", cell: null, error: state.frame ? "" : state.error }),
};

addEventListener("keydown", (event) => {
  if (event.altKey || event.target.type === "number") return;
  const key = event.key.toLowerCase();
  if (event.ctrlKey || event.metaKey) {
    if (key !== "z" && key !== "y") return;
    event.preventDefault();
    (key === "y" || event.shiftKey ? redo : undo)();
  } else if (/^[1-9]$/.test(key)) pickBrush(key - 1);
  else if (event.target.tagName !== "SELECT") KEYS[key]?.();
});

byId("undo").onclick = undo;
byId("redo").onclick = redo;
watch(["drawing", "order"], () => {
  byId("undo").disabled = !canUndo();
  byId("redo").disabled = !canRedo();
});
