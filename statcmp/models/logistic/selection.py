"""Stepwise selection as in SPSS, with the fits of submodels and the tests for moving between them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from statcmp.data.derived import REDUNDANT, independent_columns
from statcmp.models.logistic.design import DesignMatrix
from statcmp.models.logistic.likelihood import Likelihood
from statcmp.models.logistic.sandwich import rests_on_one_cluster
from statcmp.models.logistic.separation import supremum
from statcmp.models.logistic.significance import ChiSquare, ScoreTests, WaldInference, pseudo_inverse

Removal = Literal["wald", "lr", "conditional"]


@dataclass(frozen=True)
class Submodel:
    """The fit of some terms by maximum likelihood, or under separation the limit of that fit."""

    terms: tuple[int, ...]
    columns: np.ndarray
    beta: np.ndarray  # on every column of the design, with zeros for those left out
    log_likelihood: float
    separated: bool


@dataclass(frozen=True)
class Submodels:
    """The models that a design's terms can form on some rows."""

    design: DesignMatrix
    likelihood: Likelihood
    offered: np.ndarray | None = None  # the only columns that may be used, if not all may

    @cached_property
    def moments(self) -> np.ndarray:
        """The weighted mean cross products of the design's columns."""
        return np.asarray(self.likelihood.gram(self.likelihood.weights / self.likelihood.weights.sum()))

    @cached_property
    def _unimputed_moments(self) -> np.ndarray:
        """The moments without the variation that imputing adds, so that gaps cannot hide aliasing."""
        sums = self.design.identities
        if not sums.any():
            return self.moments
        sums = sums / np.abs(sums).max(axis=0).clip(np.finfo(float).tiny)
        projection = np.eye(len(sums)) - sums @ np.linalg.pinv(sums, rcond=REDUNDANT)
        return projection @ self.moments @ projection

    def columns(self, terms: Sequence[int]) -> np.ndarray:
        """Return the constant and those columns of the terms that are not aliased.

        Of two predictors, that with more columns is kept whole: hospitals, and not their regions.
        """
        columns = self.design.columns_of(terms)
        if self.offered is not None:
            columns = columns[np.isin(columns, self.offered)]
        term_of_column = self.design.term_of_column[columns[1:]]
        is_predictor = term_of_column < len(self.design.coding.columns.names)
        order = np.argsort(-np.bincount(term_of_column)[term_of_column] * is_predictor, kind="stable")
        return np.sort(independent_columns(self._unimputed_moments, np.r_[0, columns[1:][order]]))

    def fit(self, terms: Iterable[int], near: Submodel | None = None) -> Submodel:
        """Fit these terms, starting from the coefficients of a similar model if one is given."""
        terms = tuple(sorted(terms))
        columns = self.columns(terms)
        positions = self.likelihood.positions(columns)
        best = supremum(
            self.likelihood.on(columns), None if near is None or near.separated else near.beta[positions]
        )
        beta = np.zeros(self.likelihood.size)
        beta[positions] = best.point.beta
        return Submodel(terms, columns, beta, best.value, best.direction is not None)

    def score_tests(self, model: Submodel) -> ScoreTests:
        fitted = self.likelihood.positions(model.columns)
        return ScoreTests(self.likelihood, self.likelihood(model.beta), fitted)

    def added(self, model: Submodel, terms: Sequence[int]) -> np.ndarray:
        """Return the positions of the coefficients that these terms would add to the model."""
        offered = np.concatenate([model.columns, self.design.columns_of(terms)[1:]])
        return self.likelihood.positions(
            independent_columns(self._unimputed_moments, offered)[len(model.columns) :]
        )

    def entry_tests(self, model: Submodel) -> dict[int, ChiSquare]:
        """Return the score test of each term that could add something to the model."""
        if model.log_likelihood == 0:
            return {}
        test = self.score_tests(model)
        outside = (term for term in range(len(self.design.formula.terms)) if term not in model.terms)
        return {term: test(block) for term in outside if len(block := self.added(model, [term]))}

    def removal_tests(self, model: Submodel, terms: Sequence[int], removal: Removal) -> dict[int, ChiSquare]:
        """Return the test for leaving out each of these terms.

        The Wald and conditional statistics need finite estimates, so under separation the model is refitted.
        """
        if (
            removal == "lr"
            or model.separated
            or (removal == "conditional" and not self.likelihood.is_independent)
        ):
            return {
                term: self.nested_test(self.fit(set(model.terms) - {term}, model), model) for term in terms
            }
        likelihood = self.likelihood.on(model.columns)
        beta = model.beta[self.likelihood.positions(model.columns)]
        uncertainty = WaldInference(likelihood, beta, pseudo_inverse(likelihood.information(beta)))
        tests, untestable = {}, rests_on_one_cluster(likelihood)
        for term in terms:
            block = likelihood.positions(np.flatnonzero(self.design.term_of_column[model.columns] == term))
            if not len(block):
                tests[term] = ChiSquare.from_statistic(0, 0)
            elif untestable[block].any():
                tests[term] = ChiSquare(np.nan, len(block), np.nan)
            elif removal == "wald":
                tests[term] = uncertainty.wald_test(block)
            else:
                cov = uncertainty.covariance
                conditional = beta - cov[:, block] @ pseudo_inverse(cov[np.ix_(block, block)]) @ beta[block]
                fall = model.log_likelihood - likelihood.value_and_residuals(conditional)[0]
                tests[term] = ChiSquare.from_statistic(2 * fall, len(block))
        return tests

    def nested_test(self, smaller: Submodel, larger: Submodel) -> ChiSquare:
        """Test nested models by the likelihood ratio over the design effect, or with clusters by scores."""
        block = self.added(smaller, [term for term in larger.terms if term not in smaller.terms])
        ratio = 2 * (larger.log_likelihood - smaller.log_likelihood)
        if self.likelihood.is_independent or smaller.log_likelihood == 0 or not len(block):
            return ChiSquare.from_statistic(ratio, len(block))
        scores = self.score_tests(smaller)
        if self.likelihood.clusters is None:
            return ChiSquare.from_statistic(ratio / scores.design_effect(block), len(block))
        return scores(block)


@dataclass(frozen=True)
class Step:
    """A model on the path of stepwise selection, and the move that led to it."""

    action: Literal["start", "entered", "removed"]
    term: int | None
    test: ChiSquare | None
    model: Submodel


@dataclass(frozen=True)
class Stepwise:
    """The rule of stepwise selection.

    It removes the weakest term while its p-value is above `p_remove`, and else enters the strongest if its
    score test is below `p_enter`. It stops when nothing qualifies or a model would recur.
    """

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
        weakest = min(tests, key=lambda term: tests[term].sort_key, default=None)
        if weakest is None or tests[weakest].pvalue <= self.p_remove:
            return None
        return Step("removed", weakest, tests[weakest], submodels.fit(set(model.terms) - {weakest}, model))

    def _enter(self, submodels: Submodels, model: Submodel) -> Step | None:
        tests = submodels.entry_tests(model)
        strongest = max(tests, key=lambda term: tests[term].sort_key, default=None)
        if strongest is None or not tests[strongest].pvalue < self.p_enter:
            return None
        return Step("entered", strongest, tests[strongest], submodels.fit({*model.terms, strongest}, model))
