"""Columns of text cells as the file readers return them, and the numbers that such cells spell.

Columns are Arrow arrays. One that repeats is dictionary-encoded, so that each distinct cell is parsed only
once. A number may have either decimal mark, grouped digits, and a per cent or currency sign.
"""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

type Cells = pa.ChunkedArray
Row = list[str | None]

PADDING = " \t\r\n\u00a0\u2009\u202f\u200b\u3000\ufeff\x1a\0"
PROBED_ROWS = 20_000
ROWS_AT_A_TIME = 10_000
NO_ROWS = "The file has column names but no rows of data."
PROBED_CELLS = 100
EXACT_WHOLE_NUMBERS = 2**53
_SPACERS = " \u00a0\u202f\u2009'’"
_SYMBOLS = ("%", "$", "€", "£")


@dataclass(frozen=True)
class CellGrid:
    """Every row of a text file or sheet, as trimmed text; empty cells are null."""

    columns: list[Cells]
    description: str  # a sentence on the file's format
    widths: np.ndarray | None = None  # the cells on each line of a text file
    usual_decimal: str | None = None  # the decimal mark, if the format implies one
    uncomputed: Sequence[tuple[int, str]] = ()  # the row and name of each formula cell without a value

    @cached_property
    def filled(self) -> np.ndarray:
        """The number of non-empty cells in each row."""
        filled = np.full(max(map(len, self.columns), default=0), len(self.columns), dtype=np.int32)
        for column in self.columns:
            if column.null_count:
                filled -= column.is_null().to_numpy()
        return filled

    def rows(self, positions: np.ndarray) -> list[Row]:
        """Return the rows at these rising positions."""
        if not len(positions):
            return []
        start, stop = int(positions[0]), int(positions[-1]) + 1
        cells = [column[start:stop].take(positions - start).to_pylist() for column in self.columns]
        return [list(row) for row in zip(*cells, strict=True)]


@dataclass(frozen=True)
class UntypedTable:
    """A file's columns before they are typed, with the file's metadata. The fields match `Source`."""

    columns: Mapping[str, Cells | pd.Series]
    notes: list[str]
    labels: dict[str, str] = field(default_factory=dict)
    codes: dict[str, dict[str, str]] = field(default_factory=dict)
    weight: str | None = None
    usual_decimal: str | None = "."
    missing: dict[str, list[str]] = field(default_factory=dict)  # the codes that it declares, already blank
    unmasked: dict[str, pd.Series] = field(default_factory=dict)  # those columns with the codes still in them
    skipped: list[int] = field(default_factory=list)


def from_rows(rows: Iterator[Sequence[str | None]]) -> list[Cells]:
    """Turn rows into trimmed columns, holding only a block of rows as Python strings at a time."""
    blocks = []
    while block := list(islice(rows, ROWS_AT_A_TIME)):
        blocks.append([pa.array(cells, pa.large_string()) for cells in zip(*block, strict=True)])
    return [trim_cells(pa.chunked_array(parts)) for parts in zip(*blocks, strict=True)]


def trim_cells(cells: Cells) -> Cells:
    """Strip the padding from cells, and make empty ones null."""
    if any(map(_may_be_padded, cells.chunks)):
        cells = pc.utf8_trim(cells, PADDING)
    has_empty = pc.min(pc.binary_length(cells)).as_py() == 0
    return pc.if_else(pc.equal(cells, ""), None, cells) if has_empty else cells


def _may_be_padded(chunk: pa.Array) -> bool:
    # As signed numbers, all bytes but those of visible ASCII are at most a space.
    return bool(np.frombuffer(chunk.buffers()[2] or b"", np.int8).min(initial=127) <= ord(" "))


def dictionary_encode(cells: Cells) -> Cells:
    """Dictionary-encode trimmed text, with null as one of the values, unless it seldom repeats."""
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
    """Return cells of at most 8 bytes as integers, from the inline bytes of Arrow's string views."""
    views = text.cast(pa.string_view())
    validity, content, *_ = views.buffers()
    layout = np.dtype([("length", np.int32), ("bytes", np.uint64), ("zeros", np.int32)])
    integers = np.frombuffer(content, layout)["bytes"].copy()
    return pa.Array.from_buffers(
        pa.uint64(), len(views), [validity, pa.py_buffer(integers)], offset=views.offset
    )


def distinct_cells(cells: Cells) -> Cells:
    """Return the dictionary of an encoded column, or all the cells of a plain one."""
    return pa.chunked_array([cells.chunk(0).dictionary]) if pa.types.is_dictionary(cells.type) else cells


def expand_to_rows(values: np.ndarray, cells: Cells) -> np.ndarray:
    """Expand one value for each of `distinct_cells(cells)` to one for each row."""
    if not pa.types.is_dictionary(cells.type):
        return values
    # Arrow is twice as fast as NumPy here, and reuses the memory that the text has left.
    return as_writable_array(pc.take(pa.array(values), cells.chunk(0).indices, boundscheck=False))


