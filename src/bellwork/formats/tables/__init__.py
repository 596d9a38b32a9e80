"""Tables with a row for each transition, from files and from data frames.

A reader only splits its source into columns of distinct cells (`cells.Body`). What a heading, a
name or a number means is decided once, for all of them, in `header`, `names` and `numbers`.
"""

from pathlib import Path
from typing import Any

from bellwork.errors import ModelError, import_extra
from bellwork.formats.tables.transitions import build_model
from bellwork.model.base import Model
from bellwork.model.mdp import MDP


def read_table(path: Path, *, sheet: str | int | None = None, **settings: Any) -> Model:
    """The table, or the drawn grid, in a CSV, TSV, XLSX or Parquet file."""
    suffix = path.suffix.lower()
    if suffix in (".xlsx", ".xlsm"):
        import_extra("polars", "tables")
        import_extra("fastexcel", "tables")
        from bellwork.formats.tables.workbook import read_workbook

        return read_workbook(path, sheet, settings)
    if sheet is not None:
        raise ModelError("Only an .xlsx workbook has sheets. Leave out sheet.")
    if suffix == ".parquet":
        import_extra("polars", "tables")
        from bellwork.formats.tables.polars_frames import parquet_body

        return build_model(parquet_body(path), settings)
    from bellwork.formats.tables.delimited import read_delimited

    return read_delimited(path, settings)


def from_frame(frame: Any, **settings: Any) -> MDP:
    """The table in a pandas or Polars frame. Labels keep their types."""
    libraries = {kind.__module__.partition(".")[0] for kind in type(frame).__mro__}
    if "pandas" in libraries:
        from bellwork.formats.tables.pandas_frames import frame_body
    elif "polars" in libraries:
        from bellwork.formats.tables.polars_frames import frame_body
    else:
        raise ModelError(f"Give a pandas or Polars frame, or rows, not {type(frame).__name__}.")
    return build_model(frame_body(frame), settings)
