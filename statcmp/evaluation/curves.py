"""The curves and counts of one model's predictions: ROC, gain, calibration, net benefit and classification.

Each function takes a record, which is a `Predictions` that holds one model. Reports draw what these
functions return and compute nothing themselves.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from statcmp.data.names import MIN_CELL_COUNT
from statcmp.evaluation.clinical import held_out_curve
from statcmp.evaluation.designs.base import Design
from statcmp.evaluation.engine.predictions import DEFAULT_THRESHOLD, ModelOutput, Predictions
from statcmp.stats import risk_curves
from statcmp.stats.calibration import hosmer_lemeshow
from statcmp.stats.metrics import Metrics
from statcmp.stats.samples import Ranking, dense_ranks
from statcmp.stats.scoring import confusion_counts, score_folds

MODEL = "model"  # the name of a record's only model
GRID = np.linspace(0, 1, 201)
TENTHS = np.linspace(0, 1, 11)
RISK_BINS = np.linspace(0, 1, 21)

# Records by the name to show: of a model, a sample or a class. A record's position picks its line style.
Records = Mapping[str, Predictions]


def record_from_probabilities(
    y: np.ndarray,
    probabilities: np.ndarray,
    threshold: float = DEFAULT_THRESHOLD,
    weights: np.ndarray | None = None,
    clusters: np.ndarray | None = None,
) -> Predictions:
    """Make the record of one fitted model that predicts each row once. `probabilities` is rows by classes."""
    rows, output = np.arange(len(y)), ModelOutput.from_probabilities(probabilities, threshold)
    return Predictions(rows, np.zeros_like(rows), y, {MODEL: output}, weights, clusters)


def records_by_model(predictions: Predictions) -> dict[str, Predictions]:
    """Split the predictions of several models into a record for each."""
    return {name: replace(predictions, models={MODEL: own}) for name, own in predictions.models.items()}


def against_rest(record: Predictions, event: int) -> Predictions:
    """Make a two-class record whose event is one class of this record."""
    output = record.models[MODEL]
    values = np.column_stack([1 - output.values[:, event], output.values[:, event]])
    binary = ModelOutput(values, (output.labels == event).astype(np.intp), output.kind)
    return replace(record, y=(record.y == event).astype(np.intp), models={MODEL: binary})


def has_risks(record: Predictions) -> bool:
    return record.is_binary and record.models[MODEL].kind == "probabilities"


def commonest_classes(y: np.ndarray, most: int | None = None) -> list[int]:
    """Return the classes that occur, the commonest first."""
    counts = np.bincount(y)
    return np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)][:most].tolist()


def roc_curve(record: Predictions) -> pd.Series | None:
    """Return sensitivity by false-positive rate, or None if no fold has a ranking of both classes.

    With more than two classes it is the mean of each class's curve against the rest, as the AUC is.
    """
    if not record.is_binary:
        by_class = (roc_curve(against_rest(record, event)) for event in commonest_classes(record.y))
        known = [curve for curve in by_class if curve is not None]
        return pd.Series(np.mean(known, axis=0), known[0].index) if known else None
    curve = _mean_over_folds(record, Ranking.sensitivity_at, GRID)
    return None if curve is None else pd.concat([pd.Series([0.0], [0.0]), curve])


def precision_curve(record: Predictions) -> pd.Series | None:
    """Return precision by recall."""
    return _mean_over_folds(record, Ranking.precision_at, GRID)


def gain_curve(record: Predictions) -> pd.Series | None:
    """Return the share of events found, by the share of rows taken from the highest score down."""
    return _mean_over_folds(record, Ranking.gain_at, TENTHS)


def lift_curve(record: Predictions) -> pd.Series | None:
    """Return the gain divided by the share of rows taken."""
    gains = gain_curve(record)
    return None if gains is None else gains.iloc[1:] / TENTHS[1:]


def _mean_over_folds(
    record: Predictions, curve: Callable[[Ranking, np.ndarray], np.ndarray], grid: np.ndarray
) -> pd.Series | None:
    """Average the folds' curves. Pooling their rows would mix the scales of different fits."""
    if record.models[MODEL].kind == "labels":
        return None
    weights = np.ones(len(record.y)) if record.weights is None else record.weights
    starts, curves = np.flatnonzero(np.diff(record.folds)) + 1, []
    by_fold = (np.split(values, starts) for values in (record.y, _risks(record), weights))
    for y, scores, own in zip(*by_fold, strict=True):
        if 0 < y.sum() < len(y):  # a site, or one of the user's folds, may lack a class
            ranks = dense_ranks(scores)
            ranking = Ranking(ranks, np.bincount(ranks, own * y), np.bincount(ranks, own * (1 - y)))
            curves.append(curve(ranking, grid))
    return pd.Series(np.mean(curves, axis=0), grid) if curves else None


