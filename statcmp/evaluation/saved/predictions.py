"""`compare_predictions`: models that were fitted elsewhere, judged from a table of their predictions."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from statcmp.data.dataset import Dataset
from statcmp.data.names import as_text, counted, listed, says_none
from statcmp.data.parameters import Roles
from statcmp.data.prepare import prepare
from statcmp.data.provenance import with_notes
from statcmp.data.reading import read_table
from statcmp.data.reading.column_types import columns_of
from statcmp.data.reading.frames import as_frame
from statcmp.data.roles.choices import are_values
from statcmp.data.roles.questions import OpenQuestions, Question
from statcmp.errors import InputError, quoted
from statcmp.evaluation.comparison.criteria import Criteria
from statcmp.evaluation.comparison.judging import judge
from statcmp.evaluation.comparison.result import Comparison
from statcmp.evaluation.complete_cases import keep_rows
from statcmp.evaluation.engine.predictions import Predictions
from statcmp.evaluation.parameters.predictions import PredictionsSettings
from statcmp.evaluation.reportable import analysis
from statcmp.evaluation.saved.conventions import ABOUT_SPLITS, column_named, number_splits
from statcmp.evaluation.saved.designs import saved_design
from statcmp.evaluation.saved.layout import (
    PredictionsLayout,
    repeated_outcomes,
    repeated_patients,
    several_datasets,
    training_rows,
)
from statcmp.evaluation.saved.outputs import SavedModel, doubts, find_models, is_own_table, read_output
from statcmp.findings import Finding, Severity

REVERSED_BELOW_AUC = 0.5


@dataclass(frozen=True)
class _Wide:
    """A line for each row in each split, and each model's cells in those lines."""

    lines: np.ndarray  # positions in the table, of the first model's lines
    splits: np.ndarray
    models: dict[str, tuple[SavedModel, pd.DataFrame]]


def read_saved(data: Any, settings: PredictionsSettings) -> tuple[Dataset, Predictions, pd.DataFrame]:
    """Each row once, however many splits tested it; the predictions; and what is stated of each split."""
    frame = read_table(data, keep_mixed=True) if isinstance(data, str | Path) else as_frame(data)
    roles, names = settings.part(Roles), list(columns_of(frame))
    if names[:1] == ["row"] and settings.positive is None and settings.categorical is None:
        # Each label in statcmp's own table was meant. In any other, a stray one has no column of predictions.
        roles["categorical"] = column_named(settings.target, names)
    # The outcome and the columns' types are read first, with no thought yet of which lines belong together.
    apart = roles | {"groups": "none", "copies": "apart"}
    lines = prepare(frame, **apart, predictors=[], reserved=names)
    models = find_models(lines, settings)
    used = [column for model in models for column in model.used]
    others = lines.table.drop(columns=[lines.target, *used])
    if is_own_table(lines) and "cluster" in others and settings.groups is None:
        roles["groups"] = "cluster"
    layout = PredictionsLayout.from_table(others, lines.y, settings, len(models))
    wide = _widened(lines, layout, models)
    rows, findings = _rows(lines, layout, wide, settings)
    first_lines = wide.lines[np.unique(rows, return_index=True)[1]]
    roles["questions"] = list(_questions(lines, others, layout, wide, settings, frame.index))
    dataset = _patients(frame, lines, first_lines, roles, layout, used)
    is_complete = _complete_rows(dataset, rows, wide)
    if not is_complete.all():
        message = (
            f"Left out for all models, as a prediction is missing: {counted(np.sum(~is_complete), 'row')}."
        )
        findings.append(Finding("missing_predictions", message))
        dataset = keep_rows(dataset, is_complete, "a prediction is missing")
    kept = np.lexsort((rows, wide.splits))
    kept = kept[is_complete[rows[kept]]]
    outputs = {
        name: read_output(model, cells.iloc[kept], dataset, settings.threshold)
        for name, (model, cells) in wide.models.items()
    }
    rows = (np.cumsum(is_complete) - 1)[rows[kept]]
    predictions = Predictions(rows, pd.factorize(wide.splits[kept])[0], dataset.y[rows], outputs)
    findings += [finding for finding in lines.findings if finding.code == "missing_outcome"]
    stated = others.filter(ABOUT_SPLITS).iloc[wide.lines[kept]].groupby(predictions.folds).first()
    findings = list(dict.fromkeys([*dataset.findings, *findings]))
    return replace(dataset, findings=tuple(findings)), predictions, stated


