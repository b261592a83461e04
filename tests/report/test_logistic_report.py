import re

import numpy as np
import pandas as pd
import pytest

from statcmp.errors import InputError
from statcmp.evaluation.logistic.analysis import analyse_logistic
from statcmp.report.document.blocks import Figure, Table
from statcmp.report.document.plotting import Canvas
from statcmp.report.logistic import logistic_report
from statcmp.report.writers.files import write_report
from statcmp.run.parameters import EXAMPLE_PREDICTORS, LogisticParameters


def cohort(n=120):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"age": rng.normal(50, 10, n), "site": rng.choice(["north", "south", "west"], n)})
    score = (table["age"] - 50) / 8 + rng.logistic(size=n)
    return table.assign(ill=np.where(score > 0, "yes", "no"), grade=pd.qcut(score, 3, list("ABC")))


def report_of(table, target="ill", **options):
    exclude = ["grade" if target == "ill" else "ill"] if "grade" in table else None
    return logistic_report(analyse_logistic(table, target=target, exclude=exclude, n_jobs=1, **options))


def tables(report):
    return {table.name: table for table in report.blocks(Table)}


def test_the_first_screen_says_what_its_odds_ratios_mean():
    alone = report_of(cohort()[["age", "ill"]])
    assert alone.blocks(Figure)[0].caption.startswith("Odds ratios with")
    joint = report_of(cohort(), interactions=["age*site"])
    assert "only where its partner is 0" in repr(joint["equation"])
    assert "age × site" in tables(joint)["collinearity"].cells().index


def test_a_two_by_two_table_prints_its_known_figures():
    table = pd.DataFrame({"smoker": ["no", "yes"], "ill": [5, 15], "n": [20, 20]})
    report = report_of(table, trials="n", reference="first")
    row = tables(report)["coefficients"].cells().loc["smoker", "yes vs no"]
    assert row.tolist() == ["2.197", "0.730", "9.052", "1", "0.003", "0.357", "9.000 (2.151 to 37.7)"]
    assert "40 cases" in report.heading.subtitle
    assert tables(report)["flow"].frame.loc["Cases in them", "n"] == 40
    assert tables(report)["baseline"].frame.columns[0] == "All (n = 40)"


def test_an_unreadable_odds_ratio_is_given_per_step():
    cells = tables(report_of(cohort().assign(age=lambda t: t["age"] / 1000)))["coefficients"].cells()
    assert cells.iloc[0, -1].startswith("per 0.01: ")


def test_separation_withholds_wald_output():
    report = report_of(cohort().assign(ill=lambda t: t["ill"].where(t["site"] != "west", "no")))
    assert not {"SE", "Wald", "R"} & set(tables(report)["coefficients"].cells())
    assert not {"covariance", "iterations"} & set(tables(report))
    assert "'site'" in repr(report["answer"])
    assert "Firth" in repr(report["methods"])


