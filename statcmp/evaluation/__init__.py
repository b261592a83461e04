"""From a data set to splits, fits, out-of-fold predictions and results."""
