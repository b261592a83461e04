import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from mlxtend.evaluate import cochrans_q

from statcmp import InputError, stats

METHODS = ("exact", "mid_p", "chi_square")


def labels(both_correct, only_a, only_b, both_wrong):
    """The truth and two models' labels for a table of counts."""
    a, b = np.repeat([[1, 1, 0, 0], [1, 0, 1, 0]], [both_correct, only_a, only_b, both_wrong], axis=1)
    return np.ones_like(a), a, b


@pytest.mark.parametrize(
    ("b", "c", "method", "pvalue"),
    [
        (6, 0, "exact", 0.03125),
        (5, 0, "exact", 0.0625),
        (8, 2, "exact", 0.109375),
        (8, 2, "mid_p", 0.065430),
        (15, 5, "chi_square", 0.044171),
    ],
)
def test_known_p_values(b, c, method, pvalue):
    assert stats.mcnemar(*labels(40, b, c, 10), method=method).pvalue == pytest.approx(pvalue, abs=1e-6)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("discordant", [0, 3])
def test_equal_counts_give_a_p_of_one_and_an_interval_with_width(method, discordant):
    result = stats.mcnemar(*labels(40, discordant, discordant, 10), method=method)
    assert result.pvalue == 1
    assert result.high == pytest.approx(-result.low)
    assert result.high > 0.07


def test_counts_are_named_and_the_difference_is_signed():
    result = stats.mcnemar(["yes"] * 6, ["yes"] * 4 + ["no"] * 2, ["yes", "no", "no", "no", "yes", "no"])
    assert (result.both_correct, result.only_a_correct, result.only_b_correct, result.both_wrong) == (
        1,
        3,
        1,
        1,
    )
    assert result.difference == pytest.approx(1 / 3)


def test_tangos_interval_matches_propcis():
    result = stats.mcnemar(*labels(80, 15, 5, 20))
    assert (result.low, result.high) == pytest.approx((0.0112395, 0.1617559), abs=1e-6)


def test_mcnemar_matches_r(from_r):
    for case in from_r("mcnemar").values():
        counts = (
            case[key] for key in ("both_correct", "only_first_correct", "only_second_correct", "both_wrong")
        )
        table = labels(*counts)
        expected = case["exact_p_exact2x2"], case["mid_p"], case["chi2_continuity_corrected"]["p_value"]
        for method, pvalue in zip(METHODS, expected, strict=True):
            result = stats.mcnemar(*table, method=method)
            assert result.pvalue == pytest.approx(pvalue or 1, rel=1e-9, abs=0)
            assert [result.low, result.high] == pytest.approx(case["tango_ci95"], abs=1e-6)


@given(st.tuples(*[st.integers(0, 12)] * 4).filter(any))
def test_swapping_the_models_mirrors_the_result(counts):
    y, a, b = labels(*counts)
    result, swapped = stats.mcnemar(y, a, b), stats.mcnemar(y, b, a)
    assert -1 <= result.low <= result.difference <= result.high <= 1
    assert (swapped.pvalue, -swapped.high) == pytest.approx((result.pvalue, result.low), abs=1e-9)


@pytest.mark.parametrize(("only_a", "pvalue"), [(3, 0.091), (0, 1)])
def test_a_patients_identical_rows_count_once(only_a, pvalue):
    patients = labels(20 - only_a, only_a, 0, 0)
    rows, clusters = [np.repeat(column, 4) for column in patients], np.repeat(np.arange(20), 4)
    result = stats.mcnemar(*rows, clusters=clusters)
    assert (result.method, result.pvalue) == ("obuchowski", pytest.approx(pvalue, abs=5e-4))
    assert result.pvalue_against(0) == pytest.approx(result.pvalue)
    assert result.high == pytest.approx(stats.mcnemar(*patients).high, abs=0.01)
    assert stats.cochran_q(rows[0], rows[1:], clusters=clusters).pvalue == pytest.approx(result.pvalue)


def test_cochrans_q_matches_mlxtend_however_the_models_are_given():
    y, *models = np.random.default_rng(0).integers(3, size=(5, 60))
    named = dict(zip("abcd", models, strict=True))
    for predictions in (models, named, pd.DataFrame(named)):
        result = stats.cochran_q(y, predictions)
        assert (result.statistic, result.pvalue) == pytest.approx(cochrans_q(y, *models))
    assert result.accuracies == pytest.approx([np.mean(model == y) for model in models])


def test_cochrans_q_matches_r(from_r):
    for case in from_r("cochran_q").values():
        result = stats.cochran_q(np.ones(60), np.transpose(case["correct_rows_by_models"]))
        assert (result.statistic, result.df, result.pvalue) == pytest.approx(
            (case["statistic"], case["df"], case["p_value"])
        )


def test_cochrans_q_of_identical_models_has_a_p_of_one():
    assert stats.cochran_q([0, 1, 1], [[0, 1, 0]] * 3).pvalue == 1


@pytest.mark.parametrize(
    ("predicted", "options", "message"),
    [
        ([0.2, 0.9, 1.0], {}, "predicted_b must hold labels"),
        (["no", "yes", "yes"], {}, "predicted_b must hold labels"),
        ([0, 1], {}, "each of the 3 rows"),
        ([0, 1, None], {}, "missing values"),
        ([0, 1, 1], {"method": "midp"}, "Did you mean 'mid_p'"),
        ([0, 1, 1], {"clusters": "aaa"}, "clusters must hold one value"),
        ([0, 1, 1], {"clusters": [7, 7, 7]}, "one cluster"),
    ],
)
def test_bad_input_is_named(predicted, options, message):
    with pytest.raises(InputError, match=message):
        stats.mcnemar([0, 1, 1], [0, 1, 0], predicted, **options)
