"""Times `read_table` beside `pandas.read_csv` on clean 500,000 x 50 files.

    python benchmarks/reading.py [ROWS]

Both use threads, Arrow only if OMP_NUM_THREADS allows them. So both clocks are shown.
"""

import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv

from statcmp import read_table

COLUMNS, ROUNDS, TARGET = 50, 3, 1.3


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


def seconds(read: Callable[[], object]) -> tuple[float, float]:
    wall, cpu = time.perf_counter(), time.process_time()
    read()
    return time.perf_counter() - wall, time.process_time() - cpu


if __name__ == "__main__":
    n_rows = int(sys.argv[1]) if len(sys.argv) > 1 else 500_000
    print("| Table | Clock | `read_csv`, s | `read_table`, s | Times as long | Target |")
    print("|---|---|--:|--:|--:|--:|")
    for make in (decimals, mixed, all_digits):
        with TemporaryDirectory() as scratch:
            path = Path(scratch, "table.csv")
            csv.write_csv(pa.Table.from_pandas(make(n_rows)), path, csv.WriteOptions(quoting_style="none"))
            rounds = [[seconds(partial(r, path)) for r in (pd.read_csv, read_table)] for _ in range(ROUNDS)]
        for at, clock in enumerate(("wall", "CPU")):
            peer, own = (median(times[side][at] for times in rounds) for side in (0, 1))
            print(f"| {make.__name__} | {clock} | {peer:.2f} | {own:.2f} | {own / peer:.2f} | {TARGET} |")
