"""Reading a table: choosing the reader for its format, typing its columns, and recording its source."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from statcmp.data.names import as_text
from statcmp.data.parameters import ReadingOptions
from statcmp.data.provenance import (
    OriginalColumn,
    Source,
    current_source,
    original_cells,
    recorded_source,
    with_notes,
    with_source,
)
from statcmp.data.reading.cells import Cells, UntypedTable, dictionary_encode, map_columns
from statcmp.data.reading.column_types import ColumnTyper, columns_of, is_mixed, mixed_cells_error
from statcmp.data.reading.delimited import NOT_A_TABLE, read_grid
from statcmp.data.reading.encoding import detect_encoding, guess_name, hint_at_encoding
from statcmp.data.reading.files import HEAD_BYTES, FileBytes, detect_format, explain_damage, open_file, unpack
from statcmp.data.reading.frames import as_frame, read_arff, read_labelled, read_parquet
from statcmp.data.reading.layout import find_table, refuse_summaries
from statcmp.data.reading.missing_codes import check_missing_codes, codes_by_column, missing_code_notes
from statcmp.data.reading.workbook import read_sheet
from statcmp.declarations import declared
from statcmp.errors import InputError

GRIDS = ("text", "Excel")
FORMATS_OF_OPTION = {
    "sheet": ("Excel",),
    "encoding": ("text", "ARFF", "SPSS", "Stata", "SAS", "SAS transport"),
    "separator": ("text",),
    "header": GRIDS,
    "footer": GRIDS,
}

TRUTH = {"True": True, "TRUE": True, "true": True, "False": False, "FALSE": False, "false": False}


@declared(ReadingOptions)
def read_table(path: str | Path, *, settings: ReadingOptions, keep_mixed: bool = False) -> pd.DataFrame:
    """Read a CSV, TSV, Excel, SPSS, Stata, SAS, ARFF or Parquet file as numbers, categories and dates.

    The file may be gzipped or zipped. An option left at None is decided from the file. Where the file
    allows two readings, an `InputError` names the option that settles it.

    Parameters
    ----------
    path : str or Path
        The file. Its format is detected from its contents, never from its name.
    keep_mixed : bool, default False
        Return a column with cells such as `<5` among numbers as text, instead of raising an error.
        An analysis then stops only if it would use that column.

    Returns
    -------
    pandas.DataFrame
        The table. Its `attrs` record the file's name, hash and labels, and how it was read.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> path = pathlib.Path(tempfile.mkdtemp(), "visits.csv")
    >>> _ = path.write_text("Clinic export\\nweight;smoker\\n70,5;Yes\\n?;YES\\n81;no\\n64;Yes\\n")
    >>> read_table(path).to_dict("list")
    {'weight': [70.5, nan, 81.0, 64.0], 'smoker': ['Yes', 'Yes', 'no', 'Yes']}
    """
    _check_encoding(settings.encoding)
    path = Path(path).expanduser()
    with open_file(path) as raw, ThreadPoolExecutor(1) as thread:
        sha256 = thread.submit(raw.sha256)  # beside the parsing
        with explain_damage(path.name, "packed"):
            raw, packing = unpack(raw)
        if not raw.size:
            raise InputError(f"The file {path.name!r} is empty.")
        kind = detect_format(raw)
        for option, kinds in FORMATS_OF_OPTION.items():
            if getattr(settings, option) is not None and kind not in kinds:
                files = f"{kind} files such as {path.name!r}"
                raise InputError(f"`{option}` does not apply to {files}. Leave it out.")
        with explain_damage(path.name, kind):
            text_encoding, guess = _choose_encoding(raw, kind, settings.encoding)
            contents = _read_untyped(raw, kind, text_encoding, settings)
            del raw  # an unpacked file is in memory
            contents = replace(contents, columns=map_columns(_encode_if_text, contents.columns))
            with hint_at_encoding(guess, contents.columns):
                missing = codes_by_column(settings.missing, list(contents.columns))
            typer = ColumnTyper(settings.decimal, missing, contents.codes, contents.usual_decimal)
            table = typer.table(contents.columns)
    if kind in GRIDS and settings.footer is None:
        refuse_summaries(table)
    _check_table(table, keep_mixed)
    source = Source(
        path.name,
        sha256.result(),
        (*packing, *contents.notes, *missing_code_notes(settings.missing)),
        labels=contents.labels,
        codes=contents.codes,
        weight=contents.weight,
        is_workbook=kind == "Excel",
        guessed_encoding=guess,
        missing={
            name: [*contents.missing.get(name, ()), *missing.get(name, ())]
            for name in contents.missing | missing
        },
        skipped=contents.skipped,
        options=settings.model_dump(mode="json", exclude_defaults=True, warnings=False, fallback=str),
        path=str(path.resolve()),
    )
    source = _with_typing_notes(source, typer, {**contents.columns, **contents.unmasked}, table)
    check_missing_codes(table, source, missing)
    return with_source(table, source)


def _choose_encoding(raw: FileBytes, kind: str, given: str | None) -> tuple[str | None, str | None]:
    """Return the encoding to use, and its name if it is a guess. A text file always gets one."""
    if given or kind not in ("text", "ARFF"):
        return given, None
    sample = raw.read(raw.non_ascii_end + HEAD_BYTES)  # the rest is ASCII, which shows nothing
    if (detected := detect_encoding(sample)) is None:
        raise InputError(NOT_A_TABLE)
    return detected, guess_name(detected, sample)


def _read_untyped(
    raw: FileBytes, kind: str, text_encoding: str | None, settings: ReadingOptions
) -> UntypedTable:
    match kind:
        case "text":
            grid = read_grid(raw, str(text_encoding), settings.separator, settings.repair)
        case "Excel":
            grid = read_sheet(raw.read(), settings.sheet, settings.decimal)
        case "Parquet":
            return read_parquet(raw.read(), settings.repair)
        case "ARFF":
            return read_arff(raw.read(), str(text_encoding), settings.repair)
        case _:
            return read_labelled(raw.read(), kind, text_encoding, settings.repair)
    return find_table(grid, header=settings.header, footer=settings.footer, repair=settings.repair)


def _encode_if_text(column: Cells | pd.Series) -> Cells | pd.Series:
    return column if isinstance(column, pd.Series) else dictionary_encode(column)


def typed_table(data: Any) -> tuple[pd.DataFrame, Source]:
    """Return a file, DataFrame or array as a new typed table and its source. Mixed columns stay text."""
    frame = read_table(data, keep_mixed=True) if isinstance(data, str | Path) else as_frame(data)
    typer, columns = ColumnTyper(), columns_of(frame)
    table = typer.table(columns)
    _check_table(table, keep_mixed=True)
    return table, _with_typing_notes(current_source(table, frame), typer, columns, table)


def _with_typing_notes(
    source: Source, typer: ColumnTyper, columns: Mapping[str, Cells | pd.Series], table: pd.DataFrame
) -> Source:
    """Add to a source the notes on typing, and each column's original cells."""
    written = {
        name: source.written.get(name) or OriginalColumn(cells, table[name])
        for name, cells in columns.items()
    }
    notes = [note for note in typer.notes if note not in source.notes]
    return replace(with_notes(source, notes), written=written, per_cent=[*source.per_cent, *typer.per_cent])


