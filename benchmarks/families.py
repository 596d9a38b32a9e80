"""bellwork beside its peers, on the same arrays and at the same accuracy."""

import argparse
import json
import math
import signal
import statistics
import subprocess
import sys
import tempfile
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path

import numpy as np
import scipy.sparse as sp
from measure import markdown, memory, reset_peak, timed
from more_workloads import OTHER_FAMILIES, from_file
from solvers import SOLVERS, Unsupported, bellwork, ended, first_pairs
from workloads import FAMILIES, Pairs, grid, rubble

TOL = 1e-6
PATIENCE = 1.5  # a peer is stopped at this many times the fastest peer so far
FIRST_LIMIT = 8.0


@dataclass
class Result:
    seconds: float
    first_call: float  # on a tiny model: importing, and compiling or loading compiled code
    megabytes: float  # the peak beyond the input arrays and the loaded library
    error: float


def verified_optimum(model: Pairs) -> np.ndarray:
    """Values that SciPy alone, in long doubles, shows to be within TOL / 20 of the optimum."""
    values = bellwork(model, TOL / 1000)().astype(np.longdouble)
    matrix = model.transitions.astype(np.longdouble)
    q = model.rewards + model.gamma * (matrix @ values) / (matrix @ np.ones_like(values))
    residual = abs(np.maximum.reduceat(q, first_pairs(model)) - values).max()
    steps = 1 / (1 - model.gamma) if model.gamma < 1 else expected_steps(model, q, values)
    assert residual * steps < TOL / 20, f"not verified: {residual} × {steps}"
    return values.astype(float)


def expected_steps(model: Pairs, q: np.ndarray, values: np.ndarray) -> float:
    """The longest that an episode lasts on average, among actions that are nearly the best."""
    near, live = q >= values[model.states] - 1e-6, ~ended(model)
    matrix, firsts = (
        model.transitions[near],
        np.flatnonzero(np.diff(model.states[near], prepend=-1)),
    )
    steps = np.zeros(len(values))
    while True:
        more = live * (1 + np.maximum.reduceat(matrix @ steps, firsts))
        if (more - steps).max() <= 0.5:
            return 2 * more.max()
        steps = more


def save(path: Path, model: Pairs) -> None:
    matrix = model.transitions
    arrays = matrix.data, matrix.indices, matrix.indptr, model.rewards, model.states, model.actions
    np.savez(path, *arrays, model.gamma, verified_optimum(model))


def run_one(solver: str, path: Path, limit: float) -> Result:
    """A solver that misses TOL at its own tolerance setting is given a tighter one."""
    *matrix, rewards, states, actions, gamma, optimum = np.load(path).values()
    shape = (len(states), len(optimum))
    model = Pairs(sp.csr_matrix(tuple(matrix), shape), rewards, states, actions, float(gamma))
    first_call, _ = timed(lambda: SOLVERS[solver](warm_up_model(model.gamma), TOL)())
    baseline, tol, times = memory("VmRSS"), TOL, []
    reset_peak()
    while not times or (sum(times) < 1.5 and len(times) < (15 if solver == "bellwork" else 3)):
        call = SOLVERS[solver](model, tol)
        signal.setitimer(signal.ITIMER_REAL, limit)  # the default handler ends the process
        seconds, values = timed(call)
        signal.setitimer(signal.ITIMER_REAL, 0)
        error = float(abs(values - optimum).max())
        del call, values
        if error <= TOL:
            times.append(seconds)
        elif tol > 1e-13 and solver != "bellwork":
            tol /= 10 ** math.ceil(math.log10(error / TOL))
        else:
            raise Unsupported(f"{solver} is off by {error:.1e}")
    return Result(min(times), first_call, memory() - baseline, error)


def warm_up_model(gamma: float) -> Pairs:
    return grid(rubble(40, 0.2, 0), 0, gamma=gamma, slip=0.2, step=-1)


def run_apart(solver: str, path: Path, limit: float) -> Result | str:
    command = [sys.executable, __file__, "--one", solver, str(path), str(limit)]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode == -signal.SIGALRM:
        return f"over {limit:.1f} s"
    if done.returncode:
        return done.stderr.strip().splitlines()[-1].removeprefix("solvers.")
    return Result(**json.loads(done.stdout.splitlines()[-1]))


