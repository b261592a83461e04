"""A model of a comparison, fitted once more to all the rows."""

from collections.abc import Mapping
from functools import partial
from timeit import repeat
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils.metaestimators import available_if

import statcmp
from statcmp.data.dataset import Dataset
from statcmp.data.external.later_table import LaterTable
from statcmp.errors import InputError, StatcmpError
from statcmp.evaluation.engine.predictions import DEFAULT_THRESHOLD
from statcmp.evaluation.engine.raw_inputs import GivenTable
from statcmp.evaluation.engine.specification import ModelSpec, naming_failures
from statcmp.models.existing import ExistingModel
from statcmp.models.folds import Fold, LabelledFoldFit, Problem
from statcmp.models.foreign.model import Trained, repeatably
from statcmp.models.foreign.outputs import chosen_by, output_of
from statcmp.models.outcome_labels import OutcomeLabels
from statcmp.models.search import GridSearch
from statcmp.models.spelling import plain
from statcmp.models.stored.export import export, predictors_of
from statcmp.models.stored.model import FinalModel, encode
from statcmp.models.stored.schema import FORMAT, KIND, About, ModelFile, Outcome
from statcmp.models.threads import single_thread
from statcmp.stats.scoring import predicted_classes


def refit(spec: ModelSpec, dataset: Dataset, seed: int, array_width: int | None) -> FinalModel:
    """Do on all rows of `dataset` everything that was done in a training fold, the search included."""
    fitter, rows = spec.fitter, np.arange(len(dataset.y))
    if isinstance(fitter, ExistingModel):
        return _updated_model(spec, dataset, fitter)
    trained, searched = _train(spec, Fold(rows, rows[:0], seed))
    return _final_model(spec, dataset, trained, {**searched, **chosen_by(trained.estimator)}, array_width)


def _train(spec: ModelSpec, fold: Fold) -> tuple[Trained, Mapping[str, Any]]:
    """Fit the model through its own `fit`, and return it with the settings that any search chose."""
    fitter = spec.fitter
    with (
        naming_failures(spec.name, "the fit to all rows", spec.advice),
        single_thread(),
        repeatably(fold.seed),
    ):
        choice = int(fitter.best_indices(spec.problem, [fold])[0]) if isinstance(fitter, GridSearch) else 0
        estimator = spec.candidates()[choice]
        if not hasattr(estimator, "fit"):
            raise InputError("It has no `fit`, so it cannot be fitted outside a comparison.")
        trained = spec.wrap(estimator).train(spec.problem, fold)
    return trained, fitter.candidate_settings(choice) if isinstance(fitter, GridSearch) else {}


def prediction_seconds(spec: ModelSpec, fold: Fold) -> float | None:
    """Time the prediction of 1,000 rows on one core. A stack cannot tell that, so refit one fold."""
    try:
        trained, _ = _train(spec, fold)
    except StatcmpError:  # such as an existing model, which has no `fit`
        return None
    with single_thread():
        return min(
            repeat(partial(trained.predict, spec.problem, np.resize(fold.test, 1000)), number=1, repeat=3)
        )


def _outcome(dataset: Dataset, threshold: float) -> Outcome:
    classes, censoring = OutcomeLabels.from_dataset(dataset).natural.tolist(), dataset.weighting.censoring
    horizon, followup = (censoring.horizon, censoring.column) if censoring else (None, None)
    return Outcome(
        name=dataset.target, classes=classes, threshold=threshold, horizon=horizon, followup=followup
    )


def _updated_model(spec: ModelSpec, dataset: Dataset, existing: ExistingModel) -> FinalModel:
    """Update an existing model to all rows. It keeps its predictors, and so reads the same columns."""
    if existing.update is None:
        return FinalModel(existing.file)
    changes = {
        "format": FORMAT,
        "statcmp": statcmp.__version__,
        "name": spec.name,
        "description": existing.describe(),
        "rows": len(dataset.y),
        "chosen": {},
        "outcome": _outcome(dataset, spec.threshold),
        "equation": existing.updated_equation(spec.problem, np.arange(len(dataset.y))),
    }
    return FinalModel(ModelFile.model_validate(dict(existing.file) | changes), existing)


