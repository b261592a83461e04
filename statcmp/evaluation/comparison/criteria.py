"""The metrics and thresholds by which models are judged, checked before anything is fitted."""

import inspect
import re
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self

import numpy as np
lazy from sklearn.metrics import get_scorer

from statcmp.data.dataset import Dataset
from statcmp.data.names import match, match_all
from statcmp.errors import InputError
from statcmp.evaluation.clinical import check_subgroups
from statcmp.evaluation.comparison.parameters import CompareSettings
from statcmp.evaluation.designs.base import Scoring
from statcmp.evaluation.engine.predictions import DEFAULT_THRESHOLD
from statcmp.evaluation.saved.parameters import PredictionsSettings
from statcmp.models.catalog import imported
from statcmp.stats.metrics import METRICS, Metric, Needs, name_of
from statcmp.stats.samples import Folds, Predicted
lazy from statcmp.evaluation.comparison.stored_estimator import NotStored, StoredEstimator

TRIAL_ROWS = 12  # of each class
LABEL_ARGUMENTS = ("y_pred", "pred", "predicted", "labels", "predicted_labels")
# scikit-learn's functions for which a built-in has a better test or interval, or a guard.
SAME_AS_BUILT_IN = {
    "roc_auc_score": "auc",
    "average_precision_score": "average_precision",
    "accuracy_score": "accuracy",
    "log_loss": "log_loss",
}


def metric_of(given: Any, dataset: Dataset) -> Metric:
    """Make a `Metric` from a name, a scikit-learn scorer, or a function of outcomes and predictions."""
    if isinstance(given, str) and given in METRICS:
        if given == "net_benefit" and not dataset.is_binary:
            raise InputError("Net benefit needs two classes. Name the event's labels with `positive`.")
        return METRICS[given]
    n_classes, name = len(dataset.classes), ""
    if isinstance(given, str):
        given, name = _by_name(given)
    if getattr(given, "__module__", "").startswith("sklearn.") and name_of(given) in SAME_AS_BUILT_IN:
        return METRICS[SAME_AS_BUILT_IN[name_of(given)]]
    if not callable(given) and not isinstance(given, Metric):
        raise InputError(f"`metric` must be a name, a scorer, a function or a Metric, not {given!r}.")
    if isinstance(given, Metric):
        metric = given
    elif _is_scorer(given):
        metric = _from_scorer(given, name, dataset)
    else:
        metric = _from_function(given, n_classes)
    # A trial makes it fail before the fits if it is to fail, as it will if it cannot take the weights.
    trial = _trial_predictions(n_classes, 0.9)
    if dataset.weights is not None and (dataset.weights % 1).any():
        trial = replace(trial, weights=np.linspace(0.5, 1.5, len(trial.y)))
    _score(metric, trial)
    if metric.name in METRICS and metric is not METRICS[metric.name]:
        return replace(metric, name=f"own_{metric.name}", label=f"Own {metric.name.replace('_', ' ')}")
    return metric


def _by_name(name: str) -> tuple[Any, str]:
    return (imported(name, "metric"), "") if "." in name else (get_scorer(name), name)


def _is_scorer(given: Callable[..., Any]) -> bool:
    """Tell a scorer, which takes (estimator, X, y), from a metric's function of two arguments."""
    parameters = inspect.signature(given).parameters.values()
    positional = (inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD)
    return sum(p.kind in positional and p.default is p.empty for p in parameters) == 3


@dataclass(frozen=True)
class _Scorer(Metric):
    """A scikit-learn scorer, which is called with an estimator that answers from stored predictions."""

    classes: tuple[Any, ...] = ()

    def _call(self, sample: Predicted) -> Any:
        estimator = StoredEstimator(sample, np.array(self.classes))
        weighting = {} if sample.weights is None else {"sample_weight": sample.weights}
        try:
            return self.function(estimator, estimator.rows, estimator.classes_[sample.y], **weighting)
        except NotStored, AttributeError:
            return np.nan


def _from_scorer(scorer: Any, name: str, dataset: Dataset) -> Metric:
    """Wrap a scorer, and find by trial the least output that it needs: labels, scores or probabilities."""
    n_classes, shown = len(dataset.classes), repr(scorer)
    classes: tuple[Any, ...] = tuple(range(n_classes))
    if re.search(r"\b(labels=|pos_label=(?!None))", shown):  # it speaks of the user's own labels
        is_whole = all(re.fullmatch(r"-?\d+", label) for label in dataset.classes)
        classes = tuple(map(int, dataset.classes)) if is_whole else dataset.classes
    made_from = re.match(r"make_scorer\((\w+)", shown)
    name = name or (made_from[1] if made_from else name_of(scorer))
    name = f"neg_{name}" if "greater_is_better=False" in shown and not name.startswith("neg_") else name
    metric = _Scorer(scorer, needs="probabilities", higher_is_better=True, name=name, classes=classes)
    sample = _trial_predictions(n_classes, 0.9)
    lesser: dict[Needs, Predicted] = {
        "labels": replace(sample, has_probabilities=False, decisions=None),
        "scores": replace(sample, has_probabilities=False),
        "probabilities": sample,
    }
    for needs, given in lesser.items():
        if not np.isnan(_score(metric, given)):
            return replace(metric, needs=needs)
    raise InputError(
        f"The scorer {name!r} asks for more than a model's predictions, which are all that a comparison "
        "keeps."
    )


