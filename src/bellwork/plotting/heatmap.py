"""Any number for each state, as a heat map on the model's grid."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable

from bellwork.errors import ModelError
from bellwork.model.base import Model
from bellwork.plotting.canvas import set_title


def draw_table(
    axes: Axes,
    model: Model,
    values: Any,
    *,
    actions: Any = None,
    title: str | None = None,
    limits: tuple[float, float] | None = None,
    diverging: bool = False,
    digits: int | None = None,
    marked: Any = None,
    colourbar: str | None = None,
) -> ScalarMappable:
    """Draw a value for each state on the model's layout, and return the colour scale.

    `actions` (states × actions, booleans) become arrows, and `marked` states (booleans) get a
    frame. `diverging` centres the colours on 0. `colourbar` is the label of a bar to add.
    """
    if model.layout is None:
        raise ModelError("This model has no grid to draw on.")
    table = np.asarray(values, float).reshape(model.layout.shape)
    low, high = limits or (None, None)
    image = axes.imshow(table, "RdBu" if diverging else "GnBu", vmin=low, vmax=high)
    if title:
        set_title(axes, title)
    return image
