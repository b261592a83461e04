"""The parameters of `validate`."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from statcmp.data.parameters import Allow, WeightedRoles
from statcmp.declarations import Name, TypeName
from statcmp.errors import InputError
from statcmp.evaluation import parameters as shared
from statcmp.evaluation.comparison.parameters import CompareSettings
from statcmp.models.catalog import RISK_COLUMN, Model, is_existing, model_files
lazy from statcmp.models.stored.model import FinalModel


class ValidateSettings(WeightedRoles):
    """The parameters of `validate`."""

    model: Annotated[Any, TypeName("FinalModel, path-like, dict, DataFrame or str")] = Field(
        None, description="A model.json, a file or mapping of terms and coefficients, or a column of risks."
    )
    allow: Allow = None
    threshold: shared.ModelThreshold = None
    thresholds: shared.Thresholds = None
    subgroup: shared.Subgroup = None
    site: Name | None = Field(None, description="Column of four or more sites, to pool performance over.")
    seed: shared.Seed = 0

    @property
    def existing(self) -> Model:
        """The model to validate. Text that names no file is a column of risks."""
        model = self.model
        if model is None:
            raise InputError("Name the `model`: a model.json, a file of coefficients or a column of risks.")
        if isinstance(model, dict) or hasattr(model, "iloc"):
            return Model(FinalModel.from_coefficients(model))
        if is_existing(model):
            return Model(model)
        if isinstance(model, str | int):
            return Model(f"{RISK_COLUMN}{model}")
        raise InputError(
            "Only a model that has a model.json or an equation is validated directly. Add this one's risks "
            "to the table, and give that column's name as `model`."
        )

    def model_files(self) -> list[str]:
        return model_files([self.existing]) if isinstance(self.model, str | Path) else []

    def as_comparison(self) -> CompareSettings:
        """Return the settings of a comparison of this model alone. Its few sums need no workers."""
        own: dict[str, Any] = {"threshold": 0.5, "models": {"existing": self.existing}, "n_jobs": 1}
        return CompareSettings.model_construct(**self.part(CompareSettings) | own)
