"""The parameters of `analyse_logistic`."""

import re
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, ValidationInfo, model_validator

from statcmp.data.parameters import Allow, Roles
from statcmp.declarations import AS_GIVEN, MANY, Name, Names, TypeName, as_list, one_of
from statcmp.errors import InputError
from statcmp.evaluation import parameters as shared


def _as_mapping(value: Any, info: ValidationInfo) -> Any:
    """Turn pairs written `race=white` or `race:white` into a mapping."""
    items = as_list(value, info)
    if not isinstance(items, list):
        return items
    mapping = {}
    for item in items:
        pair = re.fullmatch(r"(.+?)=(.+)", str(item)) or re.fullmatch(r"(.+?):(.+)", str(item))
        if isinstance(item, dict):
            mapping.update(item)
        elif pair:
            mapping[pair[1].strip()] = pair[2].strip()
        else:
            raise ValueError(f"write the column and its level as race=white, not {item!r}")
    return mapping


LevelByColumn = Annotated[
    dict[Name, Name] | None, BeforeValidator(_as_mapping), AS_GIVEN, MANY, TypeName("dict")
]


NOT_WITH_MATCHED = (
    *("groups", "weights", "trials", "impute", "pool", "selection", "firth", "intervals"),
    *("baseline_tests", "threshold", "new_cases"),
)


class LogisticSettings(Roles):
    """The parameters of `analyse_logistic`."""

    allow: Allow = None
    interactions: Names = Field(None, description="Products of predictors, such as age*sex.")
    splines: Names = Field(None, description="Numbers whose effect may curve, by a restricted cubic spline.")
    n_knots: int = Field(4, ge=3, le=7, description="Knots of each spline.")
    reference: Annotated[Any, one_of("reference", ("first", "last"))] = Field(
        "last", description="The level that the others are compared with: last, as in SPSS, or first."
    )
    reference_levels: LevelByColumn = Field(
        None, description="Reference levels of particular columns, such as race:white."
    )
    matched: Name | None = Field(None, description="Column that names matched sets, for a conditional fit.")
    weights: Name | None = Field(None, description="Column that counts the cases in each row.")
    counts: bool = Field(False, description="The weights count cases, however large they are.")
    trials: Name | None = Field(
        None, description="Column that counts each row's trials; target counts events."
    )
    impute: Annotated[Any, one_of("way of imputing", ("none", "multiple"))] = Field(
        "none", description="With none, incomplete rows are dropped as in SPSS; multiple imputes and pools."
    )
    n_imputations: shared.Imputations = 20
    pool: bool = Field(False, description="Pool the stacked imputations of a file by Rubin's rules.")
    selection: Annotated[Any, one_of("selection", ("enter", "forward", "backward"))] = Field(
        "enter", description="Which terms are fitted: enter (all), or stepwise forward or backward."
    )
    removal: Annotated[Any, one_of("removal test", ("conditional", "lr", "wald"))] = Field(
        "conditional", description="The test by which selection removes a term: conditional, lr or wald."
    )
    p_enter: float = Field(0.05, gt=0, lt=1, description="Selection enters a term below this p-value.")
    p_remove: float = Field(0.10, gt=0, lt=1, description="Selection removes a term above this p-value.")
    keep: Names = Field(None, description="Terms of a first block, which selection may not remove.")
    firth: bool = Field(False, description="Use Firth's penalised fit even without separation.")
    intervals: Annotated[Any, one_of("kind of intervals", ("wald", "profile"))] = Field(
        "wald", description="For the odds ratios: wald or profile."
    )
    baseline_by: Name | None = Field(None, description="Column that groups Table 1, in place of the outcome.")
    baseline_tests: bool = Field(False, description="Add p-values to Table 1.")
    threshold: shared.Threshold = 0.5
    new_cases: shared.NewCases = None
    seed: shared.Seed = 0
    n_jobs: shared.Jobs = -1

    @model_validator(mode="after")
    def _check_combination(self) -> Self:
        for name in NOT_WITH_MATCHED if self.matched is not None else ():
            if repr(getattr(self, name)) != repr(type(self).model_fields[name].default):
                raise InputError(f"`{name}` cannot be combined with `matched`. Leave it out.")
        if self.weights is not None and self.trials is not None:
            raise InputError("Give `weights` or `trials`, not both.")
        if self.p_enter > self.p_remove:
            raise InputError(f"p_enter ({self.p_enter:g}) may not exceed p_remove ({self.p_remove:g}).")
        if self.pool and self.imputation is not None:
            raise InputError("Give `pool` or `imputation`, not both.")
        imputes = self.impute == "multiple"
        if imputes and (self.pool or self.imputation):
            raise InputError("The file's own imputations leave `impute` nothing to do. Leave it out.")
        if imputes and (self.weights is not None or self.trials is not None):
            raise InputError("`impute` needs a row for each case: no `weights` or `trials`.")
        if (self.pool or imputes) and (self.selection != "enter" or self.intervals != "wald"):
            name = "impute" if imputes else "pool"
            raise InputError(f"`{name}` needs one model with Wald intervals: no `selection` or `intervals`.")
        return self
