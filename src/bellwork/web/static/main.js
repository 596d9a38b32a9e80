// Start the page. Each module wires its own part to the store as it is imported.

import "./theme.js"; // first, so that the board reads the colours once they are set
import "./board.js";
import "./chart.js";
import "./pointing.js";
import "./shortcuts.js";
import "./sum.js";
import { recalled } from "./address.js";
import { ask } from "./api.js";
import { offerFiles } from "./files.js";
import { allowResizing } from "./rules.js";
import { notify, state, update, watch } from "./store.js";

const opening = await ask("start", {});
offerFiles(opening);
allowResizing(opening.maxCells);
let kept = {};
try {
  kept = await recalled();
} catch {
  let isTold = false; // said after the first frame, which would otherwise clear it
  watch(["frame"], ({ frame }) => {
    if (!frame || isTold) return;
    isTold = true;
    update({ error: `The address is damaged or cut short, so this is ${state.name}. Copy the whole link again.` });
  });
}
// With no wait between these two: a resize would draw the grid before the colours were read.
Object.assign(state, { name: opening.name, drawing: opening.drawing }, kept);
notify();
