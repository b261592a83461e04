"""A table's cells as columns of text, fitted to the width of a page. Every writer prints these."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import groupby
from typing import TYPE_CHECKING

from statcmp.report.document.wording import length_on_screen

if TYPE_CHECKING:
    import pandas as pd

    from statcmp.report.document.blocks import Table

# In characters, of which a digit is one.
PADDING = 2
LONGEST_WORD = 20  # a longer one may be broken anywhere
NARROWEST_TEXT = 10
LONGEST_NUMBER = 40  # with its interval
# A manuscript cannot send its reader to a CSV file, so its tables are cut far later than the page's.
MAX_ROWS_PRINTED, MAX_COLUMNS_PRINTED = 1000, 60
MAX_LINES_KEPT_TOGETHER = 36

_NUMBER = re.compile(r"(?:[-+−±<>≤≥\d.,;∞%()/e*\s]|to|of|n/a)+")


@cache
def serif_width(letter: str) -> float:
    if letter in " .,()il":
        return 0.6
    return 1.5 if letter.isupper() or letter in "mw%−+<>=±×" else length_on_screen(letter)


@dataclass(frozen=True)
class Medium:
    """The room for a table."""

    width: int
    most_rows: int = MAX_ROWS_PRINTED
    most_columns: int = MAX_COLUMNS_PRINTED
    length: Callable[[str], int] = length_on_screen


@dataclass(frozen=True)
class TextColumn:
    span: str  # the header above its own, which it shares with its neighbours
    header: str
    cells: Sequence[object]
    length: Callable[[str], int]
    is_index: bool = False
    least_for_span: int = 0  # its share of that header's longest word

    @cached_property
    def texts(self) -> list[str]:
        return list(map(str, self.cells))

    @cached_property
    def is_number(self) -> bool:
        """A few words among numbers, such as "reference", are aligned with them."""
        filled = [] if self.is_index else [text for text in self.texts if text]
        n_numbers = sum(bool(_NUMBER.fullmatch(text)) for text in filled)
        return 2 * n_numbers >= len(filled) > 0 and self.longest_line <= LONGEST_NUMBER

    @cached_property
    def has_long_word(self) -> bool:
        return self.longest_word > LONGEST_WORD

    @cached_property
    def natural_width(self) -> int:
        return max(max(self.longest_line, self.length(self.header)) + PADDING, self.least_width)

    @cached_property
    def least_width(self) -> int:
        """Text wraps; numbers do not."""
        cells = self.longest_line if self.is_number else min(self.longest_line, NARROWEST_TEXT)
        return max(cells, min(self.longest_word, LONGEST_WORD), self.least_for_span) + PADDING

    def with_intervals_below(self) -> "TextColumn":
        if not self.is_number:
            return self
        return replace(self, cells=[re.sub(r" (?=\(.* to )", "\n", text) for text in self.texts])

    @cached_property
    def longest_line(self) -> int:
        return max((self.length(line) for text in self.texts for line in text.splitlines()), default=0)

    @cached_property
    def longest_word(self) -> int:
        in_bold = _longest_word(self.header, self.length) + 1
        return max(in_bold, _longest_word(" ".join(self.texts), self.length))


def _longest_word(text: str, length: Callable[[str], int]) -> int:
    return max(map(length, text.split()), default=0)


@dataclass(frozen=True)
class TablePart:
    """As many of a table's columns as fit side by side. The first `n_headings` name the rows."""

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
    def least_width(self) -> int:
        return sum(column.least_width for column in self.columns)

    @property
    def natural_width(self) -> int:
        return sum(column.natural_width for column in self.columns)

    @cached_property
    def widths(self) -> list[float]:
        """Each column's least width, and a share of the spare room by how much more it could use."""
        wishes = [min(column.natural_width, self.room) - column.least_width for column in self.columns]
        granted = min(max(self.room - self.least_width, 0) / max(sum(wishes), 1), 1)
        squeeze = min(self.room / self.least_width, 1)
        return [
            squeeze * column.least_width + granted * wish
            for column, wish in zip(self.columns, wishes, strict=True)
        ]

    @cached_property
    def heights(self) -> list[int]:
        """About how many lines each row takes."""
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
            if row[0] != "" or not groups:
                groups.append([])
            groups[-1].append(row)
        return groups


@dataclass(frozen=True)
class TableLayout:
    parts: Sequence[TablePart]
    note: str  # says so if the table was cut

    @property
    def is_short(self) -> bool:
        """Whether it is best kept on one page."""
        return sum(part.n_lines for part in self.parts) <= MAX_LINES_KEPT_TOGETHER


def lay_out(table: "Table", medium: Medium) -> TableLayout:
    """A table that is too wide puts its intervals below their estimates, and then comes in parts."""
    cells = table.cells(medium.most_rows, medium.most_columns)
    columns = [*_headings(cells.index, medium), *_values(cells, medium)]
    n_headings = max(len(columns) - cells.shape[1], 1)
    if TablePart(columns, n_headings, medium.width).least_width > medium.width:
        columns = [column.with_intervals_below() for column in columns]
    headings = columns[:n_headings]
    room = medium.width - sum(column.least_width for column in headings)
    parts = [
        TablePart([*headings, *run], n_headings, medium.width) for run in _runs(columns[n_headings:], room)
    ]
    return TableLayout(parts if columns else [], table.note_within(medium.most_rows, medium.most_columns))


def _headings(index: "pd.Index", medium: Medium) -> Iterator[TextColumn]:
    """A named index, each label printed once per run."""
    if not any(index.names):
        return
    keys = [key if index.nlevels > 1 else (key,) for key in index]
    for level, name in enumerate(index.names):
        labels = [
            "" if key[: level + 1] == above[: level + 1] else str(key[level])
            for key, above in zip(keys, [(), *keys], strict=False)
        ]
        yield TextColumn("", str(name or ""), labels, medium.length, is_index=True)


def _values(cells: "pd.DataFrame", medium: Medium) -> Iterator[TextColumn]:
    n_spanned = Counter(cells.columns.get_level_values(0))
    for name, column in cells.items():
        span, header = (name[0], name[-1]) if cells.columns.nlevels > 1 else ("", name)
        share = min(_longest_word(str(span), medium.length), LONGEST_WORD) // n_spanned[span] if span else 0
        yield TextColumn(str(span), str(header), column.tolist(), medium.length, least_for_span=share)


def _runs(columns: Sequence[TextColumn], room: int) -> list[list[TextColumn]]:
    """The fewest runs that fit, as even as they can be."""
    fewest = len(_filled(columns, room))
    even = sum(column.least_width for column in columns) // fewest
    attempts = (_filled(columns, width) for width in range(min(even, room), room + 1))
    return next(runs for runs in attempts if len(runs) == fewest)


def _filled(columns: Sequence[TextColumn], room: int) -> list[list[TextColumn]]:
    runs: list[list[TextColumn]] = [[]]
    for column in columns:
        if runs[-1] and sum(other.least_width for other in (*runs[-1], column)) > room:
            runs.append([])
        runs[-1].append(column)
    return runs
