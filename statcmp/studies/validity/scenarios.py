"""The scenarios: a population, learners, and whether those are equally good.

A null holds by symmetry: the same learner is shown two exchangeable sets of predictors. The
exceptions are the pair whose learning curves cross, and an existing model that ties with a learner.
"""

from typing import Any

from statcmp.models.folds import FitsFolds
from statcmp.studies.validity.learners import Discriminant, Existing, NamedLearner, Neighbours, Net
from statcmp.studies.validity.scenario import (
    METRICS_STUDIED,
    ByTest,
    ByTime,
    Population,
    RealTable,
    Scenario,
    Shuffled,
    SplitBySite,
    Splitting,
    effects,
    linear,
)

# At this effect one predictor gives the AUC and accuracy expected of 30 of effect 0.3, after 180 rows.
TYING_EFFECT = 1.4656


def _own_test_only(
    name: str,
    label: str,
    population: Population | RealTable,
    learners: Any,
    splitting: Splitting,
    **more: Any,
) -> Scenario:
    """Make a scenario in which only the design's own test is measured."""
    more = {"metrics": (*METRICS_STUDIED, "log_loss")} | more
    return Scenario(name, label, population, learners, splitting=splitting, has_baseline_tests=False, **more)


def _sites(n_sites: int, rows: int, effect: float, **more: Any) -> Population:
    return Population(n_sites, (effect,) * 2, unit="site", mean_rows_per_unit=rows, **more)


def _seven_learners(width: int, step: int) -> tuple[FitsFolds, ...]:
    """Make seven learners whose predictors start `step` apart, and overlap if that is less than `width`."""
    return tuple(Discriminant(range(at * step, at * step + width)) for at in range(7))


_LINEAR, _NOISE = Population(200, effects(0.6)), Population(200, effects(0))

_RARE = (0.9, 0.1)

_LABEL_METRICS = ("f1", "ppv", "mcc", "net_benefit", "average_precision")

_DESIGNS = (
    _own_test_only(
        "label_metrics",
        "Linear, 300 rows, 20% events",
        Population(300, effects(0.6), (0.8, 0.2)),
        linear(),
        ByTest(),
        metrics=_LABEL_METRICS,
    ),
    _own_test_only(
        "log_loss", "Pure noise, 200 rows", _NOISE, linear(), ByTest(), metrics=("log_loss",), cost=2
    ),
    _own_test_only("two_folds", "folds=2, repeats=1; linear", _LINEAR, linear(), ByTest(folds=2, repeats=1)),
    _own_test_only(
        "two_folds_noise", "folds=2, repeats=10; noise", _NOISE, linear(), ByTest(folds=2, repeats=10)
    ),
    _own_test_only(
        "five_folds_noise", "folds=5, repeats=1; noise", _NOISE, linear(), ByTest(folds=5, repeats=1)
    ),
    _own_test_only("shuffled", "cv: 3 shuffled splits; linear", _LINEAR, linear(), Shuffled(3, 0.2)),
    _own_test_only("shuffled_noise", "cv: 30 shuffled splits; noise", _NOISE, linear(), Shuffled(30, 0.3)),
    _own_test_only(
        "sites_as_folds", "cv: a column of 5 sites", _sites(5, 60, 1), linear(1), SplitBySite(as_folds=True)
    ),
    _own_test_only("four_sites", "site: 4 of 100 rows", _sites(4, 100, 1), linear(1), SplitBySite(), cost=2),
    _own_test_only(
        "unequal_sites",
        "site: 8 of unequal size",
        _sites(8, 60, 1, size_spread=1),
        linear(1),
        SplitBySite(),
        cost=2,
    ),
    _own_test_only(
        "noisy_sites", "site: 8, effects of either sign", _sites(8, 60, 0), linear(1), SplitBySite(), cost=2
    ),
    _own_test_only(
        "many_noisy_sites",
        "site: 20, effects of either sign",
        _sites(20, 40, 0),
        linear(1),
        SplitBySite(),
        cost=2,
    ),
    _own_test_only(
        "small_sites",
        "site: 20 of 30 rows, 10% events",
        _sites(20, 30, 1, shares=_RARE),
        linear(1),
        SplitBySite(),
        cost=2,
    ),
    _own_test_only(
        "time",
        "time: 150 patients of about 3 rows",
        Population(150, effects(0.6), unit="patient", mean_rows_per_unit=3),
        linear(),
        ByTime(),
    ),
    _own_test_only("holdout", "holdout: 60 test rows", _LINEAR, linear(), ByTest("holdout")),
    _own_test_only(
        "holdout_8",
        "holdout: 8 events in 200 test rows",
        Population(667, (1.2, 1.2), (0.96, 0.04), exact_shares=True),
        linear(1),
        ByTest("holdout"),
    ),
    _own_test_only(
        "holdout_12",
        "holdout: 12 events in 200 test rows",
        Population(667, (0.7, 0.7), (0.94, 0.06), exact_shares=True),
        linear(1),
        ByTest("holdout"),
    ),
)

