import inspect
import re
import time

import nbformat
import pandas as pd
import papermill
import pytest

import statcmp
from statcmp.data.parameters import ReadingOptions
from statcmp.errors import InputError
from statcmp.report.validity import validity_report
from statcmp.report.writers.folders import read_results
from statcmp.run.execution import EXPLORE_TAG
from statcmp.run.parameters import COMMANDS, NOTEBOOKS, parameters_of
from statcmp.run.session import Session
from statcmp.run.templates import notebook_path
from statcmp.studies.validity import simulate

COMPARE = parameters_of("compare")


@pytest.mark.parametrize("name", NOTEBOOKS)
def test_a_notebooks_parameters_cell_is_its_declaration(name):
    cells = nbformat.read(notebook_path(name), 4).cells
    declared = parameters_of(name)
    sources = {tag: cell.source for cell in cells for tag in cell.metadata.get("tags", [])}
    assert sources["parameters"] == declared.parameters_cell()
    assert list(papermill.inspect_notebook(str(notebook_path(name)))) == list(declared.in_cell())
    if set(declared.model_fields) - set(declared.in_cell()):
        assert sources["further-parameters"] == declared.further_parameters_cell()


@pytest.mark.parametrize("name", COMMANDS)
def test_every_parameter_reaches_a_call_of_its_notebook(name):
    cells = nbformat.read(notebook_path(name), 4).cells
    always_run = [
        cell
        for cell in cells
        if cell.cell_type == "code" and EXPLORE_TAG not in cell.metadata.get("tags", [])
    ]
    source, declared = "\n".join(cell.source for cell in always_run), parameters_of(name)
    assert set(declared.shown) - {"data"} <= set(re.findall(r"(\w+)=\1\b", source))
    reached = {"scheduler", "second_sheet", *ReadingOptions.model_fields, *declared.in_cell()}
    if name == "scores":
        reached.add("seed")  # its tests draw nothing at random
    for function in re.findall(r"run\.others\(statcmp\.(\w+)\)", source):
        reached |= set(inspect.signature(getattr(statcmp, function)).parameters)
    if "network" in reached:
        reached |= set(statcmp.SPSSMLPClassifier().get_params())
    assert set(declared.model_fields) <= reached


def test_a_decimal_in_a_typed_list_is_a_name_or_a_number_as_its_parameter_is_declared():
    typed = {"exclude": "[1.10]", "thresholds": "[0.10]", "models": "{ridge: {alpha: 0.50, exclude: [2.10]}}"}
    checked = COMPARE.check(typed)
    assert (checked.exclude, checked.thresholds) == (["1.10"], [0.1])
    assert checked.models == [{"ridge": {"alpha": 0.5, "exclude": ["2.10"]}}]


def test_further_parameters_go_to_the_functions_that_take_them():
    run = Session("mlp", {"sheet": 2, "solver": "batch", "numeric": "a", "seed": 3, "momentum": 0.9})
    assert run.others(statcmp.read_table) == {"sheet": 2}
    assert run.others(statcmp.inspect) == {"numeric": ["a"]}
    assert run.others(statcmp.analyse_mlp) == {"numeric": ["a"], "solver": "batch", "dtype": "float64"}


def test_a_module_or_a_variable_of_ones_own_is_no_parameter():
    namespace = {"folds": 3, "time": time, "test": "held out", "seed": "sesame"}
    run = Session("compare", namespace, own=["test", "seed"])
    assert run.others(statcmp.compare) == {"folds": 3, "dtype": "float64"}
    assert namespace["seed"] == "sesame"


def test_the_variables_get_their_checked_values_and_further_ones_are_shown():
    namespace = {"data": __file__, "seed": "5", "folds": 3, "models": "tree,ridge", "n_jobs": -1}
    assert repr(Session("compare", namespace)) == "Further parameters: folds=3."
    assert (namespace["seed"], namespace["models"], namespace["metric"]) == (5, ["tree", "ridge"], None)


