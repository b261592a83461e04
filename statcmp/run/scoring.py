"""`statcmp score`: from a model's file and a table's file to a file of risks."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from statcmp.data.replacing import replacing
from statcmp.errors import InputError
from statcmp.models.stored.model import MARKS, ScoredCases, load_model, model_path
from statcmp.report.writers.files import write_csv

MAX_HEADER_LENGTH = 2**22


def score_file(model: Path, data: Path, out: Path, reading: Mapping[str, Any], *, force: bool) -> ScoredCases:
    """Write each row's risk to `out`, unless anything fails. `reading` holds `score_cases`' options."""
    out = out.expanduser()
    _check_out(out, {"the model": model_path(model), "the data file": data.expanduser()}, force)
    scored = load_model(model).score_cases(data, **reading)
    with replacing(out) as unfinished:
        write_csv(scored.table, unfinished)
    return scored


def _check_out(out: Path, inputs: Mapping[str, Path], force: bool) -> None:
    for role, path in inputs.items():
        if out.exists() and path.exists() and out.samefile(path):
            raise InputError(f"`out` is {role}, which would be lost. Name another file for the risks.")
    if out.suffix.casefold() != ".csv" or (out.exists() and not out.is_file()):
        raise InputError(f"`out` must name a CSV file, such as risks.csv, not {str(out)!r}.")
    if out.exists() and not (force or _holds_risks(out)):
        raise InputError(
            f"{str(out)!r} is not an earlier file of risks, and would be lost. Choose another `out`, "
            "or replace it with `force`."
        )


def _holds_risks(path: Path) -> bool:
    """Tell whether `statcmp score` wrote this file. One to which a column was added does not count."""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        header = file.readline(MAX_HEADER_LENGTH).rstrip()
    return header.startswith("row,") and header.removesuffix(",not_scored").endswith(
        ",".join(["predicted", *MARKS])
    )
