// Play back an episode that the server sampled, adding a row to the ledger at each step.

import { ask } from "./api.js";
import { byId, element } from "./dom.js";
import { state, update, watch } from "./store.js";

const [PLAY_MS, SLOWEST_MS, FASTEST_MS] = [6000, 450, 30];
const ledger = byId("ledger");
let runs = 0;
let timer = null;

function stop() {
  runs++;
  clearInterval(timer);
  byId("episode").hidden = true;
  update({ walk: null });
}

export async function runEpisode() {
  update({ mode: "solve" });
  stop();
  const mine = runs;
  try {
    const { drawing, cell } = state;
    const episode = await ask("episode", { drawing, cell, seed: Math.floor(Math.random() * 1e9) });
    if (mine === runs) play(episode);
  } catch (error) {
    if (mine === runs) update({ error: error.message });
  }
}

function play({ cells, steps, ending }) {
  let shown = 0;
  const pause = Math.min(Math.max(PLAY_MS / steps.length, FASTEST_MS), SLOWEST_MS);
  const stride = Math.max(1, Math.round((steps.length * pause) / PLAY_MS));
  byId("steps").replaceChildren();
  byId("return").textContent = "";
  byId("episode").hidden = false;
  update({ walk: cells.slice(0, 1), error: "" });
  timer = setInterval(() => {
    for (const step of steps.slice(shown, (shown += stride))) {
      byId("steps").append(element("tr", "", ...step.map((text) => element("td", "", text))));
    }
    ledger.scrollTop = ledger.scrollHeight;
    update({ walk: cells.slice(0, shown + 1) });
    if (shown < steps.length) return;
    clearInterval(timer);
    byId("return").textContent = ending;
  }, pause);
}

byId("run").onclick = runEpisode;
watch(["drawing", "mode"], stop);
