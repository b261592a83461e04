"""A new table, read as the model's first one was."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from statcmp.data.codebook import Codebook
from statcmp.data.coding import LARGEST_NUMBER
from statcmp.data.dataset import Dataset
from statcmp.data.external.matching import as_known_levels, under_names
from statcmp.data.names import counted, folded
from statcmp.data.provenance import Source
from statcmp.data.ranges import rounded_range
from statcmp.data.reading.column_types import is_mixed, mixed_cells_error
from statcmp.data.reading.levels import as_categorical
from statcmp.data.roles.assignment import as_numbers
from statcmp.data.roles.choices import Choices, as_declared
from statcmp.errors import InputError
from statcmp.models.stored.schema import Category, Number, Predictor


def predictors_of(dataset: Dataset, names: Iterable[str]) -> list[Predictor]:
    """What it takes to read these columns of another table. It holds no value of a single patient."""
    spellings, missing = Counter(map(folded, dataset.table.columns)), dataset.missing_codes
    predictors: list[Predictor] = []
    for name in names:
        label, column = dataset.label(name), dataset.X[name]
        shared: dict[str, Any] = {
            "name": name,
            "label": None if label == name else label,
            "exact_name": spellings[folded(name)] > 1,
            "missing": missing.get(name, []),
        }
        if column.dtype.kind == "f":
            numbers = column.dropna().to_numpy() if column.count() else np.zeros(1)
            fill, (low, high) = float(numbers.mean()), rounded_range(numbers)
            predictors.append(Number(type="number", fill=fill, range=[low, high], **shared))
        else:
            predictors.append(Category(type="category", **_levels(dataset, name), **shared))
    return predictors


def _levels(dataset: Dataset, name: str) -> dict[str, Any]:
    counts, hidden = dataset.X[name].value_counts(sort=False), dataset.hidden.get(name, {})
    codes = dataset.source.codes.get(name, {})
    return {
        "levels": counts.index.tolist(),
        "fill": counts.idxmax(),
        "as_written": dataset.choices.is_declared(name, "categorical"),
        "codes": {code: level for code, level in codes.items() if level in counts.index},
        "hidden": {_digest(spelling): stand_in for spelling, stand_in in hidden.items()},
        "hidden_codes": {_digest(code): hidden[level] for code, level in codes.items() if level in hidden},
    }


def _digest(spelling: str) -> str:
    return hashlib.sha256(spelling.encode()).hexdigest()


@dataclass(frozen=True)
class NewRows:
    """`values` has a column for each predictor: numbers, or levels by position; NaN if missing or unseen."""

    table: pd.DataFrame
    source: Source
    values: np.ndarray
    is_unseen: np.ndarray

    @classmethod
    def read(cls, predictors: Sequence[Predictor], data: Any) -> Self:
        names = [predictor.name for predictor in predictors]
        exact = {predictor.name for predictor in predictors if predictor.exact_name}
        table, source = under_names(data, names, names, exact)
        types = {p.name: "categorical" for p in predictors if isinstance(p, Category) and p.as_written}
        codebook = Codebook(types=types, missing={p.name: p.missing for p in predictors if p.missing})
        table, source = as_declared(table, source, Choices(codebook=codebook))
        values = np.empty((len(table), len(names)), order="F")
        is_unseen = np.zeros_like(values, dtype=bool)
        for at, predictor in enumerate(predictors):
            column = table[predictor.name]
            if isinstance(predictor, Number):
                values[:, at] = _numbers(column, source)
            else:
                positions = _positions(predictor, column, source)
                is_unseen[:, at] = positions >= len(predictor.levels)
                values[:, at] = np.where((positions < 0) | is_unseen[:, at], np.nan, positions)
        return cls(table, source, values, is_unseen)


def _numbers(column: pd.Series, source: Source) -> pd.Series:
    name = str(column.name)
    if is_mixed(column):
        raise mixed_cells_error(name, column, "leave them empty")
    remedy = "Code it as in the table that the model learnt from."
    numbers = as_numbers(column, source.codes.get(name, {}), remedy)
    if (is_huge := numbers.abs() > LARGEST_NUMBER).any():
        raise InputError(
            f"Column {name!r} holds a value too large to compute with, in data row {is_huge.argmax() + 1:,}. "
            "Correct it, or leave the cell empty."
        )
    return numbers


def _positions(predictor: Category, column: pd.Series, source: Source) -> np.ndarray:
    """Among the predictor's levels; -1 if missing, and past the last if unseen."""
    known, codes = predictor.levels, predictor.codes
    if predictor.hidden:
        # A rare level that the new table gives away is matched under its real name, like any other.
        spellings = _spellings(column, source)
        real = {predictor.hidden[own]: spellings[own] for own in predictor.hidden.keys() & spellings}
        real = {stand_in: level for stand_in, level in real.items() if level not in known}
        known = [real.get(level, level) for level in known]
        rare = ((spellings[own], level) for own, level in predictor.hidden_codes.items() if own in spellings)
        codes = codes | {code: real.get(level, level) for code, level in rare}
    return as_known_levels(known, column, codes, source).cat.codes.to_numpy()


def _spellings(column: pd.Series, source: Source) -> dict[str, str]:
    """By digest, the ways in which the first table may have spelt this column's levels."""
    labels = [*as_categorical(column).cat.categories, *source.codes.get(str(column.name), {})]
    tidy = [folded(label) for label in labels]
    cased = [case(label) for label in tidy for case in (str.upper, str.capitalize, str.title)]
    return {_digest(spelling): spelling for spelling in {*labels, *tidy, *cased}}


def check_width(data: Any, widths: Sequence[int]) -> None:
    """An array's columns are known by position, so one more or fewer would shift the others."""
    if widths and isinstance(data, np.ndarray) and data.ndim == 2 and data.shape[1] not in widths:
        raise InputError(
            f"The array has {counted(data.shape[1], 'column')}, and the first one had {max(widths):,}. "
            "Give the same columns in the same order."
        )
