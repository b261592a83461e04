"""Checks of the predictors and the outcome that need no model. Each yields findings."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from statcmp.data.dataset import Dataset
from statcmp.data.description import MAX_CODES
from statcmp.data.names import counted, detailed
from statcmp.data.roles.questions import suspected_missing_codes
from statcmp.data.units import Units
from statcmp.errors import quoted
from statcmp.findings import Finding, Severity

DETERMINING_ACCURACY = 0.95
DETERMINING_CLASS_ACCURACY = 0.99  # one class of several against the rest
MAX_CLASSES_JUDGED_ALONE = 10
RARE_CLASS = 20
RARE_LEVEL = 5
MANY_LEVELS = 50
HEAVY_MISSINGNESS = 0.4
SAMPLED_ROWS_PER_CLASS = 5_000
MIN_DISTINCT_VALUES = 15  # fewer do not show whether zero stands apart


def audit(data: Dataset) -> list[Finding]:
    """Return all findings about a data set's predictors and outcome."""
    return [*_leakage_findings(data), *_missing_by_outcome(data), *rare_classes(data), *audit_cells(data)]


def audit_cells(data: Dataset) -> list[Finding]:
    """Return the findings about the predictors' values, for which the outcome is not needed."""
    X, declared = data.X, data.choices.codebook.types
    values = {str(name): np.unique(x.dropna()) for name, x in X.items() if x.dtype.kind == "f"}
    return [
        *_heavy_missingness(X),
        *_disguised_missing(X, values),
        *_many_levels(X),
        *_rare_levels(X),
        *_numeric_codes({name: own for name, own in values.items() if name not in declared}),
    ]


def _leakage_findings(data: Dataset) -> Iterator[Finding]:
    """Find predictors that alone all but determine the outcome, which suggests target leakage."""
    rng = np.random.default_rng(0)
    members = [rng.permutation(np.flatnonzero(data.y == k)) for k in range(len(data.classes))]
    if min(map(len, members)) < RARE_LEVEL:
        return
    rows = np.concatenate([own[:SAMPLED_ROWS_PER_CLASS] for own in members])
    y = data.y[rows]
    is_judged_alone = 2 < len(members) <= MAX_CLASSES_JUDGED_ALONE
    classes = [k for k, own in enumerate(members) if is_judged_alone and len(own) >= RARE_CLASS]
    for name, column in data.X.iloc[rows].items():
        what, accuracy = "the outcome", single_predictor_accuracy(column, y)
        if accuracy < DETERMINING_ACCURACY:
            by_class = {k: single_predictor_accuracy(column, (y == k).astype(int)) for k in classes}
            if (accuracy := max(by_class.values(), default=0)) < DETERMINING_CLASS_ACCURACY:
                continue
            what = f"the class {data.classes[max(by_class, key=by_class.__getitem__)]!r}"
        yield Finding(
            "determining_predictor",
            f"{name!r} alone all but determines {what} (balanced accuracy {accuracy:.0%}). If it is recorded "
            "after the outcome or derived from it, every model's performance is overstated.",
            "Name it in `exclude` unless it is known when the prediction is made.",
            Severity.CRITICAL,
        )


def _missing_by_outcome(data: Dataset) -> Iterator[Finding]:
    by_class = data.X.isna().groupby(data.y)
    shares = by_class.mean()[by_class.size() >= RARE_CLASS]
    uneven = {
        str(name): f"{share.min():.0%} to {share.max():.0%}"
        for name, share in shares.items()
        if share.max() - share.min() >= HEAVY_MISSINGNESS
    }
    if uneven:
        yield Finding(
            "missingness_follows_outcome",
            f"The share of missing values differs widely between classes in {detailed(uneven)}. "
            "Whether a value was recorded may give the outcome away.",
            "Name them in `exclude` if they are recorded only once the outcome is suspected or known.",
        )


