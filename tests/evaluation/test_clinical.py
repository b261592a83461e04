import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.special import logit
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.metrics import brier_score_loss, precision_score, recall_score, roc_auc_score
from sklearn.svm import LinearSVC

import statcmp
from statcmp.report.comparison import comparison_report

QUICK = {"target": "ill", "models": ["logistic"], "n_jobs": 1, "progress": False, "repeats": 2, "folds": 4}


def compare(table, **options):
    if "test" in options or "external" in options or "site" in options:
        options = {"repeats": None, "folds": None} | options
    return statcmp.compare(table, **QUICK | options)


def mean_over_folds(result, score, model="logistic"):
    saved = result.predictions_table()
    return np.mean(
        [score(fold["ill"] == "yes", fold[model]) for _, fold in saved.groupby(["repeat", "fold"])]
    )


def net_benefit(y, risk, threshold):
    return ((risk >= threshold) * np.where(y, 1, -threshold / (1 - threshold))).mean()


def test_each_threshold_is_scored_as_scikit_learn_scores_it(patients):
    result = compare(patients(), thresholds=[0.4, 0.2])
    table = result.thresholds.loc["logistic"].loc["fixed"]["estimate"]
    assert list(table.index.unique("threshold")) == [0.2, 0.4]
    for cut in (0.2, 0.4):
        references = {
            "sensitivity": lambda y, risk, cut=cut: recall_score(y, risk >= cut),
            "specificity": lambda y, risk, cut=cut: recall_score(~y, risk < cut),
            "ppv": lambda y, risk, cut=cut: precision_score(y, risk >= cut),
            "npv": lambda y, risk, cut=cut: precision_score(~y, risk < cut),
            "net_benefit": lambda y, risk, cut=cut: net_benefit(y, risk, cut),
        }
        for metric, reference in references.items():
            assert table[cut, metric] == pytest.approx(mean_over_folds(result, reference))


@pytest.mark.parametrize("design", [{}, {"test": "holdout"}, {"site": "ward"}])
def test_a_row_of_the_table_is_the_comparison_at_that_threshold(patients, design):
    table = patients(240).assign(ward=np.arange(240) % 4)
    row = compare(table, thresholds="0.3", **design).thresholds.loc["logistic"].loc["fixed"].loc[0.3]
    alone = compare(table, threshold=0.3, **design).intervals.loc["logistic"]
    # In cross-validation the table's intervals are for the final model, and the comparison's for its method.
    columns = list(row) if design else ["estimate"]
    pd.testing.assert_frame_equal(row[columns], alone.loc[row.index, columns])


def test_a_wanted_sensitivity_is_reached_even_by_a_model_that_memorises(patients):
    trees = ExtraTreesClassifier(20)
    result = compare(patients(1500), models={"trees": trees}, external=patients(6000, 1), sensitivity=0.9)
    reached = result.thresholds.xs("sensitivity", level="metric")["estimate"].item()
    assert reached == pytest.approx(0.9, abs=0.04)


def test_the_interval_of_a_chosen_sensitivity_is_as_wide_as_the_events_allow(patients):
    table = patients(600)
    found = compare(table, sensitivity=0.8).thresholds.xs("sensitivity", level="metric").iloc[0]
    binomial = 2 * 1.96 * np.sqrt(0.8 * 0.2 / (table["ill"] == "yes").sum())
    assert found["high"] - found["low"] > 0.8 * binomial


def test_the_test_rows_have_no_say_in_the_threshold(patients):
    def threshold(external):
        return compare(patients(), external=external, sensitivity=0.8).thresholds.index.unique("threshold")[0]

    assert threshold(patients(100, 1)) == pytest.approx(threshold(patients(300, 2)), rel=1e-12)


def test_subgroups_of_several_columns_have_calibration_and_rates(patients):
    table = patients(600)
    result = compare(table, test="holdout", subgroup=["smoker", "site"], threshold=0.3)
    saved = result.predictions_table()
    saved = saved[table["site"].to_numpy()[saved["row"] - 1] == "west"]
    y, risk = (saved["ill"] == "yes").to_numpy(), saved["logistic"].to_numpy()
    found = result.subgroups.loc["site: west"].loc["logistic"]["estimate"]
    slope = sm.Logit(y, sm.add_constant(logit(risk))).fit(disp=0).params[1]
    assert found["calibration_slope"] == pytest.approx(slope)
    assert found["observed_over_expected"] == pytest.approx(y.sum() / risk.sum())
    assert found["sensitivity"] == pytest.approx(recall_score(y, risk >= 0.3))
    assert found["specificity"] == pytest.approx(recall_score(~y, risk < 0.3))
    assert result.subgroups["column"].unique().tolist() == ["smoker", "site"]


