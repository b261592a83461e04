"""Tables, and their layout as columns of text fitted to a page.

Plain text, HTML, Word and LaTeX all print these columns.
"""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from itertools import groupby
from typing import Any

import pandas as pd

from statcmp.printout.text import fixed, length_on_screen

# Widths are in characters, and a digit is one character wide.
PADDING = 2
INDENT = "   "  # begins the heading of a row that stands under another
MAX_WORD_WIDTH = 20  # a longer word may be broken anywhere
MIN_TEXT_WIDTH = 10
MAX_NUMBER_WIDTH = 40  # with its interval
MAX_LINES_KEPT_TOGETHER = 36

_NUMBER = re.compile(r"(?:[-+−±<>≤≥\d.,;∞%()/e*\s]|to|of|n/a|inf)+")


@cache
def serif_width(letter: str) -> float:
    """Estimate a letter's width in a serif font, as a multiple of a digit's."""
    if letter in " .,()il":
        return 0.6
    return 1.5 if letter.isupper() or letter in "mw%−+<>=±×" else length_on_screen(letter)


@dataclass(frozen=True)
class Medium:
    """The room that a page has for a table, and how the width of a text is measured there."""

    width: int
    # A manuscript cannot send its reader to a CSV file, so by default tables are cut very late.
    max_rows: int = 1000
    max_columns: int = 60
    length: Callable[[str], int] = length_on_screen
    turned_width: int = 0  # the room on a page that is turned sideways


# The HTML page is this wide when it is printed. On a screen, a wider table scrolls.
SCREEN = Medium(width=116, max_rows=120, max_columns=20, turned_width=180)


@dataclass(frozen=True)
class Link:
    """A table cell that leads to another page."""

    text: str
    url: str

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True)
class Bold:
    """A table cell in bold type. Plain text gives it a star."""

    text: str

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True, eq=False)
class Table:
    """A table, saved whole and at full precision as tables/`name`.csv.

    The page prints `shown` if given, else `frame`: each column through its entry in `formats`, other
    floats to three decimals, None as an empty cell. A named index becomes the row headings, printed
    once per run of equal values. Two-level columns get a spanning header. A large table is cut.

    With `nested`, an index of variable and level takes one column, each level indented under its variable.
    A row whose level is "" is the variable's own: it suits a number's summary, or a count of missing values.
    """

    name: str
    caption: str
    frame: pd.DataFrame
    formats: Mapping[Any, Callable[[Any], str]] = field(default_factory=dict)
    note: str = ""
    shown: pd.DataFrame | None = None
    nested: bool = False
    label: str = ""  # such as "Table S2"; `as_paper` sets it

    def cells(self, medium: Medium = SCREEN) -> pd.DataFrame:
        """Format as many rows and columns as the medium has room for."""
        printed = self._printed.iloc[: medium.max_rows, : medium.max_columns]
        columns = [
            ["" if cell is None else self.formats.get(name, _format_cell)(cell) for cell in column.tolist()]
            for name, column in printed.items()
        ]
        return pd.DataFrame(list(zip(*columns, strict=True)), printed.index, printed.columns, dtype=object)

    def note_within(self, medium: Medium = SCREEN) -> str:
        """Return the note, followed by what is cut to fit the table within the medium."""
        limits = (medium.max_rows, medium.max_columns)
        sizes = zip(self._printed.shape, limits, ("rows", "columns"), strict=True)
        cuts = [f"{limit:,} of {size:,} {unit}" for size, limit, unit in sizes if size > limit]
        if not cuts:
            return self.note
        csv = f"; see tables/{self.name}.csv" if self.name else ""
        return f"{self.note} Shown are the first {' and '.join(cuts)}{csv}.".strip()

    def lay_out(self, medium: Medium) -> TableLayout:
        """Fit the table to a page, with its columns side by side if they can be.

        A table that is too wide nests its levels, then puts intervals below their estimates, then turns the
        page. Only one that still does not fit is split.
        """
        nested = replace(self, nested=True)._columns(medium)
        narrow = [column.with_intervals_below() for column in nested]
        turned = max(medium.turned_width, medium.width)
        attempts = [(self._columns(medium), medium.width), (nested, medium.width), (narrow, medium.width)]
        attempts.append((nested, turned))
        columns, room = next((fit for fit in attempts if _min_width(fit[0]) <= fit[1]), (narrow, turned))
        n_headings = max(sum(column.is_index for column in columns), 1)
        headings = columns[:n_headings]
        runs = _split_evenly(columns[n_headings:], room - _min_width(headings))
        parts = [TablePart([*headings, *run], n_headings, room) for run in runs]
        return TableLayout(parts if columns else [], self.note_within(medium), room > medium.width)

    def text(self, medium: Medium = SCREEN) -> str:
        """Print the table as plain text, with numbers aligned right and words left."""
        columns = self._columns(medium)
        padded = []
        has_spans = any(column.span for column in columns)
        for position, column in enumerate(columns):
            starts_span = not position or column.span != columns[position - 1].span
            above = [column.span if starts_span else ""] if has_spans else []
            cells = (f"*{cell}" if isinstance(cell, Bold) else str(cell) for cell in column.cells)
            texts = [text.replace("\n", " ") for text in (*above, column.header, *cells)]
            pad, width = str.rjust if column.is_number else str.ljust, max(map(length_on_screen, texts))
            padded.append([pad(text, width - length_on_screen(text) + len(text)) for text in texts])
        lines = ["  ".join(row).rstrip() for row in zip(*padded, strict=True)]
        caption = f"{self.label}. {self.caption}" if self.label else self.caption
        return "\n".join(filter(None, [caption, *lines, self.note_within(medium)]))

    def __str__(self) -> str:
        return self.text()

    @property
    def _printed(self) -> pd.DataFrame:
        return self.frame if self.shown is None else self.shown

    def _columns(self, medium: Medium) -> list[TextColumn]:
        cells = _nest_levels(self.cells(medium)) if self.nested else self.cells(medium)
        return [*_index_columns(cells.index, medium), *_value_columns(cells, medium)]