def single_predictor_accuracy(column: pd.Series, y: np.ndarray) -> float:
    """Return the best balanced accuracy of one cut-off, or of a class for each level or bin."""
    if column.dtype.kind != "f":
        return _accuracy_by_level(column.cat.codes.to_numpy(np.intp) + 1, y)
    ranks = column.rank(method="min").to_numpy()
    n_ranges = min(50, max(len(y) // 10, 2))
    by_range = _accuracy_by_level(np.nan_to_num(ranks * n_ranges // (len(y) + 1) + 1).astype(np.intp), y)
    if y.max() > 1:
        return by_range
    ranks = np.nan_to_num(ranks).astype(np.intp)
    # The best cut is where the shares of the two classes that lie below it differ most.
    excess = np.bincount(ranks, np.where(y == 1, 1 / y.sum(), -1 / (1 - y).sum()))
    below = np.cumsum(excess[1:])  # missing cells, in place 0, may go to either side of the cut
    return max(by_range, 0.5 + np.abs([*below, *(below + excess[0]), 0]).max() / 2)


def _accuracy_by_level(levels: np.ndarray, y: np.ndarray) -> float:
    """Return the leave-one-out balanced accuracy of predicting each level's likeliest class."""
    sizes = np.bincount(y)
    cells = np.bincount(levels * len(sizes) + y, minlength=(levels.max() + 1) * len(sizes))
    counts = cells.reshape(-1, len(sizes))
    shares = counts / sizes
    runner_up = np.sort(shares, axis=1)[:, [-2]]
    return float((shares * ((counts - 1) / sizes > runner_up)).sum() / len(sizes))


def rare_classes(data: Dataset) -> Iterator[Finding]:
    """Find the classes with too few independent cases."""
    cases = Units.from_outcome(data.y, data.clusters).per_class
    if rare := {data.classes[k]: count for k, count in enumerate(cases) if count < RARE_CLASS}:
        merge = "List the event's labels in `positive` to merge classes."
        yield Finding(
            "rare_classes",
            f"Classes with fewer than {RARE_CLASS} independent cases: {detailed(rare)}. "
            "Every figure that depends on them is imprecise.",
            "Collect more cases." if data.is_binary else merge,
        )


def _heavy_missingness(X: pd.DataFrame) -> Iterator[Finding]:
    shares = X.isna().mean()
    if heavy := {name: f"{share:.0%}" for name, share in shares.items() if share >= HEAVY_MISSINGNESS}:
        yield Finding(
            "heavy_missingness",
            f"Predictors missing in {HEAVY_MISSINGNESS:.0%} of the rows or more: {detailed(heavy)}.",
            "Consider naming them in `exclude`.",
        )


def _disguised_missing(X: pd.DataFrame, values: dict[str, np.ndarray]) -> Iterator[Finding]:
    """Find zeros and codes such as 999 that may stand for missing values."""
    zeros = [name for name in values if _zero_stands_apart(X[name], values[name])]
    # Zeros are real if the same rows are zero in a column whose values run down to zero.
    true_zeros = [
        X[name] == 0
        for name, v in values.items()
        if len(v) > MIN_DISTINCT_VALUES and v[0] == 0 and name not in zeros
    ]
    zeros = [name for name in zeros if not any((X[name] == 0).equals(rows) for rows in true_zeros)]
    if zeros:
        counts = detailed({name: counted((X[name] == 0).sum(), "row") for name in zeros})
        yield Finding(
            "zeros_for_missing",
            f"Zeros lie far below all other values in {counts}, and may stand for measurements not taken. "
            "They were used as numbers.",
            f"If so, give `missing`, such as {zeros[0] + '=0'!r}.",
        )
    if codes := [f"{name}={code}" for name in values for code in suspected_missing_codes(X[name])]:
        yield Finding(
            "codes_for_missing",
            f"These values lie far from all others and may be codes for missing: {quoted(codes)}. "
            "They were used as numbers.",
            f"If so, give `missing`, such as {codes[0]!r}.",
        )


def _zero_stands_apart(column: pd.Series, values: np.ndarray) -> bool:
    """Tell whether the gap above zero is wide, relative to both the next steps and the median."""
    if len(values) < MIN_DISTINCT_VALUES or values[0] != 0 or (column == 0).mean() > 0.6:
        return False
    is_apart = values[1] > 5 * np.median(np.diff(values[1:12]))
    return is_apart and values[1] > 0.1 * column[column > 0].median()


def _many_levels(X: pd.DataFrame) -> Iterator[Finding]:
    counts = {name: x.nunique() for name, x in X.items() if x.dtype.kind != "f"}
    if many := {name: counted(count, "level") for name, count in counts.items() if count > MANY_LEVELS}:
        yield Finding(
            "many_levels",
            f"Predictors with more than {MANY_LEVELS} levels, each a parameter: {detailed(many)}.",
            "If one names patients, give it as `groups`. Otherwise merge levels, or name it in `exclude`.",
        )


def _rare_levels(X: pd.DataFrame) -> Iterator[Finding]:
    counts = {name: (x.value_counts() < RARE_LEVEL).sum() for name, x in X.items() if x.dtype.kind != "f"}
    if rare := {name: counted(count, "level") for name, count in counts.items() if count}:
        yield Finding(
            "rare_levels",
            f"Predictors with levels of fewer than {RARE_LEVEL} rows: {detailed(rare)}.",
            "Check their spelling, or merge them with a similar level.",
            Severity.NOTE,
        )


def _numeric_codes(values: dict[str, np.ndarray]) -> Iterator[Finding]:
    coded = [name for name, v in values.items() if 2 < len(v) <= MAX_CODES and np.isin(v, range(10)).all()]
    if coded:
        yield Finding(
            "numeric_codes",
            f"Predictors with a few whole values, used as amounts: {quoted(coded)}.",
            "If the values are codes for categories, name the columns in `categorical`.",
            Severity.NOTE,
        )
