import pytest
from hypothesis import given
from hypothesis import strategies as st

from statcmp import InputError, stats


def test_the_three_aims_match_pmsampsize():
    """pmsampsize(type="b", csrsquared=0.288, parameters=24, prevalence=0.174)"""
    size = stats.sample_size(parameters=24, prevalence=0.174, cox_snell=0.288)
    assert (size.for_shrinkage, size.for_optimism, size.for_overall_risk) == (623, 662, 221)
    assert (size.rows, size.events) == (662, 116)


def test_the_pre_eclampsia_example_of_riley_and_colleagues():
    """BMJ 2020;368:m441, which takes 0.05 as about 15% of the largest R²."""
    assert stats.sample_size(parameters=30, prevalence=0.05, cox_snell=0.05).rows == 5249
    assert stats.sample_size(parameters=30, prevalence=0.05).cox_snell == pytest.approx(0.05, abs=0.001)


@given(st.integers(1, 500), st.floats(0.001, 0.999))
def test_more_parameters_need_no_fewer_rows_whichever_class_is_the_event(parameters, prevalence):
    rows = stats.sample_size(parameters=parameters, prevalence=prevalence).rows
    assert stats.sample_size(parameters=parameters + 1, prevalence=prevalence).rows >= rows
    assert stats.sample_size(parameters=parameters, prevalence=1 - prevalence).rows == pytest.approx(
        rows, abs=1
    )


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        ({"parameters": 0}, "parameters"),
        ({"parameters": float("inf")}, "parameters"),
        ({"prevalence": 17.4}, "prevalence"),
        ({"cox_snell": 0.7}, "0.603"),
    ],
)
def test_impossible_assumptions_are_named(wrong, message):
    with pytest.raises(InputError, match=message):
        stats.sample_size(**{"parameters": 24, "prevalence": 0.174, "cox_snell": 0.288} | wrong)
