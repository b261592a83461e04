"""The ways in which a simulated table is split, as a user's settings would split it."""

from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from statcmp.evaluation.engine.designs import dealing
from statcmp.evaluation.engine.designs.base import Design
from statcmp.evaluation.engine.designs.sites import Sites
from statcmp.evaluation.engine.designs.split_half import SplitHalf
from statcmp.evaluation.engine.designs.temporal import Temporal
from statcmp.evaluation.engine.splits import plan_splits
from statcmp.models.folds import Problem


class Splitting(Protocol):
    def __call__(self, problem: Problem, seed: int) -> tuple[Problem, Design]:
        """The problem as the comparison would know it, and its design."""


@dataclass(frozen=True)
class ByTest:
    test: str = "split_half"
    folds: int | None = None
    repeats: int | None = None
    halvings: int | None = None  # fewer than the default, for learners that are slow

    def __call__(self, problem: Problem, seed: int) -> tuple[Problem, Design]:
        sizes = {"folds": self.folds, "repeats": self.repeats}
        design = plan_splits(problem.y, problem.clusters, test=self.test, seed=seed, **sizes)
        return problem, design if self.halvings is None else design.shortened(design.n_repeats, self.halvings)


@dataclass(frozen=True)
class Shuffled:
    """As `cv=ShuffleSplit(n_splits, test_size=share)`."""

    n_splits: int
    share: float

    def __call__(self, problem: Problem, seed: int) -> tuple[Problem, Design]:
        rng, n_rows = np.random.default_rng(seed), len(problem.y)
        cuts = [np.split(rng.permutation(n_rows), [round(self.share * n_rows)]) for _ in range(self.n_splits)]
        folds = tuple(dealing.seeded([(train, test) for test, train in cuts], rng))
        design = SplitHalf(folds, 1, self.n_splits, tests_each_row=False)
        return problem, design.completed(problem.y, None, seed)


@dataclass(frozen=True)
class BySite:
    """As `site`; or, `as_folds`, as a `cv` column that in truth names the sites."""

    as_folds: bool = False

    def __call__(self, problem: Problem, seed: int) -> tuple[Problem, Design]:
        design: Design = Sites.on(np.asarray(problem.clusters), problem.y, None, seed)
        if self.as_folds:
            design = SplitHalf(design.folds, 1, design.n_folds).completed(problem.y, None, seed)
        return replace(problem, clusters=None), design


@dataclass(frozen=True)
class ByTime:
    """As `time`, with the rows in an order in which some patients come before and after the split."""

    def __call__(self, problem: Problem, seed: int) -> tuple[Problem, Design]:
        rng, n_rows = np.random.default_rng(seed), len(problem.y)
        times = np.linspace(0, 1, n_rows) + rng.normal(0, 0.05, n_rows)
        return problem, Temporal.after(times >= 0.6, problem.y, problem.clusters, seed)
