"""Reading a table of saved predictions: its rows, its splits, and each model's risks, scores or labels."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd

from statcmp.data.dataset import Dataset
from statcmp.data.description import describe_outcome
from statcmp.data.external.later_table import read_levels
from statcmp.data.names import as_text, counted, find, listed, says_none
from statcmp.data.parameters import Roles, WeightedRoles
from statcmp.data.prepare import prepare
from statcmp.data.provenance import with_notes
from statcmp.data.reading import read_table
from statcmp.data.reading.column_types import columns_of
from statcmp.data.reading.frames import as_frame
from statcmp.data.roles.choices import are_values
from statcmp.data.roles.questions import Question
from statcmp.errors import InputError, quoted, unknown_name
from statcmp.evaluation.complete_cases import keep_rows
from statcmp.evaluation.engine.predictions import ModelOutput, Predictions
from statcmp.evaluation.saved.conventions import SPLIT_DETAILS, given_column, number_splits
from statcmp.evaluation.saved.parameters import PredictionsSettings
from statcmp.evaluation.saved.prediction_layout import (
    PredictionsLayout,
    ask_about_datasets,
    ask_about_repeated_outcomes,
    ask_about_repeated_patients,
    ask_about_training_rows,
)
from statcmp.evaluation.weighting import with_weights
from statcmp.findings import Finding, Severity
from statcmp.stats.arrays import ROUNDING_PER_CLASS

MAX_STRAY_SHARE = 0.1  # fewer odd values than this look like mistakes, and more like another scale
OWN_COLUMNS = ("row", "repeat", "fold", "cluster", "weight", *SPLIT_DETAILS)
# Each tool's column of rows, the start of its columns of probabilities, and its column of labels.
TOOLS = ((".row", ".pred_", ".pred_class"), ("row_ids", "prob.", "response"), ("rowIndex", "", "pred"))


@dataclass(frozen=True)
class SavedModel:
    """The columns of one model's predictions: a single one, or one for each label of the outcome."""

    name: str
    columns: dict[str | None, str]  # by the outcome's label; a single column is under None
    labels: str | None = None  # a column of the classes that the model itself chose
    kind: Literal["risks", "points"] | None = None  # if declared

    @property
    def used(self) -> list[str]:
        return [*self.columns.values(), *filter(None, [self.labels])]


@dataclass(frozen=True)
class _WideTable:
    """Saved predictions in the wide form: a line for each row in each split, with every model's cells."""

    lines: np.ndarray  # positions in the table, of the first model's lines
    splits: np.ndarray
    models: dict[str, tuple[SavedModel, pd.DataFrame]]


