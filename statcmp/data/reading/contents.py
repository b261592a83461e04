"""What a reader of any format hands over."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import pandas as pd

from statcmp.data.reading.cells import Cells

NO_ROWS = "The file has column names but no rows of data."


@dataclass(frozen=True)
class Contents:
    """A file's columns before they are typed, with what it says about them, as in `Source`."""

    columns: Mapping[str, Cells | pd.Series]
    notes: list[str]
    labels: dict[str, str] = field(default_factory=dict)
    codes: dict[str, dict[str, str]] = field(default_factory=dict)
    weight: str | None = None
    usual_decimal: str | None = "."
    missing: dict[str, list[str]] = field(default_factory=dict)  # the codes that it declares, already blank
    unmasked: dict[str, pd.Series] = field(default_factory=dict)  # those columns with the codes still in them
    skipped: list[int] = field(default_factory=list)
