"""Text files: from bytes to a grid of cells. Nothing is typed yet, so every spelling is kept."""

import codecs
import csv
import io
import re
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from statcmp.data.limits import check_shape
from statcmp.data.reading import separators, splitting
from statcmp.data.reading.cells import Cells
from statcmp.data.reading.grid import SAMPLED_ROWS, Grid
from statcmp.data.reading.numerals import ANY_NUMBER, all_match, any_holds
from statcmp.data.reading.raw import Raw
from statcmp.errors import InputError

MARKUP = r'(?i)\ufeff?\s*(<(\?xml|!doctype|html|table)\b|(\[\s*)?\{\s*"[^"]*"\s*:)'
NOT_A_TABLE = (
    "The file is not text, Excel, SPSS, Stata, SAS, ARFF or Parquet. "
    "Unpack it, save it in one of those formats, or give its `encoding`."
)
IDENTIFIER_NAME = re.compile(r"(?i)\b(id|no|nr|name|patient|subject|record|case|row|index)\b|[a-z]_?id$")
# `pa.string` saves 4 bytes a cell, but holds only 2 GB. Recoding can triple a file's bytes.
MOST_BYTES_AS_STRING = 2**31 // 3


def read_grid(raw: Raw, encoding: str, separator: str | None, repair: bool) -> Grid:
    head = raw.head.decode(encoding, errors="replace")
    if head.count("\0") > len(head) / 4:
        raise InputError(NOT_A_TABLE)
    if re.match(MARKUP, head):
        raise InputError("The file holds HTML, XML or JSON, whatever its name. Save it as CSV or .xlsx.")
    separator = (
        separators.choose_separator(head) if separator is None else separators.given_separator(separator)
    )
    width, _ = separators.usual_width(head, separator)
    check_shape(raw.count_lines() - 1, width)
    text_type = pa.string() if raw.size <= MOST_BYTES_AS_STRING else pa.large_string()
    try:
        is_padded = separator == " " or re.search(f'{re.escape(separator)} +"', head)
        blocks = _unpadded(raw, encoding, separator) if is_padded else _as_utf8(raw, encoding)
        split = splitting.split(blocks, separator, width, text_type)
    except (UnicodeError, csv.Error, pa.ArrowInvalid) as error:
        raise InputError(
            f"The file cannot be read as {encoding} text. Check its `encoding`, and that every "
            "quotation mark is closed."
        ) from error
    columns, widths = split.columns, split.widths
    _refuse_open_quotes([column[: split.quoted_rows] for column in columns], separator, width)
    if _starts_with_row_names(columns, widths, head, separator, repair):
        _shift_names(columns, widths)
    is_plain = raw.is_ascii and b"\0" not in raw.head[:4]  # UTF-16 has zeros
    shown = "UTF-8" if is_plain or encoding.lower() == "utf-8-sig" else encoding.upper()
    description = f"Text file ({shown}), {separators.SEPARATORS.get(separator, repr(separator))}-separated."
    return Grid(columns, description, widths, "." if separator == "," else None)


def _as_utf8(raw: Raw, encoding: str) -> Iterator[bytes]:
    blocks = raw.blocks()
    if encoding == "ascii" and raw.is_ascii:
        return blocks
    return codecs.iterencode(codecs.iterdecode(blocks, encoding), "utf-8")


def _unpadded(raw: Raw, encoding: str, separator: str) -> Iterator[bytes]:
    """Arrow takes a space before a cell as part of it, which would undo quoting and alignment."""
    output = io.StringIO()
    csv.writer(output, delimiter=separator).writerows(
        separators.records(raw.read().decode(encoding), separator)
    )
    return Raw.of(output.getvalue().encode()).blocks()


def _starts_with_row_names(
    columns: list[Cells], widths: np.ndarray, head: str, separator: str, repair: bool
) -> bool:
    """R gives its column of row names no heading, so the first line is one cell short.

    So is a header that has lost its last name, or that stands over decimal commas without quotes.
    """
    if len(columns) < 3 or widths[0] != len(columns) - 1 or (widths[1:] != len(columns)).any():
        return False
    first, second = columns[0][1:].drop_null(), columns[1][1:].drop_null()
    names = [column[0].as_py() or "" for column in columns[:-1]]
    if not _are_distinct(first) or not all(names) or not columns[-1].is_valid().to_numpy().any():
        return False
    is_quoted_as_by_r = re.match(r'\ufeff?".*[\r\n]+"', head) is not None
    first_name_fits_first_column = IDENTIFIER_NAME.search(names[0]) and not _are_distinct(second)
    may_have_decimal_commas = separator == "," and not re.search(r"\d\.\d", head)
    starts_with_measurements = any_holds(first[:SAMPLED_ROWS], ".") and all_match(
        first[:SAMPLED_ROWS], ANY_NUMBER
    )
    is_doubtful = first_name_fits_first_column or may_have_decimal_commas or starts_with_measurements
    if repair or is_quoted_as_by_r or not is_doubtful:
        return True
    raise InputError(
        f"Row 2 has {len(columns)} cells, as have all below it, under {len(names)} names. Add the name that "
        "is missing, or quote decimal commas, or set `repair` if each row starts with a row name, as in R."
    )


def _are_distinct(cells: Cells) -> bool:
    return pc.count_distinct(cells).as_py() == len(cells) > 0


def _shift_names(columns: list[Cells], widths: np.ndarray) -> None:
    names = [None, *(column[0].as_py() for column in columns[:-1])]
    for at, name in enumerate(names):
        columns[at] = pa.chunked_array([pa.array([name], columns[at].type), *columns[at][1:].chunks])
    widths[0] += 1


def _refuse_open_quotes(columns: list[Cells], separator: str, width: int) -> None:
    """A quotation mark that is never closed swallows the following lines into one cell."""
    if width < 2 or separator == " ":
        return
    for position, column in enumerate(columns):
        if (pc.max(pc.binary_length(column)).as_py() or 0) < 2 * width - 1:
            continue  # no cell is as long as a row
        has_break = pc.match_substring_regex(column, r"[\r\n]").fill_null(False)
        for row, cell in zip(np.flatnonzero(has_break), column.filter(has_break).to_pylist(), strict=True):
            swallowed = cell.splitlines()[1:]
            has_rows = cell.count(separator) >= width - 1 and all(separator in x for x in swallowed[:-1])
            if has_rows and (len(swallowed) > 1 or width > 3):
                raise InputError(
                    f"A quotation mark in row {row + 1:,}, column {position + 1} is not closed, and "
                    "swallows the rows below it. Close or remove it."
                )
