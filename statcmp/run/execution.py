"""Running a notebook through papermill into a run's folder."""

import logging
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from statcmp.errors import FitError, InputError, StatcmpError
from statcmp.report.writers.folders import FOLDER_VARIABLE, NOTEBOOK, PAGE, staged_apart
from statcmp.run.kernel import Kernel, running_kernel
from statcmp.run.templates import shipped

OWN_ERRORS = {"InputError": InputError, "OpenQuestions": InputError, "FitError": FitError}
EXPLORING = "explore"  # tags the cells that show a part of the report, or lead up to it
NEVER_RUN = "skip-execution"  # nbclient's own tag
WARM_UP = (
    "from statcmp.evaluation.engine.process_settings import collect_garbage_seldom, keep_freed_memory; "
    "collect_garbage_seldom(); keep_freed_memory(); import statcmp.run.session, statcmp.data.reading"
)


class NotebookError(StatcmpError):
    """A cell raised an error that is not one of statcmp's own."""


def run_notebook(
    notebook: Path, parameters: Mapping[str, Any], folder: Path, inputs: Iterable[str] = ()
) -> None:
    """Execute and render one of statcmp's notebooks; `folder` changes only if both succeed."""
    with staged_apart(folder, inputs, analysis=notebook.stem) as staging:
        execute_and_render(notebook, parameters, staging, first=WARM_UP)


def execute_and_render(
    notebook: Path,
    parameters: Mapping[str, Any],
    folder: Path,
    *,
    cwd: Path | None = None,
    environment: Mapping[str, str] | None = None,
    first: str = "",
) -> None:
    # In a user's copy, a later cell may build on any earlier one.
    skipping = EXPLORING if notebook == shipped(notebook.name) else NEVER_RUN
    # The kernel starts first, so that its imports and this process's take place side by side.
    with running_kernel(
        cwd, {**(environment or {}), FOLDER_VARIABLE: str(folder.resolve())}, first
    ) as kernel:
        executed = execute(kernel, notebook, parameters, folder / NOTEBOOK, skipping)
        kernel.end()
        from statcmp.report.writers.html import notebook_page

        (folder / PAGE).write_text(notebook_page(executed), encoding="utf-8")


def execute(
    kernel: Kernel, notebook: Path, parameters: Mapping[str, Any], output: Path, skipping: str = NEVER_RUN
) -> Any:
    """Execute a notebook but for its cells tagged `skipping`. It is written to `output` even if one fails."""
    import papermill
    from nbclient.exceptions import DeadKernelError

    logging.getLogger("papermill").setLevel(logging.ERROR)
    try:
        return papermill.execute_notebook(
            _literal(notebook),
            _literal(output),
            dict(parameters),
            kernel_name="python3",
            language="python",
            km=kernel,
            skip_cells_with_tag=skipping,
            progress_bar=False,
            request_save_on_cell_execute=False,
            autosave_cell_every=0,
        )
    except papermill.PapermillExecutionError as error:
        # Only the name of an error's class comes back from the kernel.
        if own := OWN_ERRORS.get(error.ename):
            raise own(error.evalue) from None
        message = " ".join(error.evalue.split())
        raise NotebookError(
            f"Cell {error.exec_count} of {notebook.name} raised {error.ename}: {message}"
        ) from None
    except DeadKernelError:
        raise NotebookError(
            f"The process running {notebook.name} died, perhaps for lack of memory."
        ) from None
    except RuntimeError as error:
        if not str(error).startswith(("Kernel died", "Kernel didn't respond")):
            raise
        raise NotebookError(
            f"The process for {notebook.name} could not start, perhaps for lack of memory or of room in the "
            "temporary folder."
        ) from None


def _literal(path: Path) -> str:
    """papermill passes paths through `str.format`."""
    return str(path.resolve()).replace("{", "{{").replace("}", "}}")
