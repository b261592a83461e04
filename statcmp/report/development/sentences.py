"""The answer of `develop`, its section on the final model, and phrases that its other sections share."""

from collections.abc import Iterator

import pandas as pd

from statcmp.evaluation.development.optimism import MAX_OPTIMISM, MAX_SHARE_OF_ERRORS, mean_optimism
from statcmp.evaluation.development.result import Development
from statcmp.models.spelling import in_words
from statcmp.report.comparison.models import models_section
from statcmp.report.comparison.sentences import model_name
from statcmp.report.data_section import count_missing
from statcmp.report.document import wording
from statcmp.report.document.blocks import Figure, Section, paragraphs
from statcmp.report.document.vocabulary import Vocabulary
from statcmp.report.final_model import model_blocks
from statcmp.report.nomogram import nomogram_figure
from statcmp.report.single_model import MAX_NAMED, estimate, judge_risks

PENALTIES = {
    "alpha": "penalty on the standardised coefficients",
    "bend_alpha": "penalty on the non-linear spline terms",
}


def basis(study: Development) -> str:
    """Say what the validated figures rest on, to open or end a sentence."""
    if study.validation == "bootstrap":
        return f"after correction for optimism by {study.n_resamples:,} bootstrap samples"
    return f"on {study.held_out.plan.phrase}"


def why_not_bootstrap(study: Development) -> str:
    """Say why the bootstrap's correction for optimism was not used, to follow "since"."""
    if study.optimism is None:
        return "it flatters a model that can memorise its data"
    optimism = mean_optimism(study.optimism)
    if study.performance["apparent"][optimism.index].sub(optimism).hasnans:
        return "it could not estimate the calibration slope"
    return (
        f"it understates an optimism as large as it found here, {wording.fixed(optimism['auc'])} in the AUC "
        f"(the limit was {MAX_OPTIMISM:g}, or {MAX_SHARE_OF_ERRORS:.0%} of 1 − AUC)"
    )


def is_pooled(study: Development) -> bool:
    """Tell whether the final model averages its fits to several imputations."""
    return study.settings["impute"] == "multiple" and bool(
        count_missing(study.dataset, study.account.predictors)
    )


def resamples(study: Development) -> str:
    """Say how many resamples the model was refitted to, and of what kind."""
    kind = "bootstrap samples" if study.is_regression else "random halves of the data"
    return f"{study.n_resamples:,} {kind}"


def headline(study: Development) -> str:
    """State how good the model is on new cases, and whether its risks can be believed."""
    held_out = study.held_out
    name = model_name(held_out, held_out.scores.index[0])
    subject = "the model" if name == held_out.scores.index[0] else name
    auc = estimate(study, "auc", names_interval=True)
    claim = f"In new patients, {subject} has an AUC of {auc}, as estimated {basis(study)}."
    return f"{claim} {judge_risks(study)}".strip()


def model_section(study: Development) -> Section:
    # The table of models is left out, since the Methods say all that it would.
    in_folds = [
        b for b in models_section(study.held_out).blocks if getattr(b, "name", "") not in ("models", "costs")
    ]
    blocks = [*paragraphs([describe_tuning(study)]), *model_blocks(study.model), *nomogram_blocks(study)]
    return Section("The model", [*blocks, *in_folds])


def nomogram_blocks(study: Development) -> list[Figure]:
    if study.nomogram is None:
        return []
    return [nomogram_figure(study.nomogram, study.dataset.label, Vocabulary(study.dataset).event)]


def shrinkage(study: Development) -> str:
    """Say what shrank a regression's odds ratios, to follow "shrunken by"; empty if nothing did."""
    method = getattr(study.model.estimator_, "method_", "")
    if method == "firth":
        return "Firth's penalty"
    return "" if method == "maximum_likelihood" or study.update in ("intercept", "slope") else "a penalty"


def describe_tuning(study: Development) -> Iterator[str]:
    """Yield sentences on what the fit to all rows selected and tuned."""
    estimator, chosen = study.model.estimator_, dict(study.model.chosen_)
    if study.selected is not None:
        yield from _describe_selection(study, study.selected)
    if getattr(estimator, "method_", "") == "firth" and estimator.separated_:
        yield "The outcome was separated, so the final model was fitted by Firth's penalised likelihood."
    if isinstance(chosen.get("bend_alpha"), str):
        del chosen["bend_alpha"]
        yield "Splines did not improve on straight lines, so every effect is linear in the log odds."
    chosen.pop("selected", None)
    names = PENALTIES if study.is_regression else {}
    settings = []
    for name, value in chosen.items():
        setting = f"the {names[name]}" if name in names else f"“{name}”"
        settings.append(f"{wording.without_folders(in_words(value))} for {setting}")
    if settings:
        which = " (medians over the imputations)" if is_pooled(study) else ""
        yield f"Tuning on all the data chose {wording.listed(settings, MAX_NAMED)}{which}."


def _describe_selection(study: Development, shares: pd.Series) -> Iterator[str]:
    def with_share(term: str) -> str:
        return f"{study.dataset.label(term)} ({wording.percent(shares.get(term, 0), 0)})"

    kept = study.model.estimator_.selected_
    if kept:
        terms = wording.listed(map(with_share, kept), MAX_NAMED)
        yield f"Stepwise selection kept {terms}; the percentages tell how often bootstrap samples did so."
    else:
        yield "Stepwise selection kept no predictor."
    if others := [term for term in shares.index if term not in kept]:
        yield f"Of those left out, {with_share(others[0])} was selected most often."
