"""Each predictor's effect: the predicted risk as it varies and the others stay as they are."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import logit

from statcmp.data.coding import Columns
from statcmp.data.dataset import Dataset
from statcmp.data.derived import derived_columns, describe_identities, fill_from_dependencies
from statcmp.data.names import MIN_CELL_COUNT
from statcmp.data.ranges import common_values, published_centiles, round_steps, rounded_mean
from statcmp.evaluation.development.refitting import MAX_CELLS
from statcmp.findings import Finding
from statcmp.models.existing import ExistingModel
from statcmp.models.folds import Problem
from statcmp.models.logistic import IRLSLogisticRegression
from statcmp.stats.arrays import weighted_quantiles
from statcmp.stats.metrics import SMALLEST_PROBABILITY

# Closer together in the tails, where the values lie further apart.
CENTILES = np.r_[2.5:10:2.5, 10:90:5, 90:100:2.5] / 100
QUARTILES = np.array([0.75, 0.25])
MIN_STEPS = 15
MAX_LEVELS = 12
MAX_AVERAGED = 100


@dataclass(frozen=True)
class Contrasts:
    """The reference levels of a model's predictors, and which of their effects are estimable.

    A predictor cannot vary alone if it is part of an identity, such as sbp − dbp = pulse pressure. Its effect
    is estimable only where another column of the identity goes along with it. Maximum likelihood leaves that
    column out. A penalty shares the effect among them all, so there it is worked out anew.
    """

    columns: Columns
    references: Mapping[str, object]
    following: frozenset[str] = frozenset()  # the columns that go along with the others
    aliased: tuple[str, ...] = ()
    is_deduced: bool = False  # whether the model reads the columns that follow

    @classmethod
    def from_estimator(
        cls, dataset: Dataset, predictors: tuple[str, ...], estimator: Any, is_regression: bool
    ) -> Self:
        columns = Problem.from_dataset(dataset).columns
        columns = columns.take([columns.names.index(name) for name in predictors if name in dataset.X])
        if not is_regression or isinstance(estimator, ExistingModel):
            return cls(columns, columns.references)
        if not isinstance(estimator, IRLSLogisticRegression):
            derived = frozenset(columns.names[at] for at in derived_columns(columns))
            return cls(columns, columns.references, derived, is_deduced=True)
        design, kept = estimator.solution_.design, estimator.solution_.columns
        used = {design.parts[factor].source for column in kept for factor in design.factors[column]}
        return cls(
            columns,
            {columns.names[at]: level for at, level in design.references.items()},
            frozenset(name for at, name in enumerate(columns.names) if at not in used),
            estimator.aliased_,
        )

    def is_estimable(self, name: str, level: str | None, against: str | None) -> bool:
        """Tell whether the data determine a number's effect, or that of `level` against another."""
        for identity in self.columns.identities:
            is_free = name not in self.following and self.following.intersection(identity.names)
            if identity.contrast(name, level, against) and not is_free:
                return False
        is_tied = any(name in identity.names for identity in self.columns.identities)
        if is_tied and name in self.following:
            return False
        return (name if level is None else f"{name}[{level}]") not in self.aliased

    def with_derived_columns(self, problem: Problem, made_up: np.ndarray) -> Problem:
        """Recompute the derived columns of the problem's made-up rows from their other cells."""
        if not (self.is_deduced and self.following):
            return problem
        values = problem.values.copy()
        values[made_up[:, None], derived_columns(self.columns)] = np.nan
        values[made_up] = fill_from_dependencies(values[made_up], self.columns)
        return replace(problem, values=values)

    def findings(self, dataset: Dataset) -> Iterator[Finding]:
        if self.columns.identities:
            yield Finding(
                "derived_columns",
                f"{describe_identities(self.columns, dataset.label)} The effect of a derived column is not "
                "estimable. Any that is shown for its sources lets it change along with them.",
                "Name one of the columns in `exclude`.",
            )


