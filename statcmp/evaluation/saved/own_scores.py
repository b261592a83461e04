"""Tables of scores: reading any tool's, and writing and reading statcmp's own fold_scores.csv."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from statcmp.data.names import as_text, folded, match_all
from statcmp.data.provenance import Source, with_notes
from statcmp.data.roles.kinds import words
from statcmp.errors import InputError, quoted
from statcmp.evaluation.designs.base import Cite, Design
from statcmp.evaluation.designs.split_half import SplitHalf
from statcmp.evaluation.saved.conventions import (
    COUNTER,
    DATASET,
    DESIGN,
    K_FOLD,
    MAYBE_FOLD,
    MAYBE_REPEAT,
    MODEL,
    UNNAMED,
    candidate_columns,
    find_columns,
    find_metric,
    fold_columns,
    is_known_metric,
    marks_training_rows,
    metric_key,
    normalise_scores,
    number_splits,
    placeholder_metric,
    repeat_columns,
)
from statcmp.evaluation.saved.parameters import ScoresSettings
from statcmp.stats.metrics import METRICS, Metric

MAX_DATASETS = 2_000  # Wilcoxon's interval takes memory for every two of them
SUMMARY_ROWS = ("mean", "std", "sd", "average", "avg", "median", "mean rank", "average rank")
NOT_SCORES = (*COUNTER, r"(\w+ )?(time|seconds)( \w+)?|train(ing)? .*|nr")
ONE_SCORE = (
    "Each model has one row, and a test needs one for each fold or data set. If those are the table's "
    "columns, transpose it."
)
# The columns of statcmp's own table, which holds all that it takes to repeat the verdict.
KEYS = ["model", "repeat", "fold", "half"]  # the half is 0 in the folds of the whole table
SIZES = ["rows", "distinct_folds", "test_train_ratio", "max_df"]
DECIDED_BY = "decided_by"  # the metric's name
BOUNDS = ["worst_score", "best_score"]  # of that metric's range


@dataclass(frozen=True)
class ScoreTable:
    """The scores of one metric, paired across the models, with what the table shows of their design."""

    scores: pd.DataFrame  # a column for each model; a row for each split, or the mean of each data set
    keys: pd.DataFrame  # the columns that name each row's split; none for data sets
    is_by_dataset: bool
    metric: Metric
    source: Source
    design: str | None = None  # as statcmp's own table states it


def read_scores(table: pd.DataFrame, source: Source, settings: ScoresSettings) -> ScoreTable:
    """Read a table of scores, long or wide, into a column for each model."""
    texts = table.select_dtypes(exclude="number")
    is_summary = texts.astype(object).map(folded).isin(SUMMARY_ROWS)
    is_summary = is_summary.drop(columns=find_columns(texts, *MODEL)).any(axis=1)
    if is_summary.any():
        table = table[~is_summary]
        source = with_notes(source, [f"Left out as summaries of the other rows: {is_summary.sum()}."])
    if parts := [name for name in texts if marks_training_rows(table[name])]:
        raise InputError(f"{parts[0]!r} marks some scores as those of training rows. Keep only the others.")
    varying = table.loc[:, table.nunique(dropna=False) > 1]
    dataset = _dataset_column(table, varying, settings)
    splits = [
        *find_columns(table, *MAYBE_REPEAT, *reversed(MAYBE_FOLD)),
        *repeat_columns(table),
        *fold_columns(table),
    ]
    keys = [name for name in dict.fromkeys([dataset, *splits]) if name is not None and name in varying]
    split_numbers = pd.Series(number_splits(table[keys])[0], table.index)
    not_scores = [*keys, *splits, *find_columns(table, *DATASET, *NOT_SCORES)]
    long, metric_name = _to_long(table, split_numbers, not_scores, settings)
    scores = _pair_models(long, table, split_numbers, settings)
    metric, scores = normalise_scores(find_metric(metric_name, settings.higher_is_better), scores)
    if dataset is not None:
        scores = scores.groupby(
            table.loc[scores.index, dataset].map(as_text), sort=False, observed=True
        ).mean()
    is_by_dataset = dataset is not None or settings.dataset is not None
    if is_by_dataset and not 2 <= len(scores) <= MAX_DATASETS:
        raise InputError(
            f"A test over data sets takes from 2 to {MAX_DATASETS:,} of them, and the table has "
            f"{len(scores):,}. For the splits of one data set, give `folds` or `test_share`, not `dataset`."
        )
    split_keys = pd.DataFrame() if is_by_dataset else table.loc[scores.index, keys]
    is_own = list(table)[:4] == [DESIGN, "model", "repeat", "fold"]
    design = str(table[DESIGN].iloc[0]) if is_own else None
    return ScoreTable(scores, split_keys, is_by_dataset, metric, source, design)


def as_table(data: Any) -> Any:
    """Make a table from a mapping of models to scores, or to what `cross_validate` returns.

    A DataFrame's meaningful index becomes a column. Anything else, such as a path, is returned as it is.
    """
    if isinstance(data, Mapping) and data:
        if all(isinstance(own, Mapping | pd.DataFrame) for own in data.values()):
            tables = {name: as_table(own) for name, own in data.items()}
            return pd.concat(tables, names=["model"]).reset_index(level="model").reset_index(drop=True)
        if len({np.size(own) for own in data.values()}) > 1:
            raise InputError("Every model needs as many scores as the others, from the same splits.")
        data = pd.DataFrame({k: v if isinstance(v, pd.Series) else np.ravel(v) for k, v in data.items()})
    if isinstance(data, pd.DataFrame) and (any(data.index.names) or data.index.dtype.kind not in "iu"):
        return data.reset_index()
    return data


def _dataset_column(table: pd.DataFrame, varying: pd.DataFrame, settings: ScoresSettings) -> str | None:
    if settings.dataset == "rows" and "rows" not in table:
        if folds := fold_columns(varying):
            raise InputError(
                f"{folds[0]!r} marks folds, which are not independent data sets. Leave out `dataset`."
            )
        return next((name for name in table.select_dtypes(exclude="number") if table[name].is_unique), None)
    found = candidate_columns("dataset", settings.dataset, table, find_columns(varying, *DATASET))
    if found and (settings.folds or settings.test_share):
        raise InputError(
            f"{found[0]!r} names several data sets, whose splits are averaged and need no describing. "
            "Leave out `folds` and `test_share`, or keep one data set."
        )
    if found and table[found[0]].hasnans:
        raise InputError(f"Column {found[0]!r} is empty in some rows. Name the data set in every row.")
    return found[0] if found else None


def _to_long(
    table: pd.DataFrame, split_numbers: pd.Series, not_scores: list[str], settings: ScoresSettings
) -> tuple[pd.DataFrame, str]:
    """Return a line for each score in the chosen metric, under the table's index, and that metric's name."""
    texts = table.select_dtypes(exclude="number")
    usual_models = [name for name in find_columns(texts, *MODEL) if table[name].nunique() > 1]
    model = next(iter(candidate_columns("model", settings.model, table, usual_models)), None)
    if model is not None and table[model].is_unique:
        raise InputError(ONE_SCORE)
    metric = next(iter(find_columns(texts, "metric|measure|scorer")), None)
    asked = [as_text(name) for name in np.ravel(settings.models or [])]
    columns = [
        name
        for name, column in table.items()
        if name in asked or (name not in (*not_scores, model, metric) and _holds_numbers(column))
    ]
    if not columns:
        raise InputError("The table has no column of scores. Give one for each model.")
    # Not `melt`, which refuses a table that has a column called "score".
    long = pd.concat(pd.DataFrame({"column": name, "score": table[name].astype(object)}) for name in columns)
    if model is not None:
        long["model"], long["metric"] = table[model].astype(object).map(as_text), long["column"]
    elif all("~" in name for name in columns):  # caret's `glm~ROC`
        long[["model", "metric"]] = long["column"].str.rsplit("~", n=1, expand=True)
    else:
        long["model"], long["metric"] = long["column"], UNNAMED
    if metric is not None:
        if model is not None:
            long = long[long["column"] == choose_metric(columns, UNNAMED)]
        long["metric"] = table[metric].astype(str)
    chosen = choose_metric(list(long["metric"].unique()), settings.metric)
    name = settings.metric if settings.metric and metric_key(chosen) == UNNAMED else chosen
    if n_lacking := split_numbers.nunique() - split_numbers[long.index[long["metric"] == chosen]].nunique():
        raise InputError(
            f"{n_lacking} of the {split_numbers.nunique()} splits or data sets have no score in {chosen!r}. "
            "Leaving them out could turn the verdict: give one metric throughout, or remove their rows."
        )
    return long[long["metric"] == chosen], name


def _holds_numbers(column: pd.Series) -> bool:
    """Tell whether a column holds scores. A cell such as `failed` is allowed here, and refused later."""
    starts_as_number = column.dropna().astype(str).str.match(r"-?\d*[.,]\d")
    return column.dtype.kind in "fi" or not len(starts_as_number) or bool(starts_as_number.mean() >= 0.5)


def choose_metric(names: list[str], wanted: str | None) -> str:
    """Choose the wanted metric, in any spelling; else the only one, AUC, the only known one or accuracy."""
    if wanted in names:
        return str(wanted)
    by_key = {metric_key(name): name for name in reversed(names)}
    known = [key for key in by_key if is_known_metric(key)]
    if wanted is not None:
        usable = [metric_key(wanted), UNNAMED]
    elif len(names) == 1:
        usable = list(by_key)
    else:
        usable = ["auc", UNNAMED, known[0] if len(known) == 1 else "accuracy"]
    if found := next((by_key[key] for key in usable if key in by_key), None):
        return found
    raise InputError(f"Set `metric` to one that the table holds: {quoted(names)}.")


def _pair_models(
    long: pd.DataFrame, table: pd.DataFrame, split_numbers: pd.Series, settings: ScoresSettings
) -> pd.DataFrame:
    """Make a column for each model, under the first one's index. Rows with equal keys pair in order."""
    by_model = dict(iter(long.groupby("model", sort=False)["score"]))
    models = (
        list(by_model) if settings.models is None else match_all("model", settings.models, list(by_model))
    )
    if len(models) < 2:
        raise InputError(
            f"Two models or more are needed, and only {quoted(models)} was found. Give a column for each, "
            "or name the column that tells them apart with `model`."
        )
    scored, columns = long.loc[long["model"].isin(models), "column"].unique(), {}
    for model in models:
        own = split_numbers[by_model[model].index]
        _check_no_tuning_grid(table.loc[own.index].drop(columns=scored), own)
        index = pd.MultiIndex.from_arrays([own.groupby(own).cumcount(), own])
        columns[model] = by_model[model].rename("score").reset_index().set_axis(index).sort_index()
    first = columns[models[0]]
    if len(first) < 2:
        raise InputError(ONE_SCORE)
    if unpaired := [model for model in models if not columns[model].index.equals(first.index)]:
        raise InputError(
            f"{unpaired[0]!r} and {models[0]!r} were not scored on the same splits or data sets, so they "
            "cannot be paired. Add the missing scores, or choose others with `models`."
        )
    return pd.DataFrame(
        {m: _read_model_scores(m, own) for m, own in columns.items()}, first.iloc[:, 0].to_numpy()
    )


