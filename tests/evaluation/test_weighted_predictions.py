"""Row weights, from the record of predictions to every table of a comparison and of a developed model."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn import metrics as sk

import statcmp
from statcmp import InputError, Metric
from statcmp.data.dataset import Dataset
from statcmp.data.prepare import prepare
from statcmp.evaluation.comparison.criteria import Criteria, metric_of
from statcmp.evaluation.comparison.judging import judge
from statcmp.evaluation.designs.choice import plan_splits
from statcmp.evaluation.designs.sites import Sites
from statcmp.evaluation.development import resampling
from statcmp.evaluation.development.effects import Contrasts, EffectGrid
from statcmp.evaluation.development.optimism import Instability, apparent_performance, optimisms
from statcmp.evaluation.engine.predictions import Predictions
from statcmp.models.folds import Fold, FoldFit
from statcmp.stats import METRICS

N = 240


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    age, marker = rng.normal(size=(2, N))
    ill = (rng.random(N) < expit(1.2 * age + marker - 0.5)).astype(int)
    sex = rng.choice(["female", "male"], N, p=[0.6, 0.4])
    return pd.DataFrame({"age": age, "marker": marker, "sex": sex, "ill": ill})


@pytest.fixture(scope="module")
def counts(table):
    return (
        np.random.default_rng(1).integers(1, 3, N)
        + table["ill"].to_numpy()
        + 2 * (table["sex"] == "male").to_numpy()
    )


@pytest.fixture(scope="module")
def dataset(table, counts):
    return replace(prepare(table, target="ill"), weights=counts / counts.mean())


@pytest.fixture(scope="module")
def copies(dataset, counts):
    """The data set with each row repeated as often as its weight says, and each row's copies in a cluster."""
    rows = np.arange(N).repeat(counts)
    frames = {name: getattr(dataset, name).iloc[rows].reset_index(drop=True) for name in ("X", "table")}
    return replace(dataset, **frames, y=dataset.y[rows], rows=dataset.rows[rows], clusters=rows, weights=None)


def risks_in(fold, dataset):
    """Two models whose coefficients vary from fold to fold, as fitted ones would."""
    rng, X = np.random.default_rng(fold.seed), dataset.X.iloc[fold.test]
    age, marker = rng.normal(1, 0.2, 2)
    return {"old": expit(age * X["age"]), "new": expit(age * X["age"] + marker * X["marker"] - 0.5)}


def judged(dataset, plan, criteria):
    by_fold = [risks_in(fold, dataset) for fold in plan.folds]
    fits = {m: [FoldFit(np.c_[1 - risks[m], risks[m]]) for risks in by_fold] for m in ("old", "new")}
    return judge(dataset, plan, Predictions.from_fits(dataset.y, plan.folds, fits), criteria)


def plan_for(design, dataset):
    if design == "site":
        return replace(Sites.on(np.arange(N) % 4, dataset.y, None, 0), sites=tuple("abcd"))
    if design == "split_half":
        return plan_splits(dataset.y, None, test=design, seed=0, folds=3, repeats=2).first_repeats(2, 4)
    return plan_splits(dataset.y, None, test=design, seed=0, folds=3, repeats=2)


def with_copies(plan, copies):
    def positions(rows):
        return np.flatnonzero(np.isin(copies.clusters, rows))

    return replace(plan, folds=tuple(Fold(positions(f.train), positions(f.test), f.seed) for f in plan.folds))


@pytest.mark.parametrize("design", ["split_half", "corrected_t", "5x2cv_f", "holdout", "site"])
def test_a_weighted_comparison_is_that_of_clustered_copies(design, dataset, copies):
    criteria = Criteria("auc", "old", 0.05, thresholds=(0.3,), subgroups=("sex",))
    plan = plan_for(design, dataset)
    weighted, copied = judged(dataset, plan, criteria), judged(copies, with_copies(plan, copies), criteria)
    # The split-half test adds half a row's worth of loss, and the copies are more rows.
    tolerance = 0.02 if design == "split_half" else 1e-6
    take_rows = [
        "rows",
        "events",
        "size_needed",
        "only_a_correct",
        "only_b_correct",
        "both_correct",
        "both_wrong",
    ]

    def tables(result):
        names = ("intervals", "fold_scores", "differences", "calibration", "thresholds", "added_value")
        found = {name: getattr(result, name) for name in (*names, "subgroups", "sites", "site_differences")}
        return {name: own for name, own in (found | result.other_tests).items() if own is not None}

    assert weighted.paired_test == copied.paired_test
    for (name, found), expected in zip(tables(weighted).items(), tables(copied).values(), strict=True):
        is_tested_on_losses = name in ("differences", "added_value")
        pd.testing.assert_frame_equal(
            *(own.drop(columns=take_rows, errors="ignore") for own in (found, expected)),
            rtol=tolerance if is_tested_on_losses else 1e-6,
            atol=tolerance / 10 if is_tested_on_losses else 1e-8,
            obj=name,
        )


