"""Reading an Excel sheet as a grid of cells.

calamine reads the values. The XML is scanned for what it does not report: the size before loading, formulas
without a stored value, and per cent formats.
"""

import io
import re
import string
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from typing import IO
from xml.etree import ElementTree

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from python_calamine import CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from statcmp.data.names import find, match
from statcmp.data.reading.cells import ANY_NUMBER, CellGrid, Cells, all_match, from_rows
from statcmp.data.reading.files import check_shape, check_size
from statcmp.data.reading.layout import find_header
from statcmp.errors import InputError, quoted

SCANNED_BYTES = 2**22
OVERLAP = 2**14  # more than the longest formula
DIGITS, LETTERS = string.digits.encode(), string.ascii_uppercase.encode()
FILLED = re.compile(rb"""c [^<>]*?\br=["']([A-Z]+[0-9]{1,18})["'][^<>]*(?<!/)>""")
FORMULA = re.compile(
    rb"""c (?=[^<>]*?\br=["'](?P<cell>[A-Z]+(?P<row>[0-9]{1,18})))(?P<attributes>[^<>]*)>\s*"""
    rb"""<f\b[^<>]*?(?:/>|>[^<]*</f>)\s*(?:<v ?/>|<v>(?P<value>[^<]*)</v>)?\s*</c>"""
)
STYLED = (
    rb"""c (?=[^<>]*?\bs=["'](?:%b)["'])(?![^<>]*?\bt=["'][^n])"""
    rb"""[^<>]*?\br=["']([A-Z]+)([0-9]{1,18})["'][^<>]*(?<!/)>"""
)
BUILT_IN_FORMATS = {"9": "0%", "10": "0.00%"}
LITERAL = re.compile(r'"[^"]*"|\[[^\]]*\]|[\\_*].')  # in a number format; a % in it does not scale
MAX_SHEET_CELLS = 30_000_000
MAX_SHEET_BYTES = 1_500_000_000


def scan_workbook(raw: bytes) -> dict[str, list[tuple[int, str]]]:
    """Check a workbook's size, and return by sheet the row and name of each formula without a value.

    A small archive can unpack to gigabytes, and one far-off cell makes the reader fill the gap.
    """
    with zipfile.ZipFile(io.BytesIO(raw)) as archive:
        check_size(sum(part.file_size for part in archive.infolist()), MAX_SHEET_BYTES, "bytes unpacked")
        if "xl/workbook.xml" not in archive.namelist():
            raise InputError("The file is a document but not an .xlsx workbook. Save it as .xlsx or CSV.")
        # Programs that write formulas ask for this, and a spreadsheet drops it on saving.
        is_unopened = b'fullCalcOnLoad="1"' in archive.read("xl/workbook.xml")
        spanned, uncomputed = 0, {}
        for name in archive.namelist():
            if name.endswith(".xml"):
                with archive.open(name) as part:
                    n_cells, cells = _scan_part(part, is_unopened)
                spanned += n_cells
                check_size(spanned, MAX_SHEET_CELLS, "cells up to its last filled row and column")
                if cells:
                    uncomputed[_sheet_name(archive, name)] = cells
        return uncomputed


def per_cent_cells(raw: bytes, sheet: str) -> dict[int, list[int]]:
    """Return, by column, the rows of a sheet's numbers that are formatted as per cent. Both from 0."""
    rows = defaultdict(list)
    with zipfile.ZipFile(io.BytesIO(raw)) as archive:
        if styles := _per_cent_styles(archive):
            styled = re.compile(STYLED % b"|".join(styles))
            for name in archive.namelist():
                if name.endswith(".xml") and _sheet_name(archive, name) == sheet:
                    for block in _blocks(archive.open(name)):
                        for letters, row in styled.findall(block):
                            rows[letters].append(int(row) - 1)
    return {_column_number(letters) - 1: found for letters, found in rows.items()}


def _per_cent_styles(archive: zipfile.ZipFile) -> list[bytes]:
    """Return the numbers of the cell styles that show a value times 100."""
    if "xl/styles.xml" not in archive.namelist():
        return []
    styles = ElementTree.fromstring(archive.read("xl/styles.xml"))
    own = {x.get("numFmtId", ""): x.get("formatCode", "") for x in styles.iterfind("{*}numFmts/{*}numFmt")}
    ids = {key for key, code in (BUILT_IN_FORMATS | own).items() if "%" in LITERAL.sub("", code)}
    return [
        b"%d" % at for at, x in enumerate(styles.iterfind("{*}cellXfs/{*}xf")) if x.get("numFmtId") in ids
    ]


def _blocks(part: IO[bytes]) -> Iterator[bytes]:
    """Yield a part of the archive in overlapping blocks, so that each cell lies whole in one."""
    block = b""
    while more := part.read(SCANNED_BYTES):
        block = block[-OVERLAP:] + more
        yield block


