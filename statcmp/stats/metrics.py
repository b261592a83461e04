"""The measures of performance. Workers import this module, so it needs NumPy alone.

With more than two classes, a measure of one class against the rest is averaged over the classes.
"""

import warnings
from collections.abc import Callable, Iterable
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal, get_args

import numpy as np

from statcmp.errors import InputError, require, require_choice, unknown_name
from statcmp.stats.samples import Predicted, Samples, mean_of_known, ratio

SMALLEST_PROBABILITY = np.finfo(float).eps  # keeps log loss finite, as in scikit-learn

Needs = Literal["labels", "scores", "probabilities"]


@dataclass(frozen=True)
class Metric:
    """A measure of performance: a function, its direction, and what it must be given.

    Parameters
    ----------
    function : callable
        It takes the observed classes (0, 1, ..., with 1 the event if there are two) and the predictions for
        one fold's rows, and returns a number. Whole row weights reach it as repeated rows, and any others as
        `sample_weight`.
    needs : {"labels", "scores", "probabilities"}
        What the predictions must be: the predicted classes, anything that ranks the rows, or probabilities.
        With two classes the last two are one number a row, and otherwise one a class.
    higher_is_better : bool
        Whether a higher value means a better model.
    name, label : str, optional
        Its name in results and in a report; by default the function's.
    range : tuple of float, default (-inf, inf)
        The least and the most that it can be, which its intervals then respect.

    Examples
    --------
    >>> def cost(y, predicted):
    ...     return np.mean(5 * (y > predicted) + (y < predicted))
    >>> Metric(cost, needs="labels", higher_is_better=False).label
    'Cost'
    """

    function: Callable[..., Any]
    _: KW_ONLY
    needs: Needs
    higher_is_better: bool
    name: str = ""
    label: str = ""
    range: tuple[float, float] = (-np.inf, np.inf)

    def __post_init__(self) -> None:
        require(callable(self.function), "function", self.function, "a function of outcomes and predictions")
        require_choice("value of `needs`", self.needs, get_args(Needs))
        require(self.higher_is_better in (True, False), "higher_is_better", self.higher_is_better, "a bool")
        name = self.name or name_of(self.function)
        object.__setattr__(self, "name", name)
        object.__setattr__(self, "label", self.label or (name[0].upper() + name[1:]).replace("_", " "))

    @property
    def in_a_sentence(self) -> str:
        """The label for use inside a sentence: in lower case, unless it is an abbreviation or a name."""
        label = self.label
        keeps_capital = label[1:2].isupper() or label[1:2].isdigit() or label.startswith("Brier")
        return label if keeps_capital else label[0].lower() + label[1:]

    @property
    def has_loss(self) -> bool:
        """Whether a score's distance from the best possible one is an amount of error, as 1 - AUC is."""
        least, most = self.range
        return bool(np.isfinite(least) and (np.isfinite(most) or not self.higher_is_better))

    def loss(self, score: Any) -> Any:
        """Return the distance of a score from the best possible one, such as 1 - AUC.

        Parameters
        ----------
        score : float or array_like
            One or more values of this metric.

        Returns
        -------
        float or array_like
            The loss of each, which is meaningful only if `has_loss` is true.
        """
        return self.range[1] - score if self.higher_is_better else score - self.range[0]

    def compute(self, samples: Samples) -> np.ndarray:
        """Compute the metric in each of several samples. For plain arrays, use `stats.score_folds`.

        Parameters
        ----------
        samples : Samples
            One model's predictions, in folds or in bootstrap resamples.

        Returns
        -------
        numpy.ndarray
            A value for each sample; NaN where a sample cannot give one.
        """
        return np.array([self._score_sample(sample) for sample in samples.each()])

    def _call(self, sample: Predicted) -> Any:
        if self.needs == "labels":
            predicted = sample.labels
        elif not sample.has_probabilities and sample.decisions is not None:
            predicted = sample.decisions
        else:
            predicted = sample.values[:, 1] if sample.n_classes == 2 else sample.values
        weighting = {} if sample.weights is None else {"sample_weight": sample.weights}
        return self.function(sample.y, predicted, **weighting)

    def _score_sample(self, sample: Predicted) -> float:
        if not len(sample.y):
            return np.nan
        try:
            with warnings.catch_warnings(action="ignore"):
                value = float(self._call(sample))
        except ZeroDivisionError:
            return np.nan
        except Exception as error:
            if len(np.unique(sample.y)) < sample.n_classes:
                return np.nan
            cause = " ".join(f"{type(error).__name__}: {error}".split())
            raise InputError(
                f"The metric {self.name!r} failed on the predicted {self.needs}. {cause}"
            ) from error
        if np.isfinite(value) and not self.range[0] <= round(value, 9) <= self.range[1]:
            raise InputError(
                f"The metric {self.name!r} gave {value:g}, which is outside its `range`, {self.range}."
            )
        return value if np.isfinite(value) else np.nan


