import io
import pickle

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from statcmp import InputError, read_table
from statcmp.data.reading import as_written, given_columns, typed_table, with_missing
from statcmp.data.reading.levels import match_levels

CODES = ["250.1", "250.10", "038.9", "38.9", "38.90", "401.9"]
CLEAN = """age,bmi,town,smoker,seen,insured,empty
61,24.5,Bern,Yes,2024-01-02,True,
47,,basel,YES,2024-03-04,False,
55,31.25,,no,2024-05-06,True,
"""


def written(data, name):
    table, source = typed_table(data)
    return as_written(table[name], source)


def test_codes_that_are_equal_as_numbers_keep_their_spellings(read):
    table = read("icd9,x\n" + "".join(f"{code},{n}\n" for n, code in enumerate([*CODES, "?"])))
    column = written(table, "icd9")
    assert column[:6].tolist() == CODES
    assert column.isna().tolist() == [False] * 6 + [True]
    assert column.cat.categories.tolist() == ["038.9", "38.9", "38.90", "250.1", "250.10", "401.9"]


def test_spellings_follow_their_rows_but_not_an_edit(read):
    table = read("icd9,x\n" + "".join(f"{code},{n}\n" for n, code in enumerate(CODES)))
    assert written(table[table["x"] > 0][::-1].assign(x=1), "icd9").tolist() == CODES[:0:-1]
    assert written(table.assign(icd9=table["icd9"] // 1), "icd9")[:3].tolist() == ["250", "250", "38"]
    table.loc[0, "icd9"] = 7
    assert written(table, "icd9")[0] == "7"


def test_a_dataframes_spellings_are_kept_in_its_order():
    frame = pd.DataFrame(
        {"a": ["yes", "Yes ", "no"], "b": pd.Categorical(["LOW", "low", "high"], ["low", "LOW", "high"])}
    )
    assert written(frame, "a").tolist() == ["yes", "Yes", "no"]
    assert written(frame, "b").cat.categories.tolist() == ["low", "LOW", "high"]


def test_zeros_that_a_program_added_are_not_spelling(read):
    assert written(read("stage,x\n10.0,1\n2.0,1\n,1\n"), "stage").cat.categories.tolist() == ["2", "10"]
    file = io.BytesIO()
    pd.DataFrame({"code": [1.234, 2], "x": 1}).to_excel(file, index=False)
    assert written(read(file.getvalue()), "code").tolist() == ["1.234", "2"]
    assert written(pd.DataFrame({"code": np.float32([250.1, 3])}), "code").tolist() == ["250.1", "3"]


def test_a_pickled_table_holds_no_second_copy_of_its_cells(read):
    table = read("icd9,x\n250.10,1\n38.9,2\n")
    assert b"250.10" not in pickle.dumps(table)
    assert typed_table(pickle.loads(pickle.dumps(table)))[1].name == "table.csv"


def test_later_missing_codes_give_what_reading_with_them_gives(read):
    content = "crp,drinks,grade,y\n6.1,98,1,yes\n<5,2,ND,ye\n8.4,99,2,no\n7,0,ND,no\n9,0,1,no\n"
    codes = {"crp": ["<5"], "drinks": ["98", "99"], "grade": ["ND"], "y": ["ye"]}
    table, source = with_missing(*typed_table(read(content, keep_mixed=True)), codes)
    direct = read(content, missing=[f"{name}={code}" for name in codes for code in codes[name]])
    pd.testing.assert_frame_equal(table, direct)
    assert table.isna().sum().tolist() == [1, 2, 2, 1]
    assert as_written(table["drinks"], source).cat.categories.tolist() == ["0", "2"]


def test_a_code_matches_in_single_precision():
    table, _ = with_missing(*typed_table(pd.DataFrame({"bmi": np.float32([99.9, 22.1])})), {"bmi": ["99.9"]})
    assert table["bmi"].isna().tolist() == [True, False]


@pytest.mark.parametrize("is_read_first", [False, True])
def test_a_file_is_given_as_pandas_reads_it(tmp_path, is_read_first):
    (path := tmp_path / "t.csv").write_text(CLEAN)
    given = pd.DataFrame(given_columns(read_table(path) if is_read_first else path))
    pd.testing.assert_frame_equal(given, pd.read_csv(path))


def test_a_dataframe_is_given_untouched():
    frame = pd.DataFrame({" a": pd.Categorical([2, 1], [2, 1, 0]), 7: ["?", "NA"]}, index=[5, 9])
    given = given_columns(frame)
    assert list(given) == ["a", "7"]
    pd.testing.assert_frame_equal(pd.concat(given.values(), axis=1), frame.reset_index(drop=True))


def test_the_columns_of_an_array_are_numbered():
    table, _ = typed_table(np.array([[1.5, "a"], [2.5, "b"]], dtype=object))
    assert table.to_dict("list") == {"x0": [1.5, 2.5], "x1": ["a", "b"]}
    assert [column.name for column in given_columns(np.eye(2)).values()] == [0, 1]
    with pytest.raises(InputError, match=r"shape is \(3,\)"):
        typed_table(np.arange(3))


def test_a_polars_frame_is_typed_as_its_file(read):
    polars = pytest.importorskip("polars")
    frame = polars.read_csv(CLEAN.encode(), try_parse_dates=True)
    frame = frame.with_columns(polars.col("smoker").cast(polars.Categorical))
    table, expected = typed_table(frame)[0], read(CLEAN)
    assert table.astype("str").equals(expected.astype("str"))
    assert [dtype.kind for dtype in table.dtypes] == [dtype.kind for dtype in expected.dtypes]
    with pytest.raises(InputError, match="not LazyFrame"):
        typed_table(frame.lazy())


@pytest.mark.parametrize("sign", [1, -1])
def test_long_identifiers_beside_a_null_stay_distinct(read, sign):
    file = io.BytesIO()
    pq.write_table(pa.table({"id": [sign * (2**60 + n) for n in range(100)] + [None], "x": range(101)}), file)
    assert read(file.getvalue())["id"].nunique() == 100


@pytest.mark.parametrize(
    "levels",
    [
        ["A/A", "A/a", "a/a"],
        ["AABB", "aabb"],
        ["CcDee", "ccdee", "CCDEE"],
        ["A", "a"],
        ["N", "n"],
        ["allele B", "allele b"],
        ["mIU", "MIU"],
        ["CO", "Co"],
        ["038", "38", "V10", "E11", "V11", "E12"],
    ],
)
def test_levels_that_may_differ_in_meaning_are_not_merged(read, levels):
    table = read("x,y\n" + "".join(f"{level},1\n" for level in levels * 3))
    assert table["x"].tolist() == levels * 3


@pytest.mark.parametrize(
    "spellings",
    [["Type II", "TYPE II"], ["ex-smoker", "Ex-Smoker"], ["Да", "да"], ["don't", "don’t"], ["pos.", "Pos"]],
)
def test_spellings_of_one_word_are_merged(read, spellings):
    assert read("x,y\n" + "".join(f"{x},1\n" for x in [*spellings, "other"] * 3))["x"].nunique() == 2


def test_a_second_tables_label_takes_only_the_level_that_it_plainly_means():
    known = ["Yes", "yes", "A/a", "01", "250.10", "North"]
    labels = ["yes", "YES", "a/a", "1", "250.1", "NORTH"]
    assert match_levels(known, labels) == ["yes", None, None, "01", None, "North"]


def test_cells_that_repeat_take_less_memory_than_their_typed_columns(read):
    table = read("dose,arm\n" + "".join(f"{row % 300}.50,arm {row % 3}\n" for row in range(5_000)))
    held = sum(written.cells.nbytes for written in typed_table(table)[1].written.values())
    assert held < table.memory_usage().sum() / 2


@pytest.mark.parametrize(
    "genotypes", [["Lepr/Lepr", "Lepr/lepr", "lepr/lepr"], ["WNT1/WNT1", "WNT1/wnt1", "wnt1/wnt1"]]
)
def test_alleles_that_are_spelt_like_words_stay_apart(read, genotypes):
    table = read("age,genotype\n" + "".join(f"{row},{genotypes[row % 3]}\n" for row in range(30)))
    assert table["genotype"].tolist() == genotypes * 10
