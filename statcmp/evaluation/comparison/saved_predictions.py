"""`compare_predictions`: models that were fitted elsewhere, judged from their saved predictions."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from statcmp.data.roles.questions import OpenQuestions, Question
from statcmp.errors import InputError, quoted
from statcmp.evaluation.comparison.criteria import Criteria
from statcmp.evaluation.comparison.judging import judge
from statcmp.evaluation.comparison.result import Comparison
from statcmp.evaluation.elsewhere.designs import saved_design
from statcmp.evaluation.elsewhere.saved_table import read_saved
from statcmp.evaluation.engine.predictions import Predictions
from statcmp.evaluation.parameters.predictions import PredictionsSettings
from statcmp.evaluation.reportable import analysis
from statcmp.findings import Finding, Severity

REVERSED_BELOW_AUC = 0.5


@analysis("predictions", PredictionsSettings)
def compare_predictions(data: Any, *, settings: PredictionsSettings) -> Comparison:
    """Compare models from their predictions for one test set, or for the folds of a cross-validation.

    One test set is judged by DeLong's test, McNemar's test or a paired bootstrap, and folds by the
    corrected resampled t test. Each name in `predictions` is a column of risks of the event, of scores or
    of labels; with more than two classes, the probabilities of model NAME are the columns NAME_CLASS.
    The tables of statcmp, caret, tidymodels and mlr3 need only `target`.

    Parameters
    ----------
    data : a DataFrame or a file's path.

    Examples
    --------
    >>> import pandas as pd
    >>> table = pd.DataFrame({"ill": [0, 1] * 20, "new": [0.2, 0.7] * 20, "old": [0.2, 0.7, 0.6, 0.4] * 10})
    >>> result = compare_predictions(table, target="ill", predictions=["new", "old"], copies="apart")
    >>> result.scores["auc"].tolist()
    [1.0, 0.75]
    """
    dataset, saved, stated = read_saved(data, settings)
    criteria = Criteria.checked(list(saved.models), dataset, settings)
    _check_comparable(saved)
    result = judge(dataset, *saved_design(dataset, saved, stated), criteria)
    return replace(
        result,
        findings=(
            *_reversed(result, is_event_declared=settings.positive is not None),
            *result.findings,
            *_points(saved),
        ),
    )


def _check_comparable(saved: Predictions) -> None:
    labels = [name for name, output in saved.models.items() if output.kind == "labels"]
    points = [name for name, output in saved.models.items() if not output.has_labels]
    if labels and points:
        raise InputError(
            f"{labels[0]!r} gives only labels and {points[0]!r} only a ranking, so they share no metric. Add "
            f"a column {points[0] + '_label'!r} with the classes that its cut-off gives."
        )


def _points(saved: Predictions) -> Iterator[Finding]:
    if models := [name for name, output in saved.models.items() if not output.has_labels]:
        yield Finding(
            "points_score",
            f"{quoted(models)} ranked the rows but gave no risks, so only AUC and average precision apply.",
            "Divide percentages by 100. For a cut-off's accuracy, add its classes as a column NAME_label.",
        )


def _reversed(result: Comparison, *, is_event_declared: bool) -> Iterator[Finding]:
    auc = result.intervals.xs("auc", level="metric")
    models, dataset = (
        list(auc.index[auc["high"].fillna(auc["estimate"]) < REVERSED_BELOW_AUC]),
        result.dataset,
    )
    if models and dataset.is_binary and not is_event_declared and auc["estimate"].max() < REVERSED_BELOW_AUC:
        other, event = dataset.classes
        text = (
            f"Every model is worse than chance at finding {event!r}, which would turn the verdicts round. If "
            f"the predictions are for {other!r}, set `positive` to that; if not, to {event!r}."
        )
        raise OpenQuestions([Question(dataset.target, text)])
    if models:
        yield Finding(
            "reversed_predictions",
            f"The predictions of {quoted(models)} are worse than chance: they may be the other class's.",
            "Check `positive`, or use 1 − risk, or minus the score.",
            Severity.CRITICAL,
        )
