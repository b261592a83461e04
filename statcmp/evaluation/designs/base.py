"""What every design has: stratified folds that keep clusters whole, and its intervals and tests."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, ClassVar, Protocol

import numpy as np

from statcmp.data.units import Units
from statcmp.errors import InputError
from statcmp.evaluation.engine.predictions import DEFAULT_THRESHOLD, Plan, Predictions
from statcmp.findings import Finding
from statcmp.models.folds import Fold
from statcmp.stats.metrics import METRICS, Metric
from statcmp.stats.results import Difference, Estimate

Pair = tuple[str, str]
MIN_UNITS_FOR_VERDICT = 6
Cite = Callable[..., str]  # from the keys of works to their numbers in a report
MAX_ATTEMPTS = 50
Sample = tuple[np.ndarray, Units]  # rows of the table, and their units


@dataclass(frozen=True)
class PairedTest:
    """A test of two models, as a report names it."""

    name: str  # in results.json
    title: str
    sources: tuple[str, ...] = ()
    note: str = ""  # under its table of verdicts
    false_winners: str = ""  # its highest false-positive rate in simulation, if that was too high


@dataclass(frozen=True)
class Scoring:
    """The settings by which predictions are scored: the bootstrap's seed, the threshold and the metrics."""

    seed: int = 0
    threshold: float = DEFAULT_THRESHOLD
    metrics: Mapping[str, Metric] = field(default_factory=lambda: METRICS)
    for_final_model: bool = False  # intervals are for the model fitted to this table, not for its method


class Evidence(Protocol):
    """The scores, intervals and paired tests that a design gives its models."""

    def test_for(self, metric: str) -> PairedTest:
        """Name the test by which two models are compared in this metric."""

    def by_fold(self, model: str, metric: str) -> np.ndarray:
        """Return the model's score in each fold; NaN where a fold cannot give it."""

    def estimate(self, model: str, metric: str) -> Estimate:
        """Return the model's overall score with its 95% interval."""

    def difference(self, model_a: str, model_b: str, metric: str) -> Difference:
        """Test the difference in score, a - b."""

    def deviations(self, pairs: Sequence[Pair], metric: str) -> np.ndarray | None:
        """Return draws of the pairs' errors (draws by pairs) for max-t, or None if the design has none."""


class RowEvidence(Evidence, Protocol):
    """Evidence that rests on predictions, not on scores alone."""

    @property
    def predictions(self) -> Predictions: ...

    def within(self, keep: np.ndarray) -> RowEvidence:
        """Restrict the evidence to some of the predictions, such as a subgroup's."""


@dataclass(frozen=True)
class Design(Plan):
    """A plan of folds, with the inference that fits it and the sentences that describe both."""

    name: ClassVar[str]  # in results.json
    unit: ClassVar[str] = "rows"  # what a larger study would need more of
    parts: ClassVar[str] = "folds"  # what it calls its test sets

    _: KW_ONLY
    too_few_units: bool = False
    findings: tuple[Finding, ...] = ()

    @property
    def gives_verdicts(self) -> bool:
        return not self.too_few_units

    @property
    def size(self) -> float:
        """The number of rows, sites or other `unit` that the verdicts rest on; NaN if it is not known."""
        return np.nan

    @property
    def phrase(self) -> str:
        """What the scores were measured on, as a phrase to follow "on"."""
        raise NotImplementedError

    def evidence(self, predictions: Predictions, scoring: Scoring) -> RowEvidence:
        """Return the intervals and tests that this design draws from the predictions of all its folds."""
        raise NotImplementedError

    def describe_splits(self, cite: Cite) -> Iterator[str]:
        """Yield the sentences of a methods paragraph on how the rows were split."""
        raise NotImplementedError

    def describe_variances(self, cite: Cite, predictions: Predictions) -> Iterator[str]:
        """Yield the sentences of a methods paragraph on where the intervals come from."""
        raise NotImplementedError

    def saved_columns(self) -> dict[str, np.ndarray]:
        """Return the further columns, with a value per fold, that saved predictions need to be retested."""
        return {}

    @property
    def is_k_fold(self) -> bool:
        """Whether its scores alone, without the rows behind them, allow the corrected t test."""
        return False

    def summary(self) -> dict[str, Any]:
        """Describe the design for results.json."""
        sizes = {"repeats": self.n_repeats, "folds": self.n_folds, "halvings": 0, "half_folds": 0}
        return {"design": self.name, **sizes, "description": self.phrase}


def assign_folds(units: Units, n_parts: int, y: np.ndarray, rng: np.random.Generator) -> np.ndarray | None:
    """Assign each row to a stratified part that keeps its cluster whole; None if a part lacks a class."""
    # Only clusters that mix three or more classes can leave a part without one.
    for _ in range(MAX_ATTEMPTS):
        parts = units.assign_folds(n_parts, rng)
        if has_every_class(parts, n_parts, y, units.has_class.shape[1]):
            return parts
    return None


def has_every_class(parts: np.ndarray, n_parts: int, y: np.ndarray, n_classes: int) -> bool:
    return bool(np.bincount(parts * n_classes + y, minlength=n_parts * n_classes).all())


def partition_samples(
    samples: Sequence[Sample], y: np.ndarray, most_folds: int, rng: np.random.Generator
) -> list[np.ndarray]:
    """Partition each sample into the same number of folds: the most at which all hold every class.

    Each partition gives the fold of each row of its sample. The list is empty if not even two folds are
    possible.
    """
    rarest = min(int(units.per_class.min()) for _, units in samples)
    for n_folds in range(min(most_folds, rarest), 1, -1):
        partitions = [assign_folds(units, n_folds, y[rows], rng) for rows, units in samples]
        if all(parts is not None for parts in partitions):
            return partitions  # type: ignore[return-value]
    return []


def folds_from_partitions(
    rows: Sequence[np.ndarray], partitions: Sequence[np.ndarray], rng: np.random.Generator
) -> list[Fold]:
    """Turn partitions of these sets of rows into folds, each part in turn being the test set."""
    splits = [
        (own[parts != part], own[parts == part])
        for own, parts in zip(rows, partitions, strict=True)
        for part in range(parts.max() + 1)
    ]
    return folds_with_seeds(splits, rng)


def folds_with_seeds(splits: Sequence[tuple[np.ndarray, np.ndarray]], rng: np.random.Generator) -> list[Fold]:
    """Turn (training, test) pairs into folds, each with a seed of its own."""
    seeds = rng.integers(2**31, size=len(splits)).tolist()
    return [Fold(train, test, seed) for (train, test), seed in zip(splits, seeds, strict=True)]


def distinct_partitions(partitions: Sequence[np.ndarray]) -> list[np.ndarray]:
    """Drop any partition that only renumbers an earlier one's parts, as happens with few units."""

    def in_order_of_appearance(parts: np.ndarray) -> bytes:
        first_rows = np.unique(parts, return_index=True)[1]
        return first_rows[parts.astype(np.intp)].tobytes()

    first: dict[bytes, np.ndarray] = {}
    for parts in partitions:
        first.setdefault(in_order_of_appearance(parts), parts)
    return list(first.values())


def cannot_split() -> InputError:
    return InputError(
        "Too few independent cases to put every class in both a training and a test set. "
        "Merge the rarest class into another with `positive`, or leave its rows out."
    )
