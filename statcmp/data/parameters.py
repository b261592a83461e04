"""The parameters that say how a table is read, and what its columns are."""

from typing import Annotated, Any, Literal, Self

import yaml
from pydantic import BeforeValidator, Field, ValidationInfo, model_validator

from statcmp.declarations import (
    AS_GIVEN,
    MANY,
    Declaration,
    InputFile,
    Name,
    Names,
    TypeName,
    as_list,
    one_of,
)
from statcmp.errors import InputError


def _as_codes(value: Any, info: ValidationInfo) -> Any:
    """List the codes for missing. `drinks=98,99` stays whole, or its 99 would count in every column."""
    if value is None or isinstance(value, dict):
        return value
    codes: list[Any] = []
    for item in value if isinstance(value, list | tuple | range) else [value]:
        names_a_column = isinstance(item, str) and "=" in item and not item.lstrip().startswith("[")
        codes += [item] if names_a_column else as_list([item], info)
    return codes


def _as_entries(value: Any) -> Any:
    """List the entries of a setting by column. Text is not split, since its commas may be decimal marks."""
    if value is None or isinstance(value, dict):
        return value
    items = value if isinstance(value, list | tuple) else [value]
    try:
        return [
            yaml.load(x, yaml.BaseLoader) if isinstance(x, str) and x.startswith("{") else x for x in items
        ]
    except yaml.YAMLError:
        raise ValueError(f"{value!r} begins like a mapping, but is none") from None


ByColumn = Annotated[
    list[Any] | dict[Any, Any] | None,
    BeforeValidator(_as_entries),
    AS_GIVEN,
    MANY,
    TypeName("dict, str or list of str"),
]
Missing = Annotated[
    list[Name] | dict[Name, Any] | None,
    BeforeValidator(_as_codes),
    AS_GIVEN,
    MANY,
    TypeName("list or dict"),
    # papermill overlooks a parameter whose description holds an equals sign.
    Field(description="Further codes for missing; for one column, its name, an equals sign and the code."),
]
Target = Annotated[Name | None, Field(description="The outcome column.")]
Positive = Annotated[Names, Field(description="The outcome's label, or labels, that count as the event.")]
Groups = Annotated[
    Name | None, Field(description="Column that names the patient, if patients have several rows; or none.")
]
CodebookFile = Annotated[
    InputFile, Field(description="File of roles, types and labels, from statcmp inspect.")
]
Substitutions = Annotated[
    ByColumn,
    Field(description="What a column's text, codes or blanks stand for: its name, a colon, then the pairs."),
]
StackedImputation = Annotated[
    int | None,
    Field(ge=0, description="In a file of stacked imputations, the version to use; 0 is the original."),
]
CopiesRule = Annotated[
    str,
    one_of("value of `copies`", ("auto", "together", "apart")),
    Field(description="Identical rows: auto, together (they are copies) or apart (they are not)."),
]
PredictorNames = Annotated[Names, Field(description="Columns to predict from; by default all that can.")]
Allow = Annotated[Names, Field(description="Columns of the second table to take as they stand, however odd.")]


class ReadingOptions(Declaration):
    """The parameters of `read_table`."""

    sheet: int | str | None = Field(None, description="Excel sheet, by name or number.")
    encoding: str | None = Field(None, description="Text encoding, such as cp1252.")
    separator: str | None = Field(None, description="Column separator: a character, tab or space.")
    decimal: Literal[".", ","] | None = Field(None, description="Decimal mark.")
    header: int | None = Field(None, ge=0, description="Row that holds the column names; 0 if none does.")
    footer: int | None = Field(None, ge=0, description="Rows to leave out at the end, such as totals.")
    missing: Missing = None
    repair: bool = Field(False, description="Pad short rows, number repeated names, accept row names.")


class Roles(Declaration):
    """The parameters of `prepare`, which every analysis that fits a model inherits."""

    target: Target = None
    positive: Positive = None
    groups: Groups = None
    codebook: CodebookFile = None
    missing: Missing = None
    substitutions: Substitutions = None
    imputation: StackedImputation = None
    copies: CopiesRule = "auto"
    predictors: PredictorNames = None
    exclude: Names = Field(None, description="Columns to leave out.")
    categorical: Names = Field(None, description="Columns whose values are categories, as written.")
    numeric: Names = Field(None, description="Columns whose values are all real amounts.")
    plausible: ByColumn = Field(
        None, description="The values that a number can have, such as sbp: 50 thru 300."
    )


class WeightedRoles(Roles):
    """The `Roles`, and the parameters that weight the rows, for the analyses that validate models."""

    followup: Name | None = Field(
        None, description="Column of the time to the event or to censoring; `target` is then the status."
    )
    horizon: float | None = Field(
        None, gt=0, description="The time by which the event is predicted, in the unit of `followup`."
    )
    competing: Names = Field(None, description="The status's labels for competing events; or none.")
    sample_weight: Name | None = Field(None, description="Column of sampling weights.")
    prevalence: float | None = Field(
        None, gt=0, lt=1, description="The event's share in the population, for a case-control sample."
    )

    @property
    def weight_columns(self) -> dict[Any, str]:
        """The columns that give the weights, and so are no predictors, each with its role."""
        roles = {self.followup: "follow-up", self.sample_weight: "weights"}
        return {name: role for name, role in roles.items() if name is not None}

    @model_validator(mode="after")
    def _check_weighting(self) -> Self:
        if (self.followup is None) != (self.horizon is None):
            raise InputError(
                "`followup` and `horizon` go together: the column of times, and the time to predict for."
            )
        if self.competing is not None and self.followup is None:
            raise InputError("`competing` needs `followup` and `horizon`.")
        if self.prevalence and self.followup is not None:
            raise InputError("With `followup`, give a sample's weights as `sample_weight`, not `prevalence`.")
        return self


class ScoreOptions(ReadingOptions):
    """Give each row of a new table its risk by a saved model."""

    allow: Allow = None
    substitutions: Substitutions = None


class InspectOptions(ReadingOptions, WeightedRoles):
    """Show how a file is read, and write a codebook to edit in a spreadsheet."""
