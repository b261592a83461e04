"""SPSS's forward and backward stepwise selection."""

from dataclasses import dataclass
from typing import Literal

from statcmp.models.logistic.significance import ChiSquare
from statcmp.models.logistic.submodels import Removal, Submodel, Submodels


@dataclass(frozen=True)
class Step:
    """A model on the path, and the move that led to it."""

    action: Literal["start", "entered", "removed"]
    term: int | None
    test: ChiSquare | None
    model: Submodel


@dataclass(frozen=True)
class Stepwise:
    """Remove the weakest term while its p-value is above `p_remove`; else enter the strongest by its
    score test if that is below `p_enter`. Stop when nothing qualifies or a model would recur."""

    direction: Literal["forward", "backward"]
    removal: Removal
    p_enter: float
    p_remove: float
    keep: tuple[int, ...] = ()

    def path(self, submodels: Submodels) -> list[Step]:
        start = self.keep if self.direction == "forward" else range(len(submodels.design.formula.terms))
        steps = [Step("start", None, None, submodels.fit(start))]
        while step := self._remove(submodels, steps[-1].model) or self._enter(submodels, steps[-1].model):
            if any(step.model.terms == earlier.model.terms for earlier in steps):
                break
            steps.append(step)
        return steps

    def _remove(self, submodels: Submodels, model: Submodel) -> Step | None:
        removable = [term for term in model.terms if term not in self.keep]
        tests = submodels.removal_tests(model, removable, self.removal)
        weakest = min(tests, key=lambda term: tests[term].strength, default=None)
        if weakest is None or tests[weakest].pvalue <= self.p_remove:
            return None
        return Step("removed", weakest, tests[weakest], submodels.fit(set(model.terms) - {weakest}, model))

    def _enter(self, submodels: Submodels, model: Submodel) -> Step | None:
        tests = submodels.entry_tests(model)
        strongest = max(tests, key=lambda term: tests[term].strength, default=None)
        if strongest is None or not tests[strongest].pvalue < self.p_enter:
            return None
        return Step("entered", strongest, tests[strongest], submodels.fit({*model.terms, strongest}, model))
