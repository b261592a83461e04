"""The models of a comparison, from the user's request to their fits."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import pandas as pd

from statcmp.data.coding import Impute
from statcmp.data.dataset import Dataset
from statcmp.data.prepare import prepare
from statcmp.errors import InputError
from statcmp.evaluation.engine.cache.store import FitCache
from statcmp.evaluation.engine.fitting import setting_up
from statcmp.evaluation.engine.lineup.entrants import Entrant, Record, fit_missing
from statcmp.evaluation.engine.lineup.entries import Context, Entry
from statcmp.evaluation.engine.lineup.fit_findings import fit_findings, kept_nothing
from statcmp.evaluation.engine.lineup.fitted import TIME_COLUMNS, Fitted, chosen_table, without_own_threshold
from statcmp.evaluation.engine.lineup.input_findings import input_findings
from statcmp.evaluation.engine.lineup.tables import Tables
from statcmp.evaluation.engine.predictions import DEFAULT_THRESHOLD, Plan
from statcmp.evaluation.engine.workers import start_workers
from statcmp.findings import Finding, Severity
from statcmp.models.catalog import NAMED, Models, parse_models
from statcmp.models.folds import FoldFit, LabelledFoldFit
from statcmp.models.outcome_labels import OutcomeLabels
from statcmp.stats.metrics import Metric

USUAL_STACKS = 4  # a guess for each model, since only a model that has been built can tell


@dataclass(frozen=True)
class Lineup:
    entries: Mapping[str, Entry]
    n_jobs: int
    has_raw_inputs: bool

    @classmethod
    def of(cls, models: Models | None, n_jobs: int, *, device: str = "cpu") -> Self:
        if device != "cpu":
            from statcmp.models.devices import storage_of

            storage_of("float32", device)
        entries = {name: Entry(model, device) for name, model in parse_models(models).items()}
        inputs = set()
        for name, entry in entries.items():
            with setting_up(name):
                inputs.add(entry.inputs)
        return cls(entries, n_jobs, "raw" in inputs)

    @property
    def names(self) -> list[str]:
        return list(self.entries)

    def prepare(self, data: Any, roles: Mapping[str, Any]) -> Dataset:
        """The data set that these models need. `roles` are the arguments of `prepare`."""
        return prepare(data, **roles, raw=self.has_raw_inputs)

    def fit(
        self,
        data: Any,
        dataset: Dataset,
        plan: Plan,
        *,
        external: Dataset | None,
        external_data: Any,
        dtype: str | None,
        cache: str | None,
        seed: int,
        progress: bool,
        metric: Metric | None,
        threshold: float,
        cheaper: str | None = None,
        impute: Impute = "mean",
        n_imputations: int = 20,
    ) -> tuple[dict[str, list[FoldFit]], Fitted]:
        """Fit every model in every fold. The rows of `external` are numbered after those of `dataset`.

        `cheaper` is the advice that a long run gives; by default, a single split.
        """
        tables = Tables(data, dataset, external_data, external, impute, n_imputations)
        context = Context(OutcomeLabels.from_dataset(dataset), dtype, metric, threshold)
        entrants = {name: self._entrant(name, tables, context) for name in self.entries}
        store = None if cache is None else FitCache.at(cache)
        # A cache may leave the workers nothing to do.
        if not store and (modules := self._torch_modules()):
            start_workers(self.n_jobs, modules, len(entrants) * min(len(plan.folds), USUAL_STACKS))
        records = {name: Record(entrant, plan, store) for name, entrant in entrants.items()}
        cheaper = _single_split_advice(plan) if cheaper is None else cheaper
        fit_missing(list(records.values()), n_jobs=self.n_jobs, progress=progress, cheaper=cheaper)
        fits = {name: record.fits for name, record in records.items()}
        details = {name: [fit.details for fit in fits[name]] for name in fits}
        accounts = {name: record.account for name, record in records.items()}
        for name, (fit, *_) in fits.items() if threshold != DEFAULT_THRESHOLD else ():
            if isinstance(fit, LabelledFoldFit) and fit.output == "probabilities":
                accounts[name] = accounts[name].without_own_threshold()
                details[name] = list(map(without_own_threshold, details[name]))
        findings = [*input_findings(entrants), *fit_findings(details, dataset)]
        for name, entrant in entrants.items():
            if entrant.predictors:
                findings += kept_nothing(name, details[name][: plan.n_main])
        if store:
            findings += [_not_cached(name) for name, record in records.items() if record.cache is None]
        return fits, Fitted(
            accounts=accounts,
            details=details,
            findings=tuple(findings),
            chosen=chosen_table(details, plan.n_main, plan.n_folds),
            fit_times=_fit_times(records, len(plan.folds)),
            entrants=entrants,
            dataset=dataset,
            seed=seed,
            array_width=tables.array_width,
        )

    def _torch_modules(self) -> list[str]:
        """Those that the workers will need, which take seconds to import."""
        nets = [entry for entry in self.entries.values() if entry.is_named_net and entry.device == "cpu"]
        return sorted({NAMED[entry.model.model].module for entry in nets})

    def _entrant(self, name: str, tables: Tables, context: Context) -> Entrant:
        entry = self.entries[name]
        with setting_up(name):
            if entry.is_frozen and tables.external is None:
                raise InputError(
                    "It is frozen, in whole or in part, so it may have learnt from the rows that would test "
                    "it. Pass it unfitted, or test it on new rows with `external` or `compare_predictions`."
                )
            predictors = entry.predictors(tables.dataset)
        raw = tables.raw_columns(predictors) if entry.inputs == "raw" else None
        problem = tables.raw_problem(raw) if raw else tables.coded_problem(predictors)
        X, table = tables.dataset.X, tables.dataset.table
        uncodable = tuple(column for column in predictors if column not in X and table[column].nunique() > 1)
        return Entrant(name, entry, predictors, uncodable, raw, problem, context)


def _single_split_advice(plan: Plan) -> str:
    if len(plan.folds) == 1:
        return ""
    return (
        f"With `test` set to holdout, each model is fitted once instead of {len(plan.folds):,} times, "
        "and the intervals are wider."
    )


def _fit_times(records: Mapping[str, Record], n_fits: int) -> pd.DataFrame:
    rows = [(n_fits, record.n_reused, record.seconds, record.seconds / n_fits) for record in records.values()]
    return pd.DataFrame(rows, columns=TIME_COLUMNS, index=pd.Index(list(records), name="model"))


def _not_cached(name: str) -> Finding:
    return Finding(
        "not_cached",
        f"The fits of {name} were not kept: it holds or uses something, such as a lock or `eval`, "
        "of which a change could not be detected.",
        severity=Severity.NOTE,
    )
