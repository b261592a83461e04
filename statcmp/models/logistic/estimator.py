"""Logistic regression as a scikit-learn classifier."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any, Literal, Self, get_args

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from statcmp.data.coding import Columns
from statcmp.data.imputation.rule import Rule
from statcmp.errors import InputError, require, require_choice
from statcmp.models.base import TableClassifier, TableLike, integer_seed, is_count
from statcmp.models.folds import Fold, FoldFit, Problem
from statcmp.models.logistic.estimation import Estimation, mean_solution, rubins_rules
from statcmp.models.logistic.formula import Formula, Knots
from statcmp.models.logistic.procedure import TrainingRows, fit_together
from statcmp.models.logistic.selection import Removal
from statcmp.models.logistic.solution import Solution
from statcmp.models.logistic.summary import odds_ratios, plain_summary
from statcmp.models.splines import OUTER_KNOT_SHARES
from statcmp.models.weights import ClassWeight, describe_class_weight, weights_or_ones
from statcmp.printout import Printout
lazy from statcmp.models.logistic.statsmodels_fit import without_rows

Selection = Literal["enter", "forward", "backward"]
Reference = Literal["first", "last"]
REMOVAL_TESTS = {"wald": "Wald", "lr": "likelihood-ratio", "conditional": "conditional likelihood-ratio"}
CELLS_PER_STACK, MAX_FOLDS = 2_000_000, 50


def _check_settings(model: IRLSLogisticRegression, n_classes: int) -> None:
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
    selection : {"enter", "forward", "backward"}, default "enter"
        All terms, or SPSS's stepwise selection. Terms enter by the score test.
    removal : {"conditional", "lr", "wald"}, default "conditional"
        The test by which stepwise selection removes a term.
    p_enter, p_remove : float, default 0.05 and 0.10
        A term enters below the first p-value and leaves above the second.
    keep : sequence of str
        Terms that selection may not remove.
    interactions : sequence of str
        Products of predictors, such as ``"age*sex"``.
    splines : sequence of str
        Numbers that get a restricted cubic spline, whose non-linear terms are named as in R's rms: age',
        age''. One with fewer than ten distinct values stays linear.
    n_knots : int, default 4
        The number of knots, from 3 to 7, at Harrell's centiles. `knots_` holds them.
    reference : {"first", "last"}, default "first"
        The level of each categorical predictor that the others are compared with.
    reference_levels : mapping, optional
        The reference levels of particular predictors. In `compare` and `develop` a codebook names those of
        the others, unless `reference` is "last".
    firth : bool, default False
        Use Firth's fit even without separation (two classes).
    class_weight : dict or "balanced", optional
        A weight for each class, which multiplies `sample_weight`, as in scikit-learn. It adds no
        cases, so each row counts as one independent unit and the covariance is robust.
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
        How the model was fitted.
    separated_, aliased_, selected_ : tuple of str
        The terms that separate the classes, the columns dropped, and the terms in the model.

    References
    ----------
    Firth, D. (1993). Bias reduction of maximum likelihood estimates. Biometrika 80, 27-38.

    Albert, A. and Anderson, J. A. (1984). On the existence of maximum likelihood estimates in logistic
    regression models. Biometrika 71, 1-10.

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
        class_weight: ClassWeight = None,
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
        self.class_weight = class_weight
        self.random_state = random_state

    def fit(
        self, X: TableLike, y: Any, sample_weight: ArrayLike | None = None, groups: ArrayLike | None = None
    ) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_rows, n_features)
            The predictors. A DataFrame may hold text columns and missing values.
        y : array-like of shape (n_rows,)
            The classes.
        sample_weight : array-like of shape (n_rows,), optional
            The number of cases that each row stands for. For sampling weights, which add no cases, also give
            each row its own group: tests and standard errors are then robust.
        groups : array-like of shape (n_rows,), optional
            Labels of clusters within which rows are dependent.

        Returns
        -------
        self
            The fitted estimator.
        """
        training = self._training_rows(X, y, sample_weight, groups)
        if training.problem.is_multiply_imputed():
            rule = training.problem.learn_coding(weights=training.weights).rule
            self.pool(training.estimate_imputed(self, integer_seed(self.random_state)), rule)
        else:
            self._fit(training, y)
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
        """Fit the model, and return what further tests need.

        Parameters
        ----------
        X, y, sample_weight, groups : array-like
            As in `fit`.
        copies : ndarray of shape (n_rows,), optional
            The number of each row's copies outside its group.
        class_names : sequence of str, optional
            The names of the classes in statsmodels' result.
        knots : mapping, optional
            The `knots_` of an earlier fit, to use again.

        Returns
        -------
        Estimation
            The solution with its likelihood, covariance and selection steps.
        """
        return self._fit(self._training_rows(X, y, sample_weight, groups, copies), y, class_names, knots)

    def pool(self, versions: Sequence[Estimation], rule: Rule | None) -> list[Estimation]:
        """Set the fitted attributes by Rubin's rules, from fits to multiple imputations.

        Parameters
        ----------
        versions : sequence of Estimation
            Fits of one model by one method.
        rule : Rule or None
            How to impute for new rows.

        Returns
        -------
        list of Estimation
            The fits, each with its covariance.
        """
        fits = [fit.with_covariance() for fit in versions]
        covariance = rubins_rules(fits).covariance if fits[0].model_based.size else None
        self._keep(mean_solution(fits, rule), covariance, None)
        return fits

    def _training_rows(
        self,
        X: TableLike,
        y: Any,
        sample_weight: ArrayLike | None,
        groups: ArrayLike | None,
        copies: np.ndarray | None = None,
    ) -> TrainingRows:
        problem = self._validate_training_data(X, y, groups, sample_weight)
        _check_settings(self, problem.n_classes)
        counts = weights_or_ones(problem)
        problem = replace(problem, weights=None)  # here they are frequencies, not sampling weights
        return TrainingRows(problem, np.flatnonzero(counts), counts, copies, self.class_weight, self.classes_)

    def _fit(
        self, training: TrainingRows, y: Any, classes: Sequence[str] | None = None, knots: Knots | None = None
    ) -> Estimation:
        estimation, covariance, results = training.estimate(self, knots).with_covariance(), None, None
        if estimation.model_based.size:
            labels = pd.Categorical.from_codes(training.problem.y, pd.Index(classes or self.classes_))
            outcome = pd.Series(labels, name=str(getattr(y, "name", None) or "y"))
            covariance = estimation.raw_covariance
            results = estimation.results(training.problem.values, outcome)
        self._keep(estimation.solution, covariance, results)
        return estimation

    def _keep(self, solution: Solution, covariance: np.ndarray | None, results: Any) -> None:
        index, reference_rows = pd.Index(solution.column_names), int(len(self.classes_) > 2)
        if reference_rows:
            index = pd.MultiIndex.from_product([self.classes_[1:], index])
        self.solution_, self.results_ = solution, results
        self.params_ = pd.Series(solution.unstandardise(solution.beta), index=index)
        self.cov_params_ = None if covariance is None else pd.DataFrame(covariance, index, index)
        self.method_, self.selected_ = solution.method, solution.term_names
        self.separated_, self.aliased_ = solution.separated, solution.aliased
        self.knots_ = {self.columns_.names[at]: own for at, own in solution.design.spline_knots.items()}
        slopes = solution.slopes()
        self.coef_, self.coef_names_ = np.pad(slopes, ((reference_rows, 0), (0, 0))), tuple(slopes)
        self.intercept_ = np.pad(self.params_.iloc[:: len(solution.columns)], (reference_rows, 0))

    def predict_proba(self, X: TableLike) -> np.ndarray:
        """Return each row's class probabilities.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_rows, n_features)
            The predictors, as in `fit`.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            The probabilities, in the order of `classes_`.
        """
        values = self._encode(X)
        return self.solution_.probabilities(values)

    def decision_function(self, X: TableLike) -> np.ndarray:
        """Return each row's log odds.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_rows, n_features)
            The predictors, as in `fit`.

        Returns
        -------
        ndarray of shape (n_rows,) or (n_rows, n_classes)
            The log odds of the second class or, with more classes, of each against the first.
        """
        values = self._encode(X)
        logits = self.solution_.logits(values)
        return logits[:, 1] if len(self.classes_) == 2 else logits

    def summary(self) -> Any:
        """Summarise the fit as statsmodels does.

        Returns
        -------
        statsmodels.iolib.summary.Summary
            The summary of `results_` or, without that, the estimates in the same form.
        """
        check_is_fitted(self)
        if self.results_ is not None:
            return self.results_.summary()
        return plain_summary(self.solution_, self.params_, self.cov_params_)

    def _printout(self) -> Printout:
        shown = odds_ratios(self._title(), self.solution_, self.params_, self.cov_params_, self.results_)
        if len(self.classes_) > 2:
            return shown
        other, event = map(str, self.classes_)
        return replace(shown, notes=[f"The odds are those of {event!r} against {other!r}.", *shown.notes])

    def __getstate__(self) -> dict[str, Any]:
        """Leave the training rows out, since a saved model is shared more freely than patients' data."""
        state = dict(super().__getstate__())
        if state.get("results_") is not None:
            state["results_"] = without_rows(self.results_)
        return state

    def formula(self, columns: Columns) -> Formula:
        """Resolve the settings' names of predictors and levels against a table's columns.

        Parameters
        ----------
        columns : Columns
            The predictors' names and levels.

        Returns
        -------
        Formula
            The model's terms, reference levels and splines.
        """
        return Formula.from_settings(
            columns, self.interactions, self.reference, self.reference_levels, self.splines, self.n_knots
        )

    def stack_size(self, problem: Problem, n_train: int) -> int:
        """Return how many folds to pass to `predict_folds` at once.

        Parameters
        ----------
        problem : Problem
            The encoded table.
        n_train : int
            The number of training rows in a fold.

        Returns
        -------
        int
            The number of folds.
        """
        return int(np.clip(CELLS_PER_STACK // (n_train * max(problem.values.shape[1], 1)), 1, MAX_FOLDS))

    def predict_folds(
        self,
        problem: Problem,
        folds: Sequence[Fold],
        weights: np.ndarray | None = None,
        copies: np.ndarray | None = None,
    ) -> list[FoldFit]:
        """Fit each fold and predict its test rows, leaving the estimator as it is.

        Parameters
        ----------
        problem : Problem
            The encoded table, with its clusters and row weights.
        folds : sequence of Fold
            The training and test rows of each fit.
        weights : ndarray of shape (n_rows,), optional
            The number of independent cases that each row stands for.
        copies : ndarray of shape (n_rows,), optional
            The number of each row's copies outside its cluster.

        Returns
        -------
        list of FoldFit
            Each fold's probabilities and details.
        """
        _check_settings(self, problem.n_classes)
        formula = self.formula(problem.columns)
        for name in self.keep:
            formula.find(name)  # refuses an unknown term
        is_plain = self.selection == "enter" and not self.firth and self.class_weight is None
        fits = fit_together(formula, problem, folds, weights) if is_plain else {}
        for at, fold in enumerate(folds):
            if at not in fits:
                training = TrainingRows(problem, fold.train, weights, copies, self.class_weight)
                fits[at] = training.predict(self, problem.values[fold.test], fold.seed)
        return [fits[at] for at in range(len(folds))]

    def describe_terms(self) -> str:
        """Describe the model and its selection, without the method of fitting.

        Returns
        -------
        str
            A phrase for a methods paragraph.
        """
        phrase = f"logistic regression{describe_class_weight(self.class_weight)}"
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
        """Describe the model and how it is fitted.

        Returns
        -------
        str
            A phrase for a methods paragraph.
        """
        phrase = self.describe_terms()
        if self.firth:
            return f"{phrase}, fitted by Firth's penalised likelihood"
        return (
            f"{phrase}, fitted by maximum likelihood (under separation by Firth's method, or for more than "
            "two classes or too many columns with a standard normal ridge on the standardised slopes)"
        )
