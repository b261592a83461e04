"""Spreading independent tasks over this computer's cores, or over a cluster.

The calling process works too. Under `joblib.Parallel` it would only wait, and one more worker would
spend seconds on imports.
"""

import os
import sys
import warnings
import weakref
from collections import deque
from collections.abc import Callable, Collection, Generator, Iterator, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import closing, suppress
from dataclasses import dataclass, field
from functools import partial
from importlib import import_module
from itertools import chain
from multiprocessing import parent_process
from multiprocessing.util import Finalize
from pathlib import Path
from queue import SimpleQueue
from threading import Event, RLock, Thread
from time import time
from typing import Any

from joblib import Parallel, delayed, effective_n_jobs, parallel_config
from joblib.parallel import LokyBackend, get_active_backend
lazy from loky import get_reusable_executor

from statcmp.errors import FitError, InputError
from statcmp.evaluation.engine.process_settings import ONE_THREAD, set_up_worker
from statcmp.evaluation.engine.user_code import was_edited_since
from statcmp.models.threads import single_thread

PATIENCE_SECONDS = 0.5  # a shorter run would be over before a new worker could help
IDLE_SECONDS = 300
BEFORE_QUEUES_CLOSE = 100
# loky would take a worker's imports for a leak, and replace it.
ENVIRONMENT = ONE_THREAD | {"LOKY_MAX_MEMORY_LEAK_SIZE": "1e15"}
# A fit seeds the global generators and catches warnings, which runs in other threads would undo.
_one_at_a_time = RLock()


@dataclass
class _Pool:
    """The local worker processes. They outlast a run, so that the next one need not start them."""

    n_started: int = 0
    created: float = 0

    def executor(self, n_workers: int) -> Any:
        # A worker that has imported one of the user's modules would not see an edit.
        if is_outdated := self.n_started and was_edited_since(self.created):
            self.n_started = 0
        if not self.n_started:
            self.created = time()
        # loky warns that adding workers waits for the others' imports.
        with _one_at_a_time, warnings.catch_warnings(action="ignore"):
            executor = get_reusable_executor(
                max(n_workers, self.n_started),
                timeout=IDLE_SECONDS,
                initializer=set_up_worker,
                initargs=(os.getpid(),),
                env=ENVIRONMENT,
                reuse=False if is_outdated else "auto",
            )
        # A child of `multiprocessing` would wait, as it exits, until its idle workers gave up.
        if parent_process():
            Finalize(executor, _stop, [weakref.ref(executor)], exitpriority=BEFORE_QUEUES_CLOSE)
        return executor

    def start(self, executor: Any, n_workers: int, imports: Sequence[str]) -> Any:
        self.n_started = max(n_workers, self.n_started)
        return executor.submit(_import, imports)


_pool = _Pool()


def _stop(reference: weakref.ref[Any]) -> None:
    if executor := reference():
        executor.shutdown(kill_workers=True)


def _working_folder() -> str:
    with suppress(OSError):  # it has been deleted
        return str(Path.cwd())
    return ""


@dataclass(frozen=True)
class _SearchPath:
    """Where this process finds files and modules now. A worker may have started somewhere else."""

    folder: str = field(default_factory=_working_folder)
    path: list[str] = field(default_factory=lambda: list(sys.path))

    def __reduce__(self) -> tuple[Any, ...]:
        """Make a worker move here as it unpickles this, in time to import what its task needs."""
        return _move_to, (self.folder, self.path)


def _on_local_workers[Result](
    own: Sequence[Callable[[], Result]],
    shared: Sequence[Callable[[], Result]],
    n_workers: int,
    imports: Sequence[str],
) -> Generator[Result]:
    """Yield the results as they come. This process makes its `own` calls, then joins the workers."""
    executor, waiting = _pool.executor(n_workers), deque(shared)
    arrived: SimpleQueue[Result | BaseException] = SimpleQueue()
    is_over, place = Event(), _SearchPath()

    def serve_a_worker() -> None:
        try:
            if _pool.n_started or not is_over.wait(PATIENCE_SECONDS):
                _pool.start(executor, n_workers, imports).result()
                for call in _drain(waiting):
                    arrived.put(executor.submit(_in_worker, place, call).result())
        except BaseException as error:
            arrived.put(error)

    n_left = len(own) + len(shared)
    calls = chain(own, _drain(waiting))
    try:
        for _ in range(n_workers):
            Thread(target=serve_a_worker, daemon=True).start()
        while n_left:
            call = next(calls, None) if arrived.empty() else None
            yield _call_exclusively(call) if call else _raise_if_failed(arrived.get())
            n_left -= 1
    finally:
        is_over.set()
        waiting.clear()
        if n_left:
            executor.shutdown(wait=False, kill_workers=True)
            _pool.n_started = 0


