"""The scenarios: a population, two learners, and whether the two are equally good.

A null holds by symmetry: the same learner is shown two exchangeable sets of predictors. The one
exception is the pair whose learning curves cross.
"""

from dataclasses import dataclass

from statcmp.models.folds import FitsFolds
from statcmp.studies.validity.learners import Discriminant, Neighbours, Net
from statcmp.studies.validity.populations import Population

METRICS_STUDIED = ("auc", "accuracy", "brier")
# At this effect one predictor gives the AUC and accuracy expected of 30 of effect 0.3, after 180 rows.
TYING_EFFECT = 1.4656


@dataclass(frozen=True)
class Scenario:
    """A situation in which to measure the tests. A `costly` one gets half the tables."""

    name: str
    label: str
    population: Population
    learners: tuple[FitsFolds, FitsFolds]
    is_null: bool = True
    is_stable: bool = True
    costly: bool = False
    metrics: tuple[str, ...] = METRICS_STUDIED


def _effects(first: float, second: float | None = None, width: int = 5) -> tuple[float, ...]:
    return (first,) * width + (first if second is None else second,) * width


def _linear(width: int = 5) -> tuple[FitsFolds, FitsFolds]:
    return Discriminant(range(width)), Discriminant(range(width, 2 * width))


def _neighbours(k: int) -> tuple[FitsFolds, FitsFolds]:
    return Neighbours(range(5), k), Neighbours(range(5, 10), k)


def _nets(kind: str) -> tuple[FitsFolds, FitsFolds]:
    return Net(range(5), kind), Net(range(5, 10), kind)


_NULLS = (
    Scenario("small", "Linear, 60 rows", Population(60, _effects(0.6)), _linear()),
    Scenario("large", "Linear, 2,000 rows", Population(2000, _effects(0.6)), _linear()),
    Scenario("one_repeat", "Linear, 12,000 rows", Population(12_000, _effects(0.6)), _linear(), costly=True),
    Scenario("noise", "Pure noise, 200 rows", Population(200, _effects(0)), _linear(), is_stable=False),
    Scenario(
        "large_noise",
        "Pure noise, 6,000 rows",
        Population(6000, _effects(0)),
        _linear(),
        is_stable=False,
        costly=True,
    ),
    Scenario(
        "neighbour",
        "Nearest neighbour, 100 rows",
        Population(100, _effects(0.6)),
        _neighbours(1),
        is_stable=False,
    ),
    Scenario(
        "crossing",
        "Crossing learning curves, 200 rows",
        Population(200, (TYING_EFFECT,) + (0.3,) * 30),
        (Discriminant(range(1)), Discriminant(range(1, 31))),
        metrics=("auc", "accuracy"),
    ),
    Scenario(
        "near_identical",
        "Near-identical learners, 200 rows",
        Population(200, (0.2, 0.7, 0.7, 0.7, 0.7, 0.2)),
        (Discriminant(range(5)), Discriminant(range(1, 6))),
    ),
    Scenario("ceiling", "AUC near 1, 100 rows", Population(100, _effects(3, width=1)), _linear(1)),
    Scenario(
        "rare", "About 20 events in 300 rows", Population(300, (1.5, 1.5), (14 / 15, 1 / 15)), _linear(1)
    ),
    Scenario(
        "six_events",
        "6 events in 120 rows",
        Population(120, _effects(0.6), (0.95, 0.05), exact_shares=True),
        _linear(),
    ),
    Scenario(
        "patients",
        "30 patients of about 5 rows",
        Population(30, _effects(0.6), unit="patient", mean_rows_per_unit=5),
        _linear(),
    ),
    Scenario(
        "sites",
        "8 sites of about 40 rows",
        Population(8, (1, 1), unit="site", mean_rows_per_unit=40),
        _linear(1),
    ),
    Scenario(
        "copies",
        "80 rows and their copies, 3 neighbours",
        Population(80, _effects(0.6), unit="copy", mean_rows_per_unit=2),
        _neighbours(3),
        is_stable=False,
    ),
    Scenario(
        "three_classes",
        "Three classes, 150 rows",
        Population(150, _effects(0.9, width=4), (0.5, 0.3, 0.2)),
        _linear(4),
    ),
    Scenario(
        "dense",
        "Dense nets, 100 rows",
        Population(100, _effects(0.6)),
        _nets("dense"),
        is_stable=False,
        costly=True,
    ),
    Scenario(
        "vw",
        "Variable-weight nets, 100 rows",
        Population(100, _effects(0.6)),
        _nets("vw"),
        is_stable=False,
        costly=True,
    ),
)

# The weaker effects were set so that the corrected t has a power of roughly 80% on AUC.
_DIFFERENCES = (
    Scenario("power_100", "Linear, 100 rows", Population(100, _effects(0.7, 0.3)), _linear(), is_null=False),
    Scenario(
        "power_300", "Linear, 300 rows", Population(300, _effects(0.65, 0.42)), _linear(), is_null=False
    ),
    Scenario(
        "power_2000", "Linear, 2,000 rows", Population(2000, _effects(0.6, 0.51)), _linear(), is_null=False
    ),
    Scenario(
        "power_12000",
        "Linear, 12,000 rows",
        Population(12_000, _effects(0.6, 0.56)),
        _linear(),
        is_null=False,
        costly=True,
    ),
    Scenario(
        "power_neighbours",
        "3 neighbours, 100 rows",
        Population(100, _effects(0.8, 0.35)),
        _neighbours(3),
        is_null=False,
        is_stable=False,
    ),
    Scenario(
        "power_vb",
        "Variable-bias nets, 100 rows",
        Population(100, _effects(0.7, 0.3)),
        _nets("vb"),
        is_null=False,
        is_stable=False,
        costly=True,
    ),
)

SCENARIOS = {scenario.name: scenario for scenario in (*_NULLS, *_DIFFERENCES)}
