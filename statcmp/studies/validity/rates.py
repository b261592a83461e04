"""From each table's outcomes to error rates, with their Monte Carlo errors."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from statcmp.evaluation.calls import Call
from statcmp.stats.simultaneous import ALPHA
from statcmp.studies.validity.scenario import Scenario
from statcmp.studies.validity.trial import ALL_PAIRS, OWN_SCORE

MOST_FALSE_POSITIVES = 0.065
LEAST_COVERAGE = 0.935
LEAST_RELATIVE_POWER = 0.85


@dataclass(frozen=True)
class Validity:
    """The results of the simulation. A column that ends in `_error` is a Monte Carlo standard error.

    `rates` is indexed by scenario, metric and test. It holds the `tables` that allowed a verdict, the
    share `rejected` at the 5% level, the share of tables `with_interval`, the share of those that
    `covered` the `truth`, and what was `measured` on new rows, which is the truth unless the scenario
    is null. `called_equivalent` is the share of intervals that a margin as wide as the truth would wrongly
    hold. The test "own_score" stands for a learner's own score and interval, and "all_pairs" for the adjusted
    intervals: whether any rejected, whether all covered, and their `relative_width` against Bonferroni's.

    `relative_power`, by scenario and metric, is the split-half test's power over the corrected t's.
    """

    scenarios: Mapping[str, Scenario]
    tables_drawn: Mapping[str, int]
    seed: int
    rates: pd.DataFrame
    relative_power: pd.DataFrame
    call: Call = field(default_factory=Call)

    def of_tests(self, *, null: bool, rivals: bool = True) -> pd.DataFrame:
        """The rows of `rates` for tests of one difference, in the scenarios of this kind."""
        names = [name for name, s in self.scenarios.items() if (s.is_null, s.has_rivals) == (null, rivals)]
        keys = self.rates.index.to_frame()
        return self.rates[keys["scenario"].isin(names) & ~keys["test"].isin([OWN_SCORE, ALL_PAIRS])]

    def of_kind(self, test: str) -> pd.DataFrame:
        return self.rates[self.rates.index.get_level_values("test") == test].droplevel("test")

    def of_verdicts(self, *, null: bool) -> pd.DataFrame:
        """The rows for the tests that give a comparison's verdict by default, by scenario and metric."""
        beside_rivals = self.of_tests(null=null).query("test == 'split_half'")
        return pd.concat([beside_rivals, self.of_tests(null=null, rivals=False)]).droplevel("test")


def summarise(
    outcomes: pd.DataFrame, scenarios: Sequence[Scenario], tables_drawn: Mapping[str, int], seed: int
) -> Validity:
    by_name = {scenario.name: scenario for scenario in scenarios}
    keys = ["scenario", "metric", "test"]
    rates = [
        {"scenario": name, "metric": metric, "test": test}
        | _rates(rows, test=test, is_null=by_name[name].is_null)
        for (name, metric, test), rows in outcomes.groupby(keys, sort=False)
    ]
    power = [
        (name, metric, *_relative_power(rows))
        for (name, metric), rows in outcomes.groupby(keys[:2], sort=False)
        if by_name[name].has_rivals and not by_name[name].is_null
    ]
    relative_power = pd.DataFrame(power, columns=[*keys[:2], "ratio", "ratio_error"]).set_index(keys[:2])
    return Validity(by_name, tables_drawn, seed, pd.DataFrame(rates).set_index(keys), relative_power)


def _rates(rows: pd.DataFrame, *, test: str, is_null: bool) -> dict[str, float]:
    """A table's pairs depend on each other, so errors come from the spread between tables."""
    if is_null:
        truth = pd.Series(rows["on_new_rows"].mean() if test == OWN_SCORE else 0.0, rows.index)
    else:
        truth = rows.groupby("subject")["on_new_rows"].transform("mean")
    has_interval = rows["low"].notna() & rows["high"].notna()

    def by_table(holds: pd.Series, of_all_pairs: str = "mean") -> pd.Series:
        return holds.astype(float).groupby(rows["table"]).agg(of_all_pairs if test == ALL_PAIRS else "mean")

    rejected = by_table(rows["pvalue"] < ALPHA, "max")
    covered = by_table(truth.between(rows["low"], rows["high"]).where(has_interval), "min")
    equivalent = (rows["low"] > -truth.abs()) & (rows["high"] < truth.abs())
    first = rows.loc[rows["subject"] == rows["subject"].iloc[0], "on_new_rows"]
    return {
        "tables": len(rejected),
        "rejected": np.nan if test == OWN_SCORE else rejected.mean(),
        "rejected_error": np.nan if test == OWN_SCORE else rejected.sem(ddof=0),
        "with_interval": has_interval.mean(),
        "covered": covered.mean(),
        "covered_error": covered.sem(ddof=0),
        "called_equivalent": np.nan if is_null or test == OWN_SCORE else by_table(equivalent, "max").mean(),
        "relative_width": rows["relative_width"].mean(),
        "truth": truth.iloc[0],
        "measured": first.mean(),
        "measured_error": first.sem(),
    }


def _relative_power(rows: pd.DataFrame) -> tuple[float, float]:
    """The ratio, with a standard error that allows for both tests having seen the same tables."""
    rejected = rows.query("test != @OWN_SCORE").pivot(index="table", columns="test", values="pvalue") < ALPHA
    split_half, corrected = rejected["split_half"].astype(float), rejected["corrected_t"].astype(float)
    if not corrected.any():
        return np.nan, np.nan
    ratio = split_half.mean() / corrected.mean()
    return ratio, (split_half - ratio * corrected).sem() / corrected.mean()
