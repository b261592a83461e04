"""Codes for missing, as people type them or paste them from a question."""

import pandas as pd
import pytest

from statcmp import InputError, read_table
from statcmp.data.parameters import ReadingOptions
from statcmp.data.prepare import prepare

TABLE = pd.DataFrame(
    {
        "drinks": [1, 2, 98, 99],
        "age": [50, 98, 99, 60],
        "crp, mg=L": [1.5, 9, 99.9, 2],
        "pay": ["<=50K", ">50K", "no, thanks", "refused"],
        "ill": [0, 1, 0, 1],
    }
)


@pytest.mark.parametrize(
    ("typed", "blanks"),
    [
        (["drinks=98,", "drinks=99"], {"drinks": 2}),
        ("drinks=98, drinks=99", {"drinks": 2}),
        ("drinks=98,99", {"drinks": 2}),
        ("drinks=98, 99", {"drinks": 2}),
        ("drinks=98,age=99", {"drinks": 1, "age": 1}),
        ("98,age=99", {"drinks": 1, "age": 2}),
        ("crp, mg=L=99,9", {"crp, mg=L": 1}),
        ("pay=<=50K", {"pay": 1}),
        ("pay=no, thanks", {"pay": 1}),
        ("pay=refused,>50K", {"pay": 2}),
    ],
)
def test_a_code_counts_in_its_own_column_alone(tmp_path, typed, blanks):
    TABLE.to_csv(tmp_path / "table.csv", index=False)
    from_command = read_table(
        tmp_path / "table.csv", missing=ReadingOptions.check({"missing": typed}).missing
    )
    from_library = prepare(TABLE, target="ill", missing=typed, numeric=list(TABLE)[:3]).table
    for table in (from_command, from_library):
        assert {name: count for name, count in table.isna().sum().items() if count} == blanks


@pytest.mark.parametrize("typed", ["drnks=98", "age=99, drnks=98"])
def test_a_misspelt_column_is_named(typed):
    with pytest.raises(InputError, match=r"'drnks'\. Did you mean 'drinks'"):
        prepare(TABLE, target="ill", missing=typed)


@pytest.mark.parametrize(
    ("typed", "kept"),
    [
        ("x=97,5 thru 99,5", [-1, 5, 9, 50, 97, 99.9, 9500]),
        ("x=-1, 97,5 thru 99,5", [5, 9, 50, 97, 99.9, 9500]),
        ("x=-1, 97 thru hi", [5, 9, 50]),
        ("x=-1, 99,9", [5, 9, 50, 97, 98, 9500]),
    ],
)
def test_a_decimal_comma_splits_no_code(typed, kept):
    table = pd.DataFrame({"x": [-1, 5, 9, 50, 97, 98, 99.9, 9500], "age": range(8), "ill": [0, 1] * 4})
    assert (
        prepare(table, target="ill", missing=typed, numeric=["x", "age"]).table["x"].dropna().tolist() == kept
    )


@pytest.mark.parametrize(
    "declared",
    [
        {"missing": "age=9,000 thru 9,999"},
        {"missing": "age=-1,97 thru 99"},
        {"codebook": pd.DataFrame({"column": ["age"], "missing": ["-1, 97 thru 99"]})},
        {"substitutions": "age: 1,000 thru hi = 99"},
        {"plausible": "age: 0 thru 1,000"},
    ],
)
def test_a_range_with_an_unclear_comma_is_refused(declared):
    with pytest.raises(InputError, match="thru"):
        prepare(TABLE, target="ill", numeric=list(TABLE)[:3], **declared)
