"""Each correction to an interval, in a simulation that fails without it."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from statsmodels.stats.proportion import proportion_confint

import statcmp
from statcmp import stats
from statcmp.evaluation.clinical import SLOPE, _with_shared_training, calibration_faults
from statcmp.evaluation.designs import base
from statcmp.evaluation.designs.base import Scoring
from statcmp.studies.validity import SCENARIOS
from statcmp.studies.validity.simulation import _predict

QUIETLY = {"n_jobs": 1, "progress": False}


@pytest.fixture(scope="module")
def study():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(700, 4))
    table = pd.DataFrame(x).add_prefix("x").assign(part=np.where(np.arange(700) < 690, "most", "few"))
    table["y"] = rng.random(700) < expit(-2 + 0.5 * x[:, 0])
    options = {"exclude": "part", "subgroup": "part", "thresholds": [0.1], "resamples": 20}
    return statcmp.develop(table, target="y", model="logistic", **options, **QUIETLY)


def test_a_final_models_specificity_is_known_as_well_as_a_proportion(study):
    own, n_well = study.thresholds.loc["fixed", 0.1, "specificity"], int((study.dataset.y == 0).sum())
    low, high = proportion_confint(own["estimate"] * n_well, n_well, method="wilson")
    assert 0.9 < (own["high"] - own["low"]) / (high - low) < 1.3


def test_nearly_the_whole_cohort_gets_the_cohorts_interval_for_the_slope(study):
    whole, most = (
        study.held_out.calibration.xs(SLOPE, level="metric").iloc[0],
        study.subgroups.loc["most", SLOPE],
    )
    assert most["high"] - most["low"] == pytest.approx(whole["high"] - whole["low"], rel=0.06)


def test_the_calibration_curves_band_is_widened_as_the_slopes_interval_is(study):
    stored, curve = study.held_out.predictions, study.calibration.loc["held_out"].iloc[10]
    plain = stats.calibration_curve(
        stored.y, stored.models["logistic"].values[:, 1], clusters=stored.rows
    ).iloc[10]
    assert (curve["high"] - curve["low"]) ** 2 == pytest.approx(2 * (plain["high"] - plain["low"]) ** 2)


def test_the_slopes_interval_holds_the_final_models_slope_only_with_its_wider_variance():
    scenario, covered = SCENARIOS["power_300"], []
    for seed in range(300):
        rng = np.random.default_rng(seed)
        problem, new = scenario.population.draw(rng, 100), scenario.population.draw(rng, 5000)
        rows, weak = np.arange(100), scenario.learners[1]
        folds = base.folds_from_partitions([rows], [rng.permutation(rows) % 10], rng)
        risks = np.concatenate([fit.probabilities[:, 1] for fit in weak.predict_folds(problem, folds)])
        plain = stats.calibration(problem.y[np.concatenate([fold.test for fold in folds])], risks).slope
        both = type(problem)(np.vstack([problem.values, new.values]), new.columns, np.r_[problem.y, new.y], 2)
        [final] = weak.predict_folds(both, base.folds_with_seeds([(rows, np.arange(100, 5100))], rng))
        truth = stats.calibration(new.y, final.probabilities[:, 1]).slope.estimate
        covered.append([own.low <= truth <= own.high for own in (plain, _with_shared_training(plain, 1))])
    plain, widened = np.mean(covered, axis=0)
    assert plain < 0.88 < 0.91 < widened


def site_rejections(name, n_tables):
    scenario, pvalues = SCENARIOS[name], []
    for seed in range(n_tables):
        problem, plan = scenario.splitting(scenario.population.draw(np.random.default_rng(seed)), seed)
        scoring = Scoring(metrics={"auc": stats.METRICS["auc"]})
        pvalues.append(
            plan.evidence(_predict(scenario, problem, plan), scoring).difference("a", "b", "auc").pvalue
        )
    return np.mean(np.array(pvalues) < 0.05)


def test_models_that_guess_seldom_win_over_many_sites():
    assert site_rejections("many_noisy_sites", 150) < 0.08  # it is about 0.17 without the term for them


def test_useful_models_are_tested_over_sites_at_about_the_stated_level():
    assert 0.015 < site_rejections("small_sites", 250) < 0.075


@pytest.mark.parametrize(
    ("slope", "intercept", "faults"),
    [
        ((0.6, 0.4, 0.8), (0.5, 0.2, 0.8), ["too extreme", "too low"]),
        ((1.5, 1.2, 1.8), (-0.5, -0.8, -0.2), ["too moderate", "too high"]),
        ((0.6, 0.1, 1.1), (0.5, -0.1, 1.1), []),
        ((0.97, 0.96, 0.98), (0.03, 0.02, 0.04), []),
        ((np.nan,) * 3, (np.nan,) * 3, ["only 0 or 1"]),
        ((np.nan,) * 3, (0, -0.2, 0.2), []),
    ],
)
def test_a_fault_in_the_risks_must_be_shown_and_large_enough_to_matter(slope, intercept, faults):
    table = pd.DataFrame([slope, intercept], [SLOPE, "calibration_intercept"], ["estimate", "low", "high"])
    assert calibration_faults(table) == faults


def test_sites_without_events_count_towards_the_calibration_intercept():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.normal(size=1200), "centre": np.arange(1200) % 60})
    table["y"] = rng.random(1200) < expit(-3.2 + table["x"])
    result = statcmp.compare(table, target="y", site="centre", models=["logistic"], **QUIETLY)
    intercept = result.calibration.xs("calibration_intercept", level="metric").iloc[0]
    assert intercept["low"] < -0.1 < intercept["estimate"] < 0.1 < intercept["high"]


def test_folds_that_agree_by_chance_do_not_narrow_a_rates_interval():
    fold = pd.DataFrame({"y": [1] * 20 + [0] * 20, "risk": [0.8] * 12 + [0.2] * 22 + [0.8] * 6})
    table = pd.concat([fold.assign(fold=number) for number in range(10)]).assign(row=range(400))
    result = statcmp.compare_predictions(table, target="y", predictions="risk", thresholds=[0.5])
    low, high = result.thresholds.xs("sensitivity", level="metric").iloc[0][["low", "high"]]
    assert (low, high) == pytest.approx(proportion_confint(120, 200, method="wilson"), abs=0.015)
