"""Drawings that need one Axes, and so serve both the report's figures and `result.plot`."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.colors import same_color
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from statcmp.errors import InputError, quoted
from statcmp.report.document.blocks import Block, Figure
from statcmp.report.document.plotting import INK, STYLE, WIDTH, Canvas, short_labels

SQUARE = 4.2  # inches
LITERAL_TEXT = {
    name: STYLE[name] for name in ("text.parse_math", "text.usetex", "axes.formatter.use_mathtext")
}


@dataclass(frozen=True)
class Plot:
    """It may be given as the `draw` of a `Figure`. The size, in inches, is that of a figure of its own."""

    draw: Callable[[Axes], None]
    width: float = SQUARE
    height: float = SQUARE

    def __call__(self, canvas: Canvas) -> None:
        self.draw(canvas.subplots())


def plots_among(blocks: Iterable[Block]) -> dict[str, Plot]:
    """The figures that consist of one plot, by name and at their size."""
    return {
        block.name: replace(block.draw, width=WIDTH, height=block.height)
        for block in blocks
        if isinstance(block, Figure) and isinstance(block.draw, Plot)
    }


def legend_on(axes: Axes, lines: Sequence[Line2D], names: Iterable[object], **place: Any) -> None:
    """The lines keep their names, so that the user's own `ax.legend()` finds them."""
    labels = short_labels(names)
    for line, label in zip(lines, labels, strict=True):
        line.set_label(label)
    axes.legend(lines, labels, **place)


def drawn(plots: Mapping[str, Plot], kind: str | None, axes: Axes | None) -> Axes:
    """The user's Axes keeps the user's style. A new one has the report's."""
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
        for label in axes.get_yticklabels():  # the first is older than this style
            label.set(parse_math=False, usetex=False)
    _take_ink_from_labels(axes)
    return axes


def _take_ink_from_labels(axes: Axes) -> None:
    """What the report draws in black would vanish on a dark Axes."""
    ink = axes.xaxis.label.get_color()
    for artist in (*axes.findobj(Line2D), *axes.patches):
        is_line = isinstance(artist, Line2D) and same_color(artist.get_color(), INK)
        if is_line or (isinstance(artist, Patch) and same_color(artist.get_facecolor(), INK)):
            artist.set(color=ink)


def _on_new_figure(plot: Plot) -> Axes:
    """The figure is pyplot's, so that a notebook shows it when the cell ends and `plt.show()` finds it."""
    from matplotlib import pyplot

    # Made outside the style, whose end would undo what the backend sets up with its first figure.
    canvas = pyplot.figure(figsize=(plot.width, plot.height), layout="constrained", facecolor="white")
    with matplotlib.style.context(["default", STYLE]):
        axes = canvas.subplots()
        plot.draw(axes)
        canvas.draw_without_rendering()  # ticks take their style when they are first drawn
    return axes
