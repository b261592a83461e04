"""Performance within the levels of some columns."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import pandas as pd

from statcmp.data.dataset import Dataset
from statcmp.data.ranges import published_centiles
from statcmp.data.reading.levels import as_categorical
from statcmp.errors import InputError
from statcmp.evaluation.clinical.calibration import INTERCEPT, RATIO, SLOPE, calibration_table
from statcmp.evaluation.clinical.estimates import Tested, intervals_of
from statcmp.evaluation.engine.designs.base import FEWEST_UNITS_FOR_VERDICT
from statcmp.evaluation.engine.designs.one_test_set import units_per_class

MOST_SUBGROUPS = 20
FEWEST_SUBGROUP_ROWS = 10  # fewer would describe single patients
FEWEST_PERIODS = 12  # months, or else weeks or days, among which dates are cut
PRIVATE_ROLES = ("groups", "identifier", "row number", "free text")
CALIBRATION = {SLOPE: "Calibration slope", RATIO: "Observed/expected"}


def subgroup_table(tested: Tested, columns: Sequence[str], metric: str) -> pd.DataFrame | None:
    """Estimate, low and high by subgroup, model and metric, beside its column, level, rows and events.

    A subgroup is named by its level, and by its column too if there are several.
    """
    dataset, stored, tables = tested.dataset, tested.predictions, {}
    by_class = ["sensitivity", "specificity"] if dataset.is_binary else []
    metrics = list(dict.fromkeys([metric, "accuracy", *by_class]))
    evidence = tested.evidence(metrics)
    for column in columns:
        for level, rows in subgroups_of(dataset, column, np.unique(stored.rows)).items():
            keep = np.isin(stored.rows, rows)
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
    if not (keep.any() and tested.risks):
        return []
    table = calibration_table(tested.plan, tested.predictions.where(keep), tested.dataset)
    return [table.droplevel("class").drop(INTERCEPT, level="metric")]


def check_subgroups(dataset: Dataset, column: str) -> None:
    if dataset.roles.loc[column, "role"] in PRIVATE_ROLES:
        raise InputError(f"Column {column!r} identifies patients, so a report cannot list its values.")
    if not subgroups_of(dataset, column, np.arange(len(dataset.y))):
        raise InputError(f"No level of {column!r} has {FEWEST_SUBGROUP_ROWS} rows to report on.")


def subgroups_of(dataset: Dataset, column: str, rows: np.ndarray) -> dict[str, np.ndarray]:
    """Which of these rows each level holds. Levels that are too small to be shown are pooled."""
    levels = _levels(dataset.table[column], dataset.patients).iloc[rows]
    subsets = {level: rows[levels == level] for level in levels.cat.categories}
    subsets["(missing)"] = rows[levels.isna()]
    small = [subsets.pop(level) for level in list(subsets) if not _may_be_shown(dataset, subsets[level])]
    if small and _may_be_shown(dataset, pooled := np.concatenate(small)):
        subsets["(smaller levels)"] = pooled
    return subsets


def _may_be_shown(dataset: Dataset, rows: np.ndarray) -> bool:
    patients = rows if dataset.groups is None or dataset.clusters is None else dataset.clusters[rows]
    return len(rows) >= FEWEST_SUBGROUP_ROWS and len(np.unique(patients)) > 1


def _levels(values: pd.Series, patients: np.ndarray | None) -> pd.Series:
    if values.nunique() <= MOST_SUBGROUPS:
        return as_categorical(values)
    if values.dtype.kind in "fiM":
        return _thirds(values, patients)
    raise InputError(
        f"Subgroup column {values.name!r} has {values.nunique():,} levels, and at most "
        f"{MOST_SUBGROUPS} can be reported. Merge its levels first."
    )


def _thirds(values: pd.Series, patients: np.ndarray | None) -> pd.Series:
    """The thirds are named by rounded cuts, which are no patient's values. Ties may leave two parts."""
    if is_date := values.dtype.kind == "M":
        values = _period_ends(values)
    cuts = values.quantile([1 / 3, 2 / 3], interpolation="lower")
    cuts = cuts.clip(upper=values[values < values.max()].max())
    if not is_date:
        cuts = pd.Series(
            published_centiles(cuts.to_numpy(float), values.to_numpy(float), patients, down=True)
        )
    cuts = cuts.drop_duplicates()
    ends = [f"{cut:%Y-%m-%d}" if is_date else f"{cut:.12g}" for cut in cuts]
    names = [
        f"up to {ends[0]}",
        *(f"over {low} to {high}" for low, high in pairwise(ends)),
        f"over {ends[-1]}",
    ]
    positions = np.where(values.isna(), -1, sum(values > cut for cut in cuts))
    return pd.Series(pd.Categorical.from_codes(positions, pd.Index(names)))


def _period_ends(dates: pd.Series) -> pd.Series:
    """The last day of each date's month or, in a short study, of its week or its own day."""
    for period in "MWD":
        if (periods := dates.dt.tz_localize(None).dt.to_period(period)).nunique() >= FEWEST_PERIODS:
            break
    return periods.dt.end_time
