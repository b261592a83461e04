"""What a report says about a second file that was scored."""

import pandas as pd

from statcmp.report.document import wording
from statcmp.report.document.blocks import Paragraph, Section


def new_cases_section(scored: pd.DataFrame | None) -> Section:
    if scored is None:
        return Section("New cases", [])
    reasons = scored["not_scored"]
    text = f"Scored {(reasons == '').sum():,} of {wording.counted(len(reasons), 'case')}; see new_cases.csv."
    if unscored := "; ".join(f"{why}, {n:,}" for why, n in reasons[reasons != ""].value_counts().items()):
        text += f" Not scored: {unscored}."
    if "imputed" in scored and (n_imputed := scored["imputed"].sum()):
        text += f" In {n_imputed:,}, a missing value was imputed from the other predictors."
    if n_outside := scored["extrapolated"].sum():
        text += (
            f" In {n_outside:,} of those scored, a number lies outside the range that the model learnt from."
        )
    return Section("New cases", [Paragraph(text)])
