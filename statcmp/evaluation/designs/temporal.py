"""Temporal validation: learn from the earlier rows, and test on the later ones."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from statcmp.data.dataset import Dataset
from statcmp.data.names import as_text, counted, match
from statcmp.data.ranges import rounded_range
from statcmp.errors import InputError
from statcmp.evaluation.designs.holdout import HELD_OUT_SHARE, Holdout
from statcmp.findings import Finding
from statcmp.models.folds import Fold

DATE_FORMATS = (
    *("%d %m %Y", "%m %d %Y", "%Y %m %d", "%d %m %y", "%m %d %y", "%y %m %d", "%m %Y", "%Y %m"),
    *("%d %b %Y", "%b %d %Y", "%d %b %y", "%b %d %y", "%d%b%Y", "%b %Y", "%b %y", "%Y %b %d", "%Y %b"),
)
TEXT_FORMATS = [
    date + clock
    for date in dict.fromkeys([*DATE_FORMATS, *(date.replace("%b", "%B") for date in DATE_FORMATS)])
    for clock in ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")
]
NUMBER_FORMATS = ("%d%m%Y", "%m%d%Y", "%m%Y")  # those with the year first are in order as numbers
TIME_ZONE = r":\d\d(?:\.\d+)? ?(?:Z|[+-]\d\d:?\d*)$"
MAX_SHORT_YEARS = 20


@dataclass(frozen=True)
class Temporal(Holdout):
    """A test set of the latest rows, for models fitted to the earlier ones."""

    name: ClassVar[str] = "time"
    article: ClassVar[str] = "a later"

    @classmethod
    def split(cls, dataset: Dataset, time: Any, split_at: Any, seed: int) -> Self:
        """Test on the rows from `split_at` on; by default on about the last 30%."""
        name = match("`time` column", time, list(dataset.table))
        times = _parse_times(dataset.table[name], dataset.rows)
        if split_at is None and (censoring := dataset.weighting.censoring):
            start = times[censoring.strata == 1].min()  # where the whole cohort was split
        elif split_at is None:
            start = times.quantile(1 - HELD_OUT_SHARE, interpolation="higher")
            if start == times.min() < times.max():  # most rows share the first time, such as a year
                start = times[times > start].min()
        else:
            start = _parse_split_at(times, split_at)
        design = cls.after((times >= start).to_numpy(), dataset.y, dataset.clusters, seed)
        [fold] = design.folds
        _check_classes(fold, dataset, name, "the split" if split_at is None else _format_time(start))
        when = "were the latest" if split_at is None else f"were from {_format_time(start)} on"
        earlier, later = (_describe_period(times.iloc[rows]) for rows in (fold.train, fold.test))
        periods = f"about {later}, after training rows of about {earlier}"
        return replace(design, chosen=f"which {when} in “{dataset.label(name)}” ({periods})")

    @classmethod
    def after(cls, is_later: np.ndarray, y: np.ndarray, clusters: np.ndarray | None, seed: int) -> Self:
        """Test on the later rows, except those of patients who also have an earlier row."""
        is_tested = is_later if clusters is None else ~np.isin(clusters, clusters[~is_later])
        findings = []
        if n_seen := np.sum(is_later & ~is_tested):
            message = (
                f"The test set leaves out {counted(n_seen, 'later row')}, since the models had learnt from "
                "the same patients or from copies."
            )
            findings.append(Finding("seen_before", message, "The scores are those for new patients."))
        fold = Fold(np.flatnonzero(~is_later), np.flatnonzero(is_tested), seed)
        return cls.on(fold, y, clusters, findings=tuple(findings))


def _parse_times(column: pd.Series, rows: np.ndarray) -> pd.Series:
    """Read a column as dates or numbers, and refuse dates that could be read in more than one way."""
    if column.hasnans:
        raise InputError(
            f"The `time` column {column.name!r} is empty in {counted(column.isna().sum(), 'row')}, first in "
            f"data row {rows[column.isna()][0]:,}. Fill them in, or leave those rows out."
        )
    if column.dtype.kind == "M":
        return column
    if column.dtype.kind in "fi":
        # A date that was typed without slashes has been read as a number, and has lost its outer zeros.
        is_whole = bool((column % 1 == 0).all())
        digits = 8 if column.max() >= 1e6 else 6
        text = column.map(f"{{:0{digits}.0f}}".format if is_whole else "{:.4f}".format)
        candidates = _possible_dates(text, NUMBER_FORMATS if is_whole else ("%m.%Y",)) or [column]
    else:
        text = column.astype(str).str.strip()
        iso = pd.to_datetime(text, format="ISO8601", errors="coerce", utc=text.str.contains(TIME_ZONE).any())
        plain = text.str.replace(r"[-./,\s]+", " ", regex=True)
        candidates = _possible_dates(plain, TEXT_FORMATS) if iso.hasnans else [iso]
    if not candidates:
        raise InputError(
            f"The `time` column {column.name!r} must hold numbers, or dates with their year that are all "
            "written alike, such as 2021-03-31."
        )
    if not all(dates.equals(candidates[0]) for dates in candidates):
        raise InputError(
            f"The dates in {column.name!r} could have the day or the month first, or the year. Write them as "
            "2021-03-31."
        )
    return candidates[0]


def _possible_dates(text: pd.Series, formats: Iterable[str]) -> list[pd.Series]:
    """Parse the text under each format that fits every cell and gives years that a study could have."""
    found = []
    for format in formats:
        if pd.isna(pd.to_datetime(text.iloc[0], format=format, errors="coerce")):
            continue
        dates = pd.to_datetime(text, format=format, errors="coerce")
        years = dates.dt.year
        # Days of the month would pass for two-digit years, but for their wide span.
        if years.between(1900, 2100).all() and ("%Y" in format or np.ptp(years) < MAX_SHORT_YEARS):
            found.append(dates)
    return found


def _describe_period(times: pd.Series) -> str:
    """Describe the span of some times. Its ends are single patients' values, so they are rounded."""
    if times.dtype.kind == "M":
        ends = [f"{time:%B %Y}" for time in (times.min(), times.max())]
    else:
        ends = [as_text(end) for end in rounded_range(times.to_numpy())]
    return " to ".join(dict.fromkeys(ends))


def _parse_split_at(times: pd.Series, split_at: Any) -> Any:
    is_date = times.dtype.kind == "M"
    try:
        start: Any = pd.to_datetime(as_text(split_at), format="ISO8601") if is_date else float(split_at)
    except TypeError, ValueError:
        example = "a date such as 2021-03-31" if is_date else "a number"
        raise InputError(
            f"`split_at` must be {example}, as {times.name!r} holds, not {split_at!r}."
        ) from None
    return start.tz_localize(None).tz_localize(times.dt.tz) if is_date else start


def _format_time(start: Any) -> str:
    if isinstance(start, pd.Timestamp):
        return str(start.tz_localize(None)).removesuffix(" 00:00:00")
    return as_text(start)


def _check_classes(fold: Fold, dataset: Dataset, name: str, start: str) -> None:
    sides = {
        f"to learn from before {start}": (fold.train, len(dataset.classes)),
        f"of new patients to test from {start} on": (fold.test, 2),
    }
    for side, (rows, fewest) in sides.items():
        if len(np.unique(dataset.y[rows])) < fewest:
            raise InputError(
                f"{name!r} leaves {counted(len(rows), 'row')} {side}, and every class is needed there. "
                "Choose another `split_at`."
            )
