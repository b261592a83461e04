"""The outcome: which columns could be one, its classes, and which class is the event."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from difflib import get_close_matches

import numpy as np
import pandas as pd

from statcmp.data.names import MIN_CELL_COUNT, counted, detailed, find, folded, match_labels
from statcmp.data.reading.column_types import is_mixed, mixed_cells_error
from statcmp.data.reading.levels import as_categorical
from statcmp.data.roles.kinds import MANY_VALUES, words
from statcmp.data.roles.questions import Question, suspected_missing_codes
from statcmp.errors import InputError, UnknownName, did_you_mean, quoted

MAX_NUMBERED_CLASSES = 20
MAX_FRACTIONAL_CLASSES = 5
# Pairs of labels that show which is the event: (no event, event).
WORD_PAIRS = {
    *(("0", "1"), ("false", "true"), ("f", "t"), ("no", "yes"), ("n", "y"), ("-", "+")),
    *(("negative", "positive"), ("neg", "pos"), ("tested_negative", "tested_positive")),
    *(("absent", "present"), ("absence", "presence"), ("benign", "malignant"), ("normal", "abnormal")),
    *(("control", "case"), ("controls", "cases"), ("healthy", "diseased"), ("healthy", "sick")),
    *(("alive", "dead"), ("alive", "died"), ("alive", "deceased"), ("survived", "died")),
    *(("non", "oui"), ("nein", "ja"), ("nee", "ja"), ("nej", "ja"), ("no", "si"), ("no", "sí"), ("no", "sì")),
    *(("não", "sim"), ("falsch", "wahr"), ("faux", "vrai"), ("না", "হ্যাঁ")),
}
UNKNOWN = re.compile(r"unknown|unk|missing|not (known|recorded|done|available)|don'?t know|refused|[?.-]+")
MIN_ROWS_TO_TELL_STRAYS = 30
MISSPELLING_RATIO = 5  # a label may misspell one that is this many times as common
LONGEST_CODE = 3  # characters
MAX_CLASSES = 100
MAX_OFFERED = 6
OUTCOME_NAME = re.compile(
    r"\b(outcome|target|class|classification|label|y|diagnosis|status|event|response|result|disease"
    r"|death|dead|died|mortality|survived|relapse|recurrence|case)\b"
)
BACKGROUND_NAME = re.compile(r"\b(sex|gender|male|female|race|ethnicity)\b")


class UnfitOutcome(InputError):
    """A column cannot be the outcome, so the user may have meant another."""


@dataclass(frozen=True)
class OutcomeClasses:
    """The outcome's classes, and the class of each of its labels."""

    classes: tuple[str, ...]
    class_of: dict[str, int]  # each label in the column -> position in `classes`

    def encode(self, column: pd.Series) -> np.ndarray:
        labels = as_categorical(column).cat
        return np.array([self.class_of[label] for label in labels.categories])[labels.codes.to_numpy()]


def read_outcome(
    column: pd.Series,
    positive: object,
    codes: Mapping[str, str],
    *,
    reference: str | None,
    declared_categorical: bool,
) -> OutcomeClasses | list[Question]:
    """Return the classes of an outcome without missing cells, or the questions to be answered first.

    `codes` maps SPSS or Stata codes to labels. Of two labels, the codebook's `reference` is not the event.
    """
    name = str(column.name)
    _refuse_unfit(name, column, declared_categorical)
    counts = as_categorical(column).value_counts(sort=False)
    labels = list(counts.index)
    if len(labels) == 1:
        raise UnfitOutcome(f"The outcome {name!r} has one class only. It needs two or more.")
    codes = {code: label for code, label in codes.items() if label in labels}
    events = match_labels(f"label of {name!r}", positive, counts, codes)
    strays = [] if declared_categorical else [x for x in stray_labels(column) if x not in events]
    questions = [_stray_question(column, counts, strays)] if strays else []
    if not events and len(kept := [label for label in labels if label not in strays]) == 2:
        others = match_labels(f"reference of {name!r}", reference, counts.loc[kept], codes)
        events = [label for label in kept if label not in others] if others else _evident_event(kept)
        if not events:
            either = f"{kept[0]!r} or {kept[1]!r}"
            text = f"Which label of {name!r} is the event: {either}? Name it with `positive`."
            questions.append(Question(name, text, "Set the reference to the label that is not the event."))
    if questions:
        return questions
    if not events:
        return OutcomeClasses(tuple(labels), {label: position for position, label in enumerate(labels)})
    sides = [[label for label in labels if (label in events) == is_event] for is_event in (False, True)]
    if not sides[0]:
        raise InputError(f"`positive` lists every label of {name!r}. Leave out those that are not events.")
    return OutcomeClasses(tuple(map(" or ".join, sides)), {label: int(label in events) for label in labels})


def _refuse_unfit(name: str, column: pd.Series, declared_categorical: bool) -> None:
    if is_mixed(column) and not declared_categorical and column.nunique() > MAX_NUMBERED_CLASSES:
        raise mixed_cells_error(name, column, "name the column in `categorical`")
    if column.dtype.kind == "f" and np.isinf(column).any():
        raise InputError(f"The outcome {name!r} holds an infinite value. Correct it or leave the cell empty.")
    count = column.nunique()
    if column.dtype.kind in "fiM" and not declared_categorical:
        is_whole = column.dtype.kind != "M" and (column % 1 == 0).all()
        if count > (MAX_NUMBERED_CLASSES if is_whole else MAX_FRACTIONAL_CLASSES):
            raise UnfitOutcome(
                f"The outcome {name!r} looks continuous: it has {count:,} different values. "
                "Choose a column of classes as `target`, or list this one in `categorical` if it is one."
            )
    if count > MAX_CLASSES or (count > MAX_NUMBERED_CLASSES and count > len(column) / 2):
        raise UnfitOutcome(
            f"The outcome {name!r} has {count:,} different values in {len(column):,} rows. Choose as "
            f"`target` a column of at most {MAX_CLASSES} classes, with several rows in each."
        )


