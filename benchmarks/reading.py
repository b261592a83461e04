"""Times `read_table` beside `pandas.read_csv` on clean 500,000 x 50 files, and measures their peak memory.

    python benchmarks/reading.py [ROWS]

Both use threads, statcmp only if OMP_NUM_THREADS allows them. So both clocks are shown.
For one core, run it under `taskset -c 0`.
"""

import resource
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv

from statcmp import read_table

COLUMNS, ROUNDS, TARGET = 50, 5, 1.3
READERS = (pd.read_csv, read_table)


def decimals(rows: int) -> pd.DataFrame:
    return pd.DataFrame(np.random.default_rng(0).normal(size=(rows, COLUMNS)).round(3)).add_prefix("x")


def all_digits(rows: int) -> pd.DataFrame:
    """No value occurs twice."""
    return pd.DataFrame(np.random.default_rng(0).normal(size=(rows, COLUMNS))).add_prefix("x")


def mixed(rows: int) -> pd.DataFrame:
    """Twenty columns of decimals, half of them with blanks; twenty of whole numbers; ten of levels."""
    rng, table = np.random.default_rng(1), decimals(rows)
    for name in table.columns[:10]:
        table.loc[rng.random(rows) < 0.05, name] = np.nan
    for name in table.columns[20:40]:
        table[name] = rng.poisson(rng.choice([1, 60]), rows)
    for name in table.columns[40:]:
        table[name] = rng.choice(["never", "former", "current"], rows)
    return table


def seconds(read: Callable[[Path], object], path: Path) -> tuple[float, float]:
    wall, cpu = time.perf_counter(), time.process_time()
    read(path)
    return time.perf_counter() - wall, time.process_time() - cpu


def added_megabytes(read: Callable[[Path], object], path: Path) -> float:
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    read(path)
    added = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before
    return added / 1e6 if sys.platform == "darwin" else added * 1024 / 1e6


def peak_memory(read: Callable[[Path], object], path: Path) -> float:
    """In a new process, since a peak is never reset."""
    with ProcessPoolExecutor(1, get_context("forkserver")) as process:
        return process.submit(added_megabytes, read, path).result()


def compare(name: str, path: Path) -> None:
    rounds = np.array([[seconds(read, path) for read in READERS] for _ in range(ROUNDS)])
    wall, cpu = np.median(rounds, axis=0).T
    measures = {
        "wall, s": wall,
        "wall, best round, s": rounds[:, :, 0].min(axis=0),
        "CPU, s": cpu,
        "peak memory, MB": [peak_memory(read, path) for read in READERS],
    }
    for measure, (peer, own) in measures.items():
        target = TARGET if measure == "wall, s" else ""
        print(f"| {name} | {measure} | {peer:.4g} | {own:.4g} | {own / peer:.2f} | {target} |")


if __name__ == "__main__":
    n_rows = int(sys.argv[1]) if len(sys.argv) > 1 else 500_000
    print("| Table | Measure | `read_csv` | `read_table` | Ratio | Target |")
    print("|---|---|--:|--:|--:|--:|")
    for make in (decimals, mixed, all_digits):
        with TemporaryDirectory() as scratch:
            path = Path(scratch, "table.csv")
            csv.write_csv(pa.Table.from_pandas(make(n_rows)), path, csv.WriteOptions(quoting_style="none"))
            compare(make.__name__, path)
