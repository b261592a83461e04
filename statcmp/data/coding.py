"""Coding a table's predictors as a design matrix.

`Columns` only turns text into level numbers, so it may see every row. `Coding` holds all that is
learnt (levels present, fill values, scales) and sees training rows alone.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple, Self

import numpy as np
import pandas as pd

from statcmp.data.imputation.rule import Rule
from statcmp.data.ranges import nearly_empty, rounded_mean, rounded_range
from statcmp.errors import InputError

Indicators = Literal["all", "compact", "compact_by_reference", "reference"]
Rescale = Literal["standardized", "normalized", "adjusted_normalized", "none"]
# "multiple" fills as "regression" does. The regressions also pool their fits to several imputations.
Impute = Literal["mean", "regression", "multiple"]

LARGEST_NUMBER = 1e100  # small enough for a spline to cube without overflow
# A decoded table keeps its reference levels and identities under this key of `attrs`.
COLUMNS = "statcmp.columns"
NEGLIGIBLE_WEIGHT = 1e-4  # a standardised term with a smaller weight is no part of an identity


class Term(NamedTuple):
    """A numeric column, or the indicator of one level of a categorical one."""

    column: str
    level: object | None


@dataclass(frozen=True)
class Identity:
    """An exact linear dependency: terms whose weighted sum is `constant` in every complete row.

    The last term counts as derived from the others.
    """

    weights: Mapping[Term, float]
    constant: float

    @property
    def derived(self) -> Term:
        return [*self.weights][-1]

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(name for name, _ in self.weights))

    def contrast(self, name: str, level: object | None, reference: object | None) -> float:
        """Return the change in the sum per unit of a number, or from the reference to a level."""
        weight = self.weights.get(Term(name, level), 0)
        other = 0 if level is None else self.weights.get(Term(name, reference), 0)
        return 0 if math.isclose(weight, other, rel_tol=NEGLIGIBLE_WEIGHT) else weight - other


@dataclass(frozen=True)
class Columns:
    """The predictors' names, with the levels of the categorical ones (None for a number)."""

    names: tuple[str, ...]
    levels: tuple[tuple[object, ...] | None, ...]
    references: Mapping[str, object] = field(default_factory=dict)  # the levels that the codebook names
    identities: tuple[Identity, ...] = ()  # the exact linear dependencies among the columns

    @classmethod
    def from_frame(cls, frame: pd.DataFrame) -> Self:
        """Take the names and levels from a DataFrame, in which any non-numeric column is categorical."""
        levels = (
            None if pd.api.types.is_numeric_dtype(column) else tuple(pd.Categorical(column).categories)
            for _, column in frame.items()
        )
        columns = cls(tuple(map(str, frame.columns)), tuple(levels))
        return columns.with_known(**frame.attrs.get(COLUMNS, {}))

    def with_known(
        self, references: Mapping[str, object] | None = None, identities: Sequence[Identity] = ()
    ) -> Self:
        """Return a copy with those of a table's reference levels and identities that apply here."""
        levels = dict(zip(self.names, self.levels, strict=True))
        usable = {
            name: level for name, level in (references or {}).items() if level in (levels.get(name) or ())
        }
        whole = tuple(identity for identity in identities if levels.keys() >= set(identity.names))
        return replace(self, references=usable, identities=whole)

    def take(self, positions: Sequence[int]) -> Self:
        """Return the columns at these positions."""
        names, levels = tuple(self.names[at] for at in positions), tuple(self.levels[at] for at in positions)
        return replace(self, names=names, levels=levels).with_known(**self._known)

    @property
    def _known(self) -> dict[str, Any]:
        return {"references": self.references, "identities": self.identities}

    @classmethod
    def from_numbers(cls, count: int) -> Self:
        """Return `count` numeric columns, named x0, x1, ..."""
        return cls(tuple(f"x{position}" for position in range(count)), (None,) * count)

    @cached_property
    def is_categorical(self) -> np.ndarray:
        return np.array([levels is not None for levels in self.levels], dtype=bool)

    @cached_property
    def numeric(self) -> np.ndarray:
        return np.flatnonzero(~self.is_categorical)

    @cached_property
    def categorical(self) -> np.ndarray:
        return np.flatnonzero(self.is_categorical)

    @cached_property
    def slot_starts(self) -> np.ndarray:
        """The first slot of each categorical column, followed by the total number of slots.

        Slots number the levels of all categorical columns in one sequence. Each column has a slot for
        missing, then one for each level.
        """
        return np.cumsum([0, *(len(levels) + 1 for levels in self.levels if levels is not None)])

    @cached_property
    def reference_slots(self) -> list[int]:
        """The slots of the reference levels that the codebook names."""
        return [
            start + 1 + (self.levels[at] or ()).index(self.references[self.names[at]])
            for start, at in zip(self.slot_starts.tolist(), self.categorical, strict=False)
            if self.names[at] in self.references
        ]

    @property
    def most_coded(self) -> int:
        """The largest number of design columns that a `Coding` of these columns can have."""
        return len(self.numeric) + int(self.slot_starts[-1]) - len(self.categorical)

    def slots(self, values: np.ndarray) -> np.ndarray:
        """Return the slot of each categorical cell of encoded rows."""
        return np.fmax(values[:, self.categorical], -1).astype(np.intp) + (self.slot_starts[:-1] + 1)

    def encode(self, frame: pd.DataFrame) -> np.ndarray:
        """Return a table as floats, with levels as their positions and unknown levels as NaN."""
        values = np.empty(frame.shape)
        for position, (name, levels) in enumerate(zip(self.names, self.levels, strict=True)):
            column = frame.iloc[:, position]
            values[:, position] = _numbers(column, name) if levels is None else _positions(column, levels)
        return values

    def decode(self, values: np.ndarray) -> pd.DataFrame:
        """Turn encoded rows back into a DataFrame of floats and categories."""
        columns = {
            name: cells
            if levels is None
            else pd.Categorical.from_codes(np.fmax(cells, -1).astype(int), pd.Index(levels))
            for name, levels, cells in zip(self.names, self.levels, values.T, strict=True)
        }
        frame = pd.DataFrame(columns, index=range(len(values)))
        frame.attrs[COLUMNS] = self._known
        return frame


