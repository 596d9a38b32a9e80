"""Solve gridworlds and finite Markov decision processes by the Bellman equation."""

import importlib
from typing import TYPE_CHECKING, Any

from bellwork.errors import BellworkError, ModelError, NotConverged

if TYPE_CHECKING:
    from bellwork.formats.sources import load as load
    from bellwork.model.base import Model as Model
    from bellwork.model.grid import Grid as Grid
    from bellwork.model.mdp import MDP as MDP
    from bellwork.solving.api import evaluate as evaluate
    from bellwork.solving.api import solve as solve
    from bellwork.solving.episodes import absorption as absorption
    from bellwork.solving.episodes import simulate as simulate
    from bellwork.solving.solution import Solution as Solution

__version__ = "0.1.0"

# Each name is imported when it is first used, so a command pays only for what it needs.
_HOMES = {
    "Grid": "model.grid",
    "MDP": "model.mdp",
    "Model": "model.base",
    "Solution": "solving.solution",
    "absorption": "solving.episodes",
    "evaluate": "solving.api",
    "load": "formats.sources",
    "simulate": "solving.episodes",
    "solve": "solving.api",
}

__all__ = ["BellworkError", "ModelError", "NotConverged"]
__all__.extend(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'bellwork' has no attribute {name!r}")
    globals()[name] = getattr(importlib.import_module(f"bellwork.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return sorted(__all__)
