"""Text files: from bytes to a grid of cells."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from statcmp.data.limits import check_shape
from statcmp.data.reading.cells import Cells, trimmed
from statcmp.data.reading.grid import SAMPLED_ROWS, Grid
from statcmp.data.reading.numerals import ANY_NUMBER, all_match, any_holds
from statcmp.errors import InputError

# Where two fit equally the earlier wins, since commas also occur in numbers and spaces in text.
SEPARATORS = {"\t": "tab", ";": "semicolon", "|": "bar", ",": "comma", " ": "space"}
MARKUP = r'(?i)\ufeff?\s*(<(\?xml|!doctype|html|table)\b|(\[\s*)?\{\s*"[^"]*"\s*:)'
NOT_A_TABLE = (
    "The file is not text, Excel, SPSS, Stata, SAS, ARFF or Parquet. "
    "Unpack it, save it in one of those formats, or give its `encoding`."
)
NAMES_ROWS = re.compile(r"(?i)\b(id|no|nr|name|patient|subject|record|case|row|index)\b|[a-z]_?id$")
SAMPLED_BYTES = 2**20
BLOCK_BYTES = 2**22


def read_grid(raw: bytes, encoding: str, separator: str | None, repair: bool) -> Grid:
    head = raw[:SAMPLED_BYTES].decode(encoding, errors="replace")
    if head.count("\0") > len(head) / 4:
        raise InputError(NOT_A_TABLE)
    if re.match(MARKUP, head):
        raise InputError("The file holds HTML, XML or JSON, whatever its name. Save it as CSV or .xlsx.")
    separator = _choose_separator(head) if separator is None else _given_separator(separator)
    width = _usual_width(head, separator)[0]
    check_shape((_count(raw, "\n") or _count(raw, "\r")) - 1, width)
    try:
        if separator == " " or re.search(f'{re.escape(separator)} +"', head):
            columns, widths = _parse(_unpadded(raw.decode(encoding), separator), "utf8", separator, width)
        else:
            columns, widths = _parse(raw, encoding, separator, width)
    except (UnicodeError, csv.Error, pa.ArrowInvalid) as error:
        raise InputError(
            f"The file cannot be read as {encoding} text. Check its `encoding`, and that every "
            "quotation mark is closed."
        ) from error
    _refuse_open_quotes(columns, separator, width)
    if _starts_with_row_names(columns, widths, head, separator, repair):
        _shift_names(columns, widths)
    is_plain = raw.isascii() and b"\0" not in raw[:4]
    shown = "UTF-8" if is_plain or encoding.lower() == "utf-8-sig" else encoding.upper()
    description = f"Text file ({shown}), {SEPARATORS.get(separator, repr(separator))}-separated."
    return Grid(columns, description, widths, "." if separator == "," else None)


def _count(raw: bytes, character: str) -> int:
    """Several times as fast as `bytes.count`."""
    blocks = np.array_split(np.frombuffer(raw, np.uint8), len(raw) // SAMPLED_BYTES + 1)
    return int(sum(np.count_nonzero(block == ord(character)) for block in blocks))


def _given_separator(separator: str) -> str:
    by_name = {name: character for character, name in SEPARATORS.items()} | {"\\t": "\t"}
    separator = by_name.get(separator.lower(), separator)
    if len(separator) != 1 or not separator.isascii() or separator in '"\r\n\0':
        raise InputError(f"`separator` must be one character, 'tab' or 'space', not {separator!r}.")
    return separator


def _records(text: str, separator: str) -> Iterator[list[str]]:
    lines = io.StringIO(text, newline=None)
    stripped = (line.strip() + "\n" for line in lines) if separator == " " else lines
    return csv.reader(stripped, delimiter=separator, skipinitialspace=True)


def _usual_width(head: str, separator: str) -> tuple[int, float]:
    """The commonest number of cells on a line, and the share of lines that have it."""
    widths: Counter[int] = Counter()
    with suppress(csv.Error):  # an overlong cell: the lines before it are evidence enough
        widths.update(islice((len(row) for row in _records(head, separator) if any(row)), SAMPLED_ROWS))
    width = max(widths, key=lambda cells: (widths[cells], cells), default=1)
    return width, widths[width] / max(widths.total(), 1)


def _choose_separator(head: str) -> str:
    fits = {separator: _usual_width(head, separator) for separator in SEPARATORS}
    shares = {separator: share for separator, (width, share) in fits.items() if width > 1}
    if " " in shares and (shares[" "] < 0.6 or (len(shares) > 1 and fits[" "][0] < 3)):
        del shares[" "]
    return max(shares, key=shares.__getitem__, default=",")


def _unpadded(text: str, separator: str) -> bytes:
    """Arrow takes a space before a cell as part of it, which would undo quoting and alignment."""
    output = io.StringIO()
    csv.writer(output, delimiter=separator).writerows(_records(text, separator))
    return output.getvalue().encode()


def _split(
    raw: bytes, encoding: str, separator: str, width: int, *, use_threads: bool
) -> tuple[list[Cells], list[arrow_csv.InvalidRow]]:
    """The lines of the usual width as columns, and the other lines."""
    odd = []

    def set_aside(row: arrow_csv.InvalidRow) -> str:
        odd.append(row)
        return "skip"

    names = list(map(str, range(width)))
    table = arrow_csv.read_csv(
        pa.BufferReader(raw),
        arrow_csv.ReadOptions(
            use_threads=use_threads, block_size=BLOCK_BYTES, column_names=names, encoding=encoding
        ),
        arrow_csv.ParseOptions(
            delimiter=separator,
            newlines_in_values=b'"' in raw,
            ignore_empty_lines=False,
            invalid_row_handler=None if use_threads else set_aside,
        ),
        arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string())),
    )
    return table.columns, odd


def _parse(raw: bytes, encoding: str, separator: str, width: int) -> tuple[list[Cells], np.ndarray]:
    """Arrow reads the lines of the usual width; titles, notes and ragged lines are then slotted in."""
    if encoding == "ascii" and raw.isascii():
        encoding = "utf8"  # Arrow recodes any other
    try:
        columns, odd = _split(raw, encoding, separator, width, use_threads=len(raw) > BLOCK_BYTES)
    except pa.ArrowInvalid:  # threads do not number the lines, so they stop at an odd one
        columns, odd = _split(raw, encoding, separator, width, use_threads=False)
    widths = np.full(len(columns[0]) + len(odd), width)
    if odd:
        rows = [next(_records(row.text, separator), []) for row in odd]
        positions = np.array([row.number - 1 for row in odd])
        widths[positions] = [len(row) for row in rows]
        check_shape(len(widths), widths.max())
        _slot_in(columns, rows, positions)
    for position, column in enumerate(columns):  # in place, so that only one column is ever held twice
        columns[position] = trimmed(column)
    return columns, widths


def _slot_in(columns: list[Cells], rows: list[list[str]], positions: np.ndarray) -> None:
    count = len(columns[0])
    order = np.insert(np.arange(count), positions - np.arange(len(rows)), count + np.arange(len(rows)))
    columns += [pa.chunked_array([pa.nulls(count, pa.large_string())])] * (max(map(len, rows)) - len(columns))
    for at, column in enumerate(columns):
        extra = pa.array([row[at] if at < len(row) else None for row in rows], pa.large_string())
        columns[at] = pa.chunked_array([*column.chunks, extra]).take(order)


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
    is_quoted = re.match(r'\ufeff?".*[\r\n]+"', head) is not None
    may_be_shifted = NAMES_ROWS.search(names[0]) and not _are_distinct(second)
    may_be_split = separator == "," and not re.search(r"\d\.\d", head)
    is_measured = any_holds(first[:SAMPLED_ROWS], ".") and all_match(first[:SAMPLED_ROWS], ANY_NUMBER)
    if repair or is_quoted or not (may_be_shifted or may_be_split or is_measured):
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
        columns[at] = pa.chunked_array([pa.array([name], pa.large_string()), *columns[at][1:].chunks])
    widths[0] += 1


def _refuse_open_quotes(columns: list[Cells], separator: str, width: int) -> None:
    """A quotation mark that is never closed swallows the following lines into one cell."""
    if width < 2 or separator == " ":
        return
    for position, column in enumerate(columns):
        if (pc.max(pc.binary_length(column)).as_py() or 0) < 2 * width - 1:
            continue
        has_break = pc.match_substring_regex(column, r"[\r\n]").fill_null(False)
        for row, cell in zip(np.flatnonzero(has_break), column.filter(has_break).to_pylist(), strict=True):
            swallowed = cell.splitlines()[1:]
            has_rows = cell.count(separator) >= width - 1 and all(separator in x for x in swallowed[:-1])
            if has_rows and (len(swallowed) > 1 or width > 3):
                raise InputError(
                    f"A quotation mark in row {row + 1:,}, column {position + 1} is not closed, and "
                    "swallows the rows below it. Close or remove it."
                )
