import numpy as np
import pandas as pd
import pytest

from statcmp import InputError
from statcmp.data.examples import breast_cancer
from statcmp.data.prepare import prepare
from statcmp.findings import Severity


def codes(data):
    return [finding.code for finding in data.findings]


def test_a_clean_table_has_no_findings(cohort):
    data = prepare(cohort(), target="ill")
    assert (data.findings, data.clusters, data.classes) == ((), None, ("no", "yes"))
    assert data.roles["role"].tolist() == ["predictor"] * 3 + ["outcome"]
    assert data.X.dtypes.astype(str).tolist() == ["float64", "float64", "category"]


def test_the_embedded_table_has_malignant_as_its_event():
    data = prepare(breast_cancer(), target="diagnosis")
    assert (data.classes, data.y.sum(), data.X.shape) == (("benign", "malignant"), 212, (569, 30))
    assert codes(data) == []
    assert "edited" not in data.source.name


def test_a_frame_of_any_dtypes_is_prepared_like_its_file_and_left_unchanged(tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            2020: pd.array([*rng.integers(0, 99, 39), None], dtype="Int64"),
            "text": pd.array(["Yes", "yes ", "No", "?"] * 10, dtype="string"),
            "objects": np.array([1.5, "2.5", None, "NA", 7] * 8, dtype=object),
            "flag": pd.array([True, False, None, True] * 10, dtype="boolean"),
            "grade": pd.Categorical(["a", "b"] * 20, ["a", "b", "unused"]),
            "small": rng.integers(0, 64, 40).astype("float32") / 4,
            "seen": pd.date_range("2024-01-01", periods=40, tz="UTC"),
            "ill": rng.random(40) < 0.5,
        }
    ).set_axis(["x", "y"] * 20)
    before = frame.copy(deep=True)
    frame.to_csv(tmp_path / "frame.csv", index=False)
    direct, from_file = prepare(frame, target="ill"), prepare(tmp_path / "frame.csv", target="ill")
    pd.testing.assert_frame_equal(direct.X, from_file.X)
    pd.testing.assert_frame_equal(direct.roles, from_file.roles)
    assert (direct.findings, direct.y.tolist()) == (from_file.findings, frame["ill"].astype(int).tolist())
    pd.testing.assert_frame_equal(frame, before)
    assert frame.attrs == {}


@pytest.mark.parametrize(
    ("other", "event"),
    [
        (0, 1),
        (0.0, 1.0),
        (False, True),
        ("No", "YES"),
        ("Negative", "Positive"),
        ("non", "oui"),
        ("no CHD", "CHD"),
    ],
)
def test_the_event_is_inferred_from_unambiguous_labels(other, event):
    data = prepare(pd.DataFrame({"x": [1.5, 2.5, 0.5], "y": [event, other, other]}), target="y")
    assert data.y.tolist() == [1, 0, 0]


@pytest.mark.parametrize("labels", [(1, 2), ("B", "M"), ("F", "M"), ("good", "bad"), (-1, 1)])
def test_the_event_is_otherwise_asked_for(labels):
    with pytest.raises(InputError, match="`positive`"):
        prepare(pd.DataFrame({"x": [1.5, 2.5], "y": labels}), target="y")


@pytest.mark.parametrize(
    ("labels", "positive", "y"),
    [
        (["no", "yes", "no"], False, [1, 0, 1]),
        ([1.0, 2.0, 1.0], "1", [1, 0, 1]),
        (["01", "x", "y"], 1, [1, 0, 0]),
        ([0, 1, 2], [1, 2], [0, 1, 1]),
        ([0, 1, 2], "1, 2", [0, 1, 1]),
        (["a, b", "a", "b"], "a, b", [1, 0, 0]),
        (["Mild", "None", "Severe"], "severe", [0, 0, 1]),
    ],
)
def test_positive_is_matched_however_it_arrives(labels, positive, y):
    assert (
        prepare(pd.DataFrame({"x": [1.5, 2.5, 0.5], "y": labels}), target="y", positive=positive).y.tolist()
        == y
    )


