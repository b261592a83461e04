import csv
import io

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from statcmp import InputError
from statcmp.data.reading import delimited


def split(text, block_bytes):
    """Cut wherever the end of a block allows."""
    raw = text.encode()
    blocks = [raw[start : start + block_bytes] for start in range(0, len(raw), block_bytes)]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(delimited, "PIECE_BYTES", 1)
        result = delimited.split_cells(blocks, ",", 2, pa.string())
    return list(zip(*(column.to_pylist() for column in result.columns), strict=True)), result.widths.tolist()


@given(
    st.lists(st.lists(st.text('a1é,"\n', max_size=4), min_size=2, max_size=2), min_size=1, max_size=8),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.sampled_from(["\n", "\r\n"]),
    st.integers(1, 12),
)
@settings(derandomize=True, deadline=None, max_examples=200)
def test_rows_come_back_as_python_wrote_them_wherever_the_blocks_end(rows, quoting, line_end, block_bytes):
    text = io.StringIO()
    csv.writer(text, quoting=quoting, lineterminator=line_end).writerows(rows)
    cells, _ = split(text.getvalue(), block_bytes)
    assert cells == [tuple(cell.strip() or None for cell in row) for row in rows]


@given(st.text('aa,,""\n\n\r', max_size=25), st.integers(1, 8))
@settings(derandomize=True, deadline=None, max_examples=300)
def test_stray_quotes_and_ragged_lines_split_in_pieces_as_they_do_whole(text, block_bytes):
    text = f"x,y\n{text}"
    assert split(text, block_bytes) == split(text, len(text))


@pytest.fixture
def in_small_pieces(monkeypatch):
    monkeypatch.setattr("statcmp.data.reading.files.BLOCK_BYTES", 101)
    monkeypatch.setattr("statcmp.data.reading.tables.HEAD_BYTES", 101)
    monkeypatch.setattr(delimited, "PIECE_BYTES", 300)


def visits(last):
    return "".join(['"id","dose","note"\n', *(f"{row},{row % 7},seen\n" for row in range(500)), last])


@pytest.mark.usefixtures("in_small_pieces")
class TestALatePiece:
    def test_may_hold_the_first_accent(self, read):
        assert read(visits("500,1,opéré\n"))["note"].iloc[-1] == "opéré"

    def test_names_a_ragged_line_by_its_row_in_the_file(self, read):
        with pytest.raises(InputError, match="Row 502 has 4 cells"):
            read(visits("500,1,2,seen\n501,1,seen\n"))

    def test_names_an_open_quote_by_its_row_in_the_file(self, read):
        with pytest.raises(InputError, match="quotation mark in row 502, column 3"):
            read(visits('500,1,"seen\n501,1,seen\n502,1,seen\n'))

    def test_is_refused_if_it_is_not_in_the_given_encoding(self, read):
        with pytest.raises(InputError, match="cannot be read as utf-8"):
            read(visits("500,1,opéré\n").encode("cp1252"), encoding="utf-8")
