"""The parameters of `compare_predictions`."""

from pydantic import Field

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
from statcmp.declarations import Declaration, Name, Names
from statcmp.evaluation.parameters import shared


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
    exclude: Names = Field(None, description="Columns to leave out, such as a file's saved weights.")
