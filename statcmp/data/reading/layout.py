"""Finding the table in a grid of text cells: its header, and the titles, notes and totals around it."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import compress

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from statcmp.data.names import as_text, counted, folded, tidy_name
from statcmp.data.reading.cells import (
    DECORATED_NUMBER,
    NO_ROWS,
    CellGrid,
    Cells,
    Row,
    UntypedTable,
    is_number,
    map_columns,
)
from statcmp.data.reading.column_types import column_names
from statcmp.data.reading.missing_codes import CODES_IN_NUMBERS, DEFAULT_CODES
from statcmp.errors import InputError

MAX_FOOTER_ROWS = 10
TOTALS = re.compile(
    r"((grand |sub-?)?totals?|sum|summe|gesamt|totale?|count|mean|average|avg|mittelwert|moyenne|median"
    r"|m(in|ax)(imum)?|sd|st(andar)?d?\.? ?dev(iation)?|variance)\.?( ?[:(].*)?",
    re.I,
)
TOTALS_THAT_ARE_NAMES = ("max", "min", "sd")  # Max and Min are people, and SD is a state
MAX_SUMMARY_ROWS = 4
MIN_SUMMARISED_ROWS = 5
ROUNDING = 0.051  # a mean may be given to one decimal

SAMPLED_ROWS = 200
MAX_HEADER_ROWS = 10
MIN_ROWS_TO_KNOW_LEVELS = 10


@dataclass(frozen=True)
class Header:
    """Where a grid's column names are, and what they are."""

    at: int | None  # the row of names, if there is one
    start: int  # where the data start
    names: Row
    labels: Row  # a survey's questions
    n_descriptions: int = 0  # rows of units or questions between the names and the data


def find_table(grid: CellGrid, *, header: int | None, footer: int | None, repair: bool) -> UntypedTable:
    """Return the table's columns, with notes on the rows that were left out around it."""
    used = np.flatnonzero(grid.filled)
    if not len(used):
        raise InputError("The file is empty.")
    top = find_header(grid, used, header)
    body = used[used >= top.start]
    n_footer = _count_footnotes(grid, body) if footer is None else footer
    body = body[: max(len(body) - n_footer, 0)]
    _refuse_uncomputed(grid, body)
    repeats = _repeated_headers(grid, body, top)
    body = np.setdiff1d(body, repeats, assume_unique=True)
    if not len(body):
        raise InputError(NO_ROWS)
    if footer is None:
        _refuse_totals(grid, body)
    n_short = _check_widths(grid, body, top, repair)
    columns = [_take(column, body) for column in grid.columns]
    kept = [at for at, cells in enumerate(columns) if top.names[at] or cells.null_count < len(cells)]
    places = dict(zip(column_names([top.names[at] for at in kept], repair=repair), kept, strict=True))
    left_out = {
        "above the table": int((used < (top.start if top.at is None else top.at)).sum()),
        "of units or descriptions under the names": top.n_descriptions,
        "repeating the names": len(repeats),
        "below the table": n_footer,
    }
    notes = [grid.description]
    if top.at is None:
        notes.append("There is no header row, so the columns are named V1, V2, ...")
    notes += [f"Left out: {counted(count, 'row')} {where}." for where, count in left_out.items() if count]
    if n_short:
        notes.append(f"Filled up with missing cells: {counted(n_short, 'short row')}.")
    return UntypedTable(
        {name: columns[at] for name, at in places.items()},
        notes,
        {name: tidy_name(top.labels[at]) for name, at in places.items() if top.labels[at]},
        usual_decimal=grid.usual_decimal,
        skipped=np.flatnonzero(np.bincount(body - top.start) == 0).tolist(),  # the gaps in `body`
    )


def _take(column: Cells, rows: np.ndarray) -> Cells:
    is_run = rows[-1] - rows[0] + 1 == len(rows)
    return column[int(rows[0]) : int(rows[-1]) + 1] if is_run else column.take(rows)


