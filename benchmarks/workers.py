"""Times the default report beside plain `joblib.Parallel`, and shows how many workers it keeps busy.

    python benchmarks/workers.py [ROWS]

The first table needs idle cores. The second deals the tasks' CPU times, in the order in which statcmp
sends them, each to the first free worker. It leaves out start-up and the sending itself.
"""

import heapq
import subprocess
import sys
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from unittest.mock import patch

from joblib import cpu_count
from width import Shape

import statcmp
from statcmp.evaluation.engine import fitting

ROUNDS = 3
REPORT = "import statcmp; statcmp.compare('table.csv', target='y', progress=False).save('out')"
# Takes the path that a cluster takes, with joblib's own processes set up as statcmp's are.
PLAIN_JOBLIB = """
import os, joblib
from statcmp.evaluation.engine import process_settings, workers
workers._is_local = lambda: False
joblib.parallel_config("loky", initializer=process_settings.set_up_worker, initargs=(os.getpid(),))
"""


def seconds_of(script: str, folder: Path) -> float:
    start = time.perf_counter()
    subprocess.run([sys.executable, "-c", script], cwd=folder, check=True, capture_output=True)
    return time.perf_counter() - start


def task_times(data: Path) -> list[tuple[str, float]]:
    times, call = [], fitting.fit_stack

    def timed(name: str, *arguments: object) -> fitting.TimedFits:
        start = time.process_time()
        fits = call(name, *arguments)
        times.append((name, time.process_time() - start))
        return fits

    with patch.object(fitting, "fit_stack", timed):
        statcmp.compare(data, target="y", n_jobs=1, progress=False)
    return times


def time_on(n_workers: int, times: list[float]) -> float:
    free_at = [0.0] * n_workers
    for seconds in times:
        heapq.heapreplace(free_at, free_at[0] + seconds)
    return max(free_at)


def print_sharing(tasks: list[tuple[str, float]]) -> None:
    times = [seconds for _, seconds in tasks]
    name, longest = max(tasks, key=lambda task: task[1])
    print(f"{len(times)} tasks take {sum(times):.1f} s; the longest, of `{name}`, {longest:.2f} s.\n")
    print("| Workers | Seconds | Busy |\n|--:|--:|--:|")
    for n_workers in (2, 8, 16, 64):
        seconds = time_on(n_workers, times)
        print(f"| {n_workers} | {seconds:.1f} | {sum(times) / n_workers / seconds:.0%} |")


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        Shape(int(sys.argv[1]) if len(sys.argv) > 1 else 500, 16).write(folder / "table.csv")
        rounds = [[seconds_of(first + REPORT, folder) for first in (PLAIN_JOBLIB, "")] for _ in range(ROUNDS)]
        plain, own = (median(side) for side in zip(*rounds, strict=True))
        print("| Cores | Plain `joblib.Parallel`, s | statcmp, s | Saved |\n|--:|--:|--:|--:|")
        print(f"| {cpu_count()} | {plain:.1f} | {own:.1f} | {1 - own / plain:.0%} |\n", flush=True)
        print_sharing(task_times(folder / "table.csv"))