def as_writable_array(numbers: pa.Array) -> np.ndarray:
    """View a new Arrow array without nulls as a NumPy array. `to_numpy` would make it read-only."""
    return np.frombuffer(numbers.buffers()[1], numbers.type.to_pandas_dtype(), len(numbers))


def map_columns[Result](function: Callable[[Any], Result], columns: Mapping[str, Any]) -> dict[str, Result]:
    """Apply a function to each column, in threads. Of several errors, the first column's is raised."""
    with ThreadPoolExecutor(pa.cpu_count()) as threads:
        return dict(zip(columns, threads.map(function, columns.values()), strict=True))


def _pattern(mark: str) -> str:
    point, comma = (r"\.", ",") if mark == "." else (",", r"\.")
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:[{comma}{_SPACERS}]\d{{3}})+)"
    return rf"^'?[-+−–]?(?:(?:{whole}(?:{point}\d*)?|{point}\d+)(?:[eE][-+]?\d+)?|(?i:inf|infinity))$"


NUMBER = {mark: _pattern(mark) for mark in ".,"}
ANY_NUMBER = "|".join(NUMBER.values())
# A number with a bound, a unit or a partner: `<5`, `12 mg`, `EUR 4.50`, `120/80`.
DECORATED_NUMBER = (
    r"^[<>≤≥~$€£(]?=?\s*[-+]?[$€£]?\d[\d.,]*(?:\s*[^\d\s.,_\-][^\d]{0,11}[23]?|\s+[x×]?10\S{2,8})?$"
    r"|^\D{1,6} \d+[.,]\d+$|^\d{1,3}/\d{1,3}$"
)


def is_number(text: str) -> bool:
    return re.match(ANY_NUMBER, text.removesuffix("%").rstrip()) is not None


def all_match(cells: Cells, pattern: str) -> bool:
    return pc.all(pc.match_substring_regex(cells, pattern), min_count=0).as_py()


def any_holds(cells: Cells, text: str) -> bool:
    return pc.any(pc.match_substring(cells, text), min_count=0).as_py()


def without_symbol(cells: Cells) -> tuple[Cells, str]:
    """Remove a per cent or currency sign that every cell has, and return the cells and the sign."""
    first = _first_present(cells)[0].as_py()
    for symbol in _SYMBOLS:
        if symbol in first and pc.all(pc.match_substring(cells, symbol)).as_py():
            return pc.replace_substring_regex(cells, f"[ \u00a0]?[{symbol}] ?", ""), symbol
    return cells, ""


def parse_by_decimal_mark(cells: Cells, marks: str) -> dict[str, np.ndarray]:
    """Parse the cells under each of the decimal `marks` that fits them all. Null becomes NaN.

    Whole numbers, for which the mark does not matter, are returned under the key "".
    """
    probe = _first_present(cells)
    fitting = [mark for mark in marks if all_match(probe, NUMBER[mark])]
    seems_whole = fitting and all_match(probe, "^[^.,]*$")
    if seems_whole and not any_holds(cells, ".") and not any_holds(cells, ","):
        numbers = _parse(cells, ".")
        return {} if numbers is None or _loses_digits(cells, numbers) else {"": numbers}
    return {mark: numbers for mark in fitting if (numbers := _parse(cells, mark)) is not None}


def _first_present(cells: Cells) -> Cells:
    first = cells[: 10 * PROBED_CELLS].drop_null()
    return (first if len(first) >= PROBED_CELLS else cells.drop_null())[:PROBED_CELLS]


def _parse(cells: Cells, mark: str) -> np.ndarray | None:
    grouping = "," if mark == "." else "."
    if mark == "." or not any_holds(cells, grouping):
        with suppress(pa.ArrowInvalid):  # most columns need nothing else
            return parse_floats(cells if mark == "." else pc.replace_substring(cells, mark, "."))
    if not all_match(cells, NUMBER[mark]):
        return None
    plain = pc.replace_substring_regex(cells, f"[{grouping}{_SPACERS}]", "")
    return parse_floats(pc.replace_substring(pc.replace_substring_regex(plain, "[−–]", "-"), mark, "."))


def parse_floats(cells: Cells) -> np.ndarray:
    """Parse plain numbers such as `-1.5e3`, and raise `ArrowInvalid` for any other cell."""
    return as_writable_array(cells.cast(pa.float64()).fill_null(np.nan).combine_chunks())


def _loses_digits(cells: Cells, numbers: np.ndarray) -> bool:
    """Tell whether the cells are whole numbers too long for a float, as identifiers can be."""
    return bool((np.abs(numbers) >= EXACT_WHOLE_NUMBERS).any()) and all_match(cells, r"^-?\d+$")
