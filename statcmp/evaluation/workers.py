"""Spreading independent tasks over cores or a cluster."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from importlib import import_module
from queue import SimpleQueue
from threading import Thread
from typing import Any, TypeVar

from joblib import Parallel, delayed, effective_n_jobs
from joblib.externals.loky import get_reusable_executor
from joblib.parallel import LokyBackend, get_active_backend

from statcmp.models.threads import single_thread

Result = TypeVar("Result")

ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
IDLE_SECONDS = 60


def run_tasks(
    tasks: Sequence[Callable[[], Result]], *, n_jobs: int = -1, imports: Sequence[str] = ()
) -> Iterator[tuple[int, Result]]:
    """Yield each task's position and result as it finishes; every task runs on one thread.

    Inside `joblib.parallel_config(backend=...)`, such as Dask's, that backend does the work.
    """
    if not isinstance(get_active_backend()[0], LokyBackend):
        calls = (delayed(_numbered)(position, task) for position, task in enumerate(tasks))
        yield from Parallel(n_jobs, return_as="generator_unordered", batch_size=1)(calls)
        return
    # A worker needs seconds to import its libraries. This process works meanwhile and a worker
    # takes a task only once it is ready, so a short job never waits for one.
    waiting = deque(enumerate(tasks))
    finished: SimpleQueue[tuple[int, Result] | BaseException] = SimpleQueue()
    if len(tasks) > 1:
        for ready in start_workers(n_jobs, imports):
            Thread(target=_feed_worker, args=(ready, n_jobs, waiting, finished), daemon=True).start()
    try:
        for _ in tasks:
            numbered_task = _take(waiting) if finished.empty() else None
            outcome = _numbered(*numbered_task) if numbered_task else finished.get()
            if isinstance(outcome, BaseException):
                raise outcome
            yield outcome
    finally:
        waiting.clear()


def start_workers(n_jobs: int, imports: Sequence[str]) -> list[Any]:
    """Have the other `n_jobs` - 1 processes import modules in the background; returns their futures."""
    return [_pool(n_jobs).submit(_import_all, imports) for _ in range(effective_n_jobs(n_jobs) - 1)]


def _pool(n_jobs: int) -> Any:
    return get_reusable_executor(effective_n_jobs(n_jobs) - 1, timeout=IDLE_SECONDS, env=ONE_THREAD)


def _import_all(modules: Sequence[str]) -> None:
    for module in modules:
        import_module(module)


def _feed_worker(ready: Any, n_jobs: int, waiting: deque, finished: SimpleQueue) -> None:
    try:
        ready.result()
        while numbered_task := _take(waiting):
            finished.put(_pool(n_jobs).submit(_numbered, *numbered_task).result())
    except BaseException as error:
        finished.put(error)


def _take(waiting: deque) -> Any:
    try:
        return waiting.popleft()
    except IndexError:
        return None


def _numbered(position: int, task: Callable[[], Result]) -> tuple[int, Result]:
    with single_thread():
        return position, task()