def _evident_event(labels: list[str]) -> list[str]:
    """Return the event among two labels such as yes and no, or [] if they do not show it."""
    return [
        event
        for other, event in (labels, labels[::-1])
        if (folded(other), folded(event)) in WORD_PAIRS or folded(other) == f"no {folded(event)}"
    ]


def stray_labels(column: pd.Series) -> list[str]:
    """Return the labels, besides the two commonest, that may be typing errors or codes for missing."""
    counts = as_categorical(column).value_counts(sort=False).sort_values(ascending=False, kind="stable")
    if len(counts) < 3:
        return []
    first, second, *rest = counts.index
    is_numeric = column.dtype.kind in "fi"
    # Classes may be numbered 0, 1, 2 and so on, and then the first two being commonest says nothing.
    counts_up = is_numeric and set(counts.index) == set(map(str, range(len(counts))))
    if _evident_event([first, second]) and not counts_up:
        return rest
    codes = suspected_missing_codes(column) if is_numeric else []
    min_rows = MIN_CELL_COUNT if len(column) >= MIN_ROWS_TO_TELL_STRAYS else 0
    unknown = [label for label in counts.index if label in codes or UNKNOWN.fullmatch(folded(label))]
    slips = [label for label in rest if counts[label] < min_rows or _is_misspelt(label, counts)]
    return list(dict.fromkeys([*unknown, *slips]))


def _is_misspelt(label: str, counts: pd.Series) -> bool:
    """Tell whether a label is close to a far commoner one, other than by a number as stages are."""

    def unnumbered(text: str) -> str:
        return re.sub(r"\d|\b[ivx]*[a-e]?$", "", folded(text))

    commoner = {unnumbered(other) for other in counts.index[counts >= MISSPELLING_RATIO * counts[label]]}
    return unnumbered(label) not in commoner and bool(get_close_matches(unnumbered(label), commoner, 1, 0.85))


def _stray_question(column: pd.Series, counts: pd.Series, strays: list[str]) -> Question:
    name, usual = str(column.name), [folded(label) for label in counts.index if label not in strays]

    def may_be_shown(label: str) -> bool:
        """Tell whether a label is safe to quote. A rare one might be a remark about a patient."""
        is_misspelling = bool(get_close_matches(folded(label), usual, n=1))
        return counts[label] >= MIN_CELL_COUNT or len(label) <= LONGEST_CODE or is_misspelling

    shown = [label for label in strays if may_be_shown(label)]
    found = [detailed({label: counted(counts[label], "row") for label in shown})] if shown else []
    if (hidden := as_categorical(column).isin(set(strays) - set(shown))).any():
        found.append(f"the rare label in data row {hidden.idxmax() + 1:,}")
    example = f", as in {name + '=' + shown[0]!r}" if shown else ""
    return Question(
        name,
        f"Is every label of the outcome {name!r} meant? These stand apart: {', and '.join(found)}. "
        f"Correct a slip, or leave its rows out with `missing`{example}. "
        f"If all are meant, name {name!r} in `categorical`.",
        "Give the missing codes, or set the role to outcome and the type to categorical.",
    )


def target_column(target: object, table: pd.DataFrame) -> str:
    """Return the column that `target` names, or raise an error that suggests the likely outcomes."""
    if (found := find(target, list(table.columns))) is not None:
        return found
    sentences = (
        f"Unknown column {str(target)!r}.",
        did_you_mean(target, table.columns),
        suggest_outcomes(table),
    )
    raise UnknownName(" ".join(filter(None, sentences)))


def suggest_outcomes(table: pd.DataFrame) -> str:
    """Return a sentence that names the likely outcomes, and none of their values."""
    sizes = likely_outcomes(table)
    if sizes.empty:
        return f"No column has from 2 to {MANY_VALUES} classes. The columns are {quoted(table.columns)}."
    shown = {str(name): counted(size, "class", "classes") for name, size in sizes[:MAX_OFFERED].items()}
    rest = f" and {len(sizes) - len(shown):,} more" if len(sizes) > len(shown) else ""
    return f"Likely outcomes: {detailed(shown)}{rest}."


def likely_outcomes(table: pd.DataFrame) -> pd.Series:
    """Return the number of classes of each column that could be the outcome, the likeliest first."""
    sizes = table.nunique()
    sizes = sizes[sizes.between(2, MANY_VALUES) & (sizes < table.count())]
    # Outcomes tend to stand last or first, among the columns that could be one if not among all.
    position = {name: at for at, name in enumerate(sizes.index)}

    def unlikeliness(name: str) -> tuple[bool | int, ...]:
        return (
            not OUTCOME_NAME.search(words(name)),
            bool(BACKGROUND_NAME.search(words(name))),
            name != table.columns[-1],
            position[name] not in (0, len(sizes) - 1),
            sizes[name] > 2,
            -position[name],
        )

    return sizes[sorted(sizes.index, key=unlikeliness)]
