"""The error rates of the tests, measured on tables whose truth is known."""

from statcmp.studies.validity.scenarios import SCENARIOS
from statcmp.studies.validity.simulation import Validity, simulate

__all__ = ["SCENARIOS", "Validity", "simulate"]
