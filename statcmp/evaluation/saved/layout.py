"""Which columns of saved predictions name the patient, split and model, and signs that one is missing."""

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
from statcmp.evaluation.parameters.predictions import PredictionsSettings
from statcmp.evaluation.saved import conventions as usual
from statcmp.evaluation.saved.conventions import DATASET, candidates, named

MIN_PATIENTS = 20  # in a repeat; shorter patterns come from matching by design
MIN_IN_A_FOLD = 8
USUAL_FOLDS = (3, 4, 5, 10)
CHANCE = 1e-5  # a pattern likelier than this in independent rows is no sign
SAMPLE = ("set|subset|split|sample|partition|phase|data ?set",)
ANSWERS = (
    "If it is a cross-validation, name its columns with `row`, `fold` and `repeat`. If patients have several "
    "rows, name theirs with `groups`. Otherwise set `fold` to 'none'."
)
ONE_TEST_SET = "If the table is one test set, set `fold` to 'none'."
# The column that marks each tool's table, and how to have the tool keep its folds.
KEEPING_FOLDS = {
    ".row": "Save them with `collect_predictions(summarize = FALSE)`.",
    "row_ids": "Save each of `$predictions()` with its `iteration`.",
    "rowIndex": "Leave-one-out has none: use `method = 'repeatedcv'`.",
}


def repeated_patients(others: pd.DataFrame, y: np.ndarray) -> Iterator[Question]:
    """At most one question. `others` are the columns with no job."""
    for name, column in others.items():
        sizes = column.value_counts()
        sizes = sizes[sizes > 0].to_numpy()
        if len(sizes) < MIN_PATIENTS or sizes.mean() < 1.5:
            continue
        outcomes = pd.Series(y).groupby(column.to_numpy())
        if outcomes.nunique().max() > 1:
            continue
        is_cut_from_it = column.dtype.kind in "fi" and np.count_nonzero(np.diff(outcomes.first())) <= 2
        # A patient's visits are grouped anyway, and an outcome may be a range of a measurement.
        if np.ptp(sizes) and (names_patients(column) or is_cut_from_it):
            continue
        by_chance = logsumexp(np.outer(sizes, np.log(np.bincount(y) / len(y))), axis=1).sum()
        if by_chance < np.log(CHANCE):
            doubt = (
                f"Values of {name!r} recur, each with one outcome, as if patients were in the table again."
            )
            yield Question(str(name), f"{doubt} {ANSWERS}")
            return


def repeated_outcomes(target: str, y: np.ndarray) -> Iterator[Question]:
    """Repeats without a column still show: each has the same class counts, and stratified folds nearly so."""
    sizes = np.arange(2, len(y) + 1)
    even = [
        size for size in sizes[len(y) % sizes == 0].tolist() if not np.ptp(_counts(y, size, 1), axis=0).any()
    ]
    if not even or even[0] < MIN_PATIENTS:
        return
    for size in even:
        is_copied = size < len(y) and (y.reshape(-1, size) == y[:size]).all()
        chances = [_log_orders(np.bincount(y[:size])) - _log_orders(np.bincount(y))] if is_copied else []
        chances += [_log_chance(_counts(y, size, n_folds)) for n_folds in (1, *USUAL_FOLDS)]
        if min(chances) < np.log(CHANCE):
            doubt = (
                f"The classes of {target!r} are spread more evenly down the table than chance would have it, "
                "as by the folds and repeats of a cross-validation."
            )
            yield Question(target, f"{doubt} {ANSWERS}")
            return


