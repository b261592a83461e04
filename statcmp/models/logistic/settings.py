"""Checks of the estimator's settings and weights."""

from collections.abc import Mapping
from numbers import Real
from typing import TYPE_CHECKING, Literal, get_args

import numpy as np
from numpy.typing import ArrayLike

from statcmp.errors import InputError, require, require_choice
from statcmp.models.logistic.submodels import Removal
from statcmp.models.penalised.splines import OUTER_KNOT_SHARES
from statcmp.models.settings import is_count

if TYPE_CHECKING:
    from statcmp.models.logistic.estimator import IRLSLogisticRegression

Selection = Literal["enter", "forward", "backward"]
Reference = Literal["first", "last"]

REMOVAL_TESTS = {"wald": "Wald", "lr": "likelihood-ratio", "conditional": "conditional likelihood-ratio"}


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
