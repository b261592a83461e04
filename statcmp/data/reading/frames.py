"""Tables whose columns already have types: from pandas, NumPy, polars or Arrow, and Parquet files."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from statcmp.data.limits import MAX_BYTES, check_shape, check_size
from statcmp.data.reading.cells import Contents
from statcmp.data.reading.column_types import columns_of
from statcmp.data.reading.numerals import EXACT_WHOLE_NUMBERS
from statcmp.errors import InputError, quoted


def as_frame(data: Any) -> pd.DataFrame:
    """A DataFrame itself, or a new one. The columns of a plain array are named x0, x1, ..."""
    if isinstance(data, pd.DataFrame):
        return data
    if isinstance(data, np.ndarray):
        return _from_array(data)
    if hasattr(data, "__arrow_c_stream__") and hasattr(data, "schema"):
        return from_arrow(pa.table(data))
    raise InputError(
        "The data must be a file's path, a pandas or polars DataFrame or a NumPy array, "
        f"not {type(data).__name__}."
    )


def _from_array(array: np.ndarray) -> pd.DataFrame:
    if array.dtype.names and array.ndim == 1:
        return pd.DataFrame(array)
    if array.ndim != 2:
        raise InputError(f"An array of data needs rows and columns, but its shape is {array.shape}.")
    check_shape(*array.shape)
    return pd.DataFrame(array, columns=[f"x{position}" for position in range(array.shape[1])])


def refuse_nested(schema: pa.Schema) -> None:
    if nested := [column.name for column in schema if pa.types.is_nested(column.type)]:
        raise InputError(f"Columns {quoted(nested)} hold lists or records. Give one value per cell.")


def from_arrow(table: pa.Table) -> pd.DataFrame:
    refuse_nested(table.schema)
    check_shape(*table.shape)
    for position, column in enumerate(table.columns):
        if _would_lose_digits(column):
            table = table.set_column(position, table.column_names[position], column.cast(pa.large_string()))
    return table.to_pandas()


def _would_lose_digits(column: pa.ChunkedArray) -> bool:
    """pandas makes floats of whole numbers beside a null, and long identifiers would become equal."""
    if not pa.types.is_integer(column.type) or not 0 < column.null_count < len(column):
        return False
    return max(map(abs, pc.min_max(column).as_py().values())) >= EXACT_WHOLE_NUMBERS


def read_parquet(raw: bytes, repair: bool) -> Contents:
    about = pq.read_metadata(pa.BufferReader(raw))
    parts = [about.row_group(number) for number in range(about.num_row_groups)]
    check_shape(max(about.num_rows, sum(part.num_rows for part in parts)), about.num_columns)
    check_size(sum(part.total_byte_size for part in parts), MAX_BYTES, "bytes unpacked")
    schema = about.schema.to_arrow_schema()
    refuse_nested(schema)
    # Text is stored once per distinct value, so it is measured in that form before it is spelt out.
    packed = pq.ParquetFile(pa.BufferReader(raw), read_dictionary=schema.names).read()
    chunks = [
        chunk for column in packed.columns for chunk in column.chunks if pa.types.is_dictionary(chunk.type)
    ]
    lengths = (pc.binary_length(chunk.dictionary).take(chunk.indices) for chunk in chunks)
    check_size(sum(pc.sum(length, min_count=0).as_py() for length in lengths), MAX_BYTES, "bytes of text")
    return Contents(columns_of(from_arrow(packed.cast(schema)), repair=repair), ["Parquet file."])