@pytest.mark.parametrize("scorer", ["auc", "matthews_corrcoef", sk.make_scorer(sk.fbeta_score, beta=2)])
def test_fold_scores_are_scikit_learns_weighted_ones(dataset, scorer):
    metric, plan = metric_of(scorer, dataset), plan_for("corrected_t", dataset)
    result = judged(dataset, plan, Criteria(metric.name, None, None, METRICS | {metric.name: metric}))
    reference = {
        "auc": sk.roc_auc_score,
        "matthews_corrcoef": lambda y, risk, **weights: sk.matthews_corrcoef(y, risk >= 0.5, **weights),
        "fbeta_score": lambda y, risk, **weights: sk.fbeta_score(y, risk >= 0.5, beta=2, **weights),
    }[metric.name]
    expected = [
        reference(
            dataset.y[fold.test], risks_in(fold, dataset)["new"], sample_weight=dataset.weights[fold.test]
        )
        for fold in plan.folds
    ]
    assert result.fold_scores.loc["new", metric.name].tolist() == pytest.approx(expected)


def test_counts_stay_counts_of_rows_and_the_saved_predictions_keep_their_weights(dataset, table):
    result = judged(
        dataset, plan_for("corrected_t", dataset), Criteria("auc", None, None, subgroups=("sex",))
    )
    men = table[table["sex"] == "male"]
    assert result.subgroups.loc["male"].iloc[0][["rows", "events"]].tolist() == [len(men), men["ill"].sum()]
    saved = result.predictions_table()
    assert saved["weight"].tolist() == dataset.weights[saved["row"] - 1].tolist()


def test_a_metric_that_cannot_take_the_weights_is_refused_before_any_fit(dataset):
    errors = Metric(lambda y, predicted: np.mean(y != predicted), needs="labels", higher_is_better=False)
    assert metric_of(errors, replace(dataset, weights=None)) is errors
    with pytest.raises(InputError, match="sample_weight"):
        metric_of(errors, dataset)


def test_apparent_performance_optimism_and_instability_are_those_of_copies(dataset, copies):
    rng, rows = np.random.default_rng(2), copies.clusters
    risks = expit(rng.normal(1, 0.3, (6, 2)) @ dataset.X[["age", "marker"]].to_numpy().T)
    pd.testing.assert_series_equal(
        apparent_performance(dataset.y, risks[0], dataset.weights),
        apparent_performance(copies.y, risks[0, rows], clusters=rows),
    )
    drawn = rng.poisson(size=risks.shape)
    folds, copied_folds = (
        [Fold(np.arange(len(own)).repeat(own), rows[:0], 0) for own in by_row]
        for by_row in (drawn, drawn[:, rows])
    )
    pd.testing.assert_frame_equal(
        optimisms(dataset.y, risks, folds, dataset.weights), optimisms(copies.y, risks[:, rows], copied_folds)
    )
    weighted = Instability.from_risks(risks[0], risks[1:], 0.4, dataset.weights)
    copied = Instability.from_risks(risks[0, rows], risks[1:, rows], 0.4)
    assert weighted.mean_absolute_difference == pytest.approx(copied.mean_absolute_difference)
    assert weighted.reclassified == pytest.approx(copied.reclassified)
    assert weighted.bands["rows"].sum() == N


def test_the_bands_of_instability_are_those_of_copies():
    rng, counts = np.random.default_rng(3), np.array([1, 2, 3, 4] * 2)
    risks, rows = rng.random((30, 8)), np.arange(8).repeat(counts)
    weighted = Instability.from_risks(risks[0], risks[1:], 0.5, counts).bands
    copied = Instability.from_risks(risks[0, rows], risks[1:, rows], 0.5).bands
    pd.testing.assert_frame_equal(weighted.drop(columns="rows"), copied.drop(columns="rows"))


