"""Rows of sums or means at the foot of a table, which have no label to tell them by."""

import numpy as np
import pandas as pd

from statcmp.data.names import as_text
from statcmp.errors import InputError

MOST_SUMMARY_ROWS = 4
FEWEST_SUMMARISED_ROWS = 5
ROUNDING = 0.051  # a mean may be given to one decimal


def refuse_summaries(table: pd.DataFrame) -> None:
    numbers = table.select_dtypes("number")
    start = max(len(table) - MOST_SUMMARY_ROWS, FEWEST_SUMMARISED_ROWS)
    with np.errstate(all="ignore"):  # infinities are refused later, if their column is used
        totals = [_sum_and_count(column.to_numpy()[:start]) for _, column in numbers.items()]
        sums, counts = (pd.Series([total[at] for total in totals], numbers.columns, float) for at in (0, 1))
        for at in range(start, len(table)):
            row = numbers.iloc[at]
            if evidence := _evidence(numbers.iloc[:at], row[row > 0], sums, sums / counts):
                raise totals_error(f"Data row {at + 1:,} holds {evidence}", len(table) - at)
            sums, counts = sums + row.fillna(0), counts + row.notna()


def _sum_and_count(cells: np.ndarray) -> tuple[float, int]:
    """Of the cells that are present. Most columns have no others, and need no copy."""
    if np.isnan(total := cells.sum()):
        cells = cells[~np.isnan(cells)]
        total = cells.sum()
    return total, len(cells)


def _evidence(above: pd.DataFrame, cells: pd.Series, sums: pd.Series, means: pd.Series) -> str:
    """What the cells are of the rows above, with an example; empty if they are an ordinary row."""
    is_sum = (sums[cells.index] - cells).abs() < 1e-6 * cells
    is_mean = (means[cells.index] - cells).abs() < ROUNDING
    if is_sum.mean() > 0.5:
        summary = "sums"
        names = [x for x in cells.index[is_sum] if (above[x] > 0).sum() >= FEWEST_SUMMARISED_ROWS]
    elif is_mean.mean() > 0.5:
        summary = "means"  # a patient can be average, but not the only one with a fraction
        names = [x for x in cells.index[is_mean] if cells[x] % 1 and not (above[x] % 1).any()]
    else:
        return ""
    examples = (f"such as {as_text(cells[name])} in column {name!r}" for name in names)
    return f"the {summary} of the rows above, {next(examples)}" if names else ""


def totals_error(evidence: str, n_rows: int) -> InputError:
    return InputError(
        f"{evidence}, so it looks like a totals row. Set `footer` to {n_rows} to leave out "
        f"{'that row' if n_rows == 1 else 'that row and those below it'}, or to 0 to keep every row."
    )
