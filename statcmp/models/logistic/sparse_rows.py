"""The cross products of a design that is mostly indicators of rare levels, at the cost of a narrow one."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

FEWEST_SPARSE_COLUMNS = 100
MOST_SHARE_SET = 0.05
MOST_SET_PER_ROW = 16


@dataclass(frozen=True)
class SparseRows:
    """Each row is `base`, plus its dense columns, plus a few values in the others.

    Standardising leaves an indicator no zeros, so `base` holds what its zeros became.
    """

    base: np.ndarray
    dense_columns: np.ndarray
    dense: np.ndarray
    rest: sparse.csr_array
    # For every pair of values in a row of `rest`: the row, their cell in a flat square matrix, their product.
    pair_rows: np.ndarray
    pair_cells: np.ndarray
    pair_products: np.ndarray

    @classmethod
    def of(cls, X: np.ndarray) -> Self | None:
        """None for a design that would gain little."""
        if X.shape[1] < FEWEST_SPARSE_COLUMNS:
            return None
        lowest = X.min(axis=0)
        is_set = lowest < X
        is_dense = is_set.mean(axis=0) > MOST_SHARE_SET
        n_dense = int(is_dense.sum())
        if X.shape[1] - n_dense < max(FEWEST_SPARSE_COLUMNS, n_dense):
            return None
        is_set[:, is_dense] = False
        columns, rows = np.nonzero(is_set.T)
        if np.bincount(rows, minlength=1).max() > MOST_SET_PER_ROW:
            return None
        rest = sparse.csr_array((X[rows, columns] - lowest[columns], (rows, columns)), shape=X.shape)
        first = rest.tocoo()
        second = rest[first.row].tocoo()  # for each value, its whole row
        return cls(
            base=np.where(is_dense, 0, lowest),
            dense_columns=np.flatnonzero(is_dense),
            dense=np.ascontiguousarray(X[:, is_dense]),
            rest=rest,
            pair_rows=first.row[second.row],
            pair_cells=first.col[second.row].astype(np.intp) * X.shape[1] + second.col,
            pair_products=first.data[second.row] * second.data,
        )

    def gram(self, weights: np.ndarray) -> np.ndarray:
        """XᵀWX."""
        at, weighted = self.dense_columns, self.dense * weights[:, None]
        sums = weights @ self.rest + weights.sum() / 2 * self.base
        sums[at] = weights @ self.dense
        total = np.column_stack([self.base, sums]) @ np.vstack([sums, self.base])
        np.add.at(total.ravel(), self.pair_cells, weights[self.pair_rows] * self.pair_products)
        across = self.rest.T @ weighted
        total[:, at] += across
        total[at] += across.T
        total[np.ix_(at, at)] += weighted.T @ self.dense
        return total

    def quadratic_forms(self, matrix: np.ndarray) -> np.ndarray:
        """xᵀMx of each row, for a symmetric M."""
        at, pull = self.dense_columns, matrix @ self.base
        with_dense = self.dense @ matrix[np.ix_(at, at)] + 2 * (self.rest @ matrix[:, at] + pull[at])
        pairs = self.pair_products * matrix.take(self.pair_cells)
        within_rest = np.bincount(self.pair_rows, pairs, len(self.dense)) + 2 * (self.rest @ pull)
        return np.einsum("ij,ij->i", with_dense, self.dense) + within_rest + self.base @ pull
