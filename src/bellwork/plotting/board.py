"""A grid on an axes: its cells, walls, starts, terminals, wind, jumps, arrows and path."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.font_manager import FontProperties
from matplotlib.lines import Line2D
from matplotlib.patches import FancyArrowPatch, Patch
from matplotlib.path import Path
from matplotlib.patheffects import withStroke
from matplotlib.textpath import TextPath
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import Affine2D

from bellwork.arrays import Flags, Floats, Integers
from bellwork.draw import shading
from bellwork.draw.shading import INK, MUTED, PATH, Window, fixed_colour, ink_on, reward_text
from bellwork.errors import ModelError
from bellwork.model.base import Model
from bellwork.model.cells import Cell
from bellwork.plotting.canvas import SMALL_SIZE, FittedText, brief, points_per_unit

# The least size of a cell, in points, at which it holds a number, and an arrow.
NUMBER_POINTS, ARROW_POINTS = 21, 8
MAX_NUMBERED, MAX_TILED = 1_000, 10_000  # cells
MAX_MARKERS, MAX_JUMPS, MAX_DASHED_STEPS = 30, 30, 20_000
JUMP = "#6a3d9a"
_SQUARE = np.array([(-0.5, -0.5), (0.5, -0.5), (0.5, 0.5), (-0.5, 0.5)])
# These point along the real axis: wind, a head near a cell's edge, and an arrow from its centre.
_CHEVRON = np.array(
    [0.055, -0.015 + 0.085j, -0.055 + 0.085j, 0.015, -0.055 - 0.085j, -0.015 - 0.085j]
)
_HEAD = np.array([0.47, 0.325 + 0.09j, 0.355, 0.325 - 0.09j])
_UPPER_HALF = np.array([0.2 + 0.15j, 0.22 + 0.038j, -0.038 + 0.038j])
_ARROW = np.concatenate([[0.45], _UPPER_HALF, _UPPER_HALF[::-1].conj()])


class Board:
    """Draws in cells: x is the column and y the row, so users can add to the axes in those terms.

    `key` collects what a legend should explain.
    """

    def __init__(
        self, axes: Axes, model: Model, window: Window | None = None, points: float | None = None
    ) -> None:
        if model.layout is None:
            raise ModelError("This picture needs a grid, and the model has none to be drawn on.")
        self.axes, self.model, self.grid = axes, model, model.layout
        self.window = window or Window.around_floor(self.grid)
        height, width = self.window.shape
        self.points = points or points_per_unit(axes, width, height)
        self.has_numbers = self.points >= NUMBER_POINTS and height * width <= MAX_NUMBERED
        self.has_tiles = self.points >= ARROW_POINTS and height * width <= MAX_TILED
        self.key: dict[str, Artist] = {}
        self.starts = list(model.starts) if len(model.starts) <= MAX_MARKERS else []
        self._set_up_axes()
        if self.has_tiles:
            self.cells = self.indices(*np.ogrid[self.window.rows, self.window.columns]).ravel()
            self.kinds = [self.grid.cell(index) for index in self.cells.tolist()]
            self.chooses = np.array([not fixed_colour(k) and k.jump is None for k in self.kinds])

    def indices(self, rows: Integers, columns: Integers) -> Integers:
        return rows * self.grid.shape[1] + columns

    def centres(self, cells: Any) -> Floats:
        """The x and y of each cell."""
        return np.column_stack(np.divmod(np.asarray(cells, int), self.grid.shape[1])[::-1])

    def explain(self, label: str, entry: Artist) -> None:
        entry.set_label(label)
        self.key.setdefault(label, entry)

    def write(self, x: float, y: float, text: str, height: float, **style: Any) -> None:
        self.axes.add_artist(FittedText(x, y, text, height, zorder=6, **style))

    def shapes(self, outlines: Any, **style: Any) -> None:
        self.axes.add_collection(PolyCollection(outlines, **style), autolim=False)

    def fill(self, colours: Floats) -> None:
        """Colour the cells: as tiles, or as an image where they are too small to tell apart."""
        if not self.has_tiles:
            (top, bottom), (left, right) = ((s.start - 0.5, s.stop - 0.5) for s in self.window)
            pixels = (colours * 255).round().astype(np.uint8)
            smoothing = "nearest" if self.points * self.axes.figure.dpi > 3 * 72 else "hanning"
            self.axes.imshow(pixels, extent=(left, right, bottom, top), interpolation=smoothing)
            return
        self.colours = colours = colours.reshape(-1, 3)
        squares = self.centres(self.cells)[:, None] + _SQUARE
        is_wall, gap = ~self.grid.is_state[self.cells], min(self.points / 28, 2.5)
        self.shapes(squares[~is_wall], facecolors=colours[~is_wall], edgecolors="w", linewidths=gap)
        # Walls join up, with no gap between them.
        self.shapes(squares[is_wall], color=shading.WALL, linewidths=0.4, zorder=0.5, label="walls")

    def outline(self, cells: Integers, inset: float, **style: Any) -> None:
        outlines = self.centres(cells)[:, None] + _SQUARE * (1 - 2 * inset)
        self.shapes(outlines, facecolors="none", zorder=2, **style)

    def arrows(self, chosen: Flags, at_edges: bool, on_path: Sequence[Any] = ()) -> None:
        """An arrow for each true entry of a table of the window's cells by the actions."""
        places, actions = np.nonzero(chosen & self.chooses[:, None])
        steps = set(on_path)
        colours = [
            PATH if (self.cells[place], action) in steps else ink_on(self.colours[place])
            for place, action in zip(places.tolist(), actions.tolist(), strict=True)
        ]
        lone = chosen.sum(axis=1)[places, None] == 1
        outline = _HEAD if at_edges else np.where(lone, _centred(_ARROW), _ARROW)
        style = {"facecolors": colours, "linewidths": 0}
        self.pointers(self.cells[places], actions, outline, at_edges, **style)

    def sparse_arrows(self, cells: Integers, actions: Integers, size: float, **style: Any) -> None:
        self.pointers(cells, actions, _centred(_ARROW, 0.7) * size, False, linewidths=0, **style)

    def pointers(
        self, cells: Integers, actions: Integers, outline: Floats, at_edges: bool, **style: Any
    ) -> None:
        steps = np.array(self.model.directions).reshape(-1, 2)[actions] @ np.array([1j, 1])
        length = abs(steps)[:, None]
        corners = (outline + at_edges * 0.12 * (length > 1)) * np.exp(1j * np.angle(steps))[:, None]
        # An action that stays put is a dot.
        dot = 0.06 * np.exp(2j * math.pi * np.linspace(0, 1, corners.shape[1], endpoint=False))
        corners = np.where(length == 0, dot + at_edges * (0.2 + 0.3j), corners)
        outlines = self.centres(cells)[:, None] + np.stack([corners.real, corners.imag], axis=-1)
        self.shapes(outlines, zorder=5, label="arrows", **style)

    def path(self, states: Sequence[int], label: str) -> None:
        """A dashed line, broken where a jump, which has its own arrow, takes over."""
        points = self.centres(states).astype(float)
        leaps = np.array([kind.jump is not None for kind in self.grid.legend])
        after = np.flatnonzero(leaps[self.grid.kinds.flat[states[:-1]]]) + 1
        points = np.insert(points, after, math.nan, axis=0)
        is_dashed = len(states) <= MAX_DASHED_STEPS
        width = float(np.clip(self.points / 34, 1.8, 2.6)) if is_dashed else 0.8
        dashes: Any = (0, (2.2, 1.3)) if is_dashed else "-"
        halo = [withStroke(linewidth=width * 1.7, foreground="w")] * (
            is_dashed and not self.has_numbers
        )
        style = {"color": PATH, "linestyle": dashes, "linewidth": width}
        self.axes.add_line(Line2D(*points.T, zorder=3, path_effects=halo, label="path", **style))
        self.explain(label, Line2D([], [], **style | {"linewidth": 2.5}))

    def furnish(self, corners_are_free: bool = True) -> None:
        """Mark what does not depend on the values."""
        starts = self.starts
        present = np.flatnonzero(
            [np.any(self.window.of(self.grid, self.grid.kinds) == k) for k in self._kinds_of_note()]
        )
        if self.has_tiles:
            self._caption_cells(starts, corners_are_free)
        else:
            self._mark_from_afar(starts)
        for kind in np.array(self._kinds_of_note(), int)[present].tolist():
            self._explain_kind(self.grid.legend[kind])
            self._draw_jump(kind)

    def _kinds_of_note(self) -> list[int]:
        """The kinds of cell that are not bare floor; with a great many, the first."""
        kinds = enumerate(self.grid.legend)
        return [k for k, c in kinds if c.wall or c.terminal or c.reward or c.displaces][:MAX_JUMPS]

    def _caption_cells(self, starts: list[int], corners_are_free: bool) -> None:
        ends = np.array([kind.terminal for kind in self.kinds])
        rims = [ink_on(colour) for colour in self.colours[ends]]
        self.outline(self.cells[ends], 0.075, edgecolors=rims, linewidths=self.points / 60)
        if not self.has_numbers:
            self._mark(starts, "start", "o", "w", min(self.points * 0.8, 12))
            return
        # Diagonal arrows take the corners.
        across = 0.2 if any(all(step) for step in self.model.directions) else 0.33
        for index, kind, colour in zip(self.cells.tolist(), self.kinds, self.colours, strict=True):
            (y, x), ink = divmod(index, self.grid.shape[1]), ink_on(colour)
            if index in starts:
                badge = {"boxstyle": "circle,pad=0.22", "fc": INK, "ec": "w", "lw": 0.8}
                spot = (x - across, y - 0.33, "S", 0.14) if corners_are_free else (x, y, "S", 0.08)
                self.write(*spot, color="w", weight="bold", bbox=badge)
                self.explain("start", _start_badge())
            elif not (corners_are_free or fixed_colour(kind) or kind.jump):
                continue
            elif kind.symbol.isalpha() and (kind.reward or kind.jump) and not kind.send:
                shift = 0.29 if fixed_colour(kind) else 0.33
                caption = brief(kind.symbol, 2)
                self.write(
                    x - min(across, shift), y - shift, caption, 0.17, color=ink, weight="bold"
                )
            if kind.reward and not fixed_colour(kind):
                self.write(x - 0.27, y + 0.34, reward_text(kind.reward), 0.14, color=ink)
            if kind.wind != (0, 0):
                self._draw_wind(complex(x + min(across, 0.32), y - 0.32), complex(*kind.wind[::-1]))

    def _draw_wind(self, spot: complex, wind: complex) -> None:
        """A chevron for each cell that it blows, or one and a number."""
        strength = int(max(abs(wind.real), abs(wind.imag)))
        count = strength if strength <= 3 else 1
        along = (np.arange(count)[:, None] - (count - 1) / 2) * 0.075
        corners = spot + (along + _CHEVRON) * wind / abs(wind)
        self.shapes(
            np.stack([corners.real, corners.imag], -1), color=JUMP, linewidths=0, label="wind"
        )
        if count < strength:
            self.write(spot.real, spot.imag + 0.14, str(strength), 0.13, color=JUMP)
        marker = Path(np.column_stack([_CHEVRON.imag, _CHEVRON.real])[[*range(6), 0]], closed=True)
        self.explain("wind", Line2D([], [], marker=marker, ms=13, mew=0, color=JUMP, ls="none"))

    def _mark_from_afar(self, starts: list[int]) -> None:
        self._mark(starts, "start", "o", "w", 11)
        for colour, label, marker, size in (
            (shading.PENALTY, "penalty", "X", 11),
            (shading.GOAL, "goal", "*", 20),
        ):
            is_kind = np.array([fixed_colour(cell) == colour for cell in self.grid.legend])
            if is_kind.any() and np.count_nonzero(here := is_kind[self.grid.kinds]) <= MAX_MARKERS:
                self._mark(np.flatnonzero(here).tolist(), label, marker, colour, size)

    def _mark(self, cells: list[int], label: str, marker: str, colour: str, size: float) -> None:
        centres = self.centres(cells)
        for place, span in enumerate(self.window[::-1]):
            centres = centres[(centres[:, place] >= span.start) & (centres[:, place] < span.stop)]
        if len(centres):
            style: dict[str, Any] = {"marker": marker, "mfc": colour, "mec": INK, "ls": "none"}
            style |= {"ms": size, "mew": 2 if marker == "o" else 1.1}
            self.axes.add_line(
                Line2D(*centres.T, zorder=7, clip_on=False, in_layout=False, **style)
            )
            self.explain(label, Line2D([], [], **style | {"ms": min(size, 15)}))

    def _explain_kind(self, kind: Cell) -> None:
        colour = fixed_colour(kind)
        if colour is not None:
            names = {shading.WALL: "wall", shading.GOAL: "goal", shading.PENALTY: "penalty"}
            label = names.get(colour, "terminal")
            label = label if kind.send is None else "sends to {},{}".format(*kind.send)
            self.explain(label, Patch(facecolor=colour))

    def _draw_jump(self, kind: int) -> None:
        """One arrow for a kind of cell, from the middle one of those on the map."""
        cell = self.grid.legend[kind]
        if (target := cell.jump or cell.send) is None:
            return
        sources = np.flatnonzero(self.grid.kinds == kind)
        source = self.centres([sources[len(sources) // 2]])[0] @ (1, 1j)
        way = complex(*target[::-1]) - source
        if way:
            # It runs beside the numbers and the arrows, not through them.
            unit, is_flat = way / abs(way), abs(way.real) > abs(way.imag)
            side = unit * (1j if (way.real < 0 if is_flat else way.imag < 0) else -1j)
            begin, end = source + 0.31 * side + 0.1 * unit, source + way + 0.27 * side - 0.2 * unit
            bend = min(0.3, 0.36 / abs(way)) * (side / unit).imag
            arrow = FancyArrowPatch(
                (begin.real, begin.imag),
                (end.real, end.imag),
                connectionstyle=f"arc3,rad={bend}",
                arrowstyle="-|>",
                mutation_scale=max(self.points / 4, 10),
                linewidth=max(self.points / 32, 1.2),
                path_effects=[withStroke(linewidth=max(self.points / 18, 2), foreground="w")],
                color=JUMP,
                zorder=4,
            )
            self.axes.add_artist(arrow)
            self.explain("jump", Line2D([], [], color=JUMP, linewidth=2))

    def _set_up_axes(self) -> None:
        axes, (rows, columns) = self.axes, self.window
        axes.set(xlim=(columns.start - 0.5, columns.stop - 0.5), aspect="equal")
        axes.set(ylim=(rows.stop - 0.5, rows.start - 0.5))
        for axis, cells in zip((axes.yaxis, axes.xaxis), self.window.shape, strict=True):
            room = max(int(cells * self.points / (22 if self.has_numbers else 55)), 1)
            axis.set_major_locator(MaxNLocator(room, integer=True, steps=[1, 2, 5], min_n_ticks=1))
        axes.ticklabel_format(useOffset=False, style="plain")
        axes.tick_params(length=0, colors=MUTED, labelsize=SMALL_SIZE - 1.5)
        axes.spines[:].set(visible=not self.has_tiles, color=shading.WALL)
        axes.grid(False)


def _centred(arrow: Floats, thinness: float = 1) -> Floats:
    """The arrow lengthened backwards, to stand alone in the middle of a cell."""
    return np.where(arrow.real < 0, -0.33, arrow.real - 0.1) + 1j * thinness * 1.15 * arrow.imag


def _start_badge() -> Artist:
    """A disc with the letter cut out of it."""
    letter = TextPath((0, 0), "S", size=1.4, prop=FontProperties("DejaVu Sans", weight="bold"))
    centred = letter.transformed(Affine2D().translate(*-letter.get_extents().corners().mean(0)))
    outline = Path.make_compound_path(Path.unit_circle(), centred)
    return Line2D([], [], marker=outline, ms=15, mew=0, color=INK, ls="none")
