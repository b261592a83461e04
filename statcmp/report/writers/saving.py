"""Saving a report, with the settings and software that made it. Every run is written through here."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from html import escape
from os import PathLike
from pathlib import Path
from typing import Any
from urllib.parse import quote

import pandas as pd

from statcmp.data.names import counted
from statcmp.errors import InputError
from statcmp.evaluation.parameters import SavingOptions
from statcmp.models.spelling import in_words
from statcmp.report.document.blocks import Block, Paragraph, Report, Section, Table
from statcmp.report.document.wording import listed, without_folders
from statcmp.report.writers.files import versions, write_report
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

# Where a run happened says nothing of its result, and may not leave the author's machine.
PRIVATE_SETTINGS = ("scheduler", "n_jobs")
# Settings that do nothing unless another calls for them.
APPLY_IF: dict[str, Callable[[Mapping[str, Any]], bool]] = {
    "n_imputations": lambda settings: settings.get("impute") == "multiple",
    "n_knots": lambda settings: bool(settings.get("splines")),
    **dict.fromkeys(
        ("removal", "p_enter", "p_remove"), lambda settings: settings.get("selection") != "enter"
    ),
}


def provenance_section(settings: Mapping[str, Any], results: Mapping[str, Any]) -> Section:
    """Build the section that lists the settings that took effect, and the software's versions."""
    used = {name: value for name, value in settings.items() if _was_used(name, settings)}
    if "models" in used and results.get("models"):
        used["models"] = list(results["models"])  # their settings have a table of their own
    values = [without_folders(" ".join(_in_words(value).split())) for value in used.values()]
    frame = pd.DataFrame({"Value": values}, pd.Index(list(used), name="Setting"))
    lines = [f"Software: {', '.join(map(' '.join, versions().items()))}."]
    if digest := results.get("data", {}).get("sha256"):
        lines.append(f"SHA-256 of the data: {digest}.")
    blocks: list[Block] = [Table("settings", "The settings of this run.", frame)] if used else []
    return Section("Reproducing this report", [*blocks, *(Paragraph(line, "small") for line in lines)])


def _was_used(name: str, settings: Mapping[str, Any]) -> bool:
    if name in PRIVATE_SETTINGS or settings[name] is False or settings[name] in (None, [], ()):
        return False
    return name not in APPLY_IF or APPLY_IF[name](settings)


def _in_words(value: Any) -> str:
    """Describe a setting's value. A list of names is given whole, however long."""
    is_names = isinstance(value, list) and all(isinstance(item, str) for item in value)
    return ", ".join(value) if is_names else in_words(value)


@dataclass(frozen=True, repr=False)
class SavedFiles:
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
    """Return a relative link to the page: Jupyter follows those, and a browser blocks links to `file:`."""
    page = page.absolute()
    if page.anchor != Path.cwd().anchor:  # another drive, to which no relative path leads
        return page.as_uri()
    return quote(Path(os.path.relpath(page)).as_posix())


def with_provenance(report: Report) -> Report:
    """Return the report with a last section, "provenance", on its settings and software."""
    section = provenance_section(report.call.settings, report.results)
    printed = [other for other in report.supplement if other.title != section.title]
    return replace(
        report, sections={**report.sections, "provenance": section}, supplement=[*printed, section]
    )


def save_report(
    report: Report, folder: str | PathLike[str] | None, formats: str | Sequence[str] = ()
) -> SavedFiles:
    """Save a report in `folder`, or without one, in that of the command or batch that runs the notebook."""
    if not isinstance(folder, str | PathLike | None) or folder == "":
        raise InputError(f"Name a folder to save in, not {folder!r}.")
    formats = SavingOptions.check({"formats": formats}).formats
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
        return SavedFiles(folder, (RESULTS, *files, CHECKSUMS))
    if run_folder := os.environ.get(FOLDER_VARIABLE):
        with naming_cause(Path(run_folder)):
            write_report(report, Path(run_folder), run, also=[NOTEBOOK], formats=formats)
    return SavedFiles(is_silent=bool(run_folder))
