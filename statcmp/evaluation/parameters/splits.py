"""The parameters that say how a table is split."""

from collections.abc import Hashable
from numbers import Integral
from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from statcmp.declarations import Declaration, InputFile, Name, one_of
from statcmp.errors import InputError
from statcmp.evaluation.designs import TESTS
from statcmp.evaluation.parameters.fitting import Seed

# Each way of splitting, with the values of `test` that it allows.
ALLOWED_TESTS = {
    "folds": ("split_half", "corrected_t"),
    "repeats": ("split_half", "corrected_t"),
    "cv": ("split_half", "corrected_t"),
    "site": (),
    "time": ("holdout",),
    "external": ("holdout",),
}


class SplitSettings(Declaration):
    test: Annotated[str, one_of("test", TESTS)] | None = Field(
        None, description=f"One of {', '.join(TESTS)}; the first by default."
    )
    folds: int | None = Field(None, ge=2, le=100, description="Folds of cross-validation; 10 by default.")
    repeats: int | None = Field(
        None, ge=1, le=100, description="Repeats of it; by default 10, or fewer for a large table."
    )
    cv: Any = Field(
        None, description="Your own splits: a column of fold numbers, or a scikit-learn splitter."
    )
    site: Name | None = Field(None, description="Column of four or more sites, to hold out one at a time.")
    time: Name | None = Field(None, description="Column of dates or years, to test on the later rows.")
    split_at: Any = Field(None, description="The first time that is tested; by default the last 30% are.")
    external: InputFile = Field(
        None, description="A second file to test on, after fitting on all of the first."
    )
    seed: Seed = 0

    @property
    def columns(self) -> dict[Any, str]:
        """Those that the design takes, which are therefore no predictors, with their jobs."""
        jobs = {self.site: "site", self.time: "time", self.cv if isinstance(self.cv, str) else None: "fold"}
        return {name: job for name, job in jobs.items() if name is not None}

    @model_validator(mode="after")
    def _has_one_design(self) -> Self:
        given = [name for name in ALLOWED_TESTS if getattr(self, name) is not None]
        if len(given) > 1 and given != ["folds", "repeats"]:
            raise InputError(f"`{given[0]}` and `{given[-1]}` are different ways to split a table. Give one.")
        if given and self.test not in (None, *ALLOWED_TESTS[given[0]]):
            raise InputError(
                f"`{given[0]}` cannot be combined with test {self.test!r}. Leave one of them out."
            )
        if self.split_at is not None and self.time is None:
            raise InputError("`split_at` needs `time`, the column of dates.")
        if isinstance(self.cv, Integral) or (isinstance(self.cv, str) and self.cv.isdigit()):
            raise InputError(f"`cv` takes a column or a splitter. For {self.cv} folds, give `folds`.")
        if isinstance(self.cv, type):
            raise InputError(f"`cv` takes a splitter, not its class. Write {self.cv.__name__}().")
        for name in ("site", "time"):
            if not isinstance(getattr(self, name), Hashable):
                raise InputError(f"`{name}` takes a column's name. Add these values to the table first.")
        return self
