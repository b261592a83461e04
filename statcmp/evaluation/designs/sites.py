"""Internal-external cross-validation: each site is held out once, and the sites' results are pooled."""

from collections.abc import Iterator, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from statcmp.data.dataset import Dataset
from statcmp.data.names import as_text, counted, match
from statcmp.errors import InputError
from statcmp.evaluation.designs import base
from statcmp.evaluation.designs.base import MIN_UNITS_FOR_VERDICT, Cite, Design, Pair, PairedTest, Scoring
from statcmp.evaluation.designs.holdout import OneTestSet, units_per_class
from statcmp.evaluation.engine.predictions import Predictions
from statcmp.findings import Finding, Severity
from statcmp.stats.paired_cv import corrected_t
from statcmp.stats.pooling import random_effects
from statcmp.stats.results import Difference, Estimate, on_logit_scale

MIN_SITES, MAX_SITES = 4, 200
MIN_SITE_ROWS = 10  # fewer would describe single patients
SMALLER_SITES = "(smaller sites)"
HELD_OUT_SITE = "held_out_site"  # the column of saved predictions that names it
RESAMPLES = 400
# These need no events, so their precision follows a site's size alone.
MEANS_OVER_ROWS = ("brier", "log_loss", "accuracy", "net_benefit")


@dataclass(frozen=True)
class Sites(Design):
    """Leave-one-site-out cross-validation, judged by a random-effects test over the sites."""

    name: ClassVar[str] = "site"
    unit: ClassVar[str] = "sites"
    parts: ClassVar[str] = "sites"
    test: ClassVar[PairedTest] = PairedTest(
        "random_effects", "a random-effects t test over the sites", ("hartung",)
    )

    _: KW_ONLY
    sites: tuple[str, ...] = ()  # a name for each fold
    column: str = "site"
    is_refitted: bool = True  # false for an existing model, whose sites share no training rows

    @classmethod
    def by_column(cls, dataset: Dataset, site: Any, seed: int) -> Self:
        """Hold out each level of the column `site` in turn. Small sites are held out together."""
        name = match("`site` column", site, list(dataset.table))
        column = dataset.table[name]
        if column.hasnans:
            raise InputError(
                f"The `site` column {name!r} is empty in {counted(column.isna().sum(), 'row')}, first in "
                f"data row {dataset.rows[column.isna()][0]:,}. Fill them in, or leave those rows out."
            )
        numbers, labels = pd.factorize(column, sort=True)
        is_large = np.bincount(numbers) >= MIN_SITE_ROWS
        if not MIN_SITES <= is_large.sum() <= MAX_SITES:
            remedy = "Test on one of them with `external`" if is_large.sum() < MIN_SITES else "Use `groups`"
            raise InputError(
                f"{name!r} has {counted(is_large.sum(), 'site')} of {MIN_SITE_ROWS} rows or more, and "
                f"`site` needs {MIN_SITES} to {MAX_SITES}. {remedy} instead."
            )
        names = [as_text(label) for label in labels[is_large]] + ([] if is_large.all() else [SMALLER_SITES])
        site_of_row = np.where(is_large, np.cumsum(is_large) - 1, is_large.sum())[numbers]
        design = cls.on(site_of_row, dataset.y, dataset.clusters, seed)
        for fold, held in zip(design.folds, names, strict=True):
            if len(np.unique(dataset.y[fold.train])) < len(dataset.classes):
                raise InputError(
                    f"Without site {held!r}, some class has no row to learn from. Merge classes."
                )
        return replace(design, sites=tuple(names), column=dataset.label(name))

    @classmethod
    def on(cls, site_of_row: np.ndarray, y: np.ndarray, clusters: np.ndarray | None, seed: int) -> Self:
        """Make the design from each row's site number. No fit learns from a patient that it is tested on."""
        units = np.arange(len(y)) if clusters is None else clusters
        tests = [np.flatnonzero(site_of_row == site) for site in range(site_of_row.max() + 1)]
        splits = [(np.flatnonzero(~np.isin(units, units[test])), test) for test in tests]
        findings = []
        if any(len(train) + len(test) < len(y) for train, test in splits):
            message = (
                "Some patients or copied rows occur at several sites. While a site was held out, "
                "its patients' rows at other sites were not learnt from."
            )
            findings.append(Finding("shared_between_sites", message, severity=Severity.NOTE))
        is_small = units_per_class(y, clusters, np.arange(len(y))).min() < MIN_UNITS_FOR_VERDICT
        folds = tuple(base.folds_with_seeds(splits, np.random.default_rng(seed)))
        return cls(folds, 1, len(folds), too_few_units=bool(is_small), findings=tuple(findings))

    def fold_name(self, position: int) -> str:
        return f"the fit without site {self.sites[position]!r}" if self.sites else super().fold_name(position)

    def evidence(self, predictions: Predictions, scoring: Scoring) -> BySite:
        return BySite(self, predictions, scoring)

    @property
    def size(self) -> float:
        return self.n_folds

    @property
    def phrase(self) -> str:
        return f"{self.n_folds} sites{', each held out in turn' if self.is_refitted else ''}"

    def saved_columns(self) -> dict[str, np.ndarray]:
        return {HELD_OUT_SITE: np.array(self.sites)}

    def describe_splits(self, cite: Cite) -> Iterator[str]:
        yield (
            f"Each of the {self.n_folds} levels of “{self.column}” was held out in turn, and all models were "
            f"fitted to the others (internal-external cross-validation {cite('debray')})."
        )
        if SMALLER_SITES in self.sites:
            yield f"Sites of fewer than {MIN_SITE_ROWS} rows counted as one."
        yield "The sites' scores, and their paired differences, were pooled by random effects."

    def describe_variances(self, cite: Cite, predictions: Predictions) -> Iterator[str]:
        yield (
            "Variances within sites came from DeLong's method or a bootstrap, smoothed by the sites' "
            "sizes, and the variance between sites from restricted maximum likelihood. Intervals were "
            f"Hartung and Knapp's {cite('hartung')}."
        )
        if self.is_refitted:
            yield (
                "They were modified: the sites' fits share training rows, so the variance of a score was "
                f"inflated as in the corrected resampled t test {cite('nadeau')}. That was done, and by "
                "more, for any score or difference of a model that was not shown to beat chance."
            )
        yield (
            f"The prediction interval for a new site was that of Higgins and colleagues {cite('higgins')}, "
            "but on one degree of freedom fewer than the sites, where they take two. The calibration "
            "intercept was that of all rows, with a variance that was robust to the sites."
        )


