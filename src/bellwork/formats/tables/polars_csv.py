"""Split a large CSV file with Polars, where that must give what the standard library would."""

import codecs
import contextlib
import math
import mmap
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

import numpy as np
import polars as pl

from bellwork.formats.tables.cells import Body
from bellwork.formats.tables.header import Header
from bellwork.formats.tables.numbers import Notation
from bellwork.formats.tables.polars_frames import FAILURES, body_of

_SHORTEST_ROW = len("a,b,c,1\n")
_LONE_RETURN = re.compile(rb"\r(?!\n)")


def split_quickly(
    source: Path | bytes,
    separator: str,
    header: Header,
    head: list[list[str]],
    origin: Literal["text", "semicolons"],
) -> Body | None:
    """The table, given its first rows; or None if the file needs a more forgiving reader."""
    numeric = [header.places[role] for role in ("probability", "reward") if role in header.places]
    marks = Notation((row[k] for row in head for k in numeric if k < len(row)), origin).marks
    has_commas = marks == {","}
    with _mapped(source) as content:
        if content.find(b'"') >= 0 and not _quotes_are_standard(content, separator):
            return None
        if content.find(b"\r") >= 0 and _LONE_RETURN.search(content):
            return None
        # Polars would take the point in 1.250 for a decimal point, whatever the rest says.
        if has_commas:
            is_plain = content.find(b".", _start_of_line(content, header.row + 1)) < 0
        else:
            is_plain = marks == {"."} or origin == "text" or content.find(b".") < 0
        most_rows = len(content) // _SHORTEST_ROW + 1
    width = len(header.titles)
    as_text: list[Any] = [pl.String] * width
    as_floats = [pl.Float64 if place in numeric else pl.String for place in range(width)]
    for types in (as_floats, as_text) if is_plain else (as_text,):
        with contextlib.suppress(*FAILURES):
            frame = pl.read_csv(
                source,
                separator=separator,
                skip_rows=header.row,
                new_columns=[f"column {place}" for place in range(width)],
                schema_overrides=types,
                infer_schema=False,
                decimal_comma=has_commas and types is as_floats,
                n_rows=most_rows,  # a flood of empty lines would take a row of memory each
                glob=False,
            )
            sums = (column.sum() for column in frame if column.dtype == pl.Float64)
            if frame.height < most_rows and frame.width == width and all(map(math.isfinite, sums)):
                first = header.row + 2
                return body_of(frame, header, range(first, first + frame.height), origin)
    return None


def _quotes_are_standard(content: bytes | mmap.mmap, separator: str) -> bool:
    """Whether quotation marks stand only around whole cells, or doubled within them."""
    text, is_edge = np.frombuffer(content, np.uint8), np.zeros(256, bool)
    text = text[3:] if content[:3] == codecs.BOM_UTF8 else text
    is_edge[list(f'{separator}\r\n"'.encode())] = True
    quotes = np.flatnonzero(text == ord('"'))
    before, after = (
        text.take(quotes[::2] - 1, mode="clip"),
        text.take(quotes[1::2] + 1, mode="clip"),
    )
    return len(before) == len(after) and bool(is_edge[before].all() and is_edge[after].all())


def _start_of_line(content: bytes | mmap.mmap, line: int) -> int:
    start = 0
    for _ in range(line):
        start = content.find(b"\n", start) + 1
    return start


@contextlib.contextmanager
def _mapped(source: Path | bytes) -> Iterator[bytes | mmap.mmap]:
    if isinstance(source, bytes):
        yield source
        return
    with source.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        yield content