def test_read_takes_a_file_a_table_or_nothing(patients, tmp_path):
    patients(40).to_csv(tmp_path / "t.csv", index=False)
    run = Session("compare", {"footer": 2})
    assert [len(run.read(data)) for data in (tmp_path / "t.csv", patients(30), None)] == [38, 30, 569]
    assert len(run.read(tmp_path / "t.csv", footer=5)) == 35


@pytest.mark.parametrize(
    "models", ["logistic,tree", "[logistic, tree]", '["logistic", "tree"]', ["logistic", "tree"]]
)
def test_a_list_may_be_written_in_any_usual_way(models):
    assert COMPARE.check({"models": models}).models == ["logistic", "tree"]


def test_a_study_is_saved_under_the_settings_of_its_call(tmp_path):
    report = validity_report(simulate(3, scenarios=["small"], seed=7, n_jobs=1, progress=False))
    Session("validity", {"tables": 6, "out": tmp_path}).save(report)
    settings = read_results(tmp_path)["settings"]
    assert (settings["tables"], settings["scenarios"], settings["seed"]) == (3, ["small"], 7)


def test_the_word_false_is_false():
    assert COMPARE.check({"repair": "false"}).repair is False


def test_a_column_with_a_comma_in_its_name_is_not_split(patients, tmp_path):
    patients().rename(columns={"weight": "weight, kg"}).to_csv(tmp_path / "t.csv", index=False)
    run = Session("compare", {"data": tmp_path / "t.csv", "target": "ill", "exclude": "weight, kg"})
    assert run.roles["exclude"] == ["weight, kg"]


def test_a_second_file_keeps_its_last_rows_and_has_a_sheet_of_its_own(patients, tmp_path):
    with pd.ExcelWriter(tmp_path / "t.xlsx") as workbook:
        for seed, sheet in enumerate(("first", "second")):
            patients(40, seed).to_excel(workbook, sheet_name=sheet, index=False)
    files = dict.fromkeys(("data", "external"), tmp_path / "t.xlsx")
    run = Session(
        "compare", files | {"target": "ill", "sheet": "first", "second_sheet": "second", "footer": 2}
    )
    assert len(run.table) == 38
    assert run.options["external"]["glucose"].tolist() == pytest.approx(patients(40, 1)["glucose"].tolist())


def test_a_second_files_error_names_its_own_options(patients, tmp_path):
    patients(40).to_excel(tmp_path / "t.xlsx", index=False)
    patients(40).to_csv(tmp_path / "t.csv", index=False)
    run = Session("compare", {"data": tmp_path / "t.xlsx", "external": tmp_path / "t.csv", "second_sheet": 2})
    with pytest.raises(InputError, match=r"In `external`: .*`second_sheet`"):
        run.others(statcmp.compare)


@pytest.mark.parametrize(
    ("typed", "meant"), [("sede", "seed"), ("Folds", "folds"), ("treshold", "threshold")]
)
def test_a_misspelt_parameter_is_refused_unless_it_is_ones_own(typed, meant):
    with pytest.raises(InputError, match=f"Did you mean '{meant}'"):
        Session("compare", {typed: 7})
    assert Session("compare", {typed: 7}, own=[typed]).parameters.seed == 0


def test_a_later_variable_named_like_a_parameter_only_gets_a_warning():
    namespace = {"study": "trial", "Out": {}}
    namespace["run"] = Session("compare", namespace)
    with pytest.warns(UserWarning, match="Did you mean 'folds'"):
        assert Session("compare", namespace | {"fold": 3}).parameters.folds is None


@pytest.mark.parametrize("name", NOTEBOOKS)
def test_the_cell_that_saves_also_checks_the_parameters_and_runs_the_analysis(name):
    cells = [cell.source for cell in nbformat.read(notebook_path(name), 4).cells if cell.cell_type == "code"]
    [saving] = [cell for cell in cells if "run.save(" in cell]
    assert saving.startswith(f'run = Session("{name}", globals())')
    assert "\nreport = " in saving
    assert ("table = run.read(data)" in saving) == (name in COMMANDS)
