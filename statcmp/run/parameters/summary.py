from pydantic import Field

from statcmp.run.parameters.base import RunParameters
from statcmp.run.parameters.types import Text


class Parameters(RunParameters):
    """Index the reports of a batch, and compare its models across data sets."""

    jobs: Text | None = Field(
        None, description="Folder that holds one run's folder per job; else an example."
    )
