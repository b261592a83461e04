"""Giving each column its type, whether it comes as a file's text or in a DataFrame.

A typed column holds numbers (int64 if all are whole and present, else float64), text levels
(categorical), dates (datetime64), or an unresolved mix of numbers and text (str).
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from statcmp.data.by_column import by_column
from statcmp.data.limits import MOST_LEVELS, check_shape
from statcmp.data.names import as_text, counted, detailed, folded, tidy_name
from statcmp.data.reading import numerals
from statcmp.data.reading.cells import PADDING, Cells, by_row, compact, spellings, trimmed
from statcmp.data.reading.given_codes import NUMBER_OR_PAIR, is_coded
from statcmp.data.reading.levels import categories
from statcmp.errors import InputError, quoted

MISSING = (
    *("?", ".", "NA", "na", "N/A", "n/a", "N/a", "N.A.", "n.a.", "<NA>", "NaN", "nan", "NAN", "NaT"),
    *("NULL", "null", "Null", "\\N", "#N/A", "#NULL!", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?"),
)
# These can be levels, so they are missing only among numbers.
MISSING_NUMBERS = (
    "-",
    "--",
    "–",
    "—",
    "..",
    ",",
    "Na",
    "missing",
    "Missing",
    "MISSING",
    "Nan",
    "-nan",
    "-NaN",
)
NULL_GENOTYPE = {"null", "Null"}  # a level, if the column has just one other
MOST_GRADES = 10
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
    _codes_met: Counter[str] = field(default_factory=Counter)
    _changes: dict[str, list[str]] = field(default_factory=dict)

    def table(self, columns: Mapping[str, Cells | pd.Series]) -> pd.DataFrame:
        codes = {name: list(self.missing.get(name, ())) for name in columns}
        # Each column keeps notes of its own, so that their order does not depend on the threads.
        typers = {name: replace(self, _codes_met=Counter(), _changes={}) for name in columns}
        typed = by_column(lambda name: typers[name]._column(name, columns[name], codes[name]), columns)
        for name, typer in typers.items():
            self._codes_met += typer._codes_met
            for sentence in typer._changes:
                self._note(sentence, name)
        marks = {
            mark for read in typed.values() if isinstance(read, dict) and len(read) == 1 for mark in read
        }
        for name, read in typed.items():
            if isinstance(read, dict):
                mark = next(iter(read)) if len(read) == 1 else self._settle_mark(name, read, marks - {""})
                if mark == ",":
                    self._note("Decimal commas were read in {}.", name)
                typed[name] = self._numbers(read[mark].to_numpy(), codes[name])
        return pd.DataFrame(typed, copy=False)

    @property
    def notes(self) -> list[str]:
        met = detailed({code: counted(count, "cell") for code, count in self._codes_met.most_common()})
        changes = [sentence.format(quoted(names)) for sentence, names in self._changes.items()]
        return [f"Read as missing: {met}.", *changes] if met else changes

    def _note(self, sentence: str, name: str) -> None:
        self._changes.setdefault(sentence, []).append(name)

    def _column(self, name: str, column: Cells | pd.Series, codes: list[str]) -> object:
        if not isinstance(column, pd.Series):
            return self._text(name, column, codes)
        if isinstance(column.dtype, pd.CategoricalDtype):
            labels = self.value_labels.get(name, {})
            return self._declared_levels(column, [labels.get(folded(code), code) for code in codes])
        if column.dtype == object:
            column = column.infer_objects()
        if column.dtype.kind == "M":
            return column
        if column.dtype.kind == "m":
            self._note("Durations were read as days in {}.", name)
            column = column / pd.Timedelta(days=1)
        if column.dtype.kind in "fiu":
            numbers = column.to_numpy(dtype=float, na_value=np.nan)
            if column.dtype.kind == "f" or not (np.abs(numbers) >= numerals.EXACT_WHOLE_NUMBERS).any():
                return self._numbers(numbers, codes)
        try:
            cells = pa.chunked_array(pa.array(column.astype("str")))
        except UnicodeError:
            raise InputError(f"Column {name!r} holds bytes that are not text. Decode or drop it.") from None
        return self._text(name, compact(trimmed(cells)), codes)

    def _numbers(self, numbers: np.ndarray, codes: list[str]) -> np.ndarray:
        pairs = [code for code in codes if NUMBER_OR_PAIR.fullmatch(code)]
        if pairs and np.array_equal(numbers, np.rint(numbers), equal_nan=True):
            codes = [*codes, *(part for pair in pairs for part in pair.split(","))]
        for code in codes:
            hit = is_coded(numbers, code)
            if hit.any():
                self._codes_met[code] += int(hit.sum())
                numbers = np.where(hit, np.nan, numbers)
        are_whole = _are_whole(numbers[: numerals.PROBED_CELLS]) and _are_whole(numbers)
        return numbers.astype(np.int64) if are_whole else numbers

    def _declared_levels(self, column: pd.Series, codes: list[str]) -> pd.Categorical:
        labels = column.cat.categories
        labels = labels if labels.dtype == "str" else pd.Index([as_text(x) for x in labels], dtype="str")
        absent = np.append(labels.str.strip(PADDING).isin(["", "?", ".", *codes]), True)
        positions = column.cat.codes.to_numpy(np.intp)
        for code in set(codes).intersection(labels):
            self._codes_met[code] += int((positions == labels.get_loc(code)).sum())
        return categories(np.where(absent[positions], -1, positions), labels, keep_order=True)

    def _text(self, name: str, cells: Cells, codes: list[str]) -> object:
        usual, codes = set(MISSING), [*codes, *map(folded, codes)]
        text = spellings(cells)
        suspects = text.filter(pc.is_in(text, pa.array([*usual, *codes, *MISSING_NUMBERS], text.type)))
        met = Counter({code: _count(code, cells) for code in pc.unique(suspects).to_pylist()})
        if met.keys() & NULL_GENOTYPE and pc.count_distinct(_without(text, list(met))).as_py() == 1:
            usual -= NULL_GENOTYPE
        met_anywhere = Counter({code: n for code, n in met.items() if code in usual or code in codes})
        self._codes_met += met_anywhere
        text = _without(text, list(met_anywhere))
        digits = _without(text, list(met - met_anywhere))
        if text.null_count == len(text):
            return np.full(len(cells), np.nan)
        if digits.null_count < len(digits):
            digits, symbol = numerals.without_symbol(digits)
            if read := numerals.readings(digits, self.decimal or ".,"):
                self._codes_met += met - met_anywhere
                if symbol:
                    self._note(f"The sign {symbol} was dropped from the numbers in {{}}.", name)
                return {mark: by_row(numbers, cells) for mark, numbers in read.items()}
        return self._levels(name, text, cells)

    def _levels(self, name: str, text: Cells, cells: Cells) -> object:
        """`text` is `spellings(cells)`, less those that mean missing."""
        distinct = pc.unique(text).drop_null()
        positions = by_row(pc.index_in(text, distinct), cells).fill_null(-1).to_numpy()
        if numerals.all_match(distinct, r"^\d{4}-\d\d-\d\d([ T]\d\d:\d\d[\d:.]*)?$"):
            dates = pd.to_datetime(distinct.to_pandas(), format="ISO8601", errors="coerce")
            if dates.notna().all():
                return dates.array.take(positions, allow_fill=True)
        levels = categories(positions, pd.Index(distinct.to_pandas()), keep_order=False)
        if _is_numeric_but_for_some_cells(pd.Series(levels)):
            return pd.Series(by_row(text, cells).to_pandas(), dtype="str")
        if len(levels.categories) < len(distinct):
            self._note("Spellings of one level, such as Yes and YES, were merged in {}.", name)
        if len(distinct) <= MOST_LEVELS and not levels.categories.str.casefold().is_unique:
            self._note("Levels that differ only in capitals, such as Aa and aa, were kept apart in {}.", name)
        return levels

    def _settle_mark(self, name: str, read: dict[str, Cells], marks_elsewhere: set[str]) -> str:
        """Choose between 1.234 as a decimal and as a thousand and more."""
        position = pc.index(pc.not_equal(read["."], read[","]), True).as_py()
        if position < 0:
            return "."
        small, large = sorted((read[mark][position].as_py() for mark in read), key=abs)
        written = "." if read["."][position].as_py() == small else ","
        if written == self.usual_decimal:
            if written in marks_elsewhere or not marks_elsewhere:
                return written
        elif len(marks_elsewhere) == 1:
            return next(iter(marks_elsewhere))
        cell = f"{small:.3f}".replace(".", written)
        raise InputError(
            f"In column {name!r}, {cell!r} could mean {as_text(small)} or {as_text(large)}. "
            "Read the file with `decimal` set to '.' or ','."
        )


def _are_whole(numbers: np.ndarray) -> bool:
    return bool(
        (numbers == np.rint(numbers)).all() and (np.abs(numbers) < numerals.EXACT_WHOLE_NUMBERS).all()
    )


def _count(code: str, cells: Cells) -> int:
    return pc.sum(by_row(pc.equal(spellings(cells), code), cells)).as_py()


def _without(cells: Cells, codes: list[str]) -> Cells:
    return pc.if_else(pc.is_in(cells, pa.array(codes, cells.type)), None, cells) if codes else cells


def _is_numeric_but_for_some_cells(column: pd.Series) -> bool:
    """True for `7.1, <5, 6.3` and for many values with a unit; false for grades like `1, 2, 3a`."""
    rows = column.value_counts(sort=False)
    labels = rows.index.astype("str")
    if not labels.str.contains(r"(?i)\d|inf").any():
        return False
    plain = labels.str.contains(numerals.ANY_NUMBER)
    decorated = labels.str.contains(numerals.DECORATED_NUMBER)
    if labels.str.fullmatch(r"-?\d{16,}").any() or labels.str.fullmatch(r"\d+\.\d+\.\d+").mean() > 0.5:
        return False  # long identifiers; dates
    are_graded = labels[plain].str.fullmatch(r"\d").all() or labels.str.fullmatch(r"\d+([A-Za-z]\d?)?").all()
    if len(labels) <= MOST_GRADES and are_graded:
        n_odd = rows[~plain].sum()
        return bool(plain.sum() > 1 and 0 < n_odd < max(2, 0.05 * rows.sum()))  # a stray cell, not a grade
    numeric = plain | decorated
    return bool(numeric.mean() >= 0.5 or rows[plain].sum() >= rows.sum() / 2)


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