_FAMILIES = (
    _own_test_only(
        "seven",
        "Seven unrelated learners, 500 rows",
        Population(500, (0.6,) * 14),
        _seven_learners(2, 2),
        ByTest(),
        cost=2,
        metrics=("auc", "brier"),
    ),
    _own_test_only(
        "seven_alike",
        "Seven related learners, 500 rows",
        Population(500, (0.4,) * 12),
        _seven_learners(6, 1),
        ByTest(),
        cost=2,
        metrics=("auc", "brier"),
    ),
    _own_test_only(
        "nested",
        "Predictors with and without a useless one",
        Population(200, (0.6,) * 5 + (0,)),
        (Discriminant(range(6)), Discriminant(range(5))),
        ByTest(),
        is_null=False,
    ),
    _own_test_only(
        "nested_weak",
        "Predictors with and without a weak one",
        Population(500, (0.6,) * 5 + (0.28,)),
        (Discriminant(range(6)), Discriminant(range(5))),
        ByTest(),
        is_null=False,
    ),
    _own_test_only(
        "existing",
        "An existing model and a learner, 200 rows",
        Population(200, (TYING_EFFECT,) + (0.3,) * 30),
        (Existing(range(1), TYING_EFFECT), Discriminant(range(1, 31))),
        ByTest(),
        metrics=("auc", "accuracy"),
    ),
    _own_test_only(
        "two_existing",
        "Two existing models, 200 rows",
        _LINEAR,
        (Existing(range(5), 0.6), Existing(range(5, 10), 0.6)),
        ByTest(),
    ),
)


def _default_model(name: str, cost: int, splitting: ByTest) -> Scenario:
    population = Population(120, (0.7,) * 28, (0.65, 0.35), is_mixed=True)
    learners = tuple(NamedLearner(range(4 * at, 4 * at + 4), name) for at in range(7))
    return _own_test_only(
        f"default_{name}", f"Seven of {name}, 120 mixed rows", population, learners, splitting, cost=cost
    )


def _real(name: str, table: RealTable, learners: tuple[NamedLearner, ...]) -> Scenario:
    label = f"{table.n_units} rows of {table.file}"
    return _own_test_only(name, label, table, learners, _BRIEF, is_null=False, cost=8)


_BRIEF = ByTest(repeats=2, halvings=10)

_DEFAULT_MODELS = (
    _default_model("logistic", 20, ByTest()),
    _default_model("splines", 20, ByTest()),
    _default_model("mlp", 40, ByTest()),
    _default_model("dense", 25, _BRIEF),
    _default_model("vb", 40, _BRIEF),
    _default_model("vw", 40, _BRIEF),
    _default_model("boosting", 20, _BRIEF),
)

_REAL = (
    # Age, years of education, hours, sex and work class; then capital gain and relationship.
    _real(
        "adult",
        RealTable("adult.data", ",", False, (0, 4, 12, 9, 1, 10, 7), 300),
        (NamedLearner(range(7), "splines"), NamedLearner(range(7), "mlp"), NamedLearner(range(5), "ridge")),
    ),
    # Age, contact, default, last outcome, the interest rate and employment; then the call's duration.
    _real(
        "bank",
        RealTable("bank-additional.csv", ";", True, (0, 7, 4, 14, 18, 19, 10), 400),
        (NamedLearner(range(7), "splines"), NamedLearner(range(7), "ridge"), NamedLearner(range(6), "ridge")),
    ),
)


FURTHER = (*_DESIGNS, *_FAMILIES, *_DEFAULT_MODELS, *_REAL)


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
