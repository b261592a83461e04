"""Columns as the user gave them, for the models that do their own preprocessing."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype, is_numeric_dtype

from statcmp.data.dataset import Dataset
from statcmp.data.names import counted, find
from statcmp.data.privacy import POOLED
from statcmp.data.provenance import Source
from statcmp.data.reading import given_columns, typed_table, with_missing
from statcmp.data.reading.levels import as_categorical
from statcmp.data.reading.substitutions import Substitutions, with_substitutions
from statcmp.errors import InputError, quoted


class GivenTable:
    """A table as the user passed it. It is read only if a model takes raw inputs, and then once."""

    def __init__(self, data: Any) -> None:
        self.data = data

    @cached_property
    def columns(self) -> Mapping[str, pd.Series]:
        return given_columns(self.data)

    @property
    def array_width(self) -> int | None:
        """The number of columns of an array without names, which are known by position alone; else None."""
        is_array = isinstance(self.data, np.ndarray) and not self.data.dtype.names
        return self.data.shape[1] if is_array else None

    @cached_property
    def typed(self) -> tuple[pd.DataFrame, Source]:
        return typed_table(self.data)


@dataclass(frozen=True)
class RawColumns:
    """The columns that one model takes from any table, and their form in the table that it learns from."""

    labels: Mapping[str, Any]  # statcmp's name for each column -> the label that the model knows it by
    missing: Mapping[str, Sequence[str]]  # the declared codes
    substitutions: Substitutions  # the declared ones. Nothing else in the first table is changed
    is_array: bool  # as the first table was
    dtypes: Mapping[Any, Any] = field(default_factory=dict)  # of the first table, by label
    # For each level of a categorical column, the first table's cells at it, the commonest first.
    spellings: Mapping[str, Mapping[str, list[Any]]] = field(default_factory=dict)

    @classmethod
    def from_table(cls, table: GivenTable, dataset: Dataset, predictors: Sequence[str]) -> Self:
        labels = {name: table.columns[name].name for name in predictors}
        raw = cls(labels, dataset.missing_codes, dataset.source.substitutions, table.array_width is not None)
        columns, spellings = raw._columns(table), {}
        for name in dataset.X.select_dtypes("category").columns.intersection(list(labels)):
            cells = columns[labels[name]].take(dataset.rows - 1).astype(object)
            by_level = cells.groupby(dataset.X[name].to_numpy())
            spellings[name] = {
                level: list(own.value_counts().index) for level, own in by_level if level != POOLED
            }
        return replace(raw, dtypes={label: _dtype(x) for label, x in columns.items()}, spellings=spellings)

    def take(self, table: GivenTable, rows: np.ndarray, X: pd.DataFrame | None = None) -> Any:
        """Return the model's input for some rows. For a later table, `X` holds its cells as read."""
        columns = {label: own.take(rows) for label, own in self._columns(table).items()}
        for name in () if X is None else self.labels.keys() & set(X.columns):
            label, read = self.labels[name], X[name]  # type: ignore[index]
            columns[label] = _as_first_written(columns[label], read, self.spellings.get(name))
        typed = {label: _cast(own, self.dtypes[label]) for label, own in columns.items()}
        frame = pd.DataFrame(typed, index=pd.Index(rows))
        if self.is_array:
            return frame.to_numpy()
        return frame.set_axis(table.data.index[rows]) if isinstance(table.data, pd.DataFrame) else frame

    def _columns(self, table: GivenTable) -> dict[Any, pd.Series]:
        columns, labels = dict(table.columns), self.labels
        spare = [name for name in columns if name not in labels]
        found = {name: name if name in columns else find(name, spare) or "" for name in labels}
        if absent := [name for name in labels if not found[name]]:
            raise InputError(
                f"The second table lacks {counted(len(absent), 'column')} that the first has: "
                f"{quoted(absent)}. Add or rename them, or leave them out of the predictors."
            )
        return {labels[name]: self._apply_declarations(table, name, found[name]) for name in labels}

    def _apply_declarations(self, table: GivenTable, name: str, found: str) -> pd.Series:
        """Return the table's column `found`, with the missing codes and substitutions declared for `name`."""
        given, codes = table.columns[found], {found: self.missing.get(name, [])}
        if not (codes[found] or name in self.substitutions):
            return given
        typed, source = with_missing(*table.typed, codes)
        if name not in self.substitutions:
            return _with_gaps_of(typed[found], given)
        column = with_substitutions(typed, source, {found: self.substitutions[name]}, codes)[0][found]
        return column if is_numeric_dtype(column) else column.astype("str")


def _as_first_written(
    given: pd.Series, read: pd.Series, spellings: Mapping[str, list[Any]] | None
) -> pd.Series:
    """Give a later table's values in the form that the model learnt from: `YES` or the code 1 as `Yes`."""
    read = read.set_axis(given.index).rename(given.name)
    if spellings is None:
        return given if is_numeric_dtype(given) and given.astype(float).equals(read) else read
    cells = given.astype(object).mask(read.isna())
    for level, own in spellings.items():
        cells[(read == level) & ~cells.isin(own)] = own[0]
    return given if cells.equals(given.astype(object)) else cells.infer_objects()


def _dtype(column: pd.Series) -> Any:
    return pd.StringDtype(na_value=np.nan) if infer_dtype(column) == "string" else column.dtype


def _cast(column: pd.Series, dtype: Any) -> pd.Series:
    """Give a column the first table's type, which a few new rows may not show: all may be blank, say."""
    if isinstance(dtype, pd.CategoricalDtype):
        if column.dtype != "category":
            column = _cast(column, dtype.categories.dtype).astype("category")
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
