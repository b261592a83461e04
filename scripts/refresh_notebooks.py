"""Rewrite the notebooks' lists of parameters from their declarations, and store them executed.

Usage: python scripts/refresh_notebooks.py [NAME ...]
"""

import sys

import nbformat

from statcmp.run.execution import execute, running_kernel
from statcmp.run.parameters import LESSONS, NOTEBOOKS, parameters_of
from statcmp.run.templates import notebook_path, read_notebook

METADATA = {"kernelspec": {"display_name": "Python 3", "language": "python", "name": "python3"}}


def refresh(name: str) -> None:
    path = notebook_path(name)
    notebook = read_notebook(path)
    for cell in notebook.cells:
        tags = cell.metadata.get("tags", [])
        if "parameters" in tags:
            cell.source = parameters_of(name).parameters_cell()
        if "further-parameters" in tags:
            cell.source = parameters_of(name).further_parameters_cell()
    nbformat.write(notebook, path)
    scratch = path.with_suffix(".tmp.ipynb")
    try:
        with running_kernel(path.parent, {}) as kernel:
            notebook = execute(kernel, path, {}, scratch)
    finally:
        scratch.unlink(missing_ok=True)
    # papermill's metadata holds paths and timings.
    notebook.metadata = METADATA | {"language_info": {"name": "python"}}
    for position, cell in enumerate(notebook.cells):
        cell.metadata = {"tags": cell.metadata.tags} if cell.metadata.get("tags") else {}
        cell.id = f"cell-{position}"
        if cell.cell_type == "code":  # whether a notice of loading came and went depends on timing
            cell.outputs = [output for output in cell.outputs if output.get("data") != {}]
    nbformat.write(nbformat.from_dict(notebook), path)


if __name__ == "__main__":
    for name in sys.argv[1:] or (*NOTEBOOKS, *LESSONS):
        refresh(name)
