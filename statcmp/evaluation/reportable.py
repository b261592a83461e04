"""What every result has: the record of the call that made it, its display, plots and report."""

from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import wraps
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from statcmp.data.names import find
from statcmp.data.parameters import ReadingOptions
from statcmp.data.provenance import Source, recorded_source
from statcmp.declarations import INPUT, Declaration, declared
from statcmp.models.catalog import MODEL_SUFFIXES, OPTIONS, Model
from statcmp.models.spelling import MAX_VALUES, constructor_text
from statcmp.slow_imports import loading
lazy from statcmp.report.presenters import presenter_for

# These take a column's name, or else a value for each row, which a report may not hold.
ROW_WISE_SETTINGS = ("target", "groups", "cv")
SETTINGS_WITH_LEVELS = ("positive", "reference_levels")
HiddenLevels = Mapping[str, Mapping[str, str]]  # column -> rare level -> its placeholder


@dataclass(frozen=True)
class Call:
    """The record of the call that made a result: the analysis, its settings and its input files."""

    analysis: str = ""  # as the command names it
    settings: Mapping[str, Any] = field(default_factory=dict)  # JSON's types; files by their names alone
    inputs: tuple[str, ...] = field(default=(), repr=False)  # paths that saving must not overwrite

    @classmethod
    def from_settings(
        cls, analysis: str, given: Declaration, source: Source | None, hidden: HiddenLevels | None = None
    ) -> Self:
        """Record a call on the table from `source`, with placeholders for its `hidden` rare levels."""
        settings: dict[str, Any] = {"data": source and source.name, "second_sheet": None}
        paths = [source.path if source else None]
        for name, value in given:
            if INPUT in type(given).model_fields[name].metadata and value is not None:
                file = _as_source(value)
                settings[name] = file.name
                paths.append(file.path)
                if "sheet" in file.options and name != "codebook":
                    settings["second_sheet"] = file.options["sheet"]
            elif name in ROW_WISE_SETTINGS and hasattr(value, "__len__") and not isinstance(value, str):
                settings[name] = f"<{len(value)} values>"
            else:
                settings[name] = as_recorded(value)
        paths += [str(Path(file).expanduser().resolve()) for file in given.model_files()]
        placeholders = {level: shown for own in (hidden or {}).values() for level, shown in own.items()}
        for name in settings.keys() & SETTINGS_WITH_LEVELS:
            settings[name] = _without_rare_levels(settings[name], placeholders)
        settings |= _reading_options(source.options if source else {}, settings)
        return cls(analysis, settings, tuple(filter(None, paths)))


def _reading_options(given: Mapping[str, Any], settings: Mapping[str, Any]) -> dict[str, Any]:
    """Return the options by which the table was read. One that the analysis also got is kept twice."""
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


def _without_rare_levels(value: Any, placeholders: Mapping[str, str]) -> Any:
    if isinstance(value, dict):
        return {key: _without_rare_levels(item, placeholders) for key, item in value.items()}
    if isinstance(value, list):
        return [_without_rare_levels(item, placeholders) for item in value]
    if value is not None and (level := find(value, placeholders)):
        return placeholders[level]
    if isinstance(value, str) and "," in value:  # a list typed as one text
        return ",".join(_without_rare_levels(value.split(","), placeholders))
    return value


def as_recorded(value: Any) -> Any:
    """Copy a setting in JSON's types. An object becomes its description, and data only their number."""
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, PathLike) or (isinstance(value, str) and value.lower().endswith(MODEL_SUFFIXES)):
        return Path(value).name
    if getattr(value, "is_storable", None) is True:
        return value.about.description
    if isinstance(value, Model):
        options = {name: getattr(value, name) for name in ("model", *OPTIONS)}
        return as_recorded({name: own for name, own in options.items() if own is not None} | value.settings)
    if isinstance(value, Mapping):
        return {str(key): as_recorded(item) for key, item in value.items()}
    if isinstance(value, list | tuple | pd.Index):
        is_data = len(value) > MAX_VALUES and not all(isinstance(item, str) for item in value)
        return f"<{len(value)} values>" if is_data else [as_recorded(item) for item in value]
    return value if isinstance(value, int | float | str | None) else constructor_text(value)


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Reportable:
    """The base class of results. A subclass is a frozen dataclass with `repr=False`.

    `statcmp.report.presenters` chooses its report, display and plots by its type.
    """

    call: Call = field(default_factory=Call)

    @property
    def settings(self) -> dict[str, Any]:
        """The settings that made this result, with the file's name and how it was read."""
        return deepcopy(dict(self.call.settings))

    @loading()
    def report(self) -> Any:
        """Build the whole report on this result.

        Returns
        -------
        Report
            The report. It displays in a notebook, and so does one section, such as ``report["methods"]``.
        """
        return self._presenter().report(self)

    @loading()
    def plot(self, kind: str | None = None, ax: Any = None) -> Any:
        """Draw one of the report's figures.

        Parameters
        ----------
        kind : str, optional
            The figure, such as "roc"; by default the first. The error for an unknown kind lists those
            that this result has.
        ax : matplotlib.axes.Axes, optional
            The axes to draw on, which keep their style. By default a new figure in the report's style.

        Returns
        -------
        matplotlib.axes.Axes
            The axes that were drawn on.
        """
        return self._presenter().plot(self, kind, ax)

    @loading()
    def save(self, folder: str | PathLike[str] | None, formats: str | Sequence[str] = ()) -> Any:
        """Write the report's page, results.json, tables and figures to a folder.

        Parameters
        ----------
        folder : str, path-like or None
            Where to write. An earlier run of this analysis there is replaced. With None, nothing is
            written, unless the command or a batch runs the notebook and has a folder of its own.
        formats : str or list of str, optional
            Further files for a journal: any of "docx", "latex", "pdf" and "png".

        Returns
        -------
        SavedFiles
            The `folder` and the `files` that were written. A notebook shows a link to the page.

        Raises
        ------
        InputError
            If the folder cannot be written to, or holds files that would be lost.
        """
        return self._presenter().save(self.report(), folder, formats)

    def __repr__(self) -> str:
        return repr(self._presenter().summary(self))

    def _repr_html_(self) -> str:
        return self._presenter().summary(self).styled_html()

    @loading()
    def _presenter(self) -> Any:
        # The one import that leads up through the layers. It is deferred, since reports need matplotlib.
        return presenter_for(self)

    def _source(self) -> Source | None:
        """Return the source of the table that was analysed."""
        return self.dataset.source  # type: ignore[attr-defined]


def analysis[Result: Reportable](
    name: str, declaration: type[Declaration]
) -> Callable[[Callable[..., Result]], Callable[..., Result]]:
    """Decorate an analysis as `declared` does, and record each call on its result under `name`."""

    def decorate(function: Callable[..., Result]) -> Callable[..., Result]:
        @wraps(function)
        def recorded(*arguments: Any, settings: Declaration, **others: Any) -> Result:
            result = function(*arguments, settings=settings, **others)
            hidden = result.dataset.hidden if hasattr(result, "dataset") else {}
            call = Call.from_settings(name, settings, result._source(), hidden)
            return replace(result, call=replace(call, inputs=(*call.inputs, *result.call.inputs)))

        return declared(declaration)(recorded)

    return decorate
