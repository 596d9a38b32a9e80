"""From an edit in the page to its repaint, in Chromium, against a real `bellwork serve`."""

import re
import shutil
import statistics
import subprocess
import sys
import time

import numpy as np
from measure import markdown
from playwright.sync_api import sync_playwright

from bellwork.web.warming import warm

TARGETS = {30: 50, 200: 300, 500: None}  # side: milliseconds
EDITS = 7
SECONDS_TO_WARM = 6  # for the server to load the kernels from disk

# Timed inside the page, from the input event until the answer has been drawn.
TIME_EDIT = """([kind, n]) => new Promise((done) => {
  const board = document.getElementById("board");
  const slide = (selector, value) => Object.assign(document.querySelector(selector), { value })
    .dispatchEvent(new Event("input", { bubbles: true }));
  const key = (key) => board.dispatchEvent(new KeyboardEvent("keydown", { key, shiftKey: true }));
  const began = performance.now();
  if (kind === "paint a wall") key(n % 2 ? "ArrowDown" : "ArrowRight");
  else if (kind === "move γ") slide("[name=gamma][type=range]", 0.98 - n / 100);
  else slide("#scrub", 3 * n + 1);
  new MutationObserver((_, observer) => {
    if (board.ariaBusy === "true") return;
    observer.disconnect();
    requestAnimationFrame(() => setTimeout(() => done(performance.now() - began)));
  }).observe(board, { attributeFilter: ["aria-busy"] });
})"""


def slippery(side: int) -> bytes:
    cells = np.random.default_rng(side).choice([".", "#", "X"], (side, side), p=[0.89, 0.1, 0.01])
    cells[:8, :8] = cells[-2:, :2] = cells[:2, -2:] = "."
    cells[-1, 0], cells[0, -1] = "S", "G"
    rows = "\n".join(map("".join, cells))
    return f'gamma = 0.99\nslip = 0.2\nstep_reward = -0.01\nmap = """\n{rows}\n"""'.encode()


def time_edits(page, address: str, side: int) -> list[list[object]]:
    def settle() -> None:
        page.wait_for_selector("#board[aria-busy=false]", timeout=120_000)
        assert page.locator("#error").is_hidden(), page.inner_text("#error")

    page.goto(address)
    settle()
    file = {"name": "slippery.toml", "mimeType": "text/plain", "buffer": slippery(side)}
    with page.expect_response("**/api/solve", timeout=120_000):
        page.set_input_files("#file", file)
    page.check("[value=wall]")
    rows = []
    for kind in ("paint a wall", "move γ", "scrub the sweeps"):
        if kind == "scrub the sweeps":
            page.check("[value=sweep]")
        settle()
        times = [page.evaluate(TIME_EDIT, [kind, n]) for n in range(EDITS)]
        settle()
        figures = (f"{statistics.median(times):.0f}", f"{max(times):.0f}")
        rows.append([f"{side}×{side}", kind, *figures, TARGETS[side] or ""])
    return rows


def main() -> None:
    warm()
    command = [sys.executable, "-m", "bellwork", "serve", "--port", "0", "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            address = re.search(r"http\S+", server.stdout.readline())[0]
            time.sleep(SECONDS_TO_WARM)
            with sync_playwright() as playwright:
                browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
                window = {"viewport": {"width": 1920, "height": 1080}}
                rows = [
                    row
                    for side in TARGETS
                    for row in time_edits(browser.new_page(**window), address, side)
                ]
        finally:
            server.terminate()
    print(markdown(["slippery grid", "edit", "median ms", "worst ms", "target ms"], rows))


if __name__ == "__main__":
    main()