def _refuse_uncomputed(grid: CellGrid, body: np.ndarray) -> None:
    cells = [cell for row, cell in grid.uncomputed if not len(body) or body[0] <= row <= body[-1]]
    if cells:
        raise InputError(
            f"The sheet has {counted(len(cells), 'formula')} with no stored value, first in cell {cells[0]}. "
            "Open the workbook in Excel or LibreOffice, recalculate and save it."
        )


def _occurs_once(column: Cells, cell: str) -> bool:
    return pc.sum(pc.equal(column, cell)).as_py() == 1


def _first_cell(row: Row) -> tuple[int, str]:
    return next((position, cell) for position, cell in enumerate(row) if cell)


def _count_footnotes(grid: CellGrid, body: np.ndarray) -> int:
    """Count the last rows that hold nothing but a remark."""
    if len(body) < 3 or np.median(grid.filled[body]) < 2:
        return 0
    count = 0
    for row in reversed(grid.rows(body[1:][-MAX_FOOTER_ROWS:])):
        position, cell = _first_cell(row)
        is_remark = re.search(r"^#|\w[ :]+\S", cell) and _occurs_once(grid.columns[position], cell)
        if sum(cell is not None for cell in row) > 1 or not is_remark:
            break
        count += 1
    return count


def _refuse_totals(grid: CellGrid, body: np.ndarray) -> None:
    """Refuse a last row with a label such as `Total` or `Mean`."""
    last = body[-MAX_FOOTER_ROWS:]
    labels = [
        (offset, position, cell)
        for offset, row in enumerate(grid.rows(last))
        for position, cell in enumerate(row)
        if cell and TOTALS.fullmatch(cell) and _occurs_once(grid.columns[position], cell)
        if position == _first_cell(row)[0] or folded(cell).startswith("total")
    ]
    if not labels:
        return
    offset, position, cell = labels[0]
    is_a_name = folded(cell) in TOTALS_THAT_ARE_NAMES and len(labels) == 1 and offset < len(last) - 1
    if not is_a_name:
        where = f"Row {last[offset] + 1:,} has {cell[:40]!r} in column {position + 1}"
        raise _totals_error(where, len(last) - offset)


def _repeated_headers(grid: CellGrid, body: np.ndarray, top: Header) -> np.ndarray:
    """Return the rows that repeat the names, as when files are joined end to end."""
    names = [] if top.at is None else grid.rows(np.array([top.at]))[0]
    if all(name is None or is_number(name) for name in names):
        return body[:0]
    for name, column in zip(names, grid.columns, strict=True):
        if name and len(body):
            body = body[pc.equal(column, pa.scalar(name)).fill_null(False).to_numpy()[body]]
    return body


def _check_widths(grid: CellGrid, body: np.ndarray, top: Header, repair: bool) -> int:
    """Refuse lines whose cells may have slipped to other columns, and count the short lines."""
    if grid.widths is None:
        return 0
    widths = grid.widths[body]
    usual = np.bincount(widths).argmax()
    expected = usual if top.at is None else grid.widths[top.at]
    needed = max((position for position, name in enumerate(top.names, 1) if name), default=expected)
    overflows = np.zeros(len(body), dtype=bool)
    for column in grid.columns[expected:]:
        overflows |= column.is_valid().to_numpy()[body]
    short = widths < needed
    doubtful = overflows if repair else overflows | short | (widths > max(usual, expected))
    if doubtful.any():
        at = int(np.argmax(doubtful))
        if overflows[at]:
            remedy = "put quotes around cells that hold the separator"
        else:
            remedy = "set `repair` if only its last cells are absent or empty"
        raise InputError(
            f"Row {body[at] + 1:,} has {counted(widths[at], 'cell')} where the table has {expected} columns "
            f"({counted(doubtful.sum(), 'such row')} in all). Correct it, check `separator`, or {remedy}."
        )
    return int(short.sum())


