"""The log likelihood of the logit model, for two classes or more. Every logistic fit maximises it.

Class 0 is the reference. Coefficients are flat: all of class 1's, then all of class 2's, and so on. Arrays
by row, such as logits and residuals, are (classes - 1, rows). In a stack of fits the weights and the
coefficients have a leading axis for the fit, and so have `X`, `y` and `offset` unless the fits share them.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Any, Self

import numpy as np
from scipy import sparse
from scipy.special import softmax

from statcmp.models.logistic.sparse_design import SparseRows
from statcmp.stats.newton import Curvature, Point

CELLS_PER_CHUNK = 2**18
MIN_ROWS_PER_CHUNK = 1024


def chunks(n_rows: int, width: int) -> Iterator[slice]:
    """Yield slices of rows that are short enough for their working copies to stay small."""
    size = max(CELLS_PER_CHUNK // width, MIN_ROWS_PER_CHUNK)
    return (slice(start, start + size) for start in range(0, n_rows, size))


def gram(X: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return XᵀWX for weights that are not negative."""
    n_rows, width = X.shape[-2:]
    if n_rows * width > CELLS_PER_CHUNK and n_rows > MIN_ROWS_PER_CHUNK:
        return reduce(np.add, (gram(X[..., rows, :], weights[..., rows]) for rows in chunks(n_rows, width)))
    if X.ndim == 2 and weights.ndim == 2 and width <= len(weights):  # one product then serves all the fits
        return (weights @ (X.T[:, None] * X.T).reshape(-1, n_rows).T).reshape(-1, width, width)
    # BLAS takes half the time over a matrix times its own transpose.
    rooted = X.mT * np.sqrt(weights)[..., None, :]
    return rooted @ rooted.mT


def squared_lengths(X: np.ndarray, transform: np.ndarray) -> np.ndarray:
    """Return the squared length of each row of `X @ transform`."""
    images = (transform.T @ X[rows].T for rows in chunks(*X.shape))
    return np.concatenate([np.einsum("ij,ij->j", image, image) for image in images])


def logits(X: np.ndarray, beta: np.ndarray) -> np.ndarray:
    """Return the log odds against class 0 as rows by classes, with a first column of zeros."""
    by_class = beta.reshape(-1, X.shape[1])
    odds = np.zeros((len(by_class) + 1, len(X)))
    np.matmul(by_class, X.T, out=odds[1:])
    return odds.T


def probabilities(X: np.ndarray, beta: np.ndarray, offset: np.ndarray | float = 0) -> np.ndarray:
    """Return the probabilities as rows by classes."""
    odds = logits(X, beta)
    odds.T[1:] += offset
    return softmax(odds, axis=1)


def variances(residuals: np.ndarray) -> np.ndarray:
    """Return π(1 − π) from y − π, whose size is either π or 1 − π."""
    sizes = np.abs(residuals)
    return sizes * (1 - sizes)


