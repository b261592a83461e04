"""How far `develop`'s validated performance lies from the truth, and how often its intervals hold it.

    python benchmarks/optimism.py [--tables N] [--seed N] [SCENARIO ...]

Each table has 300 rows and about 30% events. Four of its correlated normal predictors matter, one of them
with a bend, and the rest are noise. The truth is the final model's score on 10,000 new rows. The settings
are the defaults, but to save time there are 30 resamples, which adds a little noise. The forest gets one
cross-validation, which shows its bias but not its intervals.

Most of an estimate's error is the luck of its table, which the true risks' score on that table shares. That
score's own error, whose mean is zero, is subtracted, so that the bias is known well from few tables.
"""

import argparse
import time
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.ensemble import RandomForestClassifier

import statcmp
from statcmp.evaluation.development.optimism import apparent_performance, held_out_performance
from statcmp.models.threads import single_thread

ROWS, NEW_ROWS, CORRELATION = 300, 10_000, 0.2
MEASURES = ["auc", "brier", "calibration_slope", "calibration_intercept"]
SETTINGS: dict[str, Any] = {"target": "y", "n_jobs": 1, "progress": False}


@dataclass(frozen=True)
class Scenario:
    model: Any
    n_predictors: int
    signal: float = 1.0

    def draw(self, n_rows: int, rng: np.random.Generator) -> tuple[pd.DataFrame, np.ndarray]:
        """A table, and its rows' true risks."""
        shared, own = rng.normal(size=(n_rows, 1)), rng.normal(size=(n_rows, self.n_predictors))
        X = np.sqrt(CORRELATION) * shared + np.sqrt(1 - CORRELATION) * own
        risks = expit(-1 + self.signal * (X[:, :4] @ [0.7, 0.5, 0.3, 0.2] + 0.2 * (X[:, 0] ** 2 - 1)))
        return pd.DataFrame(X).add_prefix("x").assign(y=(rng.random(n_rows) < risks).astype(int)), risks


SCENARIOS = {
    "backward_10": Scenario(statcmp.Model("logistic", selection="backward"), 10),
    "forward_20": Scenario(statcmp.Model("logistic", selection="forward"), 20),
    "logistic_10": Scenario("logistic", 10),
    "logistic_noise": Scenario("logistic", 10, signal=0),
    "splines_10": Scenario("splines", 10),
    "forest_10": Scenario(RandomForestClassifier(50), 10),
}


def trial(scenario: Scenario, seed: int) -> dict[str, float]:
    rng = np.random.default_rng(seed)
    (table, risks), (new, new_risks) = scenario.draw(ROWS, rng), scenario.draw(NEW_ROWS, rng)
    found: dict[str, float] = {}
    if isinstance(scenario.model, RandomForestClassifier):
        # These are the steps by which `develop` validates a learner, without its effects and instability.
        result = statcmp.compare(
            table, models={"m": scenario.model}, test="corrected_t", repeats=1, **SETTINGS
        )
        model, validated = result.refit("m"), held_out_performance(result).assign(low=np.nan)
        apparent = apparent_performance(table["y"].to_numpy(), model.risk(table))["auc"]
    else:
        study = statcmp.develop(table, model=scenario.model, resamples=30, **SETTINGS)
        model, validated = study.model, study.performance.rename(columns={"validated": "estimate"})
        apparent = validated["apparent"]["auc"]
        found = {
            "bootstrap": apparent - study.optimism["auc"].mean(),
            "share": study.validation == "bootstrap",
        }
    truth = apparent_performance(new["y"].to_numpy(), np.asarray(model.risk(new)))
    own, population = (
        apparent_performance(t["y"].to_numpy(), r)["auc"] for t, r in ((table, risks), (new, new_risks))
    )
    is_known = validated["low"].notna() & truth.notna()  # a model without predictors has no slope
    is_covered = ((validated["low"] <= truth) & (truth <= validated["high"])).astype(float).where(is_known)
    return {
        "truth": truth["auc"],
        "expected": truth["auc"] + own - population,
        "apparent": apparent,
        "validated": validated["estimate"]["auc"],
        **found,
        **is_covered[MEASURES],
    }


def summary(trials: pd.DataFrame) -> list[str]:
    def bias(name: str) -> str:
        errors = trials[name] - trials["expected"]
        return f"{errors.mean():+.3f} ± {errors.sem():.3f}"

    bootstrap = [bias("bootstrap"), f"{trials['share'].mean():.0%}"] if "share" in trials else ["", ""]
    covered = [f"{trials[name].mean():.0%}" if trials[name].count() else "" for name in MEASURES]
    return [f"{trials['truth'].mean():.3f}", bias("apparent"), bias("validated"), *bootstrap, *covered]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("scenarios", nargs="*", default=list(SCENARIOS))
    parser.add_argument("--tables", type=int, default=100)
    parser.add_argument("--seed", type=int, default=1000, help="that of the first table")
    arguments = parser.parse_args()
    biases = ["Apparent", "Validated", "Bootstrap alone", "Bootstrap used"]
    columns = ["Scenario", "True AUC", *biases, *MEASURES, "CPU s"]
    print(f"| {' | '.join(columns)} |\n|{'---|' * len(columns)}")
    with single_thread():
        for name in arguments.scenarios:
            start, seeds = time.process_time(), range(arguments.seed, arguments.seed + arguments.tables)
            trials = pd.DataFrame([trial(SCENARIOS[name], seed) for seed in seeds])
            print(
                f"| {name} | {' | '.join(summary(trials))} | {time.process_time() - start:.0f} |", flush=True
            )
