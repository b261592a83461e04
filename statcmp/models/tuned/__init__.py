"""The named models that tune their own settings, by cross-validation within the training rows."""
