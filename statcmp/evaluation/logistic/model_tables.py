"""The tables of a logistic model as a whole: fit, omnibus and score tests, collinearity and influence."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from itertools import islice

import numpy as np
import pandas as pd
from scipy.special import chdtrc, xlogy

from statcmp.evaluation.logistic.cases import Cases
from statcmp.evaluation.logistic.coefficients import WITHHELD, Inference, chi_square_frame
from statcmp.evaluation.new_cases import prediction_columns
from statcmp.models.logistic import IRLSLogisticRegression
from statcmp.models.logistic.estimation import Estimation
from statcmp.models.logistic.likelihood import chunks, probabilities
from statcmp.models.logistic.selection import Removal, Submodel
from statcmp.models.logistic.significance import WaldInference, pseudo_inverse
from statcmp.stats.calibration import HosmerLemeshow, hosmer_lemeshow
from statcmp.stats.newton import ascend
from statcmp.stats.scoring import predicted_classes

SPSS_MAX_ITERATIONS = 20
SPSS_SMALLEST_CHANGE = 0.001
OVERALL = "Overall statistics"
MAX_DFBETA_CELLS = 2_000_000


@dataclass(frozen=True)
class ModelTables:
    """The tables that set the final model beside the constant-only one and those in between."""

    estimation: Estimation

    @cached_property
    def null(self) -> Submodel:
        return self.estimation.submodels.fit(())

    @cached_property
    def final(self) -> Submodel:
        steps = self.estimation.steps
        return steps[-1].model if steps else self.estimation.submodels.fit(self.estimation.solution.terms)

    @property
    def null_deviance(self) -> float:
        return -2 * self.null.log_likelihood

    def summary(self) -> pd.Series:
        """Return SPSS's "Model Summary", with McFadden's R², AIC and BIC."""
        likelihood, beta = self.estimation.likelihood, self.estimation.solution.beta
        deviance = -2 * likelihood.value_and_gradient(beta)[0]
        return pd.Series(
            {
                "null_minus_2ll": self.null_deviance,
                **self._fit_measures(deviance),
                "mcfadden": 1 - deviance / self.null_deviance,
                "aic": deviance + 2 * len(beta),
                "bic": deviance + np.log(likelihood.weights.sum()) * len(beta),
            }
        )

    def omnibus(self, inference: Inference, keep: Iterable[int]) -> pd.DataFrame:
        """Test the final model against the previous step, the terms in `keep`, and the constant alone."""
        submodels, steps = self.estimation.submodels, self.estimation.steps
        tests = {}
        if len(steps) > 1:
            smaller, larger = sorted((steps[-2].model, steps[-1].model), key=lambda model: len(model.terms))
            tests["Step"] = submodels.nested_test(smaller, larger)
        bases = {"Block": submodels.fit(keep)} if keep else {}
        for name, base in (bases | {"Model": self.null}).items():
            added = [self.estimation.block(term) for term in self.final.terms if term not in base.terms]
            if added and inference.basis == "penalised" and submodels.likelihood.clusters is None:
                tests[name] = inference.test(np.concatenate(added))
            else:
                tests[name] = submodels.nested_test(base, self.final)
        return chi_square_frame(tests.items(), "test")

    def null_equation(self, classes: tuple[str, ...]) -> pd.DataFrame:
        """Tabulate each outcome's log odds in the constant-only model, with its Wald test."""
        whole = self.estimation.submodels.likelihood
        likelihood, beta = whole.on(self.null.columns), self.null.beta[whole.positions(self.null.columns)]
        uncertainty = WaldInference(likelihood, beta, pseudo_inverse(likelihood.information(beta)))
        tests = (uncertainty.wald_test(np.array([at])) for at in range(len(beta)))
        table = chi_square_frame(zip(classes[1:], tests, strict=True), "outcome")
        table = table.assign(B=beta, SE=np.sqrt(uncertainty.covariance.diagonal()), odds=np.exp(beta))
        return table[["B", "SE", "statistic", "df", "pvalue", "odds"]]

    def left_out(self, model: Submodel) -> pd.DataFrame:
        """Return SPSS's "Variables not in the Equation": score tests by term, by column and overall."""
        submodels, design = self.estimation.submodels, self.estimation.solution.design
        outside = [term for term in range(len(design.formula.terms)) if term not in model.terms]
        if not outside or model.log_likelihood == 0:
            return chi_square_frame([], "term")
        test, rows = submodels.score_tests(model), []
        for term in outside:
            block = submodels.added(model, [term])
            rows.append((design.formula.names[term], test(block)))
            if submodels.likelihood.n_classes == 2 and len(block) > 1:
                rows += [(design.names[column], test(np.array([column]))) for column in block]
        return chi_square_frame([*rows, (OVERALL, test(submodels.added(model, outside)))], "term")

    def if_removed(self, removal: Removal) -> pd.DataFrame:
        """Return SPSS's "Model if Term Removed", which is also its multinomial "Likelihood Ratio Tests"."""
        tests = self.estimation.submodels.removal_tests(self.final, self.final.terms, removal)
        return chi_square_frame(zip(self.estimation.solution.term_names, tests.values(), strict=True), "term")

    def steps(self, threshold: float) -> pd.DataFrame:
        """Tabulate each model on the selection path, with the test that decided its step."""
        likelihood = self.estimation.submodels.likelihood
        names = self.estimation.solution.design.formula.names
        rows = []
        for step in self.estimation.steps:
            risks = probabilities(likelihood.X, step.model.beta)
            is_right = predicted_classes(risks, threshold) == likelihood.y
            row = {
                "action": step.action,
                "term": "" if step.term is None else names[step.term],
                **asdict(step.test or WITHHELD),
                **self._fit_measures(-2 * step.model.log_likelihood),
                "correct": np.average(is_right, weights=likelihood.weights),
                "separated": step.model.separated,
            }
            if likelihood.n_classes == 2 and likelihood.is_independent:
                test = hosmer_lemeshow(likelihood.y, risks[:, 1], weights=likelihood.weights)
                row |= {"hosmer_lemeshow": test.statistic, "hosmer_lemeshow_p": test.pvalue}
            rows.append(row)
        return pd.DataFrame(rows).rename_axis("step")

    def iterations(self, names: pd.Index) -> pd.DataFrame:
        """Return SPSS's iteration history: from zero until no coefficient moves by 0.001, at most 20."""
        likelihood, solution = self.estimation.likelihood, self.estimation.solution
        previous, rows = np.zeros(likelihood.size), []
        for point, _ in islice(ascend(likelihood, previous), 1, SPSS_MAX_ITERATIONS + 1):
            beta = solution.unstandardise(point.beta)
            rows.append([-2 * point.value, *beta])
            if np.abs(beta - previous).max() < SPSS_SMALLEST_CHANGE:
                break
            previous = beta
        return pd.DataFrame(rows, pd.RangeIndex(1, len(rows) + 1, name="iteration"), ["minus_2ll", *names])

    def goodness_of_fit(self, fitted: np.ndarray) -> pd.DataFrame:
        """Return Pearson's and the deviance χ² over the distinct predictor patterns ("populations")."""
        likelihood = self.estimation.likelihood
        _, first, population = np.unique(likelihood.X, axis=0, return_index=True, return_inverse=True)
        observed = np.zeros((len(first), likelihood.n_classes))
        np.add.at(observed, (population, likelihood.y), likelihood.weights)
        sizes, risks = observed.sum(axis=1, keepdims=True), fitted[first]
        expected = (sizes * risks).clip(min=1e-300)
        pearson = ((observed - expected) ** 2 / expected).sum()
        deviance = 2 * xlogy(observed, observed / expected).sum()
        statistics = np.maximum([pearson, deviance], 0)
        df = observed[:, 1:].size - likelihood.size
        # Cochran's rule for when the χ² approximation holds.
        is_testable = df > 0 and likelihood.is_independent and np.mean(expected < 5) <= 0.2
        pvalues = chdtrc(df, statistics) if is_testable else np.nan
        table = {"statistic": statistics, "df": df, "pvalue": pvalues}
        return pd.DataFrame(table, pd.Index(["Pearson", "Deviance"], name="test"))

    def _fit_measures(self, deviance: float) -> dict[str, float]:
        """Return Cox and Snell's R², 1 − exp(−(D₀ − D) / n), and that over its maximum (Nagelkerke's)."""
        n = self.estimation.likelihood.weights.sum()
        cox_snell = -np.expm1((deviance - self.null_deviance) / n)
        nagelkerke = cox_snell / -np.expm1(-self.null_deviance / n)
        return {"minus_2ll": deviance, "cox_snell": cox_snell, "nagelkerke": nagelkerke}


