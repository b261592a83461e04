"""The parameters of `compare`."""

from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, model_validator

from statcmp.data.parameters import Allow, WeightedRoles
from statcmp.declarations import AS_GIVEN, MANY, Many, TypeName, one_of
from statcmp.evaluation import parameters as shared
from statcmp.evaluation.designs import TESTS
from statcmp.models.catalog import DEFAULT_MODELS, NAMED, model_files, parse_models


def _check_models(models: Any) -> Any:
    # The models are only parsed: building one would import torch, which takes seconds.
    parse_models(models)
    return models


Models = Annotated[
    Any,
    Many,
    AfterValidator(_check_models),
    AS_GIVEN,
    MANY,
    TypeName("list or dict"),
    Field(description=f"Any of {', '.join(NAMED)}; an import path; an existing model; or a dict."),
]
TestName = Annotated[
    Annotated[str, one_of("test", TESTS)] | None,
    Field(description=f"One of {', '.join(TESTS)}; the first by default."),
]
Imputing = Annotated[
    Any,
    one_of("way of imputing", ("mean", "regression")),
    Field(description="Fill gaps in each fold by the mean or commonest level, or by regression."),
]


class CompareSettings(WeightedRoles):
    """The parameters of `compare`."""

    allow: Allow = None
    reference: shared.ReferenceModel = None
    margin: shared.Margin = None
    threshold: shared.Threshold = 0.5
    thresholds: shared.Thresholds = None
    subgroup: shared.Subgroup = None
    metric: shared.PrimaryMetric = None
    seed: shared.Seed = 0
    sensitivity: shared.WantedSensitivity = None
    test: TestName = None
    folds: shared.FoldCount = None
    repeats: shared.RepeatCount = None
    cv: Annotated[Any, TypeName("str, array-like or splitter")] = Field(
        None, description="Your own splits: a column of fold numbers, or a scikit-learn splitter."
    )
    site: shared.SiteColumn = None
    time: shared.TimeColumn = None
    split_at: shared.SplitAt = None
    external: shared.ExternalFile = None
    models: Models = Field(list(DEFAULT_MODELS))
    impute: Imputing = "mean"
    cache: shared.CacheFolder = None
    dtype: shared.Dtype = None
    device: shared.Device = "cpu"
    n_jobs: shared.Jobs = -1

    def for_scores(self) -> Self:
        """Return the settings without the tables of thresholds and subgroups."""
        return self.model_copy(update=dict.fromkeys(("thresholds", "subgroup", "sensitivity")))

    def model_files(self) -> list[str]:
        return model_files(self.models)

    @property
    def columns(self) -> dict[Any, str]:
        """The columns that split the table, and so are no predictors, each with its role."""
        roles = {self.site: "site", self.time: "time", self.cv if isinstance(self.cv, str) else None: "fold"}
        return {name: role for name, role in roles.items() if name is not None}

    @model_validator(mode="after")
    def _check_design(self) -> Self:
        shared.check_design(dict(self))
        return self
