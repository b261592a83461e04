"""Reading a later table, such as new cases, by the descriptions of the first table's columns.

Each cell is read on its own, so that a row's values never depend on the other rows. Checks of a whole column
can only stop the reading, with a question.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from statcmp.data.coding import LARGEST_NUMBER
from statcmp.data.description import MAX_CODES, CategoryDescription, ColumnDescription, NumberDescription
from statcmp.data.names import MIN_CELL_COUNT, counted, detailed, find, match_all
from statcmp.data.privacy import POOLED
from statcmp.data.provenance import Source, original_cells, spellings_of
from statcmp.data.reading import typed_table, with_missing
from statcmp.data.reading.column_types import is_mixed, mixed_cells_error
from statcmp.data.reading.levels import MAX_LEVELS, match_levels
from statcmp.data.reading.missing_codes import CODES_IN_NUMBERS, DEFAULT_CODES, match_any_code, parse_numbers
from statcmp.data.reading.substitutions import (
    BLANK,
    blank_cells,
    matching_texts,
    substitutions_by_column,
    substitutions_text,
    with_substitutions,
)
from statcmp.data.roles.assignment import as_numbers
from statcmp.data.roles.questions import Question, raise_open_questions
from statcmp.errors import InputError, quoted
from statcmp.findings import Finding

MAX_ODD_SHARE = 0.2  # more odd values than this are a fault of the column, and not of its rows
# A median that shifts by a factor of 2 suggests other units: pounds to kilograms is the smallest usual one.
# A few patients may all be that unusual, so among few values the shift must be larger.
MIN_FOR_UNITS, MANY_VALUES = 5, 10
FACTOR_AMONG_FEW, FACTOR_AMONG_MANY = 10, 2
SIGNIFICANCE = 0.001
MAX_PROPORTION = 2
RECODE = "If so, code it as in the first table."
ALLOW = "If it is right as it stands, name it in `allow`."


@dataclass(frozen=True)
class LaterTable:
    """A later table with its predictors coded as in the first. The masks are rows by predictors."""

    table: pd.DataFrame  # every column as typed, under the first table's names
    source: Source
    X: pd.DataFrame  # floats, or the known levels followed by any others
    is_unseen: pd.DataFrame
    is_outside: pd.DataFrame  # outside the first table's range
    is_implausible: pd.DataFrame
    is_refused: pd.DataFrame  # no risk can be given, as for an implausible value that is not allowed

    @cached_property
    def reasons(self) -> np.ndarray:
        """The reason why each row gets no risk, or "" if it gets one."""
        faults = [(self.is_refused & own).any(axis=1) for own in (self.is_implausible, self.is_unseen)]
        return np.select(faults, ["an implausible value", "level absent from training"], "")

    def findings(self) -> Iterator[Finding]:
        """Report the columns that left rows without a risk, and those with unknown levels."""
        if rows := _rows_by_column(self.is_refused):
            message = f"No risk was given for an implausible value or an unknown level in {rows}."
            remedy = "Correct them, or list them in `missing`. If they are right, name the column in `allow`."
            yield Finding("refused_values", message, remedy)
        if rows := _rows_by_column(self.is_unseen & ~self.is_refused):
            message = f"Unknown levels counted as rare levels, or else as missing, in {rows}."
            yield Finding("unseen_levels", message, "Check their spelling, or recode them as a known level.")


def _rows_by_column(marks: pd.DataFrame) -> str:
    return detailed({str(name): counted(count, "row") for name, count in marks.sum().items() if count})


def read_later_table(
    descriptions: Sequence[ColumnDescription],
    data: Any,
    *,
    allow: object = None,
    substitutions: object = None,
    others: Sequence[str] = (),
) -> LaterTable:
    """Read the described columns of a table, or raise `OpenQuestions` if one seems to mean something else.

    The columns in `allow` are taken as they stand. `substitutions` are made before the descriptions' own.
    `others` are the first table's further columns, which get their names there too.
    """
    names = [description.name for description in descriptions]
    table, source = _read_with_names(
        data, names, others, {own.name for own in descriptions if own.exact_name}
    )
    recoding = substitutions_by_column(substitutions, names)
    was_filled = {name: ~blank_cells(table[name], source, ()) for name in recoding}
    table, source = with_substitutions(table, source, recoding, {})
    allowed = match_all("column in `allow`", allow, [*names, *others])
    columns, questions = {}, []
    marks = np.zeros((4, len(names), len(table)), dtype=bool)
    for description, (unseen, outside, implausible, refused) in zip(
        descriptions, marks.swapaxes(0, 1), strict=True
    ):
        name = description.name
        if isinstance(description, NumberDescription):
            column = _read_numbers(description, table[[name]], source)
            outside |= _is_outside(column, description.range)
            implausible |= _is_outside(column, description.plausible)
            doubt = _doubt_about_numbers(description, column.dropna().to_numpy(), int(implausible.sum()))
            refused |= implausible
        else:
            column = read_levels(description, table[name], source)
            unseen |= column.cat.codes.to_numpy() >= len(description.levels)
            spellings = spellings_of(table[name], source)[1]
            doubt = _doubt_about_levels(description, column, unseen, spellings, source)
            if description.has_unnamed_reference:
                doubt, unseen[:] = _doubt_about_reference(description, column, unseen), False
            refused |= unseen & (description.pooled_share == 0)
            if description.pooled_share and POOLED in description.levels:
                column = column.mask(unseen, POOLED).cat.set_categories(description.levels)
        if name in recoding:  # a cell that was just made missing is no blank
            column = column.mask(was_filled[name] & table[name].isna())
        doubt = _doubt_about_cells(description, table[name], source) or doubt
        if name in allowed:
            refused[:] = False
        elif doubt:
            questions.append(Question(name, f"{doubt} {ALLOW}"))
        columns[name] = column
    raise_open_questions(questions)
    X = pd.DataFrame(columns, index=table.index, copy=False)
    return LaterTable(
        table, source, X, *(pd.DataFrame(own.T, table.index, names, copy=False) for own in marks)
    )


def _read_with_names(
    data: Any, needed: Sequence[str], others: Iterable[str], exact: Collection[str]
) -> tuple[pd.DataFrame, Source]:
    """Read a table and spell its columns as in the first. Those in `exact` must already match."""
    table, source = typed_table(data)
    names = list(dict.fromkeys([*needed, *others]))
    spare = table.columns.difference(names, sort=False).tolist()
    found = {name: name if name in table else find(name, () if name in exact else spare) for name in names}
    ours = {theirs: name for name, theirs in found.items() if theirs is not None}
    require_columns(needed, ours.values(), source)
    by_column = {
        field: {ours.get(name, name): own for name, own in getattr(source, field).items()}
        for field in ("codes", "missing", "written")
    }
    per_cent = [ours.get(name, name) for name in source.per_cent]
    return table.rename(columns=ours), replace(source, per_cent=per_cent, **by_column)  # type: ignore[arg-type]


def require_columns(needed: Iterable[str], present: Iterable[str], source: Source) -> None:
    """Raise an error that lists the columns which a later table lacks."""
    present = set(present)
    if absent := [name for name in dict.fromkeys(needed) if name not in present]:
        raise InputError(
            f"The new table ({source.name}) lacks {counted(len(absent), 'column')} that the model learnt "
            f"from: {quoted(absent)}. Add or rename them, or fit the model without them."
        )


def _doubt_about_cells(description: ColumnDescription, column: pd.Series, source: Source) -> str:
    """Return a question if a column seems lost, in per cent or already recoded, or else ""."""
    name, substitutions = description.name, description.substitutions
    may_be_lost = substitutions.get(BLANK) != BLANK and column.isna().all()
    if may_be_lost and max(description.missing_share, 0.25) ** len(column) < SIGNIFICANCE:
        return f"Was {name!r} lost from the new table? It is blank in every row. If so, fill it in."
    if name in source.per_cent and not source.is_workbook and _may_be_proportion(description):
        return f"Is {name!r} in other units? It has per cent signs, unlike the first. If so, convert it."
    texts, values = set(substitutions) - {BLANK}, set(substitutions.values()) - {BLANK}
    if not texts & values:
        return ""
    either = sorted(texts | values)
    held = {either[at] for at in matching_texts(spellings_of(column, source)[1], either) if at >= 0}
    if held & texts and held - texts and held <= values:
        pairs = substitutions_text(substitutions)
        return f"Was {name!r} recoded already? The model does that itself: {pairs}. {RECODE}"
    return ""


def _may_be_proportion(description: ColumnDescription) -> bool:
    return description.type == "number" and description.unit != "%" and description.range[1] <= MAX_PROPORTION


def _read_numbers(description: NumberDescription, table: pd.DataFrame, source: Source) -> pd.Series:
    """Read a numeric column with the description's missing codes, substitutions and value labels."""
    name, missing = description.name, {description.name: description.missing}
    table, source = with_missing(table, source, missing)
    substitutions = description.substitutions
    if table[name].dtype.kind not in "fi":
        substitutions = {label: code for code, label in description.codes.items()} | substitutions
    if substitutions:
        table, source = with_substitutions(table, source, {name: substitutions}, missing)
    if is_mixed(table[name]):
        raise mixed_cells_error(name, table[name], "say what they stand for in `substitutions`")
    remedy = "Code it as in the table that the model learnt from, or give `substitutions`."
    numbers = as_numbers(table[name], source.codes.get(name, {}), remedy)
    if (is_huge := numbers.abs() > LARGEST_NUMBER).any():
        raise InputError(
            f"Column {name!r} holds a value too large to compute with, in data row {is_huge.argmax() + 1:,}. "
            "Correct it, or leave the cell empty."
        )
    is_share = source.is_workbook and name in source.per_cent and _may_be_proportion(description)
    return numbers / 100 if is_share else numbers  # a workbook's 45% is also the number 0.45


