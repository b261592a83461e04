"""What every result has: the record of the call that made it, its display, plots and report."""

from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import wraps
from importlib import import_module
from os import PathLike
from pathlib import Path
from typing import Any, ClassVar, Self, TypeVar

import numpy as np
import pandas as pd

from statcmp.data.names import find
from statcmp.data.parameters import ReadingOptions
from statcmp.data.provenance import Source, recorded_source
from statcmp.declarations import INPUT, Declaration, declared
from statcmp.models.catalog import Model
from statcmp.models.spelling import MAX_VALUES, spelt
from statcmp.slow_imports import loading

# These take a column's name, or else a value for each row, which a report may not hold.
BY_ROW = ("target", "groups", "cv")
NAMING_LEVELS = ("positive", "reference_levels")
Hidden = Mapping[str, Mapping[str, str]]


@dataclass(frozen=True)
class Call:
    analysis: str = ""  # as the command names it
    settings: Mapping[str, Any] = field(default_factory=dict)  # JSON's types; files by their names alone
    inputs: tuple[str, ...] = field(default=(), repr=False)  # paths that saving must not overwrite

    @classmethod
    def from_settings(
        cls, analysis: str, given: Declaration, source: Source | None, hidden: Hidden | None = None
    ) -> Self:
        """`source` is that of the table analysed, and `hidden` the stand-ins for its rare levels."""
        settings: dict[str, Any] = {"data": source and source.name, "second_sheet": None}
        paths = [source.path if source else None]
        for name, value in given:
            if INPUT in type(given).model_fields[name].metadata and value is not None:
                file = _as_source(value)
                settings[name] = file.name
                paths.append(file.path)
                if "sheet" in file.options and name != "codebook":
                    settings["second_sheet"] = file.options["sheet"]
            elif name in BY_ROW and hasattr(value, "__len__") and not isinstance(value, str):
                settings[name] = f"<{len(value)} values>"
            else:
                settings[name] = as_recorded(value)
        stand_ins = {level: shown for own in (hidden or {}).values() for level, shown in own.items()}
        for name in settings.keys() & NAMING_LEVELS:
            settings[name] = _without_rare_levels(settings[name], stand_ins)
        settings |= _reading_options(source.options if source else {}, settings)
        return cls(analysis, settings, tuple(filter(None, paths)))


def _reading_options(given: Mapping[str, Any], settings: Mapping[str, Any]) -> dict[str, Any]:
    """`missing` can be given both in reading and to the analysis, and then both are kept."""
    options = {}
    for name, declaration in ReadingOptions.model_fields.items():
        value = given.get(name, declaration.default)
        if settings.get(name) is None:
            options[name] = value
        elif value not in (None, settings[name]):
            options[f"{name}_on_reading"] = value
    return options


def _as_source(file: Any) -> Source:
    if isinstance(file, str | PathLike):
        path = Path(file).expanduser()
        return Source(path.name, "", path=str(path.resolve()))
    recorded = recorded_source(file) if isinstance(file, pd.DataFrame) else None
    return recorded or Source("a table in memory", "")


def _without_rare_levels(value: Any, stand_ins: Mapping[str, str]) -> Any:
    if isinstance(value, dict):
        return {key: _without_rare_levels(item, stand_ins) for key, item in value.items()}
    if isinstance(value, list):
        return [_without_rare_levels(item, stand_ins) for item in value]
    if value is not None and (level := find(value, stand_ins)):
        return stand_ins[level]
    if isinstance(value, str) and "," in value:  # a list typed as one text
        return ",".join(_without_rare_levels(value.split(","), stand_ins))
    return value


def as_recorded(value: Any) -> Any:
    """A copy of a setting in JSON's types. An object is spelt out, and data only counted."""
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, PathLike):
        return Path(value).name
    if isinstance(value, Model):
        options = {
            name: getattr(value, name) for name in ("model", "predictors", "exclude", "inputs", "tune")
        }
        return as_recorded({name: own for name, own in options.items() if own is not None} | value.settings)
    if isinstance(value, Mapping):
        return {str(key): as_recorded(item) for key, item in value.items()}
    if isinstance(value, list | tuple | pd.Index):
        is_data = len(value) > MAX_VALUES and not all(isinstance(item, str) for item in value)
        return f"<{len(value)} values>" if is_data else [as_recorded(item) for item in value]
    return value if isinstance(value, int | float | str | None) else spelt(value)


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
            return replace(result, call=Call.from_settings(name, settings, result._source(), hidden))

        return declared(declaration)(recorded)

    return decorate
