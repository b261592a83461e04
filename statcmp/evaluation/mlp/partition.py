"""Assigning cases to the training, testing and holdout samples, and excluding those that SPSS would."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from statcmp.data.dataset import Dataset
from statcmp.data.names import counted, match
from statcmp.data.reading.levels import as_categorical
from statcmp.data.units import Units
from statcmp.errors import InputError, quoted
from statcmp.evaluation.new_cases import unseen_levels
from statcmp.findings import Finding, Severity

SAMPLES = ("Training", "Testing", "Holdout")
TRAINING, TESTING, HOLDOUT, EXCLUDED = range(4)
NOTABLE_LOSS = 0.05  # as a share of the testing and holdout cases


@dataclass(frozen=True)
class Partition:
    """Each row's sample, with the number of rows excluded for each reason."""

    samples: np.ndarray
    column: str | None = None
    exclusions: tuple[tuple[str, int], ...] = ()
    findings: tuple[Finding, ...] = ()

    @classmethod
    def by_shares(cls, dataset: Dataset, shares: Sequence[float], seed: int) -> Self:
        """Draw samples of these relative sizes, stratified by outcome, with patients and copies whole."""
        if len(shares) != 3 or shares[0] <= 0 or min(shares) < 0:
            raise InputError(
                f"The shares of training, testing and holdout cannot be {list(shares)}. "
                "Give three numbers, none negative and the first above 0."
            )
        training, testing, holdout = shares
        rng = np.random.default_rng(seed)
        samples = np.full(len(dataset.y), TRAINING)
        for sample, share in (HOLDOUT, holdout / sum(shares)), (TESTING, testing / (training + testing)):
            rows = np.flatnonzero(samples == TRAINING)
            units = Units.among(rows, dataset.y, dataset.clusters)
            samples[rows[units.hold_out(share, rng)]] = sample
        return cls(samples)._without_unseen_levels(dataset)

    @classmethod
    def by_column(cls, dataset: Dataset, name: object) -> Self:
        """Read the samples from a column: their names, or above 0 to train, 0 to test, below to hold out."""
        column = match("column", name, list(dataset.table))
        if column in dataset.X:
            raise InputError(f"{column!r} cannot both assign the samples and be a predictor.")
        numbers = _partition_numbers(dataset, column)
        samples = np.select([numbers > 0, numbers == 0, numbers < 0], [TRAINING, TESTING, HOLDOUT], EXCLUDED)
        if absent := np.delete(dataset.classes, dataset.y[samples == TRAINING]).tolist():
            raise InputError(f"The training sample (above 0 in {column!r}) has no case of {quoted(absent)}.")
        partition = cls(samples, column)._without(samples == EXCLUDED, "no partition value")
        return partition._without_shared_clusters(dataset)._without_unseen_levels(dataset)

    def rows(self, *samples: int) -> np.ndarray:
        return np.flatnonzero(np.isin(self.samples, samples))

    @property
    def present(self) -> dict[str, np.ndarray]:
        """The rows of each sample that has any."""
        return {name: rows for sample, name in enumerate(SAMPLES) if len(rows := self.rows(sample))}

    def _without_shared_clusters(self, dataset: Dataset) -> Self:
        if dataset.clusters is None:
            return self
        earliest = pd.Series(self.samples).groupby(dataset.clusters).transform("min").to_numpy()
        shared = (self.samples > earliest) & (self.samples != EXCLUDED)
        finding = Finding(
            "partition_cuts_clusters",
            f"{self.column!r} puts a patient, or copies of a row, in more than one sample. Only the rows "
            f"in the earliest sample were kept, which excluded {counted(shared.sum(), 'row')}.",
            "Assign whole patients to samples, or use shares in place of the column.",
        )
        return self._without(shared, "patient or copy in an earlier sample", finding)

    def _without_unseen_levels(self, dataset: Dataset) -> Self:
        unseen = unseen_levels(dataset.X, dataset.X[self.samples == TRAINING])
        unseen[self.samples == EXCLUDED] = False
        lost = unseen.any(axis=1).to_numpy()
        n_tested = len(self.rows(TESTING, HOLDOUT))
        finding = Finding(
            "unseen_levels",
            f"Excluded, as in SPSS, for a level that no training case has: {lost.sum():,} of "
            f"{counted(n_tested, 'testing and holdout case')}, in {quoted(unseen.columns[unseen.any()])}.",
            "Merge rare levels, and enter measurements as numbers.",
            Severity.WARNING if lost.sum() > NOTABLE_LOSS * n_tested else Severity.NOTE,
        )
        return self._without(lost, "level absent from training", finding)

    def _without(self, lost: np.ndarray, reason: str, *findings: Finding) -> Self:
        if not lost.any():
            return self
        return replace(
            self,
            samples=np.where(lost, EXCLUDED, self.samples),
            exclusions=(*self.exclusions, (reason, int(lost.sum()))),
            findings=(*self.findings, *findings),
        )


def _partition_numbers(dataset: Dataset, name: str) -> np.ndarray:
    column = dataset.table[name]
    if pd.api.types.is_numeric_dtype(column):
        return column.to_numpy(dtype=float, na_value=np.nan)
    labels = as_categorical(column).cat
    codes = {label.casefold(): code for code, label in dataset.source.codes.get(name, {}).items()}
    number_of = {"training": "1", "testing": "0", "holdout": "-1"} | codes
    numbers = pd.to_numeric([number_of.get(x.casefold(), x) for x in labels.categories], errors="coerce")
    if np.isnan(numbers).any():
        raise InputError(
            f"The partition column {name!r} holds {quoted(labels.categories[np.isnan(numbers)])}. Use 1 or "
            "'training', 0 or 'testing' (which steers the training), and -1 or 'holdout' (never seen)."
        )
    return np.append(numbers, np.nan)[labels.codes]
