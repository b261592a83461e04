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
        (wording.listed("abcde", most=3), "a, b and 3 more"),
    ],
)
def test_numbers_and_lists_read_as_in_a_journal(text, expected):
    assert text == expected


def test_a_long_table_is_cut_on_the_page_and_says_so():
    html = Section("", [Table("big", "Big.", pd.DataFrame({"n": range(5000)}))])._repr_html_()
    assert html.count("<tr>") == 121
    assert "tables/big.csv" in html


def test_a_wide_table_is_printed_in_parts_that_lose_no_column():
    frame = pd.DataFrame("0.956\n(0.909 to 0.999)", pd.Index(["AUC"], name="Metric"), list("abcdefghi"))
    parts = Table("wide", "Wide.", frame).lay_out(SCREEN).parts
    assert ["".join(column.header for column in part.columns) for part in parts] == [
        "Metricabcde",
        "Metricfghi",
    ]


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
