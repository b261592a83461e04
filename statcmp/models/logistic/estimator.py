"""The scikit-learn estimator."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Real
from typing import TYPE_CHECKING, Any, Literal, Self, get_args

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from statcmp.data.coding import Columns
from statcmp.data.imputation.rule import Rule
from statcmp.errors import InputError, require, require_choice
from statcmp.models.base import TableClassifier, TableLike, is_count, seed_of
from statcmp.models.folds import Fold, FoldFit, Problem
from statcmp.models.logistic.estimation import Estimation, mean_solution, rubins_rules
from statcmp.models.logistic.formula import Formula, Knots
from statcmp.models.logistic.procedure import EncodedSample, estimate, estimate_imputed, predict_fold
from statcmp.models.logistic.resamples import fit_resamples
from statcmp.models.logistic.selection import Removal
from statcmp.models.logistic.solution import MAX_COEFFICIENTS, Solution
from statcmp.models.logistic.summary import odds_ratios, own_summary
from statcmp.models.penalised.splines import OUTER_KNOT_SHARES
from statcmp.printout import Printout

if TYPE_CHECKING:
    pass

Selection = Literal["enter", "forward", "backward"]
Reference = Literal["first", "last"]
REMOVAL_TESTS = {"wald": "Wald", "lr": "likelihood-ratio", "conditional": "conditional likelihood-ratio"}
CELLS_PER_STACK = 2_000_000


def check_settings(model: "IRLSLogisticRegression", n_classes: int) -> None:
    for name, choices in (("selection", Selection), ("removal", Removal), ("reference", Reference)):
        require_choice(name, getattr(model, name), get_args(choices))
    for name in ("keep", "interactions", "splines"):
        terms = getattr(model, name)
        is_list = np.iterable(terms) and not isinstance(terms, str)
        require(is_list and all(isinstance(term, str) for term in terms), name, terms, "a list of names")
    for name in ("p_enter", "p_remove"):
        level = getattr(model, name)
        require(isinstance(level, Real) and 0 < float(level) < 1, name, level, "between 0 and 1")
    require(model.p_enter <= model.p_remove, "p_enter", model.p_enter, f"at most p_remove ({model.p_remove})")
    levels = model.reference_levels
    require(isinstance(levels, Mapping | None), "reference_levels", levels, "a dict of column to level")
    require(model.firth in (True, False), "firth", model.firth, "True or False")
    require(
        is_count(model.n_knots) and model.n_knots in OUTER_KNOT_SHARES, "n_knots", model.n_knots, "3 to 7"
    )
    if model.firth and n_classes > 2:
        raise InputError(f"Firth's fit needs two classes, not {n_classes}. Leave firth off.")


def frequencies(sample_weight: ArrayLike | None, y: np.ndarray, classes: np.ndarray) -> np.ndarray:
    if sample_weight is None:
        return np.ones(len(y))
    weights = np.asarray(sample_weight, dtype=float)
    if weights.shape != y.shape or not (np.isfinite(weights) & (weights >= 0)).all():
        raise InputError(f"sample_weight must hold {len(y):,} numbers, none negative or missing.")
    if not (totals := np.bincount(y, weights)).all():
        raise InputError(f"Every weight of class {str(classes[totals.argmin()])!r} is zero. Leave it out.")
    return weights


class IRLSLogisticRegression(TableClassifier):
    """Logistic regression by iteratively reweighted least squares; multinomial for more than two classes.

    `fit` first checks that a finite maximum exists. statsmodels then fits it: `GLM` by IRLS, or for more
    classes `MNLogit` by Newton's method, which is the same algorithm. The folds of a comparison, selection
    and penalised fits use statcmp's own solver.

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
    splines : sequence of str
        Numbers that get a restricted cubic spline, with bends named as in R's rms: age', age''.
        One with fewer than ten distinct values stays straight.
    n_knots : int, default 4
        From 3 to 7, at Harrell's centiles. `knots_` holds them.
    reference : {"first", "last"}
        The level of each categorical predictor that the others are compared with.
    reference_levels : mapping, optional
        The reference levels of particular predictors. In `compare` and `develop` a codebook names those of
        the others, unless `reference` is "last".
    firth : bool
        Use Firth's fit even without separation (two classes).
    random_state : int, RandomState or None
        Decides the imputations when `develop` asks for several. Nothing else is random.

    Attributes
    ----------
    results_ : statsmodels' result, or None
        In the data's own units, with the columns' names and the covariance `cov_params_`. None for Firth's
        fit and the ridge, and for a multinomial fit that `MNLogit` cannot do. It holds the training rows;
        a pickle or deep copy of the estimator leaves them out.
    params_ : Series
        Log odds of the second class in the data's own units, "const" first. With more classes the index
        is (class, column), each class against the first.
    cov_params_ : DataFrame or None
        Their covariance; None with over 1,500 coefficients. With `groups` it is cluster-robust (CR2), and NaN
        for a coefficient that rests on one group.
    coef_, intercept_ : ndarray
        `params_` in scikit-learn's shapes: one row for two classes, or else one for each class, the first
        being zero. `coef_names_` names the columns; one that is not in the model has a zero.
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
        splines: Sequence[str] = (),
        n_knots: int = 4,
        reference: Reference = "first",
        reference_levels: Mapping[str, object] | None = None,
        firth: bool = False,
        random_state: Any = None,
    ) -> None:
        self.selection = selection
        self.removal = removal
        self.p_enter = p_enter
        self.p_remove = p_remove
        self.keep = keep
        self.interactions = interactions
        self.splines = splines
        self.n_knots = n_knots
        self.reference = reference
        self.reference_levels = reference_levels
        self.firth = firth
        self.random_state = random_state

    def fit(
        self, X: TableLike, y: Any, sample_weight: ArrayLike | None = None, groups: ArrayLike | None = None
    ) -> Self:
        """Fit to rows that each stand for `sample_weight` cases, and are dependent within `groups`."""
        sample = self._sample(X, y, sample_weight, groups)
        if sample.problem.is_multiply_imputed():
            versions = estimate_imputed(self, sample, seed_of(self.random_state))
            self.pool(versions, sample.problem.learn_coding().rule)
        else:
            self._fit(sample, y)
        return self

    def fit_in_detail(
        self,
        X: TableLike,
        y: Any,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        *,
        copies: np.ndarray | None = None,
        class_names: Sequence[str] | None = None,
        knots: Knots | None = None,
    ) -> Estimation:
        """Fit, and return what further tests need.

        `copies` counts each row's copies outside its group. `knots` are the `knots_` of an earlier fit.
        """
        return self._fit(self._sample(X, y, sample_weight, groups, copies), y, class_names, knots)

    def pool(self, versions: Sequence[Estimation], rule: Rule | None) -> list[Estimation]:
        """Take the equation that pools like fits to imputed versions, and return those fits finished.

        `rule` fills the gaps of new rows.
        """
        fits = [fit if fit.model_based.size else _finished(fit) for fit in versions]
        covariance = rubins_rules(fits).covariance if fits[0].model_based.size else None
        self._keep(mean_solution(fits, rule), covariance, None)
        return fits

    def _sample(
        self,
        X: TableLike,
        y: Any,
        weights: ArrayLike | None,
        groups: ArrayLike | None,
        copies: np.ndarray | None = None,
    ) -> EncodedSample:
        problem = self._learn_problem(X, y, groups)
        check_settings(self, problem.n_classes)
        sample = EncodedSample(problem, frequencies(weights, problem.y, self.classes_), copies)
        return sample if sample.weights.all() else sample.of_rows(np.flatnonzero(sample.weights))

    def _fit(
        self, sample: EncodedSample, y: Any, classes: Sequence[str] | None = None, knots: Knots | None = None
    ) -> Estimation:
        estimation, covariance, results = _finished(estimate(self, sample, knots)), None, None
        if estimation.model_based.size:
            labels = pd.Categorical.from_codes(sample.problem.y, pd.Index(classes or self.classes_))
            outcome = pd.Series(labels, name=str(getattr(y, "name", None) or "y"))
            covariance, results = (
                estimation.own_covariance,
                estimation.results(sample.problem.values, outcome),
            )
        self._keep(estimation.solution, covariance, results)
        return estimation

    def _keep(self, solution: Solution, covariance: np.ndarray | None, results: Any) -> None:
        index, reference_rows = pd.Index(solution.column_names), int(len(self.classes_) > 2)
        if reference_rows:
            index = pd.MultiIndex.from_product([self.classes_[1:], index])
        self.solution_, self.results_ = solution, results
        self.params_ = pd.Series(solution.in_own_units(solution.beta), index=index)
        self.cov_params_ = None if covariance is None else pd.DataFrame(covariance, index, index)
        self.method_, self.selected_ = solution.method, solution.term_names
        self.separated_, self.aliased_ = solution.separated, solution.aliased
        self.knots_ = {self.columns_.names[at]: own for at, own in solution.design.spline_knots.items()}
        slopes = solution.slopes()
        self.coef_, self.coef_names_ = np.pad(slopes, ((reference_rows, 0), (0, 0))), tuple(slopes)
        self.intercept_ = np.pad(self.params_.iloc[:: len(solution.columns)], (reference_rows, 0))

    def predict_proba(self, X: TableLike) -> np.ndarray:
        """Rows by classes, in the order of `classes_`."""
        values = self._encode(X)
        return self.solution_.probabilities(values)

    def decision_function(self, X: TableLike) -> np.ndarray:
        """The log odds of the second class; with more classes, rows by classes, each against the first."""
        values = self._encode(X)
        logits = self.solution_.logits(values)
        return logits[:, 1] if len(self.classes_) == 2 else logits

    def summary(self) -> Any:
        """statsmodels' summary of `results_`; without that, the estimates in the same form."""
        check_is_fitted(self)
        if self.results_ is not None:
            return self.results_.summary()
        return own_summary(self.solution_, self.params_, self.cov_params_)

    def _printout(self) -> Printout:
        shown = odds_ratios(self._title(), self.solution_, self.params_, self.cov_params_, self.results_)
        if len(self.classes_) > 2:
            return shown
        other, event = map(str, self.classes_)
        return replace(shown, notes=[f"The odds are those of {event!r} against {other!r}.", *shown.notes])

    def __getstate__(self) -> dict[str, Any]:
        """A saved model is shared more freely than its patients, so it holds none of their rows."""
        state = dict(super().__getstate__())
        if state.get("results_") is not None:
            from statcmp.models.logistic.statsmodels_fit import without_rows

            state["results_"] = without_rows(self.results_)
        return state

    def formula(self, columns: Columns) -> Formula:
        return Formula.from_settings(
            columns, self.interactions, self.reference, self.reference_levels, self.splines, self.n_knots
        )

    def stack_size(self, problem: Problem, n_train: int) -> int:
        # Folds are fitted in turn, so a stack only spreads the cost of sending the rows to a worker.
        return int(np.clip(CELLS_PER_STACK // (n_train * max(problem.values.shape[1], 1)), 1, 50))

    def predict_folds(
        self,
        problem: Problem,
        folds: Sequence[Fold],
        weights: np.ndarray | None = None,
        copies: np.ndarray | None = None,
    ) -> list[FoldFit]:
        check_settings(self, problem.n_classes)
        is_plain = self.selection == "enter" and not self.firth and weights is None
        done = fit_resamples(self.formula(problem.columns), problem, folds) if is_plain else {}
        sample = EncodedSample(problem, np.ones(len(problem.y)) if weights is None else weights, copies)
        return [done.get(at) or predict_fold(self, sample, fold) for at, fold in enumerate(folds)]

    def describe_terms(self) -> str:
        """The model and its selection, without the method of fitting."""
        phrase = "logistic regression"
        extras = []
        if self.splines:
            extras.append(f"restricted cubic splines ({self.n_knots} knots; for {', '.join(self.splines)})")
        if self.interactions:
            extras.append(f"interactions ({', '.join(self.interactions)})")
        if extras:
            phrase += f" with {' and '.join(extras)}"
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


def _finished(estimation: Estimation) -> Estimation:
    """With too many coefficients it goes without a covariance."""
    return estimation.finished() if len(estimation.solution.beta) <= MAX_COEFFICIENTS else estimation
