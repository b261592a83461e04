"""The notebooks as they are used in JupyterLab: cell by cell, edited, stopped and run out of order."""

import json

import nbformat
import pytest

from statcmp.run.templates import notebook_path

CELLS = [cell.source for cell in nbformat.read(notebook_path("compare"), 4).cells if cell.cell_type == "code"]
PARAMETERS, CHECK, READ = CELLS[:3]
COMPARE = next(cell for cell in CELLS if "result = statcmp.compare(" in cell)
SAVE = next(cell for cell in CELLS if "run.save" in cell)
# The cells of the notebooks that version 0.2 copied.
EARLIER_COMPARE = "result = statcmp.compare(run.table, **run.roles, **run.options)"
EARLIER_REPORT = "from statcmp.report.comparison import comparison_report\nreport = comparison_report(result)"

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
    """Runs cells that must succeed, and returns what the last showed."""
    patients().to_csv(tmp_path / "patients.csv", index=False)

    def run(*cells):
        for cell in cells:
            ran = lab.run(cell)
            assert not ran.error
        return ran.shown

    return run


@pytest.fixture
def saved(tmp_path):
    return lambda name="out": json.loads((tmp_path / name / "results.json").read_text(encoding="utf-8"))


def with_argument(argument):
    return COMPARE.replace("seed=seed,", f"seed=seed, {argument},")


def test_edits_of_the_call_and_of_the_parameters_are_run_and_recorded(run, lab, saved):
    edited = with_argument("threshold=0.3").replace("models=models", 'models=["logistic", "tree"]')
    shown = run(PARAMETERS + QUICK + "threshold = 0.4", CHECK, READ, edited, SAVE)
    assert shown[-1].startswith("Saved out")
    assert (saved()["settings"]["threshold"], list(saved()["models"])) == (0.3, ["logistic", "tree"])

    # Deleted lines, in a cell that has also lost its heading; and a variable named like a parameter.
    run(PARAMETERS + QUICK + "seed = 5\nmargin = 0.1", CHECK, "import time; cv = 3")
    lines = [line for line in PARAMETERS.splitlines() if not line.startswith(("#", "seed"))]
    run("\n".join(lines) + QUICK, CHECK, READ, COMPARE, SAVE)
    assert [saved()["settings"][name] for name in ("seed", "margin", "threshold")] == [0, None, 0.5]

    # A result need not be computed again only to be saved elsewhere, or nowhere.
    run(PARAMETERS + QUICK + "out = 'other'")
    assert "Run the cell with `Session` again" in lab.run(SAVE).error
    run(CHECK, SAVE)
    assert saved("other") == saved()
    assert run(PARAMETERS + QUICK + "out = None", CHECK, SAVE)[-1].startswith("Nothing was saved")

    # A DataFrame as the data, made with a helper variable.
    own = "\nimport pandas as pd\nfile = 'patients.csv'\ndata = pd.read_csv(file).head(100)"
    run(PARAMETERS + QUICK + own, CHECK, READ, COMPARE, SAVE)
    assert saved()["data"]["rows"] == 100


def test_the_users_own_names_magics_and_later_cells_are_followed(run, lab, saved):
    helper = "study = 'trial'\nout = study\nthreshold = 0.4"
    timed = "%%time\n" + with_argument("threshold=0.3")
    run(PARAMETERS + QUICK + helper, CHECK, READ, "table = table.head(110)", timed, SAVE)
    assert (saved("trial")["settings"]["threshold"], saved("trial")["data"]["rows"]) == (0.3, 110)
    assert lab.run(timed.replace("threshold", "treshold")).error
    assert "`result` is left" in lab.run(SAVE).error

    # The old `result` stays, but the report is not made from it.
    compare, save = (cell.replace("result", "mine") for cell in (COMPARE, SAVE))
    own_table = "import pandas as pd\ndata = pd.read_csv('patients.csv').head(100)"
    run(PARAMETERS + QUICK + "seed = 2", CHECK, own_table, READ, compare, "out = 'later'", save)
    assert (saved("later")["seed"], saved("later")["data"]["rows"]) == (2, 100)
    run(PARAMETERS + QUICK + "seed = 2\nn_jobs = 2", CHECK, save)
    run(PARAMETERS + QUICK + "seed = 3", CHECK)
    assert "`mine` is left" in lab.run(save).error


def test_a_result_left_by_a_stop_or_an_error_is_not_saved(run, lab, saved, snapshot, tmp_path):
    run(SLOW_MODEL, PARAMETERS + QUICK, CHECK, READ, COMPARE, SAVE)
    before = snapshot(tmp_path / "out")

    def is_refused(name):
        error = lab.run(SAVE).error
        return f"Nothing was saved: `{name}` is left" in error and snapshot(tmp_path / "out") == before

    assert lab.run(COMPARE.replace("=models", "=[Slow()]"), stop_at="fitting").error
    assert is_refused("result")
    run(COMPARE)
    assert lab.run(with_argument("metric_=1")).error
    assert is_refused("result")
    run(COMPARE)
    assert lab.run(READ.replace("keep_mixed", "sheet=2, keep_mixed")).error
    run(COMPARE)
    assert is_refused("table")
    run(PARAMETERS + QUICK + "seed = 3", CHECK, READ)
    assert is_refused("result")
    run(COMPARE, SAVE)
    assert saved()["seed"] == 3

    run(PARAMETERS + QUICK + "exclude = 'wieght'", CHECK)
    assert lab.run(EARLIER_COMPARE).error
    run(EARLIER_REPORT)
    assert "`result` is left" in lab.run("run.save(report)").error
    shown = run(PARAMETERS + QUICK + "seed = 4", CHECK, EARLIER_COMPARE, EARLIER_REPORT, "run.save(report)")
    assert saved()["seed"] == 4
    assert shown[-2].startswith("Saved out") and shown[-1].startswith("Reproducing this report")
