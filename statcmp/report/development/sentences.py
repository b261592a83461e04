"""Phrases that the answer, the tables and the manuscript share."""

from collections.abc import Iterable

from statcmp.data.dataset import Dataset
from statcmp.evaluation.development.optimism import (
    INTERCEPT,
    MOST_OPTIMISM,
    MOST_SHARE_OF_ERRORS,
    SLOPE,
    mean_optimism,
)
from statcmp.evaluation.development.result import Development
from statcmp.report.document import wording
from statcmp.report.document.blocks import Paragraph
from statcmp.stats.metrics import METRICS

LABELS = {name: metric.label for name, metric in METRICS.items()} | {
    SLOPE: "Calibration slope",
    INTERCEPT: "Calibration intercept",
}


def digits(metric: str) -> int:
    return 2 if metric in (SLOPE, INTERCEPT) else 3


def validated(study: Development, metric: str, *, names_interval: bool = False) -> str:
    value, low, high = study.performance.loc[metric, ["validated", "low", "high"]]
    text = wording.with_interval(value, low, high, digits(metric))
    return text.replace("(", "(95% CI ") if names_interval else text


def basis(study: Development) -> str:
    """What the validated figures rest on, to open or end a sentence."""
    if study.validation == "bootstrap":
        return f"after correction for optimism by {study.n_resamples:,} bootstrap samples"
    return f"on {study.held_out.plan.phrase}"


def against_bootstrap(study: Development) -> str:
    """Why the bootstrap cannot be trusted, to follow "since"."""
    if study.optimism is None:
        return "it flatters a model that can memorise its rows"
    optimism = mean_optimism(study.optimism)
    if study.performance["apparent"].sub(optimism).hasnans:
        return "it could not estimate the calibration slope"
    return (
        f"it understates an optimism as large as it found here, {wording.fixed(optimism['auc'])} in the AUC "
        f"(the limit was {MOST_OPTIMISM:g}, or {MOST_SHARE_OF_ERRORS:.0%} of 1 − AUC)"
    )


def is_pooled(study: Development) -> bool:
    """Whether the final model averages its fits to several imputations."""
    return study.settings["impute"] == "multiple" and bool(gaps(study, study.dataset))


def resamples(study: Development) -> str:
    kind = "bootstrap samples" if study.is_regression else "random halves of the data"
    return f"{study.n_resamples:,} {kind}"


def cases(study: Development) -> str:
    """What the sample size counts."""
    return "rows" if study.dataset.clusters is None else "independent units"


def headline(study: Development) -> str:
    apparent = wording.fixed(study.performance["apparent"]["auc"])
    return (
        f"The model's AUC was {validated(study, 'auc', names_interval=True)} {basis(study)}, against "
        f"{apparent} on the rows that it was fitted to.{_on_calibration(study)}"
    )


def _on_calibration(study: Development) -> str:
    slope, intercept = (study.performance.loc[metric] for metric in (SLOPE, INTERCEPT))
    faults = {
        "too extreme": slope["high"] < 1,
        "too moderate": slope["low"] > 1,
        "too high on the whole": intercept["high"] < 0,
        "too low on the whole": intercept["low"] > 0,
    }
    text = f" Its calibration slope was {validated(study, SLOPE)}, where 1 is ideal."
    if shown := [fault for fault, is_shown in faults.items() if is_shown]:
        text += f" On new rows its risks were {wording.listed(shown)}."
    return text


def gaps(study: Development, dataset: Dataset) -> dict[str, int]:
    """How many values each predictor lacks, the most first."""
    missing = dataset.X.filter(study.account.predictors).isna().sum()
    return dict(missing[missing > 0].sort_values(ascending=False, kind="stable"))


def paragraphs(parts: Iterable[Iterable[str]]) -> list[Paragraph]:
    texts = (" ".join(filter(None, sentences)) for sentences in parts)
    return [Paragraph(text) for text in texts if text]
