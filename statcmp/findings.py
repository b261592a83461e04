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
    """Something the reader must know. `code` is stable; `message` holds aggregates only."""

    code: str
    message: str
    remedy: str = ""
    severity: Severity = Severity.WARNING


def answer_lines(results: Mapping[str, Any]) -> list[str]:
    """The answer in a stored results.json, which is never quoted without the findings that may void it."""
    critical = (finding for finding in results.get("findings", ()) if finding["severity"] == "critical")
    return [results.get("answer", "Done."), *(f"Caution: {finding['message']}" for finding in critical)]
