"""The simulation: one table's comparison, the batches of a checkpoint folder, and the error rates."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from hashlib import sha256
from math import ceil, nan
from os import PathLike, getpid
from pathlib import Path
from typing import Any
from zlib import crc32

import numpy as np
import pandas as pd

from statcmp import stats
from statcmp.errors import InputError, unknown_name
from statcmp.evaluation.comparison.verdicts import pairs_of, verdict_table
from statcmp.evaluation.designs.base import Pair, Scoring
from statcmp.evaluation.designs.cross_validation import FiveByTwoT
from statcmp.evaluation.engine.fitting import fit_models
from statcmp.evaluation.engine.predictions import Plan, Predictions
from statcmp.evaluation.engine.progress import progress_bar
from statcmp.evaluation.engine.workers import run_tasks
from statcmp.evaluation.reportable import Call, as_recorded
from statcmp.models.folds import Fold, Problem
from statcmp.stats.decisions import ALPHA
from statcmp.stats.results import critical_t
from statcmp.stats.samples import mean_of_known
from statcmp.studies.validity.scenario import Scenario
from statcmp.studies.validity.scenarios import SCENARIOS

# In place of a test: a learner's score with its interval, and the pairs with intervals that hold together.
OWN_SCORE, ALL_PAIRS = "own_score", "all_pairs"
MAX_FALSE_POSITIVES = 0.065
MIN_COVERAGE = 0.935
MIN_RELATIVE_POWER = 0.85
TABLES_PER_BATCH = 100


@dataclass(frozen=True)
class TrialResult:
    """One test's result on one table, with the same quantity as measured on new rows."""

    table: int
    metric: str
    test: str
    subject: str  # a learner, or a pair of them
    estimate: float
    low: float
    high: float
    pvalue: float
    on_new_rows: float
    relative_width: float = nan  # of an interval for all pairs, against Bonferroni's


def run_trial(scenario: Scenario, seed: int, table: int) -> list[TrialResult]:
    """Run every test on one drawn table. A table too small for a verdict gives no results."""
    rng = np.random.default_rng([seed, crc32(scenario.name.encode()), table])
    drawn, new = scenario.population.draw_with_new_rows(rng)
    split_seed = int(rng.integers(2**31))
    problem, plan = scenario.splitting(drawn, split_seed)
    if not plan.gives_verdicts:
        return []
    scoring = Scoring(split_seed, metrics={name: stats.METRICS[name] for name in scenario.metrics})
    evidence = plan.evidence(_predict(scenario, problem, plan).with_weights_and_clusters(problem), scoring)
    on_new_rows = _on_new_rows(scenario, problem, new, plan.folds[0])
    models = list(on_new_rows)
    pairs, published = pairs_of(models, None), _published_tests(scenario, problem, evidence, split_seed)
    results = []
    for metric in scenario.metrics:
        truth = {(a, b): on_new_rows[a][metric] - on_new_rows[b][metric] for a, b in pairs}
        tested = {pair: evidence.difference(*pair, metric) for pair in pairs}
        tests = [(evidence.test_for(metric).name, pair, result) for pair, result in tested.items()]
        tests += [(test, pairs[0], result) for test, result in published(pairs[0], metric)]
        results += [
            TrialResult(
                table, metric, test, "-".join(pair), r.difference, r.low, r.high, r.pvalue, truth[pair]
            )
            for test, pair, r in tests
        ]
        for model in models if scenario.is_null else models[:1]:
            score, true = evidence.estimate(model, metric), on_new_rows[model][metric]
            results.append(
                TrialResult(table, metric, OWN_SCORE, model, score.estimate, score.low, score.high, nan, true)
            )
        if len(pairs) > 1:
            family = verdict_table(tested, metric, None, evidence.deviations(pairs, metric))
            width = _relative_width(family["confidence_level"][0], len(pairs), tested[pairs[0]].error_df)
            adjusted = family[["difference", "low", "high", "pvalue_adjusted"]].to_numpy()
            results += [
                TrialResult(table, metric, ALL_PAIRS, "-".join(pair), *row, truth[pair], width)  # type: ignore[call-arg]
                for pair, row in zip(pairs, adjusted, strict=True)
            ]
    return results