def _from_function(function: Callable[..., Any], n_classes: int) -> Metric:
    """Wrap a function, and find its direction and its input by trying it on good and bad predictions."""
    as_metric = partial(Metric, function, higher_is_better=True)
    gains: dict[Needs, float] = {}
    for needs in ("probabilities", "labels"):
        with suppress(InputError):
            good, bad = (
                _score(as_metric(needs=needs), _trial_predictions(n_classes, share)) for share in (0.9, 0.1)
            )
            if abs(good - bad) > 0:
                gains[needs] = good - bad
    arguments = list(inspect.signature(function).parameters)[1:2]
    is_sklearns = getattr(function, "__module__", "").startswith("sklearn.")
    if not gains or (len(gains) > 1 and not is_sklearns and set(arguments) & set(LABEL_ARGUMENTS)):
        raise InputError(
            f"Say what the function {name_of(function)!r} takes and which way is better, as in "
            "statcmp.Metric(function, needs='labels', higher_is_better=False). `needs` may be "
            "'probabilities' or 'scores' too."
        )
    needs, gain = next(iter(gains.items()))
    return Metric(function, needs=needs, higher_is_better=bool(gain > 0))


def _score(metric: Metric, sample: Predicted) -> float:
    return float(metric.compute(Folds(sample, DEFAULT_THRESHOLD, 1))[0])


def _trial_predictions(n_classes: int, share_right: float) -> Predicted:
    """Make up predictions, of which about this share is right."""
    y = np.tile(np.arange(n_classes), TRIAL_ROWS)
    place = np.linspace(0, 1, len(y))
    labels = np.where(place < share_right, y, (y + 1) % n_classes)
    confidence = (0.9 - 0.7 * np.abs(place - 0.5))[:, None]
    values = confidence * np.eye(n_classes)[labels] + (1 - confidence) / n_classes
    log_odds = np.log(values / (1 - values))
    return Predicted(y, values, labels, decisions=log_odds[:, 1] if n_classes == 2 else log_odds)


@dataclass(frozen=True)
class Criteria:
    """The deciding metric, and the other settings by which a comparison's models are judged."""

    metric: str | None  # None: AUC, or accuracy if a model gives only labels
    reference: str | None
    margin: float | None
    metrics: Mapping[str, Metric] = field(default_factory=lambda: METRICS)  # all that are reported
    threshold: float = DEFAULT_THRESHOLD
    thresholds: tuple[float, ...] = ()
    sensitivity: float | None = None
    subgroups: tuple[str, ...] = ()  # the columns
    seed: int = 0

    @classmethod
    def from_settings(
        cls,
        models: Collection[str],
        dataset: Dataset,
        settings: CompareSettings | PredictionsSettings,
        sensitivity: float | None = None,
    ) -> Self:
        """Make the criteria from the user's settings, and refuse those that do not suit the data."""
        for_events = {
            "threshold": settings.threshold != DEFAULT_THRESHOLD,
            "thresholds": settings.thresholds,
            "sensitivity": sensitivity,
        }
        for name, is_given in for_events.items():
            if is_given and not dataset.is_binary:
                raise InputError(f"`{name}` needs two classes. Name the event's labels with `positive`.")
        own = [] if settings.metric is None else [metric_of(settings.metric, dataset)]
        subgroups = match_all("subgroup column", settings.subgroup, list(dataset.table))
        for column in subgroups:
            check_subgroups(dataset, column)
        return cls(
            own[0].name if own else None,
            None if settings.reference is None else match("reference model", settings.reference, models),
            settings.margin,
            METRICS | {metric.name: metric for metric in own},
            settings.threshold,
            tuple(sorted(set(settings.thresholds or ()))),
            sensitivity,
            tuple(subgroups),
            settings.seed,
        )

    @property
    def scoring(self) -> Scoring:
        return Scoring(self.seed, self.threshold, self.metrics)

    def summary(self) -> dict[str, Any]:
        """Describe the criteria for results.json, where `subgroup` is the first of the columns."""
        own = {name: value for name, value in vars(self).items() if name != "metrics"}
        return own | {"subgroup": next(iter(self.subgroups), None)}
