"""Temporary folders that may hold patients' rows, and so must not outlive a process that is killed."""

import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import mkdtemp

# Its input ends empty only if its parent has died. It clears twice, since a kernel outlives that by a second.
_CLEAR_AFTER_A_KILL = """
import sys
if not sys.stdin.read():
    import shutil, time
    for pause in (0, 3):
        time.sleep(pause)
        shutil.rmtree(sys.argv[1], ignore_errors=True)
"""


@contextmanager
def scratch_folder(prefix: str) -> Iterator[Path]:
    """A killed process runs no more code, so a small one beside it removes the folder then."""
    folder = Path(mkdtemp(prefix=prefix))
    watcher = subprocess.Popen(
        [sys.executable, "-I", "-S", "-c", _CLEAR_AFTER_A_KILL, folder],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,  # out of reach of a kill of the whole job
    )
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)
        watcher.communicate(b"ended")
