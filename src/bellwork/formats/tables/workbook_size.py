"""Measure a workbook before fastexcel reads it.

fastexcel takes memory for all the texts that a workbook declares, and for the whole rectangle
around a sheet's cells. Where that fails, it aborts the process.
"""

import zipfile
from pathlib import Path
from typing import IO

import polars as pl

from bellwork.errors import ModelError
from bellwork.formats.tables.cells import check_unpacked

MAX_BYTES = 2 << 30
MAX_SPANNED_CELLS = 10_000_000  # or ten times those in use, if that is more
_ADDRESS = r"""\sr\s*=\s*["'][A-Za-z]*[0-9]+["'](?:[^>]*[^/>])?>"""  # of a cell that is not empty
_CELL = r"[<:]c[\s/>]"
_TEXTS = r"""uniqueCount\s*=\s*["']\+?([0-9]+)"""


def check_size(path: Path) -> None:
    with zipfile.ZipFile(path) as archive:
        entries = archive.infolist()
        check_unpacked(sum(entry.file_size for entry in entries), path.stat().st_size, MAX_BYTES)
        for entry in entries:
            with archive.open(entry) as content:
                _check_part(content, entry.file_size)


def _check_part(content: IO[bytes], size: int) -> None:
    count = n_rows = height = width = 0
    carried = b""
    while piece := content.read(1 << 23):
        text = pl.Series([(carried + piece).decode("latin-1")])
        if (declared := _greatest(text.str.extract(_TEXTS))) > size:
            raise ModelError(f"The workbook declares {declared:,} texts. Save it again.")
        tags = text.str.extract_all(_ADDRESS).explode().drop_nulls()
        letters, digits = tags.str.extract_groups("[\"']([A-Za-z]*)([0-9]+)").struct.unnest()
        # A cell may also have no address, and follow the one before it.
        lengths = text.str.split("row>").explode().str.count_matches(_CELL)
        count, n_rows, carried = count + len(tags), n_rows + len(lengths) - 1, piece[-1000:]
        height = max(height, n_rows, _greatest(digits))
        width = max([width, _greatest(lengths), *map(_column_number, letters.unique())])
    if height * width > max(MAX_SPANNED_CELLS, 10 * count):
        raise ModelError(
            f"A sheet spans {height:,} rows by {width:,} columns, and the limit is "
            f"{MAX_SPANNED_CELLS:,} cells. Delete the stray cells far from the table."
        )


def _greatest(numbers: pl.Series) -> int:
    return int(min(numbers.cast(pl.Float64).fill_null(0).to_numpy().max(initial=0), 2**63))


def _column_number(letters: str) -> int:
    return sum(26**power * (ord(c) - 64) for power, c in enumerate(reversed(letters[:8].upper())))
