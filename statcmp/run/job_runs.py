"""Running jobs, each in a kernel of its own, here or on a cluster."""

import time
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from joblib import Parallel, cpu_count, delayed

from statcmp.errors import StatcmpError
from statcmp.evaluation.engine.process_settings import ONE_THREAD
from statcmp.report.writers.folders import scratch_folder
from statcmp.run import opened_files
from statcmp.run.batch_file import Job
from statcmp.run.execution import execute_and_render
from statcmp.run.freshness import sources_read


@dataclass(frozen=True)
class Product:
    """A job's files as bytes, since the worker that made them may share no disk with the batch."""

    name: str
    files: Mapping[str, bytes]
    sources: Mapping[str, str]  # the digests of what it read besides the files that it names
    cause: str = ""


def run_jobs(jobs: list[Job], base: Path, n_jobs: int, scheduler: str | None) -> Iterator[Product]:
    """Each job's product, as it finishes."""
    cores = cpu_count() if n_jobs == -1 else n_jobs
    at_once = max(min(cores, len(jobs)), 1)
    if scheduler is None:
        # Each job is a kernel of its own, so a thread is enough to drive it.
        parallel = {"n_jobs": at_once, "backend": "threading"}
        calls = (delayed(_run)(job, base, cores // at_once) for job in jobs)
    else:
        parallel = {"n_jobs": -1}
        calls = (delayed(_run_shipped)(*_packed(job, base)) for job in jobs)
    return Parallel(**parallel, return_as="generator_unordered", batch_size=1)(calls)


def _run(job: Job, base: Path, cores: int) -> Product:
    limits = dict.fromkeys((*ONE_THREAD, "LOKY_MAX_CPU_COUNT"), str(cores))
    with scratch_folder("statcmp-job-") as scratch:
        folder, log = scratch / "out", scratch / "opened"
        folder.mkdir()
        watch = f"__import__('importlib').import_module({opened_files.__name__!r}).watch({str(log)!a})"
        started, cause = time.time(), ""
        try:
            environment = limits | {"TQDM_DISABLE": "1"}
            execute_and_render(
                job.notebook, job.parameters, folder, cwd=base, environment=environment, first=watch
            )
        except StatcmpError as error:
            cause = str(error)
        except Exception as error:  # whatever befalls one job must not stop the rest
            cause = f"{type(error).__name__}: {error}"
        files = {f.relative_to(folder).as_posix(): f.read_bytes() for f in folder.rglob("*") if f.is_file()}
        read = opened_files.only_read(log)
    return Product(job.name, files, sources_read(_unnamed(read, job, base), base.resolve(), started), cause)


def _unnamed(read: Iterable[Path], job: Job, base: Path) -> list[Path]:
    """The files read, less those that the fingerprint covers and the cached fits, which check themselves."""
    named = {file.resolve() for file in job.files}
    cache = job.parameters.get("cache")
    kept_fits = (base / Path(str(cache)).expanduser()).resolve() if cache else None
    return [path for path in read if path.resolve() not in named and kept_fits not in path.parents]


def _packed(job: Job, base: Path) -> tuple[Job, dict[Path, bytes]]:
    """The job with paths that start from a worker's scratch folder, and the bytes to put at each."""
    inputs = {name: Path(name, file.name) for name, file in job.inputs.items()}
    moved = replace(
        job,
        notebook=Path(job.notebook.name),
        parameters={**job.parameters, **{name: path.as_posix() for name, path in inputs.items()}},
        inputs=inputs,
        modules=tuple(file.relative_to(base) for file in job.modules),
    )
    return moved, {path: file.read_bytes() for path, file in zip(moved.files, job.files, strict=True)}


def _run_shipped(job: Job, contents: Mapping[Path, bytes]) -> Product:
    with scratch_folder("statcmp-inputs-") as base:
        for path, content in contents.items():
            (base / path).parent.mkdir(parents=True, exist_ok=True)
            (base / path).write_bytes(content)
        product = _run(replace(job, notebook=base / job.notebook), base, cores=1)
    # Whatever was shipped is in the fingerprint.
    return replace(product, sources={k: v for k, v in product.sources.items() if Path(k).is_absolute()})
