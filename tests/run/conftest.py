import os
import subprocess
import sys
import time

import nbformat
import pytest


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
