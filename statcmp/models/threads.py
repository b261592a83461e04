"""One thread per fit: sums then add up in one order, and workers do not compete for cores."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import lru_cache

from threadpoolctl import ThreadpoolController


@lru_cache(maxsize=1)
def _controller(n_modules_loaded: int) -> ThreadpoolController:
    """Find the thread pools. That takes milliseconds, so the argument repeats it only after an import."""
    return ThreadpoolController()


@contextmanager
def single_thread() -> Iterator[None]:
    """Limit BLAS, OpenMP and torch to one thread within the block."""
    with ExitStack() as restore:
        # torch counts threads by itself, and is too slow to import for models that do not use it.
        if torch := sys.modules.get("torch"):
            restore.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(1)
        restore.enter_context(_controller(len(sys.modules)).limit(limits=1))
        yield
