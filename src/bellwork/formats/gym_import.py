"""From a Gymnasium environment to its model."""

from typing import Any

from bellwork.errors import ModelError, import_extra
from bellwork.model.base import Defaults
from bellwork.model.mdp import MDP


def read_gym(name: str, **keywords: Any) -> MDP:
    settings = {k: keywords.pop(k) for k in (*Defaults._fields, "start") if k in keywords}
    if ":" in name:
        raise ModelError("An id may not name a module to import.")
    return from_gym(import_extra("gymnasium", "gym").make(name, **keywords), **settings)


def from_gym(env: Any, **settings: Any) -> MDP:
    from bellwork.formats.gym_table import table_model

    return table_model(env.unwrapped).with_settings(**settings)
