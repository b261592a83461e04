"""The options of `prepare`, which say what a table's columns are."""

from typing import Annotated

from pydantic import Field

from statcmp.data.parameters.reading import ByColumn, Codes, ReadingOptions
from statcmp.declarations import Declaration
from statcmp.parameter_types import InputFile, Name, Names, one_of


class CaseRoles(Declaration):
    """What every analysis of cases takes, whether or not it fits a model."""

    target: Name | None = Field(None, description="The outcome column.")
    positive: Names = Field(None, description="The outcome's label, or labels, that count as the event.")
    groups: Name | None = Field(
        None, description="Column that names the patient, if patients have several rows; or none."
    )
    codebook: InputFile = Field(None, description="File of roles, types and labels, from statcmp inspect.")
    missing: Codes = Field(None, description=ReadingOptions.model_fields["missing"].description)
    substitutions: ByColumn = Field(
        None,
        description="What a column's text, codes or blanks stand for: its name, a colon, then the pairs.",
    )
    imputation: int | None = Field(
        None, ge=0, description="In a file of stacked imputations, the version to use; 0 is the original."
    )
    copies: Annotated[str, one_of("value of `copies`", ("auto", "together", "apart"))] = Field(
        "auto", description="Identical rows: auto, together (they are copies) or apart (they are not)."
    )


class Roles(CaseRoles):
    predictors: Names = Field(None, description="Columns to predict from; by default all that can.")
    exclude: Names = Field(None, description="Columns to leave out.")
    categorical: Names = Field(None, description="Columns whose values are categories, as written.")
    numeric: Names = Field(None, description="Columns whose values are all real amounts.")
    plausible: ByColumn = Field(
        None, description="The values that a number can have, such as sbp: 50 thru 300."
    )


class LaterTableOptions(Declaration):
    """What the analyses take that apply a model to a second table."""

    allow: Names = Field(None, description="Columns of the second table to take as they stand, however odd.")


class ScoreOptions(ReadingOptions, LaterTableOptions):
    """Give each row of a new table its risk by a saved model."""

    substitutions: ByColumn = Field(None, description=CaseRoles.model_fields["substitutions"].description)
