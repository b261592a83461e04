import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import model_selection as ms
from sklearn.metrics import brier_score_loss, roc_auc_score
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import LinearSVC

import statcmp
from statcmp import InputError
from statcmp.report.comparison import comparison_report
from statcmp.report.document.blocks import Figure

NUMBERS = ["glucose", "weight"]
MODELS = {"both": GaussianNB(), "weight": statcmp.Model(GaussianNB(), predictors=["weight"])}


def compare(table, **options):
    defaults = {"target": "ill", "predictors": NUMBERS, "models": ["ridge", "logistic"], "n_jobs": 1}
    return statcmp.compare(table, **defaults | options, progress=False)


def codes(result):
    return {finding.code for finding in result.findings}


def rows_by_fold(result):
    return [sorted(fold["row"] - 1) for _, fold in result.predictions_table().groupby(["repeat", "fold"])]


@pytest.fixture(scope="module")
def hospitals(patients):
    return patients(420).assign(hospital=np.repeat(list("ABCDEF"), [30, 50, 60, 80, 100, 100]))


def test_folds_and_repeats_are_as_asked(patients):
    result = compare(patients(), folds=4, repeats=3)
    assert result.fold_scores.loc["ridge"].index.tolist() == [(r, f) for r in (1, 2, 3) for f in (1, 2, 3, 4)]
    pd.testing.assert_frame_equal(result.fold_scores.groupby("model", sort=False).mean(), result.scores)
    assert result.test == "split_half"


@pytest.mark.parametrize(
    "splitter",
    [
        ms.StratifiedKFold(5),
        ms.KFold(3, shuffle=True, random_state=1),
        ms.RepeatedStratifiedKFold(n_splits=3, n_repeats=2, random_state=1),
        ms.StratifiedShuffleSplit(4, test_size=0.25, random_state=1),
        ms.GroupKFold(4),
        ms.StratifiedGroupKFold(3, shuffle=True, random_state=1),
    ],
    ids=lambda splitter: type(splitter).__name__,
)
def test_a_splitter_gives_scikit_learns_fold_scores_and_a_verdict(patients, splitter):
    table = patients().assign(patient=[f"p{7 * (row // 3) % 60}" for row in range(160)])
    groups = {"groups": table["patient"]} if "Group" in type(splitter).__name__ else {}
    result = compare(table, cv=splitter, models=MODELS, groups="patient" if groups else "none")
    expected = ms.cross_val_score(
        GaussianNB(), table[NUMBERS], table["ill"], cv=splitter, scoring="roc_auc", **groups
    )
    np.testing.assert_allclose(result.fold_scores.loc["both", "auc"], expected)
    assert result.differences.loc[0, "verdict"] == "better"
    assert type(splitter).__name__ in repr(comparison_report(result)["methods"])


def test_a_shuffling_splitter_without_a_seed_takes_the_comparisons(patients):
    splitter = ms.KFold(3, shuffle=True)
    first, again, other = (compare(patients(), cv=splitter, test="corrected_t", seed=s) for s in (0, 0, 1))
    assert rows_by_fold(first) == rows_by_fold(again) != rows_by_fold(other)
    assert splitter.random_state is None


def test_given_folds_name_rows_of_the_table_as_given_even_if_some_are_left_out(patients):
    table, numbers = patients(), np.arange(160) % 4
    table.loc[[0, 9], "ill"] = None
    expected = [[row for row in range(fold, 160, 4) if row not in (0, 9)] for fold in range(4)]
    predefined = ms.PredefinedSplit(numbers)
    for cv in (numbers, predefined, list(predefined.split())):
        assert rows_by_fold(compare(table, cv=cv, test="corrected_t")) == expected
    by_column = compare(table.assign(part=numbers), cv="part", predictors=None)
    assert rows_by_fold(by_column) == expected
    assert "part" not in by_column.dataset.X


def test_a_column_of_train_and_test_is_one_test_set(patients):
    result = compare(patients().assign(part=["Train"] * 100 + ["Test"] * 60), cv="part")
    assert result.predictions_table()["row"].tolist() == list(range(101, 161))
    assert result.test == "delong"


@pytest.mark.parametrize(
    "splitter", [ms.TimeSeriesSplit(3), ms.LeaveOneOut(), ms.ShuffleSplit(3, test_size=0.8)]
)
def test_splits_without_a_known_error_rate_give_scores_and_say_why(patients, splitter):
    result = compare(patients(100), cv=splitter)
    assert result.scores["accuracy"].notna().all()
    assert result.differences["verdict"].tolist() == ["no verdict"]
    assert "No test has a known error rate" in repr(comparison_report(result))


def test_a_splitter_that_cuts_through_groups_is_refused(patients):
    with pytest.raises(InputError, match="Split 1 of KFold puts rows of one 'patient' in both"):
        compare(patients().assign(patient=np.arange(160) % 40), groups="patient", cv=ms.KFold(4))


