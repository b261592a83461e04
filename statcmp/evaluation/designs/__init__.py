"""Ways of splitting a table. Each design owns its folds, its test and its wording.

The names here import no numerical library, so that the command can check them at once.
"""

TESTS = ("split_half", "corrected_t", "5x2cv_t", "5x2cv_f", "holdout")
