"""Figures, their shared style, and saving them. Nothing here touches pyplot or its settings."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bellwork.errors import ModelError
from bellwork.formats.files import replacing

INK, MUTED, FAINT = "#1c2430", "#5b6573", "#dfe3e8"
# Okabe and Ito's colours, which stay apart under the common kinds of colour blindness.
SERIES = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
TITLE_SIZE, LABEL_SIZE, SMALL_SIZE = 17, 13, 11.5
DPI = 150
SUFFIXES = (".png", ".svg", ".pdf")
# Pass these with any text that a user wrote, or a pair of dollar signs is read as mathematics.
PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}


def new_figure(width: float = 9.0, height: float = 5.5) -> Figure:
    """An empty figure, in inches, that lays itself out. Add axes with `figure.subplots(...)`."""
    return Figure((width, height), DPI, facecolor="white", layout="constrained")


def check_suffix(path: str | os.PathLike[str], allowed: Sequence[str] = SUFFIXES) -> str:
    """The file's suffix in lower case, if it is one of those allowed."""
    suffix = Path(path).suffix.lower()
    if suffix not in allowed:
        listed = f"{', '.join(allowed[:-1])} or {allowed[-1]}"
        raise ModelError(f"{path}: the name gives no kind of picture. End it with {listed}.")
    return suffix


def save_figure(figure: Figure, path: str | os.PathLike[str]) -> None:
    """Write a PNG, SVG or PDF file, whole or not at all."""
    suffix = check_suffix(path)
    with replacing(path) as scratch:
        figure.savefig(scratch, format=suffix[1:], dpi="figure")


def set_title(axes: Axes, title: str, size: float = LABEL_SIZE + 1) -> None:
    axes.set_title(title, fontsize=size, color=INK, **PLAIN)


def style_chart(axes: Axes, x_label: str, y_label: str, title: str | None = None) -> None:
    """Give a line or bar chart its labels, a light grid and no box."""
    axes.set_xlabel(x_label, fontsize=LABEL_SIZE, color=INK, **PLAIN)
    axes.set_ylabel(y_label, fontsize=LABEL_SIZE, color=INK, **PLAIN)
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[["left", "bottom"]].set_color(MUTED)
    axes.tick_params(which="both", colors=MUTED, labelsize=SMALL_SIZE)
    axes.grid(color=FAINT, linewidth=0.8)
    axes.set_axisbelow(True)
    if title:
        set_title(axes, title)