@dataclass(frozen=True)
class SignificanceTables:
    """The tables whose figures depend on whether the rows count as independent."""

    coefficients: pd.DataFrame  # index: outcome, column
    covariance: np.ndarray  # of the coefficients, in their order
    terms: pd.DataFrame
    spline_tests: pd.DataFrame  # index: term, test
    joint_tests: pd.DataFrame
    if_removed: pd.DataFrame | None
    omnibus: pd.DataFrame
    null_equation: pd.DataFrame
    null_scores: pd.DataFrame  # of adding each term to the constant
    left_out: pd.DataFrame  # of adding each term that selection left out
    hosmer_lemeshow: HosmerLemeshow | None
    goodness_of_fit: pd.DataFrame | None

    @staticmethod
    def from_inference(
        inference: Inference, cases: Cases, model: IRLSLogisticRegression, fitted: np.ndarray, progress: bool
    ) -> SignificanceTables:
        estimation, dataset = inference.estimation, cases.dataset
        tables, is_stepwise = ModelTables(estimation), bool(estimation.steps)
        wald_says_all = dataset.is_binary and inference.basis not in ("profile", "none")
        has_removal_tests = not wald_says_all or (is_stepwise and model.removal != "wald")
        removal, fit_test = model.removal if is_stepwise else "lr", None
        if dataset.is_binary:
            fit_test = hosmer_lemeshow(dataset.y, fitted[:, 1], weights=cases.weights)
            if not estimation.likelihood.is_independent:
                fit_test = replace(fit_test, pvalue=np.nan)
        return SignificanceTables(
            coefficients=inference.coefficients(dataset, tables.null_deviance, progress),
            covariance=estimation.raw_covariance,
            terms=inference.terms(tables.null_deviance),
            spline_tests=inference.spline_tests(),
            joint_tests=inference.joint_tests(),
            if_removed=tables.if_removed(removal) if has_removal_tests else None,
            omnibus=tables.omnibus(inference, set(map(estimation.solution.design.formula.find, model.keep))),
            null_equation=tables.null_equation(dataset.classes),
            null_scores=tables.left_out(tables.null),
            left_out=tables.left_out(tables.final),
            hosmer_lemeshow=fit_test,
            goodness_of_fit=None if cases.counted_in is None else tables.goodness_of_fit(fitted),
        )


