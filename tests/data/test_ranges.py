import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from statcmp.data.ranges import common_values, published_centiles, rounded_mean, rounded_range
from statcmp.models.splines import place_knots

TROPONINS = [19.43, 20.6, 74.46, 128.55, 170.98, 186.69, 248.86, 263.15, 307.65, 532.94, 964.93, 1583.03]


def quartiles(numbers, patients=None):
    numbers = np.asarray(numbers, dtype=float)
    centiles = np.quantile(numbers, [0.25, 0.5, 0.75], method="lower")
    return published_centiles(centiles, numbers, patients).tolist()


@pytest.mark.parametrize(
    ("numbers", "ends", "mean"),
    [
        ([7312.57], (7000, 8000), 7000),
        ([7312.57] * 4, (7000, 8000), 7000),
        ([7312.57, 7312.61], (7000, 8000), 7000),
        ([-87], (-90, -80), -90),
        ([0], (0, 0), 0),
        ([2021] * 10, (2021, 2021), 2021),
    ],
)
def test_a_few_values_have_only_a_rough_range_and_mean(numbers, ends, mean):
    numbers = np.array(numbers, dtype=float)
    assert (rounded_range(numbers), rounded_mean(numbers)) == (ends, mean)


def test_centiles_have_fewer_digits_the_fewer_the_values():
    assert quartiles(np.arange(101) * 61.73 + 1000) == [2540, 4090, 5630]
    assert quartiles(TROPONINS) == [74, 190, 310]
    assert np.isnan(quartiles(TROPONINS[:9])).all()


def test_years_and_common_values_keep_their_digits():
    assert quartiles(np.arange(1931, 1992)) == [1946, 1961, 1976]
    assert quartiles([375, 1125, 2625] * 5) == [375, 1125, 2625]


def test_a_value_is_not_common_because_one_patient_repeats_it():
    numbers, patients = np.repeat(TROPONINS, 5), np.arange(12).repeat(5)
    assert quartiles(numbers, patients) == quartiles(TROPONINS)
    assert common_values(numbers, patients).size == 0


@given(st.integers(0, 1000), st.sampled_from([0, 1, 1e3, 1e9]), st.integers(3, 7))
def test_rounded_knots_still_rise(seed, offset, n_knots):
    rng = np.random.default_rng(seed)
    numbers = offset + rng.lognormal(sigma=rng.uniform(0.1, 4), size=(12, 1))
    assert (np.diff(place_knots(numbers, n_knots)[1]) > 0).all()
