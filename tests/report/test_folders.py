import errno
import json
import os
import shutil
import signal
import stat
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from statcmp.errors import InputError
from statcmp.report.writers import folders
from statcmp.report.writers.folders import CHECKSUMS, check_folder, staged, staged_apart

OLD = ["report.html", "old.csv", "tables/both.csv", "gone/old.svg"]
NEW = ["report.html", "tables/both.csv", "figures/new.svg"]
MINE = {"notes.txt": "mine", "tables/mine.csv": "mine"}


def run_of(files, text, analysis="compare"):
    results = {"notebook": analysis, "versions": {"statcmp": "0"}, "files": files}
    return dict.fromkeys(files, text) | {"results.json": json.dumps(results)}


def write(folder, contents):
    for name, text in contents.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def read(folder):
    names = (name for name in folders.files_in(folder) if Path(name).name != CHECKSUMS)
    return {name: (folder / name).read_text() for name in names}


def visible(folder):
    """Less what statcmp works in, and what it keeps."""
    return {name: text for name, text in read(folder).items() if "statcmp-" not in name}


def kept_in(folder):
    return [read(kept) for kept in folder.glob("statcmp-finished-*")]


def write_run(folder, files, inputs=(), text="new", stage=staged, analysis="compare"):
    with stage(folder, inputs, analysis=analysis) as staging:
        write(staging, run_of(files, text, analysis))


@pytest.fixture
def used(tmp_path):
    """A folder with an earlier run and the user's own files."""
    write(tmp_path / "out", run_of(OLD, "old") | MINE)
    return tmp_path / "out"


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    (tmp_path / "scratch").mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "scratch"))
    return tmp_path / "scratch"


either_stage = pytest.mark.parametrize("stage", [staged, staged_apart])


@either_stage
def test_a_new_run_replaces_the_earlier_runs_files_and_no_others(used, scratch, stage):
    write_run(used, NEW, stage=stage)
    assert read(used) == run_of(NEW, "new") | MINE
    assert not (used / "gone").exists() and not any(scratch.iterdir())


@either_stage
def test_another_analysis_is_refused(used, stage):
    with pytest.raises(InputError, match="holds the results of 'compare'"):
        write_run(used, NEW, stage=stage, analysis="logistic")
    assert read(used) == run_of(OLD, "old") | MINE


@either_stage
def test_a_users_file_of_the_same_name_is_never_overwritten_and_the_run_is_kept(used, scratch, stage):
    with pytest.raises(InputError, match=r"not from an earlier run.* kept in .*statcmp-finished"):
        write_run(used, ["notes.txt"], stage=stage)
    assert visible(used) == run_of(OLD, "old") | MINE
    assert kept_in(used) == [run_of(["notes.txt"], "new")] and not any(scratch.iterdir())


@either_stage
def test_a_failed_run_leaves_nothing(tmp_path, scratch, stage):
    with pytest.raises(ZeroDivisionError), stage(tmp_path / "new", []) as staging:
        write(staging, run_of(NEW, "new"))
        raise ZeroDivisionError
    assert not (tmp_path / "new").exists() and not any(scratch.iterdir())


def test_a_users_file_with_the_name_of_a_subfolder_is_named(tmp_path):
    write(tmp_path / "out", {"tables": "mine"})
    with pytest.raises(InputError, match="tables' is not from an earlier run"):
        write_run(tmp_path / "out", NEW)
    assert visible(tmp_path / "out") == {"tables": "mine"}


def test_a_name_that_no_folder_can_have_gives_one_line(tmp_path):
    with pytest.raises(InputError, match=r"^Cannot write to"):
        write_run(tmp_path / ("long" * 100), NEW)


def test_an_earlier_runs_file_is_safe_while_it_is_the_input(used):
    with pytest.raises(InputError, match="would overwrite its input"):
        write_run(used, NEW, inputs=[used / "old.csv"])


def test_an_input_that_has_gone_since_does_not_stop_the_saving(used):
    write_run(used, NEW, inputs=[used / "moved.csv"])
    assert read(used) == run_of(NEW, "new") | MINE


def test_an_edited_list_of_files_cannot_reach_outside_the_folder(tmp_path):
    write(tmp_path, {"thesis.txt": "mine"})
    write(tmp_path / "out", {"results.json": run_of(["../thesis.txt"], "")["results.json"]})
    write_run(tmp_path / "out", [])
    assert (tmp_path / "thesis.txt").exists()


