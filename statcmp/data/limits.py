"""The largest input accepted. Sizes are checked before the memory for them is taken."""

from statcmp.errors import InputError

MAX_BYTES = 4 * 10**9
MAX_ROWS = 5_000_000
MAX_COLUMNS = 10_000
MAX_CELLS = 300_000_000
MAX_SHEET_CELLS = 30_000_000
MAX_SHEET_BYTES = 1_500_000_000
MAX_LEVELS = 1_000
MAX_CLASSES = 100


def check_size(count: int, limit: int, what: str) -> None:
    if count > limit:
        raise InputError(
            f"The table has {count:,} {what}, and the limit is {limit:,}. "
            "Save the rows and columns that you need in a smaller file."
        )


def check_shape(rows: int, columns: int) -> None:
    check_size(rows, MAX_ROWS, "rows")
    check_size(columns, MAX_COLUMNS, "columns")
    check_size(rows * columns, MAX_CELLS, "cells")
