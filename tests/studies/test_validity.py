from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import ndtr
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.neighbors import KNeighborsClassifier

from statcmp import InputError
from statcmp.evaluation.designs import split_half
from statcmp.evaluation.designs.choice import plan_splits
from statcmp.report.document.blocks import Findings
from statcmp.report.validity import validity_report
from statcmp.studies.validity import SCENARIOS, simulate, simulation
from statcmp.studies.validity.learners import Discriminant, Neighbours
from statcmp.studies.validity.scenarios import TYING_EFFECT

QUIETLY = {"n_jobs": 1, "progress": False}


@pytest.fixture(scope="module")
def study():
    return simulate(400, scenarios=["noise", "power_100"], **QUIETLY)


@pytest.mark.parametrize(
    ("learner", "reference"),
    [
        (Discriminant(range(1, 2)), LinearDiscriminantAnalysis(solver="lsqr")),
        (Neighbours(range(2, 6), k=3), KNeighborsClassifier(3)),
    ],
)
def test_a_tiny_learner_predicts_what_scikit_learn_does(learner, reference):
    problem = SCENARIOS["three_classes"].population.draw(np.random.default_rng(0))
    folds, X = (
        plan_splits(problem.y, None, test="split_half", seed=0).folds[::60],
        problem.values[:, learner.columns],
    )
    for fold, fit in zip(folds, learner.predict_folds(problem, folds), strict=True):
        expected = reference.fit(X[fold.train], problem.y[fold.train]).predict_proba(X[fold.test])
        np.testing.assert_allclose(fit.probabilities, expected)


TIED = ("crossing", "existing")  # nulls by their effects' sizes, and not by symmetry


@pytest.mark.parametrize(
    "name",
    [name for name, s in SCENARIOS.items() if s.is_null and len(s.learners) == 2 and name not in TIED],
)
def test_a_null_is_one_learner_on_exchangeable_predictors(name):
    population, (a, b) = SCENARIOS[name].population, SCENARIOS[name].learners
    first, second = (
        sorted((population.effects[c], c % (len(population.shares) - 1)) for c in m.columns) for m in (a, b)
    )
    assert replace(a, columns=b.columns) == b != a
    assert first == second


def test_the_crossing_curves_tie_at_the_training_size():
    rng, effects = np.random.default_rng(1), np.array(SCENARIOS["crossing"].population.effects[1:])
    shape = (20_000, len(effects))
    slopes = rng.normal(effects, np.sqrt(4 / 180), shape) / rng.chisquare(178, shape)
    aucs = ndtr(slopes @ effects / np.linalg.norm(slopes, axis=1) / np.sqrt(2))
    assert aucs.mean() == pytest.approx(ndtr(TYING_EFFECT / np.sqrt(2)), abs=0.0005)


def test_on_noise_the_default_holds_where_the_other_t_tests_do_not(study):
    rejected = study.rates.loc["noise"].loc["auc", "rejected"]
    assert rejected["split_half"] < 0.1 < 0.4 < rejected["plain_t"]
    assert rejected["split_half"] < rejected["corrected_t"]


def test_a_true_difference_is_found_and_covered(study):
    default = study.rates.loc[("power_100", "auc", "split_half")]
    assert default["rejected"] > 0.4
    assert default["covered"] > 0.9
    # Five predictors of effect e allow an AUC of Φ(e √(5/2)), which fits to 90 rows nearly reach.
    assert default["truth"] == pytest.approx(ndtr(0.7 * 2.5**0.5) - ndtr(0.3 * 2.5**0.5), abs=0.035)


def test_a_run_resumes_from_checkpoints_unless_the_seed_or_the_method_changed(tmp_path, monkeypatch):
    monkeypatch.setattr(simulation, "TABLES_PER_BATCH", 3)
    computed, run_trial = [], simulation.run_trial
    monkeypatch.setattr(simulation, "run_trial", lambda *args: computed.append(args[2]) or run_trial(*args))

    def run(tables, **options):
        computed.clear()
        return simulate(tables, scenarios=["small"], **options, **QUIETLY).rates

    run(3, checkpoints=tmp_path)
    resumed = run(6, checkpoints=tmp_path)
    assert 2 not in computed
    pd.testing.assert_frame_equal(resumed, run(6))
    run(3, checkpoints=tmp_path, seed=1)
    assert 2 in computed
    monkeypatch.setattr(split_half, "MAX_HALF_FOLDS", 4)
    run(3, checkpoints=tmp_path)
    assert 2 in computed


def codes(study):
    return [finding.code for block in validity_report(study).blocks(Findings) for finding in block.findings]


def test_the_report_judges_the_targets_only_on_enough_tables(study):
    assert codes(study) == ["few_tables"]
    full = replace(study, tables_drawn=dict.fromkeys(study.scenarios, 1000))

    def with_rates(rejected, ratio):
        rates, power = (
            study.rates.assign(rejected=rejected, covered=1 - rejected),
            study.relative_power.assign(ratio=ratio),
        )
        return replace(full, rates=rates, relative_power=power)

    assert codes(with_rates(0.0649, 0.85)) == []
    assert codes(with_rates(0.066, 0.84)) == [
        "too_many_false_positives",
        "too_little_coverage",
        "too_little_power",
    ]


@pytest.mark.parametrize(("name", "absent"), [("crossing", "power"), ("power_neighbours", "false_positives")])
def test_one_scenario_alone_makes_a_report(name, absent):
    report = validity_report(simulate(1, scenarios=[name], **QUIETLY))
    assert not report[absent].blocks
    assert SCENARIOS[name].label in repr(report["methods"])


def test_an_unknown_scenario_is_named():
    with pytest.raises(InputError, match="Did you mean 'crossing'"):
        simulate(scenarios=["crosing"])