@pytest.mark.parametrize(
    ("values", "rows"),
    [
        (np.arange(101, 341), {"up to 180": 80, "over 180 to 260": 80, "over 260": 80}),
        (np.arange(-179, 61).clip(0), {"up to 0": 180, "over 0": 60}),
        (np.arange(40, 280).clip(max=100), {"up to 99": 60, "over 99": 180}),
        (
            pd.date_range("2021-01-01", periods=240),
            {"up to 2021-03-21": 80, "over 2021-03-21 to 2021-06-13": 84, "over 2021-06-13": 76},
        ),
        (
            pd.date_range("2021-01-01 09:30", periods=240, freq="3D", tz="Europe/Paris"),
            {"up to 2021-08-31": 81, "over 2021-08-31 to 2022-04-30": 81, "over 2022-04-30": 78},
        ),
        (np.r_[np.linspace(1, 999.7, 60), [1000] * 180], {"up to 999": 59, "over 999": 181}),
    ],
)
def test_thirds_survive_ties_and_quote_no_extreme(patients, values, rows):
    table = patients(240).assign(dose=np.random.default_rng(0).permutation(values))
    result = compare(table, subgroup="dose", predictors=["glucose"])
    assert result.subgroups.groupby("level")["rows"].first().to_dict() == rows


def test_subgroups_are_classified_at_the_threshold_chosen_for_a_sensitivity(patients):
    new = patients(300, 1)
    result = compare(patients(), external=new, sensitivity=0.9, subgroup="smoker")
    [threshold] = result.thresholds.index.unique("threshold")
    is_found = (
        result.predictions_table()["logistic"][(new["smoker"] == "no") & (new["ill"] == "yes")] >= threshold
    )
    assert result.subgroups["estimate"]["no", "logistic", "sensitivity"] == pytest.approx(is_found.mean())


def test_one_patients_many_rows_are_no_subgroup(patients):
    table = patients(480).assign(person=np.arange(480) // 12, job=["mayor"] * 12 + ["clerk", "nurse"] * 234)
    result = compare(table, groups="person", subgroup="job")
    assert set(result.subgroups["level"]) == {"clerk", "nurse"}
    assert "mayor" not in repr(comparison_report(result))


def test_levels_are_pooled_by_the_rows_that_were_tested(patients):
    result = compare(patients(240).assign(ward=np.arange(240) % 16), test="holdout", subgroup="ward")
    assert result.subgroups.groupby("level")["rows"].first().sum() == len(result.predictions.y)


def test_tables_that_cannot_be_made_are_accounted_for(patients):
    result = compare(
        patients(28), models={"svm": LinearSVC()}, test="holdout", subgroup="smoker", thresholds=0.2
    )
    assert {"thresholds_left_out", "subgroups_left_out"} <= {finding.code for finding in result.findings}


def test_added_value_is_the_paired_difference_from_the_base_model(patients):
    models = {"base": statcmp.Model("logistic", exclude=["glucose"]), "marker": "logistic"}
    result = compare(patients(300), models=models, reference="base", thresholds=[0.25])
    scores = [roc_auc_score, brier_score_loss, lambda y, risk: net_benefit(y, risk, 0.25)]
    gains = [mean_over_folds(result, s, "marker") - mean_over_folds(result, s, "base") for s in scores]
    assert result.added_value["difference"].tolist() == pytest.approx(gains)
    assert result.added_value["low"][0] == pytest.approx(result.differences["low"][0])
    assert "Net benefit at 0.25" in repr(comparison_report(result))


def test_a_model_without_risks_is_left_out_of_the_thresholds_and_the_report_prints_the_rest(patients):
    models = {"logistic": "logistic", "svm": LinearSVC()}
    result = compare(patients(), models=models, thresholds=[0.2], sensitivity=0.9, subgroup="smoker,site")
    assert list(result.thresholds.index.unique("model")) == ["logistic"]
    text = repr(comparison_report(result))
    for words in (
        "for a sensitivity of 0.9",
        "Performance by smoker",
        "Performance by site",
        "within each training",
    ):
        assert words in text


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"thresholds": [10, 20]}, "thresholds.*less than 1"),
        ({"sensitivity": 90}, "sensitivity.*less than 1"),
        ({"target": "site", "thresholds": [0.1]}, "`thresholds` needs two classes"),
        ({"target": "site", "sensitivity": 0.9}, "`sensitivity` needs two classes"),
    ],
)
def test_thresholds_that_mean_nothing_are_refused(patients, options, message):
    with pytest.raises(statcmp.InputError, match=message):
        compare(patients(), **options)


def test_a_comparison_does_not_warn_of_the_sample_size_for_a_clinical_model(patients):
    assert "few_events" not in [finding.code for finding in compare(patients(100)).findings]
