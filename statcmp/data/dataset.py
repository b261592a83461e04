"""The data set that every analysis starts from."""

from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from statcmp.data.codebook import Codebook
from statcmp.data.names import counted
from statcmp.data.parameters import Roles
from statcmp.data.provenance import Source
from statcmp.data.roles.choices import Choices
from statcmp.findings import Finding


@dataclass(frozen=True, repr=False)
class Censoring:
    """The follow-up of a cohort whose outcome is the event by a horizon."""

    column: str  # of the follow-up times
    horizon: float
    counts: pd.DataFrame  # by time up to the horizon: at_risk, and events, competing and censored so far
    cohort: Dataset  # every patient, also those who were censored before the horizon
    is_censored: np.ndarray  # marks those among the rows of `cohort`
    # For each row of `cohort`: time, is_censored at that time, sampling weight, and the stratum (a site or
    # period) within which censoring was estimated.
    followup: pd.DataFrame

    @property
    def strata(self) -> np.ndarray:
        """The stratum of each row analysed."""
        return self.followup["stratum"].to_numpy()[~self.is_censored]


@dataclass(frozen=True, repr=False)
class Weighting:
    """The sources of a data set's row weights."""

    column: str | None = None  # of sampling weights
    prevalence: float | None = None
    censoring: Censoring | None = None


@dataclass(frozen=True, repr=False)
class Dataset:
    """The predictors, outcome and clusters of the rows analysed, with the audit's findings."""

    X: pd.DataFrame  # float64 or categorical (text levels) columns; RangeIndex
    y: np.ndarray  # positions in `classes`
    classes: tuple[str, ...]  # with two classes, the second is the event
    target: str
    clusters: np.ndarray | None  # 0..K-1: groups merged with copies; None if rows are independent
    groups: str | None  # the column that names the patients, given or detected
    n_copies: int  # rows that repeat an earlier one and are kept with it
    rows: np.ndarray  # each row's 1-based position in the table as read
    table: pd.DataFrame  # every column of the rows analysed; RangeIndex
    roles: pd.DataFrame  # index: column; columns: role, type, missing
    flow: tuple[tuple[str, int], ...]  # (step, rows), from rows read to rows analysed
    source: Source
    findings: tuple[Finding, ...]
    class_of: dict[str, int] = field(default_factory=dict)  # each label of the outcome -> its class
    patients: np.ndarray | None = None  # a number for each row's patient, from `groups` alone
    raw_predictors: tuple[str, ...] = ()  # the columns of `table` for a model that takes them as they are
    hidden: dict[str, dict[str, str]] = field(default_factory=dict)  # column -> rare level -> its placeholder
    choices: Choices = field(default_factory=Choices)  # what the user declared
    compared: tuple[str, ...] = ()  # the columns on which rows were compared for copies
    copies: str = "auto"  # the setting for equal rows
    settings: Roles | None = None  # the arguments of `prepare`
    weights: np.ndarray | None = None  # of the rows, as scikit-learn's `sample_weight`; None if all are 1
    weighting: Weighting = field(default_factory=Weighting)

    def __repr__(self) -> str:
        size = f"{counted(len(self.y), 'row')}, {counted(self.X.shape[1], 'predictor')}"
        return f"Dataset({size}, outcome {self.target!r})"

    @property
    def is_binary(self) -> bool:
        return len(self.classes) == 2

    @property
    def prevalence(self) -> float:
        """The weighted share of events, if there are two classes."""
        return float(np.average(self.y, weights=self.weights))

    @property
    def cohort(self) -> Dataset:
        """The data set with the patients too who were censored before the horizon."""
        return self.weighting.censoring.cohort if self.weighting.censoring else self

    @property
    def codebook(self) -> Codebook:
        return self.choices.codebook

    @property
    def missing_codes(self) -> dict[str, list[str]]:
        """The declared codes for missing of each column, which also apply to a later table."""
        read, declared = self.source.missing, self.codebook.missing
        return {
            name: list(dict.fromkeys([*read.get(name, ()), *declared.get(name, ())]))
            for name in read | declared
        }

    def label(self, column: str) -> str:
        """Return a column's display label: its label or name, with its unit. No two are equal."""
        return self._labels.get(column, column)

    @cached_property
    def _labels(self) -> dict[str, str]:
        labels = {name: name for name in self.table.columns} | self.source.labels | self.codebook.labels
        for name, unit in self.codebook.units.items():
            if f"({unit})" not in labels.setdefault(name, name):
                labels[name] += f" ({unit})"
        uses = Counter(labels.values())
        return {
            name: text if uses[text] == 1 or text == name else f"{text} [{name}]"
            for name, text in labels.items()
        }