def _is_outside(column: pd.Series, bounds: Sequence[float] | None) -> np.ndarray:
    low, high = bounds or (-np.inf, np.inf)
    return ((column < low) | (column > high)).to_numpy()


def _doubt_about_numbers(description: NumberDescription, numbers: np.ndarray, n_implausible: int) -> str:
    """Return a question if a column's numbers seem recoded or in other units, or else ""."""
    name, (low, high), distinct = description.name, description.range, np.unique(numbers)
    unit = f" {description.unit}" if description.unit else ""
    learnt = f"The model learnt from values between {low:g} and {high:g}{unit}"
    are_few = description.may_be_codes and 1 < len(distinct) <= MAX_CODES and not (distinct % 1).any()
    # Codes that were shifted lose one end of the scale, and gain the value beyond the other.
    are_shifted_up = low not in distinct and high + 1 in distinct
    are_shifted_down = high not in distinct and low - 1 in distinct
    if are_few and (are_shifted_up or are_shifted_down):
        found = f"the new table has {distinct[0]:g} to {distinct[-1]:g}"
        return f"Was {name!r} recoded? {learnt}, and {found}. {RECODE}"
    convert = "If so, convert it to the units and codes of the first table."
    if n_implausible >= max(MIN_CELL_COUNT, MAX_ODD_SHARE * len(numbers)):
        odd = f"{n_implausible:,} of the {len(numbers):,} new ones lie far outside that"
        return f"Is {name!r} in other units, or recoded? {learnt}, and {odd}. {convert}"
    if description.centiles and (n_values := np.count_nonzero(distinct > 0)) >= MIN_FOR_UNITS:
        first, usual, last = description.centiles
        factor = FACTOR_AMONG_FEW if n_values < MANY_VALUES else FACTOR_AMONG_MANY
        median = np.median(numbers[numbers > 0])
        if not min(first, usual / factor) <= median <= max(last, usual * factor):
            learnt = f"the model learnt from values about {usual:g}{unit}"
            return f"Is {name!r} in other units? Its values are about {median:.2g}, and {learnt}. {convert}"
    return ""