def _scan_part(part: IO[bytes], is_unopened: bool) -> tuple[int, list[tuple[int, str]]]:
    """Return the number of cells up to the last filled row and column, and the valueless formulas."""
    last_row, last_letters = 0, b""
    blank, zero, has_other_values = set(), set(), False
    for block in _blocks(part):
        filled = FILLED.findall(block)
        letters, rows = {name.rstrip(DIGITS) for name in filled}, {name.lstrip(LETTERS) for name in filled}
        last_row = max(last_row, *map(int, rows), 0)
        last_letters = max([last_letters, *letters], key=lambda name: (len(name), name))
        for formula in FORMULA.finditer(block) if b"</f>" in block else ():
            cell = int(formula["row"]) - 1, formula["cell"].decode()
            if not formula["value"] and b'"str"' not in formula["attributes"]:
                blank.add(cell)
            elif formula["value"] == b"0" and is_unopened:
                zero.add(cell)  # XlsxWriter, and so pandas, stores 0 for every formula
            else:
                has_other_values = True
    return last_row * _column_number(last_letters), sorted(blank if has_other_values else blank | zero)


def _column_number(letters: bytes) -> int:
    """Return a column's number, 1 for A and 27 for AA. Nine letters are far past any limit."""
    return sum((LETTERS.index(letter) + 1) * 26**place for place, letter in enumerate(letters[::-1][:9]))


def _sheet_name(archive: zipfile.ZipFile, part: str) -> str:
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    ids = {link.get("Id") for link in links if f"/{part}".endswith("/" + link.get("Target", "").lstrip("/"))}
    sheets = ElementTree.fromstring(archive.read("xl/workbook.xml")).findall(".//{*}sheet")
    return next((sheet.get("name", "") for sheet in sheets if ids & set(sheet.attrib.values())), "")


def read_sheet(raw: bytes, sheet: str | int | None, decimal: str | None) -> CellGrid:
    """Read the chosen sheet, or else the only one that holds a table."""
    is_xlsx = raw.startswith(b"PK")
    uncomputed = scan_workbook(raw) if is_xlsx else {}
    book = CalamineWorkbook.from_filelike(io.BytesIO(raw))
    if sheet is None:
        chosen = _only_table(book)
    else:
        names = book.sheet_names
        by_number = {str(number): name for number, name in enumerate(names, 1)}
        name = find(sheet, names) or by_number.get(str(sheet)) or match("sheet", sheet, names)
        chosen = book.get_sheet_by_name(name, load_merged_cells=True)
    per_cent = per_cent_cells(raw, chosen.name) if is_xlsx else {}
    return replace(_grid(chosen, decimal, per_cent), uncomputed=uncomputed.get(chosen.name, ()))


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


def _cell_text(cell: object, decimal: str) -> str:
    """Return a cell as text. A fourth decimal is added to 1.234, so that it cannot be taken for 1234."""
    if isinstance(cell, timedelta):
        cell = cell / timedelta(days=1)  # as Excel itself stores it
    if not isinstance(cell, float):
        return str(cell)
    text = str(cell).removesuffix(".0")
    has_three_decimals = text[-4:-3] == "." and "e" not in text
    return (text + "0" if has_three_decimals else text).replace(".", decimal)


def _grid(sheet: CalamineSheet, decimal: str | None, per_cent: dict[int, list[int]]) -> CellGrid:
    if not sheet.height:
        raise InputError(f"Sheet {sheet.name!r} is empty. Choose another with `sheet`.")
    check_shape(sheet.height, sheet.width)
    columns = from_rows([_cell_text(cell, decimal or ".") for cell in row] for row in sheet.iter_rows())
    description = f"Excel workbook, sheet {sheet.name!r}."
    if per_cent and (partly := _show_per_cent(columns, per_cent, sheet, decimal or ".")):
        description += (
            f" Only some numbers are formatted as per cent in column {', '.join(map(str, partly))}, "
            "so all are read as stored: 45% as 0.45."
        )
    if decimal is None:
        columns = [_with_one_mark(column, position) for position, column in enumerate(columns, 1)]
    _fill_merged(columns, sheet)
    return CellGrid(columns, description)


def _show_per_cent(
    columns: list[Cells], per_cent: dict[int, list[int]], sheet: CalamineSheet, decimal: str
) -> list[int]:
    """Rewrite a stored 0.45 as `45%`, as Excel shows and exports it.

    A column that also holds plain numbers stays as stored, on one scale. The numbers of such columns are
    returned.
    """
    grid, start, partly = CellGrid(columns, ""), 0, []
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
        shown = [_cell_text(float(f"{100 * number:.15g}"), decimal) + "%" for number in stored]
        columns[position] = pc.replace_with_mask(cells, pa.array(is_shown), pa.array(shown, cells.type))
    return partly


def _with_one_mark(cells: Cells, position: int) -> Cells:
    """Give a column's true numbers a decimal comma if others were typed as text with one."""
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
    """Copy a cell that is merged down a column, such as a patient's identifier, to each of its rows."""
    sources: dict[int, np.ndarray] = {}
    for (top, left), (bottom, right) in sheet.merged_cell_ranges or ():
        position = left - (sheet.start or (0, 0))[1]
        if left == right and 0 <= position < len(columns):
            if position not in sources:
                sources[position] = np.arange(len(columns[position]))
            sources[position][top : bottom + 1] = top
    for position, rows in sources.items():
        columns[position] = columns[position].take(rows)
