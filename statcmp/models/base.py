"""What the estimators share: arrays or DataFrames in, scikit-learn's conventions out."""

import math
from collections.abc import Callable, Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn import get_config
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, assert_all_finite, check_consistent_length, check_random_state, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from statcmp.data.coding import Columns
from statcmp.data.names import counted
from statcmp.errors import InputError, quoted, require
from statcmp.models.folds import IMPUTING, Fold, Problem
from statcmp.models.spelling import constructor_text
from statcmp.models.weights import check_sample_weight, weights_or_ones
from statcmp.printout import Printout, number

type TableLike = pd.DataFrame | ArrayLike


class ShownWhenFitted(BaseEstimator):
    """An estimator that prints its `_printout()` once it is fitted, and otherwise as scikit-learn's do."""

    def _printout(self) -> Printout:
        raise NotImplementedError

    def _printout_if_fitted(self) -> Printout | None:
        try:
            return self._printout() if hasattr(self, "classes_") else None
        except AttributeError:  # a fit that was stopped has set only some attributes
            return None

    def __repr__(self, N_CHAR_MAX: int = 700) -> str:
        printout = self._printout_if_fitted()
        return printout.text() if printout else super().__repr__(N_CHAR_MAX)

    @property
    def _repr_html_(self) -> Callable[[], str]:
        printout = self._printout_if_fitted()
        return printout.html if printout else super()._repr_html_

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        has_html = get_config()["display"] == "diagram"
        return {"text/plain": repr(self)} | ({"text/html": self._repr_html_()} if has_html else {})


def chosen_note(chosen: Mapping[str, Any]) -> list[str]:
    """Return a sentence on the settings that a model chose for itself, if it chose any."""
    settings = (f"{name} = {number(x) if isinstance(x, float) else x}" for name, x in chosen.items())
    return [f"Chosen from the training rows: {', '.join(settings)}."] if chosen else []


def is_count(value: object, minimum: int = 1) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool) and int(value) >= minimum


def as_number(value: object) -> float:
    """Return the value if it is a finite number, else NaN, which fails every comparison."""
    is_number = isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)
    return float(value) if is_number else math.nan  # type: ignore[arg-type]


def integer_seed(random_state: Any) -> int:
    """Return an integer seed: `random_state` itself, or a draw from it or, for None, from NumPy's own."""
    if isinstance(random_state, Integral):
        require(is_count(random_state, 0), "random_state", random_state, "0 or more")
        return int(random_state)
    return int(check_random_state(random_state).randint(2**31 - 1))


class TableClassifier(ClassifierMixin, ShownWhenFitted):
    """Base of the classifiers that take text columns and missing values as they come."""

    # Set when rare levels were renamed for privacy: column -> original level -> new name.
    hidden_levels_: Mapping[str, Mapping[str, str]]

    def predict_proba(self, X: TableLike) -> np.ndarray:
        raise NotImplementedError

    def predict(self, X: TableLike) -> np.ndarray:
        """Predict the most probable class of each row.

        Parameters
        ----------
        X : pandas.DataFrame or array-like of shape (n_rows, n_features)
            The predictors, as in `fit`.

        Returns
        -------
        numpy.ndarray of shape (n_rows,)
            A label from `classes_` for each row.
        """
        most_probable = self.predict_proba(X).argmax(axis=1)
        return self.classes_[most_probable]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _printout(self) -> Printout:
        return Printout(self._title(), notes=chosen_note(getattr(self, "chosen_", {})))

    def _title(self) -> str:
        """Return the estimator as it was typed, and what it was fitted to."""
        predictors, classes = counted(len(self.columns_.names), "predictor"), quoted(self.classes_)
        return f"{constructor_text(self)}, fitted to {predictors} and the classes {classes}"

    def _validate_training_data(
        self, X: TableLike, y: Any, groups: ArrayLike | None = None, sample_weight: ArrayLike | None = None
    ) -> Problem:
        """Check training data, and set `classes_`, `columns_` and scikit-learn's feature attributes."""
        if isinstance(X, pd.DataFrame):
            validate_data(self, X, y, skip_check_array=True)
            self.columns_ = Columns.from_frame(X)
            values, y = self.columns_.encode(X), column_or_1d(y, warn=True)
            assert_all_finite(y, input_name="y")
        else:
            values, y = validate_data(self, X, y, dtype=np.float64, ensure_all_finite="allow-nan")
            self.columns_ = Columns.from_numbers(values.shape[1])
        check_consistent_length(values, y, groups)
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise InputError("The outcome has one class only; a classifier needs two or more.")
        clusters = None if groups is None else pd.factorize(np.asarray(groups), use_na_sentinel=False)[0]
        # The engine puts these in `attrs`, which unlike a parameter pass through a user's wrappers.
        imputing = X.attrs.get(IMPUTING, {}) if isinstance(X, pd.DataFrame) else {}
        weights = check_sample_weight(sample_weight, codes, self.classes_)
        return Problem(
            values, self.columns_, codes, len(self.classes_), clusters, weights=weights, **imputing
        )

    def _whole_fold(self, problem: Problem) -> Fold:
        """Return the fold that trains on every row whose weight is above 0."""
        rows = np.flatnonzero(weights_or_ones(problem))
        return Fold(rows, rows[:0], integer_seed(self.random_state))

    def _encode(self, X: TableLike) -> np.ndarray:
        """Check new rows against the training columns, and encode them alike."""
        check_is_fitted(self)
        if isinstance(X, pd.DataFrame) or len(self.columns_.categorical):
            validate_data(self, X, reset=False, skip_check_array=True)
            frame, hidden = pd.DataFrame(X), getattr(self, "hidden_levels_", {})
            if renamed := {name: dict(levels) for name, levels in hidden.items() if name in frame}:
                frame = frame.astype(dict.fromkeys(renamed, object)).replace(renamed)
            return self.columns_.encode(frame)
        return validate_data(self, X, reset=False, dtype=np.float64, ensure_all_finite="allow-nan")
