"""The findings that arise from testing the models, as the audit's arise from the data.

The largest part is the search for a leak. An easy table has high scores too, but its classes overlap. A leak
leaves no overlap: a simple rule on a few columns gives the outcome back. So a high score is a finding only if
there is such a rule, or if it is next to perfect.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import combinations

import numpy as np
import pandas as pd
lazy from sklearn.tree import DecisionTreeClassifier

from statcmp.data.audit import single_predictor_accuracy
from statcmp.data.coding import Columns
from statcmp.data.dataset import Dataset
from statcmp.errors import FitError, quoted
from statcmp.evaluation.comparison.result import Comparison, Verdicts
from statcmp.evaluation.comparison.verdicts import (
    ALMOST_NO_EVENTS,
    FLATTERING,
    NO_VERDICT,
    finding_few_events,
)
from statcmp.evaluation.designs.holdout import units_per_class
from statcmp.evaluation.engine.predictions import DEFAULT_THRESHOLD, Predictions
from statcmp.findings import Finding, Severity
from statcmp.models.folds import Problem
lazy from statcmp.models.logistic.design import DesignMatrix
lazy from statcmp.models.logistic.formula import Formula
lazy from statcmp.models.logistic.likelihood import logits
lazy from statcmp.models.logistic.selection import Submodels

WORTH_A_SEARCH = {"auc": 0.98, "balanced_accuracy": 0.95}
NEXT_TO_PERFECT = {"auc": 0.999, "balanced_accuracy": 0.995}
# A rule is judged on the rows that it was fitted to, so one with more columns must be more exact.
FEW_COLUMNS, ACCURACY_OF_FEW, ACCURACY_OF_MORE = 4, 0.99, 0.998
MAX_COLUMNS_IN_RULE, CASES_PER_COLUMN, MAX_LEAVES = 10, 10, 6
SAMPLED_ROWS, MAX_COLUMNS_SEARCHED, MAX_LEVELS, MAX_CLASSES = 2000, 40, 20, 10
MAX_COLUMNS_NAMED = 3
REMEDY = "Name them in `exclude` unless they are known when the prediction is made."
# From predictors, outcome and the most columns that it may use: a rule's columns and predictions.
Rule = Callable[[pd.DataFrame, np.ndarray, int], tuple[list[str], np.ndarray]]


def too_good_findings(dataset: Dataset, scores: pd.DataFrame) -> Iterator[Finding]:
    """Warn if `scores` (models by metrics) suggest a leak that the audit has not already named."""
    is_explained = any(finding.code == "determining_predictor" for finding in dataset.findings)
    if is_explained or not _reaches(scores, WORTH_A_SEARCH) or dataset.X.empty:
        return
    rows = _sample(dataset)
    X, y = dataset.X.iloc[rows], dataset.y[rows]
    alone = pd.Series({name: single_predictor_accuracy(column, y) for name, column in X.items()})
    ranked = list(alone.sort_values(ascending=False, kind="stable").index)
    usable = [name for name in ranked if X[name].dtype.kind == "f" or X[name].nunique() <= MAX_LEVELS]
    if found := _simplest_rule(X[usable[:MAX_COLUMNS_SEARCHED]], y):
        names, accuracy = [name for name in X if name in found[0]], found[1]
        message = (
            f"A simple rule on {quoted(names)} all but determines the outcome (balanced accuracy "
            f"{accuracy:.1%}). If the outcome is computed from them, or they are recorded after it, every "
            "model's performance is overstated."
        )
        yield Finding("too_good", message, REMEDY, Severity.CRITICAL)
    elif _reaches(scores, NEXT_TO_PERFECT):
        message = (
            "Performance is next to perfect, which is rare in honest data. The columns that say most about "
            f"the outcome are {quoted(ranked[:MAX_COLUMNS_NAMED])}."
        )
        remedy = f"{REMEDY} If patients have several rows, check `groups`."
        yield Finding("too_good", message, remedy, Severity.CRITICAL)


def _reaches(scores: pd.DataFrame, levels: dict[str, float]) -> bool:
    return any((scores[metric] >= level).any() for metric, level in levels.items())


def _sample(dataset: Dataset) -> np.ndarray:
    """Draw one row of each cluster and class, since a rule fits few patients' many rows too easily."""
    units = np.arange(len(dataset.y)) if dataset.clusters is None else dataset.clusters
    rows = pd.DataFrame({"unit": units, "y": dataset.y}).sample(frac=1, random_state=0).drop_duplicates()
    return rows.groupby("y").head(max(SAMPLED_ROWS // len(dataset.classes), 2)).index.to_numpy()


def _simplest_rule(X: pd.DataFrame, y: np.ndarray) -> tuple[list[str], float] | None:
    """Find the fewest columns from which a rule gives the outcome back, and its balanced accuracy."""
    most = min(int(np.bincount(y).min()) // CASES_PER_COLUMN, MAX_COLUMNS_IN_RULE)
    if not most or X.empty or y.max() >= MAX_CLASSES:
        return None
    found = []
    for rule in (_tree, _weighted_sum, _product):
        with suppress(FitError):
            if fewest := _fewest_columns(rule, X, y, most):
                found.append(fewest)
    return min(found, key=lambda fewest: len(fewest[0]), default=None)


def _fewest_columns(rule: Rule, X: pd.DataFrame, y: np.ndarray, most: int) -> tuple[list[str], float] | None:
    """Fit a rule, and drop each column that it can do without: a greedy fit picks up needless ones."""
    names, predicted = rule(X, y, most)
    accuracy = _balanced_accuracy(y, predicted)
    if accuracy < ACCURACY_OF_FEW:
        return None
    for name in reversed(names):
        if rest := [other for other in names if other != name]:
            without = _balanced_accuracy(y, rule(X[rest], y, most)[1])
            if without >= min(accuracy, _needed(rest)):
                names, accuracy = rest, without
    return (names, accuracy) if len(names) <= most and accuracy >= _needed(names) else None


def _needed(names: Sequence[str]) -> float:
    return ACCURACY_OF_FEW if len(names) <= FEW_COLUMNS else ACCURACY_OF_MORE


def _balanced_accuracy(y: np.ndarray, predicted: np.ndarray) -> float:
    return float(np.mean(np.bincount(y, predicted == y) / np.bincount(y)))


def _tree(X: pd.DataFrame, y: np.ndarray, most: int) -> tuple[list[str], np.ndarray]:
    """Fit a tree of cut-offs on the columns, on two columns' difference, and on their being equal."""
    features: list[tuple[tuple[str, ...], np.ndarray]] = []
    numbers = {str(name): x.to_numpy() for name, x in X.items() if x.dtype.kind == "f"}
    for name, column in X.items():
        # Ranks, since the tree works in single precision.
        codes = (
            column.rank().to_numpy()[None]
            if name in numbers
            else pd.get_dummies(column, dummy_na=True).to_numpy().T
        )
        features += [((str(name),), values) for values in codes]
    for pair in combinations(numbers, 2):
        difference = numbers[pair[0]] - numbers[pair[1]]
        features += [(pair, difference.clip(-1e30, 1e30)), (pair, difference == 0)]
    design = np.column_stack([values for _, values in features])
    n_leaves = min(most + 1, MAX_LEAVES) + y.max() - 1
    tree = DecisionTreeClassifier(max_leaf_nodes=n_leaves, class_weight="balanced", random_state=0).fit(
        design, y
    )
    used = (name for at in tree.tree_.feature if at >= 0 for name in features[at][0])
    return list(dict.fromkeys(used)), tree.predict(design)


def _weighted_sum(X: pd.DataFrame, y: np.ndarray, most: int) -> tuple[list[str], np.ndarray]:
    """Fit a cut-off on a linear score, by forward selection until the model makes no mistake."""
    columns, weights = Columns.from_frame(X), (len(y) / np.bincount(y) / (y.max() + 1))[y]
    problem = Problem(columns.encode(X), columns, y, y.max() + 1)
    submodels = Submodels(*DesignMatrix.learn(Formula.from_settings(columns), problem, weights))
    model = submodels.fit(())
    names: list[str] = []
    while len(names) < most + 2 and (tests := submodels.entry_tests(model)):  # two may prove unnecessary
        strongest = max(tests, key=lambda term: tests[term].sort_key)
        model = submodels.fit({*model.terms, strongest}, model)
        names.append(columns.names[strongest])
    return names, logits(submodels.likelihood.X, model.beta).argmax(axis=1)


def _product(X: pd.DataFrame, y: np.ndarray, most: int) -> tuple[list[str], np.ndarray]:
    """Fit a cut-off on a ratio or product of powers, such as the body mass index."""
    logs = {str(name): np.log(x) for name, x in X.items() if x.dtype.kind == "f" and x.min() > 0}
    return _weighted_sum(X.assign(**logs), y, most)


def verdict_findings(verdicts: Verdicts) -> Iterator[Finding]:
    """Warn of verdicts that are missing, or that rest on a test which rejects too often."""
    scores, differences = verdicts.scores[verdicts.metric], verdicts.differences
    if not verdicts.plan.gives_verdicts:
        return
    if lacking := list(scores.index[scores.isna()]):
        yield Finding(
            "metric_unavailable",
            f"{verdicts.measure.label} cannot be had for {quoted(lacking)}, so those models get no verdict.",
            "Choose another `metric`, such as accuracy.",
            Severity.CRITICAL,
        )
    elif (differences["verdict"] == NO_VERDICT).any():
        yield Finding(
            "no_variance",
            "Some differences do not vary over the data, or can be had in too few parts of it. "
            "Their uncertainty cannot be estimated, so they get no verdict.",
            "Choose another `metric`, such as the Brier score.",
        )
    if verdicts.paired_test.false_winners and verdicts.has_verdicts:
        yield Finding(
            "bold_test",
            f"Between equally good but unstable methods, {verdicts.paired_test.title} named a winner in up "
            f"to {verdicts.paired_test.false_winners} simulated tables, where 1 in 20 is intended.",
            "Confirm a winner with the default test of `compare`.",
            Severity.CRITICAL if differences["verdict"].isin(["better", "worse"]).any() else Severity.WARNING,
        )


def prediction_findings(verdicts: Verdicts, dataset: Dataset, predictions: Predictions) -> Iterator[Finding]:
    """Warn of too few units, a likely leak, a threshold that was not applied, or events not found."""
    if verdicts.plan.too_few_units:
        yield _too_few(dataset, predictions)
    else:
        yield from too_good_findings(dataset, verdicts.scores)
    threshold = verdicts.criteria.threshold
    if threshold != DEFAULT_THRESHOLD and (models := predictions.with_own_rule(threshold)):
        yield Finding(
            "threshold_not_applied",
            f"The threshold of {threshold:g} cannot be applied to {quoted(models)}, for lack of predicted "
            "risks, so the models are not classified alike.",
            "Use models that give probabilities, or leave `threshold` as it was.",
            Severity.CRITICAL if verdicts.measure.needs == "labels" else Severity.WARNING,
        )
    if dataset.is_binary and (models := finding_few_events(verdicts.scores)):
        yield Finding(
            "few_events_found",
            f"Almost no events were found by {quoted(models)} (sensitivity under {ALMOST_NO_EVENTS:.0%}), so "
            "accuracy shows little but how rare the event is.",
            "Set `threshold` to the risk at which you would act.",
            Severity.CRITICAL if verdicts.metric in FLATTERING else Severity.WARNING,
        )


def left_out_findings(result: Comparison) -> Iterator[Finding]:
    """Warn of what was asked for but is missing from the tables of thresholds and subgroups."""
    criteria = result.criteria
    without_risks = [name for name, own in result.predictions.models.items() if own.kind != "probabilities"]
    if without_risks and (criteria.thresholds or criteria.sensitivity):
        yield Finding(
            "thresholds_left_out",
            f"The table of thresholds leaves out {quoted(without_risks)}, for lack of predicted risks.",
            "Use models that give probabilities.",
        )
    shown = set() if result.subgroups is None else set(result.subgroups["column"])
    if columns := [column for column in criteria.subgroups if column not in shown]:
        yield Finding(
            "subgroups_left_out",
            f"Too few rows were tested to report any subgroup of {quoted(columns)}.",
            "Use cross-validation, which tests every row.",
        )


def _too_few(dataset: Dataset, predictions: Predictions) -> Finding:
    per_class = np.zeros(len(dataset.classes), dtype=int)
    counts = units_per_class(dataset.y, dataset.clusters, np.unique(predictions.rows))
    per_class[: len(counts)] = counts
    rarest = int(per_class.argmin())
    return Finding(
        "too_few_units",
        f"Class {dataset.classes[rarest]!r} has only {per_class[rarest]} independent "
        f"{'rows' if dataset.clusters is None else 'clusters'} to test on: "
        "too few for a verdict or an interval.",
        "Gather more cases, or merge classes with `positive`.",
        Severity.CRITICAL,
    )
