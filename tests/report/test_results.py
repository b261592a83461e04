"""What every result can do: show itself, plot, and save under its own settings."""

import json
import pickle
import re
import signal
import subprocess
import sys

import matplotlib
import nbformat
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure as Canvas
from nbclient import NotebookClient
from sklearn.metrics import roc_auc_score
from sklearn.naive_bayes import GaussianNB

import statcmp
from statcmp import InputError
from statcmp.data.prepare import prepare
from statcmp.report.document.blocks import Figure
from statcmp.report.presenters import presenter_for
from statcmp.report.writers.folders import FOLDER_VARIABLE, read_results

QUIET = {"n_jobs": 1, "progress": False}
FEW_FOLDS = {"folds": 3, "repeats": 1, "test": "corrected_t", **QUIET}
ODD_NAME = "<i>$\\frac$"
ANALYSES = ["compare", "predictions", "scores", "logistic", "mlp"]


@pytest.fixture(scope="module")
def table(patients):
    return (
        patients().assign(patient_id=[f"SECRET{n}" for n in range(160)]).rename(columns={"weight": ODD_NAME})
    )


@pytest.fixture(scope="module")
def results(table):
    models = {ODD_NAME: "logistic", "bayes": "naive_bayes"}
    compared = statcmp.compare(table, target="ill", models=models, **FEW_FOLDS)
    scores = {ODD_NAME: [0.84, 0.80, 0.86, 0.79, 0.83], "old": [0.81, 0.81, 0.80, 0.78, 0.79]}
    return {
        "compare": compared,
        "predictions": statcmp.compare_predictions(compared.predictions_table(), target="ill"),
        "scores": statcmp.compare_scores(scores, metric="auc", dataset="rows"),
        "logistic": statcmp.analyse_logistic(table, target="ill", **QUIET),
        "mlp": statcmp.analyse_mlp(table, target="ill", **QUIET),
    }


@pytest.fixture(autouse=True)
def no_figures_left():
    yield
    pyplot.close("all")


def kinds_of(result):
    return list(presenter_for(result).plots(result))


@pytest.mark.parametrize("name", ANALYSES)
def test_a_result_shows_the_same_few_figures_as_text_and_html(results, name):
    text, html = repr(results[name]), results[name]._repr_html_()
    figures = re.findall(r"\d\.\d{3}", text)
    assert len(text) < 2500 and len(figures) > 3 and all(figure in html for figure in figures)
    assert "<table" in html and "<img" not in html and "<i>" not in html and "SECRET" not in text + html


def test_each_result_shows_its_answer(results):
    compared, logistic, mlp = results["compare"], results["logistic"], results["mlp"]
    assert repr(compared).startswith(compared.report().results["answer"])
    assert f"{logistic.odds_ratios['odds_ratio'].iloc[0]:.3f}" in repr(logistic)
    first = mlp.model.search_path_.query("search == 1")["hidden_units"]
    assert ", ".join(map(str, first)) in repr(mlp)


def test_a_switch_to_firth_is_shown(table):
    separated = table.assign(marker=np.where((table["ill"] == "yes") & (table.index % 3 == 0), "yes", "no"))
    assert "Firth" in repr(statcmp.analyse_logistic(separated, target="ill", **QUIET))


@pytest.mark.parametrize("name", ANALYSES)
def test_every_kind_draws_on_the_axes_given_and_changes_no_global_state(results, name):
    before = dict(matplotlib.rcParams.copy())
    for kind in kinds_of(results[name]):
        canvas = Canvas()
        axes, other = canvas.subplots(1, 2)
        assert results[name].plot(kind, ax=axes) is axes
        canvas.draw_without_rendering()  # fails if the odd name is taken for mathematics
        assert axes.has_data() and not other.has_data() and not canvas.legends
    assert pyplot.get_fignums() == []
    assert dict(matplotlib.rcParams.copy()) | {"backend": ""} == before | {"backend": ""}


def test_a_plot_holds_the_reports_curves_under_the_models_names(results):
    [figure] = [block for block in results["compare"].report().blocks(Figure) if block.name == "roc"]
    figure.draw(canvas := Canvas())
    axes = results["compare"].plot("roc")
    assert axes.get_legend_handles_labels()[1] == [ODD_NAME, "bayes"]
    for ours, reports in zip(axes.lines, canvas.axes[0].lines, strict=True):
        np.testing.assert_array_equal(ours.get_xydata(), reports.get_xydata())


