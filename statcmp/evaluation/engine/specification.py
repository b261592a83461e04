"""A model's specification: what the user asked for, bound to the rows and columns that it is given.

A named model is built only when a fit is needed, so that a run from the cache imports no torch. For the
same reason `statcmp.models.foreign`, which loads much of scikit-learn, is imported lazily.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
lazy from sklearn.base import is_regressor

from statcmp.data.dataset import Dataset
from statcmp.data.names import match_all
from statcmp.errors import FitError, InputError, quoted
from statcmp.evaluation.comparison.parameters import CompareSettings
from statcmp.evaluation.engine.cache import digest
from statcmp.evaluation.engine.existing import bind_existing
from statcmp.evaluation.engine.predictions import DEFAULT_THRESHOLD, Predictions, serves
from statcmp.evaluation.engine.raw_inputs import GivenTable, RawColumns
from statcmp.models.catalog import COLUMN_SETTINGS, NAMED, RISK_COLUMN, Model, with_settings
from statcmp.models.folds import FitsFolds, Fold, FoldFit, Inputs, Output, Problem, fits_folds_itself
from statcmp.models.outcome_labels import OutcomeLabels
from statcmp.models.search import GridSearch
from statcmp.stats.metrics import METRICS, Metric
lazy from statcmp.models.base import TableClassifier
lazy from statcmp.models.foreign import ForeignModel
lazy from statcmp.models.foreign.inputs import inputs_for
lazy from statcmp.models.foreign.outputs import labels_for, output_of, restore_class_keys
lazy from statcmp.models.foreign.parts import is_frozen, move_nets, parts_of, uses_device

IDENTIFYING_ROLES = ("identifier", "row number")  # a model with raw inputs gets these only by naming them
TORCH_MODULES = ("statcmp.models.nets", "statcmp.models.spss_mlp")


@dataclass(frozen=True, eq=False)
class ModelSpec:
    """Everything that decides a model's fits, except the folds."""

    name: str
    model: Model  # as the user asked for it
    problem: Problem  # the rows of the table, then those of any external table
    predictors: tuple[str, ...] = ()
    inputs: Inputs = "coded"
    raw: RawColumns | None = None  # how a model with raw inputs takes them from any table
    uncodable: tuple[str, ...] = ()  # the predictors that only raw inputs can hold, such as text and dates
    # A copy of the user's estimator, which later changes to their object do not reach. None if it is named.
    estimator: Any = None
    outcome: OutcomeLabels | None = None
    metric: Metric | None = None  # by which `tune` chooses
    threshold: float = DEFAULT_THRESHOLD
    dtype: str | None = None
    device: str = "cpu"
    prebuilt: FitsFolds | None = None  # if given, this is the `fitter`, and nothing is built from `model`

    @classmethod
    def from_fitter(cls, name: str, fitter: FitsFolds, problem: Problem) -> Self:
        """Specify a model that is ready to predict folds as it is."""
        return cls(name, Model(fitter), problem, prebuilt=fitter)

    @cached_property
    def fitter(self) -> FitsFolds:
        """The model behind the interface that fits folds, with the search that `tune` asks for."""
        if self.prebuilt is not None:
            return self.prebuilt
        with setting_up(self.name):
            estimators = self.candidates()
            wrapped = [self.wrap(estimator) for estimator in estimators]
            # statcmp's own way of fitting folds knows the classes by number alone.
            can_stack = self._codes_its_inputs and all(
                fits_folds_itself(own.estimator) and own.labels is None for own in wrapped
            )
            if not can_stack:
                for own in wrapped:
                    own.check_weights(self.problem)
            fitters = tuple(estimators if can_stack else wrapped)
            if not self.model.grids:
                return fitters[0]
            outputs: set[Output] = {
                "probabilities" if can_stack else output_of(own, self.problem.n_classes) for own in estimators
            }
            criterion = MetricCriterion.from_outputs(outputs, self.metric, self.threshold)
            # Where fits do not stack, one fold's search is work enough for a task.
            at_once = None if can_stack else 1
            return GridSearch(fitters, tuple(self.model.combinations), criterion, folds_at_once=at_once)

    def base_estimator(self) -> Any:
        """Return the estimator with the model's fixed settings. Do not change it."""
        return self.model.build(self.dtype) if self.model.is_named else self.estimator

    def candidates(self) -> list[Any]:
        """Return a new estimator for each combination of settings in `tune`; without `tune`, just one."""
        if self.prebuilt is not None:
            return [self.prebuilt]
        base = self.base_estimator()
        estimators = [with_settings(base, settings) for settings in self.model.combinations]
        if self.device != "cpu" and "device" not in self.model.settings:
            move_nets(estimators, self.device)
        return estimators

    def wrap(self, candidate: Any) -> ForeignModel:
        """Wrap one of the `candidates`, so that it is fitted fold by fold through its own `fit`."""
        assert self.outcome is not None
        restore_class_keys(candidate, self.outcome)
        inputs = "typed" if isinstance(candidate, TableClassifier) and self._codes_its_inputs else self.inputs
        return ForeignModel(candidate, inputs, labels_for(candidate, self.outcome))

    @property
    def _codes_its_inputs(self) -> bool:
        """Whether one of statcmp's estimators, left to code the predictors, would arrive at `inputs`."""
        return self.inputs == NAMED[self.model.model].inputs if self.model.is_named else self.inputs != "raw"

    def parts(self) -> list[Any]:
        """Return every estimator in the candidates, at any depth."""
        return list(parts_of(self.candidates()))

    @property
    def is_frozen(self) -> bool:
        """Whether some part of the estimator was fitted beforehand, and stays so."""
        if self.model.is_named:
            return False
        return any(map(is_frozen, self.parts()))

    @property
    def is_builtin(self) -> bool:
        """Whether statcmp supplies all of the model, and the metric by which it is tuned."""
        if self.model.grids and self.metric not in (None, *METRICS.values()):
            return False
        return self.model.is_named or all(
            type(part).__module__.startswith("statcmp.") for part in (self.estimator, *self.parts())
        )

    @property
    def torch_module(self) -> str | None:
        """The module of a named net, which takes seconds to import."""
        module = NAMED[self.model.model].module if self.model.is_named else None
        return module if module in TORCH_MODULES else None

    @property
    def uses_device(self) -> bool:
        """Whether some part of the estimator is a net on another device than the CPU."""
        if self.prebuilt is not None:
            return False
        return uses_device(self.candidates())

    def cache_key(self) -> str | None:
        """Return the digest of the model and its data, or None if the model cannot be pickled."""
        model = self.model
        if not model.is_named:
            return digest(self.fitter, self.predictors, self.problem)
        # These say what would be built, without the imports that building takes.
        tuning = model.grids and MetricCriterion.from_outputs({"probabilities"}, self.metric, self.threshold)
        device = self.device if self.torch_module else None
        recipe = (model.model, model.settings, model.grids, tuning, self.inputs, self.dtype, device)
        return digest(recipe, self.outcome, self.predictors, self.problem)

    @property
    def advice(self) -> str:
        """A sentence for a fit that fails, since the cause is often that it expected other inputs."""
        if self.uncodable:
            return f"Its columns include {quoted(self.uncodable)}; if it cannot take those, `exclude` them."
        if self.inputs == "raw":
            return f"It got these columns as you gave them: {quoted(self.predictors)}."
        if self.estimator is None or self.inputs == "typed":
            return ""
        return 'If it needs your own columns and not an array of coded ones, use Model(..., inputs="raw").'


