"""The folds that all models share, and the out-of-fold predictions from which every result is read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from statcmp.data.dataset import Dataset
from statcmp.models.folds import Fold, FoldFit, LabelledFoldFit, Output, Problem
from statcmp.stats.metrics import Metric, Metrics, metrics_of
from statcmp.stats.samples import Folds, Predicted
from statcmp.stats.scoring import predicted_classes

DEFAULT_THRESHOLD = 0.5
OUTPUT_KINDS = ("labels", "scores", "probabilities")  # each kind of output serves for those before it


@dataclass(frozen=True)
class Plan:
    """The folds to fit: `n_repeats` runs of `n_folds`, which give the scores, then any that a test adds."""

    folds: tuple[Fold, ...]
    n_repeats: int = 1
    n_folds: int = 1

    @property
    def n_main(self) -> int:
        return self.n_repeats * self.n_folds

    @property
    def is_cross_validation(self) -> bool:
        return self.n_folds > 1

    def fold_name(self, position: int) -> str:
        if not self.is_cross_validation:
            return "the training set"
        repeat, fold = divmod(position, self.n_folds)
        return f"repeat {repeat + 1}, fold {fold + 1}"


def serves(kind: Output, metric: Metric) -> bool:
    """Tell whether this kind of model output is enough to compute the metric."""
    return OUTPUT_KINDS.index(metric.needs) <= OUTPUT_KINDS.index(kind)


@dataclass(frozen=True)
class ModelOutput:
    """One model's predictions for the stacked test rows of all folds."""

    values: np.ndarray  # rows by classes
    labels: np.ndarray
    kind: Output = "probabilities"
    decisions: np.ndarray | None = None  # of `decision_function`, for a metric that asks for those
    has_labels: bool = True  # a points score ranks rows, but has no threshold

    @classmethod
    def from_probabilities(cls, probabilities: np.ndarray, threshold: float) -> Self:
        """Classify the rows by their probabilities."""
        return cls(probabilities, predicted_classes(probabilities, threshold))

    @classmethod
    def from_fits(cls, fits: Sequence[FoldFit], threshold: float) -> Self:
        """Join the folds' predictions. An estimator's own labels stay, unless the user set a threshold."""
        values = np.concatenate([fit.probabilities for fit in fits])
        labelled: list[Any] = [fit for fit in fits if isinstance(fit, LabelledFoldFit)]
        if not labelled:
            return cls.from_probabilities(values, threshold)
        kind, decisions = labelled[0].output, [fit.decisions for fit in labelled]
        own = np.concatenate(decisions) if all(part is not None for part in decisions) else None
        if kind == "probabilities" and threshold != DEFAULT_THRESHOLD:
            return cls(values, predicted_classes(values, threshold), kind, own)
        return cls(values, np.concatenate([fit.labels for fit in labelled]), kind, own)

    def gives(self, metric: Metric) -> bool:
        if metric.needs == "labels":
            return self.has_labels
        return serves(self.kind, metric)

    def score(self, metric: Metric, folds: Folds) -> np.ndarray:
        """Compute the metric in each fold; NaN where the model or the fold cannot give it."""
        return metric.compute(folds) if self.gives(metric) else np.full(folds.n_folds, np.nan)

    def where(self, keep: np.ndarray) -> ModelOutput:
        decisions = _take(self.decisions, keep)
        return replace(self, values=self.values[keep], labels=self.labels[keep], decisions=decisions)


@dataclass(frozen=True)
class Predictions:
    """The record under every analysis: outcomes, weights, clusters and each model's held-out predictions.

    It holds the test rows of all folds, one fold after another, so a row occurs once for each time that it
    was tested.
    """

    rows: np.ndarray  # positions in the data set
    folds: np.ndarray  # positions in the plan
    y: np.ndarray
    models: Mapping[str, ModelOutput]
    weights: np.ndarray | None = None  # of each prediction; None if all are 1
    clusters: np.ndarray | None = None  # of each prediction; None if every row stands alone

    @classmethod
    def from_fits(
        cls,
        y: np.ndarray,
        folds: Sequence[Fold],
        fits: Mapping[str, Sequence[FoldFit]],
        threshold: float = DEFAULT_THRESHOLD,
    ) -> Self:
        """Collect each model's fits to `folds`. `y` holds the outcome of every row of the table."""
        rows = np.concatenate([fold.test for fold in folds])
        positions = np.repeat(np.arange(len(folds)), [len(fold.test) for fold in folds])
        return cls(
            rows, positions, y[rows], {name: ModelOutput.from_fits(fits[name], threshold) for name in fits}
        )

    def with_weights_and_clusters(self, table: Dataset | Problem) -> Self:
        """Give each prediction the weight and the cluster that its row has in `table`."""
        weights, clusters = _take(table.weights, self.rows), _take(table.clusters, self.rows)
        return replace(self, weights=weights, clusters=clusters)

    @property
    def with_labels(self) -> dict[str, ModelOutput]:
        """The outputs of the models that classify rows, and do not only rank them."""
        return {name: output for name, output in self.models.items() if output.has_labels}

    def with_own_rule(self, threshold: float) -> list[str]:
        """List the models whose labels do not follow from their risks and the threshold, ties apart."""

        def follows(output: ModelOutput) -> bool:
            agrees = output.labels == predicted_classes(output.values, threshold)
            return bool((agrees | (output.values[:, -1] == threshold)).all())

        return [name for name, o in self.with_labels.items() if o.kind != "probabilities" or not follows(o)]

    @property
    def is_binary(self) -> bool:
        return next(iter(self.models.values())).values.shape[1] == 2

    @property
    def times_tested(self) -> float:
        """How often a row was predicted, on average."""
        return len(self.rows) / np.count_nonzero(np.bincount(self.rows))

    @property
    def prevalence(self) -> float:
        """The weighted share of events, if there are two classes."""
        return float(np.average(self.y, weights=self.weights))

    @property
    def needs_robust_variance(self) -> bool:
        """Whether the rows are weighted or clustered, so that tests take their cluster-robust form."""
        return self.weights is not None or self.clusters is not None

    @property
    def units(self) -> np.ndarray | None:
        """Each prediction's independent unit, or None if all are. A row's repeats are not new patients."""
        if self.clusters is not None:
            return self.clusters
        return self.rows if self.times_tested > 1 else None

    def where(self, keep: np.ndarray) -> Predictions:
        """Select some of the predictions, by a mask or by position."""
        models = {name: output.where(keep) for name, output in self.models.items()}
        weights, clusters = _take(self.weights, keep), _take(self.clusters, keep)
        return Predictions(self.rows[keep], self.folds[keep], self.y[keep], models, weights, clusters)

    def predicted(self, model: str, *, by_fold: bool = True) -> Predicted:
        """Return one model's predictions as the metrics read them: fold by fold, or else pooled."""
        output, folds = self.models[model], self.folds if by_fold else None
        has_probabilities = output.kind == "probabilities"
        return Predicted(
            self.y, output.values, output.labels, has_probabilities, output.decisions, folds, self.weights
        )

    def scores(
        self, model: str, n_folds: int, metrics: Metrics = None, threshold: float = DEFAULT_THRESHOLD
    ) -> dict[str, np.ndarray]:
        """Compute each metric in each fold. `threshold` is the one that gave the labels."""
        folds = Folds(self.predicted(model), threshold, n_folds)
        return {metric.name: self.models[model].score(metric, folds) for metric in metrics_of(metrics)}


def _take(values: np.ndarray | None, rows: np.ndarray) -> np.ndarray | None:
    return None if values is None else values[rows]