def _counts(y: np.ndarray, repeat_size: int, n_folds: int) -> np.ndarray:
    """Folds by classes, were the table made of such repeats. Larger folds come first, as in scikit-learn."""
    fold = np.sort(np.arange(repeat_size) % n_folds)
    folds = (np.arange(len(y) // repeat_size)[:, None] * n_folds + fold).ravel()
    n_classes = y.max() + 1
    return np.bincount(folds * n_classes + y, minlength=(folds[-1] + 1) * n_classes).reshape(-1, n_classes)


def _log_chance(counts: np.ndarray) -> float:
    """About how likely shuffled rows are to give every fold each class within one of the others."""
    spread = np.ptp(counts, axis=0)
    if spread.max() > 1 or counts.sum(axis=1).min() < MIN_IN_A_FOLD:
        return 0
    n_such_tables = len(counts) * np.log(2) * spread[1:].sum()
    return n_such_tables + _log_orders(counts).sum() - _log_orders(counts.sum(axis=0))


def _log_orders(counts: np.ndarray) -> Any:
    """The log of the number of orders that rows with these class counts can take."""
    return gammaln(counts.sum(axis=-1) + 1) - gammaln(counts + 1).sum(axis=-1)


def marks_training_rows(column: pd.Series) -> bool:
    labels = pd.Series(column.dropna().unique()).astype(str).str.casefold()
    return bool(labels.str.match("train").any() and labels.str.match("test|val|hold").any())


def training_rows(others: pd.DataFrame) -> Iterator[Question]:
    for name in named(others, *SAMPLE):
        if marks_training_rows(others[name]):
            text = (
                f"{name!r} marks some rows as training rows, which flatter a model. Keep only the others, "
                f"or set `subgroup` to {name!r} to see each part."
            )
            yield Question(name, text)


def several_datasets(others: pd.DataFrame) -> Iterator[Question]:
    """Pooled, data sets with different shares of events can reverse a verdict that holds in each."""
    for name in named(others, *DATASET):
        if others[name].nunique() > 1 and not marks_training_rows(others[name]):
            text = (
                f"{name!r} seems to name several data sets, which must not be pooled. Score each one and use "
                f"`compare_scores`; or, if they are parts of one test set, set `subgroup` to {name!r}."
            )
            yield Question(name, text)


@dataclass(frozen=True)
class PredictionsLayout:
    """A *line* of the table holds one *row*'s prediction in one split, by one model or by all."""

    row: str | None
    repeat: str | None
    fold: str | None
    model: str | None
    more_splits: tuple[str, ...] = ()  # columns such as `seed`, which proved to tell a row's lines apart

    @property
    def splits(self) -> list[str]:
        return [name for name in (*self.more_splits, self.repeat, self.fold) if name is not None]

    def repeats(self, table: pd.DataFrame) -> pd.Series | None:
        """Each line's repeat, if the table says."""
        if self.repeat is not None:
            return table[self.repeat]
        if self.fold is None:
            return None
        in_label = table[self.fold].astype(str).str.extract(usual.FOLD_LABEL)[1]
        return in_label if in_label.notna().all() else None

    @property
    def columns(self) -> list[str]:
        return [name for name in (self.row, *self.splits, self.model) if name is not None]

    @classmethod
    def from_table(
        cls, table: pd.DataFrame, y: np.ndarray, settings: PredictionsSettings, n_models: int
    ) -> Self:
        """`table` lacks the outcome and the predictions, of which the wide form has `n_models`."""
        varying = table.loc[:, (table != table.iloc[0]).any() & table.notna().any()]
        is_one_set = says_none(settings.fold, table.columns)
        folds = candidates("fold", settings.fold, table, usual.fold_columns(varying))
        repeats = candidates(
            "repeat", settings.repeat, table, [] if is_one_set else usual.repeat_columns(varying)
        )
        models = candidates(
            "model", settings.model, table, named(varying, *usual.MODEL) if n_models == 1 else []
        )
        if settings.fold is None and "row_ids" in table and "iteration" in varying:  # mlr3's
            folds.append("iteration")
        if settings.repeat is None:
            repeats = [name for name in repeats if name not in folds[:1]]
        layout = cls(None, _first(repeats), _first(folds), None if settings.model is None else _first(models))
        _check_filled(table, layout.columns)
        others = varying.drop(columns=layout.columns, errors="ignore")
        doubtful = [] if is_one_set else named(others, *usual.MAYBE_FOLD)
        spare = [*(named(others, *usual.MAYBE_REPEAT) if layout.fold else []), *reversed(doubtful)]
        spare = [name for name in spare if not marks_training_rows(table[name])]
        ungrouped = others.drop(columns=usual.column_named(settings.groups, others))
        rows = candidates("row", settings.row, table, _row_columns(ungrouped, y))
        _check_filled(table, rows[:1])
        for row in rows:
            if found := replace(layout, row=row)._with_distinct_lines(table, models, spare):
                layout = found
                break
        else:
            if rows and (settings.row is not None or named(rows[:1], *usual.SURELY_ROW)):
                raise _repeated_lines(rows[0], layout)
            layout = layout._with_even_model(table, models)
        if not is_one_set:
            layout._check_evident(table, settings, doubtful)
        if layout.row is not None and not _has_one_outcome(table[layout.row], y):
            raise InputError(f"Lines with the same {layout.row!r} differ in outcome, so it cannot be `row`.")
        return layout

    def _with_distinct_lines(self, table: pd.DataFrame, models: list[str], spare: list[str]) -> Self | None:
        """With the fewest further columns that tell a row's lines apart, if any do."""
        for splits in (more for size in range(3) for more in combinations(spare, size)):
            for model in [self.model] if self.model else [None, *models]:
                layout = replace(self, more_splits=splits, model=model)
                keys = table[layout.columns]
                if not keys.duplicated().any() and keys.notna().all(axis=None):
                    return layout
        return None

    def _with_even_model(self, table: pd.DataFrame, models: list[str]) -> Self:
        """Without rows to go by, a column names the models only if each has as many lines."""
        even = (name for name in models if table[name].value_counts(dropna=False).nunique() == 1)
        return replace(self, model=self.model or next(even, None))

    def _check_evident(self, table: pd.DataFrame, settings: PredictionsSettings, doubtful: list[str]) -> None:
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
        if marks := [*self.splits, *(name for name in doubtful if not marks_training_rows(table[name]))]:
            text = f"{marks[0]!r} may mark the splits of a cross-validation. If so, set `fold` to it."
            raise OpenQuestions([Question(marks[0], f"{text} {ONE_TEST_SET}")])
        if self.row in KEEPING_FOLDS:
            text = "The table may pool a cross-validation, which cannot be tested without its folds."
            raise OpenQuestions([Question(self.row, f"{text} {KEEPING_FOLDS[self.row]} {ONE_TEST_SET}")])


def _first(names: list[str]) -> str | None:
    return names[0] if names else None


def _row_columns(table: pd.DataFrame, y: np.ndarray) -> list[str]:
    """Those that may number the patients, the likeliest first. One that only counts the lines does not."""
    counters = named(table, *usual.COUNTER)
    names = [*named(table, *usual.ROW), *(name for name in table if names_patients(table[name])), *counters]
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


def _repeated_lines(row: str, layout: PredictionsLayout) -> OpenQuestions:
    if not layout.splits:
        how = KEEPING_FOLDS.get(row, "Name their columns with `fold` and `repeat`.")
        text = f"Values of {row!r} recur, as in repeated cross-validation, but no folds are marked. {how}"
    else:
        text = (
            f"Values of {row!r} recur within one {quoted(layout.columns)}. Name the column that tells those "
            "lines apart with `repeat` or `model`; of a tuning grid, keep the final setting only."
        )
    return OpenQuestions([Question(row, f"{text} For patients with several rows, use `groups`.")])
