"""The drawing of a regression's nomogram."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import pairwise

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from scipy.special import logit

from statcmp.models.stored.nomogram import Nomogram
from statcmp.printout.text import length_on_screen
from statcmp.report.document.blocks import Figure
from statcmp.report.document.plots import Plot
from statcmp.report.document.plotting import short_labels

LETTER_WIDTH = 1.35  # on the scale of 100 points
RISKS = (0.5, 0.1, 0.9, 0.01, 0.99, 0.05, 0.2, 0.3, 0.7, 0.8, 0.95, 0.02, 0.4, 0.6, 0.001)  # by preference

type Mark = tuple[float, str]  # a position from 0 to 100, and its label


@dataclass(frozen=True)
class Ruler:
    """One line of a nomogram, with the labels above and below it."""

    name: str
    ends: tuple[float, float]
    above: list[Mark] = field(default_factory=list)
    below: list[Mark] = field(default_factory=list)


def nomogram_figure(nomogram: Nomogram, label: Callable[[str], str], event: str) -> Figure:
    """Draw a nomogram. `label` gives a column's display label, and `event` follows "the risk of"."""
    rulers = [Ruler("Points", (0, 100), [(points, str(points)) for points in range(0, 101, 10)])]
    most: dict[str, float] = {}
    for (predictor, given), table in nomogram.points.groupby(["predictor", "given"], sort=False):
        most[predictor] = max(most.get(predictor, 0), table["points"].max())
        name = ", ".join([label(predictor), *(f"{label(other)} {level}" for other, level in given)])
        is_level = isinstance(table["value"].iloc[0], str)
        rulers += (_level_rulers if is_level else _number_rulers)(name, table)
    rulers += _total_rulers(nomogram, sum(most.values()))
    caption = (
        "Nomogram. Read each predictor's points on the top line and add them up. Beneath the total stands "
        f"the risk of {event}."
    )
    if len({ruler.name for ruler in rulers}) < len(rulers):
        caption += " Of a predictor's several lines, use the one that holds the patient's value."
    alt = "A scale of points for each predictor, and a scale from total points to risk."
    height = 0.3 + 0.36 * len(rulers)
    return Figure("nomogram", caption, alt=alt, draw=Plot(partial(_draw, rulers)), height=height)


def _has_room(mark: Mark, marks: Iterable[Mark]) -> bool:
    at, text = mark
    return all(abs(at - x) > LETTER_WIDTH * (length_on_screen(text + other) / 2 + 0.7) for x, other in marks)


def _spaced(name: str, ends: tuple[float, float], marks: Iterable[Mark], n_sides: int = 1) -> Ruler:
    """Make a ruler of those marks that have room, the first ones first."""
    ruler = Ruler(name, ends)
    for mark in dict.fromkeys(marks):
        sides = [side for side in (ruler.above, ruler.below)[:n_sides] if _has_room(mark, side)]
        if sides:
            sides[0].append(mark)
    return ruler


def _level_rulers(name: str, table: pd.DataFrame) -> Iterator[Ruler]:
    """Yield as many lines as it takes to label every level."""
    marks = sorted(zip(table["points"], short_labels(table["value"], 16), strict=True))
    ends = (marks[0][0], marks[-1][0])
    while marks:
        yield (ruler := _spaced(name, ends, marks, n_sides=2))
        marks = [mark for mark in marks if mark not in ruler.above + ruler.below]


def _number_rulers(name: str, table: pd.DataFrame) -> Iterator[Ruler]:
    """Yield a line for each stretch of values over which the points only rise or only fall."""
    values, points = table["value"].to_numpy(float), table["points"].to_numpy()
    ticks = [MaxNLocator(n, steps=[1, 2, 5, 10]).tick_values(values[0], values[-1]) for n in (3, 8, 20)]
    is_round = np.isclose(np.concatenate(ticks)[:, None], values, rtol=1e-12, atol=1e-9 * np.ptp(values))
    turns = np.flatnonzero(np.diff(np.diff(points) > 0)) + 1
    for first, last in pairwise([0, *turns, len(values) - 1]):
        order = [first, last, *(at for at in is_round.nonzero()[1] if first < at < last)]
        marks = [(points[at], f"{values[at]:.10g}".replace("-", "−")) for at in order]
        ruler = _spaced(name, (points[first], points[last]), marks)
        yield ruler if marks[1] in ruler.above else replace(ruler, below=[marks[1]])


def _total_rulers(nomogram: Nomogram, most: float) -> list[Ruler]:
    """Return the lines of total points and of risk, over the totals at which the risk is not extreme."""
    totals = (logit(RISKS) - nomogram.intercept) / nomogram.slope
    low, high = np.clip([totals.min(), totals.max()], 0, most)
    ticks = MaxNLocator(12, steps=[1, 2, 5, 10]).tick_values(*((low, high) if low < high else (0, most)))

    def marks(values: Iterable[float], labels: Iterable[float]) -> list[Mark]:
        positions = (100 * (value - ticks[0]) / (ticks[-1] - ticks[0]) for value in values)
        return [(at, f"{own:g}") for at, own in zip(positions, labels, strict=True) if 0 <= at <= 100]

    return [
        Ruler("Total points", (0, 100), marks(ticks, ticks)),
        _spaced("Risk", (0, 100), marks(totals, RISKS)),
    ]


def _draw(rulers: list[Ruler], axes: Axes) -> None:
    ink = axes.xaxis.label.get_color()
    for height, ruler in enumerate(rulers):
        axes.plot(ruler.ends, [height, height], color=ink, linewidth=0.8)
        for marks, sign, anchor in ((ruler.above, -1, "bottom"), (ruler.below, 1, "top")):
            axes.vlines([at for at, _ in marks], height, height + 0.1 * sign, color=ink, linewidth=0.7)
            for at, text in marks:
                axes.text(at, height + 0.13 * sign, text, ha="center", va=anchor, fontsize=8, color=ink)
    axes.set_yticks(range(len(rulers)), short_labels(ruler.name for ruler in rulers))
    axes.set(xlim=(-8, 106), ylim=(len(rulers) - 0.6, -0.6), xticks=[], frame_on=False)
    axes.tick_params(length=0)