@pytest.mark.parametrize("name", ["report.docx", "report.ipynb", "model.json", "tables/scores.csv"])
def test_a_file_goes_with_its_run_unless_it_was_edited_wherever_the_folder_was_copied(tmp_path, name):
    write_run(tmp_path / "out", [name])
    for copy in ("same", "edited"):
        shutil.copytree(tmp_path / "out", tmp_path / copy, copy_function=shutil.copyfile)
    os.utime(tmp_path / "same" / name, (time.time() + 60,) * 2)
    write_run(tmp_path / "same", [])
    assert set(read(tmp_path / "same")) == {"results.json"}

    write(folder := tmp_path / "edited", {name: "own"})
    os.utime(folder / name, (0, 0))
    with pytest.raises(InputError, match="may have been edited after its run"):
        write_run(folder, [name])
    write_run(folder, [])
    assert read(folder)[name] == "own"


@pytest.mark.parametrize("name", ["report.docx", "report.tex", "model.json"])
def test_without_checksums_a_manuscript_or_model_is_never_replaced(tmp_path, name):
    write(tmp_path / "out", run_of([name], "old"))
    with pytest.raises(InputError, match="may have been edited"):
        write_run(tmp_path / "out", [name])


@pytest.mark.parametrize("other", [{"target": "relapsed"}, {"event": "no"}, {"name": "south.csv"}])
def test_another_studys_model_is_never_replaced(tmp_path, other):
    def develop(text, **changes):
        files, data = run_of(["model.json"], text), {"name": "north.csv", "target": "died", "event": "yes"}
        results = json.loads(files["results.json"]) | {"data": data | changes}
        with staged(tmp_path / "out", []) as staging:
            write(staging, files | {"results.json": json.dumps(results)})

    develop("first")
    develop("second", sha256="a newer export")
    with pytest.raises(InputError, match=r"holds a model of 'died' = 'yes' in 'north\.csv'"):
        develop("third", **other)
    assert read(tmp_path / "out")["model.json"] == "second"


@either_stage
@pytest.mark.skipif(sys.platform == "win32", reason="has no such modes")
def test_nothing_is_made_in_a_folder_with_owner_only_rights(tmp_path, monkeypatch, stage):
    modes, replace, umask = set(), Path.replace, os.umask(0o022)

    def watched(source, target):
        modes.update(stat.S_IMODE(path.stat().st_mode) for path in (source, source.parent))
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", watched)
    try:
        write_run(tmp_path / "out", NEW, stage=stage)
    finally:
        os.umask(umask)
    assert modes == {0o644, 0o755}


@either_stage
def test_a_file_open_in_excel_leaves_the_earlier_run_whole_and_the_new_one_named(used, monkeypatch, stage):
    replace = Path.replace

    def as_on_windows(source, target):
        if used / "old.csv" in (source, target):
            raise PermissionError(errno.EACCES, "The file is being used by another process", str(source))
        return replace(source, target)

    with monkeypatch.context() as patch, pytest.raises(InputError) as raised:
        patch.setattr(Path, "replace", as_on_windows)
        write_run(used, NEW, stage=stage)
    [kept] = used.glob("statcmp-finished-*")
    assert str(raised.value) == (
        f"Cannot replace {str(used / 'old.csv')!r}. If it is open, as in Excel, close it. "
        f"The finished run is kept in {str(kept)!r}."
    )
    assert visible(used) == run_of(OLD, "old") | MINE and not any(used.glob(".statcmp*"))
    write_run(used, OLD, text="newer")
    assert read(kept) == run_of(NEW, "new")


@pytest.mark.parametrize("room", range(2 * len(run_of(NEW, ""))))
def test_a_disk_that_fills_up_loses_neither_run(used, monkeypatch, room):
    copy, copied = folders.shutil.copyfile, []

    def until_full(source, target):
        if len(copied) == room:
            target.write_text("")
            raise OSError(errno.ENOSPC, "No space left on device", str(target))
        copied.append(copy(source, target))

    monkeypatch.setattr(folders.shutil, "copyfile", until_full)
    with pytest.raises(InputError, match=r"^Cannot write to .*: No space left on device\. The fin") as raised:
        write_run(used, NEW, stage=staged_apart)
    assert visible(used) == run_of(OLD, "old") | MINE
    assert read(Path(str(raised.value).split("'")[-2])) == run_of(NEW, "new")


@either_stage
def test_a_disk_that_is_full_during_the_run_gives_one_line(used, scratch, stage):
    with pytest.raises(InputError, match=r"^Cannot write to .*: No space left\.$"), stage(used, []):
        raise OSError(errno.ENOSPC, "No space left")
    assert read(used) == run_of(OLD, "old") | MINE and not any(scratch.iterdir())


def test_a_run_is_kept_if_the_disk_fills_up_after_its_results_are_written(used):
    with pytest.raises(InputError, match="The finished run is kept") as raised, staged_apart(used, []) as run:
        write(run, run_of(NEW, "new"))
        raise OSError(errno.ENOSPC, "No space left")
    assert read(Path(str(raised.value).split("'")[-2])) == run_of(NEW, "new")


