"""Rewrite the notebooks' parameters cells from their declarations, and store them executed.

Usage: python scripts/refresh_notebooks.py [NAME ...]
"""

import sys

import nbformat

from statcmp.run.execution import execute
from statcmp.run.kernel import running_kernel
from statcmp.run.parameters import NOTEBOOKS, parameters_of
from statcmp.run.rendering import read_notebook
from statcmp.run.templates import notebook_path

METADATA = {"kernelspec": {"display_name": "Python 3", "language": "python", "name": "python3"}}


def refresh(name: str) -> None:
    path = notebook_path(name)
    notebook = read_notebook(path)
    for cell in notebook.cells:
        if "parameters" in cell.metadata.get("tags", []):
            cell.source = parameters_of(name).cell()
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
    nbformat.write(nbformat.from_dict(notebook), path)


if __name__ == "__main__":
    for name in sys.argv[1:] or NOTEBOOKS:
        refresh(name)