def name_of(function: Callable[..., Any]) -> str:
    name = getattr(getattr(function, "func", function), "__name__", "").strip("<_>")
    return "score" if name in ("", "lambda") else name


class _BuiltInMetric(Metric):
    """A metric whose function takes `Samples`, and scores them all at once from their tallies."""

    def compute(self, samples: Samples) -> np.ndarray:
        return self.function(samples)


def _auc(samples: Samples) -> np.ndarray:
    """Compute the share of (event, non-event) pairs that are in order, ties counting half."""

    def one_against_rest(events: np.ndarray, not_above: np.ndarray, tied: np.ndarray) -> np.ndarray:
        in_order = np.einsum("sk,sk->s", events, not_above) - np.einsum("sk,sk->s", events, tied) / 2
        return ratio(in_order, events.sum(axis=1) * not_above[:, -1])

    return np.mean([one_against_rest(*samples.steps(event)) for event in samples.events], axis=0)


def _average_precision(samples: Samples) -> np.ndarray:
    """Average the precision at each event's own score over the events."""

    def one_against_rest(events: np.ndarray, not_above: np.ndarray, tied: np.ndarray) -> np.ndarray:
        found = events[:, ::-1].cumsum(axis=1)[:, ::-1]
        precision = found / np.maximum(found + not_above[:, -1:] - not_above + tied, SMALLEST_PROBABILITY)
        # Without non-events every model would be perfect.
        return ratio(np.einsum("sk,sk->s", events, precision), found[:, 0] * (not_above[:, -1] > 0))

    return np.mean([one_against_rest(*samples.steps(event)) for event in samples.events], axis=0)


