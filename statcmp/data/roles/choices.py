"""The user's declarations, from parameters and the codebook, and how they are applied to a table."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from statcmp.data.codebook import Codebook, plausible_bounds, read_codebook
from statcmp.data.names import match, match_all, says_none, tidy_name
from statcmp.data.parameters import Roles
from statcmp.data.provenance import Source, with_notes
from statcmp.data.reading import as_written, typed_table, with_missing
from statcmp.data.reading.encoding import hint_at_encoding
from statcmp.data.reading.levels import as_categorical
from statcmp.data.reading.missing_codes import check_missing_codes, codes_by_column
from statcmp.data.reading.substitutions import (
    check_substitutions,
    entries_by_column,
    substitutions_by_column,
    with_substitutions,
)
from statcmp.data.roles.outcome import target_column
from statcmp.data.roles.patients import Grouping
from statcmp.errors import InputError

UNNAMED = {"target": "outcome", "groups": "group"}


def are_values(given: object) -> bool:
    """Tell whether `target` or `groups` holds values and not a name. A tuple is a MultiIndex name."""
    return hasattr(given, "__len__") and not isinstance(given, str | bytes | tuple)


def add_value_column(
    table: pd.DataFrame, source: Source, data: object, parameter: str, values: object
) -> tuple[pd.DataFrame, Source, str]:
    """Add the values given as `target` or `groups` to the table, and return their column's name too.

    Values that equal a column are that column, so that it cannot predict itself. For the same reason, an
    outcome that was recoded from a column, and keeps its name, replaces it.
    """
    series = _one_per_row(values, data, parameter, len(table))
    typed, own = typed_table(series.to_frame("values").reset_index(drop=True))
    name = "" if series.name is None else tidy_name(series.name)
    for candidate in [name] if name else table.columns:
        if candidate in table and _are_equal(table[candidate], typed["values"]):
            return table, source, candidate
    replaces = bool(name) and parameter == "target"
    name = name or UNNAMED[parameter]
    while name in table and not replaces:
        name += " (given)"
    source = replace(
        with_notes(source, [f"The values of {name!r} were given as `{parameter}`, and are not in the hash."]),
        labels={column: label for column, label in source.labels.items() if column != name},
        codes={column: codes for column, codes in source.codes.items() if column != name},
        written=source.written | {name: own.written["values"]},
    )
    return table.assign(**{name: typed["values"]}), source, name


def _are_equal(first: pd.Series, second: pd.Series) -> bool:
    if first.nunique() != second.nunique():
        return False
    return as_categorical(first).astype("str").equals(as_categorical(second).astype("str"))


def _one_per_row(values: object, data: object, parameter: str, n_rows: int) -> pd.Series:
    if isinstance(values, pd.DataFrame) and values.shape[1] == 1:
        values = values.iloc[:, 0]
    series = values if isinstance(values, pd.Series) else _as_series(values, parameter)
    if len(series) != n_rows:
        raise InputError(
            f"`{parameter}` has {len(series):,} values, but the table has {n_rows:,} rows. "
            "Give one value for each row, or a column's name."
        )
    has_index = isinstance(values, pd.Series)
    if has_index and isinstance(data, pd.DataFrame) and not series.index.equals(data.index):
        raise InputError(
            f"`{parameter}` and the table have different indexes, so their rows may not match. "
            "Align them with `.loc`, or pass `.to_numpy()` if they are in the same order."
        )
    return series


def _as_series(values: object, parameter: str) -> pd.Series:
    if isinstance(values, pd.Index | pd.api.extensions.ExtensionArray):
        return pd.Series(values)
    array = np.asarray(values, dtype=object if isinstance(values, list) else None)
    if array.ndim == 0 or array.size != len(array):
        raise InputError(f"`{parameter}` must be a column's name, or a sequence of one value for each row.")
    return pd.Series(array.ravel(), name=getattr(values, "name", None) or None)


@dataclass(frozen=True)
class Choices:
    """The user's declarations, with columns spelt as in the table. Parameters override the codebook."""

    target: str | None = None
    groups: Grouping | None = None
    independent: bool = False  # the user said that there are no groups
    predictors: list[str] | None = None  # the only ones
    exclude: frozenset[str] = frozenset()
    reserved: dict[str, str] = field(default_factory=dict)  # column -> its job, such as weights
    wanted: frozenset[str] = frozenset()  # declared as predictors or given a type, whatever they look like
    not_groups: frozenset[str] = frozenset()  # said not to name patients
    codebook: Codebook = field(default_factory=Codebook)  # with the types and missing codes of parameters

    def is_declared(self, name: str, *types: str) -> bool:
        """Tell whether a column is declared to have one of these types."""
        return self.codebook.types.get(name) in types


def read_declared(data: Any, settings: Roles, reserved: object = ()) -> tuple[pd.DataFrame, Source, Choices]:
    """Read a table, match the declarations to its columns, and apply them to its cells."""
    table, source = typed_table(data)
    with hint_at_encoding(source.guessed_encoding, table.columns):
        codebook = read_codebook(settings.codebook, table)
    named = {"target": settings.target, "groups": settings.groups}
    for parameter, given in named.items():
        if are_values(given):
            table, source, named[parameter] = add_value_column(table, source, data, parameter, given)
    with hint_at_encoding(source.guessed_encoding, table.columns):
        choices = _combine_declarations(table, settings.model_copy(update=named), codebook, reserved)
    unread = {
        name: [code for code in own if code not in source.missing.get(name, ())]
        for name, own in choices.codebook.missing.items()
    }
    check_missing_codes(table, source, unread)
    declared, source = apply_declarations(table, source, choices)
    for name in choices.codebook.substitutions:
        if not choices.is_declared(name, "categorical"):
            check_substitutions(table[name], declared[name], source.substitutions[name])
    return declared, source, choices