def read_predictions(data: Any, settings: PredictionsSettings) -> tuple[Dataset, Predictions, pd.DataFrame]:
    """Read a table of saved predictions.

    Returns the data set, with each row once however many splits tested it; the predictions; and a table
    of the `SPLIT_DETAILS` that are stated for each split.
    """
    frame = read_table(data, keep_mixed=True) if isinstance(data, str | Path) else as_frame(data)
    roles, names = settings.part(Roles), list(columns_of(frame))
    if names[:1] == ["row"] and settings.positive is None and settings.categorical is None:
        # In statcmp's own table even a rare label is a class. In another tool's it may be a stray one.
        roles["categorical"] = given_column(settings.target, names)
    # A first pass reads the outcome and the columns' types, with every line as a row of its own.
    apart = roles | {"groups": "none", "copies": "apart"}
    lines = prepare(frame, **apart, predictors=[], reserved=names)
    models = _find_models(lines, settings)
    used = [column for model in models for column in model.used]
    others = lines.table.drop(columns=[lines.target, *used])
    if _is_own_table(lines) and "cluster" in others and settings.groups is None:
        roles["groups"] = "cluster"
    used += [name for name in others if name == find(settings.sample_weight, list(others))]
    others = others.drop(columns=used, errors="ignore")
    layout = PredictionsLayout.from_table(others, lines.y, settings, len(models))
    wide = _to_wide(lines, layout, models)
    rows, findings = _number_rows(lines, layout, wide, settings)
    first_lines = wide.lines[np.unique(rows, return_index=True)[1]]
    roles["questions"] = list(_open_questions(lines, others, layout, wide, settings, frame.index))
    dataset = _dataset_of_rows(frame, lines, first_lines, roles, layout, used)
    is_weighted = (
        _is_own_table(lines) and "weight" in list(lines.table)[: list(lines.table).index(lines.target)]
    )
    weighted = with_weights(
        dataset,
        WeightedRoles.model_construct(sample_weight="weight" if is_weighted else settings.sample_weight),
    )
    if len(weighted.y) < len(dataset.y):
        raise InputError("Some predictions have a weight of 0. Remove those rows.")
    dataset = weighted
    is_complete = _complete_rows(dataset, rows, wide)
    if not is_complete.all():
        left_out = counted(np.sum(~is_complete), "row")
        message = f"Left out for all models, as a prediction is missing: {left_out}."
        findings.append(Finding("missing_predictions", message))
        dataset = keep_rows(dataset, is_complete, "a prediction is missing")
    order = np.lexsort((rows, wide.splits))
    is_kept = is_complete[rows]
    kept = order[is_kept[order]]
    outputs = {
        name: _read_output(model, cells.iloc[kept], dataset, settings.threshold)
        for name, (model, cells) in wide.models.items()
    }
    rows = (np.cumsum(is_complete) - 1)[rows[kept]]
    predictions = Predictions(rows, pd.factorize(wide.splits[kept])[0], dataset.y[rows], outputs)
    findings += [finding for finding in lines.findings if finding.code == "missing_outcome"]
    split_details = others.filter(SPLIT_DETAILS).iloc[wide.lines[kept]].groupby(predictions.folds).first()
    findings = list(dict.fromkeys([*dataset.findings, *findings]))
    return replace(dataset, findings=tuple(findings)), predictions, split_details


def _to_wide(lines: Dataset, layout: PredictionsLayout, models: list[SavedModel]) -> _WideTable:
    table = lines.table
    splits, split_names = number_splits(table[layout.splits])
    if layout.model is None:
        wide = _WideTable(np.arange(len(table)), splits, {m.name: (m, table[m.used]) for m in models})
    elif len(models) > 1:
        raise InputError("With `model`, `predictions` names the one column that holds every model's.")
    else:
        wide = _pivot_models(lines, layout, models[0], splits)
    for name, (_, own) in wide.models.items():
        has_any = own.notna().all(axis=1).groupby(wide.splits).any()
        if not has_any.all():
            raise InputError(f"Model {name!r} has no predictions in {split_names[has_any.idxmin()]}.")
    return wide


def _pivot_models(
    lines: Dataset, layout: PredictionsLayout, saved: SavedModel, splits: np.ndarray
) -> _WideTable:
    """Pair the models' lines by row or, where no column numbers the rows, by their order in each split."""
    table = lines.table
    names = table[layout.model].astype(object).map(as_text)
    rows = names.groupby([names, splits]).cumcount() if layout.row is None else table[layout.row]
    keys = pd.MultiIndex.from_arrays([splits, rows])
    distinct, first = keys.unique(), np.flatnonzero(~keys.duplicated())
    models = {}
    for name, own in table[saved.used].groupby(names, sort=False):
        if len(own) < len(distinct) and (layout.splits or layout.row is None):
            raise _unpaired_error(str(name))
        outcomes = pd.Series(lines.y[own.index], keys[own.index])
        if layout.row is None and (outcomes.reindex(distinct) != lines.y[first]).any():
            raise _unpaired_error(str(name))
        cells = own.set_axis(keys[own.index]).reindex(distinct).reset_index(drop=True)
        models[str(name)] = (replace(saved, name=str(name)), cells)
    return _WideTable(first, splits[first], models)


