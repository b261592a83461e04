"""Splitting a delimited text file into a grid of untyped cells.

The text is cut into pieces between rows, and Arrow parses each piece on one thread. Arrow's own threads take
twice the processor time, keep the whole file in memory, and do not number the lines that they skip.
"""

import codecs
import csv
import io
import re
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from statcmp.data.reading.cells import ANY_NUMBER, CellGrid, Cells, all_match, any_holds, trim_cells
from statcmp.data.reading.files import FileBytes, check_shape
from statcmp.data.reading.layout import SAMPLED_ROWS
from statcmp.errors import InputError

# Where two fit equally the earlier wins, since commas also occur in numbers and spaces in text.
SEPARATORS = {"\t": "tab", ";": "semicolon", "|": "bar", ",": "comma", " ": "space"}
PIECE_BYTES = 3_000_000
LONGEST_ROW = 2**23
MARKUP = r'(?i)\ufeff?\s*(<(\?xml|!doctype|html|table)\b|(\[\s*)?\{\s*"[^"]*"\s*:)'
NOT_A_TABLE = (
    "The file is not text, Excel, SPSS, Stata, SAS, ARFF or Parquet. "
    "Unpack it, save it in one of those formats, or give its `encoding`."
)
IDENTIFIER_NAME = re.compile(r"(?i)\b(id|no|nr|name|patient|subject|record|case|row|index)\b|[a-z]_?id$")
# `pa.string` saves 4 bytes a cell, but holds only 2 GB. Recoding can triple a file's bytes.
MAX_BYTES_AS_STRING = 2**31 // 3


def given_separator(separator: str) -> str:
    by_name = {name: character for character, name in SEPARATORS.items()} | {"\\t": "\t"}
    separator = by_name.get(separator.lower(), separator)
    if len(separator) != 1 or not separator.isascii() or separator in '"\r\n\0':
        raise InputError(f"`separator` must be one character, 'tab' or 'space', not {separator!r}.")
    return separator


def records(text: str, separator: str) -> Iterator[list[str]]:
    """Yield the cells of each line, without the spaces that align them."""
    lines = io.StringIO(text, newline=None)
    stripped = (line.strip() + "\n" for line in lines) if separator == " " else lines
    return csv.reader(stripped, delimiter=separator, skipinitialspace=True)


def usual_width(head: str, separator: str) -> tuple[int, float]:
    """Return the commonest number of cells on a line, and the share of lines that have it."""
    widths: Counter[int] = Counter()
    with suppress(csv.Error):  # an overlong cell: the lines before it are evidence enough
        widths.update(islice((len(row) for row in records(head, separator) if any(row)), SAMPLED_ROWS))
    width = max(widths, key=lambda cells: (widths[cells], cells), default=1)
    return width, widths[width] / max(widths.total(), 1)


def choose_separator(head: str) -> str:
    """Return the separator under which the most lines have the same number of cells."""
    fits = {separator: usual_width(head, separator) for separator in SEPARATORS}
    shares = {separator: share for separator, (width, share) in fits.items() if width > 1}
    if " " in shares and (shares[" "] < 0.6 or (len(shares) > 1 and fits[" "][0] < 3)):
        del shares[" "]  # the spaces are those between words
    return max(shares, key=shares.__getitem__, default=",")


class SplitText(NamedTuple):
    """A text file split into cells."""

    columns: list[Cells]  # trimmed
    widths: np.ndarray  # the number of cells on each line
    quoted_rows: int  # no later row has a quotation mark


@dataclass
class _Piece:
    """A piece of the file that starts at the start of a row."""

    separator: str
    text: pa.BufferOutputStream = field(default_factory=pa.BufferOutputStream)
    has_quotes: bool = False
    may_end_in_quotes: bool = False

    def add(self, text: bytes) -> None:
        self.text.write(text)
        if (last := text.rfind(b'"')) >= 0:
            self.has_quotes = True
            # After an ordinary character, a quotation mark closes a cell or is plain text.
            self.may_end_in_quotes = last == 0 or chr(text[last - 1]) in f'"\r\n{self.separator}'


@dataclass(frozen=True)
class _Lines:
    """The parsed lines of a piece."""

    usual: pa.Table  # those of the usual width
    odd: dict[int, str]  # titles, notes and ragged lines, by position
    has_quotes: bool


def split_cells(blocks: Iterable[bytes], separator: str, width: int, text_type: pa.DataType) -> SplitText:
    """Split blocks of valid UTF-8 into trimmed columns, and count the cells on each line.

    `width` is the usual number of cells on a line.
    """
    tables, n_rows, quoted_rows = [], 0, 0
    odd: dict[int, str] = {}
    for lines in _in_threads(lambda piece: _lines(piece, width, text_type), _pieces(blocks, separator)):
        tables.append(lines.usual)
        odd |= {n_rows + position: text for position, text in lines.odd.items()}
        n_rows += len(lines.usual) + len(lines.odd)
        if lines.has_quotes:
            quoted_rows = n_rows
    columns, widths = pa.concat_tables(tables).columns, np.full(n_rows, width)
    tables.clear()  # from here on, only one column is ever held twice
    if odd:
        rows, positions = [next(records(text, separator), []) for text in odd.values()], np.array(list(odd))
        widths[positions] = [len(row) for row in rows]
        check_shape(n_rows, widths.max())
        _insert_rows(columns, rows, positions)
    for position, column in enumerate(columns):
        columns[position] = trim_cells(column)
    return SplitText(columns, widths, quoted_rows)


