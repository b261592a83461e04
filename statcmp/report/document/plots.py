"""Plots on one Axes, which serve both the report and a result's `plot`, and the forest plot."""

import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from typing import Any, Literal

import matplotlib.style
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.colors import same_color
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import LogLocator, NullFormatter
lazy from matplotlib import pyplot

from statcmp.errors import InputError, quoted
from statcmp.report.document.blocks import Block, Figure
from statcmp.report.document.plotting import COLORS, GREY, INK, STYLE, WIDTH, Canvas, short_labels

SQUARE = 4.2  # inches
LITERAL_TEXT = {
    name: STYLE[name] for name in ("text.parse_math", "text.usetex", "axes.formatter.use_mathtext")
}
POINT_SIZE, LARGEST_SQUARE = 5, 9


@dataclass(frozen=True)
class Plot:
    """A drawing on one Axes, with its size in inches when alone. It can be the `draw` of a `Figure`."""

    draw: Callable[[Axes], None]
    width: float = SQUARE
    height: float = SQUARE

    def __call__(self, canvas: Canvas) -> None:
        self.draw(canvas.subplots())


def plots_among(blocks: Iterable[Block]) -> dict[str, Plot]:
    """Return the figures that consist of one plot, by name and at their size."""
    return {
        block.name: replace(block.draw, width=WIDTH, height=block.height)
        for block in blocks
        if isinstance(block, Figure) and isinstance(block.draw, Plot)
    }


def legend_on(axes: Axes, lines: Mapping[str, Artist], **place: Any) -> None:
    """Add a legend of these lines by name. They keep the names, so the user's `ax.legend()` finds them."""
    labels = short_labels(lines)
    for line, label in zip(lines.values(), labels, strict=True):
        line.set_label(label)
    axes.legend(list(lines.values()), labels, **place)


def drawn(plots: Mapping[str, Plot], kind: str | None, axes: Axes | None) -> Axes:
    """Draw one kind of plot on the user's Axes in the user's style, or on a new one in the report's."""
    if not plots:
        raise InputError("This result has nothing to plot.")
    kind = next(iter(plots)) if kind is None else kind
    if not isinstance(kind, str) or kind not in plots:
        raise InputError(f"This result has no plot {kind!r}. Choose from {quoted(plots)}.")
    if axes is None:
        return _on_new_figure(plots[kind])
    if not isinstance(axes, Axes):
        raise InputError(f"`ax` must be one matplotlib Axes, not a {type(axes).__name__}.")
    with matplotlib.style.context(LITERAL_TEXT):
        plots[kind].draw(axes)
        for label in axes.get_yticklabels():  # the first was made before this style applied
            label.set(parse_math=False, usetex=False)
    _recolour_black(axes)
    _make_room(axes)
    return axes


def _make_room(axes: Axes) -> None:
    """Lay the user's figure out anew if it would cut off a label, and does not lay itself out."""
    figure: Any = axes.get_figure(root=True)
    if isinstance(figure.get_layout_engine(), ConstrainedLayoutEngine) or not axes.get_subplotspec():
        return
    with warnings.catch_warnings(action="ignore"):  # of glyphs and of room, which saving will warn of too
        corners: Any = axes.get_tightbbox()
        if figure.bbox.count_contains(corners.corners()) < 4:
            figure.tight_layout()


def _recolour_black(axes: Axes) -> None:
    """Give black lines and patches the colour of the axis labels, or they would vanish on a dark Axes."""
    ink = axes.xaxis.label.get_color()
    for artist in (*axes.findobj(Line2D), *axes.patches):
        is_line = isinstance(artist, Line2D) and same_color(artist.get_color(), INK)
        if is_line or (isinstance(artist, Patch) and same_color(artist.get_facecolor(), INK)):
            artist.set(color=ink)


def _on_new_figure(plot: Plot) -> Axes:
    """Draw on a pyplot figure, so that a notebook shows it when the cell ends and `plt.show()` finds it."""
    # Made outside the style, whose end would undo what the backend sets up with its first figure.
    canvas = pyplot.figure(figsize=(plot.width, plot.height), layout="constrained", facecolor="white")
    with matplotlib.style.context(["default", STYLE]):
        axes = canvas.subplots()
        plot.draw(axes)
        canvas.draw_without_rendering()  # ticks take their style when they are first drawn
    return axes