def _unpaired_error(model: str) -> InputError:
    return InputError(
        f"Model {model!r} was not tested on the same rows and splits as the others, so they cannot be "
        "paired. Give every model the same splits, and name the column that numbers the patients with `row`."
    )


def _number_rows(
    lines: Dataset, layout: PredictionsLayout, wide: _WideTable, settings: PredictionsSettings
) -> tuple[np.ndarray, list[Finding]]:
    """Number each line's row from 0. Without a column of rows, repeats are matched by outcome and rank."""
    table = lines.table.iloc[wide.lines].reset_index(drop=True)
    if layout.row is not None:
        return pd.factorize(table[layout.row])[0], []
    repeats = layout.repeats(table)
    if repeats is None:
        return np.arange(len(table)), []
    # The test needs only the folds. For calibration, matching by rank errs towards wider intervals.
    known = [*given_column(settings.groups, table), *_subgroup_columns(settings, table)]
    kinds = table[[lines.target, *known]].astype(str)
    alike = pd.Series(pd.MultiIndex.from_frame(kinds).factorize()[0])
    _, first_cells = next(iter(wide.models.values()))
    predicted = pd.Series(pd.factorize(first_cells.iloc[:, -1], sort=True)[0])
    ranks = predicted.groupby([repeats, alike]).rank(method="first")
    rows = pd.MultiIndex.from_arrays([alike, ranks]).factorize()[0]
    if np.ptp(np.bincount(rows)):
        raise InputError(
            f"The repeats in {layout.repeat or layout.fold!r} do not hold the same patients. Name the column "
            "that numbers those with `row`, or set `repeat` to 'none' if these are no repeats."
        )
    message = (
        "No column numbers the patients, so their repeats were matched by outcome and rank of prediction. "
        "That bears on the calibration's intervals, and on no verdict."
    )
    return rows, [Finding("rows_unnumbered", message, "Name such a column with `row`.", Severity.NOTE)]


def _dataset_of_rows(
    frame: pd.DataFrame,
    lines: Dataset,
    first: np.ndarray,
    roles: dict[str, Any],
    layout: PredictionsLayout,
    used: list[str],
) -> Dataset:
    """Prepare the data set that holds each row once, from the lines `first`."""
    positions, source = lines.rows[first] - 1, lines.source
    if len(first) < len(lines.y):
        frame = frame.iloc[positions]
        roles = roles | {name: _select_lines(roles[name], positions) for name in ("target", "groups")}
        source = with_notes(
            source, [f"Its {len(lines.y):,} lines of predictions are for {len(first):,} rows."]
        )
    splits = [*layout.splits, *lines.table.filter(SPLIT_DETAILS)]
    reserved = dict.fromkeys(used, "predictions") | dict.fromkeys(splits, "split")
    reserved |= {name: role for name, role in ((layout.row, "row number"), (layout.model, "model")) if name}
    dataset = prepare(frame, **roles, predictors=[], reserved=reserved)
    return replace(dataset, source=source, rows=lines.rows[first])


def _select_lines(given: Any, positions: np.ndarray) -> Any:
    """Select from a setting that has a value for each line. A column's name is returned as it is."""
    if not are_values(given):
        return given
    return given.iloc[positions] if isinstance(given, pd.Series) else np.asarray(given)[positions]


def _open_questions(
    lines: Dataset,
    others: pd.DataFrame,
    layout: PredictionsLayout,
    wide: _WideTable,
    settings: PredictionsSettings,
    index: pd.Index,
) -> Iterator[Question]:
    is_own = _is_own_table(lines)
    for model, cells in wide.models.values():
        yield from _ask_about_values(model, cells.dropna(), lines, is_own=is_own)
    unexplained = others.drop(columns=_subgroup_columns(settings, others))
    yield from ask_about_training_rows(unexplained)
    yield from ask_about_datasets(unexplained.drop(columns=layout.columns, errors="ignore"))
    is_grouped = settings.groups is not None and not says_none(settings.groups, others.columns)
    if layout.splits or (is_own and layout.row) or is_grouped or says_none(settings.fold, others.columns):
        return
    others = pd.concat([others, pd.Series(index[lines.rows - 1], name="the index")], axis=1).iloc[wide.lines]
    repeated = list(ask_about_repeated_patients(others, lines.y[wide.lines]))
    yield from repeated or ask_about_repeated_outcomes(lines.target, lines.y[wide.lines])


