"""Who the patients are: declared, plain, or asked."""

import numpy as np
import pandas as pd
import pytest

from statcmp.data.prepare import prepare
from statcmp.data.roles.questions import OpenQuestions

PLAIN = {
    "patient_id": lambda patient: patient * 37 % 1009,
    "Subject": lambda patient: patient + 1,
    "MRN": lambda patient: [f"{number * 7919:08}" for number in patient],
}
DOUBTFUL = {
    "family id": lambda patient: patient,
    "volunteer": lambda patient: [f"P{number:03}" for number in patient],
    "pnr": lambda patient: patient + 1,
    "V1": lambda patient: 1_000_003 + patient * 7919,
    "who": lambda patient: ["".join(chr(97 + int(d)) for d in f"{n * 7919}") for n in patient],
}


def visits(shuffled=False):
    """80 patients with one to six rows, whose measurements are alike."""
    rng = np.random.default_rng(0)
    patient = np.repeat(np.arange(80), rng.integers(1, 7, 80))
    patient = rng.permutation(patient) if shuffled else patient
    measured = rng.normal(size=(80, 3))[patient] + rng.normal(0, 0.3, (len(patient), 3))
    return pd.DataFrame(measured, columns=list("abc")).assign(ill=rng.integers(0, 2, 80)[patient]), patient


def asked(table, **roles):
    with pytest.raises(OpenQuestions) as raised:
        prepare(table, target="ill", **roles)
    (question,) = raised.value.questions
    return question


def codes(data):
    return [finding.code for finding in data.findings]


def assert_grouped(data, patient):
    assert data.clusters.tolist() == pd.factorize(patient)[0].tolist()


@pytest.mark.parametrize("shuffled", [False, True])
@pytest.mark.parametrize("name", PLAIN)
def test_a_plainly_named_identifier_is_grouped_by(name, shuffled):
    table, patient = visits(shuffled)
    data = prepare(table.assign(**{name: PLAIN[name](patient)}), target="ill")
    assert (data.groups, list(data.X)) == (name, list("abc"))
    assert_grouped(data, patient)
    assert "grouped_by_identifier" in codes(data)


@pytest.mark.parametrize("shuffled", [False, True])
@pytest.mark.parametrize("name", DOUBTFUL)
def test_any_other_sign_of_patients_is_a_question_with_two_answers(name, shuffled):
    table, patient = visits(shuffled)
    table[name] = DOUBTFUL[name](patient)
    assert f"`groups` to {name!r}" in asked(table).text
    assert asked(table, exclude=[name]).column == asked(table, predictors=["a"]).column == name
    assert_grouped(prepare(table, target="ill", groups=name), patient)
    assert prepare(table, target="ill", groups="none").clusters is None
    assert name in prepare(table, target="ill", categorical=[name]).X


def test_two_identifiers_are_one_question_and_either_answers_it():
    table, patient = visits()
    table = table.assign(patient_id=patient, operator_id=np.arange(len(table)) % 24)
    question = asked(table)
    assert (question.column, question.rivals) == ("patient_id", ("operator_id",))
    data = prepare(table, target="ill", groups="patient_id")
    assert (list(data.X), "identifier_not_grouped" in codes(data)) == (list("abc"), True)
    assert prepare(table, target="ill", groups="operator_id").clusters.max() == 23


def test_an_identifier_within_the_patient_is_no_rival():
    table, patient = visits()
    table = table.assign(patient_id=patient, sample_id=2 * patient + np.arange(len(table)) % 2)
    assert_grouped(prepare(table, target="ill"), patient)


