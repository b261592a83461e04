"""The blocks that show a classifier's performance: its curves and its confusion matrix."""

from collections.abc import Callable, Mapping

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from statcmp.report.document import wording
from statcmp.report.document.blocks import MAX_COLUMNS_SHOWN, Table
from statcmp.report.document.plotting import line_style, reference_line
from statcmp.stats.samples import Ranking

GRID = np.linspace(0, 1, 201)
Curve = Callable[[np.ndarray, np.ndarray], np.ndarray]


def roc_curve(is_event: np.ndarray, scores: np.ndarray) -> np.ndarray:
    return Ranking.from_scores(is_event, scores).sensitivity_at(GRID)


def precision_curve(is_event: np.ndarray, scores: np.ndarray) -> np.ndarray:
    return Ranking.from_scores(is_event, scores).precision_at(GRID)


def mean_over_folds(curve: Curve, is_event: np.ndarray, scores: np.ndarray, folds: np.ndarray) -> np.ndarray:
    """Average the folds' curves. Pooling their rows would mix the scales of different fits."""
    cuts = np.flatnonzero(np.diff(folds)) + 1
    parts = zip(np.split(is_event, cuts), np.split(scores, cuts), strict=True)
    # A site, or one of the user's folds, may lack a class.
    return np.mean([curve(events, own) for events, own in parts if 0 < events.sum() < len(events)], axis=0)


def draw_roc(axes: Axes, curves: Mapping[int, np.ndarray]) -> list[Line2D]:
    """Draw curves keyed by their series' position, which picks the line style."""
    reference_line(axes, [0, 1], [0, 1])
    lines = [axes.plot(np.append(0, GRID), np.append(0, c), **line_style(at))[0] for at, c in curves.items()]
    axes.set(xlabel="1 − specificity", ylabel="Sensitivity", xlim=(-0.01, 1), ylim=(0, 1.01), aspect="equal")
    return lines


def draw_calibration(axes: Axes, curve: pd.DataFrame, color: str) -> Line2D:
    """A curve of `stats.calibration_curve`, with its band and the diagonal."""
    marker = "o" if len(curve) <= 10 else ""
    reference_line(axes, [0, 1], [0, 1])
    axes.fill_between(curve["predicted"], curve["low"], curve["high"], color=color, alpha=0.18, linewidth=0)
    axes.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02), aspect="equal")
    return axes.plot(curve["predicted"], curve["observed"], color=color, marker=marker, markersize=3)[0]


def draw_precision(axes: Axes, curves: Mapping[int, np.ndarray], prevalence: float) -> None:
    reference_line(axes, [0, 1], [prevalence, prevalence])
    for position, curve in curves.items():
        axes.plot(GRID, curve, **line_style(position))
    axes.set(
        xlabel="Sensitivity (recall)",
        ylabel="PPV (precision)",
        xlim=(0, 1.01),
        ylim=(0, 1.01),
        aspect="equal",
    )


def confusion_table(
    name: str, caption: str, counts: pd.DataFrame, *, by: str, note: str = "", overall: bool = True
) -> Table:
    """`counts` has a row per matrix and observed class, and a column per predicted class.

    `by` heads the matrices' names. `overall` ends each with the share predicted as each class, and the
    accuracy. Where the classes are too many for a page, only the correct predictions are printed.
    """
    matrices = {key: own.to_numpy() for key, own in counts.groupby(level=0, sort=False)}
    if len(counts.columns) >= MAX_COLUMNS_SHOWN:
        correct = {
            key: list(map(wording.count_and_share, matrix.diagonal(), matrix.sum(axis=1)))
            for key, matrix in matrices.items()
        }
        note += f" Shown are the cases classified correctly; tables/{name}.csv has every count."
        shown = pd.DataFrame(correct, counts.columns.rename("Observed"))
        return Table(name, caption, counts, note=note.strip(), shown=shown)
    observed = [*counts.columns, "Overall percent"] if overall else list(counts.columns)
    shown = pd.DataFrame(
        [row for matrix in matrices.values() for row in _rows(matrix)[: len(observed)]],
        pd.MultiIndex.from_product([list(matrices), observed], names=[by, "Observed"]),
        pd.MultiIndex.from_tuples([*(("Predicted", label) for label in counts), ("", "Percent correct")]),
    )
    return Table(name, caption, counts, note=note, shown=shown)


def _rows(matrix: np.ndarray) -> list[list[str]]:
    digits = 0 if np.allclose(matrix, matrix.round(), rtol=0) else 1  # means over repeats are not whole
    totals = matrix.sum(axis=1)
    correct = matrix.diagonal() / np.where(totals > 0, totals, np.nan)
    rows = [
        [*(wording.fixed(count, digits) for count in row), wording.percent(share)]
        for row, share in zip(matrix, correct, strict=True)
    ]
    return [*rows, [wording.percent(n / totals.sum()) for n in (*matrix.sum(axis=0), matrix.trace())]]
