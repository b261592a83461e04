"""The result of comparing models on many data sets."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from statcmp.errors import quoted
from statcmp.evaluation.clinical import BOUNDS
from statcmp.evaluation.comparison.criteria import Criteria
from statcmp.evaluation.comparison.result import Comparison
from statcmp.evaluation.comparison.verdicts import COLUMNS
from statcmp.evaluation.reportable import Reportable
from statcmp.evaluation.saved.conventions import placeholder_metric
from statcmp.evaluation.saved.scores import ScoreComparison, compare_datasets
from statcmp.findings import Finding, Severity
from statcmp.stats.metrics import METRICS, Metric

NORMALISED = placeholder_metric("normalised_score", "Normalised score", True, (0, 1))
COSTS = ["fit_seconds", "predict_seconds"]
AGAINST_REFERENCE = {"wins": 1, "ties": 0, "losses": -1}


@dataclass(frozen=True)
class Run:
    """What a benchmark needs of one comparison, which may be at hand or stored as results.json."""

    name: str  # of the data set; runs that share it are averaged
    file: str  # the hash of the table that was scored
    outcome: str
    rows: int
    metric: Metric
    design: str  # in words
    intervals: pd.DataFrame  # the columns model, metric, estimate, low and high
    differences: pd.DataFrame  # with the columns model_a, model_b and verdict
    costs: pd.DataFrame  # by model, any of `COSTS`

    @classmethod
    def from_comparison(cls, name: str, result: Comparison, predict_seconds: Mapping[str, float]) -> Self:
        dataset, intervals = result.dataset, result.intervals.reset_index()
        costs = pd.DataFrame(
            dict(zip(COSTS, [result.fit_times["seconds_per_fit"], predict_seconds], strict=True))
        )
        about = (dataset.source.sha256, dataset.target, len(dataset.y), result.measure, result.plan.phrase)
        return cls(name, *about, intervals, result.differences, costs)

    @classmethod
    def from_results(cls, name: str, results: Mapping[str, Any]) -> Self:
        data, metric = scored_data(results), results["metric"]
        if metric in METRICS:
            measure = METRICS[metric]
        else:
            measure = placeholder_metric(metric, results["metric_label"], results["higher_is_better"])
        times = {row["model"]: row["seconds_per_fit"] for row in results.get("fit_times", ())}
        return cls(
            name,
            data["sha256"],
            str((data["target"], data["classes"])),
            data["rows"],
            measure,
            results["splits"].get("description", results["splits"]["design"]),
            pd.DataFrame(results["intervals"]).astype(dict.fromkeys(BOUNDS, float)),
            pd.DataFrame(results["differences"], columns=["model_a", "model_b", "verdict"]),
            pd.DataFrame({"fit_seconds": times}, dtype=float),
        )

    def by_model(self, metric: str, reference: str | None) -> pd.DataFrame:
        """Tabulate each model's score and cost and, if this run tested that metric, its verdicts."""
        table = self.intervals[self.intervals["metric"] == metric].set_index("model")[BOUNDS]
        table = table.join(self.costs.reindex(columns=COSTS)).assign(unbeaten=np.nan, lead=np.nan)
        signs = {"better": 1, "worse": -1, "inconclusive": 0, "equivalent": 0}
        pairs = self.differences[self.differences["verdict"].isin(signs)].itertuples(index=False)
        leads = {(pair.model_a, pair.model_b): signs[str(pair.verdict)] for pair in pairs}
        leads |= {(b, a): -sign for (a, b), sign in leads.items()}
        if leads and metric == self.metric.name:
            # With a reference, the other models were not tested against each other.
            held = Counter(a for (a, _), sign in leads.items() if sign >= 0)
            table["unbeaten"] = [held[model] == table["estimate"].count() - 1 for model in table.index]
            table["lead"] = [leads.get((model, reference), np.nan) for model in table.index]
        return table.astype(float)


