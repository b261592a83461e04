"""Assigning each column its role, as declared or as is evident, and asking about the rest."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from statcmp.data.names import detailed, folded
from statcmp.data.provenance import Source
from statcmp.data.reading.column_types import ColumnTyper, is_mixed, mixed_cells_error
from statcmp.data.reading.encoding import codebook_findings, guess_findings, hint_at_encoding
from statcmp.data.reading.levels import MAX_LEVELS, as_categorical
from statcmp.data.reading.substitutions import BLANK
from statcmp.data.roles import questions
from statcmp.data.roles.choices import Choices
from statcmp.data.roles.kinds import ROW_NAMING_KINDS, ColumnKind, kind_of, names_patients
from statcmp.data.roles.outcome import OutcomeClasses, UnfitOutcome, read_outcome, suggest_outcomes
from statcmp.data.roles.patients import (
    Grouping,
    blank_identifier_question,
    cluster_question,
    find_patients,
    matched_question,
)
from statcmp.data.roles.questions import Question
from statcmp.errors import InputError, quoted
from statcmp.findings import Finding, Severity

LEFT_OUT = {
    ColumnKind.IDENTIFIER: ("identifier_columns", "identifiers"),
    ColumnKind.ROW_NUMBER: ("row_number_columns", "row numbers"),
    ColumnKind.FREE_TEXT: ("free_text_columns", "free text"),
    ColumnKind.DATE: ("date_columns", "dates"),
    ColumnKind.CONSTANT: ("constant_columns", "constant or empty"),
}
KIND_OF_TYPE = {"text": ColumnKind.FREE_TEXT, "date": ColumnKind.DATE}
RAW_PREDICTOR = "raw predictor"


@dataclass(frozen=True)
class RoleAssignment:
    """The roles of a table's columns and its open questions, each worked out when first needed.

    `prepare` needs an outcome and every question answered. `inspect` needs neither.
    """

    all_rows: pd.DataFrame  # as `read_declared` gives it
    source: Source
    choices: Choices
    positive: object
    imputation: int | None
    raw: bool = False  # some model takes the columns as they are

    @cached_property
    def imputation_column(self) -> str | None:
        """The column that numbers the imputed versions in a stacked file, if there is one."""
        name = questions.imputation_column(self.all_rows)
        if self.imputation is not None:
            if name is None:
                raise InputError("No column such as 'Imputation_' numbers versions. Leave `imputation` out.")
            return name
        return None if name and self.choices.is_declared(name, "numeric", "categorical") else name

    @cached_property
    def version_rows(self) -> pd.DataFrame:
        """The rows of the chosen imputed version, or of the last until one is chosen."""
        if self.imputation_column is None:
            return self.all_rows
        numbers = questions.version_numbers(self.all_rows[self.imputation_column])
        chosen = numbers == (numbers.max() if self.imputation is None else self.imputation)
        if not chosen.any():
            raise InputError(f"`imputation` must be from {numbers.min():.0f} to {numbers.max():.0f}.")
        return self.all_rows[chosen]

    @cached_property
    def table(self) -> pd.DataFrame:
        """The rows with an outcome. Mixed columns are typed again, since their text may be gone."""
        target = self.choices.target
        if target is None or not self.version_rows[target].hasnans:
            return self.version_rows
        table = self.version_rows[self.version_rows[target].notna()]
        if table.empty:
            raise InputError(f"The outcome {target!r} is missing in every row.")
        if mixed := {name: x.reset_index(drop=True) for name, x in table.items() if is_mixed(x)}:
            table[list(mixed)] = ColumnTyper().table(mixed).set_axis(table.index)
        return table

    @cached_property
    def kinds(self) -> dict[str, ColumnKind]:
        """The kind of each column, except the outcome, the groups and the reserved columns."""
        choices = self.choices
        groups = choices.groups.column if choices.groups else None
        taken = {choices.target, groups, *choices.reserved} - {*(choices.predictors or ())}
        return {
            name: _declared_kind(self.table[name], choices)
            for name in self.table.columns
            if name not in taken
        }

    @cached_property
    def identifiers(self) -> list[str]:
        """The columns that look like identifiers, even among `predictors`, unless declared otherwise."""
        book = self.choices.codebook
        return [
            name
            for name, kind in self.kinds.items()
            if (kind_of(self.table[name]) if name in self.choices.wanted else kind) == ColumnKind.IDENTIFIER
            if book.roles.get(name, "identifier") == "identifier"
            if not (name in self.choices.wanted and name in book.types)
        ]

    @cached_property
    def _candidates(self) -> list[str]:
        names = self.kinds if self.choices.predictors is None else self.choices.predictors
        return [name for name in names if name not in self.choices.exclude]

    @cached_property
    def predictors(self) -> list[str]:
        """The predictors that statcmp codes. With `raw`, any that it cannot are left to the raw model."""
        kinds, wanted = self.kinds, self.choices.wanted
        return [
            name
            for name in self._candidates
            if kinds[name] == ColumnKind.MEASURE or (kinds[name] == ColumnKind.DATE and name in wanted)
            if not self.raw or _can_be_coded(self.table[name], kinds[name], self.choices)
        ]

    @cached_property
    def raw_predictors(self) -> list[str]:
        """The predictors of a model that takes columns as they are, if there is such a model."""
        return [name for name in self._candidates if self.raw and self.kinds[name] not in ROW_NAMING_KINDS]

    def predictor_table(self) -> pd.DataFrame:
        """Return the `predictors` as columns of floats or categories."""
        if not (self.predictors or self.raw_predictors) and self.choices.predictors != []:
            reasons = detailed({name: self._reason_left_out(name) for name in self.kinds})
            reasons = reasons or "the table has no other columns"
            raise InputError(f"No predictors are left: {reasons}. Name some with `predictors`.")
        columns = {name: self._predictor_column(name) for name in self.predictors}
        return pd.DataFrame(columns, index=self.table.index, copy=False)

    def _predictor_column(self, name: str) -> pd.Series:
        column = self.table[name]
        if self.kinds[name] == ColumnKind.DATE:
            raise InputError(
                f"The predictor {name!r} holds dates. "
                "Compute a number from it, such as an age, or list it in `categorical`."
            )
        if column.dtype.kind in "fi" or self.choices.is_declared(name, "numeric"):
            remedy = "Correct it, or leave the column out of `numeric`."
            return as_numbers(column, self.source.codes.get(name, {}), remedy)
        if (count := column.nunique()) > MAX_LEVELS:
            raise InputError(
                f"Column {name!r} has {count:,} levels, and the limit is {MAX_LEVELS:,}. "
                "Merge rare levels, or name the column in `exclude`."
            )
        return as_categorical(column)

    @cached_property
    def outcome(self) -> OutcomeClasses | list[Question]:
        """The outcome's classes, or the questions to be answered first."""
        target = self.choices.target
        if target is None:
            return []
        try:
            with hint_at_encoding(self.source.guessed_encoding, ()):
                return read_outcome(
                    self.table[target],
                    self.positive,
                    self.source.codes.get(target, {}),
                    reference=self.choices.codebook.reference_levels.get(target),
                    declared_categorical=self.choices.is_declared(target, "categorical"),
                )
        except UnfitOutcome as error:
            raise InputError(f"{error} {suggest_outcomes(self.table)}") from None

    @cached_property
    def patients(self) -> Grouping | Question | None:
        """How rows are grouped into patients, the question that would settle it, or None."""
        groups = self.choices.groups
        if groups is not None:
            if groups.repeats_in(self.table):
                return groups
            # No value repeats, so the user may expect a blank to count as the patient above.
            return blank_identifier_question(self.table[groups.column]) or groups
        if self.choices.independent:
            return None
        undeclared = {name: kind for name, kind in self.kinds.items() if name not in self.choices.not_groups}
        # To list the patients among `predictors` is not to say that their rows are independent.
        undeclared |= {
            name: ColumnKind.IDENTIFIER for name in self.identifiers if names_patients(self.table[name])
        }
        matched = matched_question(self.table, undeclared, self.choices.target)
        if found := matched or find_patients(self.table, undeclared, self.choices.target):
            return found
        said = (Grouping(name) for name, role in self.choices.codebook.roles.items() if role == "identifier")
        repeated = [grouping for grouping in said if grouping.repeats_in(self.table)]
        return cluster_question(self.table, repeated) if repeated else None

    @property
    def grouping(self) -> Grouping | None:
        return self.patients if isinstance(self.patients, Grouping) else None

    @cached_property
    def roles(self) -> dict[str, str]:
        """Each column's role, or else the reason why it is left out."""
        # Of two roles of one column, the later one here counts.
        roles = dict(self.choices.reserved)
        if self.grouping:
            roles[self.grouping.column] = "groups"
        roles |= dict.fromkeys(self.raw_predictors, RAW_PREDICTOR)
        roles |= dict.fromkeys(self.predictors, "predictor")
        if self.choices.target:
            roles[self.choices.target] = "outcome"
        return {name: roles.get(name) or self._reason_left_out(name) for name in self.table.columns}

    def _reason_left_out(self, name: str) -> str:
        if name in self.choices.exclude:
            return "excluded"
        return "not chosen" if self.kinds[name] == ColumnKind.MEASURE else self.kinds[name].value

    def encoding_findings(self) -> Iterator[Finding]:
        book = self.choices.codebook
        yield from guess_findings(self.source.guessed_encoding, self.all_rows)
        yield from codebook_findings(book.guessed_encoding, [*book.labels.values(), *book.units.values()])

    def imputation_findings(self) -> Iterator[Finding]:
        if self.imputation:
            yield Finding(
                "single_imputation",
                f"Imputed version {self.imputation} was analysed as if its values had been observed. "
                "Intervals are too narrow, and performance is overstated if the imputation used the outcome.",
                "Set `imputation` to 0 to analyse the original rows.",
            )

    def questions(self) -> Iterator[Question]:
        """Yield every open question about the table."""
        choices, weight = self.choices, self.source.weight
        if isinstance(self.outcome, list):
            yield from self.outcome
        if self.imputation_column is not None and self.imputation is None:
            yield questions.imputation_question(self.all_rows[self.imputation_column])
        if weight is not None and weight in self.kinds and weight not in {*choices.exclude, *choices.wanted}:
            yield questions.weight_question(weight)
        if isinstance(self.patients, Question):
            yield self.patients
        yield from self._questions_on_followup()
        yield from self._questions_on_blanks()
        for name in self.predictors:
            column = self.table[name]
            if is_mixed(column):
                yield questions.mixed_question(column)
            elif column.dtype.kind in "fi" and not choices.is_declared(name, "numeric"):
                if name not in choices.wanted:
                    yield from questions.role_questions(column, self.table.columns[0])
                yield from questions.code_questions(column)
        for name, bounds in choices.codebook.plausible.items():
            if not is_mixed(column := self.table[name]):
                if column.dtype.kind not in "fi" and choices.is_declared(name, "numeric"):
                    column = as_numbers(column, self.source.codes.get(name, {}), "Correct it.")
                yield from questions.range_questions(column, *bounds)

    def _questions_on_followup(self) -> Iterator[Question]:
        """Ask also about a time that `predictors` leaves out, since censoring would then be ignored."""
        choices = self.choices
        has_followup = "follow-up" in choices.reserved.values()
        for name in self._candidates if has_followup else self.kinds:
            if choices.target is not None and name not in choices.exclude | choices.wanted:
                yield from questions.followup_questions(self.table[name], choices.target, has_followup)

    def _questions_on_blanks(self) -> Iterator[Question]:
        names = [name for name in self._candidates if BLANK not in self.source.substitutions.get(name, {})]
        ticks = [question for name in names for question in questions.tick_questions(self.table[name])]
        yield from ticks
        others = set(self.predictors) - {question.column for question in ticks}
        yield from questions.skip_questions(self.table[self.predictors], [x for x in names if x in others])


