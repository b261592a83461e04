"""What every report calls the rows of its table, and their outcome.

With ``words = Vocabulary(dataset)``:

====================  ================================  ================================================
                      one row for each patient          several rows for a patient
====================  ================================  ================================================
words.unit, .units    patient, patients                 record, records
words.count(7)        7 patients                        7 records
words.sample          240 patients                      240 records of 80 patients
words.clusters        patients                          patients, or groups by “centre”
====================  ================================  ================================================

``words.event`` is “died” for a column of 0 and 1 or of no and yes, and otherwise “status: dead”. It follows
"the risk of" or "the outcome". ``words.classes`` names the classes in a table's header or a legend.
"""

from dataclasses import dataclass

import numpy as np

from statcmp.data.dataset import Dataset
from statcmp.data.names import YES, counted, folded
from statcmp.data.privacy import is_yes_or_no
from statcmp.data.roles.kinds import PATIENT_NAME, words
from statcmp.report.document import wording

TIME_UNITS = ("hours", "days", "weeks", "months", "years")


@dataclass(frozen=True)
class Vocabulary:
    """The words for one data set's rows, clusters and outcome."""

    dataset: Dataset

    @property
    def unit(self) -> str:
        """The name of one row. A table with over two classes is seldom one of patients."""
        if self.dataset.clusters is not None:
            return "record"
        return "patient" if self.dataset.is_binary else "observation"

    @property
    def units(self) -> str:
        return f"{self.unit}s"

    def count(self, n_rows: int) -> str:
        return counted(int(n_rows), self.unit)

    @property
    def clusters(self) -> str:
        """The name of the independent units, which the sample size counts."""
        dataset = self.dataset
        if dataset.clusters is None:
            return self.units
        if dataset.groups is None:
            return "distinct records"
        is_merged = dataset.patients is None or dataset.patients.max() != dataset.clusters.max()
        return "independent groups" if is_merged else self._groups

    @property
    def _groups(self) -> str:
        name = str(self.dataset.groups)
        return (
            "patients" if PATIENT_NAME.fullmatch(words(name)) else f"groups by “{self.dataset.label(name)}”"
        )

    @property
    def sample(self) -> str:
        """The size of the data set, to follow a verb such as "included"."""
        size, patients = self.count(len(self.dataset.cohort.y)), self.dataset.cohort.patients
        if self.dataset.clusters is None or patients is None:
            return size
        return f"{size} of {len(np.unique(patients)):,} {self._groups}"

    @property
    def sample_and_events(self) -> str:
        """The size of the data set and its number of events, for a binary outcome."""
        y, pronoun = self.dataset.cohort.y, "whom" if self.unit == "patient" else "which"
        events = f"{wording.count_and_share(y.sum(), len(y))} had the outcome {self.event}"
        if self.sample == self.count(len(y)):
            return f"{self.sample}, of {pronoun} {events}"
        return f"{self.sample}; of the records, {events}"

    @property
    def event(self) -> str:
        """The event of a binary outcome in the user's labels, between quotation marks."""
        outcome, level = self.dataset.label(self.dataset.target), self.dataset.classes[1]
        is_yes = is_yes_or_no(self.dataset.classes) and folded(level) in YES
        event = f"“{outcome}”" if is_yes else f"“{outcome}: {self._levels[1]}”"
        return f"{event} by {self.horizon}" if self.horizon else event

    @property
    def horizon(self) -> str:
        """The horizon with its unit, where that is known; empty if the outcome has none."""
        if (censoring := self.dataset.weighting.censoring) is None:
            return ""
        named = next((unit for unit in TIME_UNITS if unit in words(censoring.column).split()), None)
        unit, time = self.dataset.codebook.units.get(censoring.column, named), f"{censoring.horizon:,.10g}"
        return f"{time} {unit}" if unit else f"time {time}"

    @property
    def classes(self) -> list[str]:
        """The names of the classes. A bare code, or a yes or no, gets the outcome's label before it."""
        classes = self.dataset.classes
        if self.horizon:
            return ["No event", "Event"]
        if is_yes_or_no(classes) or all(name.isdecimal() for name in classes):
            return [f"{self.dataset.label(self.dataset.target)}: {level}" for level in self._levels]
        return list(classes)

    @property
    def _levels(self) -> list[str]:
        classes = self.dataset.classes
        plain = ["yes" if folded(name) in YES else "no" for name in classes]
        return plain if is_yes_or_no(classes) and len(set(plain)) == 2 else list(classes)