def read_levels(description: CategoryDescription, column: pd.Series, source: Source) -> pd.Series:
    """Read a typed column as the described levels. An unknown value becomes a further level, after those."""
    name, known = str(column.name), description.levels
    positions, spellings = spellings_of(column, source)
    code_of = {label: code for code, label in source.codes.get(name, {}).items()}
    own_codes = pd.Index(
        [code_of.get(cell, cell) for cell in spellings] if code_of else spellings, dtype="str"
    )
    is_label, is_level = spellings.isin(list(code_of)), spellings.isin(known)
    with_codes = spellings + " (" + own_codes + ")"  # as a label is named that several codes share
    missing = [*description.missing, *source.missing.get(name, ())]
    is_blank = ~is_level & spellings.isin([BLANK, *DEFAULT_CODES, *CODES_IN_NUMBERS])

    def looked_up(cells: pd.Index, values: dict[str, str]) -> pd.Index:
        found = matching_texts(cells, list(values), description.as_written)
        return pd.Index([*values.values(), None], dtype="str")[found]

    # The first reading that fits a cell counts. Declarations and codes come before any spelling.
    read = looked_up(spellings, description.substitutions)
    for fits, reading in (
        (match_any_code(spellings, missing) | match_any_code(own_codes, missing), BLANK),
        (is_blank, description.substitutions.get(BLANK, BLANK)),
        (is_level, spellings),
        (~is_label, looked_up(spellings, description.codes)),
        (own_codes.isin(known), own_codes),
        (with_codes.isin(known), with_codes),
        (True, pd.Index(_by_spelling(description, spellings), dtype="str")),
        (True, looked_up(own_codes, description.substitutions)),
        (True, spellings),
    ):
        read = read.where(~(read.isna() & fits), reading)
    levels = pd.Index(dict.fromkeys([*known, *read[read != BLANK]]), dtype="str")
    cells = pd.Categorical.from_codes(levels.get_indexer(read)[positions], levels)
    return pd.Series(cells, column.index, name=name)


