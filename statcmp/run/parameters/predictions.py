from typing import Any, ClassVar

from statcmp.evaluation.parameters.predictions import PredictionsSettings
from statcmp.run.parameters.base import TableParameters


class Parameters(PredictionsSettings, TableParameters):
    """Compare models fitted elsewhere, from their saved predictions."""

    shown = ("data", "target", "positive", "groups", "predictions", "metric")

    example_settings: ClassVar[dict[str, Any]] = {
        "target": "diagnosis",
        "predictions": ["size_only", "shape_only", "combined"],
    }

    @staticmethod
    def example() -> Any:
        from statcmp.evaluation.saved.examples import example_predictions

        return example_predictions()
