"""Runs a peer that is written in R."""

import os
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
from timing import PeerMissingError, Timed

NO_PACKAGE = 3  # the script's exit status
SCRIPT = """
for (name in commandArgs(TRUE)) if (!require(name, character.only = TRUE)) quit(status = {no_package})
for (file in list.files(pattern = "csv$"))
  assign(sub(".csv$", "", file), read.csv(file, stringsAsFactors = TRUE, na.strings = ""))
set.seed(0)
seconds <- system.time(quality <- local({{ {code} }}))[["elapsed"]]
cat(seconds, format(quality, digits = 15), file = "result")
"""


def run_r(code: str, packages: Sequence[str], **tables: pd.DataFrame) -> Timed:
    """Time `code` on one thread. It finds each table under its keyword, and ends in one number, its quality.

    Starting R, attaching the packages and reading the tables are left out of the time.
    """
    if not shutil.which("Rscript"):
        raise PeerMissingError("R is not installed")
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for name, table in tables.items():
            table.to_csv(folder / f"{name}.csv", index=False)
        (folder / "peer.R").write_text(SCRIPT.format(code=code, no_package=NO_PACKAGE), encoding="utf-8")
        environment = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
        command = ["Rscript", "peer.R", *packages]
        run = subprocess.run(
            command, cwd=folder, env=environment, capture_output=True, text=True, check=False
        )
        if run.returncode == NO_PACKAGE:
            raise PeerMissingError(f"it needs R's {' and '.join(packages)}")
        if run.returncode:
            raise RuntimeError(f"R failed:\n{run.stderr}")
        return Timed(*map(float, (folder / "result").read_text(encoding="utf-8").split()))
