"""The options of `read_table`, for files that do not explain themselves."""

from typing import Annotated, Any, Literal

import yaml
from pydantic import BeforeValidator, Field, ValidationInfo

from statcmp.declarations import Declaration
from statcmp.parameter_types import AS_GIVEN, MANY, Name, as_list


def _as_codes(value: Any, info: ValidationInfo) -> Any:
    """`drinks=98,99` stays whole until the columns are known, or its 99 would count in every column."""
    if value is None or isinstance(value, dict):
        return value
    codes: list[Any] = []
    for item in value if isinstance(value, list | tuple | range) else [value]:
        names_a_column = isinstance(item, str) and "=" in item and not item.lstrip().startswith("[")
        codes += [item] if names_a_column else as_list([item], info)
    return codes


Codes = Annotated[list[Name] | dict[Name, Any] | None, BeforeValidator(_as_codes), AS_GIVEN, MANY]


def _as_entries(value: Any) -> Any:
    """Text stays whole, since its commas may be decimal marks, unless it spells a mapping."""
    if value is None or isinstance(value, dict):
        return value
    items = value if isinstance(value, list | tuple) else [value]
    try:
        return [
            yaml.load(x, yaml.BaseLoader) if isinstance(x, str) and x.startswith("{") else x for x in items
        ]
    except yaml.YAMLError:
        raise ValueError(f"{value!r} begins like a mapping, but is none") from None


ByColumn = Annotated[list[Any] | dict[Any, Any] | None, BeforeValidator(_as_entries), AS_GIVEN, MANY]


class ReadingOptions(Declaration):
    sheet: int | str | None = Field(None, description="Excel sheet, by name or number.")
    encoding: str | None = Field(None, description="Text encoding, such as cp1252.")
    separator: str | None = Field(None, description="Column separator: a character, tab or space.")
    decimal: Literal[".", ","] | None = Field(None, description="Decimal mark.")
    header: int | None = Field(None, ge=0, description="Row that holds the column names; 0 if none does.")
    footer: int | None = Field(None, ge=0, description="Rows to leave out at the end, such as totals.")
    # papermill overlooks a parameter whose description holds an equals sign.
    missing: Codes = Field(
        None, description="Further codes for missing; for one column, its name, an equals sign and the code."
    )
    repair: bool = Field(False, description="Pad short rows, number repeated names, accept row names.")
