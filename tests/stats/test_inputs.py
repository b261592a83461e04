import numpy as np
import pandas as pd
import pytest

from statcmp import stats
from statcmp.errors import InputError

Y = np.array([0, 0, 0, 0, 1, 1, 1, 1])
RISK = np.array([0.1, 0.2, 0.3, 0.6, 0.4, 0.7, 0.8, 0.9])
FOLDS = np.zeros(8, int)
ON_RISKS = [
    stats.auc_interval,
    stats.calibration,
    stats.calibration_curve,
    stats.hosmer_lemeshow,
    lambda y, risk: stats.delong(y, RISK, risk),
    lambda y, risk: stats.paired_bootstrap(y, RISK, risk),
    lambda y, risk: stats.net_benefit(y, risk, [0.5]),
    lambda y, risk: stats.score_folds(y, risk, FOLDS),
]
ON_LABELS = [lambda y, labels: stats.mcnemar(y, y, labels), lambda y, labels: stats.cochran_q(y, [y, labels])]


@pytest.mark.parametrize("function", ON_RISKS + ON_LABELS)
def test_the_same_rows_in_another_order_are_refused(function):
    with pytest.raises(InputError, match="different orders"):
        function(pd.Series(Y), pd.Series(Y)[::-1])


def test_unrelated_indexes_are_paired_by_position():
    assert stats.auc_interval(pd.Series(Y, index=range(90, 10, -10)), pd.Series(RISK)).estimate == 0.9375


@pytest.mark.parametrize("function", ON_RISKS)
@pytest.mark.parametrize("y", [Y + 1, np.where(Y, "yes", "no")])
def test_the_event_is_never_guessed(function, y):
    with pytest.raises(InputError, match="y must"):
        function(y, RISK)


@pytest.mark.parametrize("function", ON_LABELS)
@pytest.mark.parametrize(
    ("y", "labels"), [(Y + 1, Y), (Y, Y + 1), (["yes", "no"], ["Yes", "no"]), (["yes"] * 2, [1, 1])]
)
def test_labels_in_another_coding_are_refused(function, y, labels):
    with pytest.raises(InputError, match="labels like those of y"):
        function(y, labels)


def test_a_class_that_the_test_set_lacks_may_be_predicted():
    assert stats.mcnemar([0, 1, 1], [0, 1, 1], [0, 1, 2]).only_a_correct == 1


@pytest.mark.parametrize("risk", [RISK.tolist(), RISK[:, None]])
def test_one_column_is_the_risk_of_the_event(risk):
    assert stats.score_folds(FOLDS, risk, FOLDS, metrics="accuracy")["accuracy"] == [0.5]
    assert stats.predicted_classes(risk).tolist() == [0, 0, 0, 1, 0, 1, 1, 1]


def test_a_dataframe_can_hold_the_models():
    assert stats.bootstrap_scores(Y, pd.DataFrame({"a": RISK})).scores["a"]["auc"] == 0.9375


def test_single_precision_rounding_gives_no_certainty():
    result = stats.corrected_t(np.float32(RISK + 0.02) - np.float32(RISK), test_train_ratio=1 / 7)
    assert result.difference == pytest.approx(0.02, abs=1e-6)
    assert np.isnan([result.pvalue, result.low]).all()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: stats.calibration(Y, np.c_[RISK, RISK]), "add up to 1"),
        (lambda: stats.score_folds(Y, np.c_[RISK, RISK], FOLDS), "add up to 1"),
        (lambda: stats.score_folds(Y, RISK, RISK), "fold_of_row"),
        (lambda: stats.score_folds(Y, RISK, FOLDS - 1), "fold_of_row"),
        (lambda: stats.score_folds(Y, RISK, FOLDS, weights=-RISK), "weights"),
        (lambda: stats.paired_bootstrap(Y, RISK, RISK, metric="ppv", threshold=50), "threshold"),
        (lambda: stats.paired_bootstrap(Y, RISK, RISK, n_resamples=1e3), "resamples"),
        (lambda: stats.hosmer_lemeshow(Y, RISK, n_groups=0), "n_groups"),
        (lambda: stats.calibration_curve(Y, RISK, n_points=0), "n_points"),
        (lambda: stats.corrected_t(["a", "b"], test_train_ratio=1), "numbers"),
        (lambda: stats.holm(["<0.001"]), "numbers"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call()
