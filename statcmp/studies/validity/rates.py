"""From each table's outcomes to error rates, with their Monte Carlo errors."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from statcmp.studies.validity.scenarios import Scenario
from statcmp.studies.validity.trial import OWN_SCORE

ALPHA = 0.05
MOST_FALSE_POSITIVES = 0.065
LEAST_RELATIVE_POWER = 0.9


@dataclass(frozen=True)
class Validity:
    """The results of the simulation. A column that ends in `_error` is a Monte Carlo standard error.

    `rates` is indexed by scenario, metric and test. It holds the `tables` that allowed a verdict, the
    share `rejected` at the 5% level, the share of tables `with_interval`, the share of those that
    `covered` the `truth`, and what was `measured` on new rows, which is the truth unless the scenario
    is null. The test "own_score" stands for the first learner's own score and interval.

    `relative_power`, by scenario and metric, is the split-half test's power over the corrected t's.
    """

    scenarios: Mapping[str, Scenario]
    tables_drawn: Mapping[str, int]
    seed: int
    rates: pd.DataFrame
    relative_power: pd.DataFrame

    def of_tests(self, *, null: bool) -> pd.DataFrame:
        """The rows of `rates` for the tests of a difference, in the null scenarios or in the others."""
        is_null = self.rates.index.get_level_values("scenario").map(lambda name: self.scenarios[name].is_null)
        return self.rates[(is_null == null) & (self.rates.index.get_level_values("test") != OWN_SCORE)]


def summarise(
    outcomes: pd.DataFrame, scenarios: Sequence[Scenario], tables_drawn: Mapping[str, int], seed: int
) -> Validity:
    by_name = {scenario.name: scenario for scenario in scenarios}
    keys = ["scenario", "metric", "test"]
    rates = [
        {"scenario": name, "metric": metric, "test": test}
        | _rates(rows, is_zero=by_name[name].is_null and test != OWN_SCORE)
        for (name, metric, test), rows in outcomes.groupby(keys, sort=False)
    ]
    power = [
        (name, metric, *_relative_power(rows))
        for (name, metric), rows in outcomes.groupby(keys[:2], sort=False)
        if not by_name[name].is_null
    ]
    relative_power = pd.DataFrame(power, columns=[*keys[:2], "ratio", "ratio_error"]).set_index(keys[:2])
    return Validity(by_name, tables_drawn, seed, pd.DataFrame(rates).set_index(keys), relative_power)


def _rates(rows: pd.DataFrame, *, is_zero: bool) -> dict[str, float]:
    truth = 0.0 if is_zero else rows["on_new_rows"].mean()
    intervals = rows.dropna(subset=["low", "high"])
    covered = (intervals["low"] <= truth) & (truth <= intervals["high"])
    rejected = (rows["pvalue"] < ALPHA).mean() if rows["pvalue"].notna().any() else np.nan
    return {
        "tables": len(rows),
        "rejected": rejected,
        "rejected_error": _share_error(rejected, len(rows)),
        "with_interval": len(intervals) / len(rows),
        "covered": covered.mean(),
        "covered_error": _share_error(covered.mean(), len(covered)),
        "truth": truth,
        "measured": rows["on_new_rows"].mean(),
        "measured_error": rows["on_new_rows"].sem(),
    }


def _share_error(share: float, count: int) -> float:
    return float(np.sqrt(share * (1 - share) / max(count, 1)))


def _relative_power(rows: pd.DataFrame) -> tuple[float, float]:
    """The ratio, with a standard error that allows for both tests having seen the same tables."""
    rejected = rows.pivot(index="table", columns="test", values="pvalue") < ALPHA
    split_half, corrected = rejected["split_half"].astype(float), rejected["corrected_t"].astype(float)
    if not corrected.any():
        return np.nan, np.nan
    ratio = split_half.mean() / corrected.mean()
    return ratio, (split_half - ratio * corrected).sem() / corrected.mean()
