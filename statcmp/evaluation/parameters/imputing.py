"""The parameters that say what is done about missing values."""

from typing import Annotated, Any

from pydantic import Field

from statcmp.declarations import one_of

KIND = "way of imputing"

CompareImpute = Annotated[
    Any,
    one_of(KIND, ("mean", "regression")),
    Field(description="Fill gaps in each fold by the mean or commonest level, or by regression."),
]
DevelopImpute = Annotated[
    Any,
    one_of(KIND, ("mean", "regression", "multiple")),
    Field(description="Fill gaps by the mean or commonest level, by regression, or by multiple imputation."),
]
LogisticImpute = Annotated[
    Any,
    one_of(KIND, ("none", "multiple")),
    Field(description="none drops incomplete rows, as SPSS does; multiple imputes them and pools the fits."),
]
Imputations = Annotated[int, Field(ge=2, le=200, description="How many imputations `multiple` pools.")]
