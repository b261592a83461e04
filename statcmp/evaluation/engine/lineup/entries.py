"""One model of a comparison, from what the user asked for to something that fits folds.

A named model is built only when a fit is needed, so that a run from the cache imports no torch.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from statcmp.data.dataset import Dataset
from statcmp.data.names import match_all
from statcmp.errors import InputError, quoted
from statcmp.evaluation.engine.lineup.tuning import MetricCriterion
from statcmp.models.catalog import COLUMN_SETTINGS, NAMED, Model, with_settings
from statcmp.models.folds import FitsFolds, Inputs, Output, fits_folds_itself
from statcmp.models.outcome_labels import OutcomeLabels
from statcmp.models.search import Searched
from statcmp.stats.metrics import Metric

if TYPE_CHECKING:
    from statcmp.models.foreign import ForeignModel

UNUSUAL_ROLES = ("identifier", "row number")  # a raw model gets these only by naming them
TORCH_MODULES = ("statcmp.models.nets", "statcmp.models.spss_mlp")


@dataclass(frozen=True)
class Context:
    """What a comparison settles for all of its models."""

    outcome: OutcomeLabels
    dtype: str | None
    metric: Metric | None
    threshold: float


@dataclass(frozen=True, eq=False)
class Entry:
    model: Model
    device: str = "cpu"  # the comparison's

    @property
    def is_named_net(self) -> bool:
        return self.model.is_named and NAMED[self.model.model].module in TORCH_MODULES

    @cached_property
    def uses_device(self) -> bool:
        from statcmp.models.foreign.parts import uses_device

        return uses_device(self.estimators())

    @cached_property
    def inputs(self) -> Inputs:
        model = self.model
        if model.is_named and not any(COLUMN_SETTINGS & {*own} for own in (model.settings, *model.grids)):
            return model.inputs or NAMED[model.model].inputs  # type: ignore[return-value]
        from statcmp.models.foreign.inputs import inputs_for

        return inputs_for(self.estimators(), model.inputs)

    def estimators(self, dtype: str | None = None) -> list[Any]:
        """The estimator with the settings of each candidate."""
        base = self.model.build(dtype) if self.model.is_named else self.users_estimator
        estimators = [with_settings(base, settings) for settings in self.model.combinations]
        if self.device != "cpu" and "device" not in self.model.settings:
            from statcmp.models.foreign.parts import move_nets

            move_nets(estimators, self.device)
        return estimators

    @cached_property
    def users_estimator(self) -> Any:
        """A copy made at the start, which later changes to the user's object do not reach."""
        from sklearn.base import is_regressor

        estimator = self.model.build()
        if hasattr(estimator, "__sklearn_tags__") and is_regressor(estimator):
            raise InputError(f"{type(estimator).__name__} is a regressor. Only classifiers can be compared.")
        if not (
            isinstance(estimator, FitsFolds)
            or hasattr(estimator, "predict")
            or hasattr(type(estimator), "predict")
        ):
            raise InputError(f"{type(estimator).__name__} has no `predict`, so it is no classifier.")
        return estimator

    @cached_property
    def is_frozen(self) -> bool:
        """Whether some part was fitted beforehand, and stays so."""
        if self.model.is_named:
            return False
        from statcmp.models.foreign.parts import is_frozen, parts_of

        return any(map(is_frozen, parts_of(self.estimators())))

    def predictors(self, dataset: Dataset) -> tuple[str, ...]:
        names, is_raw = list(dataset.table), self.inputs == "raw"
        usual = list(dataset.raw_predictors if is_raw else dataset.X)
        chosen = usual if self.model.predictors is None else match_all("column", self.model.predictors, names)
        roles = dataset.roles["role"]
        chosen = [name for name in chosen if name in usual or dataset.table[name].nunique() > 1]
        for name in chosen:
            if name not in usual and not (is_raw and roles[name] in UNUSUAL_ROLES):
                raise InputError(
                    f"{name!r} is not among the comparison's predictors, since its role is "
                    f"{roles[name]!r}. Choose from {quoted(usual)}, or change the comparison's `predictors`."
                )
        excluded = match_all("column", self.model.exclude, names)
        chosen = [name for name in chosen if name not in excluded]
        if not chosen and self.model.predictors != [] and (usual or (roles == "raw predictor").any()):
            raise InputError(
                'No predictors are left for it. Text and dates need inputs="raw" and a pipeline.'
            )
        return tuple(chosen)

    def assemble(self, context: Context) -> FitsFolds:
        from statcmp.models.foreign.outputs import output_of

        estimators = self.estimators(context.dtype)
        foreign = [self.as_foreign(estimator, context) for estimator in estimators]
        # statcmp's own way of fitting folds knows the classes by number alone.
        stacks = self._is_as_usual and all(
            fits_folds_itself(m.estimator) and m.labels is None for m in foreign
        )
        candidates = tuple(estimators if stacks else foreign)
        if not self.model.grids:
            return candidates[0]
        n_classes = len(context.outcome.classes)
        outputs: set[Output] = {
            "probabilities" if stacks else output_of(own, n_classes) for own in estimators
        }
        criterion = MetricCriterion.of(context.metric, context.threshold, outputs)
        # Where fits do not stack, one fold's search is work enough for a task.
        at_once = None if stacks else 1
        return Searched(candidates, tuple(self.model.combinations), criterion, folds_at_once=at_once)

    def as_foreign(self, estimator: Any, context: Context) -> "ForeignModel":
        """The estimator as it is fitted through its own `fit`."""
        from statcmp.models.base import TableClassifier
        from statcmp.models.foreign import ForeignModel
        from statcmp.models.foreign.outputs import labels_for, restore_class_keys

        restore_class_keys(estimator, context.outcome)
        inputs = "typed" if isinstance(estimator, TableClassifier) and self._is_as_usual else self.inputs
        return ForeignModel(estimator, inputs, labels_for(estimator, context.outcome))

    @property
    def _is_as_usual(self) -> bool:
        """Whether an estimator that does its own coding would arrive at these inputs."""
        if self.model.is_named:
            return self.inputs == NAMED[self.model.model].inputs
        return self.inputs != "raw"
