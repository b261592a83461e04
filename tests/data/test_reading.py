import csv
import hashlib
import io

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from statcmp import InputError, read_table
from statcmp.data.reading import files, typed_table

ROWS = [
    ["âge", "bmi", "smoker", "pain"],
    ["61", "24.5", "Yes", "None"],
    ["47", "", "No", "mild"],
    ["55", "31.25", "Yes", "None"],
    ["70", "19.0", "No", "severe"],
    ["38", "27.5", "Yes", "mild"],
]
EXPECTED = pd.DataFrame(
    {
        "âge": [61, 47, 55, 70, 38],
        "bmi": [24.5, np.nan, 31.25, 19, 27.5],
        "smoker": pd.Categorical(["Yes", "No", "Yes", "No", "Yes"], ["No", "Yes"]),
        "pain": pd.Categorical(["None", "mild", "None", "severe", "mild"], ["mild", "None", "severe"]),
    }
)


def text(rows=ROWS, separator=",", end="\n"):
    return "".join(separator.join(row) + end for row in rows)


CLEAN = text()
FORMS = {
    "clean": CLEAN,
    "tabs": text(separator="\t"),
    "bars": text(separator="|"),
    "decimal commas": text(separator=";").replace(".", ","),
    "aligned with spaces": text([[cell or "NA" for cell in row] for row in ROWS], "   "),
    "quoted": text([[f'"{cell}"' for cell in row] for row in ROWS]),
    "quoted after a space": text([[f'"{cell}"' for cell in row] for row in ROWS], ", "),
    "padded": text([[f" {cell}\u00a0" for cell in row] for row in ROWS]),
    "crlf": text(end="\r\n"),
    "cr": text(end="\r"),
    "no last line end": CLEAN.rstrip(),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": text(separator="\t").encode("utf-16"),
    "utf-16 without bom": CLEAN.encode("utf-16-le"),
    "title": "Clinic export, March\n\n" + CLEAN,
    "padded title": "Clinic export,,,\nExported:,2024-03-01,,\n,,,\n" + CLEAN,
    "headings over columns": "Patient,,History,\n" + CLEAN,
    "units": text([ROWS[0], ["years", "kg/m2", "", ""], *ROWS[1:]]),
    "rule": text([ROWS[0], ["-", "---", "", ""], *ROWS[1:]]),
    "sep line": "sep=;\n" + text(separator=";"),
    "footnote": CLEAN + "\nSource: ward records\n",
    "empty rows": "\n" + text(end="\n,,,\n\n"),
    "empty columns": text([["", *row[:2], "", *row[2:], ""] for row in ROWS]),
    "trailing separators below the header": text(ROWS[:1]) + text(ROWS[1:], end=",\n"),
    "joined files": text([*ROWS[:3], ROWS[0], *ROWS[3:]]),
    "spellings": CLEAN.replace("31.25,Yes", "31.25,YES ").replace("19.0,No", "19.0,no"),
    "abbreviations": CLEAN.replace("31.25,Yes", "31.25,Y"),
    **{f"missing as {code}": CLEAN.replace(",,", f",{code},") for code in ("?", "NA", ".", "-", "#N/A")},
}


@pytest.mark.parametrize("form", FORMS)
def test_ordinary_forms_read_as_the_clean_file(read, form):
    pd.testing.assert_frame_equal(read(FORMS[form]), EXPECTED)


@pytest.mark.parametrize("title", ["", "Clinic export\n"])
def test_a_file_without_a_header_keeps_its_first_row(read, title):
    table = read(title + text(ROWS[1:]))
    pd.testing.assert_frame_equal(table, EXPECTED.set_axis(["V1", "V2", "V3", "V4"], axis=1))


def test_a_sparse_first_row_is_data_not_a_title(read):
    assert read("7,,,,\n" + "1,5,3,8,2\n4,2,9,1,0\n" * 3)["V1"].tolist() == [7, 1, 4, 1, 4, 1, 4]


@pytest.mark.parametrize("names", ["site,2019,2020,2021,ill", "0,1,2,3,4", "1998,1999,2000,2001,2002"])
def test_numbers_can_be_column_names(read, names):
    assert ",".join(read(names + "\n" + "a,3,9,4,no\nb,5,1,7,yes\n" * 3).columns) == names


