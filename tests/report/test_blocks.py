import numpy as np
import pandas as pd
import pytest

from statcmp.report.document import wording
from statcmp.report.document.blocks import SCREEN, Section, Table
from statcmp.report.writers.files import as_json, write_csv


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (wording.fixed(-0.0001), "0.000"),
        (wording.fixed(np.nan), "n/a"),
        (wording.signed(0.25, 2), "+0.25"),
        (wording.significant(-0.00012345), "−0.000123"),
        (wording.significant(12345.6), "12,346"),
        (wording.pvalue(0.0004), "<0.001"),
        (wording.with_interval(0.5, np.nan, np.nan), "0.500"),
        (wording.listed("abc"), "a, b and c"),
        (wording.without_folders("from /a/b.csv and then /c/my data/d.csv"), "from b.csv and then d.csv"),
        (wording.without_folders(r"C:\a\b.csv or D:\c\d.csv"), "b.csv or d.csv"),
        (wording.listed("abcde", most=3), "a, b and 3 more"),
    ],
)
def test_numbers_and_lists_read_as_in_a_journal(text, expected):
    assert text == expected


def test_a_long_table_is_cut_on_the_page_and_says_so():
    html = Section("", [Table("big", "Big.", pd.DataFrame({"n": range(5000)}))])._repr_html_()
    assert html.count("<tr>") == 121
    assert "tables/big.csv" in html


@pytest.mark.parametrize(
    ("n_columns", "is_turned", "sizes"), [(5, False, [5]), (9, True, [9]), (16, True, [8, 8])]
)
def test_a_wide_table_turns_the_page_before_it_is_split(n_columns, is_turned, sizes):
    frame = pd.DataFrame("0.956 (0.909 to 0.999)", pd.Index(["AUC"], name="Metric"), range(n_columns))
    layout = Table("wide", "Wide.", frame).lay_out(SCREEN)
    assert (layout.is_turned, [len(part.columns) - 1 for part in layout.parts]) == (is_turned, sizes)


def test_nested_levels_stand_under_their_variable():
    keys = [("age", ""), ("sex", "female"), ("sex", "male"), ("stage", ""), ("stage", "II")]
    frame = pd.DataFrame({"n": [9, 4, 5, 8, 3]}, pd.MultiIndex.from_tuples(keys, names=["Variable", ""]))
    assert str(Table("t", "", frame, nested=True)).splitlines() == [
        "Variable   n",
        "age        9",
        "sex",
        "   female  4",
        "   male    5",
        "stage      8",
        "   II      3",
    ]


def test_plain_text_gives_a_wide_letter_two_places():
    frame = pd.DataFrame({"a": ["血圧", "abcd"], "b": ["x", "y"]})
    assert str(Table("t", "", frame)).splitlines()[1:] == ["血圧  x", "abcd  y"]


def test_a_csv_defuses_formulas_and_leaves_numbers_alone(tmp_path):
    frame = pd.DataFrame({"=name": ["=1+1", "-2", "+", "-cmd", " @x"], "value": [-1 / 3] * 5})
    write_csv(frame, tmp_path / "t.csv")
    back = pd.read_csv(tmp_path / "t.csv")
    assert back["'=name"].tolist() == ["'=1+1", "-2", "+", "'-cmd", "' @x"]
    assert back["value"].tolist() == frame["value"].tolist()


def test_what_is_unavailable_is_null_in_json():
    assert as_json(pd.DataFrame({"a": [np.nan, 1.5], "n": np.array([1, 2])})) == [
        {"a": None, "n": 1},
        {"a": 1.5, "n": 2},
    ]


def test_plain_text_prints_a_spanning_header_and_a_repeated_row_heading_once():
    index = pd.MultiIndex.from_product([["sex"], ["female", "male"]], names=["Term", "Level"])
    columns = pd.MultiIndex.from_product([["Predicted"], ["no", "yes"]])
    table = Table("counts", "Counts.", pd.DataFrame([[1200, 3], [40, 5]], index, columns), note="A note.")
    assert str(table).splitlines() == [
        "Counts.",
        "              Predicted",
        "Term  Level          no  yes",
        "sex   female      1,200    3",
        "      male           40    5",
        "A note.",
    ]
