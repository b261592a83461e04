"""Listwise deletion, as SPSS's procedures do it."""

from dataclasses import replace

import numpy as np
import pandas as pd

from statcmp.data.dataset import Dataset
from statcmp.data.privacy import hide_rare_levels
from statcmp.errors import InputError
from statcmp.findings import Finding, Severity

MAX_COLUMNS_NAMED = 6
SHARE_WORTH_A_WARNING = 0.05


def complete_cases(dataset: Dataset, counts: np.ndarray | None = None, remedy: str = "") -> Dataset:
    """Drop the rows that lack a predictor, and count them in `flow` and `findings`.

    Raises InputError, naming the columns at fault, if over half the cases or half of a class would go.
    `counts`, rows by classes, gives the cases of rows that stand for several. `remedy` ends the advice.
    """
    missing = dataset.X.isna()
    incomplete = missing.any(axis=1).to_numpy()
    if not incomplete.any():
        return dataset
    by_class = np.eye(len(dataset.classes))[dataset.y] if counts is None else counts
    subsets = {"cases": by_class.sum(axis=1)} | {
        f"cases of {label!r}": cases for label, cases in zip(dataset.classes, by_class.T, strict=True)
    }
    for name, counted in subsets.items():
        if (lost := counted @ incomplete) > counted.sum() / 2:
            raise InputError(
                f"{lost:,.0f} of {counted.sum():,.0f} {name} lack a predictor and would be dropped. Missing: "
                f"{_worst_columns(missing[counted > 0])}. Leave the worst columns out with `exclude`.{remedy}"
            )
    n_lost = int(incomplete.sum())
    finding = Finding(
        "incomplete_rows",
        f"{n_lost:,} of {len(incomplete):,} rows ({incomplete.mean():.1%}) lack a predictor and were left "
        f"out. Missing: {_worst_columns(missing)}.",
        f"The results describe complete rows, which may differ from the rest.{remedy}",
        Severity.WARNING if incomplete.mean() > SHARE_WORTH_A_WARNING else Severity.NOTE,
    )
    kept = keep_rows(dataset, ~incomplete, "a predictor is missing")
    return replace(kept, findings=(*dataset.findings, finding))


def keep_rows(dataset: Dataset, kept: np.ndarray, reason: str = "") -> Dataset:
    """Keep only the marked rows and the levels that they hold. `reason` goes into the participant flow."""
    *earlier, (last_step, _) = flow = dataset.flow
    if reason:
        flow = (*earlier, (f"Left out: {reason}", int(np.sum(~kept))), (last_step, int(np.sum(kept))))
    X = dataset.X[kept].reset_index(drop=True)
    for name in X.select_dtypes("category"):
        X[name] = X[name].cat.remove_unused_categories()
    clusters = None if dataset.clusters is None else pd.factorize(dataset.clusters[kept])[0]
    n_copies = 0
    if clusters is not None:
        is_copy = X.set_index(clusters).reset_index(allow_duplicates=True).duplicated()
        n_copies = min(dataset.n_copies, int(is_copy.sum()))
        if clusters.max() + 1 == len(clusters):
            clusters = None
    subset = replace(
        dataset,
        X=X,
        flow=flow,
        y=dataset.y[kept],
        clusters=clusters,
        patients=None if dataset.patients is None else pd.factorize(dataset.patients[kept])[0],
        n_copies=n_copies,
        rows=dataset.rows[kept],
        weights=None if dataset.weights is None else dataset.weights[kept],
        table=dataset.table[kept].reset_index(drop=True),
    )
    return hide_rare_levels(subset)


def _worst_columns(missing: pd.DataFrame) -> str:
    counts = missing.sum().sort_values(ascending=False, kind="stable")
    counts = counts[counts > 0]
    named = ", ".join(f"{name!r} in {count:,}" for name, count in counts[:MAX_COLUMNS_NAMED].items())
    rest = len(counts) - MAX_COLUMNS_NAMED
    return named + (f" and {rest} more columns" if rest > 0 else "")
