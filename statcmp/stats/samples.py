"""One model's predictions, tallied within many samples at once: folds, or bootstrap resamples.

A metric is written once, from these tallies, and serves both.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np

TIE_TOLERANCE = 1e-12  # relative to the distance from 0 or 1, so that extreme risks keep their order


def dense_ranks(scores: np.ndarray, folds: np.ndarray | None = None) -> np.ndarray:
    """Rank scores among the distinct scores, from 0. With `folds`, each fold follows the one before.

    Scores that differ by rounding alone are tied. A matrix product gives identical rows results that differ
    in their last bits, depending on their position; in a table sorted by outcome, ranking those would turn
    ties into a spurious AUC.
    """
    order = np.argsort(scores)
    if folds is not None:
        # NumPy sorts small integers by radix, which is several times faster than lexsort.
        order = order[np.argsort(folds.astype(np.min_scalar_type(folds.max()))[order], kind="stable")]
    below, above = scores[order[:-1]], scores[order[1:]]
    rises = above > below + TIE_TOLERANCE * np.minimum(np.abs(below), np.abs(1 - below)).clip(max=1)
    if folds is not None:
        rises |= np.diff(folds[order]) != 0
    ranks = np.empty(len(scores), np.intp)
    ranks[order] = np.append(0, np.cumsum(rises))
    return ranks


@dataclass(frozen=True)
class Ranking:
    """The total weight of the events, and of the other rows, at each distinct score, lowest first."""

    ranks: np.ndarray  # of each row
    events: np.ndarray
    others: np.ndarray

    @classmethod
    def from_scores(cls, is_event: np.ndarray, scores: np.ndarray, weights: np.ndarray | None = None) -> Self:
        ranks, is_event = dense_ranks(scores), is_event.astype(bool)
        amounts = 1.0 if weights is None else weights
        return cls(ranks, np.bincount(ranks, is_event * amounts), np.bincount(ranks, ~is_event * amounts))

    def placements(self, is_event: np.ndarray) -> np.ndarray:
        """Return the share of the other class that each row is in order with, ties counting half."""
        others_below = (np.cumsum(self.others) - self.others / 2) / self.others.sum()
        events_below = (np.cumsum(self.events) - self.events / 2) / self.events.sum()
        return np.where(is_event, others_below[self.ranks], 1 - events_below[self.ranks])

    def sensitivity_at(self, false_positive_rates: np.ndarray) -> np.ndarray:
        """Evaluate the ROC curve at these false positive rates."""
        events, others = self._from_the_top()
        return np.interp(false_positive_rates, others / others[-1], events / events[-1])

    def precision_at(self, recalls: np.ndarray) -> np.ndarray:
        """Return the precision at the highest threshold that reaches each recall."""
        events, others = self._from_the_top()
        reached = np.searchsorted(events, np.maximum(recalls * events[-1] - 1e-9, 1e-9))
        return events[reached] / (events + others)[reached]

    def gain_at(self, shares: np.ndarray) -> np.ndarray:
        """Return the share of events among each top share of the rows. Tied rows count in part."""
        events, others = self._from_the_top()
        return np.interp(shares, (events + others) / (events + others)[-1], events / events[-1])

    def _from_the_top(self) -> tuple[np.ndarray, np.ndarray]:
        """Total the events and the others at or above each threshold, from one that no row reaches."""
        return np.append(0, self.events[::-1].cumsum()), np.append(0, self.others[::-1].cumsum())


@dataclass(frozen=True, eq=False)
class Tally:
    """A sum to be taken in every sample: each row adds its amount, times its weight, to its bin."""

    bins: np.ndarray
    n_bins: int
    amounts: np.ndarray | float = 1.0


@dataclass(frozen=True, eq=False)
class Predicted:
    """Rows with their observed class, counted from 0, and what one model said of them."""

    y: np.ndarray
    values: np.ndarray  # rows by classes: probabilities, or else whatever ranks the rows
    labels: np.ndarray
    has_probabilities: bool = True
    decisions: np.ndarray | None = None  # as scikit-learn's `decision_function` gives them
    folds: np.ndarray | None = None  # rows are ranked within these
    weights: np.ndarray | None = None  # of the rows; None if all are 1
    _tallies: dict = field(default_factory=dict, init=False, repr=False)

    @property
    def n_classes(self) -> int:
        return self.values.shape[1]

    def take(self, rows: np.ndarray) -> Predicted:
        """Select rows. Whole weights become repeated rows, which suits a metric without `sample_weight`."""
        weights = None
        if self.weights is not None and self._has_whole_weights:
            rows = rows.repeat(self.weights[rows].astype(np.intp))
        elif self.weights is not None:
            rows = rows[self.weights[rows] > 0]
            weights = self.weights[rows]
        decisions = None if self.decisions is None else self.decisions[rows]
        y, values, labels = self.y[rows], self.values[rows], self.labels[rows]
        return Predicted(y, values, labels, self.has_probabilities, decisions, weights=weights)

    @cached_property
    def _has_whole_weights(self) -> bool:
        return self.weights is None or not (self.weights % 1).any()

    def weighted(self, amounts: np.ndarray | float) -> np.ndarray:
        """Multiply an amount for each row by that row's weight."""
        return np.broadcast_to(amounts if self.weights is None else amounts * self.weights, self.y.shape)

    @cached_property
    def margins(self) -> tuple[Tally, ...]:
        """The tallies, by class, of the rows that are observed in it, predicted to be in it, and both."""
        k = self.n_classes
        return Tally(self.y, k), Tally(self.labels, k), Tally(self.y, k, self.labels == self.y)

    def losses(self, loss: Callable[[np.ndarray, np.ndarray], np.ndarray]) -> Tally:
        """Return the tally of a loss, which is a function of the outcomes and the probabilities."""
        if loss not in self._tallies:
            self._tallies[loss] = Tally(np.zeros_like(self.y), 1, loss(self.y, self.values))
        return self._tallies[loss]

    def steps(self, event: int) -> tuple[Tally, ...]:
        """Return the tallies for the steps of the ROC curve of class `event`, lowest score first.

        There is a bin for each score that an event has. The three tallies hold the events at that score, the
        other rows above the previous bin's score and up to this one, and the other rows tied with it.
        """
        if event not in self._tallies:
            is_event, ranks = self.y == event, dense_ranks(self.values[:, event], self.folds)
            has_event = np.bincount(ranks, is_event) > 0
            step: np.ndarray = (np.cumsum(has_event) - has_event)[ranks]
            if self.folds is not None:
                first = np.full(self.folds.max() + 1, step.max())
                np.minimum.at(first, self.folds, step)
                step -= first[self.folds]
            kinds = (is_event, ~is_event, ~is_event & has_event[ranks])
            self._tallies[event] = tuple(Tally(step, step.max() + 1, kind) for kind in kinds)
        return self._tallies[event]


