"""What was fitted, and a methods paragraph that says exactly what ran."""

from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd

from statcmp.evaluation.caveats import tally
from statcmp.evaluation.comparison import Comparison
from statcmp.evaluation.evidence import RESAMPLES
from statcmp.findings import Severity
from statcmp.report import wording
from statcmp.report.blocks import Paragraph, Section, Table
from statcmp.report.citations import Citations
from statcmp.report.comparison.names import TEST_NAMES, design_name, metric_name
from statcmp.report.data_section import findings_block

Cite = Callable[..., str]
TEST_SOURCES = {
    "corrected_t": ("nadeau", "bouckaert"),
    "5x2cv_t": ("dietterich",),
    "5x2cv_f": ("alpaydin",),
    "mcnemar": ("mcnemar",),
    "delong": ("delong",),
    "bootstrap": ("efron",),
}


def models_section(result: Comparison) -> Section:
    if not result.descriptions:
        return Section("Models", [])
    rows = {
        name: " ".join([f"{wording.capitalized(text)}.", *_choices(result, name)])
        for name, text in result.descriptions.items()
    }
    frame = pd.Series(rows, name="What was fitted").rename_axis("Model").to_frame()
    audited = {*result.dataset.findings, *(result.development.findings if result.development else ())}
    notes = findings_block([finding for finding in result.findings if finding not in audited], Severity.NOTE)
    return Section("Models", [Table("models", "The models.", frame), *notes])


def _choices(result: Comparison, model: str) -> Iterator[str]:
    """What the model chose for itself in the folds on all rows."""
    fits = result.details[model][: result.plan.n_main]
    if sizes := [fit["hidden_units"] for fit in fits if "hidden_units" in fit]:
        spread = f" (median; range {min(sizes)} to {max(sizes)})" if len(set(sizes)) > 1 else ""
        yield f"Hidden units: {np.median(sizes):g}{spread}."
    if any("selected" in fit for fit in fits):
        shares = (
            (term, sum(term in fit["selected"] for fit in fits) / len(fits))
            for term in tally(fits, "selected")[1]
        )
        yield f"Selected, with the share of folds: {wording.listed(f'{t} ({s:.0%})' for t, s in shares) or 'nothing'}."


def methods_section(result: Comparison) -> Section:
    citations = Citations()
    paragraphs = [
        Paragraph(" ".join(sentence for part in parts for sentence in part(result, citations.cite)))
        for parts in ((_data, _models), (_splits, _metrics, _tests, _intervals, _risks, _software))
    ]
    return Section("Methods", [*paragraphs, *citations.blocks()])


def _software(result: Comparison, cite: Cite) -> Iterator[str]:
    yield "The analysis was done with statcmp."


def _data(result: Comparison, cite: Cite) -> Iterator[str]:
    dataset = result.development or result.dataset
    if dataset.is_binary:
        outcome = f"{wording.count_and_share(dataset.y.sum(), len(dataset.y))} had the event, “{dataset.classes[1]}”"
    else:
        outcome = f"the outcome had {len(dataset.classes)} classes"
    yield (
        f"We analysed {len(dataset.y):,} rows, of which {outcome}."
        if dataset.is_binary
        else f"We analysed {len(dataset.y):,} rows; {outcome}."
    )
    if (n_dropped := dataset.flow[0][1] - len(dataset.y)) > 0:
        yield f"Another {n_dropped:,} lacked the outcome{' or a prediction' * (result.plan.test == 'saved')} and were left out."
    if dataset.clusters is not None:
        kinds = [f"rows of the same {dataset.groups}"] * (dataset.groups is not None)
        kinds += [f"identical rows ({dataset.n_copies:,} were copies)"] * (dataset.n_copies > 0)
        where = "interval and test" if result.plan.test == "saved" else "split, interval and test"
        yield (
            f"{wording.capitalized(wording.listed(kinds) or 'related rows')} formed "
            f"{len(np.unique(dataset.clusters)):,} clusters, which were kept whole in every {where}."
        )


def _models(result: Comparison, cite: Cite) -> Iterator[str]:
    if not result.descriptions:
        yield f"The predictions of {wording.listed(result.scores.index, 20)} had been made elsewhere, and were taken to be for rows that the models had not seen."
        return
    X = (result.development or result.dataset).X
    n_models, n_predictors = len(result.descriptions), X.shape[1]
    yield f"We fitted {wording.counted(n_models, 'model')} to {wording.counted(n_predictors, 'predictor')}."
    yield from (f"“{name}” was {text}." for name, text in result.descriptions.items())
    steps = ["scaling numbers"] * bool(X.select_dtypes("number").shape[1])
    steps += ["coding categories as indicators"] * bool(X.select_dtypes("category").shape[1])
    if X.isna().any(axis=None) or result.dataset.X.isna().any(axis=None):
        steps.append("filling missing values (with the mean or the commonest level)")
    yield f"{wording.capitalized(wording.listed([*steps, 'every choice that a model makes']))} used the training rows alone."
    if separated := [name for name, fits in result.details.items() if tally(fits, "separated")[0]]:
        method = (
            f"Firth's penalised likelihood {cite('firth')}" if result.dataset.is_binary else "a ridge penalty"
        )
        yield f"Where the classes were separated, {wording.listed(separated)} used {method}."


