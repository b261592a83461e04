"""How a model would do in use: at several thresholds, in subgroups, and beside a base model."""
