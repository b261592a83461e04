"""A column's range in a form that can be published."""

import math

import numpy as np

FEWEST_STEPS = 5


def rounded_range(numbers: np.ndarray) -> tuple[float, float]:
    """Rounded outwards to steps of 1, 2 or 5 times a power of ten: the extremes are single patients' values.

    >>> rounded_range(np.array([51, 93.4])), rounded_range(np.array([0.31, 0.68]))
    ((50.0, 95.0), (0.3, 0.7))
    """
    low, high = float(numbers.min()), float(numbers.max())
    if not high > low:
        return low, high
    widest = (high - low) / FEWEST_STEPS
    exponent = math.floor(math.log10(widest))
    digit = next((digit for digit in (5, 2) if digit * 10.0**exponent <= widest), 1)
    step = digit * 10.0**exponent
    first, last = math.floor(round(low / step, 9)), math.ceil(round(high / step, 9))
    return min(float(f"{first * digit}e{exponent}"), low), max(float(f"{last * digit}e{exponent}"), high)
