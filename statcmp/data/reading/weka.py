"""Weka's and OpenML's ARFF files, dense or sparse."""

import io
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain

import arff
import pandas as pd
import pyarrow as pa

from statcmp.data.limits import check_shape
from statcmp.data.reading.cells import Cells, from_rows
from statcmp.data.reading.column_types import column_names
from statcmp.data.reading.contents import NO_ROWS, Contents
from statcmp.data.reading.numerals import floats
from statcmp.errors import InputError

QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
ATTRIBUTE = re.compile(rf"(?im)^[ \t]*@attribute\s+({QUOTED}|[^\s{{]+)\s*(\{{.*\}}|\w+)")
LEVEL = re.compile(rf"{QUOTED}|[^,\s][^,]*")
NUMERIC = ("numeric", "real", "integer")


def read_arff(raw: bytes, encoding: str, repair: bool) -> Contents:
    text = raw.decode(encoding).replace("\r\n", "\n").replace("\r", "\n")
    head, *data = re.split(r"(?im)^[ \t]*@data\b.*", text, maxsplit=1)
    attributes = ATTRIBUTE.findall(head)
    if not data or not attributes:
        raise InputError("The ARFF file lacks its @attribute lines or its @data line.")
    if any(kind.lower() == "relational" for _, kind in attributes):
        raise InputError("The ARFF file has a relational attribute. Save one value per cell.")
    check_shape(data[0].count("\n") - 1, len(attributes))
    declared = [_levels(kind) for _, kind in attributes]
    cells = from_rows(_rows(data[0], [levels[0] if levels else "0" for levels in declared]))
    if not cells:
        raise InputError(NO_ROWS)
    names = column_names([_unquoted(name) for name, _ in attributes], repair=repair)
    columns = map(_typed, cells, (kind for _, kind in attributes), declared)
    return Contents(dict(zip(names, columns, strict=True)), ["ARFF file."])


def _rows(body: str, zeros: list[str]) -> Iterator[list[str | None]]:
    """`zeros` are what a sparse row leaves out.

    The library is told that every attribute is text: it takes no dates, and would cut 2.5 to 2 in an
    `integer`, which to Weka is any number.
    """
    is_sparse = re.match(r"(?:\s|%.*+)*+\{", body) is not None
    head = ["@relation table", *(f"@attribute a{at} string" for at in range(len(zeros))), "@data"]
    rows = arff.load(
        chain(head, io.StringIO(body)), return_type=arff.LOD_GEN if is_sparse else arff.DENSE_GEN
    )
    n_read = 0
    try:
        for row in rows["data"]:
            yield [row.get(at, zero) for at, zero in enumerate(zeros)] if is_sparse else row
            n_read += 1
    except (arff.ArffException, ValueError):
        raise InputError(
            f"Data row {n_read + 1:,} of the ARFF file does not hold one value for each of its "
            f"{len(zeros)} attributes. Correct it; text with spaces needs quotes, and weights are not read."
        ) from None


def _levels(kind: str) -> list[str]:
    return [_unquoted(level) for level in LEVEL.findall(kind[1:-1])] if kind.startswith("{") else []


def _unquoted(text: str) -> str:
    text = text.strip()
    return re.sub(r"\\(.)", r"\1", text[1:-1]).strip() if re.fullmatch(QUOTED, text) else text


def _typed(cells: Cells, kind: str, levels: list[str]) -> Cells | pd.Series:
    if levels:
        column = cells.to_pandas()
        return column.astype(pd.CategoricalDtype(list(dict.fromkeys([*levels, *column.dropna().unique()]))))
    if kind.lower() in NUMERIC:
        with suppress(pa.ArrowInvalid):  # a stray cell is named when the column is typed
            return pd.Series(floats(cells), copy=False)
    return cells