def test_a_first_row_that_could_be_either_is_asked_about(read):
    content = "rare,40,7\n" + "a,35,9\nb,51,1\n" * 3
    with pytest.raises(InputError, match=r"Row 1 .*'rare'.*`header`"):
        read(content)
    assert (len(read(content, header=0)), len(read(content, header=1))) == (7, 6)


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["1,234.5", "12"], [1234.5, 12]),
        (["1.234,5", "12"], [1234.5, 12]),
        (["1 234,5", "−2"], [1234.5, -2]),
        (["1,234,567", "1,000"], [1234567, 1000]),
        (["0,125", "1,250"], [0.125, 1.25]),
        (["12%", "7.5 %"], [12, 7.5]),
        (["1e-3", "+.5"], [0.001, 0.5]),
    ],
)
def test_numbers_are_read_as_people_write_them(read, cells, numbers):
    assert read("x;y\n" + "".join(f"{cell};a\n" for cell in cells))["x"].tolist() == numbers


def test_a_mark_that_could_group_thousands_is_settled_by_other_columns_or_asked_about(read):
    assert read("x;z\n1,234;0,5\n2,500;1,5\n")["x"].tolist() == [1.234, 2.5]
    assert read("x;z\n1,234;0.5\n2,500;1.5\n")["x"].tolist() == [1234, 2500]
    assert read("x,z\n1.234,1\n2.500,2\n")["x"].tolist() == [1.234, 2.5]
    with pytest.raises(InputError, match=r"'x', '1,234' could mean 1.234 or 1234.*`decimal`"):
        read("x;z\n1,234;1\n2,500;2\n")
    assert read("x;z\n1,234;1\n2,500;2\n", decimal=".")["x"].tolist() == [1234, 2500]


def test_what_comes_late_in_a_file_counts_as_much(read):
    table = read(("x;town\n" + "1;Bern\n" * 40_000 + "2,5;Zürich\n").encode("cp1252"))
    assert table.iloc[-1].tolist() == [2.5, "Zürich"]


@pytest.mark.parametrize("cell", ["<5", "12 mg", "None", "1.2.3", "7,5"])
def test_a_stray_cell_among_numbers_is_named(read, cell):
    content = f"crp;ill\n6.1;no\n{cell};yes\n8.4;no\n9.9;yes\n"
    with pytest.raises(InputError, match=rf"'crp'.*'{cell}' in data row 2"):
        read(content)
    assert read(content, missing=[cell])["crp"].mean() == pytest.approx(24.4 / 3)
    assert read(content, keep_mixed=True)["crp"].tolist() == ["6.1", cell, "8.4", "9.9"]


@pytest.mark.parametrize("form", ["{} mg", "{}/80", "EUR {}.50", "{} kg/m2"])
def test_numbers_that_all_have_a_unit_do_not_become_categories(read, form):
    with pytest.raises(InputError, match="'x' holds numbers"):
        read("x,y\n" + "".join(f"{form.format(n)},1\n" for n in range(100, 130)))


@pytest.mark.parametrize(
    "levels",
    [
        ["0", "1", "2", "3+"],
        ["170", "171a", "171b", "172"],
        ["<=50K", ">50K"],
        ["+", "-"],
        ["5 mg", "10 mg"],
        ["AA", "Aa", "aa"],
        ["20-29", "30-39"],
    ],
)
def test_levels_that_resemble_numbers_or_each_other_stay_levels(read, levels):
    table = read("x,y\n" + "".join(f"{level},1\n" for level in levels * 3))
    assert table["x"].cat.categories.tolist() == levels


def test_null_is_a_genotype_only_beside_one_other_level(read):
    table = read("GSTM1,smoker,dose\npresent,yes,1\nnull,null,null\nNA,no,1\npresent,no,1\n")
    assert table["GSTM1"].cat.categories.tolist() == ["null", "present"]
    assert table.isna().sum().tolist() == [1, 1, 1]


def test_one_stray_cell_does_not_turn_a_count_into_grades(read):
    with pytest.raises(InputError, match="'<5'"):
        read("x,y\n6,1\n7,1\n<5,1\n8,1\n")


def test_long_identifiers_lose_no_digits(read):
    assert read("id,x\n90071992547409921,1\n90071992547409922,2\n")["id"].nunique() == 2


def test_a_missing_code_can_apply_to_one_column(read):
    table = read(
        "glucose,births,site\n0,0,unknown\n90.0,999,A\n999.0,2,B\n", missing=["glucose=0", 999, "unknown"]
    )
    assert table.isna().to_numpy().tolist() == [
        [True, False, True],
        [False, True, False],
        [True, False, False],
    ]
    with pytest.raises(InputError, match="Did you mean 'glucose'"):
        read("glucose,births\n0,0\n", missing="glucos=0")


