"""The parameters of `compare_scores`."""

from typing import Self

from pydantic import Field, model_validator

from statcmp.declarations import Declaration, Name, Names, Text
from statcmp.errors import InputError
from statcmp.evaluation.parameters import shared


class ScoresSettings(Declaration):
    """The parameters of `compare_scores`."""

    reference: shared.ReferenceModel = None
    margin: shared.Margin = None
    metric: Text | None = Field(None, description="What the scores measure, such as auc; or which to use.")
    higher_is_better: bool | None = Field(None, description="True or false, for a metric that statcmp lacks.")
    folds: int | None = Field(
        None, ge=2, description="The rows are folds: how many there are in each repeat."
    )
    test_share: float | None = Field(
        None, gt=0, lt=1, description="The rows are random splits: the share of the cases that each tested."
    )
    dataset: Name | None = Field(None, description="The rows are data sets: their column, or the word rows.")
    models: Names = Field(None, description="The models to compare; by default all.")
    model: Name | None = Field(None, description="Column that names the model, in a long table.")

    @model_validator(mode="after")
    def _check_design(self) -> Self:
        if sum(value is not None for value in (self.folds, self.test_share, self.dataset)) > 1:
            raise InputError("Give only one of `folds`, `test_share` and `dataset`.")
        return self
