import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from statcmp import read_table
from statcmp.data.reading.cells import PADDING, compact, trimmed
from statcmp.data.reading.column_types import ColumnTyper
from statcmp.errors import InputError

SPELLINGS = [
    "1",
    "2",
    "1.5",
    "1,5",
    "1,234",
    "5%",
    "NA",
    "-",
    "null",
    "999",
    "<5",
    "Yes",
    "YES",
    "2024-01-02",
]


def cells(texts):
    return pa.chunked_array([texts[:1], texts[1:]], pa.large_string())


@given(st.lists(st.none() | st.text(PADDING + "aé1", max_size=4)))
@settings(derandomize=True)
def test_trimming_is_pythons(texts):
    assert trimmed(cells(texts)).to_pylist() == [(text or "").strip(PADDING) or None for text in texts]


def typed(column):
    typer = ColumnTyper(missing={"x": ["999"]})
    try:
        return typer.table({"x": column}), typer.notes
    except InputError as error:
        return pd.DataFrame(), [str(error)]


@given(st.lists(st.sampled_from([None, *SPELLINGS]), min_size=1, max_size=4), st.integers(1, 3))
@settings(derandomize=True, deadline=None)
def test_typing_each_spelling_once_is_typing_every_cell(texts, times):
    column = cells(texts + texts[1:] * times)
    (table, notes), (expected, expected_notes) = typed(compact(column)), typed(column)
    pd.testing.assert_frame_equal(table, expected)
    assert notes == expected_notes


@pytest.mark.parametrize("row", [3, 150])
def test_a_nan_as_c_prints_it_is_missing_wherever_it_stands(tmp_path, row):
    lines = [f"{at % 2},{'-nan' if at == row else at / 8}" for at in range(200)]
    (tmp_path / "t.csv").write_text("\n".join(["ill,dose", *lines]))
    assert read_table(tmp_path / "t.csv")["dose"].isna().to_numpy().nonzero()[0].tolist() == [row]