def _declared_kind(column: pd.Series, choices: Choices) -> ColumnKind:
    """Return the column's kind, as far as the user's declarations do not overrule it."""
    name, kind, is_numeric = str(column.name), kind_of(column), column.dtype.kind in "fi"
    if choices.codebook.roles.get(name) == "identifier":
        return ColumnKind.IDENTIFIER
    if kind == ColumnKind.CONSTANT:
        return kind
    if name not in choices.wanted:
        return KIND_OF_TYPE.get(choices.codebook.types.get(name, ""), kind)
    if is_numeric and choices.is_declared(name, "text", "date"):
        raise InputError(f"The codebook makes {name!r} a predictor. Set its type to numeric or categorical.")
    if kind == ColumnKind.DATE and not is_numeric and not choices.is_declared(name, "categorical"):
        return ColumnKind.DATE
    return ColumnKind.MEASURE


def _can_be_coded(column: pd.Series, kind: ColumnKind, choices: Choices) -> bool:
    name = str(column.name)
    if column.dtype.kind in "fi" or choices.is_declared(name, "numeric"):
        return True
    is_prose = not choices.is_declared(name, "categorical") and kind_of(column) == ColumnKind.FREE_TEXT
    return not (kind == ColumnKind.DATE or is_mixed(column) or is_prose or column.nunique() > MAX_LEVELS)


