"""Reading a batch file into jobs, each of which is checked before any runs."""

import hashlib
import json
import os
import re
import string
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache
from itertools import product
from math import prod
from pathlib import Path
from typing import Any

import yaml

from statcmp.declarations import AsTypedLoader
from statcmp.errors import InputError, unknown_name
from statcmp.run.job_code import (
    COMPUTED,
    JobNotebook,
    find_notebook,
    importable_from,
    is_own_package,
    model_files_named,
    module_files,
    packages_named,
)
from statcmp.run.job_records import SUMMARY
from statcmp.run.parameters import parameters_of
from statcmp.run.templates import notebook_path

MAX_VALUES = 1_000_000
MAX_JOBS = 10_000
MAX_PROBLEMS_LISTED = 10
MAX_NAME_LENGTH = 80
STRUCTURE = ("name", "notebook", "grid")
# The batch decides these for each job.
SET_BY_BATCH = ("out", "n_jobs")
TAKE_IMPORT_PATHS = ("models", "model", "metric")
_RESERVED_NAMES = re.compile(rf"{SUMMARY}|con|prn|aux|nul|com\d|lpt\d", re.IGNORECASE)
_ASCII_PUNCTUATION = re.escape(string.punctuation.replace("-", "").replace("_", ""))
_UNFIT_FOR_NAMES = re.compile(rf"[\s\x00-\x1f\x7f{_ASCII_PUNCTUATION}]+")


class _Loader(AsTypedLoader):
    """This YAML loader refuses a repeated key, which the usual one drops silently."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode) and key.value in seen:
                raise yaml.MarkedYAMLError(
                    problem=f"{key.value!r} is given twice", problem_mark=key.start_mark
                )
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


def load_batch(path: Path) -> dict[str, Any]:
    try:
        content = yaml.load(path.read_bytes(), _Loader)
    except OSError as error:
        raise InputError(f"Cannot read {str(path)!r}: {error.strerror}.") from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise InputError(f"{path.name}, line {line}: {error.problem}.") from None
    except yaml.YAMLError:
        raise InputError(f"{path.name} is not readable text. Save it as UTF-8.") from None
    if not isinstance(content, dict) or not content:
        raise InputError(f"{path.name} must hold settings and `jobs`; `statcmp init` writes an example.")
    _check_size(content, path)
    return content


def _check_size(content: Any, path: Path) -> None:
    """Refuse a file that expands to too many values, as a few lines of YAML can through aliases."""
    waiting = [content]
    for _ in range(MAX_VALUES):
        if not waiting:
            return
        value = waiting.pop()
        if isinstance(value, dict | list):
            waiting += value.values() if isinstance(value, dict) else value
    raise InputError(f"{path.name} expands to more than {MAX_VALUES:,} values.")


@dataclass(frozen=True)
class Job:
    """One run of a notebook in a batch."""

    name: str  # of its folder
    notebook: Path
    parameters: Mapping[str, Any]  # as written: paths are relative to the batch file
    inputs: Mapping[str, Path]  # the parameters that name a file
    modules: tuple[Path, ...]  # the user's own, beside the batch file
    runs_own_code: bool  # which may read anything, so that its result is never known to be current

    @property
    def files(self) -> tuple[Path, ...]:
        return (self.notebook, *self.inputs.values(), *self.modules)


def read_jobs(path: Path) -> list[Job]:
    """Read a file's jobs and expand their grids. Top-level settings reach each notebook that takes them."""
    shared = load_batch(path)
    entries = shared.pop("jobs", [{}])
    if not isinstance(entries, list) or not entries or not all(isinstance(entry, dict) for entry in entries):
        raise InputError(f"{path.name}: `jobs` must be a list, with each job's settings after a dash.")
    notebook_named = cache(lambda name: find_notebook(name, path.parent))
    problems: list[str] = []
    notebooks: dict[int, list[JobNotebook]] = {}
    for number, entry in enumerate(entries):
        with _collect_problems(problems, path, entry.get("name", number + 1)):
            notebooks[number] = [notebook_named(str(name)) for name in _notebook_names(entry, shared)]
    used = [notebook for own in notebooks.values() for notebook in own]
    jobs: list[Job] = []
    for number, own in notebooks.items():
        entry = entries[number]
        with _collect_problems(problems, path, entry.get("name", number + 1)):
            _check_names(entry, shared, own)
            for notebook in own:
                settings = _merge_settings(
                    _settings_for(notebook, shared, used), _settings_for(notebook, entry, own)
                )
                if len(own) > 1 and "name" in settings:
                    settings["name"] = f"{settings['name']}_{notebook.path.stem}"
                jobs += _expand_grid(settings, notebook, path.parent, MAX_JOBS - len(jobs))
    taken = {name for notebook in used for name in notebook.defaults}
    known = {*taken, *STRUCTURE, *SET_BY_BATCH, "jobs"}
    if taken:
        problems[:0] = [
            f"{path.name}: {unknown_name('parameter', name, known)}"
            for name in (*shared, *_grid(shared))
            if name not in known
        ]
    if problems:
        raise InputError("\n".join(problems[:MAX_PROBLEMS_LISTED]))
    return _with_distinct_names(jobs)


