"""Comparing models on many data sets: by `benchmark`, or from the jobs of a batch."""
