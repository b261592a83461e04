"""A notebook's side of a run: checking its parameters, reading its table and saving its report."""

import os
import re
from collections.abc import Collection, Mapping
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from statcmp.data.parameters.roles import Roles
from statcmp.data.reading import read_table
from statcmp.errors import InputError
from statcmp.report.writers.folders import (
    FOLDER_VARIABLE,
    NOTEBOOK,
    RESULTS_FORMAT,
    check_analysis,
    check_folder,
    staged,
)
from statcmp.run.cluster import on_cluster
from statcmp.run.parameters import parameters_of
from statcmp.run.parameters.base import CELL_MARK, DataParameters, ReadingParameters

if TYPE_CHECKING:
    from statcmp.report.document.blocks import Report, Section

_READING = tuple(ReadingParameters.model_fields)
_ROLES = tuple(Roles.model_fields)


class Session:
    """One run of a notebook, made from its `globals()` right after the parameters cell.

    `parameters` are the checked settings. A notebook that takes a table also gets `table`, the
    arguments of `prepare` as `roles`, and its remaining arguments as `options`, with any second
    file already read. `own` names any parameters that the user has added to the cell.
    """

    def __init__(self, notebook: str, namespace: Mapping[str, Any], *, own: Collection[str] = ()) -> None:
        self.notebook = notebook
        declared = parameters_of(notebook)
        names = [*_names_last_assigned(namespace), *declared.model_fields]
        values = {name: namespace[name] for name in names if name in namespace and name not in own}
        self.parameters: Any
        self.parameters = declared.check(values)
        if self.parameters.out is not None:
            folder = Path(self.parameters.out).expanduser()
            check_analysis(folder, notebook)
            check_folder(folder, self.parameters.inputs().values())
        if not issubclass(declared, DataParameters):
            return
        if self.parameters.data is None:
            self.table = declared.example()
            defaults = declared.example_settings
            values |= {
                k: v for k, v in defaults.items() if k in declared.model_fields and values.get(k) is None
            }
        else:
            self.table = self.read(self.parameters.data)
        whole = _names_and_labels(self.table, getattr(self.parameters, "target", None))
        self.parameters = declared.check(values, whole=whole)

    def read(self, path: str, **instead: Any) -> pd.DataFrame:
        """Read a file with the run's reading options."""
        options = {
            name: getattr(self.parameters, name) for name in _READING if hasattr(self.parameters, name)
        }
        options.pop("second_sheet", None)
        return read_table(path, **options | instead, keep_mixed=True)

    def _read_second(self, name: str, path: str) -> pd.DataFrame:
        """Which rows hold names or totals is a fact about the first file alone, unless it has no names."""
        header = 0 if self.parameters.header == 0 else None
        own = {"sheet": self.parameters.second_sheet, "header": header, "footer": None}
        if Path(path).suffix != Path(self.parameters.data or path).suffix:
            own |= {"encoding": None, "separator": None, "header": None}
        try:
            return self.read(path, **own)
        except InputError as error:
            cause = str(error).replace("`sheet`", "`second_sheet`")
            if "`header`" in cause or "`footer`" in cause:
                cause += " Those options apply to `data` alone, so edit this file."
            raise InputError(f"In `{name}`: {cause}") from None

    @property
    def roles(self) -> dict[str, Any]:
        return {name: value for name, value in self.parameters if name in _ROLES}

    @property
    def options(self) -> dict[str, Any]:
        others = (*_READING, *_ROLES, "data", "out", "scheduler")
        options = {name: value for name, value in self.parameters if name not in others}
        return options | {
            name: self._read_second(name, path)
            for name, path in self.parameters.inputs().items()
            if name in options
        }

    def workers(self) -> AbstractContextManager[None]:
        """Fit on the Dask cluster that `scheduler` names, if it names one."""
        return on_cluster(self.parameters.scheduler)

    def save(self, report: "Report") -> "Section":
        """Write the run's folder, if there is one, and show the settings and software used."""
        from statcmp.report.provenance import provenance_section
        from statcmp.report.writers.files import write_report

        inputs = self.parameters.inputs()
        settings = {name: getattr(self.parameters, name) for name in self.parameters.names() if name != "out"}
        settings |= {name: Path(path).name for name, path in inputs.items()}
        provenance = provenance_section(settings, report.results)
        complete = replace(report, sections={**report.sections, "provenance": provenance})
        run = {
            "format": RESULTS_FORMAT,
            "notebook": self.notebook,
            "seed": self.parameters.seed,
            "settings": settings,
        }
        if staging := os.environ.get(FOLDER_VARIABLE):
            write_report(complete, Path(staging), run, also=[NOTEBOOK])
        elif self.parameters.out is not None:
            with staged(Path(self.parameters.out).expanduser(), inputs.values()) as folder:
                write_report(complete, folder, run)
        return provenance


def _names_last_assigned(namespace: Mapping[str, Any]) -> list[str]:
    """The names set by the newest parameters cell: papermill only warns of one that it does not know."""
    cells = [source for source in namespace.get("In", ()) if source.startswith(CELL_MARK)]
    return re.findall(r"^([^\s#=:]+)\s*(?::[^=\n]*)?=", cells[-1], flags=re.MULTILINE) if cells else []


def _names_and_labels(table: pd.DataFrame, target: object) -> set[str]:
    """Column names and outcome labels, which a list parameter must take whole."""
    labels = table[target].dropna().unique() if target in table.columns else ()
    return {str(text) for text in (*table.columns, *labels)}