def _by_spelling(description: CategoryDescription, spellings: pd.Index) -> list[str | None]:
    """Match spellings to known levels. Where codes are stored, no number matches: 0 may mean yes."""
    known, is_number = description.levels, ~np.isnan(parse_numbers(spellings))
    if len(spellings) > 2 * MAX_LEVELS:  # identifiers or prose, which raise a question
        return [None] * len(spellings)
    return [
        None if cell in known or (is_code and description.codes) else match_levels(known, [cell])[0]
        for cell, is_code in zip(spellings, is_number, strict=True)
    ]


def _doubt_about_levels(
    description: CategoryDescription,
    column: pd.Series,
    unseen: np.ndarray,
    spellings: pd.Index,
    source: Source,
) -> str:
    """Return a question if a column's levels seem recoded, or else ""."""
    name, known = description.name, description.levels
    if not source.codes.get(name):
        for code, level in description.codes.items():
            is_ambiguous = code != level and code in known and code not in description.substitutions
            if is_ambiguous and code in spellings:
                return (
                    f"Does {name!r} hold codes? {code!r} is both a label and the code of {level!r}. "
                    "If so, replace the codes by their labels."
                )
    new_codes, codes = parse_numbers(column.cat.categories[len(known) :]), parse_numbers(spellings)
    adjoins = np.isin(new_codes[:, None] + [-1, 1], np.setdiff1d(codes, new_codes)).any()
    lacks_a_level = len(known) <= MAX_CODES and column[~unseen].nunique() < len(known) - (POOLED in known)
    is_shifted = adjoins and lacks_a_level
    max_unseen = (MAX_ODD_SHARE + 2 * (description.pooled_share or 0)) * column.count()
    if not is_shifted and unseen.sum() < max(MIN_CELL_COUNT, max_unseen):
        return ""
    coded = [f"{code} = {level}" for code, level in description.codes.items()]
    return (
        f"Was {name!r} recoded? The model does not know {unseen.sum():,} of its "
        f"{counted(column.count(), 'value')}. Its levels are {quoted(coded or known)}. {RECODE}"
    )


def _doubt_about_reference(description: CategoryDescription, column: pd.Series, unseen: np.ndarray) -> str:
    """Return a question unless one other level occurs beside an equation's own, and so is its reference."""
    n_others = column[unseen].nunique()
    if n_others <= min(column[~unseen].count(), 1):
        return ""
    name = description.name
    return (
        f"Which level of {name!r} is the reference? The equation names {quoted(description.levels)}, and "
        f"the table has {counted(n_others, 'other level')} in {counted(unseen.sum(), 'row')}. Give each "
        f"level without an effect a term of 0, as in {name}[LEVEL], or recode the column with "
        "`substitutions`."
    )


def as_identified(table: pd.DataFrame, source: Source) -> pd.DataFrame:
    """Return a table for output, keeping text and identifiers such as 00123 as they were written."""
    columns = {}
    for name, column in table.items():
        cells = original_cells(column, source)
        is_number = column.dtype.kind in "fi"
        if cells.dtype == "str" and (not is_number or _would_change(cells, column)):
            columns[name] = cells
        elif column.dtype.kind == "f" and (column.dropna() % 1 == 0).all() and column.abs().max() < 2**53:
            columns[name] = column.astype("Int64")
        else:
            columns[name] = column
    return pd.DataFrame(columns, index=table.index, copy=False)


def _would_change(cells: pd.Series, numbers: pd.Series) -> bool:
    """Tell whether reading cells as numbers loses something, as with 007, 12E3, or 1.10 beside 1.1."""
    if cells.str.contains(r"^0\d|^\d+[eE]\d+$").any():
        return True
    return numbers.dtype.kind == "f" and cells.nunique() > numbers.nunique()


def with_added(table: pd.DataFrame, added: pd.DataFrame) -> pd.DataFrame:
    """Join columns to a table. A column of the same name is kept with the prefix `earlier_`."""
    for name in added:
        table = _without_name(table, str(name))
    return table.join(added)


def _without_name(table: pd.DataFrame, name: str) -> pd.DataFrame:
    if name not in table:
        return table
    return _without_name(table, f"earlier_{name}").rename(columns={name: f"earlier_{name}"})