def _check_no_tuning_grid(others: pd.DataFrame, split_numbers: pd.Series) -> None:
    """Refuse recurring splits that a column such as a tuned setting tells apart: they are no repeats."""
    n_each = len(split_numbers) // split_numbers.nunique()
    if split_numbers.nunique() == 1 or n_each == 1:
        return
    for name, column in others.items():
        if (
            column.nunique() == n_each
            and not pd.MultiIndex.from_arrays([split_numbers, column]).has_duplicates
        ):
            raise InputError(
                f"A model has a score for each {name!r} in each split. Keep one value of it, name it in "
                "`model`, or call the column `repeat` if it is that."
            )


def _read_model_scores(model: str, cells: pd.DataFrame) -> np.ndarray:
    numbers = pd.to_numeric(cells["score"], errors="coerce").to_numpy(dtype=float)
    if not np.isfinite(numbers).all():
        row = cells.iloc[np.argmin(np.isfinite(numbers)), 0] + 1
        raise InputError(
            f"{model!r} has no score, or not a plain number, in data row {row:,}. Leaving out a failed fit "
            "would flatter the model: supply the score, or choose other `models`."
        )
    return numbers


@dataclass(frozen=True, kw_only=True)
class SavedHalves(SplitHalf):
    """The split-half design, of which only the scores and the sizes are known."""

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
    """Build the table for fold_scores.csv. It names its design, so no other splits pass for folds."""
    table = main.reset_index()
    if halves is not None and isinstance(plan, SplitHalf):
        table = pd.concat([table.assign(half=0), halves.reset_index()], ignore_index=True)
        table = table[[*KEYS, *main]].assign(**{DECIDED_BY: metric.name})
        table[SIZES] = plan.size, plan.n_distinct, plan.test_train_ratio, plan.data_df
        table[BOUNDS] = metric.range if metric.higher_is_better else metric.range[::-1]
    table.insert(0, DESIGN, K_FOLD if plan.is_k_fold else plan.phrase)
    return table


