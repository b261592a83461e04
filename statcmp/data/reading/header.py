"""The rows at the top of a grid: which holds the names, and which only describe the columns."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from statcmp.data.reading.cells import Cells
from statcmp.data.reading.column_types import MISSING, MISSING_NUMBERS
from statcmp.data.reading.numerals import DECORATED_NUMBER, is_number
from statcmp.errors import InputError

Row = list[str | None]
SAMPLED_ROWS = 200
MAX_HEADER_ROWS = 10
MIN_ROWS_TO_KNOW_LEVELS = 10


@dataclass(frozen=True)
class CellGrid:
    """Every row of a text file or sheet, as trimmed text; empty cells are null."""

    columns: list[Cells]
    description: str  # a sentence on the file's format
    widths: np.ndarray | None = None  # the cells on each line of a text file
    usual_decimal: str | None = None  # the decimal mark, if the format implies one
    uncomputed: Sequence[tuple[int, str]] = ()  # the row and name of each formula cell without a value

    @cached_property
    def filled(self) -> np.ndarray:
        """How many cells of each row hold something."""
        filled = np.full(max(map(len, self.columns), default=0), len(self.columns), dtype=np.int32)
        for column in self.columns:
            if column.null_count:
                filled -= column.is_null().to_numpy()
        return filled

    def rows(self, positions: np.ndarray) -> list[Row]:
        if not len(positions):
            return []
        start, stop = int(positions[0]), int(positions[-1]) + 1
        cells = [column[start:stop].take(positions - start).to_pylist() for column in self.columns]
        return [list(row) for row in zip(*cells, strict=True)]


@dataclass(frozen=True)
class Header:
    at: int | None  # the row of names, if there is one
    start: int  # where the data start
    names: Row
    labels: Row  # a survey's questions
    n_descriptions: int = 0  # rows of units or questions between the names and the data


def find_header(grid: CellGrid, used: np.ndarray, given: int | None) -> Header:
    """`used` are the rows that hold something; `given` is the user's `header`."""
    nothing: Row = [None] * len(grid.columns)
    if given == 0:
        return Header(None, 0, nothing, nothing)
    if given is not None:
        used = used[used >= given - 1]
        if not len(used) or used[0] != given - 1:
            raise InputError(f"`header` is {given}, but that row of the file is empty. Rows count from 1.")
    used = used[:SAMPLED_ROWS]
    rows = grid.rows(used)
    at, numeric = _first_full_row(rows, grid.filled[used], is_given=given is not None)
    if given is None and not _is_header(rows, at, numeric, used[at] + 1):
        first = next(row for row in range(at + 1) if row == at or _has_values(rows, row, numeric))
        return Header(None, used[first], nothing, nothing)
    n_descriptions = _count_descriptions(rows, at, numeric)
    names, labels = rows[at], nothing
    if at and used[at] - used[at - 1] == 1:
        names = _under_headings(rows[at - 1], names, rows[at + 1 :])
    if n_descriptions:
        names, labels = _over_subheadings(names, rows[at + 1]), _questions(names, rows[at + 1])
    return Header(used[at], used[at + n_descriptions] + 1, names, labels, n_descriptions)


