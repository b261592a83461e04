"""Rows of sums or means at the foot of a table, which have no label to tell them by."""

from itertools import compress

import numpy as np
import pandas as pd

from statcmp.data.by_column import by_column
from statcmp.data.names import as_text
from statcmp.errors import InputError

MOST_SUMMARY_ROWS = 4
FEWEST_SUMMARISED_ROWS = 5
ROUNDING = 0.051  # a mean may be given to one decimal


def refuse_summaries(table: pd.DataFrame) -> None:
    columns = {str(name): column.to_numpy() for name, column in table.items() if column.dtype.kind in "fi"}
    start = max(len(table) - MOST_SUMMARY_ROWS, FEWEST_SUMMARISED_ROWS)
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
        names = [name for name in are_sums if (above[name] > 0).sum() >= FEWEST_SUMMARISED_ROWS]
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
