"""The paper on the external validation of an existing model, and on the update that it needs."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd

from statcmp import __version__
from statcmp.evaluation.clinical import INTERCEPT, RATIO
from statcmp.evaluation.curves import smoothed_calibration
from statcmp.evaluation.designs.base import Cite
from statcmp.evaluation.designs.sites import Sites
from statcmp.evaluation.validation.validate import AS_IT_IS, MEASURES, WIDTHS, Validation
from statcmp.findings import Severity
from statcmp.models.existing import UPDATES
from statcmp.report import single_model as shared
from statcmp.report.clinical import clinical_methods
from statcmp.report.comparison.performance import site_score_blocks
from statcmp.report.data_section import (
    count_missing,
    data_results,
    data_section,
    describe_clusters,
    describe_participants,
    findings_block,
    subtitle,
    weighting_methods,
)
from statcmp.report.document import wording
from statcmp.report.document.blocks import (
    Block,
    Citations,
    Figure,
    Heading,
    Paragraph,
    Report,
    Section,
    Table,
    paragraphs,
)
from statcmp.report.document.paper import as_paper, see
from statcmp.report.document.plots import Plot, plots_among
from statcmp.report.document.vocabulary import Vocabulary
from statcmp.report.final_model import equation_blocks
from statcmp.report.performance import calibration_plot, decision_figure, draw_roc, metrics_table, with_legend

MODEL = "The model"  # in a legend
HEADINGS = {
    AS_IT_IS: "As it is",
    "intercept": "Intercept",
    "slope": "Intercept and slope",
    "revise": "Revised",
}


def validation_report(check: Validation) -> Report:
    dataset = check.dataset
    data = data_section(dataset, dataset.findings)
    sections = {
        "answer": summary(check),
        "methods": _methods_section(check),
        "results": _results_section(check),
        "data": replace(data, blocks=[*data.blocks, *_case_mix_blocks(check)]),
        "performance": _performance_section(check),
        "clinical": shared.clinical_section(check),
        "updates": _updates_section(check),
        "model": Section("The model", equation_blocks(check.model.about)),
        "tripod": shared.tripod_section(check, sample_size="Methods", updating="Updating; Results"),
    }
    heading = Heading(f"External validation of a model for {Vocabulary(dataset).event}", subtitle(dataset))
    cases = {"predictions": check.held_out.predictions_table()}
    report = Report(heading, sections, _results(check), cases, call=check.call)
    exhibits = ["baseline", "performance", "calibration", "decision_curve", "updates"]
    return as_paper(report, ["methods", "results"], exhibits)


def summary(check: Validation) -> Section:
    columns = {"Estimate (95% CI)": check.performance}
    caption = "Performance of the model as it is."
    table = metrics_table("performance", caption, check.performance, columns, note=shared.METRICS_NOTE)
    warnings = findings_block(check.findings, Severity.CRITICAL, Severity.WARNING)
    return Section("Answer", [Paragraph(headline(check), "lead"), table, *warnings])


def plots(check: Validation) -> dict[str, Plot]:
    records = {MODEL: check.record}
    return {
        "calibration": calibration_plot(records, partial(smoothed_calibration, plan=check.held_out.plan)),
        "roc": with_legend(draw_roc, records, loc="lower right"),
        **plots_among([_decision_figure(check), *site_score_blocks(check.held_out)]),
    }


def headline(check: Validation) -> str:
    """State how the model did, whether its risks can be believed, and which update it needs."""
    claims = [
        f"In {Vocabulary(check.dataset).sample}, the model has an AUC of "
        f"{shared.estimate(check, 'auc', names_interval=True)}, and observed over expected events are "
        f"{shared.estimate(check, RATIO)}.",
        shared.judge_risks(check),
        _advise(check),
    ]
    return " ".join(filter(None, claims))


def _advise(check: Validation) -> str:
    if (update := check.recommended_update) is None:
        return "No update was shown to make it useful."
    if update == AS_IT_IS:
        return "No update was shown to be needed."
    return f"The simplest adequate update is the model with {UPDATES[update]}."


def _results(check: Validation) -> dict[str, Any]:
    return {
        "answer": headline(check),
        "data": data_results(check.dataset),
        "model": check.model.about.description,
        "calibration": check.calibration,
        "case_mix": check.case_mix,
        "sample_size": check.sample_size.to_dict(),
        "updates": check.updates,
        "recommended_update": check.recommended_update,
        "splits": check.updating.plan.summary(),
    } | shared.shared_results(check)


def _case_mix_blocks(check: Validation) -> list[Block]:
    """Set the cohort's predictors beside what the model knows of its own patients, if it knows any."""
    if check.model.about.rows is None or check.case_mix.empty:
        return []

    def value(typical: Any) -> str:
        return (
            "" if pd.isna(typical) else typical if isinstance(typical, str) else wording.significant(typical)
        )

    def share(count: float) -> str:
        return "" if pd.isna(count) else wording.count_and_share(count, len(check.dataset.cohort.y))

    table = check.case_mix
    ranges = [
        "" if pd.isna(low) else f"{low:g} to {high:g}".replace("-", "−")
        for low, high in table[["low", "high"]].to_numpy()
    ]
    columns = {
        ("Development", "Typical"): table["development"].map(value),
        ("Development", "Range"): ranges,
        ("This cohort", "Typical"): table["typical"].map(value),
        ("This cohort", "Outside that range"): table["outside"].map(share),
        ("This cohort", "Missing, and filled"): table["missing"].map(share),
    }
    shown = pd.DataFrame(columns).rename(index=check.dataset.label).rename_axis("Predictor")
    note = "Typical is the mean or the commonest level. The model's range is rounded outwards."
    return [
        Table("case_mix", "Case mix, beside the model's development data.", table, note=note, shown=shown)
    ]


