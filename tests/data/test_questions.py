"""Doubts about values: each is asked, with the others, and each answer settles it."""

import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from hypothesis import given
from hypothesis import strategies as st

from statcmp import InputError
from statcmp.data.prepare import prepare
from statcmp.data.provenance import with_source
from statcmp.data.reading import typed_table
from statcmp.data.roles.questions import OpenQuestions, Question, suspected_missing_codes


def asked(table, **roles):
    with pytest.raises(OpenQuestions) as raised:
        prepare(table, **{"target": "ill"} | roles)
    return raised.value


@pytest.mark.parametrize(
    ("values", "codes"),
    [
        ([*range(12)], [98, 99]),
        ([*range(30, 80)], [999]),
        ([*range(30, 80)], [-9, -8]),
        ([*range(0, 400, 7)], [-1]),
        ([*np.linspace(-3, 3, 40)], [-999]),
        ([*np.linspace(17, 45, 40)], [99.9]),
        ([1, 2], [8, 9]),
        ([1, 2, 3, 4, 5], [9]),
        ([*range(20)], [-7, 77, 99]),
        ([1, 2, 3, 4, 5], [8, 9]),
        ([1, 2, 3, 4, 5], [7, 9]),
        ([1, 2, 3, 4, 5], [995, 996, 997, 998, 999]),
        ([1, 2, 3, 4, 5], [55, 66, 77, 88, 99]),
        ([*range(30)], [-9, -8, -7, -3, -2, -1]),
        ([*range(40)], [-5, -4, -3, -2, -1]),
        ([*range(30)], [-4]),
    ],
)
def test_isolated_codes_are_asked_about_and_either_answer_holds(cohort, values, codes):
    table = cohort().assign(x=np.resize([*values, *codes], 300))
    assert [float(code) for code in suspected_missing_codes(table["x"])] == codes
    assert all(f"'x={code}'" in str(asked(table)) for code in codes)
    declared = prepare(table, target="ill", missing=[f"x={code}" for code in codes]).X["x"]
    assert declared.equals(table["x"].mask(table["x"].isin(codes)).astype(float))
    assert prepare(table, target="ill", numeric=["x"]).X["x"].tolist() == table["x"].tolist()
    assert "x" not in prepare(table, target="ill", exclude=["x"]).X


@pytest.mark.parametrize(
    "values",
    [range(18, 100), range(-3, 4), [-1, 0, 1], range(90, 100), [0] * 50 + [1] * 9 + [2, 3, 9], [1, 4, 9]],
)
def test_the_ends_of_a_range_or_scale_are_not_codes(values):
    assert suspected_missing_codes(pd.Series(list(values))) == []


@given(low=st.integers(-200, 200), width=st.integers(2, 300))
def test_no_unbroken_range_of_whole_numbers_that_starts_well_below_zero_or_above_holds_a_code(low, width):
    if low < -5 or low >= 0:
        assert suspected_missing_codes(pd.Series(range(low, low + width))) == []


@pytest.mark.parametrize(
    ("labels", "stray"),
    [
        *(((0, 1), stray) for stray in (9, -1, 11, "x")),
        *((("no", "yes"), stray) for stray in ("ye", "unknown")),
        ((1, 2), 99),
        (("remission", "relapse"), "relaps"),
    ],
)
def test_a_stray_outcome_label_is_asked_about_whether_or_not_the_event_is_named(cohort, labels, stray):
    table = cohort().assign(ill=[*labels * 148, labels[0], stray, stray, stray])
    for positive in (None, labels[1]):
        assert f"'ill={stray}'" in str(asked(table, positive=positive))
    data = prepare(table, target="ill", positive=labels[1], missing=f"ill={stray}")
    assert np.bincount(data.y).tolist() == [149, 148]
    assert np.bincount(prepare(table, target="ill", positive=labels[1], categorical="ill").y).tolist() == [
        152,
        148,
    ]
    assert prepare(table, target="ill", positive=[labels[1], stray]).y.sum() == 151


@pytest.mark.parametrize(
    "labels",
    [(0, 1, 2), ("stage I", "stage II", "stage III"), ("type 1", "type 2", "type 3"), ("cat", "dog", "rat")],
)
def test_a_small_third_class_is_no_slip(cohort, labels):
    table = cohort().assign(ill=[*labels[:2] * 145, *labels[2:] * 10])
    assert len(prepare(table, target="ill").classes) == 3


def test_a_remark_in_the_outcome_is_pointed_to_but_not_quoted(cohort):
    table = cohort()
    table.loc[6, "ill"] = "PRIVATE moved abroad"
    assert "data row 7" in str(asked(table)) and "PRIVATE" not in str(asked(table))


