"""A model of a comparison, fitted once more to all the rows."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils.metaestimators import available_if

import statcmp
from statcmp.data.dataset import Dataset
from statcmp.data.external.later_table import LaterTable
from statcmp.errors import InputError
from statcmp.evaluation.engine.fitting import failure, naming_model
from statcmp.evaluation.engine.lineup.entrants import Entrant
from statcmp.evaluation.engine.lineup.raw_inputs import GivenTable
from statcmp.evaluation.engine.predictions import DEFAULT_THRESHOLD
from statcmp.models.folds import Fold, LabelledFoldFit, Problem
from statcmp.models.foreign.model import Trained, repeatably
from statcmp.models.foreign.outputs import chosen_by, output_of
from statcmp.models.search import Searched
from statcmp.models.spelling import plain
from statcmp.models.stored.export import export, predictors_of
from statcmp.models.stored.model import FinalModel
from statcmp.models.stored.schema import FORMAT, KIND, About, ModelFile, Outcome
from statcmp.models.threads import single_thread
from statcmp.stats.scoring import predicted_classes


def refit(entrant: Entrant, dataset: Dataset, seed: int, array_width: int | None) -> FinalModel:
    """Everything that was done in a training fold, the search included, done on the rows of `dataset`."""
    context, model, rows = entrant.context, entrant.model, np.arange(len(dataset.y))
    fold = Fold(rows, rows[:0], seed)
    with naming_model(entrant.name), single_thread(), repeatably(seed):
        try:
            choice = int(model.choose(entrant.problem, [fold])[0]) if isinstance(model, Searched) else 0
            estimator = entrant.entry.estimators(context.dtype)[choice]
            if not hasattr(estimator, "fit"):
                raise InputError("It has no `fit`, so it cannot be fitted outside a comparison.")
            trained = entrant.entry.as_foreign(estimator, context).train(entrant.problem, fold)
        except InputError:
            raise
        except Exception as error:
            raise failure(entrant.name, "the fit to all rows", error, entrant.advice) from error
    searched = model.chosen(choice) if isinstance(model, Searched) else {}
    return final_model(entrant, dataset, trained, {**searched, **chosen_by(trained.estimator)}, array_width)


def final_model(
    entrant: Entrant, dataset: Dataset, trained: Trained, chosen: Mapping[str, Any], array_width: int | None
) -> FinalModel:
    """One of statcmp's own estimators predicts from its model.json, so that a loaded copy cannot differ."""
    context, estimator = entrant.context, trained.estimator
    outcome = Outcome(
        name=dataset.target, classes=context.outcome.natural.tolist(), threshold=context.threshold
    )
    about = About(
        kind=KIND,
        format=FORMAT,
        statcmp=statcmp.__version__,
        name=entrant.name,
        description=entrant.model.describe(),
        rows=len(dataset.y),
        chosen=dict(chosen),
        outcome=outcome,
        array_widths=_array_widths(dataset, array_width),
        predictors=predictors_of(dataset, [name for name in entrant.predictors if name in dataset.X]),
    )
    exported = export(estimator) if trained.reader.inputs == "typed" else None
    predictors = about.predictors if exported is None else exported.predictors(about.predictors)
    has_all = {own.name for own in predictors} >= {*dataset.X, *dataset.raw_predictors}
    about = about.model_copy(update={"predictors": predictors, "refuses_blank_rows": has_all})
    if exported is None:
        model: FinalModel = KeptEstimator(about, entrant, trained)
    else:
        own = getattr(estimator, "threshold", DEFAULT_THRESHOLD)
        stored = {
            "chosen": {name: plain(value) for name, value in chosen.items()},
            "outcome": outcome.model_copy(update={"threshold": float(own)}),
            "equation": exported.equation,
        }
        model = FinalModel(ModelFile.model_validate(dict(about) | stored), estimator)
    # As in the folds, a given threshold replaces the estimator's own.
    is_given = context.threshold != DEFAULT_THRESHOLD and hasattr(model, "predict_proba")
    return model.with_threshold(context.threshold) if is_given else model


def _array_widths(dataset: Dataset, width: int | None) -> list[int]:
    """Only an outcome that came last may be left off."""
    if width is None:
        return []
    return [width - 1, width] if dataset.table.columns[width - 1] == dataset.target else [width]


class KeptEstimator(FinalModel):
    """A model that has no model.json, and predicts through its fitted estimator."""

    def __init__(self, about: About, entrant: Entrant, trained: Trained) -> None:
        super().__init__(about, trained.estimator)
        self._trained, self._raw, self._columns = trained, entrant.raw, entrant.problem.columns
        self._output = output_of(trained.estimator, len(self.classes_))
        self._has_own_rule = True
        if self.event_ is not None:
            own = trained.threshold(entrant.problem, np.arange(about.rows))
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
        decisions = np.asarray(self._fit_of(X, self._read_whole(X, allow)).decisions)
        if decisions.ndim > 1:
            return decisions[:, self._order]
        return decisions if self._order[1] == 1 else -decisions

    def _predictions(self, X: Any, later: LaterTable) -> tuple[np.ndarray | None, np.ndarray]:
        fit = self._fit_of(X, later)
        labels = fit.labels if self._has_own_rule else predicted_classes(fit.probabilities, self.threshold)
        return fit.probabilities if fit.output == "probabilities" else None, np.asarray(labels)

    def _fit_of(self, X: Any, later: LaterTable) -> LabelledFoldFit:
        if self._raw:
            table = self._raw.of(GivenTable(X), later.X.index.to_numpy(), later.X)
            values = np.empty((len(table), 0))
        else:
            table, values = None, self._values(later)
        positions = np.arange(len(values))
        problem = Problem(values, self._columns, np.zeros_like(positions), len(self.classes_), table=table)
        with repeatably(0):
            return self._trained.predict(problem, positions)

    def _predictors(self) -> pd.DataFrame:
        if not self._raw:
            return super()._predictors()
        return pd.DataFrame({"predictor": list(self._raw.labels), "values": "as given"})