class Samples:
    """Several samples of one model's predictions. Every result has a row for each sample."""

    def __init__(self, predicted: Predicted, threshold: float) -> None:
        self.predicted, self.threshold = predicted, threshold
        self._totals: dict[Tally, np.ndarray] = {}

    def _add_up(self, tally: Tally) -> np.ndarray:
        """Sum a tally within each sample, into an array of samples by bins."""
        raise NotImplementedError

    def each(self) -> Iterator[Predicted]:
        """Yield the samples one by one, for a metric that cannot be had from tallies."""
        raise NotImplementedError

    def total(self, tally: Tally) -> np.ndarray:
        if tally not in self._totals:
            self._totals[tally] = self._add_up(tally)
        return self._totals[tally]

    @property
    def events(self) -> range:
        """The classes that are each set against the rest."""
        return range(1, 2) if self.predicted.n_classes == 2 else range(self.predicted.n_classes)

    @property
    def margins(self) -> tuple[np.ndarray, ...]:
        """The weight of the rows observed in each class, predicted to be in it, and both."""
        return tuple(map(self.total, self.predicted.margins))

    @cached_property
    def size(self) -> np.ndarray:
        return self.total(self.predicted.margins[0]).sum(axis=1)

    def mean(self, loss: Callable[[np.ndarray, np.ndarray], np.ndarray]) -> np.ndarray:
        return ratio(self.total(self.predicted.losses(loss))[:, 0], self.size)

    def steps(self, event: int) -> tuple[np.ndarray, ...]:
        """Total the events at each score that an event has, the others at or below it, and those at it."""
        events, others, tied = map(self._add_up, self.predicted.steps(event))
        return events, others.cumsum(axis=1), tied


class Folds(Samples):
    """The samples that `predicted.folds` marks, in which each row occurs `counts` times."""

    def __init__(
        self, predicted: Predicted, threshold: float, n_folds: int, counts: np.ndarray | int = 1
    ) -> None:
        super().__init__(predicted, threshold)
        self.folds = np.zeros_like(predicted.y) if predicted.folds is None else predicted.folds
        self.n_folds, self.counts = n_folds, np.broadcast_to(counts, self.folds.shape)
        self._weights = predicted.weighted(1.0 * counts)

    def _add_up(self, tally: Tally) -> np.ndarray:
        cells, size = self.folds * tally.n_bins + tally.bins, self.n_folds * tally.n_bins
        return np.bincount(cells, self._weights * tally.amounts, size).reshape(self.n_folds, -1)

    def each(self) -> Iterator[Predicted]:
        rows = np.argsort(self.folds, kind="stable")
        ends = np.bincount(self.folds, minlength=self.n_folds).cumsum()
        for in_fold in np.split(rows, ends[:-1]):
            yield self.predicted.take(in_fold.repeat(self.counts[in_fold]))


def ratio(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    """Divide, giving NaN where the denominator is not positive."""
    return numerator / np.where(denominator > 0, denominator, np.nan)


def mean_of_known(values: np.ndarray) -> np.ndarray:
    """Average each row over the cells that are not NaN."""
    return ratio(np.nansum(values, axis=-1), np.sum(~np.isnan(values), axis=-1))
