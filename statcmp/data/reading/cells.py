"""Columns of text, and keeping each spelling once, so that it is also examined only once."""

from collections.abc import Mapping
from typing import TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from statcmp.data.by_column import by_column

Cells: TypeAlias = pa.ChunkedArray
PADDING = " \t\r\n\u00a0\u2009\u202f\u200b\u3000\ufeff\x1a\0"
PROBED_ROWS = 20_000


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
    """Text that repeats as its spellings, in order of appearance, and each row's position among them."""
    if len(cells[:PROBED_ROWS].unique()) > PROBED_ROWS / 2:
        return cells
    coded = cells.combine_chunks().dictionary_encode()
    positions = coded.indices.cast(pa.from_numpy_dtype(np.min_scalar_type(len(coded.dictionary))))
    return pa.chunked_array([pa.DictionaryArray.from_arrays(positions, coded.dictionary, safe=False)])


def compact_columns(columns: Mapping[str, Cells | pd.Series]) -> dict[str, Cells | pd.Series]:
    text = [name for name, column in columns.items() if not isinstance(column, pd.Series)]
    return {**columns, **by_column(lambda name: compact(columns[name]), text)}


def spellings(cells: Cells) -> Cells:
    """What there is to examine: each spelling of a compact column, and each cell of another."""
    return pa.chunked_array([cells.chunk(0).dictionary]) if pa.types.is_dictionary(cells.type) else cells


def by_row(values: Cells, cells: Cells) -> Cells:
    """From a value for each of `spellings(cells)` to one for each row."""
    return values.take(cells.chunk(0).indices) if pa.types.is_dictionary(cells.type) else values
