import numpy as np
import pandas as pd
import pytest

from statcmp import InputError, OpenQuestions
from statcmp.data.coding import Columns
from statcmp.data.description import describe
from statcmp.data.external.cohort import prepare_external
from statcmp.data.external.later_table import read_later_table
from statcmp.data.prepare import prepare
from statcmp.findings import Severity


def severities(data):
    return {finding.code: finding.severity for finding in data.findings}


def align(first, data):
    return read_later_table(describe(first, first.X), data).X


def test_new_cases_encode_as_the_first_table_does(cohort):
    first = prepare(cohort().assign(stage=[1, 2, 3] * 100), target="ill", categorical="stage")
    new = pd.DataFrame(
        {"STAGE": [3.0, np.nan, 7.0], "sex": ["MALE ", "F", None], "bmi": ["20,5", "?", "30"], "age": np.nan}
    )
    aligned = align(first, new)
    expected = [[np.nan, 20.5, 1, 2], [np.nan, np.nan, 0, np.nan], [np.nan, 30, np.nan, np.nan]]
    np.testing.assert_array_equal(Columns.from_frame(first.X).encode(aligned), expected)
    assert aligned["stage"].isna().tolist() == [False, True, False]


def test_the_first_table_aligns_to_itself(cohort):
    first = prepare(cohort(), target="ill")
    pd.testing.assert_frame_equal(align(first, cohort()), first.X)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda table: table.drop(columns=["age", "sex"]), "lacks 2 columns.*'age', 'sex'"),
        (lambda table: table.assign(age="old"), "'age' must hold numbers.*learnt from"),
        (lambda table: table.assign(age=["<5", *range(299)]), "'<5'"),
        (lambda table: table.assign(age=np.inf), "infinite"),
        (lambda table: table.assign(ill=["yes", "maybe"] * 150), "first lacks, as in data row 2"),
        (lambda table: table.assign(ill="yes"), "fewer than two classes"),
    ],
)
def test_a_second_table_that_does_not_fit_gets_one_line(cohort, change, message):
    with pytest.raises(InputError, match=message):
        prepare_external(prepare(cohort(), target="ill"), change(cohort(seed=1)))


def test_the_external_table_takes_the_first_ones_event(cohort):
    first = prepare(cohort().assign(ill=[0, 1, 2] * 100), target="ill", positive=[0, 2])
    external = prepare_external(first, cohort(seed=1).assign(ill=[2.0, 1.0, np.nan] * 100))
    assert (external.classes, external.y[:2].tolist(), external.rows[:3].tolist()) == (
        first.classes,
        [1, 0],
        [1, 2, 4],
    )


def test_independent_patients_are_all_kept(cohort):
    external = prepare_external(prepare(cohort(), target="ill"), cohort(seed=1))
    assert (len(external.y), external.findings) == (300, ())


def test_rows_equal_by_chance_are_kept(cohort):
    first = prepare(cohort().drop(columns="bmi"), target="ill")
    assert len(prepare_external(first, cohort(seed=1)).y) == 300


def test_rows_copied_from_the_first_table_are_left_out(cohort):
    second = pd.concat([cohort()[:7], cohort(seed=1)]).assign(sex=lambda table: table["sex"].str.upper())
    external = prepare_external(prepare(cohort(), target="ill", predictors=["age"]), second)
    assert external.flow[1:] == (("Left out: copy from the first table", 7), ("Rows analysed", 300))
    assert severities(external)["shared_rows"] == Severity.CRITICAL


@pytest.mark.parametrize("groups", [None, "patient_id"])
def test_later_visits_of_known_patients_are_left_out(cohort, groups):
    everyone = cohort(400).assign(patient_id=[f"P{number}" for number in range(400)])
    later = everyone[250:].assign(bmi=lambda table: table["bmi"] + 0.5)
    external = prepare_external(prepare(everyone[:300], target="ill", groups=groups), later)
    assert external.table["patient_id"].tolist() == everyone["patient_id"][300:].tolist()
    assert severities(external)["shared_patients"] == Severity.CRITICAL
    assert "P25" not in str(external.findings)


def test_two_studies_that_both_count_from_one_share_no_patients(cohort):
    first, second = (cohort(seed=seed).assign(id=range(1, 301)) for seed in (0, 1))
    external = prepare_external(prepare(first, target="ill"), second)
    assert (len(external.y), list(severities(external))) == (300, ["reused_identifiers"])


def test_the_external_table_has_its_own_clusters(cohort):
    second = cohort(seed=1).assign(patient_id=np.arange(300) // 2)
    assert prepare_external(prepare(cohort(), target="ill"), second).clusters.max() == 149


def test_other_units_and_new_levels_are_asked_about(cohort):
    first = prepare(cohort(), target="ill")
    second = cohort(seed=1).assign(age=lambda table: 12 * table["age"], sex=["other", "male"] * 150)
    with pytest.raises(OpenQuestions) as error:
        prepare_external(first, second)
    assert [question.column for question in error.value.questions] == ["age", "sex"]
    allowed = prepare_external(first, second, allow=["age", "sex"])
    assert len(allowed.y) == 300 and "unseen_levels" in severities(allowed)


def test_rows_that_can_get_no_risk_are_left_out_and_counted(cohort):
    second = cohort(seed=1)
    second.loc[0, "age"], second.loc[1, "sex"], second.loc[2, ["age", "bmi", "sex"]] = 999, "x", np.nan
    external = prepare_external(prepare(cohort(), target="ill"), second)
    assert [count for _, count in external.flow] == [300, 1, 2, 297]
    assert external.rows[0] == 4 and "refused_values" in severities(external)


def test_the_first_tables_declarations_apply_to_the_second(cohort, tmp_path):
    cohort().assign(icd=["250.1", "250.10", "401.9"] * 100).to_csv(tmp_path / "first.csv", index=False)
    first = prepare(tmp_path / "first.csv", target="ill", categorical="icd", missing="age=999")
    (tmp_path / "second.csv").write_text("AGE,bmi,sex,ICD\n999,25.5,male,250.10\n50,30.1,male,250.1\n")
    aligned = align(first, tmp_path / "second.csv")
    assert (aligned["age"].isna().tolist(), aligned["icd"].tolist()) == ([True, False], ["250.10", "250.1"])
