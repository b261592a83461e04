"""Looking inside an estimator: its steps, members and candidates, and their settings."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.calibration import CalibratedClassifierCV
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.pipeline import Pipeline

# These, like a search, hand their columns to the estimator inside unchanged.
WRAPPERS = (CalibratedClassifierCV, FixedThresholdClassifier, TunedThresholdClassifierCV)
GRIDS = ("param_grid", "param_distributions")
# LightGBM and XGBoost have a `device` too, with other names and other builds.
TORCH_PACKAGES = {"statcmp", "skorch"}


def is_frozen(part: Any) -> bool:
    """Return whether an estimator stays fitted when it is cloned, as a `FrozenEstimator` does."""
    own_clone = getattr(type(part), "__sklearn_clone__", BaseEstimator.__sklearn_clone__)
    return own_clone is not BaseEstimator.__sklearn_clone__ and own_clone(part) is part


def is_search(part: Any) -> bool:
    """Return whether an estimator is a search such as `GridSearchCV`. Their base class is not public."""
    return {"estimator", "cv", "refit", "error_score"} <= getattr(part, "__dict__", {}).keys()


def parts_of(value: Any, within: Any = object) -> Iterator[Any]:
    """Yield every estimator in a value, outermost first, looking only `within` those classes.

    The inside of a frozen estimator is left out, so that nothing changes it.
    """
    if hasattr(value, "get_params") and not isinstance(value, type):
        yield value
        if isinstance(value, within) and not is_frozen(value):
            yield from parts_of(value.get_params(deep=False), within)
    elif isinstance(value, Mapping | list | tuple):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from parts_of(item, within)


def settings_of(estimator: Any) -> Iterator[tuple[str, Any]]:
    """Yield the name and value of each setting of each part, with the values that a search will try."""
    for part in parts_of(estimator):
        for name, value in part.get_params(deep=False).items():
            if name in GRIDS:
                yield from _tried(value)
            else:
                yield name, value


def _tried(grids: Any) -> Iterator[tuple[str, Any]]:
    for grid in grids if isinstance(grids, list | tuple) else [grids]:
        for path, values in grid.items():
            if isinstance(values, list | tuple | np.ndarray):
                yield from ((path.rpartition("__")[2], value) for value in values)


def core_of(estimator: Any) -> Any:
    """Return the estimator inside any searches, calibrators and thresholds."""
    while (is_search(estimator) or isinstance(estimator, WRAPPERS)) and estimator.estimator is not None:
        estimator = estimator.estimator
    return estimator


def steps_of(estimator: Any) -> Iterator[Any]:
    """Yield the estimator and, if it is a pipeline, its steps, which are fitted to all of its rows."""
    yield estimator
    if isinstance(estimator, Pipeline):
        for _, step in estimator.steps:
            yield from steps_of(step)


def predicting_parts(fitted: Any) -> Iterator[Any]:
    """Yield a fitted estimator, and each inner one that it hands a prediction on to."""
    yield fitted
    if isinstance(fitted, Pipeline):
        yield from predicting_parts(fitted.steps[-1][1])
    elif is_search(fitted):
        yield from predicting_parts(fitted.best_estimator_)
    elif isinstance(fitted, FrozenEstimator):
        yield from predicting_parts(fitted.estimator)
    elif isinstance(fitted, FixedThresholdClassifier | TunedThresholdClassifierCV):
        yield from predicting_parts(getattr(fitted, "estimator_", fitted.estimator))


def tunes_itself(estimator: Any) -> bool:
    """Return whether a part searches its settings. By convention the names of such classes end in CV."""
    return any(
        is_search(part) or (type(part).__name__.endswith("CV") and not isinstance(part, WRAPPERS))
        for part in parts_of(estimator)
    )


def move_nets(estimator: Any, device: str) -> None:
    """Set the device of the nets that are on the CPU. One that names another device keeps it."""
    for net in _nets(estimator):
        if str(net.device) == "cpu":
            net.set_params(device=device)


def uses_device(estimator: Any) -> bool:
    return any(str(net.device) != "cpu" for net in _nets(estimator))


def _nets(estimator: Any) -> Iterator[Any]:
    for part in parts_of(estimator):
        packages = {kind.__module__.partition(".")[0] for kind in type(part).__mro__}
        if packages & TORCH_PACKAGES and not is_frozen(part) and "device" in part.get_params(deep=False):
            yield part
