from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import accuracy_score, confusion_matrix, log_loss, roc_auc_score

from statcmp import InputError, SPSSMLPClassifier
from statcmp.data.prepare import prepare
from statcmp.evaluation.designs.choice import plan_splits
from statcmp.evaluation.mlp import sensitivity as mlp_sensitivity
from statcmp.evaluation.mlp.analysis import analyse_mlp
from statcmp.evaluation.mlp.partition import EXCLUDED, HOLDOUT, TESTING, TRAINING, Partition


def patients(n_rows=200, seed=0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"dose": rng.normal(size=n_rows), "age": rng.normal(60, 9, n_rows)})
    table["site"] = rng.choice(["east", "west"], n_rows)
    table["ill"] = np.where(table["dose"] + rng.normal(0, 0.7, n_rows) > 0.3, "yes", "no")
    return table.assign(part=np.resize([1.0, 1, 0, -1], n_rows))


def prepared(table, **roles):
    return prepare(table, target="ill", reserved="part", **roles)


def codes(analysis):
    return {finding.code for finding in analysis.findings}


def test_the_tables_agree_with_scikit_learn_on_the_saved_predictions():
    analysis = analyse_mlp(prepared(patients()), threshold=0.3, dtype="float64")
    for sample, cases in analysis.predictions.groupby("sample"):
        observed, risk, summary = cases["observed"], cases["probability_yes"], analysis.summary.loc[sample]
        predicted = np.where(risk >= 0.3, "yes", "no")
        np.testing.assert_array_equal(cases["predicted"], predicted)
        np.testing.assert_array_equal(
            analysis.classification.loc[sample], confusion_matrix(observed, predicted)
        )
        assert summary["incorrect"] == pytest.approx(1 - accuracy_score(observed, predicted))
        assert summary["auc"] == pytest.approx(roc_auc_score(observed, risk))
        if sample != "Holdout":
            assert summary["error"] == pytest.approx(log_loss(observed, risk, normalize=False))
    assert analysis.holdout["estimate"]["auc"] == pytest.approx(analysis.summary["auc"]["Holdout"])


def test_case_processing_accounts_for_every_row():
    table = patients()
    table.loc[0, "ill"] = table.loc[[1, 4], "dose"] = table.loc[5, "part"] = np.nan
    table.loc[[2, 3, 7], "site"] = "north"
    analysis = analyse_mlp(prepared(table), partition="part")
    expected = {"Training": 96, "Testing": 49, "Holdout": 48, "Valid": 193, "Excluded": 7, "Total": 200}
    assert analysis.case_processing["n"].to_dict() == expected
    assert analysis.partition.exclusions == (("no partition value", 1), ("level absent from training", 3))
    assert {"unseen_levels", "incomplete_rows"} <= codes(analysis)
    predictions = analysis.predictions
    assert predictions["row"][predictions["predicted"].isna()].tolist() == [3, 4, 8]


