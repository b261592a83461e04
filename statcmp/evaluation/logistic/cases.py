"""The cases of a logistic regression: rows that each stand for one case or for many."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from statcmp.data.dataset import Dataset
from statcmp.data.names import match, match_all
from statcmp.data.parameters import Roles
from statcmp.data.prepare import declared_table, prepare
from statcmp.data.privacy import hide_rare_levels, real_levels, shown_level
from statcmp.data.provenance import with_source
from statcmp.data.reading.levels import as_categorical
from statcmp.data.roles.choices import are_values
from statcmp.data.roles.copies import patterns_of
from statcmp.data.roles.questions import Question
from statcmp.errors import InputError
from statcmp.evaluation.baseline import summarise_baseline
from statcmp.evaluation.complete_cases import complete_cases, keep_rows
from statcmp.evaluation.logistic.parameters import LogisticSettings

FEW_COPIES = 0.1  # as a share of the rows; fewer copies leave SPSS's figures as they are
OR_IMPUTE = " To keep them all, set `impute` to multiple."
MAX_BASELINE_GROUPS = 8
TRIAL_CLASSES = ("no", "yes")
# The signs of a survey: so many rows, and so large a 5th centile or median of their weights.
MIN_SURVEYED, LARGE_LEAST_WEIGHT, LARGE_MEDIAN_WEIGHT = 50, 20, 1000
# These count rows, which say nothing where a row stands for many cases.
FINDINGS_ABOUT_ROWS = ("determining_predictor", "missingness_follows_outcome", "rare_classes", "rare_levels")


@dataclass(frozen=True)
class Dependence:
    """The groups and copies that tests allow for. Splits keep even a few copies together, by `clusters`."""

    groups: np.ndarray | None = None  # each row's group, numbered from 0
    copies: np.ndarray | None = None  # how many copies of each row lie outside its group

    @classmethod
    def from_dataset(cls, dataset: Dataset, *, has_counts: bool = False) -> Self:
        """Find the groups and copies. With `has_counts`, even a group of one row is a cluster of cases."""
        n_rows = len(dataset.y)
        groups = np.arange(n_rows) if dataset.patients is None else pd.factorize(dataset.patients)[0]
        is_grouped = dataset.patients is not None and (has_counts or groups.max() + 1 < n_rows)
        copies = _copies_outside(dataset, groups) if dataset.n_copies else None
        return cls(groups if is_grouped else None, copies)

    def take(self, rows: np.ndarray) -> Self:
        """Select or repeat rows. Every group must remain among them."""
        return replace(
            self, **{name: values[rows] for name, values in vars(self).items() if values is not None}
        )

    @property
    def n_groups(self) -> int:
        return 0 if self.groups is None else int(self.groups.max()) + 1


def _copies_outside(dataset: Dataset, groups: np.ndarray) -> np.ndarray | None:
    """Count each row's copies in other groups, or None if few. The sandwich covers those in its own."""
    patterns = patterns_of(dataset.table[list(dataset.compared)])
    in_group = patterns_of(pd.DataFrame({"pattern": patterns, "group": groups}))
    if in_group.max() - patterns.max() < FEW_COPIES * len(groups):
        return None
    return np.bincount(patterns)[patterns] - np.bincount(in_group)[in_group]


@dataclass(frozen=True, repr=False)
class Cases:
    """A data set with each row's count of cases. A row of trials is split into its events and the rest."""

    dataset: Dataset
    weights: np.ndarray
    dependence: Dependence
    counted_in: str | None = None  # the column of frequencies or trials
    missing: Mapping[str, int] = field(default_factory=dict)  # by predictor, before any row was dropped
    n_dropped: int = 0  # rows, for lack of a predictor
    matched: str | None = None  # the column that names the matched sets

    @property
    def per_class(self) -> np.ndarray:
        return np.bincount(self.dataset.y, self.weights)

    def __repr__(self) -> str:
        return f"Cases({self.weights.sum():,.0f} in {len(self.weights):,} rows of {self.dataset.source.name})"


def read_cases(data: Any, settings: LogisticSettings) -> Cases:
    """Read the cases to be analysed. With more than two classes, the reference class comes first."""
    if settings.matched is not None:
        return _read_matched_cases(data, settings)
    if settings.weights is None and settings.trials is None:
        whole = prepare(data, **settings.part(Roles))
        dataset = whole if settings.impute == "multiple" else complete_cases(whole, remedy=OR_IMPUTE)
        cases = Cases(dataset, np.ones(len(dataset.y)), Dependence.from_dataset(dataset))
    else:
        cases, whole = _read_counted_cases(data, settings)
    return replace(
        cases,
        dataset=cases.dataset if whole.is_binary else _with_reference_first(cases.dataset, settings),
        missing={str(name): int(count) for name, count in whole.X.isna().sum().items()},
        n_dropped=len(whole.rows) - len(np.unique(cases.dataset.rows)),
    )