def _relative_width(level: float, n_pairs: int, df: float) -> float:
    return critical_t(1 - level, df) / critical_t(ALPHA / n_pairs, df)


def _published_tests(scenario: Scenario, problem: Problem, evidence: Any, seed: int) -> Any:
    """Return a function that runs the published tests on a pair, if the scenario measures them."""
    if not scenario.has_baseline_tests:
        return lambda pair, metric: ()
    plan, five_by_two = evidence.plan, FiveByTwoT.make(problem.y, problem.clusters, seed, None, None)
    halved = five_by_two.evidence(_predict(scenario, problem, five_by_two), evidence.scoring)

    def tests(pair: Pair, metric: str) -> Iterator[tuple[str, stats.Difference]]:
        differences = evidence.differences(*pair, metric)
        yield "corrected_t", plan.corrected_t(differences)
        yield "5x2cv_t", stats.five_by_two_t(halved.differences(*pair, metric).reshape(5, 2))
        yield "5x2cv_f", stats.five_by_two_f(halved.differences(*pair, metric).reshape(5, 2))
        yield "plain_t", stats.corrected_t(differences[: plan.n_main], test_train_ratio=0)
        if metric == "accuracy":
            first_repeat = evidence.predictions.where(evidence.predictions.folds < plan.n_folds)
            yield "pooled_mcnemar", _pooled_mcnemar(first_repeat, problem)

    return tests


def _predict(scenario: Scenario, problem: Problem, plan: Plan) -> Predictions:
    models = dict(zip("abcdefg", scenario.learners, strict=False))
    return Predictions.from_fits(
        problem.y, plan.folds, fit_models(models, problem, plan, n_jobs=1, progress=False)
    )


def _on_new_rows(
    scenario: Scenario, problem: Problem, new: Problem, fold: Fold
) -> dict[str, dict[str, float]]:
    """Score one fold's fits on new rows. The mean over tables is the truth that intervals should cover."""
    values, y = np.vstack([problem.values, new.values]), np.concatenate([problem.y, new.y])
    plan = Plan((replace(fold, test=np.arange(len(problem.y), len(y))),))
    predictions = _predict(scenario, replace(problem, values=values, y=y, clusters=None), plan)
    # What is pooled over sites is each site's own score.
    if scenario.population.unit == "site" and new.clusters is not None and not scenario.has_baseline_tests:
        predictions = replace(predictions, folds=new.clusters)
    n_folds = int(predictions.folds.max()) + 1
    return {
        model: {
            m: float(mean_of_known(s))
            for m, s in predictions.scores(model, n_folds, scenario.metrics).items()
        }
        for model in predictions.models
    }


def _pooled_mcnemar(one_repeat: Predictions, problem: Problem) -> stats.Difference:
    clusters = None if problem.clusters is None else problem.clusters[one_repeat.rows]
    a, b = (output.labels for output in one_repeat.models.values())
    return stats.mcnemar(one_repeat.y, a, b, clusters=clusters)


