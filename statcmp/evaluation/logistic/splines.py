"""What a spline says: whether its predictor matters, whether it bends, and odds ratios along it."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit

from statcmp.data.ranges import round_steps, rounded_centiles
from statcmp.models.logistic.estimation import Estimation
from statcmp.models.logistic.solution import Solution
from statcmp.models.penalised.splines import bend_terms

OVERALL, NON_LINEAR = "overall", "non-linear"
CONTRASTED_CENTILES = (0.1, 0.25, 0.75, 0.9)
CURVE_CENTILES = (0.025, 0.975)
CURVE_STEPS = 40


def spline_blocks(estimation: Estimation) -> dict[tuple[str, str], np.ndarray]:
    """The coefficients that hold each spline's predictor, and its bends. Interactions count, as in rms."""
    solution, blocks = estimation.solution, {}
    design = solution.design
    parts = [[design.parts[factor] for factor in design.factors[column]] for column in solution.columns]
    for source in design.spline_knots:
        for test, first_bend in ((OVERALL, 0), (NON_LINEAR, 1)):
            holds = [any(part.source == source and part.bend >= first_bend for part in own) for own in parts]
            if any(holds):
                blocks[design.formula.names[source], test] = estimation.likelihood.positions(
                    np.flatnonzero(holds)
                )
    return blocks


@dataclass(frozen=True)
class SplineEffects:
    """Odds ratios against a predictor's median, with Wald intervals, from a table of coefficients."""

    solution: Solution
    coefficients: pd.DataFrame
    covariance: np.ndarray
    X: pd.DataFrame
    weights: np.ndarray

    def contrasts(self) -> pd.DataFrame:
        """At a few centiles of each predictor."""
        return self._table({source: self._centiles(source, CONTRASTED_CENTILES) for source in self._sources})

    def curves(self) -> pd.DataFrame:
        """At round steps over most of each predictor's range."""
        ranges = {source: self._centiles(source, CURVE_CENTILES) for source in self._sources}
        return self._table(
            {source: round_steps(low, high, CURVE_STEPS) for source, (low, high) in ranges.items()}
        )

    @property
    def _sources(self) -> list[int]:
        return [source for source in self.solution.design.spline_knots if source in self.solution.terms]

    def _centiles(self, source: int, shares: tuple[float, ...]) -> np.ndarray:
        """Rounded to a hundredth or so of the spread, which a reader can quote."""
        numbers = self.X.iloc[:, source].to_numpy()
        known = ~np.isnan(numbers)
        centiles = np.quantile(numbers[known], shares, weights=self.weights[known], method="inverted_cdf")
        spread = np.ptp(self.solution.design.spline_knots[source])
        return rounded_centiles(centiles.round(2 - int(np.ceil(np.log10(spread / 2)))), numbers)

    def _table(self, points: dict[int, np.ndarray]) -> pd.DataFrame:
        names = ["outcome", "term", "value", "reference", "odds_ratio", "low", "high", "pvalue"]
        rows = [row for source, values in points.items() for row in self._rows(source, values)]
        return pd.DataFrame(rows, columns=names).set_index(["outcome", "term"])

    def _rows(self, source: int, values: np.ndarray) -> Iterator[tuple[object, ...]]:
        design, [reference] = self.solution.design, self._centiles(source, (0.5,))
        values = np.unique(values[values != reference])
        x = np.append(values, reference)
        terms = np.vstack([x, bend_terms(x[:, None], design.spline_knots[source][None])[0]]).T
        in_model = np.isin(np.flatnonzero(design.owners == source), self.solution.columns)
        contrasts, name = (terms[:-1] - terms[-1])[:, in_model], design.formula.names[source]
        table = self.coefficients.reset_index()
        for outcome, own in table[table["term"] == name].groupby("outcome", sort=False):
            estimates = contrasts @ own["B"].to_numpy()
            variances = np.einsum(
                "ij,jk,ik->i", contrasts, self.covariance[np.ix_(own.index, own.index)], contrasts
            )
            has_errors = own["SE"].notna().all() and self.solution.method != "ridge"
            errors = np.sqrt(variances) if has_errors else np.full(len(values), np.nan)
            # The fewest degrees of freedom among the spline's coefficients.
            df = own.filter(["cluster_df", "pooled_df"]).to_numpy().min(initial=np.inf)
            reach = stdtrit(df, 0.975) * errors
            with np.errstate(over="ignore"):
                ratios = np.exp([estimates, estimates - reach, estimates + reach])
            for row in zip(values, *ratios, 2 * stdtr(df, -np.abs(estimates) / errors), strict=True):
                yield outcome, name, row[0], reference, *row[1:]
