"""What the reader of a logistic regression must know."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from statcmp.data.derived import describe_identities
from statcmp.data.names import counted
from statcmp.data.roles.patients import are_matched_sets
from statcmp.errors import quoted
from statcmp.evaluation.logistic.cases import Cases
from statcmp.evaluation.logistic.coefficients import Basis, Inference, Labels
from statcmp.evaluation.logistic.parameters import LogisticSettings
from statcmp.findings import Finding, Severity
from statcmp.models.folds import Problem
from statcmp.models.logistic.estimation import Estimation

MIN_CLUSTERS, MIN_CLUSTER_DF = 10, 4  # below these the small-sample correction is itself rough
HIGH_VIF = 10
MIN_EVENTS_PER_SLOPE = 5  # Vittinghoff and McCulloch (2007)
MUCH_MISSING_INFORMATION = 0.5
MAX_SEPARATING_NAMED = 6
UNDER_SEPARATION = {
    "penalised": "Firth's penalised estimates are shown, with profile intervals in place of Wald output.",
    "wald": "Firth's penalised estimates are pooled. For those terms, the intervals and tests are rough.",
    "none": "Ridge estimates are shown, without intervals.",
}


def caveats(
    cases: Cases,
    inference: Inference,
    collinearity: pd.DataFrame,
    label: Labels,
) -> Iterator[Finding]:
    """Yield the findings about the model, and then those about its data."""
    dataset, solution = cases.dataset, inference.estimation.solution
    if solution.separated:
        yield _separation(list(map(label, solution.separated)), inference.basis)
    if inference.basis == "penalised" and inference.profile.met_higher_maximum:
        yield Finding(
            "several_maxima",
            "The penalised likelihood has several maxima. The estimates are those reached from zero; "
            "another fits better, and the intervals are rough.",
            "Do not interpret single coefficients. Choose fewer `predictors`.",
            Severity.CRITICAL,
        )
    if inference.unprofiled.any():
        owners = np.resize(solution.design.term_of_column[solution.columns], len(solution.beta))
        terms = (solution.design.formula.names[term] for term in np.unique(owners[inference.unprofiled]))
        yield Finding(
            "unprofiled",
            f"Too many coefficients to profile one by one, and so tested as a whole but without intervals: "
            f"{quoted(map(label, terms))}.",
            "Merge levels, or name a column of sites or patients in `groups` instead.",
        )
    if aliased := solution.aliased:
        sources = describe_identities(Problem.from_dataset(dataset).columns, label)
        yield Finding(
            "aliased",
            "Constant, or a combination of other columns, and so not estimable and left out: "
            f"{quoted(map(label, aliased))}. {sources}".rstrip(),
            "The columns that they repeat carry their effect too.",
        )
    # A product is correlated with its factors unless they are centred, which changes no contrast.
    formula = solution.design.formula
    products = [at for at in solution.terms if len(formula.terms[at]) > 1]
    tied = [formula.names[term] for at in products for term in (at, *formula.terms[at])]
    if len(high := collinearity.index[collinearity["per_df"] > HIGH_VIF].difference(tied, sort=False)):
        yield Finding(
            "collinearity",
            f"Variance inflation above {HIGH_VIF}: {quoted(map(label, high))}. "
            "Their separate effects are hard to tell.",
            "Keep one of each set of near-duplicates.",
        )
    fewest, n_slopes = cases.per_class.min(), len(solution.columns) - 1
    if not solution.separated and fewest < MIN_EVENTS_PER_SLOPE * n_slopes:
        yield Finding(
            "few_cases_per_coefficient",
            f"The rarest outcome has {fewest:,.0f} cases for {counted(n_slopes, 'coefficient')}. With under "
            f"{MIN_EVENTS_PER_SLOPE} each, odds ratios tend to be too far from 1.",
            "Choose fewer `predictors`, or merge levels or classes.",
        )
    if cases.dependence.groups is not None:
        if are_matched_sets(pd.Series(cases.dependence.groups), pd.Series(dataset.y)):
            message = f"Each group of {dataset.groups!r} holds one case, as matched sets do."
            yield Finding(
                "matched_sets",
                message,
                "If they are, these odds ratios are too near 1: use `matched`.",
                Severity.CRITICAL,
            )
        yield from _cluster_caveats(cases.dependence.n_groups, inference.estimation, label)
    if inference.estimation.steps:
        yield Finding(
            "stepwise",
            "The terms were chosen on these data, so their odds ratios are too far from 1, their intervals "
            "too narrow and their p-values too small.",
            "Cite the cross-validated performance, which repeats the selection in every fold.",
        )
    for finding in dataset.findings:
        yield _copies(cases) if finding.code == "copied_rows" else finding


def _cluster_caveats(n_groups: int, estimation: Estimation, label: Labels) -> Iterator[Finding]:
    names = np.array([label.columns[name] for name in estimation.solution.column_names[1:]])
    slopes = slice(1, len(names) + 1)
    if (alone := estimation.untestable[slopes]).any():
        yield Finding(
            "one_cluster",
            f"Resting on a single cluster, and so without test or interval: {quoted(names[alone])}.",
            "Merge a level that occurs in one patient or group with another, or leave its column out.",
        )
    if n_groups < MIN_CLUSTERS:
        message = f"With only {n_groups} clusters, cluster-robust intervals are rough."
        yield Finding("few_clusters", message, "Treat borderline p-values with caution.")
    elif (few := estimation.cluster_df[slopes] < MIN_CLUSTER_DF).any():
        message = f"Resting on few of the clusters, and so with a rough interval: {quoted(names[few])}."
        yield Finding("few_clusters", message, "Treat borderline p-values with caution.")


def _copies(cases: Cases) -> Finding:
    """Replace the data set's finding about copies, since here a few of them change no interval."""
    n_copies, remedy = cases.dataset.n_copies, "If they are different patients, set `copies` to 'apart'."
    copied = f"Copies of other rows: {n_copies:,} of the {len(np.unique(cases.dataset.rows)):,} analysed."
    if cases.dependence.copies is not None:
        message = f"{copied} Tests and intervals are widened for them, and SPSS's figures stand beside."
        return Finding("copied_rows", message, remedy)
    handling = "They are under a tenth, so every figure counts them as SPSS does."
    if cases.dependence.groups is not None:
        handling = "Few of them lie in different groups, so the tests allow for the groups alone."
    message = f"{copied} {handling} Cross-validation kept them together."
    return Finding("copied_rows", message, "If they were entered twice, remove them.", Severity.NOTE)


