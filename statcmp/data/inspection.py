"""Showing how a table is read, column by column, in the form of a codebook."""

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
from statcmp.data.parameters import WeightedRoles
from statcmp.data.reading import as_written
from statcmp.data.reading.levels import as_categorical
from statcmp.data.reading.substitutions import substitutions_text
from statcmp.data.replacing import replacing
from statcmp.data.roles.assignment import RoleAssignment, column_type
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
    """How a table was read, and the questions that it raises.

    `columns` has a row for each column of the table. It can be edited and passed as `codebook`.
    """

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
        """Write the codebook as CSV. A different file at `path` may hold edits, so it needs `force`."""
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
    """Return the separator that a spreadsheet expects: a semicolon where decimals have commas."""
    previous = locale.setlocale(locale.LC_NUMERIC)
    try:
        locale.setlocale(locale.LC_NUMERIC, "")
        return ";" if locale.localeconv()["decimal_point"] == "," else ","
    except locale.Error:
        return ","
    finally:
        locale.setlocale(locale.LC_NUMERIC, previous)


@declared(WeightedRoles)
def inspect(data: Any, *, settings: WeightedRoles) -> Inspection:
    """Show how a table is read, and which questions it raises.

    No parameter but `data` is needed, not even `target`.

    Parameters
    ----------
    data : str, Path, DataFrame or ndarray
        A file's path, a pandas or polars DataFrame, or an array. It is not modified.

    Returns
    -------
    Inspection
        Its `columns` is a DataFrame with each column's role, type and values, which can be edited and passed
        as `codebook`. Its `questions` are the open questions, and `save` writes the codebook as CSV.

    Examples
    --------
    >>> table = pd.DataFrame({"id": range(40), "drinks": [0, 1, 2, 99] * 10, "ill": ["no", "yes"] * 20})
    >>> inspect(table, target="ill").columns["role"].tolist()
    ['identifier', '', 'outcome']
    """
    all_rows, source, choices = read_declared(data, settings, settings.weight_columns)
    assignment = RoleAssignment(all_rows, source, choices, settings.positive, settings.imputation)
    questions, about = tuple(assignment.questions()), defaultdict(list)
    for question in questions:
        for name in (question.column, *question.rivals):
            about[name].append(f"{question.text} In this file: {question.in_codebook}")
    rows = [_row(assignment, name, " ".join(about[name])) for name in all_rows.columns]
    size = f"{source.name}: {counted(len(all_rows), 'row')}, {counted(all_rows.shape[1], 'column')}."
    guesses = [f"{finding.message} {finding.remedy}" for finding in assignment.encoding_findings()]
    description = "\n".join([" ".join([size, *source.notes]), *guesses])
    inputs = (Path(source.path),) if source.path else ()
    return Inspection(description, pd.DataFrame(rows, columns=list(HEADINGS)), questions, inputs)


def _row(assignment: RoleAssignment, name: str, question: str) -> dict[str, str]:
    """Return a column's row of the codebook. An open question leaves its role and type blank."""
    choices, book, is_outcome = (
        assignment.choices,
        assignment.choices.codebook,
        name == assignment.choices.target,
    )
    plausible = book.plausible.get(name)
    row = {
        "column": name,
        "role": book.roles.get(name, "") if question and not is_outcome else _role(assignment, name),
        "type": book.types.get(name) or ("" if question else _type(assignment, name)),
        "label": book.labels.get(name) or assignment.source.labels.get(name, ""),
        "unit": book.units.get(name, ""),
        "missing": "; ".join(book.missing.get(name, [])),
        "substitutions": substitutions_text(book.substitutions.get(name, {})),
        "plausible": " thru ".join(map(as_text, plausible)) if plausible else "",
        "reference": _non_event(assignment) if is_outcome else book.reference_levels.get(name, ""),
        "values": _values(assignment, name),
        "question": question,
    }
    groups = choices.groups and choices.groups.column
    named = {choices.target, groups, *choices.exclude, *choices.wanted, *book.roles, *book.types}
    # To name the only predictors, or to say that there are no groups, settles the role of every column.
    is_declared = name in named or choices.independent or choices.predictors is not None
    return row | {"inferred": "" if is_declared else inferred_text(row)}