@contextmanager
def _collect_problems(problems: list[str], path: Path, job: object) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        problems.append(f"{path.name}, job {job}: {error}")


def _grid(settings: Mapping[str, Any]) -> dict[str, list[Any]]:
    grid = settings.get("grid") or {}
    if not isinstance(grid, dict) or not all(isinstance(values, list) and values for values in grid.values()):
        raise InputError("`grid` must give each parameter a list of values, as in `seed: [0, 1, 2]`.")
    return grid


def _notebook_names(entry: dict, shared: dict) -> list[Any]:
    for settings in (entry, shared):
        if "notebook" in _grid(settings):
            return _grid(settings)["notebook"]
        if "notebook" in settings:
            return [settings["notebook"]]
    return ["compare"]


def _check_names(entry: dict, shared: dict, notebooks: list[JobNotebook]) -> None:
    if "out" in (*entry, *shared, *_grid(entry), *_grid(shared)):
        raise InputError("Leave `out` to the command: each job gets a folder of its own.")
    if {"name", "grid"} & {*_grid(entry), *_grid(shared)}:
        raise InputError("A `grid` varies parameters or `notebook`; the jobs' names follow from its values.")
    taken = [name for notebook in notebooks for name in notebook.defaults]
    for name in (*entry, *_grid(entry)):
        if name not in (*taken, *STRUCTURE):
            if not taken:
                raise InputError(f"{notebooks[0].path.name} has no cell tagged `parameters` for {name!r}.")
            raise unknown_name("parameter", name, [*taken, *STRUCTURE])


def _settings_for(notebook: JobNotebook, settings: dict, sharing: list[JobNotebook]) -> dict[str, Any]:
    """Select one notebook's part of the settings that several notebooks share."""

    def reaches(name: str, value: Any) -> bool:
        return name not in STRUCTURE and notebook.accepts(name, value, sharing)

    grid = {name: [x for x in values if reaches(name, x)] for name, values in _grid(settings).items()}
    own = {name: value for name, value in settings.items() if name == "name" or reaches(name, value)}
    return own | {"grid": {name: values for name, values in grid.items() if values}}


def _merge_settings(shared: dict, own: dict) -> dict[str, Any]:
    """Merge a job's settings into the top level's. Its own value wins, over a top-level grid too."""
    grid = {name: values for name, values in shared["grid"].items() if name not in own}
    return shared | own | {"grid": grid | own["grid"]}


