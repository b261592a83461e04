"""The parameters that say how models are judged, however their predictions came about."""

from typing import Annotated

from pydantic import BaseModel, Field

from statcmp.run.parameters.types import Name, one_of
from statcmp.stats.metrics import METRICS


class VerdictParameters(BaseModel):
    metric: Annotated[str, one_of("metric", METRICS)] | None = Field(
        None, description="The metric that decides; auc, or accuracy if a model gives only labels."
    )
    reference: Name | None = Field(None, description="Compare each model with this one only, not all pairs.")
    margin: float | None = Field(
        None, gt=0, description="A difference too small to matter; allows 'equivalent'."
    )
    threshold: float = Field(
        0.5, gt=0, lt=1, description="Predicted risk from which a case is classed an event."
    )
    subgroup: Name | None = Field(None, description="Column by whose levels performance is also given.")
