"""The final model: what was fitted, what it chose, and how to compute a risk from it."""

from collections.abc import Iterator

import pandas as pd

from statcmp.evaluation.development.result import Development
from statcmp.models.prose import in_words
from statcmp.report.comparison.models import models_section
from statcmp.report.development.sentences import is_pooled, paragraphs
from statcmp.report.document import wording
from statcmp.report.document.blocks import Section
from statcmp.report.final_model import model_blocks

MOST_NAMED = 30
PENALTIES = {
    "alpha": "penalty on the standardised coefficients",
    "bend_alpha": "penalty on the splines' bends",
}


def model_section(study: Development) -> Section:
    # The methods say what a comparison's table of models would.
    in_folds = [b for b in models_section(study.held_out).blocks if getattr(b, "name", "") != "models"]
    return Section("The model", [*paragraphs([final_choices(study)]), *model_blocks(study.model), *in_folds])


def final_choices(study: Development) -> Iterator[str]:
    """Sentences on what the fit to all rows selected and tuned."""
    estimator, chosen = study.model.estimator_, dict(study.model.chosen_)
    if study.selected is not None:
        yield from _selection(study, study.selected)
    if getattr(estimator, "method_", "") == "firth" and estimator.separated_:
        yield "The outcome was separated, so the final model was fitted by Firth's penalised likelihood."
    if isinstance(chosen.get("bend_alpha"), str):
        del chosen["bend_alpha"]
        yield "Splines did not improve on straight lines, so every effect is linear in the log odds."
    chosen.pop("selected", None)
    names = PENALTIES if study.is_regression else {}
    settings = [
        f"{_shown(value)} for the {names[name]}" if name in names else f"{_shown(value)} for “{name}”"
        for name, value in chosen.items()
    ]
    if settings:
        which = " (medians over the imputations)" if is_pooled(study) else ""
        yield f"Tuning on all rows chose {wording.listed(settings, MOST_NAMED)}{which}."


def _selection(study: Development, shares: pd.Series) -> Iterator[str]:
    def with_share(term: str) -> str:
        return f"{study.dataset.label(term)} ({wording.percent(shares.get(term, 0), 0)})"

    kept = study.model.estimator_.selected_
    if kept:
        terms = wording.listed(map(with_share, kept), MOST_NAMED)
        yield f"Stepwise selection kept {terms}; the percentages tell how often bootstrap samples did so."
    else:
        yield "Stepwise selection kept no predictor."
    if others := [term for term in shares.index if term not in kept]:
        yield f"Of those left out, {with_share(others[0])} was selected most often."


def _shown(value: object) -> str:
    return wording.without_folders(in_words(value))
