"""Time explain, sweeps, ranges and worksheet, small and large, from Python and the command."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from measure import best_time, markdown

import bellwork as bw
from bellwork.teach.sweeping import iter_sweeps


def rubble(side: int, seed: int) -> str:
    """A map with a tenth of it walls, a start and a goal in opposite corners, and some fires."""
    draw = np.random.default_rng(seed).random((side, side))
    cells = np.where(draw < 0.1, "#", np.where(draw > 1 - 0.3 / side, "X", "."))
    cells[:3, :3] = cells[-3:, -3:] = "."
    cells[0, 0], cells[-1, -1] = "S", "G"
    return "\n".join(map("".join, cells))


def command(*arguments: object) -> None:
    line = [sys.executable, "-m", "bellwork", *map(str, arguments)]
    subprocess.run(line, check=True, stdout=subprocess.DEVNULL)


def main(seed: int, folder: Path) -> None:
    rules = {"gamma": 0.99, "slip": 0.2, "step_reward": -0.04}
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in rules.items()]
    grids = {side: bw.Grid.from_text(rubble(side, seed), **rules) for side in (5, 20, 1000)}
    files = {side: folder / f"{side}.grid" for side in grids}
    for side, path in files.items():
        path.write_text(rubble(side, seed))
    rows = []

    def row(job: str, side: int, call: object, *arguments: object) -> None:
        in_python = best_time(call, 0.2, 1)
        by_command = arguments and best_time(lambda: command(*arguments, files[side]), 0.2, 1)
        shown = f"{by_command:.2f}" if arguments else ""
        rows.append([job, f"{side}×{side}", f"{in_python:.4f}", shown])

    for side in (5, 1000):
        grid, solution = grids[side], bw.solve(grids[side])
        row("solve, to compare", side, lambda g=grid: bw.solve(g), "solve", *flags)
        row("explain, solving first", side, lambda g=grid: str(bw.explain(g)), "explain", *flags)
        row("explain, given a solution", side, lambda s=solution: str(bw.explain(s)))
        row("explain a path", side, lambda s=solution: str(bw.explain(s, path=True)))
        row("20 sweeps", side, lambda g=grid: str(bw.sweeps(g, 20)), "sweeps", "--count=20", *flags)
        row("20 sweeps, keeping none", side, lambda g=grid: all(iter_sweeps(g, 20)))
    for side in (5, 20):
        grid = grids[side]
        row("ranges of step reward", side, lambda g=grid: str(bw.ranges(g)), "ranges", *flags[:2])
        row("ranges of γ", side, lambda g=grid: str(bw.ranges(g, gamma=(0.5, 0.99))))
    row("worksheet", 5, lambda: bw.worksheet(grids[5]), "worksheet", *flags)
    print(markdown(["job", "grid", "Python, s", "command, s"], rows))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(int(sys.argv[1]) if len(sys.argv) > 1 else 1, Path(scratch))
