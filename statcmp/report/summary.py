"""The index of a batch: each job's verdict, and the benchmark that its comparisons make."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from statcmp.evaluation.many_tables.result import Benchmark
from statcmp.findings import answer_lines
from statcmp.printout.table import SCREEN, Link
from statcmp.report import benchmark
from statcmp.report.document import wording
from statcmp.report.document.blocks import Block, Heading, Paragraph, Report, Section, Table


@dataclass(frozen=True)
class JobResult:
    """What one job of a batch gave: its results, or the cause of its failure."""

    name: str
    results: Mapping[str, Any]  # its results.json
    link: str = ""
    cause: str = ""  # why it failed


def summary_report(jobs: Sequence[JobResult]) -> Report:
    """Build the sections "answer", "jobs" and "across"."""
    suite = Benchmark.from_results([job.results for job in jobs])
    n_failed = sum(bool(job.cause) for job in jobs)
    status = f"{wording.counted(len(jobs), 'job')} · {n_failed or 'none'} failed"
    answer = (
        benchmark.headline(suite) if suite else f"{len(jobs) - n_failed} of {len(jobs)} jobs have a report."
    )
    across: list[Block] = []
    if suite and len(suite.scores) > 1:
        across = [
            *benchmark.summary(suite).blocks[1:],
            *benchmark.across_blocks(suite),
            benchmark.datasets_table(suite),
        ]
        across += benchmark.methods_section(suite).blocks
    sections = {
        "answer": Section("", [Paragraph(answer, "lead")]),
        "jobs": Section("Jobs", _job_tables(jobs)),
        "across": Section("Across data sets", across),
    }
    results = {
        "answer": answer,
        "jobs": {job.name: job.cause or "done" for job in jobs},
        "across_data_sets": suite and benchmark.benchmark_results(suite),
    }
    return Report(Heading("Batch summary", status), sections, results)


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
