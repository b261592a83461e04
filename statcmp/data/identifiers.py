"""Telling columns that describe a patient from those that only name, number or date a row."""

import re
from enum import StrEnum
from functools import cached_property

import numpy as np
import pandas as pd

from statcmp.data.column_types import is_mixed
from statcmp.data.levels import as_categorical


class Kind(StrEnum):
    MEASURE = "measure"
    CONSTANT = "constant"
    DATE = "date"
    FREE_TEXT = "free text"
    ROW_NUMBER = "row number"
    IDENTIFIER = "identifier"


PERSON = "patient|pat|pt|subject|subj|participant|person|individual|respondent|case|child|animal|mouse|rat"
PERSON += "|paciente|patiente|sujet|proband|student|customer|client|user|member|donor"
NUMBERING = "id|ids|no|nr|nbr|num|number|code|key|name|identifier|ref"
PERSON_NAME = re.compile(
    rf"((unique|study) )?(({PERSON}) ?({NUMBERING})?|({NUMBERING}) ?({PERSON})|(study|record) ?({NUMBERING}))"
    r"|id|ident|identifier|pid|sid|uid|eid|rid|ptid|usubjid|seqn|mrn|ssn|(full |last |first |sur)?name"
    r"|(nhs|hospital|chart|medical record) (no|number)"
)
ID_NAME = re.compile(r"(.* )?(id|uid|uuid|guid|identifier|mrn)( \d+)?|id .*|.*code number")
ROW_NAME = re.compile(r"v ?1|unnamed 0|x|n|index|row ?(names?|no|number)?|obs|no|nr|s[lr]? ?no|serial.*|sn|")
QUANTITY_NAME = re.compile(r"\b(age|years?|months?|weeks?|days?|hours?|time|visit|wave|dose|score|count)\b")
DATE_NAME = re.compile(r"\b(date|dob|timestamp|datum|fecha)\b")
DATED_NAME = re.compile(r"\b(visit|admission|admitted|discharged?|born|birth|onset|enrol+ed|start|end|dt)$")
MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
DATE = (
    r"(?i)(?:\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](?:\d\d|\d{4})|(?:19|20)\d\d-[01]\d"
    rf"|\d\d?[-/. ]*{MONTH}[-/., ]*\d{{2,4}}|{MONTH}[-. ]+(?:\d\d?,? )?\d{{2,4}})(?:[ T:,]+\d\d?:\d\d.*)?"
    r"|\d\d?:\d\d:\d\d.*"
)
STEM = r"^(?P<stem>.*\S)[-_./ #](?P<suffix>[^\W_]{1,8})$|^(?P<stem2>.*\d)(?P<suffix2>[A-Za-z]{1,2}\d{0,2})$"
FEWEST_PATIENTS = 5
FEWEST_UNNAMED_PATIENTS = 10
MOST_ROWS_PER_UNNAMED_PATIENT = 30
SAMPLED_ROWS = 5_000


