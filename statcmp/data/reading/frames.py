"""Tables that declare their columns' types: DataFrames, arrays, Parquet, SPSS, Stata, SAS and ARFF."""

import codecs
import datetime
import io
import math
import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pyreadstat

from statcmp.data.names import as_text, counted, detailed, tidy_name
from statcmp.data.reading.cells import (
    EXACT_WHOLE_NUMBERS,
    NO_ROWS,
    Cells,
    UntypedTable,
    from_rows,
    parse_floats,
)
from statcmp.data.reading.column_types import column_names, columns_of
from statcmp.data.reading.files import MAX_BYTES, MAX_CELLS, MAX_ROWS, check_shape, check_size
from statcmp.data.reading.levels import level_keys
from statcmp.errors import InputError, quoted

READERS: dict[str, Callable[..., Any]] = {
    "SPSS": partial(pyreadstat.read_sav, user_missing=True),
    "SPSS portable": pyreadstat.read_por,
    "Stata": pyreadstat.read_dta,
    "SAS": pyreadstat.read_sas7bdat,
    "SAS transport": pyreadstat.read_xport,
}

ARFF_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
# As in Weka, commas and white space separate values alike, and `%` starts a comment outside quotes.
ARFF_TOKEN = re.compile(rf"""[^\0- ,%'"{{}}]+|{ARFF_QUOTED}|%.*|[{{}}'"]""")
ARFF_MARKS = frozenset("{}'\"")  # a quotation mark is a token only if it is not closed
ARFF_ESCAPES = {"t": "\t", "n": "\n", "r": "\r"}
ARFF_NUMERIC = ("numeric", "real", "integer")


def as_frame(data: Any) -> pd.DataFrame:
    """Return an array or a polars or Arrow table as a DataFrame. Unnamed columns become x0, x1, ..."""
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
    """Tell whether pandas, which makes floats of integers beside a null, would lose digits."""
    if not pa.types.is_integer(column.type) or not 0 < column.null_count < len(column):
        return False
    return max(map(abs, pc.min_max(column).as_py().values())) >= EXACT_WHOLE_NUMBERS


def read_parquet(raw: bytes, repair: bool) -> UntypedTable:
    """Read a Parquet file, checking its unpacked size first."""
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
    return UntypedTable(columns_of(from_arrow(packed.cast(schema)), repair=repair), ["Parquet file."])


