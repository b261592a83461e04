"""The whole modelling procedure repeated in resamples, and permutation importance on held-out rows."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, count, islice
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from statcmp.data.dataset import Dataset
from statcmp.data.units import Units
from statcmp.evaluation.comparison.result import Comparison
from statcmp.evaluation.development.effects import Contrasts, EffectGrid
from statcmp.evaluation.development.optimism import optimisms
from statcmp.evaluation.development.refitting import (
    MAX_CELLS,
    MAX_PREDICTORS,
    Refitter,
    is_regression,
    with_made_up_rows,
)
from statcmp.evaluation.engine.predictions import Plan
from statcmp.models.folds import Fold, FoldFit, Problem
from statcmp.stats.bootstrap import bootstrap_scores, unit_counts
from statcmp.stats.inputs import row_weights

BOOTSTRAPS, FEWER_RESAMPLES = 200, 50
LARGE_TABLE = 20_000  # rows; its optimism is small, and known well from fewer resamples
MIN_DRAWN = 3  # units of each class, so that a resample can be tuned on
MAX_ROWS, MAX_SHUFFLES, RESAMPLES = 5_000, 10, 200


@dataclass(frozen=True)
class Bootstraps(Plan):
    """Samples of units, drawn with replacement. A fold's training rows repeat as often as they were drawn."""

    noun: ClassVar[str] = "bootstrap sample"

    @classmethod
    def draw(cls, units: Units, n_resamples: int, test: np.ndarray, seed: int) -> Self:
        """Draw resamples that hold enough units of every class. Each is to predict the rows `test`."""
        rng, rows = np.random.default_rng(seed).spawn(3)[2], np.arange(len(units.unit_of_row))
        draws = cls._draws(len(units.strata), n_resamples, rng)
        usable = (drawn for drawn in draws if units.has_class[drawn > 0].sum(axis=0).min() >= MIN_DRAWN)
        folds = tuple(
            Fold(rows.repeat(drawn[units.unit_of_row]), test, int(rng.integers(2**31)))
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
    """Random halves of the units. Fits to these vary about as much as fits to bootstrap samples.

    They hold no copies, which a learner's own inner splits would take for new rows.
    """

    noun: ClassVar[str] = "random half"

    @staticmethod
    def _draws(n_units: int, n_at_once: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
        return (1 - rng.permutation(n_units) % 2 for _ in count())


@dataclass(frozen=True)
class Refits:
    """The predictions of the final model and of models refitted to resamples, and what follows from them."""

    risks: np.ndarray  # the final model's, for the table's rows
    resampled: np.ndarray  # resamples by those rows
    effects: pd.DataFrame | None
    # The rest are for a regression.
    odds_ratios: pd.DataFrame | None = None
    optimism: pd.DataFrame | None = None  # resamples by metrics
    selected: pd.Series | None = None  # the share of resamples in which stepwise selection kept each term

    @classmethod
    def fit(
        cls, refitter: Refitter, dataset: Dataset, contrasts: Contrasts, n_resamples: int | None, seed: int
    ) -> Self:
        """Fit the model to all rows, and to bootstrap samples if it is a regression or else to halves."""
        spec, rows = refitter.spec, np.arange(len(dataset.y))
        is_bootstrapped = is_regression(spec)
        own = extended = replace(spec.problem.take_rows(rows), later_table=None)
        grid = None
        if len(spec.predictors) <= MAX_PREDICTORS:
            as_text = _given_as_text(own.table, spec.predictors)
            grid = EffectGrid.from_dataset(
                dataset,
                spec.predictors,
                contrasts,
                is_averaged=not is_bootstrapped,
                seed=seed,
                as_text=as_text,
            )
        if grid:
            extended = _with_weights(
                contrasts.with_derived_columns(*with_made_up_rows(own, *grid.made_up)), dataset
            )
        everyone, units = np.arange(len(extended.y)), Units.from_outcome(dataset.y, dataset.clusters)
        final = refitter.fits(Plan((Fold(rows, everyone, seed),)), extended)
        if not is_bootstrapped:
            risks, on_grid = np.split(risks_of(final), [len(rows)], axis=1)
            halves = refitter.fits(Halves.draw(units, n_resamples or FEWER_RESAMPLES, rows, seed), own)
            return cls(risks[0], risks_of(halves), grid.effects(on_grid) if grid else None)
        usual = BOOTSTRAPS if len(rows) <= LARGE_TABLE else FEWER_RESAMPLES
        plan = Bootstraps.draw(units, n_resamples or usual, everyone, seed)
        fits = refitter.fits(plan, extended)
        risks, on_grid = np.split(risks_of([*final, *fits]), [len(rows)], axis=1)
        return cls(
            risks=risks[0].copy(),  # a view would keep every resample's risks alive
            resampled=risks[1:],
            effects=grid.effects(on_grid) if grid else None,
            odds_ratios=grid.odds_ratios(on_grid, dataset) if grid else None,
            optimism=optimisms(dataset.y, risks[1:], plan.folds, dataset.weights),
            selected=_shares_selected(fits),
        )


def _with_weights(problem: Problem, training: Dataset) -> Problem:
    """Weight the rows of `training`, which come first. The rest are only predicted, so they get a 1."""
    if training.weights is None:
        return problem
    n_predicted = len(problem.y) - len(training.y)
    return replace(problem, weights=np.append(training.weights, np.ones(n_predicted)))


def _given_as_text(table: Any, predictors: Sequence[str]) -> list[str]:
    """List the columns of a model's raw inputs that a number cannot be written into."""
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


def permutation_importance(refitter: Refitter, validation: Comparison, seed: int) -> pd.DataFrame:
    """Estimate each predictor's importance as the fall in held-out AUC when it is shuffled.

    The table has the most important first. Its intervals allow for the sampling of the held-out units, and
    take the fits as they are.
    """
    problem, names = refitter.spec.problem, refitter.spec.predictors
    folds, rng = validation.plan.folds[: validation.plan.n_folds], np.random.default_rng(seed).spawn(4)[3]
    most_rows = min(MAX_CELLS // len(names) ** 2, MAX_ROWS)
    scored = validation.dataset
    first_scored = len(problem.y) - len(scored.y)  # an external table's rows follow the training rows
    weights = np.append(np.ones(first_scored), row_weights(scored.weights, len(scored.y)))
    rows, shuffled, fold_of_row = _shuffles(folds, problem.y, weights, most_rows, rng)

    # For each row, its own version and then one with each predictor borrowed.
    is_borrowed = np.eye(len(names) + 1, len(names), k=-1, dtype=bool)
    donors = np.where(is_borrowed, shuffled[:, None, None], rows[:, None, None])
    extended, made_up = with_made_up_rows(problem, donors.reshape(-1, len(names)))
    made_up = made_up.reshape(len(rows), -1)
    asked = tuple(
        replace(folds[at], test=made_up[fold_of_row == at].ravel()) for at in np.unique(fold_of_row)
    )
    fits = refitter.fits(
        Plan(asked, 1, len(asked)), _with_weights(extended, validation.development or scored)
    )
    risks = np.concatenate([fit.probabilities[:, 1] for fit in fits]).reshape(made_up.shape)

    scores = bootstrap_scores(
        problem.y[rows],
        {str(at): risk for at, risk in enumerate(risks.T)},
        clusters=rows if scored.clusters is None else scored.clusters[rows - first_scored],
        weights=weights[rows],
        n_resamples=RESAMPLES,
        seed=seed,
        metrics="auc",
    )
    falls = [scores.difference("0", str(at + 1), "auc") for at in range(len(names))]
    table = pd.DataFrame(
        [(fall.difference, fall.low, fall.high) for fall in falls],
        pd.Index(names, name="predictor"),
        ["estimate", "low", "high"],
    )
    return table.sort_values("estimate", ascending=False, kind="stable")


def _shuffles(
    folds: Sequence[Fold], y: np.ndarray, weights: np.ndarray, most: int, rng: np.random.Generator
) -> np.ndarray:
    """Return held-out rows, the row of the same fold that each borrows from, and that fold."""
    n_shuffles = min(math.ceil(most / sum(len(fold.test) for fold in folds)), MAX_SHUFFLES)
    parts = [
        (fold.test, _weighted_shuffle(fold.test, weights, rng), np.full(len(fold.test), at))
        for at, fold in enumerate(folds)
        for _ in range(n_shuffles)
    ]
    shuffles = np.hstack(parts)
    return shuffles[:, _balanced_sample(y[shuffles[0]], most, rng)]


def _weighted_shuffle(rows: np.ndarray, weights: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Draw as many rows again in proportion to their weights, by systematic sampling from a random order.

    With equal weights this is a permutation.
    """
    order = rng.permutation(rows)
    ends = np.cumsum(weights[order] / weights[order].mean())
    return order[np.searchsorted(ends, np.arange(len(rows)) + 0.5)]


def _balanced_sample(y: np.ndarray, most: int, rng: np.random.Generator) -> np.ndarray:
    """Choose up to `most` positions, evenly from the classes, since the AUC ignores their shares."""
    order = rng.permutation(len(y))
    rank_in_class = pd.Series(order).groupby(y[order]).cumcount().to_numpy()
    chosen = rank_in_class.argsort(kind="stable")[:most]
    return np.sort(order[chosen])
