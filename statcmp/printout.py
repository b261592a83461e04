"""How the objects below the reports show themselves: tests, fitted models and the look at a table."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from html import escape
from math import isnan

import pandas as pd

MAX_ROWS = 40


@dataclass(frozen=True)
class Printout:
    """A title, a table and notes, as text or HTML. A named index is shown, and a long table is cut."""

    title: str
    table: pd.DataFrame | None = None
    notes: Sequence[str] = ()
    most_rows: int = MAX_ROWS

    @classmethod
    def of_row(cls, title: str, cells: Mapping[str, object], notes: Sequence[str] = ()) -> "Printout":
        return cls(title, pd.DataFrame([cells]), notes)

    def text(self) -> str:
        cells = self._cells()
        body = [] if cells is None else _aligned(cells)
        return "\n".join([self.title, *body, *self._notes()])

    def html(self) -> str:
        cells, body = self._cells(), ""
        if cells is not None:
            sides = ["right" if _are_numbers(column) else "left" for _, column in cells.items()]
            head = _row("th", list(cells.columns), sides)
            rows = "".join(_row("td", row, sides) for row in cells.to_numpy().tolist())
            body = f"<table><thead>{head}</thead><tbody>{rows}</tbody></table>"
        notes = "".join(f"<p>{escape(note)}</p>" for note in self._notes())
        # The two classes keep JupyterLab from typesetting a label such as $x$.
        title = f"<p><b>{escape(self.title)}</b></p>"
        return f'<div class="tex2jax_ignore mathjax_ignore">{title}{body}{notes}</div>'

    def _cells(self) -> pd.DataFrame | None:
        if self.table is None or self.table.empty:
            return None
        table = self.table[: self.most_rows]
        table = table.reset_index(drop=not any(table.index.names), allow_duplicates=True)
        return table.astype(object).map(_cell).rename(columns=_cell)

    def _notes(self) -> list[str]:
        rest = 0 if self.table is None else len(self.table) - self.most_rows
        return [f"… and {rest:,} more.", *self.notes] if rest > 0 else list(self.notes)


class Printable:
    """Shows `_printout()` in a terminal and in a notebook. A dataclass needs `repr=False`."""

    def _printout(self) -> Printout:
        raise NotImplementedError

    def __repr__(self) -> str:
        return self._printout().text()

    def _repr_html_(self) -> str:
        return self._printout().html()


def number(value: float) -> str:
    if isnan(value):
        return "n/a"
    return f"{value:,.0f}" if 1e4 <= abs(value) < 1e9 else f"{value:z.4g}"


def interval(low: float, high: float) -> str:
    return "n/a" if isnan(low) or isnan(high) else f"{number(low)} to {number(high)}"


def pvalue(value: float) -> str:
    if isnan(value):
        return "n/a"
    return "<0.001" if value < 0.001 else f"{value:.3f}"


def chi_square(statistic: float, df: float, p: float) -> str:
    significance = "p < 0.001" if p < 0.001 else f"p = {pvalue(p)}"
    return f"χ² = {number(statistic)} on {df:g} df, {significance}"


def _cell(value: object) -> str:
    return number(value) if isinstance(value, float) else " ".join(str(value).split())


def _are_numbers(cells: pd.Series) -> bool:
    return bool(cells.str.fullmatch(r"[<-]?([\d.,e+-]+|inf)( to \S+)?|n/a|").all())


def _aligned(cells: pd.DataFrame) -> list[str]:
    columns = []
    for name, column in cells.items():
        texts = [str(name), *column]
        pad, width = str.rjust if _are_numbers(column) else str.ljust, max(map(len, texts))
        columns.append([pad(text, width) for text in texts])
    return ["  ".join(row).rstrip() for row in zip(*columns, strict=True)]


def _row(tag: str, cells: Sequence[str], sides: Sequence[str]) -> str:
    parts = (
        f'<{tag} style="text-align: {side}">{escape(cell)}</{tag}>'
        for cell, side in zip(cells, sides, strict=True)
    )
    return f"<tr>{''.join(parts)}</tr>"
