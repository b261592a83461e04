"""The whole procedure, repeated in resamples of the table."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, count, islice
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from statcmp.data.dataset import Dataset
from statcmp.data.units import Units
from statcmp.evaluation.development.contrasts import Contrasts
from statcmp.evaluation.development.effects import Grid
from statcmp.evaluation.development.optimism import optimisms
from statcmp.evaluation.development.refitting import MOST_PREDICTORS, Refitter, with_made_up_rows
from statcmp.evaluation.development.regressions import is_regression
from statcmp.evaluation.engine.plan import Plan
from statcmp.models.folds import Fold, FoldFit
from statcmp.stats.bootstrap import unit_counts

BOOTSTRAPS, FEWER_RESAMPLES = 200, 50
LARGE_TABLE = 20_000  # rows; its optimism is small, and known well from fewer resamples
FEWEST_DRAWN = 3  # units of each class, so that a resample can be tuned on


@dataclass(frozen=True)
class Bootstraps(Plan):
    """Samples of units, drawn with replacement. A fold's training rows repeat as often as they were drawn."""

    noun: ClassVar[str] = "bootstrap sample"

    @classmethod
    def of(cls, units: Units, n_resamples: int, test: np.ndarray, seed: int) -> Self:
        rng, rows = np.random.default_rng(seed).spawn(3)[2], np.arange(len(units.of_row))
        draws = cls._draws(len(units.strata), n_resamples, rng)
        usable = (drawn for drawn in draws if units.has_class[drawn > 0].sum(axis=0).min() >= FEWEST_DRAWN)
        folds = tuple(
            Fold(rows.repeat(drawn[units.of_row]), test, int(rng.integers(2**31)))
            for drawn in islice(usable, n_resamples)
        )
        return cls(folds, n_resamples)

    @staticmethod
    def _draws(n_units: int, n_at_once: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
        batches = (unit_counts(n_units, n_at_once, int(rng.integers(2**31))) for _ in count())
        return (drawn.astype(np.intp) for batch in chain.from_iterable(batches) for drawn in batch.T)

    def fold_name(self, position: int) -> str:
        return f"{self.noun} {position + 1}"


@dataclass(frozen=True)
class Halves(Bootstraps):
    """Half of the units, without replacement. Fits to these vary about as much as fits to bootstrap samples.

    They hold no copies, which a learner's own inner splits would take for new rows.
    """

    noun: ClassVar[str] = "random half"

    @staticmethod
    def _draws(n_units: int, n_at_once: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
        return (1 - rng.permutation(n_units) % 2 for _ in count())


@dataclass(frozen=True)
class Refits:
    """What the fit to all rows, and those to resamples, predict."""

    risks: np.ndarray  # the final model's, for the table's rows
    resampled: np.ndarray  # resamples by those rows
    effects: pd.DataFrame | None
    # The rest are for a regression.
    odds_ratios: pd.DataFrame | None = None
    optimism: pd.DataFrame | None = None  # resamples by metrics
    selected: pd.Series | None = None  # the share of resamples in which stepwise selection kept each term

    @classmethod
    def of(
        cls, refitter: Refitter, dataset: Dataset, contrasts: Contrasts, n_resamples: int | None, seed: int
    ) -> Self:
        entrant, rows = refitter.entrant, np.arange(len(dataset.y))
        is_bootstrapped = is_regression(entrant.entry)
        own = extended = replace(entrant.problem.of_rows(rows), later_table=None)
        grid = None
        if len(entrant.predictors) <= MOST_PREDICTORS:
            as_text = _given_as_text(own.table, entrant.predictors)
            grid = Grid.of(
                dataset,
                entrant.predictors,
                contrasts,
                is_averaged=not is_bootstrapped,
                seed=seed,
                as_text=as_text,
            )
        if grid:
            extended = contrasts.consistent(*with_made_up_rows(own, *grid.made_up))
        everyone, units = np.arange(len(extended.y)), Units.of(dataset.y, dataset.clusters)
        final = refitter.fits(Plan((Fold(rows, everyone, seed),)), extended)
        if not is_bootstrapped:
            risks, on_grid = np.split(risks_of(final), [len(rows)], axis=1)
            halves = refitter.fits(Halves.of(units, n_resamples or FEWER_RESAMPLES, rows, seed), own)
            return cls(risks[0], risks_of(halves), grid.effects(on_grid) if grid else None)
        usual = BOOTSTRAPS if len(rows) <= LARGE_TABLE else FEWER_RESAMPLES
        plan = Bootstraps.of(units, n_resamples or usual, everyone, seed)
        fits = refitter.fits(plan, extended)
        risks, on_grid = np.split(risks_of([*final, *fits]), [len(rows)], axis=1)
        return cls(
            risks=risks[0].copy(),  # a view would keep every resample's risks alive
            resampled=risks[1:],
            effects=grid.effects(on_grid) if grid else None,
            odds_ratios=grid.odds_ratios(on_grid, dataset) if grid else None,
            optimism=optimisms(dataset.y, risks[1:], plan.folds),
            selected=_shares_selected(fits),
        )


def _given_as_text(table: Any, predictors: Sequence[str]) -> list[str]:
    """The columns of a model's raw inputs that a number cannot be written into."""
    if not isinstance(table, pd.DataFrame):
        return []
    return [name for name, dtype in zip(predictors, table.dtypes, strict=True) if dtype.kind not in "fiu"]


def risks_of(fits: Sequence[FoldFit]) -> np.ndarray:
    return np.array([fit.probabilities[:, 1] for fit in fits])


def _shares_selected(fits: Sequence[FoldFit]) -> pd.Series | None:
    if not any("selected" in fit.details for fit in fits):
        return None
    terms = pd.Series([term for fit in fits for term in fit.details.get("selected", ())], name="term")
    return terms.value_counts().rename("share") / len(fits)
