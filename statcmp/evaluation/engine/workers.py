"""Spreading independent tasks over this computer's cores, or over a cluster."""

import warnings
from collections.abc import Callable, Collection, Generator, Sequence
from contextlib import closing
from functools import partial
from typing import TypeVar

from joblib import Parallel, delayed, effective_n_jobs
from joblib.parallel import LokyBackend, get_active_backend

from statcmp.errors import InputError
from statcmp.evaluation.engine import local_workers
from statcmp.models.threads import single_thread

Result = TypeVar("Result")


def run_tasks(
    tasks: Sequence[Callable[[], Result]],
    *,
    n_jobs: int = -1,
    imports: Sequence[str] = (),
    here: Collection[int] = (),
) -> Generator[tuple[int, Result], None, None]:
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
        yield from local_workers.run(own, shared, n_workers, imports)
    else:
        yield from (call() for call in calls)


def start_workers(n_jobs: int, imports: Sequence[str], n_tasks: int) -> None:
    """Have the workers import modules while this process imports the same."""
    if n_workers := _n_local_workers(n_jobs, n_tasks):
        local_workers.start(n_workers, imports)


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
    """This process is one of the `n_jobs`."""
    return max(min(effective_n_jobs(n_jobs), n_tasks) - 1, 0) if _is_local() else 0


def _on_backend(
    own: Sequence[Callable[[], Result]], shared: Sequence[Callable[[], Result]], n_jobs: int
) -> Generator[Result, None, None]:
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


def _run(position: int, task: Callable[[], Result]) -> tuple[int, Result]:
    with single_thread():
        return position, task()
