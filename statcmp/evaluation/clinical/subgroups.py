"""Performance within the levels of some columns."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from statcmp import stats
from statcmp.data.dataset import Dataset
from statcmp.data.names import as_text
from statcmp.errors import InputError
from statcmp.evaluation.clinical.estimates import Tested, estimates_frame, intervals_of
from statcmp.evaluation.engine.designs.base import FEWEST_UNITS_FOR_VERDICT
from statcmp.evaluation.engine.designs.one_test_set import units_per_class

MOST_SUBGROUPS = 20
FEWEST_SUBGROUP_ROWS = 10  # fewer would describe single patients
PRIVATE_ROLES = ("groups", "identifier", "row number", "free text")
CALIBRATION = {"calibration_slope": "Calibration slope", "observed_over_expected": "Observed/expected"}


def subgroup_table(tested: Tested, columns: Sequence[str], metric: str) -> pd.DataFrame | None:
    """Estimate, low and high by subgroup, model and metric, beside its column, level, rows and events.

    A subgroup is named by its level, and by its column too if there are several.
    """
    dataset, stored, tables = tested.dataset, tested.predictions, {}
    by_class = ["sensitivity", "specificity"] if dataset.is_binary else []
    metrics = list(dict.fromkeys([metric, "accuracy", *by_class]))
    evidence = tested.evidence(metrics)
    for column in columns:
        for level, in_level in subgroups_of(dataset, column).items():
            keep = in_level[stored.rows]
            if len(rows := np.unique(stored.rows[keep])) < FEWEST_SUBGROUP_ROWS:
                continue
            scores = intervals_of(evidence.within(keep), list(stored.models), metrics)
            table = pd.concat([scores, *_calibration(tested, keep)])
            if units_per_class(dataset.y, dataset.clusters, rows).min() < FEWEST_UNITS_FOR_VERDICT:
                table[["low", "high"]] = np.nan
            events = dataset.y[rows].sum() if dataset.is_binary else np.nan
            name = level if len(columns) == 1 else f"{column}: {level}"
            tables[name] = table.assign(rows=len(rows), events=events, column=column, level=level)
    return pd.concat(tables, names=["subgroup"]) if tables else None


def _calibration(tested: Tested, keep: np.ndarray) -> list[pd.DataFrame]:
    keep = keep & (tested.predictions.folds < tested.plan.n_main)
    within, tables = tested.predictions.where(keep), []
    for model, risks in tested.risks.items() if keep.any() else ():
        units = within.units(tested.dataset.clusters)
        fit = stats.calibration(within.y, risks[keep], clusters=units)
        index = pd.MultiIndex.from_product([[model], CALIBRATION], names=["model", "metric"])
        tables.append(estimates_frame([fit.slope, fit.observed_over_expected], index))
    return tables


def subgroups_of(dataset: Dataset, column: str) -> dict[str, np.ndarray]:
    """Each level's rows. A number with many values is cut into thirds, and small levels are pooled."""
    values = dataset.table[column]
    if dataset.roles.loc[column, "role"] in PRIVATE_ROLES:
        raise InputError(f"Column {column!r} identifies patients, so a report cannot list its values.")
    if values.nunique() > MOST_SUBGROUPS:
        if not pd.api.types.is_numeric_dtype(values):
            raise InputError(
                f"Subgroup column {column!r} has {values.nunique():,} levels, and at most "
                f"{MOST_SUBGROUPS} can be reported. Merge its levels first."
            )
        thirds = values.groupby(pd.qcut(values, 3, duplicates="drop"), observed=True)
        subsets = {f"{part.min():g} to {part.max():g}": part.index for _, part in thirds}
    else:
        subsets = {as_text(key): part.index for key, part in values.groupby(values, observed=True)}
    if values.isna().any():
        subsets["(missing)"] = values.index[values.isna()]
    small = [level for level, rows in subsets.items() if len(rows) < FEWEST_SUBGROUP_ROWS]
    if small:
        subsets["(smaller levels)"] = np.concatenate([subsets.pop(level) for level in small])
    masks = {
        level: values.index.isin(rows) for level, rows in subsets.items() if len(rows) >= FEWEST_SUBGROUP_ROWS
    }
    if not masks:
        raise InputError(f"No level of {column!r} has {FEWEST_SUBGROUP_ROWS} rows to report on.")
    return masks
