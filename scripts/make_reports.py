"""Remake the example reports in reports/, and their index.

Usage: python scripts/make_reports.py [NAME ...]
"""

import re
import shutil
import sys
from pathlib import Path

import pandas as pd

from statcmp.report.document.blocks import Heading, Link, Report, Section, Table
from statcmp.report.writers.folders import PAGE, RESULTS, read_results
from statcmp.report.writers.html import page
from statcmp.run.execution import run_notebook
from statcmp.run.templates import notebook_path

ROOT = Path(__file__).resolve().parents[1]
LARGEST_BYTES = 1_500_000

FULL_SYLHET = {
    "n_seeds": 10,
    "n_halvings": 20,
    "hidden_units": [16, 32],
    "penalties": [0.03, 0.3, 3],
    "epochs": 200,
    "n_trees": 100,
    "dtype": "float32",
}
REPORTS = {
    "compare": ("Seven models on the embedded breast cancer table.", {}),
    "develop": ("One prediction model, validated and ready to publish.", {}),
    "validate": ("An existing model in a new cohort, and the update that it needs.", {}),
    "predictions": ("Three models that were fitted elsewhere.", {}),
    "scores": ("Scores that were measured elsewhere.", {}),
    "logistic": ("Logistic regression, with SPSS's tables.", {}),
    "mlp": ("The SPSS-style perceptron, with its sensitivity analysis.", {"sensitivity": True}),
    "benchmark": ("An ablation of a torch module, on eight tables.", {}),
    "summary": ("The index of a batch, with ranks across data sets.", {}),
    "validity": (
        "False positives, coverage and power of the tests, by simulation.",
        {"tables": 2000, "seed": 5, "checkpoints": "out/validity"},
    ),
    "study_sylhet": ("The variable-weights paper, rerun on its data.", FULL_SYLHET),
    "study_yola": (
        "The Yola study's protocol, on a synthetic cohort.",
        {"n_partitions": 30, "test": "split_half"},
    ),
}


def make_report(name: str) -> None:
    folder = ROOT / "out" / "reports" / name
    run_notebook(notebook_path(name), REPORTS[name][1], folder)
    if (folder / PAGE).stat().st_size > LARGEST_BYTES:
        sys.exit(f"The {name} report is over {LARGEST_BYTES:,} bytes.")
    publish(folder, ROOT / "reports", name)


def publish(folder: Path, reports: Path, name: str) -> None:
    """Copy a run's page to `name`.html, and the files that it points to into the folder `name`."""
    html = (folder / PAGE).read_text(encoding="utf-8")
    shutil.rmtree(reports / name, ignore_errors=True)
    for file in {RESULTS, *read_results(folder)["files"]} - {PAGE}:
        mention = rf"(?<![\w/]){re.escape(file)}\b(?![^<]*>)"  # in the text, not inside a tag
        html, n_mentions = re.subn(mention, f'<a href="{name}/{file}">{file}</a>', html)
        if n_mentions:
            (reports / name / file).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(folder / file, reports / name / file)
    (reports / f"{name}.html").write_text(html, encoding="utf-8")


def make_index() -> None:
    rows = [(Link(name, f"{name}.html"), summary) for name, (summary, _) in REPORTS.items()]
    study = "study_variable_weights"  # made by benchmarks/variable_weights.py
    rows.append(
        (Link(study, f"{study}.html"), "Variable-weight nets against four other models, on 13 real tables.")
    )
    table = Table("reports", "The reports.", pd.DataFrame(rows, columns=["Notebook", "Report"]))
    index = Report(
        Heading("Example reports", "One from each of statcmp's notebooks"), {"": Section("", [table])}
    )
    (ROOT / "reports" / "index.html").write_text(page(index._repr_html_()), encoding="utf-8")


if __name__ == "__main__":
    for name in sys.argv[1:] or REPORTS:
        make_report(name)
    make_index()
