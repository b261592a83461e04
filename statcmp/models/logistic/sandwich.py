"""The cluster-robust covariance, corrected for few clusters, and its degrees of freedom.

All is done on coefficients whitened by the information. There cluster g holds a share Kg of the
information, with Σ Kg = I, and the fit shrinks the variance of the cluster's score ug by I − Kg. So the
covariance is Σ Ag ug ugᵀ Ag with Ag = (I − Kg)^−½: CR2, of Kauermann and Carroll (2001) and of Bell and
McCaffrey (2002). No matrix of rows by rows is formed, so clusters may be large.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from statcmp.models.logistic.likelihood import Likelihood, chunks, gram, probabilities, squared_lengths

ROUNDING = 1e-6
MAX_PAIRED = 600  # clusters times contrasts whose estimates' correlations are allowed for


@dataclass(frozen=True)
class _ClusterLeverages:
    """The eigenvalues and eigenvectors of Kg for some clusters of one size."""

    clusters: np.ndarray
    leverages: np.ndarray  # clusters by eigenvalues
    directions: np.ndarray  # clusters by eigenvalues by coefficients

    @property
    def inflations(self) -> np.ndarray:
        """The eigenvalues of Ag; zero in a direction that one cluster determines, and so fits exactly."""
        return np.where(self.leverages < 1 - ROUNDING, np.maximum(1 - self.leverages, ROUNDING) ** -0.5, 0)


@dataclass(frozen=True)
class Sandwich:
    """The CR2 covariance of the estimates `beta`, whose inverse information is `model_based`."""

    likelihood: Likelihood  # with clusters
    beta: np.ndarray
    model_based: np.ndarray

    def covariance(self) -> np.ndarray:
        scores = self.likelihood.cluster_scores(self.beta)
        scores = (scores - scores.mean(axis=0)) @ self._root  # penalised estimates leave a mean
        for batch in self._batches:
            along = np.einsum("gep,gp->ge", batch.directions, scores[batch.clusters])
            scores[batch.clusters] += np.einsum(
                "gep,ge->gp", batch.directions, along * (batch.inflations - 1)
            )
        influences = self.likelihood.inflate_for_copies(scores) @ self._root.T
        return influences.T @ influences

    def degrees_of_freedom(self, contrasts: np.ndarray) -> float:
        """Return the degrees of freedom of the Wishart matrix that best matches the contrasts' covariance.

        `contrasts` is coefficients by q. For one contrast the result is Satterthwaite's, and for more it is
        that of Tipton and Pustejovsky's (2015) approximate Hotelling test. With Pgh the model's covariance
        of two clusters' adjusted scores, scaled to Σ Pgg = I, it is q (q + 1) / Σ (tr Pgh² + (tr Pgh)²).
        """
        whitened, q = self._root.T @ contrasts, contrasts.shape[1]
        loadings = [(batch.directions @ whitened) * batch.inflations[..., None] for batch in self._batches]
        roots = [
            loading * np.sqrt(batch.leverages * (1 - batch.leverages))[..., None]
            for batch, loading in zip(self._batches, loadings, strict=True)
        ]
        values, vectors = np.linalg.eigh(sum(root.reshape(-1, q).T @ root.reshape(-1, q) for root in roots))
        if not values[0] > 1e-12 * values[-1]:
            return np.nan
        scaling = vectors / np.sqrt(values)
        spread, traces = 0.0, []
        for root in roots:
            scaled = root @ scaling
            own = scaled @ scaled.transpose(0, 2, 1)  # has the eigenvalues of Pgg
            traces.append(np.trace(own, axis1=1, axis2=2))
            spread += np.square(own).sum() + np.square(traces[-1]).sum()
        spread += self._spread_between([loading @ scaling for loading in loadings], traces)
        return q * (q + 1) / spread

    def _spread_between(self, loadings: list[np.ndarray], traces: list[np.ndarray]) -> float:
        """Sum the terms with g ≠ h. Among many clusters only those of the most influential ones matter."""
        q, influences = loadings[0].shape[-1], np.concatenate(traces)
        is_paired = np.zeros(len(influences), dtype=bool)
        is_paired[np.argsort(influences)[-max(MAX_PAIRED // q, 1) :]] = True
        marks = np.split(is_paired, np.cumsum([len(trace) for trace in traces])[:-1])
        pulls = np.concatenate(
            [
                (loading[marked] * batch.leverages[marked, :, None]).transpose(0, 2, 1)
                @ batch.directions[marked]
                for batch, loading, marked in zip(self._batches, loadings, marks, strict=True)
            ]
        )
        flat = pulls.reshape(len(pulls) * q, -1)
        pairs = (flat @ flat.T).reshape(len(pulls), q, len(pulls), q)
        terms = np.einsum("gsht,gths->gh", pairs, pairs) + np.einsum("gshs->gh", pairs) ** 2
        return float(terms.sum() - terms.trace())

    @cached_property
    def _root(self) -> np.ndarray:
        """A square root of the model-based covariance, which whitens the scores."""
        values, vectors = np.linalg.eigh(self.model_based)
        return vectors * np.sqrt(values.clip(min=0))

    @cached_property
    def _batches(self) -> list[_ClusterLeverages]:
        found = []
        for clusters, rows in _by_size(self.likelihood):
            roots = _information_roots(self.likelihood, self.beta, rows.ravel()) @ self._root
            stacked = roots.reshape(len(clusters), -1, len(self.beta))
            _, values, directions = np.linalg.svd(stacked, full_matrices=False)
            found.append(_ClusterLeverages(clusters, np.minimum(values**2, 1), directions))
        return found


def _information_roots(likelihood: Likelihood, beta: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Return a matrix R for which RᵀR is these rows' information. Each row's lines in it lie together."""
    X, weights, n_classes = likelihood.X[rows], likelihood.weights[rows], likelihood.n_classes
    shares = probabilities(X, beta, 0 if likelihood.offset is None else likelihood.offset[..., rows])
    if n_classes == 2:
        return X * np.sqrt(weights * shares.prod(axis=1))[:, None]
    residuals = np.eye(n_classes)[:, 1:] - shares[:, None, 1:]  # for each class that might occur
    residuals *= np.sqrt(weights[:, None] * shares)[..., None]
    return (residuals[..., None] * X[:, None, None]).reshape(-1, likelihood.size)


