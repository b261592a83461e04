import numpy as np
import pandas as pd
import pytest

from statcmp.data.prepare import prepare
from statcmp.errors import InputError
from statcmp.evaluation.complete_cases import complete_cases


def table(missing):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 2)), columns=["age", "glucose"])
    frame["site"] = ["rare", *"ab" * 19, "a"]
    frame["ill"] = (np.arange(40) >= 30).astype(int)
    frame.loc[missing, "glucose"] = np.nan
    return frame


def test_incomplete_rows_are_dropped_and_counted():
    dataset = complete_cases(prepare(table([0, 5, 39]), target="ill"))
    assert dataset.flow == (("Rows read", 40), ("Left out: a predictor is missing", 3), ("Rows analysed", 37))
    assert set(range(1, 41)) - set(dataset.rows) == {1, 6, 40}
    assert len(dataset.X) == len(dataset.y) == len(dataset.table) == 37
    assert list(dataset.X["site"].cat.categories) == ["a", "b"]
    assert "'glucose' in 3" in dataset.findings[-1].message


def test_a_complete_table_is_left_alone():
    dataset = prepare(table([]), target="ill")
    assert complete_cases(dataset) is dataset


@pytest.mark.parametrize(
    ("missing", "lost"), [(range(21), "21 of 40 cases"), (range(34, 40), "6 of 10 cases of '1'")]
)
def test_losing_most_rows_or_most_events_names_the_column(missing, lost):
    with pytest.raises(InputError, match=f"{lost}.*'glucose'"):
        complete_cases(prepare(table(list(missing)), target="ill"))


def test_clusters_are_numbered_afresh():
    frame = table([0, 1]).assign(patient=np.arange(40) // 2)
    assert set(complete_cases(prepare(frame, target="ill", groups="patient")).clusters) == set(range(19))