def _splits(result: Comparison, cite: Cite) -> Iterator[str]:
    plan = result.plan
    if plan.is_cross_validation:
        yield f"All models were assessed on the same {design_name(result)}, stratified by outcome, and scores were averaged over folds."
    elif plan.test == "holdout":
        yield f"All models were fitted once, to the same {len(plan.folds[0].train):,} rows, and assessed on {design_name(result)}, drawn at random within each class."
    elif plan.test == "external":
        yield f"All models were fitted once, to all these rows, and assessed on {design_name(result)}."


def _metrics(result: Comparison, cite: Cite) -> Iterator[str]:
    macro = (
        ""
        if result.dataset.is_binary or result.metric != "auc"
        else " (the mean over classes, each against the rest)"
    )
    yield f"The primary metric was {metric_name(result.metric)}{macro}."
    if all(output.kind == "labels" for output in result.predictions.models.values()):
        return
    if not result.dataset.is_binary:
        yield "Each row was assigned its most probable class."
    elif result.criteria.threshold == 0.5:
        yield "Rows were classified by each model's own rule, for predicted risks a threshold of 0.5, not tuned."
    else:
        yield f"Predicted risks were classified at a threshold of {result.criteria.threshold:g}, set beforehand."


def _tests(result: Comparison, cite: Cite) -> Iterator[str]:
    plan, n_pairs, criteria = result.plan, len(result.differences), result.criteria
    if plan.too_few_units:
        yield "The rarest class was too small for tests or intervals."
        return
    if result.test == "split_half":
        yield (
            f"Variances came from {plan.n_halvings} random halvings of the data, with {plan.n_half_folds}-fold "
            f"cross-validation inside each half, and were referred to t on {plan.n_halvings} degrees of freedom. "
            f"This split-half test follows Nadeau and Bengio's conservative Z {cite('nadeau')}, with the variance "
            "halved to suit the full sample; that step is statcmp's own and rests on simulation, not proof."
        )
    if not n_pairs:
        return
    if result.test == "split_half":
        yield f"The corrected resampled t test {cite('nadeau', 'bouckaert')} and its Bayesian reading {cite('corani')} are reported beside it."
    else:
        clustered = {"delong": "obuchowski_auc", "mcnemar": "obuchowski"}.get(result.test)
        extra = [clustered] if clustered and result.dataset.clusters is not None else []
        yield f"Differences were tested by {TEST_NAMES[result.test]} {cite(*TEST_SOURCES[result.test], *extra)}."
    if "mcnemar" in result.other_tests:
        variant = (
            f"exact test {cite('mcnemar')}"
            if result.dataset.clusters is None
            else f"test for clusters {cite('obuchowski')}"
        )
        overall = (
            f", and overall by Cochran's Q {cite('cochran')}" if "cochran_q" in result.other_tests else ""
        )
        yield f"For accuracy we report McNemar's {variant} with Tango's interval {cite('tango')}{overall}."
    family = (
        f"{n_pairs} pairs"
        if criteria.reference is None
        else f"{n_pairs} comparisons with {criteria.reference}"
    )
    holm = (
        f", with p-values and intervals adjusted for the {family} by Holm's method {cite('holm')}"
        if n_pairs > 1
        else ""
    )
    yield f"Tests were two-sided at the 5% level{holm}."
    if criteria.margin:
        yield f"Models were called equivalent if their interval lay within ±{criteria.margin:g}."


def _intervals(result: Comparison, cite: Cite) -> Iterator[str]:
    if result.plan.too_few_units:
        return
    if not result.plan.is_cross_validation:
        delong = result.dataset.is_binary and result.scores["auc"].notna().any()
        first = f"DeLong's {cite('delong')} for the AUC and otherwise " if delong else ""
        yield f"Each model's intervals are {first}percentiles of {RESAMPLES:,} bootstrap resamples {cite('efron')}."
    elif result.test != "split_half":
        yield f"Each model's intervals use the corrected resampled variance {cite('nadeau')}."
    if result.criteria.subgroup is not None:
        yield f"The same predictions were also scored within the levels of {result.dataset.label(result.criteria.subgroup)}."


def _risks(result: Comparison, cite: Cite) -> Iterator[str]:
    if result.plan.too_few_units or all(
        o.kind != "probabilities" for o in result.predictions.models.values()
    ):
        return
    repeats = ", counting each row once however often it was predicted" if result.plan.n_repeats > 1 else ""
    use = f", and clinical use by net benefit {cite('vickers')}" if result.dataset.is_binary else ""
    yield f"Calibration was assessed by its slope and intercept {cite('cox')}{repeats}{use}."
