import numpy as np
import pandas as pd
import pytest

from statcmp.data.prepare import prepare

N = 300
ROW = np.arange(N)


def with_first(table, name, values):
    return pd.concat([pd.Series(values, name=name), table], axis=1)


def labelled(form, numbers):
    return [form.format(number) for number in numbers]


def skewed(rng, n_levels):
    return rng.choice(n_levels, N, p=(weights := 1 / np.arange(1, n_levels + 1)) / weights.sum())


NOT_PREDICTORS = {
    "id": (lambda rng: rng.choice(10**6, N, replace=False), "identifier"),
    "PatientNumber": (lambda rng: rng.choice(10**4, N, replace=False), "identifier"),
    "specimen": (lambda rng: [rng.bytes(8).hex() for _ in ROW], "identifier"),
    "ref": (lambda rng: labelled("LON-{:04}", ROW), "identifier"),
    "screening": (lambda rng: [f"S{row % 6}-{row // 6:03}" for row in ROW], "identifier"),
    "account": (lambda rng: 40_000_000 + rng.choice(10**7, N, replace=False), "identifier"),
    "Unnamed: 0": (lambda rng: ROW, "row number"),
    "order": (lambda rng: rng.choice(2 * N, N, replace=False), "row number"),
    "remarks": (lambda rng: [f"seen by the nurse {n} times" if n % 2 else "ok" for n in ROW], "free text"),
    "seen": (lambda rng: labelled("{:02}/03/2024", rng.integers(1, 29, N)), "date"),
    "arrival": (lambda rng: labelled("{}:15", rng.integers(0, 24, N)), "date"),
    "born": (lambda rng: labelled("3 Jan 19{}", rng.integers(40, 90, N)), "date"),
    "taken": (lambda rng: 20240100 + 100 * rng.integers(0, 12, N) + rng.integers(1, 29, N), "date"),
    "visit date": (lambda rng: rng.integers(44000, 45000, N), "date"),
    "country": (lambda rng: ["BD", None] * (N // 2), "constant"),
    "empty": (lambda rng: np.full(N, np.nan), "constant"),
}
PREDICTORS = {
    "weight": lambda rng: np.sort(rng.normal(75, 12, N).round()),
    "birthweight": lambda rng: rng.normal(3200, 600, N).round(),
    "platelets": lambda rng: rng.integers(100, 500, N) * 1000,
    "fnlwgt": lambda rng: rng.lognormal(12, 0.6, N).round(),
    "income": lambda rng: np.sort(rng.lognormal(10.5, 0.5, N).round()),
    "viral load": lambda rng: rng.lognormal(13, 2, N).round(),
    "V1": lambda rng: np.sort(rng.integers(20, 80, N)),
    "apache": lambda rng: np.sort(rng.integers(0, 40, N)),
    "year": lambda rng: 2000 + ROW // 15,
    "occasion": lambda rng: ROW % 12 + 1,
    "case": lambda rng: rng.integers(0, 2, N),
    "patient": lambda rng: rng.choice(["inpatient", "outpatient", "emergency"], N),
    "child": lambda rng: rng.poisson(1.5, N),
    "PT": lambda rng: rng.normal(85, 15, N).round(),
    "size": lambda rng: [f"{5 * n}-{5 * n + 4}" for n in rng.integers(0, 20, N)],
    "acid": lambda rng: rng.normal(5, 1, N).round(1),
    "ward_id": lambda rng: rng.integers(1, 7, N),
    "icd": lambda rng: [f"{'CEIJK'[n % 5]}{10 + n}" for n in skewed(rng, 40)],
    "genotype": lambda rng: labelled("HPV{}", skewed(rng, 25)),
    "centre": lambda rng: labelled("C{:02}", ROW % 12),
    "site": lambda rng: ROW // 25 + 1,
    "dx": lambda rng: labelled("E{:.1f}", rng.integers(100, 160, N) / 10),
    "titre": lambda rng: labelled("1:{}", 10 * 2 ** rng.integers(0, 3, N)),
    "job": lambda rng: ["job " + chr(97 + n) for n in rng.integers(0, 26, N)],
}
REPEATED = {
    "patient_id": lambda patient: patient * 37 % 1009,
    "Subject": lambda patient: patient + 1,
    "MRN": lambda patient: labelled("{:08}", patient * 7919),
    "family id": lambda patient: patient,
    "volunteer": lambda patient: labelled("P{:03}", patient),
    "pnr": lambda patient: patient + 1,
    "V1": lambda patient: 1_000_003 + patient * 7919,
    "who": lambda patient: ["".join(chr(97 + int(d)) for d in f"{n * 7919}") for n in patient],
}


@pytest.mark.parametrize("name", NOT_PREDICTORS)
def test_columns_that_describe_no_patient_stay_out_and_hide_no_copies(cohort, name):
    make, role = NOT_PREDICTORS[name]
    table = cohort(N).iloc[ROW % (N - 20)].reset_index(drop=True)
    data = prepare(with_first(table, name, make(np.random.default_rng(0))), target="ill")
    assert (data.roles.loc[name, "role"], data.groups, data.n_copies) == (role, None, 20)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("name", PREDICTORS)
def test_measurements_and_categories_are_not_taken_for_identifiers(cohort, name, seed):
    data = prepare(with_first(cohort(N), name, PREDICTORS[name](np.random.default_rng(seed))), target="ill")
    assert (name in data.X, data.groups) == (True, None)


def test_recodings_of_a_measurement_do_not_make_it_an_identifier(cohort):
    table = cohort(N).sort_values("age").rename(columns={"age": "V1"})
    table = table.assign(old=table["V1"] > 55, decade=table["V1"] // 10)
    assert prepare(table, target="ill").groups is None


def test_a_flag_for_its_normal_range_does_not_make_a_measurement_an_identifier(cohort):
    sbp = pd.Series(np.random.default_rng(0).integers(100, 170, N))
    table = cohort(N).assign(sbp=sbp, high=sbp > 140, normal=sbp.between(115, 140))
    assert "sbp" in prepare(table.sort_values("bmi"), target="ill").X


def test_numbered_centres_are_categories(cohort):
    assert len(prepare(cohort(N).assign(centre=ROW // 25 + 1), target="ill").X["centre"].cat.categories) == 12


@pytest.mark.parametrize("index", [None, "row"])
def test_a_measurement_in_a_table_pasted_twice_is_no_identifier(cohort, index):
    table = with_first(cohort(N), "fnlwgt", PREDICTORS["fnlwgt"](np.random.default_rng(0)))
    data = prepare(pd.concat([table, table], ignore_index=True).rename_axis(index), target="ill")
    assert ("fnlwgt" in data.X, data.n_copies) == (True, N)


@pytest.mark.parametrize(("scale", "exclude"), [(1, None), (0.1, "form")])
def test_an_unrecognised_serial_number_hides_no_copies(cohort, scale, exclude):
    table = cohort(N).iloc[ROW % (N - 20)]
    table = table.assign(form=scale * np.random.default_rng(0).choice(90_000, N, replace=False))
    assert prepare(table, target="ill", exclude=exclude).n_copies == 20


def visits(cohort, shuffled):
    rng = np.random.default_rng(0)
    patient = np.repeat(np.arange(80), rng.integers(1, 7, 80))
    patient = rng.permutation(patient) if shuffled else patient
    table = cohort(80).iloc[patient].reset_index(drop=True)
    return table.assign(bmi=rng.normal(26, 4, len(table))), patient


@pytest.mark.parametrize("shuffled", [False, True])
@pytest.mark.parametrize("name", REPEATED)
def test_a_repeated_identifier_is_grouped_by(cohort, name, shuffled):
    table, patient = visits(cohort, shuffled)
    table.insert(2 * shuffled, name, REPEATED[name](patient))
    data = prepare(table, target="ill")
    assert (data.groups, name in data.X) == (name, False)
    assert data.clusters.tolist() == pd.factorize(patient)[0].tolist()
    assert "grouped_by_identifier" in [finding.code for finding in data.findings]


@pytest.mark.parametrize("shuffled", [False, True])
@pytest.mark.parametrize("name", ["pnr", "V1", "who"])
def test_a_repeated_identifier_is_told_by_similar_measurements_alone(cohort, name, shuffled):
    table, patient = visits(cohort, shuffled)
    rng = np.random.default_rng(0)
    measured = rng.normal(size=(80, 3))[patient] + rng.normal(0, 0.3, (len(patient), 3))
    table = pd.DataFrame(measured, columns=list("abc")).assign(ill=table["ill"])
    assert prepare(table.assign(**{name: REPEATED[name](patient)}), target="ill").groups == name


@pytest.mark.parametrize(
    "form", ["phon_R01_S{:02}_{}", "P{}-V{}", "{}.{}", "P{}v{}", "P{}_2024-0{}-15", "scan_{}_{}.png"]
)
@pytest.mark.parametrize("groups", [None, "name"])
def test_an_identifier_with_a_repeated_stem_is_grouped_by_the_stem(cohort, form, groups):
    table, patient = visits(cohort, shuffled=True)
    visit = pd.Series(patient).groupby(patient).cumcount() + 1
    table["name"] = list(map(form.format, patient, visit))
    data = prepare(table, target="ill", groups=groups)
    assert data.clusters.tolist() == pd.factorize(patient)[0].tolist()
    assert "grouped_by_stem" in [finding.code for finding in data.findings]
    assert not any(name in str(data.findings) for name in table["name"] if len(name) > 4)


def test_patients_in_the_index_or_excluded_are_still_grouped_by(cohort):
    table, patient = visits(cohort, shuffled=False)
    assert prepare(table.set_axis(pd.Index(patient, name="subject")), target="ill").groups == "subject"
    assert prepare(table.assign(subject=patient), target="ill", exclude="subject").groups == "subject"


def test_the_user_can_say_that_rows_are_independent_or_name_other_groups(cohort):
    table, patient = visits(cohort, shuffled=False)
    table = table.assign(patient_id=patient, site=patient // 10, device=np.arange(len(table)) % 7)
    assert prepare(table, target="ill", groups="none").clusters is None
    warned = [
        "identifier_not_grouped"
        in [finding.code for finding in prepare(table, target="ill", groups=g).findings]
        for g in ("site", "device")
    ]
    assert warned == [False, True]


def test_rows_without_an_identifier_are_patients_of_their_own(cohort):
    data = prepare(cohort(6).assign(mother=["a", None, "a", None, "b", "b"]), target="ill", groups="mother")
    assert data.clusters.tolist() == [0, 1, 0, 2, 3, 3]


def test_an_identifier_given_only_on_each_patients_first_row_is_critical(cohort):
    table, patient = visits(cohort, shuffled=False)
    table["patient"] = pd.Series(patient).mask(pd.Series(patient).duplicated())
    assert prepare(table, target="ill").findings[0].code == "blank_identifiers"
