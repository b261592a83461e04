"""`compare_predictions`: models compared by their saved predictions, and the designs behind those."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from statcmp.data.dataset import Dataset
from statcmp.data.names import as_text, counted
from statcmp.data.roles.questions import OpenQuestions, Question
from statcmp.errors import InputError, quoted
from statcmp.evaluation.comparison.criteria import Criteria
from statcmp.evaluation.comparison.judging import judge
from statcmp.evaluation.comparison.result import Comparison
from statcmp.evaluation.designs.base import Cite, Design
from statcmp.evaluation.designs.cross_validation import TRAINING_ROWS, CrossValidation
from statcmp.evaluation.designs.holdout import SavedTestSet
from statcmp.evaluation.designs.own_splits import MAX_SPLITS, Unjudged, design_of
from statcmp.evaluation.designs.sites import HELD_OUT_SITE, Sites
from statcmp.evaluation.engine.predictions import Predictions
from statcmp.evaluation.reportable import analysis
from statcmp.evaluation.saved.conventions import (
    duplicate_splits_finding,
)
from statcmp.evaluation.saved.parameters import PredictionsSettings
from statcmp.evaluation.saved.prediction_table import read_predictions
from statcmp.findings import Finding, Severity
from statcmp.models.folds import Fold

REVERSED_BELOW_AUC = 0.5
MIN_ROWS_PER_FOLD = 3
SAVE_FOLDS = "Save the `row` and `fold` of a stratified cross-validation, or let `compare` fit the models."


@analysis("predictions", PredictionsSettings)
def compare_predictions(data: Any, *, settings: PredictionsSettings) -> Comparison:
    """Compare models from their predictions for one test set, or for the folds of a cross-validation.

    One test set is judged by DeLong's test [1]_, McNemar's test [2]_ or a paired bootstrap, and folds by
    the corrected resampled t test [3]_. Each name in `predictions` is a column of risks of the event, of
    scores or of labels; with more than two classes, the probabilities of model NAME are the columns
    NAME_CLASS. The tables of statcmp, caret, tidymodels and mlr3 need only `target`.

    Parameters
    ----------
    data : DataFrame, str or path-like
        The outcome and the predictions, or the path of a file that holds them. It has a line for each
        case in each split that tested it, with a column for each model or one that names the model.

    Returns
    -------
    Comparison
        The scores, the paired tests and the recommended model, as from `compare`.

    Raises
    ------
    OpenQuestions
        If the table leaves in doubt what a column holds, or whether it comes from cross-validation.
    InputError
        If the models were not tested on the same rows and splits.

    References
    ----------
    .. [1] DeLong ER, DeLong DM, Clarke-Pearson DL. Comparing the areas under two or more correlated
       receiver operating characteristic curves: a nonparametric approach. Biometrics 1988;44:837–45.
    .. [2] McNemar Q. Note on the sampling error of the difference between correlated proportions or
       percentages. Psychometrika 1947;12:153–7.
    .. [3] Nadeau C, Bengio Y. Inference for the generalization error. Mach Learn 2003;52:239–81.

    Examples
    --------
    >>> import pandas as pd
    >>> table = pd.DataFrame({"ill": [0, 1] * 20, "new": [0.2, 0.7] * 20, "old": [0.2, 0.7, 0.6, 0.4] * 10})
    >>> result = compare_predictions(table, target="ill", predictions=["new", "old"], copies="apart")
    >>> result.scores["auc"].tolist()
    [1.0, 0.75]
    """
    dataset, saved, split_details = read_predictions(data, settings)
    criteria = Criteria.from_settings(list(saved.models), dataset, settings)
    _check_comparable(saved)
    result = judge(dataset, *_design_from_splits(dataset, saved, split_details), criteria)
    direction = _check_direction(result, is_event_declared=settings.positive is not None)
    return replace(result, findings=(*direction, *result.findings, *_warn_of_points_scores(saved)))


def _check_comparable(saved: Predictions) -> None:
    labels = [name for name, output in saved.models.items() if output.kind == "labels"]
    points = [name for name, output in saved.models.items() if not output.has_labels]
    if labels and points:
        raise InputError(
            f"{labels[0]!r} gives only labels and {points[0]!r} only a ranking, so they share no metric. Add "
            f"a column {points[0] + '_label'!r} with the classes that its cut-off gives."
        )


def _warn_of_points_scores(saved: Predictions) -> Iterator[Finding]:
    if models := [name for name, output in saved.models.items() if not output.has_labels]:
        yield Finding(
            "points_score",
            f"{quoted(models)} ranked the rows but gave no risks, so only AUC and average precision apply.",
            "Divide percentages by 100. For a cut-off's accuracy, add its classes as a column NAME_label.",
        )


def _check_direction(result: Comparison, *, is_event_declared: bool) -> Iterator[Finding]:
    """Warn of models that are worse than chance. If all are, ask whether the event is the other class."""
    auc = result.intervals.xs("auc", level="metric")
    models = list(auc.index[auc["high"].fillna(auc["estimate"]) < REVERSED_BELOW_AUC])
    dataset = result.dataset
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


@dataclass(frozen=True)
class PooledFits(Unjudged):
    """A design without a valid test, in which each "fold" holds every row and so pools many fits."""

    @property
    def phrase(self) -> str:
        return f"{counted(self.n_folds, 'set')} of predictions for the same {self.size:,} rows"

    def describe_splits(self, cite: Cite) -> Iterator[str]:
        yield f"Scores were averaged over {self.phrase}."


@dataclass(frozen=True, kw_only=True)
class PartlyTestedSplits(CrossValidation):
    """Random splits of `n_rows` rows, of which the saved table holds only those that were tested."""

    n_rows: int

    @cached_property
    def test_train_ratio(self) -> float:
        n_test = float(np.mean([len(fold.test) for fold in self.folds]))
        return n_test / (self.n_rows - n_test)

    @property
    def size(self) -> float:
        return self.n_rows


def _design_from_splits(
    dataset: Dataset, saved: Predictions, split_details: pd.DataFrame
) -> tuple[Design, Predictions]:
    """Return the design that the saved splits allow, and the predictions less those of duplicate splits.

    A split is taken to have trained on all the rows that it did not test, unless its row in `split_details`
    says otherwise.
    """
    rows, n_splits = np.arange(len(dataset.y)), int(saved.folds[-1]) + 1
    if n_splits == 1:
        return SavedTestSet.on(Fold(rows[:0], rows, 0), dataset.y, dataset.clusters), saved
    if HELD_OUT_SITE in split_details and saved.times_tested == 1:
        sites = Sites.on(saved.folds[np.argsort(saved.rows)], dataset.y, dataset.clusters, 0)
        return replace(
            sites, sites=tuple(map(as_text, split_details[HELD_OUT_SITE])), column=HELD_OUT_SITE
        ), saved
    if saved.times_tested == n_splits:
        cause = "Every repeat holds every row, so their spread shows nothing of the luck of the sample."
        return _pooled_design(rows, n_splits, cause), saved
    if saved.times_tested == 1 and (n_splits * MIN_ROWS_PER_FOLD > len(rows) or n_splits > MAX_SPLITS):
        cause = "The folds are too small to be scored, as in leave-one-out, and were pooled."
        return _pooled_design(rows, 1, cause), replace(saved, folds=np.zeros_like(rows))
    if n_splits > MAX_SPLITS:
        raise InputError(f"The table holds {n_splits:,} splits. Keep at most {MAX_SPLITS:,}.")
    tests = np.split(saved.rows, np.flatnonzero(np.diff(saved.folds)) + 1)
    splits = [(np.delete(rows, test), test) for test in tests]
    design = design_of(splits, dataset, "the saved table", CrossValidation, 0)
    if TRAINING_ROWS in split_details.select_dtypes("number") and isinstance(design, CrossValidation):
        design = _with_training_sizes(
            design, split_details[TRAINING_ROWS].to_numpy(), np.bincount(saved.folds)
        )
    findings = [replace(finding, remedy=SAVE_FOLDS) for finding in design.findings]
    if len(design.folds) < n_splits:
        findings.append(duplicate_splits_finding(n_splits - len(design.folds)))
    first_split = {test.tobytes(): split for split, test in reversed(list(enumerate(tests)))}
    kept = [np.flatnonzero(saved.folds == first_split[fold.test.tobytes()]) for fold in design.folds]
    folds = np.repeat(np.arange(len(kept)), list(map(len, kept)))
    return replace(design, findings=tuple(findings)), replace(saved.where(np.concatenate(kept)), folds=folds)


def _with_training_sizes(design: CrossValidation, n_train: np.ndarray, n_test: np.ndarray) -> Design:
    """Correct a design by the stated sizes of the training sets, which may hold untested rows."""
    sizes = (design.folds, 1, design.n_main)
    traits: dict[str, Any] = {"given_by": design.given_by, "tests_each_row": False}
    if np.ptp(n_train + n_test):
        finding = _no_valid_test("The splits did not train on just the rows that they did not test.")
        return Unjudged(*sizes, **traits, findings=(finding,))
    if not design.gives_verdicts:
        return design
    return PartlyTestedSplits(*sizes, **traits, n_rows=int(n_train[0] + n_test[0]))


def _no_valid_test(cause: str) -> Finding:
    message = f"{cause} No test has a known error rate there, so there is no verdict."
    return Finding("no_valid_test", message, SAVE_FOLDS, Severity.CRITICAL)


def _pooled_design(rows: np.ndarray, n_sets: int, cause: str) -> PooledFits:
    return PooledFits((Fold(rows[:0], rows, 0),) * n_sets, 1, n_sets, findings=(_no_valid_test(cause),))
