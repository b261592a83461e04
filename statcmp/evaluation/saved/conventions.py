"""What caret, tidymodels, mlr3, PyCaret and users' own loops call their columns and metrics."""

import re
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from statcmp.data.names import as_text, counted, find, match, says_none
from statcmp.data.reading.levels import natural_order
from statcmp.data.roles.choices import are_values
from statcmp.data.roles.kinds import words
from statcmp.errors import InputError
from statcmp.evaluation.designs.cross_validation import TRAINING_ROWS
from statcmp.evaluation.designs.sites import HELD_OUT_SITE
from statcmp.findings import Finding
from statcmp.stats.metrics import METRICS, Metric

# Patterns for whole column names, the likeliest first. `words` spells a name in lower case with spaces.
_NUMBERED = "( ?(id|idx|index|no|nr|num|number))?"
ROW_NUMBER = (f"row{_NUMBERED}", "row ids")
ROW = (*ROW_NUMBER, f"(test|sample|obs|case|original|orig){_NUMBERED}")
COUNTER = ("index|idx|unnamed 0|level [01]|",)  # a patient's number, or merely the line's
FOLD = (f"((cv|k|outer|test) ?)?fold{_NUMBERED}", "resample")
REPEAT = (f"(rep|repeat|repetition|replicate|replication){_NUMBERED}",)
# Names that may mark a fold or a repeat, or something else.
MAYBE_FOLD = (f"((cv|outer) )?(split|iteration|iter){_NUMBERED}", "cv|seed|random (state|seed)")
MAYBE_REPEAT = (f"(run|round|trial){_NUMBERED}",)
MODEL = ("wflow id", "(model|learner|classifier|clf|algorithm|algo|method|estimator)( (id|name))?", "config")
DATASET = ("(data ?set|data|task|problem|benchmark)s?( (id|name))?",)
# statcmp's own: the columns that describe a split of predictions, and the design behind fold scores.
SPLIT_DETAILS = (TRAINING_ROWS, HELD_OUT_SITE)
DESIGN, K_FOLD = "design", "cross-validation"
# The values that R's packages give their splits.
FOLD_LABEL = re.compile(r"(?i)fold[ _]?(\d+)(?:\.rep(\d+))?")
RANDOM_SPLIT_LABEL = re.compile(r"(Resample|Bootstrap)\d+")
REPEAT_LABEL = re.compile(r"Repeat\d+")
Bounds = tuple[float, float]
# As in scikit-learn, PyCaret, caret, yardstick and mlr3, as `words` spells them.
METRIC_ALIASES = {
    "auc": "roc|auroc|roc auc( ovr)?",
    "accuracy": "acc",
    "balanced_accuracy": "bacc|bal accuracy",
    "sensitivity": "sens|recall|tpr",
    "specificity": "spec|tnr",
    "ppv": "prec|precision",
    "f1": "f meas",
    "average_precision": "pr ?auc|auprc",
    "mcc": "matthews corrcoef",
    "brier": "[bm]brier|brier (score|class)( loss)?",
    "log_loss": "(mn )?log ?loss",
    "kappa": "kap",
    "error_rate": "ce|error",
}
# Metrics that statcmp does not compute: their label, whether higher is better, and their range.
EXTRA_METRICS = {"kappa": ("Kappa", True, (-1, 1)), "error_rate": ("Error rate", False, (0, 1))}
UNNAMED = "score"  # the key of scores whose metric is not stated


def find_columns(columns: Iterable[str], *patterns: str) -> list[str]:
    """List the columns whose whole name matches a pattern, in the order of the patterns."""
    names = {column: words(column) for column in columns}
    found = (column for pattern in patterns for column, name in names.items() if re.fullmatch(pattern, name))
    return list(dict.fromkeys(found))


def find_columns_by_values(table: pd.DataFrame, *patterns: re.Pattern[str]) -> list[str]:
    """List the text columns whose values all match one of the patterns."""
    return [
        name
        for name, column in table.select_dtypes(exclude="number").items()
        for pattern in patterns
        if column.notna().any() and all(pattern.fullmatch(str(value)) for value in column.dropna().unique())
    ]


def given_column(given: Any, columns: Iterable[str]) -> list[str]:
    """List the column that a parameter names, or nothing. Whoever uses the parameter validates it."""
    found = None if given is None or are_values(given) else find(given, list(columns))
    return [] if found is None else [found]


def candidate_columns(parameter: str, given: Any, table: pd.DataFrame, defaults: Iterable[str]) -> list[str]:
    """List the column that the user named, nothing if they said "none", and otherwise the `defaults`."""
    if given is None:
        return list(dict.fromkeys(defaults))
    if says_none(given, table.columns):
        return []
    if table.columns.empty:
        raise InputError(f"The table has no column {str(given)!r} for `{parameter}`.")
    return [match(f"`{parameter}` column", given, table.columns)]


