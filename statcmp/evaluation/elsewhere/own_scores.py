"""statcmp's own table of fold scores, which holds all that it takes to repeat the verdict."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from statcmp.data.names import as_text
from statcmp.errors import InputError
from statcmp.evaluation.elsewhere.conventions import DESIGN, K_FOLD
from statcmp.evaluation.engine.designs.base import Cite, Design
from statcmp.evaluation.engine.designs.split_half import SplitHalf

KEYS = ["model", "repeat", "fold", "half"]  # the half is 0 in the folds of the whole table
SIZES = ["rows", "distinct_folds", "test_train_ratio", "max_df"]


@dataclass(frozen=True, kw_only=True)
class SavedHalves(SplitHalf):
    """The default design, of which only the scores and the sizes are known."""

    sizes: pd.Series

    @property
    def size(self) -> float:
        return self.sizes["rows"]

    @cached_property
    def n_distinct(self) -> int:
        return int(self.sizes["distinct_folds"])

    @cached_property
    def test_train_ratio(self) -> float:
        return self.sizes["test_train_ratio"]

    def describe_splits(self, cite: Cite) -> Iterator[str]:
        yield f"The scores had been saved by statcmp, from {self.phrase} that all models shared."
        yield from self.describe_test(cite)


def saved_scores(plan: Design, main: pd.DataFrame, halves: pd.DataFrame | None, metric: str) -> pd.DataFrame:
    """The scores under their design, so that `compare_scores` never takes sites or random splits for folds.

    With `halves`, the metric that decides comes first, and the design's sizes last.
    """
    table = main.reset_index()
    if halves is not None and isinstance(plan, SplitHalf):
        table = pd.concat([table.assign(half=0), halves.reset_index()], ignore_index=True)
        table = table[list(dict.fromkeys([*KEYS, metric, *main]))]
        table[SIZES] = plan.size, plan.n_distinct, plan.test_train_ratio, plan.data_df
    table.insert(0, DESIGN, K_FOLD if plan.is_k_fold else plan.phrase)
    return table


def has_halves(table: pd.DataFrame) -> bool:
    return {DESIGN, *KEYS, *SIZES} <= set(table) and bool((table["half"] != 0).any())


def read_halves(table: pd.DataFrame) -> tuple[SavedHalves, pd.DataFrame]:
    """The design, and the scores: a row for each of its folds, and a column for each metric and model."""
    table = table.assign(model=table["model"].astype(object).map(as_text), in_half=table["half"] != 0)
    metrics, places = table.columns.drop([DESIGN, *KEYS, *SIZES, "in_half"]), ["repeat", "half", "fold"]
    numbers = table.drop(columns=[DESIGN, "model"]).apply(pd.to_numeric, errors="coerce").astype(float)
    counts = numbers.groupby("in_half")[places].nunique()
    is_whole = (
        len(counts) == 2
        and counts["half"].tolist() == [1, 2]
        and numbers[[*places, *SIZES]].notna().all(axis=None)
        and (numbers[metrics].isna() == table[metrics].isna()).all(axis=None)
        and not table.duplicated(KEYS).any()
        and (table["model"].value_counts() == counts.prod(axis=1).sum()).all()
    )
    if not is_whole:
        raise InputError(
            "These scores were saved by statcmp, but some rows or numbers have since been lost, changed or "
            "repeated. Give the whole file, and choose among its models with `models`."
        )
    (n_repeats, _, n_folds), (n_halvings, _, n_half_folds) = counts.to_numpy().tolist()
    design = SavedHalves(
        (),
        n_repeats,
        n_folds,
        n_halvings=n_halvings,
        n_half_folds=n_half_folds,
        data_df=numbers["max_df"].iloc[0],
        tests_each_row=bool(np.all(table[DESIGN] == K_FOLD)),
        sizes=numbers[SIZES].iloc[0],
    )
    wide = numbers.assign(model=table["model"]).pivot(
        index=["in_half", *places], columns="model", values=metrics
    )
    return design, wide.reindex(columns=pd.MultiIndex.from_product([metrics, table["model"].unique()]))