@dataclass(frozen=True)
class EffectGrid:
    """The values of each predictor at which risk is shown, and the background rows that they are put in."""

    points: pd.DataFrame  # predictor, and value or level
    # Both have the shape (points, background rows, predictors); see `with_made_up_rows`.
    donors: np.ndarray
    numbers: np.ndarray
    contrasts: Contrasts
    weights: np.ndarray | None = None  # of the background rows

    @classmethod
    def from_dataset(
        cls,
        dataset: Dataset,
        predictors: tuple[str, ...],
        contrasts: Contrasts,
        *,
        is_averaged: bool,
        seed: int,
        as_text: Collection[str] = (),
    ) -> Self:
        """Build the grid, with the other predictors at typical values, or else as in a sample of rows.

        Averaging over such rows gives partial dependence, which a model with interactions needs. A number
        that the model takes `as_text` can be tried only at values that some row spells out.
        """
        declared, weights = contrasts.columns.references, None
        if is_averaged:
            size = min(MAX_CELLS // (len(CENTILES) * len(predictors) ** 2), MAX_AVERAGED)
            rows = np.random.default_rng(seed).permutation(len(dataset.y))[:size]
            background, held = np.repeat(rows[:, None], len(predictors), axis=1), (np.nan,) * len(predictors)
            weights = None if dataset.weights is None else dataset.weights[rows]
        else:
            typical, held = zip(
                *(_typical(dataset, name, declared.get(name)) for name in predictors), strict=True
            )
            background = np.array([typical])
        points, donors, numbers = [], [], []
        for position, name in enumerate(predictors):
            if name not in dataset.X:  # text or dates, which only a raw model takes
                continue
            holders, is_own = dataset.X[name].drop_duplicates(), np.arange(len(predictors)) == position
            tried = _values_to_try(dataset, name, declared.get(name))
            found = pd.Index(holders).get_indexer(tried)
            if name in as_text:
                tried, found = tried[found >= 0], found[found >= 0]
            if len(tried) < 2:  # all but a few rows are alike, or empty
                continue
            for value, at in zip(tried, found, strict=True):
                points.append((name, np.nan, value) if isinstance(value, str) else (name, value, None))
                donors.append(np.where(is_own, holders.index[at], background))
                numbers.append(np.where(is_own, value if at < 0 else np.nan, [held] * len(background)))
        table = pd.DataFrame(points, columns=["predictor", "value", "level"])
        return cls(table, np.array(donors), np.array(numbers), contrasts, weights)

    def __len__(self) -> int:
        return len(self.points)

    @property
    def made_up(self) -> tuple[np.ndarray, np.ndarray]:
        """The `donors` and `numbers` for `with_made_up_rows`, with a row for each prediction needed."""
        width = self.donors.shape[-1]
        return self.donors.reshape(-1, width), self.numbers.reshape(-1, width)

    @cached_property
    def _baselines(self) -> np.ndarray:
        """For each point, the position of its predictor's reference level, or else of its first point."""
        points = self.points
        is_reference = points["level"].eq(points["predictor"].map(self.contrasts.references))
        return is_reference.groupby(points["predictor"]).transform("idxmax").to_numpy()

    @cached_property
    def _is_estimable(self) -> np.ndarray:
        levels = [level if isinstance(level, str) else None for level in self.points["level"]]
        own = zip(self.points["predictor"], levels, self._baselines, strict=True)
        return np.array([self.contrasts.is_estimable(name, level, levels[at]) for name, level, at in own])

    def effects(self, risks: np.ndarray) -> pd.DataFrame:
        """Tabulate the risk at each point. `risks` has the final model's row, then any resamples' rows."""
        by_point = np.average(risks.reshape(len(risks), len(self.points), -1), axis=2, weights=self.weights)
        table = self.points.assign(**_with_band("risk", by_point))[self._is_estimable]
        return table[table["predictor"].duplicated(keep=False)].set_index("predictor")

    def odds_ratios(self, risks: np.ndarray, dataset: Dataset) -> pd.DataFrame:
        """Tabulate the odds ratio of each `value` or `level` against another, on a grid not averaged."""
        pairs = [
            pair
            for name, points in self.points.groupby("predictor", sort=False)
            for pair in _pairs(points, dataset, str(name), self._baselines[points.index[0]])
        ]
        own, against = np.array(pairs, dtype=np.intp).reshape(-1, 2).T
        log_odds = logit(risks.clip(SMALLEST_PROBABILITY, 1 - SMALLEST_PROBABILITY))
        ratios = np.where(self._is_estimable[own], np.exp(log_odds[:, own] - log_odds[:, against]), np.nan)
        base = self.points.iloc[against]
        table = self.points.iloc[own].assign(
            against_value=base["value"].to_numpy(),
            against_level=base["level"].to_numpy(),
            **_with_band("odds_ratio", ratios),
        )
        return table.set_index("predictor")


def _with_band(name: str, by_fit: np.ndarray) -> dict[str, Any]:
    low, high = np.quantile(by_fit[1:], [0.025, 0.975], axis=0) if len(by_fit) > 1 else (np.nan, np.nan)
    return {name: by_fit[0], "low": low, "high": high}


def _pairs(points: pd.DataFrame, dataset: Dataset, name: str, reference: int) -> list[tuple[Any, Any]]:
    """Pair each level with the reference, or a number's upper quartile with its lower (else its two ends)."""
    if dataset.X[name].dtype == "category":
        return [(point, reference) for point in points.index if point != reference]
    quartiles = _centiles(dataset, name, QUARTILES)
    upper, lower = ((points["value"] - quartile).abs().idxmin() for quartile in quartiles)
    return [(upper, lower) if upper != lower else (points.index[-1], points.index[0])]


def _values_to_try(dataset: Dataset, name: str, reference: object) -> pd.Index:
    """Choose a predictor's values or levels, in order. They are published, so each is common or round."""
    column, patients = dataset.X[name], dataset.patients
    counts = column.value_counts()
    if column.dtype == "category":
        usual = counts.index[counts >= MIN_CELL_COUNT][:MAX_LEVELS]
        return counts.index[counts.index.isin([*usual, reference]) & (counts > 0)].sort_values()
    numbers = column.to_numpy()
    common = common_values(numbers, patients)
    if len(counts) <= MAX_LEVELS and (len(common) > 1 or counts.empty):
        return pd.Index(common)
    if np.isin(centiles := _centiles(dataset, name, CENTILES), common).all():
        return pd.Index(np.unique(centiles))
    shares = np.r_[CENTILES[[0, -1]], QUARTILES]
    low, high, *quartiles = published_centiles(_centiles(dataset, name, shares), numbers, patients)
    if np.isnan(low):
        return pd.Index([])
    steps = round_steps(low, high, MIN_STEPS)
    is_whole = (column.dropna() % 1 == 0).all()
    return pd.Index(np.union1d(steps.round() if is_whole else steps, quartiles))


def _typical(dataset: Dataset, name: str, reference: object) -> tuple[int, float]:
    """Return a row to borrow a predictor's typical level from, or else its typical number.

    The level is the reference or the commonest. The number is the median, or a rounded mean if the median
    would reveal a patient's value.
    """
    column = dataset.X[name]
    if column.dtype == "category":
        if reference is None:
            totals = np.bincount(column.cat.codes + 1, dataset.weights)[1:]  # a gap has the code -1
            reference = column.cat.categories[totals.argmax()]
        return int((column == reference).argmax()), np.nan
    [median] = published_centiles(
        _centiles(dataset, name, np.array([0.5])), column.to_numpy(), dataset.patients
    )
    return 0, rounded_mean(column.dropna().to_numpy()) if np.isnan(median) else median


def _centiles(dataset: Dataset, name: str, shares: np.ndarray) -> np.ndarray:
    numbers = dataset.X[name].to_numpy()
    if not (is_known := ~np.isnan(numbers)).any():
        return np.full(len(shares), np.nan)
    weights = None if dataset.weights is None else dataset.weights[is_known]
    return weighted_quantiles(numbers[is_known], shares, weights, "nearest")
