import numpy as np
import pytest
from sklearn import metrics as sk
from sklearn.datasets import load_wine
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

import statcmp
from statcmp import InputError
from statcmp.report.comparison import comparison_report

FOLDS = StratifiedKFold(3, shuffle=True, random_state=0)
MODELS = {"linear": make_pipeline(StandardScaler(), LogisticRegression()), "bayes": GaussianNB()}


@pytest.fixture(scope="module")
def table(patients):
    return patients()[["glucose", "weight", "ill"]].assign(ill=lambda t: (t["ill"] == "yes").astype(int))


def compare(table, metric, **options):
    defaults = {"target": "ill", "models": MODELS, "cv": FOLDS, "test": "corrected_t", "n_jobs": 1}
    return statcmp.compare(table, metric=metric, **defaults | options, progress=False)


def assert_as_scikit_learn(result, table, scoring, sign=1, model="linear"):
    X, y = table.iloc[:, :-1], table.iloc[:, -1]
    expected = cross_val_score(MODELS.get(model, model), X, y, cv=FOLDS, scoring=scoring)
    np.testing.assert_allclose(result.fold_scores.loc["linear", result.metric], sign * expected)


def worst_error(y, risk):
    return np.abs(y - risk).max()


def missed(y, y_pred):
    return np.sum((y == 1) & (y_pred == 0))


def own_scorer(estimator, X, y):
    return -np.abs(y - estimator.predict_proba(X)[:, 1]).max()


@pytest.mark.parametrize(
    "scoring",
    [
        *("f1", "average_precision", "roc_auc", "recall", "f1_macro", "jaccard", "d2_log_loss_score"),
        sk.make_scorer(sk.fbeta_score, beta=2),
        sk.make_scorer(sk.roc_auc_score, response_method="predict_proba", max_fpr=0.2),
        sk.make_scorer(sk.hinge_loss, response_method="decision_function", greater_is_better=False),
        sk.get_scorer("neg_log_loss"),
        own_scorer,
    ],
    ids=lambda scoring: getattr(scoring, "__name__", str(scoring)),
)
def test_a_scorer_or_its_name_scores_as_in_scikit_learn(table, scoring):
    result = compare(table, scoring)
    assert_as_scikit_learn(result, table, scoring)
    assert result.measure.higher_is_better


@pytest.mark.parametrize(
    ("function", "needs", "higher_is_better"),
    [
        (worst_error, "probabilities", None),
        (missed, "labels", False),
        (sk.cohen_kappa_score, "labels", True),
        (sk.brier_score_loss, "probabilities", False),
    ],
)
def test_a_function_is_given_what_it_needs(table, function, needs, higher_is_better):
    metric = (
        function
        if higher_is_better is not None
        else statcmp.Metric(function, needs=needs, higher_is_better=False)
    )
    result = compare(table, metric)
    method = "predict" if needs == "labels" else "predict_proba"
    assert_as_scikit_learn(result, table, sk.make_scorer(function, response_method=method))
    assert result.measure.higher_is_better == bool(higher_is_better)
    assert result.measure.label in repr(comparison_report(result)["performance"])


@pytest.mark.parametrize("labels", [("no", "yes"), (1, 2)])
@pytest.mark.parametrize("scored", [0, 1])
def test_a_scorers_pos_label_is_one_of_the_users_labels(table, labels, scored):
    labelled = table.assign(ill=table["ill"].map(dict(enumerate(labels))))
    scorer = sk.make_scorer(sk.precision_score, pos_label=labels[scored])
    assert_as_scikit_learn(compare(labelled, scorer, positive=labels[1]), labelled, scorer)


@pytest.mark.parametrize("scoring", ["f1_weighted", "roc_auc_ovo", "top_k_accuracy"])
def test_scorers_take_three_classes(scoring):
    wine = load_wine(as_frame=True).frame.iloc[:, [0, 1, -1]]
    assert_as_scikit_learn(compare(wine, scoring, target="target"), wine, scoring)


def test_a_model_without_risks_gives_its_decisions_to_a_scorer(table):
    svm, scorer = make_pipeline(StandardScaler(), LinearSVC()), sk.get_scorer("average_precision")
    assert_as_scikit_learn(compare(table, scorer, models={"linear": svm}), table, scorer, model=svm)


@pytest.mark.parametrize("test", ["split_half", "holdout"])
def test_an_own_function_gets_the_built_in_metrics_test(table, test):
    metric = statcmp.Metric(sk.brier_score_loss, needs="probabilities", higher_is_better=False, range=(0, 2))
    own, built_in = (
        compare(table, m, cv=None, test=test, models=["ridge", "logistic"]) for m in (metric, "brier")
    )
    columns = ["difference", "low", "high", "pvalue"]
    np.testing.assert_allclose(own.differences[columns], built_in.differences[columns])


def test_net_benefit_is_the_decision_curve_at_the_threshold(table):
    result = compare(table, "net_benefit", threshold=0.2, cv=None, test="holdout")
    stored = result.predictions_table()
    treated = stored["linear"] >= 0.2
    (_, false), (_, true) = sk.confusion_matrix(stored["ill"] == "1", treated)
    assert result.scores.loc["linear", "net_benefit"] == pytest.approx((true - false / 4) / len(stored))


def test_a_fold_without_predicted_events_does_not_void_ppv_or_mcc(table):
    result = compare(table, "ppv", cv=None, test=None, threshold=0.9, models=["ridge", "logistic"])
    by_fold = result.fold_scores.loc["logistic"]
    assert by_fold["ppv"].hasnans
    assert result.scores.loc["logistic", "ppv"] == pytest.approx(by_fold["ppv"].mean())
    assert result.intervals.loc["logistic", "mcc"].notna().all()


@pytest.mark.parametrize(
    ("metric", "message"),
    [
        (lambda y, y_pred: np.mean((y - y_pred) ** 2), "Say what the function 'score' takes"),
        (lambda estimator, X, y: X["glucose"].mean(), "asks for more than a model's predictions"),
        (
            statcmp.Metric(sk.f1_score, needs="probabilities", higher_is_better=True),
            "failed on the predicted",
        ),
        ("f1_makro", "Did you mean 'f1_macro'"),
        ("nowhere.cost", "cannot be imported"),
        (3, "must be a name, a scorer"),
    ],
)
def test_a_metric_that_could_mislead_is_refused(table, metric, message):
    with pytest.raises(InputError, match=message):
        compare(table, metric)