def compare(model: Pairs, solvers: list[str]) -> tuple[Result, str, Result]:
    """Our result, and the name and result of the fastest peer."""
    peers: dict[str, Result] = {}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.npz")
        save(path, model)
        ours = run_apart("bellwork", path, 600)
        assert isinstance(ours, Result), ours
        for solver in solvers:
            fastest = min((peer.seconds for peer in peers.values()), default=FIRST_LIMIT)
            result = run_apart(solver, path, min(FIRST_LIMIT, PATIENCE * fastest + 0.3))
            print(f"  {solver}: {result}", file=sys.stderr)
            if isinstance(result, Result):
                peers[solver] = result
    peers = peers or {"none within the limit": Result(FIRST_LIMIT, math.nan, math.nan, math.nan)}
    return ours, *min(peers.items(), key=lambda peer: peer[1].seconds)


def chart(results: dict[str, tuple[Result, str, Result]], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(8, 0.45 * len(results) + 1.2), layout="constrained")
    axes = figure.add_subplot()
    for row, (ours, name, peer) in enumerate(results.values()):
        axes.plot([ours.seconds, peer.seconds], [row, row], color="#bbbbbb", zorder=1)
        axes.scatter([ours.seconds, peer.seconds], [row, row], c=["#0072b2", "#e69f00"], s=70)
        beside = {"textcoords": "offset points", "va": "center"}
        ratio = f"{peer.seconds / ours.seconds:.1f}×"
        axes.annotate(ratio, (ours.seconds, row), (-9, 0), ha="right", weight="bold", **beside)
        axes.annotate(name.split(",")[0], (peer.seconds, row), (9, 0), **beside)
    axes.set(xscale="log", xlabel="seconds to an error of 10⁻⁶", ylim=(len(results) - 0.4, -0.6))
    axes.set_title("bellwork (blue) and the fastest peer (orange)")
    axes.set_yticks(range(len(results)), list(results))
    axes.xaxis.set_major_formatter("{x:g}")
    axes.margins(x=0.16)
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=130)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("families", nargs="*", help="the eight, unless some are named")
    parser.add_argument("--others", action="store_true", help="the other families instead")
    parser.add_argument("--files", nargs="+", type=Path, help="tables or maps instead")
    parser.add_argument("--peers", nargs="+", default=list(SOLVERS)[1:], choices=list(SOLVERS)[1:])
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--chart", type=Path)
    parser.add_argument("--one", nargs=3, help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.one:
        solver, path, limit = given.one
        print(json.dumps(asdict(run_one(solver, Path(path), float(limit)))))
        return
    results = {}
    files = {path.name.split(".")[0]: partial(from_file, path) for path in given.files or ()}
    for name in given.families or files or (OTHER_FAMILIES if given.others else FAMILIES):
        print(name, file=sys.stderr)
        results[name] = compare((FAMILIES | OTHER_FAMILIES | files)[name](given.seed), given.peers)
    heads = ["family", "bellwork, s", "fastest peer", "its s", "ratio", "MB: ours, its", "errors"]
    rows = [
        [
            *(name, f"{ours.seconds:.3g}", peer_name, f"{peer.seconds:.3g}"),
            f"{peer.seconds / ours.seconds:.1f}×",
            f"{ours.megabytes:.0f}, {peer.megabytes:.0f}",
            f"{ours.error:.0e}, {peer.error:.0e}",
        ]
        for name, (ours, peer_name, peer) in results.items()
    ]
    print(markdown(heads, rows))
    loading = statistics.median(ours.first_call for ours, _, _ in results.values())
    print(f"\nLeft out: {loading:.1f} s to import bellwork and load its compiled kernels.")
    ratios = [peer.seconds / ours.seconds for ours, _, peer in results.values()]
    print(f"\nGeometric mean: {statistics.geometric_mean(ratios):.1f}×")
    if given.chart:
        chart(results, given.chart)


if __name__ == "__main__":
    main()
