"""The display layer: how a table is printed as text and as HTML, by any layer of statcmp.

A test, a fitted model or an inspection shows itself as one `Table`, which it describes by a `Printout`.
A report holds the same tables among its paragraphs and figures, so both are laid out by the same code.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from math import isnan

import pandas as pd
lazy from jinja2 import Environment, PackageLoader
lazy from markupsafe import Markup

from statcmp.printout.table import SCREEN, Medium, Table
from statcmp.printout.text import UNAVAILABLE, p_equals, printable
from statcmp.printout.text import pvalue as pvalue

MAX_ROWS = 40


@dataclass(frozen=True)
class Printout:
    """A short display of a title, a table and notes. A named index is shown, and a long table is cut."""

    title: str
    table: pd.DataFrame | None = None
    notes: Sequence[str] = ()
    most_rows: int = MAX_ROWS

    @classmethod
    def from_row(cls, title: str, cells: Mapping[str, object], notes: Sequence[str] = ()) -> Printout:
        return cls(title, pd.DataFrame([cells]), notes)

    def text(self) -> str:
        return self._as_table().text(self._medium)

    def html(self) -> str:
        return environment().get_template("printout.html").render(block=self._as_table(), medium=self._medium)

    @property
    def _medium(self) -> Medium:
        return Medium(SCREEN.width, max_rows=self.most_rows)

    def _as_table(self) -> Table:
        whole = pd.DataFrame() if self.table is None or self.table.empty else self.table
        shown = whole[: self.most_rows].reset_index(drop=not any(whole.index.names), allow_duplicates=True)
        cells = shown.astype(object).map(_format_cell).rename(columns=_format_cell)
        cut = [f"… and {len(whole) - len(shown):,} more."] if len(shown) < len(whole) else []
        return Table("", self.title, cells, note="\n".join([*cut, *self.notes]))


class Printable:
    """A mixin that shows `_printout()` in a terminal and in a notebook. A dataclass needs `repr=False`."""

    def _printout(self) -> Printout:
        raise NotImplementedError

    def __repr__(self) -> str:
        return self._printout().text()

    def _repr_html_(self) -> str:
        return self._printout().html()


def number(value: float) -> str:
    """Format a number to four significant figures, with a minus sign that Python can read back."""
    if isnan(value):
        return UNAVAILABLE
    return f"{value:,.0f}" if 1e4 <= abs(value) < 1e9 else f"{value:z.4g}"


def interval(low: float, high: float) -> str:
    return UNAVAILABLE if isnan(low) or isnan(high) else f"{number(low)} to {number(high)}"


def chi_square(statistic: float, df: float, p: float) -> str:
    return f"χ² = {number(statistic)} on {df:g} df, {p_equals(p)}"


def _format_cell(value: object) -> str:
    return number(value) if isinstance(value, float) else " ".join(str(value).split())


@cache
def environment() -> Environment:
    """Return the Jinja environment of the HTML templates, which escapes all that it is given."""
    # Imported here, so that computing a statistic does not wait for Jinja to load.
    environment = Environment(
        loader=PackageLoader("statcmp.printout"),
        autoescape=True,
        finalize=lambda value: value if isinstance(value, Markup) else printable(str(value)),
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["kind"] = lambda block: type(block).__name__
    return environment
