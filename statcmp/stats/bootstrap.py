"""The paired and cluster bootstrap, for any metric of fitted models on one test set.

A resample is a count for each unit, and every metric is built from sums that are linear in those
counts. So the rows are ranked once, and a batch of resamples costs a few sparse matrix products.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from math import nan, sqrt
from numbers import Integral

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from statcmp import printout
from statcmp.errors import InputError, unknown_name
from statcmp.printout import Printable, Printout
from statcmp.stats.arrays import check_row_order, check_sums
from statcmp.stats.inputs import positive_weights, units_of
from statcmp.stats.metrics import Metric, Metrics, metrics_of
from statcmp.stats.results import Difference, Estimate, on_logit_scale, welch_df
from statcmp.stats.samples import Folds, Predicted, Samples, Tally, ratio
from statcmp.stats.scoring import checked_predictions, predicted_classes

COUNTS_PER_BATCH = 4_000_000
# A resample can lack a class, or a predicted event. If a larger share does, the rest are a biased sample.
MAX_UNDEFINED = 0.1
COPIES = 4  # for central differences: each class in turn has one copy more than this, and one fewer
INDEPENDENT_OF_PREVALENCE = ("auc", "balanced_accuracy")


@dataclass(frozen=True, repr=False)
class Bootstrap(Printable):
    """Models' scores on a test set and on shared resamples of it, as `bootstrap_scores` returns them.

    Parameters
    ----------
    scores : dict
        The scores on the test set itself, by model and then by metric.
    replicates : dict
        An array of the resamples' scores, by model and then by metric.
    n_units, n_rarest : int
        The number of independent units, and of those that hold the rarest class.
    metrics : mapping of str to Metric
        The metrics that were computed, by name.
    """

    scores: dict[str, dict[str, float]]
    replicates: dict[str, dict[str, np.ndarray]]
    n_units: int
    n_rarest: int
    metrics: Mapping[str, Metric]

    def estimate(self, model: str, metric: str, confidence_level: float = 0.95) -> Estimate:
        """Return one model's score, with a t interval on the logit scale.

        Parameters
        ----------
        model, metric : str
            The names of the model and of the metric.
        confidence_level : float, default 0.95
            The interval's coverage.

        Returns
        -------
        Estimate
            The score. Its interval is NaN if the resamples do not vary.
        """
        error = self._standard_error(self._replicates(model, metric))
        score = Difference.from_t(self.scores[model][metric], error, self.n_rarest - 1)
        return on_logit_scale(score, self.metrics[metric].range, confidence_level)

    def difference(self, model_a: str, model_b: str, metric: str) -> Difference:
        """Test the difference between two models' scores, by t on its bootstrap standard error.

        Parameters
        ----------
        model_a, model_b, metric : str
            The names of the two models and of the metric.

        Returns
        -------
        Difference
            The difference a - b, on one degree of freedom fewer than the units in the rarest class.
        """
        error = self._standard_error(self._replicates(model_a, metric) - self._replicates(model_b, metric))
        difference = self.scores[model_a][metric] - self.scores[model_b][metric]
        return Difference.from_t(difference, error, self.n_rarest - 1)

    def _replicates(self, model: str, metric: str) -> np.ndarray:
        if model not in self.replicates:
            raise unknown_name("model", model, self.replicates)
        if metric not in self.replicates[model]:
            raise unknown_name("metric", metric, self.replicates[model])
        return self.replicates[model][metric]

    def _standard_error(self, replicates: np.ndarray) -> float:
        if self.n_rarest < 2 or np.isnan(replicates).mean() > MAX_UNDEFINED:
            return nan
        return float(np.nanstd(replicates, ddof=1)) * sqrt(self.n_units / (self.n_units - 1))

    def _printout(self) -> Printout:
        estimates = {
            (m, metric): self.estimate(m, metric) for m, own in self.scores.items() for metric in own
        }
        rows = [(*key, x.estimate, printout.interval(x.low, x.high)) for key, x in estimates.items()]
        table = pd.DataFrame(rows, columns=["Model", "Metric", "Estimate", "95% CI"])
        return Printout(f"Bootstrap of {self.n_units:,} independent cases", table)


def bootstrap_scores(
    y: ArrayLike,
    probabilities_by_model: Mapping[str, ArrayLike],
    *,
    clusters: ArrayLike | None = None,
    weights: ArrayLike | None = None,
    threshold: float = 0.5,
    n_resamples: int = 2000,
    seed: int = 0,
    metrics: Metrics = None,
) -> Bootstrap:
    """Score every model on the same resamples of rows, or of whole clusters.

    Every unit is equally likely to be drawn, and its rows keep their weights. A model's replicates do not
    depend on which other models are given.

    Parameters
    ----------
    y : array_like of shape (n_rows,)
        The observed classes, numbered from 0. Of two classes, 1 is the event.
    probabilities_by_model : mapping of str to array_like
        Each model's probabilities, as for `score_folds`.
    clusters : array_like of shape (n_rows,), optional
        Each row's patient, or other independent unit.
    weights : array_like of shape (n_rows,), optional
        Positive sampling weights, whose scale does not matter.
    threshold : float, default 0.5
        With two classes, the probability from which a row is classed an event.
    n_resamples : int, default 2000
        The number of bootstrap resamples.
    seed : int, default 0
        The seed from which they are drawn.
    metrics : str or iterable of str or Metric, optional
        The metrics to compute; by default all of `METRICS`.

    Returns
    -------
    Bootstrap
        The scores and their replicates, with methods for intervals and tests.

    References
    ----------
    .. [1] Efron B. Bootstrap methods: another look at the jackknife. Ann Stat 1979;7:1–26.

    Examples
    --------
    >>> y = np.arange(200) % 2
    >>> risk = 0.3 * y + np.random.default_rng(0).uniform(0, 0.7, 200)
    >>> brier = bootstrap_scores(y, {"model": risk}).estimate("model", "brier")
    >>> brier.low < brier.estimate < brier.high
    True
    """
    if not isinstance(n_resamples, Integral) or n_resamples < 2 or not len(probabilities_by_model.keys()):
        raise InputError("The bootstrap needs at least one model, and a count of two or more resamples.")
    check_row_order(y, *(given for _, given in probabilities_by_model.items()), clusters, weights)
    chosen = metrics_of(metrics)
    checked = {model: checked_predictions(y, given) for model, given in probabilities_by_model.items()}
    n_rows, predicted = len(np.asarray(y)), {}
    # Not rescaled, since whole weights must reach a user's metric as repeated rows.
    weights = None if weights is None else positive_weights(weights, n_rows)
    for model, (classes, values) in checked.items():
        if any(metric.needs == "probabilities" for metric in chosen):
            check_sums(values)
        predicted[model] = Predicted(classes, values, predicted_classes(values, threshold), weights=weights)
    units = units_of(clusters, n_rows)
    return resample(predicted, dict.fromkeys(predicted, chosen), units, threshold, n_resamples, seed)


def resample(
    predicted: Mapping[str, Predicted],
    metrics: Mapping[str, Sequence[Metric]],
    units: np.ndarray,
    threshold: float,
    n_resamples: int,
    seed: int,
) -> Bootstrap:
    """Bootstrap predictions that are already checked, each model on its own list of metrics."""
    n_units, y = int(units.max()) + 1, next(iter(predicted.values())).y
    matrices: dict[Tally, csr_array] = {}

    def scores(model: str, samples: Samples) -> dict[str, np.ndarray]:
        return {metric.name: metric.compute(samples) for metric in metrics[model]}

    batches = [
        {
            model: scores(model, Resamples(own, threshold, units, counts, matrices))
            for model, own in predicted.items()
        }
        for counts in unit_counts(n_units, n_resamples, seed)
    ]
    observed = {
        model: {name: float(value[0]) for name, value in scores(model, Folds(own, threshold, 1)).items()}
        for model, own in predicted.items()
    }
    replicates = {
        model: {name: np.concatenate([batch[model][name] for batch in batches]) for name in own}
        for model, own in observed.items()
    }
    holders = np.bincount(np.unique(y * n_units + units) // n_units)
    by_name = {metric.name: metric for own in metrics.values() for metric in own}
    return Bootstrap(observed, replicates, n_units, int(holders[holders > 0].min()), by_name)


def paired_bootstrap(
    y: ArrayLike,
    probabilities_a: ArrayLike,
    probabilities_b: ArrayLike,
    *,
    metric: str | Metric = "auc",
    clusters: ArrayLike | None = None,
    weights: ArrayLike | None = None,
    threshold: float = 0.5,
    n_resamples: int = 2000,
    seed: int = 0,
) -> Difference:
    """Test whether two fitted models score the same on one test set, by the paired bootstrap.

    The difference is divided by its standard deviation over shared resamples, and referred to t with
    one degree of freedom fewer than the units in the rarest class.

    Parameters
    ----------
    y : array_like of shape (n_rows,)
        The observed classes, numbered from 0. Of two classes, 1 is the event.
    probabilities_a, probabilities_b : array_like
        Each model's probabilities, as for `score_folds`.
    metric : str or Metric, default "auc"
        The metric to compare.
    clusters : array_like of shape (n_rows,), optional
        Each row's patient, or other independent unit.
    weights : array_like of shape (n_rows,), optional
        Positive sampling weights, whose scale does not matter.
    threshold : float, default 0.5
        With two classes, the probability from which a row is classed an event.
    n_resamples : int, default 2000
        The number of bootstrap resamples.
    seed : int, default 0
        The seed from which they are drawn.

    Returns
    -------
    Difference
        The difference a - b, with its test and interval.

    References
    ----------
    .. [1] Efron B. Bootstrap methods: another look at the jackknife. Ann Stat 1979;7:1–26.

    Examples
    --------
    >>> y = np.arange(200) % 2
    >>> noise = np.random.default_rng(0).uniform(0, 0.7, 200)
    >>> paired_bootstrap(y, 0.3 * y + noise, noise, metric="brier").pvalue < 0.001
    True
    """
    return bootstrap_scores(
        y,
        {"a": probabilities_a, "b": probabilities_b},
        clusters=clusters,
        weights=weights,
        threshold=threshold,
        n_resamples=n_resamples,
        seed=seed,
        metrics=[metric],
    ).difference("a", "b", metrics_of([metric])[0].name)


def unit_counts(n_units: int, n_resamples: int, seed: int) -> Iterator[np.ndarray]:
    """Yield how often each unit is drawn, in batches of shape (units, resamples)."""
    rng = np.random.default_rng(seed)
    batch = max(1, COUNTS_PER_BATCH // n_units)
    for start in range(0, n_resamples, batch):
        counts = np.empty((min(batch, n_resamples - start), n_units), dtype=np.uint8)
        for resample in counts:
            resample[:] = np.bincount(rng.integers(n_units, size=n_units, dtype=np.int32), minlength=n_units)
        yield np.ascontiguousarray(counts.T).astype(float)


class Resamples(Samples):
    """Samples in which each unit occurs a given number of times: `counts` is units by samples.

    `matrices` keeps each tally's matrix of bins by units, from one batch of samples to the next.
    """

    def __init__(
        self,
        predicted: Predicted,
        threshold: float,
        units: np.ndarray,
        counts: np.ndarray,
        matrices: dict[Tally, csr_array],
    ) -> None:
        super().__init__(predicted, threshold)
        self.units, self.counts, self.matrices = units, counts, matrices

    def _add_up(self, tally: Tally) -> np.ndarray:
        if tally not in self.matrices:
            amounts = self.predicted.weighted(tally.amounts).astype(float)
            rows = np.flatnonzero(amounts)
            cells = (tally.bins[rows], self.units[rows])
            self.matrices[tally] = csr_array((amounts[rows], cells), (tally.n_bins, len(self.counts)))
        return (self.matrices[tally] @ self.counts).T

    def each(self) -> Iterator[Predicted]:
        rows = np.arange(len(self.units))
        for counts in self.counts.T:
            yield self.predicted.take(rows.repeat(counts[self.units].astype(np.intp)))


def variance_from_class_shares(
    metric: Metric, predicted: Predicted, threshold: float, units_per_class: np.ndarray
) -> float:
    """Return the variance that sampling the classes' shares adds to a score, which stratified folds hide.

    It is the delta method's, with each class's number of independent units taken as a Poisson count.
    """
    if metric.name in INDEPENDENT_OF_PREVALENCE:
        return 0.0
    gradient = _gradient(metric, predicted, threshold, predicted.y, len(units_per_class))
    return float(np.sum(gradient**2 / np.maximum(units_per_class, 1)))


def multinomial_variance(
    metric: Metric, predicted: Predicted, threshold: float, units: np.ndarray | None
) -> float:
    """Return the delta method's variance for a fixed model's score of predicted classes."""
    kinds, cells = np.unique(predicted.y * predicted.n_classes + predicted.labels, return_inverse=True)
    weights = predicted.weighted(np.ones(len(cells)))
    shares = ratio(weights, np.bincount(cells, weights)[cells])
    influence = np.nan_to_num(_gradient(metric, predicted, threshold, cells, len(kinds))[cells] * shares)
    return float(np.sum((influence if units is None else np.bincount(units, influence)) ** 2))


def _gradient(
    metric: Metric, predicted: Predicted, threshold: float, cells: np.ndarray, n_cells: int
) -> np.ndarray:
    """Return the score's derivative by the log of each cell's size."""
    counts = COPIES + np.hstack([np.eye(n_cells), -np.eye(n_cells)])
    more, fewer = metric.compute(Resamples(predicted, threshold, cells, counts, {})).reshape(2, -1)
    return np.nan_to_num(more - fewer) * COPIES / 2


def class_df(units_per_class: np.ndarray) -> float:
    """Return Welch's degrees of freedom for a contrast of the classes, which a rare class dominates."""
    counts = np.maximum(units_per_class, 2)
    return welch_df(1 / counts, counts - 1)
