import os
import random
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from importlib import import_module
from pathlib import Path

import psutil
import pytest
from joblib import Parallel, delayed

from statcmp.errors import FitError
from statcmp.evaluation.engine import workers
from statcmp.evaluation.engine.workers import run_tasks
from statcmp.models.foreign.model import repeatably


def waits_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.05)
    return condition()


def test_every_task_is_run_once():
    tasks = [partial(pow, number, 2) for number in range(30)]
    assert sorted(run_tasks(tasks, n_jobs=2, here=[3, 4, 29])) == [(n, n**2) for n in range(30)]


def beside_a_worker(task, folder):
    """The results of a task that this process keeps, which waits for a worker, and of `task` in that one."""
    signal = folder / "a worker has a task"
    tasks = [lambda: waits_for(signal.exists) and os.getpid(), lambda: signal.touch() or task()]
    return dict(run_tasks(tasks, n_jobs=2, here=[0]))


def test_this_process_runs_its_own_tasks_while_workers_run_the_others(tmp_path):
    pids = beside_a_worker(os.getpid, tmp_path)
    assert pids[0] == os.getpid() != pids[1]


def test_this_process_takes_its_share_of_the_tasks(tmp_path):
    def meet():
        (tmp_path / str(os.getpid())).touch()
        for _ in range(1200):
            if len(list(tmp_path.iterdir())) == 2:
                break
            time.sleep(0.05)
        return os.getpid()

    assert os.getpid() in (pids := set(dict(run_tasks([meet, meet], n_jobs=2)).values()))
    assert len(pids) == 2


def test_a_short_run_starts_no_worker(monkeypatch):
    monkeypatch.setattr(workers, "_pool", workers._Pool())
    monkeypatch.setattr(workers, "PATIENCE_SECONDS", 120)
    assert set(dict(run_tasks([os.getpid] * 6, n_jobs=2)).values()) == {os.getpid()}
    assert workers._pool.n_started == 0


def test_the_workers_outlast_the_users_own_use_of_joblib(tmp_path):
    worker = psutil.Process(beside_a_worker(os.getpid, tmp_path)[1])
    assert Parallel(2)(delayed(abs)(-number) for number in range(3)) == [0, 1, 2]
    assert not has_ended(worker)


def test_a_worker_follows_a_change_of_folder(tmp_path, monkeypatch, in_workers):
    for name in ("first", "second"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "setting.txt").write_text(name)
        monkeypatch.chdir(tmp_path / name)
        with in_workers():
            assert dict(run_tasks([Path("setting.txt").read_text] * 2, n_jobs=2)) == {0: name, 1: name}


def test_a_worker_finds_a_library_that_was_put_on_the_path_after_it_started(
    tmp_path, monkeypatch, in_workers
):
    (tmp_path / "late_library.py").write_text("def answer():\n    return 42\n")
    with in_workers():
        list(run_tasks([int] * 2, n_jobs=2))
        monkeypatch.syspath_prepend(tmp_path)
        assert dict(run_tasks([import_module("late_library").answer] * 2, n_jobs=2)) == {0: 42, 1: 42}


def test_runs_in_two_threads_do_not_draw_each_others_random_numbers():
    def draw(seed):
        with repeatably(seed):
            time.sleep(0.02)
            return random.random()

    def run(seeds):
        return dict(run_tasks([partial(draw, seed) for seed in seeds], n_jobs=2))

    runs = [range(5), range(5, 10)]
    with ThreadPoolExecutor(2) as threads:
        drawn = list(threads.map(run, runs))
    assert drawn == [dict(enumerate(random.Random(seed).random() for seed in seeds)) for seeds in runs]


def test_an_estimators_own_n_jobs_starts_no_processes_in_a_worker(tmp_path):
    def nested():
        return {os.getpid(), *Parallel(2)(delayed(os.getpid)() for _ in range(4))}

    assert len(beside_a_worker(nested, tmp_path)[1]) == 1


@pytest.mark.parametrize(
    ("fail", "error", "message"),
    [
        (partial(int, "x"), ValueError, "invalid literal"),
        (partial(os._exit, 1), FitError, "worker process died"),
    ],
)
def test_a_workers_failure_comes_back_and_the_next_run_works(fail, error, message, tmp_path_factory, recwarn):
    with pytest.raises(error, match=message):
        beside_a_worker(fail, tmp_path_factory.mktemp("signal"))
    assert beside_a_worker(lambda: 7, tmp_path_factory.mktemp("signal"))[1] == 7
    assert not recwarn


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_stopping_a_run_ends_the_workers_tasks(tmp_path):
    def interrupt():
        waits_for(lambda: any(tmp_path.iterdir()))
        busy.append(psutil.Process(int(next(tmp_path.iterdir()).name)))
        raise KeyboardInterrupt

    busy, folder = [], str(tmp_path)
    with pytest.raises(KeyboardInterrupt):
        tasks = [interrupt, lambda: Path(folder, str(os.getpid())).touch() or time.sleep(300)]
        list(run_tasks(tasks, n_jobs=2, here=[0]))
    assert waits_for(lambda: has_ended(busy[0]), 30)


def test_busy_workers_die_with_a_parent_that_is_killed(tmp_path):
    script = """
import os, pathlib, time
from statcmp.evaluation.engine.workers import run_tasks
list(run_tasks([lambda: pathlib.Path(str(os.getpid())).touch() or time.sleep(300)] * 2, n_jobs=2))
"""
    with subprocess.Popen([sys.executable, "-c", script], cwd=tmp_path, stderr=subprocess.DEVNULL) as parent:
        assert waits_for(lambda: len(list(tmp_path.iterdir())) == 2)
        busy = [psutil.Process(int(file.name)) for file in tmp_path.iterdir()]
        parent.kill()
    assert waits_for(lambda: all(map(has_ended, busy)), 30)


def test_a_child_process_that_started_workers_exits_without_waiting_for_them():
    script = """
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from statcmp.evaluation.engine.workers import start_workers
with ProcessPoolExecutor(1, get_context("spawn")) as pool:
    pool.submit(start_workers, 2, [], 2).result()
"""
    assert subprocess.run([sys.executable, "-c", script], timeout=120, check=False).returncode == 0
