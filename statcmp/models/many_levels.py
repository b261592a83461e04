"""Inputs in which a predictor of many levels is held as the one column that each row sets.

A layer then looks its weights up, instead of multiplying them by hundreds of zeros. The sums are the same.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from torch import Tensor

from statcmp.data.coding import Coding, Columns
from statcmp.models.devices import product

MANY_LEVELS = 40  # below this, multiplying is as quick


def held_width(columns: Columns) -> int:
    """About how many numbers a row takes when it is held so."""
    return sum(
        1 if levels is None or len(levels) >= MANY_LEVELS else len(levels) for levels in columns.levels
    )


@dataclass(frozen=True)
class SplitCoding:
    """A coding's design in two parts: the columns that are multiplied, and those that are looked up."""

    whole: Coding
    plain: Coding
    plain_columns: np.ndarray  # their positions in the whole design
    looked_up: np.ndarray  # positions among the categorical predictors

    @classmethod
    def of_stack(cls, codings: Sequence[Coding], *, look_up: bool) -> list[Self]:
        """The same predictors are looked up for every net."""
        columns = codings[0].columns
        many = columns.categorical[:0]
        if look_up and held_width(columns) < columns.most_coded:
            counts = [np.bincount(coding.sources, minlength=len(columns.names)) for coding in codings]
            many = np.flatnonzero(np.min(counts, axis=0) >= MANY_LEVELS)
        return [cls._of(coding, many) for coding in codings]

    @classmethod
    def _of(cls, coding: Coding, many: np.ndarray) -> Self:
        if not len(many):
            return cls(coding, coding, np.arange(coding.width), many)
        is_plain = ~np.isin(coding.sources, many)
        kept = np.flatnonzero(is_plain)
        renumbered = np.full(coding.width + 1, len(kept))
        renumbered[kept] = np.arange(len(kept))
        plain = replace(
            coding,
            indicator_slots=coding.indicator_slots[is_plain[len(coding.numeric) :]],
            slot_targets=renumbered[coding.slot_targets],
        )
        return cls(coding, plain, kept, np.searchsorted(coding.columns.categorical, many))

    def set_columns(self, values: np.ndarray) -> np.ndarray:
        """Rows by looked-up predictors: the column of the whole design that is 1."""
        whole = self.whole
        completed = values if whole.rule is None else whole.rule.completed(values)
        return whole.slot_targets[whole.columns.slots(completed)[:, self.looked_up]]


class SplitInputs(NamedTuple):
    """Stands for inputs of shape (nets, features, rows). Padding names feature 0, and has no slope."""

    plain: Tensor  # nets, plain features, rows
    plain_features: Tensor  # nets, 1, plain features: which feature each is
    set_features: Tensor  # nets, looked-up predictors, rows: the feature that is 1

    def weighted_sums(self, weights: Tensor, out: Tensor | None, bias: Tensor | None) -> Tensor:
        """`weights @ inputs + bias`, for weights of shape (nets, outputs, features)."""
        plain_weights = weights.gather(2, self.plain_features.expand(-1, weights.shape[1], -1))
        sums = product(plain_weights, self.plain, out, plus=bias)
        for features in self.set_features.split(1, dim=1):
            sums.add_(weights.gather(2, features.expand_as(sums)))
        return sums

    def weight_gradient(self, slope: Tensor, out: Tensor) -> Tensor:
        """`slope @ inputs.mT`."""
        plain = product(slope, self.plain.mT)
        out.zero_().scatter_add_(2, self.plain_features.expand_as(plain), plain)
        for features in self.set_features.split(1, dim=1):
            out.scatter_add_(2, features.expand_as(slope), slope)
        return out

    def of_nets(self, nets: Tensor) -> "SplitInputs":
        return SplitInputs(*(part.index_select(0, nets) for part in self))
