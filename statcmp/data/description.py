"""Descriptions of columns: made from the first table, stored with a model, and applied to later tables."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Annotated, Any, Literal

import numpy as np
import pandas as pd
from pydantic import BaseModel, ConfigDict, Field

from statcmp.data.coding import LARGEST_NUMBER
from statcmp.data.dataset import Dataset
from statcmp.data.names import MIN_CELL_COUNT, folded
from statcmp.data.privacy import POOLED
from statcmp.data.ranges import rounded_range
from statcmp.data.reading.substitutions import as_if_blank

MAX_CODES = 7  # a column of this few whole numbers may hold the codes of categories
YES_NO_CODES = ([0, 1], [1, 2])
MIN_FOR_CENTILES = 20
Bounds = Annotated[list[float], Field(min_length=2, max_length=2)]


class Stored(BaseModel):
    """The base class of the parts of model.json: strict, frozen and without unknown keys."""

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False, defer_build=True)


class Description(Stored):
    """What is stored about a column of either type. None of it is a single patient's value."""

    name: str
    label: str | None = None
    unit: str | None = None
    exact_name: bool = False  # the first table had another column that is spelt much the same
    missing: list[str] = []
    substitutions: dict[str, str] = {}
    codes: dict[str, str] = {}  # code -> value label
    missing_share: float = Field(default=0, ge=0, le=1)  # counts substituted blanks too


class NumberDescription(Description):
    """The description of a numeric column."""

    type: Literal["number"]
    range: Bounds  # of the training rows, rounded outwards
    plausible: Bounds | None = None
    centiles: Annotated[list[float], Field(min_length=3, max_length=3)] | None = None  # see `_centiles`
    may_be_codes: bool = False


class CategoryDescription(Description):
    """The description of a categorical column."""

    type: Literal["category"]
    levels: list[str]
    reference: str | None = None
    has_unnamed_reference: bool = False  # as in a published equation, which lists the other levels alone
    as_written: bool = False  # declared categorical, so that 250.1 and 250.10 differ
    # The share of rows at the level that pools the rare ones. If it is 0, an unknown level gets no risk.
    pooled_share: float | None = Field(default=None, ge=0, le=1)


ColumnDescription = NumberDescription | CategoryDescription


def describe(dataset: Dataset, names: Iterable[str]) -> list[ColumnDescription]:
    """Describe these predictors of a data set."""
    spellings = Counter(map(folded, dataset.table.columns))
    descriptions: list[ColumnDescription] = []
    for name in names:
        column, label = dataset.X[name], dataset.label(name)
        shared: dict[str, Any] = _declared_fields(dataset, name) | {
            "label": None if label == name else label,
            "unit": "%" if name in dataset.source.per_cent else dataset.codebook.units.get(name),
            "exact_name": spellings[folded(name)] > 1,
            "missing_share": _share(as_if_blank(column, dataset.source.substitutions.get(name, {}))),
        }
        if column.dtype.kind == "f":
            numbers = describe_numbers(column, dataset.codebook.plausible.get(name))
            descriptions.append(NumberDescription(type="number", **shared, **numbers))
        else:
            levels = _level_fields(dataset, name, shared)
            descriptions.append(CategoryDescription(type="category", **shared | levels))
    return descriptions


def describe_outcome(dataset: Dataset) -> CategoryDescription:
    """Describe the outcome, with a level for each of its labels."""
    declared = _declared_fields(dataset, dataset.target)
    return CategoryDescription(type="category", levels=list(dataset.class_of), **declared)


def _declared_fields(dataset: Dataset, name: str) -> dict[str, Any]:
    """Return the description's fields for the declared missing codes, substitutions and value labels."""
    missing, codes = dataset.missing_codes.get(name, []), dataset.source.codes.get(name, {})
    # A later export may hold the label of a code for missing, or the code of a label.
    others = [other for pair in codes.items() for one, other in (pair, pair[::-1]) if one in missing]
    substitutions = dataset.source.substitutions.get(name, {})
    return {
        "name": name,
        "missing": list(dict.fromkeys([*missing, *others])),
        "substitutions": {text: value for text, value in substitutions.items() if text != value or not text},
        "codes": codes,
    }


