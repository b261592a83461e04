"""Estimates as the cells of a table."""

import pandas as pd

from statcmp.report.document import wording


def stacked_cells(intervals: pd.DataFrame) -> pd.Series:
    """The estimate above its interval, which keeps many columns side by side."""
    rows = intervals[["estimate", "low", "high"]].itertuples(index=False)
    return pd.Series([wording.with_interval(*row).replace(" (", "\n(") for row in rows], intervals.index)


def spread(cells: pd.Series, level: str) -> pd.DataFrame:
    """A column for each value of `level`. Rows and columns keep their order, and gaps stay empty."""
    rows, columns = cells.index.droplevel(level).unique(), cells.index.unique(level)
    table = cells.unstack(level).reindex(index=rows, columns=columns).astype(object)
    return table.where(table.notna(), None).rename_axis(columns=None)
