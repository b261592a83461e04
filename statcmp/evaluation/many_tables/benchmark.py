"""`benchmark`: the same models on many tables, fitted on one pool of workers."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from itertools import product
from os import PathLike
from pathlib import Path
from typing import Any

from statcmp.data.names import match
from statcmp.data.reading import read_table
from statcmp.data.roles.questions import OpenQuestions, Question
from statcmp.errors import FitError, InputError, StatcmpError, require
from statcmp.evaluation.comparison.compare import Experiment, prepare_table
from statcmp.evaluation.engine.fitting import ModelFits, fit_missing, start_net_workers
from statcmp.evaluation.many_tables.parameters import BenchmarkSettings, table_files
from statcmp.evaluation.many_tables.result import Benchmark, Run
from statcmp.evaluation.reportable import Call, analysis
from statcmp.models.catalog import parse_models
lazy from statcmp.evaluation.engine.refit import prediction_seconds

HINT = "Give a `cache`, so that a rerun, or a run with another model or table, keeps these fits."


@analysis("benchmark", BenchmarkSettings)
def benchmark(tables: Mapping[str, Any], *, settings: BenchmarkSettings, progress: bool = True) -> Benchmark:
    """Compare the same models on several tables, and test which is better across them.

    Each table is a comparison as `compare` makes it. A model that fails on one is shown as failed there.

    Parameters
    ----------
    tables : dict
        By name, each table or its file; or a dict with that as "data", and any settings of `compare` or
        `read_table` for this table alone, such as "target" or "metric".
    progress : bool, default True
        Whether to show a progress bar.

    Returns
    -------
    Benchmark
        The `scores` by data set and model, the `ranking`, the `differences` across data sets, and each
        table's own comparison in `results`. Its `save` writes the report.

    Raises
    ------
    OpenQuestions
        With the questions of all the tables, before any fit.
    InputError
        If a parameter or a table cannot be used as it is.
    FitError
        If every model fails on every table, or one cannot be built.

    See Also
    --------
    compare : Compare models on one table.
    compare_scores : Test scores that were measured elsewhere.

    References
    ----------
    .. [1] Demšar J. Statistical comparisons of classifiers over multiple data sets. J Mach Learn Res
       2006;7:1–30.

    Examples
    --------
    >>> from statcmp.data.examples import small_tables
    >>> models = ["ridge", "naive_bayes"]
    >>> suite = benchmark(small_tables(), target="y", models=models, test="holdout", n_jobs=1)
    >>> suite.scores.shape
    (8, 2)
    """
    require(isinstance(tables, Mapping) and bool(tables), "tables", type(tables), "a dict of tables by name")
    models = parse_models(settings.models)
    reference = None if settings.reference is None else match("reference model", settings.reference, models)
    experiments = _plan(tables, settings)
    fits, failures = _fit(experiments, settings, progress)
    results, runs = {}, []
    for name, experiment in experiments.items():
        if not (own := {model: fits[name, model] for model in models if (name, model) not in failures}):
            continue
        result = experiment.judge_fits(own)
        call = Call.from_settings("compare", experiment.settings, result._source(), result.dataset.hidden)
        results[name] = replace(result, call=call)
        seconds = {
            model: fitted.remember(
                "prediction", partial(prediction_seconds, fitted.spec, fitted.plan.folds[0])
            )
            for model, fitted in own.items()
        }
        runs.append(Run.from_comparison(name, result, seconds))
    if not runs:
        raise FitError(f"Every model failed. {next(iter(failures.values()))}")
    files = tuple(str(Path(file).expanduser().resolve()) for file in table_files(tables))
    return Benchmark(
        call=Call(inputs=files),
        runs=tuple(runs),
        reference=reference,
        margin=settings.margin,
        results=results,
        failures=failures,
        planned=tuple(product(experiments, models)),
    )


def _plan(tables: Mapping[str, Any], settings: BenchmarkSettings) -> dict[str, Experiment]:
    """Plan each table's comparison, or raise the questions and errors of all of them together."""
    experiments, errors = {}, []
    questions: list[Question] = []
    for name, entry in tables.items():
        try:
            data, reading, own = settings.for_table(entry)
            if reading:
                require(
                    isinstance(data, str | PathLike), "data", type(data), f"a file, to take `{min(reading)}`"
                )
                data = read_table(data, **reading, keep_mixed=True)
            experiments[str(name)] = Experiment.from_dataset(data, prepare_table(data, own), own)
        except OpenQuestions as error:
            questions += [replace(own, text=f"In {name!r}: {own.text}") for own in error.questions]
        except InputError as error:
            errors.append(f"In {name!r}: {error}")
    if errors:
        raise InputError("\n".join([*errors, *(question.text for question in questions)]))
    if questions:
        raise OpenQuestions(questions)
    return experiments


def _fit(
    experiments: Mapping[str, Experiment], settings: BenchmarkSettings, progress: bool
) -> tuple[dict[tuple[str, str], ModelFits], dict[tuple[str, str], str]]:
    """Return the fits and the causes of failure, each by table and model."""
    fits, failures = {}, {}
    if settings.cache is None:
        specs = [spec for experiment in experiments.values() for spec in experiment.specs.values()]
        start_net_workers(specs, max(len(own.plan.folds) for own in experiments.values()), settings.n_jobs)
    for name, experiment in experiments.items():
        for model, spec in experiment.specs.items():
            try:
                fits[name, model] = ModelFits(spec, experiment.plan, settings.cache, may_fail=True)
            except StatcmpError as error:
                failures[name, model] = str(error)
    fit_missing(
        list(fits.values()), n_jobs=settings.n_jobs, progress=progress, hint="" if settings.cache else HINT
    )
    return fits, failures | {key: own.failure for key, own in fits.items() if own.failure}
