from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import logit
from scipy.stats import bootstrap, ttest_1samp

from statcmp.evaluation.comparison.verdicts import verdict_table
from statcmp.evaluation.designs.cross_validation import FoldScores
from statcmp.evaluation.designs.split_half import SplitHalf
from statcmp.stats import METRICS

PLAN = SplitHalf.make(np.arange(600) % 2, None, 0, None, None)


def by_fold(by_row, plan=PLAN):
    """The scores of a model that learns nothing, so that its mean is a plain mean over rows."""
    return np.array([by_row[fold.test].mean() for fold in plan.folds])


def evidence(metric, plan=PLAN, **models):
    return FoldScores(plan, scores={(name, metric): scores for name, scores in models.items()})


def pair(metric, a, b, margin=None):
    both = evidence(metric, a=a, b=b)
    scores = {model: both.estimate(model, metric) for model in "ab"}
    return verdict_table({("a", "b"): both.difference("a", "b", metric)}, metric, margin, scores=scores).iloc[
        0
    ]


def test_for_a_plain_mean_the_error_is_students():
    samples = np.random.default_rng(0).normal(size=(40, 600))
    ratios = [
        PLAN.paired_test(by_fold(x)).standard_error * ttest_1samp(x, 0).statistic / x.mean() for x in samples
    ]
    assert 1 < np.mean(ratios) < 1.1


@pytest.mark.parametrize("factor", [1.1, 40])
def test_the_limits_are_the_paired_bootstraps_however_far_apart_the_losses(factor):
    rng, own, theirs = np.random.default_rng(1), [], []
    for _ in range(8):
        b = rng.exponential(0.2, 600)
        a = factor * b * rng.exponential(1, 600)
        row = pair("log_loss", by_fold(a), by_fold(b))
        assert (row["difference"], row["ratio"]) == pytest.approx((a.mean() - b.mean(), a.mean() / b.mean()))
        own.append([row["high"] - row["low"], row["ratio_high"] - row["ratio_low"]])
        peer = bootstrap(
            (a, b),
            lambda a, b, axis: np.stack([a.mean(axis) - b.mean(axis), a.mean(axis) / b.mean(axis)]),
            paired=True,
            method="percentile",
            n_resamples=1000,
            rng=rng,
        )
        theirs.append(np.ptp(peer.confidence_interval, axis=0))
    assert np.mean(np.divide(own, theirs), axis=0) == pytest.approx([1.1, 1.1], abs=0.1)


def test_losses_that_are_all_larger_in_the_halves_leave_the_test_as_it_is():
    a, b = map(by_fold, np.random.default_rng(2).exponential([[0.5], [0.4]], (2, 600)))
    larger = np.where(np.arange(len(a)) < PLAN.n_main, 1, 10)
    assert pair("log_loss", a * larger, b * larger)["low"] == pytest.approx(
        pair("log_loss", a, b)["low"], rel=0.02
    )


def test_a_model_that_varies_less_in_the_halves_gets_no_smaller_error():
    scores = by_fold(np.random.default_rng(3).normal(size=600))
    timid = np.where(np.arange(len(scores)) < PLAN.n_main, scores, scores / 10)
    assert PLAN.paired_test(timid).standard_error > 0.95 * PLAN.corrected_t(scores).standard_error


def test_few_units_limit_the_degrees_of_freedom():
    plan = SplitHalf.make((np.arange(300) < 8).astype(int), None, 0, None, None)
    assert 7 <= plan.paired_test(by_fold(np.random.default_rng(0).normal(size=300), plan)).df < 8


def test_folds_without_a_score_do_not_pass_for_agreement():
    scores = by_fold(np.random.default_rng(4).random(600))
    sparse = np.where(np.arange(len(scores)) % 5 < 2, scores, np.nan)
    both = evidence("ppv", whole=scores, sparse=sparse)
    whole, thinned = (PLAN.fold_variance(both._filled_scores(model, "ppv")) for model in ("whole", "sparse"))
    assert thinned / whole == pytest.approx(5 / 2, rel=0.3)  # as for a mean of two fifths of the rows