def _squared_errors(y: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    if probabilities.shape[1] == 2:
        return (probabilities[:, 1] - y) ** 2
    return ((probabilities - (y[:, None] == np.arange(probabilities.shape[1]))) ** 2).sum(axis=1)


def _log_losses(y: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    return -np.log(probabilities[np.arange(len(y)), y].clip(SMALLEST_PROBABILITY, 1))


def _brier(samples: Samples) -> np.ndarray:
    return samples.mean(_squared_errors)


def _log_loss(samples: Samples) -> np.ndarray:
    return samples.mean(_log_losses)


def _in_other_classes(counts: np.ndarray) -> np.ndarray:
    # Summing the other classes, not subtracting from the total, leaves an empty margin exactly zero.
    return counts @ (1 - np.eye(counts.shape[1]))


def _true_negatives(samples: Samples) -> np.ndarray:
    observed, predicted, hits = samples.margins
    return _in_other_classes(observed) - (predicted - hits)


def _accuracy(samples: Samples) -> np.ndarray:
    return ratio(samples.margins[2].sum(axis=1), samples.size)


def _balanced_accuracy(samples: Samples) -> np.ndarray:
    observed, _, hits = samples.margins
    return ratio(hits, observed).mean(axis=1)


def _sensitivity(samples: Samples) -> np.ndarray:
    observed, _, hits = samples.margins
    return ratio(hits, observed)[:, samples.events].mean(axis=1)


def _specificity(samples: Samples) -> np.ndarray:
    rates = ratio(_true_negatives(samples), _in_other_classes(samples.margins[0]))
    return rates[:, samples.events].mean(axis=1)


def _ppv(samples: Samples) -> np.ndarray:
    _, predicted, hits = samples.margins
    return mean_of_known(ratio(hits, predicted)[:, samples.events])


def _npv(samples: Samples) -> np.ndarray:
    rates = ratio(_true_negatives(samples), _in_other_classes(samples.margins[1]))
    return mean_of_known(rates[:, samples.events])


def _mcc(samples: Samples) -> np.ndarray:
    """Compute Matthews' correlation. It is 0 if every row gets one label, as in scikit-learn."""
    observed, predicted, hits = samples.margins
    covariance = hits.sum(axis=1) * samples.size - (observed * predicted).sum(axis=1)
    observed_variance, predicted_variance = (
        (n * _in_other_classes(n)).sum(axis=1) for n in (observed, predicted)
    )
    is_constant = (predicted_variance == 0) & (observed_variance > 0)
    return np.where(is_constant, 0, ratio(covariance, np.sqrt(observed_variance * predicted_variance)))


def _f1(samples: Samples) -> np.ndarray:
    observed, predicted, hits = samples.margins
    return ratio(2 * hits, (observed + predicted) * (observed > 0))[:, samples.events].mean(axis=1)


def _net_benefit(samples: Samples) -> np.ndarray:
    """Compute true positives less false ones at the threshold's odds, per row (Vickers and Elkin 2006)."""
    _, predicted, hits = samples.margins
    if hits.shape[1] > 2 or samples.threshold == 1:
        return np.full(len(hits), np.nan)
    odds = samples.threshold / (1 - samples.threshold)
    return ratio(hits[:, 1] - (predicted - hits)[:, 1] * odds, samples.size)


_BUILT_IN: tuple[tuple[Callable[[Samples], np.ndarray], str, Needs, bool, tuple[float, float]], ...] = (
    (_auc, "AUC", "scores", True, (0, 1)),
    (_brier, "Brier score", "probabilities", False, (0, 2)),  # at most 1 with two classes
    (_log_loss, "Log loss", "probabilities", False, (0, np.inf)),
    (_accuracy, "Accuracy", "labels", True, (0, 1)),
    (_balanced_accuracy, "Balanced accuracy", "labels", True, (0, 1)),
    (_sensitivity, "Sensitivity", "labels", True, (0, 1)),
    (_specificity, "Specificity", "labels", True, (0, 1)),
    (_ppv, "PPV", "labels", True, (0, 1)),
    (_npv, "NPV", "labels", True, (0, 1)),
    (_mcc, "MCC", "labels", True, (-1, 1)),
    (_f1, "F1", "labels", True, (0, 1)),
    (_average_precision, "Average precision", "scores", True, (0, 1)),
    (_net_benefit, "Net benefit", "labels", True, (-np.inf, 1)),
)
METRICS: dict[str, Metric] = {
    metric.name: metric
    for metric in (
        _BuiltInMetric(function, label=label, needs=needs, higher_is_better=higher, range=bounds)
        for function, label, needs, higher, bounds in _BUILT_IN
    )
}

Metrics = Iterable[str | Metric] | str | None


def metrics_of(metrics: Metrics) -> list[Metric]:
    """Look up the metrics that are given by name. None means all the built-in ones."""
    asked = [metrics] if isinstance(metrics, str) else list(METRICS if metrics is None else metrics)
    for metric in asked:
        if not isinstance(metric, Metric) and metric not in METRICS:
            raise unknown_name("metric", metric, METRICS)
    return [metric if isinstance(metric, Metric) else METRICS[metric] for metric in asked]
