"""Running a batch: which jobs are out of date, running them here or on a cluster, and storing their files."""

import hashlib
import json
import platform
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache
from importlib.metadata import distributions
from pathlib import Path
from typing import Any

from joblib import Parallel, cpu_count, delayed

import statcmp
from statcmp.errors import InputError, StatcmpError
from statcmp.evaluation.engine.process_settings import ONE_THREAD
from statcmp.evaluation.engine.progress import progress_bar
from statcmp.evaluation.parameters import SavingOptions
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
    scratch_folder,
    staged,
)
from statcmp.run.batch_file import Job, read_jobs
from statcmp.run.cluster import on_cluster
from statcmp.run.execution import execute_and_render, run_notebook
from statcmp.run.job_records import (
    BATCH_RECORD,
    FAILED_NOTEBOOK,
    JOB_RECORD,
    SUMMARY,
    read_record,
    write_record,
)
from statcmp.run.templates import notebook_path

INDEX = "index.html"


@dataclass(frozen=True)
class JobStatus:
    """What became of one job of a batch."""

    name: str
    cause: str = ""  # why the job failed
    was_current: bool = False
    changed: tuple[str, ...] = ()  # the files that changed during the batch, so that the job will run again


@dataclass(frozen=True)
class JobOutput:
    """A job's files as bytes, since the worker that made them may share no disk with the batch."""

    name: str
    files: Mapping[str, bytes]
    cause: str = ""  # why the job failed


def run_batch(
    path: Path, out: Path, *, n_jobs: int = -1, scheduler: str | None = None, force: bool = False
) -> list[JobStatus]:
    """Run the jobs of the batch file into `out`, one folder each, and write the index page there."""
    if n_jobs < 1 and n_jobs != -1:
        raise InputError(f"`--n-jobs` must be a number of cores, or -1 for all, not {n_jobs}.")
    jobs = {job.name: job for job in read_jobs(path)}
    stamps = {file: _stamp(file) for file in {file for job in jobs.values() for file in job.files}}
    inputs = [str(file) for file in (path, *stamps)]
    _check_out(out, jobs, inputs)
    digests = _job_digests(jobs.values())
    with on_cluster(scheduler):
        # On a cluster, it is the workers' libraries that decide the results.
        [libraries] = Parallel(n_jobs=1 if scheduler is None else -1)([delayed(installed_libraries)()])
        current = [
            name for name in digests if not force and _is_current(out / name, digests[name], libraries)
        ]
        statuses = {name: JobStatus(name, was_current=True) for name in current}
        pending = [job for name, job in jobs.items() if name not in statuses]
        write_record(out / BATCH_RECORD, jobs=list(jobs))
        with progress_bar(len(pending), "Jobs", "job") as bar:
            for output in run_jobs(pending, path.parent, n_jobs, scheduler):
                name = output.name
                changed = {file.name: None for file in jobs[name].files if _stamp(file) != stamps[file]}
                record = {"fingerprint": "" if changed else digests.get(name, ""), "libraries": libraries}
                statuses[name] = JobStatus(
                    name, _store(output, out / name, record, inputs), False, (*changed,)
                )
                bar.update()
    _write_index(out, jobs.values())
    return [statuses[name] for name in jobs]


