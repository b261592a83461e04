"""A logistic regression's coefficients, odds ratios and tests, for its terms and its splines."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Literal, Self

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit

from statcmp.data.dataset import Dataset
from statcmp.data.ranges import round_steps, rounded_centiles
from statcmp.evaluation.engine.progress import progress_bar
from statcmp.models.logistic.design import CONSTANT, ColumnFactor, DesignMatrix
from statcmp.models.logistic.estimation import Estimation
from statcmp.models.logistic.penalties import Firth
from statcmp.models.logistic.significance import ChiSquare, Profile, referred
from statcmp.models.logistic.solution import Solution
from statcmp.models.splines import bend_terms

Intervals = Literal["wald", "profile"]
Basis = Literal["wald", "profile", "penalised", "none"]
# Rows times coefficients squared. Beyond these, the refits of a profile would take minutes.
MAX_WORK_FOR_RESTARTS = 5_000_000
MAX_WORK_FOR_ALL_DIGITS = 50_000_000
MAX_PROFILED_IN_A_TERM = 50  # on a table beyond that work
WITHHELD = ChiSquare(np.nan, 0, np.nan)
OVERALL, NON_LINEAR = "overall", "non-linear"
CONTRASTED_CENTILES = (0.1, 0.25, 0.75, 0.9)
CURVE_CENTILES = (0.025, 0.975)
CURVE_STEPS = 40


@dataclass(frozen=True)
class Labels:
    terms: dict[str, str]  # age*race -> Age in years × Race
    columns: dict[str, str]  # age*race[white] -> Age in years × Race: white

    @classmethod
    def from_design(cls, dataset: Dataset, design: DesignMatrix) -> Self:
        predictors, formula = [dataset.label(name) for name in dataset.X], design.formula
        coded = [_of_part(predictors[part.source], part) for part in design.parts]
        terms = (" × ".join(predictors[position] for position in term) for term in formula.terms)
        columns = (" × ".join(coded[factor] for factor in factors) for factors in design.factors)
        return cls(
            dict(zip(formula.names, terms, strict=True)),
            dict(zip(design.names, columns, strict=True)) | {CONSTANT: "Constant"},
        )

    def __call__(self, name: str) -> str:
        """The label of a term or else of a column; any other name as it is."""
        return self.terms.get(name) or self.columns.get(name, name)


def _of_part(predictor: str, part: ColumnFactor) -> str:
    if part.level is not None:
        return f"{predictor}: {part.level}"
    return f"{predictor}: bend {part.bend}" if part.bend else predictor


def tabulated(tests: Iterable[tuple[str, ChiSquare]], name: str) -> pd.DataFrame:
    pairs = list(tests)
    index = pd.Index([label for label, _ in pairs], name=name)
    return pd.DataFrame([asdict(test) for _, test in pairs], index, list(asdict(WITHHELD)), float)


def with_odds_ratios(coefficients: pd.DataFrame) -> pd.DataFrame:
    """The constant's has no interval, and a part of a spline, which has no step, has none at all."""
    with np.errstate(over="ignore"):
        ratios = np.exp(coefficients[["B", "B_low", "B_high"]].to_numpy())
    ratios[coefficients["term"] == "", 1:] = ratios[coefficients["step"].isna()] = np.nan
    return coefficients.assign(odds_ratio=ratios[:, 0], low=ratios[:, 1], high=ratios[:, 2])


