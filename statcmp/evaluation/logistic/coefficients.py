"""A logistic regression's coefficients, odds ratios and tests, for its terms, splines and interactions."""

from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, field
from functools import cache, cached_property
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from statcmp.data.dataset import Dataset
from statcmp.evaluation.engine.progress import progress_bar
from statcmp.models.logistic.design import CONSTANT, ColumnFactor, DesignMatrix
from statcmp.models.logistic.estimation import Estimation
from statcmp.models.logistic.penalties import Firth
from statcmp.models.logistic.significance import ChiSquare, Profile, wald_test_from_statistic

Intervals = Literal["wald", "profile"]
Basis = Literal["wald", "profile", "penalised", "none"]
# Rows times coefficients squared. Beyond these, the refits of a profile would take minutes.
MAX_WORK_FOR_RESTARTS = 5_000_000
MAX_WORK_FOR_ALL_DIGITS = 50_000_000
MAX_PROFILED_IN_A_TERM = 50  # on a table beyond MAX_WORK_FOR_ALL_DIGITS
WITHHELD = ChiSquare(np.nan, 0, np.nan)
OVERALL, NON_LINEAR = "overall", "non-linear"


@dataclass(frozen=True)
class Labels:
    """The display labels of a model's terms and of its design matrix's columns."""

    terms: dict[str, str]  # age*race -> Age in years × Race
    columns: dict[str, str]  # age*race[white] -> Age in years × Race: white

    @classmethod
    def from_design(cls, dataset: Dataset, design: DesignMatrix) -> Self:
        predictors, formula = [dataset.label(name) for name in dataset.X], design.formula
        coded = [_factor_label(predictors[part.source], part) for part in design.parts]
        terms = (" × ".join(predictors[position] for position in term) for term in formula.terms)
        columns = (" × ".join(coded[factor] for factor in factors) for factors in design.factors)
        return cls(
            dict(zip(formula.names, terms, strict=True)),
            dict(zip(design.names, columns, strict=True)) | {CONSTANT: "Constant"},
        )

    def __call__(self, name: str) -> str:
        """Return the label of a term or else of a column, and any other name as it is."""
        return self.terms.get(name) or self.columns.get(name, name)


def _factor_label(predictor: str, part: ColumnFactor) -> str:
    if part.level is not None:
        return f"{predictor}: {part.level}"
    return f"{predictor}: non-linear {part.nonlinear}" if part.nonlinear else predictor


def chi_square_frame(tests: Iterable[tuple[Any, ChiSquare]], *names: str) -> pd.DataFrame:
    """Tabulate pairs of a key and a test. With several `names` for the index, a key is a tuple."""
    pairs = list(tests)
    keys = [key for key, _ in pairs]
    index = pd.MultiIndex.from_tuples(keys, names=names) if len(names) > 1 else pd.Index(keys, name=names[0])
    return pd.DataFrame([asdict(test) for _, test in pairs], index, list(asdict(WITHHELD)), float)


