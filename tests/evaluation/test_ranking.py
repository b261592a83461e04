import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import accuracy_score, make_scorer
from sklearn.multiclass import OutputCodeClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

import statcmp
from statcmp.evaluation.comparison.verdicts import rank, recommend, verdict_table
from statcmp.findings import answer_lines
from statcmp.report.comparison import comparison_report
from statcmp.report.scores import scores_report
from statcmp.report.writers.files import as_json
from statcmp.stats import METRICS, Difference

MODELS = {"splines": None, "weak": statcmp.Model("logistic", predictors=["weight"]), "ridge": None}


def compare(table, **options):
    return statcmp.compare(
        table, **{"target": "ill", "models": MODELS, "n_jobs": 1, "progress": False} | options
    )


def answer(result):
    return repr(comparison_report(result)["answer"])


@pytest.mark.parametrize("metric", ["auc", "brier"])
def test_the_answer_ranks_marks_and_bounds(patients, metric):
    result = compare(patients(), metric=metric)
    assert result.ranking.index[-1] == "weak"
    assert sorted(result.best) == sorted(result.ranking.loc["weak", "beaten_by"]) == ["ridge", "splines"]
    assert result.recommended == "splines"  # its loss is over 2% lower than that of ridge
    pair = result.differences.set_index(["model_a", "model_b"]).loc["splines", "ridge"]
    bound = -pair["low"] if metric == "auc" else pair["high"]
    assert result.ranking.loc["splines", "most_behind"] == bound
    assert (result.ranking["lead_high"] >= 0).tolist() == result.ranking["unbeaten"].tolist()
    text = answer(result)
    assert text.startswith("The model to use is spline regression, with ")
    printed = float(text.split("No model beats spline regression by more than ")[1].split()[0])
    assert bound <= printed < 1.1 * bound
    assert "not a proven winner" in text
    assert "Not shown to do better than chance: weak." in text
    assert text.count("AUC is how often") == 1
    assert set(result.differences["adjustment"]) == {"max_t"}


def test_against_a_reference_no_bound_is_claimed_for_pairs_that_were_not_tested(patients):
    result = compare(patients(), reference="weak", test="holdout", margin=0.01)
    assert result.ranking["most_behind"].notna().tolist() == [False, False, True]
    assert "compared with weak only" in answer(result)
    assert "spline regression and ridge regression were non-inferior to weak" in answer(result)


@pytest.mark.parametrize(
    ("losses", "expected"),
    [
        ({"own": 0.503, "net": 0.5, "full": 0.505, "base": 0.509}, "base"),
        ({"own": 0.503, "net": 0.5, "full": 0.505, "base": 0.511}, "full"),
        ({"own": 0.503, "net": 0.5, "full": 0.6, "base": 0.6}, "net"),
        ({"own": 0.5, "net": 0.502, "full": 0.505, "base": 0.509}, "own"),
    ],
)
def test_a_simpler_model_is_preferred_only_when_it_is_nearly_as_good(losses, expected):
    kinds, sizes = {"own": None, "full": "splines", "base": "splines", "net": "dense"}, {"full": 9, "base": 3}
    assert recommend(pd.Series(losses), METRICS["log_loss"], kinds, sizes) == expected
    assert recommend(1 - pd.Series(losses), METRICS["auc"], kinds, sizes) == expected
    assert recommend(1 - pd.Series(losses), METRICS["net_benefit"], kinds, sizes) == min(
        losses, key=losses.get
    )


class Overconfident(LogisticRegression):
    def predict_proba(self, X):
        return expit(4 * logit(super().predict_proba(X)))


def test_the_advice_goes_by_log_loss_unless_a_metric_is_named_or_risks_are_lacking(patients):
    honest = statcmp.Model("ridge", predictors=["glucose"])
    table, options = patients(300), {"test": "corrected_t", "repeats": 1}
    models = {"bold": statcmp.Model(Overconfident(), predictors=["glucose", "smoker"]), "honest": honest}
    result = compare(table, models=models, **options)
    assert (result.best, result.recommended) == (["bold", "honest"], "honest")
    assert "The risks given by bold cannot be believed" in answer(result)
    named = compare(table, models=models, metric="auc", **options)
    assert named.recommended == "bold"
    assert "Its risks were miscalibrated: they were too extreme" in answer(named)
    svm = statcmp.Model(LinearSVC(), predictors=["glucose", "smoker"])
    assert compare(table, models={"svm": svm, "honest": honest}, **options).recommended == "svm"


def test_of_two_models_that_rank_alike_the_one_with_better_risks_is_chosen():
    risk = np.random.default_rng(0).random(400)
    table = pd.DataFrame({"high": risk**0.3, "good": risk, "points": 40 * risk})
    table["y"] = np.random.default_rng(1).random(400) < risk
    result = statcmp.compare_predictions(table, target="y", predictions=["high", "good", "points"])
    assert (result.advice_metric.name, result.recommended) == ("auc", "good")


def test_an_unpruned_tree_is_not_cleared_of_faults_in_its_risks(patients):
    text = answer(compare(patients(), models={"tree": DecisionTreeClassifier()}, test="holdout"))
    assert "only 0 or 1" in text and "no fault shown" not in text


