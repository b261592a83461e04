"""Excel workbooks: from a sheet to a grid of cells."""

import io
from dataclasses import replace
from datetime import timedelta

import numpy as np
import pyarrow.compute as pc
from python_calamine import CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from statcmp.data.limits import check_shape
from statcmp.data.names import find, match
from statcmp.data.reading.cells import Cells, from_rows
from statcmp.data.reading.grid import Grid
from statcmp.data.reading.numerals import all_match
from statcmp.data.reading.workbook_parts import scan_workbook
from statcmp.errors import InputError, quoted


def read_sheet(raw: bytes, sheet: str | int | None, decimal: str | None) -> Grid:
    """The cells of the chosen sheet, or of the only one with a table."""
    uncomputed = scan_workbook(raw) if raw.startswith(b"PK") else {}
    book = CalamineWorkbook.from_filelike(io.BytesIO(raw))
    chosen = _only_table(book) if sheet is None else _named_sheet(book, sheet)
    return replace(_grid(chosen, decimal), uncomputed=uncomputed.get(chosen.name, ()))


def _named_sheet(book: CalamineWorkbook, sheet: str | int) -> CalamineSheet:
    names = book.sheet_names
    by_number = {str(number): name for number, name in enumerate(names, 1)}
    name = find(sheet, names) or by_number.get(str(sheet)) or match("sheet", sheet, names)
    return book.get_sheet_by_name(name, load_merged_cells=True)


def _only_table(book: CalamineWorkbook) -> CalamineSheet:
    sheets = [
        book.get_sheet_by_name(about.name, load_merged_cells=True)
        for about in book.sheets_metadata
        if about.typ == SheetTypeEnum.WorkSheet and about.visible == SheetVisibleEnum.Visible
    ]
    sheets = [sheet for sheet in sheets if sheet.height]
    if not sheets:
        raise InputError("The workbook has no visible sheet with data.")
    tables = [sheet for sheet in sheets if sheet.height > 1 and sheet.width > 1] or sheets
    if len(tables) > 1:
        names = quoted(sheet.name for sheet in tables)
        raise InputError(f"The workbook has tables on several sheets: {names}. Choose one with `sheet`.")
    return tables[0]


def _spelt(cell: object, decimal: str) -> str:
    """A cell as text. A number gets a fourth decimal, so that 1.234 cannot be taken for 1234."""
    if isinstance(cell, timedelta):
        cell = cell / timedelta(days=1)  # as Excel itself stores it
    if not isinstance(cell, float):
        return str(cell)
    text = str(cell).removesuffix(".0")
    has_three_decimals = text[-4:-3] == "." and "e" not in text
    return (text + "0" if has_three_decimals else text).replace(".", decimal)


def _grid(sheet: CalamineSheet, decimal: str | None) -> Grid:
    if not sheet.height:
        raise InputError(f"Sheet {sheet.name!r} is empty. Choose another with `sheet`.")
    check_shape(sheet.height, sheet.width)
    columns = from_rows([_spelt(cell, decimal or ".") for cell in row] for row in sheet.iter_rows())
    if decimal is None:
        columns = [_with_one_mark(column, position) for position, column in enumerate(columns, 1)]
    _fill_merged(columns, sheet)
    return Grid(columns, f"Excel workbook, sheet {sheet.name!r}.")


def _with_one_mark(cells: Cells, position: int) -> Cells:
    """Where some numbers were typed as text with a decimal comma, the true numbers get a comma too."""
    typed = cells.filter(pc.match_substring_regex(cells, r"^-?\d+,\d+$"))
    if not len(typed):
        return cells
    if all_match(typed, r"^-?[1-9]\d{0,2},\d{3}$"):
        raise InputError(
            f"In column {position}, the comma of the text {typed[0].as_py()!r} could mark decimals or "
            "thousands. Read the file with `decimal` set to ',' or '.'."
        )
    return pc.replace_substring_regex(cells, r"^(-?\d+)\.(\d{1,2}|\d{4,})$", r"\1,\2")


def _fill_merged(columns: list[Cells], sheet: CalamineSheet) -> None:
    """A cell merged down a column, such as a patient's identifier, applies to each of its rows."""
    sources: dict[int, np.ndarray] = {}
    for (top, left), (bottom, right) in sheet.merged_cell_ranges or ():
        position = left - (sheet.start or (0, 0))[1]
        if left == right and 0 <= position < len(columns):
            if position not in sources:
                sources[position] = np.arange(len(columns[position]))
            sources[position][top : bottom + 1] = top
    for position, rows in sources.items():
        columns[position] = columns[position].take(rows)
