// The modes, and stepping, playing and scrubbing through sweeps or learning.

import { bind, byId, reflect } from "./dom.js";
import { currentFrame, isBusy } from "./frames.js";
import { edit, state, update, watch } from "./store.js";

const NAMES = ["mode", "show", "method", "epsilon", "seed", "anywhere"];
const POSITIONS = { sweep: "sweep", learn: "stage" };
const [PLAY_MS, SLOWEST_MS, FASTEST_MS] = [12_000, 700, 40];
const scrub = byId("scrub");
let timer = null;

const last = () => currentFrame()?.last ?? 0;
const position = () => Math.min(state[POSITIONS[state.mode]], last());

function moveTo(place) {
  if (state.mode in POSITIONS) update({ [POSITIONS[state.mode]]: Math.min(Math.max(place, 0), last()) });
}

export function step(by) {
  pause();
  moveTo(position() + by);
}

function pause() {
  clearInterval(timer);
  timer = null;
  byId("play").textContent = "Play";
}

export function playOrPause() {
  if (timer || !last()) return pause();
  if (position() === last()) moveTo(0);
  byId("play").textContent = "Pause";
  const advance = () => {
    if (isBusy()) return;
    moveTo(position() + 1);
    if (position() === last()) pause();
  };
  timer = setInterval(advance, Math.min(Math.max(PLAY_MS / last(), FASTEST_MS), SLOWEST_MS));
}

bind(document, NAMES, (name, value) => {
  const putsToolDown = name === "mode" && value === "hand";
  update({ [name]: value, ...(putsToolDown && { brush: "inspect" }), ...(name === "method" && { sweep: 0 }) });
});
byId("play").onclick = playOrPause;
byId("back").onclick = () => step(-1);
byId("forward").onclick = () => step(1);
byId("wipe").onclick = () => edit({ order: [], cell: null });
scrub.oninput = () => step(scrub.valueAsNumber - position());

watch(NAMES, () => reflect(state, NAMES));
watch(["mode", "method"], pause);
watch(["mode"], ({ mode }) => {
  for (const part of document.querySelectorAll("[data-modes]")) {
    part.hidden = !part.dataset.modes.split(" ").includes(mode);
  }
});
watch(["frame", "sweep", "stage"], () => Object.assign(scrub, { max: last(), value: position() || 0 }));
