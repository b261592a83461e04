"""Existing models and a table: the rows that they can score, and whether they have seen those rows before."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import chdtr

from statcmp.data.audit import audit_cells
from statcmp.data.coding import Columns
from statcmp.data.dataset import Dataset
from statcmp.data.description import describe_numbers
from statcmp.data.external.later_table import LaterTable, read_later_table
from statcmp.data.names import MIN_CELL_COUNT, as_text, counted, find
from statcmp.data.prepare import with_findings
from statcmp.data.privacy import hide_rare_levels
from statcmp.data.roles.assignment import role_table
from statcmp.errors import InputError, quoted
from statcmp.evaluation.comparison.parameters import CompareSettings
from statcmp.evaluation.complete_cases import keep_rows
from statcmp.findings import Finding
from statcmp.models.catalog import RISK_COLUMN, Model
from statcmp.models.existing import ExistingModel
from statcmp.models.folds import Problem
from statcmp.models.stored.equation import UNBOUNDED, column_file, equation_file
from statcmp.models.stored.model import FinalModel, encode, load_model, refusals
from statcmp.models.stored.schema import Category, ModelFile, Number, Predictor, Regression

RISKS_ROLE = "existing risks"
SAME_BY_CHANCE = 1e-5  # how often two independent samples may pass for one


def existing_among(models: Mapping[str, Model]) -> dict[str, ExistingModel]:
    """Load those of the models that were fitted elsewhere."""
    return {name: load_existing(model) for name, model in models.items() if model.is_existing}


def load_existing(model: Model) -> ExistingModel:
    """Load the existing model that a `Model` stands for."""
    given = model.model
    if isinstance(given, FinalModel):
        file = given.about
    elif isinstance(given, str) and given.startswith(RISK_COLUMN):
        file = column_file(given.removeprefix(RISK_COLUMN).strip())
    elif isinstance(given, str | PathLike) and Path(given).suffix.lower() in (".json", ""):
        file = load_model(given).about
    else:
        file = equation_file(given)
    assert isinstance(file, ModelFile)
    if len(file.outcome.classes) > 2:
        raise InputError(
            f"An existing model must give the risk of one event, and {file.name!r} has more classes."
        )
    if model.update == "revise" and not can_be_revised(file):
        raise InputError("Only a regression of several terms can be revised. Set `update` to 'slope'.")
    return ExistingModel(file, model.update)


def can_be_revised(file: ModelFile) -> bool:
    return isinstance(file.equation, Regression) and len(file.equation.terms) > 1


def risk_columns(file: ModelFile) -> list[str]:
    """List the columns that hold risks, which no other model may learn from."""
    return [factor.predictor for factor in file.equation.factors if factor.transform == "logit"]


def undescribed_columns(file: ModelFile) -> list[str]:
    """List a published equation's predictors. Nothing describes them, so the table's own checks apply."""
    return [] if file.rows else [own.name for own in file.predictors if own.name not in risk_columns(file)]


@dataclass(frozen=True)
class ScoredTable:
    """A table as an existing model reads it, with the user's codes for missing and substitutions."""

    file: ModelFile  # with those declarations
    later: LaterTable
    names: tuple[str, ...]  # of the model's predictors, as the table spells them

    @classmethod
    def read(cls, file: ModelFile, data: Any, dataset: Dataset, allow: object) -> Self:
        """Read every row of `data`, from which `dataset` was prepared."""
        names = tuple(find(own.name, list(dataset.table)) or own.name for own in file.predictors)
        if dataset.target in names:
            raise InputError(f"{dataset.target!r} is the `target`, so an existing model cannot use it.")
        predictors = [_with_declarations(*pair, dataset) for pair in zip(file.predictors, names, strict=True)]
        descriptions = [predictor.description for predictor in predictors]
        later = read_later_table(
            descriptions, data, allow=allow, others=list(set(dataset.table) - set(names))
        )
        return cls(file.model_copy(update={"predictors": predictors}), later, names)

    def described_file(self, dataset: Dataset) -> ModelFile:
        """Return the file, with what a published equation leaves unsaid taken from the data set's rows."""
        X, predictors = self.later.X.iloc[dataset.rows - 1], list(self.file.predictors)
        for position, (own, name) in enumerate(zip(self.file.predictors, self.names, strict=True)):
            if isinstance(own, Number) and own.range == UNBOUNDED:
                fields = describe_numbers(X[own.name], dataset.codebook.plausible.get(name))
                predictors[position] = own.model_copy(update=fields)
            elif isinstance(own, Category) and own.has_unnamed_reference:
                counts = X[own.name].value_counts().drop(own.levels)
                if len(reference := counts.index[counts >= MIN_CELL_COUNT]) == 1:
                    fields = {"levels": [*reference, *own.levels], "has_unnamed_reference": False}
                    predictors[position] = own.model_copy(update=fields)
        return self.file.model_copy(update={"predictors": predictors})


