"""The parameters that notebooks share, and how any notebook's are checked."""

import json
from collections.abc import Collection, Mapping
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from statcmp.errors import InputError, unknown_name
from statcmp.run.parameters.types import INPUT, InputFile, Name, Names, Text, one_of

CELL_MARK = "# Parameters"  # papermill opens the cell that it injects with the same words

# For the notebooks that train nets.
Dtype = Annotated[
    Literal["float32", "float64"] | None,
    Field(description="Precision of the nets: float32, or float64 as the embedded example has it."),
]
Jobs = Annotated[int, Field(description="Processes to fit with; -1 uses every core.")]


class RunParameters(BaseModel):
    """What every notebook takes. A subclass's docstring is its command's help."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    out: Text | None = Field(None, description="Folder for the report, results.json, tables and figures.")
    seed: int = Field(0, ge=0, lt=2**32, description="Fixes every random choice.")

    @classmethod
    def check(cls, values: Mapping[str, Any], whole: Collection[str] = ()) -> Self:
        """Validate, raising a one-line InputError. Text in `whole` is not split at its commas."""
        for name in values:
            if name not in cls.model_fields:
                raise unknown_name("parameter", name, cls.model_fields)
        try:
            return cls.model_validate(dict(values), context=whole)
        except ValidationError as error:
            first = error.errors()[0]
            cause = first.get("ctx", {}).get("error")
            if isinstance(cause, InputError):
                raise cause from None
            reason = cause or f"{first['msg'][:1].lower()}{first['msg'][1:]}, not {first['input']!r}"
            raise InputError(
                f"Parameter {first['loc'][0]!r}: {reason}." if first["loc"] else str(reason)
            ) from None

    @model_validator(mode="after")
    def _has_workers(self) -> Self:
        if getattr(self, "n_jobs", 1) == 0:
            raise InputError("Parameter 'n_jobs': give a number of processes, or -1 for every core, not 0.")
        return self

    @classmethod
    def names(cls) -> list[str]:
        """In the order a user needs them: the data, the notebook's own, then how to read and run."""
        last = [
            name
            for name in (*ReadingParameters.model_fields, *RunParameters.model_fields)
            if name in cls.model_fields
        ]
        return [name for name in cls.model_fields if name not in last] + last

    @classmethod
    def input_names(cls) -> list[str]:
        return [name for name, field in cls.model_fields.items() if INPUT in field.metadata]

    @classmethod
    def cell(cls) -> str:
        """The source of the notebook's parameters cell."""
        fields = ((name, cls.model_fields[name]) for name in cls.names())
        lines = (f"{name} = {_literal(field.default)}  # {field.description}" for name, field in fields)
        return "\n".join([CELL_MARK, *lines])

    def inputs(self) -> dict[str, str]:
        return {name: path for name in self.input_names() if (path := getattr(self, name)) is not None}


def _literal(value: Any) -> str:
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_literal, value))}]"
    return json.dumps(value) if isinstance(value, str) else repr(value)


class ReadingParameters(BaseModel):
    """The options of `read_table`, for files that do not explain themselves."""

    sheet: int | str | None = Field(None, description="Excel sheet, by name or number.")
    second_sheet: int | str | None = Field(None, description="Sheet of the external or new cases' file.")
    encoding: str | None = Field(None, description="Text encoding, such as cp1252.")
    separator: str | None = Field(None, description="Column separator: a character, tab or space.")
    decimal: Literal[".", ","] | None = Field(None, description="Decimal mark.")
    header: int | None = Field(None, ge=0, description="Row that holds the column names; 0 if none does.")
    footer: int | None = Field(None, ge=0, description="Rows to leave out at the end, such as totals.")
    missing: Names = Field(None, description="Further codes that stand for a missing value.")
    repair: bool = Field(False, description="Pad short rows and number repeated column names.")


class RoleParameters(BaseModel):
    """The table, and the options of `prepare` that say what its columns are."""

    data: InputFile = Field(
        None, description="CSV, Excel, SPSS, Stata or Parquet file; else the embedded example."
    )
    target: Name | None = Field(None, description="The outcome column.")
    positive: Names = Field(None, description="The outcome's label, or labels, that count as the event.")
    groups: Name | None = Field(
        None, description="Column that names the patient, if patients have several rows."
    )
    copies: Annotated[str, one_of("value of copies", ("auto", "together", "apart"))] = Field(
        "auto", description="Identical rows: auto, together (they are copies) or apart (they are not)."
    )


class TableParameters(RunParameters, ReadingParameters, RoleParameters):
    """Base of the notebooks that analyse a user's table."""

    # Double precision gives the example the same figures on every processor.
    example_settings: ClassVar[dict[str, Any]] = {"target": "diagnosis", "dtype": "float64"}

    @staticmethod
    def example() -> Any:
        """The table to analyse when no file is named."""
        from statcmp.data.examples import breast_cancer

        return breast_cancer()

    @model_validator(mode="after")
    def _has_target(self) -> Self:
        if self.data is not None and self.target is None:
            raise InputError("Name the outcome column with `target`.")
        return self


class PredictorParameters(TableParameters):
    """Base of the notebooks that fit models to a user's table."""

    predictors: Names = Field(None, description="Columns to predict from; by default all that can.")
    exclude: Names = Field(None, description="Columns to leave out.")
    categorical: Names = Field(None, description="Numeric columns whose values are categories.")
