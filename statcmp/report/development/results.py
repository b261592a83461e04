"""The Results of a paper."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from statcmp.data.dataset import Dataset
from statcmp.evaluation.clinical import BOUNDS, CHOSEN, INTERCEPT, SLOPE
from statcmp.evaluation.development.result import Development
from statcmp.report.development.effects import contrast
from statcmp.report.development.performance import instability_text, why_this_validation
from statcmp.report.development.sentences import basis, cases, final_choices, gaps, paragraphs, validated
from statcmp.report.document import wording
from statcmp.report.document.blocks import Section
from statcmp.stats.results import ROUNDING_NOISE

MAX_NAMED = 3  # predictors in a sentence
RATES = {
    "sensitivity": "sensitivity",
    "specificity": "specificity",
    "ppv": "positive predictive value",
    "npv": "negative predictive value",
}


def results_section(study: Development) -> Section:
    parts = [_participants(study), _final_model(study), _performance(study), _clinical_use(study)]
    return Section("Results", paragraphs(parts))


def _participants(study: Development) -> Iterator[str]:
    dataset, external = study.dataset, study.held_out.development is not None
    yield from _flow(study, dataset, "The development data" if external else "The analysis")
    size = study.sample_size
    relation = "met" if size.units >= size.needed.rows else "fell short of"
    yield f"The {size.units:,} {cases(study)} {relation} the minimum of {size.needed.rows:,}."
    if external:
        yield from _flow(study, study.held_out.dataset, "The external test set")
    if study.validation == "time":
        tested = study.held_out.predictions.y
        events = wording.count_and_share(tested.sum(), len(tested))
        yield f"Of the {len(tested):,} later rows, {events} had the event."


def _flow(study: Development, dataset: Dataset, subject: str) -> Iterator[str]:
    n_rows = len(dataset.y)
    events = wording.count_and_share(dataset.y.sum(), n_rows)
    yield f"{subject} included {n_rows:,} rows, of which {events} had the event."
    for step, n_dropped in dataset.flow[1:-1]:
        yield f"We left out another {n_dropped:,} ({step.partition(': ')[2]})."
    if missing := gaps(study, dataset):
        incomplete = dataset.X[list(missing)].isna().any(axis=1).sum()
        shares = [f"{dataset.label(name)} ({wording.percent(n / n_rows)})" for name, n in missing.items()]
        which = ", most often" if len(shares) > MAX_NAMED else ":"
        yield (
            f"At least one predictor was missing in {wording.count_and_share(incomplete, n_rows)}{which} "
            f"{wording.listed(shares[:MAX_NAMED])}."
        )
    else:
        yield "No predictor had missing values."


def _final_model(study: Development) -> Iterator[str]:
    yield from final_choices(study)
    if study.importance is None:
        return
    label = study.dataset.label
    falls = study.importance["estimate"][study.importance["low"] > 0].head(MAX_NAMED).to_dict()
    if not falls:
        return
    listed = wording.listed(f"{label(name)} ({wording.fixed(fall)})" for name, fall in falls.items())
    yield f"Permuting a predictor lowered the held-out AUC most for {listed}."
    if study.odds_ratios is not None:
        yield from _odds_ratios(study, study.odds_ratios, list(falls))


def _odds_ratios(study: Development, table: pd.DataFrame, names: list[str]) -> Iterator[str]:
    """After selection or a penalty, the bootstrap models' range is no confidence interval."""
    method = getattr(study.model.estimator_, "method_", "")
    has_intervals = method == "maximum_likelihood" and study.selected is None
    if not has_intervals:
        table = table.assign(low=np.nan, high=np.nan)
    ratios = [
        f"{wording.with_interval(row['odds_ratio'], row['low'], row['high'], 2)} for "
        f"{study.dataset.label(name)} ({contrast(row)})"
        for name in names
        for row in table[table.index == name].dropna(subset="odds_ratio").to_dict("records")
    ]
    if ratios:
        interval = " (95% bootstrap percentile interval)" if has_intervals else ""
        yield f"In the final model, the odds ratio{interval} was {wording.listed(ratios, len(ratios))}."


def _performance(study: Development) -> Iterator[str]:
    apparent = study.performance["apparent"]
    yield (
        f"The apparent AUC was {wording.fixed(apparent['auc'])} and the apparent Brier score "
        f"{wording.fixed(apparent['brier'])}. {wording.capitalized(basis(study))}, the AUC was "
        f"{validated(study, 'auc', names_interval=True)}, the Brier score {validated(study, 'brier')}, the "
        f"calibration slope {validated(study, SLOPE)} and the calibration intercept "
        f"{validated(study, INTERCEPT)}."
    )
    yield why_this_validation(study)
    if study.held_out.sites is not None:
        low, high = study.held_out.sites[["low", "high"]].iloc[-1]
        yield f"The 95% prediction interval for the AUC at a new site was {wording.interval(low, high)}."
    yield instability_text(study)


def _clinical_use(study: Development) -> Iterator[str]:
    if study.performance["low"]["auc"] > 0.5:  # or any gain in net benefit may be luck
        yield _useful_range(study)
    if study.thresholds is None:
        return
    rule, threshold = _main_row(study.thresholds, study.instability.threshold)
    estimate, low, high = (study.thresholds.loc[rule].loc[threshold][own] for own in BOUNDS)
    texts = [
        f"{label} {wording.with_interval(estimate[name], low[name], high[name], 2)}"
        for name, label in RATES.items()
        if not np.isnan(estimate[name])
    ]
    if rule == CHOSEN:
        wanted = study.settings["sensitivity"]
        yield f"The final model's threshold for a sensitivity of {wanted:g} was {study.model.threshold:.3g}."
        yield f"Thresholds chosen in the same way gave, on held-out rows, {wording.listed(texts)}."
    else:
        yield f"A threshold of {threshold:g} gave, on held-out rows, {wording.listed(texts)}."
    yield from _subgroups(study)


def _main_row(thresholds: pd.DataFrame, main: float) -> tuple[str, float]:
    """The one for the wanted sensitivity, or else the listed one that the study speaks of."""
    keys = list(thresholds.index.droplevel("metric").unique())
    return min(keys, key=lambda key: (key[0] != CHOSEN, abs(key[1] - main)))


def _useful_range(study: Development) -> str:
    """The longest unbroken run of thresholds at which the model beats both default policies."""
    curve = study.decision_curve
    is_useful = curve["held_out"] > curve["treat_all"].clip(lower=0) + ROUNDING_NOISE
    if not is_useful.any():
        return "At no threshold did the held-out net benefit exceed both treating all and treating none."
    runs = (~is_useful).cumsum()[is_useful]
    longest = runs.index[runs == runs.mode()[0]]
    return (
        "The held-out net benefit exceeded that of treating all and of treating none at thresholds from "
        f"{longest[0]:g} to {longest[-1]:g}, of those up to {curve.index[-1]:g} that were examined."
    )


def _subgroups(study: Development) -> Iterator[str]:
    if study.subgroups is None:
        return
    for column, table in study.subgroups.xs("auc", level="metric").groupby("column", sort=False):
        rows = table[["level", "estimate", "low", "high"]].dropna(subset="estimate").to_numpy()
        if texts := [f"{wording.with_interval(*bounds)} for “{level}”" for level, *bounds in rows]:
            yield f"By {study.dataset.label(column)}, the held-out AUC was {wording.listed(texts)}."
