"""From a table of scores, long or wide, to a column for each model and what its rows stand for."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from statcmp.data.names import as_text, folded, match_all
from statcmp.data.provenance import Source, with_notes
from statcmp.data.reading import typed_table
from statcmp.errors import InputError, quoted
from statcmp.evaluation.parameters.scores import ScoresSettings
from statcmp.evaluation.saved import conventions as usual
from statcmp.evaluation.saved.conventions import (
    UNNAMED,
    candidates,
    is_known,
    metric_key,
    metric_named,
    named,
    on_its_scale,
)
from statcmp.evaluation.saved.layout import marks_training_rows
from statcmp.stats.metrics import Metric

MAX_DATASETS = 2_000  # Wilcoxon's interval takes memory for every two of them
SUMMARY_ROWS = ("mean", "std", "sd", "average", "avg", "median", "mean rank", "average rank")
NOT_SCORES = (*usual.COUNTER, r"(\w+ )?(time|seconds)( \w+)?|train(ing)? .*|nr")
ONE_SCORE = (
    "Each model has one row, and a test needs one for each fold or data set. If those are the table's "
    "columns, transpose it."
)


@dataclass(frozen=True)
class ScoreTable:
    scores: pd.DataFrame  # a column for each model; a row for each split, or the mean of each data set
    keys: pd.DataFrame  # the columns that name each row's split; none for data sets
    is_by_dataset: bool
    metric: Metric
    source: Source
    design: str | None = None  # as statcmp's own table states it


def given_table(data: Any) -> tuple[pd.DataFrame, Source]:
    return typed_table(data if isinstance(data, str | Path) else _as_frame(data))


def read_scores(table: pd.DataFrame, source: Source, settings: ScoresSettings) -> ScoreTable:
    texts = table.select_dtypes(exclude="number")
    is_summary = texts.astype(object).map(folded).isin(SUMMARY_ROWS)
    is_summary = is_summary.drop(columns=named(texts, *usual.MODEL)).any(axis=1)
    if is_summary.any():
        table = table[~is_summary]
        source = with_notes(source, [f"Left out as summaries of the other rows: {is_summary.sum()}."])
    if parts := [name for name in texts if marks_training_rows(table[name])]:
        raise InputError(f"{parts[0]!r} marks some scores as those of training rows. Keep only the others.")
    varying = table.loc[:, table.nunique(dropna=False) > 1]
    dataset = _dataset_column(table, varying, settings)
    splits = [
        *named(table, *usual.MAYBE_REPEAT, *reversed(usual.MAYBE_FOLD)),
        *usual.repeat_columns(table),
        *usual.fold_columns(table),
    ]
    keys = [name for name in dict.fromkeys([dataset, *splits]) if name is not None and name in varying]
    places = pd.Series(usual.number_splits(table[keys])[0], table.index)  # each row's split or data set
    not_scores = [*keys, *splits, *named(table, *usual.DATASET, *NOT_SCORES)]
    long, metric_name = _long(table, places, not_scores, settings)
    scores = _paired(long, table, places, settings)
    metric, scores = on_its_scale(metric_named(metric_name, settings.higher_is_better), scores)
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
    of_splits = pd.DataFrame() if is_by_dataset else table.loc[scores.index, keys]
    is_own = list(table)[:4] == [usual.DESIGN, "model", "repeat", "fold"]
    design = str(table[usual.DESIGN].iloc[0]) if is_own else None
    return ScoreTable(scores, of_splits, is_by_dataset, metric, source, design)


def _as_frame(data: Any) -> Any:
    """A mapping gives each model its scores, or a table of them such as `cross_validate` returns."""
    if isinstance(data, Mapping) and data:
        if all(isinstance(own, Mapping | pd.DataFrame) for own in data.values()):
            tables = {name: _as_frame(own) for name, own in data.items()}
            return pd.concat(tables, names=["model"]).reset_index(level="model").reset_index(drop=True)
        if len({np.size(own) for own in data.values()}) > 1:
            raise InputError("Every model needs as many scores as the others, from the same splits.")
        data = pd.DataFrame({k: v if isinstance(v, pd.Series) else np.ravel(v) for k, v in data.items()})
    if isinstance(data, pd.DataFrame) and (any(data.index.names) or data.index.dtype.kind not in "iu"):
        return data.reset_index()
    return data


def _dataset_column(table: pd.DataFrame, varying: pd.DataFrame, settings: ScoresSettings) -> str | None:
    if settings.dataset == "rows" and "rows" not in table:
        if folds := usual.fold_columns(varying):
            raise InputError(
                f"{folds[0]!r} marks folds, which are not independent data sets. Leave out `dataset`."
            )
        return next((name for name in table.select_dtypes(exclude="number") if table[name].is_unique), None)
    found = candidates("dataset", settings.dataset, table, named(varying, *usual.DATASET))
    if found and (settings.folds or settings.test_share):
        raise InputError(
            f"{found[0]!r} names several data sets, whose splits are averaged and need no describing. "
            "Leave out `folds` and `test_share`, or keep one data set."
        )
    if found and table[found[0]].hasnans:
        raise InputError(f"Column {found[0]!r} is empty in some rows. Name the data set in every row.")
    return found[0] if found else None


def _long(
    table: pd.DataFrame, places: pd.Series, not_scores: list[str], settings: ScoresSettings
) -> tuple[pd.DataFrame, str]:
    """The model and score in each cell of one metric, under the table's index; and that metric's name."""
    texts = table.select_dtypes(exclude="number")
    usual_models = [name for name in named(texts, *usual.MODEL) if table[name].nunique() > 1]
    model = next(iter(candidates("model", settings.model, table, usual_models)), None)
    if model is not None and table[model].is_unique:
        raise InputError(ONE_SCORE)
    metric = next(iter(named(texts, "metric|measure|scorer")), None)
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
            long = long[long["column"] == chosen_metric(columns, UNNAMED)]
        long["metric"] = table[metric].astype(str)
    chosen = chosen_metric(list(long["metric"].unique()), settings.metric)
    name = settings.metric if settings.metric and metric_key(chosen) == UNNAMED else chosen
    if n_lacking := places.nunique() - places[long.index[long["metric"] == chosen]].nunique():
        raise InputError(
            f"{n_lacking} of the {places.nunique()} splits or data sets have no score in {chosen!r}. "
            "Leaving them out could turn the verdict: give one metric throughout, or remove their rows."
        )
    return long[long["metric"] == chosen], name


def _holds_numbers(column: pd.Series) -> bool:
    """A column with a cell such as `failed` is still a model's, and is refused later."""
    starts_as_number = column.dropna().astype(str).str.match(r"-?\d*[.,]\d")
    return column.dtype.kind in "fi" or not len(starts_as_number) or bool(starts_as_number.mean() >= 0.5)


