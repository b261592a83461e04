"""Cross-validation by other tools. The layouts are those of caret 6.0, tune 2.0 and mlr3 1.5."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.datasets import load_wine
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import RepeatedStratifiedKFold, StratifiedShuffleSplit, TimeSeriesSplit
from sklearn.svm import LinearSVC

import statcmp
from statcmp.errors import InputError
from statcmp.report.comparison import comparison_report
from statcmp.report.writers.files import write_csv

N, FOLDS, REPEATS = 120, 5, 3
TESTED = ["difference", "low", "high", "pvalue", "pvalue_adjusted"]


def loop(splitter):
    """What a hand-written loop saves."""
    rng = np.random.default_rng(0)
    y = (rng.random(N) < 0.4).astype(int)
    signals = {name: gap * y + rng.normal(size=N) for name, gap in (("a", 1.5), ("b", 1))}
    parts = [
        pd.DataFrame({"row": test, "repeat": at // FOLDS, "fold": at % FOLDS, "y": y[test]}).assign(
            **{m: stats.logistic.cdf(s[test] + rng.normal(-1, 0.2, len(test))) for m, s in signals.items()}
        )
        for at, (_, test) in enumerate(splitter.split(y, y))
    ]
    return pd.concat(parts, ignore_index=True)


@pytest.fixture(scope="module")
def saved():
    return loop(RepeatedStratifiedKFold(n_splits=FOLDS, n_repeats=REPEATS, random_state=0))


def by_hand(table, ratio):
    """Nadeau and Bengio's test from scikit-learn's AUCs and SciPy's plain t."""
    folds = [own for _, own in table.groupby(["repeat", "fold"])]
    gaps = [roc_auc_score(own["y"], own["a"]) - roc_auc_score(own["y"], own["b"]) for own in folds]
    t = stats.ttest_1samp(gaps, 0).statistic / np.sqrt(1 + len(gaps) * ratio)
    return [np.mean(gaps), 2 * stats.t.sf(abs(t), len(gaps) - 1)]


def long(table):
    return table.melt([name for name in table if name not in "ab"], var_name="model", value_name="p")


def caret(table):
    t = long(table)
    resample = "Fold" + (t["fold"] + 1).astype(str) + ".Rep" + (t["repeat"] + 1).astype(str)
    labels = {"pred": np.where(t["p"] > 0.5, "Yes", "No"), "y": np.where(t["y"], "Yes", "No")}
    columns = {"No": 1 - t["p"], "Yes": t["p"], "rowIndex": t["row"] + 1, "Resample": resample}
    return pd.DataFrame({"model": t["model"], "parameter": "none", **labels, **columns})


def tidymodels(table):
    t = long(table)
    ids = {"id": "Repeat" + (t["repeat"] + 1).astype(str), "id2": "Fold" + (t["fold"] + 1).astype(str)}
    risks = {".pred_class": t["p"].round(), ".pred_0": 1 - t["p"], ".pred_1": t["p"]}
    return pd.DataFrame(
        {"wflow_id": t["model"], "model": "tree", **risks, **ids, "y": t["y"], ".row": t["row"]}
    )


def mlr3(table):
    t = long(table)
    ids = {"learner_id": t["model"], "iteration": t["repeat"] * FOLDS + t["fold"] + 1, "row_ids": t["row"]}
    return pd.DataFrame(
        {**ids, "y": t["y"], "response": t["p"].round(), "prob.1": t["p"], "prob.0": 1 - t["p"]}
    )


def numbered_through(table):
    return table.assign(fold=table["repeat"] * FOLDS + table["fold"]).drop(columns="repeat")


WIDE = {"predictions": ["a", "b"]}


