"""CSV and TSV, plain or gzipped.

The standard library splits a small file before Polars could be imported. Polars takes a large one,
where it is installed and the file keeps to the standard.
"""

import contextlib
import csv
import gzip
import io
import zlib
from collections.abc import Iterator
from importlib.util import find_spec
from itertools import chain, islice
from pathlib import Path
from typing import Any, Literal

import numpy as np

from bellwork.arrays import Integers
from bellwork.errors import ModelError
from bellwork.formats.tables.cells import Body, Coded, Coder, check_unpacked, merged, unread
from bellwork.formats.tables.drawing import read_drawing
from bellwork.formats.tables.header import Header, likeliest_header, read_header
from bellwork.formats.tables.transitions import build_model
from bellwork.model.base import Model

MAX_BYTES = 8 << 30
POLARS_FROM_BYTES = 1 << 20
SEPARATORS = ",;\t|"
_ROWS_AT_ONCE = 512
_LAST_LINE = "\uffff"  # goes missing if a quotation mark is left open


class Text:
    """A file's content, to be read as often as needed."""

    def __init__(self, path: Path) -> None:
        self.source = _unpacked(path) if path.suffix.lower() == ".gz" else path
        self.size = len(self.source) if isinstance(self.source, bytes) else path.stat().st_size
        check_unpacked(self.size, self.size, MAX_BYTES)

    @contextlib.contextmanager
    def lines(self) -> Iterator[io.TextIOWrapper]:
        raw = io.BytesIO(self.source) if isinstance(self.source, bytes) else self.source.open("rb")
        with io.TextIOWrapper(raw, "utf-8-sig", newline="") as lines:
            try:
                yield lines
            except UnicodeDecodeError:
                raise ModelError('This is not UTF-8 text. Save it as "CSV UTF-8".') from None

    def rows(self, separator: str) -> Iterator[list[str]]:
        with self.lines() as lines:
            ended = chain(lines, [_LAST_LINE])
            number = 0
            with contextlib.suppress(csv.Error):
                for row in csv.reader(ended, delimiter=separator, skipinitialspace=True):
                    if row and row[-1].endswith(_LAST_LINE):
                        if row == [_LAST_LINE] and next(ended, None) is None:
                            return
                        break
                    number += 1
                    yield row
        raise ModelError(
            f'row {number + 1}: a quotation mark (") is never closed, or a cell is longer than '
            f"{csv.field_size_limit():,} characters. Close it, or remove it."
        )


def read_delimited(path: Path, settings: dict[str, Any]) -> Model:
    text, candidates, faults = Text(path), {}, []
    for separator in SEPARATORS:
        try:
            candidates[separator] = likeliest_header(text.rows(separator))
        except ModelError as error:  # perhaps only of the wrong separator
            faults.append(error)
            continue
        if candidates[separator].is_whole:
            break
    if not any(candidate.is_plausible for candidate in candidates.values()):
        if faults:
            raise faults[0]
        return read_drawing(text.rows(_separator_of_drawing(text)), settings)
    separator = max(candidates, key=lambda separator: candidates[separator].score)
    header = read_header(candidates[separator].titles, candidates[separator].row)
    origin: Literal["text", "semicolons"] = "semicolons" if separator == ";" else "text"
    body = None
    if text.size >= POLARS_FROM_BYTES and find_spec("polars"):
        from bellwork.formats.tables.polars_csv import split_quickly

        head = list(islice(text.rows(separator), header.row + 1, header.row + 1000))
        body = split_quickly(text.source, separator, header, head, origin)
    return build_model(body or _split(text, separator, header, origin), settings)


def _split(
    text: Text, separator: str, header: Header, origin: Literal["text", "semicolons"]
) -> Body:
    coders = {role: Coder() for role in header.places}
    codes: dict[str, list[Integers]] = {role: [np.empty(0, int)] for role in ("row", *coders)}
    numbered = islice(enumerate(text.rows(separator), 1), header.row + 1, None)
    filled, width = ((number, row) for number, row in numbered if any(row)), len(header.titles)
    while batch := list(islice(filled, _ROWS_AT_ONCE)):
        rows = (row if len(row) == width else _fitted(row, width, number) for number, row in batch)
        cells = list(zip(*rows, strict=True))
        codes["row"].append(np.array([number for number, _ in batch]))
        for role, place in header.places.items():
            codes[role].append(coders[role].codes(cells[place]))
    columns = {role: Coded(list(coders[role]), [np.concatenate(codes[role])]) for role in coders}
    return Body(
        header,
        merged(columns["state"], columns["next_state"]),
        columns["action"],
        unread(columns["probability"]) if "probability" in columns else None,
        unread(columns["reward"]),
        columns.get("terminated"),
        np.concatenate(codes["row"]),
        origin,
    )


def _fitted(row: list[str], width: int, number: int) -> list[str]:
    if "".join(row[width:]).strip() and not row[0].startswith("#"):
        raise ModelError(
            f"row {number}: there are {len(row)} cells, and the header has {width}. Put quotation "
            'marks around a cell that holds the separator, such as "0,5".'
        )
    return (row + [""] * width)[:width]


def _separator_of_drawing(text: Text) -> str:
    """The one on the most lines. A comma comes last, since it may be a decimal comma."""
    with text.lines() as lines:
        head = list(islice(lines, 100))
    return max(";\t|,", key=lambda separator: sum(separator in line for line in head))


def _unpacked(path: Path) -> bytes:
    content = io.BytesIO()
    try:
        with path.open("rb") as packed, gzip.open(packed) as unpacking:
            while content.write(unpacking.read(1 << 22)):
                check_unpacked(content.tell(), packed.tell(), MAX_BYTES)
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise ModelError("The file is truncated, or is not gzip. Copy it again.") from None
    return content.getvalue()
