import os
import subprocess
import sys
import time
from functools import partial

import psutil
import pytest
from joblib import Parallel, delayed

from statcmp.errors import FitError
from statcmp.evaluation.engine import workers
from statcmp.evaluation.engine.workers import run_tasks, starting_workers


def waits_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.05)
    return condition()


def test_every_task_is_run_once():
    tasks = [partial(pow, number, 2) for number in range(30)]
    assert sorted(run_tasks(tasks, n_jobs=2, here=[3, 4, 29])) == [(n, n**2) for n in range(30)]


def test_this_process_runs_its_own_tasks_while_workers_run_the_others(tmp_path):
    signal = tmp_path / "a worker has run"

    def own():
        return waits_for(signal.exists) and os.getpid()

    pids = dict(run_tasks([own, lambda: signal.touch() or os.getpid(), os.getpid], n_jobs=2, here=[0, 2]))
    assert pids[0] == pids[2] == os.getpid() != pids[1]


def test_small_tasks_go_to_workers_once_they_have_taken_as_long_as_starting_those(monkeypatch):
    monkeypatch.setattr(workers, "_history", workers._History())
    monkeypatch.setattr(workers, "perf_counter", iter(range(100)).__next__)
    pids = dict(run_tasks([os.getpid] * 6, n_jobs=2, are_small=True))
    assert [pids[at] == os.getpid() for at in range(6)] == [True] * 2 + [False] * 4


@pytest.mark.parametrize(
    ("fail", "error", "message"),
    [
        (partial(int, "x"), ValueError, "invalid literal"),
        (partial(os._exit, 1), FitError, "worker process died"),
    ],
)
def test_a_workers_failure_comes_back(fail, error, message):
    with pytest.raises(error, match=message):
        list(run_tasks([fail, fail], n_jobs=2))


def test_an_error_while_workers_start_is_all_that_the_user_sees(recwarn):
    with pytest.raises(ZeroDivisionError), starting_workers(2, ["decimal"], 2):
        print(1 / 0)
    assert not recwarn
    assert Parallel(2)(delayed(abs)(-number) for number in range(3)) == [0, 1, 2]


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

    def has_ended(process):
        try:
            return process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    assert waits_for(lambda: all(map(has_ended, busy)), 30)
