"""How a methods paragraph says what was done about missing values."""

from statcmp.data.imputation.chained import CYCLES, DONORS
from statcmp.data.imputation.rule import MOST_TERMS
from statcmp.report.document.citations import Citations


def imputation_methods(impute: str, n_imputations: int, citations: Citations) -> str:
    """For a model that is fitted again in every training set."""
    if impute == "mean":
        return "Missing values were replaced by the mean or the commonest level of the training rows."
    if impute == "regression":
        return f"Missing values were imputed {by_rule(citations)}."
    return (
        f"In each training set, missing values were imputed {by_chains(n_imputations, citations)}, and the "
        f"coefficients were averaged {citations.cite('rubin')}. To predict, they were imputed "
        f"{by_rule(citations)}."
    )


def by_rule(citations: Citations) -> str:
    return (
        f"from up to {MOST_TERMS} related terms of the other predictors, without the outcome "
        f"{citations.cite('sisk')}, by ridge regression for numbers and linear discriminant analysis for "
        "categories, both fitted to the training rows alone"
    )


def by_chains(n_imputations: int, citations: Citations) -> str:
    return (
        f"{n_imputations} times by chained equations {citations.cite('van_buuren')} from the other "
        f"predictors and the outcome, assuming them missing at random ({CYCLES} cycles of predictive mean "
        f"matching with {DONORS} donors from a bootstrap sample; categories one level at a time)"
    )
