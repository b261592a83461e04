"""Times adding a cheap model to a cached comparison, beside that model alone and uncached.

    python benchmarks/cache.py [ROWS]

The cache holds the seven default models. Each call is timed in a process that has its imports, and as
the command from start to report.
"""

import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from width import Shape

import statcmp
from statcmp.models.catalog import DEFAULT_MODELS

CHEAP, ROUNDS, TARGET = ("naive_bayes", "ridge"), 3, 1.3


def library(data: Path, models: list[str], cache: Path | None) -> None:
    statcmp.compare(data, target="y", models=models, cache=cache and str(cache), progress=False)


def command(data: Path, models: list[str], cache: Path | None) -> None:
    options = ["--target", "y", "--out", data.with_name("out"), *(["--cache", cache] if cache else [])]
    arguments = [sys.executable, "-m", "statcmp", "compare", data, *options, "--models", *models]
    subprocess.run(arguments, check=True, capture_output=True)


def seconds(call: Callable[[], None]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


if __name__ == "__main__":
    print("| Added | Through | Alone, s | Added to the cache, s | Times as long | Target |")
    print("|---|---|--:|--:|--:|--:|")
    with TemporaryDirectory() as scratch:
        data, filled = Path(scratch, "table.csv"), Path(scratch, "filled")
        Shape(int(sys.argv[1]) if len(sys.argv) > 1 else 500, 16).write(data)
        library(data, list(DEFAULT_MODELS), filled)
        for cheap in CHEAP:
            for run in (library, command):
                alone, added = [], []
                for turn in range(ROUNDS):
                    cache = shutil.copytree(filled, Path(scratch, f"{cheap}-{run.__name__}-{turn}"))
                    alone.append(seconds(partial(run, data, [cheap], None)))
                    added.append(seconds(partial(run, data, [*DEFAULT_MODELS, cheap], cache)))
                times = f"{median(alone):.2f} | {median(added):.2f} | {median(added) / median(alone):.2f}"
                print(f"| `{cheap}` | {run.__name__} | {times} | {TARGET} |", flush=True)
