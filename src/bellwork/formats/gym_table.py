"""Environments that list their transitions in `P`, as the toy-text ones do."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
from gymnasium.envs.toy_text import CliffWalkingEnv, FrozenLakeEnv, TaxiEnv
from gymnasium.spaces import Discrete

from bellwork.errors import ModelError
from bellwork.formats.gym_model import GymModel, GymRows
from bellwork.model.cells import FLOOR, STEPS, Cell, terminal
from bellwork.model.checks import check_range
from bellwork.model.grid import Grid
from bellwork.model.maptext import START
from bellwork.model.mdp import MDP


def table_model(env: Any) -> MDP:
    """The model in `env.P`, under the environment's own numbers."""
    states, actions = _numbers(env.observation_space), _numbers(env.action_space)
    try:
        rows = GymRows.of(_listed(env.P, states.start, actions.start))
    except (TypeError, ValueError, OverflowError) as error:
        raise ModelError(
            f"P[state][action] must list (probability, next_state, reward, terminated): {error}."
        ) from None
    check_range(rows.state, "state", len(states))
    check_range(rows.next_state, "next_state", len(states))
    model: MDP = rows_model(rows, states, actions)
    return _drawn(model.with_settings(start=start_chances(env, states)), env)


def rows_model(rows: GymRows, states: range, actions: range) -> GymModel:
    """A state is terminal if all that it lists is to stay, terminate and earn nothing.

    A step that terminates anywhere else goes to the unnamed end, since that state has a value.
    """
    rests = (rows.next_state == rows.state) & rows.terminated & (rows.reward == 0)
    is_live = np.bincount(rows.state[~rests], minlength=len(states)) > 0
    state, action, successor, probability, reward, terminated = rows.where(is_live[rows.state])
    successor = np.where(terminated & is_live[successor], len(states), successor)
    model = GymModel.from_columns(states, actions, state, action, successor, probability, reward)
    assert isinstance(model, GymModel)
    model.gym_rows = rows
    return model


def start_chances(env: Any, states: range) -> dict[int, float] | None:
    chances = getattr(env, "initial_state_distrib", getattr(env, "isd", None))
    if chances is None:
        return None
    if np.shape(chances) != (len(states),) or not np.isfinite(chances).all():
        raise ModelError("The environment has no valid start. A FrozenLake map needs an S.")
    return {states[index]: float(chances[index]) for index in np.flatnonzero(chances).tolist()}


def has_known_rules(env: Any) -> bool:
    """Whether `step` and `reset` are ones that are known to do just what the tables say."""
    return any(inherits(env, kind) for kind in (FrozenLakeEnv, CliffWalkingEnv, TaxiEnv))


def inherits(env: Any, kind: type) -> bool:
    """Whether this is a `kind` that has had none of its methods replaced, but for drawing."""
    methods = [name for name, value in vars(kind).items() if callable(value)]
    return isinstance(env, kind) and all(
        getattr(getattr(env, name), "__func__", None) is getattr(kind, name)
        for name in methods
        if name != "__init__" and "render" not in name
    )


def _numbers(space: Any) -> range:
    if not isinstance(space, Discrete):
        raise ModelError(f"A table needs Discrete observations and actions, not {space}.")
    return range(int(space.start), int(space.start + space.n))


def _listed(table: Any, first_state: int, first_action: int) -> Iterator[tuple[Any, ...]]:
    for state, choices in _entries(table, first_state):
        for action, outcomes in _entries(choices, first_action):
            for chance, to, reward, terminated in outcomes:
                yield (
                    *(state - first_state, action - first_action, to - first_state),
                    *(chance, reward, terminated),
                )


def _entries(table: Any, first: int) -> Iterable[tuple[Any, Any]]:
    return table.items() if isinstance(table, Mapping) else enumerate(table, first)


def _drawn(model: MDP, env: Any) -> MDP:
    if isinstance(env, FrozenLakeEnv):
        kinds = sum(
            kind * (env.desc == letter) for kind, letter in enumerate((b"S", b"G", b"H"), 1)
        )
        hazard, order = terminal(0.0), ("left", "down", "right", "up")
        goal = terminal(1.0)
    elif isinstance(env, CliffWalkingEnv):
        kinds = 3 * env._cliff
        kinds.flat[[env.start_state_index, -1]] = 1, 2
        start = divmod(int(env.start_state_index), env.shape[1])
        hazard, order = Cell("C", reward=-100.0, send=start), ("up", "right", "down", "left")
        goal = Cell("G", terminal=True)
    else:
        return model
    if (np.size(kinds), len(order)) != (model.n_states, len(model.actions)):
        return model
    starts = [divmod(index, np.shape(kinds)[1]) for index in model.starts]
    layout = Grid(np.asarray(kinds), (FLOOR, START, goal, hazard), starts=starts)
    return model.drawn_on(layout, [STEPS[name] for name in order])
