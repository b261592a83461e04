"""Each predictor's effect: the predicted risk as it varies and the others stay as they are."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import logit

from statcmp.data.dataset import Dataset
from statcmp.data.names import FEWEST_QUOTED
from statcmp.evaluation.development.refitting import MOST_CELLS
from statcmp.stats.metrics import SMALLEST_PROBABILITY

# Closer together in the tails, where the values lie further apart.
CENTILES = np.r_[2.5:10:2.5, 10:90:5, 90:100:2.5] / 100
MOST_LEVELS = 12
MOST_AVERAGED = 100


@dataclass(frozen=True)
class Grid:
    """The values to try, each with the rows that it is tried in."""

    points: pd.DataFrame  # predictor, and value or level
    donors: np.ndarray  # points by rows tried in by predictors; see `with_made_up_rows`

    @classmethod
    def of(cls, dataset: Dataset, predictors: tuple[str, ...], *, is_averaged: bool, seed: int) -> Self:
        """The other predictors are at their median or commonest level, or else as in a sample of rows.

        Averaging over such rows gives partial dependence, which a model with interactions needs.
        """
        if is_averaged:
            size = min(MOST_CELLS // (len(CENTILES) * len(predictors) ** 2), MOST_AVERAGED)
            rows = np.random.default_rng(seed).permutation(len(dataset.y))[:size]
            background = np.repeat(rows[:, None], len(predictors), axis=1)
        else:
            background = np.array([[_typical(dataset.X[name]) for name in predictors]])
        points, donors = [], []
        for position, name in enumerate(predictors):
            if name not in dataset.X:  # text or dates, which only a raw model takes
                continue
            if len(tried := _tried(dataset.X[name])) < 2:  # all but a few rows are alike
                continue
            for row, value in tried.items():
                points.append((name, np.nan, value) if isinstance(value, str) else (name, value, None))
                donors.append(np.where(np.arange(len(predictors)) == position, row, background))
        return cls(pd.DataFrame(points, columns=["predictor", "value", "level"]), np.array(donors))

    def __len__(self) -> int:
        return len(self.points)

    @property
    def made_up(self) -> np.ndarray:
        return self.donors.reshape(-1, self.donors.shape[-1])

    def effects(self, risks: np.ndarray) -> pd.DataFrame:
        """`risks` is fits by made-up rows: the final model's, then those of any resamples."""
        by_point = risks.reshape(len(risks), len(self.points), -1).mean(axis=2)
        return self.points.assign(**_with_band("risk", by_point)).set_index("predictor")

    def odds_ratios(self, risks: np.ndarray, dataset: Dataset) -> pd.DataFrame:
        """Of each `value` or `level` against another, for a grid that is not averaged."""
        pairs = [
            pair
            for name, points in self.points.groupby("predictor", sort=False)
            for pair in _contrasts(points, dataset.X[name])
        ]
        own, against = np.array(pairs, dtype=np.intp).reshape(-1, 2).T
        log_odds = logit(risks.clip(SMALLEST_PROBABILITY, 1 - SMALLEST_PROBABILITY))
        base = self.points.iloc[against]
        table = self.points.iloc[own].assign(
            against_value=base["value"].to_numpy(),
            against_level=base["level"].to_numpy(),
            **_with_band("odds_ratio", np.exp(log_odds[:, own] - log_odds[:, against])),
        )
        return table.set_index("predictor")


def _with_band(name: str, by_fit: np.ndarray) -> dict[str, Any]:
    low, high = np.quantile(by_fit[1:], [0.025, 0.975], axis=0) if len(by_fit) > 1 else (np.nan, np.nan)
    return {name: by_fit[0], "low": low, "high": high}


def _contrasts(points: pd.DataFrame, column: pd.Series) -> list[tuple[Any, Any]]:
    """Each level against the first. A number's upper quartile against its lower, or else its two ends."""
    if column.dtype == "category":
        return [(point, points.index[0]) for point in points.index[1:]]
    upper, lower = ((points["value"] - quartile).abs().idxmin() for quartile in column.quantile([0.75, 0.25]))
    return [(upper, lower) if upper != lower else (points.index[-1], points.index[0])]


def _tried(column: pd.Series) -> pd.Series:
    """A row that holds each value to try, with that value."""
    counts = column.value_counts()
    if len(counts) <= MOST_LEVELS or column.dtype == "category":
        usual = counts.index[counts >= FEWEST_QUOTED][:MOST_LEVELS]
        if len(usual) > 1 or column.dtype == "category":
            return column[column.isin(usual)].drop_duplicates().sort_values()
    return _at_centiles(column, CENTILES).drop_duplicates()


def _typical(column: pd.Series) -> int:
    if column.dtype == "category":
        return int((column == column.mode()[0]).argmax())
    return int(_at_centiles(column, np.array([0.5])).index[0])


def _at_centiles(column: pd.Series, shares: np.ndarray) -> pd.Series:
    ordered = column.dropna().sort_values()
    return ordered.iloc[np.round(shares * (len(ordered) - 1)).astype(int)]