def _widened(lines: Dataset, layout: PredictionsLayout, models: list[SavedModel]) -> _Wide:
    table = lines.table
    splits, split_names = number_splits(table[layout.splits])
    if layout.model is None:
        wide = _Wide(np.arange(len(table)), splits, {m.name: (m, table[m.used]) for m in models})
    elif len(models) > 1:
        raise InputError("With `model`, `predictions` names the one column that holds every model's.")
    else:
        wide = _from_long(lines, layout, models[0], splits)
    for name, (_, own) in wide.models.items():
        has_any = own.notna().all(axis=1).groupby(wide.splits).any()
        if not has_any.all():
            raise InputError(f"Model {name!r} has no predictions in {split_names[has_any.idxmin()]}.")
    return wide


def _from_long(lines: Dataset, layout: PredictionsLayout, saved: SavedModel, splits: np.ndarray) -> _Wide:
    """Pair the models' lines by row or, where no column numbers the rows, by their order in each split."""
    table = lines.table
    names = table[layout.model].astype(object).map(as_text)
    rows = names.groupby([names, splits]).cumcount() if layout.row is None else table[layout.row]
    keys = pd.MultiIndex.from_arrays([splits, rows])
    distinct, first = keys.unique(), np.flatnonzero(~keys.duplicated())
    models = {}
    for name, own in table[saved.used].groupby(names, sort=False):
        if len(own) < len(distinct) and (layout.splits or layout.row is None):
            raise _unpaired(str(name))
        outcomes = pd.Series(lines.y[own.index], keys[own.index])
        if layout.row is None and (outcomes.reindex(distinct) != lines.y[first]).any():
            raise _unpaired(str(name))
        cells = own.set_axis(keys[own.index]).reindex(distinct).reset_index(drop=True)
        models[str(name)] = (replace(saved, name=str(name)), cells)
    return _Wide(first, splits[first], models)


def _unpaired(model: str) -> InputError:
    return InputError(
        f"Model {model!r} was not tested on the same rows and splits as the others, so they cannot be "
        "paired. Give every model the same splits, and name the column that numbers the patients with `row`."
    )


def _rows(
    lines: Dataset, layout: PredictionsLayout, wide: _Wide, settings: PredictionsSettings
) -> tuple[np.ndarray, list[Finding]]:
    """A number for each line's row, counted from 0 as they first appear."""
    table = lines.table.iloc[wide.lines].reset_index(drop=True)
    if layout.row is not None:
        return pd.factorize(table[layout.row])[0], []
    repeats = layout.repeats(table)
    if repeats is None:
        return np.arange(len(table)), []
    # The test needs only the folds. For the rest, matching by rank errs towards wider intervals.
    known = [*column_named(settings.groups, table), *_subgroup_columns(settings, table)]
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


def _patients(
    frame: pd.DataFrame,
    lines: Dataset,
    first: np.ndarray,
    roles: dict[str, Any],
    layout: PredictionsLayout,
    used: list[str],
) -> Dataset:
    """The data set of each row's first line."""
    positions, source = lines.rows[first] - 1, lines.source
    is_whole = len(first) == len(lines.y)
    if not is_whole:
        frame = frame.iloc[positions]
        roles = roles | {name: _at(roles[name], positions) for name in ("target", "groups")}
        source = with_notes(
            source, [f"Its {len(lines.y):,} lines of predictions are for {len(first):,} rows."]
        )
    splits = [*layout.splits, *lines.table.filter(ABOUT_SPLITS)]
    jobs = dict.fromkeys(used, "predictions") | dict.fromkeys(splits, "split")
    jobs |= {name: job for name, job in ((layout.row, "row number"), (layout.model, "model")) if name}
    dataset = prepare(frame, **roles, predictors=[], reserved=jobs)
    return replace(dataset, source=source, rows=lines.rows[first])


def _at(given: Any, positions: np.ndarray) -> Any:
    """Some of the values given line by line. A column's name stays as it is."""
    if not are_values(given):
        return given
    return given.iloc[positions] if isinstance(given, pd.Series) else np.asarray(given)[positions]


