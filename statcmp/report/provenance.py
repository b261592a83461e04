"""The small print that lets a report be made again."""

from collections.abc import Callable, Mapping
from typing import Any

import pandas as pd

from statcmp.models.prose import in_words
from statcmp.report.document.blocks import Block, Paragraph, Section, Table
from statcmp.report.document.wording import without_folders
from statcmp.report.writers.files import versions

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
    """A list of columns is given whole, however long."""
    is_names = isinstance(value, list) and all(isinstance(item, str) for item in value)
    return ", ".join(value) if is_names else in_words(value)
