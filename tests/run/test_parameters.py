import nbformat
import pandas as pd
import papermill
import pytest

from statcmp.errors import InputError
from statcmp.run.parameters import NOTEBOOKS, parameters_of
from statcmp.run.session import Session
from statcmp.run.templates import notebook_path

COMPARE = parameters_of("compare")


@pytest.mark.parametrize("name", NOTEBOOKS)
def test_a_notebooks_parameters_cell_is_its_declaration(name):
    cells = nbformat.read(notebook_path(name), 4).cells
    assert [cell.source for cell in cells if "parameters" in cell.metadata.get("tags", [])] == [
        parameters_of(name).cell()
    ]
    assert set(papermill.inspect_notebook(str(notebook_path(name)))) == set(parameters_of(name).model_fields)


@pytest.mark.parametrize(
    "models", ["logistic,tree", "[logistic, tree]", '["logistic", "tree"]', ["logistic", "tree"]]
)
def test_a_list_may_be_written_in_any_usual_way(models):
    assert COMPARE.check({"models": models}).models == ["logistic", "tree"]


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
    mistyped, corrected = "# Parameters\nsede = 7", "# Parameters\nseed = 7"
    with pytest.raises(InputError, match="Did you mean 'seed'"):
        Session("summary", {"In": [corrected, mistyped], "sede": 7})
    assert (
        Session(
            "summary", {"In": [mistyped, corrected, "x = 1"], "sede": 7, "seed": 7, "x": 1}
        ).parameters.seed
        == 7
    )
    assert Session("summary", {"In": [mistyped], "sede": 7}, own=["sede"]).parameters.seed == 0
