"""One look at a table: what is declared, what is plain, and what must be asked."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from statcmp.data.provenance import Source
from statcmp.data.reading.column_types import ColumnTyper, is_mixed
from statcmp.data.reading.encoding import codebook_findings, guess_findings, hint_at_guess
from statcmp.data.reading.substitutions import BLANK
from statcmp.data.roles import assignment, doubts
from statcmp.data.roles.choices import Choices
from statcmp.data.roles.grouping import Grouping
from statcmp.data.roles.identifiers import blanks_question, find_patients, which_question
from statcmp.data.roles.kinds import Kind, kind_of, names_patients
from statcmp.data.roles.outcome import NotClasses, Outcome, read_outcome
from statcmp.data.roles.questions import Question
from statcmp.data.roles.targets import offer
from statcmp.errors import InputError
from statcmp.findings import Finding


@dataclass(frozen=True)
class Survey:
    """`prepare` needs every question answered and an outcome; `inspect` needs neither."""

    whole: pd.DataFrame  # as `read_declared` gives it
    source: Source
    choices: Choices
    positive: object
    imputation: int | None
    raw: bool = False  # some model takes the columns as they are

    @cached_property
    def stacked_by(self) -> str | None:
        name = doubts.imputation_column(self.whole)
        if self.imputation is not None:
            if name is None:
                raise InputError("No column such as 'Imputation_' numbers versions. Leave `imputation` out.")
            return name
        return None if name and self.choices.is_declared(name, "numeric", "categorical") else name

    @cached_property
    def version(self) -> pd.DataFrame:
        """The rows of one imputed version. Until one is chosen, the other questions are about the last."""
        if self.stacked_by is None:
            return self.whole
        numbers = doubts.version_numbers(self.whole[self.stacked_by])
        chosen = numbers == (numbers.max() if self.imputation is None else self.imputation)
        if not chosen.any():
            raise InputError(f"`imputation` must be from {numbers.min():.0f} to {numbers.max():.0f}.")
        return self.whole[chosen]

    @cached_property
    def table(self) -> pd.DataFrame:
        """The rows with an outcome. Text in the others, such as units, no longer makes a column mixed."""
        target = self.choices.target
        if target is None or not self.version[target].hasnans:
            return self.version
        table = self.version[self.version[target].notna()]
        if table.empty:
            raise InputError(f"The outcome {target!r} is missing in every row.")
        if mixed := {name: x.reset_index(drop=True) for name, x in table.items() if is_mixed(x)}:
            table[list(mixed)] = ColumnTyper().table(mixed).set_axis(table.index)
        return table

    @cached_property
    def kinds(self) -> dict[str, Kind]:
        return assignment.column_kinds(self.table, self.choices)

    @cached_property
    def identifiers(self) -> list[str]:
        """The columns that look like identifiers, even among `predictors`, unless declared otherwise."""
        book = self.choices.codebook
        return [
            name
            for name, kind in self.kinds.items()
            if (kind_of(self.table[name]) if name in self.choices.wanted else kind) == Kind.IDENTIFIER
            if book.roles.get(name, "identifier") == "identifier"
            if not (name in self.choices.wanted and name in book.types)
        ]

    @cached_property
    def predictors(self) -> assignment.Predictors:
        return assignment.choose_predictors(self.table, self.kinds, self.choices, raw=self.raw)

    @cached_property
    def outcome(self) -> Outcome | list[Question]:
        target = self.choices.target
        if target is None:
            return []
        try:
            with hint_at_guess(self.source.guessed_encoding, ()):
                return read_outcome(
                    self.table[target],
                    self.positive,
                    self.source.codes.get(target, {}),
                    reference=self.choices.codebook.reference_levels.get(target),
                    declared_categorical=self.choices.is_declared(target, "categorical"),
                )
        except NotClasses as error:
            raise InputError(f"{error} {offer(self.table)}") from None

    @cached_property
    def patients(self) -> Grouping | Question | None:
        groups = self.choices.groups
        if groups is not None:
            if groups.repeats_in(self.table):
                return groups
            # It joins no rows, so the user may think that its blanks count as the patient above.
            return blanks_question(self.table[groups.column]) or groups
        if self.choices.independent:
            return None
        undeclared = {name: kind for name, kind in self.kinds.items() if name not in self.choices.not_groups}
        # To list the patients among `predictors` is not to say that their rows are independent.
        undeclared |= {name: Kind.IDENTIFIER for name in self.identifiers if names_patients(self.table[name])}
        if found := find_patients(self.table, undeclared, self.choices.target):
            return found
        said = (Grouping(name) for name, role in self.choices.codebook.roles.items() if role == "identifier")
        repeated = [grouping for grouping in said if grouping.repeats_in(self.table)]
        return which_question(self.table, repeated) if repeated else None

    @property
    def grouping(self) -> Grouping | None:
        return self.patients if isinstance(self.patients, Grouping) else None

    @cached_property
    def roles(self) -> dict[str, str]:
        jobs = {
            "outcome": [self.choices.target] if self.choices.target else [],
            "predictor": self.predictors.coded,
            assignment.RAW_PREDICTOR: self.predictors.raw,
            "groups": [self.grouping.column] if self.grouping else [],
        }
        return assignment.column_roles(list(self.table.columns), self.kinds, self.choices, jobs)

    def encoding_findings(self) -> Iterator[Finding]:
        book = self.choices.codebook
        yield from guess_findings(self.source.guessed_encoding, self.whole)
        yield from codebook_findings(book.guessed_encoding, [*book.labels.values(), *book.units.values()])

    def questions(self) -> Iterator[Question]:
        choices, weight = self.choices, self.source.weight
        if isinstance(self.outcome, list):
            yield from self.outcome
        if self.stacked_by is not None and self.imputation is None:
            yield doubts.imputation_question(self.whole[self.stacked_by])
        if weight is not None and weight in self.kinds and weight not in {*choices.exclude, *choices.wanted}:
            yield doubts.weight_question(weight)
        if isinstance(self.patients, Question):
            yield self.patients
        yield from self._questions_on_blanks()
        for name in self.predictors.coded:
            column = self.table[name]
            if is_mixed(column):
                yield doubts.mixed_question(column)
            elif column.dtype.kind in "fi" and not choices.is_declared(name, "numeric"):
                if name not in choices.wanted:
                    yield from doubts.role_questions(column, self.table.columns[0])
                yield from doubts.code_questions(column)
        for name, bounds in choices.codebook.plausible.items():
            if not is_mixed(column := self.table[name]):
                if column.dtype.kind not in "fi" and choices.is_declared(name, "numeric"):
                    column = assignment.as_numbers(column, self.source.codes.get(name, {}), "Correct it.")
                yield from doubts.range_questions(column, *bounds)

    def _questions_on_blanks(self) -> Iterator[Question]:
        choices, said = self.choices, self.source.substitutions
        offered = self.kinds if choices.predictors is None else choices.predictors
        names = [name for name in offered if name not in choices.exclude and BLANK not in said.get(name, {})]
        ticks = [question for name in names for question in doubts.tick_questions(self.table[name])]
        coded = set(self.predictors.coded) - {question.column for question in ticks}
        yield from ticks
        yield from doubts.skip_questions(self.table[self.predictors.coded], filter(coded.__contains__, names))
