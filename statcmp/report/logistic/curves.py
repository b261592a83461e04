"""The ROC and calibration plots of the fitted cases. The report gives both as tables."""

from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from statcmp.evaluation.logistic import LogisticAnalysis
from statcmp.report.document.curves import GRID, draw_roc
from statcmp.report.document.plots import Plot, legend_on
from statcmp.report.document.plotting import COLORS, reference_line
from statcmp.stats.ranking import Ranking, dense_ranks


def curve_plots(analysis: LogisticAnalysis) -> dict[str, Plot]:
    if analysis.hosmer_lemeshow is None:  # more than two classes
        return {}
    return {
        "roc": Plot(partial(_draw_roc, analysis)),
        "calibration": Plot(partial(_draw_groups, analysis.hosmer_lemeshow.groups)),
    }


def _draw_roc(analysis: LogisticAnalysis, axes: Axes) -> None:
    ranks, y, cases = dense_ranks(analysis.fitted[:, 1]), analysis.dataset.y, analysis.cases.weights
    ranking = Ranking(ranks, np.bincount(ranks, cases * y), np.bincount(ranks, cases * (1 - y)))
    legend_on(axes, draw_roc(axes, {0: ranking.sensitivity_at(GRID)}), ["Apparent"], loc="lower right")


def _draw_groups(groups: pd.DataFrame, axes: Axes) -> None:
    shares = groups[["expected_events", "observed_events"]].div(groups["cases"], axis=0).to_numpy()
    reference_line(axes, [0, 1], [0, 1])
    lines = axes.plot(*shares.T, color=COLORS[0], marker="o", markersize=4)
    limits = np.array([-0.02, 1.02]) * min(1.1 * shares.max(), 1)  # rare events would be left in a corner
    axes.set(xlabel="Mean fitted risk", ylabel="Observed share", xlim=limits, ylim=limits, aspect="equal")
    legend_on(axes, lines, ["Apparent, by risk group"], loc="lower right")
