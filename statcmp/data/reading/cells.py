"""Columns of text as the readers hand them over. Each spelling is kept once, and so examined only once."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from statcmp.data.by_column import by_column

Cells: TypeAlias = pa.ChunkedArray
PADDING = " \t\r\n\u00a0\u2009\u202f\u200b\u3000\ufeff\x1a\0"
PROBED_ROWS = 20_000
ROWS_AT_A_TIME = 10_000
NO_ROWS = "The file has column names but no rows of data."


def from_rows(rows: Iterator[Sequence[str | None]]) -> list[Cells]:
    """Trimmed columns. Few rows are held as Python's strings at a time."""
    blocks = []
    while block := list(islice(rows, ROWS_AT_A_TIME)):
        blocks.append([pa.array(cells, pa.large_string()) for cells in zip(*block, strict=True)])
    return [trimmed(pa.chunked_array(parts)) for parts in zip(*blocks, strict=True)]


def trimmed(cells: Cells) -> Cells:
    """Cells without padding; empty ones become null."""
    if any(map(_may_be_padded, cells.chunks)):
        cells = pc.utf8_trim(cells, PADDING)
    has_empty = pc.min(pc.binary_length(cells)).as_py() == 0
    return pc.if_else(pc.equal(cells, ""), None, cells) if has_empty else cells


def _may_be_padded(chunk: pa.Array) -> bool:
    # As signed numbers, all bytes but those of visible ASCII are at most a space.
    return bool(np.frombuffer(chunk.buffers()[2] or b"", np.int8).min(initial=127) <= ord(" "))


def compact(cells: Cells) -> Cells:
    """Trimmed text as its spellings, in order of appearance, and each row's position among them.

    Null is one of the spellings. Text that seldom repeats is left as it is.
    """
    if len(cells[:PROBED_ROWS].unique()) > PROBED_ROWS / 2:
        return cells
    text = cells.combine_chunks()
    if (pc.max(pc.binary_length(text)).as_py() or 0) <= 8:  # integers are looked up twice as fast
        coded = _as_integers(text).dictionary_encode(null_encoding="encode")
        distinct = pc.utf8_rtrim(coded.dictionary.view(pa.binary(8)).cast(text.type), "\0")
    else:
        coded = text.dictionary_encode(null_encoding="encode")
        distinct = coded.dictionary
    positions = coded.indices.cast(pa.from_numpy_dtype(np.min_scalar_type(len(distinct))), safe=False)
    return pa.chunked_array([pa.DictionaryArray.from_arrays(positions, distinct, safe=False)])


def _as_integers(text: pa.Array) -> pa.Array:
    """Cells of at most 8 bytes. Arrow's "view" of such a cell is its length and its bytes, then zeros."""
    views = text.cast(pa.string_view())
    validity, content, *_ = views.buffers()
    layout = np.dtype([("length", np.int32), ("bytes", np.uint64), ("zeros", np.int32)])
    integers = np.frombuffer(content, layout)["bytes"].copy()
    return pa.Array.from_buffers(
        pa.uint64(), len(views), [validity, pa.py_buffer(integers)], offset=views.offset
    )


def compact_columns(columns: Mapping[str, Cells | pd.Series]) -> dict[str, Cells | pd.Series]:
    text = [name for name, column in columns.items() if not isinstance(column, pd.Series)]
    return {**columns, **by_column(lambda name: compact(columns[name]), text)}


def spellings(cells: Cells) -> Cells:
    """What there is to examine: each spelling of a compact column, and each cell of another."""
    return pa.chunked_array([cells.chunk(0).dictionary]) if pa.types.is_dictionary(cells.type) else cells


def by_row(values: np.ndarray, cells: Cells) -> np.ndarray:
    """From a number for each of `spellings(cells)` to one for each row."""
    if not pa.types.is_dictionary(cells.type):
        return values
    # Arrow is twice as fast as NumPy here, and reuses the memory that the text has left.
    return writable(pc.take(pa.array(values), cells.chunk(0).indices, boundscheck=False))


def writable(numbers: pa.Array) -> np.ndarray:
    """The memory of a new array without nulls. `to_numpy` would make it read-only, and the table with it."""
    return np.frombuffer(numbers.buffers()[1], numbers.type.to_pandas_dtype(), len(numbers))


@dataclass(frozen=True)
class Contents:
    """A file's columns before they are typed, with what it says about them, as in `Source`."""

    columns: Mapping[str, Cells | pd.Series]
    notes: list[str]
    labels: dict[str, str] = field(default_factory=dict)
    codes: dict[str, dict[str, str]] = field(default_factory=dict)
    weight: str | None = None
    usual_decimal: str | None = "."
    missing: dict[str, list[str]] = field(default_factory=dict)  # the codes that it declares, already blank
    unmasked: dict[str, pd.Series] = field(default_factory=dict)  # those columns with the codes still in them
    skipped: list[int] = field(default_factory=list)
