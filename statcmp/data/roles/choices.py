"""What the user declared, in parameters or a codebook. Nothing overrules it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import pandas as pd

from statcmp.data.codebook import Codebook, plausible_bounds, read_codebook
from statcmp.data.names import match, match_all, says_none
from statcmp.data.parameters.roles import Roles
from statcmp.data.provenance import Source
from statcmp.data.reading import as_written, typed_table, with_missing
from statcmp.data.reading.encoding import hint_at_guess
from statcmp.data.reading.given_codes import codes_by_column
from statcmp.data.reading.substitutions import (
    check_substitutions,
    entries_by_column,
    substitutions_by_column,
    with_substitutions,
)
from statcmp.data.reading.tables import refuse_idle_codes
from statcmp.data.roles.given import are_values, with_values
from statcmp.data.roles.grouping import Grouping
from statcmp.data.roles.targets import target_column
from statcmp.errors import InputError


@dataclass(frozen=True)
class Choices:
    """The columns that the user named, spelt as in the table. A parameter counts before the codebook."""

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
        return self.codebook.types.get(name) in types


def read_declared(data: Any, settings: Roles, reserved: object = ()) -> tuple[pd.DataFrame, Source, Choices]:
    """The typed table, with the user's missing codes, substitutions and categories applied."""
    table, source = typed_table(data)
    with hint_at_guess(source.guessed_encoding, table.columns):
        codebook = read_codebook(settings.codebook, table)
    named = {"target": settings.target, "groups": settings.groups}
    for parameter, given in named.items():
        if are_values(given):
            table, source, named[parameter] = with_values(table, source, data, parameter, given)
    with hint_at_guess(source.guessed_encoding, table.columns):
        choices = _choices(table, settings.model_copy(update=named), codebook, reserved)
    unread = {
        name: [code for code in own if code not in source.missing.get(name, ())]
        for name, own in choices.codebook.missing.items()
    }
    refuse_idle_codes(table, source, unread)
    declared, source = as_declared(table, source, choices)
    for name in choices.codebook.substitutions:
        if not choices.is_declared(name, "categorical"):
            check_substitutions(table[name], declared[name], source.substitutions[name])
    return declared, source, choices


def as_declared(table: pd.DataFrame, source: Source, choices: Choices) -> tuple[pd.DataFrame, Source]:
    """Apply the choices that concern cells, also to a second table that has only some of the columns."""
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


def _choices(table: pd.DataFrame, settings: Roles, codebook: Codebook, reserved: object) -> Choices:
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
    """The column with this role, followed by the way to read it, as in `id:stem`."""
    found = [name + own.removeprefix(role) for name, own in codebook.roles.items() if own.startswith(role)]
    if len(found) > 1:
        raise InputError(f"The codebook gives the role {role} to {found[0]!r} and {found[1]!r}. Choose one.")
    return found[0] if found else None
