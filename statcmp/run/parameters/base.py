"""The parameters that notebooks add to the library's: their files and their folder."""

import json
from typing import Any, ClassVar

from pydantic import Field

from statcmp.data.parameters import CaseRoles, ReadingOptions
from statcmp.declarations import INPUT, Declaration, InputFile, Text
from statcmp.errors import InputError
from statcmp.evaluation.parameters.fitting import Seed
from statcmp.evaluation.parameters.output import Formats

CELL_MARK = "# Parameters"  # papermill opens the cell that it injects with the same words
OTHERS_HEADING = """## Further parameters

Add any of these as a line of the parameters cell. The command and batch files take them all.
"""


class RunParameters(Declaration):
    """What every notebook takes. A subclass's docstring is its command's help."""

    out: Text | None = Field(None, description="Folder for the report, results.json, tables and figures.")
    formats: Formats = Field([], exclude=True)  # out of `model_dump()`, which gives a study its arguments
    seed: Seed = 0

    # The parameters that stand in the parameters cell. Any other may be added to it.
    shown: ClassVar[tuple[str, ...]] = ()
    # The values that go with the embedded example.
    example_settings: ClassVar[dict[str, Any]] = {}

    @classmethod
    def names(cls) -> list[str]:
        """In the order a user needs them: the data, the notebook's own, then how to read and run."""
        last = [
            name
            for name in (*ReadingParameters.model_fields, *RunParameters.model_fields)
            if name in cls.model_fields
        ]
        own = [name for name in cls.model_fields if name not in last]
        return sorted(own, key=lambda name: name != "data") + last

    @classmethod
    def input_names(cls) -> list[str]:
        return [name for name, field in cls.model_fields.items() if INPUT in field.metadata]

    @classmethod
    def in_cell(cls) -> tuple[str, ...]:
        return (*cls.shown, "out", "formats")

    @classmethod
    def cell(cls) -> str:
        """The source of the notebook's parameters cell."""
        fields = ((name, cls.model_fields[name]) for name in cls.in_cell())
        lines = (f"{name} = {_literal(field.default)}  # {field.description}" for name, field in fields)
        return "\n".join([CELL_MARK, *lines])

    @classmethod
    def table_of_others(cls) -> str:
        """The source of the notebook's Markdown cell that lists the remaining parameters."""
        fields = ((name, cls.model_fields[name]) for name in cls.names() if name not in cls.in_cell())
        rows = (f"| `{name} = {_literal(field.default)}` | {field.description} |" for name, field in fields)
        return "\n".join([OTHERS_HEADING, "| With its default | Meaning |", "|:--|:--|", *rows])

    def inputs(self) -> dict[str, str]:
        """The paths of the files to read."""
        return {name: path for name in self.input_names() if isinstance(path := getattr(self, name), str)}

    def check_ahead(self) -> None:
        """Raise, before a batch starts, what the analysis would raise whatever its table holds."""


def _literal(value: Any) -> str:
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_literal, value))}]"
    return json.dumps(value) if isinstance(value, str) else repr(value)


class ReadingParameters(ReadingOptions):
    second_sheet: int | str | None = Field(None, description="Sheet of the external or new cases' file.")


class DataParameters(RunParameters):
    """Base of the notebooks that read a file."""

    data: InputFile = Field(
        None, description="CSV, Excel, SPSS, Stata, SAS, ARFF or Parquet file; else the embedded example."
    )

    @staticmethod
    def example() -> Any:
        """The table to analyse when no file is named."""
        raise NotImplementedError


class TableParameters(DataParameters, ReadingParameters, CaseRoles):
    """Base of the notebooks that analyse a table of cases."""

    # Double precision gives the example the same figures on every processor.
    example_settings: ClassVar[dict[str, Any]] = {"target": "diagnosis", "dtype": "float64"}

    @staticmethod
    def example() -> Any:
        from statcmp.data.examples import breast_cancer

        return breast_cancer()

    def check_ahead(self) -> None:
        # A single run is better left to `prepare`, which has the table and lists the likely outcomes.
        if self.data is not None and self.target is None and self.codebook is None:
            raise InputError("Name the outcome column with `target`, or in a codebook.")
