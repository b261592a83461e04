"""The form in which an estimator gets its predictors."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils import InputTags, get_tags

from statcmp.data.coding import Coding
from statcmp.errors import InputError
from statcmp.models.base import TableClassifier
from statcmp.models.catalog import COLUMN_SETTINGS
from statcmp.models.folds import IMPUTING, Inputs, Problem
from statcmp.models.foreign.parts import core_of, is_frozen, parts_of, settings_of

# The settings of statcmp's logistic regression that name columns.
TERM_SETTINGS = {"interactions", "keep", "reference_levels", "splines"}
TAKE_CATEGORIES = {"LGBMClassifier", "XGBClassifier", "HistGradientBoostingClassifier"}  # but not text


def inputs_for(candidates: Sequence[Any], asked: str | None) -> Inputs:
    """Return the form of inputs that was asked for, or else one that suits all candidates of a search."""
    if asked == "raw":
        return "raw"
    if asked is None:
        forms = {_usual_inputs(candidate) for candidate in candidates}
        order: tuple[Inputs, ...] = ("raw", "typed", "coded", "unfilled")
        return next(form for form in order if form in forms)
    if all(isinstance(core_of(candidate), TableClassifier) for candidate in candidates):
        return "typed"
    if setting := _column_setting(candidates, COLUMN_SETTINGS | TERM_SETTINGS):
        raise InputError(
            f"Its setting {setting!r} points at columns, and coding renames and moves them. "
            'Give it inputs="raw".'
        )
    return "coded"


def _usual_inputs(estimator: Any) -> Inputs:
    parts, core = list(parts_of(estimator)), core_of(estimator)
    if any(isinstance(part, Pipeline) or is_frozen(part) for part in parts):
        return "raw"
    if isinstance(core, TableClassifier):
        return "typed"
    if _column_setting(estimator, COLUMN_SETTINGS):
        return "raw"
    if _column_setting(estimator, TERM_SETTINGS):
        return "typed"
    takes = get_tags(core).input_tags if hasattr(core, "__sklearn_tags__") else InputTags()
    # A model of counts could not take standardised numbers.
    return "unfilled" if takes.allow_nan or takes.positive_only else "coded"


def _column_setting(estimators: Any, names: set[str]) -> str | None:
    for name, value in settings_of(estimators):
        if name in names and _is_list(value):
            return name
    return None


def _is_list(value: Any) -> bool:
    """Return whether a setting lists anything. LightGBM and XGBoost also take positions as text."""
    return any(map(str.isdigit, value)) if isinstance(value, str) else np.iterable(value) and bool([*value])


def _precision_for(estimator: Any) -> str:
    """Return the dtype to feed an estimator. A skorch net takes only that of its initialised weights."""
    core = core_of(estimator)
    if not (hasattr(core, "initialize") and hasattr(core, "module")):
        return "float64"
    weights = next(clone(core).set_params(verbose=0).initialize().module_.parameters())
    return "float32" if weights.dtype.itemsize == 4 else "float64"


@dataclass(frozen=True)
class Reader:
    """Turns rows into what an estimator takes, by what was learnt from its training rows."""

    inputs: Inputs
    coding: Coding | None = None
    precision: str = "float64"
    levels: Mapping[Any, pd.Index] = field(default_factory=dict)  # of the raw text that becomes categories

    @classmethod
    def learn(cls, estimator: Any, inputs: Inputs, problem: Problem, rows: np.ndarray) -> Self:
        if inputs == "raw" and _takes_categories(estimator):
            return cls(inputs, levels=_text_levels(problem.as_given(rows)))
        if inputs in ("raw", "typed"):
            return cls(inputs)
        coding = problem.learn_coding(rows, rescale="standardized" if inputs == "coded" else "none")
        return cls(inputs, coding, _precision_for(estimator))

    def read(self, problem: Problem, rows: np.ndarray) -> Any:
        if self.inputs == "raw":
            table = problem.as_given(rows)
            for name, levels in self.levels.items():
                table[name] = pd.Categorical.from_codes(levels.get_indexer(table[name]), levels)
            return table
        if self.coding is None:
            return _typed(problem, rows)
        if not self.coding.width:  # no predictor varies in this fold, and scikit-learn wants a column
            return np.zeros((len(rows), 1), dtype=self.precision)
        values, sources = problem.values[rows], self.coding.sources
        design = self.coding.transform(values)
        if self.inputs == "unfilled" and self.coding.rule is None:
            design[np.isnan(values)[:, sources]] = np.nan
        in_users_order = np.argsort(sources, kind="stable")
        return design.take(in_users_order, axis=1).astype(self.precision, copy=False)


def _takes_categories(estimator: Any) -> bool:
    return any(kind.__name__ in TAKE_CATEGORIES for kind in type(core_of(estimator)).__mro__)


def _text_levels(table: Any) -> dict[Any, pd.Index]:
    """Return the levels of each text column, except text that scikit-learn would read as numbers."""
    if not isinstance(table, pd.DataFrame):
        return {}
    texts = table.select_dtypes(["object", "string"]).items()
    levels = {name: pd.Categorical(column).categories for name, column in texts}
    return {name: own for name, own in levels.items() if pd.to_numeric(own, errors="coerce").hasnans}


def _typed(problem: Problem, rows: np.ndarray) -> pd.DataFrame:
    """Return the predictors as floats and categories under their names, neither filled nor scaled."""
    typed = problem.columns.decode(problem.values[rows])
    typed.attrs[IMPUTING] = problem.imputing
    return typed
