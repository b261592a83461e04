import re
from pathlib import Path

import nbformat
import pytest

from statcmp.run.parameters import LESSONS, NOTEBOOKS
from statcmp.run.templates import notebook_path


@pytest.mark.parametrize("name", [*NOTEBOOKS, *LESSONS])
def test_a_notebook_is_stored_executed_and_without_paths(name):
    """nbval compares nothing in a cell that was never run."""
    notebook = nbformat.read(notebook_path(name), 4)
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert [cell.execution_count for cell in code] == list(range(1, len(code) + 1))
    unchecked = {cell.source for cell in code if "nbval-ignore-output" in cell.metadata.get("tags", [])}
    assert unchecked <= {'report["sensitivity"]'}
    text = re.sub(r"base64,[\w+/=]+", "", notebook_path(name).read_text(encoding="utf-8"))
    assert not re.search(r"[\s\"'](/\w+){2,}|[A-Z]:\\\\\w", text)


def test_nbval_fails_when_a_stored_number_changes(start, tmp_path):
    notebook = nbformat.read(notebook_path("predictions"), 4)
    [answer] = [cell.outputs[0].data for cell in notebook.cells if cell.source == "report"]
    answer["text/html"] = re.sub(r">0\.9(\d\d)", r">0.8\1", answer["text/html"], count=1)
    nbformat.write(notebook, tmp_path / "changed.ipynb")
    options = (
        "--nbval",
        "--nbval-current-env",
        "--nbval-sanitize-with",
        Path(__file__).parents[1] / "nbval.cfg",
    )
    printed = start("pytest", *options, "changed.ipynb", cwd=tmp_path).communicate()[0]
    assert re.search(r"\b1 failed, \d+ passed", printed)
