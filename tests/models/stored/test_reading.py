"""A loaded model reads a new file as the first one was read, and says what it met."""

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.ensemble import HistGradientBoostingClassifier

import statcmp
from statcmp import InputError

WRITERS = {
    "new.csv": lambda table, path: table.to_csv(path, index=False, sep=";", decimal=","),
    "new.xlsx": lambda table, path: table.to_excel(path, index=False),
    "new.sav": pyreadstat.write_sav,
    "new.dta": pyreadstat.write_dta,
    "new.parquet": lambda table, path: table.to_parquet(path),
}


@pytest.fixture(scope="module")
def model(cohort, compared):
    return compared(cohort(), "splines", impute="regression").refit("own")


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_same_risks_and_identifiers(cohort, model, tmp_path, name):
    new = cohort(30, seed=1).assign(patient_id=[f"{row:04}" for row in range(30)])
    WRITERS[name](new.iloc[:, ::-1].rename(columns={"age": "AGE"}), tmp_path / name)
    scored = model.score_cases(tmp_path / name).table
    np.testing.assert_allclose(scored["risk"], model.risk(new), rtol=1e-12)
    assert scored["patient_id"].tolist() == new["patient_id"].tolist()


def test_a_risk_does_not_depend_on_the_other_rows(cohort, model):
    table = cohort()
    among_all = model.risk(table)

    @given(st.lists(st.integers(0, 239), min_size=1, max_size=4))
    def check(rows):
        np.testing.assert_allclose(model.risk(table.iloc[rows]), among_all[rows], rtol=1e-14)

    check()


@pytest.mark.parametrize("name", ["new.csv", "new.xlsx"])
def test_an_empty_row_does_not_shift_the_risks_below_it(cohort, model, tmp_path, name):
    new = cohort(30, seed=1).assign(bed=range(30))
    WRITERS[name](new.drop([0, 7, 8]).reindex(new.index), tmp_path / name)
    scored = model.score_cases(tmp_path / name)
    expected = pd.Series(model.risk(new)).drop([0, 7, 8]).reindex(new.index)
    np.testing.assert_allclose(scored.table["risk"], expected, rtol=1e-12)
    assert (scored.table["row"][9], str(scored.table["bed"][9])) == (10, "9")
    assert "Scored 27 rows" in repr(scored)


@pytest.mark.parametrize("index", [None, "patient_id"])
def test_risks_are_assigned_to_their_own_rows_of_a_sorted_frame(cohort, model, index):
    new = (cohort().set_index(index) if index else cohort()).sort_values("noise")
    np.testing.assert_array_equal(new.assign(p=model.score_cases(new).table["risk"])["p"], model.risk(new))


def test_gaps_unseen_levels_and_outlying_numbers_are_counted(model):
    new = pd.DataFrame(
        {
            "age": [60, np.nan, 60, 600],
            "bmi": [27, np.nan, 27, 27],
            "noise": 0,
            "sex": "MALE",
            "job": ["nurse", None, "pilot", None],
            "risk": [0.1, 0.2, 0.3, 0.4],
        }
    )
    scored = model.score_cases(new)
    assert list(scored.table) == [
        "row",
        "earlier_risk",
        "risk",
        "predicted",
        "missing",
        "unseen",
        "out_of_range",
        "not_scored",
    ]
    assert scored.table["missing"].tolist() == ["", "age; bmi; job", "", "job"]
    assert scored.table["unseen"].tolist() == ["", "", "job", ""]
    assert scored.table["out_of_range"].tolist() == ["", "", "", "age"]
    assert scored.counts.loc["job"].tolist() == [2, 1, 0, 0] and scored.counts.to_numpy().sum() == 7
    assert scored.table["not_scored"].tolist() == ["", "", "", "an implausible value"]
    assert scored.table["risk"].isna().tolist() == scored.table["predicted"].isna().tolist() == [0, 0, 0, 1]
    assert [finding.code for finding in scored.findings] == [
        "refused_values",
        "unseen_levels",
        "missing_values",
    ]
    assert "pilot" not in repr(scored)


def test_the_file_names_no_patient_and_no_rare_level(cohort, model):
    table, text = cohort(), model.to_json()
    assert "mayor" not in text.casefold() and "patient_id" not in text
    for name in ("age", "bmi", "noise"):
        assert str(table[name].min()) not in text and str(table[name].max()) not in text


def test_a_guess_at_a_rare_level_cannot_be_confirmed(cohort, reloaded):
    mayor, bishop = (reloaded(cohort().replace("Lord Mayor", job)) for job in ("Lord Mayor", "Lord Bishop"))
    assert mayor.to_json() == bishop.to_json()
    scored = mayor.score_cases(cohort().head(1)).table
    assert scored["unseen"][0] == "job"
    assert scored["risk"][0] == mayor.risk(cohort().head(1).assign(job="Lord Bishop"))[0]