@pytest.mark.parametrize(
    ("save", "options"),
    [
        (caret, {}),
        (tidymodels, {}),
        (mlr3, {}),
        (lambda t: t.sample(frac=1, random_state=0), {}),
        (numbered_through, WIDE),
        (lambda t: t.drop(columns="row"), WIDE),
        (lambda t: long(t.drop(columns="row")), {"predictions": "p"}),
        (lambda t: t.rename(columns={"row": "PatientID", "repeat": "seed", "fold": "cv_fold"}), WIDE),
        (lambda t: numbered_through(t).rename(columns={"row": "Unnamed: 0", "fold": "split"}), WIDE),
        (lambda t: t.rename(columns={"row": "patient"}), WIDE | {"groups": "patient"}),
        (
            lambda t: long(t).set_axis(["fall", "runde", "teil", "y", "verfahren", "p"], axis=1),
            {"row": "fall", "repeat": "runde", "fold": "teil", "model": "verfahren", "predictions": "p"},
        ),
    ],
)
def test_every_layout_gives_the_corrected_t(saved, save, options, tmp_path):
    save(saved).to_csv(tmp_path / "saved.csv", index=False)
    result = statcmp.compare_predictions(tmp_path / "saved.csv", target="y", **options)
    assert result.differences.loc[0, ["difference", "pvalue"]].tolist() == pytest.approx(
        by_hand(saved, 1 / 4)
    )
    assert (len(result.dataset.y), result.plan.phrase) == (N, "3 repeats of 5-fold cross-validation")
    assert result.dataset.source.name == "saved.csv"


def test_the_first_screen_says_that_the_test_is_too_bold(saved):
    answer = repr(comparison_report(statcmp.compare_predictions(saved, target="y"))["answer"])
    assert "named a winner in up to" in answer


def test_random_splits_are_corrected_for_their_own_overlap():
    saved = loop(StratifiedShuffleSplit(30, test_size=0.3, random_state=0))
    result = statcmp.compare_predictions(numbered_through(saved), target="y")
    assert saved["row"].nunique() == N
    assert result.differences.loc[0, ["difference", "pvalue"]].tolist() == pytest.approx(
        by_hand(saved, 3 / 7)
    )


def test_stated_training_sizes_give_the_overlap_or_withhold_the_verdict():
    saved = numbered_through(loop(StratifiedShuffleSplit(4, test_size=0.25, random_state=0)))
    result = statcmp.compare_predictions(saved.assign(training_rows=90), target="y", **WIDE)
    assert result.differences.loc[0, "pvalue"] == pytest.approx(by_hand(saved.assign(repeat=0), 1 / 3)[1])
    growing = saved.assign(training_rows=30 + 10 * saved["fold"])
    assert not statcmp.compare_predictions(growing, target="y", **WIDE).has_verdicts


def test_a_repeat_with_the_same_folds_counts_once(saved):
    again = pd.concat([saved, saved.query("repeat == 0").assign(repeat=9)])
    result = statcmp.compare_predictions(again, target="y")
    assert result.differences.loc[0, "pvalue"] == pytest.approx(by_hand(saved, 1 / 4)[1])
    assert "repeated_splits" in [finding.code for finding in result.findings]


@pytest.mark.parametrize(
    ("save", "message"),
    [
        (lambda t: t[["y", "a", "b"]], "more evenly"),
        (lambda t: t.query("repeat < 2").sort_values(["repeat", "row"])[["y", "a", "b"]], "more evenly"),
        (lambda t: t.set_index("row").rename_axis(None)[["y", "a", "b"]], "'the index' recur"),
        (
            lambda t: t[["y", "a", "b"]].assign(nummer=t["row"]).sample(frac=1, random_state=0),
            "'nummer' recur",
        ),
        (lambda t: t[["y", "a", "b"]].assign(patient_id=t["row"]), "'patient_id' recur"),
        (lambda t: t[["row", "y", "a", "b"]], "'row' recur"),
        (lambda t: t[["fold", "y", "a", "b"]], "whether it was repeated"),
        (lambda t: t.drop(columns="repeat"), "recur within|whether it was repeated"),
        (lambda t: numbered_through(t).drop(columns="row").reset_index(), "whether it was repeated"),
        (lambda t: t[["y", "a", "b"]].assign(split=t["fold"]), "'split' may mark"),
        (
            lambda t: t.query("repeat == 0")[["y", "a", "b", "row"]].rename(columns={"row": ".row"}),
            "summarize",
        ),
        (lambda t: t[:N][["y", "a", "b"]].assign(split=["train", "test"] * 60), "training rows"),
        (lambda t: t.assign(a=t["a"].mask((t["repeat"] == 1) & (t["fold"] == 2))), "'a' has no .* 1, fold 2"),
    ],
)
def test_what_may_be_cross_validation_never_passes_as_one_test_set(saved, save, message):
    with pytest.raises(InputError, match=message):
        statcmp.compare_predictions(save(saved), target="y", **WIDE)


