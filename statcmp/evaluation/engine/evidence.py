"""Intervals and tests from stored predictions. Each design brings the kind that fits it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from statcmp.evaluation.engine.predictions import DEFAULT_THRESHOLD, Predictions
from statcmp.stats.metrics import METRICS, Metric
from statcmp.stats.results import Difference, Estimate

Pair = tuple[str, str]


@dataclass(frozen=True)
class PairedTest:
    """A test of two models, as a report names it."""

    name: str  # in results.json
    title: str
    sources: tuple[str, ...] = ()
    note: str = ""  # under its table of verdicts
    false_winners: str = ""  # the most that it named in the validity simulation, if that was too many


@dataclass(frozen=True)
class Scoring:
    """What evidence needs besides the predictions."""

    seed: int = 0
    threshold: float = DEFAULT_THRESHOLD
    metrics: Mapping[str, Metric] = field(default_factory=lambda: METRICS)
    of_final_model: bool = False  # intervals are for the model fitted to this table, not for its method


class Evidence(Protocol):
    def test_for(self, metric: str) -> PairedTest: ...

    def by_fold(self, model: str, metric: str) -> np.ndarray:
        """NaN where a fold cannot give the metric."""

    def estimate(self, model: str, metric: str) -> Estimate: ...

    def difference(self, model_a: str, model_b: str, metric: str) -> Difference: ...

    def deviations(self, pairs: Sequence[Pair], metric: str) -> np.ndarray | None:
        """Draws by pairs that show how the pairs' errors go together, if the design can tell."""


class RowEvidence(Evidence, Protocol):
    """Evidence that rests on predictions, not on scores alone."""

    @property
    def predictions(self) -> Predictions: ...

    def within(self, keep: np.ndarray) -> "RowEvidence":
        """The same for some of the predictions, such as a subgroup's."""
