"""Imputation: by a regression rule without the outcome, or multiply by chained equations with it."""
