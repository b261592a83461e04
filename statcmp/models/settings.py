"""Checks of an estimator's settings, each failing in one line."""

import math
from numbers import Integral, Real
from typing import Any

import torch
from sklearn.utils import check_random_state

from statcmp.errors import InputError, require, require_choice

DTYPES = {"float32": torch.float32, "float64": torch.float64}


def is_count(value: object, least: int = 1) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool) and int(value) >= least


def as_number(value: object) -> float:
    """The value if it is a finite number, else NaN, which fails every comparison."""
    is_number = isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)
    return float(value) if is_number else math.nan  # type: ignore[arg-type]


def dtype_of(name: str) -> torch.dtype:
    require_choice("dtype", name, DTYPES)
    return DTYPES[name]


def device_of(name: str | torch.device) -> torch.device:
    try:
        return torch.empty(0, device=name).device
    except (RuntimeError, AssertionError, ImportError, TypeError):
        raise InputError(f"This installation of torch cannot use device {name!r}. Try 'cpu'.") from None


def seed_of(random_state: Any) -> int:
    """An integer as it is; otherwise a draw from the given generator or, for None, from NumPy's own."""
    if isinstance(random_state, Integral):
        require(is_count(random_state, 0), "random_state", random_state, "0 or more")
        return int(random_state)
    return int(check_random_state(random_state).randint(2**31 - 1))