def _numbers(column: pd.Series, name: str) -> np.ndarray:
    try:
        numbers = column.to_numpy(dtype=float, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise InputError(f"Column {name!r} must hold numbers, as it did in training: {error}.") from None
    if (sizes := np.abs(numbers)).size and (largest := np.fmax.reduce(sizes)) > LARGEST_NUMBER:
        raise _too_large(name, largest)
    return numbers


def _too_large(name: str, size: float) -> InputError:
    value = (
        "an infinite value" if np.isinf(size) else f"a value of size {size:.3g}, too large to compute with"
    )
    return InputError(f"Column {name!r} holds {value}. Correct it or leave the cell empty.")


def _positions(column: pd.Series, levels: tuple[object, ...]) -> np.ndarray:
    positions = pd.Index(levels).get_indexer(pd.Index(column))
    return np.where(positions < 0, np.nan, positions)


@dataclass(frozen=True)
class Coding:
    """The imputation, scaling and indicator coding that were learnt from training rows.

    The design matrix holds the numeric columns, then 0/1 indicators. A column that is constant in training is
    left out. A missing number becomes the mean, and a missing or unseen level the most frequent one, unless
    there is an imputation `rule`.
    """

    columns: Columns
    numeric: np.ndarray  # positions of the numeric predictors kept
    fill: np.ndarray
    center: np.ndarray
    scale: np.ndarray
    indicator_slots: np.ndarray  # the slot that each indicator stands for
    slot_targets: np.ndarray  # slot -> design column, or `width` if it has none
    rule: Rule | None = None

    @classmethod
    def fit(
        cls,
        values: np.ndarray,
        columns: Columns,
        *,
        indicators: Indicators = "compact",
        rescale: Rescale = "standardized",
        weights: np.ndarray | None = None,
        impute: Impute = "mean",
        observed: np.ndarray | None = None,
    ) -> Self:
        """Learn a coding from encoded training rows. Models do so through `Problem.learn_coding`.

        Parameters
        ----------
        values : ndarray of shape (n_rows, n_predictors)
            The training rows, from `Columns.encode`.
        columns : Columns
            The predictors' names and levels.
        indicators : {"compact", "all", "reference", "compact_by_reference"}, default "compact"
            "all" gives every level an indicator, and "reference" all but the first. "compact" drops the first
            only from a predictor of two levels; "compact_by_reference" drops the codebook's reference there.
        rescale : {"standardized", "normalized", "adjusted_normalized", "none"}, default "standardized"
            Numbers become z-scores, are mapped to [0, 1] or to [-1, 1], or stay as they are.
        weights : ndarray of shape (n_rows,), optional
            Positive row weights. A row of weight k counts as k rows in all that is estimated. The privacy
            limits, such as the number of values below which a mean is rounded, count rows.
        impute : {"mean", "regression", "multiple"}, default "mean"
            How missing values are filled.
        observed : ndarray of shape (n_rows, n_predictors), optional
            The same rows before multiple imputation, if `values` has been imputed.
        """
        weights = np.ones(len(values)) if weights is None else np.asarray(weights, dtype=float)
        numeric, fill, center, scale = _learn_numbers(values, columns, rescale, weights)
        observed = values if observed is None else observed
        for at in nearly_empty(observed[:, numeric]):
            # A saved model holds these, and an exact mean and deviation would reveal two patients' values.
            is_known = ~np.isnan(observed[:, numeric[at]])
            cells = observed[is_known, numeric[at]]
            fill[at] = rounded_mean(cells, weights[is_known])
            if rescale == "standardized":
                center[at], scale[at] = fill[at], np.ptp(rounded_range(cells)) / 2
        indicator_slots, slot_indicators = _learn_levels(values, columns, indicators, weights)
        rule = None if impute == "mean" else Rule.learn(values, columns.is_categorical, weights)
        slot_targets = slot_indicators + len(numeric)
        return cls(columns, numeric, fill, center, scale, indicator_slots, slot_targets, rule)

    @property
    def width(self) -> int:
        """The number of columns of the design matrix."""
        return len(self.numeric) + len(self.indicator_slots)

    @property
    def sources(self) -> np.ndarray:
        """The position of the predictor behind each design column."""
        return np.concatenate([self.numeric, self.columns.categorical[self._indicator_owners]])

    @property
    def levels(self) -> list[object | None]:
        """The level that each design column indicates; None for a number."""
        positions = self.indicator_slots - self.columns.slot_starts[self._indicator_owners] - 1
        owned = (self.columns.levels[source] or () for source in self.sources[len(self.numeric) :])
        return [None] * len(self.numeric) + [levels[at] for levels, at in zip(owned, positions, strict=True)]

    @property
    def names(self) -> list[str]:
        names = (self.columns.names[source] for source in self.sources)
        return [n if level is None else f"{n}[{level}]" for n, level in zip(names, self.levels, strict=True)]

    @property
    def _indicator_owners(self) -> np.ndarray:
        return np.searchsorted(self.columns.slot_starts, self.indicator_slots, side="right") - 1

    def filled(self, values: np.ndarray) -> np.ndarray:
        """Return the numeric columns of encoded rows in their own units, with missing values imputed."""
        return self._filled_by_means(self._by_rule(values))

    def _by_rule(self, values: np.ndarray) -> np.ndarray:
        return values if self.rule is None else self.rule.completed(values)

    def _filled_by_means(self, values: np.ndarray) -> np.ndarray:
        numbers = values[:, self.numeric]
        np.copyto(numbers, self.fill, where=np.isnan(numbers))
        return numbers

    def transform(self, values: np.ndarray) -> np.ndarray:
        """Return the design matrix of encoded rows."""
        values = self._by_rule(values)
        numbers = self._filled_by_means(values)
        numbers -= self.center
        numbers /= self.scale
        if not len(self.indicator_slots):
            return numbers
        # The extra last column takes the levels that have no indicator.
        design = np.zeros((len(values), self.width + 1))
        design[:, : len(self.numeric)] = numbers
        design[np.arange(len(values))[:, None], self.slot_targets[self.columns.slots(values)]] = 1
        return design[:, :-1]


def _learn_numbers(
    values: np.ndarray, columns: Columns, rescale: Rescale, weights: np.ndarray
) -> tuple[np.ndarray, ...]:
    """Return the positions of the numeric columns that vary, and their means, centres and scales."""
    numeric = columns.numeric
    numbers = values[:, numeric]
    low, high = np.fmin.reduce(numbers), np.fmax.reduce(numbers)
    sizes = np.fmax(-low, high)
    if (sizes > LARGEST_NUMBER).any():  # an array reaches here without `encode`
        raise _too_large(columns.names[numeric[np.nanargmax(sizes)]], np.nanmax(sizes))
    varies = high > low
    if not varies.all():
        numeric, numbers, low, high = numeric[varies], numbers[:, varies], low[varies], high[varies]
    missing = np.isnan(numbers)
    totals = weights @ ~missing
    numbers[missing] = 0
    mean = (numbers * weights[:, None]).sum(axis=0) / totals
    if rescale == "standardized":
        numbers -= mean
        numbers[missing] = 0
        squares = np.einsum("ij,ij->j", numbers * weights[:, None], numbers)
        # Two whole weights sum to 2 or more, but fractional ones may leave nothing once 1 is subtracted.
        return numeric, mean, mean, np.sqrt(squares / np.maximum(totals - 1, totals / 2))
    if rescale == "none":
        return numeric, mean, np.zeros_like(mean), np.ones_like(mean)
    ranges = [rounded_range(cells[known]) for cells, known in zip(numbers.T, ~missing.T, strict=True)]
    low, high = np.reshape(ranges, (-1, 2)).T
    if rescale == "normalized":
        return numeric, mean, low, high - low
    return numeric, mean, (high + low) / 2, (high - low) / 2


def _learn_levels(
    values: np.ndarray, columns: Columns, indicators: Indicators, weights: np.ndarray
) -> tuple[np.ndarray, ...]:
    """Return the slots that get an indicator, and for every slot the indicator that it sets."""
    starts = columns.slot_starts
    if len(starts) == 1:
        return starts[:0], starts[:0]
    counts = np.bincount(columns.slots(values).ravel(), weights.repeat(len(starts) - 1), minlength=starts[-1])
    counts[starts[:-1]] = 0
    seen = counts > 0
    owners = np.repeat(np.arange(len(starts) - 1), np.diff(starts))
    n_seen = np.add.reduceat(seen, starts[:-1])[owners]
    seen_so_far = np.cumsum(seen)
    is_first = seen_so_far - seen_so_far[starts[owners]] == 1
    if indicators == "compact_by_reference":
        for slot in filter(seen.__getitem__, columns.reference_slots):
            is_first[owners == owners[slot]], is_first[slot] = False, True
    max_levels_without_first = {"all": 1, "reference": np.inf}.get(indicators, 2)
    kept = np.flatnonzero(seen & ~(is_first & (n_seen <= max_levels_without_first)))
    slot_indicators = np.full(len(counts), len(kept))
    slot_indicators[kept] = np.arange(len(kept))
    most_frequent = np.lexsort((-counts, owners))[starts[:-1]]
    return kept, np.where(seen, slot_indicators, slot_indicators[most_frequent][owners])