def grid_for(dataset, is_averaged):
    predictors = tuple(dataset.X)
    contrasts = Contrasts.from_estimator(dataset, predictors, None, False)
    return EffectGrid.from_dataset(dataset, predictors, contrasts, is_averaged=is_averaged, seed=0)


def test_effects_are_shown_at_the_weighted_quartiles_and_typical_values(dataset, copies):
    weighted, copied = grid_for(dataset, False), grid_for(replace(copies, patients=copies.clusters), False)
    pd.testing.assert_frame_equal(weighted.points, copied.points)
    np.testing.assert_allclose(weighted.numbers, copied.numbers)
    assert dataset.X["sex"].mode()[0] == "female"
    assert dataset.X["sex"][weighted.donors[0, 0, 2]] == "male"


def test_partial_dependence_is_a_weighted_mean(dataset):
    grid = grid_for(dataset, True)
    rows = grid.donors[0, :, 1]  # the first point varies age, so the marker's donors are the sampled rows
    risks = expit(dataset.X["marker"].to_numpy()[grid.made_up[0][:, 1]])
    expected = np.average(expit(dataset.X["marker"][rows]), weights=dataset.weights[rows])
    assert grid.effects(risks[None]).loc["age", "risk"].to_numpy() == pytest.approx(expected)


def test_shuffled_values_are_drawn_in_proportion_to_their_weights(counts):
    rng, rows = np.random.default_rng(4), np.arange(N)
    drawn = np.concatenate([resampling._weighted_shuffle(rows, counts, rng) for _ in range(200)])
    assert np.bincount(drawn) / 200 == pytest.approx(counts / counts.mean(), abs=0.15)
    assert sorted(resampling._weighted_shuffle(rows, np.ones(N), rng)) == list(rows)


@pytest.fixture
def weighted_by_column(monkeypatch):
    """Make every data set take its weights from the column "w"."""
    create = Dataset.__init__

    def create_weighted(self, **fields):
        create(self, **fields | {"weights": fields["table"]["w"].to_numpy(float)})

    monkeypatch.setattr(Dataset, "__init__", create_weighted)


@pytest.mark.usefixtures("weighted_by_column")
@pytest.mark.parametrize("is_external", [False, True])
def test_a_developed_model_is_judged_by_the_weights(table, is_external):
    # The marker matters only in the rows that weigh next to nothing.
    rng, is_heavy = np.random.default_rng(5), np.arange(N) % 2 == 0
    marker = np.where(is_heavy, rng.normal(0, 0.01, N), 4 * table["ill"] - 2 + rng.normal(0, 1.5, N))
    table = table.assign(marker=marker, w=np.where(is_heavy, 1.99, 0.01))
    external = table.iloc[:200].assign(age=table["age"] + 0.01) if is_external else None
    options = {"predictors": ["age", "marker"], "model": "logistic", "resamples": 20, "n_jobs": 1}
    study = statcmp.develop(table, target="ill", external=external, progress=False, **options)
    y, weights, stored = table["ill"], table["w"], study.held_out.predictions
    assert study.performance.loc["auc", "apparent"] == pytest.approx(
        sk.roc_auc_score(y, study.risks, sample_weight=weights)
    )
    [output] = stored.models.values()
    curves = {
        "apparent": (y, study.risks, weights),
        "held_out": (stored.y, output.values[:, 1], weights[stored.rows]),
    }
    for name, (observed, risk, own_weights) in curves.items():
        (_, false), (_, true) = sk.confusion_matrix(
            observed, risk >= 0.2, sample_weight=own_weights, normalize="all"
        )
        assert study.decision_curve.loc[0.2, name] == pytest.approx(true - false / 4)
        expected = statcmp.stats.calibration_curve(observed, risk, weights=own_weights.to_numpy())
        assert study.calibration.loc[name, "predicted"].tolist() == pytest.approx(
            expected["predicted"].tolist()
        )
    assert study.decision_curve.loc[0, "treat_all"] == pytest.approx(
        np.average(stored.y, weights=weights[stored.rows])
    )
    assert abs(study.importance.loc["marker", "estimate"]) < 0.02 < study.importance.loc["age", "estimate"]
