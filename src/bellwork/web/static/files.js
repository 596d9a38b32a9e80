// Examples, opening, saving and the picture.

import { ask } from "./api.js";
import { pictureOfBoard } from "./board.js";
import { byId } from "./dom.js";
import { edit, state, update, watch } from "./store.js";

const examples = byId("examples");
const untouched = new WeakSet(); // drawings of examples
let openings = 0;

const reporting = (action) => (event) => action(event).catch((error) => update({ error: error.message }));

async function open(path, body) {
  const mine = ++openings;
  const { name, drawing } = await ask(path, body);
  if (path === "example") untouched.add(drawing);
  if (mine === openings) edit({ name, drawing, cell: null, order: [], sweep: 0, stage: 0 });
}

async function textOf(file) {
  const bytes = await file.arrayBuffer();
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(bytes);
  } catch {
    throw new Error(`${file.name} is not UTF-8 text. Save it as UTF-8.`);
  }
}

function download(blob, suffix) {
  const href = URL.createObjectURL(blob);
  Object.assign(document.createElement("a"), { href, download: state.name + suffix }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

export function offerFiles({ examples: summaries, maxBytes }) {
  for (const [name, summary] of Object.entries(summaries)) {
    examples.add(Object.assign(new Option(name, name), { title: summary }));
  }

  async function openFile(file) {
    if (file.size > maxBytes / 2) throw new Error(`${file.name} is past the page's limit of ${maxBytes >> 21} MiB.`);
    await open("open", { name: file.name, text: await textOf(file) });
  }

  examples.onchange = reporting(() => open("example", { name: examples.value }));
  byId("open").onclick = () => byId("file").click();
  byId("file").onchange = reporting(async ({ target }) => {
    const [file] = target.files;
    target.value = "";
    if (file) await openFile(file);
  });
  addEventListener("dragover", (event) => event.preventDefault());
  addEventListener("drop", reporting(async (event) => {
    event.preventDefault();
    if (event.dataTransfer.files.length) await openFile(event.dataTransfer.files[0]);
  }));
  byId("save").onclick = reporting(async () => {
    const { text } = await ask("save", { drawing: state.drawing });
    download(new Blob([text], { type: "application/toml" }), ".toml");
  });
  byId("picture").onclick = reporting(async () => download(await pictureOfBoard(), ".png"));
}

// Once an example is changed, the menu lets go of it, so that it can be chosen afresh.
watch(["name", "drawing"], ({ name, drawing }) => {
  document.title = `${name} · bellwork`;
  examples.value = untouched.has(drawing) ? name : "";
});