def words(name: object) -> str:
    """`PatientID` and `patient_id` both give `patient id`."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", str(name).replace("#", " no"))
    return " ".join(re.findall(r"[^\W_]+", spaced)).casefold()


def names_a_person(name: object) -> bool:
    return PERSON_NAME.fullmatch(words(name)) is not None


class Profile:
    """What one column of a table looks like."""

    def __init__(self, table: pd.DataFrame, name: str) -> None:
        self.table, self.column, self.words = table, table[name], words(name)
        self.is_first = name == table.columns[0]

    @cached_property
    def counts(self) -> pd.Series:
        counts = self.column.value_counts(sort=False)
        return counts[counts > 0]

    @cached_property
    def labels(self) -> pd.Index:
        return self.counts.index[:SAMPLED_ROWS].astype("str")

    @cached_property
    def rows_per_value(self) -> float:
        return self.counts.mean()

    @cached_property
    def is_numeric(self) -> bool:
        return self.column.dtype.kind in "fi"

    @cached_property
    def kind(self) -> Kind:
        is_named = names_a_person(self.column.name) or ID_NAME.fullmatch(self.words)
        if self.is_numeric:
            values = self.column.to_numpy(dtype=float)
            if not np.fmax.reduce(values) > np.fmin.reduce(values):
                return Kind.CONSTANT
            if not is_named and not np.array_equal(values, np.rint(values), equal_nan=True):
                return Kind.MEASURE
        elif len(self.counts) < 2:
            return Kind.CONSTANT
        if self._is_date():
            return Kind.DATE
        if self.is_numeric and self._is_row_number():
            return Kind.IDENTIFIER if is_named else Kind.ROW_NUMBER
        if is_named:
            return Kind.IDENTIFIER if self._has_enough_values_for_its_name() else Kind.MEASURE
        if self.is_numeric:
            return Kind.IDENTIFIER if self._numbers_identify() else Kind.MEASURE
        return self._kind_of_text()

    def _is_date(self) -> bool:
        if not self.is_numeric:
            return self.column.dtype.kind == "M" or self.labels.str.fullmatch(DATE).mean() > 0.8
        days = self.counts.index.to_numpy()
        is_packed = (days > 19e6) & (days < 21e6) & (days // 100 % 100 <= 12) & (days % 100 <= 31)
        is_spreadsheet_day = DATED_NAME.search(self.words) and days.min() > 10_000 and days.max() < 55_000
        is_named = is_spreadsheet_day or (DATE_NAME.search(self.words) and days.min() > 10_000)
        return bool(is_named or (is_packed.all() and np.ptp(days) > 100))

    def _is_row_number(self) -> bool:
        """Whole numbers too densely packed never to coincide, were they measurements."""
        values = self.counts.index.to_numpy()
        if self.rows_per_value > 1 or len(values) < FEWEST_PATIENTS or QUANTITY_NAME.search(self.words):
            return False
        if (values % 1).any():
            return False
        expected_ties = len(values) ** 2 / 2 / (np.ptp(values) + 1)
        is_counter = np.ptp(values) + 1 == len(values) and self.column.is_monotonic_increasing
        return bool(expected_ties > 10 or is_counter)

    def _has_enough_values_for_its_name(self) -> bool:
        """`case` may be 0/1, `patient` in/out, and `ward_id` an ordinary category."""
        count = len(self.counts)
        if self.rows_per_value == 1:
            return True
        if names_a_person(self.column.name):
            is_bare = re.fullmatch(PERSON, self.words) and not self.is_numeric
            return count >= (20 if is_bare and not self._share_coded() else FEWEST_PATIENTS if is_bare else 3)
        is_small = self.rows_per_value <= MOST_ROWS_PER_UNNAMED_PATIENT or count > 200
        return count >= FEWEST_UNNAMED_PATIENTS and is_small and self.counts.max() < len(self.column) / 5

    def _numbers_identify(self) -> bool:
        values = self.counts.index.to_numpy()
        if len(values) < FEWEST_UNNAMED_PATIENTS or values.min() < 0 or QUANTITY_NAME.search(self.words):
            return False
        is_unnamed_first = self.is_first and ROW_NAME.fullmatch(self.words) is not None
        is_long = np.median(values) >= 1e5 and (values % 10 != 0).mean() > 0.5
        if self.rows_per_value < 1.15:
            is_serial = values.min() >= 1e6 and values.max() < 2 * values.min()
            is_sorted = self.rows_per_value == 1 and self.column.is_monotonic_increasing
            return bool((is_unnamed_first and (is_long or is_sorted)) or (is_long and is_serial))
        is_counter = len(values) > 0.8 * (np.ptp(values) + 1) and (values.min() <= 1 or values.min() > 99)
        is_even = self.counts.var() < 0.3 * self.rows_per_value
        if self._comes_in_runs():
            return bool((is_counter and is_even) or ((is_counter or self.is_first) and self._fixes_others()))
        is_plausible = self.is_first and (is_counter or is_long)
        return bool(
            is_plausible and ((is_even and len(values) > self.rows_per_value) or self._fixes_others())
        )

    def _kind_of_text(self) -> Kind:
        count = len(self.counts)
        if count < FEWEST_UNNAMED_PATIENTS:
            return Kind.MEASURE
        if is_mixed(self.column):
            is_code = (
                self.labels.str.fullmatch(r"\d{4,}[A-Za-z]?").mean() > 0.9 and self.rows_per_value < 1.05
            )
            return Kind.IDENTIFIER if is_code and self.is_first else Kind.MEASURE
        is_prose = self.labels.str.count(r"\s+").to_numpy().mean() >= 2
        if self.rows_per_value < 2 and self.counts.max() <= max(10, len(self.column) / 100):
            is_identifier = not is_prose and (self._share_coded() or self.rows_per_value == 1)
            if is_identifier or self._fixes_others():
                return Kind.IDENTIFIER
        if count >= 20 and (self.counts == 1).mean() > 0.5 and (is_prose or self.rows_per_value < 2):
            return Kind.FREE_TEXT
        if QUANTITY_NAME.search(self.words):
            return Kind.MEASURE
        is_small = self.rows_per_value <= MOST_ROWS_PER_UNNAMED_PATIENT and count > self.rows_per_value
        is_serial = self._share_coded() and self.labels.str.replace(r"\d+", "", regex=True).nunique() <= 2
        return Kind.IDENTIFIER if is_small and (is_serial or self._fixes_others()) else Kind.MEASURE

    def _share_coded(self) -> bool:
        return self.labels.str.contains(r"\d").mean() > 0.9

    def _comes_in_runs(self) -> bool:
        codes = pd.factorize(self.column)[0]
        return np.count_nonzero(np.diff(codes)) < 1.1 * len(self.counts)

    def _fixes_others(self) -> bool:
        """Rows of one patient agree on sex, birth year and the like, far more often than chance."""
        codes = pd.factorize(self.column)[0]
        order = np.argsort(codes, kind="stable")
        paired = np.flatnonzero((np.diff(codes[order]) == 0) & (codes[order][1:] >= 0))[:SAMPLED_ROWS]
        surprise, n_fixed = 0.0, 0
        for name, other in self.table.items():
            values = pd.factorize(other.iloc[np.concatenate([order[paired], order[paired + 1]])])[0]
            if name != self.column.name and len(paired) and np.equal(*values.reshape(2, -1)).mean() > 0.98:
                chance = (other.iloc[:SAMPLED_ROWS].value_counts(normalize=True, dropna=False) ** 2).sum()
                n_fixed += chance < 0.7
                surprise -= len(paired) * np.log(chance)
        return n_fixed >= 2 and surprise > 15


def stems(column: pd.Series) -> pd.Series:
    """Each identifier without its last part: `S01_3` gives `S01`. Others stay whole."""
    labels = as_categorical(column).cat
    parts = labels.categories.str.extract(STEM)
    stem = parts["stem"].fillna(parts["stem2"]).fillna(pd.Series(labels.categories))
    return pd.Series(stem.array.take(labels.codes.to_numpy(np.intp), allow_fill=True), index=column.index)


def has_repeated_stem(column: pd.Series, y: np.ndarray) -> bool:
    """True for patient and visit, as in `S01_3`; false for site and patient, as in `LON-0153`."""
    if column.dtype.kind == "i" or column.nunique() < 0.9 * column.count():
        return False
    stem = stems(column)
    sizes = stem.value_counts()
    if len(sizes) < FEWEST_PATIENTS or len(sizes) > 0.95 * column.nunique():
        return False
    whole = as_categorical(column).astype("str")
    if whole.str.fullmatch(r"\D+ \D+").mean() > 0.5:
        return False  # people who share a given name
    has_one_outcome = (pd.Series(y, index=column.index).groupby(stem).nunique() == 1).mean() > 0.9
    return bool(len(sizes) >= sizes.mean() or has_one_outcome)