def _drain[Result](waiting: deque[Result]) -> Iterator[Result]:
    with suppress(IndexError):
        while True:
            yield waiting.popleft()


def _raise_if_failed[Result](outcome: Result | BaseException) -> Result:
    if isinstance(outcome, BrokenExecutor):
        raise FitError(
            "A worker process died, perhaps for lack of memory. Try a lower `n_jobs`."
        ) from outcome
    if isinstance(outcome, BaseException):
        raise outcome
    return outcome


def _move_to(folder: str, path: list[str]) -> None:
    sys.path[:] = path
    with suppress(OSError):
        os.chdir(folder)


def _in_worker[Result](_: _SearchPath, call: Callable[[], Result]) -> Result:
    return _call_exclusively(call)


def _call_exclusively[Result](call: Callable[[], Result]) -> Result:
    # An estimator with an `n_jobs` of its own would start a set of processes in every worker.
    with _one_at_a_time, parallel_config(backend="threading"):
        return call()


def _import(modules: Sequence[str]) -> None:
    for module in modules:
        import_module(module)


def run_tasks[Result](
    tasks: Sequence[Callable[[], Result]],
    *,
    n_jobs: int = -1,
    imports: Sequence[str] = (),
    here: Collection[int] = (),
) -> Generator[tuple[int, Result]]:
    """Yield each task's position and result as it finishes; every task runs on one thread.

    The tasks at the positions `here` stay in this process. A worker gets none before it has its `imports`.
    Inside `joblib.parallel_config(backend=...)`, such as Dask's, that backend has the workers.
    """
    calls = [partial(_run, position, task) for position, task in enumerate(tasks)]
    own = [calls[position] for position in here]
    shared = [call for position, call in enumerate(calls) if position not in here]
    if n_jobs != 1 and shared and not _is_local():
        yield from _on_backend(own, shared, n_jobs)
    elif n_workers := min(_n_local_workers(n_jobs, len(calls)), len(shared)):
        yield from _on_local_workers(own, shared, n_workers, imports)
    else:
        yield from (call() for call in calls)


def start_workers(n_jobs: int, imports: Sequence[str], n_tasks: int) -> None:
    """Have the workers import modules while this process imports the same."""
    if n_workers := _n_local_workers(n_jobs, n_tasks):
        executor = _pool.executor(n_workers)
        for _ in range(n_workers):
            _pool.start(executor, n_workers, imports)


def count_workers(n_jobs: int) -> int:
    try:
        return 1 if n_jobs == 1 else effective_n_jobs(n_jobs)
    except TimeoutError:
        raise InputError(
            "The Dask scheduler has no workers. Start some with `dask worker ADDRESS --nthreads 1`."
        ) from None


def _is_local() -> bool:
    return isinstance(get_active_backend()[0], LokyBackend)


def _n_local_workers(n_jobs: int, n_tasks: int) -> int:
    """Return how many workers to start. This process is one of the `n_jobs`."""
    return max(min(effective_n_jobs(n_jobs), n_tasks) - 1, 0) if _is_local() else 0


def _on_backend[Result](
    own: Sequence[Callable[[], Result]], shared: Sequence[Callable[[], Result]], n_jobs: int
) -> Generator[Result]:
    parallel = Parallel(count_workers(n_jobs), return_as="generator_unordered", batch_size=1)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", category=UserWarning, module="joblib")  # of cancelled calls
        with closing(parallel(delayed(call)() for call in shared)) as outcomes:
            n_passed_on = 0
            for call in own:
                yield call()
                while n_passed_on < parallel.n_completed_tasks:
                    n_passed_on += 1
                    yield next(outcomes)
            yield from outcomes


def run_here[Result](task: Callable[[], Result]) -> Result:
    """Run a task in this process as a worker would, on one thread."""
    with single_thread():
        return task()


def _run[Result](position: int, task: Callable[[], Result]) -> tuple[int, Result]:
    return position, run_here(task)
