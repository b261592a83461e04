"""Where a table came from and how its cells were written, carried along in `DataFrame.attrs`.

pandas deep-copies attrs in most operations and keeps them through edits. So the record is one JSON
string, which costs nothing to copy and survives `to_parquet`, and it holds a checksum of each column
to tell whether it still applies.
"""

import hashlib
import json
import zlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa

from statcmp.data.names import as_text

KEY = "statcmp"
DATAFRAME = "a DataFrame"  # the name of a source that is no file


@dataclass(frozen=True, eq=False)
class OriginalColumn:
    """A column's original cells beside its typed values, row for row."""

    cells: pa.ChunkedArray | pd.Series  # a file's text, or a column that had a type of its own
    typed: pd.Series

    def select_rows(self, rows: pd.Index) -> Self:
        if rows.equals(self.typed.index):
            return self
        cells = self.cells.take(rows.to_numpy())
        cells = cells.reset_index(drop=True) if isinstance(cells, pd.Series) else cells
        return type(self)(cells, self.typed.take(rows).reset_index(drop=True))

    def as_series(self) -> pd.Series:
        """Return the cells as a Series, in which a file's text has the type `str`."""
        cells = self.cells
        return cells if isinstance(cells, pd.Series) else cells.cast(pa.large_string()).to_pandas()

    def spellings(self) -> tuple[np.ndarray, pd.Index]:
        """Return each row's position among the distinct cells, and those cells as text, with "" last."""
        positions, distinct = pd.factorize(self.as_series())
        texts = distinct if distinct.dtype == "str" else map(as_text, distinct.astype(object))
        return positions, pd.Index([*texts, ""], dtype="str").str.strip()


@dataclass(frozen=True)
class Source:
    """Where a table came from and how it was read."""

    name: str  # a file's name without its folder, or a short description
    sha256: str
    notes: tuple[str, ...] = ()  # sentences: format, separator, encoding, missing codes
    labels: dict[str, str] = field(default_factory=dict)  # column -> variable label
    codes: dict[str, dict[str, str]] = field(default_factory=dict, repr=False)  # column -> code -> label
    weight: str | None = None  # the column of SPSS's saved Weight Cases
    is_workbook: bool = False  # its numbers and dates had types, though they were read as text
    guessed_encoding: str | None = None
    missing: dict[str, list[str]] = field(default_factory=dict, repr=False)  # given, or declared by the file
    substitutions: dict[str, dict[str, str]] = field(default_factory=dict, repr=False)  # those that were made
    per_cent: list[str] = field(default_factory=list, repr=False)  # columns written with a % sign
    # The rows left out for being empty or repeating the names, counted from 0 under the file's header.
    skipped: list[int] = field(default_factory=list, repr=False)
    options: dict[str, Any] = field(default_factory=dict)  # the reading options that were given
    path: str | None = field(default=None, repr=False, compare=False)
    written: dict[str, OriginalColumn] = field(default_factory=dict, repr=False, compare=False)


class _Record(str):
    """The JSON record of a source. Its path and original cells are never pickled or copied."""

    written: dict[str, OriginalColumn]
    path: str | None

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return str, (str(self),)


def with_source(table: pd.DataFrame, source: Source) -> pd.DataFrame:
    """Attach a source to a table, with a checksum of each column, and return the table."""
    described = {name: value for name, value in vars(source).items() if name not in ("written", "path")}
    record = _Record(json.dumps({"source": described, "checksums": _hash_columns(_checksum, table)}))
    record.written, record.path = source.written, source.path
    table.attrs = {KEY: record}
    return table


