"""Getting the groups and row weights to the splitters, scorers and estimators inside an estimator."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import filterfalse
from typing import Any, Self

import numpy as np
from sklearn import config_context
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import AdaBoostClassifier, StackingClassifier
from sklearn.feature_selection import SelectFromModel
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import get_scorer
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.utils.metadata_routing import MetadataRouter, get_routing_for_object
from sklearn.utils.validation import has_fit_parameter

from statcmp.errors import InputError
from statcmp.models.base import TableClassifier
from statcmp.models.foreign.parts import is_frozen, parts_of

PASS_ON_ALL_ROWS = (Pipeline, ColumnTransformer, FeatureUnion, SelectFromModel, AdaBoostClassifier)


@dataclass(frozen=True, eq=False)
class _WithGroups:
    """A splitter that brings its groups along, since a stack has no way to pass them to its own."""

    splitter: Any
    groups: np.ndarray

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        if np.shape(X)[0] != len(self.groups):
            raise ValueError(
                "its group splitter comes after a step that adds or drops rows, whose groups are unknown. "
                "Put the search around the pipeline"
            )
        return self.splitter.split(X, y, self.groups)

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return self.splitter.get_n_splits(X, y, self.groups)


class _FinalOfStack(ClassifierMixin, BaseEstimator):
    """Wraps a stack's final estimator, which is handed all of the members' metadata, wanted or not."""

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator

    def set_params(self, **settings: Any) -> Self:
        self.estimator.set_params(**settings)
        return self

    def fit(self, X: Any, y: np.ndarray, groups: Any = None, sample_weight: Any = None) -> Self:
        self.estimator_ = clone(self.estimator)
        fit_with_metadata(self.estimator_, X, y, groups, sample_weight)
        return self

    def __getattr__(self, name: str) -> Any:
        if name not in ("predict", "predict_proba", "decision_function"):
            raise AttributeError(name)
        return getattr(vars(self).get("estimator_", self.estimator), name)


def fit_with_metadata(
    estimator: Any, X: Any, y: np.ndarray, clusters: np.ndarray | None, weights: np.ndarray | None
) -> None:
    """Fit a clone, giving groups and weights to each part that takes them."""
    groups = np.arange(len(y)) if clusters is None else clusters  # a row may be a group of its own

    def takes_groups(part: Any) -> bool:
        is_needless = clusters is None and isinstance(part, TableClassifier)
        return not (is_needless or is_frozen(part)) and has_fit_parameter(part, "groups")

    bound = {part: part.cv for part in _fitted_to_all_rows(estimator) if _splits_by_group(part)}
    for part, splitter in bound.items():
        part.cv = _WithGroups(splitter, groups)
    inner = [part for part in parts_of(estimator) if part is not estimator]
    takers = [part for part in inner if takes_groups(part) and hasattr(part, "set_fit_request")]
    metadata = {} if weights is None else {"sample_weight": weights}
    routes_groups = (takers or any(map(_splits_by_group, inner))) and _can_route(estimator)
    if takes_groups(estimator):
        estimator.fit(X, y, groups=groups, **metadata)
    elif routes_groups or (metadata and _routes_weights(estimator)):
        with config_context(enable_metadata_routing=True):
            _request_metadata(estimator, takers, is_weighted=weights is not None)
            estimator.fit(X, y, **metadata, **({"groups": groups} if _accepts_groups(estimator) else {}))
    else:
        estimator.fit(X, y, **metadata)
    for part, splitter in bound.items():
        part.cv = splitter


def check_takes_weights(estimator: Any) -> None:
    """Refuse an estimator with a part that predicts, or resamples rows, and would not get the weights.

    A transformer that takes no weights, such as an imputer, is fitted without them.
    """
    is_routed = _routes_weights(estimator)
    needs_requests = is_routed or not has_fit_parameter(estimator, "sample_weight")
    for part in reversed(_weighted_parts(estimator)):  # the innermost is the cause
        name = type(part).__name__
        needs_them = hasattr(part, "predict") and not (is_routed and _can_route(part))
        if hasattr(part, "fit_resample") and not _can_route(part):
            reason = f"{name} adds or drops rows, whose weights would be unknown"
        elif needs_them and not has_fit_parameter(part, "sample_weight"):
            reason = f"the `fit` of {name} takes no `sample_weight`"
        elif needs_them and needs_requests and not _can_request(part):
            reason = f"scikit-learn cannot pass them to {name} inside {type(estimator).__name__}"
        else:
            continue
        raise InputError(f"The rows have weights, but {reason}. Use a model that takes weights.")
    with config_context(enable_metadata_routing=True):
        for part in _weighted_parts(clone(estimator)) if is_routed else ():
            if getattr(part, "scoring", None) is not None:
                _weighted_scoring(part.scoring)


def _weighted_parts(estimator: Any) -> list[Any]:
    """Return the parts that should learn with weights. An imputer cannot pass them to its regressions."""
    parts = [part for part in parts_of(estimator) if not is_frozen(part)]
    imputers = [part for part in parts if type(part).__name__.endswith("Imputer")]
    unweighted = {id(part) for part in parts_of(imputers)}
    return [part for part in parts if id(part) not in unweighted]


def _routes_weights(estimator: Any) -> bool:
    """Return whether weights need scikit-learn's metadata routing, and not just an argument of `fit`."""
    takers = (has_fit_parameter(part, "sample_weight") for part in _weighted_parts(estimator))
    return _can_route(estimator) and not all(takers)


