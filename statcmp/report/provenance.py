"""The small print that lets a report be made again."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from statcmp.models.prose import in_words
from statcmp.report.document.blocks import Block, Paragraph, Section, Table
from statcmp.report.document.wording import without_folders
from statcmp.report.writers.files import versions

# Where a run happened says nothing of its result, and may not leave the author's machine.
PRIVATE_SETTINGS = ("scheduler", "n_jobs")


def provenance_section(settings: Mapping[str, Any], results: Mapping[str, Any]) -> Section:
    used = {
        name: value
        for name, value in settings.items()
        if value is not False and value not in (None, [], ()) and name not in PRIVATE_SETTINGS
    }
    if "models" in used and results.get("models"):
        used["models"] = list(results["models"])  # their settings have a table of their own
    values = [without_folders(" ".join(_in_words(value).split())) for value in used.values()]
    frame = pd.DataFrame({"Value": values}, pd.Index(list(used), name="Setting"))
    lines = [f"Software: {', '.join(map(' '.join, versions().items()))}."]
    if digest := results.get("data", {}).get("sha256"):
        lines.append(f"SHA-256 of the data: {digest}.")
    blocks: list[Block] = [Table("settings", "The settings of this run.", frame)] if used else []
    return Section("Reproducing this report", [*blocks, *(Paragraph(line, "small") for line in lines)])


def _in_words(value: Any) -> str:
    """A list of columns is given whole, however long."""
    is_names = isinstance(value, list) and all(isinstance(item, str) for item in value)
    return ", ".join(value) if is_names else in_words(value)
