"""Ridge, lasso and spline regression as one scikit-learn classifier."""

from collections.abc import Sequence
from typing import Any, Literal, Self, get_args

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from statcmp.data.coding import Columns
from statcmp.errors import require, require_choice
from statcmp.models.base import TableClassifier, TableLike, as_number, chosen_note, is_count
from statcmp.models.folds import Fold, FoldFit, Problem
from statcmp.models.penalised.design import Equation, PenalisedDesign
from statcmp.models.penalised.search import (
    LASSO_FOLDS,
    RIDGE_FOLDS,
    PenalisedFit,
    fit_imputed,
    fit_lasso,
    fit_ridges,
)
from statcmp.models.splines import MIN_VALUES, OUTER_KNOT_SHARES
from statcmp.models.tuned.base import Settings, describe_validation
from statcmp.models.weights import ClassWeight, describe_class_weight, with_class_weight
from statcmp.printout import Printout

Kind = Literal["ridge", "lasso", "splines"]

MAX_FOLDS = 50
VALUES_PER_STACK = 2**18  # so that a stack stays in the processor's cache
NO_SPLINES = "no bends"  # the chosen `bend_alpha` where the non-linear terms were dropped


class PenalisedLogisticRegression(TableClassifier):
    """Logistic regression, for two or more classes, that chooses its own penalties from the training rows.

    It minimises the summed log loss plus `alpha` / 2 times the sum of squared coefficients (ridge), or
    `alpha` times the sum of their sizes (lasso). The penalty applies to standardised numbers and to 0/1
    indicators of levels, and never to the constant. With three or more classes each has its own
    coefficients, as in glmnet.

    Parameters
    ----------
    kind : {"ridge", "lasso", "splines"}, default "ridge"
        The model. "splines" is the ridge with a restricted cubic spline for each number of ten or more
        distinct values.
    alpha : float or "auto", default "auto"
        The penalty on the linear terms. "auto" minimises the approximate leave-one-out log loss, leaving out
        whole groups. The lasso, large tables and large groups use inner folds instead.
    bend_alpha : float or "auto", default "auto"
        The ridge penalty on the splines' non-linear terms, chosen likewise. "auto" drops those terms
        unless they lower the loss.
    n_knots : int, default 4
        The number of knots, from 3 to 7, at Harrell's centiles.
    class_weight : dict or "balanced", optional
        A weight for each class, which multiplies `sample_weight`, as in scikit-learn.
    random_state : int, RandomState or None
        Decides the inner folds, where there are any.

    Attributes
    ----------
    intercept_, coef_ : ndarray
        In the data's own units, with one row for two classes and otherwise a row for each.
    terms_ : list of str
        The columns of `coef_`, in the features' order. The non-linear terms come last, and are those of R's
        `rms::rcs`, named age', age'' and so on.
    knots_ : dict
        The knots of each predictor that has a spline.
    chosen_ : dict
        The penalties that were chosen.
    equation_ : Equation
        All that a prediction needs, the values that replace missing ones included.

    References
    ----------
    Rad, K. R. and Maleki, A. (2020). A scalable estimate of the out-of-sample prediction error via
    approximate leave-one-out cross-validation. Journal of the Royal Statistical Society B 82, 965-996.

    Harrell, F. E. (2015). Regression Modeling Strategies, 2nd edition, section 2.4. Springer.

    Examples
    --------
    >>> dose = np.linspace(0, 10, 200)[:, None]
    >>> harmed = np.abs(dose[:, 0] - 5) > 3
    >>> model = PenalisedLogisticRegression("splines", n_knots=3).fit(dose, harmed)
    >>> model.terms_, model.knots_["x0"].round(1).tolist(), model.predict([[1], [5], [9]]).tolist()
    (['x0', "x0'"], [1.0, 5.0, 9.0], [True, False, True])
    """

    def __init__(
        self,
        kind: Kind = "ridge",
        *,
        alpha: float | str = "auto",
        bend_alpha: float | str = "auto",
        n_knots: int = 4,
        class_weight: ClassWeight = None,
        random_state: Any = None,
    ) -> None:
        self.kind = kind
        self.alpha = alpha
        self.bend_alpha = bend_alpha
        self.n_knots = n_knots
        self.class_weight = class_weight
        self.random_state = random_state

    def fit(
        self, X: TableLike, y: Any, groups: ArrayLike | None = None, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Choose the penalties and fit the model.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_rows, n_features)
            The predictors. A DataFrame may hold text columns and missing values.
        y : array-like of shape (n_rows,)
            The classes.
        groups : array-like of shape (n_rows,), optional
            Labels of clusters, whose rows are left out together when penalties are chosen.
        sample_weight : array-like of shape (n_rows,), optional
            The rows' weights. A row of weight k acts as k copies of it that are left out together.

        Returns
        -------
        self
            The fitted estimator.
        """
        self._check_settings()
        problem = self._validate_training_data(X, y, groups, sample_weight)
        fold = self._whole_fold(problem)
        problem = with_class_weight(problem, self.class_weight, fold.train, self.classes_)
        [fit] = self._fit_folds(problem, [fold], class_weight=None)
        self.equation_ = equation = fit.equation
        self.intercept_ = equation.intercept
        self.coef_, self.terms_ = _by_feature(equation, problem.columns)
        self.knots_ = {
            equation.terms[at]: own for at, own in zip(equation.spline_columns, equation.knots, strict=True)
        }
        self.chosen_, self._by_inner_folds = self._chosen(fit), fit.by_inner_folds
        return self

    def decision_function(self, X: TableLike) -> np.ndarray:
        """Return each row's log odds.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_rows, n_features)
            The predictors, as in `fit`.

        Returns
        -------
        ndarray of shape (n_rows,) or (n_rows, n_classes)
            The log odds of the second class or, with more classes, each one's logit.
        """
        values = self._encode(X)
        logits = self.equation_.logits(values)
        return logits[:, 0] if logits.shape[1] == 1 else logits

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
        return self.equation_.probabilities(values)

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
        self._check_settings()
        n_nonlinear = len(problem.columns.numeric) * (self.n_knots - 2) if self.kind == "splines" else 0
        per_fold = n_train * (1 + problem.columns.most_coded + n_nonlinear) * (problem.n_classes - 1) ** 2
        return min(max(VALUES_PER_STACK // per_fold, 1), MAX_FOLDS)

    def predict_folds(self, problem: Problem, folds: Sequence[Fold]) -> list[FoldFit]:
        """Fit each fold and predict its test rows, leaving the estimator as it is.

        Parameters
        ----------
        problem : Problem
            The encoded table, with its clusters and row weights.
        folds : sequence of Fold
            The training and test rows of each fit.

        Returns
        -------
        list of FoldFit
            Each fold's probabilities and details.
        """
        self._check_settings()
        fits = []
        for fold, fit in zip(folds, self._fit_folds(problem, folds, self.class_weight), strict=True):
            details: dict[str, Any] = {"chosen": chosen} if (chosen := self._chosen(fit)) else {}
            if not fit.equation.coefficients.any():
                details["kept_nothing"] = True
            fits.append(FoldFit(fit.equation.probabilities(problem.values[fold.test]), details))
        return fits

    def describe(self) -> str:
        """Describe the model and how its penalties are chosen.

        Returns
        -------
        str
            A phrase for a methods paragraph.
        """
        self._check_settings()
        penalty = "lasso" if self.kind == "lasso" else "ridge"
        weighted = describe_class_weight(self.class_weight)
        phrase = f"logistic regression{weighted} with a {penalty} penalty{_strength(self.alpha)}"
        if self.kind == "splines":
            phrase += (
                f" and, for numbers with at least {MIN_VALUES} values, restricted cubic splines with "
                f"{self.n_knots} knots and a second penalty on their non-linear terms"
                f"{_strength(self.bend_alpha)}"
            )
        if not self._searched():
            return phrase
        criterion = describe_validation(LASSO_FOLDS)
        if self.kind != "lasso":
            criterion = {
                True: describe_validation(RIDGE_FOLDS),
                False: "approximate leave-one-out log loss",
                None: "approximate leave-one-out log loss (in large tables or groups, by inner folds)",
            }[getattr(self, "_by_inner_folds", None)]  # only a fit knows which
        chosen = "both strengths" if len(self._searched()) > 1 else "the strength"
        if self.kind == "splines" and len(self._searched()) == 1:
            chosen = "the other strength"
        return f"{phrase}, with {chosen} chosen in each training set by {criterion}"

    def _fit_folds(
        self, problem: Problem, folds: Sequence[Fold], class_weight: ClassWeight
    ) -> list[PenalisedFit]:
        alpha, bend_alpha = (None if p == "auto" else float(p) for p in (self.alpha, self.bend_alpha))
        n_knots, is_lasso = self.n_knots if self.kind == "splines" else None, self.kind == "lasso"

        def fit_stack(table: Problem, stack: Sequence[Fold]) -> list[PenalisedFit]:
            designs = (
                PenalisedDesign(table, fold, n_knots, rotate=not is_lasso, class_weight=class_weight)
                for fold in stack
            )
            if is_lasso:
                return [fit_lasso(design, alpha) for design in designs]
            return fit_ridges(list(designs), alpha, bend_alpha)

        if problem.is_multiply_imputed():
            return [fit_imputed(fit_stack, problem, fold, splines=bool(n_knots)) for fold in folds]
        return fit_stack(problem, folds)

    def _searched(self) -> list[str]:
        names = ("alpha", "bend_alpha") if self.kind == "splines" else ("alpha",)
        return [name for name in names if getattr(self, name) == "auto"]

    def _chosen(self, fit: PenalisedFit) -> Settings:
        return {name: fit.settings.get(name, NO_SPLINES) for name in self._searched()}

    def _printout(self) -> Printout:
        logits = ["Coefficient"] if len(self.coef_) == 1 else list(self.classes_)
        terms = pd.Index(["(Intercept)", *self.terms_], name="Term")
        table = pd.DataFrame(np.vstack([self.intercept_, self.coef_.T]), terms, logits)
        shown = table[(table != 0).any(axis=1)]
        notes = ["Coefficients are log odds in the data's own units. Being shrunk, they have no tests."]
        if n_dropped := len(table) - len(shown):
            notes.append(f"Not shown, with a coefficient of 0: {n_dropped:,} of {len(self.terms_):,} terms.")
        return Printout(self._title(), shown, [*notes, *chosen_note(self.chosen_)])

    def _check_settings(self) -> None:
        require_choice("kind", self.kind, get_args(Kind))
        for name, value in (("alpha", self.alpha), ("bend_alpha", self.bend_alpha)):
            require(value == "auto" or as_number(value) > 0, name, value, "'auto' or a positive number")
        has_splines = self.kind == "splines" or self.bend_alpha == "auto"
        require(has_splines, "bend_alpha", self.bend_alpha, f"left out, since the {self.kind} has no splines")
        require(
            is_count(self.n_knots) and self.n_knots in OUTER_KNOT_SHARES, "n_knots", self.n_knots, "3 to 7"
        )


def _by_feature(equation: Equation, columns: Columns) -> tuple[np.ndarray, list[str]]:
    """Return the coefficients and their terms in the features' order, as feature selection needs.

    Non-linear terms come last. A constant feature is not in the equation, and gets a zero.
    """
    sources = list(equation.coding.sources)
    constant = [at for at in range(len(columns.names)) if at not in sources]
    nonlinear = [len(columns.names)] * (len(equation.terms) - len(sources))
    order = np.argsort([*sources, *nonlinear, *constant], kind="stable")
    terms = [*equation.terms, *(columns.names[at] for at in constant)]
    return np.pad(equation.coefficients, ((0, 0), (0, len(constant))))[:, order], [terms[at] for at in order]


def _strength(penalty: float | str) -> str:
    return "" if penalty == "auto" else f" of strength {penalty:g}"