def _complete_rows(dataset: Dataset, rows: np.ndarray, wide: _WideTable) -> np.ndarray:
    """Mark the rows that have every model's prediction in every split that tested them."""
    gaps = {name: cells.isna().any(axis=1).to_numpy() for name, (_, cells) in wide.models.items()}
    is_complete = np.bincount(rows, np.any(list(gaps.values()), axis=0)) == 0
    if len(np.unique(dataset.y[is_complete])) < len(dataset.classes):
        lacking = quoted(name for name, gap in gaps.items() if gap.any())
        raise InputError(f"Some class has no row with every prediction: cells are missing in {lacking}.")
    return is_complete


def _subgroup_columns(settings: PredictionsSettings, table: pd.DataFrame) -> list[str]:
    return [column for name in listed(settings.subgroup) for column in given_column(name, table)]


def _is_own_table(lines: Dataset) -> bool:
    """Tell whether a table has the layout of `Comparison.predictions_table`."""
    columns = list(lines.table)
    before = columns[: columns.index(lines.target)]
    return before[:1] == ["row"] and before == [name for name in OWN_COLUMNS if name in before]


def _find_models(lines: Dataset, settings: PredictionsSettings) -> list[SavedModel]:
    """Find the columns of the models that the user named, or of those in a known tool's table."""
    columns = [name for name in lines.table if name != lines.target]
    models: dict[str, SavedModel] = {}
    for kind, given in ((None, settings.predictions), ("risks", settings.risks), ("points", settings.points)):
        for name in listed(given):
            model = _find_model(name, columns, lines)
            if model.name in models and models[model.name].kind not in (None, kind):
                raise InputError(f"{model.name!r} cannot be in both `risks` and `points`.")
            models[model.name] = replace(model, kind=kind)  # type: ignore[arg-type]
    if settings.predictions is None:
        models = {model.name: model for model in _find_default_models(columns, lines, settings)} | models
    if not models:
        raise InputError("`predictions` is empty. Name a column of risks, scores or labels for each model.")
    return list(models.values())


def _find_model(given: object, columns: list[str], lines: Dataset) -> SavedModel:
    name = find(given, columns) or as_text(given)
    labels = find(f"{name}_label", columns) if "label" not in lines.class_of else None
    if name in columns:
        return SavedModel(name, {None: name}, labels)
    for prefix in (f"{name}_", f"{name}."):
        if by_label := _columns_by_label(prefix, columns, lines):
            return SavedModel(name, by_label, labels)
    raise unknown_name("column", name, columns)


def _columns_by_label(prefix: str, columns: list[str], lines: Dataset) -> dict[str | None, str]:
    """Find a column PREFIX + LABEL for each class, or for each label if the event merges several."""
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


def _find_default_models(
    columns: list[str], lines: Dataset, settings: PredictionsSettings
) -> Iterator[SavedModel]:
    for row, prefix, labels in TOOLS:
        if row not in columns:
            continue
        by_label = _columns_by_label(prefix, columns, lines)
        if by_label or labels in columns:
            yield SavedModel("model", by_label or {None: labels})
            return
    if _is_own_table(lines):
        given = [settings.groups, *listed(settings.subgroup), *listed(settings.exclude)]
        used = {*OWN_COLUMNS, *(name for each in given for name in given_column(each, columns))}
        for column in columns:
            if column not in used:
                name = column if lines.is_binary else column.removesuffix(f"_{lines.classes[0]}")
                model = _find_model(name, columns, lines)
                used.update(model.used)
                yield model


