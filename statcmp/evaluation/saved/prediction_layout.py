"""Which columns of saved predictions name the row, split and model, and the signs that one is missing.

Pooled folds that are tested as one test set, or repeats as further patients, give wrong p-values. So where
a table may hide a cross-validation, the user is asked.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import gammaln, logsumexp

from statcmp.data.names import says_none
from statcmp.data.roles.kinds import names_patients
from statcmp.data.roles.questions import OpenQuestions, Question
from statcmp.errors import InputError, quoted
from statcmp.evaluation.saved.conventions import (
    COUNTER,
    DATASET,
    FOLD_LABEL,
    MAYBE_FOLD,
    MAYBE_REPEAT,
    MODEL,
    ROW,
    ROW_NUMBER,
    candidate_columns,
    find_columns,
    fold_columns,
    given_column,
    marks_training_rows,
    repeat_columns,
)
from statcmp.evaluation.saved.parameters import PredictionsSettings

MIN_PATIENTS = 20  # in a repeat; a shorter pattern may come from a matched design
MIN_FOLD_SIZE = 8
USUAL_FOLDS = (3, 4, 5, 10)
MAX_PVALUE = 1e-5  # a pattern must be rarer than this among independent rows to raise a question
PARTITION = ("set|subset|split|sample|partition|phase|data ?set",)
HOW_TO_ANSWER = (
    "If it is a cross-validation, name its columns with `row`, `fold` and `repeat`. If patients have several "
    "rows, name theirs with `groups`. Otherwise set `fold` to 'none'."
)
ONE_TEST_SET = "If the table is one test set, set `fold` to 'none'."
# The column that marks each tool's table, and how to have the tool keep its folds.
HOW_TO_KEEP_FOLDS = {
    ".row": "Save them with `collect_predictions(summarize = FALSE)`.",
    "row_ids": "Save each of `$predictions()` with its `iteration`.",
    "rowIndex": "Leave-one-out has none: use `method = 'repeatedcv'`.",
}


@dataclass(frozen=True)
class PredictionsLayout:
    """The columns that identify a line of saved predictions.

    A *row* is a case of the original data. A *line* of the saved table holds one row's prediction in one
    split, by one model (the long form) or by all (the wide form).
    """

    row: str | None
    repeat: str | None
    fold: str | None
    model: str | None
    more_splits: tuple[str, ...] = ()  # columns such as `seed`, which proved to tell a row's lines apart

    @property
    def splits(self) -> list[str]:
        return [name for name in (*self.more_splits, self.repeat, self.fold) if name is not None]

    def repeats(self, table: pd.DataFrame) -> pd.Series | None:
        """Return each line's repeat, if a column or the folds' labels give it."""
        if self.repeat is not None:
            return table[self.repeat]
        if self.fold is None:
            return None
        in_label = table[self.fold].astype(str).str.extract(FOLD_LABEL)[1]
        return in_label if in_label.notna().all() else None

    @property
    def columns(self) -> list[str]:
        return [name for name in (self.row, *self.splits, self.model) if name is not None]

    @classmethod
    def from_table(
        cls, table: pd.DataFrame, y: np.ndarray, settings: PredictionsSettings, n_models: int
    ) -> Self:
        """Find the layout from the settings, and otherwise from the columns' names and values.

        `table` lacks the outcome and the predictions. `n_models` counts the models in the wide form.
        """
        varying = table.loc[:, (table != table.iloc[0]).any() & table.notna().any()]
        is_one_set = says_none(settings.fold, table.columns)
        default_repeats = [] if is_one_set else repeat_columns(varying)
        default_models = find_columns(varying, *MODEL) if n_models == 1 else []
        folds = candidate_columns("fold", settings.fold, table, fold_columns(varying))
        repeats = candidate_columns("repeat", settings.repeat, table, default_repeats)
        models = candidate_columns("model", settings.model, table, default_models)
        if settings.fold is None and "row_ids" in table and "iteration" in varying:  # mlr3's
            folds.append("iteration")
        if settings.repeat is None:
            repeats = [name for name in repeats if name not in folds[:1]]
        layout = cls(None, _first(repeats), _first(folds), None if settings.model is None else _first(models))
        _check_filled(table, layout.columns)
        others = varying.drop(columns=layout.columns, errors="ignore")
        possible_splits = [] if is_one_set else find_columns(others, *MAYBE_FOLD)
        extra_splits = [
            *(find_columns(others, *MAYBE_REPEAT) if layout.fold else []),
            *reversed(possible_splits),
        ]
        extra_splits = [name for name in extra_splits if not marks_training_rows(table[name])]
        ungrouped = others.drop(columns=given_column(settings.groups, others))
        rows = candidate_columns("row", settings.row, table, _row_columns(ungrouped, y))
        _check_filled(table, rows[:1])
        for row in rows:
            if found := replace(layout, row=row)._with_distinct_lines(table, models, extra_splits):
                layout = found
                break
        else:
            if rows and (settings.row is not None or find_columns(rows[:1], *ROW_NUMBER)):
                raise _repeated_lines_error(rows[0], layout)
            layout = layout._with_even_model(table, models)
        if not is_one_set:
            layout._ask_if_ambiguous(table, settings, possible_splits)
        if layout.row is not None and not _has_one_outcome(table[layout.row], y):
            raise InputError(f"Lines with the same {layout.row!r} differ in outcome, so it cannot be `row`.")
        return layout

    def _with_distinct_lines(
        self, table: pd.DataFrame, models: list[str], extra_splits: list[str]
    ) -> Self | None:
        """Add the fewest further columns that make every line unique. Return None if none do."""
        for splits in (more for size in range(3) for more in combinations(extra_splits, size)):
            for model in [self.model] if self.model else [None, *models]:
                layout = replace(self, more_splits=splits, model=model)
                keys = table[layout.columns]
                if not keys.duplicated().any() and keys.notna().all(axis=None):
                    return layout
        return None

    def _with_even_model(self, table: pd.DataFrame, models: list[str]) -> Self:
        """Without a column of rows, accept a column of models only if each model has as many lines."""
        even = (name for name in models if table[name].value_counts(dropna=False).nunique() == 1)
        return replace(self, model=self.model or next(even, None))

    def _ask_if_ambiguous(
        self, table: pd.DataFrame, settings: PredictionsSettings, possible_splits: list[str]
    ) -> None:
        """Ask if the table leaves open whether it holds folds, or repeats of them."""
        if self.fold is not None:
            if self.row is None and self.repeats(table) is None and settings.repeat is None:
                text = (
                    f"{self.fold!r} marks cross-validation, but nothing shows whether it was repeated. Name "
                    "the column that numbers the patients with `row`, or the repeats with `repeat`; or set "
                    "`repeat` to 'none' if each patient is in the table once."
                )
                raise OpenQuestions([Question(self.fold, text)])
            return
        if self.row is None:
            is_repeated = self.repeat is not None
        else:
            is_repeated = table[[self.row, *filter(None, [self.model])]].duplicated().any()
        if is_repeated:
            return
        if marks := [
            *self.splits,
            *(name for name in possible_splits if not marks_training_rows(table[name])),
        ]:
            text = f"{marks[0]!r} may mark the splits of a cross-validation. If so, set `fold` to it."
            raise OpenQuestions([Question(marks[0], f"{text} {ONE_TEST_SET}")])
        if self.row in HOW_TO_KEEP_FOLDS:
            text = "The table may pool a cross-validation, which cannot be tested without its folds."
            raise OpenQuestions([Question(self.row, f"{text} {HOW_TO_KEEP_FOLDS[self.row]} {ONE_TEST_SET}")])


def _first(names: list[str]) -> str | None:
    return names[0] if names else None


def _row_columns(table: pd.DataFrame, y: np.ndarray) -> list[str]:
    """List the columns that may number the patients, the likeliest first, but no mere count of lines."""
    counters = find_columns(table, *COUNTER)
    names = [*find_columns(table, *ROW), *(name for name in table if names_patients(table[name])), *counters]
    return [
        name
        for name in names
        if table[name].notna().all()
        and _has_one_outcome(table[name], y)
        and not (name in counters and table[name].is_unique and table[name].is_monotonic_increasing)
    ]


def _has_one_outcome(rows: pd.Series, y: np.ndarray) -> bool:
    return bool(pd.Series(y).groupby(pd.factorize(rows)[0]).nunique().max() == 1)


def _check_filled(table: pd.DataFrame, columns: list[str]) -> None:
    if len(set(columns)) < len(columns):
        raise InputError("`row`, `fold`, `repeat` and `model` must name different columns.")
    for name in columns:
        if n_empty := table[name].isna().sum():
            raise InputError(
                f"Column {name!r} is empty in {n_empty:,} rows. Fill it in, or remove those rows."
            )


def _repeated_lines_error(row: str, layout: PredictionsLayout) -> OpenQuestions:
    if not layout.splits:
        how = HOW_TO_KEEP_FOLDS.get(row, "Name their columns with `fold` and `repeat`.")
        text = f"Values of {row!r} recur, as in repeated cross-validation, but no folds are marked. {how}"
    else:
        text = (
            f"Values of {row!r} recur within one {quoted(layout.columns)}. Name the column that tells those "
            "lines apart with `repeat` or `model`; of a tuning grid, keep the final setting only."
        )
    return OpenQuestions([Question(row, f"{text} For patients with several rows, use `groups`.")])


def ask_about_repeated_patients(others: pd.DataFrame, y: np.ndarray) -> Iterator[Question]:
    """Ask if the values of one of the unused columns `others` recur, each with a single outcome."""
    for name, column in others.items():
        sizes = column.value_counts()
        sizes = sizes[sizes > 0].to_numpy()
        if len(sizes) < MIN_PATIENTS or sizes.mean() < 1.5:
            continue
        outcomes = pd.Series(y).groupby(column.to_numpy())
        if outcomes.nunique().max() > 1:
            continue
        is_binned_into_outcome = (
            column.dtype.kind in "fi" and np.count_nonzero(np.diff(outcomes.first())) <= 2
        )
        # A patient's visits are grouped anyway, and an outcome may be a range of a measurement.
        if np.ptp(sizes) and (names_patients(column) or is_binned_into_outcome):
            continue
        by_chance = logsumexp(np.outer(sizes, np.log(np.bincount(y) / len(y))), axis=1).sum()
        if by_chance < np.log(MAX_PVALUE):
            text = f"Values of {name!r} recur, each with one outcome, as if patients were in the table again."
            yield Question(str(name), f"{text} {HOW_TO_ANSWER}")
            return


def ask_about_repeated_outcomes(target: str, y: np.ndarray) -> Iterator[Question]:
    """Ask if the classes are spread down the table as evenly as repeats or stratified folds would do it."""
    divisors = (size for size in range(2, len(y) + 1) if len(y) % size == 0)
    even = [size for size in divisors if not np.ptp(_class_counts(y, size, 1), axis=0).any()]
    if not even or even[0] < MIN_PATIENTS:
        return
    for size in even:
        chances = [_log_probability(_class_counts(y, size, n_folds)) for n_folds in (1, *USUAL_FOLDS)]
        if size < len(y) and (y.reshape(-1, size) == y[:size]).all():  # the same order in every repeat
            chances.append(_log_multinomial(np.bincount(y[:size])) - _log_multinomial(np.bincount(y)))
        if min(chances) < np.log(MAX_PVALUE):
            text = (
                f"The classes of {target!r} are spread more evenly down the table than chance would have it, "
                "as by the folds and repeats of a cross-validation."
            )
            yield Question(target, f"{text} {HOW_TO_ANSWER}")
            return


def _class_counts(y: np.ndarray, repeat_size: int, n_folds: int) -> np.ndarray:
    """Count the classes in each fold, were the table cut into such repeats and folds by scikit-learn."""
    fold = np.sort(np.arange(repeat_size) % n_folds)
    folds = (np.arange(len(y) // repeat_size)[:, None] * n_folds + fold).ravel()
    n_classes = y.max() + 1
    return np.bincount(folds * n_classes + y, minlength=(folds[-1] + 1) * n_classes).reshape(-1, n_classes)


def _log_probability(counts: np.ndarray) -> float:
    """Estimate the log probability that shuffled rows give all folds the same class counts, within 1."""
    spread = np.ptp(counts, axis=0)
    if spread.max() > 1 or counts.sum(axis=1).min() < MIN_FOLD_SIZE:
        return 0
    n_such_tables = len(counts) * np.log(2) * spread[1:].sum()
    return n_such_tables + _log_multinomial(counts).sum() - _log_multinomial(counts.sum(axis=0))


def _log_multinomial(counts: np.ndarray) -> Any:
    """Return the log multinomial coefficient: the number of orders of rows with these class counts."""
    return gammaln(counts.sum(axis=-1) + 1) - gammaln(counts + 1).sum(axis=-1)


def ask_about_training_rows(others: pd.DataFrame) -> Iterator[Question]:
    for name in find_columns(others, *PARTITION):
        if marks_training_rows(others[name]):
            text = (
                f"{name!r} marks some rows as training rows, which flatter a model. Keep only the others, "
                f"or set `subgroup` to {name!r} to see each part."
            )
            yield Question(name, text)


def ask_about_datasets(others: pd.DataFrame) -> Iterator[Question]:
    """Ask if a column names several data sets. Pooling those can reverse a verdict that holds in each."""
    for name in find_columns(others, *DATASET):
        if others[name].nunique() > 1 and not marks_training_rows(others[name]):
            text = (
                f"{name!r} seems to name several data sets, which must not be pooled. Score each one and use "
                f"`compare_scores`; or, if they are parts of one test set, set `subgroup` to {name!r}."
            )
            yield Question(name, text)
