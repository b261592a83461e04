"""The rows that a model learns from or predicts, in the form that it takes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from statcmp.data.coding import Impute
from statcmp.data.dataset import Dataset
from statcmp.evaluation.engine.fitting import problem_of
from statcmp.evaluation.engine.lineup.raw_inputs import GivenTable, RawColumns
from statcmp.models.folds import Problem


@dataclass(frozen=True)
class Tables:
    """The table that models learn from, and perhaps an external one, whose rows are numbered after it."""

    data: Any
    dataset: Dataset
    external_data: Any = None
    external: Dataset | None = None
    impute: Impute = "mean"
    n_imputations: int = 20

    def coded_problem(self, predictors: Sequence[str]) -> Problem:
        names = self._encoded.columns.names
        if tuple(predictors) == names:
            return self._encoded
        return self._encoded.of_columns([names.index(name) for name in predictors])

    def raw_columns(self, predictors: Sequence[str]) -> RawColumns:
        labels = {name: self._given.columns[name].name for name in predictors}
        source, is_array = self.dataset.source, self.array_width is not None
        columns = RawColumns(labels, self.dataset.missing_codes, source.substitutions, is_array)
        return columns.typed_like(self._given, self.dataset)

    @property
    def array_width(self) -> int | None:
        """None unless the table is an array without names, whose columns are known by position alone."""
        is_array = isinstance(self.data, np.ndarray) and not self.data.dtype.names
        return self.data.shape[1] if is_array else None

    def raw_problem(self, columns: RawColumns) -> Problem:
        table, later = columns.of(self._given, self.dataset.rows - 1), None
        if self.external is not None:
            later = columns.of(self._given_later, self.external.rows - 1, self.external.X)
        return replace(self._encoded.of_columns([]), table=table, later_table=later)

    @cached_property
    def _given(self) -> GivenTable:
        return GivenTable(self.data)

    @cached_property
    def _given_later(self) -> GivenTable:
        return GivenTable(self.external_data)

    @cached_property
    def _encoded(self) -> Problem:
        problem = replace(problem_of(self.dataset), impute=self.impute, n_imputations=self.n_imputations)
        external = self.external
        if external is None:
            return problem
        unknown = np.full(len(external.y), -1)
        return replace(
            problem,
            values=np.concatenate([problem.values, problem.columns.encode(external.X)]),
            y=np.concatenate([problem.y, external.y]),
            clusters=None if problem.clusters is None else np.concatenate([problem.clusters, unknown]),
        )