def _final_model(
    spec: ModelSpec, dataset: Dataset, trained: Trained, chosen: Mapping[str, Any], array_width: int | None
) -> FinalModel:
    """Wrap a fitted estimator. statcmp's own predict from their model.json, as a loaded copy does."""
    estimator, outcome = trained.estimator, _outcome(dataset, spec.threshold)
    about = About(
        kind=KIND,
        format=FORMAT,
        statcmp=statcmp.__version__,
        name=spec.name,
        description=spec.fitter.describe(),
        rows=len(dataset.y),
        chosen=dict(chosen),
        outcome=outcome,
        array_widths=_array_widths(dataset, array_width),
        predictors=predictors_of(dataset, [name for name in spec.predictors if name in dataset.X]),
    )
    exported = export(estimator) if trained.reader.inputs == "typed" else None
    predictors = about.predictors if exported is None else exported.predictors(about.predictors)
    has_all = {own.name for own in predictors} >= {*dataset.X, *dataset.raw_predictors}
    about = about.model_copy(update={"predictors": predictors, "refuses_blank_rows": has_all})
    if exported is None:
        model: FinalModel = KeptEstimator(about, spec, trained)
    else:
        own = getattr(estimator, "threshold", DEFAULT_THRESHOLD)
        stored = {
            "chosen": {name: plain(value) for name, value in chosen.items()},
            "outcome": outcome.model_copy(update={"threshold": float(own)}),
            "equation": exported.equation,
        }
        model = FinalModel(ModelFile.model_validate(dict(about) | stored), estimator)
    # As in the folds, a given threshold replaces the estimator's own.
    is_given = spec.threshold != DEFAULT_THRESHOLD and hasattr(model, "predict_proba")
    return model.with_threshold(spec.threshold) if is_given else model


def _array_widths(dataset: Dataset, width: int | None) -> list[int]:
    """Return the widths that a later array may have. Only an outcome that came last may be left off."""
    if width is None:
        return []
    return [width - 1, width] if dataset.table.columns[width - 1] == dataset.target else [width]


class KeptEstimator(FinalModel):
    """A model that has no model.json, and predicts through its fitted estimator."""

    def __init__(self, about: About, spec: ModelSpec, trained: Trained) -> None:
        super().__init__(about, trained.estimator)
        self._trained, self._raw, self._columns = trained, spec.raw, spec.problem.columns
        self._output = output_of(trained.estimator, len(self.classes_))
        self._has_own_rule = True
        if self.event_ is not None:
            own = trained.threshold(spec.problem, np.arange(about.rows or 0))
            outcome = about.outcome.model_copy(update={"threshold": own})
            self.about = about.model_copy(update={"outcome": outcome})

    def with_threshold(self, threshold: float) -> Self:
        if self._output != "probabilities":
            raise InputError(f"{self.about.name!r} gives no probabilities, so it takes no threshold.")
        changed = super().with_threshold(threshold)
        changed._has_own_rule = False
        return changed

    @available_if(lambda self: self._output == "probabilities")
    def predict_proba(self, X: Any, *, allow: Any = None) -> np.ndarray:
        return super().predict_proba(X, allow=allow)

    @available_if(lambda self: self._output == "scores")
    def decision_function(self, X: Any, *, allow: Any = None) -> np.ndarray:
        decisions = np.asarray(self._predict_rows(X, self._read_whole(X, allow)).decisions)
        if decisions.ndim > 1:
            return decisions[:, self._order]
        return decisions if self._order[1] == 1 else -decisions

    def _predictions(self, X: Any, later: LaterTable) -> tuple[np.ndarray | None, np.ndarray]:
        fit = self._predict_rows(X, later)
        labels = fit.labels if self._has_own_rule else predicted_classes(fit.probabilities, self.threshold)
        return fit.probabilities if fit.output == "probabilities" else None, np.asarray(labels)

    def _predict_rows(self, X: Any, later: LaterTable) -> LabelledFoldFit:
        if self._raw:
            table = self._raw.take(GivenTable(X), later.X.index.to_numpy(), later.X)
            values = np.empty((len(table), 0))
        else:
            table, values = None, encode(self.about, later.X)
        positions = np.arange(len(values))
        problem = Problem(values, self._columns, np.zeros_like(positions), len(self.classes_), table=table)
        with repeatably(0):
            return self._trained.predict(problem, positions)

    def _predictors(self) -> pd.DataFrame:
        if not self._raw:
            return super()._predictors()
        return pd.DataFrame({"predictor": list(self._raw.labels), "values": "as given"})
