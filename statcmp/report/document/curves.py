"""ROC, precision-recall and calibration curves, read off a grid so that figures do not grow with the rows."""

from collections.abc import Callable, Mapping

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from statcmp.report.document.plotting import line_style, reference_line
from statcmp.stats.ranking import Ranking

GRID = np.linspace(0, 1, 201)
Curve = Callable[[np.ndarray, np.ndarray], np.ndarray]


def roc_curve(is_event: np.ndarray, scores: np.ndarray) -> np.ndarray:
    return Ranking.of(is_event, scores).sensitivity_at(GRID)


def precision_curve(is_event: np.ndarray, scores: np.ndarray) -> np.ndarray:
    return Ranking.of(is_event, scores).precision_at(GRID)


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
