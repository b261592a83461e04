"""Reading a file, a DataFrame or an array as a table of numbers, categories and dates."""

from statcmp.data.reading.levels import as_written
from statcmp.data.reading.tables import given_columns, read_table, typed_table, with_missing

__all__ = ["as_written", "given_columns", "read_table", "typed_table", "with_missing"]
