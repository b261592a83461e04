"""What must be known of an .xlsx workbook's XML before its cells are loaded."""

import io
import re
import string
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from typing import IO
from xml.etree import ElementTree

from statcmp.data.limits import MOST_SHEET_BYTES, MOST_SHEET_CELLS, check_size
from statcmp.errors import InputError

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


def scan_workbook(raw: bytes) -> dict[str, list[tuple[int, str]]]:
    """Check the sizes, and give for each sheet the row and name of each formula cell that lacks a value.

    A small archive can unpack to gigabytes, and one far-off cell makes the reader fill the gap.
    """
    with zipfile.ZipFile(io.BytesIO(raw)) as archive:
        check_size(sum(part.file_size for part in archive.infolist()), MOST_SHEET_BYTES, "bytes unpacked")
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
                check_size(spanned, MOST_SHEET_CELLS, "cells up to its last filled row and column")
                if cells:
                    uncomputed[_sheet_name(archive, name)] = cells
        return uncomputed


def per_cent_cells(raw: bytes, sheet: str) -> dict[int, list[int]]:
    """For each column of a sheet, the rows that are formatted as per cent and hold no text. Both from 0."""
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
    """The numbers of the cell styles that show a value times 100."""
    if "xl/styles.xml" not in archive.namelist():
        return []
    styles = ElementTree.fromstring(archive.read("xl/styles.xml"))
    own = {x.get("numFmtId", ""): x.get("formatCode", "") for x in styles.iterfind("{*}numFmts/{*}numFmt")}
    ids = {key for key, code in (BUILT_IN_FORMATS | own).items() if "%" in LITERAL.sub("", code)}
    return [
        b"%d" % at for at, x in enumerate(styles.iterfind("{*}cellXfs/{*}xf")) if x.get("numFmtId") in ids
    ]


def _blocks(part: IO[bytes]) -> Iterator[bytes]:
    """A part of the archive in blocks that overlap, so that each cell lies whole in one."""
    block = b""
    while more := part.read(SCANNED_BYTES):
        block = block[-OVERLAP:] + more
        yield block


def _scan_part(part: IO[bytes], is_unopened: bool) -> tuple[int, list[tuple[int, str]]]:
    """The cells up to the last filled row and column, and the formulas that lack a value."""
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
    """A is 1, and AA is 27. Nine letters are far past any limit."""
    return sum((LETTERS.index(letter) + 1) * 26**place for place, letter in enumerate(letters[::-1][:9]))


def _sheet_name(archive: zipfile.ZipFile, part: str) -> str:
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    ids = {link.get("Id") for link in links if f"/{part}".endswith("/" + link.get("Target", "").lstrip("/"))}
    sheets = ElementTree.fromstring(archive.read("xl/workbook.xml")).findall(".//{*}sheet")
    return next((sheet.get("name", "") for sheet in sheets if ids & set(sheet.attrib.values())), "")