@dataclass(frozen=True)
class Validity:
    """The results of the simulation. A column that ends in `_error` is a Monte Carlo standard error.

    `rates` is indexed by scenario, metric and test. It holds the `tables` that allowed a verdict, the
    share `rejected` at the 5% level, the share of tables `with_interval`, the share of those that
    `covered` the `truth`, and what was `measured` on new rows, which is the truth unless the scenario
    is null. `called_equivalent` is the share of intervals that a margin as wide as the truth would wrongly
    hold. The test "own_score" stands for a learner's own score and interval, and "all_pairs" for the adjusted
    intervals: whether any rejected, whether all covered, and their `relative_width` against Bonferroni's.

    `relative_power`, by scenario and metric, is the split-half test's power over the corrected t's.
    """

    scenarios: Mapping[str, Scenario]
    tables_drawn: Mapping[str, int]
    seed: int
    rates: pd.DataFrame
    relative_power: pd.DataFrame
    call: Call = field(default_factory=Call)

    def test_rates(self, *, null: bool, baseline_tests: bool = True) -> pd.DataFrame:
        """Select the rates of the tests of one difference, in the scenarios of this kind."""
        names = [
            name
            for name, s in self.scenarios.items()
            if (s.is_null, s.has_baseline_tests) == (null, baseline_tests)
        ]
        keys = self.rates.index.to_frame()
        return self.rates[keys["scenario"].isin(names) & ~keys["test"].isin([OWN_SCORE, ALL_PAIRS])]

    def rates_for(self, test: str) -> pd.DataFrame:
        return self.rates[self.rates.index.get_level_values("test") == test].droplevel("test")

    def verdict_rates(self, *, null: bool) -> pd.DataFrame:
        """Select the rates of the tests that give a verdict by default, by scenario and metric."""
        with_baselines = self.test_rates(null=null).query("test == 'split_half'")
        return pd.concat([with_baselines, self.test_rates(null=null, baseline_tests=False)]).droplevel("test")


def summarise(
    outcomes: pd.DataFrame, scenarios: Sequence[Scenario], tables_drawn: Mapping[str, int], seed: int
) -> Validity:
    by_name = {scenario.name: scenario for scenario in scenarios}
    keys = ["scenario", "metric", "test"]
    rates = [
        {"scenario": name, "metric": metric, "test": test}
        | _rates(rows, test=test, is_null=by_name[name].is_null)
        for (name, metric, test), rows in outcomes.groupby(keys, sort=False)
    ]
    power = [
        (name, metric, *_relative_power(rows))
        for (name, metric), rows in outcomes.groupby(keys[:2], sort=False)
        if by_name[name].has_baseline_tests and not by_name[name].is_null
    ]
    relative_power = pd.DataFrame(power, columns=[*keys[:2], "ratio", "ratio_error"]).set_index(keys[:2])
    return Validity(by_name, tables_drawn, seed, pd.DataFrame(rates).set_index(keys), relative_power)


def _rates(rows: pd.DataFrame, *, test: str, is_null: bool) -> dict[str, float]:
    """Compute a test's rates. Their errors come from whole tables, whose pairs depend on each other."""
    if is_null:
        truth = pd.Series(rows["on_new_rows"].mean() if test == OWN_SCORE else 0.0, rows.index)
    else:
        truth = rows.groupby("subject")["on_new_rows"].transform("mean")
    has_interval = rows["low"].notna() & rows["high"].notna()

    def by_table(holds: pd.Series, of_all_pairs: str = "mean") -> pd.Series:
        return holds.astype(float).groupby(rows["table"]).agg(of_all_pairs if test == ALL_PAIRS else "mean")

    rejected = by_table(rows["pvalue"] < ALPHA, "max")
    covered = by_table(truth.between(rows["low"], rows["high"]).where(has_interval), "min")
    equivalent = (rows["low"] > -truth.abs()) & (rows["high"] < truth.abs())
    first = rows.loc[rows["subject"] == rows["subject"].iloc[0], "on_new_rows"]
    return {
        "tables": len(rejected),
        "rejected": np.nan if test == OWN_SCORE else rejected.mean(),
        "rejected_error": np.nan if test == OWN_SCORE else rejected.sem(ddof=0),
        "with_interval": has_interval.mean(),
        "covered": covered.mean(),
        "covered_error": covered.sem(ddof=0),
        "called_equivalent": np.nan if is_null or test == OWN_SCORE else by_table(equivalent, "max").mean(),
        "relative_width": rows["relative_width"].mean(),
        "truth": truth.iloc[0],
        "measured": first.mean(),
        "measured_error": first.sem(),
    }


def _relative_power(rows: pd.DataFrame) -> tuple[float, float]:
    """Return the split-half test's power over the corrected t's, with its paired standard error."""
    rejected = rows.query("test != @OWN_SCORE").pivot(index="table", columns="test", values="pvalue") < ALPHA
    split_half, corrected = rejected["split_half"].astype(float), rejected["corrected_t"].astype(float)
    if not corrected.any():
        return np.nan, np.nan
    ratio = split_half.mean() / corrected.mean()
    return ratio, (split_half - ratio * corrected).sem() / corrected.mean()


