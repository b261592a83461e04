"""The paired and cluster bootstrap, for any metric of fitted models on one test set.

A resample is a count for each unit, and every metric is built from sums that are linear in those
counts. So the rows are ranked once, and a batch of resamples costs a few sparse matrix products.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from math import nan, sqrt
from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from statcmp.errors import InputError, unknown_name
from statcmp.stats.arrays import check_row_order
from statcmp.stats.bounded import on_logit_scale
from statcmp.stats.inputs import units_of
from statcmp.stats.metrics import (
    METRICS,
    ROW_LOSSES,
    checked_predictions,
    dense_ranks,
    event_classes,
    label_metrics,
    metric_names,
    predicted_classes,
    ratio,
    score_folds,
)
from statcmp.stats.results import Difference, Estimate

COUNTS_PER_BATCH = 4_000_000
# A resample can lack a class, or a predicted event. If more do, the rest are too select to stand for all.
MOST_UNDEFINED = 0.1


@dataclass(frozen=True)
class Bootstrap:
    """Models' scores on a test set and on shared resamples of it, each by model and then by metric."""

    scores: dict[str, dict[str, float]]
    replicates: dict[str, dict[str, np.ndarray]]
    n_units: int
    n_rarest: int  # units that hold the rarest class

    def estimate(self, model: str, metric: str, confidence_level: float = 0.95) -> Estimate:
        """One model's score with a t interval on the logit scale; NaN if the resamples do not vary."""
        error = self._standard_error(self._replicates(model, metric))
        score = Difference.from_t(self.scores[model][metric], error, self.n_rarest - 1)
        return on_logit_scale(score, METRICS[metric].range, confidence_level)

    def difference(self, model_a: str, model_b: str, metric: str) -> Difference:
        """A t test on the bootstrap standard error, with degrees of freedom set by the rarest class."""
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
        if self.n_rarest < 2 or np.isnan(replicates).mean() > MOST_UNDEFINED:
            return nan
        return float(np.nanstd(replicates, ddof=1)) * sqrt(self.n_units / (self.n_units - 1))