@pytest.fixture
def spss_file(cohort, tmp_path):
    table = cohort().drop(columns="patient_id")
    jobs = {1: "clerk", 2: "farmer", 3: "nurse", 77: "Lord Mayor", 9: "refused"}
    table["job"] = table["job"].map({label: code for code, label in jobs.items()}).fillna(9)
    table = table.fillna({"age": 999, "bmi": -1})
    missing = {"job": [9], "age": [{"lo": 997, "hi": 999}], "bmi": [-1]}
    pyreadstat.write_sav(
        table, tmp_path / "first.sav", variable_value_labels={"job": jobs}, missing_ranges=missing
    )
    return tmp_path / "first.sav", table


def test_an_export_of_an_spss_file_has_its_codes_and_missing_values(cohort, reloaded, spss_file):
    path, coded = spss_file
    model = reloaded(path, "logistic")
    assert "Mayor" not in model.to_json() and '"77"' not in model.to_json()
    for new in (coded, coded.replace({"age": {999: 998}}), cohort().fillna({"job": "refused"})):
        np.testing.assert_allclose(model.risk(new), model.risk(path))
        assert model.score_cases(new).counts["missing"].sum() == cohort().isna().sum().sum()


@pytest.mark.parametrize("model", ["ridge", statcmp.Model(HistGradientBoostingClassifier(), inputs="raw")])
def test_a_range_declared_missing_holds_for_values_that_the_first_file_lacked(
    cohort, compared, tmp_path, model
):
    table, new = cohort()[["age", "bmi", "ill"]], cohort(60, seed=1)
    ranges = {"age": [{"lo": 150, "hi": np.inf}], "bmi": [{"lo": -np.inf, "hi": 9.5}]}
    pyreadstat.write_sav(
        table.fillna({"age": 671.5, "bmi": -1}), tmp_path / "first.sav", missing_ranges=ranges
    )
    fitted = compared(tmp_path / "first.sav", model).refit("own")
    np.testing.assert_array_equal(fitted.risk(new.fillna({"age": 999, "bmi": 2.7})), fitted.risk(new))
    assert "671.5" not in repr(fitted.about)


def test_an_external_table_has_the_first_files_missing_codes(cohort, compared, spss_file):
    new = cohort(60, seed=1).drop(columns="patient_id")
    blank, coded = (compared(spss_file[0], "ridge", external=own) for own in (new, new.fillna({"age": 999})))
    np.testing.assert_array_equal(*(own.predictions.models["own"].values for own in (blank, coded)))


@pytest.mark.parametrize("given_to", ["read_table", "compare", "codebook"])
def test_missing_codes_count_wherever_they_were_given(cohort, reloaded, tmp_path, given_to):
    coded = cohort().astype({"bmi": object}).fillna({"age": 999, "bmi": "not done"})
    coded.to_csv(tmp_path / "first.csv", index=False)
    codes = {"age": "999", "bmi": "not done"}
    if given_to == "read_table":
        model = reloaded(statcmp.read_table(tmp_path / "first.csv", missing=codes))
    elif given_to == "compare":
        model = reloaded(coded, missing=codes)
    else:
        model = reloaded(coded, codebook=pd.DataFrame(codes.items(), columns=["column", "missing"]))
    np.testing.assert_allclose(model.risk(tmp_path / "first.csv"), reloaded(cohort()).risk(cohort()))


@pytest.mark.parametrize(
    ("levels", "options"),
    [(["250.1", "250.10", "007"], {"categorical": "job"}), (["none", "50%", "most"], {})],
)
def test_levels_that_look_like_numbers_are_found_in_one_row(cohort, reloaded, tmp_path, levels, options):
    table = cohort().assign(job=levels * 80)
    model = reloaded(table, "logistic", **options)
    for row, expected in enumerate(model.risk(table)[:3]):
        table.iloc[[row]].to_csv(tmp_path / "one.csv", index=False)
        scored = model.score_cases(tmp_path / "one.csv").table
        assert (scored["risk"][0], scored["unseen"][0]) == (pytest.approx(expected), "")


def test_a_column_is_not_taken_for_its_namesake(cohort, reloaded):
    table = cohort().rename(columns={"age": "t", "bmi": "T"})
    with pytest.raises(InputError, match=r"lacks 1 column .* 't'"):
        reloaded(table, exclude="T").risk(table.drop(columns="t"))


@pytest.mark.parametrize(
    ("cell", "cause"), [("<5", "cannot be read as one"), (np.inf, "infinite"), (1.7e308, "too large")]
)
def test_a_cell_that_is_no_number_is_refused(cohort, model, cell, cause):
    new = cohort().astype({"age": object})
    new.loc[2, "age"] = cell
    with pytest.raises(InputError, match=cause) as error:
        model.risk(new)
    assert "'age'" in str(error.value) and "row 3" in str(error.value)