def as_numbers(column: pd.Series, codes: Mapping[str, str], remedy: str) -> pd.Series:
    """Return a column as finite floats. A value label gives its code, and a truth value 0 or 1."""
    name = str(column.name)
    if is_mixed(column):
        raise mixed_cells_error(name, column, "name the column in `exclude`")
    if column.dtype.kind not in "fi":
        labels = as_categorical(column).cat
        code_of = {"false": "0", "true": "1"} | {folded(label): code for code, label in codes.items()}
        numbers = pd.to_numeric([code_of.get(folded(x), x) for x in labels.categories], errors="coerce")
        read = pd.Series(np.append(numbers, np.nan)[labels.codes], index=column.index)
        if (unread := read.isna() & column.notna()).any():
            row = unread.idxmax() + 1
            raise InputError(f"Column {name!r} must hold numbers, but has text in data row {row:,}. {remedy}")
        column = read
    if (infinite := np.isinf(column)).any():
        raise InputError(
            f"Column {name!r} holds an infinite value in data row {infinite.idxmax() + 1:,}. "
            "Correct it, leave the cell empty, or name the column in `exclude`."
        )
    return column.astype(float)


def role_table(table: pd.DataFrame, X: pd.DataFrame, roles: Mapping[str, str]) -> pd.DataFrame:
    """Return each column's role, type and number of missing cells, as in `Dataset.roles`."""
    types = [column_type(X[name] if name in X else table[name], roles[name]) for name in table.columns]
    described = {"role": [roles[name] for name in table.columns], "type": types}
    frame = pd.DataFrame(described, index=pd.Index(table.columns, name="column"))
    return frame.assign(missing=table.isna().sum().to_numpy())


def column_type(column: pd.Series, role: str) -> str:
    if role == "outcome":
        return "categorical"
    if column.dtype.kind in "fi":
        return "numeric"
    if column.dtype.kind == "M" or role == ColumnKind.DATE:
        return "date"
    is_text = role in (ColumnKind.FREE_TEXT, ColumnKind.IDENTIFIER, RAW_PREDICTOR)
    return "text" if is_text or is_mixed(column) else "categorical"


def left_out_findings(roles: pd.DataFrame) -> Iterator[Finding]:
    """Report the columns that were left out as identifiers, dates and the like."""
    remedies = {
        ColumnKind.CONSTANT: "",
        ColumnKind.DATE: "To use a date, compute a number from it, such as an age.",
    }
    for kind, (code, description) in LEFT_OUT.items():
        if names := list(roles.index[roles["role"] == kind]):
            remedy = remedies.get(kind, "To use such a column, name it in `numeric` or `categorical`.")
            message = f"Left out of the predictors as {description}: {quoted(names)}."
            yield Finding(code, message, remedy, Severity.NOTE)
