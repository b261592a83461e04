"""What a scenario is."""

from dataclasses import dataclass, field

from statcmp.models.folds import FitsFolds
from statcmp.studies.validity.designs import ByTest, Splitting
from statcmp.studies.validity.learners import Discriminant
from statcmp.studies.validity.populations import Population
from statcmp.studies.validity.real_tables import RealTable

METRICS_STUDIED = ("auc", "accuracy", "brier")


@dataclass(frozen=True)
class Scenario:
    """A situation in which to measure the tests."""

    name: str
    label: str
    population: Population | RealTable
    learners: tuple[FitsFolds, ...]
    is_null: bool = True  # the learners are equally good
    is_stable: bool = True
    cost: int = 1  # the number of tables is divided by this
    metrics: tuple[str, ...] = METRICS_STUDIED
    splitting: Splitting = field(default_factory=ByTest)
    has_rivals: bool = True  # the published tests are measured beside the default


def effects(first: float, second: float | None = None, width: int = 5) -> tuple[float, ...]:
    """For two sets of `width` predictors, which by default are equally strong."""
    return (first,) * width + (first if second is None else second,) * width


def linear(width: int = 5) -> tuple[FitsFolds, FitsFolds]:
    """A learner for each of those two sets."""
    return Discriminant(range(width)), Discriminant(range(width, 2 * width))
