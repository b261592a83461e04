import json
import os
import signal
import socket
from pathlib import Path

import pandas as pd
import pytest

import statcmp
from statcmp.errors import InputError
from statcmp.evaluation.engine import fitting
from statcmp.run import batch, cluster
from statcmp.run.cli import main

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def scheduler():
    """The address of a real scheduler with two worker processes on loopback, restarted if they die."""
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(**options, worker_dashboard_address=None, silence_logs=60) as local:
        yield local.scheduler_address


def test_a_comparison_is_the_same_on_a_cluster_even_if_a_worker_is_killed(scheduler, patients, tmp_path):
    from sklearn.naive_bayes import GaussianNB

    class KillsItsFirstWorker(GaussianNB):
        def fit(self, X, y):
            if os.getpid() != own_process and not marker.exists():
                marker.touch()
                os.kill(os.getpid(), getattr(signal, "SIGKILL", signal.SIGTERM))
            return super().fit(X, y)

    own_process, marker = os.getpid(), tmp_path / "killed"
    options = {
        "target": "ill",
        "models": {"dense": None, "bayes": KillsItsFirstWorker()},
        "test": "corrected_t",
    }
    here = statcmp.compare(patients(), n_jobs=1, **options)
    with cluster.on_cluster(scheduler):
        there = statcmp.compare(patients(), **options)
    assert marker.exists()
    pd.testing.assert_frame_equal(there.predictions_table(), here.predictions_table(), check_exact=True)


@pytest.mark.parametrize(("model", "impute"), [("logistic", "multiple"), ("naive_bayes", "mean")])
def test_a_model_is_developed_alike_on_a_cluster(scheduler, patients, monkeypatch, model, impute):
    table = patients()
    table.loc[::9, table.select_dtypes("float").columns[0]] = None
    options = {"model": model, "impute": impute, "n_imputations": 2, "resamples": 20, "repeats": 1}
    here = statcmp.develop(table, target="ill", n_jobs=1, **options)
    monkeypatch.setattr(fitting, "_predict_folds", None)  # only workers can still fit
    with cluster.on_cluster(scheduler):
        there = statcmp.develop(table, target="ill", **options)
    pd.testing.assert_frame_equal(there.performance, here.performance, check_exact=True)


def test_the_command_and_a_batch_reach_the_cluster_and_agree(
    scheduler, patients, tmp_path, write_notebook, monkeypatch
):
    patients().to_csv(tmp_path / "t.csv", index=False)
    options = [
        "--target",
        "ill",
        "--models",
        "tree",
        "naive_bayes",
        "--test",
        "5x2cv_f",
        "--scheduler",
        scheduler,
    ]
    assert main(["compare", str(tmp_path / "t.csv"), *options, "--out", str(tmp_path / "one")]) == 0
    (tmp_path / "mine.py").write_text("from os.path import abspath")
    write_notebook(tmp_path / "where.ipynb", "data = None", "import mine; print(mine.abspath(data))")
    (tmp_path / "jobs.yml").write_text(
        "data: t.csv\njobs:\n"
        "- {name: same, target: ill, models: [tree, naive_bayes], test: 5x2cv_f}\n"
        "- {name: where, notebook: where.ipynb}"
    )
    monkeypatch.setattr(batch, "_write_index", lambda out, jobs: None)
    assert (
        main(["batch", str(tmp_path / "jobs.yml"), "--out", str(tmp_path / "all"), "--scheduler", scheduler])
        == 0
    )
    one, same = (json.loads((tmp_path / name / "results.json").read_text()) for name in ("one", "all/same"))
    assert one["differences"] == same["differences"]
    read_from = json.loads((tmp_path / "all/where/report.ipynb").read_text())["cells"][-1]["outputs"][0][
        "text"
    ][0]
    assert not Path(read_from.strip()).is_relative_to(tmp_path)
    (tmp_path / "mine.py").write_text("abspath = str")
    again = batch.run_batch(tmp_path / "jobs.yml", tmp_path / "all", scheduler=scheduler)
    assert [status.was_current for status in again] == [True, False]


def test_a_scheduler_that_does_not_answer_is_one_line(monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.5)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        with pytest.raises(InputError, match="No Dask scheduler answers"), cluster.on_cluster(address):
            pass


def test_a_scheduler_without_workers_is_one_line(monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 3)
    with (
        distributed.LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0") as empty,
        pytest.raises(InputError, match="scheduler has no workers"),
        cluster.on_cluster(empty.scheduler_address),
    ):
        pass