def test_the_user_has_the_last_word(saved):
    once = saved.query("repeat == 0").drop(columns=["row", "repeat"])
    assert statcmp.compare_predictions(once, target="y", **WIDE, repeat="none").test == "corrected_t"
    assert statcmp.compare_predictions(once, target="y", **WIDE, fold="none").test == "delong"


@pytest.mark.parametrize(
    "save", [lambda t: t.drop(columns="fold"), lambda t: t.query("repeat == 0").assign(fold=range(N))]
)
def test_pooled_repeats_and_leave_one_out_get_scores_and_no_verdict(saved, save):
    table = save(saved)
    result = statcmp.compare_predictions(table, target="y")
    pooled = [roc_auc_score(own["y"], own["a"]) for _, own in table.groupby("repeat")]
    assert result.scores.loc["a", "auc"] == pytest.approx(np.mean(pooled))
    assert repr(comparison_report(result)["answer"]).startswith("No verdict")


def test_models_with_different_folds_and_folds_that_cut_patients_are_refused(saved):
    other = loop(RepeatedStratifiedKFold(n_splits=FOLDS, n_repeats=REPEATS, random_state=1))
    with pytest.raises(InputError, match="cannot be paired"):
        statcmp.compare_predictions(pd.concat([caret(saved)[:360], caret(other)[360:]]), target="y")
    with pytest.raises(InputError, match="rows of one 'family' in both training and test"):
        statcmp.compare_predictions(
            saved.assign(family=saved["row"] // 2), target="y", **WIDE, groups="family"
        )


@pytest.mark.parametrize(
    "options",
    [
        {"folds": 4, "repeats": 2, "groups": "none"},
        {"test": "corrected_t", "groups": "family", "repeats": 2},
        {"test": "holdout", "groups": "family"},
        {"time": "visit", "groups": "none"},
        {"cv": StratifiedShuffleSplit(4, test_size=0.2), "test": "corrected_t", "groups": "none"},
        {"cv": TimeSeriesSplit(3), "groups": "none"},
        {"site": "ward", "groups": "none"},
        {"site": "ward", "groups": "family"},
    ],
)
def test_statcmps_own_file_reads_back_as_it_was_judged(patients, options, tmp_path):
    table = patients().assign(family=np.arange(160) // 2, visit=np.arange(160), ward=np.arange(160) % 5)
    models = {"logistic": "logistic", "tree": "tree", "svm": LinearSVC()}
    own = statcmp.compare(
        table, target="ill", predictors=["glucose", "weight"], models=models, n_jobs=1, **options
    )
    write_csv(own.predictions_table(), tmp_path / "predictions.csv")
    back = statcmp.compare_predictions(tmp_path / "predictions.csv", target="ill")
    expected = own.other_tests.get("corrected_t", own.differences)
    pd.testing.assert_frame_equal(back.differences[TESTED], expected[TESTED], rtol=1e-6)
    pd.testing.assert_frame_equal(back.scores, own.scores, rtol=1e-6)


COST = statcmp.Metric(
    lambda y, said: np.mean(5 * (y > said) + (y < said)),
    needs="labels",
    higher_is_better=False,
    name="cost",
    range=(0, np.inf),
)
VERDICT = ["difference", "low", "high", "pvalue_adjusted", "ratio_low", "ratio_high", "size_needed"]


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"metric": "ppv", "threshold": 0.8},
        {"metric": "brier", "cv": StratifiedShuffleSplit(5, test_size=0.2)},
        {"folds": 3},
        {"metric": "jaccard"},
        {"metric": COST},
    ],
)
def test_the_saved_scores_repeat_the_default_verdict(patients, options, tmp_path):
    models = {
        "ridge": None,
        "010": statcmp.Model("logistic", predictors=["weight", "smoker"]),
        "mean": "splines",
    }
    own = statcmp.compare(patients(), target="ill", models=models, n_jobs=1, progress=False, **options)
    write_csv(
        own.scores_table().assign(note="x").sample(frac=1, random_state=0).reset_index(),
        path := tmp_path / "fold_scores.csv",
    )
    again = statcmp.compare_scores(path, models=list(models))
    assert (again.metric, again.test, again.best) == (own.metric, "split_half", own.best)
    np.testing.assert_allclose(again.differences[VERDICT], own.differences[VERDICT], rtol=1e-9)
    assert "20 random halvings" in repr(again.report()["methods"])


