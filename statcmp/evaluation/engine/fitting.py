"""Fitting every model in every fold of a plan."""

import warnings
from collections import Counter
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from itertools import pairwise
from threading import get_ident
from time import perf_counter
from typing import Self

import numpy as np

from statcmp.data.coding import Columns
from statcmp.data.dataset import Dataset
from statcmp.data.derived import find_identities
from statcmp.data.privacy import shown_level
from statcmp.errors import FitError, InputError
from statcmp.evaluation.engine.predictions import Plan
from statcmp.evaluation.engine.progress import FitKind, Forecast, progress_bar, running_order
from statcmp.evaluation.engine.workers import count_workers, run_tasks
from statcmp.models.folds import FitsFolds, Fold, FoldFit, Problem, seeded


def problem_of(dataset: Dataset) -> Problem:
    declared = dataset.codebook.reference_levels
    references = {name: shown_level(dataset, name, level) for name, level in declared.items()}
    columns = Columns.from_frame(dataset.X)
    values = columns.encode(dataset.X)
    columns = columns.with_known(references, find_identities(values, columns))
    return Problem(
        values, columns, dataset.y, len(dataset.classes), dataset.clusters, weights=dataset.weights
    )


def fit_models(
    models: Mapping[str, FitsFolds], problem: Problem, plan: Plan, *, n_jobs: int = -1, progress: bool = True
) -> dict[str, list[FoldFit]]:
    """Each model's fit in each fold, in the plan's order. A failed fit raises, naming model and fold."""
    stacks = [
        Stack.of(name, model, problem, plan, start, stop)
        for name, model in models.items()
        for start, stop in stack_bounds(model, problem, plan)
    ]
    done = dict(fit_stacks(stacks, n_jobs=n_jobs, progress=progress))
    fits: dict[str, list[FoldFit]] = {name: [] for name in models}
    for stack in stacks:
        fits[stack.name] += done[stack].fits
    return fits


def stack_bounds(model: FitsFolds, problem: Problem, plan: Plan) -> list[tuple[int, int]]:
    """Cut the folds into stacks by the model and the plan alone, so that workers cannot change a result."""
    bounds: list[tuple[int, int]] = []
    for first, last in ((0, plan.n_main), (plan.n_main, len(plan.folds))):
        if last > first:
            size = model.stack_size(problem, max(len(fold.train) for fold in plan.folds[first:last]))
            n_stacks = -(-(last - first) // size)
            bounds += pairwise(first + (last - first) * stack // n_stacks for stack in range(n_stacks + 1))
    return bounds


@dataclass(frozen=True)
class StackFits:
    fits: Sequence[FoldFit]
    seconds: float


@dataclass(frozen=True, eq=False)
class Stack:
    """Folds that one model fits in one call."""

    name: str
    model: FitsFolds
    problem: Problem
    folds: Sequence[Fold]
    fold_names: Sequence[str]
    advice: str = ""  # to add if a fit fails
    stays_here: bool = False  # it feeds a device, or its model cannot be sent to a worker

    @classmethod
    def of(cls, name: str, model: FitsFolds, problem: Problem, plan: Plan, start: int, stop: int) -> Self:
        fold_names = [plan.fold_name(position) for position in range(start, stop)]
        return cls(name, model, problem, seeded(model, plan.folds[start:stop]), fold_names)

    @property
    def kind(self) -> FitKind:
        return FitKind.from_model(self.name, len(self.folds[0].train), self.stays_here)

    def __call__(self) -> StackFits:
        try:
            with naming_model(self.name):
                return self._fit()
        except InputError:
            raise
        except Exception as error:
            where = self.fold_names[0]
            if len(self.folds) > 1:
                # Fitted one by one, the fold at fault names itself.
                for fold, name in zip(self.folds, self.fold_names, strict=True):
                    replace(self, folds=[fold], fold_names=[name])()
                where = f"the stack that starts at {where}"
            raise failure(self.name, where, error, self.advice) from error

    def _fit(self) -> StackFits:
        started = perf_counter()
        with _own_warnings() as categories:
            fits = self.model.predict_folds(self.problem, self.folds)
        for fit, fold in zip(fits, self.folds, strict=True):
            if fit.probabilities.shape != (len(fold.test), self.problem.n_classes):
                raise ValueError("its predictions do not have one column per class")
            if not np.isfinite(fit.probabilities).all():
                raise ValueError("some of its predictions are not finite")
        if categories:
            fits[0] = replace(fits[0], details={**fits[0].details, "warnings": tuple(sorted(categories))})
        return StackFits(fits, perf_counter() - started)


def fit_stacks(
    stacks: Sequence[Stack], *, n_jobs: int, progress: bool, cheaper: str = ""
) -> Generator[tuple[Stack, StackFits], None, None]:
    """Each stack with its fits, as it finishes. A long run states its time, and the sentence `cheaper`."""
    if not stacks:
        return
    stacks = [stacks[position] for position in running_order([stack.kind for stack in stacks])]
    n_fits = Counter(stack.kind for stack in stacks for _ in stack.folds)
    forecast = Forecast(n_fits, count_workers(n_jobs), cheaper)
    modules = {type(stack.model).__module__ for stack in stacks if not stack.stays_here}
    outcomes = run_tasks(
        stacks,
        n_jobs=n_jobs,
        imports=sorted(module for module in modules if module.startswith("statcmp.")),
        here=[position for position, stack in enumerate(stacks) if stack.stays_here],
    )
    with progress_bar(n_fits.total(), "Fitting", "fit", show=progress) as bar, closing(outcomes):
        # tqdm's own estimate would take all fits to cost the same.
        bar.bar_format = "{l_bar}{bar}| {n_fmt}/{total_fmt} fits [{elapsed}{postfix}]"
        for position, fitted in outcomes:
            stack = stacks[position]
            forecast.add(stack.kind, len(fitted.fits), fitted.seconds)
            if notice := forecast.news():
                bar.tell(notice)
            bar.set_postfix_str(forecast.time_left(), refresh=False)
            bar.update(len(fitted.fits))
            yield stack, fitted


def failure(name: str, where: str, error: Exception, advice: str) -> FitError:
    cause = " ".join(f"{type(error).__name__}: {error}".split())
    message = f"Model {name!r} failed in {where}. {cause}"
    return FitError(f"{message.rstrip('.')}. {advice}" if advice else message)


@contextmanager
def naming_model(name: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"Model {name!r}: {error}") from error.__cause__


@contextmanager
def setting_up(name: str) -> Iterator[None]:
    """A faulty estimator may fail before any fit, as one does that cannot be cloned."""
    try:
        with naming_model(name):
            yield
    except InputError:
        raise
    except Exception as error:
        raise failure(name, "its set-up", error, "") from error


@contextmanager
def _own_warnings() -> Iterator[set[str]]:
    """Collect the kinds of warning that this thread raises about its work, not about a library's future."""
    categories: set[str] = set()
    thread = get_ident()

    def collect(message: object, category: type[Warning], *where: object) -> None:
        if get_ident() == thread and not issubclass(category, DeprecationWarning | FutureWarning):
            categories.add(category.__name__)

    with warnings.catch_warnings(action="always", category=UserWarning):
        warnings.showwarning = collect  # type: ignore[assignment]
        yield categories
