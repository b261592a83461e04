"""The functions that present each type of result. A new analysis adds one case to `presenter_for`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from typing import Any

from matplotlib.axes import Axes

from statcmp.evaluation.comparison.result import Verdicts
from statcmp.evaluation.development.result import Development
from statcmp.evaluation.learning_curve import LearningCurve
from statcmp.evaluation.many_tables.result import Benchmark
from statcmp.evaluation.saved.scores import ScoreComparison
from statcmp.evaluation.validation.validate import Validation
from statcmp.report import benchmark, comparison, development, learning_curve, scores, validation
from statcmp.report.document.blocks import Report, Section
from statcmp.report.document.plots import Plot, drawn
from statcmp.report.writers.saving import SavedFiles, save_report, with_provenance
lazy from statcmp.evaluation.logistic.result import Associations
lazy from statcmp.evaluation.mlp.analysis import MLPAnalysis
lazy from statcmp.report import logistic, mlp


@dataclass(frozen=True)
class Presenter:
    """The three views of a type of result: its report, its short display, and its plots by kind."""

    build_report: Callable[[Any], Report]
    summary: Callable[[Any], Section]
    plots: Callable[[Any], Mapping[str, Plot]]

    def report(self, result: object) -> Report:
        return with_provenance(self.build_report(result))

    def plot(self, result: object, kind: str | None, axes: Axes | None) -> Axes:
        return drawn(self.plots(result), kind, axes)

    def save(self, report: Report, folder: str | PathLike[str] | None, formats: Sequence[str]) -> SavedFiles:
        return save_report(report, folder, formats)


def presenter_for(result: object) -> Presenter:
    if isinstance(result, ScoreComparison):
        return Presenter(scores.scores_report, comparison.summary, scores.plots)
    if isinstance(result, Verdicts):
        return Presenter(comparison.comparison_report, comparison.summary, comparison.plots)
    if isinstance(result, Development):
        return Presenter(development.development_report, development.summary, development.plots)
    if isinstance(result, Validation):
        return Presenter(validation.validation_report, validation.summary, validation.plots)
    if isinstance(result, Benchmark):
        return Presenter(benchmark.benchmark_report, benchmark.summary, benchmark.plots)
    if isinstance(result, LearningCurve):
        return Presenter(learning_curve.learning_curve_report, learning_curve.summary, learning_curve.plots)

    # The last two are imported in turn, so that no other result waits for scikit-learn, or for torch.
    if isinstance(result, Associations):
        return Presenter(logistic.logistic_report, logistic.summary, logistic.plots)

    if isinstance(result, MLPAnalysis):
        return Presenter(mlp.mlp_report, mlp.summary, mlp.plots)
    raise TypeError(f"statcmp has no report on a {type(result).__name__}.")
