"""A notebook's side of a run: checking its parameters, handing them to the library and saving its report."""

import inspect
import os
import re
import reprlib
import warnings
from collections.abc import Callable, Collection, Mapping, MutableMapping
from contextlib import AbstractContextManager, suppress
from dataclasses import replace
from difflib import get_close_matches
from functools import cached_property
from pathlib import Path
from types import ModuleType
from typing import Any

lazy import pandas as pd
lazy from IPython.display import display

from statcmp.data.parameters import ReadingOptions, WeightedRoles
from statcmp.errors import InputError, unknown_name
from statcmp.evaluation.parameters import SavingOptions
from statcmp.report.writers.folders import FOLDER_VARIABLE, check_analysis, check_folder
from statcmp.run.parameters import parameters_of
from statcmp.slow_imports import loading
lazy from statcmp.data.reading import read_table
lazy from statcmp.data.reading.frames import as_frame
lazy from statcmp.evaluation.reportable import Call, as_recorded
lazy from statcmp.report.document.blocks import Report
lazy from statcmp.report.writers.html import HIDDEN_TAG
lazy from statcmp.report.writers.saving import save_report, with_provenance
lazy from statcmp.run.cluster import on_cluster

# The parameters that the session itself acts on, and that no analysis takes.
_SESSION_ONLY = ("data", "second_sheet", "scheduler", *SavingOptions.model_fields)
# Two letters swapped in a name of four, as in `sede`, score this much in difflib.
MISSPELLING_SIMILARITY = 0.75


