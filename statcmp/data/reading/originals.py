"""Going back from a typed table to what the user wrote, for the choices that overrule the typing."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from statcmp.data.names import as_text
from statcmp.data.provenance import Source, Written, recorded_source, with_notes
from statcmp.data.reading.cells import PADDING
from statcmp.data.reading.column_types import ColumnTyper, columns_of
from statcmp.data.reading.frames import as_frame
from statcmp.data.reading.levels import natural_order
from statcmp.data.reading.missing_codes import given_notes
from statcmp.data.reading.tables import read_table

TRUTH = {"True": True, "TRUE": True, "true": True, "False": False, "FALSE": False, "false": False}


def as_written(column: pd.Series, source: Source) -> pd.Series:
    """A column as categories under its own spellings: `250.1` and `250.10` differ, as do `yes` and `Yes`.

    `column` is from the table of `typed_table`, and may be some of its rows under their index there.
    """
    cells = original_cells(column, source)
    positions, values = pd.factorize(cells, sort=isinstance(cells.dtype, pd.CategoricalDtype))
    spellings = pd.Series([as_text(value).strip(PADDING) for value in np.asarray(values)], dtype="str")
    if column.dtype.kind in "fi":
        spellings = _without_padding_zeros(spellings, source)
        numbers = column.groupby(positions).first().drop(-1, errors="ignore").to_numpy()  # one per spelling
        levels = spellings.iloc[np.lexsort((spellings, numbers))].unique()  # by number, then by spelling
    elif isinstance(cells.dtype, pd.CategoricalDtype):
        levels = spellings.unique()
    else:
        levels = sorted(spellings.unique(), key=natural_order)
    levels = pd.Index(levels, dtype="str")
    codes = np.append(levels.get_indexer(spellings), -1)[positions]
    return pd.Series(pd.Categorical.from_codes(codes, levels), index=column.index, name=column.name)


def _without_padding_zeros(spellings: pd.Series, source: Source) -> pd.Series:
    """Programs write every whole number of a column with `.0`; `workbook` adds a fourth decimal."""
    if source.is_workbook:
        return spellings.str.replace(r"([.,]\d{3})0$", r"\1", regex=True)
    return spellings.str.removesuffix(".0") if spellings.str.endswith(".0").all() else spellings


def original_cells(column: pd.Series, source: Source) -> pd.Series:
    """What a column of the typed table held before it was typed."""
    written = source.written.get(str(column.name))
    return column if written is None else _present(written.of_rows(column.index), column)


def spellings_of(column: pd.Series, source: Source) -> tuple[np.ndarray, pd.Index]:
    """`Written.spellings` for a column of the typed table, including the cells that were read as missing."""
    written = source.written.get(str(column.name))
    return (Written(column, column) if written is None else written.of_rows(column.index)).spellings()


def _present(written: Written, column: pd.Series) -> pd.Series:
    """The cells, less those that were read as missing."""
    cells = written.cells
    if not isinstance(cells, pd.Series):
        cells = cells.cast(pa.large_string()).to_pandas()
    return cells.set_axis(column.index).mask(column.isna())


def with_missing(
    table: pd.DataFrame, source: Source, codes: Mapping[str, Sequence[str]]
) -> tuple[pd.DataFrame, Source]:
    """What `typed_table` gave, with further codes for missing in some columns, which are typed again."""
    codes = {name: [as_text(code).strip() for code in own] for name, own in codes.items() if own}
    if not codes:
        return table, source
    typer = ColumnTyper(source.options.get("decimal"), codes, source.codes)
    columns = {name: table[name] for name in codes}
    retyped = typer.table(
        {name: x if x.dtype.kind in "fi" else original_cells(x, source) for name, x in columns.items()}
    )
    table, written = table.copy(deep=False), dict(source.written)
    for name, column in retyped.items():
        table[name] = column
        if name in written:
            written[name] = replace(written[name], typed=column)
    notes = given_notes([f"{name}={code}" for name, own in codes.items() for code in own])
    per_cent = [*source.per_cent, *typer.per_cent]
    return table, replace(with_notes(source, [*notes, *typer.notes]), written=written, per_cent=per_cent)


def given_columns(data: Any) -> dict[str, pd.Series]:
    """The columns of `typed_table`, under their names there, as a user's own script would have them.

    Those of a DataFrame are untouched. Those of a file, also one that `read_table` has read, have the types
    that pandas' readers give: text is `str` under its own spellings, and a text file's dates stay text.
    """
    frame = read_table(data, keep_mixed=True) if isinstance(data, str | Path) else as_frame(data)
    columns = columns_of(frame)
    if isinstance(data, np.ndarray) and not data.dtype.names:
        return {name: column.rename(position) for position, (name, column) in enumerate(columns.items())}
    if source := recorded_source(frame):
        for name, written in source.written.items():
            columns[name] = _as_pandas_reads(written, columns[name], source.is_workbook).rename(name)
    return columns


def _as_pandas_reads(written: Written, column: pd.Series, is_workbook: bool) -> pd.Series:
    if isinstance(written.cells, pd.Series):
        return _present(written, column)
    if column.dtype.kind in "fi" or (is_workbook and column.dtype.kind == "M"):
        return column
    cells = _present(written, column)
    return cells.map(TRUTH) if cells.dropna().isin(list(TRUTH)).all() else cells
