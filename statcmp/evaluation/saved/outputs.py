"""From a saved table's columns to each model's output: risks, a points score, or labels."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd

from statcmp.data.dataset import Dataset
from statcmp.data.description import describe_outcome
from statcmp.data.external.later_table import read_levels
from statcmp.data.names import as_text, find, listed
from statcmp.data.roles.questions import Question
from statcmp.errors import InputError, quoted, unknown_name
from statcmp.evaluation.engine.predictions import ModelOutput
from statcmp.evaluation.parameters.predictions import PredictionsSettings
from statcmp.evaluation.saved.conventions import ABOUT_SPLITS, column_named
from statcmp.stats.arrays import ROUNDING_PER_CLASS

STRAY_SHARE = 0.1  # fewer odd cells than this look like slips, and more like another scale
OWN_COLUMNS = ("row", "repeat", "fold", "cluster", *ABOUT_SPLITS)
# Each tool's column of rows, the start of its columns of probabilities, and its column of labels.
TOOLS = ((".row", ".pred_", ".pred_class"), ("row_ids", "prob.", "response"), ("rowIndex", "", "pred"))


@dataclass(frozen=True)
class SavedModel:
    """Where one model's predictions are: in one column, or in one for each label of the outcome."""

    name: str
    columns: dict[str | None, str]  # by label, or under None
    labels: str | None = None  # a column of the classes that the model itself chose
    kind: Literal["risks", "points"] | None = None  # if declared

    @property
    def used(self) -> list[str]:
        return [*self.columns.values(), *filter(None, [self.labels])]


def is_own_table(lines: Dataset) -> bool:
    """Whether it is laid out as `Comparison.predictions_table` does."""
    columns = list(lines.table)
    before = columns[: columns.index(lines.target)]
    return before[:1] == ["row"] and before == [name for name in OWN_COLUMNS if name in before]


def find_models(lines: Dataset, settings: PredictionsSettings) -> list[SavedModel]:
    columns = [name for name in lines.table if name != lines.target]
    models: dict[str, SavedModel] = {}
    for kind, given in ((None, settings.predictions), ("risks", settings.risks), ("points", settings.points)):
        for name in listed(given):
            model = _named_model(name, columns, lines)
            if model.name in models and models[model.name].kind not in (None, kind):
                raise InputError(f"{model.name!r} cannot be in both `risks` and `points`.")
            models[model.name] = replace(model, kind=kind)  # type: ignore[arg-type]
    if settings.predictions is None:
        models = {model.name: model for model in _usual_models(columns, lines, settings)} | models
    if not models:
        raise InputError("`predictions` is empty. Name a column of risks, scores or labels for each model.")
    return list(models.values())


def _named_model(given: object, columns: list[str], lines: Dataset) -> SavedModel:
    name = find(given, columns) or as_text(given)
    labels = find(f"{name}_label", columns) if "label" not in lines.class_of else None
    if name in columns:
        return SavedModel(name, {None: name}, labels)
    for prefix in (f"{name}_", f"{name}."):
        if by_label := _by_label(prefix, columns, lines):
            return SavedModel(name, by_label, labels)
    raise unknown_name("column", name, columns)


def _by_label(prefix: str, columns: list[str], lines: Dataset) -> dict[str | None, str]:
    """A column for each class, or for each label if the event merges several."""
    for labels in (lines.classes, lines.class_of):
        found = {label: find(f"{prefix}{label}", columns) for label in labels}
        if all(found.values()):
            return {label: str(column) for label, column in found.items()}
    if prefix and any(found.values()):
        absent = [f"{prefix}{label}" for label, column in found.items() if column is None]
        raise InputError(
            f"Model {prefix[:-1]!r} needs one column, or one a class; there is no {quoted(absent)}."
        )
    return {}


def _usual_models(columns: list[str], lines: Dataset, settings: PredictionsSettings) -> Iterator[SavedModel]:
    for row, prefix, labels in TOOLS:
        if row not in columns:
            continue
        by_label = _by_label(prefix, columns, lines)
        if by_label or labels in columns:
            yield SavedModel("model", by_label or {None: labels})
            return
    if is_own_table(lines):
        given = [settings.groups, *listed(settings.subgroup), *listed(settings.exclude)]
        used = {*OWN_COLUMNS, *(name for each in given for name in column_named(each, columns))}
        for column in columns:
            if column not in used:
                name = column if lines.is_binary else column.removesuffix(f"_{lines.classes[0]}")
                model = _named_model(name, columns, lines)
                used.update(model.used)
                yield model


