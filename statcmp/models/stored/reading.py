"""A new table, read as the model's first one was."""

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
    """A rare level has only its stand-in here. Even a digest of its name could be guessed."""
    counts, codes = dataset.X[name].value_counts(sort=False), dataset.source.codes.get(name, {})
    return {
        "levels": counts.index.tolist(),
        "fill": counts.idxmax(),
        "as_written": dataset.choices.is_declared(name, "categorical"),
        "codes": {code: level for code, level in codes.items() if level in counts.index},
    }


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
                levels = as_known_levels(predictor.levels, column, predictor.codes, source)
                positions = levels.cat.codes.to_numpy()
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


def check_width(data: Any, widths: Sequence[int]) -> None:
    """An array's columns are known by position, so one more or fewer would shift the others."""
    if widths and isinstance(data, np.ndarray) and data.ndim == 2 and data.shape[1] not in widths:
        raise InputError(
            f"The array has {counted(data.shape[1], 'column')}, and the first one had {max(widths):,}. "
            "Give the same columns in the same order."
        )