def has_halves(table: pd.DataFrame) -> bool:
    """Tell whether a table holds scores from inside halves, which must not be taken for ordinary folds."""
    table = _restore_names(table)
    is_own = {"model", "fold", "half"} <= set(table) and {DESIGN, *SIZES} & set(table)
    return bool(is_own and table["half"].ne(0).any())


def _restore_names(table: pd.DataFrame, *more: str) -> pd.DataFrame:
    """Undo another program's respelling of the names of statcmp's columns, and of these further ones."""
    names = {words(name): name for name in (DESIGN, *KEYS, *SIZES, DECIDED_BY, *BOUNDS, *METRICS, *more)}
    return table.rename(columns=lambda name: name if name in names.values() else names.get(words(name), name))


def read_halves(table: pd.DataFrame) -> tuple[SavedHalves, Metric, pd.DataFrame]:
    """Read statcmp's own table: the design, the primary metric, and each fold's scores."""
    table = _restore_names(table)
    if lacking := [name for name in (DESIGN, *KEYS, *SIZES, DECIDED_BY, *BOUNDS) if name not in table]:
        raise _damaged_table_error(f"it lacks {quoted(lacking)}")
    table = _restore_names(table, decided_by := as_text(table[DECIDED_BY].iloc[0]))
    if decided_by not in table:
        raise _damaged_table_error(f"it lacks {decided_by!r}")
    metrics = [name for name in dict.fromkeys([decided_by, *METRICS]) if name in table]
    position = ["repeat", "half", "fold"]
    given = table[[*position, *metrics, *SIZES, *BOUNDS]]
    numbers = given.apply(pd.to_numeric, errors="coerce").astype(float)
    if (numbers.isna() & given.notna()).any(axis=None) or numbers.drop(columns=metrics).isna().any(axis=None):
        raise _damaged_table_error("some numbers are missing or have become text")
    numbers = numbers.assign(model=table["model"].astype(object).map(as_text), in_half=numbers["half"] > 0)
    counts = numbers.groupby("in_half")[position].nunique()
    is_whole = (numbers["model"].value_counts() == counts.prod(axis=1).sum()).all()
    if counts["half"].tolist() != [1, 2] or not is_whole or numbers.duplicated(KEYS).any():
        raise _damaged_table_error("some rows are missing or repeated")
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
    worst, best = numbers[BOUNDS].iloc[0]
    own = placeholder_metric(decided_by, "", bool(best > worst), (min(worst, best), max(worst, best)))
    wide = numbers.pivot(index=["in_half", *position], columns="model", values=metrics)
    in_order = pd.MultiIndex.from_product([metrics, numbers["model"].unique()])
    return design, METRICS.get(own.name, own), wide.reindex(columns=in_order)


def _damaged_table_error(cause: str) -> InputError:
    return InputError(
        f"This table of scores was saved by statcmp, but {cause}. Give the whole file, and choose among its "
        "models with `models`."
    )