def doubts(model: SavedModel, cells: pd.DataFrame, dataset: Dataset, *, is_own: bool) -> Iterator[Question]:
    """What must be asked before `read_output` can tell what a column holds."""
    column = model.columns.get(None)
    if model.kind or column is None or not dataset.is_binary or cells[column].dtype.kind not in "fi":
        return
    values = cells[column]
    is_label, is_risk = _classes(values, dataset).notna(), values.between(0, 1)
    if is_label.all():
        return
    if is_risk.all():
        # In statcmp's own table of a common event, such risks are no surprise.
        if values.min() >= 0.5 and values.nunique() > 1 and not (is_own and dataset.y.mean() > 0.5):
            yield Question(
                column,
                f"{model.name!r} is never below 0.5, so it may be the confidence in the predicted label, as "
                "PyCaret's `prediction_score` is. If so, take 1 minus it wherever that label is not the "
                f"event. If it is the risk of {dataset.classes[1]!r}, list {column!r} in `risks`.",
            )
    elif not is_own and (n_odd := min(np.sum(~is_risk), np.sum(~is_label))) < STRAY_SHARE * len(values):
        yield Question(
            column,
            f"{model.name!r} holds risks or labels but for {n_odd:,} of its values, such as "
            f"{as_text(values[~is_risk & ~is_label].max())}. Correct those, or declare them in `missing`. "
            f"If it is a score on another scale, list {column!r} in `points`.",
        )


def read_output(model: SavedModel, cells: pd.DataFrame, dataset: Dataset, threshold: float) -> ModelOutput:
    """Risks, scores or labels, from cells of which none is missing."""
    labels = None if model.labels is None else _labels(cells[model.labels], dataset)
    if None not in model.columns:
        values = _of_each_class(model, cells, dataset)
        is_score = model.kind == "points" or (labels is not None and not _are_probabilities(values))
    else:
        column = cells[model.columns[None]]
        is_number = dataset.is_binary and column.dtype.kind in "fi"
        # A tree's risks may all be 0 or 1; a column of labels beside them shows that they are no labels.
        is_graded = is_number and (labels is not None or not _are_labels(column, dataset))
        if not (model.kind or is_graded):
            labels = _labels(column, dataset)
            return ModelOutput(np.eye(len(dataset.classes))[labels], labels, "labels")
        if not dataset.is_binary:
            raise InputError(
                f"One column, {column.name!r}, cannot rank {len(dataset.classes)} classes. Name the event's "
                "labels with `positive`, or give a column for each class."
            )
        numbers = _numbers(column)
        is_score = model.kind == "points" or (model.kind is None and not column.between(0, 1).all())
        values = np.column_stack([-numbers if is_score else 1 - numbers, numbers])
    if is_score:
        decisions = values[:, 1] if dataset.is_binary else values
        if labels is None:
            return ModelOutput(values, np.zeros(len(values), np.intp), "scores", decisions, has_labels=False)
        return ModelOutput(values, labels, "scores", decisions)
    if not _are_probabilities(values):
        raise InputError(
            f"The risks of {model.name!r} must lie between 0 and 1, and over the classes add up to 1. Divide "
            "percentages by 100, or list the model in `points`."
        )
    if None not in model.columns:
        values = values / values.sum(axis=1, keepdims=True)
    return ModelOutput.of_probabilities(values, threshold) if labels is None else ModelOutput(values, labels)


def _of_each_class(model: SavedModel, cells: pd.DataFrame, dataset: Dataset) -> np.ndarray:
    class_of, values = _class_of(dataset), np.zeros((len(cells), len(dataset.classes)))
    for label, column in model.columns.items():
        values[:, class_of[str(label)]] += _numbers(cells[column])
    return values


def _are_probabilities(values: np.ndarray) -> bool:
    sums_to_one = np.abs(values.sum(axis=1) - 1) <= ROUNDING_PER_CLASS * values.shape[1]
    return bool((values >= 0).all() and sums_to_one.all())


def _numbers(column: pd.Series) -> np.ndarray:
    numbers = pd.to_numeric(column.astype(object), errors="coerce").to_numpy(dtype=float)
    if (odd := ~np.isfinite(numbers)).any():
        raise InputError(
            f"Column {column.name!r} holds {str(column[odd].iloc[0])!r}, which is no finite number."
        )
    return numbers


def _class_of(dataset: Dataset) -> dict[str, int]:
    return {name: position for position, name in enumerate(dataset.classes)} | dataset.class_of


def _classes(values: pd.Series, dataset: Dataset) -> pd.Series:
    """Each cell's class if it is a label of the outcome, the code behind one, or a class's name; else NaN."""
    class_of = _class_of(dataset)
    if values.dtype.kind in "fi" and values.nunique() > 2 * len(class_of):
        return pd.Series(np.nan, values.index)
    outcome = describe_outcome(dataset).model_copy(update={"levels": list(class_of), "missing": []})
    return read_levels(outcome, values, dataset.source).astype(str).map(class_of)


def _are_labels(column: pd.Series, dataset: Dataset) -> bool:
    return bool(column.isin([0, 1]).all() or _classes(column, dataset).notna().all())


def _labels(column: pd.Series, dataset: Dataset) -> np.ndarray:
    classes = _classes(column, dataset)
    if classes.isna().any() and dataset.is_binary and column.dtype.kind in "fi" and column.isin([0, 1]).all():
        classes = column
    if classes.isna().any():
        expected = (
            "risks from 0 to 1" if dataset.is_binary else f"columns {column.name}_CLASS of probabilities"
        )
        raise InputError(
            f"Column {column.name!r} holds {str(column[classes.isna()].iloc[0])!r}, which is not one of the "
            f"outcome's labels ({quoted(dataset.classes)}). Give those labels, or {expected}."
        )
    return classes.to_numpy(dtype=np.intp)