def test_identical_folds_count_once(hospitals):
    result = compare(hospitals, groups="hospital", test="corrected_t", models=MODELS)
    gaps = (result.fold_scores.loc["both"] - result.fold_scores.loc["weight"])["auc"]
    reach = stats.t.ppf(0.975, 5) * np.sqrt((1 / 6 + 1 / 5) * gaps.var())
    assert result.differences.loc[0, "high"] - gaps.mean() == pytest.approx(reach)
    splits = list(ms.StratifiedKFold(4).split(hospitals, hospitals["ill"]))
    once, thrice = (compare(hospitals, cv=splits * times, test="corrected_t") for times in (1, 3))
    pd.testing.assert_frame_equal(once.differences, thrice.differences)


def test_few_groups_give_only_the_halvings_that_differ(hospitals):
    assert compare(hospitals, groups="hospital").plan.n_halvings <= 10  # six sites halve in ten ways


def test_each_site_is_scored_by_a_fit_to_the_others(hospitals):
    result = compare(hospitals, site="hospital", models=MODELS)
    X, y = hospitals[NUMBERS], hospitals["ill"]
    expected = ms.cross_val_score(
        GaussianNB(), X, y, groups=hospitals["hospital"], cv=ms.LeaveOneGroupOut(), scoring="roc_auc"
    )
    table = result.sites.loc["both"]
    np.testing.assert_allclose(table["estimate"][list("ABCDEF")], expected)
    assert table.loc["Pooled", "estimate"] == result.scores.loc["both", "auc"]
    assert table.loc["A new site", "low"] <= table.loc["Pooled", "low"]
    assert table["weight"].idxmin() == "A"
    assert result.differences.loc[0, "verdict"] == "better"
    drawn = {figure.name: figure.svg for figure in comparison_report(result).blocks(Figure)}
    assert all("A new site" in drawn[name] for name in ("sites", "site_differences"))


def test_a_site_without_events_has_a_brier_score_but_no_auc(hospitals):
    table = hospitals.assign(ill=hospitals["ill"].where(hospitals["hospital"] != "B", "no"))
    result = compare(table, site="hospital", groups="hospital")
    stored = result.predictions_table().query("fold == 2")
    scores = result.fold_scores.loc["ridge", 1, 2]
    assert np.isnan(scores["auc"])
    assert scores["brier"] == pytest.approx(brier_score_loss([0] * 50, stored["ridge"]))
    assert result.intervals.loc["ridge", "auc"].notna().all()


def test_a_small_site_is_never_named_and_a_patient_never_learnt_from_elsewhere(hospitals):
    table = hospitals.assign(patient=np.arange(420) % 400)
    table.loc[[100, 101], "hospital"] = "Dr Rare's"
    result = compare(table, site="hospital", groups="patient")
    assert "Rare" not in repr(comparison_report(result))
    for fold in result.plan.folds:
        assert set(table["patient"][fold.train]).isdisjoint(table["patient"][fold.test])