def refuse_summaries(table: pd.DataFrame) -> None:
    """Refuse an unlabelled last row that holds the sums or means of the rows above."""
    columns = {str(name): column.to_numpy() for name, column in table.items() if column.dtype.kind in "fi"}
    start = max(len(table) - MAX_SUMMARY_ROWS, MIN_SUMMARISED_ROWS)
    totals = map_columns(lambda column: _sum_and_count(column[:start]), columns)
    sums, counts = np.array(list(totals.values()), float).reshape(-1, 2).T
    for at in range(start, len(table)):
        above = {name: column[:at] for name, column in columns.items()}
        row = np.array([column[at] for column in columns.values()], float)
        with np.errstate(all="ignore"):  # infinities are refused later, if their column is used
            if evidence := _summary_evidence(above, row, sums, sums / counts):
                raise _totals_error(f"Data row {at + 1:,} holds {evidence}", len(table) - at)
            sums, counts = sums + np.where(np.isnan(row), 0, row), counts + ~np.isnan(row)


@np.errstate(all="ignore")
def _sum_and_count(cells: np.ndarray) -> tuple[float, int]:
    """Return the sum and the number of the observed values, copying them only if some are missing."""
    if np.isnan(total := cells.sum()):
        cells = cells[~np.isnan(cells)]
        total = cells.sum()
    return total, len(cells)


def _summary_evidence(
    above: dict[str, np.ndarray], row: np.ndarray, sums: np.ndarray, means: np.ndarray
) -> str:
    """Describe how a row sums or averages the rows above, or return "" for an ordinary row."""
    cells, is_positive = dict(zip(above, row, strict=True)), row > 0
    are_sums = list(compress(above, is_positive & (np.abs(sums - row) < 1e-6 * row)))
    are_means = list(compress(above, is_positive & (np.abs(means - row) < ROUNDING)))
    if len(are_sums) > is_positive.sum() / 2:
        summary = "sums"
        names = [name for name in are_sums if (above[name] > 0).sum() >= MIN_SUMMARISED_ROWS]
    elif len(are_means) > is_positive.sum() / 2:
        summary = "means"  # a patient can be average, but not the only one with a fraction
        names = [name for name in are_means if cells[name] % 1 and not (above[name] % 1 > 0).any()]
    else:
        return ""
    if not names:
        return ""
    return f"the {summary} of the rows above, such as {as_text(cells[names[0]])} in column {names[0]!r}"


def _totals_error(evidence: str, n_rows: int) -> InputError:
    return InputError(
        f"{evidence}, so it looks like a totals row. Set `footer` to {n_rows} to leave out "
        f"{'that row' if n_rows == 1 else 'that row and those below it'}, or to 0 to keep every row."
    )


def find_header(grid: CellGrid, used: np.ndarray, given: int | None) -> Header:
    """Find the column names among the non-empty rows `used`, or in the row `given` as `header`."""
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
        names, labels = _over_subheadings(names, rows[at + 1]), _question_labels(names, rows[at + 1])
    return Header(used[at], used[at + n_descriptions] + 1, names, labels, n_descriptions)


def _first_full_row(rows: list[Row], filled: np.ndarray, *, is_given: bool) -> tuple[int, list[bool]]:
    """Return the first row that is not a title, and which columns hold numbers."""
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
    _, numbers, levels = _count_cell_kinds(rows, at, numeric)
    return numbers + levels > 0


def _is_blank(cell: str | None) -> bool:
    return cell is None or cell in DEFAULT_CODES or cell in CODES_IN_NUMBERS


def _holds_numbers(cells: tuple[str | None, ...]) -> bool:
    present = [cell for cell in cells[-20:] if cell and not _is_blank(cell)]
    return sum(map(is_number, present)) > len(present) / 2


