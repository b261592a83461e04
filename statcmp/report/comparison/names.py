"""What the sections of a comparison call its models and metrics, and how they round them."""

from collections.abc import Iterable

import pandas as pd

from statcmp.evaluation.comparison.result import Verdicts
from statcmp.report.document import wording
from statcmp.stats import METRICS, Metric

ADJUSTMENTS = {"max_t": "the max-t method", "bonferroni": "Bonferroni's rule"}
FAMILIES = {
    "logistic": "logistic regression",
    "lasso": "lasso regression",
    "ridge": "ridge regression",
    "splines": "spline regression",
    "naive_bayes": "naive Bayes",
    "tree": "the decision tree",
    "mlp": "the multilayer perceptron",
    "dense": "the dense neural net",
    "vb": "the variable-bias net",
    "vw": "the variable-weight net",
    "random_forest": "the random forest",
    "boosting": "gradient boosting",
}
MEANINGS = {
    "auc": "AUC is how often a case with the event ranks above one without: 0.5 is chance, and 1 perfect.",
    "log_loss": "Log loss is the error of the predicted risks: lower is better.",
}


def model_name(result: Verdicts, model: str) -> str:
    """A named model in words, as inside a sentence. A name that the user chose stays as it is."""
    return FAMILIES.get(model, model) if result.fitted.kinds.get(model) == model else model


def model_names(result: Verdicts, models: Iterable[str], last: str = "and") -> str:
    return wording.listed((model_name(result, model) for model in models), last=last)


def model_label(result: Verdicts, model: str) -> str:
    """A model in words, followed by the name that the rest of the report uses."""
    words = model_name(result, model)
    return model if words == model else f"{wording.capitalized(words.removeprefix('the '))} ({model})"


def metric_name(metric: str | Metric) -> str:
    """As written inside a sentence."""
    known = metric if isinstance(metric, Metric) else METRICS.get(metric)
    return known.in_a_sentence if known else str(metric)


def loss_name(metric: Metric) -> str:
    """A score's distance from the best possible one, as inside a sentence."""
    least, most = metric.range
    if metric.higher_is_better:
        return f"error ({most:g} − {metric_name(metric)})"
    return f"{metric_name(metric)} above {least:g}" if least else metric_name(metric)


def verdict_words(pairs: pd.DataFrame) -> pd.Series:
    """Each pair's verdict, or "non-inferior" where that is all that was shown."""
    return pairs["verdict"].mask(
        pairs["non_inferior"].fillna(False) & pairs["verdict"].eq("inconclusive"), "non-inferior"
    )


def adjustment(result: Verdicts) -> str:
    return ADJUSTMENTS[result.differences["adjustment"].iloc[0]]


def digits_for(result: Verdicts) -> int:
    """Three decimals, or as many as it takes to show the width of the intervals."""
    widths = (result.differences["high"] - result.differences["low"]).dropna()
    typical = widths.median() if len(widths) else 1
    return 3 if typical >= 0.02 else 4 if typical >= 0.002 else 5
