"""What a kernel's history says of a notebook, whose variables outlive the lines that set them."""

import ast
import io
import tokenize
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any, Self

from statcmp.run.parameters.base import CELL_MARK

RESULTS = frozenset({"result", "analysis", "study", "report"})
STEPS = RESULTS | {"table"}


@dataclass
class ParametersCell:
    """The newest run of the parameters cell, together with the cell that papermill may add to it."""

    position: int = -1  # in the history; negative if it has not run
    names: list[str] = field(default_factory=list)
    injected: list[str] = field(default_factory=list)
    helpers: set[str] = field(default_factory=set)  # the names that it reads
    deleted: set[str] = field(default_factory=set)  # the names last set by lines that it has since lost
    set_since: set[str] = field(default_factory=set)  # by it, or by any cell that ran later

    @classmethod
    def newest(cls, history: Sequence[str], template: str) -> Self:
        """`template` is the cell as it was shipped."""
        cell = cls()
        for position, source in enumerate(history):
            names = assigned(source)
            if not names:
                continue
            # papermill's cell follows at once, with the same heading and no other comment.
            is_bare = _comments(source) == {CELL_MARK}
            if is_bare and position == cell.position + 1 > 0:
                cell.injected = names
            elif is_bare and cell.position < 0:  # it may follow a parameters cell of the user's own making
                cell = cls(position, names, helpers=_read(source), set_since=cell.set_since)
            elif _is_version_of(template, source):
                deleted = cell.deleted.union(cell.names, cell.injected)
                cell = cls(position, names, helpers=_read(source), deleted=deleted)
            cell.deleted.difference_update(names)
            cell.set_since.update(names)
        return cell

    def values(self, namespace: Mapping[str, Any], declared: Collection[str], shown: Collection[str]) -> dict:
        """Of the `declared` names. One that is not `shown` may be an older variable, such as `time`."""
        if self.position >= 0:
            declared = self.set_since.union(shown).intersection(declared) - self.deleted
        return {name: value for name, value in namespace.items() if name in declared}


def _is_version_of(template: str, source: str) -> bool:
    """The cell is known by its heading or, if that was edited, by most of its comments."""
    usual = _comments(template)
    return source.startswith(f"{CELL_MARK}\n") or len(usual & _comments(source)) > len(usual) / 2


@cache
def _comments(source: str) -> set[str]:
    tokens = tokenize.generate_tokens(io.StringIO(source).readline)
    return {token.string for token in tokens if token.type == tokenize.COMMENT}


@cache
def _nodes(source: str) -> list[ast.AST]:
    """The cell's own, without those of the functions and classes that it defines."""
    try:
        nodes: list[ast.AST] = [ast.parse(source)]
    except SyntaxError:
        return []
    scopes = (ast.FunctionDef, ast.ClassDef, ast.comprehension)
    for node in nodes:
        nodes += [child for child in ast.iter_child_nodes(node) if not isinstance(child, scopes)]
    return nodes


def assigned(source: str) -> list[str]:
    return [n.id for n in _nodes(source) if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)]


def _read(source: str) -> set[str]:
    nodes = ast.walk(_nodes(source)[0])
    return {n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Load)}


def keywords_written(source: str) -> set[str | None]:
    """Those of the cell's calls that also unpack others with `**`."""
    calls = ({keyword.arg for keyword in n.keywords} for n in _nodes(source) if isinstance(n, ast.Call))
    return set().union(*(keywords for keywords in calls if None in keywords))


class Leftovers:
    """The tables and results that a Stop, an error or a change of parameters has left behind."""

    def __init__(self, shell: Any) -> None:
        self.shell = shell
        self.settings = ""
        self.before: dict[str, Any] = {}
        self.left: dict[str, Any] = {}
        shell.events.register("post_run_cell", self._after_cell)

    @classmethod
    @cache
    def of(cls, shell: Any) -> Self:
        return cls(shell)

    def note_settings(self, settings: str) -> None:
        if settings != self.settings:
            self.left |= self._now(RESULTS)
        self.settings = settings

    def names(self) -> list[str]:
        return [name for name, value in self._now(self.left).items() if value is self.left[name]]

    def _after_cell(self, outcome: Any) -> None:
        for name in STEPS.intersection(assigned(self.shell.transform_cell(outcome.info.raw_cell))):
            if outcome.success:
                self.left.pop(name, None)
            elif name in self.before:
                self.left[name] = self.before[name]
        self.before = self._now(STEPS)

    def _now(self, names: Collection[str]) -> dict[str, Any]:
        return {name: self.shell.user_ns[name] for name in sorted(names) if name in self.shell.user_ns}