def apply_declarations(table: pd.DataFrame, source: Source, choices: Choices) -> tuple[pd.DataFrame, Source]:
    """Apply the declared missing codes, categories and substitutions to those columns that a table has."""
    codes = {name: codes for name, codes in choices.codebook.missing.items() if name in table}
    blanked = with_missing(table, source, codes)[0]
    # The notes name only the codes that were met, and so none that `read_table` has applied already.
    met = {name: own for name, own in codes.items() if blanked[name].count() < table[name].count()}
    table, source = with_missing(table, source, met)
    table, groups, written = table.copy(deep=False), choices.groups, []
    for name in table.columns:
        names_groups = groups is not None and name == groups.column and name not in choices.wanted
        has_labels = name == choices.target and table[name].dtype.kind not in "fi"
        if names_groups or (choices.is_declared(name, "categorical") and not has_labels):
            table[name] = as_written(table[name], source)
            written.append(name)
    due = choices.codebook.substitutions.keys() & set(table.columns) - source.substitutions.keys()
    substitutions = {name: own for name, own in choices.codebook.substitutions.items() if name in due}
    table, source = with_substitutions(table, source, substitutions, codes, written)
    if groups and groups.fills and groups.column in table:
        table[groups.column] = table[groups.column].ffill()
    return table, source


def _combine_declarations(
    table: pd.DataFrame, settings: Roles, codebook: Codebook, reserved: object
) -> Choices:
    """Combine the parameters and the codebook, and refuse contradictions among the parameters."""
    names = list(table.columns)

    def columns(given: object) -> list[str]:
        return match_all("column", given, names)

    target = (
        _with_role(codebook, "outcome") if settings.target is None else target_column(settings.target, table)
    )
    said_none = says_none(settings.groups, names)
    given_groups = _with_role(codebook, "groups") if settings.groups is None else settings.groups
    groups = None if said_none or given_groups is None else Grouping.parse(given_groups, names)
    predictors = None if settings.predictors is None else columns(settings.predictors)
    if target is not None and groups is not None and target == groups.column:
        raise InputError(f"{target!r} is the outcome, so it cannot also be `groups`.")
    if target in (predictors or ()):
        raise InputError(f"{target!r} is the outcome, so it cannot also be one of the `predictors`.")
    categorical, numeric = columns(settings.categorical), columns(settings.numeric)
    if both := [name for name in numeric if name in categorical]:
        raise InputError(f"{both[0]!r} is in both `categorical` and `numeric`. Leave it out of one.")
    types = dict.fromkeys(categorical, "categorical") | dict.fromkeys(numeric, "numeric")
    asked_for = {*(predictors or ()), *types}
    jobs = reserved if isinstance(reserved, Mapping) else dict.fromkeys(columns(reserved), "reserved")
    kept_apart = {match("column", name, names): job for name, job in jobs.items()}

    # Where a parameter gives a column another job, the codebook's role and type were not meant for that job.
    recast = set(kept_apart)
    if target is not None and codebook.roles.get(target) != "outcome":
        recast.add(target)
    overruled = asked_for | recast
    roles = {name: role for name, role in codebook.roles.items() if name not in overruled}
    own_types = {name: kind for name, kind in codebook.types.items() if name not in recast}
    typed = {name for name, kind in own_types.items() if kind in ("numeric", "categorical")} - set(roles)
    left_out = [name for name, role in roles.items() if role not in ("predictor", "identifier")]
    wanted = {*asked_for, *typed, *(name for name in roles if roles[name] == "predictor")}
    if groups is not None and groups.column not in (predictors or ()):
        wanted.discard(groups.column)
    missing = codes_by_column(settings.missing, names)
    missing |= {name: [*own, *missing.get(name, ())] for name, own in codebook.missing.items()}
    plausible = entries_by_column("plausible", settings.plausible, names)
    codebook = replace(
        codebook,
        substitutions=codebook.substitutions | substitutions_by_column(settings.substitutions, names),
        plausible=codebook.plausible | {name: plausible_bounds(own, name) for name, own in plausible},
    )
    return Choices(
        target,
        groups,
        said_none,
        predictors,
        exclude=frozenset({*columns(settings.exclude), *left_out}),
        reserved=kept_apart,
        wanted=frozenset(wanted),
        not_groups=frozenset({*wanted, *(name for name in roles if roles[name] == "excluded")}),
        codebook=replace(codebook, roles=roles, types=own_types | types, missing=missing),
    )


def _with_role(codebook: Codebook, role: str) -> str | None:
    """Return the codebook's column with this role, followed by any suffix, as in `id:stem`."""
    found = [name + own.removeprefix(role) for name, own in codebook.roles.items() if own.startswith(role)]
    if len(found) > 1:
        raise InputError(f"The codebook gives the role {role} to {found[0]!r} and {found[1]!r}. Choose one.")
    return found[0] if found else None
