"""The columns of a scored table that go along with its predictions, so that each row can be found again."""

import pandas as pd

from statcmp.data.provenance import Source
from statcmp.data.reading.originals import original_cells


def as_identified(table: pd.DataFrame, source: Source) -> pd.DataFrame:
    """Text as it was written, and so numbers such as 00123, which typing would part from their patient."""
    columns = {}
    for name, column in table.items():
        cells = original_cells(column, source)
        is_number = column.dtype.kind in "fi"
        if cells.dtype == "str" and (not is_number or _would_change(cells, column)):
            columns[name] = cells
        elif column.dtype.kind == "f" and (column.dropna() % 1 == 0).all() and column.abs().max() < 2**53:
            columns[name] = column.astype("Int64")
        else:
            columns[name] = column
    return pd.DataFrame(columns, index=table.index, copy=False)


def _would_change(cells: pd.Series, numbers: pd.Series) -> bool:
    """Leading zeros, a code such as 12E3, or 1.10 beside 1.1."""
    if cells.str.contains(r"^0\d|^\d+[eE]\d+$").any():
        return True
    return numbers.dtype.kind == "f" and cells.nunique() > numbers.nunique()


def with_added(table: pd.DataFrame, added: pd.DataFrame) -> pd.DataFrame:
    """A column of the table that has one of the added names gains the prefix `earlier_`."""
    for name in added:
        table = _without_name(table, str(name))
    return table.join(added)


def _without_name(table: pd.DataFrame, name: str) -> pd.DataFrame:
    if name not in table:
        return table
    return _without_name(table, f"earlier_{name}").rename(columns={name: f"earlier_{name}"})
