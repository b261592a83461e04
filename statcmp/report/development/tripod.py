"""Where a report helps with the items of TRIPOD+AI, and what is left to the author."""

import pandas as pd

from statcmp.evaluation.development.result import Development
from statcmp.report.document.blocks import Section, Table
from statcmp.report.document.citations import WORKS


def tripod_section(study: Development) -> Section:
    by_subgroup = "Thresholds and subgroups" if study.subgroups is not None else ""
    specification = "The model" if study.model.is_storable else ""
    rows = [
        ("1–6", "Aims, data sources, participants", "", "All"),
        ("7", "Data preparation", "Data; Methods", "What was done before the file was read"),
        ("8, 9", "Outcome and predictors", "Data", "Definitions, timing, blinding, choice of candidates"),
        ("10", "Sample size", "Stability and sample size", "How the size came about"),
        ("11", "Missing data", "Data; Methods", "Why values were missing"),
        ("12", "Model building, validation", "Methods", "Why this model, and any others tried"),
        ("13", "Class imbalance", "", "Any weighting or resampling; statcmp adds none"),
        ("14", "Fairness", by_subgroup, "Which subgroups matter"),
        ("15", "Output and thresholds", "Thresholds and subgroups", "The clinical case for a threshold"),
        ("16", "Development against test data", "Data", "Differences in setting and eligibility"),
        ("17–19", "Ethics, open science, patients' part", "Reproducing this report", "The rest"),
        ("20, 21", "Flow and characteristics", "Data; Results", "Exclusions before the file was made"),
        ("22", "The full model", specification, "Where others can get it"),
        ("23", "Performance with intervals", "Answer; Performance; Results", ""),
        ("24–27", "Updating, meaning, limits, use", "", "All"),
    ]
    frame = pd.DataFrame(rows, columns=["Items", "Subject", "In this report", "Only the author can tell"])
    note = f"A guide for filling in the checklist, not a statement of compliance. {WORKS['tripod']}"
    caption = "Where the items of TRIPOD+AI are answered."
    return Section("Reporting", [Table("tripod", caption, frame.set_index("Items"), note=note)])