def test_a_reserved_column_is_never_asked_about():
    table, patient = visits()
    assert prepare(table.assign(site_id=patient // 4), target="ill", reserved=["site_id"]).clusters is None


@pytest.mark.parametrize(
    "form", ["phon_R01_S{:02}_{}", "P{}-V{}", "P{}v{}", "P{}_2024-0{}-15", "scan_{}_{}.png", "P{}_L_{}"]
)
def test_a_stem_is_asked_about_and_cut_only_if_the_user_says_so(form):
    table, patient = visits(shuffled=True)
    table["file"] = list(
        map(form.format, patient, pd.Series(patient).groupby(patient).cumcount() + 1, strict=True)
    )
    assert "`groups` to 'file:stem'" in asked(table).text
    assert_grouped(prepare(table, target="ill", groups="file:stem"), patient)
    whole = prepare(table, target="ill", groups="file")
    assert (whole.clusters, codes(whole)[0]) == (None, "stems_not_grouped")
    assert not any(name in str(whole.findings) for name in table["file"])


def test_the_coarsest_stem_that_rows_are_alike_in_is_offered():
    table, patient = visits()
    table["file"] = [f"P{number}_{'LR'[row % 2]}_{row}" for row, number in enumerate(patient)]
    assert "'file:stem2'" in asked(table).text
    assert_grouped(prepare(table, target="ill", groups="file:stem2"), patient)


@pytest.mark.parametrize("groups", [None, "patient_id"])
def test_a_prefix_for_the_site_merges_no_patients(cohort, groups):
    table = cohort().assign(patient_id=[f"{row // 12:02}-{row % 12:03}" for row in range(300)])
    data = prepare(table, target="ill", groups=groups)
    assert (data.clusters, "stems_not_grouped" in codes(data)) == (None, False)


@pytest.mark.parametrize("groups", [None, "patient"])
def test_a_patient_named_only_in_their_first_row_is_asked_about(groups):
    table, patient = visits()
    table["patient"] = pd.Series(patient).mask(pd.Series(patient).duplicated())
    assert "'patient:fill'" in asked(table, groups=groups).text
    assert_grouped(prepare(table, target="ill", groups="patient:fill"), patient)


def test_blanks_are_filled_before_rows_without_an_outcome_are_left_out():
    table, patient = visits()
    is_first = ~pd.Series(patient).duplicated()
    table = table.assign(patient=pd.Series(patient).where(is_first), ill=table["ill"].mask(is_first))
    assert_grouped(prepare(table, target="ill", groups="patient:fill"), patient[~is_first])


def test_declared_groups_are_taken_as_written(tmp_path):
    table, patient = visits()
    table["code"] = [f"{number // 2}.1{'0' * (number % 2)}" for number in patient]
    table.to_csv(tmp_path / "visits.csv", index=False)
    assert_grouped(prepare(tmp_path / "visits.csv", target="ill", groups="code"), patient)


def test_identifiers_that_differ_only_in_capitals_are_never_split_silently():
    table, patient = visits()
    table["patient_id"] = [f"{'Pp'[row % 2]}{number}" for row, number in enumerate(patient)]
    assert_grouped(prepare(table, target="ill"), patient)
    assert codes(prepare(table, target="ill", groups="patient_id"))[0] == "groups_spelt_alike"


def test_patients_in_the_index_or_excluded_are_still_grouped_by():
    table, patient = visits()
    assert prepare(table.set_axis(pd.Index(patient, name="subject")), target="ill").groups == "subject"
    assert prepare(table.assign(subject=patient), target="ill", exclude="subject").groups == "subject"


def test_an_identifier_is_reported_only_if_the_declared_groups_cut_through_it():
    table, patient = visits()
    table = table.assign(patient_id=patient, site=patient // 10, device=np.arange(len(table)) % 7)
    warned = [
        "identifier_not_grouped" in codes(prepare(table, target="ill", groups=g)) for g in ("site", "device")
    ]
    assert warned == [False, True]


def test_rows_without_an_identifier_are_patients_of_their_own(cohort):
    data = prepare(cohort(6).assign(mother=["a", None, "a", None, "b", "b"]), target="ill", groups="mother")
    assert data.clusters.tolist() == [0, 1, 0, 2, 3, 3]


def test_an_identifier_among_the_predictors_is_used_but_not_split_unnoticed():
    table, patient = visits()
    plain = prepare(table.assign(patient_id=patient), target="ill", predictors=["patient_id", "a"])
    assert list(plain.X) == ["patient_id", "a"]
    assert_grouped(plain, patient)
    other = prepare(table.assign(horse_id=patient), target="ill", predictors=["horse_id", "a"])
    assert (other.clusters, "identifier_not_grouped" in codes(other)) == (None, True)


def test_a_few_patients_or_their_long_names_or_a_vague_name_above_blanks_are_asked_about():
    table, patient = visits()
    assert asked(table.assign(patient_id=patient % 3)).column == "patient_id"
    names = [f"Ann Example no. {number if row % 3 else 100 + row}" for row, number in enumerate(patient)]
    assert asked(table.assign(name=names)).column == "name"
    assert "'horse_id:fill'" in asked(table.assign(horse_id=pd.Series(patient).drop_duplicates())).text


def test_an_unnamed_cluster_is_not_asked_about_if_its_rows_do_not_share_outcomes():
    rng = np.random.default_rng(0)
    town = rng.integers(0, 80, 400)
    table = pd.DataFrame(rng.normal(size=(80, 3))[town], columns=list("abc")).assign(x=rng.normal(size=400))
    table["town"] = [f"T{number}" for number in town]
    assert asked(table.assign(ill=rng.integers(0, 2, 80)[town])).column == "town"
    assert "town" in prepare(table.assign(ill=np.random.default_rng(1).integers(0, 2, 400)), target="ill").X


def volunteers(sizes):
    """A few people with many rows each, in no order."""
    rng = np.random.default_rng(0)
    person = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    measured = rng.normal(size=(len(sizes), 4))[person] + rng.normal(0, 0.3, (len(person), 4))
    return pd.DataFrame(measured, columns=list("abcd")).assign(ill=person % 2), person


@pytest.mark.parametrize("sizes", [[40] * 30, range(20, 45)])
def test_a_few_large_clusters_are_asked_about_under_any_name(sizes):
    table, person = volunteers(sizes)
    assert asked(table.assign(Freiwilliger=person + 1)).column == "Freiwilliger"


@pytest.mark.parametrize(
    ("name", "labels"), [("mouse", range(8)), ("subject", "ABCDEF"), ("person", range(1, 8))]
)
def test_under_ten_individuals_are_asked_about_and_neither_split_nor_grouped(name, labels):
    table, person = volunteers([30] * len(labels))
    table[name] = np.array(list(labels))[person]
    assert asked(table).column == name
    assert name in prepare(table, target="ill", groups="none").X


def test_a_few_subjects_in_order_are_plain():
    table, person = volunteers([30] * 6)
    assert prepare(table.assign(subject=person + 1).sort_values("subject"), target="ill").groups == "subject"


def test_a_question_says_how_to_keep_a_column_that_its_name_would_drop(cohort):
    table = cohort().assign(diagnosis_id=np.arange(300) % 14)
    assert "`categorical`" in asked(table).text
    assert "diagnosis_id" in prepare(table, target="ill", categorical="diagnosis_id").X


def test_a_rank_is_no_row_number(cohort):
    assert "class rank" in prepare(cohort().assign(**{"class rank": range(300)}), target="ill").X