def test_columns_are_matched_however_they_arrive(cohort):
    table = cohort().set_axis(["007", "no", "Sex", "2020"], axis=1)
    assert list(prepare(table, target=2020, exclude=[7, False]).X) == ["Sex"]
    assert list(prepare(table, target="2020", predictors="sex").X) == ["Sex"]


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({}, {"target": "il"}, "Unknown column 'il'. Did you mean 'ill'"),
        ({}, {"exclude": ["bmj"]}, "Did you mean 'bmi'"),
        ({}, {"positive": "yess"}, "Did you mean 'yes'"),
        ({}, {"positive": ["yes", "no"]}, "every label"),
        ({}, {"copies": "togeter"}, "Did you mean 'together'"),
        ({}, {"target": "bmi"}, "continuous"),
        ({}, {"target": "age"}, "continuous"),
        ({}, {"groups": "ill"}, "is the outcome"),
        ({}, {"predictors": ["age", "ill"]}, "is the outcome"),
        ({}, {"exclude": ["age", "bmi", "sex"]}, "No predictors are left"),
        ({"ill": "yes"}, {}, "one class only"),
        ({"ill": np.nan}, {}, "missing in every row"),
        ({"bmi": [np.inf, *range(299)]}, {}, "'bmi' holds an infinite value in data row 1"),
        ({"bmi": ["<5", *np.arange(299) / 7]}, {}, "'bmi: <5 = 2.5'.*`exclude`"),
        ({"seen": pd.date_range("2020-01-01", periods=300)}, {"predictors": ["seen"]}, "holds dates"),
    ],
)
def test_unusable_choices_get_one_line(cohort, columns, options, message):
    with pytest.raises(InputError, match=message):
        prepare(cohort().assign(**columns), **{"target": "ill"} | options)


def test_too_many_levels_are_refused(cohort):
    with pytest.raises(InputError, match="levels, and the limit is 1,000"):
        prepare(cohort(2000), target="ill", categorical="bmi")


def test_a_mixed_column_matters_only_as_a_predictor(cohort):
    table = cohort().assign(crp=["<5", "7.5", "12.5"] * 100)
    assert "crp" not in prepare(table, target="ill", exclude="crp").X
    assert prepare(table, target="ill", categorical="crp").X["crp"].nunique() == 3
    table.loc[table["crp"] == "<5", "ill"] = None
    assert prepare(table, target="ill").X["crp"].mean() == 10


def test_rows_without_an_outcome_are_left_out_and_counted(cohort):
    table = cohort(100)
    table.loc[[0, 5], "ill"] = "?"
    data = prepare(table, target="ill")
    assert data.flow == (("Rows read", 100), ("Left out: no outcome", 2), ("Rows analysed", 98))
    assert data.rows[:5].tolist() == [2, 3, 4, 5, 7]
    assert data.X["bmi"].tolist() == data.table["bmi"].tolist() == table["bmi"][data.rows - 1].tolist()


def test_numeric_codes_become_levels_in_numeric_order(cohort):
    data = prepare(cohort().assign(stage=[10.0, 2.0, np.nan] * 100), target="ill", categorical="stage")
    assert data.X["stage"].cat.categories.tolist() == ["2", "10"]


