"""A model in clinical use: its calibration, and its performance at thresholds and in subgroups."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress, pairwise

import numpy as np
import pandas as pd

from statcmp.data.dataset import Dataset
from statcmp.data.ranges import MIN_FOR_THREE_DIGITS, published_centiles, round_steps
from statcmp.data.reading.levels import as_categorical
from statcmp.errors import InputError
from statcmp.evaluation.designs.base import MIN_UNITS_FOR_VERDICT, Design, Evidence, RowEvidence, Scoring
from statcmp.evaluation.designs.cross_validation import CrossValidation
from statcmp.evaluation.designs.holdout import units_per_class
from statcmp.evaluation.designs.sites import MEANS_OVER_ROWS, MIN_SITES, Sites, overlap_factor
from statcmp.evaluation.engine.predictions import Predictions
from statcmp.evaluation.weighting import weights_within
from statcmp.stats.calibration import calibration
from statcmp.stats.pooling import random_effects
from statcmp.stats.results import Estimate
from statcmp.stats.risk_curves import calibration_curve, integrated_calibration_index

BOUNDS = ["estimate", "low", "high"]
SLOPE, INTERCEPT, RATIO = "calibration_slope", "calibration_intercept", "observed_over_expected"
ICI = "integrated_calibration_index"
MAX_CLASSES = 9
TOLERANCE = 0.9  # the least slope that Riley's criteria accept; it serves for the odds as a whole too
RATES = ("sensitivity", "specificity", "ppv", "npv")
ROUND_RISKS = (0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)
FIXED, CHOSEN = "fixed", "chosen"
MAX_SUBGROUPS = 20
MAX_CODES = 9  # a number with more distinct values is cut into thirds
MIN_SUBGROUP_ROWS = 10  # fewer would describe single patients
MIN_PERIODS = 12  # months, or else weeks or days, among which dates are cut
PRIVATE_ROLES = ("groups", "identifier", "row number", "free text")
CALIBRATION = {SLOPE: "Calibration slope", RATIO: "Observed/expected"}


def estimates_frame(estimates: Sequence[Estimate], index: pd.Index) -> pd.DataFrame:
    return pd.DataFrame([(e.estimate, e.low, e.high) for e in estimates], index, BOUNDS)


def intervals_of(evidence: Evidence, models: Sequence[str], metrics: Sequence[str]) -> pd.DataFrame:
    """Tabulate the estimate, low and high of each model's score in each metric."""
    index = pd.MultiIndex.from_product([models, metrics], names=["model", "metric"])
    return estimates_frame([evidence.estimate(model, metric) for model, metric in index], index)


@dataclass(frozen=True)
class Assessment:
    """The predictions of all a design's folds, ready to be scored again at other thresholds."""

    dataset: Dataset
    plan: Design
    predictions: Predictions
    scoring: Scoring

    @property
    def risks(self) -> dict[str, np.ndarray]:
        """The event's risk, by each model that gives one."""
        outputs = self.predictions.models.items() if self.dataset.is_binary else ()
        return {name: output.values[:, 1] for name, output in outputs if output.kind == "probabilities"}

    def evidence(self, metrics: Sequence[str]) -> RowEvidence:
        """Return evidence on the final models, for these metrics alone: a bootstrap computes all it gets."""
        chosen = {name: self.scoring.metrics[name] for name in metrics}
        scoring = replace(self.scoring, metrics=chosen, for_final_model=True)
        return self.plan.evidence(self.predictions, scoring)

    def with_cutoffs(self, cutoffs: Mapping[str, np.ndarray]) -> Assessment:
        """Classify the rows anew, at each model's cut-off for each fold. Models without risks stay."""
        stored, models = self.predictions, dict(self.predictions.models)
        for name, risks in self.risks.items():
            if name in cutoffs:
                models[name] = replace(
                    models[name], labels=(risks >= cutoffs[name][stored.folds]).astype(np.intp)
                )
        return replace(self, predictions=replace(stored, models=models))

    def at_threshold(self, threshold: float) -> Assessment:
        everywhere = np.full(len(self.plan.folds), threshold)
        classified = self.with_cutoffs(dict.fromkeys(self.risks, everywhere))
        return replace(classified, scoring=replace(self.scoring, threshold=threshold))


