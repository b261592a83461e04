"""The pieces of a report. They hold plain text, which each writer escapes in its own way."""

from base64 import b64encode
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property
from typing import Any, Self

import pandas as pd

from statcmp.errors import unknown_name
from statcmp.evaluation.calls import Call
from statcmp.findings import Finding
from statcmp.report.document import plotting, wording
from statcmp.report.writers.html import template
from statcmp.report.writers.layout import Medium

MOST_ROWS_SHOWN = 120
MOST_COLUMNS_SHOWN = 20
SCREEN = Medium(116, MOST_ROWS_SHOWN, MOST_COLUMNS_SHOWN)  # as wide as the page is when printed


@dataclass(frozen=True)
class Paragraph:
    """Running text. `style` is "lead" for the answer, "heading" for a subheading, "small" for small print."""

    text: str
    style: str = ""

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True)
class Bullets:
    items: Sequence[str]
    style: str = ""  # "references" numbers them

    def __str__(self) -> str:
        return "\n".join(f"- {item}" for item in self.items)


@dataclass(frozen=True)
class Findings:
    findings: Sequence[Finding]

    def __str__(self) -> str:
        return "\n".join(f"- [{f.code}] {f.message} {f.remedy}".rstrip() for f in self.findings)


@dataclass(frozen=True)
class Link:
    """A table cell that leads to another page."""

    text: str
    url: str

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True, eq=False)
class Table:
    """A table, saved whole and at full precision as tables/`name`.csv.

    The page prints `shown` if given, else `frame`: each column through its entry in `formats`, other
    floats to three decimals, None as an empty cell. A named index becomes the row headings, printed
    once per run of equal values. Two-level columns get a spanning header. A large table is cut.
    """

    name: str
    caption: str
    frame: pd.DataFrame
    formats: Mapping[Any, Callable[[Any], str]] = field(default_factory=dict)
    note: str = ""
    shown: pd.DataFrame | None = None

    def cells(self, most_rows: int = MOST_ROWS_SHOWN, most_columns: int = MOST_COLUMNS_SHOWN) -> pd.DataFrame:
        printed = self._printed.iloc[:most_rows, :most_columns]
        columns = [
            ["" if cell is None else self.formats.get(name, _format_cell)(cell) for cell in column.tolist()]
            for name, column in printed.items()
        ]
        return pd.DataFrame(list(zip(*columns, strict=True)), printed.index, printed.columns, dtype=object)

    def note_within(self, most_rows: int = MOST_ROWS_SHOWN, most_columns: int = MOST_COLUMNS_SHOWN) -> str:
        """The note, which also says what `cells` leaves out."""
        sizes = zip(self._printed.shape, (most_rows, most_columns), ("rows", "columns"), strict=True)
        cuts = [f"{most:,} of {size:,} {unit}" for size, most, unit in sizes if size > most]
        if not cuts:
            return self.note
        return f"{self.note} Shown are the first {' and '.join(cuts)}; see tables/{self.name}.csv.".strip()

    @property
    def _printed(self) -> pd.DataFrame:
        return self.frame if self.shown is None else self.shown

    def __str__(self) -> str:
        cells = self.cells().map(lambda cell: str(cell).replace("\n", " "))
        return "\n".join(
            filter(None, [self.caption, cells.to_string(index=any(cells.index.names)), self.note_within()])
        )


def _format_cell(cell: object) -> object:
    if isinstance(cell, bool):
        return "yes" if cell else "no"
    if isinstance(cell, int):
        return wording.count(cell)
    if isinstance(cell, float):
        return wording.fixed(cell)
    return cell if isinstance(cell, Link) else str(cell)


@dataclass(frozen=True)
class Figure:
    """A figure, saved as figures/`name`.svg. It is drawn when a writer asks, in the writer's format."""

    name: str
    caption: str
    _: KW_ONLY
    alt: str  # tells a reader who cannot see the figure what it shows
    draw: Callable[[plotting.Canvas], None]  # is given an empty matplotlib figure of the page's width
    height: float  # in inches

    def image(self, format: str) -> bytes:
        """The figure in any format that matplotlib writes, such as "png" or "pdf"."""
        return plotting.image(self.draw, self.height, format)

    @cached_property
    def svg(self) -> str:
        return self.image("svg").decode()

    @cached_property
    def png(self) -> bytes:
        return self.image("png")

    @property
    def uri(self) -> str:
        return "data:image/svg+xml;base64," + b64encode(self.svg.encode()).decode()

    def __str__(self) -> str:
        return f"[Figure] {self.caption}"


Block = Paragraph | Bullets | Findings | Table | Figure


@dataclass(frozen=True, repr=False)
class Section:
    """What one notebook cell shows. Without blocks it shows nothing, not even its title."""

    title: str
    blocks: Sequence[Block]

    @classmethod
    def joined(cls, title: str, parts: Mapping[str, "Section"]) -> Self:
        """Several sections as one, each under a subheading."""
        return cls(
            title, [b for name, part in parts.items() for b in (Paragraph(name, "heading"), *part.blocks)]
        )

    def _repr_html_(self) -> str:
        return template("section.html").render(section=self, medium=SCREEN)

    def styled_html(self) -> str:
        """With the styles, for a notebook that may show no `Heading`."""
        return template("styles.html").render() + self._repr_html_()

    def __repr__(self) -> str:
        return "\n\n".join(filter(None, [self.title, *map(str, self.blocks)])) if self.blocks else ""


@dataclass(frozen=True, repr=False)
class Heading:
    """The title block. In a notebook it also brings the styles."""

    title: str
    subtitle: str

    def _repr_html_(self) -> str:
        return template("heading.html").render(heading=self)

    def __repr__(self) -> str:
        return f"{self.title}\n{self.subtitle}"


@dataclass(frozen=True, repr=False)
class Report:
    """Sections by key, with what a run stores beside the page."""

    heading: Heading
    sections: Mapping[str, Section]
    results: Mapping[str, Any] = field(default_factory=dict)  # for results.json; DataFrames are welcome
    cases: Mapping[str, pd.DataFrame] = field(default_factory=dict)  # per-row tables, saved as `name`.csv
    files: Mapping[str, str] = field(default_factory=dict)  # further text files by name, such as model.json
    call: Call = field(default_factory=Call, kw_only=True)  # what made the result

    def __getitem__(self, key: str) -> Section:
        if key not in self.sections:
            raise KeyError(str(unknown_name("section", str(key), self.sections)))
        return self.sections[key]

    def blocks(self, kind: type) -> list[Any]:
        return [
            block for section in self.sections.values() for block in section.blocks if isinstance(block, kind)
        ]

    def _repr_html_(self) -> str:
        return "\n".join(
            [self.heading._repr_html_(), *(part._repr_html_() for part in self.sections.values())]
        )

    def __repr__(self) -> str:
        return "\n\n".join(filter(None, map(repr, (self.heading, *self.sections.values()))))
