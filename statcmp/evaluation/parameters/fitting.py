"""Parameters that several analyses share."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from statcmp.errors import InputError


def _has_workers(n_jobs: int) -> int:
    if n_jobs == 0:
        raise InputError("Parameter 'n_jobs': give a number of processes, or -1 for every core, not 0.")
    return n_jobs


Seed = Annotated[int, Field(ge=0, lt=2**32, description="Fixes every random choice.")]
Jobs = Annotated[
    int, AfterValidator(_has_workers), Field(description="Processes to fit with; -1 uses every core.")
]
Dtype = Annotated[
    Literal["float32", "float64"] | None,
    Field(description="Precision of the nets: float32, or float64 as the embedded example has it."),
]
Device = Annotated[
    str, Field(description="Where the nets train: cpu, or a torch device such as cuda, cuda:1 or mps.")
]
Threshold = Annotated[
    float, Field(gt=0, lt=1, description="Predicted risk from which a case is classed an event.")
]
