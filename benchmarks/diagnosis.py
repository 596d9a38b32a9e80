"""How often `check` names the bug in a faulty table, and whether it ever accuses a right one.

The tables come from the plain solvers in this file, which share no code with bellwork.

    python benchmarks/diagnosis.py [--seed N] [--tables N] [--learners N]
"""

import argparse
import collections
import random
from typing import NamedTuple

import gymnasium
import numpy as np
from scipy.sparse import csr_array

import bellwork as bw

MOVES = [(-1, 0), (1, 0), (0, -1), (0, 1)]
ENVIRONMENTS = ["FrozenLake-v1", "FrozenLake8x8-v1", "CliffWalking-v1", "Taxi-v4"]
BUGS = [
    "termination", "exit", "entry", "overwritten", "slip", "gamma", "sweeps", "sweeps_in_place",
    "random", "transposed", "flipped", "permuted",
]  # fmt: skip
LEARNER_BUGS = ["termination", "gamma", "random", "exit"]


class World:
    """`rows(bug)[state][action]` lists (probability, next state, reward, terminated)."""

    def __init__(self, rng, name=None, gamma=None):
        self.rng, self.gamma = rng, gamma or rng.choice([0.8, 0.9, 0.9, 0.95, 0.99])
        self.name = name or rng.choice(["grid"] * 6 + ENVIRONMENTS)
        if self.name == "grid":
            self._draw_grid()
        else:
            self.env = gymnasium.make(self.name).unwrapped
            self.model = bw.load(f"gym:{self.name}", gamma=self.gamma)
            shapes = {16: (4, 4), 64: (8, 8), 48: (4, 12), 500: None}
            self.shape, self.on_exit, self.walls = shapes[len(self.env.P)], False, []

    def _draw_grid(self):
        rng = self.rng
        height = rng.randint(3, 8)
        self.shape = height, width = height, rng.choice([height, rng.randint(3, 9)])
        cells = rng.choices(".#X", [80, 14, 6], k=height * width)
        goal, start = rng.sample(range(len(cells)), 2)
        cells[goal], cells[start] = rng.choice(["G", "G", "+10"]), rng.choice("SSS.")
        self.cells, self.walls = cells, [s for s, cell in enumerate(cells) if cell == "#"]
        self.slip, self.step = rng.choice([0, 0.1, 0.2, 0.3]), rng.choice([0, 0, -0.04, -1])
        self.on_exit = rng.random() < 0.3
        if self.step and not self.walls and rng.random() < 0.5:
            self.gamma = 1
        text = "\n".join(" ".join(cells[r * width : (r + 1) * width]) for r in range(height))
        self.model = bw.Grid.from_text(
            text, gamma=self.gamma, slip=self.slip, step_reward=self.step,
            reward_on="exit" if self.on_exit else "entry",
        )  # fmt: skip

    def rows(self, bug=None):
        if self.name == "grid":
            return [self._grid_row(state, bug) for state in range(len(self.cells))]
        rows = [[list(self.env.P[s][a]) for a in self.env.P[s]] for s in range(len(self.env.P))]
        change = {
            "termination": lambda row: [(p, to, r, False) for p, to, r, _ in row],
            "slip": lambda row: [(1.0, *row[len(row) // 2][1:])],
            "exit": lambda row: [(p, to, r * self.gamma**done, done) for p, to, r, done in row],
        }.get(bug, list)
        return [[change(row) for row in state] for state in rows]

    def _grid_row(self, state, bug):
        prizes, (height, width) = {"G": 1, "X": -1, "+10": 10}, self.shape
        here, on_exit = self.cells[state], self.on_exit != (bug in ("exit", "entry"))
        slip = 0 if bug == "slip" else self.slip
        if here == "#" or (here in prizes and bug != "termination"):
            return [[(1.0, state, prizes.get(here, 0) * on_exit, True)]] * 4
        if here in prizes and len(self.cells) % 2:  # half of these programs make it absorbing
            return [[(1.0, state, prizes[here], False)]] * 4

        def outcome(chance, down, right):
            row, column = state // width + down, state % width + right
            is_open = 0 <= row < height and 0 <= column < width
            to = row * width + column
            to = to if is_open and self.cells[to] != "#" else state
            return chance, to, self.step + prizes.get(here if on_exit else self.cells[to], 0), False

        return [
            [outcome(1 - slip, d, r), outcome(slip / 2, r, d), outcome(slip / 2, -r, -d)]
            for d, r in MOVES
        ]


def value_iteration(rows, gamma, bug=None, sweeps=5000, threshold=1e-9):
    """V and Q."""
    chance = np.zeros((len(rows), len(rows[0]), len(rows)))
    reward, goes_on = np.zeros(chance.shape), np.ones(chance.shape)
    for state, actions in enumerate(rows):
        for action, outcomes in enumerate(actions):
            for p, to, r, done in outcomes:
                if p > 0:
                    kept = 0 if bug == "overwritten" else chance[state, action, to]
                    chance[state, action, to] = kept + p
                    reward[state, action, to], goes_on[state, action, to] = r, not done
    paid, onward = (chance * reward).sum(axis=2), gamma * chance * goes_on
    sparse = csr_array(onward.reshape(-1, len(rows)))
    values, q = np.zeros(len(rows)), np.zeros(paid.shape)
    for _ in range(sweeps):
        before = values.copy()
        if bug == "sweeps_in_place":
            for state in range(len(rows)):
                q[state] = paid[state] + onward[state] @ values
                values[state] = q[state].max()
        else:
            q = paid + (sparse @ values).reshape(paid.shape)
            values = q.mean(axis=1) if bug == "random" else q.max(axis=1)
        if abs(values - before).max() < threshold:
            break
    return values, q


class Case(NamedTuple):
    model: bw.Model
    table: np.ndarray
    bug: str | None
    detail: float | None
    about: str


def visitable(world):
    """The states with a choice that can be reached from a start."""
    rows = world.rows()
    live = {s for s, row in enumerate(rows) if not all(o[3] and o[1] == s for a in row for o in a)}
    seen, stack = set(), list(world.model.starts or live)
    while stack:
        if (state := stack.pop()) not in seen and state in live:
            seen.add(state)
            stack += [to for action in rows[state] for p, to, _, done in action if p and not done]
    return sorted(seen)


def make_case(rng, bug):
    """None where the bug does not apply, or leaves the numbers all but right."""
    world, detail = World(rng), None
    has_direction = {"exit": not world.on_exit, "entry": world.on_exit}.get(bug, True)
    is_square = world.shape is not None and world.shape[0] == world.shape[1]
    if not has_direction or (bug == "flipped" and not world.shape):
        return None
    if (bug == "transposed" and not is_square) or (bug == "termination" and world.gamma == 1):
        return None
    kind = rng.choice({"permuted": ["q", "policy"]}.get(bug, ["values", "values", "q"]))
    if bug in (None, "transposed", "flipped") and world.gamma < 1 and rng.random() < 0.3:
        kind = "policy"
    gamma, sweeps = world.gamma, 5000
    if bug == "gamma":
        gamma = detail = rng.choice([g for g in (0.5, 0.7, 0.85, 0.9, 0.95, 0.98) if g != gamma])
    if bug in ("sweeps", "sweeps_in_place"):
        sweeps = detail = rng.choice([2, 3, 4, 5, 7, 10, 20])
    threshold = rng.choice([1e-7, 1e-9] if bug is None else [1e-5, 1e-7, 1e-9])
    values, q = value_iteration(world.rows(bug), gamma, bug, sweeps, threshold)
    truth = value_iteration(world.rows(), world.gamma)
    table = values if kind == "values" else q
    if bug == "permuted":
        table = table[:, rng.sample(range(q.shape[1]), q.shape[1])]
    if bug in ("transposed", "flipped"):
        grid = table.reshape(*world.shape, -1)
        turned = grid.swapaxes(0, 1) if bug == "transposed" else np.flip(grid, rng.randint(0, 1))
        table = turned.reshape(table.shape)
    states = visitable(world)
    if len(states) < 6 or abs(truth[0]).max() > 4000 or abs(truth[0][states]).max() < 0.05:
        return None
    if kind == "policy":
        table = np.array([rng.choice(np.flatnonzero(row > row.max() - 1e-10)) for row in table])
        start = [s for s in world.model.starts if s in states] or states
        fault = (truth[0] - truth[1][np.arange(len(table)), table])[start].max()
    else:
        fault = abs(table - truth[kind == "q"])[states].max()
        table = table.round(rng.choice([2, 3, 4, 15, 15])).astype(rng.choice([np.float32, float]))
    if bug and fault < 0.02 * max(1, abs(truth[0][states]).max() / 20):
        return None
    if world.shape and rng.random() < 0.6:
        table = table.reshape(*world.shape, *table.shape[1:])
    return Case(world.model, table, bug, detail, f"{world.name} {kind} γ={world.gamma}")


def cases(seed, count):
    """Two faulty tables to each right one, with the bugs in turn."""
    rng = random.Random(seed)
    for number in range(count):
        bug = None if number % 3 == 2 else BUGS[(number - number // 3) % len(BUGS)]
        yield next(filter(None, (make_case(rng, bug) for _ in range(10_000))))


def q_learning(world, bug, rng, episodes):
    """A learner's noisy table. Its "termination" bug looks ahead to the next episode's start."""
    rows, starts = world.rows("exit" if bug == "exit" else None), list(world.model.starts)
    gamma = {0.9: 0.99}.get(world.gamma, 0.9) if bug == "gamma" else world.gamma
    q = [[0.0] * len(row) for row in rows]
    alpha = 0.5 if len(rows[starts[0]][0]) == 1 else 0.05
    for episode in range(episodes):
        state, epsilon = rng.choice(starts), max(0.1, 1 - 2 * episode / episodes)
        for _ in range(200):
            row = q[state]
            action = rng.randrange(len(row)) if rng.random() < epsilon else row.index(max(row))
            outcomes = rows[state][action]
            _, to, reward, done = outcomes[int(rng.random() * len(outcomes))]  # all as likely
            after = q[rng.choice(starts) if done else to]
            ahead = sum(after) / len(after) if bug == "random" else max(after)
            ahead *= bug == "termination" or not done
            row[action] += alpha * (reward + gamma * ahead - row[action])
            state = to
            if done:
                break
    return np.array(q)


def learner_cases(seed, count):
    """On Taxi and CliffWalking with any bug, and on FrozenLake too with none."""
    rng = random.Random(seed)
    for number in range(count):
        bug = None if number % 2 else LEARNER_BUGS[number // 2 % len(LEARNER_BUGS)]
        names = ENVIRONMENTS[2:] if bug else ENVIRONMENTS
        names = ["Taxi-v4"] if bug == "exit" else names
        world = World(rng, rng.choice(names))
        episodes = rng.choice([300, 1000, 3000]) * (3 if world.name == "Taxi-v4" else 1)
        about = f"{world.name} γ={world.gamma}, {episodes} episodes"
        yield Case(world.model, q_learning(world, bug, rng, episodes), bug, None, about)


def outcome(case):
    """One of: passed, named, named among others, misnamed, no cause given, refused."""
    try:
        grade = bw.check(case.model, case.table)
    except bw.ModelError:
        return "refused"
    if grade.is_right or not grade.findings:
        return "passed" if grade.is_right else "no cause given"
    for finding in grade.findings:
        if finding.cause == case.bug and case.detail in (None, finding.detail):
            return "named" if len(grade.findings) == 1 else "named among others"
    return "misnamed"


def report(listed, verbose):
    from measure import markdown

    heads = ["named", "named among others", "no cause given", "misnamed", "refused", "passed"]
    counts = collections.defaultdict(collections.Counter)
    for number, case in enumerate(listed):
        result = outcome(case)
        for row in (case.bug, "**all faulty**") if case.bug else ("**no bug**",):
            counts[row][result] += 1
        if verbose and not result.startswith("named" if case.bug else "passed"):
            print(number, case.bug, case.detail, case.about, result)
    order = sorted(counts, key=lambda row: row.startswith("*"))
    rows = [[row, counts[row].total(), *(counts[row][head] for head in heads)] for row in order]
    print(markdown(["bug", "tables", *heads], rows), end="\n\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=2027)
    parser.add_argument("--tables", type=int, default=540)
    parser.add_argument("--learners", type=int, default=80)
    parser.add_argument("--verbose", action="store_true", help="list the misses")
    given = parser.parse_args()
    report(cases(given.seed, given.tables), given.verbose)
    report(learner_cases(given.seed, given.learners), given.verbose)
