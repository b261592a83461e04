"""The Yola study's report. Whatever comes from the synthetic cohort says so in its caption."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from statcmp.findings import Finding, Severity
from statcmp.report.comparison.answer import answer_section
from statcmp.report.comparison.tests import tests_section
from statcmp.report.data_section import data_results, data_section, findings_block, subtitle
from statcmp.report.document import wording
from statcmp.report.document.blocks import Block, Figure, Findings, Heading, Paragraph, Report, Section, Table
from statcmp.report.document.plotting import COLORS, GREY, Canvas, legend_below
from statcmp.report.logistic import equation, fit
from statcmp.report.mlp import mlp_report
from statcmp.report.mlp.network import sensitivity_section
from statcmp.studies import yola_published as published
from statcmp.studies.yola import FACTOR_MLP, LOGISTIC, MAX_FACTOR_LEVELS, MLP, N_FRESH, TRUTH, YolaStudy

SYNTHETIC = Finding(
    "synthetic",
    "The study's records are private. Apart from its published figures, all below comes from a synthetic "
    "cohort, and says nothing about diabetes or the women of Yola. Its true model is logistic, so a network "
    "can at best match logistic regression here.",
    "Set `data` and `target` to run the protocol on real records.",
    Severity.CRITICAL,
)
ACCURACIES = {"Training": "Training", "Testing": "Testing", "Holdout": "Holdout", "true": "New patients"}


def yola_report(study: YolaStudy) -> Report:
    dataset = study.entered.dataset
    rerun = {
        "logistic": Section("Logistic regression", list(_logistic_blocks(study))),
        "network": Section("The perceptron on 70/20/10", list(_network_blocks(study))),
        "factors": Section("Numbers entered as factors", list(_factor_blocks(study))),
        "sensitivity": sensitivity_section(study.network.sensitivity),
        "tests": Section("The test that the study left out", _test_blocks(study)),
        "data": data_section(dataset, dataset.findings),
    }
    sections = {
        "answer": Section("", list(_answer_blocks(study))),
        "published": Section("The published figures", list(_published_blocks(study.published_tables))),
        **{
            key: _mark_synthetic(section) if study.is_synthetic else section for key, section in rerun.items()
        },
    }
    title = f"The Yola diabetes study, rerun on {'synthetic data' if study.is_synthetic else 'other records'}"
    return Report(Heading(title, subtitle(dataset)), sections, _results(study), call=study.call)


def _mark_synthetic(section: Section) -> Section:
    """Label each table and figure as synthetic, in its file name too, since it may be copied alone."""
    blocks = [
        replace(block, name=f"synthetic_{block.name}", caption=f"Synthetic data. {block.caption}")
        if isinstance(block, Table | Figure)
        else block
        for block in section.blocks
    ]
    return Section(f"{section.title} (synthetic)", blocks)


def _results(study: YolaStudy) -> dict[str, Any]:
    return {
        "answer": _published_answer(study.published_tables),
        "synthetic": study.is_synthetic,
        "data": data_results(study.entered.dataset),
        "selected": study.reduced.model.selected_,
        "partitions": study.partitions,
        "comparison": {"scores": study.comparison.scores, "differences": study.comparison.differences},
        "findings": [*[SYNTHETIC] * study.is_synthetic, *study.comparison.findings],
    }


def _published_answer(tables: pd.DataFrame) -> str:
    return (
        "The published 91.0% against 90.6% does not show that the perceptron beats logistic regression: "
        f"no paired table with those figures on {published.N_PATIENTS} patients has p below "
        f"{wording.fixed(tables['pvalue'].min(), 2)}."
    )


def _answer_blocks(study: YolaStudy) -> Iterator[Block]:
    yield Paragraph(_published_answer(study.published_tables), "lead")
    if study.is_synthetic:
        yield Findings([SYNTHETIC])
    where = "the synthetic cohort" if study.is_synthetic else study.entered.dataset.source.name
    scores = study.comparison.scores["accuracy"]
    sentences = [
        f"On {where}, logistic regression cross-validated at {wording.percent(scores[LOGISTIC])} correct."
    ]
    for pair in study.comparison.differences.itertuples():
        verdict = pair.verdict if pair.verdict in ("better", "worse") else "not shown to differ"
        sentences.append(
            f"The perceptron with the measurements as {'numbers' if pair.model_a == MLP else 'factors'} had "
            f"{wording.percent(scores[pair.model_a])}: {verdict} ({wording.p_equals(pair.pvalue_adjusted)})."
        )
    yield Paragraph(" ".join(sentences))
    yield from findings_block(study.comparison.findings, Severity.CRITICAL)


def _published_blocks(tables: pd.DataFrame) -> Iterator[Block]:
    first = tables.iloc[0]
    mlp, logistic = (int(first["both"] + first[only]) for only in ("only_mlp", "only_logistic"))
    yield Paragraph(
        f"The study fitted both models in SPSS to records of {published.N_PATIENTS} women tested for "
        "diabetes at the Federal Medical Center, Yola, Nigeria. It concluded, without a test, that the "
        f"multilayer perceptron (MLP) classifies better. Its figures mean {mlp} correct against {logistic}, "
        f"and the MLP's own two class rates imply {published.correct_by_class_rates('MLP')}."
    )
    frame = published.PERCENT_CORRECT
    shown = (
        frame.astype(object).where(frame.notna(), None).set_axis(["Diabetic", "Not diabetic", "All"], axis=1)
    )
    formats = dict.fromkeys(shown, partial(wording.fixed, digits=1))
    yield Table(
        "published", "Percent correct, as published.", frame, formats, shown=shown.rename_axis("Model")
    )
    yield Paragraph(
        "A test needs the patients on whom the models disagree, which the study does not give. But only "
        f"{len(tables)} paired tables fit its figures, and each can be tested."
    )
    rows = tables.iloc[[0, 1, 5, 10, 25, -1]]
    shown = pd.DataFrame(
        {
            "Only MLP right": rows["only_mlp"],
            "Only logistic right": rows["only_logistic"],
            "Both right": rows["both"],
            "Both wrong": rows["neither"],
            "Difference, points (95% CI)": [
                wording.with_interval(100 * row.difference, 100 * row.low, 100 * row.high, 1)
                for row in rows.itertuples()
            ],
            "p": rows["pvalue"],
        }
    )
    note = "McNemar's exact test and Tango's interval. All the tables are in tables/paired_tables.csv."
    caption = "From the fewest disagreements that the published figures allow to the most."
    yield Table("paired_tables", caption, tables, note=note, shown=shown)


def _logistic_blocks(study: YolaStudy) -> Iterator[Block]:
    kept = study.reduced.model.selected_
    removed = [term for term in study.entered.model.selected_ if term not in kept]
    yield Paragraph(
        "All predictors enter, and those without a significant partial correlation R are then removed. R has "
        "no test of its own, so the Wald test decides, at 0.05, one predictor at a time. "
        + (f"That removed {wording.listed(removed)}." if removed else "None was removed.")
    )
    yield from findings_block([f for f in study.entered.findings if f.code == "separation"], Severity.WARNING)
    entered = equation.equation_table(study.entered)
    yield replace(entered, name="coefficients_entered", caption="The equation with all predictors.")
    yield replace(equation.equation_table(study.reduced), caption="The equation after removal.", note="")
    yield from equation.covariance_blocks(study.reduced)[:1]
    yield from list(fit.selection_blocks(study.reduced))[-1:]
    if study.is_synthetic:
        yield _truth_table(study)


def _truth_table(study: YolaStudy) -> Table:
    frame = study.entered.coefficients.droplevel("outcome")[["B", "B_low", "B_high"]].assign(truth=TRUTH)
    shown = pd.DataFrame(
        {
            "True B": frame["truth"],
            "Estimate (95% CI)": [wording.with_interval(*row[:3]) for row in frame.to_numpy()],
        }
    )
    caption = "The estimates with all predictors, beside the model that made the cohort."
    return Table("truth", caption, frame, shown=shown.rename_axis("Term"))


def _network_blocks(study: YolaStudy) -> Iterator[Block]:
    report = mlp_report(study.network)
    yield Paragraph(
        f"The architecture is automatic, and the predictors enter as numbers. {report.results['answer']}"
    )
    yield from (
        table for table in report.blocks(Table) if table.name in ("case_processing", "classification")
    )
    pairs = study.partitions.xs(MLP, level="model").dropna(subset="difference")
    if len(pairs):
        gaps = 100 * pairs["difference"]
        yield Paragraph(
            f"One holdout is a weak judge. Over {wording.counted(len(pairs), 'partition')}, the network beat "
            f"logistic regression there in {(gaps > 0).sum()}, tied in {(gaps == 0).sum()} and lost in "
            f"{(gaps < 0).sum()}; its lead ran from {wording.interval(gaps.min(), gaps.max(), 1)} points. "
            f"McNemar's test had p < 0.05 in {(pairs['pvalue'] < 0.05).sum() or 'none'}."
        )


def _factor_blocks(study: YolaStudy) -> Iterator[Block]:
    opening = (
        f"The study entered its five measurements as factors. That gave {published.INPUT_UNITS} input units "
        f"and lost {published.CASES_LOST} cases to values absent from training. Such a network cannot know "
        "that a glucose of 141 is close to one of 140."
    )
    if FACTOR_MLP not in study.partitions.index.unique("model"):
        yield Paragraph(
            f"{opening} Here it would need over {MAX_FACTOR_LEVELS:,} input units, and was not tried."
        )
    else:
        inputs, lost = study.partitions.xs(FACTOR_MLP, level="model")[["input_units", "lost"]].median()
        yield Paragraph(f"{opening} Here the medians were {inputs:,.0f} units and {lost:,.0f} cases lost.")
    accuracies = study.partitions.filter(ACCURACIES).rename(columns=ACCURACIES)
    n_partitions = wording.counted(len(accuracies.index.unique("seed")), "partition")
    note = f"Logistic regression learns from the training and testing cases together. {_truth_note(study)}"
    truth = " The line is that of the true model." if study.is_synthetic else ""
    yield Figure(
        "partitions",
        f"Accuracy in each of {n_partitions}.{truth}",
        alt="For each sample, a strip of points per model, one point per partition.",
        draw=partial(_draw_partitions, accuracies, study.best_accuracy),
        height=3.0,
    )
    shown = accuracies.groupby("model", sort=False).agg(_median_and_range).rename_axis("Model")
    if FACTOR_MLP in shown.index:
        note += " The study's own factor network got about 99% in training and 84% in testing."
    yield Table("partitions", "Percent correct: median (range).", study.partitions, note=note, shown=shown)


def _truth_note(study: YolaStudy) -> str:
    if not study.is_synthetic:
        return ""
    return (
        f"New patients are {N_FRESH:,} further draws, on whom the true model is right for "
        f"{wording.percent(study.best_accuracy)}; there an unseen factor level is read as the commonest."
    )


def _median_and_range(shares: pd.Series) -> str:
    if shares.isna().all():
        return ""
    return wording.with_interval(100 * shares.median(), 100 * shares.min(), 100 * shares.max(), 1)


def _draw_partitions(accuracies: pd.DataFrame, best: float, canvas: Canvas) -> None:
    axes, models = canvas.subplots(), list(accuracies.index.unique("model"))
    axes.axhline(best, color=GREY, linewidth=0.6)
    strips = []
    for position, model in enumerate(models):
        own = accuracies.xs(model, level="model").to_numpy()
        spread = np.linspace(-0.07, 0.07, len(own))[:, None]
        places = np.arange(own.shape[1]) + 0.24 * (position - (len(models) - 1) / 2) + spread
        style: dict[str, Any] = {"color": COLORS[position], "marker": "os^"[position]}
        strips.append(axes.scatter(places, own, s=11, alpha=0.75, linewidths=0, **style))
    axes.set_xticks(range(accuracies.shape[1]), accuracies.columns)
    axes.yaxis.set_major_formatter(lambda share, _: wording.percent(share, 0))
    axes.set(ylabel="Correct")
    legend_below(canvas, strips, models)


def _test_blocks(study: YolaStudy) -> list[Block]:
    opening = Paragraph(
        "Each network is compared with logistic regression on the same stratified splits. The removal of "
        "predictors, the testing sample and the choice of hidden units are all made inside each training "
        "fold, where a factor level that is unseen is read as the commonest."
    )
    answer = [
        replace(block, style="") if isinstance(block, Paragraph) else block
        for block in answer_section(study.comparison).blocks
    ]
    return [opening, *answer, *tests_section(study.comparison).blocks[:1]]
