"""The tables of thresholds, subgroups and added value, for a comparison or for one model."""

from collections.abc import Iterator

from statcmp.evaluation.clinical.cutoffs import INNER_FOLDS
from statcmp.evaluation.comparison.result import Comparison
from statcmp.report.clinical.subgroups import subgroup_blocks as subgroup_blocks
from statcmp.report.clinical.thresholds import added_value_blocks as added_value_blocks
from statcmp.report.clinical.thresholds import threshold_blocks as threshold_blocks
from statcmp.report.document import wording


def clinical_methods(result: Comparison) -> Iterator[str]:
    criteria = result.criteria
    if result.thresholds is not None and criteria.thresholds:
        risks = wording.listed((f"{risk:g}" for risk in criteria.thresholds), most=len(criteria.thresholds))
        yield f"Classification and net benefit were also assessed at risks of {risks}."
    if result.thresholds is not None and criteria.sensitivity:
        yield (
            f"A threshold for a sensitivity of {criteria.sensitivity:g} was chosen within each training set, "
            f"by a further cross-validation of up to {INNER_FOLDS} folds, and assessed on held-out rows."
        )
    if result.added_value is not None:
        yield (
            f"Added value over {criteria.reference} was described by the paired differences in AUC, Brier "
            "score and net benefit, with unadjusted intervals."
        )
    if result.subgroups is not None:
        columns = wording.listed(map(result.dataset.label, criteria.subgroups), most=len(criteria.subgroups))
        yield f"The same predictions were also scored within the levels of {columns}."