@dataclass(frozen=True)
class Interval:
    """A forest plot's row, with `label` on the left and `text` on the right. NaN is not drawn.

    A "pooled" row is a diamond, and a "prediction" a bar without a point.
    """

    label: str
    estimate: float
    low: float
    high: float
    text: str = ""
    heading: str = ""  # printed in bold above each run of rows that share it
    kind: Literal["point", "pooled", "prediction"] = "point"
    color: str = COLORS[0]
    is_hollow: bool = False
    weight: float | None = None  # makes the point a square, whose area follows it


@dataclass(frozen=True)
class Scale:
    """A forest plot's horizontal axis."""

    label: str
    reference: float | None = None  # a vertical line
    band: tuple[float, float] | None = None  # shaded
    is_log: bool = False
    is_symmetric: bool = False  # about zero
    cut_at: tuple[float, float] = (-np.inf, np.inf)  # an interval that passes these ends in an arrow


def interval_figure(
    name: str, caption: str, intervals: Iterable[Interval], scale: Scale, *, alt: str
) -> Figure:
    """Make a forest plot of these rows, from the top down. First pass users' labels to `short_labels`."""
    lines: list[Interval | str] = []
    for heading, run in groupby(intervals, lambda row: row.heading):
        if heading:
            lines.append(heading)
        lines += run
    height = 0.7 + 0.21 * max(len(lines), 2)
    return Figure(name, caption, alt=alt, draw=Plot(partial(_draw_forest, lines, scale)), height=height)


def _draw_forest(lines: Sequence[Interval | str], scale: Scale, axes: Axes) -> None:
    rows = {height: line for height, line in enumerate(lines) if isinstance(line, Interval)}
    heaviest = max((row.weight for row in rows.values() if row.weight), default=1)
    if scale.is_log:
        axes.set_xscale("log")
    if scale.band:
        axes.axvspan(*scale.band, color=COLORS[2], alpha=0.1, linewidth=0)
    if scale.reference is not None:
        axes.axvline(scale.reference, color=GREY, linewidth=0.7, zorder=1)
    for height, row in rows.items():
        _draw_row(axes, height, row, scale.cut_at, heaviest)
    _mark_scale(axes, scale)
    axes.set_ylim(len(lines) - 0.4, -0.6)
    axes.set_yticks(range(len(lines)), [line if isinstance(line, str) else line.label for line in lines])
    for height, label in enumerate(axes.get_yticklabels()):
        if height not in rows or rows[height].kind == "pooled":
            label.set_fontweight("bold")
    texts = axes.secondary_yaxis("right")
    texts.set_yticks(list(rows), [row.text for row in rows.values()])
    for side, name in ((axes, "left"), (texts, "right")):
        side.tick_params(axis="y", length=0, pad=6)
        side.spines[name].set_visible(False)


def _draw_row(axes: Axes, height: int, row: Interval, cut_at: tuple[float, float], heaviest: float) -> None:
    estimate, low, high = np.clip([row.estimate, row.low, row.high], *cut_at)
    if row.kind == "pooled" and low < high:
        axes.fill([low, estimate, high, estimate], height + np.array([0, 0.33, 0, -0.33]), color=row.color)
        return
    width = 4 if row.kind == "prediction" else 1.3
    axes.plot([low, high], [height, height], color=row.color, linewidth=width, solid_capstyle="butt")
    for arrow, end, is_cut in (("<", low, row.low < low), (">", high, row.high > high)):
        if is_cut:
            axes.plot(end, height, arrow, color=row.color, markersize=3.5)
    if row.kind != "prediction" and estimate == row.estimate:
        shape, size = "o", float(POINT_SIZE)
        if row.weight is not None:
            shape, size = "s", max(LARGEST_SQUARE * np.sqrt(row.weight / heaviest), 2.5)
        face = "white" if row.is_hollow else row.color
        axes.plot(estimate, height, shape, color=row.color, markerfacecolor=face, markersize=size)


def _mark_scale(axes: Axes, scale: Scale) -> None:
    axes.set_xlabel(scale.label)
    if scale.is_symmetric:
        reach = np.abs(axes.get_xlim()).max()
        axes.set_xlim(-reach, reach)
    if scale.is_log:
        set_log_ticks(axes.xaxis)
    else:
        axes.locator_params(axis="x", nbins="auto")


def set_log_ticks(axis: Axis) -> None:
    """Label a logarithmic axis with plain numbers, at 1, 2 and 5 in each decade if it spans few."""
    decades = np.ptp(np.log10(axis.get_view_interval()))
    axis.set_major_locator(LogLocator(subs=(1, 2, 5) if decades < 2.4 else (1,), numticks=8))
    axis.set_major_formatter("{x:.4g}")
    axis.set_minor_formatter(NullFormatter())
