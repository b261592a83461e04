"""Splitting delimited text into columns of cells.

The text is cut between rows, and Arrow splits each piece on one thread. Arrow's own threads take
twice the processor time, keep the whole file in memory, and do not number the lines that they skip.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
from pyarrow import csv

from statcmp.data.limits import check_shape
from statcmp.data.reading.cells import Cells, trimmed
from statcmp.data.reading.separators import records

PIECE_BYTES = 3_000_000
LONGEST_ROW = 2**23


@dataclass(frozen=True)
class Split:
    columns: list[Cells]  # trimmed
    widths: np.ndarray  # the cells on each line
    quoted_rows: int  # no later row has a quotation mark


@dataclass
class _Piece:
    """Text that starts with a row."""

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
    usual: pa.Table  # those of the usual width
    odd: dict[int, str]  # titles, notes and ragged lines, by position
    has_quotes: bool


def split(blocks: Iterable[bytes], separator: str, width: int, text_type: pa.DataType) -> Split:
    """`blocks` are valid UTF-8, and `width` is the usual number of cells on a line."""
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
        _slot_in(columns, rows, positions)
    for position, column in enumerate(columns):
        columns[position] = trimmed(column)
    return Split(columns, widths, quoted_rows)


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
    """`Executor.map` would read all the pieces at once."""
    with ThreadPoolExecutor(pa.cpu_count()) as threads:
        pending: deque[Future[_Lines]] = deque()
        for piece in pieces:
            pending.append(threads.submit(work, piece))
            if len(pending) > pa.cpu_count():
                yield pending.popleft().result()
        yield from (future.result() for future in pending)


def _lines(piece: _Piece, width: int, text_type: pa.DataType) -> _Lines:
    names, odd = list(map(str, range(width))), {}

    def set_aside(row: csv.InvalidRow) -> str:
        odd[row.number - 1] = row.text
        return "skip"

    usual = csv.read_csv(
        pa.BufferReader(piece.text.getvalue()),
        csv.ReadOptions(use_threads=False, block_size=LONGEST_ROW, column_names=names),
        csv.ParseOptions(
            delimiter=piece.separator,
            newlines_in_values=piece.has_quotes,
            ignore_empty_lines=False,
            invalid_row_handler=set_aside,
        ),
        csv.ConvertOptions(column_types=dict.fromkeys(names, text_type), check_utf8=False),
    )
    return _Lines(usual, odd, piece.has_quotes)


def _slot_in(columns: list[Cells], rows: list[list[str]], positions: np.ndarray) -> None:
    """Put the rows among the columns' cells, at those positions. A long row adds columns."""
    count = len(columns[0])
    order = np.insert(np.arange(count), positions - np.arange(len(rows)), count + np.arange(len(rows)))
    empty = pa.chunked_array([pa.nulls(count, columns[0].type)])
    columns += [empty] * (max(map(len, rows)) - len(columns))
    for at, column in enumerate(columns):
        extra = pa.array([row[at] if at < len(row) else None for row in rows], column.type)
        columns[at] = pa.chunked_array([*column.chunks, extra]).take(order)
