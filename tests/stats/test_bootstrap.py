import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from statcmp import InputError, stats
from statcmp.stats import bootstrap


@given(st.integers(0, 1000), st.integers(2, 4), st.sampled_from([3, 20, 10_000]), st.integers(2, 40))
def test_a_replicate_is_the_score_of_the_rows_drawn(seed, n_classes, resolution, n_units):
    rng = np.random.default_rng(seed)
    y, units = rng.integers(n_classes, size=40), np.arange(40) % n_units
    probabilities = rng.multinomial(resolution, rng.dirichlet(np.ones(n_classes), 40)) / resolution
    result = stats.bootstrap_scores(
        y, {"a": probabilities}, clusters=units, threshold=0.3, n_resamples=5, seed=seed
    )
    (counts,) = bootstrap.unit_counts(n_units, 5, seed)
    resamples, rows = np.divmod(np.repeat(np.arange(5 * 40), counts[units].T.ravel().astype(int)), 40)
    for name, expected in stats.score_folds(y[rows], probabilities[rows], resamples, threshold=0.3).items():
        np.testing.assert_allclose(result.replicates["a"][name], expected, atol=1e-12)


def test_replicates_depend_on_neither_the_batches_nor_the_other_models(cohort, monkeypatch):
    y, risk, noisy = cohort(101)
    alone = stats.bootstrap_scores(y, {"a": risk}, n_resamples=50).replicates["a"]
    monkeypatch.setattr(bootstrap, "COUNTS_PER_BATCH", 700)
    among = stats.bootstrap_scores(y, {"b": noisy, "a": risk}, n_resamples=50).replicates["a"]
    np.testing.assert_allclose(list(among.values()), list(alone.values()))


def test_the_bootstrap_agrees_with_the_formulas_where_there_are_some(cohort):
    y, risk, noisy = cohort(600)
    formulas = {"auc": stats.delong(y, risk, noisy), "accuracy": stats.mcnemar(y, risk >= 0.5, noisy >= 0.5)}
    for metric, expected in formulas.items():
        result = stats.paired_bootstrap(y, risk, noisy, metric=metric)
        assert result.difference == pytest.approx(expected.difference)
        assert result.standard_error == pytest.approx(expected.standard_error, rel=0.05)
    own, expected = stats.bootstrap_scores(y, {"a": risk}).estimate("a", "auc"), stats.auc_interval(y, risk)
    assert (own.low, own.high) == pytest.approx((expected.low, expected.high), abs=0.004)


def test_copies_in_clusters_add_no_precision(cohort):
    columns = cohort(60)
    copies = (np.tile(column, 3) for column in columns)
    copied = stats.paired_bootstrap(*copies, metric="brier", clusters=np.tile(np.arange(60), 3))
    assert copied.pvalue == pytest.approx(stats.paired_bootstrap(*columns, metric="brier").pvalue)


@pytest.mark.parametrize("metric", stats.METRICS)
def test_identical_models_give_a_p_of_one(cohort, metric):
    y, risk, _ = cohort(60)
    assert stats.paired_bootstrap(y, risk, risk, metric=metric, n_resamples=100).pvalue == 1


def test_no_variation_or_a_single_event_gives_no_interval(cohort):
    y, risk, _ = cohort(60)
    assert np.isnan(stats.bootstrap_scores(y, {"a": y}).estimate("a", "accuracy").low)
    assert np.isnan(stats.bootstrap_scores(np.arange(60) == 0, {"a": risk}).estimate("a", "auc").low)


def test_an_unknown_model_is_named(cohort):
    y, risk, _ = cohort(20)
    with pytest.raises(InputError, match="Did you mean 'forest'"):
        stats.bootstrap_scores(y, {"forest": risk}, n_resamples=10).estimate("forrest", "auc")
