"""The parameters that say how models are judged, however their predictions came about."""

from typing import Annotated, Any

from pydantic import AfterValidator, Field

from statcmp.declarations import Declaration, Name
from statcmp.errors import unknown_name
from statcmp.evaluation.parameters.clinical import ClinicalSettings
from statcmp.evaluation.parameters.fitting import Seed
from statcmp.stats.metrics import METRICS

SCIKIT_LEARN_NAMES = {
    "roc_auc": "auc",
    "roc_auc_ovr": "auc",
    "neg_brier_score": "brier",
    "neg_log_loss": "log_loss",
    "recall": "sensitivity",
    "precision": "ppv",
    "matthews_corrcoef": "mcc",
}


def _known_metric(metric: Any) -> Any:
    """A name in its built-in spelling. An import path or an object is checked when it is used."""
    if not isinstance(metric, str) or "." in metric:
        return metric
    name = SCIKIT_LEARN_NAMES.get(metric.casefold(), metric.casefold())
    if name not in METRICS:
        from sklearn.metrics import get_scorer_names

        if name not in get_scorer_names():
            raise unknown_name("metric", metric, [*METRICS, *get_scorer_names()])
    return name


class PairSettings(Declaration):
    reference: Name | None = Field(None, description="Compare each model with this one only, not all pairs.")
    margin: float | None = Field(
        None, gt=0, description="A difference too small to matter; allows 'equivalent' and 'non-inferior'."
    )


class VerdictSettings(ClinicalSettings, PairSettings):
    metric: Annotated[Any, AfterValidator(_known_metric)] = Field(
        None,
        description="The metric that decides: a built-in, a scikit-learn scorer or your own; auc by default.",
    )
    seed: Seed = 0