def simulate(
    tables: int = 2000,
    *,
    scenarios: Sequence[str] | None = None,
    seed: int = 0,
    checkpoints: str | PathLike[str] | None = None,
    n_jobs: int = -1,
    progress: bool = True,
) -> Validity:
    """Measure false positives, power and coverage on `tables` tables a scenario; fewer in costly ones.

    By default it passes over the scenarios that would get less than one table, or whose file is absent.
    With a `checkpoints` folder, an interrupted or enlarged run computes only what is missing.

    >>> study = simulate(5, scenarios=["small"], n_jobs=1, progress=False)
    >>> int(study.rates.loc[("small", "auc", "split_half"), "tables"])
    5
    """
    chosen = _select_scenarios(scenarios, tables)
    if tables < 1:
        raise InputError(f"tables must be 1 or more, not {tables}.")
    drawn = {s.name: ceil(tables / s.cost) for s in chosen}
    batches = []
    for scenario in chosen:
        folder = None if checkpoints is None else _folder(Path(checkpoints).expanduser(), scenario, seed)
        numbers = range(drawn[scenario.name])
        size = max(TABLES_PER_BATCH // scenario.cost, 1)
        batches += [_TableRange(scenario, seed, numbers[at : at + size], folder) for at in numbers[::size]]
    outcomes = {}
    with progress_bar(sum(drawn.values()), "Simulating", "table", show=progress) as bar:
        for position, frame in run_tasks(batches, n_jobs=n_jobs, imports=[__name__]):
            outcomes[position] = frame.assign(scenario=batches[position].scenario.name)
            bar.update(len(batches[position].tables))
    study = summarise(pd.concat([outcomes[at] for at in sorted(outcomes)]), chosen, drawn, seed)
    kept_in = None if checkpoints is None else Path(checkpoints)
    given = {"seed": seed, "tables": tables, "scenarios": scenarios, "checkpoints": kept_in, "n_jobs": n_jobs}
    return replace(study, call=Call("validity", as_recorded(given)))


def _select_scenarios(names: Sequence[str] | None, tables: int) -> list[Scenario]:
    for name in names or ():
        if name not in SCENARIOS:
            raise unknown_name("scenario", name, SCENARIOS)
    if names:
        return [scenario for name, scenario in SCENARIOS.items() if name in names]
    return [s for s in SCENARIOS.values() if s.population.is_available and s.cost <= max(tables, 2)]


def _folder(checkpoints: Path, scenario: Scenario, seed: int) -> Path:
    """Make a checkpoint folder, named after the first results so that a changed method starts afresh."""
    first_table = _TableRange(scenario, seed, range(1), None)
    probe = first_table().to_csv(float_format="{:z.6f}".format, lineterminator="\n")
    facts = f"{scenario.population} {scenario.learners} {scenario.splitting} {seed} {probe}"
    folder = checkpoints / f"{scenario.name}-{sha256(facts.encode()).hexdigest()[:12]}"
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot keep checkpoints in {str(checkpoints)!r}: {error.strerror}.") from None
    return folder


@dataclass(frozen=True)
class _TableRange:
    scenario: Scenario
    seed: int
    tables: range
    folder: Path | None

    def __call__(self) -> pd.DataFrame:
        if self.folder is None:
            return self._run()
        path = self.folder / f"{self.tables.start}-{self.tables.stop}.parquet"
        if not path.exists():
            # Renaming is atomic, so an interrupted run leaves no half-written checkpoint.
            unfinished = path.with_suffix(f".{getpid()}.part")
            self._run().to_parquet(unfinished)
            unfinished.replace(path)
        return pd.read_parquet(path)

    def _run(self) -> pd.DataFrame:
        outcomes = [vars(o) for table in self.tables for o in run_trial(self.scenario, self.seed, table)]
        types = {field.name: field.type for field in fields(TrialResult)}
        return pd.DataFrame(outcomes, columns=list(types)).astype(types)