def _role(assignment: RoleAssignment, name: str) -> str:
    role = assignment.roles[name]
    if assignment.grouping and name == assignment.grouping.column:
        return "groups" + assignment.grouping.suffix
    if role in ("outcome", "predictor"):
        return role
    # Unlike `excluded`, this role is looked at again if the column repeats in a later export.
    names_rows = assignment.kinds.get(name) in ROW_NAMING_KINDS
    is_settled = assignment.choices.independent or name in assignment.choices.not_groups
    is_identifier = names_rows and not is_settled and not Grouping(name).repeats_in(assignment.table)
    return "identifier" if is_identifier else "excluded"


def _type(assignment: RoleAssignment, name: str) -> str:
    """Return a column's type, or "" if declaring it would change how the column is read."""
    if name in (assignment.choices.target, assignment.imputation_column):
        return ""
    column = assignment.table[name]
    kind = column_type(column, kind_of(column) if assignment.roles[name] != "predictor" else "predictor")
    if kind == "categorical" and not as_written(column, assignment.source).equals(as_categorical(column)):
        return ""
    # If the column later became the outcome, a filled type would silence the question about its stray labels.
    may_be_outcome = (
        kind == "categorical" and assignment.choices.target is None and column.nunique() <= MAX_CLASSES
    )
    return "" if may_be_outcome and stray_labels(column) else kind


def _non_event(assignment: RoleAssignment) -> str:
    outcome = assignment.outcome
    if isinstance(outcome, OutcomeClasses) and len(outcome.class_of) == 2:
        return outcome.classes[0]
    return assignment.choices.codebook.reference_levels.get(str(assignment.choices.target), "")


def _values(assignment: RoleAssignment, name: str) -> str:
    """Summarise a column's values without quoting any that might identify a patient."""
    column = assignment.table[name]
    counts, n_missing = value_counts(column).sort_index(), column.isna().sum()
    missing = f"; {n_missing:,} missing" if n_missing else ""
    if kind_of(column) == ColumnKind.MEASURE and not _may_name_patients(assignment, name):
        if column.dtype.kind in "fi" and len(counts) > MAX_LEVELS_SHOWN:
            plausible = assignment.choices.codebook.plausible.get(name)
            summary = describe_numbers(column[np.isfinite(column)], plausible)
            (low, high), (lowest, highest) = summary["range"], summary["plausible"]
            return f"between {low:g} and {high:g}; plausible from {lowest:g} to {highest:g}{missing}"
        is_common = counts >= MIN_CELL_COUNT
        if assignment.grouping:
            patients = pd.Series(assignment.grouping.patients(assignment.table), column.index)
            is_common &= patients.groupby(column, observed=True).nunique() > 1
        coded = {label: f"{code} = {label}" for code, label in assignment.source.codes.get(name, {}).items()}
        common = (coded.get(level, as_text(level)) for level in counts.index[is_common][:MAX_LEVELS_SHOWN])
        if shown := [level for level in common if len(level) <= LONGEST_LEVEL_SHOWN]:
            rest = f" and {len(counts) - len(shown):,} more" if len(counts) > len(shown) else ""
            return f"one of {' | '.join(shown)}{rest}{missing}"
    return f"distinct values: {len(counts):,}{missing}"


def _may_name_patients(assignment: RoleAssignment, name: str) -> bool:
    patients = assignment.patients
    rivals = patients.rivals if isinstance(patients, Question) else ()
    is_candidate = patients is not None and name in (patients.column, *rivals)
    is_left_out = assignment.roles[name] in ("excluded", ColumnKind.IDENTIFIER)
    return is_candidate or is_left_out or may_name_rows(assignment.table[name], assignment.table.columns[0])
