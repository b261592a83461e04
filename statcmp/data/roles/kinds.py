"""Recognising identifiers, row numbers, dates, free text and constants from a column's name and values."""

import re
from enum import StrEnum

import numpy as np
import pandas as pd

from statcmp.data.reading.column_types import is_mixed


class ColumnKind(StrEnum):
    """What a column holds. Any that is not evidently something else is a measurement."""

    MEASURE = "measure"
    CONSTANT = "constant"
    DATE = "date"
    FREE_TEXT = "free text"
    ROW_NUMBER = "row number"
    IDENTIFIER = "identifier"


ROW_NAMING_KINDS = (ColumnKind.IDENTIFIER, ColumnKind.ROW_NUMBER)

PERSON = "patient|subject|subj|participant|person|individual|respondent|paciente|sujet|proband"
NUMBERING = "id|no|nr|nbr|num|number|code|key|name|identifier"
PATIENT_NAME = re.compile(
    rf"((unique|study) )?({PERSON}|({PERSON}|pat|pt|record) ?({NUMBERING})|id ?({PERSON}))"
    r"|id|identifier|study ?id|usubjid|seqn|mrn|(nhs|hospital|chart|medical record) (no|number)"
)
ID_NAME = re.compile(r"(.* )?(id|uid|uuid|guid|identifier|mrn)( \d+)?|id .*|.*code number")
INDEX_NAME = re.compile(r"unnamed 0|row ?(names?|no|number)")
NO_NAME = re.compile(r"v ?1|x|index|row|obs|")
QUANTITY_NAME = re.compile(
    r"\b(age|years?|months?|weeks?|days?|hours?|time|visit|wave|dose|score|count|rank)\b"
)
MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
DATE = (
    r"(?i)(?:\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](?:\d\d|\d{4})|(?:19|20)\d\d-[01]\d"
    rf"|\d\d?[-/. ]*{MONTH}[-/., ]*\d{{2,4}}|{MONTH}[-. ]+(?:\d\d?,? )?\d{{2,4}})(?:[ T:,]+\d\d?:\d\d.*)?"
    r"|\d\d?:\d\d:\d\d.*"
)
TIME_OF_DAY = r"[0-2]?\d:[0-5]\d( ?[ap]m)?"
MANY_VALUES = 10  # fewer are categories, whatever they look like
MIN_PATIENTS = 5
WORDS_OF_PROSE = 3
SAMPLED_LABELS = 2_000


def words(name: object) -> str:
    """Split a name into lower-case words, so that `PatientID` and `patient_id` both give `patient id`."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", str(name).replace("#", " no"))
    return " ".join(re.findall(r"[^\W_]+", spaced)).casefold()


def value_counts(column: pd.Series) -> pd.Series:
    """Count the rows of each value that occurs."""
    counts = column.value_counts(sort=False)
    return counts[counts > 0]


def has_fractions(column: pd.Series) -> bool:
    return column.dtype.kind == "f" and not np.array_equal(column, np.rint(column), equal_nan=True)


def count_runs(column: pd.Series) -> int:
    """Count the runs of consecutive equal values."""
    return int(np.count_nonzero(np.diff(pd.factorize(column)[0]))) + 1


def holds_digits(column: pd.Series) -> bool:
    return bool(_labels(value_counts(column)).str.contains(r"\d").all())


def names_patients(column: pd.Series) -> bool:
    """Tell whether a column's name and values leave no doubt that it identifies patients.

    The name is not enough: `patient` may hold in and out, and `subject` maths and art.
    """
    name = words(column.name)
    if not PATIENT_NAME.fullmatch(name) or column.nunique() < min(MIN_PATIENTS, column.count()):
        return False
    if not re.fullmatch(f"{PERSON}|id", name):
        return True
    # A few values in no order may be a count, such as the persons of a household.
    may_be_count = name != "id" and column.nunique() < MANY_VALUES and count_runs(column) > column.nunique()
    return not may_be_count and not has_fractions(column) and holds_digits(column)


def kind_of(column: pd.Series) -> ColumnKind:
    """Return a column's kind, judged without the other columns or any declaration."""
    if INDEX_NAME.fullmatch(words(column.name)) and column.is_unique:
        return ColumnKind.ROW_NUMBER
    if column.dtype.kind in "fi":
        return _kind_of_numbers(column)
    counts = value_counts(column)
    if len(counts) < 2:
        return ColumnKind.CONSTANT
    if column.dtype.kind == "M" or _are_dates(_labels(counts)):
        return ColumnKind.DATE
    return ColumnKind.IDENTIFIER if _is_named_identifier(column) else _kind_of_text(column, counts)