def _pieces(blocks: Iterable[bytes], separator: str) -> Iterator[_Piece]:
    piece = _Piece(separator)
    for block in blocks:
        end = block.rfind(b"\n") + 1
        piece.add(block[:end])
        if end and not piece.may_end_in_quotes and piece.text.tell() >= PIECE_BYTES:
            yield piece
            piece = _Piece(separator)
        piece.add(block[end:])
    if piece.text.tell():
        yield piece


def _in_threads(work: Callable[[_Piece], _Lines], pieces: Iterable[_Piece]) -> Iterator[_Lines]:
    """Map `work` over the pieces in threads. Unlike `Executor.map`, this reads only a few ahead."""
    with ThreadPoolExecutor(pa.cpu_count()) as threads:
        pending: deque[Future[_Lines]] = deque()
        for piece in pieces:
            pending.append(threads.submit(work, piece))
            if len(pending) > pa.cpu_count():
                yield pending.popleft().result()
        yield from (future.result() for future in pending)


def _lines(piece: _Piece, width: int, text_type: pa.DataType) -> _Lines:
    names, odd = list(map(str, range(width))), {}

    def set_aside(row: arrow_csv.InvalidRow) -> str:
        odd[row.number - 1] = row.text
        return "skip"

    usual = arrow_csv.read_csv(
        pa.BufferReader(piece.text.getvalue()),
        arrow_csv.ReadOptions(use_threads=False, block_size=LONGEST_ROW, column_names=names),
        arrow_csv.ParseOptions(
            delimiter=piece.separator,
            newlines_in_values=piece.has_quotes,
            ignore_empty_lines=False,
            invalid_row_handler=set_aside,
        ),
        arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, text_type), check_utf8=False),
    )
    return _Lines(usual, odd, piece.has_quotes)


def _insert_rows(columns: list[Cells], rows: list[list[str]], positions: np.ndarray) -> None:
    """Insert rows into the columns at these positions. A long row adds columns."""
    count = len(columns[0])
    order = np.insert(np.arange(count), positions - np.arange(len(rows)), count + np.arange(len(rows)))
    empty = pa.chunked_array([pa.nulls(count, columns[0].type)])
    columns += [empty] * (max(map(len, rows)) - len(columns))
    for at, column in enumerate(columns):
        extra = pa.array([row[at] if at < len(row) else None for row in rows], column.type)
        columns[at] = pa.chunked_array([*column.chunks, extra]).take(order)


def read_grid(raw: FileBytes, encoding: str, separator: str | None, repair: bool) -> CellGrid:
    """Read a text file as a grid of cells, detecting the separator if none is given."""
    head = raw.head.decode(encoding, errors="replace")
    if head.count("\0") > len(head) / 4:
        raise InputError(NOT_A_TABLE)
    if re.match(MARKUP, head):
        raise InputError("The file holds HTML, XML or JSON, whatever its name. Save it as CSV or .xlsx.")
    separator = choose_separator(head) if separator is None else given_separator(separator)
    width, _ = usual_width(head, separator)
    check_shape(raw.count_lines() - 1, width)
    text_type = pa.string() if raw.size <= MAX_BYTES_AS_STRING else pa.large_string()
    try:
        is_padded = separator == " " or re.search(f'{re.escape(separator)} +"', head)
        blocks = _unpadded(raw, encoding, separator) if is_padded else _as_utf8(raw, encoding)
        columns, widths, quoted_rows = split_cells(blocks, separator, width, text_type)
    except (UnicodeError, csv.Error, pa.ArrowInvalid) as error:
        raise InputError(
            f"The file cannot be read as {encoding} text. Check its `encoding`, and that every "
            "quotation mark is closed."
        ) from error
    _refuse_open_quotes([column[:quoted_rows] for column in columns], separator, width)
    if _starts_with_row_names(columns, widths, head, separator, repair):
        _shift_names(columns, widths)
    is_plain = raw.is_ascii and b"\0" not in raw.head[:4]  # UTF-16 has zeros
    shown = "UTF-8" if is_plain or encoding.lower() == "utf-8-sig" else encoding.upper()
    description = f"Text file ({shown}), {SEPARATORS.get(separator, repr(separator))}-separated."
    return CellGrid(columns, description, widths, "." if separator == "," else None)


def _as_utf8(raw: FileBytes, encoding: str) -> Iterator[bytes]:
    blocks = raw.blocks()
    if encoding == "ascii" and raw.is_ascii:
        return blocks
    return codecs.iterencode(codecs.iterdecode(blocks, encoding), "utf-8")


def _unpadded(raw: FileBytes, encoding: str, separator: str) -> Iterator[bytes]:
    """Remove the spaces that align cells, which Arrow would take as part of them."""
    output = io.StringIO()
    csv.writer(output, delimiter=separator).writerows(records(raw.read().decode(encoding), separator))
    return FileBytes.from_bytes(output.getvalue().encode()).blocks()


def _starts_with_row_names(
    columns: list[Cells], widths: np.ndarray, head: str, separator: str, repair: bool
) -> bool:
    """Tell whether the first column holds R's row names, which have no heading.

    The first line is then one cell short. So is a header that has lost its last name, or that stands over
    unquoted decimal commas; where that is possible, the user is asked.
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
    sample = first[:SAMPLED_ROWS]
    starts_with_measurements = any_holds(sample, ".") and all_match(sample, ANY_NUMBER)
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
    """Refuse a quotation mark that is never closed, and so swallows the following lines."""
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
