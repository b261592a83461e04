import nbformat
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
