"""The pieces of a report. They hold plain text, which is escaped when a page is made."""

import math
from base64 import b64encode
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property
from typing import Any, Self

import pandas as pd

from statcmp.evaluation.calls import Call
from statcmp.findings import Finding
from statcmp.report.document import plotting, wording
from statcmp.report.writers.html import template

MOST_ROWS_SHOWN = 120
MOST_COLUMNS_SHOWN = 20
PAGE_WIDTH, WIDEST_TEXT, PADDING = 122, 24, 2  # in characters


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

    def cells(self) -> pd.DataFrame:
        printed = self._printed.iloc[:MOST_ROWS_SHOWN, :MOST_COLUMNS_SHOWN]
        columns = [
            ["" if cell is None else self.formats.get(name, _format_cell)(cell) for cell in column.tolist()]
            for name, column in printed.items()
        ]
        return pd.DataFrame(list(zip(*columns, strict=True)), printed.index, printed.columns, dtype=object)

    def parts(self) -> list[pd.DataFrame]:
        """The cells, in runs of columns that fit a printed page beside the row headings."""
        cells = self.cells()
        if not any(cells.index.names):
            return [cells]
        room = PAGE_WIDTH - sum(_width(cells.index.get_level_values(at)) for at in range(cells.index.nlevels))
        headers = cells.columns.get_level_values(-1)
        widths = [_width([*str(header).split(), *cells.iloc[:, at]]) for at, header in enumerate(headers)]
        n_parts = max(math.ceil(sum(widths) / max(room, WIDEST_TEXT + PADDING)), 1)
        size = max(math.ceil(len(widths) / n_parts), 1)
        return [cells.iloc[:, start : start + size] for start in range(0, max(len(widths), 1), size)]

    def row_headings(self) -> list[list[str]]:
        index = self._printed.index[:MOST_ROWS_SHOWN]
        if not any(index.names):
            return [[] for _ in index]
        keys = [key if isinstance(key, tuple) else (key,) for key in index]
        return [
            ["" if key[: level + 1] == above[: level + 1] else str(part) for level, part in enumerate(key)]
            for key, above in zip(keys, [(), *keys], strict=False)
        ]

    @property
    def full_note(self) -> str:
        rows, columns = self._printed.shape
        if rows <= MOST_ROWS_SHOWN and columns <= MOST_COLUMNS_SHOWN:
            return self.note
        cut = (
            f"Only the first part of {rows:,} rows and {columns:,} columns is "
            f"shown; see tables/{self.name}.csv."
        )
        return f"{self.note} {cut}".strip()

    @property
    def _printed(self) -> pd.DataFrame:
        return self.frame if self.shown is None else self.shown

    def __str__(self) -> str:
        cells = self.cells().map(lambda cell: str(cell).replace("\n", " "))
        return "\n".join(
            filter(None, [self.caption, cells.to_string(index=any(cells.index.names)), self.full_note])
        )


def _width(cells: Iterable[object]) -> int:
    """Longer text wraps."""
    longest = max((len(line) for cell in cells for line in str(cell).splitlines()), default=0)
    return min(longest, WIDEST_TEXT) + PADDING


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
        return template("section.html").render(section=self)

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
