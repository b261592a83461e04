"""What a job's notebook takes, read without running it."""

import ast
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from statcmp.errors import InputError
from statcmp.run.own_modules import imported_names
from statcmp.run.parameters import NOTEBOOKS, parameters_of
from statcmp.run.rendering import read_notebook
from statcmp.run.templates import notebook_path

COMPUTED = object()  # a default that only running the notebook would tell


@dataclass(frozen=True)
class JobNotebook:
    path: Path
    defaults: Mapping[str, Any]  # every parameter that it takes
    declared_as: str | None  # which of statcmp's notebooks it is, or is an edited copy of
    imports: frozenset[str] = frozenset()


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
    return JobNotebook(base / name, defaults, declared_as, frozenset(imported_names(source)))


def _assignments(tree: ast.Module) -> Iterator[tuple[str, Any]]:
    for statement in tree.body:
        match statement:
            case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), _, ast.expr() as value):
                try:
                    yield name, ast.literal_eval(value)
                except ValueError:
                    yield name, COMPUTED
