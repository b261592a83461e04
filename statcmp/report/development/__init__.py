"""The report on one model: its equation, its validated performance, and the text for a paper."""

from typing import Any

from statcmp.evaluation.development.result import Development
from statcmp.findings import Severity
from statcmp.report.data_section import data_results, findings_block, subtitle, validation_data_section
from statcmp.report.development.effects import effect_plots, effects_section
from statcmp.report.development.manuscript import methods_section, results_section, tripod_section
from statcmp.report.development.performance import (
    clinical_section,
    curve_plots,
    instability_plot,
    performance_section,
    performance_table,
    stability_section,
)
from statcmp.report.development.sentences import headline, model_section
from statcmp.report.document.blocks import Heading, Paragraph, Report, Section
from statcmp.report.document.plots import Plot
from statcmp.report.final_model import model_files


def development_report(study: Development) -> Report:
    dataset, held_out = study.dataset, study.held_out
    sections = {
        "answer": summary(study),
        "data": validation_data_section(held_out.dataset, held_out.development),
        "performance": performance_section(study),
        "clinical": clinical_section(study),
        "effects": effects_section(study),
        "stability": stability_section(study),
        "model": model_section(study),
        "methods": methods_section(study),
        "results": results_section(study),
        "tripod": tripod_section(study),
    }
    heading = Heading(f"A prediction model for “{dataset.label(dataset.target)}”", subtitle(dataset))
    cases = {"predictions": held_out.predictions_table()}
    return Report(heading, sections, _results(study), cases, files=model_files(study.model), call=study.call)


def summary(study: Development) -> Section:
    warnings = findings_block(study.findings, Severity.CRITICAL, Severity.WARNING)
    return Section("Answer", [Paragraph(headline(study), "lead"), performance_table(study), *warnings])


def plots(study: Development) -> dict[str, Plot]:
    return {**curve_plots(study), "instability": instability_plot(study), **effect_plots(study)}


def _results(study: Development) -> dict[str, Any]:
    held_out, size, instability = study.held_out, study.sample_size, study.instability
    return {
        "answer": headline(study),
        "data": data_results(study.dataset),
        "external": data_results(held_out.dataset) if held_out.development else None,
        "model": study.account.description,
        "chosen": study.model.chosen_,
        "threshold": study.model.threshold,
        "validation": study.validation,
        "resamples": study.n_resamples,
        "splits": held_out.plan.summary(),
        "performance": study.performance,
        "calibration": study.calibration,
        "decision_curve": study.decision_curve,
        "thresholds": study.thresholds,
        "subgroups": study.subgroups,
        "sites": held_out.sites,
        "effects": study.effects,
        "odds_ratios": study.odds_ratios,
        "selected": None if study.selected is None else study.selected.to_dict(),
        "importance": study.importance,
        "instability": vars(instability),
        "sample_size": vars(size) | {"needed": vars(size.needed)},
        "findings": study.findings,
    }