@pytest.mark.parametrize(
    "damage",
    [
        lambda table: table[1:],
        lambda table: table.drop(columns="rows"),
        lambda table: pd.concat([table, table]),
        lambda table: table[table["half"] < 2],
        lambda table: table[table["half"] > 0],
        lambda table: table.assign(auc=table["auc"].astype(object).mask(table.index == 3, "failed")),
    ],
)
def test_saved_scores_that_have_been_damaged_are_refused(patients, damage):
    own = statcmp.compare(patients(), target="ill", models=["ridge", "logistic"], n_jobs=1, progress=False)
    with pytest.raises(InputError, match="was saved by statcmp, but"):
        statcmp.compare_scores(damage(own.scores_table()))


def test_saved_scores_may_be_resaved_with_other_headings_in_another_order(patients):
    options = {"models": ["ridge", "logistic"], "metric": "log_loss", "n_jobs": 1, "progress": False}
    own = statcmp.compare(patients(), target="ill", **options)
    resaved = own.scores_table().iloc[:, ::-1].rename(columns=lambda name: name.replace("_", " ").upper())
    np.testing.assert_allclose(statcmp.compare_scores(resaved).differences[VERDICT], own.differences[VERDICT])


def own_fold_scores(table, folder, **options):
    models = ["logistic", "naive_bayes"]
    own = statcmp.compare(table, target="ill", predictors=["glucose"], models=models, n_jobs=1, **options)
    write_csv(comparison_report(own).cases["fold_scores"], folder / "fold_scores.csv")
    return own, folder / "fold_scores.csv"


@pytest.mark.parametrize("repeats", [1, 2])
def test_statcmps_own_fold_scores_need_no_describing(patients, repeats, tmp_path):
    own, path = own_fold_scores(patients(), tmp_path, test="corrected_t", folds=4, repeats=repeats)
    pd.testing.assert_frame_equal(statcmp.compare_scores(path).differences[TESTED], own.differences[TESTED])


@pytest.mark.parametrize(
    "options",
    [{"site": "ward"}, {"cv": TimeSeriesSplit(4)}, {"cv": StratifiedShuffleSplit(4), "test": "corrected_t"}],
)
def test_its_scores_of_other_splits_never_pass_for_folds(patients, options, tmp_path):
    _, path = own_fold_scores(patients().assign(ward=np.arange(160) % 4), tmp_path, groups="none", **options)
    with pytest.raises(InputError, match=r"predictions\.csv"):
        statcmp.compare_scores(path, folds=4)


def test_statcmps_own_table_of_three_classes_reads_back():
    models = {"bayes": "naive_bayes", "svm": LinearSVC(C=0.001)}
    wine = load_wine(as_frame=True).frame.iloc[:, [0, 1, 13]]
    own = statcmp.compare(wine, target="target", models=models, test="corrected_t", repeats=2, n_jobs=1)
    back = statcmp.compare_predictions(own.predictions_table(), target="target")
    pd.testing.assert_frame_equal(back.differences[TESTED], own.differences[TESTED])


@pytest.mark.parametrize("target", ["ill", "site"])
def test_models_named_like_its_other_columns_read_back(patients, target):
    models = {"row": "logistic", "fold": "naive_bayes", target: "ridge"}
    own = statcmp.compare(patients(), target=target, models=models, test="holdout", n_jobs=1)
    back = statcmp.compare_predictions(own.predictions_table(), target=target)
    np.testing.assert_allclose(back.scores, own.scores)


def test_a_column_added_to_its_own_table_as_a_subgroup_is_no_model(patients):
    own = statcmp.compare(patients(), target="ill", models=["logistic"], test="holdout", n_jobs=1)
    table = own.predictions_table().assign(sex=lambda t: np.where(t["row"] % 2, "f", "m"))
    assert list(statcmp.compare_predictions(table, target="ill", subgroup="sex").scores.index) == ["logistic"]
