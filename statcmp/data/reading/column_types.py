"""Naming and typing a table's columns, whether they come as a file's text or in a DataFrame.

A typed column holds numbers (int64 if all are whole and present, else float64), text levels
(categorical), dates (datetime64), or an unresolved mix of numbers and text (str).
"""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from statcmp.data.names import as_text, counted, detailed, folded, tidy_name
from statcmp.data.reading.cells import (
    ANY_NUMBER,
    DECORATED_NUMBER,
    EXACT_WHOLE_NUMBERS,
    NUMBER,
    PADDING,
    PROBED_CELLS,
    Cells,
    all_match,
    dictionary_encode,
    distinct_cells,
    expand_to_rows,
    is_number,
    map_columns,
    parse_by_decimal_mark,
    trim_cells,
    without_symbol,
)
from statcmp.data.reading.files import check_shape
from statcmp.data.reading.levels import MAX_LEVELS, make_categorical
from statcmp.data.reading.missing_codes import (
    CODES_IN_NUMBERS,
    DEFAULT_CODES,
    NUMBER_OR_PAIR,
    match_any_code,
    matches_code,
)
from statcmp.errors import InputError, quoted

NULL_GENOTYPE = {"null", "Null"}  # a level, if the column has just one other
ISO_DATE = r"^\d{4}-\d\d-\d\d([ T]\d\d:\d\d[\d:.]*)?$"
MAX_GRADES = 10
LONGEST_QUOTED = 12


@dataclass(frozen=True)
class NumericText:
    """A column of text that spells numbers, before its decimal mark is chosen."""

    cells: Cells
    by_mark: dict[
        str, np.ndarray
    ]  # a number for each of `distinct_cells(cells)`, as from `parse_by_decimal_mark`

    @property
    def only_mark(self) -> str | None:
        return next(iter(self.by_mark)) if len(self.by_mark) == 1 else None


