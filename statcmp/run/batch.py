"""A batch: running the jobs that are unfinished or have changed, and storing what they make."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from joblib import Parallel, delayed

import statcmp
from statcmp.errors import InputError
from statcmp.evaluation.engine.progress import progress_bar
from statcmp.report.writers.folders import (
    EXECUTED,
    NOTEBOOK,
    PAGE,
    RESULTS,
    RESULTS_FORMAT,
    check_analysis,
    check_folder,
    naming_cause,
    read_results,
    staged,
)
from statcmp.run.batch_file import Job, read_jobs
from statcmp.run.cluster import on_cluster
from statcmp.run.execution import run_notebook
from statcmp.run.freshness import Software, current_jobs, fingerprints, stamp
from statcmp.run.job_records import (
    BATCH_RECORD,
    FAILED_NOTEBOOK,
    JOB_RECORD,
    SUMMARY,
    read_record,
    write_record,
)
from statcmp.run.job_runs import Product, run_jobs
from statcmp.run.templates import notebook_path

INDEX = "index.html"


@dataclass(frozen=True)
class JobStatus:
    name: str
    cause: str = ""  # why the job failed
    was_current: bool = False
    changed: tuple[str, ...] = ()  # the files that changed during the batch, so that the job will run again


def run_batch(
    path: Path, out: Path, *, n_jobs: int = -1, scheduler: str | None = None, force: bool = False
) -> list[JobStatus]:
    """Run the jobs of the batch file into `out`, one folder each, and write the index page there."""
    if n_jobs < 1 and n_jobs != -1:
        raise InputError(f"`--n-jobs` must be a number of cores, or -1 for all, not {n_jobs}.")
    jobs = {job.name: job for job in read_jobs(path)}
    stamps = {file: stamp(file) for file in {file for job in jobs.values() for file in job.files}}
    inputs = [str(file) for file in (path, *stamps)]
    _check_out(out, jobs, inputs)
    expected = fingerprints(jobs.values())
    records = {name: read_record(out / name / JOB_RECORD) for name in jobs if _is_whole(out / name)}
    with on_cluster(scheduler):
        software = _software(records.values(), scheduler)
        current = [] if force else current_jobs(records, expected, software, path.parent)
        statuses = {name: JobStatus(name, was_current=True) for name in current}
        pending = [job for name, job in jobs.items() if name not in statuses]
        write_record(out / BATCH_RECORD, jobs=list(jobs))
        with progress_bar(len(pending), "Jobs", "job") as bar:
            for product in run_jobs(pending, path.parent, n_jobs, scheduler):
                name = product.name
                changed = [file.name for file in jobs[name].files if stamp(file) != stamps[file]]
                changed += [Path(source).name for source, digest in product.sources.items() if not digest]
                record = {
                    "fingerprint": "" if changed else expected[name],
                    "libraries": software.libraries,
                    "sources": product.sources,
                }
                cause = _store(product, out / name, record, inputs)
                statuses[name] = JobStatus(name, cause, changed=tuple(dict.fromkeys(changed)))
                bar.update()
    _write_index(out)
    return [statuses[name] for name in jobs]


def _software(records: Iterable[Mapping[str, Any]], scheduler: str | None) -> Software:
    """What is installed where the jobs will run: here, or on a worker of the cluster."""
    sources = {name for record in records for name in record.get("sources", ()) if Path(name).is_absolute()}
    return Parallel(n_jobs=1 if scheduler is None else -1)([delayed(Software.here)(sources)])[0]


def _check_out(out: Path, jobs: Mapping[str, Job], inputs: list[str]) -> None:
    earlier = read_record(out / BATCH_RECORD)
    if (out / INDEX).exists() and not earlier:
        raise InputError(
            f"{str(out / INDEX)!r} is not from an earlier batch and would be lost. Choose another `out`."
        )
    for name, job in jobs.items():
        if name not in earlier.get("jobs", ()) and not (out / name / JOB_RECORD).exists():
            check_analysis(out / name, job.notebook.stem)
    check_analysis(out / SUMMARY, SUMMARY)
    for name in (*jobs, SUMMARY):
        check_folder(out / name, inputs, EXECUTED)


def _is_whole(folder: Path) -> bool:
    results = read_results(folder)
    return bool(results) and all((folder / name).is_file() for name in results["files"])


def _store(product: Product, folder: Path, record: Mapping[str, Any], inputs: list[str]) -> str:
    """Returns why the job failed, if it did."""
    # The record goes first and comes back last: a job killed in between counts as unfinished.
    (folder / JOB_RECORD).unlink(missing_ok=True)
    (folder / FAILED_NOTEBOOK).unlink(missing_ok=True)
    cause = product.cause or _publish(product.files, folder, inputs)
    write_record(folder / JOB_RECORD, cause=cause, **record)
    if cause and NOTEBOOK in product.files:
        with naming_cause(folder):
            (folder / FAILED_NOTEBOOK).write_bytes(product.files[NOTEBOOK])
    return cause


def _publish(files: Mapping[str, bytes], folder: Path, inputs: list[str]) -> str:
    """Replace the job's earlier output; returns what prevented that, if anything did."""
    # A user's own notebook may write no results.json, or more files than one lists.
    own = {"format": RESULTS_FORMAT, "versions": {"statcmp": statcmp.__version__}}
    try:
        with staged(folder, inputs) as staging:
            for name, content in files.items():
                (staging / name).parent.mkdir(parents=True, exist_ok=True)
                (staging / name).write_bytes(content)
            results = read_results(staging)
            if RESULTS in files and not results:
                raise InputError(f"The notebook wrote a {RESULTS} of its own; that name is statcmp's.")
            listed = sorted(set(files) - {RESULTS})
            (staging / RESULTS).write_text(
                json.dumps(own | results | {"files": listed}, indent=1), encoding="utf-8"
            )
    except InputError as error:
        return str(error)
    return ""


def _write_index(out: Path) -> None:
    # The summary's links start from its own folder, one below the index.
    run_notebook(notebook_path("summary"), {"jobs": str(out)}, out / SUMMARY)
    page = (out / SUMMARY / PAGE).read_text(encoding="utf-8")
    with naming_cause(out):
        (out / INDEX).write_text(page.replace('<a href="../', '<a href="'), encoding="utf-8")
