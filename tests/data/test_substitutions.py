"""Text, codes and blanks that stand for a value, and the questions that lead to them."""

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import statcmp
from statcmp import InputError, OpenQuestions, inspect
from statcmp.data.prepare import prepare
from statcmp.run.batch_file import load_batch

N = 300


def read(column, path=None, **options):
    """The predictor `x`, as `prepare` gives it from these cells, repeated to fill a table."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"age": rng.normal(60, 9, N), "x": np.resize(np.array(column, object), N)})
    table["ill"] = rng.integers(0, 2, N)
    if path:
        table.to_csv(path, index=False, sep=";", decimal=",")
    return prepare(path or table, target="ill", **options).X["x"][: len(column)]


@pytest.mark.parametrize(
    "substitutions",
    ["x: <0.01 = 0.005; >=50=75", ["x: <0,01=0,005", "x: >= 50 = 75"], {"x": {"<0.01": 0.005, ">=50": 75}}],
)
def test_a_detection_limit_gets_its_value(tmp_path, substitutions):
    cells = ["0,054", "<0,01", "< 0,01", ">=50", "1,5", None]
    found = read(cells, tmp_path / "a.csv", substitutions=substitutions)
    np.testing.assert_array_equal(found, [0.054, 0.005, 0.005, 75, 1.5, np.nan])


def test_a_detection_limit_is_asked_about_with_half_the_limit():
    with pytest.raises(OpenQuestions, match=r"'x: <0\.01 = 0\.005'"):
        read(["<0.01", *np.arange(2, 30) / 100])


def test_value_labels_give_levels_in_their_order_and_serve_as_codes():
    found = read([2, 1, 3, 9], substitutions="x: 3 = none; 1 = mild; 2 = bad", missing="x=9")
    assert found.cat.categories.tolist() == ["none", "mild", "bad"]
    assert found.cat.codes.tolist() == [2, 1, 0, -1]
    table = pd.DataFrame({"age": np.sqrt(np.arange(40)), "state": [1, 2] * 20})
    data = prepare(table, target="state", substitutions="state: 1 = relapse; 2 = well", positive=1)
    assert data.classes == ("well", "relapse")


def test_levels_alone_give_their_order():
    found = read(["high", "Low", "mid"], substitutions="x: Low; MID; high")
    assert found.cat.categories.tolist() == ["Low", "MID", "high"]


@pytest.mark.parametrize(
    "levels",
    [["<10", "10-20", ">20"], ["under 0.5", "0.5-1", "1-1,000", "≥1,000", "unknown"], ["0-4", "5-9", "10+"]],
)
def test_bands_are_in_order(levels):
    assert read(levels[::-1]).cat.categories.tolist() == levels


def test_a_swap_is_made_once_also_with_weights():
    table = pd.DataFrame({"x": [0, 1, 0, 1], "ill": [0, 0, 1, 1], "n": [9, 3, 2, 6]})
    analysis = statcmp.analyse_logistic(table, target="ill", weights="n", substitutions="x: 0 = 1; 1 = 0")
    assert analysis.cases.dataset.X["x"].tolist() == [1, 0, 1, 0]


def test_a_code_for_missing_is_not_blank_and_can_itself_be_replaced(tmp_path):
    table = pd.DataFrame({"x": np.resize([5, 20, np.nan, 97, 99], N), "age": np.sqrt(np.arange(N))})
    table["ill"] = np.arange(N) % 2
    pyreadstat.write_sav(table, tmp_path / "a.sav", missing_ranges={"x": [{"lo": 97, "hi": 99}]})
    table.to_csv(tmp_path / "a.csv", index=False, na_rep="NA")
    for name, missing in (("a.sav", None), ("a.csv", "x=97 thru 99")):
        data = prepare(tmp_path / name, target="ill", missing=missing, substitutions="x: blank = 0; 97 = 1")
        np.testing.assert_array_equal(data.X["x"][:5], [5, 20, 0, 1, np.nan])


@pytest.mark.parametrize(
    ("cells", "substitutions", "message"),
    [
        ([0, 1], "x: 1 = no; 2 = yes", "no label for the number in data row 1"),
        (["a", "b"], "x: c = d", "name none of its values"),
        ([0, 1], "x: 1 = no; 1 = yes", "two values"),
        ([0, 1], "y: 1 = 2", "Unknown column"),
        ([0, 1], "blank = 0", "a column's name"),
    ],
)
def test_substitutions_that_cannot_be_meant_are_refused(cells, substitutions, message):
    with pytest.raises(InputError, match=message):
        read(cells, substitutions=substitutions)


@pytest.mark.parametrize("options", [{}, {"predictors": ["age", "x"]}])
def test_a_tick_box_is_asked_about(options):
    with pytest.raises(OpenQuestions, match="'x: blank = no'"):
        read(["Fever", None], **options)
    assert read(["Fever", None], substitutions="x: blank = no", **options).tolist() == ["Fever", "no"]


def test_a_question_for_smokers_alone_is_asked_about_and_its_answer_reaches_new_patients():
    rng = np.random.default_rng(0)
    smoker = rng.random(N) < 0.4
    table = pd.DataFrame({"smoker": np.where(smoker, "yes", "no"), "age": rng.normal(60, 9, N)})
    table["daily"] = np.where(smoker, rng.integers(1, 40, N), np.nan)
    table["ill"] = rng.random(N) < 0.2 + table["daily"].fillna(0) / 60
    options = {"target": "ill", "models": ["logistic"], "test": "holdout", "n_jobs": 1}
    with pytest.raises(OpenQuestions, match=r"blank where 'smoker' is 'no'.*'daily: blank = 0'"):
        statcmp.compare(table, **options)
    declared = statcmp.compare(table, substitutions="daily: blank = 0", **options).refit("logistic")
    filled = statcmp.compare(table.fillna(0), **options).refit("logistic")
    np.testing.assert_allclose(declared.risk(table), filled.risk(table.fillna(0)))
    assert prepare(table, target="ill", substitutions="daily: blank = missing").X["daily"].hasnans


def test_rows_without_any_predictor_are_left_out_and_counted(cohort):
    table = cohort()
    table.loc[:59, ["age", "bmi", "sex"]] = np.nan
    data = prepare(table, target="ill")
    assert data.flow[1:] == (("Left out: no predictor", 60), ("Rows analysed", 240))
    assert data.rows[0] == 61 and "no_predictors" in [finding.code for finding in data.findings]


@pytest.mark.parametrize("code", ["8 thru hi", "8 THRU 9", "8 to highest", "8; 9"])
def test_ranges_for_missing_are_understood(code):
    codebook = pd.DataFrame({"column": ["x"], "missing": [code]})
    assert read([1, 2, 3, 8, 9], codebook=codebook).isna().tolist() == [0, 0, 0, 1, 1]


@pytest.mark.parametrize("code", ["8-9", "8 - 9", "08-Sep", ">7", "9 thru 8"])
def test_a_code_for_missing_that_can_match_nothing_is_refused(code):
    for options in (
        {"codebook": pd.DataFrame({"column": ["x"], "missing": [code]})},
        {"missing": f"x={code}"},
    ):
        with pytest.raises(InputError, match="matches no cell of 'x'"):
            read([1, 2, 3, 8, 9], **options)


def test_a_plausible_range_holds_for_the_first_table_too():
    with pytest.raises(OpenQuestions, match="outside 0 to 100 in 100 rows"):
        read([20.5, 31.5, 140], plausible="x: 0-100")
    with pytest.raises(InputError, match="no plausible range"):
        read(["a", "b"], plausible="x: 0 thru 1")


def test_declarations_survive_the_codebook(tmp_path):
    table = pd.DataFrame({"x": ["<=5", 7, None, 9] * 10, "z": [1, 2] * 20, "ill": [0, 0, 1, 1] * 10})
    options = {
        "substitutions": ["x: <=5 = 2.5; blank = 0", "z: 2 = a, b; 1 = c"],
        "plausible": "x: lo thru 10",
    }
    inspect(table, target="ill", **options).save(tmp_path / "book.csv")
    by_book = prepare(table, codebook=tmp_path / "book.csv")
    pd.testing.assert_frame_equal(by_book.X, prepare(table, target="ill", **options).X)
    assert by_book.codebook.plausible == {"x": (-np.inf, 10)}


@pytest.mark.parametrize("above", ["Codebook, with a row for each column\n\n", "sep=,\n", "Study,,,\n"])
def test_lines_above_a_codebooks_headings_are_passed_over(tmp_path, above):
    (tmp_path / "book.csv").write_text(f"{above}column,role,missing\nx,predictor,3\n")
    assert read([1, 2, 3], codebook=tmp_path / "book.csv").isna().tolist() == [0, 0, 1]


@pytest.mark.parametrize("text", ["", "\n", "\ufeff"])
def test_an_empty_codebook_is_named(tmp_path, text):
    (tmp_path / "book.csv").write_text(text, encoding="utf-8")
    with pytest.raises(InputError, match="codebook is empty"):
        read([1, 2], codebook=tmp_path / "book.csv")


LATER_EXPORTS = [
    lambda table: table.assign(sex=table["sex"].mask(table.index % 7 == 0, table["sex"].str.upper())),
    lambda table: table.assign(age=table["age"].mask(table.index % 20 == 0, 999)),
    lambda table: table.assign(bmi=table["bmi"].astype(object).mask(table.index % 20 == 0, "<15")),
    lambda table: table.assign(site=["north", "south"] * (len(table) // 2)),
    lambda table: table.assign(patient_id=table.index // 2),
    lambda table: table.assign(added=table.index % 3).drop(columns="bmi", errors="ignore"),
]


@settings(max_examples=25)
@given(st.sets(st.integers(0, len(LATER_EXPORTS) - 1)))
def test_an_unedited_codebook_changes_nothing_on_the_next_export(changes):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"age": rng.integers(30, 80, N), "bmi": rng.normal(26, 3, N), "site": "north"})
    table = table.assign(
        sex=rng.choice(["male", "female"], N), patient_id=range(N), ill=rng.integers(0, 2, N)
    )
    codebook = inspect(table, target="ill").columns
    for change in sorted(changes):
        table = LATER_EXPORTS[change](table)

    def outcome(**options):
        try:
            data = prepare(table, target="ill", **options)
        except OpenQuestions as error:
            return error.questions
        return data.X.to_csv(), data.y.tolist(), data.groups, data.findings

    assert outcome(codebook=codebook) == outcome()


def test_a_gap_does_not_make_a_labelled_stata_number_a_category(tmp_path):
    ages = pd.Series([*range(30, 91), None], dtype=object)
    table = pd.DataFrame({"age": ages.astype("Int16"), "ill": np.arange(len(ages)) % 2})
    table.to_stata(tmp_path / "a.dta", write_index=False, value_labels={"age": {90: "90 or older"}})
    assert statcmp.read_table(tmp_path / "a.dta")["age"].dtype == float


@pytest.mark.parametrize("pairs", ["blank = missing", "401.9 = 401"])
def test_categories_stay_as_written_beside_a_substitution(tmp_path, pairs):
    cells = ["250.1", "250.10", "010", "401.9"]
    assert read(cells, categorical="x", substitutions=f"x: {pairs}").tolist()[:3] == cells[:3]
    assert read(cells, categorical="x", substitutions="x: 250.1 = a").tolist() == ["a", *cells[1:]]


def test_one_text_may_name_several_columns_and_ranges():
    found = read([10, 40, 70.5], substitutions="age: 90 thru hi = 90; x: lo thru 39 = low; 40 thru hi = high")
    assert found.tolist() == ["low", "high", "high"]


@pytest.mark.parametrize(("pairs", "message"), [("1 = a, 50 = b", "semicolons"), (">40 = 40", "40 thru hi")])
def test_a_substitution_that_would_do_something_else_is_refused(pairs, message):
    with pytest.raises(InputError, match=message):
        read([1, 50], substitutions=f"x: {pairs}")


def test_a_batch_file_keeps_substitutions_as_typed(tmp_path):
    (tmp_path / "jobs.yml").write_text("substitutions: {x: {Yes: 1, 010: a, 2: no, blank: 0}}")
    pairs = {"Yes": "1", "010": "a", "2": "no", "blank": "0"}
    assert load_batch(tmp_path / "jobs.yml") == {"substitutions": {"x": pairs}}


def test_a_blank_with_a_value_makes_no_patient_of_an_empty_row(cohort):
    table = cohort().assign(fever=["x", None] * 150)
    table.loc[:59, ["age", "bmi", "sex", "fever"]] = np.nan
    options = {"target": "ill", "substitutions": "fever: blank = no"}
    assert len(prepare(table, **options).y) == 240
    assert len(prepare(table, predictors=["fever"], **options).y) == 300


def test_a_reference_alone_does_not_declare_the_type(cohort):
    codebook = inspect(cohort(), target="ill").columns.set_index("column")
    codebook.loc["sex", "reference"] = "male"
    later = cohort().assign(sex=["male", "MALE", "female"] * 100)
    assert prepare(later, codebook=codebook).X["sex"].nunique() == 2
