"""A regression as a nomogram: points for each predictor's values, and the risk that their total gives."""

from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd
from scipy.special import expit

from statcmp.data.ranges import round_steps
from statcmp.models.stored.arithmetic import ScoredRows
from statcmp.models.stored.schema import Category, ModelFile, Number, Regression

MAX_LINES, MAX_LEVELS, MIN_STEPS = 20, 12, 40


@dataclass(frozen=True)
class Nomogram:
    """The points of a regression's predictors. The largest effect spans 100.

    Attributes
    ----------
    points : pandas.DataFrame
        A row for each predictor and value: predictor, value and points. In an interaction, `given` holds the
        levels of the other predictors, which have no points of their own.
    intercept, slope : float
        The log odds at a total of 0, and their rise with each point.
    """

    points: pd.DataFrame
    intercept: float
    slope: float

    def risk(self, total: np.ndarray) -> np.ndarray:
        return expit(self.intercept + self.slope * total)


def nomogram(file: ModelFile) -> Nomogram | None:
    """Make a model's nomogram, unless it is no regression, has too many lines, or two numbers interact."""
    equation = file.equation
    if not isinstance(equation, Regression) or len(equation.intercepts) > 1:
        return None
    tables = []
    for names in _interacting(equation):
        members = [own for own in file.predictors if own.name in names]
        *given, shown = sorted(members, key=lambda own: isinstance(own, Number))
        values = [_values(own) for own in (*given, shown)]
        has_many_levels = isinstance(shown, Category) and len(shown.levels) > MAX_LEVELS
        n_lines = np.prod([len(own) for own in values[:-1]])
        if any(isinstance(own, Number) for own in given) or has_many_levels or n_lines > MAX_LINES:
            return None
        codes = np.array(list(product(*values)), dtype=float)
        terms = [term for term in equation.terms if term.factors[0].predictor in names]
        rows = ScoredRows.from_values([*given, shown], codes)
        with np.errstate(all="ignore"):
            scores = sum(rows.term(term) * term.coefficients[0] for term in terms)
        labels = [
            np.array(own.levels, object)[column.astype(int)] if isinstance(own, Category) else column
            for own, column in zip((*given, shown), codes.T, strict=True)
        ]
        levels = [
            tuple((own.name, at[row]) for own, at in zip(given, labels, strict=False))
            for row in range(len(codes))
        ]
        table = pd.DataFrame(
            {"predictor": shown.name, "given": levels, "value": labels[-1], "points": scores}
        )
        tables.append(table[np.isfinite(scores)])
    spans = [np.ptp(table["points"]) for table in tables]
    if not any(spans) or sum(table["given"].nunique() for table in tables) > MAX_LINES:
        return None
    lowest, slope = [table["points"].min() for table in tables], max(spans) / 100
    scaled = [
        own.assign(points=(own["points"] - low) / slope) for own, low in zip(tables, lowest, strict=True)
    ]
    return Nomogram(pd.concat(scaled, ignore_index=True), equation.intercepts[0] + sum(lowest), slope)


def _interacting(equation: Regression) -> list[set[str]]:
    """Group the predictors that share a term."""
    groups: list[set[str]] = []
    for term in equation.terms:
        names = {factor.predictor for factor in term.factors}
        joined = names.union(*(group for group in groups if group & names))
        groups = [*(group for group in groups if not group & names), joined]
    return groups


def _values(predictor: Number | Category) -> np.ndarray:
    if isinstance(predictor, Category):
        return np.arange(len(predictor.levels))
    low, high = predictor.range
    if predictor.may_be_codes and high - low <= MAX_LEVELS:
        return np.arange(np.ceil(low), high + 0.5)
    return round_steps(low, high, MIN_STEPS)
