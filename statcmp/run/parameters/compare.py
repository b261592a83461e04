from pydantic import Field

from statcmp.evaluation.parameters.compare import CompareSettings
from statcmp.models.catalog import check_models
from statcmp.run.parameters.base import TableParameters


class Parameters(CompareSettings, TableParameters):
    """Compare classifiers on a table."""

    shown = ("data", "target", "positive", "groups", "exclude", "models", "metric", "seed")

    scheduler: str | None = Field(None, description="Address of a Dask scheduler to spread the fits over.")

    def check_ahead(self) -> None:
        super().check_ahead()
        check_models(self.models)
