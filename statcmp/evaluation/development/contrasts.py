"""Which level each of a model's effects is measured from, and which effects cannot be estimated."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from statcmp.data.coding import Columns
from statcmp.data.dataset import Dataset
from statcmp.data.derived import deduced, derived_columns, describe_identities
from statcmp.evaluation.engine.fitting import problem_of
from statcmp.findings import Finding
from statcmp.models.folds import Problem
from statcmp.models.logistic import IRLSLogisticRegression


@dataclass(frozen=True)
class Contrasts:
    """A predictor cannot vary alone if it is part of an identity, such as sbp − dbp = pulse pressure.

    Its effect is estimable only where another column of the identity goes along with it. Maximum likelihood
    leaves that column out. A penalty shares the effect among them all, so there it is worked out anew.
    """

    columns: Columns
    references: Mapping[str, object]
    following: frozenset[str] = frozenset()  # the columns that go along with the others
    aliased: tuple[str, ...] = ()
    is_deduced: bool = False  # whether the model reads the columns that follow

    @classmethod
    def of(cls, dataset: Dataset, predictors: tuple[str, ...], estimator: Any, is_regression: bool) -> Self:
        columns = problem_of(dataset).columns
        columns = columns.take([columns.names.index(name) for name in predictors if name in dataset.X])
        if not is_regression:
            return cls(columns, columns.references)
        if not isinstance(estimator, IRLSLogisticRegression):
            derived = frozenset(columns.names[at] for at in derived_columns(columns))
            return cls(columns, columns.references, derived, is_deduced=True)
        design, kept = estimator.solution_.design, estimator.solution_.columns
        used = {design.parts[factor].source for column in kept for factor in design.factors[column]}
        return cls(
            columns,
            {columns.names[at]: level for at, level in design.references.items()},
            frozenset(name for at, name in enumerate(columns.names) if at not in used),
            estimator.aliased_,
        )

    def is_estimable(self, name: str, level: str | None, against: str | None) -> bool:
        """Whether a number has an effect that the data can tell, or a level against another."""
        for identity in self.columns.identities:
            is_free = name not in self.following and self.following.intersection(identity.names)
            if identity.contrast(name, level, against) and not is_free:
                return False
        is_tied = any(name in identity.names for identity in self.columns.identities)
        if is_tied and name in self.following:
            return False
        return (name if level is None else f"{name}[{level}]") not in self.aliased

    def consistent(self, problem: Problem, made_up: np.ndarray) -> Problem:
        """The problem, with the derived columns of its made-up rows worked out from their other cells."""
        if not (self.is_deduced and self.following):
            return problem
        values = problem.values.copy()
        values[made_up[:, None], derived_columns(self.columns)] = np.nan
        values[made_up] = deduced(values[made_up], self.columns)
        return replace(problem, values=values)

    def findings(self, dataset: Dataset) -> Iterator[Finding]:
        if self.columns.identities:
            yield Finding(
                "derived_columns",
                f"{describe_identities(self.columns, dataset.label)} The effect of a derived column is not "
                "estimable. Any that is shown for its sources lets it change along with them.",
                "Name one of the columns in `exclude`.",
            )
