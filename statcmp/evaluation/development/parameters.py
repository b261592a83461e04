"""The parameters of `develop`."""

from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, model_validator

from statcmp.data.parameters import Allow, WeightedRoles
from statcmp.declarations import AS_GIVEN, Many, TypeName, one_of
from statcmp.errors import InputError
from statcmp.evaluation import parameters as shared
from statcmp.evaluation.comparison.parameters import CompareSettings
from statcmp.models.catalog import NAMED, model_files, parse_models


def _check_model(model: Any) -> Any:
    """Return the one model, in a form that `parse_models` takes.

    A mapping with the key "model" holds the arguments of `Model`; any other, a name and its settings.
    """
    if isinstance(model, list) and len(model) == 1:
        [model] = model
    if isinstance(model, dict) and "update" in model:
        model = {"updated": model}
    elif isinstance(model, dict) and isinstance(model.get("model"), str):
        model = {model["model"]: model}
    if model is None or len(parse_models(model)) != 1:
        raise InputError("`develop` takes one `model`. To choose among several, use `compare` first.")
    return model


OneModel = Annotated[Any, Many, AS_GIVEN, AfterValidator(_check_model), TypeName("str, Model or estimator")]


class DevelopSettings(WeightedRoles):
    """The parameters of `develop`."""

    allow: Allow = None
    threshold: shared.ModelThreshold = None
    thresholds: shared.Thresholds = None
    subgroup: shared.Subgroup = None
    sensitivity: shared.WantedSensitivity = None
    model: OneModel = Field(
        "splines",
        description=f"One of {', '.join(NAMED)}; an import path; or a mapping to settings, or to an update.",
    )
    impute: Annotated[Any, one_of("way of imputing", ("mean", "regression", "multiple"))] = Field(
        "mean",
        description="Fill gaps by the mean or commonest level, by regression, or by multiple imputation.",
    )
    n_imputations: shared.Imputations = 20
    validation: Annotated[str, one_of("validation", ("auto", "bootstrap", "cross_validation"))] = Field(
        "auto", description="Either bootstrap or cross_validation; auto bootstraps where that can be trusted."
    )
    resamples: int | None = Field(
        None, ge=20, le=2000, description="Refits to resamples; by default 200 for a regression, else 50."
    )
    folds: shared.FoldCount = None
    repeats: shared.RepeatCount = None
    site: shared.SiteColumn = None
    time: shared.TimeColumn = None
    split_at: shared.SplitAt = None
    external: shared.ExternalFile = None
    cox_snell: float | None = Field(
        None, gt=0, lt=0.75, description="The Cox-Snell R² anticipated beforehand, for the sample size."
    )
    cache: shared.CacheFolder = None
    dtype: shared.Dtype = None
    device: shared.Device = "cpu"
    n_jobs: shared.Jobs = -1
    seed: shared.Seed = 0

    @property
    def is_internal(self) -> bool:
        """Whether the model is validated by resampling, and not on other sites, times or files."""
        return self.site is None and self.time is None and self.external is None

    def model_files(self) -> list[str]:
        return model_files(self.model)

    def as_comparison(self) -> CompareSettings:
        """Return the settings of a comparison of this model alone, which gives its held-out predictions."""
        own: dict[str, Any] = self.part(CompareSettings) | {"threshold": 0.5, "models": self.model}
        return CompareSettings.model_construct(**own)

    @model_validator(mode="after")
    def _check_design(self) -> Self:
        shared.check_design(dict(self))
        if self.threshold and self.sensitivity:
            raise InputError("A model has one threshold. Give `threshold` or `sensitivity`, not both.")
        if self.validation != "auto" and not self.is_internal:
            raise InputError("`site`, `time` and `external` say how to validate. Leave `validation` out.")
        return self