def smoothed_calibration(record: Predictions, plan: Design | None = None) -> pd.DataFrame:
    """Return predicted, observed, low and high. `plan` is the design that held the rows out, if any did."""
    if plan is None:
        return risk_curves.calibration_curve(
            record.y, _risks(record), clusters=record.units, weights=record.weights
        )
    return held_out_curve(plan, record.y, _risks(record), record.units, record.weights)


def grouped_calibration(record: Predictions) -> pd.DataFrame:
    """Return the predicted and the observed share of events in each Hosmer–Lemeshow group."""
    groups = hosmer_lemeshow(record.y, _risks(record), weights=record.weights).groups
    shares = groups[["expected_events", "observed_events"]].div(groups["cases"], axis=0)
    return shares.set_axis(["predicted", "observed"], axis=1)


def decision_thresholds(record: Predictions) -> np.ndarray:
    """Return the hundredths up to five times the prevalence, but at least to 0.2 and at most to 0.95.

    With rare events, nobody would wait for a high risk before acting.
    """
    return np.arange(np.clip(round(500 * record.prevalence), 20, 95) + 1) / 100


def decision_curve(record: Predictions, thresholds: np.ndarray, *, with_band: bool = False) -> pd.DataFrame:
    """Return net_benefit and treat_all by threshold. The pointwise 95% band adds low and high."""
    y, risks, weights = record.y, _risks(record), record.weights
    if with_band:
        curve = risk_curves.decision_curve(y, risks, thresholds, clusters=record.units, weights=weights)
    else:
        benefits = risk_curves.net_benefit(y, risks, thresholds, weights=weights)
        curve = pd.DataFrame({"threshold": thresholds, "net_benefit": benefits})
    curve["treat_all"] = risk_curves.net_benefit(y, np.ones(len(y)), thresholds, weights=weights)
    return curve.set_index("threshold")


def benefit_of_treating_all(predictions: Predictions, threshold: float) -> float:
    """Return the net benefit of treating everyone, averaged over the folds as a model's is."""
    y, folds, weights = predictions.y, predictions.folds, predictions.weights
    scores = score_folds(
        y, np.ones(len(y)), folds, threshold=threshold, weights=weights, metrics="net_benefit"
    )
    return float(scores["net_benefit"].mean())


def risk_histograms(record: Predictions, edges: np.ndarray = RISK_BINS) -> np.ndarray:
    """Return the weight of the non-events and of the events in each bin. The last takes any higher risks.

    No bin shows fewer than `MIN_CELL_COUNT` independent units: neighbours with fewer share their weight
    evenly, and stay empty if even together they have fewer.
    """
    n_bins, bins = len(edges) - 1, np.searchsorted(edges[1:-1], _risks(record), side="right")
    units = record.rows if record.clusters is None else record.clusters
    weights = np.ones(len(bins)) if record.weights is None else record.weights

    def has_enough(groups: np.ndarray, rows: np.ndarray) -> np.ndarray:
        distinct = pd.unique(units[rows] * n_bins + groups[rows])
        return np.bincount(distinct % n_bins, minlength=n_bins) >= MIN_CELL_COUNT

    def histogram(rows: np.ndarray) -> np.ndarray:
        stands_alone = has_enough(bins, rows)
        runs = np.append(0, np.cumsum(stands_alone[1:] | stands_alone[:-1]))
        totals = np.bincount(runs[bins[rows]], weights[rows], n_bins) * has_enough(runs[bins], rows)
        return totals[runs] / np.bincount(runs)[runs]

    return np.array([histogram(record.y == label) for label in (0, 1)])


def risk_shares(record: Predictions, edges: np.ndarray = RISK_BINS) -> np.ndarray:
    """Return `risk_histograms` as shares of the non-events and of the events."""
    totals = np.bincount(record.y, record.weights, minlength=2)
    return risk_histograms(record, edges) / np.where(totals > 0, totals, 1)[:, None]


def confusion_matrix(record: Predictions, classes: Sequence[str]) -> pd.DataFrame:
    """Return the weight of each observed class by predicted class, as a mean over any repeats."""
    counts = confusion_counts(record.y, record.models[MODEL].labels, len(classes), record.weights)
    return pd.DataFrame(counts / record.times_tested, pd.Index(classes, name="observed"), list(classes))


def mean_scores(
    record: Predictions, metrics: Metrics = None, threshold: float = DEFAULT_THRESHOLD
) -> pd.Series:
    """Return each metric's mean over the folds. `threshold` is the one that gave the labels."""
    return pd.DataFrame(record.scores(MODEL, record.folds.max() + 1, metrics, threshold)).mean()


def _risks(record: Predictions) -> np.ndarray:
    return record.models[MODEL].values[:, 1]
