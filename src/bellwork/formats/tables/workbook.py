"""An .xlsx workbook: find the sheet that holds the model, and read it without losing digits."""

import contextlib
import re
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import fastexcel
import polars as pl

from bellwork.errors import ModelError
from bellwork.formats.tables.drawing import is_drawing, read_drawing
from bellwork.formats.tables.header import WANTED, likeliest_header, read_header
from bellwork.formats.tables.polars_frames import FAILURES, body_of
from bellwork.formats.tables.transitions import build_model
from bellwork.formats.tables.workbook_size import check_size
from bellwork.model.base import Model

_DAMAGE = zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, UnicodeError, *FAILURES


def read_workbook(path: Path, sheet: str | int | None, settings: dict[str, Any]) -> Model:
    with _reading():
        check_size(path)
        book = fastexcel.read_excel(path)
        if sheet is None:
            name, cells = _only_model(book)
        else:
            name = _named(book.sheet_names, sheet)
            cells = _load(book, name, "string").to_polars()
        cells = _with_all_digits(cells, _load(book, name, "float").to_polars())
    try:
        found = likeliest_header(cells.iter_rows())
        if not found.is_plausible:
            first = _first_column(book, name)
            rows = ([""] * first + [cell or "" for cell in row] for row in cells.iter_rows())
            return read_drawing(rows, settings, "workbook")
        header, numbers = read_header(found.titles, found.row), range(found.row + 2, len(cells) + 1)
        return build_model(body_of(cells[found.row + 1 :], header, numbers, "workbook"), settings)
    except ModelError as error:
        if len(book.sheet_names) == 1:
            raise
        raise ModelError(f"sheet {name!r}: {error}") from None


def _load(book: fastexcel.ExcelReader, name: str, dtype: Any) -> fastexcel.ExcelSheet:
    return book.load_sheet(name, header_row=None, skip_rows=0, dtypes=dtype)


def _first_column(book: fastexcel.ExcelReader, name: str) -> int:
    columns = _load(book, name, "string").selected_columns
    return columns[0].absolute_index if columns else 0


def _with_all_digits(texts: pl.DataFrame, floats: pl.DataFrame) -> pl.DataFrame:
    """As text, fastexcel rounds a number to nine decimals: 1e-12 would be 0."""
    return texts.select(
        pl.when(text.cast(pl.Float64, strict=False) != number)
        .then(number.cast(pl.String))
        .otherwise(text)
        .alias(text.name)
        for text, number in zip(texts, floats, strict=True)
    )


def _named(names: list[str], sheet: str | int) -> str:
    """A sheet by its name, or else by its number from 1."""
    known = {str(number): name for number, name in enumerate(names, 1)}
    known |= {name.strip().casefold(): name for name in names}
    if (key := str(sheet).strip().casefold()) not in known:
        raise ModelError(f"There is no sheet {sheet!r}. They are {', '.join(map(repr, names))}.")
    return known[key]


def _only_model(book: fastexcel.ExcelReader) -> tuple[str, pl.DataFrame]:
    """The one visible sheet with a table; failing that, with a grid, or with part of a header."""
    best: dict[str, pl.DataFrame] = {}
    best_rank = 1
    for name in book.sheet_names:
        sheet = _load(book, name, "string")
        cells = sheet.to_polars()
        if len(book.sheet_names) == 1:
            return name, cells
        found = likeliest_header(cells.iter_rows())
        rank = (
            3
            if found.is_whole
            else 1
            if found.is_plausible
            else 2 * is_drawing(cells.head(200).rows())
        )
        if sheet.visible == "visible" and rank >= best_rank:
            best, best_rank = (best if rank == best_rank else {}) | {name: cells}, rank
    if not best:
        raise ModelError(f"No sheet has a grid, or a table with the columns {WANTED}.")
    if len(best) > 1:
        raise ModelError(
            f"The sheets {', '.join(map(repr, best))} each hold a model. Choose one with --sheet."
        )
    return best.popitem()


@contextlib.contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    except (fastexcel.FastExcelError, *_DAMAGE) as error:
        cause = re.split("[\n.]", str(error))[0][:100]
        raise ModelError(
            f"The file is not a whole .xlsx workbook ({cause}). Save it again, with no password."
        ) from None
