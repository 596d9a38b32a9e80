"""What a picture costs beyond the solve, in Python and through the command."""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from measure import markdown, timed
from workloads import maze

import bellwork as bw


def rubble(side: int, seed: int) -> np.ndarray:
    free = np.random.default_rng(seed).random((side, side)) > 0.2
    free[:5, :5] = free[-5:, -5:] = True
    return free


def crossing(free: np.ndarray) -> bw.Grid:
    goal = (free.shape[0] - 1, free.shape[1] - 1)
    return bw.Grid.from_mask(free, {goal: 0}, start=(0, 0), gamma=1, step_reward=-1)


def bare_image(values: np.ndarray, path: Path) -> None:
    """The yardstick: Matplotlib's own heat map, at the same size and with nothing on it."""
    figure = Figure((9, 8), 150)
    axes = figure.subplots()
    figure.colorbar(axes.imshow(values))
    figure.savefig(path)


def command(*arguments: object) -> float:
    line = [sys.executable, "-m", "bellwork", *map(str, arguments)]
    return timed(partial(subprocess.run, line, check=True, capture_output=True))[0]


def main(folder: Path) -> None:
    models = {
        "fire": bw.load("fire"),
        "rubble 20×20": crossing(rubble(20, 1)),
        "rubble 1,000×1,000": crossing(rubble(1000, 2)),
        "maze 999×999": crossing(maze(500, 3)),
        "rubble 3,200×3,200": crossing(rubble(3200, 4)),
    }
    for warm_up in (models["fire"], crossing(rubble(300, 0))):
        bw.plot(warm_up, folder / "warm.png")
    rows = []
    for name, model in models.items():
        seconds, solution = timed(partial(bw.solve, model))
        times = [seconds]
        for suffix in ("png", "svg", "pdf"):  # the first also pays for the policy
            times.append(timed(partial(bw.plot, solution, folder / f"plot.{suffix}"))[0])
        times.append(timed(partial(bare_image, solution.values, folder / "bare.png"))[0])
        times.append(timed(solution._repr_html_)[0])
        rows.append([name, *(f"{seconds:.3f}" for seconds in times)])
    heads = ["Seconds in Python", "solve", "PNG", "SVG", "PDF", "bare imshow", "notebook"]
    print(markdown(heads, rows), end="\n\n")

    bw.save(crossing(rubble(1000, 5)), folder / "rubble-1000.npz")
    bw.save(crossing(rubble(200, 6)), folder / "rubble-200.npz")
    rows = []
    for source, *flags, output in (
        ("fire", "fire.png"),
        ("fire", "--q", "q.png"),
        ("fire", "--kind", "sweeps", "sweeps.png"),
        ("fire", "--kind", "convergence", "curve.png"),
        ("fire", "fire.gif"),
        ("forest", "graph.png"),
        (folder / "rubble-1000.npz", "large.png"),
        (folder / "rubble-200.npz", "large.gif"),
    ):
        times = [command("solve", source), command("plot", source, *flags, "-o", folder / output)]
        line = " ".join([Path(source).name, *flags, "-o", output])
        rows.append([f"`{line}`", *(f"{seconds:.2f}" for seconds in times)])
    print(markdown(["Seconds for the command", "bellwork solve", "bellwork plot"], rows))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
