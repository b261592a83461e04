from pydantic import Field

from statcmp.declarations import Text
from statcmp.run.parameters.base import RunParameters


class Parameters(RunParameters):
    """Index the reports of a batch, and compare its models across data sets."""

    shown = ("jobs",)

    jobs: Text | None = Field(
        None, description="Folder that holds one run's folder per job; else an example."
    )
