"""Sweeps as pictures: side by side, as a curve, and as an animation."""

import math
import os
import time
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator
from PIL import Image

from bellwork.arrays import Flags, Floats
from bellwork.draw.shading import Scale, Window, finite_sample, shaded_values, short_numbers
from bellwork.formats.files import replacing
from bellwork.plotting.board import MAX_NUMBERED, Board
from bellwork.plotting.canvas import INK, MUTED, SERIES, add_key, style_chart
from bellwork.plotting.charts import draw_profile
from bellwork.plotting.heatmap import Look, action_table, draw_route, mark, paint, width_of
from bellwork.solving.driver import Progress
from bellwork.teach.sweeping import Sweep, Sweeper, differs

MAX_PANELS, MAX_FRAMES = 12, 64
_KEPT_VALUES, _ALWAYS_KEPT = 40_000_000, 12
_MARKED_STATES = 10_000
_DASHES = (":", "--", "-.", "-")
_SECONDS_TO_PLAY, _LAST_FRAME_SECONDS = 7.0, 2.5


class Frame(NamedTuple):
    sweep: Sweep
    changed: Flags | None


class History:
    """Reads sweeps once. It keeps every residual, and as many tables as are worth drawing."""

    def __init__(
        self,
        sweeper: Sweeper,
        steps: Iterable[Sweep],
        *,
        wanted: Sequence[int] = (),
        measure: bool = False,
        progress: Callable[[Progress], None] | None = None,
    ) -> None:
        self.sweeper, self.model = sweeper, sweeper.board.model
        self.unit = "Round" if sweeper.by_rounds else "Sweep"
        self.residuals: list[float] = []
        self.errors: list[float] = []
        self.frames: list[Frame] = []
        is_small = self.model.n_states <= _MARKED_STATES
        most = min(max(_KEPT_VALUES // self.model.n_states, 6), MAX_FRAMES)
        always = {*wanted, *range(_ALWAYS_KEPT if is_small else 0)}
        limit = self._limit() if measure else None
        stride, before, began = 1, None, time.perf_counter()
        for sweep in steps:
            if before is not None:
                self.residuals.append(float(sweep.residual))
            if limit is not None:
                self.errors.append(_distance(sweep.values, *limit))
            changed = differs(sweep.values, before) if is_small and before is not None else None
            before, self.last = sweep.values, Frame(sweep, changed)
            if sweep.number in always or sweep.number % stride == 0:
                self.frames.append(self.last)
            if sweep.number // stride >= most:
                stride *= 2
                numbered = ((frame.sweep.number, frame) for frame in self.frames)
                self.frames = [frame for k, frame in numbered if k in always or k % stride == 0]
            if progress:
                progress(Progress(sweep.number, math.inf, time.perf_counter() - began))
        if self.frames[-1] is not self.last:
            self.frames.append(self.last)

    def _limit(self) -> tuple[Floats, float] | None:
        """What the sweeps tend to, and how well that is known."""
        board = self.sweeper.board
        if board.criterion.horizon is not None or (
            self.sweeper.by_rounds and board.policy is not None
        ):
            return None
        solution = board.solve(tol=1e-9)
        return solution.values.astype(float), solution.error_bound

    def panels(self, wanted: Sequence[int], is_detailed: bool) -> list[Frame]:
        """Those wanted, or all of a short run, or six: early ones count only where cells show."""
        frames = self.frames
        if wanted:
            return [frame for frame in frames if frame.sweep.number in wanted]
        if self.sweeper.count is None and len(frames) > 2 and self.residuals[-1] == 0:
            frames = frames[:-1] if frames[-2].sweep.number == len(self.residuals) - 1 else frames
        last = frames[-1].sweep.number
        if last < (8 if self.sweeper.count is None else MAX_PANELS):
            return frames
        targets = (
            [1, 2, *np.geomspace(3, last, 4)] if is_detailed else np.linspace(last / 6, last, 6)
        )
        numbers = np.array([frame.sweep.number for frame in frames])
        return [frames[i] for i in np.unique([abs(numbers - k).argmin() for k in targets])]

    def look(self, frames: Sequence[Frame], window: Window, digits: int | None) -> Look:
        """One scale and one format for all the frames."""
        grid = self.model.layout
        assert grid is not None
        samples = [finite_sample(shaded_values(grid, f.sweep.values, window)) for f in frames]
        pooled = np.concatenate(samples)
        write, longest = short_numbers(pooled, digits), 0
        if self.model.n_states <= _MARKED_STATES:
            tables = (window.of(grid, frame.sweep.values).ravel().tolist() for frame in frames)
            longest = max(width_of(write(value)) for table in tables for value in table)
        scale = Scale.linear(pooled)
        return Look(
            scale.paler() if np.prod(window.shape) <= MAX_NUMBERED else scale, write, longest
        )

    def caption(self, sweep: Sweep) -> str:
        if not sweep.number:
            return f"{self.unit} 0"
        change = f"largest change {float(sweep.residual):.3g}" if sweep.residual else "no change"
        return f"{self.unit} {sweep.number:,}: {change}"

    def draw_frame(self, board: Board, frame: Frame, look: Look, with_path: bool = False) -> None:
        """The table with its changes framed, and the greedy arrows where actions differ."""
        solution = frame.sweep.solution() if board.has_tiles or with_path else None
        route = solution.route() if solution and with_path and self.model.starts else None
        on_path = route.states if route else ()
        paint(board, frame.sweep.values.ravel(), look, has_arrows=True, on_path=on_path)
        board.furnish()
        steps = draw_route(board, route)
        if solution and board.has_tiles:
            best = action_table(solution, board.cells)[1]
            board.arrows(best & ~best.all(axis=1, keepdims=True), board.has_numbers, steps)
            board.explain("greedy action", Line2D([], [], marker=">", color=INK, linestyle="none"))
        if frame.changed is not None and board.has_numbers and not with_path:
            mark(board, frame.changed.ravel(), "changed")

    def draw_curves(self, axes: Axes, frames: Sequence[Frame]) -> list[Artist]:
        """For a model with no grid: a curve over the states for each frame, the last in ink."""
        key: list[Artist] = []
        for place, (sweep, _) in enumerate(frames):
            style: dict[str, Any] = {"label": f"{self.unit.lower()} {sweep.number:,}", "lw": 1.8}
            style["color"] = INK if place == len(frames) - 1 else SERIES[place % len(SERIES)]
            style["ls"] = "-" if place == len(frames) - 1 else _DASHES[place % len(_DASHES)]
            key.append(draw_profile(axes, self.model, sweep.values, "Value", **style))
        return key

    def draw_convergence(self, axes: Axes) -> None:
        gamma, is_optimal = float(self.sweeper.board.gamma), self.sweeper.board.policy is None
        key: list[Artist] = []
        for first, amounts, label, colour, marker in (
            (1, self.residuals, "largest change", SERIES[0], "o"),
            (
                0,
                self.errors,
                f"distance from the {'optimum' if is_optimal else 'true values'}",
                SERIES[1],
                "s",
            ),
        ):
            y = np.array([amount if 0 < amount < math.inf else math.nan for amount in amounts])
            if not np.isnan(y).all():
                style = {"color": colour, "marker": marker if len(y) <= 40 else "", "lw": 2.2}
                key += axes.plot(
                    first + np.arange(len(y)), y, label=label, ms=9 - 3 * len(key), **style
                )
        axes.set_yscale("log")
        if (
            0 < gamma < 1
            and not self.sweeper.by_rounds
            and self.errors
            and 0 < self.errors[0] < math.inf
        ):
            axes.set_ylim(axes.get_ylim())
            k = np.arange(len(self.errors))
            label = "guarantee: at most γᵏ × the first distance"
            key += axes.plot(k, self.errors[0] * gamma**k, "--", color=MUTED, label=label, zorder=1)
        if self.residuals and self.residuals[-1] == 0:
            number = self.residuals.index(0) + 1
            label = f"no change in {self.unit.lower()} {number:,}"
            key.append(
                axes.axvline(number, color=SERIES[2], linestyle=":", linewidth=2.2, label=label)
            )
        style_chart(axes, self.unit, "In the worst state")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
        for set_labels in (axes.yaxis.set_major_formatter, axes.yaxis.set_minor_formatter):
            if np.ptp(np.log10(axes.get_ylim())) < 1:
                set_labels("{x:g}")
        add_key(axes, key, loc="lower left", frameon=True, edgecolor="none")


def _distance(values: Floats, limit: Floats, error_bound: float) -> float:
    """The largest finite gap, or 0 where the limit is not known well enough to tell."""
    with np.errstate(invalid="ignore"):
        gaps = abs(values.astype(float, copy=False) - limit)
    gap = float(gaps.max(where=np.isfinite(gaps), initial=0))
    return gap if gap > 4 * error_bound else 0


def animate(
    figure: Figure,
    draw: Callable[[Frame], None],
    frames: Sequence[Frame],
    path: str | os.PathLike[str],
) -> None:
    """Write a GIF that loops. The figure holds the last frame on entry, and again on return."""
    canvas = FigureCanvasAgg(figure)

    def photograph() -> Image.Image:
        canvas.draw()  # type: ignore[no-untyped-call]
        return Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")  # type: ignore[no-untyped-call]

    with replacing(path) as scratch:
        last = photograph()
        figure.set_layout_engine("none")  # or the picture would shift as its title changes
        # One palette for all, so nothing flickers. The middle frame has the colours of change.
        both = Image.new("RGB", (last.width, 2 * last.height))
        both.paste(last)
        draw(frames[len(frames) // 2])
        both.paste(photograph(), (0, last.height))
        palette = both.quantize(256, Image.Quantize.FASTOCTREE)
        images = []
        for frame in frames:
            draw(frame)
            images.append(photograph().quantize(palette=palette, dither=Image.Dither.NONE))
        each = min(max(_SECONDS_TO_PLAY / len(frames), 0.08), 0.8)
        early = 0.5 if frames[min(len(frames), _ALWAYS_KEPT) - 1].sweep.number < _ALWAYS_KEPT else 0
        seconds = [max(each, early * (frame.sweep.number < 6)) for frame in frames[:-1]]
        durations = [round(100 * time) * 10 for time in (*seconds, _LAST_FRAME_SECONDS)]
        images[0].save(
            scratch,
            "GIF",
            save_all=True,
            append_images=images[1:],
            duration=durations,
            loop=0,
            optimize=False,
        )
