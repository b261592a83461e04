"""Running a notebook through papermill into a run's folder."""

import logging
import os
import sys
from collections.abc import Iterable, Mapping
from importlib import import_module
from pathlib import Path
from threading import Thread
from typing import Any

import nbformat
import papermill
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from nbclient.exceptions import DeadKernelError

from statcmp.errors import FitError, InputError, StatcmpError
from statcmp.report.pages import notebook_page
from statcmp.run.folders import FOLDER_VARIABLE, NOTEBOOK, PAGE, staged


class NotebookError(StatcmpError):
    """A cell raised an error that is not one of statcmp's own."""


def run_notebook(
    notebook: Path, parameters: Mapping[str, Any], folder: Path, inputs: Iterable[str] = ()
) -> None:
    """Execute and render a notebook; `folder` changes only if both succeed."""
    with staged(folder, inputs) as staging:
        execute_and_render(notebook, parameters, staging)


def execute_and_render(
    notebook: Path,
    parameters: Mapping[str, Any],
    folder: Path,
    *,
    cwd: Path | None = None,
    **environment: str,
) -> None:
    # nbconvert takes a second to import, which can pass while the kernel does its own imports.
    Thread(target=import_module, args=("nbconvert",), daemon=True).start()
    environment[FOLDER_VARIABLE] = str(folder.resolve())
    executed = execute(notebook, parameters, folder / NOTEBOOK, cwd=cwd, **environment)
    (folder / PAGE).write_text(notebook_page(executed), encoding="utf-8")


def execute(
    notebook: Path,
    parameters: Mapping[str, Any],
    output: Path,
    *,
    cwd: Path | None = None,
    **environment: str,
) -> Any:
    """Execute a notebook on this interpreter. It is written to `output` even if a cell fails."""

    class OwnKernel(AsyncKernelManager):
        def __init__(self, **options: Any) -> None:
            # With no folders to search, a stale kernelspec of the user's cannot win over this environment.
            own_spec = KernelSpecManager(kernel_dirs=[])
            super().__init__(**options, kernel_spec_manager=own_spec, transport_encryption="auto")

        async def start_kernel(self, **options: Any) -> None:  # type: ignore[override]
            await super().start_kernel(**options | {"env": os.environ | environment, "cwd": cwd})

        async def shutdown_kernel(self, now: bool = False, restart: bool = False) -> None:  # type: ignore[override]
            # Asked politely while busy, a kernel would print a traceback.
            await super().shutdown_kernel(now or isinstance(sys.exception(), KeyboardInterrupt), restart)

    logging.getLogger("papermill").setLevel(logging.ERROR)
    try:
        return papermill.execute_notebook(
            _literal(notebook),
            _literal(output),
            dict(parameters),
            kernel_name="python3",
            language="python",
            kernel_manager_class=OwnKernel,
            progress_bar=False,
            request_save_on_cell_execute=False,
            autosave_cell_every=0,
        )
    except papermill.PapermillExecutionError as error:
        message = " ".join(error.evalue.split())
        for own in (InputError, FitError):
            if error.ename == own.__name__:
                raise own(message) from None
        raise NotebookError(
            f"Cell {error.exec_count} of {notebook.name} raised {error.ename}: {message}"
        ) from None
    except DeadKernelError:
        raise NotebookError(
            f"The process running {notebook.name} died, perhaps for lack of memory."
        ) from None


def _literal(path: Path) -> str:
    """papermill passes paths through `str.format`."""
    return str(path.resolve()).replace("{", "{{").replace("}", "}}")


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
    page.parent.mkdir(parents=True, exist_ok=True)
    page.write_text(notebook_page(notebook), encoding="utf-8")
    return page