def test_a_score_outside_its_declared_range_is_refused(patients):
    metric = statcmp.Metric(lambda y, labels: 2.0, needs="labels", higher_is_better=True, range=(0, 1))
    with pytest.raises(statcmp.InputError, match="gave 2, which is outside its `range`"):
        compare(patients(), metric=metric, test="holdout")


def test_no_model_is_recommended_on_noise(patients):
    result = compare(patients().drop(columns=["glucose", "smoker"]), models=["logistic", "ridge"])
    assert result.recommended is None
    assert answer(result).startswith("No model was shown to do better than chance, so none is recommended.")


def test_a_gross_difference_in_log_loss_is_found_on_a_real_table(shared):
    options = {"target": "Biopsy", "positive": 1, "exclude": ["Hinselmann", "Schiller", "Citology"]}
    options["substitutions"] = {
        f"STDs: Time since {which} diagnosis": "blank = missing" for which in ("first", "last")
    }
    path, models = shared("data/risk_factors_cervical_cancer.csv"), {"ridge": None, "bayes": GaussianNB()}
    pair = compare(path, models=models, metric="log_loss", repeats=2, **options).differences.iloc[0]
    assert (pair["verdict"], pair["ratio_high"] < 0.2) == ("better", True)


@pytest.mark.parametrize(("margin", "target"), [(None, 0.01), (0.004, 0.004)])
def test_the_rows_needed_give_80_percent_power(margin, target):
    table = verdict_table({("a", "b"): Difference.from_t(0.01, 0.02, np.inf)}, "auc", margin, size=500)
    error = 0.02 * np.sqrt(500 / table.loc[0, "size_needed"])
    estimates = np.random.default_rng(0).normal(target, error, 100_000)
    assert np.mean(estimates > 1.96 * error) == pytest.approx(0.8, abs=0.005)


def test_a_model_that_finds_no_events_is_never_headlined_by_its_accuracy():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.normal(size=400), "ill": np.arange(400) < 30})
    assert "accuracy 0.9" not in answer(compare(table, models=["logistic"], test="holdout"))
    asked = compare(
        table, models={"never": DummyClassifier(), "ridge": None}, metric="accuracy", test="holdout"
    )
    assert answer(asked).startswith("Almost no events were found by never and ridge regression")
    assert asked.recommended is None and "model to use" not in answer(asked)
    for metric in (accuracy_score, make_scorer(accuracy_score)):
        assert answer(compare(table, models=["ridge"], metric=metric, test="holdout")).startswith("Almost no")
    too_few = compare(table[20:], models=["ridge", "logistic"], metric="accuracy", test="holdout")
    assert answer(too_few).startswith("Almost no events")
    labels_only = OutputCodeClassifier(GaussianNB(), code_size=4, random_state=0)
    assert compare(table, models=[labels_only], test="holdout").metric == "balanced_accuracy"


def test_identical_models_are_called_so_and_neither_is_the_simpler(patients):
    text = answer(compare(patients(), models={"a": "logistic", "b": "logistic"}, test="corrected_t"))
    assert "Identical in AUC throughout: a and b." in text
    assert "is simpler than" not in text


def test_the_bound_claims_nothing_of_a_model_without_a_score(patients):
    models = {"svm": LinearSVC(), "ridge": None, "logistic": None}
    text = answer(compare(patients(), models=models, metric="brier", test="holdout"))
    assert "No model with a score beats " in text


CLOSE = {"a": [0.801, 0.822, 0.8411, 0.8312, 0.79], "b": [0.8, 0.821, 0.84, 0.83, 0.7891]}


def test_a_clear_difference_within_the_margin_is_not_denied():
    report = scores_report(statcmp.compare_scores(CLOSE, metric="auc", folds=5, margin=0.01))
    assert "Neither a nor b was shown to be better in AUC by enough to" in report.results["answer"]
    assert "a and b were non-inferior to each other" in report.results["answer"]


def test_a_winner_by_a_bold_test_is_never_quoted_without_the_caution():
    report = scores_report(statcmp.compare_scores(CLOSE, metric="auc", folds=5))
    verdict, caution = answer_lines(as_json(report.results))
    assert verdict.endswith("In AUC, a was better than b.")
    assert "1 in 6" in caution


def test_among_many_models_the_answer_counts_the_beaten_and_plots_the_leaders_pairs():
    noise = np.random.default_rng(0).normal(0, 0.002, (10, 9))
    scores = pd.DataFrame(noise + np.linspace(0.9, 0.5, 9)).add_prefix("m")
    report = scores_report(statcmp.compare_scores(scores, metric="auc", folds=10))
    assert report.results["answer"].endswith("In AUC, m0 was better than 8 other models.")
    assert "Of the 36 pairs, 8 with m0 are shown." in report["tests"].blocks[2].caption


def test_no_limit_passes_the_width_of_the_scale():
    intervals = pd.DataFrame({"estimate": [0.9, 0.8]}, ["a", "b"])
    differences = verdict_table({("a", "b"): Difference.from_t(0.1, 0.4, 2)}, "auc", None)
    assert rank(intervals, differences, METRICS["auc"])["most_behind"].tolist() == [1, 1]
