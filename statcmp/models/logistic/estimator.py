"""The scikit-learn estimator."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from numbers import Real
from typing import Any, Literal, Self, get_args

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from statcmp.errors import InputError, require, require_choice
from statcmp.models.base import TableClassifier, TableLike
from statcmp.models.folds import Fold, FoldFit, Problem
from statcmp.models.logistic.design import Design, Formula
from statcmp.models.logistic.likelihood import Likelihood
from statcmp.models.logistic.selection import Step, Stepwise
from statcmp.models.logistic.significance import covariance, rests_on_one_cluster
from statcmp.models.logistic.solution import MOST_COEFFICIENTS, Solution, is_too_wide, solve
from statcmp.models.logistic.submodels import Removal, Submodels

Selection = Literal["enter", "forward", "backward"]
Reference = Literal["first", "last"]

CELLS_PER_STACK = 2_000_000
REMOVAL_TESTS = {"wald": "Wald", "lr": "likelihood-ratio", "conditional": "conditional likelihood-ratio"}


@dataclass(frozen=True)
class Estimation:
    """A solution with the rows and the selection path behind it."""

    solution: Solution
    submodels: Submodels
    steps: Sequence[Step]
    model_based: np.ndarray = field(default_factory=lambda: np.empty((0, 0)))  # not found in a fold

    @cached_property
    def likelihood(self) -> Likelihood:
        """That of the solution's columns."""
        return self.submodels.likelihood.on(self.solution.columns)

    @cached_property
    def covariance(self) -> np.ndarray:
        """On the standardised scale, and cluster-robust if there are clusters."""
        return covariance(self.likelihood, self.solution.beta, self.model_based)

    @cached_property
    def own_covariance(self) -> np.ndarray:
        """In the data's own units, and NaN for a coefficient that rests on one cluster."""
        own = self.solution.in_own_units(self.solution.in_own_units(self.covariance).T)
        own[self.untestable] = own[:, self.untestable] = np.nan
        return own

    @cached_property
    def untestable(self) -> np.ndarray:
        """Marks the coefficients that rest on one cluster. Separated fits do not use the sandwich."""
        if self.solution.separated or self.solution.too_wide:
            return np.zeros(len(self.solution.beta), dtype=bool)
        return rests_on_one_cluster(self.likelihood)

    def block(self, term: int) -> np.ndarray:
        """The positions of a term's coefficients in the solution."""
        owners = self.solution.design.owners[self.solution.columns]
        return self.likelihood.positions(np.flatnonzero(owners == term))


