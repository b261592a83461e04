"""A row of weight k must give what k copies of it give, when those are kept together as one cluster."""

from dataclasses import astuple

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, logit
from sklearn import metrics as sk

from statcmp import InputError, Metric, stats
from statcmp.stats.arrays import weighted_quantiles
from statcmp.stats.risk_curves import decision_curve
from statcmp.stats.samples import Ranking

N = 150
KAPPA = Metric(sk.cohen_kappa_score, needs="labels", higher_is_better=True)


def inference(result):
    return [result.difference, result.low, result.high, result.pvalue, result.standard_error, result.df]


def bootstrap(y, a, b, **sampling):
    metrics = [*stats.METRICS, KAPPA]
    result = stats.bootstrap_scores(y, {"a": a, "b": b}, n_resamples=12, metrics=metrics, **sampling)
    return [
        [*inference(result.difference("a", "b", name)), *astuple(result.estimate("a", name))]
        for name in result.metrics
    ]


def cochran(y, a, b, **sampling):
    result = stats.cochran_q(y, [a > 0.5, b > 0.5, b > 0.3], **sampling)
    return [result.statistic, result.pvalue, *result.accuracies]


ANALYSES = {
    "delong": lambda y, a, b, **more: inference(stats.delong(y, a, b, **more)),
    "delong_welch": lambda y, a, b, **more: inference(stats.delong(y, a, b, welch=True, **more)),
    "auc_interval": lambda y, a, b, **more: astuple(stats.auc_interval(y, a, logit_scale=True, **more)),
    "mcnemar": lambda y, a, b, **more: inference(stats.mcnemar(y, a > 0.5, b > 0.5, **more)),
    "mcnemar_alike": lambda y, a, b, **more: inference(stats.mcnemar(y, a > 0.5, a > 0.5, **more)),
    "cochran_q": cochran,
    "bootstrap": bootstrap,
    "paired_bootstrap": lambda y, a, b, **more: inference(stats.paired_bootstrap(y, a, b, **more)),
    "calibration": lambda y, a, b, **more: astuple(stats.calibration(y, b, **more)),
    "curve": lambda y, a, b, **more: stats.calibration_curve(y, b, **more)[["predicted", "observed"]],
    "discrete_curve": lambda y, a, b, **more: stats.calibration_curve(y, b.round(), **more)["observed"],
    "decision_curve": lambda y, a, b, **more: decision_curve(y, a, [0, 0.2, 0.6], **more),
}


