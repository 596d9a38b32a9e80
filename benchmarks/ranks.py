"""Time and memory on the mpi back end, from a saved garnet model."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from measure import apart, best_time, markdown, memory, timed

import bellwork as bw

TURNS = 3  # since a shared machine is slower in some minutes than in others
TASKS = {"solve": "solve, in memory", "read": "read and solve", "command": "`bellwork solve`"}


def save_garnet(path, n_states):
    from targets import large_garnet

    pairs = large_garnet(n_states)
    bw.save(bw.MDP.from_pairs(pairs.transitions, pairs.rewards, pairs.states, pairs.actions), path)


def one_job(path, backend, task):
    """Prints the seconds to "solve" a model in memory, or to "read" and solve it; or the peak."""
    from mpi4py import MPI

    held = bw.load(path) if task == "solve" else None

    def solved():
        MPI.COMM_WORLD.Barrier()
        model = held or bw.load(path, blocks=backend == "mpi")
        return bw.solve(model, gamma=0.99, backend=backend).policy

    solved()
    found = MPI.COMM_WORLD.gather(memory() if task == "peak" else best_time(solved))
    if found:
        print(json.dumps(max(found)))


def launch(ranks, *arguments):
    mpiexec = Path(sys.executable).with_name("mpiexec")
    command = [mpiexec, "-n", str(ranks), sys.executable, *map(str, arguments)]
    one_thread = os.environ | {"BELLWORK_THREADS": "1"}
    return subprocess.run(command, env=one_thread, capture_output=True, check=True).stdout


def measured(ranks, path, task):
    backend = "mpi" if ranks > 1 else "cpu"
    if task == "command":
        command = "-m", "bellwork", "solve", path, "--gamma", 0.99, "--backend", backend
        return timed(lambda: launch(ranks, *command))[0]
    return json.loads(launch(ranks, __file__, path, backend, task))


def main():
    times, peaks = [], []
    for n_states in (100_000, 1_000_000):
        with tempfile.TemporaryDirectory() as folder:
            path, size = Path(folder, "garnet.npz"), f"{100 * n_states:,}"
            apart(save_garnet, path, n_states)
            for task, title in TASKS.items():
                turns = [[measured(ranks, path, task) for ranks in (1, 2)] for _ in range(TURNS)]
                alone, two = map(min, zip(*turns, strict=True))
                times.append([size, title, f"{alone:.3f}", f"{two:.3f}", f"{alone / two:.2f}×"])
            whole, share = (measured(ranks, path, "peak") for ranks in (1, 4))
            peaks.append([size, f"{whole:,.0f}", f"{share:,.0f}", f"{share / whole:.1%}"])
    print(markdown(["transitions", "job", "one thread, s", "2 ranks, s", "speed-up"], times))
    print()
    print(markdown(["transitions", "one process, MB", "each of 4 ranks, MB", "share"], peaks))


if __name__ == "__main__":
    one_job(*sys.argv[1:]) if sys.argv[1:] else main()
