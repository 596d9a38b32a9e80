"""Time and memory on the mpi back end, from a saved garnet model."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from measure import apart, best_time, markdown, memory

import bellwork as bw


def save_garnet(path, n_states):
    from targets import large_garnet

    pairs = large_garnet(n_states)
    bw.save(bw.MDP.from_pairs(pairs.transitions, pairs.rewards, pairs.states, pairs.actions), path)


def one_job(path, backend, task):
    """Prints the highest peak of reading and solving; or the seconds to solve once it is read."""
    from mpi4py import MPI

    model = bw.load(path, blocks=backend == "mpi" and task == "memory")

    def solved():
        MPI.COMM_WORLD.Barrier()
        return bw.solve(model, gamma=0.99, backend=backend).policy

    solved()
    found = MPI.COMM_WORLD.gather(memory() if task == "memory" else best_time(solved, 0, 5))
    if found:
        print(json.dumps(max(found)))


def launch(ranks, *arguments):
    mpiexec = Path(sys.executable).with_name("mpiexec")
    command = [mpiexec, "-n", str(ranks), sys.executable, __file__, *map(str, arguments)]
    ran = subprocess.run(
        command, env=os.environ | {"BELLWORK_THREADS": "1"}, stdout=subprocess.PIPE, check=True
    )
    return json.loads(ran.stdout)


def main():
    rows = []
    for n_states in (100_000, 1_000_000):
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "garnet.npz")
            apart(save_garnet, path, n_states)
            alone, two = launch(1, path, "cpu", "time"), launch(2, path, "mpi", "time")
            launch(2, path, "mpi", "memory")  # so that no measured process compiles
            whole, share = launch(1, path, "cpu", "memory"), launch(4, path, "mpi", "memory")
        times = f"{alone:.2f}", f"{two:.2f}", f"{alone / two:.2f}×"
        rows.append(
            [f"{100 * n_states:,}", *times, f"{whole:,.0f}", f"{share:,.0f} ({share / whole:.0%})"]
        )
    print(
        markdown(
            [
                "transitions",
                "one thread, s",
                "2 ranks, s",
                "speed-up",
                "one process, MB",
                "each of 4 ranks, MB",
            ],
            rows,
        )
    )


if __name__ == "__main__":
    one_job(*sys.argv[1:]) if sys.argv[1:] else main()
