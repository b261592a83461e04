"""The parameters of `analyse_mlp`, other than the network's own."""

from typing import Annotated

from pydantic import Field, NonNegativeFloat

from statcmp.data.parameters import LaterTableOptions, Roles
from statcmp.declarations import AS_GIVEN, MANY, InputFile, Many, Name
from statcmp.evaluation.parameters.fitting import Jobs, Seed


class MLPSettings(LaterTableOptions, Roles):
    shares: Annotated[list[NonNegativeFloat], Field(min_length=3, max_length=3), Many, AS_GIVEN, MANY] = (
        Field([60, 20, 20], description="Relative sizes of training, testing and holdout.")
    )
    partition: Name | None = Field(
        None, description="Column that replaces shares: above 0 trains, 0 tests, below 0 is held out."
    )
    sensitivity: bool = Field(False, description="Also cross-validate other settings, without the holdout.")
    new_cases: InputFile = Field(None, description="A second file to score, into new_cases.csv.")
    seed: Seed = 0
    n_jobs: Jobs = -1
