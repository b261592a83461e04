"""statcmp's own table of fold scores, which holds all that it takes to repeat the verdict."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from statcmp.data.names import as_text
from statcmp.data.roles.kinds import words
from statcmp.errors import InputError, quoted
from statcmp.evaluation.designs.base import Cite, Design
from statcmp.evaluation.designs.split_half import SplitHalf
from statcmp.evaluation.saved.conventions import DESIGN, K_FOLD, stored_metric
from statcmp.stats.metrics import METRICS, Metric

KEYS = ["model", "repeat", "fold", "half"]  # the half is 0 in the folds of the whole table
SIZES = ["rows", "distinct_folds", "test_train_ratio", "max_df"]
DECIDED_BY = "decided_by"  # the metric's name
ENDS = ["worst_score", "best_score"]  # of that metric's range


@dataclass(frozen=True, kw_only=True)
class SavedHalves(SplitHalf):
    """The default design, of which only the scores and the sizes are known."""

    sizes: pd.Series

    @property
    def size(self) -> float:
        return self.sizes["rows"]

    @cached_property
    def n_distinct(self) -> int:
        return min(int(self.sizes["distinct_folds"]), self.n_main)

    @cached_property
    def test_train_ratio(self) -> float:
        return self.sizes["test_train_ratio"]

    def describe_splits(self, cite: Cite) -> Iterator[str]:
        yield f"The scores had been saved by statcmp, from {self.phrase} that all models shared."
        yield from self.describe_test(cite)


def saved_scores(
    plan: Design, main: pd.DataFrame, halves: pd.DataFrame | None, metric: Metric
) -> pd.DataFrame:
    """The table for fold_scores.csv. It names its design, so that other splits never pass for folds."""
    table = main.reset_index()
    if halves is not None and isinstance(plan, SplitHalf):
        table = pd.concat([table.assign(half=0), halves.reset_index()], ignore_index=True)
        table = table[[*KEYS, *main]].assign(**{DECIDED_BY: metric.name})
        table[SIZES] = plan.size, plan.n_distinct, plan.test_train_ratio, plan.data_df
        table[ENDS] = metric.range if metric.higher_is_better else metric.range[::-1]
    table.insert(0, DESIGN, K_FOLD if plan.is_k_fold else plan.phrase)
    return table


def has_halves(table: pd.DataFrame) -> bool:
    """Whether a table holds scores from inside halves, which must never be taken for ordinary folds."""
    table = _respelt(table)
    is_own = {"model", "fold", "half"} <= set(table) and {DESIGN, *SIZES} & set(table)
    return bool(is_own and table["half"].ne(0).any())


def _respelt(table: pd.DataFrame, *more: str) -> pd.DataFrame:
    """The table with statcmp's columns, and these further ones, under the names that it gave them."""
    names = {words(name): name for name in (DESIGN, *KEYS, *SIZES, DECIDED_BY, *ENDS, *METRICS, *more)}
    return table.rename(columns=lambda name: name if name in names.values() else names.get(words(name), name))


def read_halves(table: pd.DataFrame) -> tuple[SavedHalves, Metric, pd.DataFrame]:
    """The design, the metric that decided, and the scores by the design's folds, metric and model."""
    table = _respelt(table)
    if lacking := [name for name in (DESIGN, *KEYS, *SIZES, DECIDED_BY, *ENDS) if name not in table]:
        raise _damaged(f"it lacks {quoted(lacking)}")
    table = _respelt(table, decided_by := as_text(table[DECIDED_BY].iloc[0]))
    if decided_by not in table:
        raise _damaged(f"it lacks {decided_by!r}")
    metrics = [name for name in dict.fromkeys([decided_by, *METRICS]) if name in table]
    places = ["repeat", "half", "fold"]
    given = table[[*places, *metrics, *SIZES, *ENDS]]
    numbers = given.apply(pd.to_numeric, errors="coerce").astype(float)
    if (numbers.isna() & given.notna()).any(axis=None) or numbers.drop(columns=metrics).isna().any(axis=None):
        raise _damaged("some numbers are missing or have become text")
    numbers = numbers.assign(model=table["model"].astype(object).map(as_text), in_half=numbers["half"] > 0)
    counts = numbers.groupby("in_half")[places].nunique()
    is_whole = (numbers["model"].value_counts() == counts.prod(axis=1).sum()).all()
    if counts["half"].tolist() != [1, 2] or not is_whole or numbers.duplicated(KEYS).any():
        raise _damaged("some rows are missing or repeated")
    (n_repeats, _, n_folds), (n_halvings, _, n_half_folds) = counts.to_numpy().tolist()
    design = SavedHalves(
        (),
        n_repeats,
        n_folds,
        n_halvings=n_halvings,
        n_half_folds=n_half_folds,
        data_df=numbers["max_df"].iloc[0],
        tests_each_row=bool((table[DESIGN] == K_FOLD).all()),
        sizes=numbers[SIZES].iloc[0],
    )
    worst, best = numbers[ENDS].iloc[0]
    own = stored_metric(decided_by, "", bool(best > worst), (min(worst, best), max(worst, best)))
    wide = numbers.pivot(index=["in_half", *places], columns="model", values=metrics)
    in_order = pd.MultiIndex.from_product([metrics, numbers["model"].unique()])
    return design, METRICS.get(own.name, own), wide.reindex(columns=in_order)


def _damaged(cause: str) -> InputError:
    return InputError(
        f"This table of scores was saved by statcmp, but {cause}. Give the whole file, and choose among its "
        "models with `models`."
    )
