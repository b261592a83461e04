"""Times reports, from command to HTML, beside a plain notebook and beside release 0.2.

    python benchmarks/report.py [--rounds N] [--peer-share N]

Every side uses every core and pays for all its imports. The peer, plain_report.ipynb, is run by papermill and
nbconvert, and is handed the splits. When it tunes, it fits one in N of them, and adds the time of the rest
from the median time of a fit. The release is taken from git, and is skipped outside a clone.
"""

import argparse
import compileall
import io
import os
import pickle
import shutil
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import ZipFile

import pandas as pd
from joblib import cpu_count
from sklearn.datasets import make_classification
from timing import UNTUNED, PeerMissingError, Race, Skipped, Timed, print_races, race, timed, typical

from statcmp.data.examples import breast_cancer
from statcmp.data.prepare import prepare
from statcmp.evaluation.designs.choice import plan_splits
from statcmp.report.writers.folders import read_results

HERE = Path(__file__).resolve().parent
RELEASE, REPEATS = "0b67260", 10


@dataclass(frozen=True)
class Table:
    """A folder that holds table.csv and its splits. Each way of reporting gives its models' mean log loss."""

    folder: Path
    target: str
    event: str

    @classmethod
    def written(cls, table: pd.DataFrame, target: str, folder: Path) -> Table:
        dataset = prepare(table, target=target)
        plan = plan_splits(dataset.y, dataset.clusters, test="split_half", seed=0)
        table.to_csv(folder / "table.csv", index=False)
        (folder / "splits").write_bytes(pickle.dumps([(fold.train, fold.test) for fold in plan.folds]))
        shutil.copyfile(HERE / "plain_report.ipynb", folder / "plain.ipynb")
        return cls(folder, target, str(dataset.classes[1]))

    def by_statcmp(self, *options: str, source: Path = HERE.parent) -> float:
        shutil.rmtree(self.folder / "out", ignore_errors=True)
        self._run(source, f"statcmp compare table.csv --target {self.target} --out out", *options)
        return pd.DataFrame(read_results(self.folder / "out")["scores"])["log_loss"].mean()

    def last_loss(self, n_repeats: int) -> float:
        """That of statcmp's last report in its first repeats, which are all that a tuning notebook fits."""
        by_fold = pd.read_csv(self.folder / "out/fold_scores.csv")
        return by_fold.query("half == 0 and repeat <= @n_repeats")["log_loss"].mean()

    def by_notebook(self, models: str, share: int = 1) -> Timed:
        def run() -> float:
            given = f"-r target {self.target} -r positive {self.event} -r models {models} -p share {share}"
            self._run(HERE, f"papermill plain.ipynb done.ipynb {given}")
            self._run(HERE, "nbconvert --to html --no-input done.ipynb")
            return pd.read_csv(self.folder / "scores.csv")["log_loss"].mean()

        ran = timed(run)
        unfitted = float((self.folder / "unfitted_seconds").read_text(encoding="utf-8"))
        return Timed(ran.seconds + unfitted / cpu_count(), ran.quality)

    def _run(self, source: Path, command: str, *options: str) -> None:
        arguments = [sys.executable, "-m", *command.split(), *options]
        environment = os.environ | {"PYTHONPATH": str(source)}
        subprocess.run(arguments, cwd=self.folder, env=environment, check=True, capture_output=True)


@cache
def check_out_release(folder: Path) -> Path:
    command = ["git", "archive", "--format=zip", RELEASE, "statcmp", "notebooks"]
    try:
        archive = subprocess.run(command, cwd=HERE.parent, check=True, capture_output=True).stdout
    except OSError, subprocess.CalledProcessError:
        raise PeerMissingError(f"git cannot find commit {RELEASE}") from None
    ZipFile(io.BytesIO(archive)).extractall(folder)
    compileall.compile_dir(folder, quiet=1)  # as pip would have
    return folder


def report_races(name: str, table: Table, release: Path, rounds: int, share: int) -> Iterator[Race | Skipped]:
    def by_release() -> Timed:
        try:
            return timed(partial(table.by_statcmp, source=check_out_release(release)))
        except subprocess.CalledProcessError:
            raise PeerMissingError(f"{RELEASE} does not run here; it also needs liac-arff") from None

    default = cache(lambda: typical(timed(table.by_statcmp) for _ in range(rounds)))

    def default_on_the_peers_folds() -> Timed:
        return Timed(default().seconds, table.last_loss(REPEATS // share))

    for work, peer, own, target in (
        (
            "Five untuned models against a plain notebook",
            partial(table.by_notebook, "untuned"),
            partial(table.by_statcmp, *UNTUNED),
            4,
        ),
        (
            f"Default report against a notebook that tunes, timed on 1/{share} of the folds",
            partial(table.by_notebook, "tuned", share),
            default_on_the_peers_folds,
            20,
        ),
        (f"Default report against that of {RELEASE}", by_release, default, 2),
    ):
        yield race(f"{work}, {name}", peer=peer, own=own, target=target, rounds=rounds, measure="log loss")


def tables() -> dict[str, tuple[pd.DataFrame, str]]:
    X, y = make_classification(500, 16, n_informative=8, flip_y=0.1, random_state=0)
    found = {
        "simulated, 500 x 16": (pd.DataFrame(X).add_prefix("x").assign(y=y), "y"),
        "breast cancer, 569 x 30": (breast_cancer(), "diagnosis"),
    }
    if (sylhet := HERE.parents[1] / "shared/data/sylhet.csv").exists():
        found["Sylhet, 520 x 16"] = (pd.read_csv(sylhet), "class")
    return found


def races(rounds: int, share: int) -> Iterator[Race | Skipped]:
    with TemporaryDirectory() as scratch:
        for name, (frame, target) in tables().items():
            table = Table.written(frame, target, Path(scratch))
            yield from report_races(name, table, Path(scratch, "release"), rounds, share)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rounds", type=int, default=1)
    parser.add_argument("--peer-share", type=int, default=10, choices=(1, 2, 5, 10))
    options = parser.parse_args()
    print_races(races(options.rounds, options.peer_share))
