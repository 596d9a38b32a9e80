"""The names of states and actions: tidy them, order them, and catch slips of the keyboard."""

import difflib
import re
import string
import unicodedata
from collections.abc import Hashable, Iterator, Sequence
from itertools import compress
from typing import Any

import numpy as np

from bellwork.arrays import Flags, Integers
from bellwork.errors import ModelError
from bellwork.formats.tables.cells import Ascending, Coded, merged

MAX_LISTED = 30
MAX_COMPARED = 2_000  # states, each against each listed terminal
_INVISIBLE = "\u200b\u200e\u200f\u2060\ufeff"
_WHOLE_NUMBERS = re.compile(r"(?:(?:0|-?[1-9][0-9]{0,17}),)*+")


def tidied(column: Coded) -> tuple[Coded, int]:
    """Without stray spaces, and with one form of each accent. Also the code of an empty cell."""
    cells = column.distinct
    if _are_integers(cells):
        return column, -1
    try:
        is_ascii = "".join(cells).isascii()
    except TypeError:
        is_ascii = False
    tidy = list(map(str.strip if is_ascii else _tidy, cells))
    if tidy != cells:
        column = merged(column._replace(distinct=tidy))
    else:
        column = column._replace(distinct=tidy)
    return column, column.distinct.index("") if "" in column.distinct else -1


def ordered(column: Coded, from_text: bool) -> Coded:
    """The labels in use: whole numbers sorted, and otherwise those of the first column first."""
    labels, codes = column
    in_first, in_last = used(codes[0], len(labels)), np.zeros(len(labels), bool)
    if not in_first.all():
        in_last = used(codes[-1], len(labels))
    if isinstance(labels, range | Ascending) and (in_first | in_last).all():
        return column if isinstance(labels, range) else Coded(labels[:], codes)
    order = np.append(np.flatnonzero(in_first), np.flatnonzero(in_last & ~in_first))
    if not _is_identity(order, len(labels)):
        labels = list(map(labels.__getitem__, order.tolist()))
    numbers = _as_whole_numbers(labels, from_text)
    if numbers is not None:
        rank = np.argsort(numbers, kind="stable")
        numbers, order = numbers[rank], order[rank]
        labels = range(len(order)) if _is_identity(numbers, len(order)) else numbers.tolist()
    if not _is_identity(order, len(column.distinct)):
        places = np.empty(len(column.distinct), np.int64)
        places[order] = np.arange(len(order))
        codes = [places.take(part) for part in codes]
    return Coded(labels if isinstance(labels, range) else tuple(labels), codes)


def used(codes: Integers, count: int) -> Flags:
    flags = np.zeros(count, bool)
    flags[codes] = True
    return flags


def twins(labels: Sequence[Hashable]) -> Iterator[tuple[int, int]]:
    """Pairs of labels that differ only in case, in spacing or by a final ".0"."""
    if _are_integers(labels):
        return
    names: Any = labels if set(map(type, labels)) == {str} else list(map(str, labels))
    whole = "\0".join(names) + "\0"
    if names is labels and not _may_hold_twins(whole):
        return
    keys = _folded(whole).split("\0")[:-1]
    if len(keys) != len(names):
        keys = [_folded(f"{name}\0") for name in names]
    if len(set(keys)) < len(keys):
        first: dict[str, int] = {}
        for index, key in enumerate(keys):
            if first.setdefault(key, index) != index:
                yield first[key], index


def check_printed_apart(one: Hashable, other: Hashable, kind: str) -> None:
    if str(one) == str(other):
        raise ModelError(f"The {kind}s {one!r} and {other!r} print alike. Use one type.")


def terminal_notes(states: Sequence[Hashable], has_rows: Flags, successor: Integers) -> list[str]:
    """Which states were taken as terminal. A slip is entered seldom, so those come first."""
    terminals = np.flatnonzero(~has_rows)
    if len(terminals) > MAX_LISTED:
        entries = np.bincount(successor, minlength=len(states))[terminals]
        terminals = terminals[np.argsort(entries, kind="stable")]
    if not len(terminals):
        return []
    shown = [states[index] for index in terminals[:MAX_LISTED].tolist()]
    more = f" and {len(terminals) - len(shown):,} more" if len(terminals) > len(shown) else ""
    notes = [f"Taken as terminal, having no rows: {', '.join(map(repr, shown))}{more}."]
    if len(states) <= MAX_COMPARED:
        others = list(compress(states, has_rows))
        notes += [
            f"Is the terminal {label!r} a misspelling of {close!r}?"
            for label in shown
            if (close := lookalike(label, others))
        ]
    return notes


def lookalike(label: Hashable, labels: Sequence[Hashable]) -> str | None:
    """Another name that is nearly this one, but not as s12 is nearly s13."""
    if not isinstance(label, str) or len(label) > 100:
        return None
    digits = re.findall(r"\d+", label)
    others = {
        _folded(other): other
        for other in labels
        if isinstance(other, str) and other != label and re.findall(r"\d+", other) == digits
    }
    close = difflib.get_close_matches(_folded(label), others, n=1, cutoff=0.75)
    return others[close[0]] if close else None


def _tidy(cell: Any) -> Any:
    if isinstance(cell, str):
        return unicodedata.normalize("NFC", cell).strip().strip(_INVISIBLE).strip()
    cell = cell.item() if isinstance(cell, np.generic) else cell
    return "" if cell is None or cell != cell else cell


def _folded(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split()).replace(".0\0", "\0")


def _as_whole_numbers(labels: Sequence[Any], from_text: bool) -> Integers | None:
    """The labels as numbers, if each is one. Text must print back the same, so 007 is not."""
    if _are_integers(labels):
        return np.array(labels, np.int64 if max(map(abs, labels), default=0) < 2**63 else object)
    if from_text and _WHOLE_NUMBERS.fullmatch(f"{labels[0]},"):
        whole = ",".join(labels)
        if whole.count(",") == len(labels) - 1 and _WHOLE_NUMBERS.fullmatch(f"{whole},"):
            return np.fromstring(whole, np.int64, sep=",")
    return None


def _are_integers(labels: Sequence[Any]) -> bool:
    if isinstance(labels, range | Ascending) or not labels:
        return True
    return type(labels[0]) is int and set(map(type, labels)) == {int}


def _may_hold_twins(whole: str) -> bool:
    """A quick look at all the names together: twins need some letter in both cases, or the like."""
    return (
        not whole.isascii()
        or any(letter in whole and letter.upper() in whole for letter in string.ascii_lowercase)
        or any(oddity in whole for oddity in ("  ", ".0\0", *"\t\n\v\f\r"))
    )


def _is_identity(order: Integers, count: int) -> bool:
    return np.array_equal(order, np.arange(count))
