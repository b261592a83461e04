"""What every result can do: show itself, plot, make its report and save it."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import wraps
from importlib import import_module
from os import PathLike
from typing import Any, ClassVar, TypeVar

from statcmp.data.provenance import Source
from statcmp.declarations import Declaration, declared
from statcmp.evaluation.calls import Call
from statcmp.slow_imports import loading


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Reportable:
    """Base of the results. A subclass is a frozen dataclass with `repr=False`.

    `presenter` names the package of `statcmp.report` that has three functions of the result:
    `report` gives its `Report`, `summary` a short `Section`, and `plots` a `Plot` for each kind.
    Loading that package is the one link upwards between the layers.
    """

    presenter: ClassVar[str]
    call: Call = field(default_factory=Call)

    @property
    def settings(self) -> dict[str, Any]:
        """The settings that made this result, with the file's name and how it was read."""
        return deepcopy(dict(self.call.settings))

    @loading()
    def report(self) -> Any:
        """The whole report. It displays in a notebook, and so does a section such as `report["methods"]`."""
        return _presenting("writers.saving").with_provenance(_presenting(self.presenter).report(self))

    @loading()
    def plot(self, kind: str | None = None, ax: Any = None) -> Any:
        """Draw a figure of the report on the matplotlib Axes `ax`, or on a new one, and return the Axes.

        A wrong `kind` lists the kinds that this result has. Without one, the first is drawn.
        """
        return _presenting("document.plots").drawn(_presenting(self.presenter).plots(self), kind, ax)

    @loading()
    def save(self, folder: str | PathLike[str] | None, formats: str | Sequence[str] = ()) -> Any:
        """Write the page, results.json, tables and figures to `folder`, in place of an earlier run's.

        `formats` adds files for a journal. Returns what was written, which displays with a link.
        """
        return _presenting("writers.saving").save_report(self.report(), folder, formats)

    def __repr__(self) -> str:
        return repr(_presenting(self.presenter).summary(self))

    def _repr_html_(self) -> str:
        return _presenting(self.presenter).summary(self).styled_html()

    def _source(self) -> Source | None:
        """Where the table that was given came from."""
        return self.dataset.source  # type: ignore[attr-defined]


@loading()
def _presenting(module: str) -> Any:
    return import_module(f"statcmp.report.{module}")


Result = TypeVar("Result", bound=Reportable)


def analysis(
    name: str, declaration: type[Declaration]
) -> Callable[[Callable[..., Result]], Callable[..., Result]]:
    """`declared`, for a function whose result is to carry its settings. `name` is the command's."""

    def decorate(function: Callable[..., Result]) -> Callable[..., Result]:
        @wraps(function)
        def recorded(*arguments: Any, settings: Declaration, **others: Any) -> Result:
            result = function(*arguments, settings=settings, **others)
            hidden = result.dataset.hidden if hasattr(result, "dataset") else {}
            return replace(result, call=Call.of(name, settings, result._source(), hidden))

        return declared(declaration)(recorded)

    return decorate