@given(st.integers(0, 1000), st.sampled_from([(7, 3, 0), (60, 20, 20), (1, 0, 1)]))
def test_shares_are_met_and_keep_patients_whole(seed, shares):
    dataset = replace(prepared(patients()), clusters=np.arange(200) // 2)
    samples = Partition.by_shares(dataset, shares, seed).samples
    np.testing.assert_array_equal(samples[::2], samples[1::2])
    np.testing.assert_allclose(
        np.bincount(samples, minlength=3) / 200, np.divide(shares, sum(shares)), atol=0.03
    )


def test_a_column_cannot_put_copies_of_a_training_row_in_the_holdout():
    table = patients(100)
    copies = table[table["part"] == 1][:30].assign(part=-1)
    analysis = analyse_mlp(prepared(pd.concat([table, copies], ignore_index=True)), partition="part")
    assert (analysis.partition.samples[100:] == EXCLUDED).all()
    assert analysis.case_processing["n"]["Holdout"] == 25
    assert "partition_cuts_clusters" in codes(analysis)


def test_the_samples_names_may_stand_for_their_numbers():
    table = patients().assign(part=np.resize(["Training", "Training", "testing", "HOLDOUT"], 200))
    samples = Partition.by_column(prepared(table), "part").samples
    assert samples[:4].tolist() == [TRAINING, TRAINING, TESTING, HOLDOUT]


@pytest.mark.parametrize(
    ("part", "options", "message"),
    [
        (["train", "test"], {"partition": "part"}, "holds 'test', 'train'"),
        ([0, -1], {"partition": "part"}, "no case of 'no', 'yes'"),
        ([1, 0], {"partition": "dose"}, "cannot both"),
        ([1, 0], {"shares": (0, 1, 1)}, "the first above 0"),
    ],
)
def test_a_bad_partition_gets_one_clear_line(part, options, message):
    with pytest.raises(InputError, match=message):
        analyse_mlp(prepared(patients().assign(part=np.resize(part, 200))), **options)


def test_figures_without_a_holdout_are_flagged():
    analysis = analyse_mlp(prepared(patients()), shares=(7, 3, 0))
    assert analysis.holdout is None
    assert "no_holdout" in codes(analysis)


def test_new_cases_keep_their_columns_and_say_why_one_is_not_scored():
    table = patients()
    new = table[:4].drop(columns=["ill", "part"]).assign(code=list("abcd"))[["code", "site", "age", "dose"]]
    new.loc[1, "age"], new.loc[2, "site"] = np.nan, "north"
    analysis = analyse_mlp(prepared(table), new_cases=new)
    scored = analysis.new_cases
    assert scored["code"].tolist() == list("abcd")
    assert scored["not_scored"].tolist() == ["", "a predictor is missing", "level absent from training", ""]
    np.testing.assert_allclose(
        scored["probability_yes"], analysis.probabilities[:4, 1] * [1, np.nan, np.nan, 1]
    )


@pytest.fixture
def short_sensitivity(monkeypatch):
    for name, value in {
        "MAX_REPEATS": 1,
        "HIDDEN_UNITS": (2,),
        "ITERATIONS": (1,),
        "TESTING_SHARES": (0.5,),
    }.items():
        monkeypatch.setattr(mlp_sensitivity, name, value)


def test_the_holdout_changes_neither_the_network_nor_the_sensitivity_analysis(short_sensitivity):
    table = patients()
    altered = table.copy()
    altered.loc[table["part"] < 0, ["dose", "ill"]] = 50.0, "no"
    first, second = (
        analyse_mlp(prepared(t), partition="part", sensitivity=True, n_jobs=1) for t in (table, altered)
    )
    pd.testing.assert_frame_equal(first.model.weights_[0], second.model.weights_[0])
    pd.testing.assert_frame_equal(first.importance, second.importance)
    pd.testing.assert_frame_equal(first.sensitivity.variants, second.sensitivity.variants)
    pd.testing.assert_frame_equal(first.sensitivity.thresholds, second.sensitivity.thresholds)
    assert np.isnan(second.summary["auc"]["Holdout"])
    assert "small_holdout" in codes(second)


def test_a_variants_score_is_its_cross_validated_auc(short_sensitivity):
    dataset = prepared(patients(120))
    model = SPSSMLPClassifier(dtype="float64")
    result = mlp_sensitivity.sensitivity_analysis(model, dataset, np.arange(120), n_jobs=1)
    X, y, areas = dataset.X, dataset.y, []
    for fold in plan_splits(y, None, test="corrected_t", seed=0).folds[:10]:
        model.set_params(hidden_layer_sizes=2, random_state=fold.seed).fit(X.iloc[fold.train], y[fold.train])
        areas.append(roc_auc_score(y[fold.test], model.predict_proba(X.iloc[fold.test])[:, 1]))
    assert result.variants["auc"]["Hidden units", "2"] == pytest.approx(np.mean(areas))
    assert result.variants["difference"]["Rescaling", "standardized"] == 0
    assert result.thresholds["sensitivity"].is_monotonic_decreasing
    assert result.thresholds["accuracy"][0.5] == result.variants["accuracy"].iloc[0]


def test_a_large_table_is_sampled_for_the_sensitivity_analysis(short_sensitivity, monkeypatch):
    monkeypatch.setattr(mlp_sensitivity, "MAX_ROWS", 100)
    result = mlp_sensitivity.sensitivity_analysis(
        SPSSMLPClassifier(2), prepared(patients()), np.arange(200), n_jobs=1
    )
    assert result.n_rows == pytest.approx(100, abs=2)


def test_class_weights_are_refused(patients):
    with pytest.raises(InputError, match="Leave `class_weight` out"):
        analyse_mlp(patients(), target="ill", class_weight="balanced")
