"""Running a notebook through papermill into a run's folder."""

import logging
import os
import signal
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from jupyter_client.asynchronous import AsyncKernelClient
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import KernelManager
lazy import papermill
lazy from nbclient.exceptions import DeadKernelError

from statcmp.errors import FitError, InputError, StatcmpError
from statcmp.report.writers.folders import FOLDER_VARIABLE, NOTEBOOK, PAGE, staged_apart
from statcmp.run.templates import shipped
lazy from statcmp.report.writers.html import notebook_page

EXPLORE_TAG = "explore"  # tags the cells that show a part of the report, or lead up to it
NEVER_RUN = "skip-execution"  # nbclient's own tag
# The kernel runs this while the command prepares the notebook.
WARM_UP = (
    "from statcmp.evaluation.engine.process_settings import collect_garbage_seldom, keep_freed_memory; "
    "collect_garbage_seldom(); keep_freed_memory(); import statcmp.run.session, statcmp.data.reading"
)


class Kernel(KernelManager):
    """A kernel in this interpreter's environment, which keeps its clients so that they can be closed."""

    def __init__(self) -> None:
        super().__init__(
            # With no folders to search, a stale kernelspec of the user's cannot win over this environment.
            kernel_spec_manager=KernelSpecManager(kernel_dirs=[]),
            kernel_name="python3",
            transport_encryption="auto",
            client_factory=AsyncKernelClient,
        )
        self.clients: list[Any] = []
        self.is_ending = False

    def client(self, **options: Any) -> Any:
        # papermill leaves its client open on a kernel that it did not start.
        self.clients.append(super().client(**options))
        return self.clients[-1]

    def end(self) -> None:
        """Ask the kernel to exit, without waiting until it has."""
        if self.is_ending:
            return
        self.is_ending = True
        if not self.is_alive():
            return
        if self.clients:
            # On a shutdown request, ipykernel 7 often hangs until it is killed.
            self.clients[-1].execute("get_ipython().ask_exit()", silent=True)
        else:
            self.request_shutdown()


@contextmanager
def running_kernel(
    cwd: Path | None, environment: Mapping[str, str], startup_code: str = ""
) -> Iterator[Kernel]:
    """Start a kernel, which runs `startup_code` while the caller prepares its notebook."""
    kernel = Kernel()
    # An empty profile, since the user's own may display every assignment, or change figures and numbers.
    profile = TemporaryDirectory(prefix="statcmp-ipython-", ignore_cleanup_errors=True)
    arguments = ["--HistoryManager.enabled=False", f"--ipython-dir={profile.name}"]
    if startup_code:
        arguments.append(f"--IPKernelApp.exec_lines={startup_code}")
    kernel.start_kernel(cwd=cwd, env=os.environ | dict(environment), extra_arguments=arguments)
    try:
        yield kernel
    except KeyboardInterrupt:
        # Asked to stop while busy, a kernel would print a traceback.
        kernel.signal_kernel(signal.SIGTERM)
        kernel.is_ending = True
        raise
    finally:
        kernel.end()
        kernel.finish_shutdown(pollinterval=0.01)
        for client in kernel.clients:
            client.stop_channels()
            client.context.destroy(linger=0)
        kernel.cleanup_resources()
        profile.cleanup()


class NotebookError(StatcmpError):
    """A cell raised an error that is not one of statcmp's own."""


def run_notebook(
    notebook: Path, parameters: Mapping[str, Any], folder: Path, inputs: Iterable[str] = ()
) -> None:
    """Execute and render one of statcmp's notebooks; `folder` changes only if both succeed."""
    with staged_apart(folder, inputs, analysis=notebook.stem) as staging:
        execute_and_render(notebook, parameters, staging, startup_code=WARM_UP)


def execute_and_render(
    notebook: Path,
    parameters: Mapping[str, Any],
    folder: Path,
    *,
    cwd: Path | None = None,
    environment: Mapping[str, str] | None = None,
    startup_code: str = "",
) -> None:
    """Execute a notebook, whose report goes to `folder`, and write it there as a notebook and a page."""
    # The shipped notebook skips its exploring cells. A user's copy runs them: later cells may need them.
    skip_tag = EXPLORE_TAG if notebook == shipped(notebook.name) else NEVER_RUN
    # The kernel starts first, so that its imports and this process's take place side by side.
    with running_kernel(
        cwd, {**(environment or {}), FOLDER_VARIABLE: str(folder.resolve())}, startup_code
    ) as kernel:
        executed = execute(kernel, notebook, parameters, folder / NOTEBOOK, skip_tag)
        # The kernel exits while nbconvert, which is slow to import, loads and renders the page.
        kernel.end()
        (folder / PAGE).write_text(notebook_page(executed), encoding="utf-8")


def execute(
    kernel: Kernel, notebook: Path, parameters: Mapping[str, Any], output: Path, skip_tag: str = NEVER_RUN
) -> Any:
    """Execute a notebook, except the cells with this tag. It is written to `output` even if one fails."""
    logging.getLogger("papermill").setLevel(logging.ERROR)
    try:
        return papermill.execute_notebook(
            _escape_braces(notebook),
            _escape_braces(output),
            dict(parameters),
            kernel_name="python3",
            language="python",
            km=kernel,
            skip_cells_with_tag=skip_tag,
            progress_bar=False,
            request_save_on_cell_execute=False,
            autosave_cell_every=0,
        )
    except papermill.PapermillExecutionError as error:
        # An error's class does not come back from the kernel, but only statcmp's have no traceback.
        if error.traceback == [f"{error.ename}: {error.evalue}"]:
            raise (FitError if error.ename == FitError.__name__ else InputError)(error.evalue) from None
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


def _escape_braces(path: Path) -> str:
    """Protect a path from papermill, which passes it through `str.format`."""
    return str(path.resolve()).replace("{", "{{").replace("}", "}}")
