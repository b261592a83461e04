"""What a logistic report says and shows where groups or copies change its tests."""

from collections.abc import Iterator

import pandas as pd

from statcmp.evaluation.logistic import LogisticAnalysis
from statcmp.report.document.citations import Citations

SPSS_NOTE = "SPSS's figures, for the same terms, count every copy as a new patient."


def beside_spss(analysis: LogisticAnalysis, table: str, columns: list[str]) -> pd.DataFrame:
    """One of the analysis's tables; if copies widened it, with SPSS's `columns` under the prefix spss_."""
    frame: pd.DataFrame = getattr(analysis, table)
    if analysis.spss is None:
        return frame
    theirs = getattr(analysis.spss, table)
    return frame.assign(**{f"spss_{column}": theirs[column].to_numpy() for column in columns})


def adjusted(analysis: LogisticAnalysis, kind: str) -> str:
    """The name of a kind of test or interval, as it was computed here."""
    if analysis.is_clustered:
        return f"cluster-adjusted {kind}"
    return f"copy-adjusted {kind}" if analysis.is_adjusted else kind


def ratio_note(analysis: LogisticAnalysis, plain: str) -> str:
    """What stands in for a likelihood-ratio test, of which `plain` speaks."""
    if analysis.is_clustered:
        return "Cluster-robust score tests: a likelihood ratio would assume independent rows."
    if analysis.is_adjusted:
        return "Likelihood-ratio tests, divided by the design effect of the copies."
    return plain


def methods(analysis: LogisticAnalysis, citations: Citations) -> Iterator[str]:
    dataset, dependence = analysis.dataset, analysis.cases.dependence
    if analysis.is_clustered:
        column = dataset.label(str(dataset.groups))
        yield f"Rows with the same {column} formed {dependence.n_groups:,} clusters."
        if not analysis.model.separated_:
            yield (
                f"Variances are sandwich estimates {citations.cite('liang')} with the CR2 correction for few "
                f"clusters, and tests have Satterthwaite's degrees of freedom {citations.cite('bell')}."
            )
        elif analysis.basis != "none":
            yield "The rows of a cluster were taken as perfectly correlated, which is cautious."
    if dependence.copies is not None:
        yield f"Variances were widened for the {dataset.n_copies:,} rows that are copies of others."
    elif dataset.n_copies and not analysis.is_clustered:
        yield f"Rows that are copies of others ({dataset.n_copies:,}) were counted as separate cases."
    if analysis.is_adjusted and analysis.basis in ("profile", "penalised"):
        yield f"Profile statistics were divided by their design effects {citations.cite('rao')}."
