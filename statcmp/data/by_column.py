"""Work on the columns of a table side by side. Arrow, NumPy and hashlib let other threads run."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import pyarrow as pa

Result = TypeVar("Result")


def by_column(work: Callable[[str], Result], names: Iterable[str]) -> dict[str, Result]:
    """Of several errors, that of the first column is raised."""
    names = list(names)
    with ThreadPoolExecutor(pa.cpu_count()) as threads:
        return dict(zip(names, threads.map(work, names), strict=True))
