"""Performance too good to be honest, and the columns that bring it about.

An easy table has high scores too, but its classes overlap. A leak leaves no overlap: a simple rule on a
few columns gives the outcome back. So only then, or at a score next to perfect, is there a finding.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import combinations

import numpy as np
import pandas as pd

from statcmp.data.audit import single_predictor_accuracy
from statcmp.data.coding import Columns
from statcmp.data.dataset import Dataset
from statcmp.errors import FitError, quoted
from statcmp.findings import Finding, Severity
from statcmp.models.folds import Problem

WORTH_A_SEARCH = {"auc": 0.98, "balanced_accuracy": 0.95}
NEXT_TO_PERFECT = {"auc": 0.999, "balanced_accuracy": 0.995}
# A rule is judged on the rows that it was fitted to, so one with more columns must be more exact.
FEW_COLUMNS, ACCURACY_OF_FEW, ACCURACY_OF_MORE = 4, 0.99, 0.998
MOST_COLUMNS_IN_RULE, CASES_PER_COLUMN, MOST_LEAVES = 10, 10, 6
SAMPLED_ROWS, MOST_COLUMNS_SEARCHED, MOST_LEVELS, MOST_CLASSES = 2000, 40, 20, 10
MOST_COLUMNS_NAMED = 3
REMEDY = "Name them in `exclude` unless they are known when the prediction is made."

# From predictors, outcome and the most columns that it may use: a rule's columns and predictions.
Rule = Callable[[pd.DataFrame, np.ndarray, int], tuple[list[str], np.ndarray]]


def too_good_findings(dataset: Dataset, scores: pd.DataFrame) -> Iterator[Finding]:
    """`scores` is models by metrics. A single column that gives the outcome away is the audit's to name."""
    is_explained = any(finding.code == "determining_predictor" for finding in dataset.findings)
    if is_explained or not _reaches(scores, WORTH_A_SEARCH) or dataset.X.empty:
        return
    rows = _sample(dataset)
    X, y = dataset.X.iloc[rows], dataset.y[rows]
    alone = pd.Series({name: single_predictor_accuracy(column, y) for name, column in X.items()})
    ranked = list(alone.sort_values(ascending=False, kind="stable").index)
    usable = [name for name in ranked if X[name].dtype.kind == "f" or X[name].nunique() <= MOST_LEVELS]
    if found := _simplest_rule(X[usable[:MOST_COLUMNS_SEARCHED]], y):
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
            f"the outcome are {quoted(ranked[:MOST_COLUMNS_NAMED])}."
        )
        remedy = f"{REMEDY} If patients have several rows, check `groups`."
        yield Finding("too_good", message, remedy, Severity.CRITICAL)


def _reaches(scores: pd.DataFrame, levels: dict[str, float]) -> bool:
    return any((scores[metric] >= level).any() for metric, level in levels.items())


def _sample(dataset: Dataset) -> np.ndarray:
    """One row of each cluster and class, since a rule fits few patients' many rows too easily."""
    units = np.arange(len(dataset.y)) if dataset.clusters is None else dataset.clusters
    rows = pd.DataFrame({"unit": units, "y": dataset.y}).sample(frac=1, random_state=0).drop_duplicates()
    return rows.groupby("y").head(max(SAMPLED_ROWS // len(dataset.classes), 2)).index.to_numpy()


def _simplest_rule(X: pd.DataFrame, y: np.ndarray) -> tuple[list[str], float] | None:
    """The fewest columns from which some rule gives the outcome back, and its balanced accuracy."""
    most = min(np.bincount(y).min() // CASES_PER_COLUMN, MOST_COLUMNS_IN_RULE)
    if not most or X.empty or y.max() >= MOST_CLASSES:
        return None
    found = []
    for rule in (_tree, _weighted_sum, _product):
        with suppress(FitError):
            if fewest := _fewest_columns(rule, X, y, most):
                found.append(fewest)
    return min(found, key=lambda fewest: len(fewest[0]), default=None)


def _fewest_columns(rule: Rule, X: pd.DataFrame, y: np.ndarray, most: int) -> tuple[list[str], float] | None:
    """A greedy fit picks up bystanders, so each column must then show that it is needed."""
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
    """Cut-offs joined by "and" and "or", also on two columns' difference, or on their being equal."""
    from sklearn.tree import DecisionTreeClassifier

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
    n_leaves = min(most + 1, MOST_LEAVES) + y.max() - 1
    tree = DecisionTreeClassifier(max_leaf_nodes=n_leaves, class_weight="balanced", random_state=0).fit(
        design, y
    )
    used = (name for at in tree.tree_.feature if at >= 0 for name in features[at][0])
    return list(dict.fromkeys(used)), tree.predict(design)


def _weighted_sum(X: pd.DataFrame, y: np.ndarray, most: int) -> tuple[list[str], np.ndarray]:
    """A cut-off on a score: forward selection of a logistic model, until it makes no mistake."""
    from statcmp.models.logistic.design import Design
    from statcmp.models.logistic.formula import Formula
    from statcmp.models.logistic.likelihood import logits
    from statcmp.models.logistic.submodels import Submodels

    columns, weights = Columns.of(X), (len(y) / np.bincount(y) / (y.max() + 1))[y]
    problem = Problem(columns.encode(X), columns, y, y.max() + 1)
    submodels = Submodels(*Design.learn(Formula.of(columns), problem, weights))
    model = submodels.fit(())
    names: list[str] = []
    while len(names) < most + 2 and (tests := submodels.entry_tests(model)):  # two may be bystanders
        strongest = max(tests, key=lambda term: tests[term].strength)
        model = submodels.fit({*model.terms, strongest}, model)
        names.append(columns.names[strongest])
    return names, logits(submodels.likelihood.X, model.beta).argmax(axis=1)


def _product(X: pd.DataFrame, y: np.ndarray, most: int) -> tuple[list[str], np.ndarray]:
    """A cut-off on a ratio or product of powers, such as the body mass index."""
    logs = {str(name): np.log(x) for name, x in X.items() if x.dtype.kind == "f" and x.min() > 0}
    return _weighted_sum(X.assign(**logs), y, most)