def calibration_table(
    plan: Design, stored: Predictions, dataset: Dataset, unfitted: Collection[str] = ()
) -> pd.DataFrame:
    """Tabulate the calibration slope, intercept and O/E, with intervals, and the ICI, by model and class.

    `stored` holds the main folds' predictions, for all rows or a subgroup. The class is the event, or each of
    the commonest classes against the rest. Only models with risks appear. The `unfitted` ones learnt
    nothing from these rows.
    """
    commonest = np.argsort(-np.bincount(stored.y), kind="stable")[:MAX_CLASSES]
    events = [1] if dataset.is_binary else sorted(commonest.tolist())
    is_scored = np.bincount(stored.rows, minlength=len(dataset.y)) > 0
    share = float(np.average(is_scored, weights=dataset.weights))
    clusters = stored.folds if isinstance(plan, Sites) else stored.units
    estimates: dict[tuple[str, str, str], Estimate] = {}
    for model, output in stored.models.items():
        for event in events if output.kind == "probabilities" else ():
            y, risk = stored.y == event, output.values[:, event]
            fit = calibration(y, risk, clusters=clusters, weights=stored.weights)
            ici = integrated_calibration_index(y, risk, clusters=stored.units, weights=stored.weights)
            slope = fit.slope
            if isinstance(plan, Sites):
                # Only the slope is pooled. A site without events has no intercept, yet must count towards it.
                slope = _pooled_slope(plan, stored, model, event) or Estimate(slope.estimate)
            elif isinstance(plan, CrossValidation) and model not in unfitted:
                slope = _with_shared_training(slope, share)
            measures = {SLOPE: slope, INTERCEPT: fit.intercept, RATIO: fit.observed_over_expected}
            measures[ICI] = Estimate(ici)
            estimates |= {(model, dataset.classes[event], name): value for name, value in measures.items()}
    index = pd.MultiIndex.from_tuples(list(estimates), names=["model", "class", "metric"])
    table = estimates_frame(list(estimates.values()), index)
    has_few_sites = isinstance(plan, Sites) and len(np.unique(stored.folds)) < MIN_SITES
    return table if plan.gives_verdicts and not has_few_sites else table.assign(low=np.nan, high=np.nan)


def held_out_curve(
    plan: Design, y: np.ndarray, risk: np.ndarray, units: np.ndarray | None, weights: np.ndarray | None = None
) -> pd.DataFrame:
    """Compute a held-out calibration curve. Cross-validation doubles its variance, as for the slope."""
    curve = calibration_curve(y, risk, clusters=units, weights=weights)
    if isinstance(plan, CrossValidation):
        for limit in ("low", "high"):
            curve[limit] = (curve["observed"] + np.sqrt(2) * (curve[limit] - curve["observed"])).clip(0, 1)
    return curve


def calibration_faults(table: pd.DataFrame) -> list[str]:
    """List the ways in which risks are shown to be wrong by enough to matter, from a row per metric."""
    slope, intercept = table.loc[SLOPE], table.loc[INTERCEPT]
    faults = {
        "only 0 or 1": np.isnan(intercept["estimate"]),
        "too extreme": slope["high"] < 1 and slope["estimate"] < TOLERANCE,
        "too moderate": slope["low"] > 1 and slope["estimate"] > 1 / TOLERANCE,
        "too high": intercept["high"] < 0 and intercept["estimate"] < np.log(TOLERANCE),
        "too low": intercept["low"] > 0 and intercept["estimate"] > -np.log(TOLERANCE),
    }
    return [fault for fault, is_shown in faults.items() if is_shown]