def _level_fields(dataset: Dataset, name: str, declared: dict[str, Any]) -> dict[str, Any]:
    """Return the description's fields for a categorical column, without naming any pooled level."""
    column, hidden = dataset.X[name], dataset.hidden.get(name, {})
    levels, substitutions = column.cat.categories.tolist(), declared["substitutions"]
    codes = {code: hidden.get(level, level) for code, level in declared["codes"].items()}
    if POOLED in hidden.values():  # a model is stored, so the rare levels' names must go
        codes = {code: level for code, level in codes.items() if level != POOLED}
        substitutions = {text: value for text, value in substitutions.items() if value not in hidden}
    else:
        substitutions = hidden | {text: hidden.get(value, value) for text, value in substitutions.items()}
    reference = dataset.codebook.reference_levels.get(name)
    return {
        "levels": levels,
        "reference": reference and hidden.get(reference, reference),
        "codes": {code: level for code, level in codes.items() if level in levels},
        "substitutions": substitutions,
        "as_written": dataset.choices.is_declared(name, "categorical"),
        "pooled_share": _share(column == POOLED) if POOLED in hidden.values() else 0,
    }


def _share(marks: pd.Series) -> float:
    return math.ceil(100 * marks.mean()) / 100


def describe_numbers(column: pd.Series, declared: tuple[float, float] | None) -> dict[str, Any]:
    """Return the fields of a `NumberDescription`. A `declared` plausible range is kept."""
    numbers = column.dropna().to_numpy(float) if column.count() else np.zeros(1)
    distinct, (low, high) = np.unique(numbers), rounded_range(numbers)
    centiles = _centiles(numbers[numbers > 0]) if low >= 0 else None
    if distinct.tolist() in YES_NO_CODES:
        plausible = distinct.tolist()
    elif centiles:
        plausible = plausible_range(distinct[0], high, centiles, np.diff(distinct).min(initial=np.inf))
    else:  # negative values, or too few to show how they spread
        plausible = plausible_range(low, high, [1, 1, MIN_FOR_CENTILES], np.inf)
    if declared:
        plausible = np.clip(declared, -LARGEST_NUMBER, LARGEST_NUMBER).tolist()
    may_be_codes = len(numbers) >= MIN_CELL_COUNT and len(distinct) <= MAX_CODES and not (distinct % 1).any()
    return {"range": [low, high], "plausible": plausible, "centiles": centiles, "may_be_codes": may_be_codes}


def plausible_range(low: float, high: float, centiles: Sequence[float], step: float) -> list[float]:
    """Widen the range of some values, which are recorded to `step`, to what another cohort might hold.

    Amounts that are never negative go down to a third of the lowest and up to twice the highest, or further
    by the factor between their `centiles`. Those that come within five steps of zero go down to it.
    Other values go twice their range further either way.

    >>> plausible_range(80, 220, [100, 130, 170], 1), plausible_range(1, 50, [1, 3, 15], 1)
    ([20.0, 500.0], [0.0, 300.0])
    """
    if low < 0 or high == 0:
        reach = 2 * (high - low) or 1
        return [
            _round_significant(low - reach, math.floor, 1),
            _round_significant(high + reach, math.ceil, 1),
        ]
    first, median, last = centiles
    lowest = 0 if low <= 5 * step else low / max(median / first, 3)
    return [
        _round_significant(lowest, math.floor, 1),
        _round_significant(high * max(last / median, 2), math.ceil, 1),
    ]


def _centiles(positive: np.ndarray) -> list[float] | None:
    """Return the rounded 5th, 50th and 95th centiles, by which a change of units is detected."""
    if len(positive) < MIN_FOR_CENTILES:
        return None
    centiles = np.quantile(positive, [0.05, 0.5, 0.95])
    return [
        _round_significant(x, way, 2) for x, way in zip(centiles, (math.floor, round, math.ceil), strict=True)
    ]


def _round_significant(number: float, way: Any, digits: int) -> float:
    if not number:
        return 0.0
    exponent = math.floor(math.log10(abs(number))) + 1 - digits
    return float(f"{way(round(number / 10.0**exponent, 9))}e{exponent}")