@pytest.mark.parametrize("written", ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", None])
def test_the_later_rows_are_tested_on_a_fit_to_the_earlier(patients, written):
    days = pd.Series(pd.date_range("2020-01-01", periods=200, freq="3D")).sample(frac=1, random_state=0)
    table = patients(200).assign(admitted=(days.dt.strftime(written) if written else days).to_numpy())
    result = compare(table, time="admitted", split_at="2021-01-01", models=MODELS)
    is_later = (days >= "2021-01-01").to_numpy()
    fit = GaussianNB().fit(table[NUMBERS][~is_later], table["ill"][~is_later])
    expected = roc_auc_score(table["ill"][is_later], fit.predict_proba(table[NUMBERS][is_later])[:, 1])
    assert result.scores.loc["both", "auc"] == pytest.approx(expected)


@pytest.mark.parametrize(
    "written",
    [
        "%b-%y",
        "%B %Y",
        "%m.%Y",
        "%m/%Y",
        "%m%Y",
        "%Y%m",
        "%d%m%Y",
        "%Y%m%d",
        "%d/%m/%y",
        "%y/%m/%d",
        "%d-%b-%y",
        "%m/%d/%Y %I:%M %p",
        "%Y-%m-%dT%H:%M%z",
    ],
)
def test_dates_in_a_file_are_put_in_order_of_time_however_they_were_typed(patients, written, tmp_path):
    months = pd.date_range("2019-01-01", periods=40, freq="MS", tz="Europe/Oslo").repeat(5)
    days = months + pd.to_timedelta(np.tile([1, 6, 13, 20, 26], 40), unit="D")
    patients(200).assign(admitted=days.strftime(written)).to_csv(tmp_path / "table.csv", index=False)
    result = compare(tmp_path / "table.csv", time="admitted")
    assert result.predictions.rows.tolist() == list(range(140, 200))
    if not written.startswith("%Y%m"):
        assert "about May 2021 to April 2022, after training rows of about January 2019" in result.plan.chosen


@pytest.mark.parametrize("written", ["%b-%d", "%d-%b", "%B", "%d/%m"])
def test_dates_without_a_year_are_not_put_in_order(patients, written):
    table = patients(200).assign(
        admitted=pd.date_range("2020-01-01", periods=200, freq="3D").strftime(written)
    )
    with pytest.raises(InputError, match="dates with their year"):
        compare(table, time="admitted")


def test_by_default_the_last_rows_are_tested_less_the_patients_seen_before(patients):
    table = patients(200).assign(year=np.repeat(np.arange(2010, 2020), 20), patient=np.arange(200) % 190)
    result = compare(table, time="year", groups="patient")
    assert result.predictions_table()["row"].tolist() == list(range(141, 191))
    assert "seen_before" in codes(result)


def test_a_scores_interval_under_the_corrected_t_allows_for_the_classes_shares():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"glucose": rng.normal(size=11_000), "ill": np.arange(11_000) < 535})
    result = compare(table, predictors=None, models=["logistic"], test="corrected_t")
    exact = stats.binomtest(11_000 - 535, 11_000).proportion_ci()
    assert result.intervals.loc["logistic", "accuracy"][["low", "high"]].tolist() == pytest.approx(
        exact, abs=3e-4
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"site": "hospital", "folds": 5}, "different ways to split"),
        ({"time": "weight", "test": "corrected_t"}, "cannot be combined"),
        ({"split_at": 3}, "needs `time`"),
        ({"cv": 5}, "give `folds`"),
        ({"cv": ms.GroupKFold(3)}, "Name the column of groups"),
        ({"cv": [([0, 1, 2], [2, 3])]}, "none that it trains on"),
        ({"cv": [([0, 1], [500])]}, "positions among the table's 420 rows"),
        ({"folds": 7, "groups": "hospital"}, "allows 6 `folds`"),
        ({"site": "site"}, "has 3 sites"),
        ({"time": "smoker"}, "must hold numbers, or dates"),
        ({"time": "weight", "predictors": ["glucose"], "split_at": 500}, "Choose another `split_at`"),
        ({"time": "weight", "predictors": ["glucose"], "split_at": "May"}, "must be a number"),
        ({"time": "seen"}, "the day or the month first"),
    ],
)
def test_an_impossible_design_is_refused(hospitals, options, message):
    table = hospitals.assign(seen=[f"0{1 + row % 9}/0{1 + row % 7}/2020" for row in range(420)])
    with pytest.raises(InputError, match=message):
        compare(table, **options)


@pytest.mark.parametrize("without_events", ["A", "ABC"])
def test_sites_without_events_are_reported(hospitals, without_events):
    table = hospitals.assign(
        ill=hospitals["ill"].mask(hospitals["hospital"].isin(list(without_events)), "no")
    )
    result = compare(table, site="hospital")
    assert result.has_verdicts == (without_events == "A")
    assert "Sites that cannot give AUC" in comparison_report(result)._repr_html_()


def test_a_model_that_lacks_the_metric_keeps_its_place_among_the_sites(hospitals):
    result = compare(hospitals, site="hospital", metric="brier", models={"svm": LinearSVC(), "ridge": None})
    assert result.sites.loc["svm"].index.equals(result.sites.loc["ridge"].index)
    assert "Brier score by site" in repr(comparison_report(result))
    assert result.dataset.roles.loc["hospital", "role"] == "site"


def test_where_most_rows_share_the_first_time_the_others_are_tested(patients):
    result = compare(patients(200).assign(year=np.repeat([2019, 2020, 2021], [160, 30, 10])), time="year")
    assert result.predictions.rows.tolist() == list(range(160, 200))


def test_the_methods_count_the_later_rows_that_were_not_tested(patients):
    table = patients(200).assign(day=np.arange(200), patient=np.arange(200) % 185)
    methods = repr(comparison_report(compare(table, time="day", split_at=120, groups="patient"))["methods"])
    assert "leaves out 15 later rows" in methods


def test_a_column_that_marks_a_small_test_set_is_not_judged_as_two_folds(patients):
    result = compare(patients(200).assign(is_test=np.repeat([1, 0], [40, 160])), cv="is_test")
    assert "no_valid_test" in codes(result)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cv": ms.KFold}, r"Write KFold\(\)"),
        ({"cv": pd.Series(np.arange(420) % 5)[::-1]}, "different indexes"),
        ({"site": np.arange(420) % 5}, "takes a column's name"),
        ({"site": "hospital", "predictors": ["glucose", "Hospital"]}, "splits the table"),
    ],
)
def test_splits_that_are_given_amiss_are_refused(hospitals, options, message):
    with pytest.raises(InputError, match=message):
        compare(hospitals, **options)


def test_a_derivation_and_a_validation_cohort_are_not_taken_for_two_folds(patients):
    table = patients(200).assign(cohort=np.repeat(["derivation", "validation"], 100))
    with pytest.raises(InputError, match="rename it 'train'"):
        compare(table, cv="cohort")
    assert compare(table.replace("derivation", "train"), cv="cohort").plan.name == "holdout"
