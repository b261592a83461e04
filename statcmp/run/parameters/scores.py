from typing import Any

from statcmp.data.parameters import ReadingOptions
from statcmp.evaluation.parameters.scores import ScoresSettings
from statcmp.run.parameters.base import DataParameters


class Parameters(ScoresSettings, DataParameters, ReadingOptions):
    """Compare models from their scores in the folds of a cross-validation, or on many data sets."""

    shown = ("data", "metric", "folds", "test_share", "dataset")

    @staticmethod
    def example() -> Any:
        from statcmp.evaluation.saved.examples import example_scores

        return example_scores()