def _by_size(likelihood: Likelihood) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield batches of clusters of one size, each with its rows as clusters by rows."""
    assert likelihood.clusters is not None
    order, sizes = np.argsort(likelihood.clusters, kind="stable"), np.bincount(likelihood.clusters)
    starts = np.cumsum(sizes) - sizes
    for size in np.unique(sizes):
        alike = np.flatnonzero(sizes == size)
        for batch in chunks(len(alike), int(size) * likelihood.size):
            yield alike[batch], order[starts[alike[batch], None] + np.arange(size)]


def rests_on_one_cluster(likelihood: Likelihood) -> np.ndarray:
    """Mark the slopes that could not be estimated without some one cluster, and with them the constant.

    Such a cluster has a leverage of 1: its residuals cancel, and the sandwich sees no variance there.
    """
    X, weights, clusters = likelihood.X, likelihood.weights, likelihood.clusters
    marked = np.zeros(likelihood.width, dtype=bool)
    if clusters is not None:
        whitener = np.linalg.inv(np.linalg.cholesky(gram(X, weights))).T
        leverages = np.bincount(clusters, weights * squared_lengths(X, whitener))
        for cluster in np.flatnonzero(leverages > 1 - ROUNDING):
            rows = clusters == cluster
            whitened = X[rows] @ whitener * np.sqrt(weights[rows, None])
            _, roots, directions = np.linalg.svd(whitened, full_matrices=False)
            loadings = np.abs(whitener @ directions[roots**2 > 1 - ROUNDING].T)
            marked |= (loadings > ROUNDING * loadings.max(axis=0)).any(axis=1)
    marked[0] = marked.any()
    return np.tile(marked, likelihood.n_classes - 1)