@pytest.mark.parametrize("label", ["Total", "Mean", ""])
def test_a_totals_row_is_asked_about(read, label):
    content = "ward,a,b\n" + "".join(f"w{n % 2},{n},2\n" for n in range(1, 9)) + f"{label},36,16\n"
    with pytest.raises(InputError, match=r"totals row\. Set `footer` to 1"):
        read(content)
    assert (len(read(content, footer=1)), len(read(content, footer=0))) == (8, 9)


def test_unlabelled_means_are_asked_about_but_an_average_patient_is_not(read):
    content = "age,bmi,ill\n" + "".join(f"{50 + n},{20.5 + n},{n % 2}\n" for n in range(8))
    with pytest.raises(InputError, match=r"row 9 holds the means.*53\.5 in column 'age'.*`footer` to 2"):
        read(content + "53.5,24,0.5\n2.4,2.4,0.5\n")
    assert len(read(content + "57,27.5,0\n54,24.4,0\n")) == 10


def test_two_columns_of_one_name_are_asked_about(read):
    with pytest.raises(InputError, match=r"Columns 1 and 3 are both named 'a'.*`repair`"):
        read("a,a_2,a\n1,2,3\n")
    assert list(read("a,a_2,a\n1,2,3\n", repair=True)) == ["a", "a_2", "a_3"]


def test_only_short_rows_can_be_repaired(read):
    short, long = "a,b,c\n1,2,3\n4,5\n7,8,9\n", "a,b,c\n1,2,3\n4,5,5,6\n7,8,9\n"
    with pytest.raises(InputError, match=r"Row 3 has 2 cells.*`repair`"):
        read(short)
    assert read(short, repair=True)["c"].isna().tolist() == [False, True, False]
    with pytest.raises(InputError, match="Row 3 has 4 cells"):
        read(long, repair=True)


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", {}, "is empty"),
        ("\n,,\n", {}, "is empty"),
        ("a,b\n", {}, "no rows of data"),
        ("a,b\n1,2,5\n2,3,5\n4,1,5\n", {}, "Row 2 has 3 cells"),
        ('a,b\n1,x\n2,"y\n3,x\n4,y\n5,x\n', {}, "quotation mark in row 3"),
        ('"a,b"\n"1,x"\n"2,y"\n', {}, "one column"),
        (b"\x89PNG\r\n\x1a\n" + bytes(range(256)) * 9, {}, "not text"),
        ("<html><table><tr><td>1</td></tr></table></html>", {}, "HTML"),
        (b"PK\x03\x04 cut short", {}, "damaged"),
        (b"$FL2 cut short", {}, "damaged"),
        (b"PAR1\x15 cut short", {}, "damaged"),
        (CLEAN.encode("cp1252"), {"encoding": "utf-8"}, "`encoding`"),
        (CLEAN, {"encoding": "utf-9"}, "Unknown encoding"),
        (CLEAN, {"encoding": "rot13"}, "Unknown encoding"),
        (CLEAN, {"sheet": 2}, "`sheet` does not apply"),
        (CLEAN, {"separator": "::"}, "one character"),
        (CLEAN, {"header": 40}, "row of the file is empty"),
        (CLEAN, {"footer": 40}, "no rows of data"),
    ],
)
def test_unusable_input_gets_one_line(read, content, options, message):
    with pytest.raises(InputError, match=message) as error:
        read(content, **options)
    assert "\n" not in str(error.value)


def test_a_wrong_path_gets_one_line(tmp_path):
    with pytest.raises(InputError, match="does not exist"):
        read_table(tmp_path / "absent.csv")
    with pytest.raises(InputError, match="folder"):
        read_table(tmp_path)


@pytest.mark.parametrize("limit", ["MAX_ROWS", "MAX_COLUMNS", "MAX_CELLS"])
def test_a_table_past_a_limit_is_refused(read, monkeypatch, limit):
    monkeypatch.setattr(files, limit, 3)
    with pytest.raises(InputError, match="the limit is 3"):
        read(CLEAN)


def test_the_source_says_how_the_file_was_read(read):
    content = ("Export\n" + FORMS["decimal commas"].replace(";;", ";?;")).encode("utf-16")
    source = typed_table(read(content))[1]
    assert (source.name, source.sha256) == ("table.csv", hashlib.sha256(content).hexdigest())
    assert source.notes == (
        "Text file (UTF-16), semicolon-separated.",
        "Left out: 1 row above the table.",
        "Read as missing: '?' (1 cell).",
        "Decimal commas were read in 'bmi'.",
    )