def _with_declarations(predictor: Predictor, name: str, dataset: Dataset) -> Predictor:
    """Put the user's declarations on a column before the model's own."""
    own, given = predictor.substitutions, dataset.source.substitutions.get(name, {})
    fields: dict[str, Any] = {
        "missing": list(dict.fromkeys([*predictor.missing, *dataset.missing_codes.get(name, ())])),
        "substitutions": own
        | {text: own.get(value, value) if value else "" for text, value in given.items()},
    }
    return predictor.model_copy(update=fields)


def with_scorable_rows(
    dataset: Dataset,
    data: Any,
    models: Mapping[str, ExistingModel],
    allow: object,
    *,
    are_alone: bool = False,
) -> Dataset:
    """Leave out, and count, the rows to which some existing model can give no risk.

    If the models `are_alone`, with none that learns, the predictors become theirs as they read them.
    """
    if not models:
        return dataset
    columns: dict[str, pd.Series] = {}
    findings: list[Finding] = []
    for name, model in models.items():
        _check_event(name, model.file, dataset)
        _check_risks(model.file, dataset)
        scored = ScoredTable.read(model.file, data, dataset, allow)
        columns |= dict(zip(scored.names, (own for _, own in scored.later.X.items()), strict=True))
        findings += scored.later.findings()
        reasons = pd.Series(refusals(scored.file, scored.later))
        if gaps := [own.name for own in model.file.predictors if own.fill is None]:
            gaps = [name for name in gaps if scored.later.X[name].iloc[dataset.rows - 1].hasnans]
            reasons = reasons.replace("a missing value", f"a missing value in {quoted(gaps)}")
        for reason in sorted({*reasons.iloc[dataset.rows - 1]} - {""}):
            is_kept = (reasons.iloc[dataset.rows - 1] != reason).to_numpy()
            if len(np.unique(dataset.y[is_kept])) < len(dataset.classes):
                raise InputError(f"The model {name!r} can score no row of some outcome, because of {reason}.")
            dataset = keep_rows(dataset, is_kept, f"no risk, because of {reason}")
            message = (
                f"Left out: {counted(np.sum(~is_kept), 'row')} with {reason}, which the model cannot score."
            )
            findings.append(Finding("not_scored", message, "Check that these patients are like the others."))
    if are_alone:
        X = pd.DataFrame(columns).iloc[dataset.rows - 1].reset_index(drop=True)
        X = X.assign(
            **{str(n): x.cat.remove_unused_categories() for n, x in X.select_dtypes("category").items()}
        )
        roles = dataset.roles["role"].to_dict()
        roles |= {name: "predictor" for name in X if roles[name] != RISKS_ROLE}
        dataset = hide_rare_levels(
            replace(dataset, X=X, hidden={}, roles=role_table(dataset.table, X, roles))
        )
        findings += audit_cells(dataset)
    return with_findings(dataset, dict.fromkeys([*dataset.findings, *findings]))