def _ask_about_values(
    model: SavedModel, cells: pd.DataFrame, dataset: Dataset, *, is_own: bool
) -> Iterator[Question]:
    """Ask what a column holds, if its values could be risks as well as something else."""
    column = model.columns.get(None)
    if model.kind or column is None or not dataset.is_binary or cells[column].dtype.kind not in "fi":
        return
    values = cells[column]
    is_label, is_risk = _match_classes(values, dataset).notna(), values.between(0, 1)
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
    elif not is_own and (n_odd := min(np.sum(~is_risk), np.sum(~is_label))) < MAX_STRAY_SHARE * len(values):
        yield Question(
            column,
            f"{model.name!r} holds risks or labels but for {n_odd:,} of its values, such as "
            f"{as_text(values[~is_risk & ~is_label].max())}. Correct those, or declare them in `missing`. "
            f"If it is a score on another scale, list {column!r} in `points`.",
        )


def _read_output(model: SavedModel, cells: pd.DataFrame, dataset: Dataset, threshold: float) -> ModelOutput:
    """Read one model's risks, scores or labels from cells of which none is missing."""
    labels = None if model.labels is None else _read_labels(cells[model.labels], dataset)
    if None not in model.columns:
        values = _read_class_columns(model, cells, dataset)
        is_score = model.kind == "points" or (labels is not None and not _are_probabilities(values))
    else:
        column = cells[model.columns[None]]
        is_number = dataset.is_binary and column.dtype.kind in "fi"
        # A tree's risks may all be 0 or 1; a column of labels beside them shows that they are no labels.
        is_graded = is_number and (labels is not None or not _are_labels(column, dataset))
        if not (model.kind or is_graded):
            labels = _read_labels(column, dataset)
            return ModelOutput(np.eye(len(dataset.classes))[labels], labels, "labels")
        if not dataset.is_binary:
            raise InputError(
                f"One column, {column.name!r}, cannot rank {len(dataset.classes)} classes. Name the event's "
                "labels with `positive`, or give a column for each class."
            )
        numbers = _read_numbers(column)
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
    return (
        ModelOutput.from_probabilities(values, threshold) if labels is None else ModelOutput(values, labels)
    )


def _read_class_columns(model: SavedModel, cells: pd.DataFrame, dataset: Dataset) -> np.ndarray:
    class_of, values = _class_indices(dataset), np.zeros((len(cells), len(dataset.classes)))
    for label, column in model.columns.items():
        values[:, class_of[str(label)]] += _read_numbers(cells[column])
    return values


def _are_probabilities(values: np.ndarray) -> bool:
    sums_to_one = np.abs(values.sum(axis=1) - 1) <= ROUNDING_PER_CLASS * values.shape[1]
    return bool((values >= 0).all() and sums_to_one.all())


def _read_numbers(column: pd.Series) -> np.ndarray:
    numbers = pd.to_numeric(column.astype(object), errors="coerce").to_numpy(dtype=float)
    if (odd := ~np.isfinite(numbers)).any():
        raise InputError(
            f"Column {column.name!r} holds {str(column[odd].iloc[0])!r}, which is no finite number."
        )
    return numbers


def _class_indices(dataset: Dataset) -> dict[str, int]:
    return {name: position for position, name in enumerate(dataset.classes)} | dataset.class_of


def _match_classes(values: pd.Series, dataset: Dataset) -> pd.Series:
    """Return each cell's class index if it is an outcome's label, code or class name, and otherwise NaN."""
    class_of = _class_indices(dataset)
    if values.dtype.kind in "fi" and values.nunique() > 2 * len(class_of):
        return pd.Series(np.nan, values.index)
    outcome = describe_outcome(dataset).model_copy(update={"levels": list(class_of), "missing": []})
    return read_levels(outcome, values, dataset.source).astype(str).map(class_of)


def _are_labels(column: pd.Series, dataset: Dataset) -> bool:
    return bool(column.isin([0, 1]).all() or _match_classes(column, dataset).notna().all())


def _read_labels(column: pd.Series, dataset: Dataset) -> np.ndarray:
    classes = _match_classes(column, dataset)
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
