from typing import Annotated

from pydantic import Field

from statcmp.declarations import MANY, Many, Text
from statcmp.evaluation.parameters.fitting import Jobs
from statcmp.run.parameters.base import RunParameters


class Parameters(RunParameters):
    """Measure the tests' false positives, power and coverage by simulation."""

    shown = ("tables", "scenarios", "checkpoints", "n_jobs", "seed")

    tables: int = Field(6, ge=1, description="Simulated tables a scenario; 2000 in the full study.")
    scenarios: Annotated[list[str] | None, Many, MANY] = Field(
        None, description="Names of the scenarios to run; by default all."
    )
    checkpoints: Text | None = Field(None, description="Folder that lets an interrupted run resume.")
    n_jobs: Jobs = -1
