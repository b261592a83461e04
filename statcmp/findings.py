"""Caveats that travel with a result."""

from dataclasses import dataclass
from enum import IntEnum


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