def _separation(terms: list[str], basis: Basis) -> Finding:
    cause = quoted(terms) if len(terms) <= MAX_SEPARATING_NAMED else f"a combination of {len(terms)} terms"
    return Finding(
        "separation",
        f"Some or all outcomes are predicted perfectly by {cause}, so maximum likelihood has no finite "
        f"solution. {UNDER_SEPARATION[basis]}",
        "Merge rare levels or classes, or choose fewer `predictors`.",
    )


def pooled_findings(
    cases: Cases, settings: LogisticSettings, coefficients: pd.DataFrame, n_versions: int
) -> Iterator[Finding]:
    """Yield the caveats of an analysis that pools imputed versions."""
    if settings.pool:
        yield Finding(
            "pooled_imputations",
            f"The equation pools {n_versions} imputed versions by Rubin's rules. Its fit and performance "
            "are those in the first version.",
            "If the imputation used the outcome, as it should for odds ratios, performance is overstated.",
        )
    if not settings.pool and not (cases.dependence.groups is None and cases.dependence.copies is None):
        yield Finding(
            "imputed_as_independent",
            "Rows were imputed one by one, so a patient's rows or copies may get different values.",
            "Fill in what is the same in all of a patient's rows first.",
        )
    if (most := coefficients["fmi"].max()) > n_versions / 100:
        yield Finding(
            "missing_information",
            f"Up to {most:.0%} of the information on a coefficient is missing, so its interval and p-value "
            f"would change a little with another {n_versions} imputations.",
            f"For a paper, use at least {np.ceil(most * 10) * 10:.0f} imputations.",
            Severity.WARNING if most > MUCH_MISSING_INFORMATION else Severity.NOTE,
        )
