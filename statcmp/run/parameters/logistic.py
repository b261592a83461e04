from typing import Any

from pydantic import model_validator

from statcmp.evaluation.parameters.logistic import LogisticSettings
from statcmp.run.parameters.base import TableParameters

# The example's 30 measurements nearly repeat each other and separate the classes. These five do neither.
EXAMPLE_PREDICTORS = ("mean radius", "mean texture", "mean smoothness", "mean concavity", "mean symmetry")


class Parameters(LogisticSettings, TableParameters):
    """Fit a logistic regression, with the tables of SPSS."""

    shown = ("data", "target", "positive", "groups", "predictors", "categorical", "reference", "selection")

    @model_validator(mode="before")
    @classmethod
    def _example_predictors(cls, values: dict[str, Any]) -> dict[str, Any]:
        chosen = ("data", "predictors", "exclude", "interactions", "splines", "keep")
        is_plain = all(values.get(name) is None for name in chosen)
        return values | {"predictors": EXAMPLE_PREDICTORS} if is_plain else values
