"""The logistic regression's data: its rows or counted cases, and the levels' codings."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from statcmp.evaluation.logistic import LogisticAnalysis
from statcmp.report.data_section import data_section
from statcmp.report.document.blocks import Block, Section, Table


def cases_section(analysis: LogisticAnalysis) -> Section:
    dataset = analysis.dataset
    section = data_section(
        dataset, analysis.findings, missing=analysis.cases.missing if analysis.cases.n_dropped else None
    )
    blocks = list(section.blocks)
    if analysis.cases.counted_in is not None:
        # The shared tables count rows, and here a row is many cases.
        blocks = [block for block in blocks if getattr(block, "name", "") not in ("flow", "baseline")]
        counts = analysis.cases.per_class.astype(int)
        steps = [*dataset.flow, ("Cases in them", counts.sum())]
        steps += [(f"   with outcome “{name}”", n) for name, n in zip(dataset.classes, counts, strict=True)]
        blocks.insert(
            -1, Table("flow", "Rows and cases.", pd.DataFrame(steps, columns=["Step", "n"]).set_index("Step"))
        )
    return replace(section, blocks=[*blocks, *_codings(analysis)])


def _codings(analysis: LogisticAnalysis) -> Iterator[Block]:
    """SPSS's "Categorical Variables Codings", with each level's outcomes, which show an empty cell."""
    dataset, design = analysis.dataset, analysis.model.solution_.design
    tables = {}
    for position, reference in design.references.items():
        column = dataset.X.iloc[:, position]
        counts = np.zeros((len(column.cat.categories), len(dataset.classes)), dtype=int)
        known = column.notna().to_numpy()
        np.add.at(
            counts, (column.cat.codes[known], dataset.y[known]), analysis.cases.weights[known].astype(int)
        )
        levels = [f"{level} (reference)" if level == reference else level for level in column.cat.categories]
        tables[dataset.label(str(column.name))] = pd.DataFrame(counts, levels, list(dataset.classes))
    if tables:
        frame = pd.concat(tables, names=["Predictor", "Level"])
        note = "Each level but the reference has a 0/1 indicator."
        yield Table("codings", "Categorical variables: cases by level and outcome.", frame, note=note)