def test_reserved_columns_are_kept_but_neither_used_nor_audited(cohort):
    table = cohort().assign(patient_id=np.arange(300) // 3, risk=np.linspace(0, 1, 300))
    data = prepare(table, target="ill", reserved=["patient_id", "risk", "sex"], predictors=["age", "sex"])
    assert (list(data.X), data.clusters, list(data.table)) == (["age", "sex"], None, list(table))
    assert prepare(table[["ill", "risk"]], target="ill", reserved="risk", predictors=[]).X.shape == (300, 0)
    assert prepare(table, target="ill", reserved={"RISK": "weights"}).roles.loc["risk", "role"] == "weights"


@pytest.mark.parametrize(
    "leak",
    [
        lambda ill, noise: ill * 10 + noise,
        lambda ill, noise: np.where(ill, "treated", "home"),
        lambda ill, noise: np.where(ill, noise, np.nan),
        lambda ill, noise: np.where(ill, np.sign(noise) * 10, 0) + noise,
    ],
    ids=["number", "level", "missingness", "both tails"],
)
def test_a_predictor_that_determines_the_outcome_is_critical(cohort, leak):
    table = cohort(600)
    table["after"] = leak(table["ill"] == "yes", np.random.default_rng(1).normal(size=600))
    first = prepare(table, target="ill").findings[0]
    assert (first.code, first.severity) == ("determining_predictor", Severity.CRITICAL)
    assert "'after'" in first.message


def test_a_predictor_that_determines_one_class_of_several_is_named(cohort):
    table = cohort().assign(ill=["none", "mild", "severe"] * 100, treated=["no", "yes", "yes"] * 100)
    assert (
        "'treated' alone all but determines the class 'none'"
        in prepare(table, target="ill").findings[0].message
    )


def test_a_measurement_taken_mostly_in_the_ill_is_named(cohort):
    table = cohort()
    table["bmi"] = table["bmi"].where(
        (table["ill"] == "yes") | (table.index % 2 == 0) & (table.index % 3 > 0)
    )
    assert "missingness_follows_outcome" in codes(prepare(table, target="ill"))


def test_many_levels_alone_do_not_determine_the_outcome(cohort):
    found = codes(prepare(cohort(), target="ill", categorical="bmi"))
    assert "many_levels" in found and "determining_predictor" not in found


@pytest.mark.parametrize(
    ("column", "cells", "code"),
    [
        ("bmi", dict.fromkeys(range(10), 0), "zeros_for_missing"),
        ("age", {0: 999}, "codes_for_missing"),
        ("bmi", dict.fromkeys(range(150), np.nan), "heavy_missingness"),
        ("sex", {0: "femal"}, "rare_levels"),
        ("ill", {0: "yse"}, "rare_classes"),
    ],
)
def test_the_audit_finds_what_was_planted(cohort, column, cells, code):
    table = cohort()
    if column not in table:
        table[column] = None
    table.loc[list(cells), column] = list(cells.values())
    assert code in codes(prepare(table, target="ill", numeric="age", categorical="ill"))


def test_true_zeros_are_not_taken_for_missing(cohort):
    rng = np.random.default_rng(0)
    table = cohort().assign(
        visits=rng.poisson(6, 300), pack_years=rng.exponential(9, 300).round(1) * (rng.random(300) < 0.6)
    )
    assert codes(prepare(table, target="ill")) == []


REAL = {
    "sylhet.csv": ({"target": "class"}, 520, 16, 320, "copied_rows"),
    "processed.cleveland.data": ({"target": "V14", "positive": [1, 2, 3, 4]}, 303, 13, 139, "numeric_codes"),
    "wdbc.data": ({"target": "V2", "positive": "M", "exclude": "V1"}, 569, 30, 212, None),
    "ilpd.csv": ({"target": "V11", "positive": 1}, 583, 10, 416, "copied_rows"),
    "parkinsons.data": ({"target": "status", "groups": "name:stem"}, 195, 22, 147, None),
    "risk_factors_cervical_cancer.csv": (
        {
            "target": "Biopsy",
            "substitutions": {
                f"STDs: Time since {which} diagnosis": "blank = missing" for which in ("first", "last")
            },
        },
        858,
        33,
        55,
        "heavy_missingness",
    ),
    "hcvdat0.csv": ({"target": "Category"}, 615, 12, 82, "row_number_columns"),
    "adult.data": (
        {"target": "V15", "positive": ">50K", "numeric": "V11"},
        32561,
        14,
        7841,
        "codes_for_missing",
    ),
    "bank-additional.csv": ({"target": "y", "numeric": "pdays"}, 4119, 20, 451, "codes_for_missing"),
    "electric.sav": ({"target": "CHD"}, 240, 11, 120, "determining_predictor"),
    "lbw.dta": ({"target": "low"}, 189, 9, 59, "determining_predictor"),
    "dataR2.xlsx": ({"target": "Classification", "positive": 2}, 116, 9, 64, None),
}


@pytest.mark.parametrize("name", REAL)
def test_real_tables_need_at_most_one_answer(shared, name):
    options, n_rows, n_predictors, n_events, code = REAL[name]
    data = prepare(shared(f"data/{name}"), **options)
    assert (data.X.shape, np.count_nonzero(data.y)) == ((n_rows, n_predictors), n_events)
    assert code is None or code in codes(data)
    assert (data.groups is not None) == (name == "parkinsons.data")


@pytest.mark.parametrize("missing", ["pain=4", {"pain": 4}, {"pain": [4]}])
def test_declared_codes_and_types_are_taken_in_any_form_and_not_questioned(patients, missing):
    table = patients().assign(pain=np.random.default_rng(0).permutation(160) % 5)
    dataset = prepare(table, target="ill", numeric=["pain"], missing=missing)
    assert dataset.X["pain"].isna().sum() == 32
    assert "numeric_codes" not in [finding.code for finding in dataset.findings]


@pytest.mark.parametrize(("other", "event"), [(1.0, 2.5), ("2.5", "2.50")])
def test_a_label_with_a_last_zero_finds_its_own_spelling_or_else_its_number(patients, other, event):
    table = patients()
    is_ill = table["ill"] == "yes"
    table["ill"] = pd.Categorical(np.where(is_ill, event, other))
    assert prepare(table, target="ill", positive="2.50").y.tolist() == is_ill.tolist()
