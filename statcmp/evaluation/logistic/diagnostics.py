"""Collinearity among the terms, and each case's residuals and influence."""

import numpy as np
import pandas as pd

from statcmp.data.dataset import Dataset
from statcmp.evaluation.new_cases import prediction_columns
from statcmp.models.logistic.estimation import Estimation
from statcmp.models.logistic.likelihood import chunks

MOST_DFBETA_CELLS = 2_000_000


def collinearity(estimation: Estimation) -> pd.DataFrame:
    """Fox and Monette's (1992) generalised VIF, det R_bb · det (R⁻¹)_bb, from the columns' correlations R.

    For one column it is 1 / (1 − R²). `per_df`, its df-th root, is comparable across terms.
    """
    solution = estimation.solution
    columns = solution.columns[1:]
    moments = estimation.submodels.moments
    correlations = moments[np.ix_(columns, columns)] - np.outer(moments[0, columns], moments[0, columns])
    precision, rows = np.linalg.inv(correlations), {}
    for term, name in zip(solution.terms, solution.term_names, strict=True):
        if len(block := np.flatnonzero(solution.design.owners[columns] == term)):
            log_vif = sum(np.linalg.slogdet(m[np.ix_(block, block)])[1] for m in (correlations, precision))
            rows[name] = (np.exp(log_vif), len(block), np.exp(log_vif / len(block)))
    return pd.DataFrame(rows.values(), pd.Index(list(rows), name="term"), ["vif", "df", "per_df"])


def casewise(dataset: Dataset, fitted: np.ndarray, threshold: float) -> pd.DataFrame:
    """Each row's observed and predicted class and fitted probabilities."""
    known = pd.DataFrame(
        {"row": dataset.rows, "observed": pd.Categorical.from_codes(dataset.y, dataset.classes)}
    )
    return known.join(prediction_columns(fitted, dataset.classes, threshold))


def influence(estimation: Estimation) -> pd.DataFrame:
    """SPSS's saved values for two classes, each for one case of its row.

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
    if X.size <= MOST_DFBETA_CELLS:
        changes = solution.in_own_units(model_based @ X.T) * (residuals / unexplained)
        names = (f"dfbeta_{solution.design.names[column]}" for column in solution.columns)
        values |= dict(zip(names, changes, strict=True))
    return pd.DataFrame(values)
