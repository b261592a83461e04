"""The parameters that say where a model would be used: at which risks, and for whom."""

from typing import Annotated

from pydantic import Field

from statcmp.declarations import MANY, Declaration, Many, Names
from statcmp.evaluation.parameters.fitting import Threshold

MAX_THRESHOLDS = 20

Risk = Annotated[float, Field(gt=0, lt=1)]
Risks = Annotated[list[Risk], Field(max_length=MAX_THRESHOLDS)]


class ClinicalSettings(Declaration):
    threshold: Threshold = 0.5
    thresholds: Annotated[Risks | None, Many, MANY] = Field(
        None, description="Risks at which to list sensitivity, specificity and net benefit side by side."
    )
    subgroup: Names = Field(None, description="Columns by whose levels performance is also given.")


class SensitivitySettings(Declaration):
    """Only an analysis that fits its models can choose a threshold inside the folds."""

    sensitivity: Risk | None = Field(
        None, description="A wanted sensitivity, such as 0.9; its threshold is chosen inside each fold."
    )