def _nest_levels(cells: pd.DataFrame) -> pd.DataFrame:
    """Turn an index of several levels into one, whose last level is indented under a row for the others."""
    if cells.index.nlevels == 1:
        return cells
    labels, rows, above = [], [], None
    for (*variable, level), row in zip(cells.index, cells.to_numpy().tolist(), strict=True):
        heading = ", ".join(filter(None, map(str, variable)))
        if variable != above and level != "":
            labels.append(heading)
            rows.append([""] * len(row))
        labels.append(heading if level == "" else f"{INDENT}{level}")
        rows.append(row)
        above = variable
    name = ", ".join(str(name) for name in cells.index.names[:-1] if name)
    return pd.DataFrame(rows, pd.Index(labels, name=name or " "), cells.columns, dtype=object)


def _format_cell(cell: object) -> object:
    if isinstance(cell, bool):
        return "yes" if cell else "no"
    if isinstance(cell, int):
        return fixed(cell, 0)
    if isinstance(cell, float):
        return fixed(cell)
    return cell if isinstance(cell, Link | Bold) else str(cell)


@dataclass(frozen=True)
class TextColumn:
    """A column of formatted cells, with the widths that it needs."""

    span: str  # the upper header, which neighbouring columns share
    header: str
    cells: Sequence[object]
    length: Callable[[str], int]
    is_index: bool = False
    min_span_width: int = 0  # this column's share of the longest word in `span`

    @cached_property
    def texts(self) -> list[str]:
        return list(map(str, self.cells))

    @cached_property
    def is_number(self) -> bool:
        """Whether at least half of the cells are numbers. A word such as "reference" aligns with them."""
        filled = [] if self.is_index else [text for text in self.texts if text]
        n_numbers = sum(bool(_NUMBER.fullmatch(text)) for text in filled)
        return bool(filled) and n_numbers >= len(filled) / 2 and self.longest_line <= MAX_NUMBER_WIDTH

    @cached_property
    def has_long_word(self) -> bool:
        return self.longest_word > MAX_WORD_WIDTH

    @cached_property
    def natural_width(self) -> int:
        return max(max(self.longest_line, self.length(self.header)) + PADDING, self.min_width)

    @cached_property
    def min_width(self) -> int:
        """The narrowest that the column can be, given that text wraps and numbers do not."""
        cells = self.longest_line if self.is_number else min(self.longest_line, MIN_TEXT_WIDTH)
        return max(cells, min(self.longest_word, MAX_WORD_WIDTH), self.min_span_width) + PADDING

    def with_intervals_below(self) -> TextColumn:
        if not self.is_number:
            return self
        texts = (re.sub(r"(?<=\S) (?=\()", "\n", text) for text in self.texts)
        pairs = zip(self.cells, texts, strict=True)
        return replace(self, cells=[Bold(text) if isinstance(cell, Bold) else text for cell, text in pairs])

    @cached_property
    def longest_line(self) -> int:
        return max((self.length(line) for text in self.texts for line in text.splitlines()), default=0)

    @cached_property
    def longest_word(self) -> int:
        in_bold = _longest_word(self.header, self.length) + 1  # a bold header is wider
        return max(in_bold, _longest_word(" ".join(self.texts), self.length))


def _longest_word(text: str, length: Callable[[str], int]) -> int:
    return max(map(length, text.split()), default=0)


