"""Writing a codebook, editing it as a spreadsheet would, and analysing with it."""

import csv
import io
import re
import shlex

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import statcmp
from statcmp import InputError
from statcmp.data.codebook import read_codebook
from statcmp.data.inspection import inspect
from statcmp.data.names import tidy_name
from statcmp.data.prepare import prepare
from statcmp.data.roles.questions import OpenQuestions
from statcmp.run.cli import main

ROW = np.arange(300)
ANSWERS = {
    "horse_id": {"role": "groups"},
    "drinks": {"missing": "98; 99", "label": "Drinks, all kinds", "unit": "µg; weekly"},
    "ill": {"role": "outcome", "reference": "well"},
    "sex": {"reference": "Male"},
}


@pytest.fixture
def doubtful(cohort):
    return cohort().assign(horse_id=ROW // 4, drinks=[0, 1, 2, 3, 98, 99] * 50, ill=["well", "sick"] * 150)


def edited(columns, edits):
    columns = columns.set_index("column")
    for name, cells in edits.items():
        columns.loc[name, list(cells)] = list(cells.values())
    return columns.reset_index()


def book(**rows):
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("column")


def through_spreadsheet(path, expects, encoding):
    """Opened and saved by a spreadsheet that expects this separator, and pads rows to one width."""
    rows = list(csv.reader(io.StringIO(path.read_text("utf-8-sig")), delimiter=expects))
    text, width = io.StringIO(), max(map(len, rows))
    csv.writer(text, delimiter=expects).writerows(row + [""] * (width - len(row)) for row in rows)
    path.write_bytes(text.getvalue().encode(encoding))


@pytest.mark.parametrize(
    "roles", [{}, {"target": "ill"}, {"groups": "none"}, {"exclude": ["subject", "bmi"]}]
)
def test_an_unedited_codebook_changes_nothing(cohort, tmp_path, roles):
    table = cohort().assign(
        subject=ROW // 2,
        smoker=["Yes", "yes", "No"] * 100,
        seen=pd.date_range("2020-01-01", periods=300),
        note=[f"seen {row} times before" for row in ROW],
        country="BD",
    )
    inspect(table, **roles).save(tmp_path / "codebook.csv")
    plain = prepare(table, **{"target": "ill"} | roles)
    booked = prepare(table, target="ill", codebook=tmp_path / "codebook.csv")
    pd.testing.assert_frame_equal(booked.X, plain.X)
    assert (booked.groups, booked.classes) == (plain.groups, plain.classes)


@pytest.mark.parametrize("target", [None, "ill"])
def test_an_unedited_codebook_answers_no_question(doubtful, target):
    doubtful.loc[0, "ill"] = "sik"
    with pytest.raises(OpenQuestions) as raised:
        prepare(doubtful, target="ill", codebook=inspect(doubtful, target=target).columns)
    assert [question.column for question in raised.value.questions] == ["ill", "ill", "horse_id", "drinks"]


def test_an_identifier_that_repeats_in_a_later_export_is_grouped_by(cohort):
    columns = inspect(cohort().assign(patient_id=ROW)).columns
    assert (
        prepare(cohort().assign(patient_id=ROW // 2), target="ill", codebook=columns).groups == "patient_id"
    )


@pytest.mark.parametrize("encoding", ["utf-8-sig", "cp1252", "utf-16"])
@pytest.mark.parametrize(("written", "expects"), [",,", ";;", ",;", ";,"])
def test_answers_survive_a_spreadsheet_of_any_locale(doubtful, tmp_path, written, expects, encoding):
    path, inspection = tmp_path / "codebook.csv", inspect(doubtful)
    edited(inspection.columns, ANSWERS).to_csv(path, sep=written, index=False, encoding="utf-8-sig")
    through_spreadsheet(path, expects, encoding)
    data = prepare(doubtful, codebook=path)
    assert (data.classes, data.groups, data.X["drinks"].max()) == (("well", "sick"), "horse_id", 3)
    assert data.label("drinks") == "Drinks, all kinds (µg; weekly)"
    assert data.codebook.reference_levels == {"sex": "male"}


def test_a_codebook_may_be_saved_as_a_workbook(doubtful, tmp_path):
    edited(inspect(doubtful).columns, ANSWERS).to_excel(tmp_path / "codebook.xlsx", index=False)
    assert prepare(doubtful, codebook=tmp_path / "codebook.xlsx").X["drinks"].max() == 3


def test_names_that_a_spreadsheet_would_convert_or_run_are_guarded(tmp_path):
    names = ["007", "1-2", "SEPT2", "TRUE", "=HYPERLINK(A1)", "-x", "@home", "'quoted", "1E5"]
    table = pd.DataFrame({name: [1.5, 2.5, 4.0] for name in [*names, "NA"]})
    inspect(table, groups="none").save(tmp_path / "codebook.csv")
    cells = pd.read_csv(tmp_path / "codebook.csv", keep_default_na=False)["column"].tolist()
    assert cells == [*(f"'{name}" for name in names), "NA"]
    assert list(read_codebook(tmp_path / "codebook.csv", table).roles) == list(table)


@given(label=st.text(st.characters(categories=["L", "N", "P", "S", "Zs"]), min_size=1).filter(str.strip))
def test_any_label_comes_back_as_it_was(tmp_path_factory, label):
    table, path = pd.DataFrame({"x": [1.5, 2.5]}), tmp_path_factory.mktemp("book") / "codebook.csv"
    inspect(table, codebook=book(x={"label": f"'{label}"})).save(path)
    assert read_codebook(path, table).labels == {"x": tidy_name(label)}


@pytest.mark.parametrize(
    ("column", "cell", "codes"),
    [
        ([1, 98], "98,99", ["98", "99"]),
        ([1, 98], "-9 -8", ["-9", "-8"]),
        ([1.5, 99.9], "99,9", ["99,9"]),
        ([1.5, 99.9], "99.9, 999", ["99.9", "999"]),
        (["a", "b"], "not done; no, never", ["not done", "no, never"]),
    ],
)
def test_missing_codes_are_read_as_people_type_them(column, cell, codes):
    assert read_codebook(book(x={"missing": cell}), pd.DataFrame({"x": column})).missing == {"x": codes}


def test_a_parameter_counts_before_the_codebook(doubtful):
    columns = edited(inspect(doubtful).columns, ANSWERS | {"bmi": {"role": "excluded"}})
    data = prepare(doubtful, codebook=columns, target="sex", groups="none", numeric="bmi", categorical="age")
    assert (data.target, data.groups, list(data.X)) == ("sex", None, ["age", "bmi", "drinks"])
    assert data.X["age"].dtype == "category"


def test_excluding_a_column_in_the_codebook_says_that_it_is_no_group(cohort):
    table = cohort().assign(horse_id=ROW // 4)
    assert prepare(table, target="ill", codebook=book(horse_id={"role": "excluded"})).clusters is None


def test_no_two_columns_share_a_label(cohort):
    same = {"label": "Baseline"}
    data = prepare(cohort(), target="ill", codebook=book(age=same, bmi=same, sex={"unit": "at birth"}))
    assert list(map(data.label, data.table)) == ["Baseline [age]", "Baseline [bmi]", "sex (at birth)", "ill"]


@pytest.mark.parametrize(
    ("codebook", "message"),
    [
        (book(agee={"role": "excluded"}), "Did you mean 'age'"),
        (book(age={"role": "predicter"}), "Did you mean 'predictor'"),
        (book(age={"role": "predictor:stem"}), "role of 'age'"),
        (book(age={"type": "scale"}), "type of 'age'"),
        (book(age={"refrence": "1"}), "Did you mean 'reference'"),
        (book(age={"reference": "40"}), "Set its type to categorical"),
        (book(sex={"reference": "other"}), "reference of 'sex'"),
        (book(age={"role": "groups"}, bmi={"role": "groups"}), "Choose one"),
        (pd.DataFrame({"column": ["age", "Age"]}), "two rows"),
        (pd.DataFrame({"name": ["age"]}), "no heading 'column'"),
        (book(age={"unit": "mg", "Unit": "g"}), "two headings for 'unit'"),
        (book(age={"missing codes": "9", "missing count": "3"}), "two headings for 'missing'"),
        ("absent.csv", "existing file"),
    ],
)
def test_a_faulty_codebook_gets_one_line(cohort, codebook, message):
    with pytest.raises(InputError, match=message):
        prepare(cohort(), target="ill", codebook=codebook)


def test_the_command_shows_the_table_and_never_overwrites_edits(doubtful, tmp_path, capsys):
    data, out = tmp_path / "data.csv", tmp_path / "codebook.csv"
    doubtful.assign(name=[f"PRIVATE{row}" for row in ROW], ward=["PRIVATE", *["north"] * 299]).to_csv(
        data, index=False
    )
    command = ["inspect", str(data), "--out", str(out)]
    assert main(command) == main(command) == 0
    shown = capsys.readouterr().out
    assert "'drinks=98'" in shown and "PRIVATE" not in shown + out.read_text()
    out.write_text(edits := out.read_text().replace("age,predictor,numeric,", "age,predictor,numeric,Age"))
    assert (main(command), out.read_text()) == (2, edits)
    assert main(["inspect", str(data), "--codebook", str(out), "--out", str(tmp_path / "next.csv")]) == 0
    assert "age,predictor,numeric,Age" in (tmp_path / "next.csv").read_text()
    assert (main([*command, "--force"]), "Age" in out.read_text()) == (0, False)
    assert main(["inspect", str(data), "--out", str(data), "--force"]) == 2


def test_a_codebook_still_serves_when_columns_have_been_dropped(cohort):
    codebook = inspect(cohort(), target="ill").columns
    assert list(prepare(cohort().drop(columns="bmi"), codebook=codebook).X) == ["age", "sex"]


def test_a_declared_identifier_that_repeats_in_a_later_export_is_asked_about(cohort):
    codebook = inspect(cohort().assign(form=ROW), target="ill").columns.drop(columns="inferred")
    with pytest.raises(OpenQuestions, match="`groups` to 'form'"):
        prepare(cohort().assign(form=ROW % 290), codebook=codebook)


def test_making_a_column_the_outcome_does_not_vouch_for_its_stray_labels(cohort):
    table = cohort().assign(ill=["no", "yes"] * 149 + ["no", "ye"])
    columns = edited(inspect(table).columns, {"ill": {"role": "outcome"}})
    with pytest.raises(OpenQuestions, match="'ye'"):
        prepare(table, codebook=columns, positive="yes")


@pytest.mark.parametrize("roles", [{}, {"groups": "who"}, {"groups": "name"}])
def test_an_inspection_quotes_no_name_or_number_of_a_patient(cohort, roles):
    table = cohort().assign(who=[f"SECRET{n}" for n in ROW // 5], name=[f"SECRET {n}" for n in ROW // 5])
    table.insert(0, "V1", 739_000 + np.random.default_rng(0).choice(99_999, 300, replace=False))
    inspection = inspect(table, **roles)
    assert "SECRET" not in repr(inspection) and str(table["V1"].min()) not in repr(inspection)
    assert "female | male" in repr(inspection)


def test_the_command_answers_with_flags_that_can_be_pasted(doubtful, tmp_path, capsys):
    doubtful.to_csv(path := str(tmp_path / "study.csv"), index=False)
    main(["inspect", path, "--target", "ill"])
    asked = capsys.readouterr().out
    pasted = re.search(r"--missing as (.*?')\. ", asked)[1]
    assert "--groups to 'horse_id'" in asked and "--positive" in asked
    main(
        [
            "inspect",
            path,
            *shlex.split(f"--target ill --positive sick --groups 'horse_id' --missing {pasted}"),
        ]
    )
    assert "No questions." in capsys.readouterr().out


@pytest.mark.parametrize("read", [lambda path: path, statcmp.read_table])
def test_not_even_force_writes_the_codebook_over_its_table(cohort, tmp_path, read):
    cohort().to_csv(path := tmp_path / "data.csv", index=False)
    before = path.read_bytes()
    with pytest.raises(InputError, match="is the table itself"):
        statcmp.inspect(read(path)).save(path, force=True)
    assert path.read_bytes() == before


def test_an_extra_column_never_overrides_a_standard_heading(cohort):
    cells = {"missing": "999", "missing count": "3", "unit price": "4", "unit": "mg", "label text": "Age"}
    read = read_codebook(book(age=cells), cohort())
    assert (read.missing, read.units, read.labels) == ({"age": ["999"]}, {"age": "mg"}, {"age": "Age"})