def _read_matched_cases(data: Any, settings: LogisticSettings) -> Cases:
    """Read the complete rows of those sets that hold both a case and a control."""
    roles = settings.part(Roles) | {"groups": "none", "copies": "apart"}
    whole = prepare(data, **roles, reserved={settings.matched: "matched sets"})
    column = match("`matched` column", settings.matched, list(whole.table))
    if not whole.is_binary or column in (whole.target, *whole.X):
        raise InputError("`matched` needs an outcome of two classes, and a column that has no other role.")
    complete = complete_cases(whole)
    is_informative = (
        pd.Series(complete.y).groupby(complete.table[column], observed=True).transform("nunique") > 1
    ).to_numpy()
    if not is_informative.any():
        raise InputError(f"No set of {column!r} holds both a case and a control. Check `matched`.")
    reason = "" if is_informative.all() else "no set with both a case and a control"
    dataset, missing = keep_rows(complete, is_informative, reason), whole.X.isna().sum().to_dict()
    n_dropped = len(whole.y) - len(complete.y)
    return Cases(dataset, np.ones(len(dataset.y)), Dependence(), None, missing, n_dropped, column)


def reference_levels(dataset: Dataset, settings: LogisticSettings) -> dict[str, str]:
    """Return the codebook's reference levels, overridden by the user's, as the data set names them."""
    known = {name: real_levels(dataset, name) for name in map(str, dataset.X.select_dtypes("category"))}
    if not dataset.is_binary:
        known[dataset.target] = list(dataset.class_of)
    levels = {}
    for name, level in {**dataset.codebook.reference_levels, **(settings.reference_levels or {})}.items():
        column = match("column", name, list(dataset.table))
        if column not in known:
            remedy = "Name the event with `positive`" if column == dataset.target else "See `categorical`"
            raise InputError(f"{column!r} is not a categorical predictor, so it has no reference. {remedy}.")
        codes = dataset.source.codes.get(column)
        levels[column] = shown_level(
            dataset, column, match_all(f"{column} level", [level], known[column], codes)[0]
        )
    return levels


def tabulate_baseline(cases: Cases, settings: LogisticSettings) -> tuple[pd.DataFrame, str]:
    """Return Table 1 of the cases, and the name of the column that groups it."""
    dataset, dependence = cases.dataset, cases.dependence
    if settings.baseline_tests and not (dependence.groups is None and dependence.copies is None):
        raise InputError(
            "The tests of Table 1 need independent cases, and these have groups or copies. Leave "
            "`baseline_tests` off: the p-values of the crude odds ratios allow for them."
        )
    X, groups = dataset.X, pd.Categorical.from_codes(dataset.y, pd.Index(dataset.classes))
    by = match("column", settings.baseline_by or dataset.target, list(dataset.table))
    if by != dataset.target:
        X = X.drop(columns=by, errors="ignore").assign(**{dataset.target: groups})
        groups = as_categorical((dataset.X if by in dataset.X else dataset.table)[by]).array
        if not 1 < (n_groups := groups.dropna().unique().size) <= MAX_BASELINE_GROUPS:
            raise InputError(
                f"`baseline_by` needs 2 to {MAX_BASELINE_GROUPS} groups, and {by!r} has {n_groups:,}. "
                "Name another column, or band this one first."
            )
    table = summarise_baseline(
        X,
        groups,
        counts=cases.weights,
        patients=dataset.patients,
        hidden=dataset.hidden,
        tests=settings.baseline_tests,
    )
    return table, by


def _with_reference_first(dataset: Dataset, settings: LogisticSettings) -> Dataset:
    default = dataset.classes[0 if settings.reference == "first" else -1]
    first = dataset.classes.index(reference_levels(dataset, settings).get(dataset.target, default))
    order = [first, *(code for code in range(len(dataset.classes)) if code != first)]
    classes = tuple(dataset.classes[code] for code in order)
    class_of = {label: order.index(code) for label, code in dataset.class_of.items()}
    return replace(dataset, classes=classes, class_of=class_of, y=np.argsort(order)[dataset.y])


