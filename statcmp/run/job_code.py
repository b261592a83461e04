"""The code that a batch's job runs, read without running it: its notebook, and the user's own modules."""

import ast
import re
import site
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from statcmp.declarations import holds_names, with_numbers
from statcmp.errors import InputError
from statcmp.models.catalog import MODEL_SUFFIXES
from statcmp.run.parameters import NOTEBOOKS, parameters_of
from statcmp.run.templates import notebook_path, read_notebook

_IMPORT = re.compile(r"(?:^|[;:])[ \t]*(?:from[ \t]+(\w+)|import[ \t]+([^\n#;]+))", re.MULTILINE)
COMPUTED = object()  # a default that only running the notebook would tell
# Parameters that mean something else in one notebook, each with the test of whether a value is meant for it.
SECOND_MEANINGS: dict[str, tuple[str, Callable[[Any], bool]]] = {
    "reference": ("logistic", lambda value: str(value).casefold() in ("first", "last")),
    "sensitivity": ("mlp", lambda value: not isinstance(with_numbers(value), float)),
    "model": ("develop", lambda _: True),  # to the others, an existing model or a column's name
    "exclude": ("predictions", lambda _: False),  # to the others, these two name predictors
    "categorical": ("predictions", lambda _: False),
}


@dataclass(frozen=True)
class JobNotebook:
    """A notebook that a batch file names, with the parameters that it takes."""

    path: Path
    defaults: Mapping[str, Any]  # every parameter that it takes
    declared_as: str | None  # which of statcmp's notebooks it is, or is an edited copy of
    imports: frozenset[str] = frozenset()
    is_unedited: bool = True

    def accepts(self, name: str, value: Any, sharing: Iterable[JobNotebook]) -> bool:
        """Tell whether a setting that the notebooks `sharing` have in common is meant for this one."""
        if name in self.defaults and name in SECOND_MEANINGS and self.declared_as:
            special, is_for_special = SECOND_MEANINGS[name]
            kinds = {other.declared_as for other in sharing if name in other.defaults and other.declared_as}
            if special in kinds and len(kinds) > 1:
                return is_for_special(value) == (self.declared_as == special)
        return name in self.defaults

    def convert(self, name: str, value: Any) -> Any:
        """Convert a value of the batch file: 1.10 is a number, unless the parameter takes names."""
        field = parameters_of(self.declared_as).model_fields.get(name) if self.declared_as else None
        return value if field and holds_names(field.annotation) else with_numbers(value)


def find_notebook(name: str, base: Path) -> JobNotebook:
    if not name.endswith(".ipynb"):
        defaults = {name: field.default for name, field in parameters_of(name).model_fields.items()}
        return JobNotebook(notebook_path(name), defaults, name)
    cells = [cell for cell in read_notebook(base / name).cells if cell.cell_type == "code"]
    try:
        trees = [ast.parse(cell.source) for cell in cells if "parameters" in cell.metadata.get("tags", [])]
    except SyntaxError:
        raise InputError(f"The parameters cell of {name!r} must be plain Python assignments.") from None
    defaults = {name: value for tree in trees for name, value in _assignments(tree)}
    source = "\n".join(cell.source for cell in cells)
    session = re.search(r"""\bSession\(\s*["'](\w+)""", source)
    declared_as = session[1] if session and session[1] in NOTEBOOKS else None
    if declared_as:
        defaults = {**find_notebook(declared_as, base).defaults, **defaults}
    is_unedited = bool(declared_as) and _code_of(base / name) == _code_of(notebook_path(str(declared_as)))
    return JobNotebook(base / name, defaults, declared_as, frozenset(_imported_names(source)), is_unedited)


def _code_of(notebook: Path) -> list[str]:
    return [cell.source for cell in read_notebook(notebook).cells if cell.cell_type == "code"]


def _assignments(tree: ast.Module) -> Iterator[tuple[str, Any]]:
    for statement in tree.body:
        match statement:
            case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), _, ast.expr() as value):
                try:
                    yield name, ast.literal_eval(value)
                except ValueError:
                    yield name, COMPUTED


def _imported_names(source: str) -> set[str]:
    """Find the top-level names that code imports. A pattern, unlike a parser, copes with IPython's magics."""
    found = (",".join(match) for match in _IMPORT.findall(source))
    return {name for names in found for name in re.findall(r"(?:^|,)\s*(\w+)", names)}


def _texts_in(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, Mapping | list | tuple):
        for part in value.items() if isinstance(value, Mapping) else value:
            yield from _texts_in(part)


def packages_named(value: Any) -> list[str]:
    """List the first part of each import path, at any depth of a parameter's value."""
    return [name for text in _texts_in(value) for name in re.findall(r"(?<![\w.])(\w+)\.\w", text)]


def model_files_named(value: Any) -> list[str]:
    """List the files of existing models, at any depth of a parameter's value."""
    parts = (part.strip() for text in _texts_in(value) for part in text.split(","))
    return [part for part in parts if part.lower().endswith(MODEL_SUFFIXES)]


def is_own_package(name: str) -> bool:
    """Tell whether a package can be imported but is not installed, so that no version tells of a change."""
    spec = find_spec(name)
    installed = (*site.getsitepackages(), site.getusersitepackages())
    return spec is not None and name != "statcmp" and not str(spec.origin).startswith(installed)


def module_files(names: Iterable[str], base: Path) -> tuple[Path, ...]:
    """List the files of these modules and packages in `base`, and of those that they import from there."""
    waiting, seen, files = set(names), set(), []
    while waiting:
        seen.add(name := waiting.pop())
        for file in (*base.glob(f"{name}.py"), *base.glob(f"{name}/**/*.py")):
            files.append(file)
            waiting |= _imported_names(file.read_text(encoding="utf-8", errors="replace")) - seen
    return tuple(sorted(files))


@contextmanager
def importable_from(base: Path) -> Iterator[None]:
    """Find modules in `base`, as a job's kernel does."""
    sys.path.append(folder := str(base.resolve()))
    try:
        yield
    finally:
        sys.path.remove(folder)
