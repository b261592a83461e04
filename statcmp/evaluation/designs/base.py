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
DEALS_TRIED = 50
Sample = tuple[np.ndarray, Units]  # rows of the table, and their units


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


@dataclass(frozen=True)
class Design(Plan):
    """A plan, with the inference that fits it and the words for both."""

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
        """How many of `unit` the verdicts rest on; NaN if that is not known."""
        return np.nan

    @property
    def phrase(self) -> str:
        """What the scores were measured on, to follow "on"."""
        raise NotImplementedError

    def evidence(self, predictions: Predictions, scoring: Scoring) -> RowEvidence:
        """Return the intervals and tests that this design draws from the predictions of all its folds."""
        raise NotImplementedError

    def describe_splits(self, cite: Cite) -> Iterator[str]:
        """Sentences for a methods paragraph."""
        raise NotImplementedError

    def describe_variances(self, cite: Cite, predictions: Predictions) -> Iterator[str]:
        """Sentences on where the intervals come from."""
        raise NotImplementedError

    def saved_columns(self) -> dict[str, np.ndarray]:
        """A value for each fold: what a table of predictions must hold besides, to be judged again."""
        return {}

    @property
    def is_k_fold(self) -> bool:
        """Whether its scores alone, without the rows behind them, allow the corrected t test."""
        return False

    def summary(self) -> dict[str, Any]:
        """For results.json."""
        sizes = {"repeats": self.n_repeats, "folds": self.n_folds, "halvings": 0, "half_folds": 0}
        return {"design": self.name, **sizes, "description": self.phrase}


def assign_folds(units: Units, n_parts: int, y: np.ndarray, rng: np.random.Generator) -> np.ndarray | None:
    """Each row's part; None if some part would lack a class."""
    # Only clusters that mix three or more classes can make a deal miss one.
    for _ in range(DEALS_TRIED):
        parts = units.assign_folds(n_parts, rng)
        if has_every_class(parts, n_parts, y, units.has_class.shape[1]):
            return parts
    return None


def has_every_class(parts: np.ndarray, n_parts: int, y: np.ndarray, n_classes: int) -> bool:
    return bool(np.bincount(parts * n_classes + y, minlength=n_parts * n_classes).all())


def deal_samples(
    samples: Sequence[Sample], y: np.ndarray, most_folds: int, rng: np.random.Generator
) -> list[np.ndarray]:
    """A deal of each sample, all into the most parts that each of them allows."""
    rarest = min(int(units.per_class.min()) for _, units in samples)
    for n_folds in range(min(most_folds, rarest), 1, -1):
        deals = [assign_folds(units, n_folds, y[rows], rng) for rows, units in samples]
        if all(parts is not None for parts in deals):
            return deals  # type: ignore[return-value]
    return []


def folds_of(rows: Sequence[np.ndarray], deals: Sequence[np.ndarray], rng: np.random.Generator) -> list[Fold]:
    splits = [
        (own[parts != part], own[parts == part])
        for own, parts in zip(rows, deals, strict=True)
        for part in range(parts.max() + 1)
    ]
    return seeded(splits, rng)


def seeded(splits: Sequence[tuple[np.ndarray, np.ndarray]], rng: np.random.Generator) -> list[Fold]:
    seeds = rng.integers(2**31, size=len(splits)).tolist()
    return [Fold(train, test, seed) for (train, test), seed in zip(splits, seeds, strict=True)]


def distinct_deals(deals: Sequence[np.ndarray]) -> list[np.ndarray]:
    """Few units can be dealt in few ways, and a deal that only renumbers its parts tells nothing new."""

    def in_order_of_appearance(parts: np.ndarray) -> bytes:
        first_rows = np.unique(parts, return_index=True)[1]
        return first_rows[parts.astype(np.intp)].tobytes()

    first: dict[bytes, np.ndarray] = {}
    for parts in deals:
        first.setdefault(in_order_of_appearance(parts), parts)
    return list(first.values())


def cannot_split() -> InputError:
    return InputError(
        "Too few independent cases to put every class in both a training and a test set. "
        "Merge the rarest class into another with `positive`, or leave its rows out."
    )
