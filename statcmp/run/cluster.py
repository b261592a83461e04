"""Reaching a Dask cluster through joblib."""

from collections.abc import Iterator
from contextlib import contextmanager

from joblib import parallel_config

from statcmp.errors import InputError
from statcmp.evaluation.engine.workers import count_workers

CONNECT_SECONDS = 10


@contextmanager
def on_cluster(scheduler: str | None) -> Iterator[None]:
    """Send the block's joblib work to the scheduler at this address; without one, change nothing."""
    if scheduler is None:
        yield
        return
    try:
        from distributed import Client
    except ImportError:
        raise InputError(
            '`scheduler` needs Dask: install statcmp with its extra, pip install ".[dask]".'
        ) from None
    try:
        client = Client(scheduler, timeout=CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {scheduler!r}: {error}.") from None
    with client, parallel_config(backend="dask", wait_for_workers_timeout=CONNECT_SECONDS) as config:
        count_workers(-1)  # refuses a scheduler that has none
        # Told of a single thread, joblib would do all the work on this computer.
        count_threads = config["backend"].effective_n_jobs
        config["backend"].effective_n_jobs = lambda n_jobs: max(count_threads(n_jobs), 2)
        yield
