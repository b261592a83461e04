"""Row weights: for censoring before a horizon, for the chance of being sampled, and for a stated prevalence.

They are set here and nowhere else. Every fit, metric and interval then reads `Dataset.weights`.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from statcmp.data.audit import rare_classes
from statcmp.data.dataset import Censoring, Dataset, Weighting
from statcmp.data.names import as_text, counted, listed, match, match_labels, says_none
from statcmp.data.parameters import WeightedRoles
from statcmp.data.prepare import with_findings
from statcmp.data.reading.levels import as_categorical
from statcmp.data.roles.assignment import as_numbers
from statcmp.data.roles.questions import OpenQuestions, Question
from statcmp.errors import InputError, quoted
from statcmp.evaluation.complete_cases import keep_rows
from statcmp.findings import Finding, Severity

MIN_AT_RISK = 20  # at the horizon; they stand in for everyone who was censored
MIN_AT_RISK_IN_STRATUM = 5
TIMES_LISTED = 5
CENSORED = "censored before the horizon"

# Splits a data set into the parts that are judged apart, such as sites: a name and the rows of each.
Stratify = Callable[[Dataset], Mapping[str, np.ndarray]]


def censoring_weights(
    time: np.ndarray, is_censored: np.ndarray, horizon: float, weights: np.ndarray
) -> np.ndarray:
    """Return each row's inverse probability of remaining uncensored until its outcome is known.

    With G the Kaplan-Meier estimate of that probability, an event of any kind at T weighs 1/G(T−), a patient
    followed past the horizon 1/G(horizon), and one censored before it 0. At ties, events come first
    (Gerds and Schumacher 2006). `weights` are the sampling weights under which G is estimated.

    >>> censoring_weights(np.array([1, 2, 3, 9]), np.array([False, True, False, True]), 5, np.ones(4))
    array([1. , 0. , 1.5, 1.5])
    """
    # Everyone who passes the horizon shares one last time, at which nobody is censored.
    position = np.unique(np.where(time > horizon, np.inf, time), return_inverse=True)[1]
    is_lost = is_censored & (time <= horizon)
    leaving, lost = np.bincount(position, weights), np.bincount(position, weights * is_lost)
    staying = leaving[::-1].cumsum()[::-1][1:]
    uncensored = np.append(1, np.cumprod(staying / (staying + lost[:-1])))
    return np.where(is_lost, 0, 1 / uncensored[position])


def with_weights(dataset: Dataset, settings: WeightedRoles, stratify: Stratify | None = None) -> Dataset:
    """Weight the rows as the settings ask, and leave out those of weight 0.

    With `followup`, the outcome becomes the event by the horizon. Censoring is estimated within each of the
    parts that `stratify` gives, since a later period or another site has its own length of follow-up.
    """
    if not (settings.weight_columns or settings.prevalence):
        return dataset
    if not dataset.is_binary and (settings.followup is not None or settings.prevalence):
        parameter = "prevalence" if settings.prevalence else "followup"
        raise InputError(
            f"`{parameter}` needs one event, and {dataset.target!r} has {len(dataset.classes)} classes. "
            "Name the event's label with `positive`."
        )
    dataset, column, censoring = replace(dataset, weights=np.ones(len(dataset.y))), None, None
    if settings.sample_weight is not None:
        column, weights = _read_amounts(dataset, "sample_weight", settings.sample_weight)
        if (is_blank := np.isnan(weights)).any():
            row = dataset.rows[is_blank][0]
            raise InputError(
                f"The weight {column!r} is empty in data row {row:,}. Give 0 to leave a row out."
            )
        dataset = _without(replace(dataset, weights=weights), weights == 0, "a weight of 0")
    if settings.followup is not None:
        dataset, censoring = _at_horizon(dataset, settings, stratify)
    assert dataset.weights is not None
    weights = dataset.weights
    if not (totals := np.bincount(dataset.y, weights, minlength=len(dataset.classes))).all():
        raise InputError(
            f"No row with the outcome {dataset.classes[totals.argmin()]!r} has a weight above 0."
        )
    if settings.prevalence:
        weights = weights * (np.array([1 - settings.prevalence, settings.prevalence]) / totals)[dataset.y]
    weights = weights / weights.mean()
    dataset = replace(
        dataset,
        weights=None if np.allclose(weights, 1) else weights,
        weighting=Weighting(column, settings.prevalence, censoring),
    )
    findings = [finding for finding in dataset.findings if finding.code != "rare_classes"]
    if column is not None:
        message = (
            f"{column!r} was read as sampling weights, not as counts. Intervals allow for these weights and "
            "for `groups`, but not for a survey's strata or finite population."
        )
        findings.append(Finding("sampling_weights", message, severity=Severity.NOTE))
    return with_findings(dataset, [*findings, *rare_classes(dataset)])


def _read_amounts(dataset: Dataset, parameter: str, given: object) -> tuple[str, np.ndarray]:
    """Return the name of a column of times or weights, and its values, of which none may be negative."""
    name = match(f"`{parameter}` column of {dataset.source.name!r}:", given, list(dataset.table))
    if name in dataset.X or name == dataset.target:
        role = "one of the `predictors`" if name in dataset.X else "the `target`"
        raise InputError(f"{name!r} is `{parameter}`, so it cannot also be {role}.")
    remedy = f"`{parameter}` takes a column of numbers; from two dates, compute the time between them."
    values = as_numbers(dataset.table[name].set_axis(dataset.rows - 1), {}, remedy).to_numpy()
    if (is_negative := values < 0).any():
        row = dataset.rows[is_negative][0]
        raise InputError(f"{name!r} is negative in data row {row:,}. Correct it, or list it in `missing`.")
    return name, values


def _without(dataset: Dataset, is_dropped: np.ndarray, reason: str) -> Dataset:
    if is_dropped.all():
        raise InputError(f"Every row of {dataset.source.name!r} has {reason}.")
    return keep_rows(dataset, ~is_dropped, reason) if is_dropped.any() else dataset


def _at_horizon(
    dataset: Dataset, settings: WeightedRoles, stratify: Stratify | None
) -> tuple[Dataset, Censoring]:
    """Return the patients whose outcome at the horizon is known, weighted to stand for the whole cohort."""
    name, time = _read_amounts(dataset, "followup", settings.followup)
    dataset = _without(dataset, np.isnan(time), "no follow-up time")
    time, horizon, sampling = time[~np.isnan(time)], settings.horizon, dataset.weights
    assert horizon is not None and sampling is not None
    is_competing = _competing_events(dataset, settings.competing)
    is_censored = (dataset.y == 0) & ~is_competing
    is_event = (dataset.y == 1) & (time <= horizon)
    if not is_event.any():
        raise InputError(
            f"No event in {dataset.source.name!r} has happened by {as_text(horizon)}. Give `horizon` in the "
            f"unit of {name!r}, whose median is about {float(f'{np.median(time):.2g}'):g}."
        )
    strata = stratify(dataset) if stratify else {}
    weights, stratum_of_row = np.zeros(len(time)), np.zeros(len(time), dtype=np.intp)
    for number, (part, rows) in enumerate((strata or {"": np.arange(len(time))}).items()):
        time[rows] = _past_a_cap(time[rows], is_censored[rows], horizon)
        weights[rows] = censoring_weights(time[rows], is_censored[rows], horizon, sampling[rows])
        stratum_of_row[rows] = number
        if not weights[rows].all():
            _check_at_risk(time[rows], horizon, f" {part}", MIN_AT_RISK_IN_STRATUM if strata else MIN_AT_RISK)
    is_lost = weights == 0
    if is_lost.any():
        _check_at_risk(time, horizon, "", MIN_AT_RISK)
    weights *= sampling
    counts = _counts_by_time(
        time, horizon, events=dataset.y == 1, competing=is_competing, censored=is_censored
    )
    cohort = replace(dataset, y=is_event.astype(np.intp), weights=weights)
    followup = {"time": time, "is_censored": is_censored, "sampling": sampling, "stratum": stratum_of_row}
    censoring = Censoring(name, horizon, counts, cohort, is_lost, pd.DataFrame(followup))
    return _without(cohort, is_lost, CENSORED), censoring


def weights_within(censoring: Censoring, members: np.ndarray) -> np.ndarray | None:
    """Weight a subgroup by its own censoring, which may differ from the cohort's. None if too few remain.

    `members` are rows of the cohort, and the weights are for those of them whose outcome is known.
    """
    followup = censoring.followup.iloc[members].assign(weight=0.0)
    for _, part in followup.groupby("stratum"):
        time, is_censored, sampling = (part[name].to_numpy() for name in ("time", "is_censored", "sampling"))
        weights = censoring_weights(time, is_censored, censoring.horizon, sampling)
        followup.loc[part.index, "weight"] = sampling * weights
    is_lost, n_at_risk = censoring.is_censored[members], np.sum(followup["time"] > censoring.horizon)
    if is_lost.any() and n_at_risk < MIN_AT_RISK_IN_STRATUM:
        return None
    return followup["weight"].to_numpy()[~is_lost]


def _past_a_cap(time: np.ndarray, is_censored: np.ndarray, horizon: float) -> np.ndarray:
    """Count patients as past the horizon if follow-up was cut off there, as in a study of one year."""
    ends_there = is_censored & (time == horizon)
    is_capped = ends_there.sum() > np.sum(time > horizon)
    return np.where(ends_there & is_capped, np.nextafter(horizon, np.inf), time)


def _check_at_risk(time: np.ndarray, horizon: float, where: str, fewest: int) -> None:
    if (n_at_risk := int(np.sum(time > horizon))) < fewest:
        raise InputError(
            f"Too few patients{where.rstrip()} were followed past the horizon of {as_text(horizon)} to stand "
            f"for those censored earlier: {n_at_risk}, and {fewest} are needed. Choose an earlier `horizon`."
        )


def _competing_events(dataset: Dataset, competing: object) -> np.ndarray:
    """Mark the rows whose status is a competing event. Ask if the labels leave room for one."""
    status = as_categorical(dataset.table[dataset.target])
    counts = status.value_counts(sort=False)
    others = [label for label, position in dataset.class_of.items() if position == 0]
    if competing is None and len(others) > 1:
        text = (
            f"Which labels of {dataset.target!r} mean that follow-up ended without an event, and which a "
            f"competing event, such as death from another cause? {counted(len(others), 'label')} are not the "
            "event. Name the competing ones in `competing`, or give it as none."
        )
        raise OpenQuestions([Question(dataset.target, text)])
    if all(says_none(label, dataset.class_of) for label in listed(competing)):
        return np.zeros(len(status), dtype=bool)
    codes = dataset.source.codes.get(dataset.target, {})
    known = counts.reindex(list(dataset.class_of), fill_value=0)
    labels = match_labels(f"label of {dataset.target!r}", competing, known, codes)
    if events := [label for label in labels if label not in others]:
        raise InputError(f"{quoted(events)} is the event, so it cannot also be `competing`.")
    return status.isin(labels).to_numpy()


def _counts_by_time(time: np.ndarray, horizon: float, **endings: np.ndarray) -> pd.DataFrame:
    """Count, at even steps up to the horizon, the patients still at risk and each way of ending so far."""
    times = np.linspace(0, horizon, TIMES_LISTED + 1)[1:]
    has_ended = time <= times[:, None]
    counts = {name: (has_ended & is_kind).sum(axis=1) for name, is_kind in endings.items()}
    return pd.DataFrame({"at_risk": (~has_ended).sum(axis=1), **counts}, pd.Index(times, name="time"))
