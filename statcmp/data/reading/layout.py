"""Finding the table in a grid of text cells, among the titles, notes and totals around it."""

import re
from itertools import compress

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from statcmp.data.by_column import by_column
from statcmp.data.names import as_text, counted, folded, tidy_name
from statcmp.data.reading.cells import NO_ROWS, Cells, Contents
from statcmp.data.reading.column_types import column_names
from statcmp.data.reading.header import CellGrid, Header, Row, find_header
from statcmp.data.reading.numerals import is_number
from statcmp.errors import InputError

MAX_FOOTER_ROWS = 10
TOTALS = re.compile(
    r"((grand |sub-?)?totals?|sum|summe|gesamt|totale?|count|mean|average|avg|mittelwert|moyenne|median"
    r"|m(in|ax)(imum)?|sd|st(andar)?d?\.? ?dev(iation)?|variance)\.?( ?[:(].*)?",
    re.I,
)
ALSO_NAMES = ("max", "min", "sd")  # Max and Min are people, and SD is a state
MAX_SUMMARY_ROWS = 4
MIN_SUMMARISED_ROWS = 5
ROUNDING = 0.051  # a mean may be given to one decimal


def find_table(grid: CellGrid, *, header: int | None, footer: int | None, repair: bool) -> Contents:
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
    return Contents(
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
    """Last rows that hold nothing but a remark."""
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
    is_a_name = folded(cell) in ALSO_NAMES and len(labels) == 1 and offset < len(last) - 1
    if not is_a_name:
        where = f"Row {last[offset] + 1:,} has {cell[:40]!r} in column {position + 1}"
        raise totals_error(where, len(last) - offset)


def _repeated_headers(grid: CellGrid, body: np.ndarray, top: Header) -> np.ndarray:
    """Rows that repeat the names, as when files are joined end to end."""
    names = [] if top.at is None else grid.rows(np.array([top.at]))[0]
    if all(name is None or is_number(name) for name in names):
        return body[:0]
    for name, column in zip(names, grid.columns, strict=True):
        if name and len(body):
            body = body[pc.equal(column, pa.scalar(name)).fill_null(False).to_numpy()[body]]
    return body


def _check_widths(grid: CellGrid, body: np.ndarray, top: Header, repair: bool) -> int:
    """Refuse lines whose cells may have slipped to other columns; count the short ones if repairing."""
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
    columns = {str(name): column.to_numpy() for name, column in table.items() if column.dtype.kind in "fi"}
    start = max(len(table) - MAX_SUMMARY_ROWS, MIN_SUMMARISED_ROWS)
    totals = by_column(lambda name: _sum_and_count(columns[name][:start]), columns)
    sums, counts = np.array(list(totals.values()), float).reshape(-1, 2).T
    for at in range(start, len(table)):
        above = {name: column[:at] for name, column in columns.items()}
        row = np.array([column[at] for column in columns.values()], float)
        with np.errstate(all="ignore"):  # infinities are refused later, if their column is used
            if evidence := _evidence(above, row, sums, sums / counts):
                raise totals_error(f"Data row {at + 1:,} holds {evidence}", len(table) - at)
            sums, counts = sums + np.where(np.isnan(row), 0, row), counts + ~np.isnan(row)


@np.errstate(all="ignore")
def _sum_and_count(cells: np.ndarray) -> tuple[float, int]:
    """Of the cells that are present. Most columns have no others, and need no copy."""
    if np.isnan(total := cells.sum()):
        cells = cells[~np.isnan(cells)]
        total = cells.sum()
    return total, len(cells)


def _evidence(above: dict[str, np.ndarray], row: np.ndarray, sums: np.ndarray, means: np.ndarray) -> str:
    """What the row's positive cells are of the rows above, with an example; empty for an ordinary row."""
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


def totals_error(evidence: str, n_rows: int) -> InputError:
    return InputError(
        f"{evidence}, so it looks like a totals row. Set `footer` to {n_rows} to leave out "
        f"{'that row' if n_rows == 1 else 'that row and those below it'}, or to 0 to keep every row."
    )
