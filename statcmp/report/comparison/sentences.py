"""The answer in plain words: which model to use, how good it is, and how sure that is."""

import math
from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd

from statcmp.evaluation.clinical import calibration_faults
from statcmp.evaluation.comparison.result import Comparison, Verdicts
from statcmp.evaluation.comparison.verdicts import finding_few_events, never_differ
from statcmp.report.document import wording
from statcmp.stats import METRICS, Metric
from statcmp.stats.decisions import ALPHA

ADJUSTMENTS = {"max_t": "the max-t method", "bonferroni": "Bonferroni's rule"}
FAMILIES = {
    "logistic": "logistic regression",
    "lasso": "lasso regression",
    "ridge": "ridge regression",
    "splines": "spline regression",
    "naive_bayes": "naive Bayes",
    "tree": "the decision tree",
    "mlp": "the multilayer perceptron",
    "dense": "the dense neural net",
    "vb": "the variable-bias net",
    "vw": "the variable-weight net",
    "random_forest": "the random forest",
    "boosting": "gradient boosting",
}
MEANINGS = {
    "auc": "AUC is how often a case with the event ranks above one without: 0.5 is chance, and 1 perfect.",
    "log_loss": "Log loss is the error of the predicted risks: lower is better.",
}
MAX_NAMED = 4  # models in a sentence
MAX_GROWTH = 100  # a study that must grow by a larger factor is not given a size


def model_name(result: Verdicts, model: str) -> str:
    """Name a built-in model in words, as inside a sentence. A name that the user chose stays as it is."""
    return FAMILIES.get(model, model) if result.fitted.kinds.get(model) == model else model


def model_names(result: Verdicts, models: Iterable[str], last: str = "and") -> str:
    return wording.listed((model_name(result, model) for model in models), last=last)


def model_label(result: Verdicts, model: str) -> str:
    """Name a model in words, followed by the short name that the rest of the report uses."""
    words = model_name(result, model)
    return model if words == model else f"{wording.capitalized(words.removeprefix('the '))} ({model})"


def metric_name(metric: str | Metric) -> str:
    """Name a metric as it is written inside a sentence."""
    known = metric if isinstance(metric, Metric) else METRICS.get(metric)
    return known.in_a_sentence if known else str(metric)


def loss_name(metric: Metric) -> str:
    """Name a metric's loss, which is a score's distance from the best possible one."""
    least, most = metric.range
    if metric.higher_is_better:
        return f"error ({most:g} − {metric_name(metric)})"
    return f"{metric_name(metric)} above {least:g}" if least else metric_name(metric)


def adjustment_name(result: Verdicts) -> str:
    return ADJUSTMENTS[result.differences["adjustment"].iloc[0]]


def digits_for(result: Verdicts) -> int:
    """Return the decimals for differences: three, or as many as show the width of the intervals."""
    widths = (result.differences["high"] - result.differences["low"]).dropna()
    typical = widths.median() if len(widths) else 1
    return 3 if typical >= 0.02 else 4 if typical >= 0.002 else 5


def headline(result: Verdicts) -> str:
    """State the recommended model, the verdict behind it, and by how much another could be better."""
    claims = (
        _describe_only_model(result)
        if len(result.scores) == 1
        else [*_describe_choice(result), describe_verdict(result)]
    )
    return " ".join([*_warn_of_misleading_metric(result), *claims])


def describe_verdict(result: Verdicts) -> str:
    """State what the paired tests showed."""
    if not result.has_verdicts:
        return f"No verdict on {metric_name(result.measure)} can be given from these data."
    return " ".join(
        [
            _describe_winners(result),
            *_describe_equivalence(result),
            *_describe_non_inferiority(result),
            *_describe_largest_shortfall(result),
        ]
    )


