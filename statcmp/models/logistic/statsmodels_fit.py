"""The maximum likelihood fit by statsmodels, and its result in the data's own units.

Importing this module imports statsmodels, which the workers that fit folds are spared.
"""

import warnings
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit
from statsmodels.base.model import LikelihoodModelResults
from statsmodels.base.wrapper import populate_wrapper
from statsmodels.discrete.discrete_model import MNLogit, MultinomialResults, MultinomialResultsWrapper
from statsmodels.genmod.families import Binomial
from statsmodels.genmod.generalized_linear_model import GLM, GLMResults, GLMResultsWrapper

from statcmp.models.logistic.likelihood import Likelihood

MAX_ITERATIONS = 25
TOLERANCE = 1e-9  # of a standardised coefficient
MAX_REPEATED_CELLS = 20_000_000
MAX_WORK_FROM_OWN_START = 500_000_000


@dataclass(frozen=True)
class StatsmodelsFit:
    """statsmodels' fit to standardised columns. On raw ones, such as seconds since 1970, it loses digits."""

    likelihood: Likelihood
    rows: np.ndarray  # those given to statsmodels; MNLogit takes no weights, so a row may repeat
    standardised: Any

    @property
    def beta(self) -> np.ndarray:
        return self.standardised.params.ravel(order="F")

    @property
    def covariance(self) -> np.ndarray:
        return self.standardised.normalized_cov_params

    def unstandardise(
        self,
        X: pd.DataFrame,
        outcome: pd.Series,
        params: np.ndarray,
        covariance: np.ndarray,
        df: np.ndarray | None,
    ) -> Any:
        """Return the result for the raw columns `X`. A robust covariance comes with a `df` by coefficient."""
        X, outcome, fit = X.iloc[self.rows], outcome.iloc[self.rows], self.standardised
        X.index = outcome.index = pd.RangeIndex(len(X))
        if self.likelihood.n_classes == 2:
            model = GLM(
                outcome.cat.codes.rename(outcome.name), X, Binomial(), **_glm_options(self.likelihood)
            )
        else:
            model = MNLogit(outcome, X, hasconst=True, check_rank=False)
        # statsmodels counts these from the rank of X, which comes out too low if its scales differ widely.
        model.df_model, model.df_resid = fit.df_model, fit.df_resid
        if self.likelihood.n_classes == 2:
            results = (GLMResults if df is None else AdjustedGLMResults)(model, params, covariance, 1.0)
            results.method, results.converged = fit.method, fit.converged
            results.mle_settings = fit.mle_settings
            results.fit_history = {key: fit.fit_history[key] for key in ("iteration", "deviance")}
            wrapper = GLMResultsWrapper if df is None else AdjustedGLMWrapper
        else:
            bare = LikelihoodModelResults(model, params.reshape(fit.params.shape, order="F"), covariance)
            bare.mle_retvals = {key: fit.mle_retvals[key] for key in ("iterations", "converged")}
            results = (MultinomialResults if df is None else AdjustedMultinomialResults)(model, bare)
            wrapper = MultinomialResultsWrapper if df is None else AdjustedMultinomialWrapper
        if df is not None:
            results.adjust(self.likelihood, df.reshape(results.params.shape, order="F"))
        return wrapper(results)


def fit_by_statsmodels(likelihood: Likelihood, maximum: np.ndarray) -> StatsmodelsFit | None:
    """Fit from statsmodels' own start, or return None where it cannot: MNLogit takes no fractional weights.

    Its steps are never halved, so an extreme row can throw it off. Then it starts again from `maximum`,
    which the check for separation found. On a large table, where each step takes seconds, it starts there.
    """
    rows, weights = np.arange(len(likelihood.y)), likelihood.weights
    if likelihood.n_classes > 2 and (weights != 1).any():
        if (weights % 1).any() or weights.sum() * likelihood.size > MAX_REPEATED_CELLS:
            return None
        rows = np.repeat(rows, weights.astype(np.intp))
    for start in (None, maximum) if likelihood.work < MAX_WORK_FROM_OWN_START else (maximum,):
        try:
            with warnings.catch_warnings(action="ignore"):  # of overflow and convergence, judged below
                fit = StatsmodelsFit(likelihood, rows, _fit(likelihood, rows, start))
        except np.linalg.LinAlgError, ValueError:
            continue
        if fit.covariance is not None and np.allclose(fit.beta, maximum, rtol=1e-6, atol=1e-6):
            return fit
    return None


def _fit(likelihood: Likelihood, rows: np.ndarray, start: np.ndarray | None) -> Any:
    if likelihood.n_classes > 2:
        model = MNLogit(likelihood.y[rows], likelihood.X[rows], hasconst=True, check_rank=False)
        return model.fit(start, maxiter=MAX_ITERATIONS, disp=False)
    model = GLM(likelihood.y, likelihood.X, Binomial(), **_glm_options(likelihood))
    # The covariance is that of the last step but one, so a test on the deviance would stop too soon.
    tolerances = {"tol_criterion": "params", "atol": TOLERANCE, "rtol": TOLERANCE}
    return model.fit(start, maxiter=MAX_ITERATIONS, **tolerances)


def _glm_options(likelihood: Likelihood) -> dict[str, Any]:
    return {"freq_weights": likelihood.weights, "hasconst": True}


class _Adjusted:
    """A mixin that gives each coefficient its own degrees of freedom. statsmodels has one for all."""

    params: np.ndarray
    bse: np.ndarray

    def adjust(self, likelihood: Likelihood, df: np.ndarray) -> None:
        self.coefficient_df, self.use_t = df, likelihood.clusters is not None
        self.cov_type = "copies" if likelihood.clusters is None else "cluster CR2"
        self.cov_kwds = {"description": "Standard errors allow for dependent rows."}
        if likelihood.clusters is not None:
            self.df_resid_inference = int(likelihood.clusters.max())  # for t_test and wald_test

    @property
    def pvalues(self) -> np.ndarray:
        return 2 * stdtr(self.coefficient_df, -np.abs(self.params / self.bse))

    def conf_int(self, alpha: float = 0.05) -> np.ndarray:
        """Return Student's intervals, on each coefficient's degrees of freedom."""
        margin = stdtrit(self.coefficient_df, 1 - alpha / 2) * self.bse
        return np.stack([(self.params - margin).T, (self.params + margin).T], axis=-1)


class AdjustedGLMResults(_Adjusted, GLMResults):
    pass


class AdjustedMultinomialResults(_Adjusted, MultinomialResults):
    pass


class AdjustedGLMWrapper(GLMResultsWrapper):
    pass


class AdjustedMultinomialWrapper(MultinomialResultsWrapper):
    pass


# statsmodels' wrappers put the columns' names on a result, and must be told each new class's methods.
populate_wrapper(AdjustedGLMWrapper, AdjustedGLMResults)
populate_wrapper(AdjustedMultinomialWrapper, AdjustedMultinomialResults)


def without_rows(results: Any) -> Any:
    """Return a copy of a result that holds no value of any row, but can still print its summary."""
    bare = deepcopy(results)
    if bare.model.exog is None:
        return bare
    with warnings.catch_warnings(action="ignore"):
        bare.summary()  # stores the statistics that need the rows
    bare.remove_data()
    cache = bare._results._cache
    cache.update({name: None for name, value in cache.items() if np.shape(value)[:1] == (results.nobs,)})
    bare.model.wendog = bare.model.data.orig_endog = bare.model.data.orig_exog = None
    bare.model.data._cache.pop("row_labels", None)
    return bare