class IRLSLogisticRegression(TableClassifier):
    """Logistic regression by iteratively reweighted least squares; multinomial for more than two classes.

    statcmp's own Newton–Raphson, β ← β + (XᵀWX)⁻¹Xᵀ(y − π), runs from zero and watches for separation.
    In `fit`, statsmodels' GLM (or MNLogit) then supplies the last step and the information XᵀWX; the folds
    of a comparison go without.

    Aliased columns are dropped. Separated classes get Firth's (1993) fit, or with more than two classes
    a ridge (a standard normal prior on the standardised slopes). So does a design with more columns than
    cases or over 1,500 coefficients. Missing values become the training mean or most frequent level.

    Parameters
    ----------
    selection : {"enter", "forward", "backward"}
        All terms, or SPSS's stepwise selection. Terms enter by the score test.
    removal : {"conditional", "lr", "wald"}
        The test by which stepwise selection removes a term.
    p_enter, p_remove : float
        A term enters below the first p-value and leaves above the second.
    keep : sequence of str
        Terms that selection may not remove.
    interactions : sequence of str
        Products of predictors, such as ``"age*sex"``.
    reference : {"first", "last"}
        The level of each categorical predictor that the others are compared with.
    reference_levels : mapping, optional
        The reference levels of particular predictors.
    firth : bool
        Use Firth's fit even without separation (two classes).

    Attributes
    ----------
    params_ : Series
        Log odds of the second class in the data's own units, "const" first. With more classes the index
        is (class, column), each class against the first.
    cov_params_ : DataFrame or None
        Their covariance; None with over 1,500 coefficients. With `groups` it is cluster-robust, and NaN
        for a coefficient that rests on one group.
    method_ : {"maximum_likelihood", "firth", "ridge"}
    separated_, aliased_, selected_ : tuple of str
        The terms that separate the classes, the columns dropped, and the terms in the model.

    Examples
    --------
    >>> X = pd.DataFrame({"exposed": [0] * 20 + [1] * 20})
    >>> y = [1] * 5 + [0] * 15 + [1] * 15 + [0] * 5
    >>> IRLSLogisticRegression().fit(X, y).params_.round(4).to_dict()
    {'const': -1.0986, 'exposed': 2.1972}
    """

    def __init__(
        self,
        *,
        selection: Selection = "enter",
        removal: Removal = "conditional",
        p_enter: float = 0.05,
        p_remove: float = 0.10,
        keep: Sequence[str] = (),
        interactions: Sequence[str] = (),
        reference: Reference = "first",
        reference_levels: Mapping[str, object] | None = None,
        firth: bool = False,
    ) -> None:
        self.selection = selection
        self.removal = removal
        self.p_enter = p_enter
        self.p_remove = p_remove
        self.keep = keep
        self.interactions = interactions
        self.reference = reference
        self.reference_levels = reference_levels
        self.firth = firth

    def fit(
        self, X: TableLike, y: Any, sample_weight: ArrayLike | None = None, groups: ArrayLike | None = None
    ) -> Self:
        """Fit to rows that each stand for `sample_weight` cases, and are dependent within `groups`."""
        self.fit_in_detail(X, y, sample_weight, groups)
        return self

    def fit_in_detail(
        self, X: TableLike, y: Any, sample_weight: ArrayLike | None = None, groups: ArrayLike | None = None
    ) -> Estimation:
        """Fit, and return what further tests need. The estimator itself keeps no rows."""
        problem = self._learn_problem(X, y, groups)
        weights = _frequencies(sample_weight, problem.y, self.classes_)
        if not weights.all():
            problem, weights = problem.of_rows(np.flatnonzero(weights)), weights[weights > 0]
        estimation = self._estimate(problem, weights)
        solution, self.cov_params_ = estimation.solution, None
        index = pd.Index([solution.design.names[column] for column in solution.columns])
        if problem.n_classes > 2:
            index = pd.MultiIndex.from_product([self.classes_[1:], index])
        if len(index) <= MOST_COEFFICIENTS:
            solution, model_based = solution.finished(estimation.likelihood)
            estimation = replace(estimation, solution=solution, model_based=model_based)
            self.cov_params_ = pd.DataFrame(estimation.own_covariance, index=index, columns=index)
        self.params_ = pd.Series(solution.in_own_units(solution.beta), index=index)
        self.solution_, self.method_ = solution, solution.method
        self.separated_, self.aliased_ = solution.separated, solution.aliased
        self.selected_ = solution.term_names
        return estimation

    def predict_proba(self, X: TableLike) -> np.ndarray:
        """Rows by classes, in the order of `classes_`."""
        values = self._encode(X)
        return self.solution_.probabilities(values)

    def _estimate(self, problem: Problem, weights: np.ndarray) -> Estimation:
        """Select and fit on encoded rows with positive weights. Leaves self as is."""
        self._check_settings(problem.n_classes)
        formula = Formula.of(problem.columns, self.interactions, self.reference, self.reference_levels)
        keep = tuple({formula.find(name) for name in self.keep})
        submodels = Submodels(*Design.learn(formula, problem, weights))
        if self.selection == "enter":
            return Estimation(solve(submodels, range(len(formula.terms)), firth=self.firth), submodels, ())
        likelihood = submodels.likelihood
        if likelihood.size > MOST_COEFFICIENTS or (
            self.selection == "backward" and is_too_wide(likelihood, likelihood.width)
        ):
            raise InputError(
                f"{likelihood.size:,} coefficients are too many for {self.selection} selection on "
                f"{weights.sum():,.0f} cases. Name fewer predictors."
            )
        steps = Stepwise(self.selection, self.removal, self.p_enter, self.p_remove, keep).path(submodels)
        return Estimation(solve(submodels, steps[-1].model.terms, firth=self.firth), submodels, steps)

    def stack_size(self, problem: Problem, n_train: int) -> int:
        # Folds are fitted in turn, so a stack only spreads the cost of sending the rows to a worker.
        return int(np.clip(CELLS_PER_STACK // (n_train * problem.values.shape[1]), 1, 50))

    def predict_folds(
        self, problem: Problem, folds: Sequence[Fold], weights: np.ndarray | None = None
    ) -> list[FoldFit]:
        weights = np.ones(len(problem.y)) if weights is None else weights
        return [self._predict_fold(problem, fold, weights) for fold in folds]

    def describe_terms(self) -> str:
        """The model and its selection, without the method of fitting."""
        phrase = "logistic regression"
        if self.interactions:
            phrase += f" with the interactions {', '.join(self.interactions)}"
        if self.selection != "enter":
            kept = f"; always keeping {', '.join(self.keep)}" if self.keep else ""
            phrase += (
                f" after {self.selection} stepwise selection (entry at score p < {self.p_enter:g}, "
                f"removal at {REMOVAL_TESTS[self.removal]} p > {self.p_remove:g}{kept})"
            )
        return phrase

    def describe(self) -> str:
        phrase = self.describe_terms()
        if self.firth:
            return f"{phrase}, fitted by Firth's penalised likelihood"
        return (
            f"{phrase}, fitted by maximum likelihood (under separation by Firth's method, or for more than "
            "two classes or too many columns with a standard normal ridge on the standardised slopes)"
        )

    def _predict_fold(self, problem: Problem, fold: Fold, weights: np.ndarray) -> FoldFit:
        solution = self._estimate(problem.of_rows(fold.train), weights[fold.train]).solution
        details: dict[str, int | tuple[str, ...]] = {}
        if solution.separated:
            details["separated"] = solution.separated
        if aliased := solution.aliased:
            details["aliased"] = aliased
        if self.selection != "enter":
            details["selected"] = solution.term_names
        if solution.too_wide:
            details["ridge_coefficients"] = len(solution.beta)
        return FoldFit(solution.probabilities(problem.values[fold.test]), details)

    def _check_settings(self, n_classes: int) -> None:
        for name, choices in (("selection", Selection), ("removal", Removal), ("reference", Reference)):
            require_choice(name, getattr(self, name), get_args(choices))
        for name in ("keep", "interactions"):
            terms = getattr(self, name)
            is_list = np.iterable(terms) and not isinstance(terms, str)
            require(is_list and all(isinstance(term, str) for term in terms), name, terms, "a list of names")
        for name in ("p_enter", "p_remove"):
            level = getattr(self, name)
            require(isinstance(level, Real) and 0 < float(level) < 1, name, level, "between 0 and 1")
        require(self.p_enter <= self.p_remove, "p_enter", self.p_enter, f"at most p_remove ({self.p_remove})")
        levels = self.reference_levels
        require(isinstance(levels, Mapping | None), "reference_levels", levels, "a dict of column to level")
        require(self.firth in (True, False), "firth", self.firth, "True or False")
        if self.firth and n_classes > 2:
            raise InputError(f"Firth's fit needs two classes, not {n_classes}. Leave firth off.")


def _frequencies(sample_weight: ArrayLike | None, y: np.ndarray, classes: np.ndarray) -> np.ndarray:
    if sample_weight is None:
        return np.ones(len(y))
    weights = np.asarray(sample_weight, dtype=float)
    if weights.shape != y.shape or not (np.isfinite(weights) & (weights >= 0)).all():
        raise InputError(f"sample_weight must hold {len(y):,} numbers, none negative or missing.")
    if not (totals := np.bincount(y, weights)).all():
        raise InputError(f"Every weight of class {str(classes[totals.argmin()])!r} is zero. Leave it out.")
    return weights