def choose_inputs(name: str, model: Model) -> Inputs:
    """Return the form in which a model gets its predictors. It depends on no table."""
    if model.is_named and not any(COLUMN_SETTINGS & {*own} for own in (model.settings, *model.grids)):
        return model.inputs or NAMED[model.model].inputs  # type: ignore[return-value]
    with setting_up(name):
        estimator = _build_classifier(model)
        return inputs_for([with_settings(estimator, own) for own in model.combinations], model.inputs)


def specify_models(
    models: Mapping[str, Model],
    data: Any,
    dataset: Dataset,
    external: Dataset | None,
    settings: CompareSettings,
    *,
    metric: Metric | None,
    n_imputations: int,
) -> dict[str, ModelSpec]:
    """Bind each model to a table. `dataset` was prepared from `data`, and `external` from the setting."""
    coded = Problem.from_dataset(dataset, external)
    coded = replace(coded, impute=settings.impute, n_imputations=n_imputations)
    given, given_later = GivenTable(data), GivenTable(settings.external)
    specs = {}
    for name, model in models.items():
        if model.is_existing:
            tables = [(data, dataset), *([(settings.external, external)] if external else [])]
            fitter, problem = bind_existing(name, model, tables, coded, settings)
            names, threshold = problem.columns.names, settings.threshold
            specs[name] = ModelSpec(name, model, problem, names, threshold=threshold, prebuilt=fitter)
            continue
        inputs, raw = choose_inputs(name, model), None
        with setting_up(name):
            estimator = None if model.is_named else _build_classifier(model, settings.dtype)
            predictors = _choose_predictors(model, inputs, dataset)
        if inputs == "raw":
            raw = RawColumns.from_table(given, dataset, predictors)
            later = None if external is None else raw.take(given_later, external.rows - 1, external.X)
            problem = replace(
                coded.take_columns([]), table=raw.take(given, dataset.rows - 1), later_table=later
            )
        elif predictors == coded.columns.names:
            problem = coded
        else:
            problem = coded.take_columns([coded.columns.names.index(column) for column in predictors])
        uncodable = tuple(own for own in predictors if own not in dataset.X and _varies(dataset, own))
        specs[name] = spec = ModelSpec(
            name,
            model,
            problem,
            predictors,
            inputs,
            raw,
            uncodable,
            estimator,
            outcome=OutcomeLabels.from_dataset(dataset),
            metric=metric,
            threshold=settings.threshold,
            dtype=settings.dtype,
            device=settings.device,
        )
        if external is None and spec.is_frozen:
            raise InputError(
                f"Model {name!r}: It is frozen, in whole or in part, so it may have learnt from the rows "
                "that would test it. Pass it unfitted, or test it on new rows with `external`. If these rows "
                f"are new to it, add its risks to the table and give it as '{RISK_COLUMN}NAME'."
            )
    return specs


