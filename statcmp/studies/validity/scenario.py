"""The parts of a simulation scenario: a population, simulated or real, and the splitting of its tables."""

import os
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Literal, Protocol

import numpy as np
import pandas as pd

from statcmp.data.coding import Columns
from statcmp.errors import InputError
from statcmp.evaluation.designs import base
from statcmp.evaluation.designs.base import Design
from statcmp.evaluation.designs.choice import plan_splits
from statcmp.evaluation.designs.sites import MIN_SITE_ROWS, Sites
from statcmp.evaluation.designs.split_half import SplitHalf
from statcmp.evaluation.designs.temporal import Temporal
from statcmp.models.folds import FitsFolds, Problem
from statcmp.studies.validity.learners import Discriminant

Unit = Literal["row", "patient", "copy", "site"]
MIN_NEW_ROWS = 500
MISSING_SHARE = 0.2
SHARED_NOISE = {"row": 0.0, "patient": 0.7, "copy": 1.0, "site": 0.0}  # share of variance within a unit
SITE_SPREAD = 0.5  # standard deviation of a predictor's effect between sites
FOLDER_VARIABLE = "STATCMP_DATA"
NEW_ROWS = 3_000
METRICS_STUDIED = ("auc", "accuracy", "brier")


@dataclass(frozen=True)
class Population:
    """A simulated population of standard normal predictors, each shifted by its effect in one class.

    The independent unit is a row; a patient, with one outcome and correlated rows; a row and its copies;
    or a site, where outcomes are mixed and the effects are the site's own. Units differ in size.
    """

    n_units: int
    effects: tuple[float, ...]
    shares: tuple[float, ...] = (0.5, 0.5)
    exact_shares: bool = False  # otherwise the class counts vary between tables, as in a cohort
    unit: Unit = "row"
    mean_rows_per_unit: int = 1
    size_spread: float = 0  # between units, on the log scale
    is_mixed: bool = False  # see `_as_clinical`
    is_available = True

    def draw_with_new_rows(self, rng: np.random.Generator) -> tuple[Problem, Problem]:
        """Draw a table, and many more rows that show how well its models really do."""
        n_new = max(self.n_units, MIN_NEW_ROWS // (10 if self.unit == "site" else 1))
        return self.draw(rng), self.draw(rng, n_new)

    def draw(self, rng: np.random.Generator, n_units: int | None = None) -> Problem:
        n_units, width = n_units or self.n_units, len(self.effects)
        sizes = 1 + rng.poisson(self.mean_rows_per_unit - 1, n_units)
        if self.size_spread:
            factors = rng.lognormal(0, self.size_spread, n_units)
            sizes = np.maximum(sizes * factors, MIN_SITE_ROWS).astype(int)
        units = np.repeat(np.arange(n_units), sizes)
        effects: np.ndarray = np.array(self.effects)
        if self.unit == "site":
            y = self._classes(len(units), rng)
            effects = rng.normal(effects, SITE_SPREAD, (n_units, width))[units]
        else:
            y = self._classes(n_units, rng)[units]
        values = rng.standard_normal((len(units), width))
        if shared := SHARED_NOISE[self.unit]:
            of_units = rng.standard_normal((n_units, width))
            values = np.sqrt(1 - shared) * values + np.sqrt(shared) * of_units[units]
        shifted_class = 1 + np.arange(width) % (len(self.shares) - 1)  # each but the first, in turn
        values += effects * (y[:, None] == shifted_class)
        clusters = None if self.unit == "row" else units
        columns = _as_clinical(values, rng) if self.is_mixed else Columns.from_numbers(width)
        return Problem(values, columns, y, len(self.shares), clusters)

    def _classes(self, count: int, rng: np.random.Generator) -> np.ndarray:
        quantiles = (rng.permutation(count) + 0.5) / count if self.exact_shares else rng.random(count)
        return np.searchsorted(np.cumsum(self.shares)[:-1], quantiles)


def _as_clinical(values: np.ndarray, rng: np.random.Generator) -> Columns:
    """Make columns clinical, in place: of each four, skew one, bin two, and blank some cells."""
    values[:, 1::4] = np.exp(values[:, 1::4])
    values[:, 2::4] = values[:, 2::4] > 0.8
    values[:, 3::4] = np.digitize(values[:, 3::4], [0, 1])
    values[:, 1::2][rng.random(values[:, 1::2].shape) < MISSING_SHARE] = np.nan
    levels = (None, None, ("no", "yes"), ("low", "middle", "high")) * (values.shape[1] // 4)
    return Columns(Columns.from_numbers(values.shape[1]).names, levels)


@dataclass(frozen=True)
class RealTable:
    """A population that is a file of the UCI repository, in the folder that STATCMP_DATA names."""

    file: str
    separator: str
    has_header: bool
    columns: tuple[int, ...]  # the outcome is the file's last
    n_units: int
    unit: str = field(default="row", init=False)

    @property
    def is_available(self) -> bool:
        return self._path.is_file()

    def draw_with_new_rows(self, rng: np.random.Generator) -> tuple[Problem, Problem]:
        if not self.is_available:
            raise InputError(
                f"Set {FOLDER_VARIABLE} to a folder that holds {self.file} from the UCI repository."
            )
        whole = _read(self, self._path)
        rows = rng.permutation(len(whole.y))
        return whole.take_rows(rows[: self.n_units]), whole.take_rows(rows[self.n_units :][:NEW_ROWS])

    @property
    def _path(self) -> Path:
        return Path(os.environ.get(FOLDER_VARIABLE, ".")).expanduser() / self.file


@cache
def _read(table: RealTable, path: Path) -> Problem:
    layout = {"sep": table.separator, "header": 0 if table.has_header else None, "skipinitialspace": True}
    frame = pd.read_csv(path, **layout, na_values=["?", "unknown"])
    X, y = frame.iloc[:, list(table.columns)], pd.factorize(frame.iloc[:, -1], sort=True)[0]
    columns = Columns.from_frame(X)
    return Problem(columns.encode(X), columns, y, 2)


class Splitting(Protocol):
    def __call__(self, problem: Problem, seed: int) -> tuple[Problem, Design]:
        """Return the problem as a comparison would see it, and its design."""


@dataclass(frozen=True)
class ByTest:
    """This splitting is that of `compare` with the given `test`."""

    test: str = "split_half"
    folds: int | None = None
    repeats: int | None = None
    halvings: int | None = None  # fewer than the default, for learners that are slow

    def __call__(self, problem: Problem, seed: int) -> tuple[Problem, Design]:
        sizes = {"folds": self.folds, "repeats": self.repeats}
        design = plan_splits(problem.y, problem.clusters, test=self.test, seed=seed, **sizes)
        return problem, design if self.halvings is None else design.first_repeats(
            design.n_repeats, self.halvings
        )


@dataclass(frozen=True)
class Shuffled:
    """This splitting is that of `cv=ShuffleSplit(n_splits, test_size=share)`."""

    n_splits: int
    share: float

    def __call__(self, problem: Problem, seed: int) -> tuple[Problem, Design]:
        rng, n_rows = np.random.default_rng(seed), len(problem.y)
        cuts = [np.split(rng.permutation(n_rows), [round(self.share * n_rows)]) for _ in range(self.n_splits)]
        folds = tuple(base.folds_with_seeds([(train, test) for test, train in cuts], rng))
        design = SplitHalf(folds, 1, self.n_splits, tests_each_row=False)
        return problem, design.with_test_folds(problem.y, None, seed)


@dataclass(frozen=True)
class SplitBySite:
    """This splitting is that of `site` or, with `as_folds`, of a `cv` column that names the sites."""

    as_folds: bool = False

    def __call__(self, problem: Problem, seed: int) -> tuple[Problem, Design]:
        design: Design = Sites.on(np.asarray(problem.clusters), problem.y, None, seed)
        if self.as_folds:
            design = SplitHalf(design.folds, 1, design.n_folds).with_test_folds(problem.y, None, seed)
        return replace(problem, clusters=None), design


@dataclass(frozen=True)
class ByTime:
    """This splitting is that of `time`, where some patients have rows before and after the split."""

    def __call__(self, problem: Problem, seed: int) -> tuple[Problem, Design]:
        rng, n_rows = np.random.default_rng(seed), len(problem.y)
        times = np.linspace(0, 1, n_rows) + rng.normal(0, 0.05, n_rows)
        return problem, Temporal.after(times >= 0.6, problem.y, problem.clusters, seed)


@dataclass(frozen=True)
class Scenario:
    """A situation in which to measure the tests."""

    name: str
    label: str
    population: Population | RealTable
    learners: tuple[FitsFolds, ...]
    is_null: bool = True  # the learners are equally good
    is_stable: bool = True
    cost: int = 1  # the number of tables is divided by this
    metrics: tuple[str, ...] = METRICS_STUDIED
    splitting: Splitting = field(default_factory=ByTest)
    has_baseline_tests: bool = True  # the published tests are measured beside the default


def effects(first: float, second: float | None = None, width: int = 5) -> tuple[float, ...]:
    """Return the effects of two sets of `width` predictors, which by default are equally strong."""
    return (first,) * width + (first if second is None else second,) * width


def linear(width: int = 5) -> tuple[FitsFolds, FitsFolds]:
    """Return a linear learner for each of two disjoint sets of `width` predictors."""
    return Discriminant(range(width)), Discriminant(range(width, 2 * width))
