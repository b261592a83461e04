"""The log likelihood of the logit model, for two classes or more.

Class 0 is the reference. Coefficients are flat: all of class 1's, then all of class 2's, and so on.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Self

import numpy as np
from scipy import sparse
from scipy.special import softmax

from statcmp.models.logistic.sparse_design import SparseRows
from statcmp.stats.newton import Curvature, Point

CELLS_PER_CHUNK = 2**18
MIN_ROWS_PER_CHUNK = 1024


def chunks(n_rows: int, width: int) -> Iterator[slice]:
    """Runs of rows whose working copies stay small."""
    size = max(CELLS_PER_CHUNK // width, MIN_ROWS_PER_CHUNK)
    return (slice(start, start + size) for start in range(0, n_rows, size))


def gram(X: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """XᵀWX for weights that are not negative."""
    if X.size > CELLS_PER_CHUNK and len(X) > MIN_ROWS_PER_CHUNK:
        return reduce(np.add, (gram(X[rows], weights[rows]) for rows in chunks(*X.shape)))
    rooted = X.T * np.sqrt(weights)
    return rooted @ rooted.T


def squared_lengths(X: np.ndarray, transform: np.ndarray) -> np.ndarray:
    """The squared length of each row of `X @ transform`."""
    images = (transform.T @ X[rows].T for rows in chunks(*X.shape))
    return np.concatenate([np.einsum("ij,ij->j", image, image) for image in images])


def logits(X: np.ndarray, beta: np.ndarray) -> np.ndarray:
    """Rows by classes: the log odds against class 0."""
    by_class = beta.reshape(-1, X.shape[1])
    odds = np.zeros((len(by_class) + 1, len(X)))
    np.matmul(by_class, X.T, out=odds[1:])
    return odds.T


def probabilities(X: np.ndarray, beta: np.ndarray) -> np.ndarray:
    return softmax(logits(X, beta), axis=1)


@dataclass(frozen=True)
class Likelihood:
    """Rows to fit. Calling it with coefficients gives the log likelihood and its derivatives."""

    X: np.ndarray  # the constant comes first; column-major
    y: np.ndarray
    n_classes: int
    weights: np.ndarray  # positive frequencies
    clusters: np.ndarray | None = None  # 0..K-1, all present
    copies: np.ndarray | None = None  # how many copies of each row lie outside its cluster

    @property
    def is_independent(self) -> bool:
        return self.clusters is None and self.copies is None

    @property
    def width(self) -> int:
        return self.X.shape[1]

    @property
    def size(self) -> int:
        return self.width * (self.n_classes - 1)

    @property
    def work(self) -> int:
        """Rows times coefficients squared: the cost of one dense information matrix."""
        return len(self.y) * self.size**2

    @cached_property
    def signs(self) -> np.ndarray:
        """For two classes: 1 for an event and -1 otherwise."""
        return 2.0 * self.y - 1

    @cached_property
    def sparse_rows(self) -> SparseRows | None:
        return SparseRows.from_dense(self.X)

    @property
    def rows(self) -> np.ndarray | SparseRows:
        """X in the form that is quickest to multiply by."""
        return self.sparse_rows or self.X

    def gram(self, weights: np.ndarray) -> Curvature:
        return gram(self.X, weights) if self.sparse_rows is None else self.sparse_rows.gram(weights)

    def on(self, columns: np.ndarray) -> Self:
        """The model with only these columns, given in rising order."""
        return self if len(columns) == self.width else replace(self, X=self.X.T[columns].T)

    def positions(self, columns: np.ndarray) -> np.ndarray:
        """Where these columns' coefficients are."""
        return (np.arange(0, self.size, self.width)[:, None] + columns).ravel()

    def __call__(self, beta: np.ndarray) -> Point:
        if self.n_classes == 2:
            value, residuals, variances = self.binomial(beta)
            gradient = (self.weights * residuals) @ self.rows
            return Point(beta, value, gradient, self.gram(self.weights * variances))
        return Point(beta, *self.value_and_gradient(beta), self._multinomial_information(beta))

    def information(self, beta: np.ndarray) -> np.ndarray:
        return np.asarray(self(beta).curvature)

    def binomial(self, beta: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        """For two classes: the log likelihood, y − π and π(1 − π), accurate far into the tails."""
        margins = self.margins(beta)
        odds = np.exp(-np.abs(margins))
        larger = 1 / (1 + odds)
        smaller = odds * larger
        value = self.weights @ (np.minimum(margins, 0) - np.log1p(odds))
        return float(value), self.signs * np.where(margins > 0, smaller, larger), smaller * larger

    def value_and_gradient(self, beta: np.ndarray) -> tuple[float, np.ndarray]:
        value, residuals = self._value_and_residuals(beta)
        return value, ((residuals * self.weights) @ self.rows).ravel()

    def margins(self, beta: np.ndarray) -> np.ndarray:
        """The log odds of each row's own class against each other class, row after row."""
        if self.n_classes == 2:
            return self.signs * (self.rows @ beta)
        odds = logits(self.X, beta)
        return (odds[self._observed][:, None] - odds)[~self._observed]

    def cluster_scores(self, beta: np.ndarray) -> np.ndarray:
        """Clusters by coefficients: each cluster's share of the gradient."""
        residuals = self._value_and_residuals(beta)[1]
        return np.hstack([self.cluster_sums(self.weights * column) for column in residuals])

    def cluster_sums(self, factors: np.ndarray) -> np.ndarray:
        """Clusters by columns: the sum of the rows, each times its factor."""
        return sparse.csr_array((factors, (self.clusters, np.arange(len(factors))))) @ self.X

    def information_roots(self, beta: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """A matrix R whose RᵀR is these rows' information. Each row has a run of lines in it."""
        X = self.X[rows]
        shares = probabilities(X, beta)
        if self.n_classes == 2:
            return X * np.sqrt(self.weights[rows] * shares.prod(axis=1))[:, None]
        residuals = np.eye(self.n_classes)[:, 1:] - shares[:, None, 1:]  # for each class that might occur
        residuals *= np.sqrt(self.weights[rows, None] * shares)[..., None]
        return (residuals[..., None] * X[:, None, None]).reshape(-1, self.size)

    def copied_variance(self, beta: np.ndarray) -> np.ndarray:
        """The gradient's variance without clusters: m equal rows have m² times one row's, not m times."""
        times = 1 if self.copies is None else 1 + self.copies
        return replace(self, weights=self.weights * times).information(beta)

    def with_copies(self, by_cluster: np.ndarray) -> np.ndarray:
        """Scale each cluster's scores so that their squares count the copies in other clusters too."""
        if self.copies is None or self.clusters is None:
            return by_cluster
        copies = np.bincount(self.clusters, self.weights * self.copies) / np.bincount(
            self.clusters, self.weights
        )
        return by_cluster * np.sqrt(1 + copies)[:, None]

    @cached_property
    def _observed(self) -> np.ndarray:
        return self.y[:, None] == np.arange(self.n_classes)

    @cached_property
    def _own_cells(self) -> np.ndarray:
        """Each row's own class in a flat array of classes by rows."""
        return self.y.astype(np.intp) * len(self.y) + np.arange(len(self.y))

    def _value_and_residuals(self, beta: np.ndarray) -> tuple[float, np.ndarray]:
        """The residuals are classes by rows, without class 0."""
        odds, own = logits(self.X, beta).T, self._own_cells
        odds -= odds.max(axis=0)
        own_odds, residuals = odds.take(own), np.exp(odds, out=odds)
        totals = residuals.sum(axis=0)
        residuals *= -1 / totals
        residuals.ravel()[own] += 1
        return float(self.weights @ (own_odds - np.log(totals))), residuals[1:]

    def _multinomial_information(self, beta: np.ndarray) -> np.ndarray:
        shares = probabilities(self.X, beta)[:, 1:]
        rooted = shares * np.sqrt(self.weights)[:, None]
        information = np.zeros((self.size, self.size))
        for rows in chunks(len(shares), self.size):
            spread = (rooted[rows].T[:, None] * self.X[rows].T).reshape(self.size, -1)
            information -= spread @ spread.T
        for position, share in enumerate(shares.T):
            block = slice(position * self.width, (position + 1) * self.width)
            information[block, block] = self.gram(self.weights * share * (1 - share))
        return information
