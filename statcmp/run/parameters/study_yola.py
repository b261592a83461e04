from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from statcmp.declarations import InputFile, Name, Names, one_of
from statcmp.errors import InputError
from statcmp.evaluation.designs import TESTS
from statcmp.evaluation.parameters.fitting import Jobs
from statcmp.run.parameters.base import ReadingParameters, RunParameters

ROLES = ("target", "positive", "groups", "predictors")


class Parameters(RunParameters, ReadingParameters):
    """Run the Yola diabetes study's protocol, on a synthetic cohort or on real records."""

    shown = (
        "data",
        "target",
        "positive",
        "groups",
        "predictors",
        "n_partitions",
        "test",
        "dtype",
        "n_jobs",
        "seed",
    )

    data: InputFile = Field(None, description="A file of real records; else a synthetic cohort is drawn.")
    target: Name | None = Field(None, description="The outcome column of those records.")
    positive: Names = Field(None, description="The outcome's label, or labels, that count as the event.")
    groups: Name | None = Field(
        None, description="Column that names the patient, if patients have several rows."
    )
    predictors: Names = Field(None, description="Columns to predict from; by default all that can.")
    n_partitions: int = Field(
        2, ge=1, le=200, description="Random 70/20/10 partitions; 30 in the full study."
    )
    test: Annotated[str, one_of("test", TESTS)] | None = Field(
        None, description="By default split_half for real records, else the quicker 5x2cv_f."
    )
    dtype: Literal["float32", "float64"] = Field("float64", description="Precision of the nets.")
    n_jobs: Jobs = -1

    @model_validator(mode="after")
    def _has_records_for_its_roles(self) -> Self:
        if self.data is not None and self.target is None:
            raise InputError("Name the outcome column with `target`.")
        if self.data is None and (given := [name for name in ROLES if getattr(self, name) is not None]):
            raise InputError(f"`{given[0]}` describes real records. Name their file with `data`.")
        return self

    @property
    def protocol(self) -> dict[str, Any]:
        """The arguments of `yola_study`, but for the data."""
        test = self.test or ("5x2cv_f" if self.data is None else "split_half")
        return self.model_dump(include={*ROLES, "n_partitions", "dtype", "seed", "n_jobs"}) | {"test": test}