@given(st.sampled_from(["auc", "accuracy", "brier", "net_benefit"]), st.integers(0, 999), st.floats(0, 0.6))
def test_limits_ratio_and_p_agree_and_mirror(metric, seed, share):
    rng = np.random.default_rng(seed)
    losses = rng.random((2, 600)) < share**2 * rng.uniform(0.3, 1, (2, 1)) + 0.002
    a, b = (by_fold(1 - own if METRICS[metric].higher_is_better else own) for own in losses)
    row, swapped = pair(metric, a, b), pair(metric, b, a)
    if np.isnan(row["low"]):
        assert (a == b).all()
        return
    limits = evidence(metric, a=a, b=b).difference("a", "b", metric).interval()
    assert (row["low"], row["high"]) == pytest.approx(limits)
    assert -1 <= row["low"] <= row["difference"] <= row["high"] <= 1
    assert (row["pvalue"] >= 0.05) == (row["low"] <= 0 <= row["high"]) == (row["verdict"] == "inconclusive")
    assert (swapped["pvalue"], -swapped["high"]) == pytest.approx((row["pvalue"], row["low"]))
    if METRICS[metric].has_loss and losses.any(axis=1).all():
        assert 0 <= row["ratio_low"] <= row["ratio"] <= row["ratio_high"]
        assert (row["pvalue"] >= 0.05) == (row["ratio_low"] <= 1 <= row["ratio_high"])
    else:
        assert np.isnan(row["ratio"])


def test_no_limit_jumps_as_p_passes_5_percent():
    a, b = map(by_fold, np.random.default_rng(5).exponential(0.3, (2, 600)))
    rows = [pair("log_loss", factor * a, b) for factor in np.linspace(0.8, 1.3, 51)]
    assert {row["verdict"] for row in rows} == {"better", "inconclusive", "worse"}
    assert np.abs(np.diff([[row["low"], row["high"]] for row in rows], axis=0)).max() < 0.005


def test_a_perfect_model_is_compared_without_passing_the_end_of_the_scale():
    row = pair("accuracy", np.ones(len(PLAN.folds)), by_fold(np.arange(600) % 19 > 0))
    assert row["verdict"] == "better" and np.isnan(row["ratio"])
    assert 0.03 < row["low"] < row["high"] < 0.08


@pytest.mark.parametrize(("metric", "expected"), [("accuracy", [True, False]), ("brier", [False, True])])
def test_non_inferiority_looks_at_the_limit_on_the_worse_side(metric, expected):
    higher, lower = map(by_fold, np.random.default_rng(6).random((2, 600)) < [[0.53], [0.5]])
    lower = lower - lower[: PLAN.n_main].mean() + higher[: PLAN.n_main].mean() - 0.02
    margin = 1.01 * -pair(metric, higher, lower)["low"]
    assert [
        pair(metric, *both, margin)["non_inferior"] for both in ((higher, lower), (lower, higher))
    ] == expected


def spread(mean, error):
    return mean + error * np.sqrt(600) * by_fold(np.tile([-1, -1, 1, 1], 150))


@pytest.mark.parametrize(("metric", "scale"), [("auc", logit), ("mcc", np.arctanh), ("log_loss", np.log)])
def test_a_scores_interval_is_symmetric_on_its_own_scale(metric, scale):
    score = evidence(metric, a=spread(0.9, 0.02)).estimate("a", metric)
    assert scale(score.high) - scale(0.9) == pytest.approx(scale(0.9) - scale(score.low))


@given(st.sampled_from(list(METRICS)), st.floats(1e-9, 1 - 1e-9), st.floats(1e-6, 0.5))
def test_a_scores_interval_holds_it_and_stays_in_range(metric, mean, error):
    score, (least, most) = (
        evidence(metric, a=spread(mean, error)).estimate("a", metric),
        METRICS[metric].range,
    )
    assert least <= score.low <= score.estimate <= score.high <= most


@pytest.mark.parametrize("mean", [0.9999, 1])
def test_a_score_at_its_bound_keeps_a_narrow_interval(mean):
    assert 0.98 < evidence("auc", a=spread(mean, 0.002)).estimate("a", "auc").low < 0.996


@pytest.mark.parametrize("scores", [spread(1, 0), spread(np.nan, 0.1)])
@pytest.mark.parametrize("plan", [PLAN, replace(PLAN, tests_each_row=False)])
@pytest.mark.parametrize("metric", ["auc", "log_loss"])
def test_constant_or_missing_scores_have_no_interval(scores, plan, metric):
    score = evidence(metric, plan, a=scores).estimate("a", metric)
    assert np.isnan([score.low, score.high]).all()
