"""The cells of a text file or a sheet, before it is known where the table lies."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from statcmp.data.reading.cells import Cells

Row = list[str | None]
SAMPLED_ROWS = 200


@dataclass(frozen=True)
class Grid:
    """Every row of a text file or sheet, as trimmed text; empty cells are null."""

    columns: list[Cells]
    description: str  # a sentence on the file's format
    widths: np.ndarray | None = None  # the cells on each line of a text file
    usual_decimal: str | None = None  # the decimal mark, if the format implies one
    uncomputed: Sequence[tuple[int, str]] = ()  # the row and name of each formula cell without a value

    @cached_property
    def filled(self) -> np.ndarray:
        """How many cells of each row hold something."""
        filled = np.full(max(map(len, self.columns), default=0), len(self.columns), dtype=np.int32)
        for column in self.columns:
            if column.null_count:
                filled -= column.is_null().to_numpy()
        return filled

    def rows(self, positions: np.ndarray) -> list[Row]:
        if not len(positions):
            return []
        start, stop = int(positions[0]), int(positions[-1]) + 1
        cells = [column[start:stop].take(positions - start).to_pylist() for column in self.columns]
        return [list(row) for row in zip(*cells, strict=True)]
