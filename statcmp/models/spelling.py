"""Estimators and their settings as text: whole, and without the settings left at their defaults."""

import inspect
import re
from collections.abc import Collection, Mapping
from functools import partial
from typing import Any

import numpy as np

# Anything longer is data, such as the rows of a split, and a report holds none.
MOST_VALUES = 100


def spelt(value: Any) -> str:
    """Much as the value would be typed.

    >>> from sklearn.svm import SVC
    >>> spelt([SVC(C=2.0, kernel="rbf"), np.log1p])
    '[SVC(C=2.0), log1p]'
    """
    if hasattr(value, "__qualname__") or isinstance(value, np.ufunc):
        return value.__name__
    if hasattr(value, "shape") and hasattr(value, "__array__") and np.ndim(value):
        is_data = np.prod(value.shape) > MOST_VALUES or hasattr(value, "columns")
        return f"<{' by '.join(map(str, value.shape))} values>" if is_data else spelt(value.tolist())
    if isinstance(value, np.generic):
        return repr(value.item())
    if isinstance(value, Mapping | list | tuple | set | frozenset):
        return _collection(value)
    if isinstance(value, partial):
        return _call("partial", value.keywords, value.func, *value.args)
    if hasattr(value, "rvs") and hasattr(value, "dist"):  # one of SciPy's distributions
        return _call(value.dist.name, value.kwds, *value.args)
    is_splitter = hasattr(value, "get_n_splits")
    if hasattr(value, "get_params") or is_splitter or type(value).__repr__ is object.__repr__:
        return _call(type(value).__name__, changed_settings(value))
    if isinstance(value, str):
        return repr(value)
    return re.sub(r" at 0x[0-9a-fA-F]+", "", " ".join(repr(value).split()))


def spelt_without(estimator: Any, names: Collection[str]) -> str:
    settings = {name: value for name, value in changed_settings(estimator).items() if name not in names}
    return _call(type(estimator).__name__, settings)


def plain(value: Any) -> Any:
    """A setting as JSON can hold it: numbers, text and tuples of them as they are, the rest spelt out."""
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, list | tuple):
        return tuple(map(plain, value))
    return value if isinstance(value, int | float | str | None) else spelt(value)


def _collection(values: Any) -> str:
    if len(values) > MOST_VALUES:
        return f"<{len(values)} values>"
    if isinstance(values, Mapping):
        return f"{{{', '.join(f'{spelt(key)}: {spelt(value)}' for key, value in values.items())}}}"
    items = [spelt(value) for value in values]
    if isinstance(values, tuple):
        return f"({items[0]},)" if len(items) == 1 else f"({', '.join(items)})"
    return f"[{', '.join(items)}]" if isinstance(values, list) else f"{{{', '.join(sorted(items))}}}"


def _call(name: str, keywords: Mapping[str, Any], *arguments: Any) -> str:
    parts = [*map(spelt, arguments), *(f"{key}={spelt(value)}" for key, value in keywords.items())]
    return f"{name}({', '.join(parts)})"


def changed_settings(value: Any) -> dict[str, Any]:
    defaults = _defaults(type(value))
    if hasattr(value, "get_params"):
        settings = value.get_params(deep=False)
    else:
        known = {**getattr(value, "cvargs", {}), **getattr(value, "__dict__", {})}
        arguments = inspect.signature(type(value).__init__).parameters
        settings = {name: known[name] for name in arguments if name in known}
    return {
        name: setting
        for name, setting in settings.items()
        if name not in defaults or spelt(setting) != spelt(defaults[name])
    }


def _defaults(kind: type) -> dict[str, Any]:
    """Those of the base classes too, since XGBoost hands most settings on to its base as `**kwargs`."""
    defaults: dict[str, Any] = {}
    for base in kind.__mro__:
        if inspect.isfunction(initialiser := vars(base).get("__init__")):
            for name, parameter in inspect.signature(initialiser).parameters.items():
                defaults.setdefault(name, parameter.default)
    return defaults