def _first_full_row(rows: list[Row], filled: np.ndarray, *, is_given: bool) -> tuple[int, list[bool]]:
    """The first row that is no title, and which columns hold numbers."""
    usual = np.median(filled[len(rows) // 2 :])
    first = 0 if is_given else int(np.argmax(filled > usual / 2))
    numeric = [_holds_numbers(cells[first + 1 :]) for cells in zip(*rows, strict=True)]
    if is_given:
        return first, numeric
    # Titles and headings over several columns are followed by a fuller row of names.
    for later in range(first + 1, min(first + MAX_HEADER_ROWS, len(rows) - 1)):
        if _ends_a_survey_header(rows, later):
            break
        if filled[later] > filled[first] and not _has_values(rows, later, numeric):
            first = later
        elif filled[later] > usual / 2 and _has_values(rows, later, numeric):
            break
    return first, numeric


def _has_values(rows: list[Row], at: int, numeric: list[bool]) -> bool:
    _, numbers, levels = _votes(rows, at, numeric)
    return numbers + levels > 0


def _is_blank(cell: str | None) -> bool:
    return cell is None or cell in MISSING or cell in MISSING_NUMBERS


def _holds_numbers(cells: tuple[str | None, ...]) -> bool:
    present = [cell for cell in cells[-20:] if cell and not _is_blank(cell)]
    return sum(map(is_number, present)) > len(present) / 2


def _votes(rows: list[Row], at: int, numeric: list[bool]) -> tuple[int, int, int]:
    """How many of the row's cells look like names, how many are numbers, and how many recur below."""
    names = numbers = levels = 0
    below = [row for row in rows[at + 1 :] if row != rows[at]] or rows[at + 1 :]
    for position, cell in enumerate(rows[at]):
        if cell is None or _is_blank(cell):
            continue
        if numeric[position]:
            if is_number(cell) or (cell[0] in "<>" and re.match(DECORATED_NUMBER, cell)):
                numbers += 1
            else:
                names += 1
            continue
        others = {text.casefold() for row in below if (text := row[position])}
        if cell.casefold() in others:
            levels += 1
        elif len(others) <= len(below) / 2:  # where nothing recurs, a new word tells nothing
            names += 1
    return names, numbers, levels


def _is_header(rows: list[Row], at: int, numeric: list[bool], row_number: int) -> bool:
    names, numbers, levels = _votes(rows, at, numeric)
    cells = [cell for cell in rows[at] if cell]
    are_positions = cells in ([str(n + start) for n in range(len(cells))] for start in (0, 1))
    are_years = all(re.fullmatch(r"(19|20)\d\d", cell) for cell in cells) and _numbers_count_up(cells)
    if len(cells) > 2 and (are_positions or are_years):
        return True
    if not names:
        return numbers + levels == 0  # a row that tells nothing is taken for names
    if not numbers and _words_over_numbers(rows[at], numeric) and len(set(cells)) == len(cells):
        return True  # though `smoker` may be a name and a level
    count_up = _numbers_count_up(cells)
    if names > 2 * (numbers + levels) or (count_up and not levels):
        return True
    if levels and numbers + levels > 2 * names and not count_up:
        return False
    below = {cell for row in rows[at + 1 :] for cell in row}
    word = next((cell for cell in cells if not is_number(cell) and cell not in below), cells[0])
    raise InputError(
        f"Row {row_number} could hold column names or data: it has {word[:40]!r} among ordinary values. "
        f"Set `header` to {row_number} if it holds the names, or to 0 if the file has none."
    )


def _numbers_count_up(cells: list[str]) -> bool:
    """Years, visits and wavelengths make numeric column names."""
    steps = np.diff([float(cell) for cell in cells if re.fullmatch(r"[0-9]+(\.[0-9]+)?", cell)])
    return len(steps) > 0 and bool((steps == 1).all() or (len(steps) > 4 and (steps > 0).all()))


def _words_over_numbers(row: Row, numeric: list[bool]) -> set[str]:
    cells = (cell for cell, is_numeric in zip(row, numeric, strict=True) if is_numeric)
    return {cell for cell in cells if cell and not _is_blank(cell)}


def _count_descriptions(rows: list[Row], at: int, numeric: list[bool]) -> int:
    """The rows of units or questions under the names: those with no number and no level that recurs.

    No patient is lost with them, since a patient's outcome would recur.
    """
    following = range(at + 1, min(at + MAX_HEADER_ROWS, len(rows)))
    for row in following:
        if _ends_a_survey_header(rows, row):
            return row - at
    return next((row - at - 1 for row in following if not _describes(rows, row, numeric)), 0)


def _ends_a_survey_header(rows: list[Row], at: int) -> bool:
    """As Qualtrics and SurveyMonkey write it. A patient's answer can be `Response` too."""
    if all(cell.startswith('{"ImportId"') for cell in rows[at] if cell):
        return True
    is_marked = rows[at].count("Response") > 1 or "Open-Ended Response" in rows[at]
    return is_marked and rows[at][0] is None and not any("Response" in row for row in rows[at + 1 :])


def _describes(rows: list[Row], at: int, numeric: list[bool]) -> bool:
    n_below = len(rows) - at - 1
    if n_below < 2 or rows[at] == rows[at - 1]:
        return False
    if all(set(cell) <= set("-–—=: ") for cell in rows[at] if cell):
        return True  # a rule, or no units
    names, numbers, levels = _votes(rows, at, numeric)
    n_words = len(_words_over_numbers(rows[at], numeric))
    is_wordy = n_words > 1 or ((n_words > 0 or names > 2) and n_below >= MIN_ROWS_TO_KNOW_LEVELS)
    return is_wordy and not numbers and not levels


def _spread(headings: Row) -> Row:
    """A heading also stands over the unheaded columns to its right."""
    spread = list(headings)
    for position in range(1, len(spread)):
        spread[position] = spread[position] or spread[position - 1]
    return spread


def _under_headings(headings: Row, names: Row, body: list[Row]) -> Row:
    """A column without a name takes its heading, and columns of one name are told apart by theirs."""
    if sum(map(bool, headings)) < 2 or any(cell and cell.endswith(":") for cell in headings):
        return names  # a title
    uses, full = Counter(names), list(names)
    for position, (name, heading) in enumerate(zip(names, _spread(headings), strict=True)):
        if name is None and any(row[position] for row in body):
            full[position] = headings[position]
        elif name and heading and uses[name] > 1:
            full[position] = f"{heading} {name}"
    return full


def _over_subheadings(names: Row, subheadings: Row) -> Row:
    """Columns that share a name, as a question's options do, are told apart by the row below."""
    spread = [
        wide if below else name for name, wide, below in zip(names, _spread(names), subheadings, strict=True)
    ]
    uses = Counter(spread)
    return [
        f"{name} {below}" if name and below and uses[name] > 1 else name
        for name, below in zip(spread, subheadings, strict=True)
    ]


def _questions(names: Row, below: Row) -> Row:
    """The row's cells if they are sentences; units would make poor labels."""
    own = [cell if name and cell != name else None for name, cell in zip(names, below, strict=True)]
    n_sentences = sum(len(cell.split()) > 2 or cell.endswith("?") for cell in own if cell)
    return own if n_sentences > sum(map(bool, own)) / 3 else [None] * len(own)