@dataclass
class ColumnReader:
    """Types one column, and records the missing codes that it met and the changes that it made."""

    name: str
    codes: Sequence[str]  # further codes for missing
    value_labels: Mapping[str, str]
    decimal: str | None
    symbol: str = ""  # the per cent or currency sign of its numbers
    codes_met: Counter[str] = field(default_factory=Counter)
    changes: list[str] = field(default_factory=list)  # sentences, with `{}` for the names of columns

    def typed(self, given: Cells | pd.Series) -> object:
        """Return the column's typed values, or `NumericText` that `numbers` must finish."""
        if not isinstance(given, pd.Series):
            return self._text(given)
        if isinstance(given.dtype, pd.CategoricalDtype):
            return self._declared_levels(given)
        if given.dtype == object:
            given = given.infer_objects()
        if given.dtype.kind == "M":
            return given
        if given.dtype.kind == "m":
            self.changes.append("Durations were read as days in {}.")
            given = given / pd.Timedelta(days=1)
        if given.dtype.kind in "fiu":
            numbers = given.to_numpy(dtype=float, na_value=np.nan)
            if given.dtype.kind == "f" or not (np.abs(numbers) >= EXACT_WHOLE_NUMBERS).any():
                numbers = self._without_codes(numbers)
                if numbers.flags.writeable:
                    return numbers
                # It is a view of `given`. pandas can share a Series, and copies it when either is edited.
                return given if given.dtype == float else numbers.copy()
        try:
            cells = pa.chunked_array(pa.array(given.astype("str")))
        except UnicodeError:
            raise InputError(
                f"Column {self.name!r} holds bytes that are not text. Decode or drop it."
            ) from None
        return self._text(dictionary_encode(trim_cells(cells)))

    def numbers(self, read: NumericText, other_marks: set[str], usual_mark: str | None) -> np.ndarray:
        """Choose the decimal mark, by the other columns' marks if need be, and return the numbers."""
        mark = read.only_mark
        if mark is None:
            mark = self._settle_mark(read.by_mark, other_marks, usual_mark)
        if mark == ",":
            self.changes.append("Decimal commas were read in {}.")
        if self.codes:  # they are counted by row
            return self._without_codes(expand_to_rows(read.by_mark[mark], read.cells))
        return expand_to_rows(_whole_if_all_are(read.by_mark[mark]), read.cells)

    def _settle_mark(self, by_mark: dict[str, np.ndarray], other_marks: set[str], usual: str | None) -> str:
        """Choose the decimal mark where a cell such as 1.234 fits both."""
        with_point, with_comma = by_mark["."], by_mark[","]
        differing = np.flatnonzero((with_point != with_comma) & ~np.isnan(with_point))
        if not len(differing):
            return "."
        small, large = sorted((with_point[differing[0]], with_comma[differing[0]]), key=abs)
        written = "." if with_point[differing[0]] == small else ","
        if written == usual and (written in other_marks or not other_marks):
            return written
        if written != usual and len(other_marks) == 1:
            return next(iter(other_marks))
        cell = f"{small:.3f}".replace(".", written)
        raise InputError(
            f"In column {self.name!r}, {cell!r} could mean {as_text(small)} or {as_text(large)}. "
            "Read the file with `decimal` set to '.' or ','."
        )

    def _without_codes(self, numbers: np.ndarray) -> np.ndarray:
        codes = list(self.codes)
        pairs = [code for code in codes if NUMBER_OR_PAIR.fullmatch(code)]
        if pairs and np.array_equal(numbers, np.rint(numbers), equal_nan=True):
            codes += [part for pair in pairs for part in pair.split(",")]
        for code in codes:
            hit = matches_code(numbers, code)
            if hit.any():
                self.codes_met[code] += int(hit.sum())
                numbers = np.where(hit, np.nan, numbers)
        return _whole_if_all_are(numbers)

    def _declared_levels(self, column: pd.Series) -> pd.Categorical:
        codes = [self.value_labels.get(folded(code), code) for code in self.codes]
        labels = column.cat.categories
        labels = labels if labels.dtype == "str" else pd.Index([as_text(x) for x in labels], dtype="str")
        code_of = {label: code for code, label in self.value_labels.items()}
        is_code = (
            match_any_code(labels.map(lambda label: code_of.get(label, label)), codes) if codes else False
        )
        absent = np.append(labels.str.strip(PADDING).isin(["", "?", ".", *codes]) | is_code, True)
        positions = column.cat.codes.to_numpy(np.intp)
        for code in set(codes).intersection(labels):
            self.codes_met[code] += int((positions == labels.get_loc(code)).sum())
        return make_categorical(np.where(absent[positions], -1, positions), labels, keep_order=True)

    def _text(self, cells: Cells) -> object:
        text, given = distinct_cells(cells), {*self.codes, *map(folded, self.codes)}
        met = _count_codes(cells, {*DEFAULT_CODES, *CODES_IN_NUMBERS, *given})
        always_missing = {*DEFAULT_CODES, *given}
        if met.keys() & NULL_GENOTYPE and pc.count_distinct(_without(text, met)).as_py() == 1:
            always_missing -= NULL_GENOTYPE - given
        missing = Counter({code: count for code, count in met.items() if code in always_missing})
        missing_if_numbers = met - missing
        self.codes_met += missing
        text = _without(text, missing)
        if text.null_count == len(text):
            return np.full(len(cells), np.nan)
        digits = _without(text, missing_if_numbers)
        if digits.null_count < len(digits):
            digits, symbol = without_symbol(digits)
            if by_mark := parse_by_decimal_mark(digits, self.decimal or ".,"):
                self.codes_met += missing_if_numbers
                self.symbol = symbol
                if symbol:
                    self.changes.append(f"The sign {symbol} was dropped from the numbers in {{}}.")
                return NumericText(cells, by_mark)
        return self._levels(text, cells)

    def _levels(self, text: Cells, cells: Cells) -> object:
        """Type a column that is not numeric. `text` is `distinct_cells(cells)` with missing codes null."""
        distinct = pc.unique(text).drop_null()
        positions = expand_to_rows(pc.index_in(text, distinct).fill_null(-1).to_numpy(), cells)
        labels = pd.Index(distinct.to_pandas())
        if all_match(distinct, ISO_DATE):
            dates = pd.to_datetime(labels, format="ISO8601", errors="coerce")
            if dates.notna().all():
                return dates.array.take(positions, allow_fill=True)
        levels = make_categorical(positions, labels, keep_order=False)
        if _is_numeric_but_for_some_cells(levels):
            return labels.array.take(positions, allow_fill=True)
        if len(levels.categories) < len(labels):
            self.changes.append("Spellings of one level, such as Yes and YES, were merged in {}.")
        if len(labels) <= MAX_LEVELS and not levels.categories.str.casefold().is_unique:
            self.changes.append(
                "Levels that differ only in capitals, such as Aa and aa, were kept apart in {}."
            )
        return levels


def _whole_if_all_are(numbers: np.ndarray) -> np.ndarray:
    def are_whole(some: np.ndarray) -> bool:
        return bool((some == np.rint(some)).all() and (np.abs(some) < EXACT_WHOLE_NUMBERS).all())

    # Most columns of fractions show one among their first cells.
    is_whole = are_whole(numbers[:PROBED_CELLS]) and are_whole(numbers)
    return numbers.astype(np.int64) if is_whole else numbers


def _count_codes(cells: Cells, codes: set[str]) -> Counter[str]:
    """Count the rows of each code that occurs, in order of appearance."""
    text = distinct_cells(cells)
    # Filtering by length first is ten times as fast as looking up every cell.
    short = text.filter(pc.less_equal(pc.binary_length(text), max(len(code.encode()) for code in codes)))
    met = pc.unique(short.filter(pc.is_in(short, pa.array(codes, text.type)))).to_pylist()
    is_code = {code: pc.equal(text, code).fill_null(False).to_numpy().view(np.uint8) for code in met}
    return Counter(
        {code: int(np.count_nonzero(expand_to_rows(hits, cells))) for code, hits in is_code.items()}
    )


def _without(cells: Cells, codes: Counter[str]) -> Cells:
    return pc.if_else(pc.is_in(cells, pa.array(list(codes), cells.type)), None, cells) if codes else cells


