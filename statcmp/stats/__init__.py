"""Tests, intervals and metrics, as pure functions on arrays."""
