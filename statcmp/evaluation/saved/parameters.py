"""The parameters of `compare_predictions` and `compare_scores`."""

from typing import Self

from pydantic import Field, model_validator

from statcmp.data.parameters import (
    CodebookFile,
    CopiesRule,
    Groups,
    Missing,
    Positive,
    StackedImputation,
    Substitutions,
    Target,
)
from statcmp.declarations import Declaration, Name, Names, Text
from statcmp.errors import InputError
from statcmp.evaluation import parameters as shared


class PredictionsSettings(Declaration):
    """The parameters of `compare_predictions`. It fits nothing, so it takes only some of the `Roles`."""

    target: Target = None
    positive: Positive = None
    groups: Groups = None
    codebook: CodebookFile = None
    missing: Missing = None
    substitutions: Substitutions = None
    imputation: StackedImputation = None
    copies: CopiesRule = "auto"
    reference: shared.ReferenceModel = None
    margin: shared.Margin = None
    threshold: shared.Threshold = 0.5
    thresholds: shared.Thresholds = None
    subgroup: shared.Subgroup = None
    metric: shared.PrimaryMetric = None
    seed: shared.Seed = 0
    predictions: Names = Field(None, description="Columns of risks, scores or labels, one per model.")
    row: Name | None = Field(None, description="Column that numbers the rows, which recur in each repeat.")
    fold: Name | None = Field(None, description="Column of cross-validation folds; none for one test set.")
    repeat: Name | None = Field(None, description="Column of the cross-validation's repeats; or none.")
    model: Name | None = Field(None, description="Column that names the model, in a long table.")
    risks: Names = Field(
        None, description="Predictions that are risks of the event, whatever they look like."
    )
    points: Names = Field(None, description="Predictions that only rank the rows, such as a points score.")
    categorical: Names = Field(None, description="The outcome, to say that each of its labels is meant.")
    sample_weight: Name | None = Field(None, description="Column of sampling or censoring weights.")
    exclude: Names = Field(None, description="Columns to leave out, such as a file's saved weights.")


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