def test_the_code_under_a_label_does_not_choose_the_event(cohort, tmp_path):
    table, path = cohort().assign(ill=[0.0, 1.0, 1.0] * 100), tmp_path / "t.sav"
    pyreadstat.write_sav(table, path, variable_value_labels={"ill": {0: "Diabetic", 1: "Nondiabetic"}})
    assert "`positive`" in str(asked(path))
    assert prepare(path, target="ill", positive="Diabetic").y.sum() == 100


def test_a_labelled_scale_can_be_declared_numeric(cohort, tmp_path):
    table, path = cohort().assign(pain=[0.0, 1.0, 3.0] * 100), tmp_path / "t.sav"
    pyreadstat.write_sav(table, path, variable_value_labels={"pain": {0: "none", 1: "mild", 3: "severe"}})
    assert prepare(path, target="ill", numeric="pain").X["pain"].tolist() == table["pain"].tolist()
    with pytest.raises(InputError, match="'sex' must hold numbers"):
        prepare(path, target="ill", numeric="sex")


def test_saved_weights_are_asked_about(cohort):
    table, source = typed_table(cohort().assign(wt=[1, 2, 3] * 100))
    table = with_source(table, replace(source, weight="wt"))
    assert "`weights`" in str(asked(table)) and "`weights`" in str(asked(table, predictors=["age"]))
    for answer in ("exclude", "reserved"):
        assert list(prepare(table, target="ill", **{answer: ["wt"]}).X) == ["age", "bmi", "sex"]


@pytest.mark.parametrize("name", ["Imputation_", ".imp", "_Imputation_", "_mi_m"])
def test_stacked_imputations_never_count_as_more_patients(cohort, name):
    complete = cohort().assign(id=range(300))
    original = complete.assign(bmi=complete["bmi"].mask(complete.index % 5 == 0))
    stacked = pd.concat([table.assign(**{name: m}) for m, table in enumerate([original] + [complete] * 5)])
    assert "5 imputed versions" in str(asked(stacked)) and "`imputation`" in str(asked(stacked, exclude=name))
    data = prepare(stacked, target="ill", imputation=0)
    pd.testing.assert_frame_equal(data.X, prepare(original, target="ill").X)
    assert data.flow[1] == ("Left out: another imputed version", 1500)
    assert prepare(stacked, target="ill", imputation=2).findings[0].code == "single_imputation"
    with pytest.raises(InputError, match="from 0 to 5"):
        prepare(stacked, target="ill", imputation=6)


@pytest.mark.parametrize(("name", "start"), [("visit date", 44_000), ("V1", 800_000)])
def test_numbers_that_may_be_dates_or_names_are_asked_about(cohort, name, start):
    table = cohort()
    table.insert(0, name, start + np.random.default_rng(0).choice(9_000, 300, replace=False))
    assert "`exclude`" in str(asked(table))
    assert name in prepare(table, target="ill", numeric=[name]).X


def test_all_questions_come_in_one_message_and_their_answers_raise_no_more(cohort):
    table = cohort().assign(
        ill=["a", "b"] * 149 + ["a", "c"],
        horse_id=np.arange(300) // 4,
        drinks=[0, 1, 2, 3, 99] * 60,
        crp=["<5", "7.5", "12.5"] * 100,
    )
    raised = asked(table, questions=[Question("bmi", "The caller's own?")])
    assert [question.column for question in raised.questions] == [
        "ill",
        "ill",
        "horse_id",
        "drinks",
        "crp",
        "bmi",
    ]
    assert all(question.text in str(pickle.loads(pickle.dumps(raised))) for question in raised.questions)
    answers = {"positive": "b", "groups": "horse_id", "missing": ["ill=c", "drinks=99"], "exclude": "crp"}
    assert list(prepare(table, target="ill", **answers).X) == ["age", "bmi", "sex", "drinks"]


def test_without_predictors_nothing_is_asked_about_them(cohort):
    assert prepare(cohort().assign(drinks=[0, 1, 2, 3, 99] * 60), target="ill", predictors=[]).X.shape == (
        300,
        0,
    )


def test_an_unknown_label_is_not_answered_with_a_list_of_rare_ones(cohort):
    table = cohort()
    table.loc[6, "ill"] = "PRIVATE moved abroad"
    with pytest.raises(InputError, match=r"Choose from 'no', 'yes'\.$"):
        prepare(table, target="ill", positive="dead")


def test_a_code_in_single_precision_is_asked_about_as_it_was_typed(cohort):
    table = cohort().assign(x=np.resize([*np.linspace(17, 45, 40), 99.9], 300).astype("float32"))
    assert "'x=99.9'" in str(asked(table))
    assert prepare(table, target="ill", missing="x=99.9").X["x"].max() == 45
