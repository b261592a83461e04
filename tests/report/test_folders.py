import json

import pytest

from statcmp.errors import InputError
from statcmp.report.writers.folders import staged


def write_run(folder, files, inputs=()):
    with staged(folder, inputs) as staging:
        for name in files:
            (staging / name).write_text("from statcmp")
        (staging / "results.json").write_text(json.dumps({"versions": {"statcmp": "0"}, "files": files}))


def test_a_new_run_replaces_the_earlier_runs_files_and_no_others(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    write_run(tmp_path, ["old.csv"])
    write_run(tmp_path, ["new.csv"])
    assert {path.name for path in tmp_path.iterdir()} == {"notes.txt", "new.csv", "results.json"}


def test_a_users_file_of_the_same_name_is_never_overwritten(tmp_path, snapshot):
    (tmp_path / "predictions.csv").write_text("mine")
    before = snapshot(tmp_path)
    with pytest.raises(InputError, match="not from an earlier run"):
        write_run(tmp_path, ["a.csv", "predictions.csv"])
    assert snapshot(tmp_path) == before


def test_an_earlier_runs_file_is_safe_while_it_is_the_input(tmp_path):
    write_run(tmp_path, ["predictions.csv"])
    with pytest.raises(InputError, match="would overwrite its input"):
        write_run(tmp_path, ["other.csv"], inputs=[tmp_path / "predictions.csv"])


def test_an_edited_list_of_files_cannot_reach_outside_the_folder(tmp_path):
    (tmp_path / "thesis.txt").write_text("mine")
    (tmp_path / "out").mkdir()
    (tmp_path / "out/results.json").write_text(
        json.dumps({"versions": {"statcmp": "0"}, "files": ["../thesis.txt"]})
    )
    write_run(tmp_path / "out", [])
    assert (tmp_path / "thesis.txt").exists()
