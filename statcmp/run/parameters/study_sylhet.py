from typing import Annotated, Literal

from pydantic import Field

from statcmp.declarations import MANY, InputFile, Many
from statcmp.evaluation.parameters.fitting import Jobs
from statcmp.run.parameters.base import RunParameters


class Parameters(RunParameters):
    """Rerun the published study of variable-weight nets on the Sylhet questionnaire."""

    shown = (
        "data",
        "n_seeds",
        "n_halvings",
        "hidden_units",
        "penalties",
        "epochs",
        "n_trees",
        "test_share",
        "dtype",
        "n_jobs",
        "seed",
    )

    data: InputFile = Field(None, description="A local copy of UCI's data set 529; else it is downloaded.")
    n_seeds: int = Field(2, ge=2, le=10, description="Runs of each protocol; 10 in the full study.")
    n_halvings: int = Field(2, ge=2, le=20, description="Halvings for the test; 20 in the full study.")
    hidden_units: Annotated[list[Annotated[int, Field(ge=4, le=256)]], Many, MANY] = Field(
        [8], min_length=1, description="Sizes that the search tries; 16 and 32 in the full study."
    )
    penalties: Annotated[list[Annotated[float, Field(ge=0)]], Many, MANY] = Field(
        [0.3, 3.0], min_length=1, description="L2 penalties that it tries; 0.03, 0.3 and 3 in the full study."
    )
    epochs: int = Field(30, ge=1, description="Training steps of each net; 200 in the full study.")
    n_trees: int = Field(10, ge=1, description="Trees of the forest; 100 in the full study.")
    test_share: float = Field(0.2, ge=0.05, le=0.5, description="Share that the percentage split holds out.")
    dtype: Literal["float32", "float64"] = Field(
        "float64", description="Precision of the nets; float32, which is faster, in the full study."
    )
    n_jobs: Jobs = -1
