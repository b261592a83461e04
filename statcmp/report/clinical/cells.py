"""What tables of estimates share: their cells, and the rule by which rows were classified."""

import pandas as pd

from statcmp.evaluation.comparison.result import Comparison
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


def classification_rule(result: Comparison) -> str:
    """How rows got their labels, to follow "classified"."""
    own = result.predictions.with_own_rule(result.criteria.threshold)
    if len(own) == len(result.predictions.with_labels):
        return "by each model's own rule"
    rule = (
        f"at a threshold of {result.criteria.threshold:g}"
        if result.dataset.is_binary
        else "by highest probability"
    )
    return f"{rule}, or for {wording.listed(own)} by the model's own rule" if own else rule
