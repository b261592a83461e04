"""The products and information matrix of a design that is mostly indicators of rare levels.

No row has two levels of one predictor, so their block is diagonal, and only a small Schur complement has
to be factored.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse
from scipy.linalg.lapack import dpotrf, dpotrs

MIN_SPARSE_COLUMNS = 100
MAX_SHARE_SET = 0.05
MAX_SET_PER_ROW = 16


@dataclass(frozen=True)
class ArrowheadMatrix:
    """A symmetric matrix that is diagonal but for its first rows and columns, when taken in `order`."""

    order: np.ndarray
    head: np.ndarray  # those first rows
    diagonal: np.ndarray  # the diagonal of the other rows

    @property
    def corner(self) -> np.ndarray:
        return self.head[:, : len(self.head)]

    @property
    def side(self) -> np.ndarray:
        return self.head[:, len(self.head) :]

    def __array__(self, dtype: None = None, copy: None = None) -> np.ndarray:
        first, others = np.split(self.order, [len(self.head)])
        matrix = np.zeros((len(self.order), len(self.order)))
        matrix[first[:, None], self.order] = matrix[self.order, first[:, None]] = self.head
        matrix[others, others] = self.diagonal
        return matrix

    def __matmul__(self, vector: np.ndarray) -> np.ndarray:
        ordered, count = vector[self.order], len(self.head)
        product = np.empty_like(vector)
        others = ordered[:count] @ self.side + self.diagonal * ordered[count:]
        product[self.order] = np.concatenate([self.head @ ordered, others])
        return product

    def solve(self, vector: np.ndarray, free: np.ndarray | None, damping: float) -> np.ndarray | None:
        """Solve a linear system as `statcmp.stats.newton.solve_definite` does."""
        arrow = self if free is None else self._submatrix(free)
        if (factors := arrow._factors(damping)) is None:
            return None
        root, ratios, diagonal = factors
        first, others = vector[arrow.order[: len(root)]], vector[arrow.order[len(root) :]]
        first = dpotrs(root, first - ratios @ others)[0]
        solution = np.zeros_like(vector)
        solution[arrow.order] = np.concatenate([first, others / diagonal - first @ ratios])
        return solution

    def invert(self) -> tuple[np.ndarray, Self] | None:
        """Return the diagonal of a Cholesky factor, and the inverse in the cells that this matrix has.

        The result is None unless the matrix is positive definite.
        """
        if (factors := self._factors()) is None:
            return None
        root, ratios, diagonal = factors
        corner = dpotrs(root, np.eye(len(root)))[0]
        side = -corner @ ratios
        inverse = replace(
            self, head=np.hstack([corner, side]), diagonal=1 / diagonal - np.einsum("ij,ij->j", ratios, side)
        )
        return np.concatenate([root.diagonal(), np.sqrt(diagonal)]), inverse

    def _factors(self, damping: float = 0.0) -> tuple[np.ndarray, np.ndarray, np.ndarray] | None:
        """Return the Schur complement's Cholesky factor, the side over the diagonal, and the diagonal."""
        diagonal = self.diagonal + damping
        if not (diagonal > 0).all():
            return None
        ratios = self.side / diagonal
        root, failed = dpotrf(self.corner + damping * np.eye(len(ratios)) - ratios @ self.side.T)
        return None if failed else (root, ratios, diagonal)

    def _submatrix(self, positions: np.ndarray) -> Self:
        is_kept, count = np.isin(self.order, positions, kind="table"), len(self.head)
        head = self.head[is_kept[:count]][:, is_kept]
        return replace(self, order=self.order[is_kept], head=head, diagonal=self.diagonal[is_kept[count:]])


def sparse_columns(is_set: np.ndarray) -> np.ndarray:
    """Mark the columns that are zero in most rows, or none if they are too few to gain from."""
    is_sparse = is_set.sum(axis=0, dtype=np.int32) <= MAX_SHARE_SET * len(is_set)
    return is_sparse & (is_sparse.sum() >= max(MIN_SPARSE_COLUMNS, len(is_sparse) / 2))


