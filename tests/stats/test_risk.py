from dataclasses import astuple

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, logit
from scipy.stats import binomtest

from statcmp import InputError, stats


@pytest.mark.parametrize("model", ["score_a", "score_b"])
def test_calibration_and_net_benefit_match_r(from_r, r_scores, model):
    result, expected = stats.calibration(r_scores["y"], r_scores[model]), from_r("calibration")[model]
    for ours, key in [
        (result.slope, "slope"),
        (result.intercept, "intercept_with_slope_fixed_at_1"),
        (result.intercept_with_slope, "intercept_with_free_slope"),
    ]:
        assert (ours.estimate, ours.standard_error) == pytest.approx((expected[key], expected[f"{key}_se"]))
    assert result.observed_over_expected.estimate == pytest.approx(expected["observed_over_expected"])
    curve = from_r("net_benefit")
    for risk, benefit in [(r_scores[model], curve[model]["net_benefit"]), (np.ones(200), curve["treat_all"])]:
        assert stats.net_benefit(r_scores["y"], risk, curve["thresholds"]) == pytest.approx(benefit)


# R 4.2.2: mean(abs(fitted(loess(y ~ p, surface = "direct", ...)) - p)). First with this smoother's degree = 1
# and span = 2 * 200^-0.2, then with loess's defaults, as Austin and Steyerberg have it.
@pytest.mark.parametrize(
    ("model", "same_smoother", "published"), [("score_a", 0.08848, 0.09237), ("score_b", 0.16603, 0.16707)]
)
def test_the_integrated_calibration_index_matches_rs_loess(r_scores, model, same_smoother, published):
    index = stats.integrated_calibration_index(r_scores["y"], r_scores[model])
    assert index == pytest.approx(same_smoother, abs=0.0005)
    assert index == pytest.approx(published, abs=0.005)


def test_the_integrated_calibration_index_finds_a_known_error_and_counts_weights_as_copies(cohort):
    y, truth, _ = cohort(40_000)
    risk, counts = truth**2, np.arange(300) % 3 + 1
    assert stats.integrated_calibration_index(y, risk) == pytest.approx(np.mean(truth - risk), abs=0.005)
    rows = np.arange(300).repeat(counts)
    copied = stats.integrated_calibration_index(y[rows], risk[rows], clusters=rows)
    assert stats.integrated_calibration_index(y[:300], risk[:300], weights=counts) == pytest.approx(copied)


def test_clustered_calibration_matches_statsmodels(cohort):
    y, _, risk = cohort(300)
    clusters = np.arange(300) % 40
    model = sm.GLM(y, sm.add_constant(logit(risk)), sm.families.Binomial())
    expected = model.fit(
        cov_type="cluster", cov_kwds={"groups": clusters, "use_correction": False}, tol=1e-12
    )
    slope = stats.calibration(y, risk, clusters=clusters).slope
    assert (slope.estimate, slope.standard_error) == pytest.approx(
        (expected.params[1], expected.bse[1] * np.sqrt(40 / 39))
    )


def test_repeats_do_not_count_as_new_patients(cohort):
    y, risk, _ = cohort(150)
    repeated, patients = (np.tile(y, 10), np.tile(risk, 10)), np.tile(np.arange(150), 10)
    once = stats.calibration(y, risk, clusters=np.arange(150))
    np.testing.assert_allclose(astuple(stats.calibration(*repeated, clusters=patients)), astuple(once))
    curve = stats.calibration_curve(*repeated, clusters=patients)
    pd.testing.assert_frame_equal(curve, stats.calibration_curve(y, risk), atol=0.03)


@pytest.mark.parametrize(
    ("risk", "has_intercept"),
    [
        ([0.4] * 6, True),
        ([0.1, 0.2, 0.3, 0.6, 0.7, 0.8], True),
        ([0.1, 0.2, 0.5, 0.5, 0.7, 0.8], True),
        ([0, 0, 1, 0, 1, 1], False),
    ],
    ids=["constant", "separating", "touching", "labels"],
)
def test_a_slope_that_does_not_exist_is_nan(risk, has_intercept):
    result = stats.calibration([0, 0, 0, 1, 1, 1], risk)
    assert np.isnan(astuple(result.slope)).all()
    assert np.isfinite(result.intercept.estimate) == has_intercept


@given(st.integers(0, 1000), st.floats(-12, 12), st.sampled_from([0.01, 1, 30]), st.integers(4, 60))
def test_extreme_risks_still_solve_the_score_equation_and_give_a_sound_band(seed, shift, scale, n):
    rng = np.random.default_rng(seed)
    y = np.arange(n) % 2
    risk = expit(shift + scale * rng.normal(y))
    result = stats.calibration(y, risk)
    assert expit(result.intercept.estimate + logit(risk.clip(1e-6, 1 - 1e-6))).sum() == pytest.approx(y.sum())
    curve = stats.calibration_curve(y, risk)
    assert curve.eval("0 <= low <= observed <= high <= 1 and low < high").all()


@pytest.mark.parametrize("rows_per_cluster", [1, 5])
def test_the_band_covers_a_miscalibrated_models_true_curve(cohort, rows_per_cluster):
    covered = []
    for seed in range(100):
        y, risk, _ = cohort(500, seed)
        clusters = np.arange(500) // rows_per_cluster
        curve = stats.calibration_curve(y, expit(1.5 * logit(risk) + 0.5), clusters=clusters)
        truth = expit((logit(curve["predicted"]) - 0.5) / 1.5)
        covered.append(truth.between(curve["low"], curve["high"]).mean())
    assert 0.9 < np.mean(covered) < 0.98


def test_few_distinct_risks_get_their_own_rates_with_wilsons_interval():
    curve = stats.calibration_curve([0] * 10 + [1] * 7 + [0] * 3, [0.0] * 10 + [1.0] * 10)
    expected = [binomtest(events, 10).proportion_ci(method="wilson") for events in (0, 7)]
    np.testing.assert_allclose(curve, np.column_stack([[0, 1], [0, 0.7], expected]), atol=1e-12)


def test_a_risk_at_the_threshold_is_treated():
    assert stats.net_benefit([1, 0], [0.2, 0.2], [0.2]) == pytest.approx([(1 - 0.25) / 2])


def test_percentages_are_refused():
    with pytest.raises(InputError, match="between 0 and 1"):
        stats.calibration([0, 1], [20, 80])
    with pytest.raises(InputError, match="below 1"):
        stats.net_benefit([0, 1], [0.2, 0.8], [10])


def test_risks_that_are_far_too_low_get_their_intercept():
    intercept = stats.calibration([1] * 10 + [0] * 2, [1e-9] * 12).intercept
    assert intercept.estimate == pytest.approx(np.log(10 / 2) - np.log(1e-6 / (1 - 1e-6)))
