"""Times each command and library entry, start-up included, over the sizes and shapes that users bring.

    python benchmarks/width.py [PATTERN]

Only the cases whose "entry, table" matches the regular expression run. Memory is the peak resident size of
all processes together. Where an entry also ran on a tenth of the rows, the growth in time and memory is
shown; `equal fits` picks the entries that make as many fits on any number of rows.
"""

import re
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile

import numpy as np
import pandas as pd
import psutil
from timing import UNTUNED

MAX_GROWTH = 12  # in time or memory, for ten times the rows


@dataclass(frozen=True)
class Shape:
    rows: int
    columns: int = 20
    classes: int = 2
    levels: int = 0
    groups: int = 0

    def __str__(self) -> str:
        extras = [f"{n:,} {name}" for name, n in (("levels", self.levels), ("groups", self.groups)) if n]
        if self.classes > 2:
            extras.append(f"{self.classes} classes")
        return ", ".join([f"{self.rows:,} x {self.columns}", *extras])

    def write(self, path: Path) -> None:
        rng = np.random.default_rng(0)
        X = rng.normal(size=(self.rows, self.columns))
        signal = X[:, 0] + X[:, 1] * X[:, 2]
        table = pd.DataFrame(X.round(3)).add_prefix("x")
        table["y"] = pd.qcut(signal + rng.logistic(size=self.rows), self.classes, labels=False)
        # Two columns that are predictors to a fit, and saved risks or scores to `predictions` and `scores`.
        table[["x0", "x1"]] = (1 / (1 + np.exp(-X[:, :2]))).round(4)
        if self.levels:
            table["ward"] = np.char.add("ward ", rng.integers(self.levels, size=self.rows).astype(str))
        if self.groups:
            table["patient_id"] = rng.integers(self.groups, size=self.rows)
        table.to_csv(path, index=False)


def command(words: str) -> list[str]:
    return ["-m", "statcmp", *words.split()]


def analysis(words: str) -> list[str]:
    return command(f"{words} --target y --out out")


def library(call: str) -> list[str]:
    return ["-c", f"import statcmp; table = statcmp.read_table('t.csv'); {call}"]


ENTRIES = {
    "read_table": library("pass"),
    "compare()": library("statcmp.compare(table, target='y')"),
    "papermill compare": [
        *("-m", "papermill", str(Path(__file__).resolve().parents[1] / "notebooks/compare.ipynb"), "o.ipynb"),
        *["-p", "data", "t.csv", "-p", "target", "y"],
    ],
    "compare": analysis("compare t.csv"),
    "compare, untuned": [*analysis("compare t.csv"), *UNTUNED],
    "compare, equal fits": analysis("compare t.csv --test corrected_t --folds 5 --repeats 2"),
    "compare --test holdout": analysis("compare t.csv --test holdout"),
    "develop": analysis("develop t.csv"),
    "develop, equal fits": analysis("develop t.csv --validation bootstrap --resamples 50"),
    "score": command("score saved/model.json t.csv --out risks.csv --force"),
    "inspect": command("inspect t.csv --out codebook.csv --force"),
    "predictions": analysis("predictions t.csv --predictions x0 x1"),
    "scores": command("scores t.csv --dataset rows --models x0 x1 --metric auc --out out"),
    "logistic": analysis("logistic t.csv"),
    "mlp": analysis("mlp t.csv"),
}
# Untimed, so that `score` has a model.
SAVING_A_MODEL = library("statcmp.develop(table.head(1_000), target='y', resamples=20).save('saved')")
COMPARING = ("compare", "compare, untuned")
FITTING = (*COMPARING, "develop", "logistic", "mlp")
QUICK = ("read_table", "inspect", "score", "compare --test holdout", "logistic", "mlp")
ON_PATIENTS = tuple(entry for entry in ENTRIES if entry != "scores")
CASES = {
    Shape(100, 5): tuple(ENTRIES),
    Shape(2_000): ("scores",),  # its limit
    Shape(5_000): ON_PATIENTS,
    Shape(50_000): ON_PATIENTS,
    Shape(500_000): ("compare, equal fits", "develop, equal fits"),
    Shape(500_000, 50): (*QUICK, "predictions"),
    Shape(100, 500): (*COMPARING, "develop", "mlp"),  # `logistic` refuses it
    Shape(5_000, 500): (*QUICK, "compare", "develop"),
    Shape(5_000, levels=200): FITTING,
    Shape(5_000, levels=1_000): ("logistic",),
    Shape(5_000, classes=20): (*COMPARING, "logistic", "mlp"),
    Shape(5_000, groups=1_000): (*FITTING, "predictions"),
}


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu_seconds: float
    gigabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:.1f} | {self.cpu_seconds:.1f} | {self.gigabytes:.2f}"

    def growth_from(self, smaller: Cost) -> str:
        time, memory = self.seconds / smaller.seconds, self.gigabytes / smaller.gigabytes
        growth = f"{time:.1f}x, {memory:.1f}x"
        return growth if max(time, memory) <= MAX_GROWTH else f"{growth}: over {MAX_GROWTH}x"


def measure(arguments: list[str], folder: Path) -> Cost:
    """Raises `ChildProcessError`, with the last line of its errors, if the entry fails."""
    shutil.rmtree(folder / "out", ignore_errors=True)
    start, memory, cpu_seconds = time.perf_counter(), 0, {}
    with TemporaryFile("w+", encoding="utf-8") as errors:
        process = psutil.Popen(
            [sys.executable, *arguments], cwd=folder, stdout=subprocess.DEVNULL, stderr=errors
        )
        while process.poll() is None:
            with suppress(psutil.Error):
                family = (process, *process.children(recursive=True))
                memory = max(memory, sum(member.memory_info().rss for member in family))
                cpu_seconds |= {member.pid: sum(member.cpu_times()[:2]) for member in family}
            time.sleep(0.1)
        errors.seek(0)
        if process.returncode:
            raise ChildProcessError(errors.read().strip().rpartition("\n")[2])
    return Cost(time.perf_counter() - start, sum(cpu_seconds.values()), memory / 1e9)


def print_costs(shape: Shape, entries: list[str], folder: Path, costs: dict[tuple[str, Shape], Cost]) -> None:
    shape.write(folder / "t.csv")
    for entry in entries:
        try:
            if entry == "score":
                measure(SAVING_A_MODEL, folder)
            cost = costs[entry, shape] = measure(ENTRIES[entry], folder)
        except ChildProcessError as error:
            print(f"| `{entry}` | {shape} | | | | | failed: {error} |", flush=True)
            continue
        page = folder / "out/report.html"
        size = f"{page.stat().st_size / 1e3:.0f}" if page.exists() else ""
        smaller = costs.get((entry, replace(shape, rows=shape.rows // 10)))
        growth = cost.growth_from(smaller) if smaller else ""
        print(f"| `{entry}` | {shape} | {cost} | {size} | {growth} |", flush=True)


if __name__ == "__main__":
    pattern, costs = sys.argv[1] if len(sys.argv) > 1 else "", {}
    print("| Entry | Table | Seconds | CPU seconds | GB | Report, kB | Growth in time, memory |")
    print("|---|---|--:|--:|--:|--:|---|")
    for shape, entries in CASES.items():
        if chosen := [entry for entry in entries if re.search(pattern, f"{entry}, {shape}")]:
            with TemporaryDirectory() as scratch:
                print_costs(shape, chosen, Path(scratch), costs)
