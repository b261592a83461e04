"""Finding the first table's columns and levels in a second one, however it spells them."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from statcmp.data.names import counted, detailed, find
from statcmp.data.provenance import Source
from statcmp.data.reading import as_written, typed_table
from statcmp.data.reading.levels import as_categorical, spelt_as
from statcmp.errors import InputError, quoted
from statcmp.findings import Finding


def under_names(
    data: Any, names: Sequence[str], needed: Iterable[str], exact: Collection[str] = ()
) -> tuple[pd.DataFrame, Source]:
    """A typed table whose columns have the first one's `names`. Those in `exact` take no other spelling."""
    table, source = typed_table(data)
    spare = table.columns.difference(list(names), sort=False).tolist()
    found = {name: name if name in table else find(name, () if name in exact else spare) for name in names}
    if absent := [name for name in dict.fromkeys(needed) if found[name] is None]:
        raise InputError(
            f"The new table ({source.name}) lacks {counted(len(absent), 'column')} that the model learnt "
            f"from: {quoted(absent)}. Add or rename them, or fit the model without them."
        )
    ours = {theirs: name for name, theirs in found.items() if theirs is not None}
    source = replace(
        source,
        codes={ours.get(name, name): codes for name, codes in source.codes.items()},
        written={ours.get(name, name): cells for name, cells in source.written.items()},
    )
    return table.rename(columns=ours), source


def as_known_levels(
    known: Sequence[str], column: pd.Series, known_codes: Mapping[str, str], source: Source
) -> pd.Series:
    """A predictor under the `known` spellings. A few rows may make numbers of levels such as `50%`."""
    own_codes = source.codes.get(str(column.name), {})
    levels = as_levels_of(known, column, known_codes, own_codes)
    if column.dtype == "category" or len(levels.cat.categories) == len(known):
        return levels
    written = as_levels_of(known, as_written(column, source), known_codes, own_codes).cat.codes
    codes = np.where((levels.cat.codes >= len(known)) & (written < len(known)), written, levels.cat.codes)
    return pd.Series(pd.Categorical.from_codes(codes, levels.cat.categories), column.index, name=column.name)


def as_levels_of(
    known: Sequence[str], column: pd.Series, known_codes: Mapping[str, str], own_codes: Mapping[str, str]
) -> pd.Series:
    """The column under the `known` spellings. Either table may hold codes where the other has labels."""
    labels = as_categorical(column).cat
    code_of = {label: code for code, label in own_codes.items()}

    def by_code(label: str) -> str | None:
        return known_codes.get(label) or (find(code_of[label], known) if label in code_of else None)

    spelt = zip(labels.categories, spelt_as(known, list(labels.categories)), strict=True)
    names = [level or by_code(label) or label for label, level in spelt]
    levels = pd.Index(list(dict.fromkeys([*known, *names])), dtype="str")
    positions = np.append(levels.get_indexer(pd.Index(names, dtype="str")), -1)[labels.codes]
    return pd.Series(pd.Categorical.from_codes(positions, levels), index=column.index, name=column.name)


def unseen_finding(rows_by_column: Mapping[str, str]) -> Finding:
    message = f"Levels that the model does not know occur in {detailed(rows_by_column)}."
    return Finding("unseen_levels", message, "Check their spelling, or recode them as a known level.")


def shifted_finding(names: Iterable[object]) -> Finding:
    message = f"Most values lie outside the first table's range in {quoted(names)}."
    return Finding("shifted_predictors", message, "Check that both tables use the same units.")
