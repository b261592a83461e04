"""A notebook's side of a run: checking its parameters, handing them to the library and saving its report."""

import inspect
import os
import re
import sys
from collections.abc import Callable, Collection, MutableMapping
from contextlib import AbstractContextManager, suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from statcmp.data.parameters import Roles
from statcmp.errors import InputError, unknown_name
from statcmp.report.writers.folders import FOLDER_VARIABLE, check_analysis, check_folder
from statcmp.run.cell_code import keywords_beside
from statcmp.run.history import ParametersCell
from statcmp.run.leftovers import Leftovers
from statcmp.run.parameters import parameters_of
from statcmp.run.parameters.base import ReadingParameters, RunParameters
from statcmp.slow_imports import loading

if TYPE_CHECKING:
    import pandas as pd

    from statcmp.report.document.blocks import Report

_READING = tuple(ReadingParameters.model_fields)
_ROLES = tuple(Roles.model_fields)
_SAVING = ("out", "formats")
_RUNNING = ("n_jobs", "scheduler", "cache", "checkpoints")  # which change no result


class Session:
    """One run of a notebook, made from its `globals()` right after the parameters cell.

    It checks the parameters, and sets the cell's variables to their checked values: a command line's
    "a,b" becomes a list, and a deleted line its default. `parameters` holds them all. `own` names any
    parameters that the user has added to the cell.
    """

    @loading()
    def __init__(
        self, notebook: str, namespace: MutableMapping[str, Any], *, own: Collection[str] = ()
    ) -> None:
        self.notebook, self._declared = notebook, parameters_of(notebook)
        self._history = namespace.get("In", ())
        self._cell = ParametersCell.newest(self._history, self._declared.cell())
        known = [name for name in self._declared.model_fields if name not in own]
        _refuse_unknown(self._cell, known, own)
        self._check(self._cell.values(namespace, known, self._declared.in_cell()))
        if self.parameters.out is not None:
            folder = Path(self.parameters.out).expanduser()
            check_analysis(folder, notebook)
            check_folder(folder, self.parameters.inputs().values())
        written = {*self._declared.in_cell(), *self._cell.names, *self._cell.deleted}.intersection(known)
        namespace.update({name: getattr(self.parameters, name) for name in written})
        self._leftovers = Leftovers.of(namespace["get_ipython"]()) if "get_ipython" in namespace else None
        if self._leftovers:
            self._leftovers.note_settings(repr([notebook, self._without(*_SAVING, *_RUNNING)]))

    def _check(self, values: dict[str, Any]) -> None:
        if values.get("data") is None:
            example = self._declared.example_settings.items()
            values |= {k: v for k, v in example if k in self._declared.model_fields and values.get(k) is None}
        self.parameters: Any = self._declared.check(values)
        if hasattr(self._declared, "example") and any(map(_may_split_a_name, values.items())):
            # A file that cannot be read is for the cell that reads it to report.
            with suppress(InputError):
                whole = _names_and_labels(self.table, values.get("target"))
                self.parameters = self._declared.check(values, whole=whole)

    def __repr__(self) -> str:
        return f"The parameters of {self.notebook} are checked."

    def others(self, function: Callable[..., Any]) -> dict[str, Any]:
        """The further parameters that are set and that `function` takes, for its call's `**`.

        An argument that the call itself spells out wins, and is left out here.
        """
        self._check_is_current()
        in_call = keywords_beside(sys._getframe(1), cell="".join(self._history[-1:]))
        spelt_out = {*self._declared.in_cell(), *in_call}
        signature = inspect.signature(function).parameters
        names = set(signature)
        if any(parameter.kind == parameter.VAR_KEYWORD for parameter in signature.values()):
            names |= set(self._without(*_READING, "scheduler"))
        defaults = {name: field.default for name, field in self._declared.model_fields.items()}
        given = {
            name: value
            for name, value in self._without(*spelt_out).items()
            if name in names and repr(value) != repr(defaults[name])
        }
        return self._with_second_files(given)

    @property
    def roles(self) -> dict[str, Any]:
        """The arguments of `prepare`."""
        return self.parameters.part(Roles)

    @property
    def options(self) -> dict[str, Any]:
        """Every argument of the analysis but `roles`."""
        return self._with_second_files(self._without(*_READING, *_ROLES, *_SAVING, "data", "scheduler"))

    def _without(self, *names: object) -> dict[str, Any]:
        return {name: value for name, value in self.parameters if name not in names}

    @cached_property
    @loading()
    def table(self) -> "pd.DataFrame":
        """The table that `data` is or names; without one, the notebook's example."""
        return self.parameters.example() if self.parameters.data is None else self.read(self.parameters.data)

    @loading()
    def read(self, path: Any, **instead: Any) -> "pd.DataFrame":
        """Read a file with the run's reading options. A DataFrame needs no reading."""
        from statcmp.data.reading import read_table
        from statcmp.data.reading.frames import as_frame

        if hasattr(path, "columns"):
            return as_frame(path)
        options = self.parameters.part(ReadingParameters)
        options.pop("second_sheet", None)
        return read_table(path, **options | instead, keep_mixed=True)

    def _with_second_files(self, options: dict[str, Any]) -> dict[str, Any]:
        files = {name: path for name, path in self.parameters.inputs().items() if name not in _ROLES}
        return options | {name: self._read_second(name, files[name]) for name in options if name in files}

    def _read_second(self, name: str, path: str) -> "pd.DataFrame":
        """`header` and `footer` describe the first file alone, but if that has no names nor has this."""
        header = 0 if self.parameters.header == 0 else None
        own = {"sheet": self.parameters.second_sheet, "header": header, "footer": None}
        if Path(path).suffix != Path(self.parameters.inputs().get("data", path)).suffix:
            own |= {"encoding": None, "separator": None, "header": None}
        try:
            return self.read(path, **own)
        except InputError as error:
            cause = str(error).replace("`sheet`", "`second_sheet`")
            if "`header`" in cause or "`footer`" in cause:
                cause += " Those options apply to `data` alone, so edit this file."
            raise InputError(f"In `{name}`: {cause}") from None

    @loading()
    def workers(self) -> AbstractContextManager[None]:
        """Fit on the Dask cluster that `scheduler` names, if it names one."""
        from statcmp.run.cluster import on_cluster

        return on_cluster(self.parameters.scheduler)

    def _completed(self, report: "Report") -> "Report":
        """The report, ending in the settings of its call. One without, as a batch's index, gets the run's."""
        from statcmp.evaluation.reportable import Call, as_recorded
        from statcmp.report.writers.saving import with_provenance

        if not report.call.analysis:
            inputs = self.parameters.inputs()
            settings = as_recorded(self._without(*_SAVING)) | {k: Path(v).name for k, v in inputs.items()}
            report = replace(report, call=Call(self.notebook, settings, tuple(inputs.values())))
        if "scheduler" in self._declared.model_fields:  # the run's alone: no call of the library takes it
            settings = {**report.call.settings, "scheduler": self.parameters.scheduler}
            report = replace(report, call=replace(report.call, settings=settings))
        return with_provenance(report)

    @loading()
    def save(self, report: "Report", **instead: Any) -> Any:
        """Write the report to `out` or the command's folder, unless it is left over from an earlier run.

        `out` and `formats` are the checked parameters, unless they are given here.
        Shows what was written, and for a report that does not yet end in them, the settings and software.
        """
        from IPython.display import display

        from statcmp.report.writers.html import HIDDEN_TAG
        from statcmp.report.writers.saving import save_report

        self._check_is_current()
        saving = RunParameters.check({name: getattr(self.parameters, name) for name in _SAVING} | instead)
        if name := self._leftovers and self._leftovers.behind(report):
            raise InputError(
                f"Nothing was saved: `{name}` is left from an earlier run, since its cell was stopped, "
                "failed or has not run with these parameters. Run that cell and those below it again."
            )
        complete = self._completed(report)
        folder = None if FOLDER_VARIABLE in os.environ else saving.out
        saved = save_report(complete, folder, saving.formats)
        if "provenance" in report.sections:
            return saved
        display(saved, metadata={HIDDEN_TAG: True})  # it names a folder, so it stays off the page
        return complete["provenance"]

    def _check_is_current(self) -> None:
        if ParametersCell.newest(self._history, self._declared.cell()).position != self._cell.position:
            raise InputError(
                "The parameters cell has run since they were checked. Run the cell with `Session` again."
            )


def _refuse_unknown(cell: ParametersCell, known: Collection[str], own: Collection[str]) -> None:
    """papermill only warns of a misspelt name. A variable that the cell itself reads is no misspelling."""
    for name in (*cell.names, *cell.injected):
        if name not in (*known, *own, *cell.helpers):
            error = unknown_name("parameter", name, known)
            remedy = " A variable of your own belongs in another cell, or in `own` of the Session."
            raise InputError(f"{error}{remedy}") if name in cell.names else error


def _may_split_a_name(parameter: tuple[str, Any]) -> bool:
    """Whether text that looks like a list may be one name, such as "weight, kg". Only the table tells."""
    name, value = parameter
    texts = [
        item for item in (value if isinstance(value, list | tuple) else [value]) if isinstance(item, str)
    ]
    return name not in ("data", *_SAVING) and any(re.search(r",|^\s*[\[{]", text) for text in texts)


def _names_and_labels(table: "pd.DataFrame", target: object) -> set[str]:
    """Column names and outcome labels, which a list parameter must take whole."""
    labels = table[target].unique() if target in table.columns else ()
    return {str(text) for text in (*table.columns, *labels)}