@dataclass(frozen=True)
class SparseRows:
    """A design matrix split into dense columns and sparse ones, in which each row has a few values."""

    order: np.ndarray  # of the columns: the dense ones first, and last a run of which no row sets two
    n_head: int  # the columns before that run
    dense: np.ndarray
    rest: sparse.csr_array
    # Rows by the cells of an `ArrowheadMatrix`, head and then diagonal: the products of two values in `rest`.
    pairs: sparse.csr_array

    __array_ufunc__ = None  # makes `array @ self` call `__rmatmul__`

    @classmethod
    def from_dense(cls, X: np.ndarray) -> Self | None:
        """Split a design, or return None if it would gain little."""
        if X.shape[1] < MIN_SPARSE_COLUMNS:
            return None
        is_set = X != 0
        if not (is_sparse := sparse_columns(is_set)).any():
            return None
        is_set[:, ~is_sparse] = False
        columns, rows = np.divmod(np.flatnonzero(is_set.T), len(X))
        if not len(rows) or np.bincount(rows).max() > MAX_SET_PER_ROW:
            return None
        values = sparse.csr_array((X[rows, columns], (rows, columns)), shape=X.shape)
        first = values.tocoo()
        second = values[first.row].tocoo()  # for each value, its whole row
        left, right = first.col[second.row], second.col

        is_tail = _longest_exclusive_run(is_sparse, left, right)
        order = np.argsort(is_sparse.astype(int) + is_tail, kind="stable")
        width, n_dense, n_head = len(order), int((~is_sparse).sum()), int((~is_tail).sum())
        left, right = np.argsort(order)[[left, right]]
        has_cell = (left < n_head) | (left == right)
        cells = np.where(left < n_head, left * width + right, n_head * width + left - n_head)
        products, rows = first.data[second.row] * second.data, first.row[second.row]
        shape = len(X), n_head * width + width - n_head
        pairs = sparse.csr_array((products[has_cell], (rows[has_cell], cells[has_cell])), shape=shape)
        return cls(order, n_head, np.ascontiguousarray(X[:, ~is_sparse]), values[:, order[n_dense:]], pairs)

    def __matmul__(self, matrix: np.ndarray) -> np.ndarray:
        ordered, n_dense = matrix[self.order], self.dense.shape[1]
        return self.dense @ ordered[:n_dense] + self.rest @ ordered[n_dense:]

    def __rmatmul__(self, matrix: np.ndarray) -> np.ndarray:
        product = np.empty((*matrix.shape[:-1], len(self.order)))
        product.T[self.order] = np.concatenate([self.dense.T @ matrix.T, self._transposed[0] @ matrix.T])
        return product

    def gram(self, weights: np.ndarray) -> ArrowheadMatrix:
        """Return XᵀWX."""
        (rest, pairs), n_dense = self._transposed, self.dense.shape[1]
        cells, size = pairs @ weights, self.n_head * len(self.order)
        head, weighted = cells[:size].reshape(self.n_head, -1), self.dense * weights[:, None]
        head[:n_dense, :n_dense] = weighted.T @ self.dense
        head[:n_dense, n_dense:] = (rest @ weighted).T
        head[n_dense:, :n_dense] = head[:n_dense, n_dense : self.n_head].T
        return ArrowheadMatrix(self.order, head, cells[size:])

    def quadratic_forms(self, matrix: ArrowheadMatrix) -> np.ndarray:
        """Return xᵀMx for each row x, which needs no cell of M outside the arrowhead."""
        head, n_dense = matrix.head, self.dense.shape[1]
        with_dense = self.dense @ head[:n_dense, :n_dense]
        with_dense += self.rest @ (2 * head[:n_dense, n_dense:].T)
        cells = np.append(np.hstack([matrix.corner, 2 * matrix.side]), matrix.diagonal)
        return np.einsum("ij,ij->i", with_dense, self.dense) + self.pairs @ cells

    @cached_property
    def _transposed(self) -> tuple[sparse.csc_array, sparse.csc_array]:
        return self.rest.T, self.pairs.T


def _longest_exclusive_run(is_sparse: np.ndarray, left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Mark the longest run of sparse columns that holds none of these pairs: one predictor's levels."""
    starts = np.zeros(len(is_sparse), dtype=np.intp)
    np.maximum.at(starts, right[left < right], left[left < right] + 1)
    starts, counts = np.maximum.accumulate(starts), np.append(0, np.cumsum(is_sparse))
    last, columns = (counts[1:] - counts[starts]).argmax(), np.arange(len(is_sparse))
    return is_sparse & (starts[last] <= columns) & (columns <= last)
