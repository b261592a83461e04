"""The tables and results that a Stop, an error or a change of parameters has left behind in a kernel."""

from functools import cache
from inspect import getattr_static
from typing import Any, Self

from statcmp.run.cell_code import assigned

TABLE = "table"  # the notebooks' name for the data, from which every result is made


class Leftovers:
    """A result and its report are known by the record of the call that they share, whatever their names."""

    def __init__(self, shell: Any) -> None:
        self.shell = shell
        self.settings: str | None = None
        self.before_cell: dict[str, Any] = {}
        self.left: dict[str, Any] = {}
        shell.events.register("post_run_cell", self._after_cell)

    @classmethod
    @cache
    def of(cls, shell: Any) -> Self:
        return cls(shell)

    def note_settings(self, settings: str) -> None:
        if self.settings not in (None, settings):
            self.left |= self._results()
        self.settings = settings

    def behind(self, report: Any) -> str | None:
        """The name of a leftover that the report was made from, or that it is."""
        for name, value in self.left.items():
            is_still_there = self.shell.user_ns.get(name) is value
            if is_still_there and (name == TABLE or value is report or _is_source(value, report)):
                return name
        return None

    def _after_cell(self, outcome: Any) -> None:
        for name in assigned(self.shell.transform_cell(outcome.info.raw_cell)):
            if outcome.success:
                self.left.pop(name, None)
            elif name in self.before_cell:
                self.left[name] = self.before_cell[name]
        self.before_cell = self._results()
        if TABLE in self.shell.user_ns:
            self.before_cell[TABLE] = self.shell.user_ns[TABLE]

    def _results(self) -> dict[str, Any]:
        """IPython's own `_` and `_12` hold whatever a cell showed, and are passed over."""
        variables = ((name, value) for name, value in self.shell.user_ns.items() if not name.startswith("_"))
        return {name: value for name, value in variables if _call_of(value) is not None}


def _call_of(value: Any) -> Any:
    return getattr_static(value, "call", None)  # runs no code of the user's objects


def _is_source(value: Any, report: Any) -> bool:
    """An older report of the same result is no source: it may be left over while the result is current."""
    return not isinstance(value, type(report)) and _call_of(value) is report.call
