import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss, roc_auc_score

import statcmp
from statcmp.errors import InputError
from statcmp.report.comparison import comparison_report


@pytest.fixture
def saved():
    rng = np.random.default_rng(0)
    is_ill = rng.random(200) < 0.4
    risks = {
        name: 1 / (1 + np.exp(gap / 2 - gap * is_ill + rng.normal(size=200)))
        for name, gap in (("a", 2), ("b", 0.6))
    }
    return pd.DataFrame({"ill": np.where(is_ill, "yes", "no"), **risks})


def compare(table, predictions=("a", "b"), **options):
    return statcmp.compare_predictions(table, target="ill", predictions=predictions, **options)


def test_risks_are_compared_by_delong_with_mcnemar_beside_it(saved):
    result = compare(saved)
    assert (result.test, result.differences.loc[0, "verdict"]) == ("delong", "better")
    assert result.scores.loc["a", "auc"] == pytest.approx(roc_auc_score(saved["ill"], saved["a"]))
    right = (saved[["a", "b"]] >= 0.5).eq(saved["ill"] == "yes", axis=0)
    assert result.other_tests["mcnemar"].loc[0, "only_a_correct"] == (right["a"] & ~right["b"]).sum()


def test_delong_matches_r(r_scores):
    result = statcmp.compare_predictions(r_scores, target="y", predictions=["score_a", "score_b"])
    pair = result.differences.iloc[0]
    assert pair["difference"] == pytest.approx((-0.04639 + 0.06433) / 2, abs=5e-5)
    # pROC refers the statistic to the normal distribution, and a comparison to t.
    assert pair[["pvalue", "low", "high"]].tolist() == pytest.approx([0.7509, -0.04639, 0.06433], abs=1e-3)


@pytest.mark.parametrize("spelling", [("no", "yes"), ("NO", "Yes "), (0, 1), (False, True)])
def test_labels_in_any_spelling_give_accuracy_and_no_auc(saved, spelling):
    labels = saved.assign(a=np.where(saved["a"] >= 0.5, spelling[1], spelling[0]))
    result = compare(labels)
    assert (result.metric, result.test) == ("accuracy", "mcnemar")
    assert result.scores.loc["a", "accuracy"] == compare(saved).scores.loc["a", "accuracy"]
    assert np.isnan(result.scores.loc["a", "auc"])


def test_labels_keep_their_meaning_when_the_event_is_the_lower_code(saved):
    coded = saved.assign(ill=np.where(saved["ill"] == "yes", 1, 2), a=np.where(saved["a"] >= 0.5, 1, 2))
    assert (
        compare(coded, positive=1).scores.loc["a", "sensitivity"]
        == compare(saved).scores.loc["a", "sensitivity"]
    )


def test_repeating_each_patient_adds_no_certainty(saved):
    repeated = pd.concat([saved.assign(patient=saved.index)] * 4)
    once, often = (
        compare(t, **o).differences.iloc[0] for t, o in ((saved, {}), (repeated, {"groups": "patient"}))
    )
    assert often["high"] - often["low"] == pytest.approx(once["high"] - once["low"], rel=0.03)


def test_the_detectable_difference_is_on_the_scale_of_the_interval(saved):
    pair = compare(
        saved.assign(patient=saved.index // 2), groups="patient", metric="accuracy"
    ).differences.iloc[0]
    assert pair["detectable"] == pytest.approx(2.8 / 1.96 * (pair["high"] - pair["low"]) / 2, rel=0.1)


def test_a_row_without_one_prediction_is_left_out_for_all(saved):
    result = compare(saved.assign(b=saved["b"].where(saved.index >= 10)))
    pd.testing.assert_frame_equal(result.scores, compare(saved[10:]).scores)
    assert "missing_predictions" in [finding.code for finding in result.findings]


def test_the_other_classes_risks_are_pointed_out(saved):
    assert compare(saved.assign(a=1 - saved["a"])).findings[0].code == "reversed_predictions"


def test_a_points_score_has_an_auc_and_no_accuracy_until_it_has_a_cut_off(saved):
    points = saved.assign(a=(12 * saved["a"]).round())
    result = compare(points)
    assert result.scores.loc["a", "auc"] == pytest.approx(roc_auc_score(saved["ill"], points["a"]))
    assert result.scores.loc["a"].dropna().index.tolist() == ["auc", "average_precision"]
    assert "In AUC, a was better than b" in repr(comparison_report(result)["answer"])
    cut = compare(points.assign(a_label=np.where(points["a"] >= 5, "yes", "no")))
    assert cut.scores.loc["a", "accuracy"] == ((points["a"] >= 5) == (saved["ill"] == "yes")).mean()


def test_what_a_column_holds_can_be_declared(saved):
    high = compare(saved.assign(a=0.5 + saved["a"] / 2), risks="a", points="b")
    assert high.scores["auc"].tolist() == pytest.approx(compare(saved).scores["auc"].tolist())
    assert high.scores["brier"].notna().tolist() == [True, False]


def test_the_outcome_may_be_given_as_values_beside_a_long_table(saved):
    long = saved.reset_index(names="patient_id").melt(["patient_id", "ill"], var_name="model")
    result = statcmp.compare_predictions(long.drop(columns="ill"), target=long["ill"], predictions="value")
    pd.testing.assert_frame_equal(result.differences, compare(saved).differences)
    assert result.dataset.target == "ill"


def test_a_table_without_the_columns_is_refused(saved):
    with pytest.raises(InputError, match="empty"):
        compare(pd.DataFrame())
    with pytest.raises(InputError, match="no column 'split' for `fold`"):
        compare(saved, fold="split")


def test_three_classes_take_a_column_each():
    rng = np.random.default_rng(0)
    classes = ["high", "low", "mid"]
    table = (
        pd.DataFrame(rng.dirichlet([1, 1, 1], 90), columns=classes)
        .add_prefix("net_")
        .assign(ill=classes * 30)
    )
    expected = log_loss(table["ill"], table.filter(like="net"))
    assert compare(table.assign(net_note=[None, "seen"] * 45), ["net"]).scores.loc[
        "net", "log_loss"
    ] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: t.assign(a=t["a"].mask(t.index == 3, 99)), "but for 1 of its values, such as 99"),
        (lambda t: t.assign(a=np.maximum(t["a"], 1 - t["a"])), "confidence in the predicted label"),
        (lambda t: t.assign(a=1 - t["a"], b=1 - t["b"]), "worse than chance at finding 'yes'"),
        (lambda t: t.assign(a=(10 * t["a"]).round(), b=t["b"].round()), "share no metric"),
        (lambda t: t.assign(a=np.inf), "no finite number"),
        (lambda t: t.assign(a="perhaps"), "'perhaps', which is not one of the outcome's labels"),
        (lambda t: t.rename(columns={"a": "aa"}), "Did you mean 'aa'"),
    ],
)
def test_a_column_that_is_no_prediction_is_refused(saved, change, message):
    with pytest.raises(InputError, match=message):
        compare(change(saved))


def test_several_data_sets_are_not_pooled_unasked():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.random((200, 2)), columns=["a", "b"]).assign(
        dataset=np.repeat(["heart", "liver"], 100)
    )
    options = {"target": "y", "predictions": ["a", "b"]}
    table["y"] = rng.random(200) < table["a"]
    with pytest.raises(InputError, match="several data sets"):
        statcmp.compare_predictions(table, **options)
    assert statcmp.compare_predictions(table, subgroup="dataset", **options).subgroups is not None
