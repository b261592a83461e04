"""Stratified folds and hold-out sets that never split a cluster."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd


@dataclass(frozen=True)
class Units:
    """The independent units of some rows: their clusters, or else the rows themselves."""

    unit_of_row: np.ndarray  # each row's unit
    has_class: np.ndarray  # units by classes
    strata: np.ndarray  # units that hold the same classes share a stratum

    @classmethod
    def from_outcome(cls, y: np.ndarray, clusters: np.ndarray | None) -> Self:
        """Form the units of rows with the classes `y`, and stratify them by the classes they hold."""
        unit_of_row = np.arange(len(y)) if clusters is None else pd.factorize(clusters)[0]
        has_class = np.zeros((unit_of_row.max() + 1, y.max() + 1), dtype=bool)
        has_class[unit_of_row, y] = True
        if clusters is None:
            return cls(unit_of_row, has_class, y)
        # Mixed units sort between the pure ones, so each of two classes stays contiguous in `assign_folds`.
        mean_class = has_class @ np.arange(has_class.shape[1]) / has_class.sum(axis=1)
        return cls(unit_of_row, has_class, np.unique(mean_class, return_inverse=True)[1])

    @classmethod
    def among(cls, rows: np.ndarray, y: np.ndarray, clusters: np.ndarray | None) -> Self:
        """Form the units of some rows. A row that a bootstrap sample repeats is still one unit."""
        if clusters is not None:
            return cls.from_outcome(y[rows], clusters[rows])
        return cls.from_outcome(y[rows], rows if np.bincount(rows).max() > 1 else None)

    @property
    def per_class(self) -> np.ndarray:
        """The number of units that hold each class."""
        return self.has_class.sum(axis=0)

    def assign_folds(self, n_parts: int, rng: np.random.Generator) -> np.ndarray:
        """Return each row's fold, assigning the shuffled units of each stratum to the folds in turn."""
        parts = np.empty(len(self.strata), dtype=np.intp)
        parts[self._shuffled_by_stratum(rng)] = np.arange(len(parts)) % n_parts
        return parts[self.unit_of_row]

    def hold_out(self, share: float, rng: np.random.Generator) -> np.ndarray:
        """Mark the rows of about `share` of each stratum's units, always leaving one unit unmarked."""
        order = self._shuffled_by_stratum(rng)
        sizes = np.bincount(self.strata)
        taken = np.minimum(np.floor(sizes * share + 0.5), sizes - 1)
        rank = np.arange(len(order)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
        held = np.empty(len(order), dtype=bool)
        held[order] = rank < np.repeat(taken, sizes)
        return held[self.unit_of_row]

    def _shuffled_by_stratum(self, rng: np.random.Generator) -> np.ndarray:
        shuffled = rng.permutation(len(self.strata))
        return shuffled[np.argsort(self.strata[shuffled], kind="stable")]