def _with_shared_training(slope: Estimate, share: float) -> Estimate:
    """Multiply a slope's variance by 1 + `share`, the share of the table's rows that it rests on.

    The slope sums over pairs of rows, one tested and one learnt from. In cross-validation two rows that are
    both among those scored meet twice, once in each role, which the robust variance counts as independent.
    """
    reach = np.sqrt(1 + share) * (slope.high - slope.estimate)
    return Estimate(slope.estimate, slope.estimate - reach, slope.estimate + reach)


def _pooled_slope(plan: Sites, stored: Predictions, model: str, event: int) -> Estimate | None:
    """Pool the sites' calibration slopes by random effects. Return None if too few sites give one."""
    slopes = [
        calibration(
            at.y == event, at.models[model].values[:, event], clusters=at.units, weights=at.weights
        ).slope
        for at in (stored.where(stored.folds == site) for site in np.unique(stored.folds))
    ]
    known = [slope for slope in slopes if np.isfinite(slope.standard_error)]
    if len(known) < MIN_SITES:
        return None
    pooled = random_effects(
        [slope.estimate for slope in known],
        [slope.standard_error**2 for slope in known],
        inflation=overlap_factor(len(known), may_guess=False) if plan.is_refitted else 1,
    )
    return Estimate(pooled.difference, pooled.low, pooled.high)


def usual_thresholds(prevalence: float) -> list[float]:
    """Choose five round risks about the prevalence, where a model can change the most decisions.

    >>> usual_thresholds(0.08)
    [0.02, 0.05, 0.1, 0.2, 0.3]
    """
    middle = np.abs(np.subtract(ROUND_RISKS, prevalence)).argmin().clip(2, len(ROUND_RISKS) - 3)
    return list(ROUND_RISKS[middle - 2 : middle + 3])


def threshold_table(
    assessment: Assessment, thresholds: Sequence[float], cutoffs: Mapping[str, np.ndarray]
) -> pd.DataFrame | None:
    """Tabulate classification rates and net benefit, with intervals, by model, rule and threshold.

    The rule is "fixed", or "chosen" for the `cutoffs` of each fold, whose median is then the threshold.
    Those say nothing of what a false alarm costs, so they have no net benefit.
    """
    tables = {}
    metrics = [*RATES, "net_benefit"]
    at_thresholds = {risk: assessment.at_threshold(risk).evidence(metrics) for risk in thresholds}
    for model in assessment.risks:
        for threshold, evidence in at_thresholds.items():
            tables[model, FIXED, threshold] = intervals_of(evidence, [model], metrics).loc[model]
        if model in cutoffs:
            median = float(np.median(cutoffs[model][: assessment.plan.n_main]))
            tables[model, CHOSEN, median] = _rates_at_cutoffs(assessment, model, cutoffs[model], median)
    return pd.concat(tables, names=["model", "rule", "threshold"]) if tables else None


def _rates_at_cutoffs(assessment: Assessment, model: str, cutoffs: np.ndarray, median: float) -> pd.DataFrame:
    """Tabulate the rates at each fold's cut-off, with intervals that cover their median's rates too.

    Choosing a cut-off in each fold pins the mean sensitivity, but not that of the threshold finally used.
    """
    stored = assessment.predictions  # a bootstrap would score all its models, so keep only this one
    alone = replace(assessment, predictions=replace(stored, models={model: stored.models[model]}))
    chosen, fixed = (
        intervals_of(classified.evidence(RATES), [model], RATES).loc[model]
        for classified in (alone.with_cutoffs({model: cutoffs}), alone.at_threshold(median))
    )
    return chosen.assign(
        low=np.fmin(chosen["low"], fixed["low"]), high=np.fmax(chosen["high"], fixed["high"])
    )