def _labels(counts: pd.Series) -> pd.Index:
    return counts.index[:SAMPLED_LABELS].astype("str")


def _is_named_identifier(column: pd.Series) -> bool:
    if names_patients(column):
        return True
    is_named = ID_NAME.fullmatch(words(column.name)) is not None
    return is_named and not has_fractions(column) and column.nunique() >= min(MANY_VALUES, column.count())


def _kind_of_numbers(column: pd.Series) -> ColumnKind:
    if not column.max() > column.min():
        return ColumnKind.CONSTANT
    if _is_named_identifier(column):
        return ColumnKind.IDENTIFIER
    if has_fractions(column) or np.isinf(column).any():
        return ColumnKind.MEASURE
    if _are_packed_dates(column):
        return ColumnKind.DATE
    return ColumnKind.ROW_NUMBER if _is_running_number(column) else ColumnKind.MEASURE


def _are_dates(labels: pd.Index) -> bool:
    """Tell whether most labels are dates or times. A few such as `1:20` and `1:40` are titres."""
    pattern = DATE if len(labels) < MANY_VALUES else f"{DATE}|{TIME_OF_DAY}"
    return bool(labels.str.fullmatch(pattern).mean() > 0.8)


def _are_packed_dates(column: pd.Series) -> bool:
    """Tell whether all numbers are days of the calendar, written as 20240131."""
    if column.min() < 1900_00_00 or column.max() > 2100_00_00 or column.max() - column.min() < 100:
        return False
    days = pd.Index(column.dropna().unique()).astype("int64").astype("str")
    return bool(pd.to_datetime(days, format="%Y%m%d", errors="coerce").notna().all())


def _is_running_number(column: pd.Series) -> bool:
    """Tell whether whole numbers count up, or never tie although measurements so close would."""
    name, n_rows = words(column.name), len(column)
    if n_rows < MIN_PATIENTS or column.hasnans or QUANTITY_NAME.search(name) or not column.is_unique:
        return False
    span = float(column.max()) - float(column.min()) + 1
    counts_up = column.is_monotonic_increasing and (span == n_rows or NO_NAME.fullmatch(name) is not None)
    expected_ties = n_rows**2 / 2 / span
    return counts_up or expected_ties > MANY_VALUES


def _kind_of_text(column: pd.Series, counts: pd.Series) -> ColumnKind:
    """Tell categories from text that mostly occurs once, apart from blanks or a filler such as `none`."""
    once, n_blank = counts[counts == 1], len(column) - counts.sum()
    n_filler = max(n_blank, counts.max())
    if len(column) < MANY_VALUES or len(once) < 2 or 2 * len(once) <= len(column) - n_filler:
        return ColumnKind.MEASURE
    if _labels(once).str.count(r"\S+").to_numpy().mean() >= WORDS_OF_PROSE:
        return ColumnKind.FREE_TEXT
    if is_mixed(column):
        return ColumnKind.MEASURE  # such as `12.5 mg`
    if len(once) < MANY_VALUES and 2 * n_blank <= len(column):
        return ColumnKind.MEASURE
    return ColumnKind.FREE_TEXT if 2 * n_filler > len(column) else ColumnKind.IDENTIFIER
