"""Measures how often the 95% intervals of `impute="multiple"` cover the truth, beside R's mice.

    python benchmarks/imputation_coverage.py [--tables N] [--tables-in-r N]

Values are missing at random: the chance of a gap depends on the outcome and on a complete predictor, which
biases the complete cases. mice runs with its defaults on the first tables, and is skipped where R is absent.
"""

import argparse
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from r_peer import run_r
from scipy.special import expit, stdtrit
from timing import PeerMissingError

from statcmp.data.coding import Columns
from statcmp.models.folds import Problem
from statcmp.models.logistic import IRLSLogisticRegression
from statcmp.models.logistic.design import DesignMatrix
from statcmp.models.logistic.estimation import Estimation, rubins_rules
from statcmp.models.logistic.selection import Submodels
from statcmp.models.logistic.solution import solve
from statcmp.models.threads import single_thread

ROWS, IMPUTATIONS = 400, 20
MICE = """
pooled <- lapply(split(d[-1], d$table), function(one) {{
  fits <- with(mice(one, m = {m}, printFlag = FALSE), glm({formula}, family = binomial))
  summary(pool(fits), conf.int = TRUE)[-1, c("estimate", "2.5 %", "97.5 %")]
}})
write.csv(do.call(rbind, pooled), "{file}", row.names = FALSE); 0
"""


@dataclass(frozen=True)
class Scenario:
    """`truth` has the slopes of the columns that `terms` gives, in the model's order."""

    predictors: Callable[[np.random.Generator], pd.DataFrame]
    terms: Callable[[pd.DataFrame], list[Any]]
    truth: dict[str, float]
    formula: str  # in R
    interactions: list[str] = field(default_factory=list)

    def draw(self, rng: np.random.Generator) -> pd.DataFrame:
        X = self.predictors(rng)
        y = rng.random(ROWS) < expit(np.column_stack(self.terms(X)) @ list(self.truth.values()) - 1)
        # The first predictor stays complete, and drives the gaps of the others.
        driver = X.iloc[:, 0] - X.iloc[:, 0].mean()
        chance = expit(-1.4 + 0.5 * y + driver * y / driver.std())
        for name in X.columns[1:]:
            X[name] = X[name].mask(rng.random(ROWS) < chance)
        return X.assign(y=y * 1)


def mixed(rng: np.random.Generator) -> pd.DataFrame:
    age, marker, smoking, stage = rng.multivariate_normal(np.zeros(4), 0.6 * np.eye(4) + 0.4, ROWS).T
    stages = pd.cut(stage, [-np.inf, -0.3, 0.6, np.inf], labels=["a", "b", "c"])
    smoker = pd.Categorical(np.where(smoking > 0.4, "yes", "no"))
    return pd.DataFrame({"age": age, "marker": marker, "smoker": smoker, "stage": stages})


def skewed(rng: np.random.Generator) -> pd.DataFrame:
    return mixed(rng)[["age", "marker"]].assign(marker=lambda X: np.exp(0.6 * X["marker"]))


def binary(rng: np.random.Generator) -> pd.DataFrame:
    return mixed(rng)[["age", "smoker"]].assign(age=lambda X: (X["age"] > 0) * 1.0)


SCENARIOS = {
    "Numbers and categories": Scenario(
        mixed,
        lambda X: [X["age"], X["marker"], X["smoker"] == "yes", X["stage"] == "b", X["stage"] == "c"],
        {"age": 0.5, "marker": 0.5, "smoker": 0.7, "stage b": 0.4, "stage c": 0.8},
        "y ~ age + marker + smoker + stage",
    ),
    "A skewed number": Scenario(
        skewed, lambda X: [X["age"], X["marker"]], {"age": 0.5, "marker": 0.6}, "y ~ age + marker"
    ),
    "Yes or no alone": Scenario(
        binary, lambda X: [X["age"], X["smoker"] == "yes"], {"old": 0.5, "smoker": 0.7}, "y ~ age + smoker"
    ),
    "An interaction": Scenario(
        lambda rng: mixed(rng)[["age", "marker"]],
        lambda X: [X["age"], X["marker"], X["age"] * X["marker"]],
        {"age": 0.5, "marker": 0.5, "age × marker": 0.5},
        "y ~ age * marker",
        ["age*marker"],
    ),
}