def added_value(assessment: Assessment, base: str | None, thresholds: Sequence[float]) -> pd.DataFrame | None:
    """Tabulate each model's gain over `base` in AUC, Brier score and net benefit, without adjustment."""
    models = [model for model in assessment.risks if model != base]
    if base is None or base not in assessment.risks or not models:
        return None
    overall = assessment.evidence(["auc", "brier"])
    measures = [("auc", np.nan, overall), ("brier", np.nan, overall)]
    measures += [
        ("net_benefit", risk, assessment.at_threshold(risk).evidence(["net_benefit"])) for risk in thresholds
    ]
    rows = []
    for model in models:
        for metric, threshold, evidence in measures:
            gain = evidence.difference(model, base, metric)
            rows.append((model, metric, threshold, gain.difference, gain.low, gain.high, gain.pvalue))
    return pd.DataFrame(rows, columns=["model", "metric", "threshold", "difference", "low", "high", "pvalue"])


def subgroup_table(assessment: Assessment, columns: Sequence[str], metric: str) -> pd.DataFrame | None:
    """Tabulate scores with intervals by subgroup, model and metric, beside the counts of rows and events.

    A subgroup is named by its level, and by its column too if there are several.
    """
    dataset, stored, tables = assessment.dataset, assessment.predictions, {}
    by_class = ["sensitivity", "specificity"] if dataset.is_binary else []
    metrics = list(dict.fromkeys([metric, "accuracy", *by_class]))
    for column in columns:
        for level, rows, own in _subgroups(assessment, column):
            keep = np.isin(stored.rows, rows)
            scores = intervals_of(
                (own or assessment).evidence(metrics).within(keep), list(stored.models), metrics
            )
            table = pd.concat([scores, *_subgroup_calibration(own or assessment, keep)])
            if own is None:
                table[BOUNDS] = np.nan
            if (is_few := units_per_class(dataset.y, dataset.clusters, rows) < MIN_UNITS_FOR_VERDICT).any():
                # A handful of one class gives no estimate that rests on it, and the rest no interval.
                allowed = [*MEANS_OVER_ROWS, *compress(by_class, ~is_few[::-1])]
                table = table.assign(low=np.nan, high=np.nan)
                table.loc[~table.index.isin(allowed, level="metric"), "estimate"] = np.nan
            events = dataset.y[rows].sum() if dataset.is_binary else np.nan
            name = level if len(columns) == 1 else f"{column}: {level}"
            tables[name] = table.assign(rows=len(rows), events=events, column=column, level=level)
    return pd.concat(tables, names=["subgroup"]) if tables else None


def _subgroups(assessment: Assessment, column: str) -> Iterator[tuple[str, np.ndarray, Assessment | None]]:
    """Yield each level, its scored rows, and the predictions as they are weighted for it.

    Those are None if too few of the level's patients were followed to the horizon.
    """
    dataset, stored = assessment.dataset, assessment.predictions
    if (censoring := dataset.weighting.censoring) is None or not censoring.is_censored.any():
        for level, rows in subgroups_of(dataset, column, np.unique(stored.rows)).items():
            yield level, rows, assessment
        return
    row_of, weights = np.cumsum(~censoring.is_censored) - 1, np.ones(len(dataset.y))
    for level, members in subgroups_of(dataset.cohort, column, np.arange(len(row_of))).items():
        known = row_of[members[~censoring.is_censored[members]]]
        if not _may_be_shown(dataset, rows := np.intersect1d(known, stored.rows)):
            continue
        if (own := weights_within(censoring, members)) is None:
            yield level, rows, None
        else:
            weights[known] = own / own.mean()
            yield level, rows, replace(assessment, predictions=replace(stored, weights=weights[stored.rows]))


def _subgroup_calibration(assessment: Assessment, keep: np.ndarray) -> list[pd.DataFrame]:
    keep = keep & (assessment.predictions.folds < assessment.plan.n_main)
    if not (keep.any() and assessment.risks):
        return []
    table = calibration_table(assessment.plan, assessment.predictions.where(keep), assessment.dataset)
    return [table.droplevel("class").drop([INTERCEPT, ICI], level="metric")]


def check_subgroups(dataset: Dataset, column: str) -> None:
    if dataset.roles.loc[column, "role"] in PRIVATE_ROLES:
        raise InputError(f"Column {column!r} identifies patients, so a report cannot list its values.")
    if not subgroups_of(dataset, column, np.arange(len(dataset.y))):
        raise InputError(f"No level of {column!r} has {MIN_SUBGROUP_ROWS} rows to report on.")


