"""The parameters of `compare`."""

from typing import Annotated, Any

from pydantic import AfterValidator, Field

from statcmp.data.parameters import LaterTableOptions, Roles
from statcmp.declarations import AS_GIVEN, MANY, Many, Text
from statcmp.evaluation.parameters.clinical import SensitivitySettings
from statcmp.evaluation.parameters.fitting import Device, Dtype, Jobs
from statcmp.evaluation.parameters.imputing import CompareImpute
from statcmp.evaluation.parameters.splits import SplitSettings
from statcmp.evaluation.parameters.verdict import VerdictSettings
from statcmp.models.catalog import DEFAULT_MODELS, NAMED, parse_models


def _known_models(models: Any) -> Any:
    # Building a model would import torch, seconds before the kernel and its workers can start to.
    parse_models(models)
    return models


class CompareSettings(SplitSettings, SensitivitySettings, VerdictSettings, LaterTableOptions, Roles):
    models: Annotated[Any, Many, AfterValidator(_known_models), AS_GIVEN, MANY] = Field(
        list(DEFAULT_MODELS),
        description=f"Any of {', '.join(NAMED)}; an import path; or a mapping to settings.",
    )
    impute: CompareImpute = "mean"
    cache: Text | None = Field(None, description="Folder that keeps the fits, so that a rerun reuses them.")
    dtype: Dtype = None
    device: Device = "cpu"
    n_jobs: Jobs = -1
