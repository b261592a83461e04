"""Looking inside an estimator: its steps, members and candidates, and their settings."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from sklearn.calibration import CalibratedClassifierCV
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.model_selection._search import BaseSearchCV
from sklearn.pipeline import Pipeline

# These hand their columns to the estimator inside unchanged.
WRAPPERS = (BaseSearchCV, CalibratedClassifierCV, FixedThresholdClassifier, TunedThresholdClassifierCV)
GRIDS = ("param_grid", "param_distributions")
# LightGBM and XGBoost have a `device` too, with other names and other builds.
TORCH_PACKAGES = {"statcmp", "skorch"}


def is_frozen(part: Any) -> bool:
    """Whether it stays fitted when it is cloned, as a `FrozenEstimator` does."""
    return (
        hasattr(part, "__sklearn_clone__") and _overrides_cloning(part) and part.__sklearn_clone__() is part
    )


def _overrides_cloning(part: Any) -> bool:
    return type(part).__sklearn_clone__.__qualname__ != "BaseEstimator.__sklearn_clone__"


def parts_of(value: Any, within: Any = object) -> Iterator[Any]:
    """Every estimator in a value, outermost first, looking only `within` those classes.

    A frozen one stays shut, and so unchanged.
    """
    if hasattr(value, "get_params") and not isinstance(value, type):
        yield value
        if isinstance(value, within) and not is_frozen(value):
            yield from parts_of(value.get_params(deep=False), within)
    elif isinstance(value, Mapping | list | tuple):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from parts_of(item, within)


def settings_of(estimator: Any) -> Iterator[tuple[str, Any]]:
    """The name and value of each setting of each part, with the values that a search will try."""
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
    """The estimator inside any searches, calibrators and thresholds."""
    while isinstance(estimator, WRAPPERS) and estimator.estimator is not None:
        estimator = estimator.estimator
    return estimator


def steps_of(estimator: Any) -> Iterator[Any]:
    """The estimator and, if it is a pipeline, its steps: the parts that are fitted to all of its rows."""
    yield estimator
    if isinstance(estimator, Pipeline):
        for _, step in estimator.steps:
            yield from steps_of(step)


def predicting_parts(fitted: Any) -> Iterator[Any]:
    """Yield a fitted estimator, and each inner one that it hands a prediction on to."""
    yield fitted
    if isinstance(fitted, Pipeline):
        yield from predicting_parts(fitted.steps[-1][1])
    elif isinstance(fitted, BaseSearchCV):
        yield from predicting_parts(fitted.best_estimator_)
    elif isinstance(fitted, FrozenEstimator):
        yield from predicting_parts(fitted.estimator)
    elif isinstance(fitted, FixedThresholdClassifier | TunedThresholdClassifierCV):
        yield from predicting_parts(getattr(fitted, "estimator_", fitted.estimator))


def tunes_itself(estimator: Any) -> bool:
    """Whether a part searches its settings. By convention the names of such classes end in CV."""
    return any(
        isinstance(part, BaseSearchCV)
        or (type(part).__name__.endswith("CV") and not isinstance(part, WRAPPERS))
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
