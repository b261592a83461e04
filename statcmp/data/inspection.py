"""How a table was read, column by column, as the start of a codebook."""

import locale
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from statcmp.data.codebook import HEADINGS, codebook_text, inferred_text
from statcmp.data.description import describe_numbers
from statcmp.data.names import MIN_CELL_COUNT, as_text, counted
from statcmp.data.parameters import Roles
from statcmp.data.reading import as_written
from statcmp.data.reading.levels import as_categorical
from statcmp.data.reading.substitutions import substitutions_text
from statcmp.data.replacing import replacing
from statcmp.data.roles.assignment import Survey, column_type
from statcmp.data.roles.choices import read_declared
from statcmp.data.roles.kinds import ROW_NAMING_KINDS, ColumnKind, kind_of, value_counts
from statcmp.data.roles.outcome import MAX_CLASSES, OutcomeClasses, stray_labels
from statcmp.data.roles.patients import Grouping
from statcmp.data.roles.questions import Question, may_name_rows
from statcmp.declarations import declared
from statcmp.errors import InputError
from statcmp.printout import Printable, Printout

MAX_LEVELS_SHOWN = 6
LONGEST_LEVEL_SHOWN = 30


@dataclass(frozen=True, repr=False)
class Inspection(Printable):
    """`columns` has a row for each column of the table, and may be edited and given as `codebook`."""

    description: str
    columns: pd.DataFrame
    questions: tuple[Question, ...]
    inputs: tuple[Path, ...] = ()  # the table's file, if it has one

    def _printout(self) -> Printout:
        shown = self.columns[["column", "role", "type", "values"]].replace({"role": {"": "?"}})
        title, *guesses = self.description.splitlines()
        asked = [f"{number}. {question.text}" for number, question in enumerate(self.questions, 1)]
        notes = [*guesses, *(["Questions:", *asked] if asked else ["No questions."])]
        return Printout(title, shown, notes, most_rows=len(shown))

    def save(self, path: str | Path, *, separator: str = ",", force: bool = False) -> None:
        """Write the codebook as CSV. A file that differs may hold edits, and is replaced only by `force`."""
        path, content = Path(path).expanduser(), codebook_text(self.columns, separator).encode("utf-8-sig")
        if path.suffix.casefold() != ".csv":
            raise InputError(f"A codebook is written as CSV, so give {path.name!r} the ending .csv.")
        with replacing(path) as unfinished:
            if path.exists() and any(own.exists() and path.samefile(own) for own in self.inputs):
                raise InputError(f"{path.name!r} is the table itself. Write the codebook to another file.")
            if path.exists() and not force and path.read_bytes() != content:
                raise InputError(
                    f"{path.name!r} exists and may hold your edits. Write to another file, with this one as "
                    "`codebook` to carry them over, or set `force` to replace it."
                )
            unfinished.write_bytes(content)


def local_separator() -> str:
    """Where the decimal mark is a comma, a spreadsheet expects semicolons between cells."""
    previous = locale.setlocale(locale.LC_NUMERIC)
    try:
        locale.setlocale(locale.LC_NUMERIC, "")
        return ";" if locale.localeconv()["decimal_point"] == "," else ","
    except locale.Error:
        return ","
    finally:
        locale.setlocale(locale.LC_NUMERIC, previous)


@declared(Roles)
def inspect(data: Any, *, settings: Roles) -> Inspection:
    """Show how a table is read, and which questions it raises. No parameter is needed, not even `target`.

    Examples
    --------
    >>> table = pd.DataFrame({"id": range(40), "drinks": [0, 1, 2, 99] * 10, "ill": ["no", "yes"] * 20})
    >>> inspect(table, target="ill").columns["role"].tolist()
    ['identifier', '', 'outcome']
    """
    whole, source, choices = read_declared(data, settings)
    survey = Survey(whole, source, choices, settings.positive, settings.imputation)
    questions, about = tuple(survey.questions()), defaultdict(list)
    for question in questions:
        for name in (question.column, *question.rivals):
            about[name].append(f"{question.text} In this file: {question.in_codebook}")
    rows = [_row(survey, name, " ".join(about[name])) for name in whole.columns]
    size = f"{source.name}: {counted(len(whole), 'row')}, {counted(whole.shape[1], 'column')}."
    guesses = [f"{finding.message} {finding.remedy}" for finding in survey.encoding_findings()]
    description = "\n".join([" ".join([size, *source.notes]), *guesses])
    inputs = (Path(source.path),) if source.path else ()
    return Inspection(description, pd.DataFrame(rows, columns=list(HEADINGS)), questions, inputs)