def scored_data(results: Mapping[str, Any]) -> Mapping[str, Any]:
    """Return the description of the table that a stored comparison was scored on."""
    return results.get("external") or results["data"]


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Benchmark(Reportable):
    """The result of `benchmark`: the models' scores on each data set, and the test across the data sets.

    Parameters
    ----------
    call : Call
        The function and the settings that made this result.
    runs : tuple of Run
        The summary of each comparison.
    reference : str or None
        The model that the others are tested against; by default, all pairs are tested.
    margin : float or None
        A difference too small to matter.
    results : mapping of str to Comparison
        The whole comparison on each data set.
    failures : mapping of (str, str) to str
        By data set and model, why a model failed.
    planned : tuple of (str, str)
        The data sets and models, in the order in which they were given.
    """

    runs: tuple[Run, ...]
    reference: str | None = None
    margin: float | None = None
    results: Mapping[str, Comparison] = field(default_factory=dict)
    failures: Mapping[tuple[str, str], str] = field(default_factory=dict)
    planned: tuple[tuple[str, str], ...] = ()

    @classmethod
    def from_results(cls, stored: Sequence[Mapping[str, Any]]) -> Self | None:
        """Gather stored comparisons into a benchmark, in which each data file is one data set.

        Parameters
        ----------
        stored : sequence of dict
            The contents of some results.json files. Those of other analyses are passed over.

        Returns
        -------
        Benchmark or None
            The benchmark, or None if none of them is a comparison.
        """
        # Saved scores have no outcome, and are not of one file's rows.
        stored = [own for own in stored if "differences" in own and "target" in own.get("data", {})]
        names = {scored_data(own)["sha256"]: scored_data(own)["name"] for own in stored}
        uses = Counter(names.values())
        names = {file: name if uses[name] == 1 else f"{name} ({file[:6]})" for file, name in names.items()}
        runs = tuple(Run.from_results(names[scored_data(own)["sha256"]], own) for own in stored)
        if not runs:
            return None
        [(reference, _)] = Counter(own["criteria"]["reference"] for own in stored).most_common(1)
        return cls(runs=runs, reference=reference)

    @cached_property
    def metrics(self) -> dict[str, Metric]:
        """The metric of each data set: the one that most of its runs were judged by."""
        votes = Counter((run.name, run.metric.name) for run in self.runs)
        ordered = sorted(self.runs, key=lambda run: votes[run.name, run.metric.name])
        return {run.name: run.metric for run in (*self.runs, *ordered)}

    @cached_property
    def intervals(self) -> pd.DataFrame:
        """By data set and model: estimate, low and high, the costs, `unbeaten`, and `lead`.

        `lead` is 1 or −1 if that data set's test found the model better or worse than the reference, and
        otherwise 0. Of several runs the figures are the means, and a verdict counts if all gave it.
        """
        tables = [
            run.by_model(self.metrics[run.name].name, self.reference).assign(
                dataset=run.name, outcome=run.outcome
            )
            for run in self.runs
        ]
        by_outcome = pd.concat(tables).groupby(["dataset", "model", "outcome"], sort=False).mean()
        table = by_outcome.groupby(["dataset", "model"], sort=False).mean()
        return table.assign(unbeaten=table["unbeaten"] == 1, lead=np.trunc(table["lead"]))

    @cached_property
    def scores(self) -> pd.DataFrame:
        """A row for each data set and a column for each model; NaN where a model failed or did not run."""
        keys = self.planned or self.intervals.index
        datasets, models = (list(dict.fromkeys(names)) for names in zip(*keys, strict=True))
        return self.intervals["estimate"].unstack().reindex(index=datasets, columns=models)

    @cached_property
    def complete(self) -> pd.DataFrame:
        """The scores less either the models or the data sets that have gaps, whichever keeps more."""
        scores = self.scores.dropna(how="all").dropna(how="all", axis="columns")
        fewer_models, fewer_datasets = scores.dropna(axis="columns"), scores.dropna()
        can_test = fewer_models.shape[1] > 1 and self.reference in (None, *fewer_models)
        return fewer_models if can_test and fewer_models.size >= fewer_datasets.size else fewer_datasets

    @cached_property
    def normalised(self) -> pd.DataFrame:
        """The complete scores from 0, for a data set's worst model, to 1 for its best; 0.5 if all tie."""
        signs = [1 if self.metrics[name].higher_is_better else -1 for name in self.complete.index]
        gains = self.complete.mul(signs, axis="index")
        gains = gains.sub(gains.min(axis="columns"), axis="index")
        return gains.div(gains.max(axis="columns"), axis="index").fillna(0.5)

    @cached_property
    def across(self) -> ScoreComparison | None:
        """The test across data sets; None with under two data sets or models.

        Data sets from one table count as one. If their metrics differ, the test is of normalised scores.
        """
        metrics = {self.metrics[name].name: self.metrics[name] for name in self.complete.index}
        is_mixed = len(metrics) != 1
        metric, table = (NORMALISED, self.normalised) if is_mixed else (*metrics.values(), self.complete)
        table = self._by_file(table)
        if min(table.shape) < 2:
            return None
        reference = self.reference if self.reference in table else None
        criteria = Criteria(metric.name, reference, None if is_mixed else self.margin, {metric.name: metric})
        return compare_datasets(table, metric, criteria)

    @property
    def differences(self) -> pd.DataFrame:
        """The verdicts across the data sets, with a row for each pair, as in a `Comparison`."""
        return pd.DataFrame(columns=COLUMNS) if self.across is None else self.across.differences

    @cached_property
    def ranking(self) -> pd.DataFrame:
        """By model, best first: mean_rank, normalised_score, wins, ties, losses, and the median costs."""
        by_model, across = self.intervals.groupby("model"), self.across
        table = pd.DataFrame(index=self.scores.columns).assign(
            mean_rank=across.friedman.mean_ranks if across and across.friedman else np.nan,
            normalised_score=self._by_file(self.normalised).mean(),
        )
        for name, lead in AGAINST_REFERENCE.items():
            table[name] = self.intervals["lead"].dropna().eq(lead).groupby("model").sum()
        return table.join(by_model[COSTS].median()).sort_values("mean_rank", kind="stable")

    @cached_property
    def findings(self) -> tuple[Finding, ...]:
        """What the reader must know, with the critical findings of each data set's own comparison."""
        own = (
            replace(finding, message=f"In {name!r}: {finding.message}")
            for name, result in self.results.items()
            for finding in result.findings
            if finding.severity == Severity.CRITICAL
        )
        return (*(self.across.findings if self.across else ()), *self._gaps(), *own)

    def _by_file(self, table: pd.DataFrame) -> pd.DataFrame:
        return table.groupby({run.name: run.file for run in self.runs}, sort=False).mean()

    def _gaps(self) -> Iterator[Finding]:
        if self.across and self.across.criteria.reference != self.reference:
            yield Finding("no_reference", f"{self.reference!r} has no scores, so all pairs were tested.")
        if self.across and self.across.criteria.margin != self.margin:
            yield Finding("no_margin", "The metrics differ, so the test across data sets has no margin.")
        for (name, _), cause in self.failures.items():
            yield Finding("model_failed", f"In {name!r}: {cause}")
        for kept, every in zip(self.complete.axes, self.scores.axes, strict=True):
            if len(left_out := every.difference(kept)):
                yield Finding(
                    "incomplete_scores",
                    "For lack of some scores, the ranks and the test across data sets leave out "
                    f"{quoted(left_out)}.",
                )

    def _source(self) -> None:
        return None