def _questions(
    lines: Dataset,
    others: pd.DataFrame,
    layout: PredictionsLayout,
    wide: _Wide,
    settings: PredictionsSettings,
    index: pd.Index,
) -> Iterator[Question]:
    is_own = is_own_table(lines)
    for model, cells in wide.models.values():
        yield from doubts(model, cells.dropna(), lines, is_own=is_own)
    unexplained = others.drop(columns=_subgroup_columns(settings, others))
    yield from training_rows(unexplained)
    yield from several_datasets(unexplained.drop(columns=layout.columns, errors="ignore"))
    is_grouped = settings.groups is not None and not says_none(settings.groups, others.columns)
    if layout.splits or (is_own and layout.row) or is_grouped or says_none(settings.fold, others.columns):
        return
    others = pd.concat([others, pd.Series(index[lines.rows - 1], name="the index")], axis=1).iloc[wide.lines]
    repeated = list(repeated_patients(others, lines.y[wide.lines]))
    yield from repeated or repeated_outcomes(lines.target, lines.y[wide.lines])


def _complete_rows(dataset: Dataset, rows: np.ndarray, wide: _Wide) -> np.ndarray:
    gaps = {name: cells.isna().any(axis=1).to_numpy() for name, (_, cells) in wide.models.items()}
    is_complete = np.bincount(rows, np.any(list(gaps.values()), axis=0)) == 0
    if len(np.unique(dataset.y[is_complete])) < len(dataset.classes):
        lacking = quoted(name for name, gap in gaps.items() if gap.any())
        raise InputError(f"Some class has no row with every prediction: cells are missing in {lacking}.")
    return is_complete


def _subgroup_columns(settings: PredictionsSettings, table: pd.DataFrame) -> list[str]:
    return [column for name in listed(settings.subgroup) for column in column_named(name, table)]


@analysis("predictions", PredictionsSettings)
def compare_predictions(data: Any, *, settings: PredictionsSettings) -> Comparison:
    """Compare models from their predictions for one test set, or for the folds of a cross-validation.

    One test set is judged by DeLong's test, McNemar's test or a paired bootstrap, and folds by the
    corrected resampled t test. Each name in `predictions` is a column of risks of the event, of scores or
    of labels; with more than two classes, the probabilities of model NAME are the columns NAME_CLASS.
    The tables of statcmp, caret, tidymodels and mlr3 need only `target`.

    Parameters
    ----------
    data : a DataFrame or a file's path.

    Examples
    --------
    >>> import pandas as pd
    >>> table = pd.DataFrame({"ill": [0, 1] * 20, "new": [0.2, 0.7] * 20, "old": [0.2, 0.7, 0.6, 0.4] * 10})
    >>> result = compare_predictions(table, target="ill", predictions=["new", "old"], copies="apart")
    >>> result.scores["auc"].tolist()
    [1.0, 0.75]
    """
    dataset, saved, stated = read_saved(data, settings)
    criteria = Criteria.checked(list(saved.models), dataset, settings)
    _check_comparable(saved)
    result = judge(dataset, *saved_design(dataset, saved, stated), criteria)
    return replace(
        result,
        findings=(
            *_reversed(result, is_event_declared=settings.positive is not None),
            *result.findings,
            *_points(saved),
        ),
    )


def _check_comparable(saved: Predictions) -> None:
    labels = [name for name, output in saved.models.items() if output.kind == "labels"]
    points = [name for name, output in saved.models.items() if not output.has_labels]
    if labels and points:
        raise InputError(
            f"{labels[0]!r} gives only labels and {points[0]!r} only a ranking, so they share no metric. Add "
            f"a column {points[0] + '_label'!r} with the classes that its cut-off gives."
        )


def _points(saved: Predictions) -> Iterator[Finding]:
    if models := [name for name, output in saved.models.items() if not output.has_labels]:
        yield Finding(
            "points_score",
            f"{quoted(models)} ranked the rows but gave no risks, so only AUC and average precision apply.",
            "Divide percentages by 100. For a cut-off's accuracy, add its classes as a column NAME_label.",
        )


def _reversed(result: Comparison, *, is_event_declared: bool) -> Iterator[Finding]:
    auc = result.intervals.xs("auc", level="metric")
    models, dataset = (
        list(auc.index[auc["high"].fillna(auc["estimate"]) < REVERSED_BELOW_AUC]),
        result.dataset,
    )
    if models and dataset.is_binary and not is_event_declared and auc["estimate"].max() < REVERSED_BELOW_AUC:
        other, event = dataset.classes
        text = (
            f"Every model is worse than chance at finding {event!r}, which would turn the verdicts round. If "
            f"the predictions are for {other!r}, set `positive` to that; if not, to {event!r}."
        )
        raise OpenQuestions([Question(dataset.target, text)])
    if models:
        yield Finding(
            "reversed_predictions",
            f"The predictions of {quoted(models)} are worse than chance: they may be the other class's.",
            "Check `positive`, or use 1 − risk, or minus the score.",
            Severity.CRITICAL,
        )