def explain_advice(result: Verdicts) -> Iterator[str]:
    """Say why the recommended model was chosen, and what speaks against the others."""
    if len(result.scores) == 1:
        return
    yield from _explain_choice(result)
    yield from _warn_of_other_models(result)
    if result.has_verdicts and not result.compares_all_pairs:
        reference = model_name(result, str(result.criteria.reference))
        yield f"The models were compared with {reference} only, not with each other."


def describe_details(result: Verdicts) -> list[str]:
    """Give the figures behind a single verdict, and what it would take to settle an open one."""
    return [*_describe_only_difference(result), *_describe_power(result)] if len(result.scores) > 1 else []


def risk_faults(result: Verdicts) -> dict[str, list[str]]:
    """List the ways in which each model was shown to be miscalibrated, if its predictions are at hand."""
    if not (isinstance(result, Comparison) and result.dataset.is_binary and result.plan.gives_verdicts):
        return {}
    by_model = result.calibration.droplevel("class").groupby("model", sort=False)
    return {str(model): calibration_faults(table.droplevel("model")) for model, table in by_model}


def describe_faults(faults: list[str]) -> str:
    return f"Its risks were miscalibrated: they were {wording.listed(faults)}."


def pair_in_question(result: Verdicts) -> pd.Series:
    """Return the row of `differences` for the default model and its closest rival."""
    table = result.differences.set_index(["model_a", "model_b"], drop=False)
    choice = default_model(result)
    pairs = [pair for rival in result.ranking.index for pair in ((rival, choice), (choice, rival))]
    return table.loc[next(pair for pair in pairs if pair in table.index)]


def default_model(result: Verdicts) -> str:
    """Return the model that would be used unless another proved better."""
    return result.criteria.reference or result.recommended or result.ranking.index[0]


def main_pairs(result: Verdicts, max_pairs: int) -> pd.DataFrame:
    """Return the rows of `differences`, or if they are too many, the first that hold the default model."""
    pairs = result.differences
    if len(pairs) <= max_pairs:
        return pairs
    return pairs[(pairs[["model_a", "model_b"]] == default_model(result)).any(axis=1)].head(max_pairs)


def _warn_of_misleading_metric(result: Verdicts) -> Iterator[str]:
    if models := result.flattered:
        yield (
            f"Almost no events were found by {model_names(result, models)}, so {metric_name(result.measure)} "
            "misleads."
        )


def _describe_only_model(result: Verdicts) -> Iterator[str]:
    model = result.scores.index[0]
    name = model_name(result, model)
    if np.isnan(result.scores.loc[model, result.metric]):
        yield f"On {result.plan.phrase}, {metric_name(result.measure)} cannot be had for {name}."
        return
    scores = wording.listed(_describe_score(result, model, metric) for metric in _headline_metrics(result))
    yield f"On {result.plan.phrase}, {name} had {scores}."
    if result.plan.gives_verdicts and result.at_chance:
        yield "It was not shown to do better than chance."
    elif faults := risk_faults(result).get(model):
        yield describe_faults(faults)


def _describe_score(result: Verdicts, model: str, metric: str) -> str:
    estimate, low, high = result.intervals.loc[model, metric]
    score = wording.with_interval(estimate, low, high, label="95% CI ")
    return f"{metric_name(result.criteria.metrics[metric])} {score}"


def _headline_metrics(result: Verdicts) -> list[str]:
    has_accuracy = "accuracy" in result.scores and result.scores["accuracy"].notna().all()
    if result.metric == "accuracy" or not has_accuracy or finding_few_events(result.scores):
        return [result.metric]
    return [result.metric, "accuracy"]


def _describe_choice(result: Verdicts) -> Iterator[str]:
    if (model := result.recommended) is not None:
        score = _describe_score(result, model, result.metric)
        yield f"The model to use is {model_name(result, model)}, with {score}."
        if faults := risk_faults(result).get(model):
            yield describe_faults(faults)
    elif result.has_verdicts and result.best and {*result.best} <= {*result.at_chance}:
        which = "model" if len(result.at_chance) == len(result.scores) else "unbeaten model"
        yield f"No {which} was shown to do better than chance, so none is recommended."