@pytest.mark.parametrize("clusters", [None, np.arange(N) // 3], ids=["rows", "clusters"])
@pytest.mark.parametrize("name", ANALYSES)
def test_a_weight_is_a_cluster_of_copies_at_any_scale(cohort, name, clusters):
    y, a, b = cohort(N)
    weights = np.random.default_rng(1).integers(1, 4, N) + 2 * y
    rows = np.arange(N).repeat(weights)
    copied = ANALYSES[name](y[rows], a[rows], b[rows], clusters=rows if clusters is None else clusters[rows])
    for scale in (1, 0.0137):
        weighted = ANALYSES[name](y, a, b, clusters=clusters, weights=scale * weights)
        np.testing.assert_allclose(np.array(weighted), np.array(copied), rtol=1e-6, atol=1e-9)


@pytest.fixture
def weighted(cohort):
    y, risk, _ = cohort(N)
    return y, risk.round(2).clip(0.01, 0.99), np.random.default_rng(2).gamma(2, size=N)


def test_scores_are_scikit_learns(weighted):
    y, risk, weights = weighted
    labels = (risk >= 0.5).astype(int)
    references = {
        "auc": (sk.roc_auc_score, risk),
        "average_precision": (sk.average_precision_score, risk),
        "brier": (sk.brier_score_loss, risk),
        "log_loss": (sk.log_loss, risk),
        "accuracy": (sk.accuracy_score, labels),
        "balanced_accuracy": (sk.balanced_accuracy_score, labels),
        "sensitivity": (sk.recall_score, labels),
        "ppv": (sk.precision_score, labels),
        "mcc": (sk.matthews_corrcoef, labels),
        "f1": (sk.f1_score, labels),
    }
    expected = {name: score(y, given, sample_weight=weights) for name, (score, given) in references.items()}
    found = stats.bootstrap_scores(y, {"a": risk}, weights=weights, n_resamples=2, metrics=list(expected))
    assert found.scores["a"] == pytest.approx(expected)
    assert stats.auc_interval(y, risk, weights=weights).estimate == pytest.approx(expected["auc"])


def test_roc_and_precision_curves_are_scikit_learns(weighted):
    y, risk, weights = weighted
    ranking = Ranking.from_scores(y, risk, weights)
    false_positive_rates, sensitivities, _ = sk.roc_curve(y, risk, sample_weight=weights)
    grid = np.linspace(0.01, 0.99, 50)
    assert ranking.sensitivity_at(grid) == pytest.approx(np.interp(grid, false_positive_rates, sensitivities))
    precision, recall, _ = sk.precision_recall_curve(y, risk, sample_weight=weights)
    first_reached = np.flatnonzero(np.diff(recall) < 0)
    assert ranking.precision_at(recall[first_reached]) == pytest.approx(precision[first_reached])


def test_net_benefit_follows_from_scikit_learns_confusion_matrix(weighted):
    y, risk, weights = weighted
    (_, false), (_, true) = sk.confusion_matrix(y, risk >= 0.2, sample_weight=weights, normalize="all")
    assert stats.net_benefit(y, risk, [0.2], weights=weights) == pytest.approx([true - false / 4])


@pytest.mark.filterwarnings("ignore:cov_type not fully supported")
def test_calibration_is_a_weighted_glm_with_a_sandwich_variance(weighted):
    y, risk, weights = weighted
    glm = sm.GLM(y, sm.add_constant(logit(risk)), sm.families.Binomial(), var_weights=weights)
    expected, slope = glm.fit(cov_type="HC0"), stats.calibration(y, risk, weights=weights).slope
    assert slope.estimate == pytest.approx(expected.params[1])
    assert slope.standard_error == pytest.approx(expected.bse[1] * np.sqrt(N / (N - 1)))


def test_mcnemars_counts_stay_counts_of_rows(weighted):
    y, risk, weights = weighted
    plain, result = (stats.mcnemar(y, risk > 0.5, risk > 0.3, weights=given) for given in (None, weights))
    assert (result.only_a_correct, result.both_wrong) == (plain.only_a_correct, plain.both_wrong)
    assert result.method == "obuchowski"


@pytest.mark.parametrize("clusters", [None, np.arange(N) // 3], ids=["rows", "clusters"])
def test_equal_weights_leave_the_calibration_band_as_it_is(cohort, clusters):
    y, risk, _ = cohort(N)
    curves = (stats.calibration_curve(y, risk, clusters=clusters, weights=w) for w in (None, np.full(N, 7)))
    pd.testing.assert_frame_equal(*curves)


def test_intervals_cover_the_population_from_a_case_control_sample():
    rng, n_studies, covered = np.random.default_rng(0), 200, []
    log_odds = rng.normal(-2.5, 1.3, 200_000)
    risk = expit(log_odds)
    y = rng.random(len(risk)) < risk
    auc, benefit = sk.roc_auc_score(y, risk), np.mean((risk >= 0.2) * np.where(y, 1, -0.25))
    accuracy_gain = np.mean((risk >= 0.5) == y) - np.mean((risk >= 0.3) == y)
    chance = np.where(y, 1, 0.15)
    for _ in range(n_studies):
        rows = rng.integers(len(y), size=2_500)
        rows = rows[rng.random(len(rows)) < chance[rows]]
        sample, weights = (y[rows], risk[rows]), 1 / chance[rows]
        curve = stats.calibration_curve(*sample, weights=weights)
        checks = [
            (stats.auc_interval(*sample, weights=weights, logit_scale=True), auc),
            (stats.mcnemar(y[rows], risk[rows] >= 0.5, risk[rows] >= 0.3, weights=weights), accuracy_gain),
            (stats.calibration(*sample, weights=weights).slope, 1),
            (decision_curve(*sample, [0.2], weights=weights).iloc[0], benefit),
            *((point, point.predicted) for point in curve.iloc[[5, 30]].itertuples()),
        ]
        covered.append([interval.low <= truth <= interval.high for interval, truth in checks])
    assert np.mean(covered, axis=0) == pytest.approx(0.95, abs=0.04)


@given(st.integers(0, 1000), st.sampled_from(["linear", "nearest"]))
def test_weighted_quantiles_are_numpys_of_the_repeated_values(seed, method):
    rng = np.random.default_rng(seed)
    values, counts = rng.normal(size=9), np.append(1, rng.integers(1, 5, 8))
    shares = np.append([0, 1], rng.random(5))
    expected = np.quantile(values.repeat(counts), shares, method=method)
    assert weighted_quantiles(values, shares, counts / counts.mean(), method) == pytest.approx(expected)


@pytest.mark.parametrize("name", ANALYSES)
@pytest.mark.parametrize(
    "weights", [[1, 0, 1, 1], [1, -1, 1, 1], [1, np.inf, 1, 1], [1, np.nan, 1, 1], [1, 2]]
)
def test_bad_weights_are_named(name, weights):
    risk = np.array([0.1, 0.7, 0.4, 0.8])
    with pytest.raises(InputError, match="weights"):
        ANALYSES[name](np.array([0, 1, 0, 1]), risk, risk[::-1], weights=weights)