@dataclass(frozen=True)
class TablePart:
    """The columns of a table that fit side by side. The first `n_headings` name the rows."""

    columns: Sequence[TextColumn]
    n_headings: int
    room: int

    @property
    def spans(self) -> list[tuple[str, list[int]]]:
        """The upper header row, if there is one: each label, with the positions of its columns."""
        labels = [column.span for column in self.columns]
        runs = ((label, list(run)) for label, run in groupby(range(len(labels)), labels.__getitem__))
        return list(runs) if any(labels) else []

    @cached_property
    def rows(self) -> list[tuple[object, ...]]:
        return list(zip(*(column.cells for column in self.columns), strict=True))

    @property
    def min_width(self) -> int:
        return _min_width(self.columns)

    @property
    def natural_width(self) -> int:
        return sum(column.natural_width for column in self.columns)

    @cached_property
    def widths(self) -> list[float]:
        """The columns' widths: each one's minimum, plus spare room in proportion to what it could use."""
        extra_wanted = [min(column.natural_width, self.room) - column.min_width for column in self.columns]
        share_granted = min(max(self.room - self.min_width, 0) / max(sum(extra_wanted), 1), 1)
        shrink_factor = min(self.room / self.min_width, 1)
        return [
            shrink_factor * column.min_width + share_granted * extra
            for column, extra in zip(self.columns, extra_wanted, strict=True)
        ]

    @cached_property
    def heights(self) -> list[int]:
        """The estimated number of lines in each row."""
        by_column = [
            [
                sum(math.ceil(column.length(line) / max(width - PADDING, 1)) for line in text.splitlines())
                for text in column.texts
            ]
            for column, width in zip(self.columns, self.widths, strict=True)
        ]
        return [max(1, *lines) for lines in zip(*by_column, strict=True)]

    @property
    def n_lines(self) -> int:
        return sum(self.heights) + 2  # with the header

    @property
    def is_short(self) -> bool:
        return self.n_lines <= MAX_LINES_KEPT_TOGETHER

    @property
    def groups(self) -> list[list[tuple[object, ...]]]:
        """The rows, in runs that stand under one heading."""
        groups: list[list[tuple[object, ...]]] = []
        for row in self.rows:
            if not groups or (row[0] != "" and not str(row[0]).startswith(INDENT)):
                groups.append([])
            groups[-1].append(row)
        return groups


@dataclass(frozen=True)
class TableLayout:
    """A table that is ready to print, in one part or, if it is too wide, in several."""

    parts: Sequence[TablePart]
    note: str  # says so if the table was cut
    is_turned: bool  # whether it needs a page that is turned sideways

    @property
    def is_short(self) -> bool:
        """Whether the table is short enough to be kept on one page."""
        return sum(part.n_lines for part in self.parts) <= MAX_LINES_KEPT_TOGETHER


def _min_width(columns: Sequence[TextColumn]) -> int:
    return sum(column.min_width for column in columns)


def _index_columns(index: pd.Index, medium: Medium) -> Iterator[TextColumn]:
    """Yield a column for each level of a named index, with a repeated label printed once."""
    if not any(index.names):
        return
    keys = [key if index.nlevels > 1 else (key,) for key in index]
    for level, name in enumerate(index.names):
        labels = [
            "" if key[: level + 1] == above[: level + 1] else str(key[level])
            for key, above in zip(keys, [(), *keys], strict=False)
        ]
        yield TextColumn("", str(name or ""), labels, medium.length, is_index=True)


def _value_columns(cells: pd.DataFrame, medium: Medium) -> Iterator[TextColumn]:
    n_spanned = Counter(cells.columns.get_level_values(0))
    for name, column in cells.items():
        span, header = (name[0], name[-1]) if cells.columns.nlevels > 1 else ("", name)
        share = min(_longest_word(str(span), medium.length), MAX_WORD_WIDTH) // n_spanned[span] if span else 0
        yield TextColumn(str(span), str(header), column.tolist(), medium.length, min_span_width=share)


def _split_evenly(columns: Sequence[TextColumn], room: int) -> list[list[TextColumn]]:
    """Split columns into the fewest runs that fit the room, as even in width as they can be."""
    fewest = len(_split_greedily(columns, room))
    even = _min_width(columns) // fewest
    attempts = (_split_greedily(columns, width) for width in range(min(even, room), room + 1))
    return next(runs for runs in attempts if len(runs) == fewest)


def _split_greedily(columns: Sequence[TextColumn], room: int) -> list[list[TextColumn]]:
    runs: list[list[TextColumn]] = [[]]
    for column in columns:
        if runs[-1] and _min_width([*runs[-1], column]) > room:
            runs.append([])
        runs[-1].append(column)
    return runs
