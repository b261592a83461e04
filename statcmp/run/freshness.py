"""Whether a job's stored result is still what running the job would give.

Its *fingerprint* covers what is known beforehand: settings, cells, named files and the modules beside the
batch file. Its record adds the installed *libraries*, and the *sources* that its kernel turned out to read.
"""

import hashlib
import json
import os
import platform
import time
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from importlib.machinery import all_suffixes
from importlib.metadata import distributions
from pathlib import Path
from typing import Any, Self

import statcmp
from statcmp.run.batch_file import Job
from statcmp.run.templates import read_notebook


def fingerprints(jobs: Iterable[Job]) -> dict[str, str]:
    digest, cells = cache(_digest), cache(_cells)  # a grid's jobs share their files

    def fingerprint(job: Job) -> str:
        facts = [
            statcmp.__version__,
            os.environ.get("PYTHONPATH"),
            cells(job.notebook),
            sorted(job.parameters.items()),
            sorted((name, digest(file)) for name, file in job.inputs.items()),
            [(file.name, digest(file)) for file in job.modules],
        ]
        return hashlib.sha256(json.dumps(facts, default=str).encode()).hexdigest()

    return {job.name: fingerprint(job) for job in jobs}


def _cells(notebook: Path) -> list[tuple[object, ...]]:
    """A notebook's stored outputs decide nothing."""
    return [
        (cell.cell_type, cell.source, cell.metadata.get("tags")) for cell in read_notebook(notebook).cells
    ]


def stamp(file: Path) -> tuple[int, ...] | None:
    """Changes with any write, even one that is undone later."""
    try:
        status = file.stat()
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _files_of(source: Path) -> list[Path]:
    if not source.is_dir():
        return [source]
    modules = (file for file in source.rglob("*") if file.name.endswith(tuple(all_suffixes())))
    return sorted(file for file in modules if file.parent.name != "__pycache__" and file.is_file())


def _digest(source: Path) -> str:
    """Of a file, or of a package's modules. Empty if it cannot be read."""
    whole = hashlib.sha256()
    try:
        for path in _files_of(source):
            with path.open("rb") as file:
                whole.update(os.fsencode(path.relative_to(source)))
                whole.update(hashlib.file_digest(file, "sha256").digest())
    except OSError:
        return ""
    return whole.hexdigest()


def sources_read(read: Iterable[Path], base: Path, started: float) -> dict[str, str]:
    """The digests of the user's code among the files `read`, and of any other file in `base`.

    A module counts with its whole package, of which a worker process may import more. A source that
    was written after `started` gets no digest, since the job may have read it before or after.
    """
    digests = {}
    for source in {_source(path, base) for path in read}:
        if source is not None:
            name = source.relative_to(base) if source.is_relative_to(base) else source
            digest = _digest(source)
            statuses = [file.stat() for file in _files_of(source)]
            # Windows has no time of the last change but mtime, which elsewhere a copy may have set ahead.
            was_written = any(started <= s.st_ctime or started <= s.st_mtime <= time.time() for s in statuses)
            digests[name.as_posix()] = "" if was_written else digest
    return dict(sorted(digests.items()))


def _source(path: Path, base: Path) -> Path | None:
    if path.parent.name == "__pycache__":
        path = path.parents[1] / f"{path.name.partition('.')[0]}.py"
    if not os.path.isfile(path):  # noqa: PTH113
        return None
    if path.suffix == ".py":
        while (path.parent / "__init__.py").is_file():
            path = path.parent
        return path
    # Hidden folders hold other programs' caches.
    is_own = path.is_relative_to(base) and not any(part[0] == "." for part in path.relative_to(base).parts)
    return path if is_own else None


@dataclass(frozen=True)
class Software:
    """What is installed where the jobs run, which on a cluster is not where the batch does."""

    libraries: Mapping[str, str]
    sources: Mapping[str, str]  # digests by absolute path

    @classmethod
    def here(cls, sources: Collection[str]) -> Self:
        libraries = {"python": platform.python_version()}
        for library in distributions():
            metadata = library.metadata
            version = str(metadata["Version"])
            if library.read_text("direct_url.json"):
                # Installed from a folder or a repository, it can change and keep its version.
                version += "+" + hashlib.sha256((library.read_text("RECORD") or "").encode()).hexdigest()[:12]
            libraries.setdefault(metadata["Name"], version)
        return cls(libraries, {source: _digest(Path(source)) for source in sources})


def current_jobs(
    records: Mapping[str, Mapping[str, Any]], expected: Mapping[str, str], software: Software, base: Path
) -> list[str]:
    """The jobs whose records still hold. A library that was added since then changes no result."""
    digest = cache(lambda name: software.sources.get(name) or _digest(base / name))
    return [
        name
        for name, record in records.items()
        if record.get("fingerprint") == expected[name]
        and not record.get("cause")
        and record["libraries"].items() <= software.libraries.items()
        and all(stored and stored == digest(source) for source, stored in record["sources"].items())
    ]
