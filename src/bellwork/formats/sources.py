"""`load`: from whatever names a model, to the model."""

import importlib
import os
from pathlib import Path
from typing import Any

from bellwork.errors import ModelError, suggestion
from bellwork.formats import examples
from bellwork.model.base import Model

# Each reader is `function(path, **settings)`, in a module that is imported when it is needed.
READERS = {
    ".grid": ("gridfile", "read_map"),
    ".txt": ("gridfile", "read_map"),
    ".toml": ("gridfile", "read_toml"),
    ".csv": ("tables", "read_table"),
    ".tsv": ("tables", "read_table"),
    ".gz": ("tables", "read_table"),
    ".xlsx": ("tables", "read_table"),
    ".parquet": ("tables", "read_table"),
    ".npz": ("saving", "read_saved"),
}


def load(source: str | os.PathLike[str], **settings: Any) -> Model:
    """The model in an example or a file. Keywords override its settings."""
    settings = {name: value for name, value in settings.items() if value is not None}
    if not isinstance(source, str | os.PathLike):
        raise ModelError(f"Give an example's name or a path, not {type(source).__name__}.")
    try:
        if isinstance(source, str) and source in examples.SUMMARIES:
            return examples.build(source, **settings)
        if isinstance(source, str) and source.startswith("gym:"):
            from bellwork.formats.gym_import import read_gym

            return read_gym(source.removeprefix("gym:"), **settings)
        return _read(Path(source).expanduser(), settings)
    except ModelError as error:
        raise ModelError(f"{source}: {error}") from None
    except OSError as error:
        raise ModelError(f"{source}: cannot read the file: {error.strerror or error}.") from None


def _read(path: Path, settings: dict[str, Any]) -> Model:
    if not path.is_file():
        hint = suggestion(path, examples.SUMMARIES) or " `bellwork examples` lists the examples."
        raise ModelError(f"There is no such file or example.{hint}")
    if path.suffix.lower() not in READERS:
        raise ModelError(f"A model's file ends in one of {', '.join(READERS)}. Rename it.")
    module, function = READERS[path.suffix.lower()]
    model: Model = getattr(importlib.import_module(f"bellwork.formats.{module}"), function)(
        path, **settings
    )
    return model