def _check_encoding(name: str | None) -> None:
    try:
        "text".encode(name or "utf-8")
    except LookupError:
        raise InputError(f"Unknown encoding {name!r}. Use a name such as 'utf-8' or 'cp1252'.") from None


def _check_table(table: pd.DataFrame, keep_mixed: bool) -> None:
    if table.empty:
        raise InputError("The table is empty.")
    if table.shape[1] == 1 and any(separator in table.columns[0] for separator in ",;\t|"):
        raise InputError(
            f"The table has one column, {table.columns[0][:60]!r}. "
            "Give its `separator`, or split the text into columns and save the file again."
        )
    for name, column in table.items():
        if is_mixed(column) and not keep_mixed:
            raise mixed_cells_error(str(name), column, "set `keep_mixed` to read the column as text")


def with_missing(
    table: pd.DataFrame, source: Source, codes: Mapping[str, Sequence[str]]
) -> tuple[pd.DataFrame, Source]:
    """Apply further codes for missing to a result of `typed_table`, and type those columns again."""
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
    notes = missing_code_notes([f"{name}={code}" for name, own in codes.items() for code in own])
    per_cent = [*source.per_cent, *typer.per_cent]
    return table, replace(with_notes(source, [*notes, *typer.notes]), written=written, per_cent=per_cent)


def given_columns(data: Any) -> dict[str, pd.Series]:
    """Return the columns of `typed_table` with the types that a user's own script would see.

    Those of a DataFrame are untouched. Those of a file, also one that `read_table` has read, have the types
    that pandas' readers give: text is `str` under its own spellings, and a text file's dates stay text.
    """
    frame = read_table(data, keep_mixed=True) if isinstance(data, str | Path) else as_frame(data)
    columns = columns_of(frame)
    if isinstance(data, np.ndarray) and not data.dtype.names:
        return {name: column.rename(position) for position, (name, column) in enumerate(columns.items())}
    if source := recorded_source(frame):
        for name in source.written:
            columns[name] = _as_pandas_reads(columns[name].rename(name), source).rename(name)
    return columns


def _as_pandas_reads(column: pd.Series, source: Source) -> pd.Series:
    if isinstance(source.written[str(column.name)].cells, pd.Series):
        return original_cells(column, source)
    if column.dtype.kind in "fi" or (source.is_workbook and column.dtype.kind == "M"):
        return column
    cells = original_cells(column, source)
    return cells.map(TRUTH) if cells.dropna().isin(list(TRUTH)).all() else cells
