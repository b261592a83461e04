"""The parameters of `develop`."""

from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, model_validator

from statcmp.data.parameters import LaterTableOptions, Roles
from statcmp.declarations import AS_GIVEN, IN_LIBRARY, Many, one_of
from statcmp.errors import InputError
from statcmp.evaluation.parameters.clinical import ClinicalSettings, SensitivitySettings
from statcmp.evaluation.parameters.compare import CompareSettings
from statcmp.evaluation.parameters.fitting import Device, Dtype, Jobs, Seed
from statcmp.evaluation.parameters.imputing import DevelopImpute, Imputations
from statcmp.evaluation.parameters.splits import SplitSettings
from statcmp.models.catalog import NAMED, parse_models

VALIDATIONS = ("auto", "bootstrap", "cross_validation")
OTHER_ROWS = ("site", "time", "external")


def _one_model(model: Any) -> Any:
    """A mapping with the key "model" holds the arguments of `Model`; any other, a name and its settings."""
    if isinstance(model, list) and len(model) == 1:
        [model] = model
    if isinstance(model, dict) and isinstance(model.get("model"), str):
        model = {model["model"]: model}
    if model is None or len(parse_models(model)) != 1:
        raise InputError("`develop` takes one `model`. To choose among several, use `compare` first.")
    return model


def _as_in_compare(name: str) -> Any:
    field = CompareSettings.model_fields[name]
    return Annotated[field.annotation, field]


class DevelopSettings(SensitivitySettings, ClinicalSettings, LaterTableOptions, Roles):
    model: Annotated[Any, Many, AS_GIVEN, AfterValidator(_one_model)] = Field(
        "splines", description=f"One of {', '.join(NAMED)}; an import path; or a mapping to settings."
    )
    impute: DevelopImpute = "mean"
    n_imputations: Imputations = 20
    validation: Annotated[str, one_of("validation", VALIDATIONS)] = Field(
        "auto", description="bootstrap, cross_validation, or auto: the bootstrap where it can be trusted."
    )
    resamples: int | None = Field(
        None, ge=20, le=2000, description="Refits to resamples; by default 200 for a regression, else 50."
    )
    folds: _as_in_compare("folds")  # type: ignore[valid-type]
    repeats: _as_in_compare("repeats")  # type: ignore[valid-type]
    site: _as_in_compare("site")  # type: ignore[valid-type]
    time: _as_in_compare("time")  # type: ignore[valid-type]
    split_at: _as_in_compare("split_at")  # type: ignore[valid-type]
    external: _as_in_compare("external")  # type: ignore[valid-type]
    cox_snell: float | None = Field(
        None, gt=0, lt=0.75, description="The Cox-Snell R² anticipated beforehand, for the sample size."
    )
    cache: _as_in_compare("cache")  # type: ignore[valid-type]
    dtype: Dtype = None
    device: Device = "cpu"
    n_jobs: Jobs = -1
    seed: Seed = 0

    @property
    def is_internal(self) -> bool:
        return all(getattr(self, name) is None for name in OTHER_ROWS)

    def as_comparison(self) -> CompareSettings:
        """The settings of a comparison of this model alone, which gives its held-out predictions."""
        return CompareSettings.model_construct(**self.part(CompareSettings), models=self.model)

    @model_validator(mode="after")
    def _has_one_design(self) -> Self:
        SplitSettings.check(self.part(SplitSettings), IN_LIBRARY)
        if self.validation != "auto" and not self.is_internal:
            raise InputError("`site`, `time` and `external` say how to validate. Leave `validation` out.")
        return self
