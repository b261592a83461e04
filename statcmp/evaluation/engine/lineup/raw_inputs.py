"""Columns as the user gave them, for the models that do their own preprocessing."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype, is_numeric_dtype

from statcmp.data.names import counted, find
from statcmp.data.provenance import Source
from statcmp.data.reading import given_columns, typed_table, with_missing
from statcmp.data.reading.levels import as_categorical
from statcmp.data.reading.substitutions import Substitutions, with_substitutions
from statcmp.errors import InputError, quoted


class GivenTable:
    """A table that is read once, however many models take it."""

    def __init__(self, data: Any) -> None:
        self.data, self.columns = data, given_columns(data)

    @cached_property
    def typed(self) -> tuple[pd.DataFrame, Source]:
        return typed_table(self.data)


@dataclass(frozen=True)
class RawColumns:
    """What one model takes from any table."""

    labels: Mapping[str, Any]  # statcmp's name for each column -> the label that the model knows it by
    missing: Mapping[str, Sequence[str]]  # the declared codes
    substitutions: Substitutions  # the declared ones. Nothing else is changed
    value_labels: Substitutions  # for a later table that holds codes where the first had labels
    is_array: bool  # as the first table was
    dtypes: Mapping[Any, Any] = field(default_factory=dict)  # of the first table, by label

    def typed_like(self, first: GivenTable) -> Self:
        taken = self._taken(first, {})
        labelled = {name: own for name, own in self.value_labels.items() if name in self.labels}
        labelled = {
            name: own for name, own in labelled.items() if not is_numeric_dtype(taken[self.labels[name]])
        }
        return replace(self, value_labels=labelled, dtypes={label: _dtype(x) for label, x in taken.items()})

    def of(self, table: GivenTable, recoded: Substitutions | None = None) -> Any:
        """The model's input. `recoded` holds further substitutions, for this table alone."""
        taken = self._taken(table, recoded or {})
        columns = {label: _typed_as(own, self.dtypes[label]) for label, own in taken.items()}
        frame = pd.DataFrame(columns, index=next(iter(table.columns.values())).index)
        if self.is_array:
            return frame.to_numpy()
        return frame.set_axis(table.data.index) if isinstance(table.data, pd.DataFrame) else frame

    def _taken(self, table: GivenTable, recoded: Substitutions) -> dict[Any, pd.Series]:
        columns, labels = dict(table.columns), self.labels
        spare = [name for name in columns if name not in labels]
        found = {name: name if name in columns else find(name, spare) or "" for name in labels}
        if absent := [name for name in labels if not found[name]]:
            raise InputError(
                f"The second table lacks {counted(len(absent), 'column')} that the first has: "
                f"{quoted(absent)}. Add or rename them, or leave them out of the predictors."
            )
        return {labels[name]: self._declared(table, name, found[name], recoded) for name in labels}

    def _declared(self, table: GivenTable, name: str, found: str, recoded: Substitutions) -> pd.Series:
        """The column that is `found` for `name`, with what the user declared about it applied."""
        given, codes = table.columns[found], {found: self.missing.get(name, [])}
        is_coded = bool(self.dtypes) and is_numeric_dtype(given)
        labels = self.value_labels.get(name, {}) if is_coded else {}
        steps = [own for own in (recoded.get(name), {**labels, **self.substitutions.get(name, {})}) if own]
        if not (steps or codes[found]):
            return given
        typed, source = with_missing(*table.typed, codes)
        if not steps:
            return _with_gaps_of(typed[found], given)
        for step in steps:
            typed, source = with_substitutions(typed, source, {found: step}, codes)
        return typed[found] if is_numeric_dtype(typed[found]) else typed[found].astype("str")


def _dtype(column: pd.Series) -> Any:
    return pd.StringDtype(na_value=np.nan) if infer_dtype(column) == "string" else column.dtype


def _typed_as(column: pd.Series, dtype: Any) -> pd.Series:
    """A few new rows may not show a column's type: all blank, or stages 1 and 2 without "3a"."""
    if isinstance(dtype, pd.CategoricalDtype):
        if column.dtype != "category":
            column = _typed_as(column, dtype.categories.dtype).astype("category")
        unseen = column.cat.categories.difference(dtype.categories)
        levels = dtype.categories.append(unseen) if len(unseen) else dtype.categories
        return column.cat.set_categories(levels, ordered=dtype.ordered)
    if column.dtype == dtype:
        return column
    if column.isna().all():
        return pd.Series(np.nan, column.index).astype(float if is_numeric_dtype(dtype) else dtype)
    if isinstance(dtype, pd.StringDtype) and is_numeric_dtype(column):
        return as_categorical(column).astype(dtype)
    if dtype.kind == "M" and infer_dtype(column) == "string":
        with suppress(ValueError):
            return pd.to_datetime(column, format="ISO8601")
    return column


def _with_gaps_of(typed: pd.Series, given: pd.Series) -> pd.Series:
    if not (typed.isna() & given.notna()).any():
        return given
    return typed if typed.dtype.kind == "f" else given.mask(typed.isna())