def test_the_leftovers_of_killed_runs_are_cleared(used):
    write(used / ".statcmp-unfinished-k3x9", {"report.ipynb": "half"})
    check_folder(used, [])
    assert read(used) == run_of(OLD, "old") | MINE


def test_a_live_runs_work_is_left_alone(used, monkeypatch):
    monkeypatch.setattr(folders, "LOCK_TIMEOUT", 0.1)
    with staged(used, []) as staging, ThreadPoolExecutor() as other:
        write(staging, run_of(NEW, "new"))
        with pytest.raises(InputError, match="Another run is still writing"):
            other.submit(write_run, used, OLD).result()
    assert read(used) == run_of(NEW, "new") | MINE


def test_runs_that_are_stored_at_the_same_time_do_not_mix(used):
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda number: write_run(used, NEW, text=str(number)), range(12)))
    assert read(used) == run_of(NEW, (used / "report.html").read_text()) | MINE


# For each folder in turn a child process is killed one change of the disk later, until one ends by itself.
KILLER = """
import itertools, json, os, shutil, signal, sys
from pathlib import Path
import filelock
from statcmp.report.writers.folders import check_folder, staged

def is_killed(step, action):
    if not (child := os.fork()):
        changes = itertools.count()
        events = {"os.rename", "os.remove", "os.rmdir", "os.mkdir", "shutil.copyfile"}
        def kill(event, arguments):
            is_change = event in events or (event == "open" and "w" in str(arguments[1]))
            if is_change and next(changes) == step:
                os.kill(os.getpid(), signal.SIGKILL)
        sys.addaudithook(kill)
        action()
        os._exit(0)
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == -signal.SIGKILL

def save():
    with staged(folder, []) as staging:
        for name, text in json.loads(sys.argv[2]).items():
            (staging / name).parent.mkdir(exist_ok=True)
            (staging / name).write_text(text)

start = Path(sys.argv[1])
action = save if sys.argv[2] else lambda: check_folder(folder, [])
for step in itertools.count():
    folder = shutil.copytree(start, start.parent / f"{start.name}-{step:03}")
    if not is_killed(step, action):
        break
"""


def killed_at_each_step(folder, run=None):
    """Copies of the folder, each as a kill left it: while storing `run`, or else while recovering."""
    subprocess.run([sys.executable, "-c", KILLER, folder, json.dumps(run) if run else ""], check=True)
    return sorted(folder.parent.glob(f"{folder.name}-???"))


@pytest.mark.skipif(not hasattr(signal, "SIGKILL"), reason="needs fork and SIGKILL")
def test_a_kill_at_any_step_mixes_no_runs_and_loses_none(used):
    old, new = run_of(OLD, "old") | MINE, run_of(NEW, "new") | MINE
    folders = killed_at_each_step(used, run_of(NEW, "new"))
    between = [folder for folder in folders if visible(folder) not in (old, new)]
    assert len(between) >= len(OLD) + len(NEW) and visible(folders[-1]) == new
    for folder in between:
        assert "results.json" not in visible(folder)
        assert visible(folder).items() <= old.items() or visible(folder).items() <= new.items()
        assert kept_in(folder) == [run_of(NEW, "new")]

    was_finished = False
    for folder in [*folders, *killed_at_each_step(between[-1])]:
        was_finished = was_finished or bool(kept_in(folder))
        check_folder(folder, [])
        assert visible(folder) in (old, new) and not any(folder.glob(".statcmp-unfinished-*"))
        assert not was_finished or visible(folder) == new or kept_in(folder) == [run_of(NEW, "new")]


KILLED_WHILE_RUNNING = """
import os, signal, sys
from pathlib import Path
from statcmp.report.writers.folders import staged_apart

with staged_apart(Path(sys.argv[1]), []) as scratch:
    (scratch / "predictions.csv").write_text("row,risk")
    print(scratch, flush=True)
    os.killpg(0, signal.SIGKILL)
"""


@pytest.mark.skipif(not hasattr(signal, "SIGKILL"), reason="needs SIGKILL")
def test_a_killed_run_leaves_no_predictions_in_the_temporary_folder(used, scratch):
    killed = subprocess.run(
        [sys.executable, "-c", KILLED_WHILE_RUNNING, used],
        env=os.environ | {"TMPDIR": str(scratch)},
        start_new_session=True,
        capture_output=True,
        text=True,
    )
    assert killed.returncode == -signal.SIGKILL and Path(killed.stdout.strip()).parent == scratch
    for _ in range(600):
        if not any(scratch.iterdir()):
            break
        time.sleep(0.05)
    assert not any(scratch.iterdir())