@dataclass(frozen=True)
class Likelihood:
    """The weighted log likelihood of some rows. Calling it with coefficients gives Newton's `Point`."""

    X: np.ndarray  # the constant comes first; fastest if column-major
    y: np.ndarray
    n_classes: int
    weights: np.ndarray
    clusters: np.ndarray | None = None  # 0..K-1, all present
    copies: np.ndarray | None = None  # how many copies of each row lie outside its cluster
    offset: np.ndarray | None = None  # a fixed part of the logits

    @property
    def is_independent(self) -> bool:
        return self.clusters is None and self.copies is None

    @property
    def width(self) -> int:
        return self.X.shape[-1]

    @property
    def size(self) -> int:
        """The number of coefficients."""
        return self.width * (self.n_classes - 1)

    @property
    def work(self) -> int:
        """The cost of one dense information matrix: rows times coefficients squared."""
        return len(self.y) * self.size**2

    @cached_property
    def indicators(self) -> np.ndarray:
        """The outcome as 0 or 1 for each class but the first."""
        return (self.y[..., None, :] == np.arange(1, self.n_classes)[:, None]).astype(float)

    @cached_property
    def signs(self) -> np.ndarray:
        """The outcome of two classes as 1 for an event and -1 otherwise."""
        return 2.0 * self.y - 1

    @cached_property
    def sparse_rows(self) -> SparseRows | None:
        """The design in sparse form, if this is a single fit that gains by it."""
        return SparseRows.from_dense(self.X) if self.weights.ndim == 1 else None

    @property
    def rows(self) -> np.ndarray | SparseRows:
        """The design in the form that is quickest to multiply by."""
        return self.sparse_rows or self.X

    def gram(self, weights: np.ndarray) -> Curvature:
        return gram(self.X, weights) if self.sparse_rows is None else self.sparse_rows.gram(weights)

    def on(self, columns: np.ndarray) -> Self:
        """Return the likelihood of the model with only these columns, given in rising order."""
        return self if len(columns) == self.width else replace(self, X=self.X.T[columns].T)

    def take(self, fits: np.ndarray) -> Self:
        """Return the likelihood of some fits of a stack."""
        if len(fits) == len(self.weights):
            return self
        if self.X.ndim == 2:
            return replace(self, weights=self.weights[fits])
        offset = None if self.offset is None else self.offset[fits]
        return replace(self, X=self.X[fits], y=self.y[fits], weights=self.weights[fits], offset=offset)

    def positions(self, columns: np.ndarray) -> np.ndarray:
        """Return the positions of these columns' coefficients."""
        return (np.arange(0, self.size, self.width)[:, None] + columns).ravel()

    def null_coefficients(self) -> np.ndarray:
        """Return the coefficients that predict each class's share for every row."""
        totals = np.vecdot(self.indicators, self.weights[..., None, :])
        beta = np.zeros((*totals.shape, self.width))
        beta[..., 0] = np.log(totals / np.vecdot(self.y == 0, self.weights)[..., None])
        return beta.reshape(*totals.shape[:-1], -1)

    def linear_predictor(self, beta: np.ndarray) -> np.ndarray:
        by_class = beta.reshape(*beta.shape[:-1], -1, self.width)
        sums = by_class @ self.X.mT if self.sparse_rows is None else (self.sparse_rows @ by_class.T).T
        return sums if self.offset is None else sums + self.offset

    def evaluate(self, logits: np.ndarray) -> tuple[Any, np.ndarray]:
        """Return the log likelihood at these logits, and the unweighted residuals y − π."""
        if self.n_classes == 2:  # this form is accurate far into the tails, where separation shows
            margins = self.signs * logits[..., 0, :]
            odds, below = np.exp(-np.abs(margins)), np.minimum(margins, 0)
            residuals = self.signs * np.maximum(odds, margins < 0) / (1 + odds)
            return np.vecdot(self.weights, below - np.log1p(odds)), residuals[..., None, :]
        largest = logits.max(axis=-2, initial=0)
        odds = np.exp(logits - largest[..., None, :])
        totals = odds.sum(axis=-2) + np.exp(-largest)
        own = (self.indicators * logits).sum(axis=-2)
        odds /= totals[..., None, :]
        return np.vecdot(self.weights, own - largest - np.log(totals)), self.indicators - odds

    def value_and_residuals(self, beta: np.ndarray) -> tuple[Any, np.ndarray]:
        return self.evaluate(self.linear_predictor(beta))

    def residuals(self, beta: np.ndarray) -> np.ndarray:
        return self.value_and_residuals(beta)[1]

    def value_and_gradient(self, beta: np.ndarray) -> tuple[Any, np.ndarray]:
        value, residuals = self.value_and_residuals(beta)
        return value, self._gradient(residuals)

    def derivatives(self, beta: np.ndarray, residuals: np.ndarray) -> tuple[np.ndarray, Curvature]:
        """Return the gradient and the information, given the residuals at `beta`."""
        return self._gradient(residuals), self._information(residuals)

    def __call__(self, beta: np.ndarray) -> Point:
        value, residuals = self.value_and_residuals(beta)
        return Point(beta, value, *self.derivatives(beta, residuals))

    def information(self, beta: np.ndarray) -> np.ndarray:
        return np.asarray(self._information(self.residuals(beta)))

    def binomial(self, beta: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        """Return the log likelihood of two classes, with each row's y − π and π(1 − π)."""
        value, [residuals] = self.value_and_residuals(beta)
        return value, residuals, variances(residuals)

    def margins(self, beta: np.ndarray) -> np.ndarray:
        """Return the log odds of each row's own class against each other class, without the offset."""
        if self.n_classes == 2:
            return self.signs * (self.rows @ beta)
        odds, is_own = logits(self.X, beta), self.y[:, None] == np.arange(self.n_classes)
        return (odds[is_own][:, None] - odds)[~is_own]

    def cluster_scores(self, beta: np.ndarray) -> np.ndarray:
        """Return each cluster's share of the gradient, as clusters by coefficients."""
        return np.hstack([self.cluster_sums(self.weights * own) for own in self.residuals(beta)])

    def cluster_sums(self, factors: np.ndarray) -> np.ndarray:
        """Sum the rows of each cluster, each row times its factor."""
        return sparse.csr_array((factors, (self.clusters, np.arange(len(factors))))) @ self.X

    def variance_with_copies(self, beta: np.ndarray) -> np.ndarray:
        """Return the gradient's variance without clusters: m equal rows add m² times one row's, not m."""
        times = 1 if self.copies is None else 1 + self.copies
        return replace(self, weights=self.weights * times).information(beta)

    def inflate_for_copies(self, by_cluster: np.ndarray) -> np.ndarray:
        """Scale each cluster's scores so that their squares count the copies in other clusters too."""
        if self.copies is None or self.clusters is None:
            return by_cluster
        copies = np.bincount(self.clusters, self.weights * self.copies)
        return by_cluster * np.sqrt(1 + copies / np.bincount(self.clusters, self.weights))[:, None]

    def _gradient(self, residuals: np.ndarray) -> np.ndarray:
        return ((residuals * self.weights[..., None, :]) @ self.rows).reshape(*residuals.shape[:-2], -1)

    def _information(self, residuals: np.ndarray) -> Curvature:
        diagonal = variances(residuals) * self.weights[..., None, :]
        if self.n_classes == 2:
            return self.gram(diagonal[..., 0, :])
        stack = residuals.shape[:-2]
        rooted = (self.indicators - residuals) * np.sqrt(self.weights)[..., None, :]
        information = np.zeros((*stack, self.size, self.size))
        for rows in chunks(residuals.shape[-1], self.size):
            spread = (rooted[..., None, rows] * self.X.mT[..., None, :, rows]).reshape(*stack, self.size, -1)
            information -= spread @ spread.mT
        for at in range(self.n_classes - 1):
            block = slice(at * self.width, (at + 1) * self.width)
            information[..., block, block] = np.asarray(self.gram(diagonal[..., at, :]))
        return information
