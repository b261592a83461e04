from xml.etree import ElementTree

import numpy as np
import pandas as pd

from statcmp import SPSSMLPClassifier
from statcmp.data.prepare import prepare
from statcmp.evaluation.mlp.analysis import analyse_mlp
from statcmp.report.document.blocks import Figure, Table
from statcmp.report.mlp import mlp_report
from statcmp.report.writers.files import write_report
from statcmp.run.parameters import MLPParameters


def made_up(n_rows, n_columns, classes=("no", "yes")):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(n_rows, n_columns))).add_prefix("v")
    return table.assign(outcome=pd.qcut(table["v1"] + rng.normal(0, 0.5, n_rows), len(classes), classes))


def by_name(report, kind):
    return {block.name: block for block in report.blocks(kind)}


def test_the_report_opens_with_the_holdout_and_saves_every_table(tmp_path):
    table = made_up(200, 3)
    analysis = analyse_mlp(prepare(table, target="outcome"), new_cases=table[:5])
    report = mlp_report(analysis)
    correct = analysis.holdout["estimate"]["accuracy"]
    assert f"{correct:.1%} of 40 holdout cases" in report.results["answer"]
    assert by_name(report, Table)["classification"].cells().iloc[-1, -1] == f"{correct:.1%}"
    write_report(report, tmp_path, {})
    assert len(pd.read_csv(tmp_path / "new_cases.csv")) == 5
    assert pd.read_csv(tmp_path / "tables/weights_1.csv").shape == (4, 1 + analysis.model.n_hidden_)
    figures = {path.stem for path in (tmp_path / "figures").iterdir()}
    assert figures == {"network", "search_path", "importance", "roc_gain_lift", "predicted_by_observed"}


def test_without_a_holdout_the_answer_says_that_it_flatters():
    report = mlp_report(analyse_mlp(prepare(made_up(100, 2), target="outcome"), shares=(1, 0, 0)))
    assert "100 training cases correctly. Those cases helped to build it" in report.results["answer"]


def test_a_wide_network_is_shown_in_part_and_saved_whole():
    table = made_up(600, 150, classes=list("abcdefghijklmn"))
    table["ward"] = np.resize([f"ward {number}" for number in range(40)], 600)
    analysis = analyse_mlp(prepare(table, target="outcome", categorical="ward"), hidden_layer_sizes=(30, 20))
    report = mlp_report(analysis)
    weights, diagram = by_name(report, Table)["weights_1"], by_name(report, Figure)["network"]
    assert (weights.frame.shape, weights.cells().shape) == ((191, 30), (31, 20))
    assert weights.note_within() == "Shown are 30 of 190 inputs and 20 of 30 units; see tables/weights_1.csv."
    assert list(by_name(report, Table)["weights_3"].cells()) == list("abcdefghijklmn")
    assert any(name.startswith(analysis.importance.index[0]) for name in weights.cells().index)
    assert "30 of 190 inputs" in diagram.caption
    assert len(diagram.svg) < 200_000
    assert by_name(report, Table)["classification"].cells().shape == (45, 15)
    assert not report["search"].blocks


def test_users_text_stays_text():
    table = made_up(120, 3, classes=("<b>$x$", "Overall percent", "_না"))
    table = table.rename(columns={"v0": "<script>{a}", "v1": "(Bias)", "v2": "$\\frac$"})
    report = mlp_report(analyse_mlp(prepare(table, target="outcome")))
    page = report._repr_html_()
    assert "<script>" not in page
    assert "&lt;script&gt;{a}" in page
    drawn = set(ElementTree.fromstring(by_name(report, Figure)["network"].svg).itertext())
    assert {"<script>{a}", "$\\frac$", "<b>$x$", "_না"} <= drawn


def test_the_notebooks_defaults_are_the_estimators():
    given = {name: value for name, value in MLPParameters() if value is not None}
    defaults = SPSSMLPClassifier().get_params()
    assert defaults | {name: given[name] for name in given.keys() & defaults.keys()} == defaults
