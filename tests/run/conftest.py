import os
import subprocess
import sys
import time
from dataclasses import dataclass, field

import nbformat
import pytest

from statcmp.run.execution import running_kernel


@pytest.fixture(scope="session")
def start():
    """Starts a Python module, such as statcmp or papermill, as a user's shell would."""

    def start(module, *arguments, cwd=None, **environment):
        command = [sys.executable, "-m", module, *map(str, arguments)]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "encoding": "utf-8"}
        return subprocess.Popen(command, cwd=cwd, env=os.environ | environment, **pipes)

    return start


@pytest.fixture(scope="session")
def wait_until():
    def wait_until(condition, seconds=120):
        deadline = time.monotonic() + seconds
        while not condition():
            assert time.monotonic() < deadline, "gave up waiting"
            time.sleep(0.05)

    return wait_until


@pytest.fixture(scope="session")
def write_notebook():
    """Writes a user's own notebook: a parameters cell, then more code cells."""

    def write_notebook(path, parameters, *cells):
        first = nbformat.v4.new_code_cell(parameters, metadata={"tags": ["parameters"]})
        nbformat.write(nbformat.v4.new_notebook(cells=[first, *map(nbformat.v4.new_code_cell, cells)]), path)
        return path

    return write_notebook


@pytest.fixture(scope="session")
def snapshot():
    return lambda folder: {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@dataclass
class Ran:
    shown: list[str] = field(default_factory=list)  # each display's text, at each update
    printed: str = ""  # to either stream
    error: str = ""


class Lab:
    """Runs cells in a kernel one at a time, as a user of JupyterLab does."""

    def __init__(self, kernel):
        self.kernel = kernel
        self.client = kernel.blocking_client()
        self.client.start_channels()
        self.client.wait_for_ready(120)

    def run(self, source, stop_at=None):
        """Presses Stop when the cell first shows the text `stop_at`."""
        ran = Ran()

        def receive(message):
            content = message["content"]
            if message["msg_type"] == "error":
                ran.error = f"{content['ename']}: {content['evalue']}"
            elif message["msg_type"] == "stream":
                ran.printed += content["text"]
            elif text := content.get("data", {}).get("text/plain"):
                if stop_at and stop_at in text and not any(stop_at in earlier for earlier in ran.shown):
                    self.kernel.interrupt_kernel()
                ran.shown.append(text)

        self.client.execute_interactive(source, output_hook=receive, stop_on_error=False, timeout=300)
        return ran


@pytest.fixture
def lab(tmp_path):
    with running_kernel(tmp_path, {}) as kernel:
        kernel.client()  # which ends the kernel
        lab = Lab(kernel)
        yield lab
        lab.client.stop_channels()
