"""Riley's sample size beside the rows at hand."""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

from statcmp.data.dataset import Dataset
from statcmp.data.names import counted
from statcmp.data.units import Units
from statcmp.evaluation.enough_rows import MOST_EXPLAINED
from statcmp.findings import Finding
from statcmp.stats.study_size import USUAL_SHARE_EXPLAINED, SampleSize, largest_cox_snell, sample_size

Basis = Literal["anticipated", "validated", "assumed"]


@dataclass(frozen=True)
class StudySize:
    """`basis` tells where the R² of `needed` came from."""

    needed: SampleSize
    basis: Basis
    parameters: int
    units: int  # independent rows or clusters at hand

    @classmethod
    def of(cls, dataset: Dataset, parameters: int, anticipated: float | None, nagelkerke: float) -> Self:
        """An R² near zero would ask for any number of rows, so the customary one is the least assumed."""
        prevalence, cox_snell = float(np.mean(dataset.y)), anticipated
        basis: Basis = "assumed" if anticipated is None else "anticipated"
        if anticipated is None and nagelkerke > USUAL_SHARE_EXPLAINED:
            basis, cox_snell = "validated", min(nagelkerke, MOST_EXPLAINED) * largest_cox_snell(prevalence)
        needed = sample_size(parameters=parameters, prevalence=prevalence, cox_snell=cox_snell)
        return cls(needed, basis, parameters, len(Units.of(dataset.y, dataset.clusters).strata))

    def findings(self) -> list[Finding]:
        if self.units >= self.needed.rows:
            return []
        message = (
            f"By Riley's criteria, {counted(self.parameters, 'candidate parameter')} call for at least "
            f"{self.needed.rows:,} independent cases, and this table has {self.units:,}. "
            "Expect unstable risks."
        )
        remedy = "Choose fewer `predictors` on clinical grounds, or collect more cases."
        return [Finding("few_events", message, remedy)]