def _expand_grid(settings: dict, notebook: JobNotebook, base: Path, room: int) -> Iterator[Job]:
    fixed = {name: notebook.convert(name, value) for name, value in settings.items() if name not in STRUCTURE}
    grid = {name: notebook.convert(name, values) for name, values in settings["grid"].items()}
    if prod(map(len, grid.values())) > room:
        raise InputError(f"The grids come to more than {MAX_JOBS:,} jobs.")
    modules_of = cache(lambda names: module_files(names, base))
    for values in product(*grid.values()):
        varied = dict(zip(grid, values, strict=True))
        parameters = {name: value for name, value in (fixed | varied).items() if name not in SET_BY_BATCH}
        name = _job_name(settings.get("name"), notebook, parameters, varied)
        paths = [parameters.get(name, notebook.defaults.get(name)) for name in TAKE_IMPORT_PATHS]
        packages = frozenset(packages_named(paths))
        modules, inputs = modules_of(notebook.imports | packages), _check_inputs(notebook, parameters, base)
        # An existing model's file travels with the job as a module does.
        models = [base / _expand_home(text) for text in model_files_named(paths)]
        modules = (*modules, *(file for file in models if file.is_file() and file.is_relative_to(base)))
        runs_own_code = (
            bool(modules or models) or not notebook.is_unedited or any(map(is_own_package, packages))
        )
        yield Job(name, notebook.path, parameters, inputs, modules, runs_own_code)


def _check_inputs(notebook: JobNotebook, parameters: Mapping[str, Any], base: Path) -> dict[str, Path]:
    """Check a job's parameters, defaults included, and return those that name a file."""
    values = {
        name: value for name, value in {**notebook.defaults, **parameters}.items() if value is not COMPUTED
    }
    paths = {name: base / _expand_home(value) for name, value in values.items() if isinstance(value, str)}
    # Unlike Path's method, this answers False for text that is too long to be a path.
    inputs = {name: path for name, path in paths.items() if os.path.isfile(path)}  # noqa: PTH113
    if notebook.declared_as is None:
        return inputs
    declared = parameters_of(notebook.declared_as)
    files = {name: paths[name] for name in declared.input_names() if name in paths}
    with importable_from(base):
        known = {name: value for name, value in (values | files).items() if name in declared.model_fields}
        declared.check(known).check_ahead()
    return files | {name: path for name, path in inputs.items() if name not in declared.model_fields}


def _expand_home(text: str) -> Path:
    return Path.home() / text[2:] if text.startswith("~/") else Path(text)


def _job_name(
    given: Any, notebook: JobNotebook, parameters: Mapping[str, Any], varied: Mapping[str, Any]
) -> str:
    """Name a job from its own settings alone, so that adding another does not make it run again."""
    if given is not None:
        parts = [given]
    elif data := parameters.get("data"):
        kind = "" if notebook.path == notebook_path("compare") else notebook.path.stem
        parts = [kind, Path(str(data)).stem, parameters.get("target", "")]
    else:
        parts = [notebook.path.stem]
    for name, value in varied.items():
        if given is not None or name not in ("data", "target"):
            parts.append(f"{name}-{Path(str(value)).stem if name == 'data' else value}")
    words = (_UNFIT_FOR_NAMES.sub("-", str(part)).strip("-") for part in parts)
    name = "_".join(filter(None, words))[:MAX_NAME_LENGTH] or "job"
    return f"{name}_job" if _RESERVED_NAMES.fullmatch(name) else name


def _with_distinct_names(jobs: list[Job]) -> list[Job]:
    # Windows and macOS do not tell folder names apart by case.
    uses = Counter(job.name.casefold() for job in jobs)
    named = [
        replace(job, name=f"{job.name}_{_short_digest(job)}") if uses[job.name.casefold()] > 1 else job
        for job in jobs
    ]
    name, count = Counter(job.name for job in named).most_common(1)[0]
    if count > 1:
        raise InputError(
            f"The batch file lists the job {name.rsplit('_', 1)[0]!r} twice with the same settings."
        )
    return named


def _short_digest(job: Job) -> str:
    settings = json.dumps([job.notebook.name, job.parameters], default=str)
    return hashlib.sha256(settings.encode()).hexdigest()[:6]
