"""What a report says of the model fitted to all rows: its equation, if it has one, and how to use it."""

from statcmp.models.stored.files import MODEL_FILE
from statcmp.models.stored.model import FinalModel
from statcmp.models.stored.schema import ModelFile, Regression
from statcmp.report.document.blocks import Block, Paragraph
from statcmp.report.final_model.equation import PrintedModel


def model_blocks(model: FinalModel) -> list[Block]:
    """For a regression, all that a risk by hand takes. For any model, how to keep and use it."""
    about = model.about
    if not isinstance(about, ModelFile):
        return [
            Paragraph(
                f"This model has no equation to print and no {MODEL_FILE}. Keep it in Python with "
                'joblib.dump(study.model, "model.joblib"). With the same versions of statcmp and its '
                'libraries, joblib.load("model.joblib").score_cases("new.csv").table then gives the '
                "predictions for a new file. Loading such a file runs code, so open only your own."
            )
        ]
    use = (
        f"The whole model is saved as {MODEL_FILE}, which holds no patient's row. For a new file's risks, "
        f"run: statcmp score {MODEL_FILE} new.csv --out risks.csv"
    )
    if isinstance(about.equation, Regression):
        return [*PrintedModel(about, about.equation).blocks(), Paragraph(use)]
    return [Paragraph(f"A network has no short equation. {use}")]


def model_files(model: FinalModel) -> dict[str, str]:
    """For `Report.files`."""
    return {MODEL_FILE: model.to_json()} if model.is_storable else {}