def _explain_choice(result: Verdicts) -> Iterator[str]:
    candidates, metric = result.candidates, result.advice_metric
    if len(candidates) < 2:
        return
    scores = result.scores.loc[candidates, metric.name]
    leader = scores.idxmax() if metric.higher_is_better else scores.idxmin()
    best = f"the {'highest' if metric.higher_is_better else 'lowest'} {metric_name(metric)}"
    if scores[leader] != scores[result.recommended]:
        reason = f"is simpler than {model_name(result, str(leader))}, which had {best}, and nearly as good"
    else:
        reason = f"{'shared' if (scores == scores[leader]).sum() > 1 else 'had'} {best}"
    yield (
        f"Among the unbeaten models, {model_name(result, str(result.recommended))} {reason}. That makes it "
        "the best bet, not a proven winner."
    )


def _warn_of_other_models(result: Verdicts) -> Iterator[str]:
    if result.recommended is None:
        return
    if result.at_chance:
        yield f"Not shown to do better than chance: {model_names(result, result.at_chance)}."
    faulty = [model for model, faults in risk_faults(result).items() if faults]
    if others := [model for model in faulty if model not in (result.recommended, *result.at_chance)]:
        yield f"The risks given by {model_names(result, others)} cannot be believed as they stand."


def _describe_winners(result: Verdicts) -> str:
    ranking, best, metric = result.ranking, result.best, metric_name(result.measure)
    beaten = list(ranking.index[ranking["beaten_by"].map(len) > 0])
    if not beaten:
        return _describe_no_winner(result)
    if not result.compares_all_pairs:
        return _compare_with_reference(result)
    if not best:
        return f"In {metric}, each model was beaten by another."
    rest = f"{len(beaten)} other models" if len(beaten) > MAX_NAMED else model_names(result, beaten)
    if len(best) <= MAX_NAMED and all({*best} <= {*ranking["beaten_by"][loser]} for loser in beaten):
        return f"In {metric}, {_names_with_verb(result, best)} better than {rest}."
    losers = f"{len(beaten)} models were" if len(beaten) > MAX_NAMED else _names_with_verb(result, beaten)
    standing = model_names(result, best, "or") if len(best) <= 2 else f"any of the other {len(best)}"
    return f"In {metric}, {losers} beaten, and no model was shown to beat {standing}."


def _describe_no_winner(result: Verdicts) -> str:
    if not result.compares_all_pairs:
        reference = model_name(result, str(result.criteria.reference))
        claim = f"No model was shown to be better or worse than {reference}"
    elif len(result.scores) == 2:
        claim = f"Neither {model_names(result, result.scores.index, 'nor')} was shown to be better"
    else:
        claim = "No model was shown to be better than another"
    # A pair within the margin is equivalent, however small its p-value.
    enough = " by enough to matter" if (result.differences["pvalue_adjusted"] < ALPHA).any() else ""
    return f"{claim} in {metric_name(result.measure)}{enough}."


def _compare_with_reference(result: Verdicts) -> str:
    ranking, reference = result.ranking, str(result.criteria.reference)
    sides = {
        "better": list(ranking["beaten_by"][reference]),
        "worse": [model for model, winners in ranking["beaten_by"].items() if reference in winners],
    }
    name = model_name(result, reference)
    claims = [
        f"{_names_with_verb(result, models)} {side} than {name}" for side, models in sides.items() if models
    ]
    return f"In {metric_name(result.measure)}, {', and '.join(claims)}."


def _names_with_verb(result: Verdicts, models: list) -> str:
    return f"{model_names(result, models)} {'was' if len(models) == 1 else 'were'}"


def _describe_equivalence(result: Verdicts) -> Iterator[str]:
    table = result.differences
    if (equivalent := table["verdict"] == "equivalent").any():
        yield f"Equivalent within ±{result.criteria.margin:g}: {_list_pairs(result, equivalent)}."
    if (same := never_differ(table) & table["model_a"].isin(result.best)).any():
        yield f"Identical in {metric_name(result.measure)} throughout: {_list_pairs(result, same)}."