def bootstrap_scores(
    y: ArrayLike,
    probabilities_by_model: Mapping[str, ArrayLike],
    *,
    clusters: ArrayLike | None = None,
    threshold: float = 0.5,
    n_resamples: int = 2000,
    seed: int = 0,
    metrics: Iterable[str] | None = None,
) -> Bootstrap:
    """Score every model on the same resamples of rows, or of whole `clusters` (Efron 1979).

    `y`, the probabilities and `threshold` are as for `score_folds`. A model's replicates do not depend
    on which other models are given.

    >>> y = np.arange(200) % 2
    >>> risk = 0.3 * y + np.random.default_rng(0).uniform(0, 0.7, 200)
    >>> brier = bootstrap_scores(y, {"model": risk}).estimate("model", "brier")
    >>> brier.low < brier.estimate < brier.high
    True
    """
    if not isinstance(n_resamples, Integral) or n_resamples < 2 or not len(probabilities_by_model.keys()):
        raise InputError("The bootstrap needs at least one model, and a count of two or more resamples.")
    check_row_order(y, *(given for _, given in probabilities_by_model.items()), clusters)
    names = metric_names(metrics)
    checked = {model: checked_predictions(y, given) for model, given in probabilities_by_model.items()}
    y = next(iter(checked.values()))[0]
    units = units_of(clusters, len(y))
    scorers = {model: _Scorer(y, given, units, threshold, names) for model, (_, given) in checked.items()}
    n_units = int(units.max()) + 1
    batches = [
        {model: scorer(counts) for model, scorer in scorers.items()}
        for counts in _resamples(n_units, n_resamples, seed)
    ]
    scores, replicates = {}, {}
    for model, (_, given) in checked.items():
        observed = score_folds(y, given, np.zeros_like(y), threshold=threshold, metrics=names)
        scores[model] = {name: float(observed[name][0]) for name in names}
        replicates[model] = {
            name: np.concatenate([batch[model][name] for batch in batches]) for name in names
        }
    holders = np.bincount(np.unique(y * n_units + units) // n_units)
    return Bootstrap(scores, replicates, n_units, int(holders[holders > 0].min()))


def paired_bootstrap(
    y: ArrayLike,
    probabilities_a: ArrayLike,
    probabilities_b: ArrayLike,
    *,
    metric: str = "auc",
    clusters: ArrayLike | None = None,
    threshold: float = 0.5,
    n_resamples: int = 2000,
    seed: int = 0,
) -> Difference:
    """Test that two fitted models have the same `metric` on one test set, by the paired bootstrap.

    The difference is divided by its standard deviation over shared resamples, and referred to t with
    one degree of freedom fewer than the units in the rarest class.

    >>> y = np.arange(200) % 2
    >>> noise = np.random.default_rng(0).uniform(0, 0.7, 200)
    >>> paired_bootstrap(y, 0.3 * y + noise, noise, metric="brier").pvalue < 0.001
    True
    """
    return bootstrap_scores(
        y,
        {"a": probabilities_a, "b": probabilities_b},
        clusters=clusters,
        threshold=threshold,
        n_resamples=n_resamples,
        seed=seed,
        metrics=[metric],
    ).difference("a", "b", metric)


def _resamples(n_units: int, n_resamples: int, seed: int) -> Iterator[np.ndarray]:
    """Batches of how often each unit is drawn, units by resamples."""
    rng = np.random.default_rng(seed)
    batch = max(1, COUNTS_PER_BATCH // n_units)
    for start in range(0, n_resamples, batch):
        counts = np.empty((min(batch, n_resamples - start), n_units), dtype=np.uint8)
        for resample in counts:
            resample[:] = np.bincount(rng.integers(n_units, size=n_units, dtype=np.int32), minlength=n_units)
        yield np.ascontiguousarray(counts.T).astype(float)


class _Scorer:
    """One model's metrics as a function of the units' counts."""

    def __init__(
        self, y: np.ndarray, probabilities: np.ndarray, units: np.ndarray, threshold: float, names: list[str]
    ) -> None:
        self.n_classes = probabilities.shape[1]
        self.sizes = np.bincount(units).astype(float)
        self.losses = {
            name: np.bincount(units, loss(y, probabilities))
            for name, loss in ROW_LOSSES.items()
            if name in names
        }
        self.confusion = None
        if not all(METRICS[name].needs_probabilities for name in names):
            cells = y * self.n_classes + predicted_classes(probabilities, threshold)
            self.confusion = _tally(cells, self.n_classes**2, units, len(self.sizes)).tocsc()
        classes = event_classes(self.n_classes) if "auc" in names else ()
        self.rankings = [_ranking(y == c, probabilities[:, c], units) for c in classes]

    def __call__(self, counts: np.ndarray) -> dict[str, np.ndarray]:
        scores: dict[str, np.ndarray] = {}
        if self.losses:
            n_rows, *totals = np.stack([self.sizes, *self.losses.values()]) @ counts
            scores |= {name: total / n_rows for name, total in zip(self.losses, totals, strict=True)}
        if self.confusion is not None:
            matrices = (self.confusion @ counts).T.reshape(-1, self.n_classes, self.n_classes)
            scores |= label_metrics(matrices.sum(axis=2), matrices.sum(axis=1), matrices.diagonal(0, 1, 2))
        if self.rankings:
            scores["auc"] = np.mean([_aucs(counts, *ranking) for ranking in self.rankings], axis=0)
        return scores


def _tally(bins: np.ndarray, n_bins: int, units: np.ndarray, n_units: int) -> csr_array:
    """Bins by units: how many of the unit's rows fall in the bin."""
    return csr_array((np.ones(len(bins)), (bins, units)), shape=(n_bins, n_units))


def _ranking(event: np.ndarray, scores: np.ndarray, units: np.ndarray) -> tuple[csr_array, ...]:
    """Tallies of the events in each step of the ROC curve, and of the non-events under and tied with it."""
    rank = dense_ranks(scores)
    has_events, has_others = np.bincount(rank, event) > 0, np.bincount(rank, ~event) > 0
    # A step is a run of non-events and the run of events above it. A tie of both kinds stands alone.
    is_tie = has_events & has_others
    starts = is_tie[1:] | is_tie[:-1] | (has_events[:-1] & has_others[1:])
    step = np.concatenate([[0], np.cumsum(starts)])[rank]
    kinds = (event, ~event, ~event & is_tie[rank])
    return tuple(_tally(step[rows], step.max() + 1, units[rows], units.max() + 1) for rows in kinds)


def _aucs(counts: np.ndarray, events: csr_array, others: csr_array, tied: csr_array) -> np.ndarray:
    n_events, not_above = events @ counts, (others @ counts).cumsum(axis=0)
    in_order = np.einsum("sr,sr->r", n_events, not_above)
    if tied.nnz:
        in_order -= np.einsum("sr,sr->r", n_events, tied @ counts) / 2
    return ratio(in_order, n_events.sum(axis=0) * not_above[-1])
