"""Weka's and OpenML's ARFF files, dense or sparse."""

import io
import re
from collections.abc import Iterator
from contextlib import suppress

import pandas as pd
import pyarrow as pa

from statcmp.data.limits import check_shape
from statcmp.data.reading.cells import NO_ROWS, Cells, Contents, from_rows
from statcmp.data.reading.column_types import column_names
from statcmp.data.reading.numerals import floats
from statcmp.errors import InputError

QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
# As in Weka, commas and white space separate values alike, and `%` starts a comment outside quotes.
TOKEN = re.compile(rf"""[^\0- ,%'"{{}}]+|{QUOTED}|%.*|[{{}}'"]""")
MARKS = frozenset("{}'\"")  # a quotation mark is a token only if it is not closed
ESCAPES = {"t": "\t", "n": "\n", "r": "\r"}
NUMERIC = ("numeric", "real", "integer")


def read_arff(raw: bytes, encoding: str, repair: bool) -> Contents:
    text = raw.decode(encoding).replace("\r\n", "\n").replace("\r", "\n")
    head, *data = re.split(r"(?im)^[ \t]*@data\b.*", text, maxsplit=1)
    attributes = [_attribute(line) for line in _lines(head) if line[0].lower() == "@attribute"]
    if not data or not attributes:
        raise InputError("The ARFF file lacks its @attribute lines or its @data line.")
    check_shape(data[0].count("\n") - 1, len(attributes))
    cells = from_rows(_rows(data[0], [levels[0] if levels else "0" for *_, levels in attributes]))
    if not cells:
        raise InputError(NO_ROWS)
    names, kinds, declared = zip(*attributes, strict=True)
    columns = zip(column_names(names, repair=repair), map(_typed, cells, kinds, declared), strict=True)
    return Contents(dict(columns), ["ARFF file."])


def _lines(text: str) -> Iterator[list[str]]:
    """The tokens of each line that holds more than a comment."""
    for tokens in map(TOKEN.findall, io.StringIO(text)):
        if tokens and tokens[-1].startswith("%"):
            tokens.pop()
        if tokens:
            yield tokens


def _attribute(tokens: list[str]) -> tuple[str, str, list[str]]:
    """An attribute's name and type, and the tokens of its levels."""
    match tokens[1:]:
        case [name, "{", *levels, "}"] if MARKS.isdisjoint(levels):
            return _unquoted(name), "nominal", levels
        case [name, kind, *_] if kind.lower() in (*NUMERIC, "string", "date"):
            return _unquoted(name), kind.lower(), []
        case [_, kind] if kind.lower() == "relational":
            raise InputError("The ARFF file has a relational attribute. Save one value per cell.")
    raise InputError(
        f"The ARFF file's line {' '.join(tokens)[:60]!r} does not give a name and a type or list of levels. "
        "Correct it; text with spaces, % or ' needs quotes."
    )


def _rows(body: str, zeros: list[str]) -> Iterator[list[str | None]]:
    """The values of each row. `zeros` are what a sparse row leaves out."""
    for number, tokens in enumerate(_lines(body), 1):
        values = _dense(tokens[1:-1], zeros) if tokens[0] == "{" and tokens[-1] == "}" else tokens
        if len(values) != len(zeros) or not MARKS.isdisjoint(values):
            raise InputError(
                f"Data row {number:,} of the ARFF file does not hold one value for each of its {len(zeros)} "
                "attributes. Correct it; a missing value is written ?, text with spaces, % or ' needs "
                "quotes, and weights are not read."
            )
        yield [None if value == "?" else _unquoted(value) if value[0] in "'\"" else value for value in values]


def _dense(pairs: list[str], zeros: list[str]) -> list[str]:
    """All values of a sparse row, or none if its tokens are not pairs of a position and a value."""
    try:
        given = dict(zip(map(int, pairs[::2]), pairs[1::2], strict=True))
    except ValueError:
        return []
    values = [given.pop(at, zero) for at, zero in enumerate(zeros)]
    return [] if given else values


def _unquoted(token: str) -> str:
    if token[0] not in "'\"":
        return token
    return re.sub(r"\\(.)", lambda escape: ESCAPES.get(escape[1], escape[1]), token[1:-1]).strip()


def _typed(cells: Cells, kind: str, levels: list[str]) -> Cells | pd.Series:
    if levels:
        column = cells.to_pandas()
        order = dict.fromkeys([*map(_unquoted, levels), *column.dropna().unique()])
        return column.astype(pd.CategoricalDtype(list(order)))
    if kind in NUMERIC:
        with suppress(pa.ArrowInvalid):  # a stray cell is named when the column is typed
            return pd.Series(floats(cells), copy=False)
    return cells
