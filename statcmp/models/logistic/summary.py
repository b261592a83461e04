"""How a fitted estimator shows itself: its odds ratios, and a summary where statsmodels has none."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri
lazy from statsmodels.iolib.summary import Summary
lazy from statsmodels.iolib.table import SimpleTable

from statcmp.errors import quoted
from statcmp.models.logistic.solution import Solution
from statcmp.printout import Printout, interval, pvalue

METHODS = {
    "maximum_likelihood": "maximum likelihood",
    "firth": "Firth's penalised likelihood",
    "ridge": "a ridge penalty",
}


def odds_ratios(
    title: str, solution: Solution, params: pd.Series, covariance: pd.DataFrame | None, results: Any
) -> Printout:
    """Tabulate odds ratios per unit or against the reference level, with Wald intervals if they hold."""
    design, beta = solution.design, params.to_numpy()
    with np.errstate(over="ignore"):
        table = pd.DataFrame({"B": params, "Odds ratio": np.exp(params)})
        if results is not None:  # it has each coefficient's degrees of freedom
            limits, pvalues = np.asarray(results.conf_int()).reshape(-1, 2).T, np.ravel(results.pvalues, "F")
        elif covariance is not None and solution.method != "ridge" and not solution.separated:
            errors = np.sqrt(np.diag(covariance))
            limits = beta + np.outer([-1, 1], ndtri(0.975) * errors)
            pvalues = 2 * ndtr(-np.abs(beta) / errors)
        else:
            limits = None
        if limits is not None:
            table["95% CI"], table["p"] = (
                list(map(interval, *np.exp(limits), strict=True)),
                list(map(pvalue, pvalues)),
            )
    is_curved = np.resize([design.has_spline(column) for column in solution.columns], len(table))
    table = table.astype(object)
    table.loc[is_curved, table.columns.intersection(["Odds ratio", "95% CI"])] = ""
    table = table.rename_axis(["Class", "Column"][-table.index.nlevels :])
    notes = list(_notes(solution))
    if is_curved.any():
        notes.append("A spline's columns have no odds ratios of their own; analyse_logistic draws its curve.")
    return Printout(title, table[np.resize(solution.columns != 0, len(table))], notes)


def _notes(solution: Solution) -> Iterator[str]:
    method = METHODS[solution.method]
    if solution.separated:
        yield (
            f"The classes are separated by {quoted(solution.separated)}, so the fit is by {method}. "
            "Wald intervals would mislead; see analyse_logistic."
        )
    elif solution.too_wide:
        yield f"The columns are too many for maximum likelihood, so the fit is by {method}."
    elif solution.method == "firth":
        yield f"The fit is by {method}."
    if references := solution.design.references:
        names = solution.design.coding.columns.names
        levels = (f"{names[source]}[{level}]" for source, level in references.items())
        yield f"Reference levels: {quoted(levels)}."
    if solution.aliased:
        yield f"Left out as constant or redundant: {quoted(solution.aliased)}."


def plain_summary(solution: Solution, params: pd.Series, covariance: pd.DataFrame | None) -> Any:
    """Return a statsmodels `Summary` of a fit that statsmodels did not make."""
    table = pd.DataFrame({"coef": params})
    if covariance is not None and solution.method != "ridge" and not solution.separated:
        table["std err"] = np.sqrt(np.diag(covariance))
    names = [": ".join(map(str, name)) if isinstance(name, tuple) else name for name in table.index]
    cells = table.map("{:.4g}".format).to_numpy().tolist()
    summary = Summary()
    summary.tables.append(
        SimpleTable(cells, list(table), names, f"Logistic regression by {METHODS[solution.method]}")
    )
    notes = ["statsmodels has no such fit. statcmp.analyse_logistic gives the tests that it supports."]
    if solution.separated:
        notes.insert(0, f"The classes are separated by {quoted(solution.separated)}.")
    summary.add_extra_txt(notes)
    return summary
