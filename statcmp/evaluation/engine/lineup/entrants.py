"""A model on its data: which of its stacks are still to be fitted, and the fits of all of them."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import asdict, dataclass, replace
from functools import cached_property

import numpy as np

from statcmp.errors import quoted
from statcmp.evaluation.engine.cache.fingerprint import Fingerprint, digest_of_folds
from statcmp.evaluation.engine.cache.libraries import environment
from statcmp.evaluation.engine.cache.portable import portable
from statcmp.evaluation.engine.cache.store import FitCache
from statcmp.evaluation.engine.fitting import Stack, StackFits, fit_stacks, setting_up, stack_bounds
from statcmp.evaluation.engine.lineup.accounts import Account
from statcmp.evaluation.engine.lineup.entries import Context, Entry
from statcmp.evaluation.engine.lineup.raw_inputs import RawColumns
from statcmp.evaluation.engine.lineup.tuning import MetricCriterion
from statcmp.evaluation.engine.predictions import Plan
from statcmp.models.folds import FitsFolds, FoldFit, LabelledFoldFit, Output, Problem

Bounds = tuple[int, int]


@dataclass(frozen=True, eq=False)
class Entrant:
    name: str
    entry: Entry
    predictors: tuple[str, ...]
    uncodable: tuple[str, ...]  # those of them that only raw inputs can hold, such as text and dates
    raw: RawColumns | None
    problem: Problem
    context: Context

    @cached_property
    def model(self) -> FitsFolds:
        with setting_up(self.name):
            return self.entry.assemble(self.context)

    @cached_property
    def fingerprint(self) -> Fingerprint:
        asked, context = self.entry.model, self.context
        if not asked.is_named:
            return Fingerprint.of(self.model)
        # These say what would be built, without the imports that building takes.
        criterion = asked.grids and MetricCriterion.of(context.metric, context.threshold, {"probabilities"})
        settings = (asked.model, asked.settings, asked.grids, self.entry.inputs)
        device = self.entry.device if self.entry.is_named_net else None
        return Fingerprint.of(settings, criterion, context.dtype, device, context.outcome)

    @property
    def advice(self) -> str:
        """For a fit that fails, since the cause is often that the estimator expected other inputs."""
        if self.uncodable:
            return f"Its columns include {quoted(self.uncodable)}; if it cannot take those, `exclude` them."
        if self.entry.inputs == "raw":
            return f"It got these columns as you gave them: {quoted(self.predictors)}."
        if self.entry.model.is_named or self.entry.inputs == "typed":
            return ""
        return 'It got an array of coded columns; for your own columns, use Model(..., inputs="raw").'


class Record:
    """The stacks of one entrant, from the cache or as they are fitted."""

    def __init__(self, entrant: Entrant, plan: Plan, cache: FitCache | None) -> None:
        self.entrant, self.plan = entrant, plan
        self._key = None
        if cache and (digest := entrant.fingerprint.digest):
            self._key = Fingerprint.of(environment(), digest, entrant.predictors, entrant.problem).digest
        self.cache = cache if self._key else None
        self.account, self.bounds = self._outline()
        self.done: dict[Bounds, StackFits] = {}
        for bounds in self.bounds:
            if self.cache and (stored := self.cache.read_fits(self._stack_key(bounds))):
                self.done[bounds] = stored
        self.n_reused = sum(len(stack.fits) for stack in self.done.values())

    def _outline(self) -> tuple[Account, Sequence[Bounds]]:
        entrant, plan = self.entrant, self.plan
        key = ""
        if self.cache:
            key = str(Fingerprint.of(self._key, plan.n_main, [len(fold.train) for fold in plan.folds]).digest)
            if stored := self.cache.read(key):
                return Account(**stored[0]["account"]), stored[0]["bounds"]
        model = entrant.model
        with setting_up(entrant.name):
            account = Account.of(entrant.entry, model, entrant.predictors, entrant.context)
            bounds = stack_bounds(model, entrant.problem, plan)
        if self.cache:
            self.cache.write(key, {"account": asdict(account), "bounds": bounds})
        return account, bounds

    def _stack_key(self, bounds: Bounds) -> str:
        return digest_of_folds(str(self._key), self.plan.folds[slice(*bounds)])

    @property
    def missing(self) -> list[Bounds]:
        return [bounds for bounds in self.bounds if bounds not in self.done]

    def stack(self, bounds: Bounds) -> Stack:
        entrant = self.entrant
        stack = Stack.of(entrant.name, entrant.model, entrant.problem, self.plan, *bounds)
        return replace(stack, advice=entrant.advice)

    def keep(self, bounds: Bounds, stack: StackFits) -> None:
        self.done[bounds] = stack
        if self.cache:
            self.cache.write_fits(self._stack_key(bounds), stack)

    @property
    def fits(self) -> list[FoldFit]:
        return _of_one_kind([fit for bounds in self.bounds for fit in self.done[bounds].fits])

    @property
    def seconds(self) -> float:
        return sum(stack.seconds for stack in self.done.values())


def fit_missing(records: Sequence[Record], *, n_jobs: int, progress: bool, cheaper: str = "") -> None:
    """Each stack is kept as soon as it is fitted, so that a failure or a kill loses little."""
    places: dict[Stack, tuple[Record, Bounds]] = {}
    for record in records:
        if not record.missing:
            continue
        entrant = record.entrant
        may_leave = n_jobs != 1 and not entrant.entry.uses_device
        sent = portable(entrant.model, entrant.fingerprint) if may_leave else None
        for bounds in record.missing:
            stack = record.stack(bounds)
            stack = replace(stack, stays_here=True) if sent is None else replace(stack, model=sent)
            places[stack] = record, bounds
    with closing(fit_stacks(list(places), n_jobs=n_jobs, progress=progress, cheaper=cheaper)) as finished:
        for stack, fitted in finished:
            record, bounds = places[stack]
            record.keep(bounds, fitted)


def _of_one_kind(fits: list[FoldFit]) -> list[FoldFit]:
    """A search may choose an estimator with probabilities in one fold, and one without in the next."""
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
