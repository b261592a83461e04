"""The methods paragraphs, which say exactly what ran."""

from collections.abc import Iterator

import numpy as np

from statcmp import __version__
from statcmp.evaluation.comparison.result import Comparison, Verdicts
from statcmp.evaluation.comparison.verdicts import NEARLY_AS_GOOD
from statcmp.evaluation.designs.base import Cite
from statcmp.findings import Severity
from statcmp.report.clinical import classification_rule, clinical_methods
from statcmp.report.comparison.models import methods_sentences
from statcmp.report.comparison.sentences import adjustment, metric_name
from statcmp.report.document import wording
from statcmp.report.document.blocks import Citations, Paragraph, Section
from statcmp.stats import METRICS

GIVEN = {"labels": "labels", "scores": "risks or scores", "probabilities": "risks"}
# Where a test departs from the works cited for it, and its design does not say so.
MODIFICATIONS = {
    "delong": "The test was modified from DeLong's original, a z test, to have Welch's degrees of freedom.",
    "bootstrap": "The difference over its bootstrap standard error was referred to the t distribution.",
}
MAX_T_MODIFIED = (
    "modified to simulate a separate variance estimate for each pair and never to exceed Bonferroni's rule"
)
SCALES = (
    "Each model's own intervals were formed on the logit scale for a metric with two bounds, and on the "
    "log scale for one with only a lower bound."
)


def methods_section(result: Comparison) -> Section:
    citations = Citations()
    cite = citations.cite
    # A design's lesser findings say which rows or splits it left out.
    left_out = [finding.message for finding in result.plan.findings if finding.severity != Severity.CRITICAL]
    paragraphs = [
        list(_data(result)),
        list(methods_sentences(result, citations)),
        [*result.plan.describe_splits(cite), *left_out, *_metrics(result)],
        list(_inference(result, cite)),
        [
            *clinical_methods(result),
            *_risks(result, cite),
            f"The analysis was done with statcmp {__version__}.",
        ],
    ]
    return Section("Methods", [*(Paragraph(" ".join(own)) for own in paragraphs), *citations.blocks()])


def _inference(result: Comparison, cite: Cite) -> Iterator[str]:
    if result.plan.too_few_units:
        yield "The rarest class was too small for tests or intervals."
    elif result.plan.gives_verdicts:
        yield from result.plan.describe_variances(cite, result.predictions)
        yield SCALES
        yield from tests_methods(result, cite)
        yield from _mcnemar(result, cite)
    else:
        yield "No test has a known error rate for these splits, so none was made."


def _data(result: Comparison) -> Iterator[str]:
    dataset, is_saved = result.development or result.dataset, not result.fitted.descriptions
    n_rows = len(dataset.y)
    if dataset.is_binary:
        events = wording.count_and_share(dataset.y.sum(), n_rows)
        yield f"We analysed {n_rows:,} rows, of which {events} had the event, “{dataset.classes[1]}”."
    else:
        yield f"We analysed {n_rows:,} rows; the outcome had {len(dataset.classes)} classes."
    if n_dropped := dataset.flow[0][1] - n_rows:
        lacking = "an outcome or a prediction" if is_saved else "an outcome"
        yield f"We left out another {n_dropped:,} for lack of {lacking}."
    if dataset.clusters is not None:
        kinds = [] if dataset.groups is None else [f"rows of the same {dataset.label(dataset.groups)}"]
        if dataset.n_copies:
            kinds.append(f"identical rows ({wording.counted(dataset.n_copies, 'copy', 'copies')})")
        yield (
            f"{wording.capitalized(wording.listed(kinds) or 'related rows')} were kept together in every "
            f"{'' if is_saved else 'split, '}interval and test, which left "
            f"{len(np.unique(dataset.clusters)):,} independent units."
        )


def _metrics(result: Comparison) -> Iterator[str]:
    measure, detail = result.measure, ""
    if result.metric not in METRICS:
        direction = "higher" if measure.higher_is_better else "lower"
        detail = f", computed from the predicted {GIVEN[measure.needs]}; {direction} is better"
    elif not result.dataset.is_binary and result.metric in ("auc", "average_precision", "f1"):
        detail = " (the mean over classes, each against the rest)"
    yield f"The primary metric was {metric_name(measure)}{detail}."
    if result.predictions.with_labels:
        yield f"Rows were classified {classification_rule(result)}."


def tests_methods(result: Verdicts, cite: Cite) -> Iterator[str]:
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
            f"{adjustment(result)}{source}."
        )
    if criteria.margin:
        yield (
            f"Models were called equivalent if their interval lay within ±{criteria.margin:g}, and a model "
            "non-inferior if it ruled out a shortfall of that size."
        )
    if result.recommended:
        simpler = f"; a simpler model was preferred if its loss was within {NEARLY_AS_GOOD:.0%} of the lowest"
        yield (
            "The recommended model was chosen among the unbeaten ones that did better than chance, by "
            f"{metric_name(result.advice_metric)}{simpler if result.advice_metric.has_loss else ''}."
        )


def _mcnemar(result: Comparison, cite: Cite) -> Iterator[str]:
    if "mcnemar" not in result.other_tests:
        return
    if result.dataset.clusters is None:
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


def _risks(result: Comparison, cite: Cite) -> Iterator[str]:
    has_risks = any(output.kind == "probabilities" for output in result.predictions.models.values())
    if has_risks and not result.plan.too_few_units:
        repeats = (
            ", counting each row once however often it was predicted"
            if result.predictions.times_tested > 1
            else ""
        )
        yield f"Calibration was assessed by its slope and intercept {cite('cox')}{repeats}."
        if result.dataset.is_binary:
            yield f"Clinical use was assessed by net benefit {cite('vickers')}."
