"""The files for a journal that a run can write beside its page."""

from typing import Annotated

from pydantic import BeforeValidator, Field

from statcmp.declarations import MANY, Declaration, Many, one_of

FORMATS = ("docx", "latex", "pdf", "png")

Formats = Annotated[
    list[Annotated[str, one_of("format", FORMATS)]],
    BeforeValidator(lambda formats: formats or []),
    Many,
    MANY,
    Field(description="Files for a journal: docx (the report), latex (tables), pdf and png (figures)."),
]


class Output(Declaration):
    formats: Formats = Field([])
