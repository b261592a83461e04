import json
import re
from functools import partial

import numpy as np
import pytest
from matplotlib.figure import Figure

import statcmp

develop = partial(statcmp.develop, target="ill", resamples=20, n_jobs=1, progress=False)


@pytest.fixture(scope="module")
def table(patients):
    table = patients(300).assign(clinic=list("abcde") * 60, year=2000 + np.arange(300) // 30)
    return table.assign(weight=table["weight"].mask(table.index < 30))


@pytest.fixture(scope="module")
def study(table):
    return develop(table, repeats=1, subgroup="smoker")


def text(study, *sections):
    report = study.report()
    return " ".join(repr(report[name]) for name in sections)


def test_the_results_quote_the_tables(study):
    results, auc = text(study, "results"), study.performance.loc["auc"]
    assert f"AUC was {auc['validated']:.3f} (95% CI {auc['low']:.3f} to {auc['high']:.3f})" in results
    assert f"apparent AUC was {auc['apparent']:.3f}" in results
    assert "weight (10.0%)" in results
    assert f"minimum of {study.sample_size.needed.rows:,}" in results
    assert "By smoker" in results


@pytest.mark.parametrize(
    ("settings", "said", "unsaid"),
    [
        ({"repeats": 1}, "optimism was subtracted", "memorise"),
        ({"repeats": 1, "model": "naive_bayes"}, "20 random halves", "optimism was subtracted"),
        ({"repeats": 1, "validation": "cross_validation"}, "repeated in 10-fold", "too closely"),
        ({"site": "clinic"}, "5 levels of clinic", "10-fold"),
        ({"time": "year"}, "210 earlier patients", "10-fold"),
        (
            {"repeats": 1, "impute": "multiple", "n_imputations": 2},
            "2 times by chained",
            "replaced by the mean",
        ),
    ],
)
def test_the_manuscript_says_what_ran_in_prose(table, settings, said, unsaid):
    manuscript = text(develop(table, **{"model": "ridge", **settings}), "methods", "results")
    assert said in manuscript and unsaid not in manuscript
    assert not re.search(r"\w=|`|\bnan\b|n/a|None", manuscript)


def test_a_test_set_with_two_events_gives_no_intervals_and_says_so(table, patients):
    new = patients(100, seed=4).sort_values("ill").head(67)
    study = develop(table.drop(columns=["clinic", "year"]), model="logistic", external=new)
    assert study.performance["low"].isna().all()
    assert "too_few_units" in repr(study)
    assert "external test set" in study.report()._repr_html_()


def test_a_saved_study_holds_the_model_and_its_figures(study, table, tmp_path):
    study.save(tmp_path / "study")
    results = json.loads((tmp_path / "study/results.json").read_text(encoding="utf-8"))
    assert (results["notebook"], results["validation"]) == ("develop", "bootstrap")
    assert {"figures/effects.svg", "figures/instability.svg", "tables/tripod.csv"} <= set(results["files"])
    loaded = statcmp.load_model(tmp_path / "study/model.json")
    assert loaded.predict_proba(table)[:, 1] == pytest.approx(study.risks)


@pytest.mark.parametrize(
    "kind", ["calibration", "roc", "decision_curve", "instability", "importance", "effect of glucose"]
)
def test_each_plot_draws_on_the_users_axes(study, kind):
    axes = Figure().subplots()
    assert study.plot(kind, ax=axes) is axes
    assert axes.lines and axes.get_xlabel()


def test_a_report_names_no_rare_level_and_escapes_labels(patients):
    table = patients(200).rename(columns={"glucose": "<b>$x$</b>"})
    table.loc[:1, "site"] = "secret place"
    study = develop(table, repeats=1)
    report = study.report()
    assert "secret" not in repr(report) + study.effects.to_csv()
    assert "<b>$x$" not in report._repr_html_()


@pytest.mark.parametrize(("model", "has_intervals"), [("logistic", True), ("ridge", False)])
def test_only_unpenalised_odds_ratios_are_given_intervals_in_the_results(patients, model, has_intervals):
    study = statcmp.develop(patients(200), target="ill", model=model, folds=2, resamples=20, n_jobs=1)
    ratio, low, high = study.odds_ratios.loc["glucose", ["odds_ratio", "low", "high"]]
    interval = f" ({low:.2f} to {high:.2f})" if has_intervals else ""
    assert f"{ratio:.2f}{interval} for glucose" in " ".join(str(study.report()["results"]).split())
