"""Families unlike the eight, to show whether speed depends on the benchmark."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
import scipy.sparse as sp
from scipy import ndimage
from workloads import FAMILIES, Pairs, from_outcomes, garnet, grid, maze, rubble


def shuffled(model: Pairs, seed: int) -> Pairs:
    """The same model with its states numbered at random."""
    number = np.random.default_rng(seed).permutation(model.transitions.shape[1])
    order = np.argsort(number[model.states], kind="stable")
    rows = model.transitions[order]
    matrix = sp.csr_matrix((rows.data, number[rows.indices], rows.indptr), rows.shape)
    matrix.sort_indices()
    states = number[model.states][order]
    return Pairs(matrix, model.rewards[order], states, model.actions[order], model.gamma)


def many_goals(seed: int) -> Pairs:
    """A slippery grid whose pits pay instead."""
    model = grid(rubble(400, 0.1, seed), seed, gamma=0.99, slip=0.3, pits=0.002)
    return replace(model, rewards=abs(model.rewards))


def pasture(side: int, seed: int, *, gamma: float) -> Pairs:
    """A slippery torus that never ends, with a few cells that pay."""
    rng, cells = np.random.default_rng(seed), np.arange(side * side).reshape(side, side)
    beside = [np.roll(cells, shift, axis).ravel() for shift in (1, -1) for axis in (0, 1)]
    outcomes = [[(beside[a], 0.8), (beside[a - 1], 0.1), (beside[a - 3], 0.1)] for a in range(4)]
    grass = rng.random(cells.size) * (rng.random(cells.size) < 0.001)
    return from_outcomes(outcomes, np.tile(grass[:, None], 4), gamma)


def river(length: int, seed: int, *, gamma: float) -> Pairs:
    """A long chain: drift down to a small reward, or swim up to a large one."""
    here = np.arange(length)
    down, up = np.maximum(here - 1, 0), np.minimum(here + 1, length - 1)
    progress = np.random.default_rng(seed).uniform(0.33, 0.37)
    rewards = np.zeros((length, 2))
    rewards[0, 0], rewards[-1, 1] = 0.005, 1
    swim = [(up, progress), (here, 0.95 - progress), (down, 0.05)]
    return from_outcomes([[(down, 1.0)], swim], rewards, gamma)


def forest(ages: int, seed: int, *, gamma: float) -> Pairs:
    """Grow older or burn; or cut, and start again."""
    here, fire = np.arange(ages), np.random.default_rng(seed).uniform(0.001, 0.002)
    wait = [(np.minimum(here + 1, ages - 1), 1 - fire), (0 * here, fire)]
    rewards = np.column_stack([0 * here, np.sqrt(here) - 10])
    return from_outcomes([wait, [(0 * here, 1.0)]], rewards, gamma)


def stages(count: int, width: int, seed: int) -> Pairs:
    """Undiscounted and acyclic: each step goes a few stages on, at a cost."""
    rng, here = np.random.default_rng(seed), np.arange(count * width + 1)

    def onwards() -> np.ndarray:
        stage = here // width + rng.integers(1, 4, len(here))
        return np.minimum(stage * width + rng.integers(width, size=len(here)), here[-1])

    rewards = -rng.random((len(here), 3))
    rewards[-1] = 0
    return from_outcomes([[(onwards(), p) for p in (0.5, 0.3, 0.2)] for _ in range(3)], rewards, 1)


def dense(n_states: int, n_actions: int, seed: int, *, gamma: float) -> Pairs:
    rng, n_pairs = np.random.default_rng(seed), n_states * n_actions
    matrix = sp.csr_matrix(rng.dirichlet(np.ones(n_states), n_pairs))
    return Pairs(matrix, rng.random(n_pairs), *np.divmod(np.arange(n_pairs), n_actions), gamma)


def from_file(path: Path, seed: int) -> Pairs:
    """A table's greatest total reward, or a robot that drifts on the largest floor of a map."""
    import bellwork as bw

    model = bw.load(path)
    if isinstance(model, bw.Grid):
        regions, _ = ndimage.label(model.is_state.reshape(model.shape))
        floor = regions == np.argmax(np.bincount(regions[regions > 0]))
        return grid(floor, seed, gamma=1, slip=0.2, step=-1)
    rows = [
        (state, place, outcomes)
        for state in range(model.n_states)
        for place, (_, outcomes) in enumerate(model.choices(state) or [(0, [(state, 1.0, 0.0)])])
    ]
    entries = [(p, pair, to) for pair, row in enumerate(rows) for to, p, _ in row[2]]
    chances, *where = zip(*entries, strict=True)
    matrix = sp.csr_matrix((chances, where), (len(rows), model.n_states))
    rewards = np.array([sum(p * paid for _, p, paid in row[2]) for row in rows])
    return Pairs(matrix, rewards, *(np.array([row[k] for row in rows]) for k in (0, 1)), 1)


OTHER_FAMILIES: dict[str, Callable[[int], Pairs]] = {
    "shuffled slippery": lambda seed: shuffled(FAMILIES["slippery"](seed), seed),
    "shuffled queues": lambda seed: shuffled(FAMILIES["queues"](seed), seed),
    "slippery maze": lambda seed: grid(maze(200, seed), seed, gamma=0.999, slip=0.2, step=-0.01),
    "many goals": many_goals,
    "no terminal": lambda seed: pasture(300, seed, gamma=0.995),
    "long chain": lambda seed: river(100_000, seed, gamma=0.9999),
    "forest": lambda seed: forest(200_000, seed, gamma=0.995),
    "acyclic": lambda seed: stages(2000, 100, seed),
    "500 actions": lambda seed: garnet(4000, 500, 5, seed, gamma=0.99),
    "dense rows": lambda seed: dense(1500, 5, seed, gamma=0.99),
    "deterministic garnet": lambda seed: garnet(200_000, 4, 1, seed, gamma=0.99),
    "sparse garnet": lambda seed: garnet(200_000, 4, 2, seed, gamma=0.999),
    "myopic grid": lambda seed: grid(rubble(500, 0.2, seed), seed, gamma=0.8, slip=0.2, step=-1),
}
