"""The notebooks that `statcmp init` copied to users in earlier releases still write their reports.

notebooks_0_3.json holds the lines of each code cell of version 0.3, unchanged.
"""

import json
from pathlib import Path

import pytest

from statcmp.report.writers.folders import read_results
from statcmp.run.execution import execute, running_kernel
from statcmp.studies.sylhet import cached_file

RELEASED = json.loads(Path(__file__).with_name("notebooks_0_3.json").read_text(encoding="utf-8"))
TABLE = {"data": "patients.csv", "target": "ill", "n_jobs": 1}
QUICK = {
    "compare": TABLE | {"models": "logistic,naive_bayes", "test": "holdout"},
    "develop": TABLE | {"model": "logistic", "resamples": 20},
    "logistic": {"n_jobs": 1},
    "mlp": TABLE | {"hidden_layer_sizes": 2},
    "predictions": {"metric": "brier"},
    "scores": {"margin": 0.01},
    "summary": {"seed": 1},
    "validity": {"tables": 2, "scenarios": "small", "n_jobs": 1},
    "study_sylhet": {"epochs": 2, "n_trees": 2, "n_jobs": 1},
    "study_yola": {"n_partitions": 1, "n_jobs": 1},
}
CELLS_OF_0_2 = (
    "import statcmp\nfrom statcmp.run.session import Session\nrun = Session('compare', globals())",
    "result = statcmp.compare(run.table, **run.roles, **run.options)",
    "from statcmp.report.comparison import comparison_report\nreport = comparison_report(result)",
    "run.save(report)",
)


@pytest.fixture
def run_copy(patients, write_notebook, tmp_path):
    """Runs every cell of a notebook, as papermill does, and returns the saved results."""
    patients().to_csv(tmp_path / "patients.csv", index=False)

    def run_copy(cells, parameters):
        notebook = write_notebook(tmp_path / "copy.ipynb", *cells)
        with running_kernel(tmp_path, {}) as kernel:
            execute(kernel, notebook, parameters | {"out": "out"}, tmp_path / "done.ipynb")
        assert "Reproducing this report" in (tmp_path / "out/report.html").read_text(encoding="utf-8")
        return read_results(tmp_path / "out")

    return run_copy


@pytest.mark.parametrize("name", QUICK)
def test_a_notebook_of_version_0_3_writes_its_report(name, run_copy):
    if name == "study_sylhet" and not cached_file().exists():
        pytest.skip("sylhet.csv has not been downloaded")
    results = run_copy(["\n".join(lines) for lines in RELEASED[name]], QUICK[name])
    assert results["notebook"] == name
    recorded = {key: results["settings"][key] for key in QUICK[name]}
    assert {key: as_typed(value) for key, value in recorded.items()} == {
        key: str(value) for key, value in QUICK[name].items()
    }


def as_typed(value):
    return ",".join(map(str, value)) if isinstance(value, list) else str(value)


def test_a_notebook_of_version_0_2_writes_its_report(run_copy):
    results = run_copy(["seed = 4", *CELLS_OF_0_2], QUICK["compare"])
    assert (results["seed"], list(results["models"])) == (4, ["logistic", "naive_bayes"])
