"""Time reading tables, writing results and saving, beside a library doing the bare job."""

import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from measure import best_time, markdown, timed

import bellwork as bw

ROWS = int(sys.argv[1]) if len(sys.argv) > 1 else 5_000_000
Case = tuple[str, Callable[[], Any], str, Callable[[], Any]]


def table(rows: int, named: bool, outcomes: int = 5) -> pl.DataFrame:
    """Four actions in each state, each with some random next states."""
    random, row = np.random.default_rng(1), np.arange(rows)
    chances = random.random((rows // outcomes, outcomes))
    frame = pl.DataFrame(
        {
            "state": row // (4 * outcomes),
            "action": row // outcomes % 4,
            "next_state": random.integers(rows // (4 * outcomes), size=rows),
            "probability": (chances / chances.sum(axis=1, keepdims=True)).ravel(),
            "reward": random.random(rows).round(2),
        }
    )
    prefixes = {"state": "s", "action": "a", "next_state": "s"} if named else {}
    return frame.with_columns(pl.format(f"{p}{{}}", c).alias(c) for c, p in prefixes.items())


def process(*arguments: Any) -> None:
    subprocess.run([sys.executable, *map(str, arguments)], check=True, capture_output=True)


def reading(folder: Path) -> Iterator[Case]:
    path, named = folder / "table.csv", table(ROWS, named=True)

    def load(what: str, **options: Any) -> Case:
        job = f"load CSV, {what}"
        return job, lambda: bw.load(path), "pl.read_csv", lambda: pl.read_csv(path, **options)

    def command(what: str) -> Case:
        return (
            f"`bellwork solve --gamma 0`, {what}",
            lambda: process("-m", "bellwork", "solve", path, "--gamma", 0),
            "a process that runs pl.read_csv",
            lambda: process("-c", f"import polars; polars.read_csv({str(path)!r})"),
        )

    table(40, named=True).write_csv(path)
    yield from (load("40 rows"), command("40 rows"))
    named.write_csv(path)
    yield from (load(f"{ROWS:,} rows, named states"), command(f"{ROWS:,} rows"))
    named.write_csv(path, separator=";", decimal_comma=True)
    yield load("the same with decimal commas", separator=";", decimal_comma=True)
    named.sample(fraction=1, shuffle=True, seed=1).write_csv(path)
    yield load("the same, shuffled")
    table(ROWS, named=False).write_csv(path)
    yield load("the same, numbered states")
    table(ROWS, named=True, outcomes=1).write_csv(path)
    yield load(f"{ROWS:,} rows, {ROWS // 4:,} named states")
    packed, book = folder / "table.parquet", folder / "table.xlsx"
    named.write_parquet(packed)
    job = f"load Parquet, {ROWS:,} rows"
    yield job, lambda: bw.load(packed), "pl.read_parquet", lambda: pl.read_parquet(packed)
    table(20_000, named=True).write_excel(book)
    yield (
        "load XLSX, 20,000 rows",
        lambda: bw.load(book),
        "pl.read_excel",
        lambda: pl.read_excel(book),
    )

    model, saved, plain = bw.MDP.from_rows(named), folder / "model.npz", folder / "plain.npz"
    arrays = *model.table, model.dynamics.action, model.dynamics.paid
    job = f"a model of {ROWS:,} transitions"
    yield f"save {job}", lambda: bw.save(model, saved), "np.savez", lambda: np.savez(plain, *arrays)
    yield f"load {job}", lambda: bw.load(saved), "np.load", lambda: dict(np.load(plain))


def writing(folder: Path) -> Iterator[Case]:
    for side, suffixes in ((4, (".csv", ".npz")), (60, (".xlsx",)), (700, (".csv", ".npz"))):
        free = np.random.default_rng(1).random((side, side)) > 0.1
        free[:2, :2] = True
        grid = bw.Grid.from_mask(free, {(0, 0): 1.0}, slip=0.2, gamma=0.99)
        for suffix in suffixes:
            yield from _written(grid, folder / f"out{suffix}")


def _written(grid: bw.Grid, path: Path) -> Iterator[Case]:
    solution, listed, bare = bw.solve(grid), path.with_suffix(".csv"), path.with_stem("bare")
    bw.save(solution, listed)
    frame = pl.read_csv(listed)
    peer = {
        ".csv": ("write_csv of the finished table", lambda: frame.write_csv(bare)),
        ".xlsx": ("write_excel of the finished table", lambda: frame.write_excel(bare)),
        ".npz": ("np.savez", lambda: np.savez(bare, solution.values, solution.policy, solution.q)),
    }[path.suffix]
    job = "write {} results, {}×{} grid".format(path.suffix, *grid.shape)
    yield job, lambda: bw.save(solution, path), *peer


def quickest(call: Callable[[], Any]) -> float:
    first = timed(call)[0]
    return min(first, timed(call)[0] if first > 0.5 else best_time(call, 0.2, at_least=2))


def main() -> None:
    lines = []
    with tempfile.TemporaryDirectory() as folder:
        for cases in (reading, writing):
            for job, ours, peer, theirs in cases(Path(folder)):
                mine, bare = quickest(ours), quickest(theirs)
                lines.append([job, f"{mine:.3g}", peer, f"{bare:.3g}", f"{mine / bare:.1f}"])
    print(markdown(["job", "seconds", "beside", "seconds", "ratio"], lines))


if __name__ == "__main__":
    main()
