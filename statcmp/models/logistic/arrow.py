"""The information matrix of a design with a predictor of many levels.

No row has two of its levels, so their block is diagonal, and only a small Schur complement is factored.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.linalg.lapack import dpotrf, dpotrs


@dataclass(frozen=True)
class Arrow:
    """A symmetric matrix that is diagonal but for its first rows and columns, when taken in `order`."""

    order: np.ndarray
    head: np.ndarray  # those first rows
    diagonal: np.ndarray  # of the others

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

    def solved(self, vector: np.ndarray, free: np.ndarray | None, damping: float) -> np.ndarray | None:
        """See `statcmp.stats.newton.solved`."""
        arrow = self if free is None else self._of(free)
        if (factors := arrow._factors(damping)) is None:
            return None
        root, ratios, diagonal = factors
        first, others = vector[arrow.order[: len(root)]], vector[arrow.order[len(root) :]]
        first = dpotrs(root, first - ratios @ others)[0]
        solution = np.zeros_like(vector)
        solution[arrow.order] = np.concatenate([first, others / diagonal - first @ ratios])
        return solution

    def inverted(self) -> tuple[np.ndarray, Self] | None:
        """The diagonal of a Cholesky factor, and the inverse in the cells that this matrix has.

        None unless it is positive definite.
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
        """The Schur complement's Cholesky factor, the side over the diagonal, and the diagonal."""
        diagonal = self.diagonal + damping
        if not (diagonal > 0).all():
            return None
        ratios = self.side / diagonal
        root, failed = dpotrf(self.corner + damping * np.eye(len(ratios)) - ratios @ self.side.T)
        return None if failed else (root, ratios, diagonal)

    def _of(self, positions: np.ndarray) -> Self:
        is_kept, count = np.isin(self.order, positions, kind="table"), len(self.head)
        head = self.head[is_kept[:count]][:, is_kept]
        return replace(self, order=self.order[is_kept], head=head, diagonal=self.diagonal[is_kept[count:]])
