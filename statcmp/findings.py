"""Caveats that travel with a result."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import IntEnum
from typing import Any


class Severity(IntEnum):
    """Where a report shows a finding; lower is more prominent."""

    CRITICAL = 0  # may void the result: beside the verdict
    WARNING = 1  # qualifies the result: on the first screen
    NOTE = 2  # routine handling: with the description of the data


@dataclass(frozen=True)
class Finding:
    """A caveat on a result, which its reader must know.

    Parameters
    ----------
    code : str
        A name for this kind of finding, such as "missing_outcome". It stays the same between releases.
    message : str
        What was found. It holds aggregates only, never a row's values.
    remedy : str, default=""
        What the user can do about it.
    severity : Severity, default=Severity.WARNING
        CRITICAL if it may void the result, WARNING if it qualifies it, and NOTE for routine handling.
    """

    code: str
    message: str
    remedy: str = ""
    severity: Severity = Severity.WARNING


def answer_lines(results: Mapping[str, Any]) -> list[str]:
    """Return the answer in a results.json, followed by the critical findings that may void it."""
    critical = (finding for finding in results.get("findings", ()) if finding["severity"] == "critical")
    return [results.get("answer", "Done."), *(f"Caution: {finding['message']}" for finding in critical)]
