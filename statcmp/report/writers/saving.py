"""Saving a report under the settings that it carries: the one way in which a run is written."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from html import escape
from os import PathLike
from pathlib import Path
from urllib.parse import quote

from statcmp.data.names import counted
from statcmp.errors import InputError
from statcmp.evaluation.parameters.output import Output
from statcmp.report.document.blocks import Report
from statcmp.report.document.wording import listed
from statcmp.report.provenance import provenance_section
from statcmp.report.writers.files import write_report
from statcmp.report.writers.folders import (
    CHECKSUMS,
    FOLDER_VARIABLE,
    NOTEBOOK,
    PAGE,
    RESULTS,
    RESULTS_FORMAT,
    naming_cause,
    read_results,
    staged,
)


@dataclass(frozen=True, repr=False)
class Saved:
    """What `save` wrote: `files` lie in `folder`, which is None if it wrote nothing."""

    folder: Path | None = None
    files: tuple[str, ...] = ()
    is_silent: bool = False  # under the command, which names the folder itself

    def __repr__(self) -> str:
        return self._message(str((self.folder or Path()) / PAGE), self._other_files())

    def _repr_html_(self) -> str:
        page = (self.folder or Path()) / PAGE
        link = f'<a href="{_url(page)}" target="_blank">{escape(str(page))}</a>'
        message = self._message(link, escape(self._other_files()))
        return message and f'<p class="tex2jax_ignore mathjax_ignore">{message}</p>'

    def _message(self, page: str, others: str) -> str:
        if self.is_silent:
            return ""
        if self.folder is None:
            return "Nothing was saved, as no folder was named. In a notebook's parameters, set out."
        return f"Saved {page}. Beside it are {others}."

    def _other_files(self) -> str:
        folders = [name.split("/")[0] for name in self.files if "/" in name]
        single = [name for name in self.files if "/" not in name and name != PAGE]
        grouped = [f"{counted(folders.count(name), 'file')} in {name}/" for name in dict.fromkeys(folders)]
        return listed([*single, *grouped], most=20)


def _url(page: Path) -> str:
    """Jupyter follows a link that starts from the notebook's folder, and a browser none to `file:`."""
    page = page.absolute()
    if page.anchor != Path.cwd().anchor:  # another drive, to which no relative path leads
        return page.as_uri()
    return quote(Path(os.path.relpath(page)).as_posix())


def with_provenance(report: Report) -> Report:
    """The report, ending in the section "provenance": its settings and the software used."""
    section = provenance_section(report.call.settings, report.results)
    return replace(report, sections={**report.sections, "provenance": section})


def save_report(
    report: Report, folder: str | PathLike[str] | None, formats: str | Sequence[str] = ()
) -> Saved:
    """Without a folder it goes to that of the command or batch that runs the notebook, if one does."""
    if not isinstance(folder, str | PathLike | None) or folder == "":
        raise InputError(f"Name a folder to save in, not {folder!r}.")
    formats = Output.check({"formats": formats}).formats
    call, report = report.call, with_provenance(report)
    run = {
        "format": RESULTS_FORMAT,
        "notebook": call.analysis,
        "seed": call.settings.get("seed", 0),
        "settings": call.settings,
    }
    if folder is not None:
        folder = Path(folder).expanduser()
        with staged(folder, call.inputs, analysis=call.analysis) as staging:
            write_report(report, staging, run, formats=formats)
            files = read_results(staging)["files"]
        return Saved(folder, (RESULTS, *files, CHECKSUMS))
    if commands := os.environ.get(FOLDER_VARIABLE):
        with naming_cause(Path(commands)):
            write_report(report, Path(commands), run, also=[NOTEBOOK], formats=formats)
    return Saved(is_silent=bool(commands))
