import inspect
import re
import time

import nbformat
import pandas as pd
import papermill
import pytest

import statcmp
from statcmp.errors import InputError
from statcmp.report.validity import validity_report
from statcmp.report.writers.folders import read_results
from statcmp.run.execution import EXPLORING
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
    assert sources["parameters"] == declared.cell()
    assert list(papermill.inspect_notebook(str(notebook_path(name)))) == list(declared.in_cell())
    if set(declared.model_fields) - set(declared.in_cell()):
        assert sources["further-parameters"] == declared.table_of_others()


@pytest.mark.parametrize("name", COMMANDS)
def test_every_parameter_reaches_a_call_of_its_notebook(name):
    cells = nbformat.read(notebook_path(name), 4).cells
    always_run = [
        cell for cell in cells if cell.cell_type == "code" and EXPLORING not in cell.metadata.get("tags", [])
    ]
    source, declared = "\n".join(cell.source for cell in always_run), parameters_of(name)
    assert set(declared.shown) - {"data"} <= set(re.findall(r"(\w+)=\1\b", source))
    reached = {"scheduler", "second_sheet", *declared.in_cell()}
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


def test_a_keyword_wins_in_its_own_call_alone_and_without_a_kernel():
    run = Session("compare", {"folds": 3, "time": time})
    spelt_out = dict(folds=5, **run.others(statcmp.compare))
    left_out = dict(seed=1, **run.others(statcmp.compare))
    assert (spelt_out["folds"], left_out["folds"], "time" in left_out) == (5, 3, False)


def test_papermills_cell_adds_to_the_parameters_cell_and_replaces_none_of_it():
    history = [
        "",
        "# Parameters\nseed = 5  # Mine.\nfolds = 3",
        '# Parameters\nmodels = "tree,ridge"\nout = "a#b"',
    ]
    namespace = {"In": history, "seed": 5, "folds": 3, "models": "tree,ridge", "out": "a#b"}
    assert Session("compare", namespace).parameters.folds == 3
    assert (namespace["seed"], namespace["models"]) == (5, ["tree", "ridge"])


def test_a_parameters_cell_of_the_users_own_making_counts_under_papermill():
    namespace = {"In": ["", "folds = 3", "# Parameters\nseed = 5"], "folds": 3, "seed": 5}
    assert Session("compare", namespace).others(statcmp.compare)["folds"] == 3


def test_a_users_further_cell_of_settings_adds_to_the_parameters_cell():
    own = "# Parameters of our study\ntarget = 'y'  # Ours.\nfolds = 3"
    namespace = {"In": [COMPARE.cell() + "\nseed = 5", own], "seed": 5, "target": "y", "folds": 3}
    parameters = Session("compare", namespace).parameters
    assert (parameters.seed, parameters.target, parameters.folds) == (5, "y", 3)


def test_an_unused_variable_in_the_parameters_cell_is_told_where_it_belongs():
    with pytest.raises(InputError, match=r"Unknown parameter 'outcome'.* belongs in another cell"):
        Session("compare", {"In": ["# Parameters\noutcome = 'ill'"], "outcome": "ill"})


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


def test_only_the_newest_parameters_cell_is_checked_for_unknown_names():
    mistyped, corrected = "# Parameters\nsede = 7  # Mine.", "# Parameters\nseed = 7  # Mine."
    with pytest.raises(InputError, match="Did you mean 'seed'"):
        Session("summary", {"In": [corrected, mistyped], "sede": 7})
    assert (
        Session(
            "summary", {"In": [mistyped, corrected, "x = 1"], "sede": 7, "seed": 7, "x": 1}
        ).parameters.seed
        == 7
    )
    assert Session("summary", {"In": [mistyped], "sede": 7}, own=["sede"]).parameters.seed == 0
