"""Every table and figure that names a column shows its display label."""

from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pyreadstat
import pytest

import statcmp
from statcmp.data.prepare import prepare
from statcmp.evaluation.logistic.analysis import analyse_logistic
from statcmp.evaluation.mlp.analysis import analyse_mlp
from statcmp.report.comparison import comparison_report
from statcmp.report.document.blocks import Figure, Table
from statcmp.report.logistic import logistic_report
from statcmp.report.mlp import mlp_report

QUESTION = "During the past four weeks, how often did you feel {} when you woke up in the morning at home?"
LABELS = {
    "zq_a": QUESTION.format("tired"),
    "zq_b": QUESTION.format("dizzy"),
    "zq_ward": "Ward",
    "zq_ill": "Readmitted",
    "zq_old": "Risk by the old score",
    "zq_new": "Risk by the new score",
}
PREDICTORS = ["zq_a", "zq_b", "zq_ward"]
QUICK = {"n_jobs": 1, "progress": False}


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    rng, path = np.random.default_rng(0), tmp_path_factory.mktemp("labels") / "study.sav"
    table = pd.DataFrame(rng.normal(size=(150, 2)), columns=["zq_a", "zq_b"])
    table["zq_ward"] = rng.choice(["north", "south", "west"], 150)
    table["zq_ill"] = (table["zq_a"] + table["zq_b"] + rng.logistic(size=150) > 0).astype(int)
    table[["zq_old", "zq_new"]] = 1 / (1 + np.exp(-table[["zq_a", "zq_b"]]))
    pyreadstat.write_sav(table, path, column_labels=LABELS)
    return path


def comparison(data, **roles):
    models = ["logistic", statcmp.Model("logistic", predictors=["zq_a"])]
    models = dict(zip(["full", "small"], models, strict=True))
    return comparison_report(statcmp.compare(data, **roles, models=models, folds=3, repeats=1, **QUICK))


def logistic(data, **roles):
    return logistic_report(analyse_logistic(data, **roles, interactions=["zq_a*zq_ward"], **QUICK))


def stepwise(data, **roles):
    return logistic_report(analyse_logistic(data, **roles, selection="forward", **QUICK))


def perceptron(data, **roles):
    return mlp_report(analyse_mlp(prepare(data, **roles), hidden_layer_sizes=2, **QUICK))


def texts(report):
    """What each table and figure prints, but for the table that ties names to labels."""
    figures = {x.name: [x.caption, *ElementTree.fromstring(x.svg).itertext()] for x in report.blocks(Figure)}
    with pd.option_context("display.max_colwidth", None):
        tables = {x.name: str(x).splitlines() for x in report.blocks(Table) if x.name != "columns"}
    return figures, tables


def assert_labelled(report):
    figures, tables = texts(report)
    shown = [*figures.items(), *tables.items(), ("heading", [repr(report.heading)])]
    assert [(name, line) for name, lines in shown for line in lines if "zq_" in line] == []
    for lines in figures.values():
        questions = [line for line in lines if line.startswith("During") or "woke" in line]
        assert len(set(questions)) == len(questions)
    return "\n".join(line for _, lines in shown for line in lines)


@pytest.mark.parametrize("run", [comparison, logistic, stepwise, perceptron])
def test_variable_labels_stand_in_for_names(study, run):
    shown = assert_labelled(run(study, target="zq_ill", predictors=PREDICTORS))
    assert all(LABELS[name] in shown for name in [*PREDICTORS, "zq_ill"])


def test_a_codebooks_labels_and_units_replace_the_files(study, tmp_path):
    (tmp_path / "codebook.csv").write_text("column,label,unit\nzq_a,Tiredness,points\n")
    report = perceptron(study, target="zq_ill", predictors=PREDICTORS, codebook=tmp_path / "codebook.csv")
    assert "tired when" not in assert_labelled(report)
    figures, tables = texts(report)
    assert all("Tiredness (points)" in figures[name] for name in ("importance", "network"))
    assert all("Tiredness (points)" in "".join(tables[name]) for name in ("baseline", "weights_1"))


def test_saved_predictions_show_the_outcomes_label(study):
    result = statcmp.compare_predictions(study, target="zq_ill", predictions=["zq_old", "zq_new"])
    assert "Readmitted" in comparison_report(result).heading.subtitle
