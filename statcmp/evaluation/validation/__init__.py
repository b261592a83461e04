"""Validating an existing model on a new cohort, and updating it."""
