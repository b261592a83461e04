"""How often the logistic report's 95% intervals cover the truth when rows come in clusters, or are copied.

Run: python benchmarks/cluster_coverage.py [tables per design]
"""

import sys
from itertools import product

import numpy as np
import pandas as pd
from scipy.special import expit, ndtr, stdtrit

from statcmp.evaluation.logistic.coefficients import Inference
from statcmp.models.logistic import IRLSLogisticRegression
from statcmp.models.logistic.estimation import Estimation

CLUSTERS, MEAN_SIZE = (10, 20, 50), 20
CORRELATIONS = (0.05, 0.3)  # of the latent normal variables behind a cluster's outcomes
SLOPES = {"cluster's yes/no": 0.5, "cluster's number": 0.3, "row's number": 0.5}
TRUTH = np.array(list(SLOPES.values()))
COPIED_SHARES, DISTINCT_ROWS = (0.1, 0.5), 300


def clustered_table(
    n_clusters: int, sizes: str, correlation: float, rng: np.random.Generator
) -> tuple[np.ndarray, ...]:
    """Outcomes are joined by a normal copula, so each row's risk is exactly that of the logistic model."""
    spread = rng.lognormal(-0.5, 1, n_clusters) if sizes == "unequal" else np.ones(n_clusters)
    groups = np.repeat(np.arange(n_clusters), np.maximum(np.rint(MEAN_SIZE * spread), 2).astype(int))
    of_clusters = np.column_stack([np.arange(n_clusters) % 3 == 0, rng.normal(size=n_clusters)])
    X = np.column_stack([of_clusters[groups], rng.normal(size=len(groups))])
    shared, own = rng.normal(size=n_clusters)[groups], rng.normal(size=len(groups))
    latent = np.sqrt(correlation) * shared + np.sqrt(1 - correlation) * own
    noise = rng.integers(3, size=n_clusters)[groups]
    return X, ndtr(latent) < expit(X @ TRUTH - 0.7), groups, noise


def covers(estimation: Estimation, errors: np.ndarray, df: np.ndarray | float) -> np.ndarray:
    slopes = estimation.solution.unstandardise(estimation.solution.beta)[1:]
    return np.abs(slopes - TRUTH) <= (stdtrit(df, 0.975) * errors)[1:]


def reported(estimation: Estimation) -> np.ndarray:
    return covers(estimation, np.sqrt(estimation.raw_covariance.diagonal()), estimation.cluster_df)


def uncorrected(estimation: Estimation, n_clusters: int) -> np.ndarray:
    """The usual sandwich, times G / (G − 1), with Student's t on G − 1 degrees of freedom."""
    scores = estimation.likelihood.cluster_scores(estimation.solution.beta)
    influences = estimation.solution.unstandardise(estimation.model_based @ scores.T)
    errors = np.sqrt(np.square(influences).sum(axis=1) * n_clusters / (n_clusters - 1))
    return covers(estimation, errors, n_clusters - 1)


def null_tests(X: np.ndarray, y: np.ndarray, groups: np.ndarray, noise: np.ndarray) -> list[bool]:
    """Whether the Wald and the score test reject a cluster's factor of three levels that has no effect."""
    table = pd.DataFrame(X).add_prefix("x").assign(noise=pd.Categorical(noise))
    estimation = IRLSLogisticRegression().fit_in_detail(table, y, groups=groups)
    score = estimation.submodels.entry_tests(estimation.submodels.fit(range(3))).get(3)
    wald = Inference(estimation, "wald").test(estimation.block(3))
    return [wald.pvalue < 0.05, score is not None and score.pvalue < 0.05]


def simulate_clusters(n_tables: int) -> pd.DataFrame:
    rng, rows = np.random.default_rng(2027), []
    for n_clusters, sizes, correlation, _ in product(
        CLUSTERS, ("equal", "unequal"), CORRELATIONS, range(n_tables // 2)
    ):
        X, y, groups, noise = clustered_table(n_clusters, sizes, correlation, rng)
        estimation = IRLSLogisticRegression().fit_in_detail(X, y, groups=groups)
        if estimation.solution.separated:  # reported by Firth's fit, without Wald intervals
            continue
        others = (uncorrected(estimation, n_clusters), reported(estimation.as_independent()))
        rows.append(
            [
                n_clusters,
                sizes,
                *reported(estimation),
                *(hits[1] for hits in others),
                *null_tests(X, y, groups, noise),
            ]
        )
    columns = ["clusters", "sizes", *SLOPES, "usual sandwich", "SPSS", "Wald rejects", "score rejects"]
    by_design = pd.DataFrame(rows, columns=columns).groupby(["clusters", "sizes"])
    return by_design.mean().assign(tables=by_design.size())


def simulate_copies(n_tables: int) -> pd.DataFrame:
    rng, rows = np.random.default_rng(2027), []
    for share, _ in product(COPIED_SHARES, range(n_tables)):
        X, y, *_ = clustered_table(DISTINCT_ROWS // MEAN_SIZE, "equal", 0.0, rng)
        taken = np.r_[np.arange(len(y)), rng.integers(len(y), size=round(len(y) * share / (1 - share)))]
        estimation = IRLSLogisticRegression().fit_in_detail(
            X[taken], y[taken], copies=np.bincount(taken)[taken] - 1
        )
        rows.append([share, reported(estimation).mean(), reported(estimation.as_independent()).mean()])
    return pd.DataFrame(rows, columns=["copied share", "widened", "SPSS"]).groupby("copied share").mean()


if __name__ == "__main__":
    n_tables = int(sys.argv[1]) if len(sys.argv) > 1 else 2000
    print("Coverage. That of the usual sandwich and of SPSS is for the cluster's number.")
    for simulate in (simulate_clusters, simulate_copies):
        print(simulate(n_tables).to_string(float_format="{:.1%}".format), flush=True)