def _check_risks(file: ModelFile, dataset: Dataset) -> None:
    for column in filter(None, (find(name, list(dataset.table)) for name in risk_columns(file))):
        if pd.to_numeric(dataset.table[column].astype(object), errors="coerce").median() > 1:
            raise InputError(
                f"{column!r} must hold risks from 0 to 1. Divide percentages by 100, and compare a points "
                "score with `compare_predictions`."
            )


def _check_event(name: str, file: ModelFile, dataset: Dataset) -> None:
    if not dataset.is_binary:
        raise InputError(
            f"The model {name!r} gives the risk of one event, and {dataset.target!r} has "
            f"{len(dataset.classes)} classes. Name the event's labels with `positive`."
        )
    without, event = (find(label, list(dataset.class_of)) for label in file.outcome.classes)
    if file.rows and without and event and dataset.class_of[event] < dataset.class_of[without]:
        raise InputError(
            f"The model {name!r} gives the risk of {event!r}, but the event here is {dataset.classes[1]!r}. "
            f"Set `positive` to {event!r} or, if the labels mean the opposite here, swap them with "
            "`substitutions`."
        )


def bind_existing(
    name: str, model: Model, tables: Sequence[tuple[Any, Dataset]], coded: Problem, settings: CompareSettings
) -> tuple[ExistingModel, Problem]:
    """Return an existing model, and the comparison's problem with the values that this model reads.

    `tables` pairs the data, and any external data, with the data sets that were prepared from them.
    """
    file = load_existing(model).file
    read = [(ScoredTable.read(file, data, dataset, settings.allow), dataset) for data, dataset in tables]
    file = read[0][0].described_file(read[0][1])
    values = np.vstack([encode(file, table.later.X)[dataset.rows - 1] for table, dataset in read])
    levels = tuple(tuple(own.levels) if isinstance(own, Category) else None for own in file.predictors)
    problem = replace(coded, values=values, columns=Columns(read[0][0].names, levels))
    if settings.copies != "apart":
        _check_unseen(name, file, problem.take_rows(np.arange(len(values))[-len(tables[-1][1].y) :]))
    return ExistingModel(file, model.update), problem


def _check_unseen(name: str, file: ModelFile, problem: Problem) -> None:
    """Refuse to test a model on what seems to be its own training table.

    The file holds no rows, but it does hold their number, ranges and means. Another sample's means would
    differ from those by chance, so a chi-squared far too small gives the table away.
    """
    if not file.rows:
        return
    numbers = [
        (own, column[is_known], problem.row_weights(is_known))
        for own, column in zip(file.predictors, problem.values.T, strict=True)
        if isinstance(own, Number) and own.fill is not None and (is_known := ~np.isnan(column)).any()
        if np.ptp(column[is_known])
    ]
    variance = 1 / file.rows + 1 / len(problem.y)
    squares = [(np.average(x, weights=w) - own.fill) ** 2 / (variance * x.var()) for own, x, w in numbers]
    has_same_means = len(squares) > 1 and chdtr(len(squares), sum(squares)) < SAME_BY_CHANCE
    has_same_ranges = all(own.range == describe_numbers(pd.Series(x), None)["range"] for own, x, _ in numbers)
    if has_same_means or (file.rows == len(problem.y) and has_same_ranges and sum(squares) < 1e-4):
        raise InputError(
            f"This seems to be the table that the model {name!r} was fitted to, on which it would look too "
            "good. `develop` tells how well it will do on new patients. If these are other patients, set "
            "`copies` to 'apart'."
        )


def horizon_findings(name: str, file: ModelFile, dataset: Dataset) -> Iterator[Finding]:
    """Warn if a model was developed for another horizon than it is tested at."""
    censoring, outcome = dataset.weighting.censoring, file.outcome
    if outcome.horizon is not None and (censoring is None or censoring.horizon != outcome.horizon):
        here = f"is {as_text(censoring.horizon)}" if censoring else "is not given"
        yield Finding(
            "other_horizon",
            f"The model {name!r} predicts the event by {as_text(outcome.horizon)} in "
            f"{quoted([outcome.followup])}, and the horizon here {here}.",
            "Check that the outcome is the event by that same time, or set `followup` and `horizon`.",
        )
