"""What caret, tidymodels, mlr3, PyCaret and people's own loops call the columns of a saved table."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from statcmp.data.names import as_text, find, match, says_none
from statcmp.data.reading.levels import natural_order
from statcmp.data.roles.given import are_values
from statcmp.data.roles.kinds import words
from statcmp.errors import InputError
from statcmp.evaluation.engine.designs.cross_validation import TRAINING_ROWS
from statcmp.evaluation.engine.designs.sites import HELD_OUT_SITE

# Patterns for whole names, as `words` spells them, the likeliest first.
_NUMBERED = "( ?(id|idx|index|no|nr|num|number))?"
SURELY_ROW = (f"row{_NUMBERED}", "row ids")
ROW = (*SURELY_ROW, f"(test|sample|obs|case|original|orig){_NUMBERED}")
COUNTER = ("index|idx|unnamed 0|level [01]|",)  # a patient's number, or merely the line's
FOLD = (f"((cv|k|outer|test) ?)?fold{_NUMBERED}", "resample")
REPEAT = (f"(rep|repeat|repetition|replicate|replication){_NUMBERED}",)
# Names that may mark a fold or a repeat, or something else.
MAYBE_FOLD = (f"((cv|outer) )?(split|iteration|iter){_NUMBERED}", "cv|seed|random (state|seed)")
MAYBE_REPEAT = (f"(run|round|trial){_NUMBERED}",)
MODEL = ("wflow id", "(model|learner|classifier|clf|algorithm|algo|method|estimator)( (id|name))?", "config")
DATASET = ("(data ?set|data|task|problem|benchmark)s?( (id|name))?",)
# statcmp's own: the columns that describe a split of predictions, and the design behind fold scores.
ABOUT_SPLITS = (TRAINING_ROWS, HELD_OUT_SITE)
DESIGN, K_FOLD = "design", "cross-validation"

# The values that R's packages give their splits.
FOLD_LABEL = re.compile(r"(?i)fold[ _]?(\d+)(?:\.rep(\d+))?")
RANDOM_SPLIT_LABEL = re.compile(r"(Resample|Bootstrap)\d+")
REPEAT_LABEL = re.compile(r"Repeat\d+")


def named(columns: Iterable[str], *patterns: str) -> list[str]:
    spelt = {column: words(column) for column in columns}
    found = (column for pattern in patterns for column, name in spelt.items() if re.fullmatch(pattern, name))
    return list(dict.fromkeys(found))


def labelled(table: pd.DataFrame, *patterns: re.Pattern[str]) -> list[str]:
    """The columns whose values all fit one of the patterns."""
    return [
        name
        for name, column in table.select_dtypes(exclude="number").items()
        for pattern in patterns
        if column.notna().any() and all(pattern.fullmatch(str(value)) for value in column.dropna().unique())
    ]


def column_named(given: Any, columns: Iterable[str]) -> list[str]:
    """The column that a parameter names, if it names one. Whoever uses the parameter checks it."""
    found = None if given is None or are_values(given) else find(given, list(columns))
    return [] if found is None else [found]


def candidates(parameter: str, given: Any, table: pd.DataFrame, usual: Iterable[str]) -> list[str]:
    """The column that the user named; none if they said so; else those that usually have the job."""
    if given is None:
        return list(dict.fromkeys(usual))
    if says_none(given, table.columns):
        return []
    if table.columns.empty:
        raise InputError(f"The table has no column {str(given)!r} for `{parameter}`.")
    return [match(f"`{parameter}` column", given, table.columns)]


def fold_columns(table: pd.DataFrame) -> list[str]:
    return [*labelled(table, FOLD_LABEL, RANDOM_SPLIT_LABEL), *named(table, *FOLD)]


def repeat_columns(table: pd.DataFrame) -> list[str]:
    return [*labelled(table, REPEAT_LABEL), *named(table, *REPEAT)]


def number_splits(keys: pd.DataFrame) -> tuple[np.ndarray, list[str]]:
    """Each line's split, counted from 0 with one repeat after another, and each split's name."""
    if keys.columns.empty:
        return np.zeros(len(keys), np.intp), ["the test set"]
    codes, distinct = pd.MultiIndex.from_frame(keys).factorize()
    texts = [[as_text(part) for part in key] for key in distinct]
    order = sorted(range(len(texts)), key=lambda at: [natural_order(_repeat_first(t)) for t in texts[at]])
    names = [", ".join(map(" ".join, zip(keys.columns, texts[at], strict=True))) for at in order]
    return np.argsort(order)[codes], names


def _repeat_first(label: str) -> str:
    """caret writes `Fold2.Rep1`."""
    parts = FOLD_LABEL.fullmatch(label)
    return f"{parts[2]} {parts[1]}" if parts and parts[2] else label
