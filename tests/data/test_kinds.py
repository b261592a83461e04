"""What is plain about a column, and what the user's word makes of it."""

import numpy as np
import pandas as pd
import pytest

from statcmp import InputError
from statcmp.data.description import describe
from statcmp.data.external.later_table import read_later_table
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
    "Unnamed: 0": (lambda rng: ROW, "row number"),
    "order": (lambda rng: rng.choice(2 * N, N, replace=False), "row number"),
    "remarks": (lambda rng: [f"seen by the nurse {n} times" if n % 2 else "ok" for n in ROW], "free text"),
    "seen": (lambda rng: labelled("{:02}/03/2024", rng.integers(1, 29, N)), "date"),
    "arrival": (lambda rng: labelled("{}:15", rng.integers(0, 24, N)), "date"),
    "born": (lambda rng: labelled("3 Jan 19{}", rng.integers(40, 90, N)), "date"),
    "taken": (lambda rng: 20240100 + 100 * rng.integers(0, 12, N) + rng.integers(1, 29, N), "date"),
    "country": (lambda rng: [None] + ["BD"] * (N - 1), "constant"),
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
    "eTIV": lambda rng: 1_300_000 + rng.choice(400_000, N, replace=False),
    "platelets_admission": lambda rng: rng.integers(11, 50, N) * 1000,
    "num_child": lambda rng: rng.integers(0, 8, N),
    "hospital": lambda rng: rng.integers(0, 6, N),
    "PID": lambda rng: rng.integers(0, 7, N),
    "TNM": lambda rng: [f"T{t}N{n}M{m}" for t, n, m in rng.integers([1, 0, 0], [5, 4, 2], (N, 3))],
    "acid": lambda rng: rng.normal(5, 1, N).round(1),
    "icd": lambda rng: [f"{'CEIJK'[n % 5]}{10 + n}" for n in skewed(rng, 40)],
    "genotype": lambda rng: labelled("HPV{}", skewed(rng, 25)),
    "dx": lambda rng: labelled("E{:.1f}", rng.integers(100, 160, N) / 10),
    "titre": lambda rng: labelled("1:{}", 10 * 2 ** rng.integers(0, 3, N)),
    "job": lambda rng: ["job " + chr(97 + n) for n in rng.integers(0, 26, N)],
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
    assert data.X[name].dtype.kind == ("f" if data.table[name].dtype.kind in "fi" else "O")


def test_recodings_of_a_measurement_do_not_make_it_an_identifier(cohort):
    table = cohort(N).sort_values("age").rename(columns={"age": "V1"})
    table = table.assign(old=table["V1"] > 55, decade=table["V1"] // 10)
    assert prepare(table, target="ill").groups is None


def test_a_flag_for_its_normal_range_does_not_make_a_measurement_an_identifier(cohort):
    sbp = pd.Series(np.random.default_rng(0).integers(100, 170, N))
    table = cohort(N).assign(sbp=sbp, high=sbp > 140, normal=sbp.between(115, 140))
    assert "sbp" in prepare(table.sort_values("bmi"), target="ill").X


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


@pytest.mark.parametrize("filler", [None, "none"])
def test_rare_remarks_are_no_predictor_and_are_never_quoted(cohort, filler):
    table = cohort(N).assign(comments=filler)
    table.loc[[3, 40, 77], "comments"] = ["PRIVATE rang the ward", "PRIVATE moved away", "PRIVATE see letter"]
    data = prepare(table, target="ill")
    assert data.roles.loc["comments", "role"] == "free text"
    assert "PRIVATE" not in f"{data!r} {data.findings} {data.roles}"


def test_a_long_tail_of_rare_diagnoses_is_still_a_predictor(cohort):
    diagnoses = ["chronic kidney disease"] * 150 + ["acute heart failure"] * 120
    table = cohort(N).assign(diagnosis=diagnoses + labelled("rare syndrome type {}", range(30)))
    assert prepare(table, target="ill").X["diagnosis"].nunique() == 32


def test_street_addresses_are_free_text_but_numbers_with_a_unit_are_not(cohort):
    data = prepare(cohort(N).assign(address=labelled("{} Example Way", ROW + 1)), target="ill")
    assert data.roles.loc["address", "role"] == "free text"
    with pytest.raises(InputError, match="'dose' holds numbers"):
        prepare(cohort(N).assign(dose=labelled("{} mg", ROW + 1)), target="ill")


@pytest.mark.parametrize("name", sorted(NOT_PREDICTORS.keys() - {"country", "empty"}))
def test_whatever_is_declared_categorical_is_a_predictor(cohort, name):
    table = with_first(cohort(N), name, NOT_PREDICTORS[name][0](np.random.default_rng(0)))
    assert prepare(table, target="ill", categorical=[name]).X[name].nunique() == table[name].nunique()


@pytest.mark.parametrize("name", ["id", "order", "taken", "Unnamed: 0"])
@pytest.mark.parametrize("parameter", ["numeric", "predictors"])
def test_declared_numbers_are_used_as_they_are(cohort, name, parameter):
    table = with_first(cohort(N), name, NOT_PREDICTORS[name][0](np.random.default_rng(0)))
    assert prepare(table, target="ill", **{parameter: [name]}).X[name].tolist() == table[name].tolist()


def test_a_model_that_takes_raw_columns_also_gets_those_that_cannot_be_coded(cohort):
    rng, rows = np.random.default_rng(0), np.arange(4000)
    table = cohort(4000).assign(
        id=rows,
        note=labelled("seen by the nurse {} times", rows),
        seen=pd.date_range("2020-01-01", periods=4000),
        diagnosis=labelled("D{}", rng.integers(0, 1200, 4000)),
        crp=["<5", "7.5"] * 2000,
    )
    data = prepare(table, target="ill", raw=True)
    assert (list(data.X), data.groups) == (["age", "bmi", "sex"], None)
    assert data.raw_predictors == ("age", "bmi", "sex", "note", "seen", "diagnosis", "crp")
    alone = prepare(table, target="ill", predictors=["seen", "note"], raw=True)
    assert (alone.X.shape, alone.raw_predictors) == ((4000, 0), ("seen", "note"))
    assert len(read_later_table(describe(alone, alone.X), table[:7]).X) == 7