def _fitted_to_all_rows(estimator: Any) -> Iterator[Any]:
    for part in parts_of(estimator, within=PASS_ON_ALL_ROWS):
        yield part
        if isinstance(part, StackingClassifier):
            yield from _fitted_to_all_rows(part.final_estimator)


def _can_route(estimator: Any) -> bool:
    try:
        return isinstance(get_routing_for_object(estimator), MetadataRouter)
    except NotImplementedError:
        return False


def _can_request(part: Any) -> bool:
    try:
        get_routing_for_object(part)
    except NotImplementedError:  # as AdaBoost raises
        return False
    return hasattr(part, "set_fit_request")


def _request_metadata(estimator: Any, group_takers: list[Any], *, is_weighted: bool) -> None:
    """Have the parts ask for metadata. Deeper ones see only some rows, and scikit-learn knows which."""
    for part in group_takers:
        part.set_fit_request(groups=True)
    weighted = {id(part) for part in _weighted_parts(estimator)}
    for part in filterfalse(is_frozen, parts_of(estimator)) if is_weighted else ():
        if has_fit_parameter(part, "sample_weight") and hasattr(part, "set_fit_request"):
            part.set_fit_request(sample_weight=id(part) in weighted)
        if hasattr(part, "set_score_request"):
            with suppress(TypeError):  # its `score` takes no weights
                part.set_score_request(sample_weight=True)
        if getattr(part, "scoring", None) is not None:
            part.scoring = _weighted_scoring(part.scoring)
    for stack in [part for part in parts_of(estimator) if isinstance(part, StackingClassifier)]:
        final = stack.final_estimator
        stack.final_estimator = _FinalOfStack(LogisticRegression() if final is None else final)


def _weighted_scoring(scoring: Any) -> Any:
    """Return the value of a `scoring` setting as scorers that ask for the weights."""
    if isinstance(scoring, Mapping):
        return {name: _weighted_scoring(scorer) for name, scorer in scoring.items()}
    if isinstance(scoring, list | tuple | set):
        return {name: _weighted_scoring(name) for name in scoring}
    scorer = get_scorer(scoring)
    if not hasattr(scorer, "set_score_request"):
        raise InputError(
            "The rows have weights, which its `scoring` function cannot be given. Use a metric's name, or "
            "scikit-learn's `make_scorer`."
        )
    return scorer.set_score_request(sample_weight=True)


def _accepts_groups(estimator: Any) -> bool:
    """Make the check that `fit` will make, since `consumes` overlooks the parts of a column transformer."""
    try:
        get_routing_for_object(estimator).validate_metadata(method="fit", params={"groups": None})
    except TypeError:
        return False
    return True


def _splits_by_group(part: Any) -> bool:
    """Return whether a part's `cv` may use groups. The user's own splitter is taken to; others would warn."""
    if is_frozen(part):
        return False
    splitter = getattr(part, "cv", None)
    if not hasattr(splitter, "get_n_splits") or isinstance(splitter, _WithGroups):
        return False
    if hasattr(splitter, "get_metadata_routing"):
        return bool(get_routing_for_object(splitter).consumes("split", ["groups"]))
    return True