def intervals(scenario: Scenario, table: pd.DataFrame, seed: int) -> np.ndarray:
    """Slopes by estimate and limits. A table without gaps gets Wald's intervals."""
    columns = Columns.from_frame(table.iloc[:, :-1])
    problem = Problem(
        columns.encode(table.iloc[:, :-1]), columns, table["y"].to_numpy(), 2, n_imputations=IMPUTATIONS
    )
    formula = IRLSLogisticRegression(interactions=scenario.interactions).formula(columns)
    fits = []
    for version in problem.imputations(seed, formula.partners):
        # statcmp's own solver: the same estimates as a report's, without statsmodels' overhead.
        submodels = Submodels(*DesignMatrix.learn(formula, version, np.ones(len(table))))
        solution = solve(submodels, range(len(formula.terms)))
        solution, covariance = solution.refine_with_covariance(submodels.likelihood.on(solution.columns))
        fits.append(Estimation(solution, submodels, (), covariance))
    pooled = rubins_rules(fits)
    size = len(pooled.estimate)
    df = [pooled.test(np.array([at]), len(table) - size).denominator_df for at in range(size)]
    reach = stdtrit(df, 0.975) * np.sqrt(pooled.covariance.diagonal())
    return (pooled.estimate[:, None] + np.outer(reach, [0, -1, 1]))[1:]


def by_mice(scenario: Scenario, tables: list[pd.DataFrame]) -> np.ndarray:
    stacked = pd.concat(tables, keys=range(len(tables)), names=["table"]).reset_index("table")
    with TemporaryDirectory() as folder:
        file = Path(folder, "pooled.csv")
        run_r(MICE.format(m=IMPUTATIONS, formula=scenario.formula, file=file.as_posix()), ["mice"], d=stacked)
        return pd.read_csv(file).to_numpy().reshape(len(tables), -1, 3)


def rows(name: str, scenario: Scenario, n_tables: int, n_in_r: int) -> pd.DataFrame:
    rng, truth = np.random.default_rng(0), np.array(list(scenario.truth.values()))
    tables = [scenario.draw(rng) for _ in range(n_tables)]
    own = np.array([intervals(scenario, table, seed) for seed, table in enumerate(tables)])
    model = IRLSLogisticRegression(interactions=scenario.interactions)
    complete = [model.fit(rest.iloc[:, :-1], rest["y"]).coef_[0] for rest in (t.dropna() for t in tables)]
    figures = {
        "Truth": truth,
        "Complete cases": np.mean(complete, axis=0),
        "Imputed": own[:, :, 0].mean(axis=0),
        "Coverage": ((own[:, :, 1] < truth) & (truth < own[:, :, 2])).mean(axis=0),
    }
    try:
        theirs, own = by_mice(scenario, tables[:n_in_r]), own[:n_in_r]
        figures["Less mice"] = (own - theirs)[:, :, 0].mean(axis=0)
        figures["Width over mice"] = np.ptp(own, axis=2).mean(axis=0) / np.ptp(theirs, axis=2).mean(axis=0)
    except PeerMissingError as reason:
        print(f"mice was skipped: {reason}.")
    return pd.DataFrame(figures, pd.MultiIndex.from_product([[name], list(scenario.truth)]))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--tables", type=int, default=1000)
    parser.add_argument("--tables-in-r", type=int, default=30)
    options = parser.parse_args()
    with single_thread():
        table = pd.concat(rows(*item, options.tables, options.tables_in_r) for item in SCENARIOS.items())
    print(table.round(3).to_string())