def _count_cell_kinds(rows: list[Row], at: int, numeric: list[bool]) -> tuple[int, int, int]:
    """Count a row's cells that look like names, that are numbers, and that recur below as levels."""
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
    """Tell whether a row holds names or data, and raise an error if it could be either."""
    names, numbers, levels = _count_cell_kinds(rows, at, numeric)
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
    """Tell whether a row's numbers rise, as years or visits do that serve as column names."""
    steps = np.diff([float(cell) for cell in cells if re.fullmatch(r"[0-9]+(\.[0-9]+)?", cell)])
    return len(steps) > 0 and bool((steps == 1).all() or (len(steps) > 4 and (steps > 0).all()))


def _words_over_numbers(row: Row, numeric: list[bool]) -> set[str]:
    cells = (cell for cell, is_numeric in zip(row, numeric, strict=True) if is_numeric)
    return {cell for cell in cells if cell and not _is_blank(cell)}


def _count_descriptions(rows: list[Row], at: int, numeric: list[bool]) -> int:
    """Count the rows of units or questions under the names.

    Such a row has no number and no level that recurs. No patient is lost with it, since a patient's outcome
    would recur.
    """
    following = range(at + 1, min(at + MAX_HEADER_ROWS, len(rows)))
    for row in following:
        if _ends_a_survey_header(rows, row):
            return row - at
    return next((row - at - 1 for row in following if not _is_description(rows, row, numeric)), 0)


def _ends_a_survey_header(rows: list[Row], at: int) -> bool:
    """Tell whether a row is the last header row of a Qualtrics or SurveyMonkey export."""
    if all(cell.startswith('{"ImportId"') for cell in rows[at] if cell):
        return True
    is_marked = rows[at].count("Response") > 1 or "Open-Ended Response" in rows[at]
    return is_marked and rows[at][0] is None and not any("Response" in row for row in rows[at + 1 :])


def _is_description(rows: list[Row], at: int, numeric: list[bool]) -> bool:
    """Tell whether a row holds units, questions or a ruled line, and not data."""
    n_below = len(rows) - at - 1
    if n_below < 2 or rows[at] == rows[at - 1]:
        return False
    if all(set(cell) <= set("-–—=: ") for cell in rows[at] if cell):
        return True  # a rule, or no units
    names, numbers, levels = _count_cell_kinds(rows, at, numeric)
    n_words = len(_words_over_numbers(rows[at], numeric))
    is_wordy = n_words > 1 or ((n_words > 0 or names > 2) and n_below >= MIN_ROWS_TO_KNOW_LEVELS)
    return is_wordy and not numbers and not levels


def _fill_headings(headings: Row) -> Row:
    """Repeat each heading over the columns without one to its right."""
    spread = list(headings)
    for position in range(1, len(spread)):
        spread[position] = spread[position] or spread[position - 1]
    return spread


def _under_headings(headings: Row, names: Row, body: list[Row]) -> Row:
    """Complete blank or repeated names with the headings in the row above."""
    if sum(map(bool, headings)) < 2 or any(cell and cell.endswith(":") for cell in headings):
        return names  # a title
    uses, full = Counter(names), list(names)
    for position, (name, heading) in enumerate(zip(names, _fill_headings(headings), strict=True)):
        if name is None and any(row[position] for row in body):
            full[position] = headings[position]
        elif name and heading and uses[name] > 1:
            full[position] = f"{heading} {name}"
    return full


def _over_subheadings(names: Row, subheadings: Row) -> Row:
    """Complete repeated names, such as those of a question's options, with the row below."""
    spread = [
        wide if below else name
        for name, wide, below in zip(names, _fill_headings(names), subheadings, strict=True)
    ]
    uses = Counter(spread)
    return [
        f"{name} {below}" if name and below and uses[name] > 1 else name
        for name, below in zip(spread, subheadings, strict=True)
    ]


def _question_labels(names: Row, below: Row) -> Row:
    """Return the row below the names as labels if it holds sentences, but not if it holds units."""
    own = [cell if name and cell != name else None for name, cell in zip(names, below, strict=True)]
    n_sentences = sum(len(cell.split()) > 2 or cell.endswith("?") for cell in own if cell)
    return own if n_sentences > sum(map(bool, own)) / 3 else [None] * len(own)
