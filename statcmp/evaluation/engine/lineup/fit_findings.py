"""What the reader must know about the fits."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from statcmp.data.dataset import Dataset
from statcmp.errors import quoted
from statcmp.findings import Finding, Severity

MAX_CULPRITS = 6
Details = Mapping[str, Sequence[Mapping[str, Any]]]  # model -> each fit's details


def tally(fits: Sequence[Mapping[str, Any]], key: str) -> tuple[int, list[str]]:
    """In how many fits `key` arose, and the names that it listed, commonest first."""
    names = Counter(name for details in fits for name in details.get(key, ()))
    return sum(key in details for details in fits), [name for name, _ in names.most_common()]


def fit_findings(details: Details, dataset: Dataset) -> Iterator[Finding]:
    for model, fits in details.items():
        n_fits, names = tally(fits, "separated")
        if n_fits:
            method = "Firth's penalised likelihood" if dataset.is_binary else "a ridge penalty"
            culprits = (
                quoted(names) if len(names) <= MAX_CULPRITS else f"{len(names)} predictors, alone or together"
            )
            yield Finding(
                "separation",
                f"In {n_fits} of {len(fits)} fits of {model}, the classes were separated (by {culprits}), "
                f"so maximum likelihood had no finite answer and {method} was used.",
                severity=Severity.NOTE,
            )
        n_fits, names = tally(fits, "aliased")
        if n_fits:
            yield Finding(
                "aliased_columns",
                f"In {n_fits} of {len(fits)} fits of {model}, columns that repeat the information of others "
                f"were left out: {quoted(names)}.",
                severity=Severity.NOTE,
            )
        n_fits, names = tally(fits, "warnings")
        if n_fits:
            yield Finding(
                "model_warning",
                f"Fitting {model} raised {', '.join(names)}, so it may not have been at its best.",
                "Fit it once alone to read the warning.",
            )


def kept_nothing(model: str, fits: Sequence[Mapping[str, Any]]) -> Iterator[Finding]:
    """Report the fits in which a penalty or a selection left the constant alone."""
    if n_fits := sum("kept_nothing" in details for details in fits):
        where = f" in {n_fits} of {len(fits)} training sets" if len(fits) > 1 else ""
        yield Finding(
            "kept_nothing",
            f"The model {model!r} kept no predictor{where}, and so gave every case there the same risk.",
            "The predictors say little about the outcome, or the penalty or selection is too strict.",
            Severity.CRITICAL if 2 * n_fits >= len(fits) else Severity.WARNING,
        )
