"""Filling gaps: by a rule that never sees the outcome, or many times over by chained equations that do."""
