"""`save`, and reading back what it wrote."""

import copy
import os
from pathlib import Path
from typing import Any

from bellwork.errors import ModelError
from bellwork.formats.archive import open_saved, write_archive
from bellwork.formats.files import replacing
from bellwork.formats.saved_model import pack_model, unpack_model
from bellwork.formats.saved_solution import pack_solution, unpack_solution
from bellwork.model.base import Model
from bellwork.solving.solution import Solution

SUFFIXES = (".npz",)


def save(subject: Model | Solution, path: str | os.PathLike[str]) -> None:
    """Write a model or a solution to an .npz that `load` gives back whole."""
    if not isinstance(subject, Model | Solution):
        raise ModelError(f"Give a model or a solution to save, not {type(subject).__name__}.")
    with replacing(path) as scratch:
        _write_saved(subject, scratch)


def read_saved(path: Path, **settings: Any) -> Model | Solution:
    """What was saved. Settings would void a solution, so with any, the result is its model."""
    with open_saved(path) as saved:
        model = unpack_model(saved)
        solution = unpack_solution(saved, model) if "solution" in saved.header else None
    if solution and not settings:
        return solution
    return model_of(solution or model).with_settings(**settings)


def model_of(subject: Model | Solution) -> Model:
    """A model itself, or a solution's model under the criterion that it was solved for."""
    if isinstance(subject, Model):
        return subject
    criterion = subject.criterion._replace(gamma=None) if subject.average else subject.criterion
    model = copy.copy(subject.model.with_settings(gamma=criterion.gamma))
    model.defaults = criterion
    return model


def _write_saved(subject: Model | Solution, path: Path) -> None:
    header, members = pack_model(subject.model if isinstance(subject, Solution) else subject)
    if isinstance(subject, Solution):
        header["solution"], results = pack_solution(subject)
        members |= results
    write_archive(path, header, members)
