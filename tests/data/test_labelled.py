import numpy as np
import pandas as pd
import pyreadstat
import pytest
from hypothesis import given
from hypothesis import strategies as st

from statcmp import InputError, read_table
from statcmp.data.description import describe
from statcmp.data.external.later_table import read_later_table
from statcmp.data.prepare import prepare


@pytest.fixture
def sav(tmp_path):
    frame = pd.DataFrame(
        {
            "glucose": [90, 999, 140, 110],
            "stage": [4, 3, 1, 2],
            "site": ["a", "", "b", "a"],
            "pain": [1, 4, 7, 5],
            "visits": [0, 2, -8, 3],
            "ill": [1, 2, 2, 1],
        }
    )
    labels = {
        "glucose": {999: "not taken"},
        "stage": {1: "low", 2: "mid", 3: "high"},
        "pain": {1: "none", 7: "worst"},
        "visits": {0: "never"},
        "ill": {1: "yes", 2: "no"},
    }
    pyreadstat.write_sav(
        frame,
        tmp_path / "study.sav",
        column_labels={"glucose": "Fasting glucose", "stage": "Tumour stage"},
        variable_value_labels=labels,
        variable_measure={"pain": "nominal"},  # what SPSS gives any column of few values
        missing_ranges={"glucose": [999], "visits": [{"lo": -9, "hi": -1}]},
    )
    return tmp_path / "study.sav"


def test_declared_missing_codes_are_missing(sav):
    table = read_table(sav)
    assert table["glucose"].mean() == pytest.approx(113.33, abs=0.005)
    assert table[["glucose", "site", "visits"]].isna().sum().tolist() == [1, 1, 1]


def test_labels_name_levels_in_code_order(sav):
    assert read_table(sav)["stage"].cat.categories.tolist() == ["low", "mid", "high", "4"]


def test_a_number_with_a_labelled_code_or_two_stays_a_number(sav):
    assert read_table(sav)[["visits", "pain"]].sum().tolist() == [5, 17]


def test_the_event_follows_the_label_not_the_code(sav):
    data = prepare(sav, target="ill")
    assert (data.classes, data.y.tolist()) == (("no", "yes"), [1, 0, 0, 1])
    assert prepare(sav, target="ill", positive=2).classes == ("yes", "no")
    assert data.label("glucose") == "Fasting glucose"


def test_code_1_is_not_the_event_unless_its_label_says_so(tmp_path):
    frame = pd.DataFrame({"size": [1.5, 2, 3, 4], "tumour": [0, 1, 0, 1], "fate": [0, 1, 0, 1]})
    labels = {"tumour": {0: "Carcinoma", 1: "Benign lesion"}, "fate": {0: "Remission", 1: "Relapse"}}
    pyreadstat.write_sav(frame, tmp_path / "t.sav", variable_value_labels=labels)
    for target in labels:
        with pytest.raises(InputError, match="`positive`"):
            prepare(tmp_path / "t.sav", target=target)


def test_new_cases_may_hold_the_codes(sav):
    data = prepare(pd.concat([read_table(sav)] * 3), target="ill", predictors=["stage"], copies="apart")
    later = read_later_table(describe(data, data.X), pd.DataFrame({"stage": [3.0, 4.0, 1.0]}))
    assert later.X["stage"].tolist() == ["high", "4", "low"]


def test_an_edited_table_loses_its_hash_and_the_labels_that_no_longer_apply(sav):
    table = read_table(sav)
    as_read = prepare(table.copy(), target="ill").source
    assert as_read == prepare(sav, target="ill").source
    changed = prepare(table.assign(glucose=np.log(table["glucose"])), target="ill").source
    assert (changed.name, changed.labels) == ("study.sav, edited after reading", {"stage": "Tumour stage"})
    fewer = prepare(table[:3], target="ill").source
    assert fewer.labels == as_read.labels
    table.loc[0, "pain"] = 2
    assert (
        len({as_read.sha256, changed.sha256, fewer.sha256, prepare(table, target="ill").source.sha256}) == 4
    )


def test_a_table_can_be_saved_with_its_record(sav, tmp_path):
    read_table(sav).to_parquet(tmp_path / "copy.parquet")
    assert read_table(tmp_path / "copy.parquet").equals(read_table(sav))


@pytest.mark.parametrize("suffix", ["sav", "dta"])
@given(
    numbers=st.lists(st.floats(-1e9, 1e9) | st.just(np.nan), min_size=6, max_size=6),
    codes=st.lists(st.integers(1, 3), min_size=6, max_size=6),
    labels=st.permutations(["রোগী", "<script>", "same"]) | st.just(["same", "Same", "other"]),
)
def test_labelled_files_round_trip(tmp_path_factory, suffix, numbers, codes, labels):
    path = tmp_path_factory.getbasetemp() / f"round trip é.{suffix}"
    write = getattr(pyreadstat, f"write_{suffix}")
    write(
        pd.DataFrame({"x": numbers, "code": codes}),
        path,
        variable_value_labels={"code": dict(enumerate(labels, 1))},
    )
    table = read_table(path)
    np.testing.assert_array_equal(table["x"], numbers)
    assert table["code"].cat.codes.tolist() == np.unique(codes, return_inverse=True)[1].tolist()
    assert all(level.startswith(labels[code - 1]) for level, code in zip(table["code"], codes, strict=True))


def test_files_written_by_spss_and_stata(shared):
    assert read_table(shared("data/electric.sav"))["DAYOFWK"].isna().sum() == 130
    assert read_table(shared("data/sample_missing.sav"))["mynum"].count() == 5
    assert read_table(shared("data/missing_test.dta")).isna().sum().sum() == 8


def test_a_transport_file_in_a_legacy_encoding_asks_for_it(tmp_path):
    path = tmp_path / "a.xpt"
    pyreadstat.write_xport(pd.DataFrame({"a": [1.0, 2], "b": ["5 Qg", "none"]}), path)
    path.write_bytes(path.read_bytes().replace(b"Qg", b"\xb5g"))
    with pytest.raises(InputError, match="Give its `encoding`"):
        read_table(path)
    assert read_table(path, encoding="latin-1")["b"][0] == "5 µg"


def test_a_date_beyond_the_calendar_is_named_as_the_cause(tmp_path):
    table, path = pd.DataFrame({"seen": [1.3e10, 1e15], "a": [1.0, 2]}), tmp_path / "a.sav"
    pyreadstat.write_sav(table, path, variable_format={"seen": "DATE11"}, missing_ranges={"seen": [1e15]})
    with pytest.raises(InputError, match="outside the calendar"):
        read_table(path)
