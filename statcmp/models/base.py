"""What the estimators share: arrays or DataFrames in, scikit-learn's conventions out."""

from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags, assert_all_finite, check_consistent_length, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from statcmp.data.coding import Columns
from statcmp.data.names import counted
from statcmp.errors import InputError, quoted
from statcmp.models.display import ShownWhenFitted, chosen_note
from statcmp.models.folds import IMPUTING, Problem
from statcmp.models.spelling import spelt
from statcmp.printout import Printout

TableLike: TypeAlias = pd.DataFrame | ArrayLike


class TableClassifier(ClassifierMixin, ShownWhenFitted):
    """Base of the classifiers that take text columns and missing values as they come."""

    # Set by an analysis whose data set gave rare levels neutral names: column -> level -> that name.
    hidden_levels_: Mapping[str, Mapping[str, str]]

    def predict_proba(self, X: TableLike) -> np.ndarray:
        raise NotImplementedError

    def predict(self, X: TableLike) -> np.ndarray:
        """The most probable class of each row."""
        most_probable = self.predict_proba(X).argmax(axis=1)
        return self.classes_[most_probable]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _printout(self) -> Printout:
        return Printout(self._title(), notes=chosen_note(getattr(self, "chosen_", {})))

    def _title(self) -> str:
        """The estimator as it was typed, and what it was fitted to."""
        predictors, classes = counted(len(self.columns_.names), "predictor"), quoted(self.classes_)
        return f"{spelt(self)}, fitted to {predictors} and the classes {classes}"

    def _learn_problem(self, X: TableLike, y: Any, groups: ArrayLike | None = None) -> Problem:
        """Check training data, and set `classes_`, `columns_` and scikit-learn's feature attributes."""
        if isinstance(X, pd.DataFrame):
            validate_data(self, X, y, skip_check_array=True)
            self.columns_ = Columns.of(X)
            values, y = self.columns_.encode(X), column_or_1d(y, warn=True)
            assert_all_finite(y, input_name="y")
        else:
            values, y = validate_data(self, X, y, dtype=np.float64, ensure_all_finite="allow-nan")
            self.columns_ = Columns.of_numbers(values.shape[1])
        check_consistent_length(values, y, groups)
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise InputError("The outcome has one class only; a classifier needs two or more.")
        clusters = None if groups is None else pd.factorize(np.asarray(groups), use_na_sentinel=False)[0]
        imputing = X.attrs.get(IMPUTING, {}) if isinstance(X, pd.DataFrame) else {}
        return Problem(values, self.columns_, codes, len(self.classes_), clusters, **imputing)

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
