"""Imputed versions of a table, drawn here or stacked in a file, and their tables pooled by Rubin's rules."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from statcmp.data.roles.questions import imputation_column, version_numbers
from statcmp.errors import InputError, quoted
from statcmp.evaluation.logistic.cases import Cases
from statcmp.evaluation.logistic.coefficients import joint_blocks, spline_blocks, with_odds_ratios
from statcmp.evaluation.logistic.model_tables import SignificanceTables
from statcmp.evaluation.logistic.parameters import LogisticSettings
from statcmp.models.folds import Problem
from statcmp.models.logistic import IRLSLogisticRegression
from statcmp.models.logistic.estimation import Estimation, rubins_rules
from statcmp.stats.imputations import Imputations


def count_versions(table: pd.DataFrame) -> int:
    if (name := imputation_column(table)) is None:
        raise InputError("No column such as 'Imputation_' numbers imputed versions. Leave `pool` off.")
    return int(version_numbers(table[name]).max())


def imputed_versions(
    cases: Cases, model: IRLSLogisticRegression, settings: LogisticSettings
) -> Iterator[Cases]:
    problem = replace(Problem.from_dataset(cases.dataset), n_imputations=settings.n_imputations)
    for version in problem.imputations(settings.seed, model.formula(problem.columns).partners):
        yield replace(cases, dataset=replace(cases.dataset, X=problem.columns.decode(version.values)))


def check_poolable(estimations: Sequence[Estimation]) -> None:
    first = estimations[0].solution
    for number, fit in enumerate(estimations, 1):
        solution = fit.solution
        if solution.method == "ridge":
            raise InputError(
                f"The classes are separated in imputed version {number}, by {quoted(solution.separated)}, "
                "which with more than two classes leaves nothing to pool. Merge rare levels or classes."
            )
        names, first_names = solution.design.names, first.design.names
        if names != first_names or fit.likelihood.n_classes != estimations[0].likelihood.n_classes:
            differing = sorted(set(names) ^ set(first_names))
            columns = f"columns, in {quoted(differing)}" if differing else "levels"
            raise InputError(
                f"Imputed versions 1 and {number} differ in their {columns}, and cannot be pooled. Merge "
                "rare levels."
            )


@dataclass(frozen=True)
class PooledFits:
    """The fits to all imputed versions, pooled with Barnard and Rubin's degrees of freedom."""

    estimations: Sequence[Estimation]

    def tables[Tables: SignificanceTables](self, first: Tables) -> Tables:
        """Return the first version's tables, with the coefficients, covariance and tests pooled."""
        fit = self.estimations[0]
        terms = dict(zip(first.terms.index, map(fit.block, fit.solution.terms), strict=True))
        slopes = fit.likelihood.positions(np.arange(1, fit.likelihood.width))
        return replace(
            first,
            coefficients=self.coefficients(first.coefficients),
            covariance=self.versions.covariance,
            terms=self._pool_tests(first.terms.assign(R=np.nan), terms),
            spline_tests=self._pool_tests(first.spline_tests, spline_blocks(fit)),
            joint_tests=self._pool_tests(first.joint_tests, joint_blocks(fit)),
            omnibus=self._pool_tests(first.omnibus.loc[["Model"]], {"Model": slopes}),
            if_removed=None,
        )

    @cached_property
    def versions(self) -> Imputations:
        return rubins_rules(self.estimations)

    @cached_property
    def _residual_df(self) -> float:
        likelihood = self.estimations[0].likelihood
        return max(likelihood.weights.sum() - likelihood.size, 1)

    def coefficients(self, first: pd.DataFrame) -> pd.DataFrame:
        versions = self.versions
        cluster_df = np.mean([fit.cluster_df for fit in self.estimations], axis=0)
        complete_df = np.minimum(cluster_df, self._residual_df)
        rows = [versions.test(np.array([at]), df) for at, df in enumerate(complete_df)]
        tests = pd.DataFrame(rows, first.index)
        estimates, errors = versions.estimate, np.sqrt(versions.covariance.diagonal())
        half_width = stdtrit(tests["denominator_df"].to_numpy(), 0.975) * errors
        table = first.assign(
            B=estimates,
            SE=errors,
            B_low=estimates - half_width,
            B_high=estimates + half_width,
            statistic=tests["statistic"],
            pvalue=tests["pvalue"],
            R=np.nan,
            pooled_df=tests["denominator_df"],
            fmi=tests["missing_information"],
        )
        return with_odds_ratios(table)

    def _pool_tests(self, first: pd.DataFrame, blocks: Mapping[Any, np.ndarray]) -> pd.DataFrame:
        """Replace the first version's test of each block of coefficients by the pooled one (D1)."""
        table = first.assign(fmi=np.nan)
        for key, block in blocks.items():
            if len(block):
                df = np.mean([fit.uncertainty.block_df(block) for fit in self.estimations]) - len(block) + 1
                test = self.versions.test(block, min(df, self._residual_df) if df > 0 else np.nan)
                values = test.statistic, test.df, test.pvalue, test.missing_information
                table.loc[key, ["statistic", "df", "pvalue", "fmi"]] = values
        return table
