"""The report of the simulation study. Every sentence that holds a result is written from the rates."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd

from statcmp.findings import Finding, Severity
from statcmp.report.document import wording
from statcmp.report.document.blocks import (
    Block,
    Citations,
    Figure,
    Findings,
    Heading,
    Paragraph,
    Report,
    Section,
    Table,
)
from statcmp.report.document.plotting import COLORS, FAINT, GREY, INK, Canvas, legend_below
from statcmp.stats import METRICS
from statcmp.studies.validity import Validity
from statcmp.studies.validity.scenario import SHARED_NOISE, SITE_SPREAD
from statcmp.studies.validity.simulation import (
    ALL_PAIRS,
    ALPHA,
    MAX_FALSE_POSITIVES,
    MIN_COVERAGE,
    MIN_RELATIVE_POWER,
    OWN_SCORE,
)

MARKERS: dict[str, tuple[str, dict]] = {
    "split_half": ("Split-half (default)", {"marker": "o", "color": COLORS[0], "zorder": 4}),
    "corrected_t": ("Corrected t", {"marker": "s", "color": COLORS[1], "markerfacecolor": "none"}),
    "5x2cv_f": ("5×2cv F", {"marker": "x", "color": GREY}),
}
OWN_COLUMN = ["auc", "accuracy", "brier", "log_loss"]  # the other metrics are in few scenarios
ERRORS = "± is the Monte Carlo standard error."
TESTS = {
    "split_half": "Split-half",
    "corrected_t": "Corrected t",
    "5x2cv_t": "5×2cv t",
    "5x2cv_f": "5×2cv F",
    "plain_t": "Plain t",
    "pooled_mcnemar": "Pooled McNemar",
}
MIN_TABLES_TO_JUDGE = 1000


def false_positives_figure(study: Validity) -> Figure:
    rejected = 100 * study.test_rates(null=True)["rejected"]
    labels = {name: study.scenarios[name].label for name in rejected.index.unique("scenario")}
    return Figure(
        "false_positives",
        "False positives when two learners are equally good, on a square-root scale. The solid line is the "
        f"nominal {ALPHA:.0%}, the dashed line the default test's limit of {MAX_FALSE_POSITIVES:.1%}.",
        alt="Dot plots of three tests' false-positive rates by scenario, with a panel for each metric. "
        "The tables that follow hold the same numbers.",
        draw=lambda canvas: _draw(canvas, rejected, labels),
        height=1.1 + 0.19 * len(labels),
    )


def _draw(canvas: Canvas, rejected: pd.Series, labels: dict[str, str]) -> None:
    metrics = rejected.index.unique("metric")
    panels = canvas.subplots(1, len(metrics), sharex=True, sharey=True)
    rows = range(len(labels))
    for axes, metric in zip(panels, metrics, strict=True):
        rates = rejected.xs(metric, level="metric").unstack("test").reindex(labels)
        handles = [
            axes.plot(rates[test], rows, linestyle="none", markersize=4.5, clip_on=False, **style)[0]
            for test, (_, style) in MARKERS.items()
        ]
        axes.axvline(100 * ALPHA, color=INK, linewidth=0.6)
        axes.axvline(100 * MAX_FALSE_POSITIVES, color=INK, linewidth=0.6, linestyle=(0, (3, 2)))
        axes.grid(axis="y", color=FAINT, linewidth=0.4)
        axes.tick_params(axis="y", length=0, pad=6)
        axes.set(title=METRICS[metric].label, xlabel="False positives, %", axisbelow=True)
    panels[0].set_yticks(rows, labels.values())
    panels[0].set_xscale("function", functions=(lambda rate: np.sqrt(np.abs(rate)), np.square))
    panels[0].set_xticks([0, 1, 5, 15, 30, 60])
    panels[0].set(
        xlim=(0, max(75, rejected.drop("plain_t", level="test").max())), ylim=(len(labels) - 0.4, -0.6)
    )
    legend_below(canvas, handles, [label for label, _ in MARKERS.values()])


def further_nulls(study: Validity) -> Iterator[Table]:
    if len(rates := study.test_rates(null=True, baseline_tests=False)):
        yield Table(
            "false_positives_by_design",
            "Other designs, metrics and learners: pairs in which the design's own test named a winner, %.",
            rates,
            note=f"{ERRORS} With seven learners, the mean over their 21 pairs, each tested on its own.",
            shown=by_metric(study, rates.droplevel("test"), "rejected"),
        )


def further_coverage(study: Validity) -> Iterator[Table]:
    if len(rates := study.test_rates(null=False, baseline_tests=False)):
        yield Table(
            "coverage_by_design",
            "Nested predictors and real tables: 95% intervals that held the true difference, %.",
            rates,
            note=ERRORS,
            shown=by_metric(study, rates.droplevel("test"), "covered"),
        )
    if len(unequal := study.verdict_rates(null=False)):
        yield Table(
            "false_equivalence",
            "Pairs that were called equivalent although the true difference was as large as the margin, %.",
            unequal[["called_equivalent"]],
            shown=by_metric(study, unequal, "called_equivalent"),
        )
    if len(families := study.rates_for(ALL_PAIRS)):
        widths = families["relative_width"].groupby("scenario", sort=False).mean()
        yield Table(
            "joint_coverage",
            "Tables in which the adjusted intervals of all pairs held their truths together, %.",
            families,
            note=f"{ERRORS} Width: the critical value as a share of Bonferroni's.",
            shown=by_metric(study, families, "covered").assign(
                Width=[wording.percent(width) for width in widths]
            ),
        )


def by_metric(study: Validity, rates: pd.DataFrame, column: str) -> pd.DataFrame:
    """Format a column of the rates as percentages, by scenario and metric."""
    if f"{column}_error" in rates:
        texts = list(map(with_error, rates[column], rates[f"{column}_error"], strict=True))
    else:
        texts = [wording.fixed(100 * share, 1) for share in rates[column]]
    order = {"index": rates.index.unique("scenario"), "columns": rates.index.unique("metric")}
    cells = pd.Series(texts, rates.index).unstack().reindex(**order).fillna("")
    others = cells.columns.difference(OWN_COLUMN, sort=False)
    joined = [
        "\n".join(f"{METRICS[metric].label} {text}" for metric, text in row.items() if text)
        for _, row in cells[others].iterrows()
    ]
    cells = cells[[metric for metric in OWN_COLUMN if metric in cells]]
    cells = cells.rename(columns=lambda metric: METRICS[metric].label).rename_axis(columns=None)
    if len(others):
        cells["Others"] = joined
    return cells.set_axis(pd.Index([scenario_label(study, name) for name in cells.index], name="Scenario"))


def scenario_label(study: Validity, name: str) -> str:
    scenario = study.scenarios[name]
    return (
        f"{scenario.label}, unequal"
        if scenario.has_baseline_tests and not scenario.is_null
        else scenario.label
    )


def with_error(share: float, error: float) -> str:
    return f"{wording.fixed(100 * share, 1)}\u00a0±\u00a0{wording.fixed(100 * error, 1)}"


def validity_report(study: Validity) -> Report:
    tables = wording.counted(sum(study.tables_drawn.values()), "simulated table")
    return Report(
        Heading("Do the verdicts hold?", f"{tables} in {wording.counted(len(study.scenarios), 'scenario')}"),
        {
            "answer": _answer(study),
            "false_positives": Section("False positives", [*_false_positives(study), *further_nulls(study)]),
            "power": _power(study),
            "coverage": _coverage(study),
            "methods": _methods(study),
        },
        results={"rates": study.rates, "relative_power": study.relative_power},
        call=study.call,
    )


def _answer(study: Validity) -> Section:
    nulls = study.test_rates(null=True)
    blocks: list[Block] = []
    if len(nulls):
        blocks += _on_false_positives(study, nulls)
    if len(stable := _stable_power(study)):
        shares = f"{wording.percent(stable.min(), 0)} to {wording.percent(stable.max(), 0)}"
        sentence = f"Where stable learners differed, the default had {shares} of the corrected t's power."
        blocks.append(Paragraph(sentence))
    if findings := _findings(study):
        blocks.append(Findings(findings))
    return Section("", [*blocks, false_positives_figure(study)] if len(nulls) else blocks)


def _on_false_positives(study: Validity, nulls: pd.DataFrame) -> list[Block]:
    default = study.verdict_rates(null=True)
    worst, highest = default["rejected"].idxmax(), nulls["rejected"].groupby("test").max()
    rate, error = default.loc[worst, ["rejected", "rejected_error"]]
    others = {"corrected_t": "corrected t", "5x2cv_f": "5×2cv F", "plain_t": "plain t test"}
    of_others = (f"{wording.percent(highest[test])} for the {name}" for test, name in others.items())
    return [
        Paragraph(
            f"When two learners were equally good, a design's default test named a winner in at most "
            f"{wording.percent(rate)} of tables, against a nominal {ALPHA:.0%}.",
            "lead",
        ),
        Paragraph(
            f"That is the highest of {len(default)} combinations of scenario and metric "
            f"({_cell(study, worst)}; Monte Carlo error {wording.percent(error)}). "
            f"The highest rates of other tests were {wording.listed(of_others)}."
        ),
    ]


def _findings(study: Validity) -> list[Finding]:
    if (most := max(study.tables_drawn.values())) < MIN_TABLES_TO_JUDGE:
        message = f"With at most {wording.counted(most, 'table')} a scenario, these rates prove nothing."
        return [Finding("few_tables", message, "The full study sets tables to 2000.", Severity.CRITICAL)]
    rejected, stable = study.verdict_rates(null=True)["rejected"], _stable_power(study)
    intervals = [study.verdict_rates(null=False), study.rates_for(ALL_PAIRS), study.rates_for(OWN_SCORE)]
    covered = pd.concat(intervals)["covered"]
    misses = {
        "too_many_false_positives": (
            f"False positives exceeded the target of {MAX_FALSE_POSITIVES:.1%}",
            rejected[rejected > MAX_FALSE_POSITIVES],
        ),
        "too_little_coverage": (
            f"Coverage fell short of the target of {MIN_COVERAGE:.1%} (see the Monte Carlo errors below)",
            covered[covered < MIN_COVERAGE],
        ),
        "too_little_power": (
            f"Power fell short of the target, {MIN_RELATIVE_POWER:.0%} of the corrected t's",
            stable[stable < MIN_RELATIVE_POWER],
        ),
    }
    return [
        Finding(
            code,
            f"{claim}: {'; '.join(f'{wording.percent(v)} ({_cell(study, k)})' for k, v in cells.items())}.",
        )
        for code, (claim, cells) in misses.items()
        if len(cells)
    ]


def _stable_power(study: Validity) -> pd.Series:
    ratios = study.relative_power["ratio"].dropna()
    return ratios[[study.scenarios[name].is_stable for name, _ in ratios.index]]


def _false_positives(study: Validity) -> list[Block]:
    rates = study.test_rates(null=True)
    if rates.empty:
        return []
    table = Table(
        "false_positives",
        "Tables in which a test named a winner between equally good learners, %.",
        rates,
        note="± is the Monte Carlo standard error; the saved table has it for every test. The 5×2cv tests "
        "train on half the rows, where learners whose curves cross do differ.",
        shown=_labelled(study, _by_test(rates, "rejected")),
    )
    return [table]


def _power(study: Validity) -> Section:
    rates = study.test_rates(null=False)
    if rates.empty:
        return Section("", [])
    relative = [with_error(*row) for row in study.relative_power.itertuples(index=False)]
    table = Table(
        "power",
        "Tables in which a test found a true difference, %.",
        rates,
        note="Relative is the split-half test's power as a percentage of the corrected t's.",
        shown=_labelled(study, _by_test(rates, "rejected").assign(Relative=relative)),
    )
    caution = "A test that names too many false winners also finds more true ones: read the two together."
    return Section("Power", [Paragraph(caution), table])


def _coverage(study: Validity) -> Section:
    blocks: list[Block] = []
    if len(rates := study.test_rates(null=False)):
        truths = rates.xs("split_half", level="test")["truth"].map(wording.signed)
        shown = _by_test(rates, "covered").assign(Truth=truths)
        blocks.append(
            Table(
                "coverage_of_differences",
                "95% intervals that held the true difference, %.",
                rates,
                note="In a null scenario, coverage is 100 less the false positives.",
                shown=_labelled(study, shown),
            )
        )
    blocks += further_coverage(study)
    own = study.rates_for(OWN_SCORE)
    blocks.append(
        Table(
            "coverage_of_scores",
            "95% intervals of one model's own score that held its true score, %.",
            own,
            note="A table whose scores do not vary gets no interval and is not counted: at most "
            f"{wording.percent(1 - own['with_interval'].min())} of a scenario's tables.",
            shown=by_metric(study, own, "covered"),
        )
    )
    return Section("Coverage", blocks)


def _methods(study: Validity) -> Section:
    citations = Citations()
    cite = citations.cite
    paragraphs = [
        "Each table was drawn from a real one, or from a population of Gaussian predictors, each shifted "
        "in one class; in mixed rows, a quarter of them were skewed, half were cut into categories, and "
        "half lacked a fifth of their values. It was put through the splitting, fitting and testing that "
        "every comparison uses. In a null scenario one learner was shown two exchangeable sets of "
        "predictors, so that neither could be better. For crossing learning curves, one strong predictor "
        "was set against 30 weak ones, and its effect was tuned on other random numbers to tie with them "
        "at the training size. True scores are those of one fold's fit on new rows, averaged over tables.",
        f"Rows of one patient shared {SHARED_NOISE['patient']:.0%} of their variance, and a predictor's "
        f"effect varied between sites with a standard deviation of {SITE_SPREAD}. Patients, sites and "
        "copies were known to the splitter. Tables too small for a verdict were left out. The scenarios "
        "with tuned nets, boosting or real tables had 2 repeats and 10 halvings, to save time.",
        "The split-half test is statcmp's modification of Nadeau and Bengio's conservative Z "
        f"{cite('nadeau')}. It shared its folds with the corrected t {cite('nadeau', 'bouckaert')} and the "
        "plain t test, which takes folds to be independent. The 5×2cv tests "
        f"{cite('dietterich', 'alpaydin')} had splits of their own. McNemar's test {cite('mcnemar')} pooled "
        f"the predictions of the first repeat, and allowed for clusters {cite('obuchowski')}. All tests "
        f"were two-sided at the {ALPHA:.0%} level.",
    ]
    learners = dict.fromkeys(
        one.describe() for scenario in study.scenarios.values() for one in scenario.learners
    )
    paragraphs.insert(1, f"The learners were: {'; '.join(learners)}.")
    return Section("Methods", [*map(Paragraph, paragraphs), _scenarios_table(study), *citations.blocks()])


def _scenarios_table(study: Validity) -> Table:
    verdicts = pd.concat([study.verdict_rates(null=True), study.verdict_rates(null=False)])
    tests, own = (
        rates.query("metric == 'auc'").droplevel("metric") for rates in (verdicts, study.rates_for(OWN_SCORE))
    )
    own = own.reindex(tests.index)
    frame = pd.DataFrame(
        {
            "Name": tests.index,
            "Tables": tests["tables"],
            "AUC": own["measured"],
            "Difference": tests["measured"],
            "Error": tests["measured_error"],
        }
    )
    labels = pd.Index([scenario_label(study, name) for name in frame.index], name="Scenario")
    return Table(
        "scenarios",
        "The scenarios, with the first learner's AUC on new rows and its difference from the second's.",
        frame.set_axis(labels),
        formats={"Difference": partial(wording.signed, digits=4), "Error": partial(wording.fixed, digits=4)},
        note="Error is the Monte Carlo standard error of the difference.",
    )


def _by_test(rates: pd.DataFrame, column: str) -> pd.DataFrame:
    """Format rates as percentages with a column for each test, and the default's Monte Carlo error."""
    default = rates.xs("split_half", level="test")
    shares = rates[column].map(lambda share: wording.fixed(100 * share, 1))
    shown = shares.unstack("test").reindex(index=default.index, columns=list(TESTS)).fillna("")
    shown["split_half"] = list(map(with_error, default[column], default[f"{column}_error"], strict=True))
    return shown.rename(columns=TESTS).rename_axis(columns=None)


def _labelled(study: Validity, shown: pd.DataFrame) -> pd.DataFrame:
    labels = [(study.scenarios[name].label, METRICS[metric].label) for name, metric in shown.index]
    return shown.set_axis(pd.MultiIndex.from_tuples(labels, names=["Scenario", "Metric"]))


def _cell(study: Validity, key: tuple[str, str]) -> str:
    label, metric = study.scenarios[key[0]].label, METRICS[key[1]].label
    return f"{metric}: {label[0].lower()}{label[1:]}" if label[1].islower() else f"{metric}: {label}"
