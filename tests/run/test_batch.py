import json

import nbformat
import pytest
from bs4 import BeautifulSoup

import statcmp
from statcmp.run import batch
from statcmp.run.cli import main

# A comparison's results.json may gain keys, and never lose one.
SETTINGS_OF_FORMAT_1 = """
data target positive groups copies predictors exclude categorical metric reference margin threshold
subgroup models test external dtype n_jobs scheduler sheet second_sheet encoding separator decimal header
footer missing repair seed
"""
# Logs that it ran, waits while a file tells it to, and fails for a negative number.
OWN_JOB = """
import os, pathlib, time
with open("ran.log", "a") as log:
    print(number, os.environ["OMP_NUM_THREADS"], file=log)
while pathlib.Path(f"hold-{number}").exists():
    time.sleep(0.05)
assert number >= 0, "negative <b>number</b>"
print(number)
"""


@pytest.fixture
def folder(tmp_path, write_notebook):
    write_notebook(tmp_path / "own.ipynb", "number = 0\ndata = None", OWN_JOB)
    (tmp_path / "data.txt").write_text("first")
    (tmp_path / "ran.log").touch()
    return tmp_path


def test_after_a_kill_only_unfinished_jobs_run_again(folder, patients, start, wait_until, monkeypatch):
    def kept():
        statuses = batch.run_batch(folder / "jobs.yml", folder / "out")
        assert not any(status.cause for status in statuses)
        return [status.name for status in statuses if status.was_current]

    patients().to_csv(folder / "t.csv", index=False)
    (folder / "jobs.yml").write_text(
        "jobs:\n"
        "- {name: a, data: t.csv, target: ill, models: [naive_bayes], test: holdout}\n"
        "- {name: b, notebook: own.ipynb, number: 2}\n"
    )
    (folder / "hold-2").touch()
    process = start("statcmp", "batch", "jobs.yml", "--out", "out", "--n-jobs", "1", cwd=folder)
    wait_until(lambda: "2 " in (folder / "ran.log").read_text())
    process.kill()
    process.wait()
    (folder / "hold-2").unlink()
    monkeypatch.setattr(batch, "_write_index", lambda out, jobs: None)
    assert kept() == ["a"]
    assert (folder / "ran.log").read_text().count("2 ") == 2
    (folder / "out/a/report.html").unlink()
    assert kept() == []


def test_a_failing_job_is_kept_and_the_rest_are_indexed(folder, patients, capsys):
    for seed in (0, 1):
        patients(seed=seed).to_csv(folder / f"site{seed}.csv", index=False)
    (folder / "jobs.yml").write_text(
        "jobs:\n"
        "- {name: broken, notebook: own.ipynb, number: -1}\n"
        "- {target: ill, models: [naive_bayes, tree], test: holdout, grid: {data: [site0.csv, site1.csv]}}\n"
    )
    out = folder / "out"
    assert main(["batch", str(folder / "jobs.yml"), "--out", str(out), "--n-jobs", "2"]) == 1
    assert "job broken failed" in capsys.readouterr().err
    assert (folder / "ran.log").read_text() == "-1 1\n"
    outputs = [
        output
        for cell in nbformat.read(out / "broken/failed.ipynb", 4).cells
        for output in cell.get("outputs", [])
    ]
    assert outputs[-1].ename == "AssertionError"
    index = BeautifulSoup((out / "index.html").read_text(encoding="utf-8"), "html.parser")
    links = [link["href"] for link in index.select("table a")]
    assert links == ["broken/failed.ipynb", "site0_ill/report.html", "site1_ill/report.html"]
    assert all((out / link).is_file() for link in links)
    assert "negative <b>number</b>" in index.get_text()
    assert json.loads((out / "summary/results.json").read_text())["answer"].startswith("Across 2 data sets")
    settings = json.loads((out / "site0_ill/results.json").read_text())["settings"]
    assert set(SETTINGS_OF_FORMAT_1.split()) <= set(settings)


def test_no_job_runs_if_the_last_one_is_faulty(folder):
    (folder / "jobs.yml").write_text("jobs: [{notebook: own.ipynb, number: 1}, {models: [tre]}]")
    assert main(["batch", str(folder / "jobs.yml"), "--out", str(folder / "out")]) == 2
    assert not (folder / "ran.log").read_text()
    assert not (folder / "out").exists()


def test_a_job_does_not_replace_another_analysis_that_was_saved_there(folder, patients):
    statcmp.analyse_logistic(patients(), target="ill", n_jobs=1).save(folder / "out" / "a")
    (folder / "jobs.yml").write_text("name: a")
    with pytest.raises(statcmp.InputError, match="logistic"):
        batch.run_batch(folder / "jobs.yml", folder / "out")


def test_class_weights_in_a_batch_file_are_those_of_python(tmp_path, patients):
    table = patients().assign(ill=lambda t: (t["ill"] == "yes") * 1)
    table.to_csv(tmp_path / "data.csv", index=False)
    (tmp_path / "jobs.yml").write_text(
        "{name: a, data: data.csv, target: ill, test: holdout, "
        "models: {tree: {max_depth: 2, class_weight: {0: 1, 1: 5}}}}"
    )
    assert not any(outcome.cause for outcome in batch.run_batch(tmp_path / "jobs.yml", tmp_path / "out"))
    models = {"tree": {"max_depth": 2, "class_weight": {0: 1, 1: 5}}}
    expected = statcmp.compare(table, target="ill", models=models, test="holdout", n_jobs=1, progress=False)
    [scores] = json.loads((tmp_path / "out/a/results.json").read_text(encoding="utf-8"))["scores"]
    assert scores["brier"] == pytest.approx(expected.scores.loc["tree", "brier"])
