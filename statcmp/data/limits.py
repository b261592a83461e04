"""The largest input accepted. Sizes are checked before the memory for them is taken."""

from statcmp.errors import InputError

MOST_BYTES = 4 * 10**9
MOST_ROWS = 5_000_000
MOST_COLUMNS = 10_000
MOST_CELLS = 300_000_000
MOST_SHEET_CELLS = 30_000_000
MOST_SHEET_BYTES = 1_500_000_000
MOST_LEVELS = 1_000
MOST_CLASSES = 100


def check_size(count: int, limit: int, what: str) -> None:
    if count > limit:
        raise InputError(
            f"The table has {count:,} {what}, and the limit is {limit:,}. "
            "Save the rows and columns that you need in a smaller file."
        )


def check_shape(rows: int, columns: int) -> None:
    check_size(rows, MOST_ROWS, "rows")
    check_size(columns, MOST_COLUMNS, "columns")
    check_size(rows * columns, MOST_CELLS, "cells")
