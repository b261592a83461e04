from typing import Any, ClassVar

from pydantic import Field

from statcmp.evaluation.parameters.develop import DevelopSettings
from statcmp.models.catalog import check_models
from statcmp.run.parameters.base import TableParameters


class Parameters(DevelopSettings, TableParameters):
    """Develop and validate one prediction model, ready to publish and use."""

    shown = ("data", "target", "positive", "groups", "predictors", "model", "impute", "subgroup", "seed")

    # All 30 measurements would leave hardly a risk between 0 and 1.
    example_settings: ClassVar[dict[str, Any]] = TableParameters.example_settings | {
        "predictors": ["mean texture", "mean smoothness", "mean compactness", "mean symmetry"]
    }

    scheduler: str | None = Field(None, description="Address of a Dask scheduler to spread the fits over.")

    def check_ahead(self) -> None:
        super().check_ahead()
        check_models(self.model)
