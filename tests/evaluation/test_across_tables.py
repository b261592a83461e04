import numpy as np
import pytest
from scipy.stats import friedmanchisquare

from statcmp.evaluation.saved.scores import JobResult, across_tables


def job(file, scores, target="y"):
    data = {"sha256": file, "name": "table.csv", "target": target, "classes": ["0", "1"]}
    rows = [{"model": model, "auc": score} for model, score in scores.items()]
    return JobResult(file, {"data": data, "metric": "auc", "scores": rows, "differences": []})


def test_seeds_and_outcomes_of_one_file_are_one_data_set():
    jobs = [
        job("f", {"a": 0.9, "b": 0.7}),
        job("f", {"a": 0.8, "b": 0.7}),
        job("f", {"a": 0.65, "b": 0.7}, "z"),
    ]
    across = across_tables(jobs)
    assert across.test is None
    assert across.scores.to_numpy().tolist() == [pytest.approx([0.75, 0.7])]


def test_friedman_runs_on_the_models_that_every_file_has():
    scores = np.random.default_rng(0).random((6, 3))
    jobs = [job(f"file{at}", dict(zip("abc", row, strict=True))) for at, row in enumerate(scores)]
    across = across_tables([*jobs, job("file0", {"d": 1.0}), JobResult("failed", {}, cause="no file")])
    assert across.left_out == ("d",)
    assert across.scores.index.is_unique
    assert across.test.pvalue == pytest.approx(friedmanchisquare(*scores.T).pvalue)