def _read_counted_cases(data: Any, settings: LogisticSettings) -> tuple[Cases, Dataset]:
    """Read rows that stand for several cases. Also return the data set before incomplete rows were dropped.

    With `trials`, the target counts each row's events.
    """
    roles, weights, trials = settings.part(Roles), settings.weights, settings.trials
    table, source, choices = declared_table(data, **roles)
    target, column = str(choices.target), match("column", trials if weights is None else weights, list(table))
    totals, questions = _read_counts(table[column]), []
    roles["target"] = target
    if choices.groups is not None and are_values(roles["groups"]):
        roles["groups"] = choices.groups.column
    if roles["copies"] == "auto":
        roles["copies"] = "apart"
    if trials is not None:
        events = _read_events(table[target], totals, column, roles)
        table[target] = np.arange(len(table)) % 2 == 0  # a placeholder, so that the other columns can be read
    elif not settings.counts:
        questions = list(_ask_if_sampling_weights(column, totals))
    job = {column: "weights" if trials is None else "trials"}
    dataset = prepare(with_source(table, source), **roles, reserved=job, questions=questions)
    if trials is None:
        if column in dataset.X:
            raise InputError(f"{column!r} cannot both count the cases and be a predictor.")
        by_class = np.eye(len(dataset.classes))[dataset.y] * totals[dataset.rows - 1, None]
    else:
        by_class = np.column_stack([totals - events, events])
        dataset = replace(dataset, classes=TRIAL_CLASSES, class_of={"no": 0, "yes": 1})
    counted = _drop_rows_without_cases(dataset, by_class)
    complete = complete_cases(counted, by_class[np.searchsorted(dataset.rows, counted.rows)])
    by_class = by_class[np.searchsorted(dataset.rows, complete.rows)]
    return _one_row_per_class(complete, by_class, column), counted


def _read_counts(column: pd.Series) -> np.ndarray:
    numbers = pd.to_numeric(column.astype(object), errors="coerce").to_numpy(dtype=float)
    is_count = np.isfinite(numbers) & (numbers >= 0) & (numbers == np.rint(numbers))
    if (wrong := column.notna().to_numpy() & ~is_count).any():
        raise InputError(
            f"Column {column.name!r} must count cases, but data row {wrong.argmax() + 1:,} holds "
            f"{str(column.iloc[wrong.argmax()])!r}. Use whole numbers; sampling weights are not supported."
        )
    return numbers


def _ask_if_sampling_weights(name: str, weights: np.ndarray) -> Iterator[Question]:
    """Ask if the weights look like a survey's. A table of frequencies has few rows, or some small counts."""
    given = weights[weights > 0]
    if len(given) < MIN_SURVEYED:
        return
    if np.quantile(given, 0.05) >= LARGE_LEAST_WEIGHT or np.median(given) >= LARGE_MEDIAN_WEIGHT:
        yield Question(
            name,
            f"Does {name!r} count cases? Its {len(given):,} rows would stand for {given.sum():,.0f}. If so, "
            "set `counts`. Sampling weights would make every interval far too narrow, and survey designs "
            "are not supported: for an unweighted fit, name it in `exclude` and not in `weights`.",
        )


def _read_events(column: pd.Series, totals: np.ndarray, trials: str, roles: dict[str, Any]) -> np.ndarray:
    if roles.get("positive") is not None:
        raise InputError("With `trials`, the target counts the events. Leave `positive` out.")
    events = _read_counts(column)
    if (excess := events > totals).any():
        row = excess.argmax()
        raise InputError(
            f"Data row {row + 1:,} has {events[row]:,.0f} events in {column.name!r} but only "
            f"{totals[row]:,.0f} trials in {trials!r}. Correct it, or swap `target` and `trials`."
        )
    return events


def _drop_rows_without_cases(dataset: Dataset, by_class: np.ndarray) -> Dataset:
    has_cases = by_class.sum(axis=1) > 0
    if not (totals := by_class[has_cases].sum(axis=0)).all():
        raise InputError(f"No case has the outcome {dataset.classes[totals.argmin()]!r}. Check the counts.")
    return dataset if has_cases.all() else keep_rows(dataset, has_cases, "no cases counted")


def _one_row_per_class(dataset: Dataset, by_class: np.ndarray, column: str) -> Cases:
    """Give each row's cases of each class a row of their own. `by_class` is rows by classes."""
    rows, y = np.nonzero(by_class)
    clusters = dataset.clusters
    if clusters is None and dataset.groups is not None:
        clusters = np.arange(len(dataset.y))  # one row per group still holds many dependent cases
    findings = [finding for finding in dataset.findings if finding.code not in FINDINGS_ABOUT_ROWS]
    spread = replace(
        dataset,
        X=dataset.X.iloc[rows].reset_index(drop=True),
        y=y,
        clusters=None if clusters is None else clusters[rows],
        patients=None if dataset.patients is None else dataset.patients[rows],
        rows=dataset.rows[rows],
        table=dataset.table.iloc[rows].reset_index(drop=True),
        findings=tuple(findings),
    )
    counts = by_class[rows, y]
    dependence = Dependence.from_dataset(dataset, has_counts=True).take(rows)
    return Cases(hide_rare_levels(spread, counts), counts, dependence, column)