def current_source(table: pd.DataFrame, given: pd.DataFrame) -> Source:
    """Return the source recorded in `given`, corrected for any edits. `table` is its typed form."""
    source = recorded_source(given)
    if source is None:
        note = "A table in memory, identified by a hash of its contents."
        return Source(DATAFRAME, _content_hash(table), (note,))
    record = json.loads(given.attrs[KEY])
    # A table that was saved as Parquet or pickled may carry digests in place of checksums.
    kind, hash_function = ("checksums", _checksum) if "checksums" in record else ("digests", _digest)
    then, now = record[kind], _hash_columns(hash_function, table)
    if list(now.items()) == list(then.items()):
        return source
    # An edited column loses its labels. If every column changed, rows were chosen, and all labels stay.
    described = {name for name in now if now[name] == then.get(name)} or set(now)
    return replace(
        source,
        name=f"{source.name}, edited after reading",
        sha256=_content_hash(table),
        notes=(*source.notes, "The table was edited after reading, so the hash is of its contents."),
        labels={name: label for name, label in source.labels.items() if name in described},
        codes={name: codes for name, codes in source.codes.items() if name in described},
        weight=source.weight if source.weight in now else None,
    )


def recorded_source(frame: pd.DataFrame) -> Source | None:
    """Return the source attached to a DataFrame, or None if it has none."""
    if KEY not in frame.attrs:
        return None
    recorded = json.loads(frame.attrs[KEY])["source"]
    known = {name: value for name, value in recorded.items() if name in Source.__dataclass_fields__}
    path = getattr(frame.attrs[KEY], "path", None)
    return replace(Source(**known), notes=tuple(known["notes"]), path=path, written=_unedited_columns(frame))


def _unedited_columns(frame: pd.DataFrame) -> dict[str, OriginalColumn]:
    """Return the original cells of the columns that are unedited, apart from a choice of rows."""
    written: dict[str, OriginalColumn] = getattr(frame.attrs[KEY], "written", {})
    rows, unchanged = frame.index, {}
    if rows.dtype.kind != "i" or rows.empty or rows.min() < 0:
        return {}
    last_row = rows.max()
    for name, column in frame.items():
        if name in written and last_row < len(written[name].typed):
            chosen = written[name].select_rows(rows)
            if chosen.typed.array.equals(column.array):
                unchanged[str(name)] = chosen
    return unchanged


def with_notes(source: Source, notes: list[str]) -> Source:
    return replace(source, notes=(*source.notes, *notes))


def original_cells(column: pd.Series, source: Source) -> pd.Series:
    """Return a typed column's cells as they were written. Those read as missing stay missing."""
    written = source.written.get(str(column.name))
    if written is None:
        return column
    return written.select_rows(column.index).as_series().set_axis(column.index).mask(column.isna())


def spellings_of(column: pd.Series, source: Source) -> tuple[np.ndarray, pd.Index]:
    """Return `OriginalColumn.spellings` for a typed column, including the cells read as missing."""
    written = source.written.get(str(column.name))
    return (
        OriginalColumn(column, column) if written is None else written.select_rows(column.index)
    ).spellings()


def _content_hash(table: pd.DataFrame) -> str:
    """Return a SHA-256 hash of a table's contents. Reports quote it, so it must never change."""
    return hashlib.sha256(json.dumps(_hash_columns(_digest, table)).encode()).hexdigest()


def _hash_columns(hash_function: Callable[[memoryview], str], table: pd.DataFrame) -> dict[str, str]:
    def hash_column(column: pd.Series) -> str:
        numbers = column if column.dtype.kind in "fi" else pd.util.hash_pandas_object(column, index=False)
        return hash_function(np.ascontiguousarray(numbers.to_numpy()).data)

    with ThreadPoolExecutor(pa.cpu_count()) as threads:  # hashlib and zlib release the GIL
        hashes = threads.map(hash_column, [column for _, column in table.items()])
        return dict(zip(map(str, table.columns), hashes, strict=True))


def _digest(content: memoryview) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def _checksum(content: memoryview) -> str:
    """Return a CRC, which is enough to notice an edit and several times as fast as SHA-256."""
    return f"{zlib.crc32(content):08x}"
