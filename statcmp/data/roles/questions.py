"""The questions that a table raises, which are put to the user together and before any fit."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from statcmp.data.names import MIN_CELL_COUNT, NO, as_text, counted, folded
from statcmp.data.reading.column_types import mixed_cells_error
from statcmp.data.reading.levels import count_positions
from statcmp.data.reading.substitutions import LIMIT
from statcmp.data.roles.kinds import MANY_VALUES, NO_NAME, has_fractions, value_counts, words
from statcmp.errors import InputError

MAX_QUESTIONS_SHOWN = 20
# Common codes for missing: 9, 8, 99, 98, 77, 999.9, 9998 and so on.
LONG_CODE = r"9+[5-9]|55+|66+|77+|88+|9+\.9+"
HIGH_CODE, LOW_CODE = re.compile(f"[7-9]|{LONG_CODE}"), re.compile(f"-([1-9]|{LONG_CODE})")
MAX_CODES = 12
LONGEST_RUN_OF_CODES = 5  # -1 to -5
MIN_SHARE_AT_END = 0.05  # of the rows, at the last point of a closed scale
DATE_NAME = re.compile(r"\b(date|dob|timestamp|datum|fecha)\b")
IMPUTATION_NAME = re.compile(r"imputation( (no|number))?|imp|mi m")
# Names of a follow-up time: those that mean nothing else, and those that do only beside a status.
FOLLOWUP_NAME = re.compile(
    r"\b(follow ?up|fu ?time|lenfol|surv(ival)? ?(time|days|months|years)|(time|days|months|years) to "
    r"(event|death|relapse|recurrence|progression|failure)|(os|[pdre]fs) ?(time|days|months|years))\b"
)
TIME_NAME = re.compile(
    r"(\w{0,3}(?<!air|bed|day|pro)time|t?stop|surv|fu|t|tte|days?|weeks|months|years|duration) ?\d?"
)
STATUS_NAME = re.compile(
    r"\b(\w{0,2}stat(us)?|event|death|dead|died|cens(or(ed)?)?|delta|recur\w*|rel(apse)?)\b"
)
MIN_TIMES = 10  # fewer distinct values are the visits of a schedule
MIN_BLANK_SHARE = 0.05
# A question counts as skipped after an answer that so many rows give, if nearly all of them leave it blank.
MIN_SKIPPED, SKIPPED_SHARE, MAX_ANSWERS = 20, 0.95, 4
FIRST_SPREADSHEET_DAY = 10_000  # in 1927


@dataclass(frozen=True)
class Question:
    """A question about a column. Like a finding, it quotes no identifier, free text or rare level."""

    column: str
    text: str  # the doubt, then the parameter that gives each answer
    in_codebook: str = ""  # how to answer in the column's row of a codebook
    rivals: tuple[str, ...] = ()  # other columns that the same answer settles


class OpenQuestions(InputError):
    """The error for a table that cannot be analysed until some questions are answered.

    It is an `InputError`, raised before any fit. Its message lists the questions, each with the parameters
    that answer it.

    Parameters
    ----------
    questions : iterable of Question
        The open questions.

    Attributes
    ----------
    questions : tuple of Question
        The open questions. Each has the `column` that it is about, and its `text`.

    See Also
    --------
    inspect : List a table's questions without raising an error.
    """

    def __init__(self, questions: Iterable[Question]) -> None:
        self.questions = tuple(questions)
        super().__init__(self.questions)

    def __str__(self) -> str:
        if len(self.questions) == 1:
            return self.questions[0].text
        shown = self.questions[:MAX_QUESTIONS_SHOWN]
        lines = [f"{number}. {question.text}" for number, question in enumerate(shown, 1)]
        opening = f"The data raise {len(self.questions):,} questions."
        closing = "`statcmp inspect DATA --out codebook.csv` lists them all, to be answered in a spreadsheet."
        in_codebook = any(question.in_codebook for question in self.questions)
        return "\n".join([opening, *lines, *[closing] * in_codebook])


def raise_open_questions(questions: Iterable[Question]) -> None:
    """Raise `OpenQuestions` if there are any questions."""
    if questions := tuple(questions):
        raise OpenQuestions(questions)


def role_questions(column: pd.Series, first_column: str) -> Iterator[Question]:
    """Ask about a numeric predictor that may hold dates or row names."""
    name, either = str(column.name), "Set the role to excluded, or the type to numeric."
    if DATE_NAME.search(words(name)) and column.min() > FIRST_SPREADSHEET_DAY:
        text = f"Does {name!r} hold dates as numbers? If so, name it in `exclude`; if not, in `numeric`."
        yield Question(name, text, either)
    elif may_name_rows(column, first_column):
        text = (
            f"Does {name!r} only name the rows? Its whole numbers never repeat. If so, name it in "
            "`exclude`; if it is a measurement, in `numeric`."
        )
        yield Question(name, text, either)


def followup_questions(column: pd.Series, target: str, has_followup: bool) -> Iterator[Question]:
    """Ask about a column that may hold the follow-up time, with the outcome as its status."""
    name, own, status = str(column.name), words(column.name), words(target)
    is_status = STATUS_NAME.search(status)
    is_time = FOLLOWUP_NAME.search(own) or (is_status and (TIME_NAME.fullmatch(own) or status in own))
    if not (is_time and column.dtype.kind in "fi" and column.min() >= 0 and column.nunique() >= MIN_TIMES):
        return
    if has_followup:
        doubt = f"Is {name!r} a follow-up time too? If so, name it and its status in `exclude`."
    else:
        doubt = (
            f"Is {name!r} the follow-up time, at whose end {target!r} was recorded? If so, it gives the "
            "outcome away, and some patients are censored: name it in `followup` with a `horizon` (in "
            "compare, develop or validate), or in `exclude` if everyone's outcome is known."
        )
    text = f"{doubt} If it is known at the start, name it in `numeric`."
    yield Question(
        name, text, "Set the role to excluded, which `followup` overrules, or the type to numeric."
    )


def code_questions(column: pd.Series) -> Iterator[Question]:
    """Ask about values that may be codes for missing."""
    if codes := suspected_missing_codes(column):
        name = str(column.name)
        asked = f"does {codes[0]}" if len(codes) == 1 else f"do {', '.join(codes[:-1])} and {codes[-1]}"
        yield Question(
            name,
            f"In {name!r}, {asked} stand for missing? No other value "
            f"lies near. If so, give `missing` as {', '.join(repr(f'{name}={code}') for code in codes)}. "
            f"If not, name {name!r} in `numeric`.",
            f"Set the missing codes to {'; '.join(codes)}, or the type to numeric.",
        )


def mixed_question(column: pd.Series) -> Question:
    """Ask about text among numbers. Values beyond a detection limit are extreme, not missing."""
    name, counts = str(column.name), value_counts(column)
    limits = counts[counts.index.str.fullmatch(LIMIT.pattern)]
    if limits.empty:
        other = "give their values in `substitutions`, or name the column in `exclude` or `categorical`"
        in_codebook = "Give the substitutions or the missing codes, or set the role or the type."
        return Question(name, str(mixed_cells_error(name, column, other)), in_codebook)
    cell = str(limits.idxmax())
    limit = float(re.sub(r"[^\d.]", "", cell.replace(",", ".")))
    pair = f"{cell} = {limit / 2 if cell[0] in '<≤' else limit:g}"
    return Question(
        name,
        f"What do values beyond a limit stand for in {name!r}? It has {counted(limits.sum(), 'cell')} such "
        f"as {cell!r} among its numbers. Give each a value with `substitutions`, as in "
        f"{f'{name}: {pair}'!r}, or name the column in `exclude` or `categorical`.",
        f"Set the substitutions to {pair}, or set the role or the type.",
    )


def tick_questions(column: pd.Series) -> Iterator[Question]:
    """Ask about a column of one value and blanks, which may be meant as yes and no."""
    name, n_filled = str(column.name), column.count()
    if not MIN_CELL_COUNT <= n_filled <= (1 - MIN_BLANK_SHARE) * len(column):
        return
    marks = set(map(as_text, column.dropna().unique()[:3]))
    if (len(marks) == 1 or marks == {"x", "X"}) and folded(min(marks)) not in NO:
        pair = f"blank = {0 if column.dtype.kind == 'f' else 'no'}"
        yield Question(
            name,
            f"Does a blank in {name!r} mean no? It holds one value in {counted(n_filled, 'row')}, and is "
            f"blank in the others. If so, give `substitutions` as {f'{name}: {pair}'!r}. If not, name it in "
            "`exclude`.",
            f"Set the substitutions to {pair}, or the role to excluded.",
        )


def skip_questions(columns: pd.DataFrame, names: Iterable[str]) -> Iterator[Question]:
    """Ask about each of `names` that is blank for one answer to another column, and seldom otherwise."""
    gaps = {name: gap for name in names if (gap := columns[name].isna().to_numpy()).sum() >= MIN_SKIPPED}
    factors = {name: pd.factorize(x) for name, x in columns.items() if gaps and _may_be_answers(x)}
    for name, gap in gaps.items():
        for other, (answers, distinct) in factors.items():
            n_rows = count_positions(answers, len(distinct))
            n_blank = count_positions(answers[gap], len(distinct))
            is_skipped = (n_rows >= MIN_SKIPPED) & (n_blank >= SKIPPED_SHARE * n_rows)
            if is_skipped.any() and 2 * n_blank[~is_skipped].sum() < n_rows[~is_skipped].sum():
                answer = as_text(distinct[is_skipped.argmax()])
                n_others = gap.sum() - n_blank[is_skipped].sum()
                yield _skip_question(columns[name], f"{other!r} is {answer!r}", n_others)
                break


def _may_be_answers(column: pd.Series) -> bool:
    """Tell whether a column may hold answers that make patients skip a question: a few levels or codes."""
    is_coded = column.dtype.kind not in "fi" or column.dropna().isin([0, 1, 2]).all()
    return bool(is_coded and column.nunique() <= MAX_ANSWERS)


def _skip_question(column: pd.Series, condition: str, n_others: int) -> Question:
    name, pair = str(column.name), f"blank = {0 if column.dtype.kind == 'f' else 'none'}"
    others = f", after giving its other {counted(n_others, 'blank')} a code for missing" if n_others else ""
    return Question(
        name,
        f"Does {name!r} apply only to some patients? It is blank where {condition}. If a blank stands for a "
        f"value, give `substitutions` such as {f'{name}: {pair}'!r}{others}. If the values are unknown, give "
        f"{f'{name}: blank = missing'!r}.",
        f"Set the substitutions to {pair}, or to blank = missing.",
    )


def range_questions(column: pd.Series, low: float, high: float) -> Iterator[Question]:
    """Ask about values outside the range that the user declared plausible."""
    name = str(column.name)
    if column.dtype.kind not in "fi":
        raise InputError(f"{name!r} holds no numbers, so it can have no plausible range. Leave that out.")
    if (is_outside := (column < low) | (column > high)).any():
        yield Question(
            name,
            f"Are the values of {name!r} right? It lies outside {low:g} to {high:g} in "
            f"{counted(is_outside.sum(), 'row')}, the first being data row {is_outside.idxmax() + 1:,}. "
            "Correct them, list them in `missing`, or widen `plausible`.",
            "Give the missing codes, or widen the plausible range.",
        )


def may_name_rows(column: pd.Series, first_column: str) -> bool:
    """Tell whether a column is a nameless first one whose values never repeat."""
    if column.name != first_column or not NO_NAME.fullmatch(words(column.name)):
        return False
    return len(column) > MANY_VALUES and not has_fractions(column) and column.is_unique


def suspected_missing_codes(column: pd.Series) -> list[str]:
    """Return the values at either end that look like codes for missing, and lie apart from the rest."""
    if not (HIGH_CODE.fullmatch(_as_entered(column.max())) or LOW_CODE.fullmatch(_as_entered(column.min()))):
        return []
    counts = value_counts(column).sort_index()
    counts = counts[np.isfinite(counts.index)]
    n_low = _count_leading_codes(counts.index, LOW_CODE)
    high = _apart_above(counts.iloc[n_low:], _count_leading_codes(counts.index[::-1], HIGH_CODE))
    low = _apart_below(counts.drop(high), n_low)
    return [_as_entered(code) for code in (*low, *high)]


def _as_entered(number: float) -> str:
    """Return a number as it was entered. Single precision, as in Stata, holds 99.9 as 99.90000153."""
    is_single = not float(number).is_integer() and float(np.float32(number)) == number
    return str(np.float32(number)) if is_single else as_text(number)


def _count_leading_codes(values: pd.Index, code: re.Pattern[str]) -> int:
    """Count how many of the first values look like codes."""
    matches = [code.fullmatch(_as_entered(value)) is not None for value in values[:MAX_CODES]]
    return [*matches, False].index(False)


def _apart_above(counts: pd.Series, n_codes: int) -> list[float]:
    """Return those of the `n_codes` highest values that lie beyond a wide gap. `counts` is sorted."""
    values = counts.index.to_numpy(dtype=float)
    for first in range(max(len(values) - n_codes, 2), len(values)):
        code, top = values[first], values[first - 1]
        is_apart = code - top >= top - values[0] and code - top > 2 * np.diff(values[:first]).max()
        if code > 9:
            is_code = is_apart or (code > 99 and code > 1.5 * top > 0)
        else:
            is_code = _ends_scale(counts, first, is_apart)
        if is_code:
            return list(counts.index[first:])
    return []


def _ends_scale(counts: pd.Series, first: int, is_apart: bool) -> bool:
    """Tell whether a one-digit code lies beyond a closed scale, and not in the thin tail of a count."""
    values = counts.index.to_numpy(dtype=float)
    n_top, n_beyond = counts.iloc[first - 1], counts.iloc[first:].sum()
    if (values % 1).any() or min(n_top, n_beyond) < 2:
        return False
    steps = np.diff(values[: first + 1])
    breaks_off = (steps[:-1] == 1).all() and steps[-1] > 1 and n_top >= MIN_SHARE_AT_END * counts.sum()
    return bool(is_apart or (breaks_off and values[-1] >= 9))


def _apart_below(counts: pd.Series, n_codes: int) -> list[float]:
    """Return the `n_codes` lowest values if no others are negative, or else those beyond a wide gap."""
    values = counts.index.to_numpy(dtype=float)
    if n_codes and len(values) - n_codes >= 2 and values[n_codes] >= 0:
        # From -3 to 3 is a scale through zero, but -1 below the ages 0 to 90 is a code.
        is_unbroken = values[n_codes] - values[0] <= n_codes
        is_scale = is_unbroken and (n_codes > LONGEST_RUN_OF_CODES or values[-1] <= 5 * -values[0])
        is_run = values[n_codes - 1] - values[0] == n_codes - 1
        is_usual = values[0] <= -7 or (is_run and counts.iloc[:n_codes].sum() > 1)
        return [] if is_scale or not is_usual else list(counts.index[:n_codes])
    mirrored = counts.iloc[::-1].set_axis(-counts.index[::-1])
    return [-code for code in _apart_above(mirrored, n_codes) if code > 9][::-1]


def weight_question(name: str) -> Question:
    """Ask what to do about the column of SPSS's Weight Cases."""
    return Question(
        name,
        f"SPSS saved this file with its cases weighted by {name!r}. To weight a logistic regression, give it "
        "as `weights`. If they are sampling weights, other analyses take them as `sample_weight`. To count "
        "each row once, name it in `exclude`.",
        "Set the role to excluded, which `weights` and `sample_weight` overrule.",
    )


def imputation_column(table: pd.DataFrame) -> str | None:
    """Return the column in which SPSS, mice, Stata or SAS number stacked imputations, if any."""
    for name, column in table.items():
        if IMPUTATION_NAME.fullmatch(words(name)):
            sizes = value_counts(version_numbers(column)).sort_index().drop(0, errors="ignore")
            if sizes.nunique() == 1 and 1 < len(sizes) == sizes.index.max():
                return str(name)
    return None


def version_numbers(column: pd.Series) -> pd.Series:
    """Return each row's imputation number. SPSS's label "Original data" gives 0."""
    return pd.to_numeric(column.astype(object), errors="coerce").fillna(0)


def imputation_question(column: pd.Series) -> Question:
    """Ask whether a file stacks imputed versions of the same patients."""
    name, versions = str(column.name), version_numbers(column)
    first = "0 for the original rows" if versions.min() == 0 else "1 for the first"
    return Question(
        name,
        f"Does {name!r} number {versions.max():.0f} imputed versions of the same patients? If so, choose "
        f"one with `imputation`, such as {first}, or in a logistic regression set `pool`. "
        "If not, name the column in `numeric`.",
        "If not, set the type to numeric.",
    )