def _build_classifier(model: Model, dtype: str | None = None) -> Any:
    estimator = model.build(dtype)
    kind = type(estimator)
    if hasattr(estimator, "__sklearn_tags__") and is_regressor(estimator):
        raise InputError(f"{kind.__name__} is a regressor. Only classifiers can be compared.")
    if not (isinstance(estimator, FitsFolds) or hasattr(estimator, "predict") or hasattr(kind, "predict")):
        raise InputError(f"{kind.__name__} has no `predict`, so it is no classifier.")
    return estimator


def _choose_predictors(model: Model, inputs: Inputs, dataset: Dataset) -> tuple[str, ...]:
    names, roles = list(dataset.table), dataset.roles["role"]
    usual = list(dataset.raw_predictors if inputs == "raw" else dataset.X)
    chosen = usual if model.predictors is None else match_all("column", model.predictors, names)
    chosen = [name for name in chosen if name in usual or _varies(dataset, name)]
    for name in chosen:
        if name not in usual and not (inputs == "raw" and roles[name] in IDENTIFYING_ROLES):
            raise InputError(
                f"{name!r} is not among the comparison's predictors, since its role is "
                f"{roles[name]!r}. Choose from {quoted(usual)}, or change the comparison's `predictors`."
            )
    excluded = match_all("column", model.exclude, names)
    chosen = [name for name in chosen if name not in excluded]
    if not chosen and model.predictors != [] and (usual or (roles == "raw predictor").any()):
        raise InputError('No predictors are left for it. Text and dates need inputs="raw" and a pipeline.')
    return tuple(chosen)


def _varies(dataset: Dataset, column: str) -> bool:
    return dataset.table[column].nunique() > 1


@dataclass(frozen=True)
class MetricCriterion:
    """Judges the candidates of a search by the metric that judges the models."""

    metric: Metric
    threshold: float

    @classmethod
    def from_outputs(cls, outputs: Collection[Output], metric: Metric | None, threshold: float) -> Self:
        """Use `metric` if every kind of output can give it; otherwise AUC, or else accuracy."""
        preferred = filter(None, (metric, METRICS["auc"], METRICS["accuracy"]))
        chosen = next(own for own in preferred if all(serves(output, own) for output in outputs))
        # A threshold that changes nothing must not cost a cached search its fits.
        return cls(chosen, threshold if chosen.needs == "labels" else DEFAULT_THRESHOLD)

    @property
    def label(self) -> str:
        return self.metric.in_a_sentence

    def losses(self, problem: Problem, folds: Sequence[Fold], fits: Sequence[FoldFit]) -> np.ndarray:
        predictions = Predictions.from_fits(problem.y, folds, {"candidate": fits}, self.threshold)
        predictions = replace(predictions, weights=problem.row_weights(predictions.rows))
        scores = predictions.scores("candidate", len(folds), [self.metric], self.threshold)[self.metric.name]
        return -scores if self.metric.higher_is_better else scores


@contextmanager
def naming_failures(name: str, where: str, advice: str = "") -> Iterator[None]:
    """Raise any error again with the model's name: an InputError as such, and any other as a FitError."""
    try:
        yield
    except InputError as error:
        raise InputError(f"Model {name!r}: {error}") from error.__cause__
    except Exception as error:
        cause = " ".join(f"{type(error).__name__}: {error}".split())
        message = f"Model {name!r} failed in {where}. {cause}"
        raise FitError(f"{message.rstrip('.?')}. {advice}" if advice else message) from error


def setting_up(name: str) -> AbstractContextManager[None]:
    """Name the failures that come before any fit, such as that of an estimator that cannot be cloned."""
    return naming_failures(name, "its set-up")