def test_clusters_are_stated_and_withhold_the_hosmer_lemeshow_test():
    report = report_of(cohort().assign(patient=np.arange(120) // 2), groups="patient", selection="backward")
    assert "60 independent clusters" in repr(report["answer"])
    assert "withheld" in tables(report)["hosmer_lemeshow"].note
    assert "H–L p" not in tables(report)["steps"].cells()
    assert report.results["clustered"]


@pytest.mark.parametrize(
    "options",
    [
        {"target": "grade"},
        {"target": "grade", "selection": "forward", "interactions": ["age*site"]},
        {"selection": "forward", "p_enter": 1e-30},
        {"firth": True, "keep": ["age"], "new_cases": cohort(5)},
    ],
)
def test_every_kind_of_model_writes_a_whole_report(options, tmp_path):
    report = report_of(cohort(), **options)
    write_report(report, tmp_path, {})
    assert not re.search(r"\b(nan|None|inf)\b", repr(report))
    assert len(pd.read_csv(tmp_path / "cases.csv")) == 120
    assert (tmp_path / "new_cases.csv").exists() == ("new_cases" in options)


def test_users_text_stays_text_and_no_patient_is_on_the_page():
    table = cohort().rename(columns={"age": "<script>$x$ {a}"}).assign(id=[f"P{n:04}" for n in range(120)])
    report = report_of(table.replace({"north": "উত্তর", "south": "a*b|c"}))
    page = report._repr_html_()
    assert "<script>" not in page
    assert "P00" not in page
    assert "উত্তর vs" in page or "vs উত্তর" in page
    assert "$x$ {a}" in report.blocks(Figure)[0].svg


@pytest.mark.parametrize(
    "given", ["race=white", "race: white", ["race:white"], {"race": "white"}, "{race: white}"]
)
def test_reference_levels_may_be_typed_in_any_usual_way(given):
    assert LogisticParameters.check({"reference_levels": given}).reference_levels == {"race": "white"}


def test_only_the_untouched_example_gets_its_short_list_of_predictors():
    assert LogisticParameters.check({}).predictors == list(EXAMPLE_PREDICTORS)
    assert LogisticParameters.check({"data": __file__, "target": "ill"}).predictors is None


@pytest.mark.parametrize(
    "values", [{"reference_levels": "white"}, {"p_enter": 0.5}, {"weights": "a", "trials": "b"}]
)
def test_contradictory_parameters_fail_before_the_run(values):
    with pytest.raises(InputError):
        LogisticParameters.check(values)


def test_many_copies_put_spsss_figures_beside_the_widened_ones():
    pasted = pd.concat([cohort()] * 2)
    report, spss = report_of(pasted), report_of(pasted, copies="apart")
    ours, theirs = tables(report), tables(spss)
    assert ours["coefficients_spss"].cells().equals(theirs["coefficients"].cells())
    assert (
        ours["coefficients"].cells()["SE"].equals(tables(report_of(cohort()))["coefficients"].cells()["SE"])
    )
    for name in ("coefficients", "omnibus", "block_0", "block_0_scores"):
        assert ours[name].cells()["SPSS p"].tolist() == theirs[name].cells()["p"].tolist()
    assert (
        theirs["hosmer_lemeshow"].caption.removeprefix("Hosmer–Lemeshow test: ")
        in ours["hosmer_lemeshow"].note
    )
    assert report.results["spss"]["coefficients"].equals(spss.results["coefficients"])


def test_a_few_copies_leave_every_table_of_spss_as_it_is():
    table = pd.concat([cohort(), cohort()[:5]])
    report, spss = report_of(table), tables(report_of(table, copies="apart"))
    assert tables(report).keys() == spss.keys()
    for name in spss.keys() - {"classification", "performance", "flow"}:  # those count folds and clusters
        assert str(tables(report)[name]) == str(spss[name])
    assert "under a tenth" in repr(report["data"])


def test_the_analysis_prints_as_a_short_table_that_tells_of_firths_fit():
    table = cohort().assign(ill=lambda t: t["ill"].where(t["site"] != "west", "no"), grade="<b>PRIVATE")
    analysis = analyse_logistic(table.rename(columns={"age": "<i>age"}), target="ill", n_jobs=1)
    text, page = repr(analysis), analysis._repr_html_()
    assert len(text) < 1200 and all(words in text for words in ("Odds ratio", "north vs west", "Firth"))
    assert (
        "&lt;i&gt;age" in page and "<i>" not in page and "PRIVATE" not in text + page + repr(analysis.cases)
    )


def test_the_roc_and_calibration_plots_count_cases():
    table = pd.DataFrame({"smoker": ["no", "yes"], "ill": [4, 15], "n": [40, 20]})
    result = analyse_logistic(table, target="ill", trials="n", n_jobs=1)
    rates, sensitivities = result.plot("roc", Canvas().subplots()).lines[-1].get_data()
    assert np.interp(5 / 41, rates, sensitivities) == pytest.approx(15 / 19, abs=0.01)
    points = result.plot("calibration", Canvas().subplots()).lines[1].get_xydata()
    np.testing.assert_allclose(points, [[0.1, 0.1], [0.75, 0.75]])
