import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from statcmp import read_table
from statcmp.data.reading.cells import PADDING, dictionary_encode, distinct_cells, trim_cells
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
    assert trim_cells(cells(texts)).to_pylist() == [(text or "").strip(PADDING) or None for text in texts]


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
    (table, notes), (expected, expected_notes) = typed(dictionary_encode(column)), typed(column)
    pd.testing.assert_frame_equal(table, expected)
    assert notes == expected_notes


@pytest.mark.parametrize("row", [3, 150])
def test_a_nan_as_c_prints_it_is_missing_wherever_it_stands(tmp_path, row):
    lines = [f"{at % 2},{'-nan' if at == row else at / 8}" for at in range(200)]
    (tmp_path / "t.csv").write_text("\n".join(["ill,dose", *lines]))
    assert read_table(tmp_path / "t.csv")["dose"].isna().to_numpy().nonzero()[0].tolist() == [row]


@given(st.lists(st.none() | st.text("ab1é\0", max_size=9), min_size=1), st.booleans())
@settings(derandomize=True)
def test_a_compact_column_holds_each_spelling_once_and_loses_none(texts, is_large):
    column = trim_cells(cells(["x" * 20, *texts]).cast(pa.large_string() if is_large else pa.string()))[1:]
    assert dictionary_encode(column).to_pylist() == column.to_pylist()
    assert distinct_cells(dictionary_encode(column)).to_pylist() == list(dict.fromkeys(column.to_pylist()))


@given(
    st.lists(st.floats(allow_nan=False).map(repr) | st.integers(0, 999).map("{:04}".format), min_size=1),
    st.sampled_from(["7", "-inf", "", "NA", "nan", "#DIV/0!", "missing", "declined to answer"]),
    st.sampled_from(".,"),
    st.booleans(),
)
@settings(derandomize=True, deadline=None)
def test_numbers_are_pythons_whatever_the_last_cell_holds(texts, last, mark, is_compact):
    texts = ["0.5"] * 150 + texts
    column = trim_cells(cells([*(text.replace(".", mark) for text in texts), last]))
    typer = ColumnTyper(mark, missing={"x": ["declined to answer"]})
    numbers = typer.table({"x": dictionary_encode(column) if is_compact else column})["x"]
    expected = [*map(float, texts), float(last) if last in ("7", "-inf") else np.nan]
    np.testing.assert_array_equal(numbers, expected)


@pytest.mark.parametrize("n_distinct", [50, 25_000])
def test_a_word_in_the_last_row_is_found(read, n_distinct):
    lines = [f"{row % 2},{row % n_distinct}.25" for row in range(25_000)]
    with pytest.raises(InputError, match="'refused' in data row 25,001"):
        read("\n".join(["ill,dose", *lines, "1,refused"]))


@pytest.mark.parametrize(
    "content",
    [
        "dose,age\n0.5,61\n1.5,47\n",
        "@relation r\n@attribute dose real\n@attribute age real\n@data\n0.5,61\n1.5,47\n",
        pd.DataFrame({"dose": [0.5, 1.5], "age": [61, 47]}).to_parquet(),
        pd.DataFrame({"dose": [0.5, 1.5], "age": [61, 47]}).convert_dtypes().to_parquet(),
    ],
    ids=["text", "ARFF", "Parquet", "nullable Parquet"],
)
def test_a_table_can_be_edited_once_it_has_lost_its_record(read, content):
    table = read(content)
    table.attrs = {}
    table.loc[0, "dose"], table.loc[0, "age"] = 2.5, 62
    assert table.to_dict("list") == {"dose": [2.5, 1.5], "age": [62, 47]}