AWKWARD = ["<script>", "$x$", "{a}", "=1+1", "a|b", "রোগী", 'say "ah"', "a, b; c", "None", "it's"]


@st.composite
def tables(draw):
    n_rows = draw(st.integers(3, 12))
    names = draw(st.lists(st.sampled_from([*AWKWARD, "age"]), min_size=2, max_size=5, unique=True))
    floats = st.floats(-1e9, 1e9).map(lambda value: float(f"{value:.12g}"))
    kinds = [st.integers(-(10**9), 10**9), floats, st.sampled_from([f"{x} level" for x in AWKWARD])]
    columns = {names[0]: draw(st.lists(kinds[0], min_size=n_rows, max_size=n_rows))}
    for name in names[1:]:
        cells = draw(st.sampled_from(kinds))
        columns[name] = [
            draw(cells),
            *draw(st.lists(cells | st.none(), min_size=n_rows - 1, max_size=n_rows - 1)),
        ]
    return pd.DataFrame(columns)


def assert_same_cells(table, original):
    assert list(table) == list(original)
    assert table.astype(object).fillna("").to_dict("list") == original.astype(object).fillna("").to_dict(
        "list"
    )


@settings(max_examples=150)
@given(
    tables(),
    st.sampled_from([(",", "."), (";", ","), (";", "."), ("\t", "."), ("\t", ","), ("|", ".")]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    st.sampled_from(["", "?", "NA", "."]),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.sampled_from(["", "Study export\n\n"]),
)
def test_text_files_round_trip(tmp_path_factory, table, marks, encoding, missing, quoting, title):
    path = tmp_path_factory.getbasetemp() / "round trip.csv"
    content = table.to_csv(index=False, sep=marks[0], decimal=marks[1], na_rep=missing, quoting=quoting)
    path.write_bytes((title + content).encode(encoding))
    try:
        assert_same_cells(read_table(path), table)
    except InputError as error:
        assert "`decimal`" in str(error)
        assert_same_cells(read_table(path, decimal=marks[1]), table)


@given(tables())
def test_parquet_files_round_trip(tmp_path_factory, table):
    path = tmp_path_factory.getbasetemp() / "round trip.parquet"
    table.to_parquet(path)
    assert_same_cells(read_table(path), table)


@given(tables())
def test_workbooks_round_trip(tmp_path_factory, table):
    path = tmp_path_factory.getbasetemp() / "round trip.xlsx"
    table = table.rename(columns=lambda name: name.replace("=", "")).replace("=1+1 level", "1+1 level")
    table.to_excel(path, index=False, startrow=2, startcol=1)
    assert_same_cells(read_table(path), table)


@given(tables())
def test_typing_a_typed_table_changes_nothing(table):
    typed = typed_table(table)[0]
    pd.testing.assert_frame_equal(typed_table(typed)[0], typed)


@settings(max_examples=300)
@given(
    st.lists(st.sampled_from([*',,,;\t\n\n\n\r" .-?1207aé', "NA", "Total", "1.234", "inf", "%"]), max_size=30)
)
def test_any_text_is_read_or_refused_in_one_line(tmp_path_factory, pieces):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    path.write_bytes("".join(pieces).encode())
    try:
        assert not read_table(path).empty
    except InputError as error:
        assert "\n" not in str(error)


def test_parquet_text_that_unpacks_to_gigabytes_is_refused(read):
    notes, file = pa.DictionaryArray.from_arrays(np.zeros(100_000, np.int32), ["x" * 100_000]), io.BytesIO()
    pq.write_table(pa.table({"note": notes}), file, store_schema=False)
    with pytest.raises(InputError, match="10,000,000,000 bytes of text"):
        read(file.getvalue())


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize(("title", "note"), [("", ""), ("Clinic export\n", ""), ("", "Source: our clinic\n")])
def test_a_file_of_many_blocks_reads_as_one_of_one(tmp_path, monkeypatch, patients, encoding, title, note):
    path = tmp_path / "t.csv"
    path.write_text(title + patients(2000).to_csv(index=False) + note, encoding=encoding)
    whole = read_table(path)
    monkeypatch.setattr("statcmp.data.reading.files.BLOCK_BYTES", 999)
    monkeypatch.setattr("statcmp.data.reading.delimited.PIECE_BYTES", 2**12)
    pd.testing.assert_frame_equal(read_table(path), whole)
    assert len(whole) == 2000