class Session:
    """The checked parameters of a notebook, which are its variables as they stand now.

    A notebook makes its session in the cell that reads, fits and saves, so all three use the same values.
    The variables of the parameters cell are set to their checked values: a command's "a,b" becomes a list.

    Parameters
    ----------
    notebook : str
        Which of statcmp's notebooks this is, or is a copy of, such as "compare".
    namespace : dict
        The notebook's ``globals()``.
    own : collection of str, optional
        Variables that are the user's own, although their names are like a parameter's.
    """

    @loading()
    def __init__(
        self, notebook: str, namespace: MutableMapping[str, Any], *, own: Collection[str] = ()
    ) -> None:
        self.notebook, self._declaration = notebook, parameters_of(notebook)
        fields = self._declaration.model_fields
        # A module such as `time` only shares a parameter's name.
        variables = {k: v for k, v in namespace.items() if k not in own and not isinstance(v, ModuleType)}
        _check_spelling(variables, fields)
        values = {name: value for name, value in variables.items() if name in fields}
        if values.get("data") is None:
            example = self._declaration.example_settings
            values |= {k: v for k, v in example.items() if k in fields and values.get(k) is None}
        self.parameters: Any = self._declaration.check(values)
        if "data" in fields:
            self._keep_names_whole(values)
        if self.parameters.out is not None:
            folder = Path(self.parameters.out).expanduser()
            check_analysis(folder, notebook)
            check_folder(folder, self.parameters.files_read())
        namespace.update(
            {k: getattr(self.parameters, k) for k in self._declaration.in_cell() if k not in own}
        )

    def _keep_names_whole(self, values: Mapping[str, Any]) -> None:
        """Check again if text that looks like a list may be one column or label, such as "weight, kg"."""
        if not any(_looks_like_list(value) for name, value in values.items() if name not in _SESSION_ONLY):
            return
        with suppress(InputError):  # a file that cannot be read is reported when the notebook reads it
            if (table := self.table) is not None:
                labels = table[values["target"]].unique() if values.get("target") in table.columns else ()
                self.parameters = self._declaration.check(values, whole=set(map(str, (*table, *labels))))

    def __repr__(self) -> str:
        further = [f"{name}={reprlib.repr(value)}" for name, value in self._further_parameters().items()]
        return f"Further parameters: {', '.join(further) or 'none'}."

    def _further_parameters(self) -> dict[str, Any]:
        """Return the parameters, beyond those of the shipped cell, that differ from their defaults."""
        fields = self._declaration.model_fields
        further = self._without(*self._declaration.in_cell())
        # Arrays and tables do not compare with `!=`.
        return {name: value for name, value in further.items() if repr(value) != repr(fields[name].default)}

    def _without(self, *names: str) -> dict[str, Any]:
        return {name: value for name, value in self.parameters if name not in names}

    def others(self, function: Callable[..., Any]) -> dict[str, Any]:
        """Return the further parameters that are set and that `function` takes, to pass to it with ``**``."""
        signature = inspect.signature(function).parameters
        names = set(signature)
        if any(parameter.kind == parameter.VAR_KEYWORD for parameter in signature.values()):
            names |= set(self._without(*_SESSION_ONLY, *ReadingOptions.model_fields))
        return self._read_second_files({k: v for k, v in self._further_parameters().items() if k in names})

    @property
    def roles(self) -> dict[str, Any]:
        """The parameters that describe the columns, which `statcmp.inspect` takes."""
        return self.parameters.part(WeightedRoles)

    @property
    def options(self) -> dict[str, Any]:
        """All the parameters of the analysis other than `roles`."""
        options = self._without(*_SESSION_ONLY, *ReadingOptions.model_fields, *self.roles)
        return self._read_second_files(options)

    @cached_property
    def table(self) -> pd.DataFrame:
        """The table that the parameter `data` is or names."""
        return self.read(self.parameters.data)

    @loading()
    def read(self, data: Any, **instead: Any) -> pd.DataFrame:
        """Read a file with the notebook's reading options, or those given here.

        A DataFrame is taken as it is, and None gives the notebook's example.
        """
        if data is None:
            return self.parameters.example()
        if hasattr(data, "columns"):
            return as_frame(data)
        return read_table(data, **self.parameters.part(ReadingOptions) | instead, keep_mixed=True)

    def _read_second_files(self, options: dict[str, Any]) -> dict[str, Any]:
        """Replace the paths of `external` and `new_cases` with their tables."""
        files = {k: path for k, path in self.parameters.inputs().items() if k in options and k != "codebook"}
        return options | {name: self._read_second_file(name, path) for name, path in files.items()}

    def _read_second_file(self, name: str, path: str) -> pd.DataFrame:
        # `header` and `footer` describe `data` alone, but if that file has no column names, nor has this.
        header = 0 if self.parameters.header == 0 else None
        options = {"sheet": self.parameters.second_sheet, "header": header, "footer": None}
        if Path(path).suffix != Path(self.parameters.inputs().get("data", path)).suffix:
            options |= {"encoding": None, "separator": None, "header": None}
        try:
            return self.read(path, **options)
        except InputError as error:
            # The reader's remedies name the options of `data`.
            cause = str(error).replace("`sheet`", "`second_sheet`")
            cause = re.sub("`header`|`footer`", r"\g<0> (for `data` alone, so edit this file)", cause)
            raise InputError(f"In `{name}`: {cause}") from None

    @loading()
    def workers(self) -> AbstractContextManager[None]:
        """Send the fits of a ``with`` block to the Dask cluster that `scheduler` names, if it names one."""
        return on_cluster(self.parameters.scheduler)

    @loading()
    def save(self, report: Report, **instead: Any) -> Any:
        """Write the report to `out`, or to the folder of the command that runs the notebook.

        `out` and `formats` are the notebook's parameters, unless they are given here. Returns what was
        written. If the report lacked its section "provenance", this shows that and returns the section.
        """
        saving = SavingOptions.check(self.parameters.part(SavingOptions) | instead)
        complete = self._with_settings(report)
        saved = save_report(complete, None if FOLDER_VARIABLE in os.environ else saving.out, saving.formats)
        if "provenance" in report.sections:
            return saved
        display(saved, metadata={HIDDEN_TAG: True})  # it names a folder, so it stays off the page
        return complete["provenance"]

    def _with_settings(self, report: Report) -> Report:
        """End the report with the settings of its call or, if it has none, with the notebook's."""
        call = report.call
        if not call.analysis:
            inputs = self.parameters.inputs()
            settings = self._without(*SavingOptions.model_fields) | {k: Path(v) for k, v in inputs.items()}
            call = Call(self.notebook, as_recorded(settings), tuple(inputs.values()))
        if "scheduler" in self._declaration.model_fields:  # no call of the library takes it
            call = replace(call, settings={**call.settings, "scheduler": self.parameters.scheduler})
        return with_provenance(replace(report, call=call))


def _check_spelling(variables: Mapping[str, Any], parameters: Collection[str]) -> None:
    """Refuse a variable that is named nearly like a parameter, of which papermill would only warn.

    Once a session exists, the kernel may hold the variables of any cell, so this only warns too.
    """
    has_run = any(isinstance(value, Session) for value in variables.values())
    for name, value in variables.items():
        is_plain = isinstance(value, str | int | float | list | tuple | dict | os.PathLike)
        if not is_plain or name in (*parameters, "Out") or name.startswith("_"):  # IPython defines `Out`
            continue
        if get_close_matches(name.casefold(), parameters, cutoff=MISSPELLING_SIMILARITY):
            message = (
                f"{unknown_name('parameter', name, parameters)} In Jupyter, also run `del {name}`. "
                f"If the variable is your own, give the Session own=[{name!r}]."
            )
            if not has_run:
                raise InputError(message)
            warnings.warn(message, stacklevel=4)


def _looks_like_list(value: Any) -> bool:
    items = value if isinstance(value, list | tuple) else [value]
    return any(isinstance(item, str) and re.search(r",|^\s*[\[{]", item) for item in items)