def fold_columns(table: pd.DataFrame) -> list[str]:
    return [*find_columns_by_values(table, FOLD_LABEL, RANDOM_SPLIT_LABEL), *find_columns(table, *FOLD)]


def repeat_columns(table: pd.DataFrame) -> list[str]:
    return [*find_columns_by_values(table, REPEAT_LABEL), *find_columns(table, *REPEAT)]


def marks_training_rows(column: pd.Series) -> bool:
    """Tell whether a column holds labels such as "train" beside ones such as "test"."""
    labels = pd.Series(column.dropna().unique()).astype(str).str.casefold()
    return bool(labels.str.match("train").any() and labels.str.match("test|val|hold").any())


def number_splits(keys: pd.DataFrame) -> tuple[np.ndarray, list[str]]:
    """Number each line's split from 0, one repeat after another, and return the splits' names too."""
    if keys.columns.empty:
        return np.zeros(len(keys), np.intp), ["the test set"]
    codes, distinct = pd.MultiIndex.from_frame(keys).factorize()
    texts = [[as_text(part) for part in key] for key in distinct]
    order = sorted(range(len(texts)), key=lambda at: [natural_order(_repeat_first(t)) for t in texts[at]])
    names = [", ".join(map(" ".join, zip(keys.columns, texts[at], strict=True))) for at in order]
    return np.argsort(order)[codes], names


def _repeat_first(label: str) -> str:
    """Reorder a label such as caret's `Fold2.Rep1`, so that it sorts by repeat."""
    parts = FOLD_LABEL.fullmatch(label)
    return f"{parts[2]} {parts[1]}" if parts and parts[2] else label


def metric_key(name: object) -> str:
    """Return statcmp's name for a metric: `test_roc_auc`, `classif.auc` and `ROC` all give `auc`."""
    as_words = re.sub(r"^((test|val|cv|classif|neg) )+", "", words(name))
    if as_words in ("", "value", "estimate"):
        return UNNAMED
    known = (key for key, pattern in METRIC_ALIASES.items() if re.fullmatch(pattern, as_words))
    return next(known, as_words.replace(" ", "_"))


def is_known_metric(key: str) -> bool:
    return key in METRICS or key in EXTRA_METRICS


def _not_computable(*_: object) -> float:
    return np.nan


def placeholder_metric(
    name: str, label: str, higher_is_better: bool, bounds: Bounds = (-np.inf, np.inf)
) -> Metric:
    """Make a metric that has a name, a direction and a range, but cannot be computed."""
    return Metric(
        _not_computable,
        name=name,
        label=label,
        higher_is_better=higher_is_better,
        needs="labels",
        range=bounds,
    )


def find_metric(name: str, higher_is_better: bool | None) -> Metric:
    """Return the metric of this name in any tool's spelling. An unknown one needs its direction."""
    key = metric_key(name)
    if not is_known_metric(key):
        if higher_is_better is None:
            what = "the scores" if key == UNNAMED else repr(name)
            raise InputError(
                f"It is not known whether higher values of {what} are better. Name a metric such as 'auc' "
                "with `metric`, or set `higher_is_better`."
            )
        return placeholder_metric(key, "Score" if key == UNNAMED else name, higher_is_better)
    known = METRICS[key] if key in METRICS else placeholder_metric(key, *EXTRA_METRICS[key])
    # scikit-learn's `neg_log_loss` is better when higher, and is turned back into a loss.
    if higher_is_better not in (None, known.higher_is_better) and "neg" not in words(name).split():
        raise InputError(f"`higher_is_better` contradicts the metric, {known.label}. Leave it out.")
    return known


def normalise_scores(metric: Metric, scores: pd.DataFrame) -> tuple[Metric, pd.DataFrame]:
    """Undo the minus sign that scikit-learn gives a loss, and allow for percentages."""
    low, high = metric.range
    if not metric.higher_is_better and low == 0 and (scores <= 0).all(axis=None):
        scores = scores.abs()
    if high == 1 and (scores.median() > 1).all():
        low, high = 100 * low, 100
    for model, column in scores.items():
        if len(outside := column[~column.between(low, high)]):
            raise InputError(
                f"{model!r} has the score {outside.iloc[0]:g}, which is out of range for {metric.label}. "
                "Correct it, or name the models' columns with `models`."
            )
    return replace(metric, range=(low, high)), scores


def duplicate_splits_finding(n_splits: int) -> Finding:
    message = f"Left out as copies of earlier splits, so as not to count twice: {counted(n_splits, 'split')}."
    return Finding("repeated_splits", message, "Give each repeat a seed of its own.")
