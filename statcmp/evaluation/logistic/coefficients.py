"""Coefficients, odds ratios and a test for each term."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from statcmp.data.dataset import Dataset
from statcmp.evaluation.engine.progress import progress_bar
from statcmp.models.logistic.design import Design, Part
from statcmp.models.logistic.estimation import Estimation
from statcmp.models.logistic.penalties import Firth
from statcmp.models.logistic.profile import Profile
from statcmp.models.logistic.significance import ChiSquare, referred

Intervals = Literal["wald", "profile"]
Basis = Literal["wald", "profile", "penalised", "none"]

# Rows times coefficients squared. Beyond these, the refits of a profile would take minutes.
MOST_WORK_FOR_RESTARTS = 5_000_000
MOST_WORK_FOR_ALL_DIGITS = 50_000_000
MOST_PROFILED_IN_A_TERM = 50  # on a table beyond that work
WITHHELD = ChiSquare(np.nan, 0, np.nan)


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
        close = 1e-5 if work <= MOST_WORK_FOR_ALL_DIGITS else 0.02
        if self.basis != "penalised":
            return Profile(likelihood, beta, close=close)
        return Profile(Firth.of(likelihood), beta, restart=work <= MOST_WORK_FOR_RESTARTS, close=close)

    @cached_property
    def unprofiled(self) -> np.ndarray:
        """Marks the coefficients of a term with so many that their own refits would take up to hours."""
        solution, likelihood = self.estimation.solution, self.estimation.likelihood
        owners = np.resize(solution.design.owners[solution.columns] + 1, likelihood.size)
        is_costly = self.basis in ("profile", "penalised") and likelihood.work > MOST_WORK_FOR_ALL_DIGITS
        return is_costly & (np.bincount(owners)[owners] > MOST_PROFILED_IN_A_TERM) & (owners > 0)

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


def _contrast(design: Design, part: Part) -> str:
    if part.level is not None:
        return f"{part.level} vs {design.references[part.source]}"
    if part.source not in design.spline_knots:
        return ""
    return f"bend {part.bend}" if part.bend else "line"


def _round_step(numbers: pd.Series) -> float:
    """The largest power of ten within two standard deviations; at least 1 for whole numbers."""
    step = float(10.0 ** np.floor(np.log10(2 * numbers.std())))
    return max(step, 1.0) if (numbers % 1 == 0).all() else step
