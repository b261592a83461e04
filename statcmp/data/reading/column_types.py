"""Naming and typing a table's columns, whether they come as a file's text or in a DataFrame.

A typed column holds numbers (int64 if all are whole and present, else float64), text levels
(categorical), dates (datetime64), or an unresolved mix of numbers and text (str).
"""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from statcmp.data.by_column import by_column
from statcmp.data.limits import check_shape
from statcmp.data.names import counted, detailed, tidy_name
from statcmp.data.reading import numerals
from statcmp.data.reading.cells import Cells
from statcmp.data.reading.one_column import Column, Numerals
from statcmp.errors import InputError, quoted

LONGEST_QUOTED = 12


def column_names(names: Sequence[object], *, repair: bool = False) -> list[str]:
    """Tidy, distinct names; a column without one is called V and its position."""
    tidy = ["" if name is None else tidy_name(name) for name in names]
    repeated = [name for name, count in Counter(tidy).items() if name and count > 1]
    if repeated and not repair:
        first, second, *_ = (position for position, name in enumerate(tidy, 1) if name == repeated[0])
        raise InputError(
            f"Columns {first} and {second} are both named {repeated[0]!r}. "
            "Rename one, or read the file with `repair` to have them numbered."
        )
    taken, result = set(tidy), {}
    for position, name in enumerate(tidy, 1):
        candidate, number = name or f"V{position}", 1
        while candidate in result or (candidate != name and candidate in taken):
            number += 1
            candidate = f"{name or f'V{position}'}_{number}"
        result[candidate] = position
    return list(result)


def columns_of(frame: pd.DataFrame, *, repair: bool = False) -> dict[str, pd.Series]:
    """A DataFrame's columns by name. A named index is a column too: it often names the patients."""
    check_shape(*frame.shape)
    in_index = [name for name in frame.index.names if name is not None and name not in frame.columns]
    columns = [pd.Series(frame.index.get_level_values(name)) for name in in_index]
    plain = frame.reset_index(drop=True)
    plain.attrs = {}  # pandas would copy them for each column
    columns += [column for _, column in plain.items()]
    return dict(zip(column_names([*in_index, *frame.columns], repair=repair), columns, strict=True))


@dataclass
class ColumnTyper:
    """Types the columns of one table, and keeps notes on what that took."""

    decimal: str | None = None
    missing: Mapping[str, Sequence[str]] = field(default_factory=dict)  # further codes, by column
    value_labels: Mapping[str, Mapping[str, str]] = field(default_factory=dict)  # as `Source.codes`
    usual_decimal: str | None = "."  # how to read 1.234 when no other column tells
    per_cent: list[str] = field(default_factory=list)  # the columns that had that sign
    _codes_met: Counter[str] = field(default_factory=Counter)
    _changes: dict[str, list[str]] = field(default_factory=dict)  # a sentence -> the columns that it is about

    def table(self, columns: Mapping[str, Cells | pd.Series]) -> pd.DataFrame:
        """Each column is first read alone. Numerals then wait for the others to tell the decimal mark."""
        typed = self._in_threads(lambda column: column.typed(columns[column.name]), columns)
        waiting = {name: read for name, read in typed.items() if isinstance(read, Numerals)}
        plain_marks = {read.only_mark for read in waiting.values() if read.only_mark}

        def as_numbers(column: Column) -> np.ndarray:
            return column.numbers(waiting[column.name], plain_marks, self.usual_decimal)

        return pd.DataFrame(typed | self._in_threads(as_numbers, waiting), copy=False)

    @property
    def notes(self) -> list[str]:
        met = detailed({code: counted(count, "cell") for code, count in self._codes_met.most_common()})
        changes = [sentence.format(quoted(names)) for sentence, names in self._changes.items()]
        return [f"Read as missing: {met}.", *changes] if met else changes

    def _in_threads(self, work: Callable[[Column], object], names: Iterable[str]) -> dict[str, object]:
        """Each column keeps notes of its own, so that their order does not depend on the threads."""
        columns = {
            name: Column(name, self.missing.get(name, ()), self.value_labels.get(name, {}), self.decimal)
            for name in names
        }
        results = by_column(lambda name: work(columns[name]), columns)
        for name, column in columns.items():
            self._codes_met += column.codes_met
            self.per_cent += [name] if column.symbol == "%" else []
            for sentence in column.changes:
                self._changes.setdefault(sentence, []).append(name)
        return results


def is_mixed(column: pd.Series) -> bool:
    return column.dtype == "str"


def mixed_cells_error(name: str, column: pd.Series, other_remedy: str) -> InputError:
    cells = column.dropna()
    marks = (cells[~cells.str.contains(number)] for number in numerals.NUMBER.values())
    odd = min((unread for unread in marks if len(unread)), key=len, default=cells)
    cell = odd.iloc[0]
    remedy = "set `decimal`" if numerals.is_number(cell) else "list them in `missing`"
    example = repr(cell) if len(cell) <= LONGEST_QUOTED else "the text"  # it may be a remark on a patient
    return InputError(
        f"Column {name!r} holds numbers, but {counted(len(odd), 'cell')} cannot be read as one, such as "
        f"{example} in data row {odd.index[0] + 1:,}. Correct the cells, {remedy}, or {other_remedy}."
    )
