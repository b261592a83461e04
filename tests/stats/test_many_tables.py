import numpy as np
import pandas as pd
import pytest
from scipy.stats import friedmanchisquare

from statcmp import InputError, stats


@pytest.mark.parametrize("name", ["no_ties", "ties"])
def test_friedman_matches_r(from_r, name):
    case = from_r("friedman_nemenyi")[name]
    result = stats.friedman(pd.DataFrame(case["scores_blocks_by_models"]))
    chi_square, f = case["friedman_tie_corrected"], case["iman_davenport"]
    assert [
        result.statistic,
        result.pvalue,
        result.iman_davenport,
        result.iman_davenport_pvalue,
    ] == pytest.approx([chi_square["statistic"], chi_square["p_value"], f["statistic"], f["p_value"]])
    assert result.mean_ranks.tolist() == pytest.approx(case["mean_ranks_1_is_highest"])
    assert result.critical_difference == pytest.approx(case["nemenyi_critical_difference_05"])
    nemenyi = np.array(case["nemenyi_p"])[result.pairs["model_a"], result.pairs["model_b"]]
    assert result.pairs["pvalue_nemenyi"].tolist() == pytest.approx(nemenyi, abs=1e-7)


def test_friedman_matches_scipy_with_ties_and_ranks_by_the_metrics_direction():
    scores = pd.DataFrame(np.random.default_rng(0).integers(6, size=(20, 4)) / 10)
    result = stats.friedman(scores)
    assert (result.statistic, result.pvalue) == pytest.approx(friedmanchisquare(*scores.to_numpy().T))
    assert (result.mean_ranks + stats.friedman(scores, higher_is_better=False).mean_ranks).tolist() == [5] * 4


def test_complete_agreement_has_the_p_of_that_coincidence():
    scores = pd.DataFrame(np.outer(np.arange(1, 7), [0.03, 0.02, 0.01]), columns=list("abc"))
    result = stats.friedman(scores)
    assert (result.kendalls_w, result.iman_davenport_pvalue) == pytest.approx((1, 6**-5))
    assert result.pairs["pvalue"].tolist() == pytest.approx([2 / 2**6] * 3)
    assert result.pairs["pvalue_adjusted"].tolist() == pytest.approx([6 / 2**6] * 3)


def test_methods_that_differ_only_by_rounding_give_a_p_of_one():
    result = stats.friedman(pd.DataFrame({"a": [0.1 + 0.2] * 9, "b": [0.3] * 9}))
    assert [result.pvalue, result.iman_davenport_pvalue, *result.pairs["pvalue"]] == [1, 1, 1]


def test_a_missing_score_is_named():
    with pytest.raises(InputError, match="'b' lack some"):
        stats.friedman(pd.DataFrame({"a": [0.7, 0.8], "b": [0.7, None]}))
