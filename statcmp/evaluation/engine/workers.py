"""Spreading independent tasks over cores or a cluster, through joblib."""

import warnings
from collections.abc import Callable, Collection, Generator, Iterator, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass
from importlib import import_module
from itertools import starmap
from os import getpid
from time import perf_counter
from typing import Any, TypeVar

from joblib import Parallel, delayed, effective_n_jobs
from joblib.parallel import LokyBackend, get_active_backend

from statcmp.errors import FitError, InputError
from statcmp.evaluation.engine.process_settings import set_up_worker
from statcmp.models.threads import single_thread

Result = TypeVar("Result")

START_SECONDS = 1.5  # about what workers take to import scikit-learn


@dataclass
class _History:
    """joblib keeps its workers between calls, so what a call should do depends on the earlier ones."""

    most_workers: int = 0
    seconds_without_workers: float = 0

    @property
    def is_worth_workers(self) -> bool:
        return self.most_workers > 0 or self.seconds_without_workers >= START_SECONDS


_history = _History()


def run_tasks(
    tasks: Sequence[Callable[[], Result]],
    *,
    n_jobs: int = -1,
    imports: Sequence[str] = (),
    here: Collection[int] = (),
    are_small: bool = False,
) -> Generator[tuple[int, Result], None, None]:
    """Yield each task's position and result as it finishes; every task runs on one thread.

    This process runs the tasks at the positions `here`, one by one, while workers run the others.
    It also runs tasks that `are_small`, until that has taken as long as starting workers would.
    Inside `joblib.parallel_config(backend=...)`, such as Dask's, that backend has the workers.
    """
    if n_jobs == 1 or (_is_local() and min(effective_n_jobs(n_jobs), len(tasks)) < 2):
        yield from starmap(_run, enumerate(tasks))
        return
    waiting = dict(enumerate(tasks))
    while waiting and are_small and _is_local() and not _history.is_worth_workers:
        position, started = next(iter(waiting)), perf_counter()
        outcome = _run(position, waiting.pop(position))
        _history.seconds_without_workers += perf_counter() - started
        yield outcome
    own = {position: waiting.pop(position) for position in here if position in waiting}
    calls = [delayed(_run)(position, task, imports) for position, task in waiting.items()]
    with _dispatched(calls, n_jobs) as (parallel, outcomes):
        n_passed_on = 0
        for position, task in own.items():
            yield _run(position, task)
            while calls and n_passed_on < parallel.n_completed_tasks:
                n_passed_on += 1
                yield next(outcomes)
        yield from outcomes


@contextmanager
def starting_workers(n_jobs: int, imports: Sequence[str], n_tasks: int) -> Iterator[None]:
    """Have the workers import modules during the block, in which this process imports the same."""
    n_workers = min(effective_n_jobs(n_jobs), n_tasks) if imports and _is_local() else 0
    calls = [delayed(_run)(0, int, imports)] * n_workers if n_workers > 1 else []
    with _dispatched(calls, n_jobs) as (_, outcomes):
        yield
        list(outcomes)


def count_workers(n_jobs: int) -> int:
    try:
        return 1 if n_jobs == 1 else effective_n_jobs(n_jobs)
    except TimeoutError:
        raise InputError(
            "The Dask scheduler has no workers. Start some with `dask worker ADDRESS --nthreads 1`."
        ) from None


def _is_local() -> bool:
    return isinstance(get_active_backend()[0], LokyBackend)


@contextmanager
def _dispatched(calls: Sequence[Any], n_jobs: int) -> Iterator[tuple[Any, Iterator[Any]]]:
    """The calls run in the background. Leaving the block before their end cancels them."""
    if not calls:
        yield None, iter(())
        return
    # Given one worker, joblib would make the calls here. Given fewer than before, it would stop the rest.
    n_workers = max(min(count_workers(n_jobs), max(len(calls), _history.most_workers)), 2)
    if _is_local():
        _history.most_workers = n_workers
    parallel = Parallel(
        n_workers,
        return_as="generator_unordered",
        batch_size=1,
        max_nbytes=None,  # or patients' rows would be written to a temporary folder
        initializer=set_up_worker,
        initargs=(getpid(),),
    )
    # joblib warns when it cancels calls, and when it replaces a worker that has grown.
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", category=UserWarning, module="joblib")
        try:
            with closing(parallel(calls)) as outcomes:
                yield parallel, outcomes
        except BrokenExecutor as error:
            raise FitError(
                "A worker process died, perhaps for lack of memory. Try a lower `n_jobs`."
            ) from error


def _run(position: int, task: Callable[[], Result], imports: Sequence[str] = ()) -> tuple[int, Result]:
    # A worker that imported torch for a later task would seem to leak memory, and be replaced.
    for module in imports:
        import_module(module)
    with single_thread():
        return position, task()
