"""Excel workbooks: from a sheet to a grid of cells."""

import io
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from python_calamine import CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from statcmp.data.limits import check_shape
from statcmp.data.names import find, match
from statcmp.data.reading.cells import Cells, from_rows
from statcmp.data.reading.grid import Grid
from statcmp.data.reading.header import find_header
from statcmp.data.reading.numerals import ANY_NUMBER, all_match
from statcmp.data.reading.workbook_parts import per_cent_cells, scan_workbook
from statcmp.errors import InputError, quoted


def read_sheet(raw: bytes, sheet: str | int | None, decimal: str | None) -> Grid:
    """The cells of the chosen sheet, or of the only one with a table."""
    is_xlsx = raw.startswith(b"PK")
    uncomputed = scan_workbook(raw) if is_xlsx else {}
    book = CalamineWorkbook.from_filelike(io.BytesIO(raw))
    chosen = _only_table(book) if sheet is None else _named_sheet(book, sheet)
    per_cent = per_cent_cells(raw, chosen.name) if is_xlsx else {}
    return replace(_grid(chosen, decimal, per_cent), uncomputed=uncomputed.get(chosen.name, ()))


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


def _grid(sheet: CalamineSheet, decimal: str | None, per_cent: dict[int, list[int]]) -> Grid:
    if not sheet.height:
        raise InputError(f"Sheet {sheet.name!r} is empty. Choose another with `sheet`.")
    check_shape(sheet.height, sheet.width)
    columns = from_rows([_spelt(cell, decimal or ".") for cell in row] for row in sheet.iter_rows())
    description = f"Excel workbook, sheet {sheet.name!r}."
    if per_cent and (partly := _show_per_cent(columns, per_cent, sheet, decimal or ".")):
        description += (
            f" Only some numbers are formatted as per cent in column {', '.join(map(str, partly))}, "
            "so all are read as stored: 45% as 0.45."
        )
    if decimal is None:
        columns = [_with_one_mark(column, position) for position, column in enumerate(columns, 1)]
    _fill_merged(columns, sheet)
    return Grid(columns, description)


def _show_per_cent(
    columns: list[Cells], per_cent: dict[int, list[int]], sheet: CalamineSheet, decimal: str
) -> list[int]:
    """Spell a stored 0.45 as `45%`, as Excel shows and exports it.

    A column whose data also hold plain numbers stays as stored, on one scale. Its number is returned.
    """
    grid, start, partly = Grid(columns, ""), 0, []
    with suppress(InputError):  # the user is asked when the table is sought
        start = find_header(grid, np.flatnonzero(grid.filled), None).start
    for position, cells in enumerate(columns):
        if not (rows := per_cent.get(position + (sheet.start or (0, 0))[1])):
            continue
        is_number = pc.match_substring_regex(cells, ANY_NUMBER).fill_null(False).to_numpy()
        is_shown = is_number & np.isin(np.arange(len(cells)), rows)
        if is_shown[start:].any() and (is_number != is_shown)[start:].any():
            partly.append(position + 1)
            continue
        stored = (float(cell.replace(",", ".")) for cell in cells.filter(is_shown).to_pylist())
        # Excel keeps 15 digits, which also hides that 100 * 0.07 is 7.000000000000001.
        shown = [_spelt(float(f"{100 * number:.15g}"), decimal) + "%" for number in stored]
        columns[position] = pc.replace_with_mask(cells, pa.array(is_shown), pa.array(shown, cells.type))
    return partly


def _with_one_mark(cells: Cells, position: int) -> Cells:
    """Where some numbers were typed as text with a decimal comma, the true numbers get a comma too."""
    typed = cells.filter(pc.match_substring_regex(cells, r"^-?\d+,\d+\s?%?$"))
    if not len(typed):
        return cells
    if all_match(typed, r"^-?[1-9]\d{0,2},\d{3}\s?%?$"):
        raise InputError(
            f"In column {position}, the comma of the text {typed[0].as_py()!r} could mark decimals or "
            "thousands. Read the file with `decimal` set to ',' or '.'."
        )
    return pc.replace_substring_regex(cells, r"^(-?\d+)\.(\d{1,2}|\d{4,})(%?)$", r"\1,\2\3")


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
