"""Times a report, from command to HTML, beside a plain notebook run by papermill and nbconvert.

    python benchmarks/report.py [--rounds N]

Both sides use every core and pay for all their imports. The peer, plain_report.ipynb, is handed the splits.
It tunes nothing, so statcmp fits the same five models with fixed penalties. The default report, whose seven
models are tuned, is then timed beside that one.
"""

import argparse
import os
import pickle
import shutil
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
from sklearn.datasets import make_classification
from timing import UNTUNED, Race, Skipped, print_races, race

from statcmp.data.examples import breast_cancer
from statcmp.data.prepare import prepare
from statcmp.evaluation.engine.splits import plan_splits
from statcmp.report.writers.folders import read_results

HERE = Path(__file__).resolve().parent


def report_races(name: str, table: pd.DataFrame, target: str, rounds: int) -> Iterator[Race | Skipped]:
    dataset = prepare(table, target=target)
    plan = plan_splits(dataset.y, dataset.clusters, test="split_half", seed=0)
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        table.to_csv(folder / "table.csv", index=False)
        (folder / "splits").write_bytes(pickle.dumps([(fold.train, fold.test) for fold in plan.folds]))
        shutil.copyfile(HERE / "plain_report.ipynb", folder / "plain.ipynb")

        def run(command: str, *options: str) -> None:
            environment = os.environ | {"PYTHONPATH": str(HERE)}
            arguments = [sys.executable, "-m", *command.split(), *options]
            subprocess.run(arguments, cwd=folder, env=environment, check=True, capture_output=True)

        def peer() -> float:
            given = (
                f"-r data table.csv -r target {target} -r positive {dataset.classes[1]} -r splits_file splits"
            )
            run(f"papermill plain.ipynb done.ipynb {given}")
            run("nbconvert --to html --no-input done.ipynb")
            return pd.read_csv(folder / "scores.csv")["auc"].mean()

        def own(*options: str) -> float:
            run(f"statcmp compare table.csv --target {target} --out out", *options)
            return pd.DataFrame(read_results(folder / "out")["scores"])["auc"].mean()

        untuned = partial(own, *UNTUNED)
        yield race(f"Five untuned models, {name}", peer=peer, own=untuned, target=4, rounds=rounds)
        yield race(f"Default report beside those, {name}", peer=untuned, own=own, target=0.33, rounds=rounds)


def tables() -> dict[str, tuple[pd.DataFrame, str]]:
    X, y = make_classification(500, 16, n_informative=8, flip_y=0.1, random_state=0)
    found = {
        "simulated, 500 x 16": (pd.DataFrame(X).add_prefix("x").assign(y=y), "y"),
        "breast cancer, 569 x 30": (breast_cancer(), "diagnosis"),
    }
    if (sylhet := HERE.parents[1] / "shared/data/sylhet.csv").exists():
        found["Sylhet, 520 x 16"] = (pd.read_csv(sylhet), "class")
    return found


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rounds", type=int, default=3)
    rounds = parser.parse_args().rounds
    print_races(own for name, table in tables().items() for own in report_races(name, *table, rounds))
