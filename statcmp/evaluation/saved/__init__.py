"""Comparing models that statcmp did not fit, from their saved predictions or scores."""