def chosen_metric(names: list[str], wanted: str | None) -> str:
    """The one asked for, in any spelling; else the only one, or AUC, or the only known one, or accuracy."""
    if wanted in names:
        return str(wanted)
    by_key = {metric_key(name): name for name in reversed(names)}
    known = [key for key in by_key if is_known(key)]
    if wanted is not None:
        usable = [metric_key(wanted), UNNAMED]
    elif len(names) == 1:
        usable = list(by_key)
    else:
        usable = ["auc", UNNAMED, known[0] if len(known) == 1 else "accuracy"]
    if found := next((by_key[key] for key in usable if key in by_key), None):
        return found
    raise InputError(f"Set `metric` to one that the table holds: {quoted(names)}.")


def _paired(
    long: pd.DataFrame, table: pd.DataFrame, places: pd.Series, settings: ScoresSettings
) -> pd.DataFrame:
    """A column for each model, under the index of the first one's rows. Equal keys pair in their order."""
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
        own = places[by_model[model].index]
        _check_unexplained(table.loc[own.index].drop(columns=scored), own)
        index = pd.MultiIndex.from_arrays([own.groupby(own).cumcount(), own])
        columns[model] = by_model[model].rename("score").reset_index().set_axis(index).sort_index()
    first = columns[models[0]]
    if len(first) < 2:
        raise InputError(ONE_SCORE)
    if unlike := [model for model in models if not columns[model].index.equals(first.index)]:
        raise InputError(
            f"{unlike[0]!r} and {models[0]!r} were not scored on the same splits or data sets, so they "
            "cannot be paired. Add the missing scores, or choose others with `models`."
        )
    return pd.DataFrame({m: _numbers(m, own) for m, own in columns.items()}, first.iloc[:, 0].to_numpy())


def _check_unexplained(others: pd.DataFrame, places: pd.Series) -> None:
    """A split that recurs is a repeat, unless a column such as a tuned setting tells its rows apart."""
    n_each = len(places) // places.nunique()
    if places.nunique() == 1 or n_each == 1:
        return
    for name, column in others.items():
        if column.nunique() == n_each and not pd.MultiIndex.from_arrays([places, column]).has_duplicates:
            raise InputError(
                f"A model has a score for each {name!r} in each split. Keep one value of it, name it in "
                "`model`, or call the column `repeat` if it is that."
            )


def _numbers(model: str, cells: pd.DataFrame) -> np.ndarray:
    numbers = pd.to_numeric(cells["score"], errors="coerce").to_numpy(dtype=float)
    if not np.isfinite(numbers).all():
        row = cells.iloc[np.argmin(np.isfinite(numbers)), 0] + 1
        raise InputError(
            f"{model!r} has no score, or not a plain number, in data row {row:,}. Leaving out a failed fit "
            "would flatter the model: supply the score, or choose other `models`."
        )
    return numbers
