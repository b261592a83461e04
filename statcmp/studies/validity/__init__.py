"""The error rates of the tests, measured on tables whose truth is known."""

from statcmp.studies.validity.rates import Validity
from statcmp.studies.validity.scenarios import SCENARIOS
from statcmp.studies.validity.simulation import simulate

__all__ = ["SCENARIOS", "Validity", "simulate"]
