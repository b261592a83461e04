"""The notebooks as they are used in JupyterLab: cell by cell, edited, stopped and run out of order."""

import json

import nbformat
import pytest

from statcmp.run.templates import notebook_path

CELLS = [cell.source for cell in nbformat.read(notebook_path("compare"), 4).cells if cell.cell_type == "code"]
PARAMETERS, IMPORTS, INSPECT = CELLS[:3]
COMPARE = next(cell for cell in CELLS if "run.save" in cell)
MARKER = next(cell for cell in CELLS if "base, marker =" in cell)

QUICK = """
data = "patients.csv"
target = "ill"
models = ["logistic", "naive_bayes"]
out = "out"
test = "holdout"
n_jobs = 1
"""
SLOW_MODEL = """
import time
from sklearn.naive_bayes import GaussianNB
class Slow(GaussianNB):
    def fit(self, X, y):
        display("fitting")
        time.sleep(60)
"""


@pytest.fixture
def run(lab, patients, tmp_path):
    """Runs cells that must succeed, and returns the outcome of the last."""
    patients().to_csv(tmp_path / "patients.csv", index=False)

    def run(*cells):
        for cell in cells:
            ran = lab.run(cell)
            assert not ran.error
        return ran

    run(IMPORTS)
    return run


@pytest.fixture
def saved(tmp_path):
    return lambda name="out": json.loads((tmp_path / name / "results.json").read_text(encoding="utf-8"))


def with_argument(argument):
    return COMPARE.replace("seed=seed,", f"seed=seed, {argument},")


def test_edits_of_the_call_and_of_the_parameters_are_run_and_recorded(run, lab, saved):
    edited = with_argument("threshold=0.3").replace("models=models", 'models=["logistic", "tree"]')
    ran = run(PARAMETERS + QUICK + "margin = 0.1", INSPECT, "%%time\n" + edited)
    assert ran.shown[-1].startswith("Saved out")
    assert "Further parameters: margin=0.1, test='holdout', n_jobs=1." in ran.printed
    assert (saved()["settings"]["threshold"], saved()["settings"]["margin"]) == (0.3, 0.1)
    assert list(saved()["models"]) == ["logistic", "tree"]
    assert "multiple values for keyword argument 'margin'" in lab.run(with_argument("margin=0.2")).error

    assert run("import time; out = None", COMPARE).shown[-1].startswith("Nothing was saved")

    # A DataFrame as the data, made with a helper variable, and models that are objects.
    own = "import pandas as pd\nfile = 'patients.csv'\ndata = pd.read_csv(file).head(100)"
    models = "models = {'small': statcmp.Model('tree', max_depth=2), 'bayes': 'naive_bayes'}"
    run(PARAMETERS + QUICK + own, models, COMPARE)
    assert (saved()["data"]["rows"], list(saved()["models"])) == (100, ["small", "bayes"])


def test_no_skipped_cell_saves_an_old_analysis_into_a_new_folder(run, saved, patients, tmp_path):
    patients(90, 1).to_csv(tmp_path / "later.csv", index=False)
    codebook = tmp_path / "codebook.csv"
    codebook.write_text("column,role\nill,outcome\n")
    run(PARAMETERS + QUICK + "codebook = 'codebook.csv'", *CELLS[2:])
    assert run("'weight' in result.dataset.X").shown == ["True"]

    codebook.write_text("column,role\nill,outcome\nweight,excluded\n")
    run(PARAMETERS + QUICK + "data = 'later.csv'\nout = 'later'")
    run(*(cell for cell in CELLS[1:] if cell != COMPARE))
    assert not (tmp_path / "later").exists()

    run(PARAMETERS + QUICK + "data = 'later.csv'\nout = 'later'", COMPARE)
    assert (saved("later")["settings"]["data"], saved("later")["data"]["rows"]) == ("later.csv", 90)
    assert run("'weight' in result.dataset.X").shown == ["False"]


def test_a_stop_or_an_error_saves_nothing(run, lab, snapshot, tmp_path):
    run(SLOW_MODEL, PARAMETERS + QUICK, COMPARE)
    before = snapshot(tmp_path / "out")
    run("seed = 3")
    assert lab.run(COMPARE.replace("=models", "=[Slow()]"), stop_at="fitting").error
    assert lab.run(with_argument("metric_=1")).error
    assert lab.run(COMPARE.replace("run.read(data)", "run.read(data, sheet=2)")).error
    assert snapshot(tmp_path / "out") == before


def test_the_marker_step_keeps_the_design_or_says_that_it_was_skipped(run):
    parameters = PARAMETERS + QUICK + "test = 'corrected_t'\nfolds = 3\nthresholds = [0.3]"
    assert "was skipped" in run(parameters, with_argument("repeats=2"), MARKER).printed

    own = MARKER.replace('["mean radius", "mean smoothness"], "mean texture"', '["weight"], "glucose"')
    assert "net_benefit" in run(own).shown[-1]
    design = run("[gain.settings[name] for name in ('test', 'folds', 'repeats', 'thresholds')]")
    assert design.shown == ["['corrected_t', 3, 2, [0.3]]"]

    # None of the notebook's own variables passes for a misspelt parameter.
    assert "Unknown parameter" not in run(COMPARE).printed
