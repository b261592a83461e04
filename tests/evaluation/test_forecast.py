from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

import statcmp
from statcmp.evaluation.engine import progress as forecast
from statcmp.evaluation.engine.progress import FitKind, Forecast, duration, running_order

TREE, NET, FED = (
    FitKind.from_model("tree", 900, False),
    FitKind.from_model("net", 900, False),
    FitKind.from_model("net", 900, True),
)


@given(st.lists(st.sampled_from([TREE, NET, FED])))
def test_one_task_of_each_kind_comes_first(kinds):
    order = running_order(kinds)
    assert sorted(order) == list(range(len(kinds)))
    assert {kinds[at] for at in order[: len(set(kinds))]} == set(kinds)


def test_a_long_run_is_announced_once_every_kind_has_been_timed():
    run = Forecast(Counter({TREE: 110, NET: 110}), 4, "Try less.")
    run.add(TREE, 10, 30)
    assert run.news() == run.time_left() == ""
    run.add(NET, 10, 90)
    expected = "Fitting will take about 5 minutes more. The model 'net' is 75% of the work. Try less."
    assert [run.news(), run.news()] == [expected, ""]
    assert run.time_left() == "about 5 minutes left"


def test_more_workers_do_not_hasten_the_device():
    run = Forecast(Counter({FED: 101}), 16, "")
    run.add(FED, 1, 6)
    assert run.news() == "Fitting will take about 10 minutes more."


def test_a_slow_first_task_does_not_keep_the_user_waiting_for_a_notice():
    run = Forecast(Counter({TREE: 101, NET: 100}), 1, "Try less.")
    run.started -= 60
    run.add(TREE, 1, 60)
    assert run.news() == "Fitting will take at least 100 minutes more. Try less."


@pytest.mark.parametrize(
    ("seconds", "words"), [(34, "30 seconds"), (130, "2 minutes"), (7100, "118 minutes"), (40000, "11 hours")]
)
def test_durations_are_rounded(seconds, words):
    assert duration(seconds) == words


@pytest.mark.parametrize(
    ("long", "progress", "told"), [(1e-9, True, True), (1e-9, False, False), (30, True, False)]
)
def test_compare_tells_only_of_a_long_run(patients, monkeypatch, capsys, long, progress, told):
    monkeypatch.setattr(forecast, "LONG_SECONDS", long)
    statcmp.compare(
        patients(), target="ill", models="naive_bayes", test="corrected_t", n_jobs=1, progress=progress
    )
    assert ("holdout, each model is fitted once instead of 100 times" in capsys.readouterr().err) == told