def _decision_figure(check: Validation) -> Figure:
    return decision_figure("decision_curve", "Decision curve", {MODEL: check.record}, band=MODEL)


def _performance_section(check: Validation) -> Section:
    figures = [shared.curves_figure(plots(check), "the latter"), _decision_figure(check)]
    others = [*site_score_blocks(check.held_out), *shared.complete_case_blocks(check)]
    return Section("Performance", [*figures, *others])


def _updates_section(check: Validation) -> Section:
    table = metrics_table(
        "updates",
        "Performance as it is and with each update, with 95% intervals.",
        check.update_intervals,
        {HEADINGS[name]: check.update_intervals.loc[name] for name in check.updates.index},
        note=f"The updates were judged on {check.updating.plan.phrase}.",
    )
    if check.recommended_update in (None, AS_IT_IS):
        return Section("Updating", [table])
    how = (
        "To save the updated model, give this table to develop, with "
        f'model=statcmp.Model(existing, update="{check.recommended_update}").'
    )
    return Section("Updating", [table, Paragraph(how)])


def _methods_section(check: Validation) -> Section:
    citations = Citations()
    cite = citations.cite
    return citations.methods_section(
        _describe_model(check, cite), _describe_validation(check, cite), _describe_updating(check, cite)
    )


def _describe_model(check: Validation, cite: Cite) -> Iterator[str]:
    about, dataset = check.model.about, check.dataset
    origin = f", which had been fitted to {about.rows:,} records" if about.rows else ""
    yield (
        f"We validated an existing model for the risk of {Vocabulary(dataset).event}: "
        f"{wording.without_folders(about.description)}{origin}."
    )
    if predictors := [
        dataset.label(name) for name in dataset.X if dataset.roles["role"][name] == "predictor"
    ]:
        yield f"It uses {wording.listed(predictors, shared.MAX_NAMED)}{see('equation')}."
    yield "It was applied as it is."
    if count_missing(dataset, dataset.X):
        yield "Missing values were filled as the model prescribes, from its development data."
    yield from weighting_methods(dataset, cite)


def _describe_validation(check: Validation, cite: Cite) -> Iterator[str]:
    plan = check.held_out.plan
    yield shared.measures_methods(cite)
    if isinstance(plan, Sites):
        yield f"The scores at the {plan.n_folds} levels of {plan.column} were pooled by random effects."
        yield from plan.describe_variances(cite, check.held_out.predictions)
    else:
        yield shared.interval_methods(cite)
    yield from describe_clusters(check.dataset)
    yield from shared.threshold_methods(check)
    yield from clinical_methods(check.held_out)
    if len(needed := check.sample_size.dropna()):
        aims = wording.listed(f"{WIDTHS[str(name)]:g} for {MEASURES[str(name)]}" for name in needed.index)
        yield (
            f"At the precision seen, 95% intervals as narrow as {aims} {cite('riley_validation')} would take "
            f"{wording.listed(map(wording.count, needed))} {Vocabulary(check.dataset).clusters}, "
            "respectively."
        )


def _describe_updating(check: Validation, cite: Cite) -> Iterator[str]:
    ways = "; ".join(f"with {UPDATES[name]}" for name in check.updates.index[1:])
    yield f"We also updated the model {cite('steyerberg')}: {ways}."
    yield (
        f"Updates were judged on {check.updating.plan.phrase}. We preferred the simplest whose risks showed "
        "no fault, and whose log loss lay within one standard error of the lowest."
    )
    yield f"Analyses were done with statcmp {__version__}."


def _results_section(check: Validation) -> Section:
    dataset = check.dataset
    parts = [
        [*describe_participants(dataset, dataset.X, "The cohort", see("baseline", "case_mix"))],
        [f"Before any update, {shared.describe_estimates(check)}.", *shared.describe_robustness(check)],
        shared.describe_clinical_use(check),
        _describe_updates(check),
    ]
    return Section("Results", paragraphs(parts))


def _describe_updates(check: Validation) -> Iterator[str]:
    losses = check.updates["log_loss"].map(wording.fixed)
    updated = [f"{losses[name]} ({HEADINGS[name].lower()})" for name in losses.index[1:]]
    yield (
        f"The log loss was {losses[AS_IT_IS]} for the model as it is and, in held-out data after updating, "
        f"{wording.listed(updated)}{see('updates')}."
    )
    yield _advise(check)
    if check.recommended_update == "intercept":
        shift = wording.fixed(check.estimates["estimate"][INTERCEPT], 2)
        yield f"That adds the calibration intercept, {shift}, to each patient's log odds."