def test_the_roc_curve_of_several_classes_encloses_their_mean_auc():
    rng = np.random.default_rng(0)
    y = rng.integers(3, size=300)
    risks = rng.dirichlet([1, 1, 1], 300) + 0.4 * np.eye(3)[y]
    saved = pd.DataFrame(risks / 1.4, columns=["m_a", "m_b", "m_c"]).assign(y=np.array(list("abc"))[y])
    result = statcmp.compare_predictions(saved, target="y", predictions=["m"])
    x, height = result.plot("roc").lines[-1].get_data()
    assert np.trapezoid(height, x) == pytest.approx(
        roc_auc_score(y, risks / 1.4, multi_class="ovr"), abs=0.004
    )
    assert "roc:b" in kinds_of(result)


def test_a_new_figure_is_dark_on_white_whatever_the_users_style(results):
    with matplotlib.style.context("dark_background"):
        axes = results["compare"].plot("roc")
        axes.figure.draw_without_rendering()
    texts = [*axes.get_xticklabels(), axes.xaxis.label, *axes.get_legend().get_texts()]
    assert {matplotlib.colors.to_hex(text.get_color()) for text in texts} == {"#000000"}
    assert axes.figure.get_facecolor() == (1, 1, 1, 1) and len(pyplot.get_fignums()) == 1


def test_no_line_is_black_on_a_users_dark_axes(results):
    with matplotlib.style.context("dark_background"):
        axes = results["scores"].plot("critical_difference", ax=Canvas().subplots())
    assert {matplotlib.colors.to_hex(line.get_color()) for line in axes.lines} == {"#ffffff"}


@pytest.mark.parametrize("kind", ["calibration", "decision_curves"])
def test_a_plot_that_leaves_models_out_says_so(kind):
    risks = pd.DataFrame(np.random.default_rng(0).random((60, 13))).add_prefix("m")
    result = statcmp.compare_predictions(risks.assign(y=[0, 1] * 30), target="y", predictions=list(risks))
    assert result.plot(kind).get_legend().get_title().get_text() == "the 12 best of 13 models"


def test_a_wrong_kind_lists_those_that_the_result_has(results):
    with pytest.raises(InputError, match=r"no plot 'rock'\. Choose from 'ranking', .*'roc'") as raised:
        results["compare"].plot("rock")
    assert "sites" not in str(raised.value) and pyplot.get_fignums() == []
    with pytest.raises(InputError, match="one matplotlib Axes"):
        results["compare"].plot("roc", Canvas().subplots(1, 2))


