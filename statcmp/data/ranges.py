"""Ranges, means and centiles, rounded so that they can be published.

An extreme or a centile is some patient's own value, and the mean of a few values nearly is.
"""

import math

import numpy as np

from statcmp.data.names import MIN_CELL_COUNT

MIN_STEPS = 5
MIN_SUMMARISED = 10  # fewer values get no centiles, and only a rough mean and range
MIN_FOR_THREE_DIGITS = 20  # the centiles of fewer values keep two digits
MIN_CENTILE_STEPS = 20  # in the range, so that calendar years, for one, keep their fourth digit


def rounded_range(numbers: np.ndarray) -> tuple[float, float]:
    """Return the range, rounded outwards to steps of 1, 2 or 5 times a power of ten.

    >>> rounded_range(np.linspace(51, 93.4)), rounded_range(np.array([7312.57]))
    ((50.0, 95.0), (7000.0, 8000.0))
    """
    low, high = float(numbers.min()), float(numbers.max())
    if not (width := _width(numbers)) > 0:
        return low, high
    ends = _multiples(low, high, width / MIN_STEPS)
    return min(ends[0], low), max(ends[-1], high)


def rounded_mean(numbers: np.ndarray, weights: np.ndarray | None = None) -> float:
    """Return the mean, rounded to the steps of `rounded_range` if it is that of only a few values.

    >>> rounded_mean(np.array([1.19, 7312.57]))
    4000.0
    """
    mean = float(numbers.mean() if weights is None else (numbers * weights).sum() / weights.sum())
    if len(numbers) >= MIN_SUMMARISED or not (width := _width(numbers)) > 0:
        return mean
    return min(_multiples(mean, mean, width / MIN_STEPS), key=lambda step: abs(step - mean))


def nearly_empty(values: np.ndarray) -> np.ndarray:
    """Return the positions of the columns whose missing values leave too few to summarise."""
    return np.flatnonzero((~np.isnan(values)).sum(axis=0) < min(MIN_SUMMARISED, len(values)))


def rounded_centiles(centiles: np.ndarray, numbers: np.ndarray, *, down: bool = False) -> np.ndarray:
    """Round centiles of the `numbers`, both along the last axis, to three significant digits.

    They keep two if the values are few, or fewer than three lie beyond them. They keep more where a step
    of the last digit would pass a twentieth of the range.

    >>> rounded_centiles(np.array([1021.4, 5467.89]), np.linspace(1000, 9000, 100)).tolist()
    [1000.0, 5470.0]
    """
    values, at = numbers[..., None, :], centiles[..., None]
    beyond = np.minimum((values <= at).sum(axis=-1), (values >= at).sum(axis=-1))
    is_rough = (beyond < MIN_CELL_COUNT) | ((~np.isnan(values)).sum(axis=-1) < MIN_FOR_THREE_DIGITS)
    width = np.fmax.reduce(values, axis=-1) - np.fmin.reduce(values, axis=-1)
    longest = np.minimum(np.abs(centiles) / np.where(is_rough, 10, 100), width / MIN_CENTILE_STEPS)
    places = -np.floor(np.log10(np.where(longest > 0, longest, 1))).astype(int)
    pairs = zip(centiles.ravel().tolist(), places.ravel().tolist(), strict=True)
    return np.reshape([_rounded(centile, own, down) for centile, own in pairs], centiles.shape)


def published_centiles(
    centiles: np.ndarray, numbers: np.ndarray, patients: np.ndarray | None, *, down: bool = False
) -> np.ndarray:
    """Round one column's centiles, except those that are common values. Too few values give NaN."""
    values = _once_per_patient(numbers, patients)
    if len(values) < MIN_SUMMARISED:
        return np.full(len(centiles), np.nan)
    is_common = (values == centiles[:, None]).sum(axis=1) >= MIN_CELL_COUNT
    return np.where(is_common, centiles, rounded_centiles(centiles, values, down=down))


def common_values(numbers: np.ndarray, patients: np.ndarray | None) -> np.ndarray:
    """Return, in order, the values that enough patients share for them to be quoted."""
    values, counts = np.unique(_once_per_patient(numbers, patients), return_counts=True)
    return values[counts >= MIN_CELL_COUNT]


def round_steps(low: float, high: float, fewest: int) -> np.ndarray:
    """Return both ends, and the round numbers that cut the span into at least `fewest` steps.

    >>> round_steps(47, 73, 2).tolist()
    [47.0, 50.0, 60.0, 70.0, 73.0]
    """
    return np.unique(np.clip(_multiples(low, high, (high - low) / fewest) if high > low else low, low, high))


def _width(numbers: np.ndarray) -> float:
    """Return the range's width. A few values count as spread from zero, or close ones would stay exact."""
    few = len(numbers) < MIN_SUMMARISED
    return float(max(np.ptp(numbers), np.abs(numbers).max() if few else 0))


def _multiples(low: float, high: float, longest: float) -> list[float]:
    """Return the multiples of a round step of at most `longest` that cover `low` to `high`."""
    exponent = math.floor(math.log10(longest))
    digit = next((digit for digit in (5, 2) if digit * 10.0**exponent <= longest), 1)
    step = digit * 10.0**exponent
    first, last = math.floor(round(low / step, 9)), math.ceil(round(high / step, 9))
    return [float(f"{count * digit}e{exponent}") for count in range(first, last + 1)]


def _rounded(number: float, places: int, down: bool) -> float:
    nearest = round(number, places)
    return round(nearest - 10.0**-places, places) if down and nearest > number else nearest


def _once_per_patient(numbers: np.ndarray, patients: np.ndarray | None) -> np.ndarray:
    """Return the observed values, counting a value only once for each patient."""
    known = ~np.isnan(numbers)
    return numbers[known] if patients is None else np.unique(numbers[known] + 1j * patients[known]).real