def subgroups_of(dataset: Dataset, column: str, rows: np.ndarray) -> dict[str, np.ndarray]:
    """Split `rows` by the levels of a column. Levels that are too small to be shown are pooled."""
    levels = _levels(dataset.table[column], dataset.patients).iloc[rows]
    subsets = {level: rows[levels == level] for level in levels.cat.categories}
    subsets["(missing)"] = rows[levels.isna()]
    small = [subsets.pop(level) for level in list(subsets) if not _may_be_shown(dataset, subsets[level])]
    if small and _may_be_shown(dataset, pooled := np.concatenate(small)):
        subsets["(smaller levels)"] = pooled
    return subsets


def _may_be_shown(dataset: Dataset, rows: np.ndarray) -> bool:
    patients = rows if dataset.groups is None or dataset.clusters is None else dataset.clusters[rows]
    return len(rows) >= MIN_SUBGROUP_ROWS and len(np.unique(patients)) > 1


def _levels(values: pd.Series, patients: np.ndarray | None) -> pd.Series:
    if values.nunique() <= (MAX_CODES if values.dtype.kind in "fiM" else MAX_SUBGROUPS):
        return as_categorical(values)
    if values.dtype.kind in "fiM":
        return _thirds(values, patients)
    raise InputError(
        f"Subgroup column {values.name!r} has {values.nunique():,} levels, and at most "
        f"{MAX_SUBGROUPS} can be reported. Merge its levels first."
    )


def _thirds(values: pd.Series, patients: np.ndarray | None) -> pd.Series:
    """Cut values into thirds at rounded cuts, which are no patient's values. Ties may leave two parts."""
    if is_date := values.dtype.kind == "M":
        values = _period_ends(values)
    cuts = values.quantile([1 / 3, 2 / 3], interpolation="lower")
    cuts = cuts.clip(upper=values[values < values.max()].max())
    if not is_date:
        numbers = values.to_numpy(float)
        rounded = _round_cuts(cuts.to_numpy(float), numbers[~np.isnan(numbers)])
        cuts = pd.Series(rounded or published_centiles(cuts.to_numpy(float), numbers, patients, down=True))
    cuts = cuts.drop_duplicates()
    ends = [f"{cut:%Y-%m-%d}" if is_date else f"{cut:.12g}" for cut in cuts]
    names = [
        f"up to {ends[0]}",
        *(f"over {low} to {high}" for low, high in pairwise(ends)),
        f"over {ends[-1]}",
    ]
    positions = np.where(values.isna(), -1, sum(values > cut for cut in cuts))
    return pd.Series(pd.Categorical.from_codes(positions, pd.Index(names)))


def _round_cuts(cuts: np.ndarray, numbers: np.ndarray) -> list[float]:
    """Return the roundest cuts that move under a twelfth of the values each; none if ties prevent that."""
    shares = (numbers <= cuts[:, None]).mean(axis=1)
    is_even = np.allclose(shares, [1 / 3, 2 / 3], atol=1 / 12)
    for fewest in (4, 10, 25) if is_even and len(numbers) >= MIN_FOR_THREE_DIGITS else ():
        low, high = np.quantile(numbers, [0.05, 0.95])
        steps = round_steps(low, high, fewest)[1:-1]
        gaps = np.abs(np.searchsorted(np.sort(numbers), steps, "right") / len(numbers) - shares[:, None])
        if len(steps) and (gaps.min(axis=1) < 1 / 12).all():
            return steps[gaps.argmin(axis=1)].tolist()
    return []


def _period_ends(dates: pd.Series) -> pd.Series:
    """Round each date up to the end of its month or, in a short study, of its week or day."""
    for period in "MWD":
        if (periods := dates.dt.tz_localize(None).dt.to_period(period)).nunique() >= MIN_PERIODS:
            break
    return periods.dt.end_time
