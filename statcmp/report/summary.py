"""The index of a batch: each job's verdict, and the models' ranks across data sets."""

from collections.abc import Sequence

import pandas as pd

from statcmp.evaluation.saved.scores import AcrossTables, JobResult, ScoreComparison, across_tables
from statcmp.findings import answer_lines
from statcmp.printout.table import SCREEN, Link
from statcmp.report.comparison.answer import ranking_table
from statcmp.report.comparison.sentences import describe_verdict, metric_name
from statcmp.report.comparison.tests import tests_section
from statcmp.report.document import wording
from statcmp.report.document.blocks import (
    Block,
    Heading,
    Paragraph,
    Report,
    Section,
    Table,
)
from statcmp.report.scores import methods_section, rank_blocks, scores_table


def summary_report(jobs: Sequence[JobResult]) -> Report:
    """Build the sections "answer", "jobs" and "across"."""
    across = across_tables(jobs)
    result = across.verdicts() if across else None
    n_failed = sum(bool(job.cause) for job in jobs)
    status = f"{wording.counted(len(jobs), 'job')} · {n_failed or 'none'} failed"
    answer = (
        _answer(across, result) if across else f"{len(jobs) - n_failed} of {len(jobs)} jobs have a report."
    )
    sections = {
        "answer": Section("", [Paragraph(answer, "lead")]),
        "jobs": Section("Jobs", _job_tables(jobs)),
        "across": Section("Across data sets", _across_blocks(across, result) if across and result else []),
    }
    results = {
        "answer": answer,
        "jobs": {job.name: job.cause or "done" for job in jobs},
        "across_data_sets": across,
    }
    return Report(Heading("Batch summary", status), sections, results)


def _answer(across: AcrossTables, result: ScoreComparison | None) -> str:
    if len(across.scores) < 2:
        return (
            "All comparisons are on one data set, so there is no test across "
            "data sets: seeds do not count as such."
        )
    if result is None:
        return "Fewer than two models ran on every data set, so there is no test across data sets."
    claim = describe_verdict(result)
    sentences = [f"Across {len(across.scores)} data sets: {claim[0].lower()}{claim[1:]}"]
    return " ".join([*sentences, *(finding.message for finding in result.plan.findings)])


def _job_tables(jobs: Sequence[JobResult]) -> list[Block]:
    frame = pd.DataFrame(map(_job_row, jobs), columns=["Job", "Data", "Result"])
    # An index must list every job, however many there are.
    return [
        Table(
            f"jobs_{part + 1}" if part else "jobs",
            "The jobs, continued." if part else "The jobs.",
            frame[start : start + SCREEN.max_rows],
        )
        for part, start in enumerate(range(0, len(frame), SCREEN.max_rows))
    ]


def _job_row(job: JobResult) -> tuple[Link | str, str, str]:
    name = Link(job.name, job.link) if job.link else job.name
    lines = ["Failed.", wording.without_folders(job.cause)] if job.cause else answer_lines(job.results)
    return name, job.results.get("data", {}).get("name", ""), " ".join(lines)


def _across_blocks(across: AcrossTables, result: ScoreComparison) -> list[Block]:
    averaged = (
        f"The {across.n_runs} comparisons were averaged to one {metric_name(result.measure)} per file and "
        "model, since runs on one file share its rows."
    )
    if across.left_out:
        averaged += f" Not run on every data set, and so left out: {wording.listed(across.left_out)}."
    return [
        Paragraph(averaged),
        *rank_blocks(result),
        scores_table(result),
        ranking_table(result),
        *tests_section(result).blocks,
        *methods_section(result).blocks,
    ]
