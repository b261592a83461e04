"""Fitting models to the folds of a plan. A stack is a run of folds that one model fits in one call."""

import warnings
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import partial
from itertools import pairwise
from threading import get_ident
from time import perf_counter
from typing import Any

import numpy as np

from statcmp.errors import FitError, StatcmpError
from statcmp.evaluation.engine.cache import ARRAYS, FitCache, folds_digest
from statcmp.evaluation.engine.predictions import Plan
from statcmp.evaluation.engine.progress import FitKind, Forecast, progress_bar, running_order
from statcmp.evaluation.engine.specification import ModelSpec, naming_failures, setting_up
from statcmp.evaluation.engine.user_code import make_portable
from statcmp.evaluation.engine.workers import count_workers, run_here, run_tasks, start_workers
from statcmp.models.folds import FitsFolds, Fold, FoldFit, LabelledFoldFit, Output, Problem, seeded

Bounds = tuple[int, int]  # a stack's start and stop among the plan's folds
TimedFits = tuple[list[FoldFit], float]  # a stack's fits, and the seconds that they took

USUAL_STACKS = 4  # a guess for each model, since only a model that has been built can tell
REFIT_TOLERANCE = 1e-9  # an estimator's own threads may add in another order


class ModelFits:
    """One model's fits to the folds of a plan. It starts with what the cache holds; see `fit_missing`.

    If it `may_fail`, a failed fit raises nothing, and its message is kept as `failure`.
    """

    def __init__(
        self, spec: ModelSpec, plan: Plan, cache: str | None = None, *, may_fail: bool = False
    ) -> None:
        self.spec, self.plan, self.may_fail, self.failure = spec, plan, may_fail, ""
        self.cache = FitCache(cache, key) if cache is not None and (key := spec.cache_key()) else None
        self.is_uncacheable = cache is not None and self.cache is None
        self.stacks: dict[Bounds, TimedFits] = {}
        self.bounds: Sequence[Bounds] = self.remember(f"{plan.n_main}-{self._digest()}", self._cut_stacks)
        for bounds in self.bounds:
            if self.cache and (stored := self.cache.read_fits(self._folds(bounds))):
                self.stacks[bounds] = stored
        self.n_reused = sum(stop - start for start, stop in self.stacks)
        self._was_stale = False

    @property
    def missing(self) -> list[Bounds]:
        return [bounds for bounds in self.bounds if bounds not in self.stacks]

    @property
    def by_fold(self) -> list[FoldFit]:
        """The fit in each fold, in the plan's order."""
        return _common_output([fit for bounds in self.bounds for fit in self.stacks[bounds][0]])

    @property
    def seconds(self) -> float:
        return sum(seconds for _, seconds in self.stacks.values())

    def remember(self, name: str, compute: Callable[[], Any]) -> Any:
        """Return plain values from the cache, or compute and keep them. That spares building the model."""
        if self.cache and (stored := self.cache.read(name)):
            return stored[0]
        value = compute()
        if self.cache:
            self.cache.write(name, value)
        return value

    def discard_if_stale(self) -> None:
        """Refit one cached fold of a user's model, and drop all its cached fits if it now predicts otherwise.

        The digest misses what no pickle holds, such as a patched library or a module imported in a function.
        """
        if not (self.cache and self.stacks) or self.spec.is_builtin:
            return
        (start, _), ([cached, *_], _) = next(iter(self.stacks.items()))
        refitted = run_here(self._task(self._function(), (start, start + 1)))
        if isinstance(refitted, str) or not _predict_alike(cached, refitted[0][0]):
            self.cache.clear()
            self.stacks, self.n_reused, self._was_stale = {}, 0, True

    def tasks(self, n_jobs: int) -> Iterator[tuple[Bounds, FitKind, Callable[[], TimedFits | str]]]:
        """Yield each missing stack, with its kind and the call that fits it."""
        if not self.missing:
            return
        function = self._function()
        # A change that the digest missed would not reach the workers either.
        may_leave = n_jobs != 1 and not (self._was_stale or self.spec.uses_device)
        portable = make_portable(function) if may_leave else None
        for bounds in self.missing:
            n_train = len(self.plan.folds[bounds[0]].train)
            kind = FitKind.from_model(self.spec.name, n_train, stays_here=portable is None)
            yield bounds, kind, self._task(portable or function, bounds)

    def keep(self, bounds: Bounds, fitted: TimedFits) -> None:
        self.stacks[bounds] = fitted
        if self.cache:
            self.cache.write_fits(self._folds(bounds), *fitted)

    def _cut_stacks(self) -> list[Bounds]:
        """Cut the folds by the model and the plan alone, so that workers cannot change a result."""
        fitter, folds, n_main = self.spec.fitter, self.plan.folds, self.plan.n_main
        bounds: list[Bounds] = []
        for start, stop in ((0, n_main), (n_main, len(folds))):
            if n_folds := stop - start:
                with setting_up(self.spec.name):
                    size = fitter.stack_size(self.spec.problem, max(len(f.train) for f in folds[start:stop]))
                n_stacks = -(-n_folds // size)
                bounds += pairwise(start + n_folds * stack // n_stacks for stack in range(n_stacks + 1))
        return bounds

    def _digest(self) -> str:
        return folds_digest(self.plan.folds) if self.cache else ""

    def _folds(self, bounds: Bounds) -> Sequence[Fold]:
        return self.plan.folds[slice(*bounds)]

    def _function(self) -> Callable[..., TimedFits]:
        return partial(fit_stack, self.spec.name, self.spec.advice, self.spec.fitter)

    def _task(self, function: Callable[..., TimedFits], bounds: Bounds) -> Callable[[], TimedFits | str]:
        fold_names = [self.plan.fold_name(position) for position in range(*bounds)]
        task = partial(function, self.spec.problem, self._folds(bounds), fold_names)
        return partial(_fits_or_failure, task) if self.may_fail else task


def _fits_or_failure(task: Callable[[], TimedFits]) -> TimedFits | str:
    try:
        return task()
    except StatcmpError as error:
        return str(error)


def start_net_workers(specs: Sequence[ModelSpec], n_folds: int, n_jobs: int) -> None:
    """Let the workers import torch while this process does, if some model is a named net."""
    modules = {spec.torch_module for spec in specs if spec.device == "cpu"}
    if imports := sorted(filter(None, modules)):
        start_workers(n_jobs, imports, len(specs) * min(n_folds, USUAL_STACKS))


def fit_specs(
    specs: Sequence[ModelSpec], plan: Plan, *, cache: str | None, n_jobs: int, progress: bool, hint: str = ""
) -> dict[str, ModelFits]:
    """Fit each model to every fold of one plan, and return the fits by the models' names."""
    if cache is None:  # or it may leave the workers nothing to do
        start_net_workers(specs, len(plan.folds), n_jobs)
    fits = {spec.name: ModelFits(spec, plan, cache) for spec in specs}
    fit_missing(list(fits.values()), n_jobs=n_jobs, progress=progress, hint=hint)
    return fits


def fit_models(
    models: Mapping[str, FitsFolds], problem: Problem, plan: Plan, *, n_jobs: int = -1, progress: bool = True
) -> dict[str, list[FoldFit]]:
    """Return the fit of each ready-built model in each fold. A failed fit raises, naming model and fold."""
    specs = [ModelSpec.from_fitter(name, model, problem) for name, model in models.items()]
    fits = fit_specs(specs, plan, cache=None, n_jobs=n_jobs, progress=progress)
    return {name: own.by_fold for name, own in fits.items()}


def fit_missing(models: Sequence[ModelFits], *, n_jobs: int, progress: bool, hint: str = "") -> None:
    """Fit all missing stacks on one pool of workers. The models need share neither a table nor a plan.

    Each stack is kept as soon as it is fitted, so that a failure or a kill loses little. A long run states
    its time, and then the `hint` on how to shorten it.
    """
    for model in models:
        model.discard_if_stale()
    work = [(model, *task) for model in models for task in model.tasks(n_jobs)]
    if not work:
        return
    ordered = (work[position] for position in running_order([kind for _, _, kind, _ in work]))
    owners, bounds, kinds, tasks = zip(*ordered, strict=True)
    n_fits = Counter(kind for kind, own in zip(kinds, bounds, strict=True) for _ in range(*own))
    forecast = Forecast(n_fits, count_workers(n_jobs), hint)
    modules = {type(model.spec.fitter).__module__ for model, _, kind, _ in work if not kind.stays_here}
    imports = sorted(module for module in modules if module.startswith("statcmp."))
    here = [position for position, kind in enumerate(kinds) if kind.stays_here]
    finished = run_tasks(tasks, n_jobs=n_jobs, imports=imports, here=here)
    with progress_bar(n_fits.total(), "Fitting", "fit", show=progress) as bar, closing(finished):
        # tqdm's own estimate would take all fits to cost the same.
        bar.bar_format = "{l_bar}{bar}| {n_fmt}/{total_fmt} fits [{elapsed}{postfix}]"
        for position, fitted in finished:
            owner, n_done = owners[position], len(range(*bounds[position]))
            # None means that the user's code failed in a worker.
            fitted = fitted or owner.failure or run_here(tasks[position])
            if isinstance(fitted, str):
                owner.failure = owner.failure or fitted
            else:
                owner.keep(bounds[position], fitted)
            forecast.add(kinds[position], n_done, 0 if isinstance(fitted, str) else fitted[1])
            if notice := forecast.news():
                bar.tell(notice)
            bar.set_postfix_str(forecast.time_left(), refresh=False)
            bar.update(n_done)


def fit_stack(
    name: str, advice: str, model: FitsFolds, problem: Problem, folds: Sequence[Fold], fold_names: list[str]
) -> TimedFits:
    """Fit one stack and check its predictions. A failure names the model and the fold, and gives `advice`."""
    where = fold_names[0] if len(folds) == 1 else f"the stack that starts at {fold_names[0]}"
    started = perf_counter()
    try:
        with naming_failures(name, where, advice):
            return _predict_folds(model, problem, seeded(model, folds)), perf_counter() - started
    except FitError:
        if len(folds) > 1:  # fitted one by one, the fold at fault names itself
            for fold, fold_name in zip(folds, fold_names, strict=True):
                fit_stack(name, advice, model, problem, [fold], [fold_name])
        raise


def _predict_folds(model: FitsFolds, problem: Problem, folds: Sequence[Fold]) -> list[FoldFit]:
    with _collect_warnings() as categories:
        fits = model.predict_folds(problem, folds)
    for fit, fold in zip(fits, folds, strict=True):
        if fit.probabilities.shape != (len(fold.test), problem.n_classes):
            raise ValueError("its predictions do not have one column per class")
        if not np.isfinite(fit.probabilities).all():
            raise ValueError("some of its predictions are not finite")
    if categories:
        fits[0] = replace(fits[0], details={**fits[0].details, "warnings": tuple(sorted(categories))})
    return fits


@contextmanager
def _collect_warnings() -> Iterator[set[str]]:
    """Collect the kinds of warning that this thread raises about its work, not about a library's future."""
    categories: set[str] = set()
    thread = get_ident()

    def collect(message: object, category: type[Warning], *where: object) -> None:
        if get_ident() == thread and not issubclass(category, DeprecationWarning | FutureWarning):
            categories.add(category.__name__)

    with warnings.catch_warnings(action="always", category=UserWarning):
        warnings.showwarning = collect  # type: ignore[assignment]
        yield categories


def _predict_alike(a: FoldFit, b: FoldFit) -> bool:
    pairs = ((getattr(a, name, None), getattr(b, name, None)) for name in ARRAYS)
    return all(
        x is y if x is None or y is None else np.allclose(x, y, REFIT_TOLERANCE, REFIT_TOLERANCE)
        for x, y in pairs
    )


def _common_output(fits: list[FoldFit]) -> list[FoldFit]:
    """Reduce fits to the output that all can give, as a search may choose another estimator in each fold."""
    labelled = [fit for fit in fits if isinstance(fit, LabelledFoldFit)]
    if len({(fit.output, fit.decisions is None) for fit in labelled}) < 2:
        return fits
    outputs = {fit.output for fit in labelled}
    if "labels" in outputs:
        one_hot = np.eye(fits[0].probabilities.shape[1])
        return [
            replace(f, probabilities=one_hot[f.labels], output="labels", decisions=None) for f in labelled
        ]
    output: Output = "scores" if "scores" in outputs else "probabilities"
    return [replace(fit, output=output, decisions=None) for fit in labelled]
