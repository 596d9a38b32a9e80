"""The cells of a pandas frame. Its own methods do the work, so no extra is needed."""

from typing import Any

import numpy as np

from bellwork.errors import ModelError
from bellwork.formats.tables.cells import Amounts, Body, Coded, coded_integers, merged, unread
from bellwork.formats.tables.header import frame_header


def frame_body(frame: Any) -> Body:
    named = [name for name in frame.index.names if name is not None and name not in frame.columns]
    frame = frame.reset_index(named) if named else frame
    header = frame_header(frame.columns)
    columns = {role: frame.iloc[:, place] for role, place in header.places.items()}
    return Body(
        header,
        _coded(columns["state"], columns["next_state"]),
        _coded(columns["action"]),
        _amounts(columns["probability"]) if "probability" in columns else None,
        _amounts(columns["reward"]),
        _coded(columns["terminated"]) if "terminated" in columns else None,
        range(1, len(frame) + 1),
        "frame",
    )


def _coded(*columns: Any) -> Coded:
    if all(column.dtype.kind == "i" and not column.hasnans for column in columns):
        return coded_integers(*(column.to_numpy(np.int64) for column in columns))
    return merged(*map(_factorized, columns))


def _factorized(column: Any) -> Coded:
    try:
        codes, distinct = column.factorize()
    except TypeError as error:
        raise ModelError(f"Each cell must be hashable, such as a tuple: {error}.") from None
    # A missing cell has the code −1, which is the last.
    return Coded(distinct.tolist() + [None] * bool(codes.min(initial=0) < 0), [codes])


def _amounts(column: Any) -> Amounts:
    if column.dtype.kind not in "iuf":
        return unread(_coded(column))
    floats = column.to_numpy(float, na_value=np.nan)
    return Amounts(floats, _coded(column[np.isnan(floats)]))
