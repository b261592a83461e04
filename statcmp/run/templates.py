"""Notebooks as files: those that ship with statcmp, `statcmp init`, and `statcmp render`."""

import shutil
from pathlib import Path
from typing import Any

import nbformat

from statcmp.errors import InputError
from statcmp.report.writers.html import notebook_page
from statcmp.run.parameters import LESSONS, NOTEBOOKS

_PACKAGE = Path(__file__).parents[1]
EXAMPLE_JOBS = "jobs.yml"


def shipped(name: str) -> Path:
    """Find a file of the notebooks' folder: inside the package in a wheel, beside it in a checkout."""
    inside = _PACKAGE / "notebooks"
    return (inside if inside.is_dir() else _PACKAGE.parent / "notebooks") / name


def notebook_path(notebook: str) -> Path:
    return shipped(f"{notebook}.ipynb")


def init_folder(folder: Path) -> list[str]:
    """Copy the notebooks and an example batch file. Return the names of files that were kept."""
    sources = [*map(notebook_path, (*NOTEBOOKS, *LESSONS)), shipped(EXAMPLE_JOBS)]
    kept = [source.name for source in sources if (folder / source.name).exists()]
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for source in sources:
            if source.name not in kept:
                shutil.copyfile(source, folder / source.name)
    except OSError as error:
        raise InputError(f"Cannot write to {str(folder)!r}: {error.strerror}.") from None
    return kept


def read_notebook(path: Path) -> Any:
    try:
        return nbformat.read(path, as_version=4)
    except (OSError, ValueError, AttributeError, nbformat.ValidationError) as error:
        reason = getattr(error, "strerror", None) or "it is not a Jupyter notebook"
        raise InputError(f"Cannot read {str(path)!r}: {reason}.") from None


def render_notebook(path: Path, out: Path | None = None) -> Path:
    """Write an executed notebook as a page, beside it unless `out` says where."""
    notebook = read_notebook(path)
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    if not outputs and any(cell.cell_type == "code" for cell in notebook.cells):
        raise InputError(f"{str(path)!r} has no outputs. Run all its cells and save it first.")
    if failed := next((output for output in outputs if output.output_type == "error"), None):
        raise InputError(f"{str(path)!r} stopped at an error, so its report is incomplete: {failed.ename}.")
    page = path.with_suffix(".html") if out is None else out
    if page.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"`--out` must name an .html file, not {str(page)!r}.")
    if out is None and page.exists() and b'<main class="statcmp">' not in page.read_bytes():
        raise InputError(
            f"{str(page)!r} is not a statcmp report and would be lost. Name a file with `--out`."
        )
    try:
        page.parent.mkdir(parents=True, exist_ok=True)
        page.write_text(notebook_page(notebook), encoding="utf-8")
    except OSError as error:
        raise InputError(f"Cannot write {str(page)!r}: {error.strerror}.") from None
    return page