def read_labelled(raw: bytes, program: str, encoding: str | None, repair: bool) -> UntypedTable:
    """Read an SPSS, Stata or SAS file, with its labels and its declared missing values."""

    def read(**options: Any) -> tuple[pd.DataFrame, Any]:
        if encoding:
            options["encoding"] = codecs.lookup(encoding).name  # ReadStat knows no alias such as latin-1
        try:
            return READERS[program](io.BytesIO(raw), **options)
        except UnicodeDecodeError:
            raise InputError(
                f"The text in the {program} file is not {encoding or 'UTF-8'}. Give its `encoding`, such as "
                "'cp1252' for Western Europe."
            ) from None
        except OverflowError:
            raise InputError(
                f"A date in the {program} file lies outside the calendar, as a code for missing may. Make it "
                "blank, or give its column a numeric format."
            ) from None

    if program == "SAS transport" and raw.count(b"HEADER RECORD*******MEMB") > 1:
        raise InputError("The SAS transport file holds several tables. Export one of them alone.")
    _, about = read(metadataonly=True)
    n_columns = about.number_columns or 1
    check_shape(about.number_rows or 0, n_columns)
    # A file need not say how many rows it has.
    frame, about = read(row_limit=0 if about.number_rows else min(MAX_ROWS, MAX_CELLS // n_columns) + 1)
    check_shape(*frame.shape)
    notes = [f"{program} file."]
    if program != "Stata" and (durations := [name for name in frame if _holds_times(frame[name])]):
        frame[durations], in_seconds = read(usecols=durations, disable_datetime_conversion=True)
        about.missing_ranges |= in_seconds.missing_ranges
        notes.append(f"Times were read as seconds in {quoted(durations)}.")
    frame = frame.infer_objects()  # Stata's whole numbers come as objects if one is missing
    singles = [name for name, kind in about.readstat_variable_types.items() if kind == "float"]
    frame = frame.astype({name: np.float32 for name in singles if frame[name].dtype.kind == "f"})
    missing = {
        name: _missing_codes(ranges, about.variable_value_labels.get(name, {}))
        for name, ranges in about.missing_ranges.items()
    }
    unmasked = {name: frame[name] for name in missing}
    masked = {name: _mask(frame, name, ranges) for name, ranges in about.missing_ranges.items()}
    if counts := {name: counted(count, "cell") for name, count in masked.items() if count}:
        notes.append(f"Codes that it declares missing were read as missing in {detailed(counts)}.")
    codes = {name: _apply_labels(frame, name, own) for name, own in about.variable_value_labels.items()}
    return UntypedTable(
        columns_of(frame, repair=repair),
        notes,
        {name: tidy_name(label) for name, label in about.column_names_to_labels.items() if label},
        {name: own for name, own in codes.items() if own},
        _saved_weight(raw, about.variable_storage_width) if program == "SPSS" else None,
        missing=missing,
        unmasked={name: _with_codes(frame[name], column) for name, column in unmasked.items()},
    )


def _holds_times(column: pd.Series) -> bool:
    """Tell whether pyreadstat made times of day of a column, which turns 25 hours into 1."""
    return column.dtype == object and isinstance(next(iter(column.dropna()), None), datetime.time)


def _saved_weight(raw: bytes, widths: dict[str, int]) -> str | None:
    """Return the column of SPSS's Weight Cases, which pyreadstat does not report.

    The file's header gives the column's position in slots of 8 bytes.
    """
    order: Literal["little", "big"] = "little" if raw[64] else "big"  # the layout code, 2 or 3
    wanted, slot = int.from_bytes(raw[76:80], order), 1
    for name, width in widths.items():
        if slot == wanted:
            return name
        # Text beyond 255 bytes is stored in parts of 252, each of which takes 256.
        full_parts = (width - 1) // 252 if width > 255 else 0
        slot += 32 * full_parts + math.ceil((width - 252 * full_parts) / 8)
    return None


def _missing_codes(ranges: list[Any], labels: dict[Any, str]) -> list[str]:
    """Return the declared codes and ranges, and their labels, which an export may hold instead."""
    codes = []
    for low, high in ((bounds["lo"], bounds["hi"]) for bounds in ranges):
        if low == high:
            codes += [as_text(low), labels.get(low)]
        elif isinstance(low, float):  # and not a date
            codes.append(f"{as_text(low)} thru {as_text(high)}")
            codes += [label for code, label in labels.items() if low <= code <= high]
    return [code for code in codes if code]


def _mask(frame: pd.DataFrame, name: str, ranges: list[Any]) -> int:
    """Blank the column's cells that are declared missing, and count them."""
    declared = np.zeros(len(frame), dtype=bool)
    for bounds in ranges:
        low, high = bounds["lo"], bounds["hi"]
        declared |= frame[name] == low if low == high else frame[name].between(low, high)
    frame[name] = frame[name].mask(declared)
    return int(declared.sum())


def _with_codes(column: pd.Series, unmasked: pd.Series) -> pd.Series:
    """Put the codes for missing back into a column whose labels have been applied."""
    if column.dtype != "category":
        return unmasked
    codes = unmasked[column.isna()].dropna().map(as_text)
    return column.cat.add_categories(sorted(set(codes) - set(column.cat.categories))).fillna(codes)


def _apply_labels(frame: pd.DataFrame, name: str, labels: dict[Any, str]) -> dict[str, str]:
    """Replace a column's codes by their labels if most have one, and return the labels by code."""
    column = frame[name]
    positions, present = pd.factorize(column.mask(column == ""), sort=True)
    labels = {code: tidy_name(label) for code, label in labels.items() if label.strip()}
    n_labelled = sum(code in labels for code in present)
    is_text = not pd.api.types.is_numeric_dtype(column)
    if not n_labelled or not (is_text or n_labelled > len(present) / 2):
        return {as_text(code): label for code, label in labels.items() if code in present}
    names = [labels.get(code, as_text(code)) for code in present]
    keys = level_keys(names)
    uses = Counter(keys)
    codes = {
        as_text(code): label if uses[key] == 1 else f"{label} ({as_text(code)})"
        for code, label, key in zip(present, names, keys, strict=True)
    }
    frame[name] = pd.Categorical.from_codes(positions, list(codes.values()))
    return {as_text(code): codes[as_text(code)] for code in present if code in labels}


def read_arff(raw: bytes, encoding: str, repair: bool) -> UntypedTable:
    """Read a dense or sparse ARFF file, as Weka and OpenML write them."""
    text = raw.decode(encoding).replace("\r\n", "\n").replace("\r", "\n")
    head, *data = re.split(r"(?im)^[ \t]*@data\b.*", text, maxsplit=1)
    attributes = [_arff_attribute(line) for line in _arff_lines(head) if line[0].lower() == "@attribute"]
    if not data or not attributes:
        raise InputError("The ARFF file lacks its @attribute lines or its @data line.")
    check_shape(data[0].count("\n") - 1, len(attributes))
    cells = from_rows(_arff_rows(data[0], [levels[0] if levels else "0" for *_, levels in attributes]))
    if not cells:
        raise InputError(NO_ROWS)
    names, kinds, declared = zip(*attributes, strict=True)
    columns = zip(
        column_names(names, repair=repair),
        map(_arff_column, cells, kinds, declared, strict=True),
        strict=True,
    )
    return UntypedTable(dict(columns), ["ARFF file."])


def _arff_lines(text: str) -> Iterator[list[str]]:
    """Yield the tokens of each line that holds more than a comment."""
    for tokens in map(ARFF_TOKEN.findall, io.StringIO(text)):
        if tokens and tokens[-1].startswith("%"):
            tokens.pop()
        if tokens:
            yield tokens


def _arff_attribute(tokens: list[str]) -> tuple[str, str, list[str]]:
    """Parse an `@attribute` line into its name, its type and the tokens of its levels."""
    match tokens[1:]:
        case [name, "{", *levels, "}"] if ARFF_MARKS.isdisjoint(levels):
            return _unquote(name), "nominal", levels
        case [name, kind, *_] if kind.lower() in (*ARFF_NUMERIC, "string", "date"):
            return _unquote(name), kind.lower(), []
        case [_, kind] if kind.lower() == "relational":
            raise InputError("The ARFF file has a relational attribute. Save one value per cell.")
    raise InputError(
        f"The ARFF file's line {' '.join(tokens)[:60]!r} does not give a name and a type or list of levels. "
        "Correct it; text with spaces, % or ' needs quotes."
    )


def _arff_rows(body: str, zeros: list[str]) -> Iterator[list[str | None]]:
    """Yield the values of each data row. `zeros` are the values that a sparse row leaves out."""
    for number, tokens in enumerate(_arff_lines(body), 1):
        values = _expand_sparse_row(tokens[1:-1], zeros) if tokens[0] == "{" and tokens[-1] == "}" else tokens
        if len(values) != len(zeros) or not ARFF_MARKS.isdisjoint(values):
            raise InputError(
                f"Data row {number:,} of the ARFF file does not hold one value for each of its {len(zeros)} "
                "attributes. Correct it; a missing value is written ?, text with spaces, % or ' needs "
                "quotes, and weights are not read."
            )
        yield [None if value == "?" else _unquote(value) if value[0] in "'\"" else value for value in values]


def _expand_sparse_row(pairs: list[str], zeros: list[str]) -> list[str]:
    """Return all values of a sparse row, or [] if its tokens are not position-value pairs."""
    try:
        given = dict(zip(map(int, pairs[::2]), pairs[1::2], strict=True))
    except ValueError:
        return []
    values = [given.pop(at, zero) for at, zero in enumerate(zeros)]
    return [] if given else values


def _unquote(token: str) -> str:
    if token[0] not in "'\"":
        return token
    return re.sub(r"\\(.)", lambda escape: ARFF_ESCAPES.get(escape[1], escape[1]), token[1:-1]).strip()


def _arff_column(cells: Cells, kind: str, levels: list[str]) -> Cells | pd.Series:
    if levels:
        column = cells.to_pandas()
        order = dict.fromkeys([*map(_unquote, levels), *column.dropna().unique()])
        return column.astype(pd.CategoricalDtype(list(order)))
    if kind in ARFF_NUMERIC:
        with suppress(pa.ArrowInvalid):  # a stray cell is named when the column is typed
            return pd.Series(parse_floats(cells), copy=False)
    return cells
