"""What a job's notebook takes, read without running it."""

import ast
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from statcmp.declarations import holds_names, with_numbers
from statcmp.errors import InputError
from statcmp.run.own_modules import imported_names
from statcmp.run.parameters import NOTEBOOKS, parameters_of
from statcmp.run.templates import notebook_path, read_notebook

COMPUTED = object()  # a default that only running the notebook would tell
# Parameters that mean something else in one notebook, each with the test of whether a value is meant for it.
SECOND_MEANINGS: dict[str, tuple[str, Callable[[Any], bool]]] = {
    "reference": ("logistic", lambda value: str(value).casefold() in ("first", "last")),
    "sensitivity": ("mlp", lambda value: not isinstance(with_numbers(value), float)),
    "model": ("develop", lambda _: True),  # to the others, a column's name
    "exclude": ("predictions", lambda _: False),  # to the others, these two name predictors
    "categorical": ("predictions", lambda _: False),
}


@dataclass(frozen=True)
class JobNotebook:
    path: Path
    defaults: Mapping[str, Any]  # every parameter that it takes
    declared_as: str | None  # which of statcmp's notebooks it is, or is an edited copy of
    imports: frozenset[str] = frozenset()

    def takes(self, name: str, value: Any, sharing: Iterable["JobNotebook"]) -> bool:
        """Whether a setting that the notebooks `sharing` have in common is meant for this one."""
        if name in self.defaults and name in SECOND_MEANINGS and self.declared_as:
            special, is_for_special = SECOND_MEANINGS[name]
            kinds = {other.declared_as for other in sharing if name in other.defaults and other.declared_as}
            if special in kinds and len(kinds) > 1:
                return is_for_special(value) == (self.declared_as == special)
        return name in self.defaults

    def as_meant(self, name: str, value: Any) -> Any:
        """A value of the batch file, in which 1.10 is a number unless the parameter takes names."""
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
    return JobNotebook(base / name, defaults, declared_as, frozenset(imported_names(source)))


def _assignments(tree: ast.Module) -> Iterator[tuple[str, Any]]:
    for statement in tree.body:
        match statement:
            case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), _, ast.expr() as value):
                try:
                    yield name, ast.literal_eval(value)
                except ValueError:
                    yield name, COMPUTED
