"""The odds ratios that a paper quotes: over round steps, along curves, and within interactions."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, product

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit

from statcmp.data.dataset import Dataset
from statcmp.data.ranges import round_steps, rounded_centiles
from statcmp.evaluation.logistic.coefficients import round_step
from statcmp.models.logistic.solution import Solution

RATIOS = ["odds_ratio", "low", "high"]
CONTRASTED_CENTILES, CURVE_CENTILES, QUARTILES = (0.1, 0.25, 0.75, 0.9), (0.025, 0.975), (0.25, 0.5, 0.75)
CURVE_STEPS = 40
MAX_CONDITIONS = 24  # combinations of the partners' values, for one predictor

type Values = dict[str, float]  # encoded values of one predictor, by their names in a table


@dataclass(frozen=True)
class OddsRatios:
    """A fit's odds ratios. One that is a single coefficient has its interval; the others have Wald's."""

    solution: Solution
    coefficients: pd.DataFrame
    covariance: np.ndarray
    dataset: Dataset
    weights: np.ndarray

    def table(self) -> pd.DataFrame:
        """Tabulate term, comparison, odds_ratio, low, high and pvalue, by outcome and column.

        A predictor in an interaction has its odds ratios at each of its partners' levels or quartiles.
        """
        names = self.solution.design.formula.names
        compound = [source for source in self._partners if source in self.solution.terms]
        is_plain = ~self.coefficients["term"].isin(["", *(names[source] for source in compound)])
        slopes = self.coefficients[is_plain & self.coefficients["step"].notna()]
        with np.errstate(over="ignore"):
            ratios = np.exp(slopes[["B", "B_low", "B_high"]].mul(slopes["step"], axis=0))
        comparisons = [
            "1 vs 0" if is_indicator(self.dataset, term) else _comparison(contrast, step)
            for term, contrast, step in zip(slopes["term"], slopes["contrast"], slopes["step"], strict=True)
        ]
        table = slopes[["term"]].assign(
            comparison=comparisons, **ratios.set_axis(RATIOS, axis=1), pvalue=slopes["pvalue"]
        )
        table = pd.concat([table, *(part for source in compound for part in self._by_condition(source))])
        outcomes = pd.Index(self.dataset.classes).get_indexer(table.index.get_level_values("outcome"))
        return table.iloc[np.lexsort([pd.Index(names).get_indexer(pd.Index(table["term"])), outcomes])]

    def along_splines(self, *, as_curves: bool = False) -> pd.DataFrame:
        """Tabulate each spline's odds ratios against its median: at a few centiles, or as a curve."""
        tables = [pd.DataFrame(columns=["outcome", "term", "value", "reference", *RATIOS, "pvalue"])]
        for source in filter(self.solution.terms.__contains__, self.solution.design.spline_knots):
            values, [median] = self._centiles(source, CONTRASTED_CENTILES), self._centiles(source, (0.5,))
            if as_curves:
                low, high = self._centiles(source, CURVE_CENTILES)
                values = round_steps(low, high, CURVE_STEPS)
            values = np.unique(values[values != median])
            table = self._ratios(source, values, median, {})
            tables.append(
                table.assign(value=np.resize(values, len(table)), reference=median)[tables[0].columns]
            )
        return pd.concat(tables[1:] or tables).set_index(["outcome", "term"])

    @cached_property
    def _partners(self) -> dict[int, list[int]]:
        """For each predictor with a spline or in a product, the other factors of its products."""
        design = self.solution.design
        products = [own for term in self.solution.terms if len(own := design.formula.terms[term]) > 1]
        sources = sorted({*design.spline_knots}.union(*products))
        return {
            at: sorted({other for own in products if at in own for other in own} - {at}) for at in sources
        }

    def _by_condition(self, source: int) -> Iterator[pd.DataFrame]:
        partners, (values, reference) = self._partners[source], self._comparisons(source)
        for condition in islice(product(*(self._conditions(at).items() for at in partners)), MAX_CONDITIONS):
            given = {at: value for at, (_, value) in zip(partners, condition, strict=True)}
            table = self._ratios(source, np.array(list(values.values())), reference, given)
            names = [", at ".join([name, *(text for text, _ in condition)]) for name in values]
            table.insert(2, "comparison", names * (len(self.dataset.classes) - 1))
            yield table.assign(column=table["term"]).set_index(["outcome", "column"])

    def _comparisons(self, source: int) -> tuple[Values, float]:
        """Return the values of a predictor that are compared, and the one that they are compared with."""
        design, column = self.solution.design, self.dataset.X.iloc[:, source]
        if source in design.references:
            reference, codes = design.references[source], self._levels(source)
            base = codes.pop(str(reference))
            return {f"{level} vs {reference}": code for level, code in codes.items()}, base
        if is_indicator(self.dataset, str(column.name)):
            return {"1 vs 0": 1}, 0
        terms = (design.formula.terms[term] for term in self.solution.terms)
        if source not in design.spline_knots and not any(term.count(source) > 1 for term in terms):
            step = round_step(column.dropna())
            return {_comparison("", step): step}, 0
        values, [median] = self._centiles(source, CONTRASTED_CENTILES), self._centiles(source, (0.5,))
        return {f"{value:,.12g} vs {median:,.12g}": value for value in values[values != median]}, median

    def _conditions(self, source: int) -> Values:
        column = self.dataset.X.iloc[:, source]
        label = self.dataset.label(str(column.name))
        if source in self.solution.design.references:
            return {f"{label} {level}": code for level, code in self._levels(source).items()}
        counts = column.value_counts().sort_index()
        is_code = len(counts) <= len(QUARTILES) and counts.min() > 1
        values = counts.index if is_code else self._centiles(source, QUARTILES)
        return {f"{label} {value:,.12g}": value for value in values}

    def _levels(self, source: int) -> Values:
        levels = self.solution.design.coding.columns.levels[source] or ()
        return {str(level): code for code, level in enumerate(levels)}

    def _centiles(self, source: int, shares: tuple[float, ...]) -> np.ndarray:
        """Return a predictor's centiles, rounded to about a hundredth of its spread for quoting."""
        numbers = self.dataset.X.iloc[:, source].to_numpy()
        known = ~np.isnan(numbers)
        centiles = np.quantile(numbers[known], shares, weights=self.weights[known], method="inverted_cdf")
        spread = np.ptp(self.solution.design.spline_knots.get(source, numbers[known]))
        return rounded_centiles(centiles.round(2 - int(np.ceil(np.log10(spread / 2)))), numbers)

    def _ratios(
        self, source: int, values: np.ndarray, reference: float, given: Mapping[int, float]
    ) -> pd.DataFrame:
        """Tabulate by outcome the odds at `values` over those at `reference`.

        The other predictors are as `given`, or else 0 or at their reference levels.
        """
        design = self.solution.design
        rows = np.zeros((len(values) + 1, self.dataset.X.shape[1]))
        references = {at: self._levels(at)[str(level)] for at, level in design.references.items()}
        for at, value in {**references, **given}.items():
            rows[:, at] = value
        rows[:, source] = np.append(values, reference)
        columns = design.raw_columns(rows)
        contrasts = columns[:-1] - columns[-1]
        # A spline does without an aliased term, but no other column's effect is known without it.
        aliased = np.setdiff1d(design.columns_of(self.solution.terms), self.solution.columns)
        contrasts[contrasts[:, [at for at in aliased if not design.has_spline(at)]].any(axis=1)] = np.nan
        tables = []
        for outcome, own in self.coefficients.reset_index().groupby("outcome", sort=False):
            kept = contrasts[:, self.solution.columns[-len(own) :]]  # a conditional fit has no constant
            is_used = np.nan_to_num(kept).any(axis=0)
            tables.append(self._wald(kept[:, is_used], own[is_used]).assign(outcome=outcome))
            tables[-1].loc[np.isnan(kept).any(axis=1), [*RATIOS, "pvalue"]] = np.nan
        return pd.concat(tables).assign(term=design.formula.names[source])[
            ["outcome", "term", *RATIOS, "pvalue"]
        ]

    def _wald(self, contrasts: np.ndarray, used: pd.DataFrame) -> pd.DataFrame:
        estimates, covariance = (
            contrasts @ used["B"].to_numpy(),
            self.covariance[np.ix_(used.index, used.index)],
        )
        errors = np.sqrt(np.einsum("ij,jk,ik->i", contrasts, covariance, contrasts))
        if used["SE"].hasnans or self.solution.method == "ridge":
            errors = np.full(len(contrasts), np.nan)
        df = used.filter(["cluster_df", "pooled_df"]).to_numpy().min(initial=np.inf)  # the fewest among them
        reach = stdtrit(df, 0.975) * errors
        with np.errstate(over="ignore", invalid="ignore"):
            ratios = np.exp(np.column_stack([estimates, estimates - reach, estimates + reach]))
            return pd.DataFrame(ratios, columns=RATIOS).assign(
                pvalue=2 * stdtr(df, -np.abs(estimates) / errors)
            )


def is_indicator(dataset: Dataset, term: str) -> bool:
    """Tell whether a term is a numeric predictor that holds only 0 and 1."""
    column = dataset.X.get(term)
    return column is not None and column.dtype.kind == "f" and bool(column.dropna().isin([0, 1]).all())


def _comparison(contrast: str, step: float) -> str:
    per = f"per {step:,.12g}"
    if not contrast:
        return per
    return contrast if step == 1 else f"{contrast}, {per}"
