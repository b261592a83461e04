"""What a batch's folder records of its jobs, for resuming them and for the index."""

import json
import os
from pathlib import Path
from typing import Any

from statcmp.data.names import without_cells
from statcmp.errors import InputError
from statcmp.report.summary import JobResult
from statcmp.report.writers.folders import PAGE, RESULTS_FORMAT, read_results

BATCH_RECORD, JOB_RECORD, FAILED_NOTEBOOK = "batch.json", "job.json", "failed.ipynb"
SUMMARY = "summary"


def write_record(path: Path, **entries: Any) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(".partial")
        partial.write_text(json.dumps({"format": RESULTS_FORMAT, **entries}, indent=1), encoding="utf-8")
        partial.replace(path)
    except OSError as error:
        raise InputError(f"Cannot write to {str(path.parent)!r}: {error.strerror}.") from None


def read_record(path: Path) -> dict[str, Any]:
    try:
        record = json.loads(path.read_text(encoding="utf-8"))
    except OSError, ValueError:
        return {}
    return record if isinstance(record, dict) else {}


def read_job_results(jobs: str, out: str | None) -> list[JobResult]:
    """Read the results of the last batch in the folder `jobs`, or else every run below it.

    Links start from `out`, or else from where a batch puts its summary.
    """
    folder = Path(jobs).expanduser()
    page_folder = folder / SUMMARY if out is None else Path(out).expanduser()
    names = read_record(folder / BATCH_RECORD).get("jobs") or sorted(
        run.name for run in folder.glob("*") if read_results(run).get("notebook", SUMMARY) != SUMMARY
    )
    if not names:
        raise InputError(f"{str(folder)!r} holds no runs. Give the folder that `statcmp batch` wrote to.")
    return [_job_result(folder / name, page_folder) for name in names]


def _job_result(folder: Path, page_folder: Path) -> JobResult:
    def link(name: str) -> str:
        return (
            Path(os.path.relpath(folder / name, page_folder)).as_posix() if (folder / name).exists() else ""
        )

    if cause := read_record(folder / JOB_RECORD).get("cause"):
        return JobResult(folder.name, {}, link(FAILED_NOTEBOOK), without_cells(cause))
    results = read_results(folder)
    return JobResult(folder.name, results, link(PAGE), "" if results else "It has not finished.")