def _job_digests(jobs: Iterable[Job]) -> dict[str, str]:
    """Digest the settings and files of each job whose inputs are known, which rules out users' own code."""

    @cache  # the jobs of a grid share their files
    def file_digest(path: Path) -> str:
        try:
            with path.open("rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest()
        except OSError:
            return ""  # the job itself will name the cause

    def job_digest(job: Job) -> str:
        files = sorted((name, file_digest(path)) for name, path in job.inputs.items())
        facts = [statcmp.__version__, file_digest(job.notebook), sorted(job.parameters.items()), files]
        return hashlib.sha256(json.dumps(facts, default=str).encode()).hexdigest()

    return {job.name: job_digest(job) for job in jobs if not job.runs_own_code}


def _stamp(file: Path) -> tuple[int, ...] | None:
    """Return a file's size and times, which change with any write, even one that is undone later."""
    try:
        status = file.stat()
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


def installed_libraries() -> dict[str, str]:
    """Return the versions of Python and of every installed package."""
    libraries = {"python": platform.python_version()}
    for library in distributions():
        metadata = library.metadata
        version = str(metadata["Version"])
        if library.read_text("direct_url.json"):
            # Installed from a folder or a repository, it can change and keep its version.
            version += "+" + hashlib.sha256((library.read_text("RECORD") or "").encode()).hexdigest()[:12]
        libraries.setdefault(metadata["Name"], version)
    return libraries


def _is_current(folder: Path, digest: str, libraries: Mapping[str, str]) -> bool:
    """Tell whether a job's stored result still holds. A library that was added since changes nothing."""
    record, results = read_record(folder / JOB_RECORD), read_results(folder)
    return (
        record.get("fingerprint") == digest
        and not record.get("cause")
        and record["libraries"].items() <= libraries.items()
        and bool(results)
        and all((folder / name).is_file() for name in results["files"])
    )


def run_jobs(jobs: list[Job], base: Path, n_jobs: int, scheduler: str | None) -> Iterator[JobOutput]:
    """Run each job in a kernel of its own, and yield its output as it finishes."""
    cores = cpu_count() if n_jobs == -1 else n_jobs
    at_once = max(min(cores, len(jobs)), 1)
    if scheduler is None:
        # A thread is enough to drive a kernel.
        parallel = {"n_jobs": at_once, "backend": "threading"}
        calls = (delayed(_run)(job, base, cores // at_once) for job in jobs)
    else:
        parallel = {"n_jobs": -1}
        calls = (delayed(_run_shipped)(*_pack(job, base)) for job in jobs)
    return Parallel(**parallel, return_as="generator_unordered", batch_size=1)(calls)


def _run(job: Job, base: Path, cores: int) -> JobOutput:
    limits = dict.fromkeys((*ONE_THREAD, "LOKY_MAX_CPU_COUNT"), str(cores))
    cause = ""
    with scratch_folder("statcmp-job-") as folder:
        try:
            environment = limits | {"TQDM_DISABLE": "1"}
            execute_and_render(job.notebook, job.parameters, folder, cwd=base, environment=environment)
        except StatcmpError as error:
            cause = str(error)
        except Exception as error:  # whatever befalls one job must not stop the rest
            cause = f"{type(error).__name__}: {error}"
        files = {f.relative_to(folder).as_posix(): f.read_bytes() for f in folder.rglob("*") if f.is_file()}
    return JobOutput(job.name, files, cause)


def _pack(job: Job, base: Path) -> tuple[Job, dict[Path, bytes]]:
    """Return the job with paths that start from a worker's scratch folder, and the bytes to put at each."""
    inputs = {name: Path(name, file.name) for name, file in job.inputs.items()}
    moved = replace(
        job,
        notebook=Path(job.notebook.name),
        parameters={**job.parameters, **{name: path.as_posix() for name, path in inputs.items()}},
        inputs=inputs,
        modules=tuple(file.relative_to(base) for file in job.modules),
    )
    return moved, {path: file.read_bytes() for path, file in zip(moved.files, job.files, strict=True)}


def _run_shipped(job: Job, contents: Mapping[Path, bytes]) -> JobOutput:
    with scratch_folder("statcmp-inputs-") as base:
        for path, content in contents.items():
            (base / path).parent.mkdir(parents=True, exist_ok=True)
            (base / path).write_bytes(content)
        return _run(replace(job, notebook=base / job.notebook), base, cores=1)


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


def _store(output: JobOutput, folder: Path, record: Mapping[str, Any], inputs: list[str]) -> str:
    """Store a job's output and its record, and return why the job failed, if it did."""
    # The record goes first and comes back last: a job killed in between counts as unfinished.
    (folder / JOB_RECORD).unlink(missing_ok=True)
    (folder / FAILED_NOTEBOOK).unlink(missing_ok=True)
    cause = output.cause or _publish(output.files, folder, inputs)
    write_record(folder / JOB_RECORD, cause=cause, **record)
    if cause and NOTEBOOK in output.files:
        with naming_cause(folder):
            (folder / FAILED_NOTEBOOK).write_bytes(output.files[NOTEBOOK])
    return cause


def _publish(files: Mapping[str, bytes], folder: Path, inputs: list[str]) -> str:
    """Replace the job's earlier output, and return what prevented that, if anything did."""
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


def _write_index(out: Path, jobs: Iterable[Job]) -> None:
    """Write the summary, in every format that some job has, and copy its page to the index."""
    asked = (SavingOptions.check({"formats": job.parameters.get("formats")}) for job in jobs)
    formats = sorted({name for options in asked for name in options.formats})
    # The summary's links start from its own folder, one below the index.
    run_notebook(notebook_path("summary"), {"jobs": str(out), "formats": formats}, out / SUMMARY)
    page = (out / SUMMARY / PAGE).read_text(encoding="utf-8")
    with naming_cause(out):
        (out / INDEX).write_text(page.replace('<a href="../', '<a href="'), encoding="utf-8")
