import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import statcmp
from statcmp.errors import InputError
from statcmp.report.document.blocks import Figure
from statcmp.report.scores import scores_report
from statcmp.run.cli import main


@pytest.fixture
def folds():
    """Three repeats of five folds."""
    rng = np.random.default_rng(0)
    shared = rng.normal(0.8, 0.03, 15)
    scores = {model: shared + rng.normal(gap, 0.02, 15) for model, gap in (("a", 0.02), ("b", 0))}
    return pd.DataFrame({"repeat": np.arange(15) // 5 + 1, "fold": np.arange(15) % 5 + 1, **scores})


@pytest.fixture
def datasets():
    rng = np.random.default_rng(1)
    scores = rng.uniform(0.6, 0.85, (12, 1)) + rng.normal([0.05, 0.04, 0], 0.015, (12, 3))
    return pd.DataFrame(scores, pd.Index([f"set {at}" for at in range(12)], name="dataset"), list("abc"))


def pvalue(folds, ratio):
    t = stats.ttest_rel(folds["a"], folds["b"]).statistic / np.sqrt(1 + len(folds) * ratio)
    return 2 * stats.t.sf(abs(t), len(folds) - 1)


def caret(t):
    labels = "Fold" + t["fold"].astype(str) + ".Rep" + t["repeat"].astype(str)
    columns = {f"{model}~{name}": s * t[model] for model in "ab" for name, s in (("Sens", 0.5), ("ROC", 1))}
    return pd.DataFrame({"Resample": labels, **columns}).sort_values("Resample")


def tidymodels(t):
    t = t.melt(["repeat", "fold"], var_name="wflow_id", value_name=".estimate")
    t = t.assign(id="Repeat" + t.pop("repeat").astype(str), id2="Fold" + t.pop("fold").astype(str))
    return pd.concat(
        [t.assign(**{".metric": "accuracy", ".estimate": 0.5}), t.assign(**{".metric": "roc_auc"})]
    )


def mlr3(t):
    t = t.assign(iteration=range(1, 16)).melt("iteration", list("ab"), "learner_id", "classif.auc")
    return t.assign(nr=[1] * 15 + [2] * 15, task_id="pima", **{"classif.ce": 0.2})


def pycaret(t):
    index = pd.Index([*range(15), "Mean", "Std"], name="Fold")
    return {m: pd.DataFrame({"Accuracy": 0.7, "AUC": [*t[m], t[m].mean(), t[m].std()]}, index) for m in "ab"}


def cross_validate(t, name="test_roc_auc", sign=1):
    return {
        m: {"fit_time": np.ones(15), name: sign * t[m].to_numpy(), "train_roc_auc": np.ones(15)} for m in "ab"
    }


@pytest.mark.parametrize(
    ("save", "options"),
    [
        (lambda t: t, {"metric": "auc"}),
        (lambda t: t.drop(columns="repeat"), {"metric": "auc"}),
        (lambda t: t.assign(fold=range(15)), {"metric": "auc"}),
        (
            lambda t: t.melt(["repeat", "fold"], var_name="model").sample(frac=1, random_state=0),
            {"metric": "auc"},
        ),
        (lambda t: t.melt(["repeat", "fold"], var_name="model", value_name="score"), {"metric": "auc"}),
        (lambda t: 100 * t[["a", "b"]], {"metric": "AUC", "folds": 5}),
        (lambda t: {m: list(t[m]) for m in "ab"}, {"higher_is_better": True, "folds": 5}),
        (lambda t: pd.concat([t, t.query("repeat == 1").assign(repeat=4)]), {"metric": "auc"}),
        (caret, {}),
        (tidymodels, {}),
        (mlr3, {"folds": 5}),
        (pycaret, {"folds": 5}),
        (cross_validate, {"folds": 5}),
        (lambda t: cross_validate(t, "test_score"), {"metric": "roc_auc", "folds": 5}),
    ],
)
def test_every_layout_gives_the_corrected_t(folds, save, options):
    result = statcmp.compare_scores(save(folds), **options)
    assert result.differences.loc[0, "pvalue"] == pytest.approx(pvalue(folds, 1 / 4))
    assert (result.plan.phrase, result.ranking.index[0]) == ("3 repeats of 5-fold cross-validation", "a")


def test_ten_repeats_of_ten_folds_are_not_a_hundred_folds():
    gaps = np.array([0.05, -0.03, 0.02, 0.04, -0.02, 0, 0.03, -0.01, 0.06, -0.04] * 10)
    base = np.linspace(0.7, 0.8, 100)
    result = statcmp.compare_scores({"a": base + gaps, "b": base}, metric="accuracy", folds=10)
    assert result.differences.loc[0, "pvalue"] == pytest.approx(0.390747, abs=1e-6)


def test_random_splits_take_their_share_and_a_negated_loss_is_a_loss(folds):
    result = statcmp.compare_scores(cross_validate(folds, "test_neg_log_loss", -1), test_share=0.3)
    assert result.differences.loc[0, "pvalue"] == pytest.approx(pvalue(folds, 3 / 7))
    assert (result.ranking.index[0], result.scores.loc["a", "log_loss"]) == (
        "b",
        pytest.approx(folds["a"].mean()),
    )


def test_a_constant_difference_gets_no_verdict():
    result = statcmp.compare_scores({"a": [0.8] * 10, "b": [0.82] * 10}, metric="auc", folds=10)
    assert result.differences.loc[0, "verdict"] == "no verdict"


@pytest.mark.parametrize(
    ("save", "options", "message"),
    [
        (lambda t: t[["a", "b"]], {}, "Say what the 15 scores"),
        (lambda t: t.assign(fold=range(15)).drop(columns="repeat"), {}, "Say what the 15 scores"),
        (lambda t: t[["a", "b"]], {"folds": 10}, "not whole repeats of 10"),
        (lambda t: t, {"folds": 15}, "shows 5 folds"),
        (lambda t: t, {"dataset": "rows"}, "not independent"),
        (lambda t: t.assign(study="pima"), {"dataset": "study"}, "from 2 to 2,000 of them.* has 1\\."),
        (lambda t: pd.concat([t[["a", "b"]]] * 200), {"dataset": "rows"}, "from 2 to 2,000 of them"),
        (lambda t: t, {"metric": None}, "whether higher values"),
        (lambda t: t, {"higher_is_better": False}, "contradicts"),
        (lambda t: t.assign(n=200), {}, "'n' has the score 200"),
        (lambda t: t.assign(c=[0.5] * 14 + ["failed"]), {}, "'c' has no score.* row 15"),
        (lambda t: t.assign(b=t["b"].mask(t.index == 2)), {}, "'b' has no score.* row 3"),
        (lambda t: tidymodels(t)[:-1], {}, "cannot be paired"),
        (lambda t: t.rename(columns={"repeat": "depth"}), {"models": ["a", "b"]}, "for each 'depth'"),
        (lambda t: t.assign(set=["train", "test", "test"] * 5), {}, "training rows"),
        (lambda t: t[["a", "b"]].T.rename_axis("model"), {}, "transpose"),
        (caret, {"metric": "f1"}, "'Sens', 'ROC'"),
    ],
)
def test_nothing_is_assumed(folds, save, options, message):
    with pytest.raises(InputError, match=message):
        statcmp.compare_scores(save(folds), **{"metric": "auc"} | options)


def test_data_sets_are_judged_by_wilcoxon_and_ranked_by_friedman(datasets):
    result = statcmp.compare_scores(datasets, metric="auc")
    expected = [stats.wilcoxon(datasets[a], datasets[b]).pvalue for a, b in ("ab", "ac", "bc")]
    assert result.differences["pvalue"].tolist() == pytest.approx(expected)
    assert result.friedman.pvalue == pytest.approx(stats.friedmanchisquare(*datasets.T.to_numpy()).pvalue)
    assert "c" not in result.best
    assert result.fold_scores.loc[("b", "set 3"), "auc"] == datasets.loc["set 3", "b"]
    assert "critical_difference" in [figure.name for figure in scores_report(result).blocks(Figure)]


def test_the_folds_of_a_data_set_are_averaged_and_few_data_sets_get_no_verdict(datasets):
    by_fold = pd.concat([(datasets[:6] + gap).assign(fold=gap) for gap in (-0.01, 0.01)])
    result = statcmp.compare_scores(by_fold, metric="auc")
    np.testing.assert_allclose(result.table, datasets[:6])
    assert "takes at least 7 data sets" in repr(scores_report(result)["answer"])
    assert statcmp.compare_scores(by_fold, metric="auc", models=["a", "c"]).best == ["a"]


@settings(max_examples=10, deadline=None, derandomize=True)
@given(st.integers(0, 1000), st.sampled_from([{"dataset": "rows"}, {"folds": 5}]))
def test_an_error_rate_gives_the_verdicts_of_its_accuracy(seed, design):
    scores = pd.DataFrame(np.random.default_rng(seed).normal([0.8, 0.76], 0.02, (10, 2)), columns=["a", "b"])
    right = statcmp.compare_scores(scores, metric="accuracy", **design)
    wrong = statcmp.compare_scores(1 - scores, metric="error", **design)
    assert (right.best, right.differences["verdict"][0]) == (wrong.best, wrong.differences["verdict"][0])


def test_the_command_writes_a_report(datasets, tmp_path):
    datasets.rename(columns={"a": "<b>a</b>"}).to_csv(tmp_path / "scores.csv")
    assert (
        main(["scores", str(tmp_path / "scores.csv"), "--metric", "auc", "--out", str(tmp_path / "out")]) == 0
    )
    results = json.loads((tmp_path / "out/results.json").read_text())
    assert (results["test"], results["data"]["name"]) == ("wilcoxon", "scores.csv")
    assert "<b>a" not in (tmp_path / "out/report.html").read_text(encoding="utf-8")


def test_data_sets_that_were_scored_in_another_metric_do_not_vanish(datasets):
    long = datasets.rename_axis("dataset").reset_index().melt("dataset", var_name="model", value_name="score")
    long["metric"] = np.where(long["dataset"].isin(datasets.index[:3]), "log_loss", "auc")
    with pytest.raises(InputError, match=r"3 of the \d+ splits or data sets have no score in 'auc'"):
        statcmp.compare_scores(long)
