import re
from itertools import pairwise
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from sklearn.datasets import load_wine
from sklearn.dummy import DummyClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

import statcmp
from statcmp.report.comparison import comparison_report
from statcmp.report.document.blocks import Figure, Table
from statcmp.report.writers.files import write_report

AWKWARD = ["<script>alert(1)</script>", "$x$", "{a}", "=1+1", "a|b", "ডায়াবেটিস"]


def report_on(table, **options):
    defaults = {
        "target": "ill",
        "models": ["logistic", "tree"],
        "test": "holdout",
        "n_jobs": 1,
        "progress": False,
    }
    return comparison_report(statcmp.compare(table, **defaults | options))


def test_the_answer_names_the_winner_and_the_first_lines_the_event(patients):
    report = report_on(patients(), models={"guess": DummyClassifier(), "logistic": None}, test="5x2cv_f")
    assert "In AUC, logistic regression was better than guess." in report.results["answer"]
    assert "outcome “ill” in 69" in report.heading.subtitle


def test_an_inconclusive_answer_says_what_could_have_been_detected(patients):
    answer = repr(report_on(patients(), models=["logistic", "naive_bayes"])["answer"])
    assert "Neither logistic regression nor naive Bayes was shown to be better in AUC." in answer
    assert "with 80% power, they could have shown" in answer


def test_the_methods_describe_what_ran(patients):
    table = patients(120).assign(patient=np.arange(120) // 2)
    methods = repr(
        report_on(table, models=["logistic", "naive_bayes"], test=None, groups="patient", margin=0.02)[
            "methods"
        ]
    )
    for fact in (
        "60 independent units",
        "10 repeats of 10-fold",
        "20 random halvings",
        "rests on simulation",
        "±0.02",
    ):
        assert fact in methods
    assert not re.search("McNemar|Holm|missing", methods)
    holdout = repr(report_on(patients())["methods"])
    assert "DeLong's test" in holdout
    assert "10-fold" not in holdout


def test_a_confusion_matrix_counts_each_row_once(patients):
    tables = {table.name: table.frame for table in report_on(patients(), test="5x2cv_f").blocks(Table)}
    assert tables["confusion"].loc["tree", "Predicted"].to_numpy().sum() == pytest.approx(160)


def test_users_text_stays_text_everywhere(patients, tmp_path):
    table = patients().set_axis(AWKWARD[:5], axis=1)
    table["a|b"] = table["a|b"].map({"yes": "=1+1", "no": AWKWARD[5]})
    table["=1+1"] = table["=1+1"].map({"north": "<b>", "south": "$y$", "west": "@SUM(A1)"})
    models = {"$x$": "logistic", AWKWARD[0]: "naive_bayes", "_x": "tree"}
    write_report(
        report_on(table, target="a|b", positive="=1+1", models=models, subgroup="=1+1"), tmp_path, {}
    )
    page = BeautifulSoup((tmp_path / "report.html").read_text(encoding="utf-8"), "html.parser")
    assert not page.find_all(["script", "b", "link"])
    assert all(text in page.get_text() for text in AWKWARD)
    drawn = {
        name: "".join(ElementTree.parse(tmp_path / f"figures/{name}.svg").getroot().itertext())
        for name in ("roc", "risk_distributions")
    }
    assert all(model in drawn["roc"] for model in models)
    assert AWKWARD[5] in drawn["risk_distributions"]
    for path in tmp_path.rglob("*.csv"):
        cells = pd.read_csv(path, header=None, dtype=str, keep_default_na=False).stack()
        assert not cells.str.match("[=@]").any(), path.name


def test_the_page_holds_no_identifier_and_does_not_grow_with_the_rows(patients):
    pages = [
        report_on(
            patients(n).assign(patient=[f"MRN-{at // 2:05}" for at in range(n)]), groups="patient"
        )._repr_html_()
        for n in (400, 8000)
    ]
    assert "MRN-" not in pages[0]
    assert len(pages[1]) < 1.15 * len(pages[0])


@pytest.mark.parametrize(
    ("options", "figures"),
    [
        ({"models": ["logistic"]}, ["roc", "calibration", "decision_curves", "risk_distributions"]),
        (
            {"models": {"a": LinearSVC(), "b": LinearSVC(C=0.001)}, "test": "5x2cv_t"},
            ["differences", "roc", "ranking"],
        ),
    ],
)
def test_only_the_figures_that_apply_are_drawn_each_with_alt_text(patients, options, figures):
    drawn = report_on(patients(), **options).blocks(Figure)
    assert [figure.name for figure in drawn] == figures
    assert all(figure.alt for figure in drawn)


def test_three_classes_an_external_set_and_too_few_events_all_render(patients):
    assert "3 classes" in repr(report_on(load_wine(as_frame=True).frame, target="target", subgroup="alcohol"))
    assert "External test set" in repr(report_on(patients(), external=patients(seed=1)))
    rare = patients(60).assign(ill=["yes"] * 3 + ["no"] * 57)
    assert repr(report_on(rare, test=None)["answer"]).startswith("No verdict on AUC")


def test_an_external_set_that_lacks_a_class_is_named_as_the_reason():
    wine = load_wine(as_frame=True).frame
    report = report_on(wine[::2], target="target", external=wine[1::2].query("target < 2"))
    assert "Class '2' has only 0 independent rows" in repr(report["answer"])


def test_a_pipelines_folder_stays_out_of_the_page(patients, tmp_path):
    pipeline = make_pipeline(StandardScaler(), LinearSVC(), memory=str(tmp_path / "cache"))
    text = repr(report_on(patients(), predictors=["glucose"], models=[pipeline]))
    assert ("memory", "cache") in pairwise(text.split())
    assert "Scaling numbers" not in text


def test_among_many_models_the_calibration_of_the_best_is_drawn(patients):
    weak = {f"weak {at}": statcmp.Model("logistic", predictors=["weight"]) for at in range(12)}
    risks = report_on(patients(), models=weak | {"strong": "logistic"})["risks"]
    assert "the 12 best of 13 models" in repr(risks)
    assert "strong" in next(block for block in risks.blocks if isinstance(block, Figure)).svg