def test_saving_says_what_it_wrote_and_links_to_it(results, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    saved = results["scores"].save("my run & <b>", formats="latex")
    written = {
        path.relative_to(saved.folder).as_posix() for path in saved.folder.rglob("*") if path.is_file()
    }
    assert written == set(saved.files) and any(name.endswith(".tex") for name in written)
    assert "report.html" in repr(saved) and "results.json" in repr(saved)
    assert 'href="my%20run%20%26%20%3Cb%3E/report.html"' in saved._repr_html_()
    assert "<b>" not in saved._repr_html_()


def test_without_a_folder_only_the_command_saves(results, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert repr(results["scores"].save(None)).startswith("Nothing was saved") and not any(tmp_path.iterdir())
    monkeypatch.setenv(FOLDER_VARIABLE, str(tmp_path))
    assert repr(results["scores"].save(None)) == "" and read_results(tmp_path)["notebook"] == "scores"


def test_another_analysis_is_refused_through_the_library(results, tmp_path):
    results["scores"].save(tmp_path)
    with pytest.raises(InputError, match="holds the results of 'scores'"):
        results["logistic"].save(tmp_path)
    assert read_results(tmp_path)["notebook"] == "scores"


def test_a_disk_without_room_gives_one_line_and_the_result_can_be_saved_later(results, tmp_path):
    resource = pytest.importorskip("resource")
    results["scores"].save(tmp_path)
    before = {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")}
    limits, handler = resource.getrlimit(resource.RLIMIT_FSIZE), signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        with pytest.raises(InputError, match=r"^Cannot write to .*: File too large\.$"):
            results["scores"].save(tmp_path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    assert {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")} == before
    assert results["scores"].save(tmp_path).folder == tmp_path


def test_a_result_is_saved_under_the_settings_of_its_own_call(table, tmp_path):
    table.to_csv(tmp_path / "clinic.csv", sep=";", index=False)
    read = statcmp.read_table(tmp_path / "clinic.csv", separator=";", missing=["-9"])
    models, exclude = {"own": statcmp.Model(GaussianNB(var_smoothing=0.1), predictors=["glucose"])}, ["site"]
    result = statcmp.compare(read, target="ill", models=models, exclude=exclude, seed=7, **FEW_FOLDS)
    models["later"], result.settings["seed"] = "tree", 8
    exclude.append("smoker")
    pickle.loads(pickle.dumps(result)).save(tmp_path / "out")
    stored = read_results(tmp_path / "out")
    assert stored["settings"] == result.settings and stored["seed"] == 7
    expected = {"data": "clinic.csv", "separator": ";", "missing": ["-9"], "exclude": ["site"]}
    assert expected.items() <= stored["settings"].items()
    assert stored["settings"]["models"] == {
        "own": {"model": "GaussianNB(var_smoothing=0.1)", "predictors": ["glucose"]}
    }
    assert str(tmp_path) not in json.dumps(stored) + (tmp_path / "out/report.html").read_text(
        encoding="utf-8"
    )


def test_the_table_of_settings_leaves_out_those_that_did_nothing(table):
    def printed(**settings):
        result = statcmp.analyse_logistic(table, target="ill", predictors=["glucose"], **settings, **QUIET)
        return set(result.report()["provenance"].blocks[0].frame.index)

    assert not printed() & {"p_enter", "removal", "n_knots", "n_imputations"}
    assert printed(selection="forward", splines=["glucose"]) >= {"p_enter", "removal", "n_knots"}


def test_a_misspelt_section_is_pointed_out(results):
    with pytest.raises(KeyError, match="Did you mean 'methods'"):
        results["logistic"].report()["method"]


def test_settings_hold_no_rows(table):
    rows, new = table[:90], table[90:]
    result = statcmp.compare(
        rows.drop(columns="ill"),
        target=list(rows["ill"]),
        groups=rows["patient_id"],
        models=["naive_bayes"],
        **FEW_FOLDS,
    )
    assert result.settings["target"] == result.settings["groups"] == "<90 values>"
    logistic = statcmp.analyse_logistic(rows, target="ill", new_cases=new, **QUIET)
    assert logistic.settings["new_cases"] == "a table in memory"


@pytest.mark.parametrize("positive", [["yes", "Rare Case"], "yes, rare case"])
def test_settings_name_no_rare_level(table, positive):
    rare = table.assign(ill=table["ill"].mask(table.index < 2, "rare case"))
    settings = statcmp.analyse_mlp(rare, target="ill", positive=positive, hidden_layer_sizes=1).settings
    assert "rare level 1" in settings["positive"] and "rare case" not in str(settings).lower()


def test_saving_never_overwrites_the_file_that_was_read(results, tmp_path):
    results["scores"].save(tmp_path)
    read = statcmp.read_table(tmp_path / "tables/scores.csv")
    with pytest.raises(InputError, match="would overwrite its input"):
        statcmp.compare_scores(read, metric="auc", dataset="Data set").save(tmp_path)


def test_a_perceptron_of_a_table_is_that_of_the_prepared_data_set(table):
    split = table.assign(part=np.resize([1, 1, 0, -1], len(table)))
    roles, network = {"target": "ill", "exclude": ["site"]}, {"partition": "part", "max_units": 3}
    direct = statcmp.analyse_mlp(split, **roles, **network)
    dataset = prepare(split, **roles, reserved="part")
    prepared = statcmp.analyse_mlp(dataset, **network)
    np.testing.assert_array_equal(direct.probabilities, prepared.probabilities)
    assert direct.settings == prepared.settings and (roles | network).items() <= direct.settings.items()
    with pytest.raises(InputError, match="give `target` to `prepare`"):
        statcmp.analyse_mlp(dataset, target="smoker")
    with pytest.raises(InputError, match="Did you mean 'max_units'"):
        statcmp.analyse_mlp(dataset, max_unit=3)


def test_a_notebook_shows_a_plot_once_with_its_edits():
    cells = [
        "import statcmp; scores = {'a': [0.8, 0.7, 0.9], 'b': [0.7, 0.7, 0.6]}",
        "result = statcmp.compare_scores(scores, metric='auc', folds=3); result.plot('ranking')",
        "ax = result.plot('ranking'); ax.set_title('Edited');",
        "result",
    ]
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))
    NotebookClient(notebook).execute()
    images = [
        [out.data["image/png"] for out in c.outputs if "image/png" in out.get("data", ())]
        for c in notebook.cells
    ]
    assert list(map(len, images)) == [0, 1, 1, 0] and images[1] != images[2]


def test_showing_a_result_loads_no_other_analysis():
    code = (
        "import sys, statcmp; scores = {'a': [0.8, 0.7, 0.9], 'b': [0.7, 0.7, 0.6]}; "
        "repr(statcmp.compare_scores(scores, metric='auc', folds=3)); print(*sys.modules)"
    )
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"torch", "statcmp.evaluation.logistic"} & set(loaded.split())
