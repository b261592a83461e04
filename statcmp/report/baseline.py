"""Table 1 of every report, drawn from the figures of `evaluation.baseline`."""

import math
from collections.abc import Callable, Iterator, Mapping
from decimal import Decimal
from itertools import groupby
from operator import attrgetter
from typing import Any

import pandas as pd

from statcmp.data.names import NO, folded
from statcmp.data.ranges import MIN_FOR_THREE_DIGITS, MIN_SUMMARISED
from statcmp.evaluation.baseline import ALL, MAX_SKEWNESS, MIN_DISTINCT
from statcmp.report.document import wording
from statcmp.report.document.blocks import Table

SUMMARIES = {"count": "n (%)", "mean": "mean (SD)", "median": "median (IQR)"}


def baseline_table(
    baseline: pd.DataFrame,
    label: Callable[[str], str],
    caption: str,
    *,
    name: str = "baseline",
    missing_before_exclusion: Mapping[str, int] | None = None,
) -> Table:
    """Draw the result of `summarise_baseline`. Its CSV file holds the same rounded cells."""
    records = list(baseline.reset_index().itertuples())
    sizes = {record.group: record.n + record.missing for record in records}
    headings = [f"{group or 'All'} (n = {wording.count(size)})" for group, size in sizes.items()]
    rows = []
    for variable, own in groupby(records, attrgetter("variable")):
        by_level = {level: list(cells) for level, cells in groupby(own, attrgetter("level"))}
        overall: Any = next(iter(by_level.values()))[0]
        n_missing = (missing_before_exclusion or {}).get(variable, int(overall.missing))
        once = [n_missing, wording.fixed(overall.smd, 2), wording.pvalue(overall.pvalue)]
        heading = f"{label(variable)}, {SUMMARIES[overall.summary]}"
        if _is_yes_or_no(list(by_level)):
            *_, yes = by_level
            heading, by_level = f"{label(variable)}: {yes}, n (%)", {"": by_level[yes]}
        for level in dict.fromkeys(["", *by_level]):
            shown: list[str | None] = [_format_cell(cell, overall) for cell in by_level.get(level, ())]
            shown = shown or [None] * len(sizes)
            rows.append([heading, level, *shown, *([None] * len(once) if level else once)])
    frame = pd.DataFrame(rows, columns=["Characteristic", "", *headings, "Missing", "SMD", "p"], dtype=object)
    is_empty = {
        "Missing": not frame["Missing"].any(),
        "SMD": len(sizes) < 3,
        "p": baseline["test"].isna().all(),
    }
    frame = frame.drop(columns=[column for column, empty in is_empty.items() if empty])
    notes = list(_notes(baseline, frame))
    if any((missing_before_exclusion or {}).values()):
        notes.append("Missing counts those who were left out for lack of that value.")
    return Table(name, caption, frame.set_index(["Characteristic", ""]), note=" ".join(notes), nested=True)


def _is_yes_or_no(levels: list[str]) -> bool:
    """Tell whether the first of two levels is a plain no, so that the second says all."""
    return len(levels) == 2 and folded(levels[0]) in NO


def _notes(baseline: pd.DataFrame, frame: pd.DataFrame) -> Iterator[str]:
    if (baseline["summary"] != "count").any():
        yield (
            f"A number is given as mean (standard deviation) if its skewness is within ±{MAX_SKEWNESS} and "
            f"it has at least {MIN_FOR_THREE_DIGITS} values, {MIN_DISTINCT} of them distinct; otherwise as "
            "median (first to third quartile)."
        )
    if frame.eq(wording.UNAVAILABLE).any(axis=None):
        yield f"Fewer than {MIN_SUMMARISED} values are not summarised."
    yield "Percentages are of those with a value." if "Missing" in frame else "No value was missing."
    if "SMD" in frame:
        n_groups = len(baseline.index.unique("group").drop(ALL))
        yield f"SMD: absolute standardised difference{', averaged over pairs of groups' * (n_groups > 2)}."
    if "p" in frame:
        tests = baseline.dropna(subset="test").groupby("summary", sort=False)["test"].unique()
        by_summary = (f"{summary}s, {wording.listed(names, last='or')}" for summary, names in tests.items())
        yield f"P-values: for {'; for '.join(by_summary)}."


def _format_cell(cell: Any, overall: Any) -> str:
    if cell.summary == "count":
        return wording.count_and_share(cell.count, cell.n)
    if math.isnan(cell.median):
        return wording.UNAVAILABLE
    if cell.summary == "median":
        return _format_quartiles((cell.median, cell.q1, cell.q3), cell.n)
    # Every group gets the decimals that give the overall mean three figures, and its SD at least two.
    digits = -math.floor(math.log10(min(overall.sd / 10, max(abs(overall.mean), overall.sd) / 100)))
    return f"{_format_number(cell.mean, digits)} ({_format_number(cell.sd, digits)})"


def _format_quartiles(quartiles: tuple[float, ...], n_values: float) -> str:
    """Format quartiles to the same decimals, but with no zero in place of a figure that was rounded off."""
    figures = 2 if n_values < MIN_FOR_THREE_DIGITS else 3
    needed = [-int(Decimal(f"{value:.4g}").as_tuple().exponent) for value in quartiles]
    median, low, high = (
        _format_number(value, max(digits, min(max(needed), figures - 1 - Decimal(value).adjusted())))
        for value, digits in zip(quartiles, needed, strict=True)
    )
    return f"{median} ({low} to {high})"


def _format_number(value: float, digits: int) -> str:
    """Format a number without a thousands comma below 10,000, since it may be a year."""
    text = wording.fixed(value, max(digits, 0))
    return text.replace(",", "") if abs(value) < 10_000 else text
