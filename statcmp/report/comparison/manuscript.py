"""The Methods of a comparison, which say exactly what ran."""

from collections.abc import Iterator
from itertools import chain

import numpy as np

from statcmp import __version__
from statcmp.evaluation.comparison.result import Comparison, Verdicts
from statcmp.evaluation.comparison.verdicts import NEARLY_AS_GOOD
from statcmp.evaluation.designs.base import Cite
from statcmp.report.clinical import classification_rule, clinical_methods
from statcmp.report.comparison.models import methods_sentences
from statcmp.report.comparison.sentences import adjustment_name, metric_name
from statcmp.report.data_section import describe_exclusions, describe_losses, weighting_methods
from statcmp.report.document import wording
from statcmp.report.document.blocks import Citations, Section
from statcmp.report.document.vocabulary import Vocabulary
from statcmp.stats import METRICS

METRIC_INPUTS = {"labels": "labels", "scores": "risks or scores", "probabilities": "risks"}
# Where a test departs from the works cited for it, and its design does not say so.
MODIFICATIONS = {
    "delong": "The test was modified from DeLong's original, a z test, to have Welch's degrees of freedom.",
    "bootstrap": "The difference over its bootstrap standard error was referred to the t distribution.",
}
MAX_T_MODIFIED = (
    "modified to simulate a separate variance estimate for each pair and never to exceed Bonferroni's rule"
)
INTERVAL_SCALES = (
    "Each model's own intervals were formed on the logit scale for a metric with two bounds, and on the "
    "log scale for one with only a lower bound."
)


def methods_section(result: Comparison) -> Section:
    citations = Citations()
    cite, plan = citations.cite, result.plan
    software = f"The analysis was done with statcmp {__version__}."
    return citations.methods_section(
        _describe_data(result, cite),
        methods_sentences(result, citations),
        chain(plan.describe_splits(cite), describe_exclusions(plan), _describe_metrics(result)),
        _describe_inference(result, cite),
        chain(clinical_methods(result), _describe_calibration(result, cite), [software]),
    )


def _describe_inference(result: Comparison, cite: Cite) -> Iterator[str]:
    if result.plan.too_few_units:
        yield "The rarest class was too small for tests or intervals."
    elif result.plan.gives_verdicts:
        yield from result.plan.describe_variances(cite, result.predictions)
        yield INTERVAL_SCALES
        yield from describe_tests(result, cite)
        yield from describe_recommendation(result)
        yield from _describe_mcnemar(result, cite)
    else:
        yield "No test has a known error rate for these splits, so none was made."


def _describe_data(result: Comparison, cite: Cite) -> Iterator[str]:
    dataset, is_saved = result.development or result.dataset, not result.fitted.descriptions
    words = Vocabulary(dataset)
    if dataset.is_binary:
        yield f"We analysed {words.sample_and_events}."
    else:
        yield f"We analysed {words.sample}; the outcome had {len(dataset.classes)} classes."
    yield from describe_losses(dataset)
    yield from weighting_methods(dataset, cite)
    if dataset.clusters is not None:
        kinds = [] if dataset.groups is None else [f"rows of the same {dataset.label(dataset.groups)}"]
        if dataset.n_copies:
            kinds.append(f"identical rows ({wording.counted(dataset.n_copies, 'copy', 'copies')})")
        yield (
            f"{wording.capitalized(wording.listed(kinds) or 'related rows')} were kept together in every "
            f"{'' if is_saved else 'split, '}interval and test, which left "
            f"{len(np.unique(dataset.clusters)):,} independent units."
        )


def _describe_metrics(result: Comparison) -> Iterator[str]:
    measure, detail = result.measure, ""
    if result.metric not in METRICS:
        direction = "higher" if measure.higher_is_better else "lower"
        detail = f", computed from the predicted {METRIC_INPUTS[measure.needs]}; {direction} is better"
    elif not result.dataset.is_binary and result.metric in ("auc", "average_precision", "f1"):
        detail = " (the mean over classes, each against the rest)"
    yield f"The primary metric was {metric_name(measure)}{detail}."
    if result.predictions.with_labels:
        yield f"Rows were classified {classification_rule(result)}."


def describe_tests(result: Verdicts, cite: Cite) -> Iterator[str]:
    n_pairs, criteria, test = len(result.differences), result.criteria, result.paired_test
    if not n_pairs:
        return
    if test.sources:
        yield f"Differences were tested by {test.title} {cite(*test.sources)}."
    if test.name in MODIFICATIONS:
        yield MODIFICATIONS[test.name]
    if "corrected_t" in result.other_tests and test.name != "corrected_t":
        yield (
            f"The corrected resampled t test {cite('nadeau', 'bouckaert')} and its Bayesian reading "
            f"{cite('corani')} are reported beside it."
        )
    yield "Tests were two-sided at the 5% level."
    if n_pairs > 1:
        family = "pairs" if criteria.reference is None else f"comparisons with {criteria.reference}"
        is_max_t = result.differences["adjustment"].iloc[0] == "max_t"
        source = f" {cite('hothorn')}, {MAX_T_MODIFIED}" if is_max_t else ""
        yield (
            f"P-values and intervals were adjusted for the {n_pairs} {family} by "
            f"{adjustment_name(result)}{source}."
        )
    if criteria.margin:
        yield (
            f"Models were called equivalent if their interval lay within ±{criteria.margin:g}, and a model "
            "non-inferior if it ruled out a shortfall of that size."
        )


def describe_recommendation(result: Verdicts) -> Iterator[str]:
    if result.recommended and len(result.differences):
        simpler = f"; a simpler model was preferred if its loss was within {NEARLY_AS_GOOD:.0%} of the lowest"
        yield (
            "The recommended model was chosen among the unbeaten ones that did better than chance, by "
            f"{metric_name(result.advice_metric)}{simpler if result.advice_metric.has_loss else ''}."
        )


def _describe_mcnemar(result: Comparison, cite: Cite) -> Iterator[str]:
    if "mcnemar" not in result.other_tests:
        return
    if not result.predictions.needs_robust_variance:
        test = f"McNemar's exact test {cite('mcnemar')} with Tango's interval {cite('tango')}"
        modified = ""
    else:
        test = (
            f"McNemar's test for clusters {cite('obuchowski')} with Tango's interval {cite('tango')}, "
            "modified by that test's design effect"
        )
        modified = ", modified to sum within clusters"
    if "cochran_q" in result.other_tests:
        test += f", and Cochran's Q {cite('cochran')}{modified}"
    yield f"For accuracy we report {test}."


def _describe_calibration(result: Comparison, cite: Cite) -> Iterator[str]:
    has_risks = any(output.kind == "probabilities" for output in result.predictions.models.values())
    if has_risks and not result.plan.too_few_units:
        is_repeated = result.predictions.times_tested > 1
        repeats = ", counting each row once however often it was predicted" if is_repeated else ""
        yield f"Calibration was assessed by its slope and intercept {cite('cox')}{repeats}."
        if result.dataset.is_binary:
            yield f"Clinical use was assessed by net benefit {cite('vickers')}."
