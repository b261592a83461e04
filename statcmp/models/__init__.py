"""scikit-learn estimators, each able to fit many folds in one call."""