def _is_numeric_but_for_some_cells(levels: pd.Categorical) -> bool:
    """Tell a mixed column, such as `7.1, <5, 6.3`, from grades such as `1, 2, 3a`."""
    labels = levels.categories
    if not labels.str.contains(r"(?i)\d|inf").any():
        return False
    if labels.str.fullmatch(r"-?\d{16,}").any() or labels.str.fullmatch(r"\d+\.\d+\.\d+").mean() > 0.5:
        return False  # long identifiers; dates
    rows, plain = levels.value_counts().to_numpy(), labels.str.contains(ANY_NUMBER)
    are_graded = labels[plain].str.fullmatch(r"\d").all() or labels.str.fullmatch(r"\d+([A-Za-z]\d?)?").all()
    if len(labels) <= MAX_GRADES and are_graded:
        n_odd = rows[~plain].sum()
        return bool(plain.sum() > 1 and 0 < n_odd < max(2, 0.05 * rows.sum()))  # a stray cell, not a grade
    numeric = plain | labels.str.contains(DECORATED_NUMBER)
    return bool(numeric.mean() >= 0.5 or rows[plain].sum() >= rows.sum() / 2)


def column_names(names: Sequence[object], *, repair: bool = False) -> list[str]:
    """Return tidy, distinct names. A column without a name is called V and its position."""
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
    """Return a DataFrame's columns by name, and a named index too, since it often names the patients."""
    check_shape(*frame.shape)
    in_index = [name for name in frame.index.names if name is not None and name not in frame.columns]
    columns = [pd.Series(frame.index.get_level_values(name)) for name in in_index]
    plain = frame.reset_index(drop=True)
    plain.attrs = {}  # pandas would copy them for each column
    columns += [column for _, column in plain.items()]
    return dict(zip(column_names([*in_index, *frame.columns], repair=repair), columns, strict=True))


@dataclass
class ColumnTyper:
    """Types the columns of one table, and keeps notes on how they were read."""

    decimal: str | None = None
    missing: Mapping[str, Sequence[str]] = field(default_factory=dict)  # further codes, by column
    value_labels: Mapping[str, Mapping[str, str]] = field(default_factory=dict)  # as `Source.codes`
    usual_decimal: str | None = "."  # how to read 1.234 when no other column tells
    per_cent: list[str] = field(default_factory=list)  # the columns written with a % sign
    _codes_met: Counter[str] = field(default_factory=Counter)
    _changes: dict[str, list[str]] = field(default_factory=dict)  # a sentence -> the columns that it is about

    def table(self, columns: Mapping[str, Cells | pd.Series]) -> pd.DataFrame:
        """Type each column alone, then settle ambiguous decimal marks by those of the others."""
        typed = self._in_threads(lambda column: column.typed(columns[column.name]), columns)
        waiting = {name: read for name, read in typed.items() if isinstance(read, NumericText)}
        plain_marks = {read.only_mark for read in waiting.values() if read.only_mark}

        def as_numbers(column: ColumnReader) -> np.ndarray:
            return column.numbers(waiting[column.name], plain_marks, self.usual_decimal)

        return pd.DataFrame(typed | self._in_threads(as_numbers, waiting), copy=False)

    @property
    def notes(self) -> list[str]:
        met = detailed({code: counted(count, "cell") for code, count in self._codes_met.most_common()})
        changes = [sentence.format(quoted(names)) for sentence, names in self._changes.items()]
        return [f"Read as missing: {met}.", *changes] if met else changes

    def _in_threads(self, work: Callable[[ColumnReader], object], names: Iterable[str]) -> dict[str, object]:
        """Apply `work` to a reader for each column, and collect their notes in column order."""
        codes, labels = self.missing, self.value_labels
        columns = {x: ColumnReader(x, codes.get(x, ()), labels.get(x, {}), self.decimal) for x in names}
        results = map_columns(work, columns)
        for name, column in columns.items():
            self._codes_met += column.codes_met
            self.per_cent += [name] if column.symbol == "%" else []
            for sentence in column.changes:
                self._changes.setdefault(sentence, []).append(name)
        return results


def is_mixed(column: pd.Series) -> bool:
    """Tell whether a typed column is an unresolved mix of numbers and text."""
    return column.dtype == "str"


def mixed_cells_error(name: str, column: pd.Series, other_remedy: str) -> InputError:
    """Return the error for a mixed column, which points to the first cell that is no number."""
    cells = column.dropna()
    marks = (cells[~cells.str.contains(number)] for number in NUMBER.values())
    odd = min((unread for unread in marks if len(unread)), key=len, default=cells)
    cell = odd.iloc[0]
    remedy = "set `decimal`" if is_number(cell) else "list them in `missing`"
    example = repr(cell) if len(cell) <= LONGEST_QUOTED else "the text"  # it may be a remark on a patient
    return InputError(
        f"Column {name!r} holds numbers, but {counted(len(odd), 'cell')} cannot be read as one, such as "
        f"{example} in data row {odd.index[0] + 1:,}. Correct the cells, {remedy}, or {other_remedy}."
    )