@dataclass(frozen=True)
class Inference:
    """The tests and intervals that a fit supports.

    Maximum likelihood has Wald tests, with Wald or profile intervals. Firth's fit has penalised
    likelihood-ratio tests and profile intervals. A ridge has neither. Rubin's rules pool Wald's alone.
    """

    estimation: Estimation
    intervals: Intervals
    is_pooled: bool = False

    @property
    def basis(self) -> Basis:
        method = self.estimation.solution.method
        if method == "ridge":
            return "none"
        return "penalised" if method == "firth" and not self.is_pooled else self.intervals

    @cached_property
    def profile(self) -> Profile:
        likelihood, beta = self.estimation.likelihood, self.estimation.solution.beta
        work = likelihood.work
        close = 1e-5 if work <= MAX_WORK_FOR_ALL_DIGITS else 0.02
        if self.basis != "penalised":
            return Profile(likelihood, beta, close=close)
        return Profile(
            Firth.from_likelihood(likelihood), beta, restart=work <= MAX_WORK_FOR_RESTARTS, close=close
        )

    @cached_property
    def unprofiled(self) -> np.ndarray:
        """Marks the coefficients of a term with so many that their own refits would take up to hours."""
        solution, likelihood = self.estimation.solution, self.estimation.likelihood
        owners = np.resize(solution.design.owners[solution.columns] + 1, likelihood.size)
        is_costly = self.basis in ("profile", "penalised") and likelihood.work > MAX_WORK_FOR_ALL_DIGITS
        return is_costly & (np.bincount(owners)[owners] > MAX_PROFILED_IN_A_TERM) & (owners > 0)

    def test(self, block: np.ndarray) -> ChiSquare:
        uncertainty = self.estimation.uncertainty
        if self.basis == "none" or not len(block):
            return WITHHELD
        if self.estimation.untestable[block].any():
            return ChiSquare(np.nan, len(block), np.nan)
        if self.basis != "penalised":
            return uncertainty.wald_test(block)
        statistic = self.profile.statistic(block) / uncertainty.design_effect(block)
        return referred(statistic, len(block), uncertainty.block_df(block))

    def coefficients(self, dataset: Dataset, null_deviance: float, progress: bool) -> pd.DataFrame:
        """A row per coefficient, in the order of the estimator's `params_` and in the data's own units."""
        solution = self.estimation.solution
        columns = pd.DataFrame(_describe_columns(self.estimation, dataset.X)).set_index("column")
        table = pd.concat(dict.fromkeys(dataset.classes[1:], columns), names=["outcome"])
        table["B"] = solution.in_own_units(solution.beta)
        table["SE"] = np.nan if solution.separated else np.sqrt(self.estimation.own_covariance.diagonal())
        rows = []
        with progress_bar(len(table), "Intervals", "coefficient", show=progress) as bar:
            for position, (b, error) in enumerate(zip(table["B"], table["SE"], strict=True)):
                rows.append(self._row(position, b, error))
                bar.update()
        table = table.assign(**pd.DataFrame(rows).to_dict("list"))
        if self.estimation.likelihood.clusters is not None:
            table["cluster_df"] = self.estimation.cluster_df
        table = with_odds_ratios(table)
        table["R"] = np.sign(table["B"]) * self._partial_correlation(table, null_deviance)
        table.loc[(table["term"] == "") | table["step"].isna(), "R"] = np.nan
        return table

    def terms(self, null_deviance: float) -> pd.DataFrame:
        """One test per term, over all its coefficients."""
        solution = self.estimation.solution
        tests = (self._test_of(tuple(self.estimation.block(term))) for term in solution.terms)
        table = tabulated(zip(solution.term_names, tests, strict=True), "term")
        return table.assign(R=self._partial_correlation(table, null_deviance))

    def tests(self, blocks: Mapping[tuple[str, str], np.ndarray], names: list[str]) -> pd.DataFrame:
        """One test for each block of coefficients."""
        tests = [asdict(self._test_of(tuple(block))) for block in blocks.values()]
        return pd.DataFrame(
            tests, pd.MultiIndex.from_tuples(blocks, names=names), list(asdict(WITHHELD)), float
        )

    @cached_property
    def _tests(self) -> dict[tuple[int, ...], ChiSquare]:
        return {}

    def _test_of(self, block: tuple[int, ...]) -> ChiSquare:
        """A term of one column shares its coefficient's test, which may have needed a refit."""
        if block not in self._tests:
            self._tests[block] = self.test(np.array(block, dtype=np.intp))
        return self._tests[block]

    def _row(self, position: int, b: float, error: float) -> dict[str, float]:
        solution, likelihood = self.estimation.solution, self.estimation.likelihood
        column, cluster_df = (
            solution.columns[position % likelihood.width],
            self.estimation.cluster_df[position],
        )
        quantile, low, high = stdtrit(cluster_df, 0.975), np.nan, np.nan
        is_unprofiled = self.unprofiled[position]
        if is_unprofiled and self.basis == "penalised":
            test = WITHHELD
        elif column != 0:
            test = self._test_of((position,))
        elif self.basis in ("wald", "profile"):
            test = referred((b / error) ** 2, 1, cluster_df)
        else:
            test = WITHHELD
        if self.basis == "wald":
            low, high = b - quantile * error, b + quantile * error
        elif (
            self.basis != "none"
            and column != 0
            and not (is_unprofiled or self.estimation.untestable[position])
        ):
            cutoff = quantile**2 * self.estimation.uncertainty.design_effect(np.array([position]))
            low, high = np.array(self.profile.interval(position, cutoff)) / solution.design.scale[column]
        return asdict(test) | {"B_low": low, "B_high": high}

    def _partial_correlation(self, tests: pd.DataFrame, null_deviance: float) -> pd.Series:
        """√((Wald − 2 df) / D₀), or 0 if that is negative: the R of SPSS's older output."""
        is_defined = self.basis in ("wald", "profile") and self.estimation.likelihood.is_independent
        excess = (tests["statistic"] - 2 * tests["df"]).clip(lower=0)
        return np.sqrt(excess / null_deviance) * (1 if is_defined else np.nan)


def _describe_columns(estimation: Estimation, X: pd.DataFrame) -> Iterator[dict[str, object]]:
    """Each column's term, its comparison in words, and a round step for which to draw its odds ratio."""
    design = estimation.solution.design
    steps = {source: _round_step(X.iloc[:, source].dropna()) for source in design.coding.numeric}
    for column in estimation.solution.columns:
        parts = [design.parts[factor] for factor in design.factors[column]]
        step = np.prod([steps[part.source] for part in parts if part.level is None])
        yield {
            "column": design.names[column],
            "term": design.formula.names[design.owners[column]] if column else "",
            "contrast": ", ".join(filter(None, (_contrast(design, part) for part in parts))),
            "step": np.nan if design.has_spline(column) else float(step),
        }


def _contrast(design: DesignMatrix, part: ColumnFactor) -> str:
    if part.level is not None:
        return f"{part.level} vs {design.references[part.source]}"
    if part.source not in design.spline_knots:
        return ""
    return f"bend {part.bend}" if part.bend else "line"


def _round_step(numbers: pd.Series) -> float:
    """The largest power of ten within two standard deviations; at least 1 for whole numbers."""
    step = float(10.0 ** np.floor(np.log10(2 * numbers.std())))
    return max(step, 1.0) if (numbers % 1 == 0).all() else step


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