def _list_pairs(result: Verdicts, chosen: pd.Series) -> str:
    if chosen.sum() > 2:
        return f"{chosen.sum()} of {len(chosen)} pairs"
    pairs = result.differences.loc[chosen, ["model_a", "model_b"]].to_numpy()
    return "; ".join(model_names(result, pair) for pair in pairs)


def _describe_non_inferiority(result: Verdicts) -> Iterator[str]:
    if (margin := result.criteria.margin) is None:
        return
    if (reference := result.criteria.reference) is None:
        models = result.ranking.index[result.ranking["most_behind"] < margin]
        rival = "each other" if len(models) == len(result.scores) else "the rest"
    else:
        models = pd.Index(result.differences.loc[result.differences["non_inferior"], "model_a"])
        rival = model_name(result, reference)
    subject = _names_with_verb(result, list(models)) if len(models) else "no model was shown to be"
    yield f"Within a margin of {margin:g}, {subject} non-inferior to {rival}."


def _describe_largest_shortfall(result: Verdicts) -> Iterator[str]:
    choice, ranking = default_model(result), result.ranking
    if ranking["unbeaten"][choice] and 0 < (bound := ranking["most_behind"][choice]) < np.ptp(
        result.measure.range
    ):
        step = 10 ** (math.floor(math.log10(bound)) - 1)
        at_most = wording.significant(math.ceil(bound / step) * step, 2)  # a bound may only round up
        subject = "No model with a score" if ranking["estimate"].hasnans else "No model"
        yield (
            f"{subject} beats {model_name(result, choice)} by more than {at_most} in "
            f"{metric_name(result.measure)}, with 95% confidence."
        )
        if result.measure.has_loss and bound > result.measure.loss(ranking["estimate"][choice]):
            yield "So large a gap is possible only if the estimate flatters that model."


def _describe_only_difference(result: Verdicts) -> Iterator[str]:
    if len(result.differences) == 1 and not np.isnan((pair := result.differences.iloc[0])["low"]):
        digits = digits_for(result)
        yield (
            f"The difference in {metric_name(result.measure)}, {pair['model_a']} − {pair['model_b']}, was "
            f"{wording.signed(pair['difference'], digits)} (95% CI "
            f"{wording.interval(pair['low'], pair['high'], digits)}, {wording.p_equals(pair['pvalue'])})."
        )
        if not np.isnan(pair["ratio_low"]):
            ratio = wording.with_interval(pair["ratio"], pair["ratio_low"], pair["ratio_high"], 2)
            yield f"The first had {ratio} times the second's {loss_name(result.measure)}."


def _describe_power(result: Verdicts) -> Iterator[str]:
    """For an inconclusive pair, give the detectable difference and the sample size that would settle it."""
    pair, margin = pair_in_question(result), result.criteria.margin
    if pair["verdict"] != "inconclusive" or np.isnan(pair["detectable"]):
        return
    first, second = (model_name(result, model) for model in pair[["model_a", "model_b"]])
    yield (
        f"The data cannot tell {first} from {second}, which does not make them equal: with 80% power, they "
        f"could have shown a difference of about {wording.significant(pair['detectable'], 2)}."
    )
    if np.isnan(needed := pair["size_needed"]):
        return
    unit, size = result.plan.unit, result.plan.size
    gap = f"{margin:g}" if margin else f"the size seen, {wording.significant(abs(pair['difference']), 2)},"
    if needed > MAX_GROWTH * size:
        amount = f"over {MAX_GROWTH} times as many {unit}"
    else:
        rounded = round(needed, 1 - math.floor(math.log10(needed)))
        amount = f"roughly {wording.count(rounded)} {unit}, against {wording.count(size)} here"
    yield f"To settle a difference of {gap} would take {amount}."
