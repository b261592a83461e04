"""Runs for the summary notebook to show when it is given no batch."""

from dataclasses import replace

import pandas as pd
from sklearn.datasets import load_iris, load_wine, make_circles, make_classification, make_moons

from statcmp.data.examples import breast_cancer
from statcmp.evaluation.comparison.compare import compare
from statcmp.evaluation.saved.scores import JobResult
from statcmp.report.comparison import comparison_results
from statcmp.report.writers.files import as_json


def example_jobs(seed: int) -> list[JobResult]:
    """Compare three quick models by holdout, on three real tables and five simulated ones."""
    arrays = {
        "iris": load_iris(return_X_y=True),
        "wine": load_wine(return_X_y=True),
        "simulated moons": make_moons(300, noise=0.35, random_state=seed),
        "simulated circles": make_circles(300, noise=0.2, factor=0.6, random_state=seed),
        "simulated clusters": make_classification(300, 8, n_informative=4, n_redundant=0, random_state=seed),
    }
    for width in (20, 40):
        arrays[f"simulated, {width} columns"] = make_classification(300, width, random_state=seed)
    tables = {"breast cancer": breast_cancer().rename(columns={"diagnosis": "y"})}
    tables |= {name: pd.DataFrame(X).add_prefix("x").assign(y=y) for name, (X, y) in arrays.items()}
    jobs = []
    for name, table in tables.items():
        models = ["logistic", "naive_bayes", "tree"]
        result = compare(
            table, target="y", models=models, test="holdout", seed=seed, n_jobs=1, progress=False
        )
        result = replace(
            result, dataset=replace(result.dataset, source=replace(result.dataset.source, name=name))
        )
        jobs.append(JobResult(name.replace(",", "").replace(" ", "_"), as_json(comparison_results(result))))
    return jobs