def collinearity(estimation: Estimation) -> pd.DataFrame:
    """Return each term's generalised variance inflation factor (Fox and Monette 1992).

    For a term's block b of the columns' correlations R it is det R_bb · det (R⁻¹)_bb, which for one
    column is 1 / (1 − R²). `per_df`, its df-th root, is comparable across terms.
    """
    solution = estimation.solution
    columns = solution.columns[1:]
    moments = estimation.submodels.moments
    correlations = moments[np.ix_(columns, columns)] - np.outer(moments[0, columns], moments[0, columns])
    precision, rows = np.linalg.inv(correlations), {}
    for term, name in zip(solution.terms, solution.term_names, strict=True):
        if len(block := np.flatnonzero(solution.design.term_of_column[columns] == term)):
            log_vif = sum(np.linalg.slogdet(m[np.ix_(block, block)])[1] for m in (correlations, precision))
            rows[name] = (np.exp(log_vif), len(block), np.exp(log_vif / len(block)))
    return pd.DataFrame(rows.values(), pd.Index(list(rows), name="term"), ["vif", "df", "per_df"])


def casewise(cases: Cases, estimation: Estimation, fitted: np.ndarray, threshold: float) -> pd.DataFrame:
    """Tabulate each row's observed and predicted class and probabilities and, for two classes, influence."""
    dataset = cases.dataset
    counts = {} if cases.counted_in is None else {"cases": cases.weights}
    observed = pd.Categorical.from_codes(dataset.y, dataset.classes)
    table = pd.DataFrame({"row": dataset.rows, **counts, "observed": observed})
    table = table.join(prediction_columns(fitted, dataset.classes, threshold))
    return table.join(_influence(estimation)) if dataset.is_binary else table


def _influence(estimation: Estimation) -> pd.DataFrame:
    """Return the residuals and measures of influence that SPSS saves, each for one case of its row.

    With e = y − π, v = π(1 − π) and covariance C: leverage h = v·xᵀCx, Cook = (e²/v)·h / (1 − h), and
    DFBETA = Cx·e / (1 − h) (Pregibon 1981), which a very large table goes without.
    """
    likelihood, solution = estimation.likelihood, estimation.solution
    X, model_based = likelihood.X, estimation.model_based
    _, residuals, variances = likelihood.binomial(solution.beta)
    spans = [np.einsum("ij,ij->i", X[rows] @ model_based, X[rows]) for rows in chunks(*X.shape)]
    leverages = np.minimum(variances * np.concatenate(spans), 1)
    margins = likelihood.margins(solution.beta)
    deviances = likelihood.signs * np.sqrt(2 * np.logaddexp(0, -margins))
    # A case alone in its level has leverage 1, and so no defined influence.
    unexplained = np.where(leverages < 1 - 1e-8, 1 - leverages, np.nan)
    with np.errstate(over="ignore", invalid="ignore"):
        odds_against = np.exp(-margins)
        values = {
            "residual": residuals,
            "logit_residual": likelihood.signs * (1 + odds_against),
            "standardized_residual": likelihood.signs * np.sqrt(odds_against),
            "deviance_residual": deviances,
            "studentized_residual": deviances / np.sqrt(unexplained),
            "leverage": leverages,
            "cook": odds_against * leverages / unexplained,
        }
    if X.size <= MAX_DFBETA_CELLS:
        changes = solution.unstandardise(model_based @ X.T) * (residuals / unexplained)
        names = (f"dfbeta_{solution.design.names[column]}" for column in solution.columns)
        values |= dict(zip(names, changes, strict=True))
    return pd.DataFrame(values)
