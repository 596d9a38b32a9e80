"""Time Gymnasium in and out, and the map readers, each beside the nearest plain library call."""

import functools
import subprocess
import sys
import tempfile
from pathlib import Path

import gymnasium as gym
import numpy as np
from gymnasium.envs.toy_text.frozen_lake import generate_random_map
from measure import best_time, markdown
from PIL import Image

import bellwork as bw

STEPS = 10_000
YAML = (
    "image: map.pgm\nresolution: 0.05\norigin: [0, 0, 0]\nnegate: 0\n"
    "occupied_thresh: 0.65\nfree_thresh: 0.196\n"
)


def milliseconds(call, at_least=2):
    return f"{1e3 * best_time(call, 0.2, at_least):,.1f}"


def command(*arguments):
    line = [sys.executable, "-m", "bellwork", "solve", *map(str, arguments)]
    return milliseconds(lambda: subprocess.run(line, check=True, capture_output=True), 1)


def rubble(size):
    free = np.random.default_rng(size).random((size, size)) > 0.2
    free[:3, :3] = True
    return free


def walk(env, actions):
    env.reset(seed=0)
    for action in actions:
        if any(env.step(action)[2:4]):
            env.reset()


def steps():
    envs = {
        "Gymnasium's Taxi-v4, unwrapped": gym.make("Taxi-v4").unwrapped,
        "to_gym(Taxi-v4)": bw.to_gym(bw.load("gym:Taxi-v4")),
        "to_gym(russell-norvig)": bw.to_gym(bw.load("russell-norvig")),
        "to_gym(gambler)": bw.to_gym(bw.load("gambler")),
        "to_gym(car-rental)": bw.to_gym(bw.load("car-rental")),
        "to_gym(2,000² slippery grid)": bw.to_gym(bw.Grid.from_mask(rubble(2000), slip=0.2)),
    }
    rows = []
    for name, env in envs.items():
        actions = np.random.default_rng(0).integers(env.action_space.n, size=STEPS).tolist()
        seconds = best_time(functools.partial(walk, env, actions), 0.3, 2)
        rows.append([name, f"{1e6 * seconds / STEPS:.1f}"])
    return markdown(["environment", "µs a step, resets included"], rows)


def imports():
    cases = [
        ("Taxi-v4", {}),
        ("FrozenLake-v1", {"desc": generate_random_map(100, seed=0)}),
        ("Blackjack-v1", {}),
        ("MiniGrid-DoorKey-8x8-v0", {}),
    ]
    rows = []
    for name, options in cases:
        load = functools.partial(bw.load, f"gym:{name}", **options)
        states = load().n_states
        flags = [f"--env={key}={value}" for key, value in options.items()]
        times = milliseconds(functools.partial(gym.make, name, **options)), milliseconds(load)
        whole = command(f"gym:{name}", "--gamma=0.99", *flags)
        rows.append([name, f"{states:,}", *times, whole])
    return markdown(["id", "states", "gym.make, ms", "bw.load, ms", "bellwork solve, ms"], rows)


def maps(folder):
    rows = []
    for size in (512, 2048):
        free = rubble(size)
        cells = np.column_stack([np.where(free, b".", b"@"), np.full(size, b"\n")]).tobytes()
        (folder / "map.map").write_bytes(b"height %d\nwidth %d\nmap\n" % free.shape + cells)
        (folder / "map.yaml").write_text(YAML)
        for name in ("map.pgm", "map.png"):
            Image.fromarray(free).convert("L").save(folder / name, compress_level=1)
        plain = {
            "map.map": lambda: (folder / "map.map").read_text().splitlines(),
            "map.yaml": lambda: np.asarray(Image.open(folder / "map.pgm")),
            "map.png": lambda: np.asarray(Image.open(folder / "map.png")),
        }
        for name, read in plain.items():
            load = functools.partial(bw.load, folder / name, goal=(0, 0))
            times = map(milliseconds, (read, load, lambda load=load: bw.solve(load())))
            rows.append([name, f"{size:,}²", *times, command(folder / name, "--goal=0,0")])
    heads = ["bare read, ms", "bw.load, ms", "load and solve, ms", "bellwork solve, ms"]
    return markdown(["file", "cells", *heads], rows)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        print(steps(), imports(), maps(Path(scratch)), sep="\n\n")
