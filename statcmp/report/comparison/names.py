"""What the sections of a comparison call its metrics, and how they round them."""

from statcmp.evaluation.comparison.result import Verdicts
from statcmp.stats import METRICS, Metric

ADJUSTMENTS = {"max_t": "the max-t method", "bonferroni": "Bonferroni's rule"}


def metric_name(metric: str | Metric) -> str:
    """As written inside a sentence."""
    known = metric if isinstance(metric, Metric) else METRICS.get(metric)
    return known.in_a_sentence if known else str(metric)


def adjustment(result: Verdicts) -> str:
    return ADJUSTMENTS[result.differences["adjustment"].iloc[0]]


def digits_for(result: Verdicts) -> int:
    """Three decimals, or as many as it takes to show the width of the intervals."""
    widths = (result.differences["high"] - result.differences["low"]).dropna()
    typical = widths.median() if len(widths) else 1
    return 3 if typical >= 0.02 else 4 if typical >= 0.002 else 5