@dataclass(frozen=True)
class BySite:
    """The evidence of held-out sites: each site is one test set, and their results are pooled."""

    plan: Sites
    predictions: Predictions
    scoring: Scoring

    def within(self, keep: np.ndarray) -> BySite:
        return replace(self, predictions=self.predictions.where(keep))

    def test_for(self, metric: str) -> PairedTest:
        return self.plan.test

    def deviations(self, pairs: Sequence[Pair], metric: str) -> None:
        return None

    @cached_property
    def test_sets(self) -> dict[int, OneTestSet]:
        stored = self.predictions
        return {
            site: OneTestSet(stored.where(stored.folds == site), self.scoring, n_resamples=RESAMPLES)
            for site in np.unique(stored.folds).tolist()
        }

    def by_fold(self, model: str, metric: str) -> np.ndarray:
        return np.array([site.score(model, metric) for site in self.test_sets.values()])

    def estimates(self, model: str, metric: str) -> list[Estimate]:
        return [site.estimate(model, metric) for site in self.test_sets.values()]

    def differences(self, model_a: str, model_b: str, metric: str) -> list[Difference]:
        return [site.difference(model_a, model_b, metric) for site in self.test_sets.values()]

    def pooled_score(self, model: str, metric: str) -> Difference:
        by_site = self.estimates(model, metric)
        return self._pool([(e.estimate, e.standard_error) for e in by_site], metric, [model])

    def estimate(self, model: str, metric: str) -> Estimate:
        return on_logit_scale(self.pooled_score(model, metric), self.scoring.metrics[metric].range)

    def difference(self, model_a: str, model_b: str, metric: str) -> Difference:
        by_site = self.differences(model_a, model_b, metric)
        return self._pool([(d.difference, d.standard_error) for d in by_site], metric, [model_a, model_b])

    @cached_property
    def units_per_class(self) -> dict[int, np.ndarray]:
        y, clusters, sites = self.predictions.y, self.predictions.clusters, self.predictions.folds
        return {at: units_per_class(y, clusters, np.flatnonzero(sites == at)) for at in self.test_sets}

    def _pool(self, by_site: list[tuple[float, float]], metric: str, models: list[str]) -> Difference:
        """Pool the sites' (estimate, standard error) pairs for one model's score, or a pair's difference."""
        values, errors = np.array(by_site).T
        is_known = ~np.isnan(values)
        if not is_known.any():
            return Difference.from_t(np.nan, np.nan, np.nan)
        # A site's own variance is smallest where its score is luckiest, so it would be a biased weight.
        # Each gets one common `scale` times the `relative` variance that its numbers of units imply.
        units = np.array(list(self.units_per_class.values()), dtype=float)[is_known]
        relative = 1 / units.sum(axis=1) if metric in MEANS_OVER_ROWS else (1 / units.clip(min=1)).sum(axis=1)
        values, variances = values[is_known], np.nan_to_num(errors[is_known]) ** 2
        if len(values) < MIN_SITES or self.plan.too_few_units:
            return Difference.from_t(np.average(values, weights=1 / relative), np.nan, np.nan)
        scale = np.average(variances / relative, weights=1 / relative)
        may_guess = not self._above_chance.issuperset(models)
        # Two useful models learn from the same rows, whose luck all but cancels in their difference.
        inflation = overlap_factor(len(values), may_guess=may_guess) if may_guess or len(models) == 1 else 1
        return random_effects(values, scale * relative, inflation=inflation if self.plan.is_refitted else 1)

    @cached_property
    def _above_chance(self) -> set[str]:
        """The models that are shown to tell the classes apart."""
        shown = set()
        for model, output in self.predictions.models.items():
            metric = "balanced_accuracy" if output.kind == "labels" else "auc"
            scores = self.predictions.scores(model, self.plan.n_folds, metric)[metric]
            scores = scores[~np.isnan(scores)]
            if len(scores) > 1 and corrected_t(scores, test_train_ratio=1 / (len(scores) - 1)).low > 0.5:
                shown.add(model)
        return shown


def overlap_factor(n_sites: int, *, may_guess: bool) -> float:
    """Return the factor by which shared training rows inflate the variance of a mean over sites.

    It is Nadeau and Bengio's correction for one round of so many folds, and more for a model that may only
    guess. Such a model can point the wrong way at every site, since leaving a site out tips the others
    against it. The sites then agree on a score below chance, the more closely the more they are. The term
    that allows for this was set by simulation, from 4 to 150 sites.
    """
    return 1 + n_sites / (n_sites - 1) + ((n_sites - 3) / 6 if may_guess else 0)
