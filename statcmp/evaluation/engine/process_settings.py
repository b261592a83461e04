"""Settings for the processes that statcmp starts for itself. The user's own process is never changed."""

import atexit
import ctypes
import gc
import os
import platform
import threading
import time
from contextlib import suppress

lazy import psutil

ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3  # from glibc's malloc.h


def set_up_worker(parent: int) -> None:
    collect_garbage_seldom()
    keep_freed_memory()
    threading.Thread(target=_exit_after, args=(parent,), daemon=True).start()


def collect_garbage_seldom() -> None:
    """Collect garbage less often: torch and pandas make a million objects that each collection walks."""
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)


def keep_freed_memory() -> None:
    """Stop glibc handing each freed tensor's pages back to the system, only to fault them in again."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(M_MMAP_THRESHOLD, 2**25)
        mallopt(M_TRIM_THRESHOLD, 2**28)


def _exit_after(parent: int) -> None:
    """Exit once the parent process has gone, since one that is killed cannot stop its workers."""
    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(parent)
        while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.5)
    os._exit(1)
