"""The final model: what was fitted, what it chose, and how to compute a risk from it."""

from collections.abc import Iterator

from statcmp.evaluation.development.result import Development
from statcmp.report.comparison.models import models_section
from statcmp.report.document import wording
from statcmp.report.document.blocks import Paragraph, Section
from statcmp.report.final_model import model_blocks

MOST_NAMED = 30
PENALTIES = {
    "alpha": "penalty on the standardised coefficients",
    "bend_alpha": "penalty on the splines' bends",
}


def model_section(study: Development) -> Section:
    choices = [Paragraph(text) for text in [" ".join(final_choices(study))] if text]
    return Section(
        "The model", [*choices, *model_blocks(study.model), *models_section(study.held_out).blocks]
    )


def final_choices(study: Development) -> Iterator[str]:
    """Sentences on what the fit to all rows selected and tuned."""
    estimator, chosen, label = study.model.estimator_, dict(study.model.chosen_), study.dataset.label
    if study.is_regression and getattr(estimator, "selection", "enter") != "enter":
        kept = wording.listed(map(label, estimator.selected_), MOST_NAMED)
        yield f"Stepwise selection kept {kept or 'no predictor'}."
    if getattr(estimator, "method_", "") == "firth" and estimator.separated_:
        yield "The outcome was separated, so the final model was fitted by Firth's penalised likelihood."
    if isinstance(chosen.get("bend_alpha"), str):
        del chosen["bend_alpha"]
        yield "Splines did not improve on straight lines, so every effect is linear in the log odds."
    chosen.pop("selected", None)
    names = PENALTIES if study.is_regression else {}
    settings = [
        f"{value:.3g} for the {names[name]}" if name in names else f"{_shown(value)} for “{name}”"
        for name, value in chosen.items()
    ]
    if settings:
        yield f"Tuning on all rows chose {wording.listed(settings, MOST_NAMED)}."


def _shown(value: object) -> str:
    return f"{value:.3g}" if isinstance(value, float) else wording.without_folders(str(value))
