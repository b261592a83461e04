"""Runs for the summary notebook to show when it is given no batch."""

from dataclasses import replace

from statcmp.data.examples import small_tables
from statcmp.evaluation.comparison.compare import compare
from statcmp.report.comparison import comparison_results
from statcmp.report.summary import JobResult
from statcmp.report.writers.files import as_json


def example_jobs(seed: int) -> list[JobResult]:
    """Compare three quick models by holdout, on three real tables and five simulated ones."""
    jobs = []
    for name, table in small_tables(seed).items():
        models = ["logistic", "naive_bayes", "tree"]
        result = compare(
            table, target="y", models=models, test="holdout", seed=seed, n_jobs=1, progress=False
        )
        result = replace(
            result, dataset=replace(result.dataset, source=replace(result.dataset.source, name=name))
        )
        jobs.append(JobResult(name.replace(",", "").replace(" ", "_"), as_json(comparison_results(result))))
    return jobs
