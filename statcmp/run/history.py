"""What a kernel's history says of the parameters, whose variables outlive the lines that set them."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from types import ModuleType
from typing import Any, Self

from statcmp.run.cell_code import assigned, comments, read
from statcmp.run.parameters.base import CELL_MARK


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
            is_bare = comments(source) == {CELL_MARK}
            if is_bare and position == cell.position + 1 > 0:
                cell.injected = names
            elif is_bare and cell.position < 0:  # it may follow a parameters cell of the user's own making
                cell = cls(position, names, helpers=read(source), set_since=cell.set_since)
            elif _is_version_of(template, source):
                deleted = cell.deleted.union(cell.names, cell.injected)
                cell = cls(position, names, helpers=read(source), deleted=deleted)
            cell.deleted.difference_update(names)
            cell.set_since.update(names)
        return cell

    def values(self, namespace: Mapping[str, Any], declared: Collection[str], shown: Collection[str]) -> dict:
        """The values of the `declared` parameters that are set.

        A variable from before the cell ran, or a module such as `time`, only shares a parameter's name.
        """
        if self.position >= 0:
            declared = self.set_since.union(shown).intersection(declared) - self.deleted
        variables = ((name, value) for name, value in namespace.items() if name in declared)
        return {name: value for name, value in variables if not isinstance(value, ModuleType)}


def _is_version_of(template: str, source: str) -> bool:
    """The cell is known by its heading or, if that was edited, by most of its comments."""
    usual = comments(template)
    return source.startswith(f"{CELL_MARK}\n") or len(usual & comments(source)) > len(usual) / 2
