"""The report on one model: its equation, its validated performance, and the text for a paper."""

from typing import Any

from statcmp.evaluation.development.result import Development
from statcmp.findings import Severity
from statcmp.report.data_section import data_results, findings_block, subtitle, validation_data_section
from statcmp.report.development.effects import effect_plots, effects_section
from statcmp.report.development.manuscript import methods_section, results_section
from statcmp.report.development.performance import (
    curve_plots,
    instability_plot,
    performance_section,
    performance_table,
    stability_section,
)
from statcmp.report.development.sentences import headline, model_section, nomogram_blocks
from statcmp.report.document.blocks import Heading, Paragraph, Report, Section
from statcmp.report.document.paper import as_paper
from statcmp.report.document.plots import Plot, plots_among
from statcmp.report.document.vocabulary import Vocabulary
from statcmp.report.final_model import model_files
from statcmp.report.single_model import clinical_section, shared_results, tripod_section


def development_report(study: Development) -> Report:
    dataset, held_out = study.dataset, study.held_out
    sections = {
        "answer": summary(study),
        "methods": methods_section(study),
        "results": results_section(study),
        "data": validation_data_section(held_out.dataset, held_out.development),
        "performance": performance_section(study),
        "clinical": clinical_section(study),
        "effects": effects_section(study),
        "stability": stability_section(study),
        "model": model_section(study),
        "tripod": tripod_section(study, sample_size="Stability and sample size"),
    }
    heading = Heading(f"A prediction model for {Vocabulary(dataset).event}", subtitle(dataset))
    cases = {"predictions": held_out.predictions_table()}
    report = Report(heading, sections, _results(study), cases, model_files(study.model), call=study.call)
    tables = ["baseline", "external_baseline", "odds_ratios", "performance"]
    return as_paper(report, ["methods", "results"], [*tables, "nomogram", "calibration", "decision_curve"])


def summary(study: Development) -> Section:
    warnings = findings_block(study.findings, Severity.CRITICAL, Severity.WARNING)
    return Section("Answer", [Paragraph(headline(study), "lead"), performance_table(study), *warnings])


def plots(study: Development) -> dict[str, Plot]:
    others = {"instability": instability_plot(study), **plots_among(nomogram_blocks(study))}
    return curve_plots(study) | others | effect_plots(study)


def _results(study: Development) -> dict[str, Any]:
    held_out, size, instability = study.held_out, study.sample_size, study.instability
    return {
        "answer": headline(study),
        "data": data_results(study.dataset),
        "external": data_results(held_out.dataset) if held_out.development else None,
        "model": study.account.description,
        "chosen": study.model.chosen_,
        "validation": study.validation,
        "resamples": study.n_resamples,
        "splits": held_out.plan.summary(),
        "calibration": study.calibration,
        "effects": study.effects,
        "odds_ratios": study.odds_ratios,
        "selected": None if study.selected is None else study.selected.to_dict(),
        "importance": study.importance,
        "instability": vars(instability),
        "sample_size": vars(size) | {"needed": vars(size.needed)},
    } | shared_results(study)
