import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as sk

from statcmp import InputError
from statcmp.stats import METRICS, Metric, score_folds


def by_scikit_learn(y, probabilities, weights):
    n_classes = probabilities.shape[1]
    predicted = probabilities.argmax(axis=1) if n_classes > 2 else (probabilities[:, 1] >= 0.5).astype(int)
    events = range(n_classes) if n_classes > 2 else [1]
    weighted = {"sample_weight": weights}

    def against_rest(score, **options):
        return np.mean([score(y == c, predicted == c, **weighted, **options) for c in events])

    return {
        "auc": np.mean([sk.roc_auc_score(y == c, probabilities[:, c], **weighted) for c in events]),
        "brier": sk.brier_score_loss(y, probabilities, **weighted),
        "log_loss": sk.log_loss(y, probabilities, **weighted),
        "accuracy": sk.accuracy_score(y, predicted, **weighted),
        "balanced_accuracy": sk.balanced_accuracy_score(y, predicted, **weighted),
        "sensitivity": against_rest(sk.recall_score),
        "specificity": against_rest(sk.recall_score, pos_label=False),
        "ppv": against_rest(sk.precision_score),
        "npv": against_rest(sk.precision_score, pos_label=False),
        "f1": against_rest(sk.f1_score),
        "average_precision": np.mean(
            [sk.average_precision_score(y == c, probabilities[:, c], **weighted) for c in events]
        ),
        "net_benefit": np.average(predicted * (2 * y - 1), weights=weights) if n_classes == 2 else np.nan,
        "mcc": sk.matthews_corrcoef(y, predicted, **weighted),
    }


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("weighted", [False, True])
def test_every_metric_matches_scikit_learn_with_ties_and_zero_probabilities(n_classes, weighted):
    rng = np.random.default_rng(0)
    y, folds = rng.integers(n_classes, size=300), rng.integers(3, size=300)
    probabilities = rng.multinomial(8, (1 + np.eye(n_classes)[y]) / (n_classes + 1)) / 8
    weights = rng.uniform(0.1, 3, 300) if weighted else np.ones(300)
    scores = score_folds(y, probabilities, folds, weights=weights if weighted else None)
    assert list(scores) == list(METRICS)
    for fold in range(3):
        rows = folds == fold
        expected = by_scikit_learn(y[rows], probabilities[rows], weights[rows])
        assert {name: values[fold] for name, values in scores.items()} == pytest.approx(expected, nan_ok=True)


@given(st.integers(0, 1000), st.integers(1, 300))
def test_a_fold_scores_the_same_alone_and_among_others(seed, n_folds):
    rng = np.random.default_rng(seed)
    folds = rng.permutation(np.arange(6 * n_folds) % n_folds)
    y, risk = rng.integers(2, size=len(folds)), rng.random(len(folds)).round(1)
    last = folds == n_folds - 1
    alone = score_folds(y[last], risk[last], np.zeros(6))
    for name, values in score_folds(y, risk, folds).items():
        np.testing.assert_allclose(values[-1], alone[name][0])


def test_a_risk_at_the_threshold_is_an_event():
    assert score_folds([1, 0], [0.3, 0.29], [0, 0], threshold=0.3)["accuracy"] == 1


def test_what_a_fold_cannot_give_is_nan_not_zero():
    scores = score_folds([0, 0, 0, 1], [0.1, 0.7, 0.2, 0.3], [0, 0, 2, 2], weights=[0.1, 0.2, 0.3, 0.7])

    def unavailable(fold):
        return {name for name, values in scores.items() if np.isnan(values[fold])}

    assert unavailable(0) == {"auc", "balanced_accuracy", "sensitivity", "mcc", "f1", "average_precision"}
    assert unavailable(1) == set(METRICS)
    assert unavailable(2) == {"ppv"}
    assert scores["mcc"][2] == sk.matthews_corrcoef([0, 1], [0, 0])


def test_predicting_the_training_prevalence_has_an_auc_of_one_half():
    y, folds = [1, 1, 0, 1, 0, 0], [0, 0, 0, 1, 1, 1]
    assert score_folds(y, np.repeat([1 / 3, 2 / 3], 3), folds)["auc"].tolist() == [0.5, 0.5]


@pytest.mark.parametrize(
    ("y", "risk", "options", "message"),
    [
        ([1, 2], [0.1, 0.9], {}, "class numbers from 0 to 1"),
        (["no", "yes"], [0.1, 0.9], {}, "class numbers"),
        ([0, 1], [10, 90], {}, "between 0 and 1"),
        ([0, 1], [0.1, np.nan], {}, "missing"),
        ([0, 1, 1], [0.1, 0.9], {}, "rows must match"),
        ([0, 1], [0.1, 0.9], {"weights": [1]}, "each of 2 rows"),
        ([0, 1], [0.1, 0.9], {"metrics": ["acuracy"]}, "Did you mean 'accuracy'"),
    ],
)
def test_bad_input_is_named(y, risk, options, message):
    with pytest.raises(InputError, match=message):
        score_folds(y, risk, [0, 0], **options)


def test_workers_can_score_without_loading_scipy_or_pandas():
    code = "import sys, statcmp.stats.scoring; sys.exit(bool({'scipy', 'pandas'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


@pytest.mark.parametrize("choices", [[0.5], [0, 0.5, 1.7], [0, 1, 3]])
def test_a_users_metric_is_weighted_as_in_scikit_learn(choices):
    rng = np.random.default_rng(0)
    risk, folds, weights = rng.random(90), np.arange(90) % 3, rng.choice(choices, 90)
    y = (rng.random(90) < risk) * 1
    for function, needs, predicted in (
        (sk.cohen_kappa_score, "labels", (risk >= 0.5) * 1),
        (sk.brier_score_loss, "probabilities", risk),
    ):
        metric = Metric(function, needs=needs, higher_is_better=True)
        [scores] = score_folds(y, risk, folds, weights=weights, metrics=[metric]).values()
        expected = [function(y[k::3], predicted[k::3], sample_weight=weights[k::3]) for k in range(3)]
        np.testing.assert_allclose(scores, expected)


def test_a_metric_without_sample_weight_takes_only_whole_weights():
    errors = Metric(lambda y, predicted: np.sum(y != predicted), needs="labels", higher_is_better=False)
    rows = ([0, 1], [0.9, 0.9], [0, 0])
    assert score_folds(*rows, weights=[3, 1], metrics=[errors])["score"] == [3]
    with pytest.raises(InputError, match="sample_weight"):
        score_folds(*rows, weights=[1.5, 1], metrics=[errors])
