"""The scenarios: a population, learners, and whether those are equally good.

A null holds by symmetry: the same learner is shown two exchangeable sets of predictors. The one
exception is the pair whose learning curves cross.
"""

from statcmp.models.folds import FitsFolds
from statcmp.studies.validity.further_scenarios import FURTHER
from statcmp.studies.validity.learners import Discriminant, Neighbours, Net
from statcmp.studies.validity.populations import Population
from statcmp.studies.validity.scenario import Scenario, effects, linear

# At this effect one predictor gives the AUC and accuracy expected of 30 of effect 0.3, after 180 rows.
TYING_EFFECT = 1.4656


def _neighbours(k: int) -> tuple[FitsFolds, FitsFolds]:
    return Neighbours(range(5), k), Neighbours(range(5, 10), k)


def _nets(kind: str) -> tuple[FitsFolds, FitsFolds]:
    return Net(range(5), kind), Net(range(5, 10), kind)


_NULLS = (
    Scenario("small", "Linear, 60 rows", Population(60, effects(0.6)), linear()),
    Scenario("large", "Linear, 2,000 rows", Population(2000, effects(0.6)), linear()),
    Scenario("one_repeat", "Linear, 12,000 rows", Population(12_000, effects(0.6)), linear(), cost=2),
    Scenario("noise", "Pure noise, 200 rows", Population(200, effects(0)), linear(), is_stable=False),
    Scenario(
        "large_noise",
        "Pure noise, 6,000 rows",
        Population(6000, effects(0)),
        linear(),
        is_stable=False,
        cost=2,
    ),
    Scenario(
        "neighbour",
        "Nearest neighbour, 100 rows",
        Population(100, effects(0.6)),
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
    Scenario("ceiling", "AUC near 1, 100 rows", Population(100, effects(3, width=1)), linear(1)),
    Scenario(
        "rare", "About 20 events in 300 rows", Population(300, (1.5, 1.5), (14 / 15, 1 / 15)), linear(1)
    ),
    Scenario(
        "six_events",
        "6 events in 120 rows",
        Population(120, effects(0.6), (0.95, 0.05), exact_shares=True),
        linear(),
    ),
    Scenario(
        "patients",
        "30 patients of about 5 rows",
        Population(30, effects(0.6), unit="patient", mean_rows_per_unit=5),
        linear(),
    ),
    Scenario(
        "sites",
        "8 sites of about 40 rows",
        Population(8, (1, 1), unit="site", mean_rows_per_unit=40),
        linear(1),
    ),
    Scenario(
        "copies",
        "80 rows and their copies, 3 neighbours",
        Population(80, effects(0.6), unit="copy", mean_rows_per_unit=2),
        _neighbours(3),
        is_stable=False,
    ),
    Scenario(
        "three_classes",
        "Three classes, 150 rows",
        Population(150, effects(0.9, width=4), (0.5, 0.3, 0.2)),
        linear(4),
    ),
    Scenario(
        "dense",
        "Dense nets, 100 rows",
        Population(100, effects(0.6)),
        _nets("dense"),
        is_stable=False,
        cost=2,
    ),
    Scenario(
        "vw",
        "Variable-weight nets, 100 rows",
        Population(100, effects(0.6)),
        _nets("vw"),
        is_stable=False,
        cost=2,
    ),
)

# The weaker effects were set so that the corrected t has a power of roughly 80% on AUC.
_DIFFERENCES = (
    Scenario("power_100", "Linear, 100 rows", Population(100, effects(0.7, 0.3)), linear(), is_null=False),
    Scenario("power_300", "Linear, 300 rows", Population(300, effects(0.65, 0.42)), linear(), is_null=False),
    Scenario(
        "power_2000", "Linear, 2,000 rows", Population(2000, effects(0.6, 0.51)), linear(), is_null=False
    ),
    Scenario(
        "power_12000",
        "Linear, 12,000 rows",
        Population(12_000, effects(0.6, 0.56)),
        linear(),
        is_null=False,
        cost=2,
    ),
    Scenario(
        "power_neighbours",
        "3 neighbours, 100 rows",
        Population(100, effects(0.8, 0.35)),
        _neighbours(3),
        is_null=False,
        is_stable=False,
    ),
    Scenario(
        "power_vb",
        "Variable-bias nets, 100 rows",
        Population(100, effects(0.7, 0.3)),
        _nets("vb"),
        is_null=False,
        is_stable=False,
        cost=2,
    ),
)


SCENARIOS = {scenario.name: scenario for scenario in (*_NULLS, *_DIFFERENCES, *FURTHER)}
