"""A batch never keeps a result that running the job again would change."""

import json
import shutil
import sys
import time
from pathlib import Path

import pytest

from statcmp.run import batch
from statcmp.run.batch_file import read_jobs
from statcmp.run.templates import notebook_path


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Runs a batch of one comparison, whose notebook only calls `during`, and gives the job's status."""
    monkeypatch.setattr(batch, "_write_index", lambda out, jobs: None)
    (tmp_path / "t.csv").write_text("first")

    def run(settings="", during=lambda: None, **options):
        monkeypatch.setattr(batch, "execute_and_render", lambda *_, **__: during())
        (tmp_path / "jobs.yml").write_text(f"name: a\ndata: t.csv\ntarget: ill\n{settings}")
        (status,) = batch.run_batch(tmp_path / "jobs.yml", tmp_path / "out", **options)
        assert not status.cause
        return status

    return run


def test_a_job_runs_again_when_its_settings_or_files_change(run, tmp_path):
    assert [run().was_current, run().was_current, run(force=True).was_current] == [False, True, False]
    assert [run("seed: 1").was_current, run("seed: 1").was_current] == [False, True]
    (tmp_path / "t.csv").write_text("second")
    assert not run("seed: 1").was_current


def test_an_own_notebook_that_reads_a_changed_file_runs_again(tmp_path, write_notebook, monkeypatch):
    monkeypatch.setattr(batch, "_write_index", lambda out, jobs: None)
    (tmp_path / "jobs.yml").write_text("{name: a, notebook: own.ipynb}")
    cell = "import os, statcmp\nstatcmp.read_table('t.csv').to_csv(os.environ['STATCMP_OUT'] + '/seen.csv')"
    write_notebook(tmp_path / "own.ipynb", "data = None", cell)
    for level in ("first", "second"):
        (tmp_path / "t.csv").write_text(f"level,n\n{level},1\n{level},2\n")
        assert batch.run_batch(tmp_path / "jobs.yml", tmp_path / "out") == [batch.JobStatus("a")]
        assert level in (tmp_path / "out/a/seen.csv").read_text()


def test_only_installed_models_and_unedited_notebooks_are_known_inputs(run, tmp_path, monkeypatch):
    def is_reused(settings):
        return [run(settings).was_current for _ in range(2)][1]

    (far := tmp_path / "far").mkdir()
    (far / "far_models.py").write_text("from sklearn.naive_bayes import GaussianNB")
    monkeypatch.syspath_prepend(far)
    assert is_reused("models: [sklearn.naive_bayes.GaussianNB]")
    assert not is_reused("models: [far_models.GaussianNB]")
    copy = Path(shutil.copy(notebook_path("compare"), tmp_path / "copy.ipynb"))
    assert is_reused("notebook: copy.ipynb")
    copy.write_text(copy.read_text().replace("seed = 0", "seed = int(open('seed').read())"))
    assert not is_reused("notebook: copy.ipynb")


def test_a_file_that_changes_mid_run_and_back_is_not_taken_as_unchanged(run, tmp_path):
    def edit_and_undo():
        time.sleep(0.02)  # the file system's clock is coarse
        for text in ("second", "first"):
            (tmp_path / "t.csv").write_text(text)

    assert run(during=edit_and_undo).changed == ("t.csv",)
    assert not run().was_current


def test_an_upgraded_library_runs_a_job_again_and_an_added_one_does_not(run, tmp_path, monkeypatch):
    def install(name, version):
        (folder := tmp_path / f"site/{name}.dist-info").mkdir(parents=True, exist_ok=True)
        (folder / "METADATA").write_text(f"Name: {name}\nVersion: {version}\n")

    install("booster", "1.0")
    monkeypatch.setattr(sys, "path", [*sys.path, str(tmp_path / "site")])
    run()
    install("spellchecker", "1.0")
    assert run().was_current
    install("booster", "1.1")
    assert not run().was_current


def test_a_package_reinstalled_from_a_folder_differs_under_the_same_version(tmp_path, monkeypatch):
    (folder := tmp_path / "mine-1.0.dist-info").mkdir()
    (folder / "METADATA").write_text("Name: mine\nVersion: 1.0\n")
    (folder / "direct_url.json").write_text('{"url": "file:///mine", "dir_info": {}}')
    monkeypatch.setattr(sys, "path", [str(tmp_path)])
    versions = set()
    for digest in "ab":
        (folder / "RECORD").write_text(f"mine.py,sha256={digest},10")
        versions.add(batch.installed_libraries()["mine"])
    assert len(versions) == 2


def test_a_folder_of_format_1_is_taken_up_and_its_jobs_run_again(run, tmp_path):
    shutil.copytree(Path(__file__).parent / "format_1/north", old := tmp_path / "out/a")
    for name in json.loads((old / "results.json").read_text())["files"]:
        (old / name).parent.mkdir(exist_ok=True)
        (old / name).touch()
    assert not run().was_current


def test_a_job_knows_the_modules_that_its_import_paths_lead_to(tmp_path, write_notebook):
    (tmp_path / "mine").mkdir()
    sources = {"mine/nets.py": "import os, helper as h", "helper.py": "", "unused.py": ""}
    for name, text in sources.items():
        (tmp_path / name).write_text(text)
    write_notebook(tmp_path / "own.ipynb", "models = None")
    (tmp_path / "jobs.yml").write_text("{notebook: own.ipynb, models: [tree, {net: {model: mine.nets.Net}}]}")
    (job,) = read_jobs(tmp_path / "jobs.yml")
    assert job.modules == (tmp_path / "helper.py", tmp_path / "mine/nets.py")


def test_a_model_beside_the_batch_file_is_fitted_again_when_it_is_edited(tmp_path, patients, monkeypatch):
    monkeypatch.setattr(batch, "_write_index", lambda out, jobs: None)
    patients().to_csv(tmp_path / "t.csv", index=False)
    (tmp_path / "jobs.yml").write_text(
        "{name: a, data: t.csv, target: ill, test: holdout, cache: fits, models: {m: {model: beside.Bayes}}}"
    )
    areas = []
    for columns in (":", ":, ::-1"):
        (tmp_path / "beside.py").write_text(
            "from sklearn.naive_bayes import GaussianNB\n"
            "class Bayes(GaussianNB):\n"
            f"    def predict_proba(self, X): return super().predict_proba(X)[{columns}]\n"
        )
        assert batch.run_batch(tmp_path / "jobs.yml", tmp_path / "out", n_jobs=1) == [batch.JobStatus("a")]
        areas.append(json.loads((tmp_path / "out/a/results.json").read_text())["scores"][0]["auc"])
    assert areas[1] == pytest.approx(1 - areas[0])