def _row(survey: Survey, name: str, question: str) -> dict[str, str]:
    """The role and the type of a column in question stay blank, for the user to answer."""
    choices, book, is_outcome = survey.choices, survey.choices.codebook, name == survey.choices.target
    plausible = book.plausible.get(name)
    row = {
        "column": name,
        "role": book.roles.get(name, "") if question and not is_outcome else _role(survey, name),
        "type": book.types.get(name) or ("" if question else _type(survey, name)),
        "label": book.labels.get(name) or survey.source.labels.get(name, ""),
        "unit": book.units.get(name, ""),
        "missing": "; ".join(book.missing.get(name, [])),
        "substitutions": substitutions_text(book.substitutions.get(name, {})),
        "plausible": " thru ".join(map(as_text, plausible)) if plausible else "",
        "reference": _non_event(survey) if is_outcome else book.reference_levels.get(name, ""),
        "values": _values(survey, name),
        "question": question,
    }
    groups = choices.groups and choices.groups.column
    named = {choices.target, groups, *choices.exclude, *choices.wanted, *book.roles, *book.types}
    # To name the only predictors, or to say that there are no groups, settles the role of every column.
    is_declared = name in named or choices.independent or choices.predictors is not None
    return row | {"inferred": "" if is_declared else inferred_text(row)}


def _role(survey: Survey, name: str) -> str:
    role = survey.roles[name]
    if survey.grouping and name == survey.grouping.column:
        return "groups" + survey.grouping.suffix
    if role in ("outcome", "predictor"):
        return role
    # Unlike `excluded`, this role is looked at again if the column repeats in a later export.
    names_rows = survey.kinds[name] in ROW_NAMING_KINDS
    is_settled = survey.choices.independent or name in survey.choices.not_groups
    is_identifier = names_rows and not is_settled and not Grouping(name).repeats_in(survey.table)
    return "identifier" if is_identifier else "excluded"


def _type(survey: Survey, name: str) -> str:
    """Blank where declaring the type would change the reading, as by keeping `Yes` apart from `yes`."""
    if name in (survey.choices.target, survey.stacked_by):
        return ""
    column = survey.table[name]
    kind = column_type(column, kind_of(column) if survey.roles[name] != "predictor" else "predictor")
    if kind == "categorical" and not as_written(column, survey.source).equals(as_categorical(column)):
        return ""
    # If the column later became the outcome, a filled type would silence the question about its stray labels.
    may_be_outcome = (
        kind == "categorical" and survey.choices.target is None and column.nunique() <= MAX_CLASSES
    )
    return "" if may_be_outcome and stray_labels(column) else kind


def _non_event(survey: Survey) -> str:
    outcome = survey.outcome
    if isinstance(outcome, OutcomeClasses) and len(outcome.class_of) == 2:
        return outcome.classes[0]
    return survey.choices.codebook.reference_levels.get(str(survey.choices.target), "")


def _values(survey: Survey, name: str) -> str:
    """Like a report, this quotes nothing that may name or point to a patient."""
    column = survey.table[name]
    counts, n_missing = value_counts(column).sort_index(), column.isna().sum()
    missing = f"; {n_missing:,} missing" if n_missing else ""
    if kind_of(column) == ColumnKind.MEASURE and not _may_name_patients(survey, name):
        if column.dtype.kind in "fi" and len(counts) > MAX_LEVELS_SHOWN:
            plausible = survey.choices.codebook.plausible.get(name)
            summary = describe_numbers(column[np.isfinite(column)], plausible)
            (low, high), (lowest, highest) = summary["range"], summary["plausible"]
            return f"between {low:g} and {high:g}; plausible from {lowest:g} to {highest:g}{missing}"
        is_common = counts >= MIN_CELL_COUNT
        if survey.grouping:
            patients = pd.Series(survey.grouping.patients(survey.table), column.index)
            is_common &= patients.groupby(column, observed=True).nunique() > 1
        coded = {label: f"{code} = {label}" for code, label in survey.source.codes.get(name, {}).items()}
        common = (coded.get(level, as_text(level)) for level in counts.index[is_common][:MAX_LEVELS_SHOWN])
        if shown := [level for level in common if len(level) <= LONGEST_LEVEL_SHOWN]:
            rest = f" and {len(counts) - len(shown):,} more" if len(counts) > len(shown) else ""
            return f"one of {' | '.join(shown)}{rest}{missing}"
    return f"distinct values: {len(counts):,}{missing}"


def _may_name_patients(survey: Survey, name: str) -> bool:
    patients = survey.patients
    rivals = patients.rivals if isinstance(patients, Question) else ()
    is_candidate = patients is not None and name in (patients.column, *rivals)
    is_left_out = survey.roles[name] in ("excluded", ColumnKind.IDENTIFIER)
    return is_candidate or is_left_out or may_name_rows(survey.table[name], survey.table.columns[0])