def with_odds_ratios(coefficients: pd.DataFrame) -> pd.DataFrame:
    """Add exp(B) and its interval. The constant gets no interval, and a spline's column no odds ratio."""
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
    _known_tests: dict[tuple[int, ...], ChiSquare] = field(default_factory=dict, init=False, repr=False)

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
            return Profile(likelihood, beta, tol=close)
        penalised = Firth.from_likelihood(likelihood)
        return Profile(penalised, beta, restart=work <= MAX_WORK_FOR_RESTARTS, tol=close)

    @cached_property
    def unprofiled(self) -> np.ndarray:
        """A mask of the coefficients whose term has so many that profiling each could take hours."""
        solution, likelihood = self.estimation.solution, self.estimation.likelihood
        owners = np.resize(solution.design.term_of_column[solution.columns] + 1, likelihood.size)
        is_costly = self.basis in ("profile", "penalised") and likelihood.work > MAX_WORK_FOR_ALL_DIGITS
        return is_costly & (np.bincount(owners)[owners] > MAX_PROFILED_IN_A_TERM) & (owners > 0)

    def test(self, block: np.ndarray) -> ChiSquare:
        """Test that the coefficients at these positions are all zero."""
        # A term of one column shares its coefficient's test, which may have needed a refit.
        if (key := tuple(block)) not in self._known_tests:
            self._known_tests[key] = self._test(block)
        return self._known_tests[key]

    def _test(self, block: np.ndarray) -> ChiSquare:
        uncertainty = self.estimation.uncertainty
        if self.basis == "none" or not len(block):
            return WITHHELD
        if self.estimation.untestable[block].any():
            return ChiSquare(np.nan, len(block), np.nan)
        if self.basis != "penalised":
            return uncertainty.wald_test(block)
        statistic = self.profile.statistic(block) / uncertainty.design_effect(block)
        return wald_test_from_statistic(statistic, len(block), uncertainty.block_df(block))

    def coefficients(self, dataset: Dataset, null_deviance: float, progress: bool) -> pd.DataFrame:
        """Tabulate the coefficients, in the order of the estimator's `params_` and in the data's units."""
        solution = self.estimation.solution
        columns = pd.DataFrame(_describe_columns(self.estimation, dataset.X)).set_index("column")
        table = pd.concat(dict.fromkeys(dataset.classes[1:], columns), names=["outcome"])
        table["B"] = solution.unstandardise(solution.beta)
        table["SE"] = np.nan if solution.separated else np.sqrt(self.estimation.raw_covariance.diagonal())
        rows = []
        with progress_bar(len(table), "Intervals", "coefficient", show=progress) as bar:
            for position, (b, error) in enumerate(zip(table["B"], table["SE"], strict=True)):
                rows.append(self._test_and_interval(position, b, error))
                bar.update()
        table = table.assign(**pd.DataFrame(rows).to_dict("list"))
        if self.estimation.likelihood.clusters is not None:
            table["cluster_df"] = self.estimation.cluster_df
        table = with_odds_ratios(table)
        table["R"] = np.sign(table["B"]) * self._partial_correlation(table, null_deviance)
        table.loc[(table["term"] == "") | table["step"].isna(), "R"] = np.nan
        return table

    def terms(self, null_deviance: float) -> pd.DataFrame:
        """Test each term, over all its coefficients."""
        solution = self.estimation.solution
        tests = (self.test(self.estimation.block(term)) for term in solution.terms)
        table = chi_square_frame(zip(solution.term_names, tests, strict=True), "term")
        return table.assign(R=self._partial_correlation(table, null_deviance))

    def spline_tests(self) -> pd.DataFrame:
        """Test each spline for any association, and for non-linearity."""
        blocks = spline_blocks(self.estimation)
        return chi_square_frame(((key, self.test(block)) for key, block in blocks.items()), "term", "test")

    def joint_tests(self) -> pd.DataFrame:
        """Test each predictor that is in a product, together with its products."""
        blocks = joint_blocks(self.estimation)
        return chi_square_frame(((name, self.test(block)) for name, block in blocks.items()), "term")

    def _test_and_interval(self, position: int, b: float, error: float) -> dict[str, float]:
        estimation, block = self.estimation, np.array([position])
        column = estimation.solution.columns[position % estimation.likelihood.width]
        is_constant, is_unprofiled = column == 0, self.unprofiled[position]
        df = estimation.cluster_df[position]
        test, quantile, low, high = WITHHELD, stdtrit(df, 0.975), np.nan, np.nan
        if is_constant and self.basis in ("wald", "profile"):
            test = wald_test_from_statistic((b / error) ** 2, 1, df)
        elif not is_constant and not (is_unprofiled and self.basis == "penalised"):
            test = self.test(block)
        if self.basis == "wald":
            low, high = b - quantile * error, b + quantile * error
        elif not (self.basis == "none" or is_constant or is_unprofiled or estimation.untestable[position]):
            limits = self.profile.interval(
                position, quantile**2 * estimation.uncertainty.design_effect(block)
            )
            low, high = np.array(limits) / estimation.solution.design.scale[column]
        return asdict(test) | {"B_low": low, "B_high": high}

    def _partial_correlation(self, tests: pd.DataFrame, null_deviance: float) -> pd.Series:
        """Return the R of SPSS's older output: √((Wald − 2 df) / D₀), or 0 if Wald is below 2 df."""
        is_defined = self.basis in ("wald", "profile") and self.estimation.likelihood.is_independent
        excess = (tests["statistic"] - 2 * tests["df"]).clip(lower=0)
        return np.sqrt(excess / null_deviance) * (1 if is_defined else np.nan)


def _describe_columns(estimation: Estimation, X: pd.DataFrame) -> Iterator[dict[str, object]]:
    """Yield each column's term, its comparison in words, and a round step for its odds ratio."""
    design = estimation.solution.design
    step_of = cache(lambda source: round_step(X.iloc[:, source].dropna()))
    for column in estimation.solution.columns:
        parts = [design.parts[factor] for factor in design.factors[column]]
        step = np.prod([step_of(part.source) for part in parts if part.level is None])
        yield {
            "column": design.names[column],
            "term": design.formula.names[design.term_of_column[column]] if column else "",
            "contrast": ", ".join(filter(None, (_contrast(design, part) for part in parts))),
            "step": np.nan if design.has_spline(column) else float(step),
        }


def _contrast(design: DesignMatrix, part: ColumnFactor) -> str:
    if part.level is not None:
        return f"{part.level} vs {design.references[part.source]}"
    if part.source not in design.spline_knots:
        return ""
    return f"non-linear {part.nonlinear}" if part.nonlinear else "linear"


def round_step(numbers: pd.Series) -> float:
    """Return the largest power of ten within two standard deviations, and at least 1 for whole numbers."""
    step = float(10.0 ** np.floor(np.log10(2 * numbers.std())))
    return max(step, 1.0) if (numbers % 1 == 0).all() else step


def joint_blocks(estimation: Estimation) -> dict[str, np.ndarray]:
    """Return, for each predictor that is in a product, the positions of all coefficients that involve it."""
    formula = estimation.solution.design.formula
    terms = {term: formula.terms[term] for term in estimation.solution.terms}
    return {
        formula.names[source]: np.concatenate(
            [estimation.block(term) for term, own in terms.items() if source in own]
        )
        for source in sorted({source for own in terms.values() if len(own) > 1 for source in own})
    }


def spline_blocks(estimation: Estimation) -> dict[tuple[str, str], np.ndarray]:
    """Return the positions of all of each spline's coefficients, and of its non-linear ones.

    As in R's rms, both include the spline's interactions.
    """
    solution, blocks = estimation.solution, {}
    design = solution.design
    parts = [[design.parts[factor] for factor in design.factors[column]] for column in solution.columns]
    for source in design.spline_knots:
        for test, first_term in ((OVERALL, 0), (NON_LINEAR, 1)):
            holds = [
                any(part.source == source and part.nonlinear >= first_term for part in own) for own in parts
            ]
            if any(holds):
                name = design.formula.names[source]
                blocks[name, test] = estimation.likelihood.positions(np.flatnonzero(holds))
    return blocks
