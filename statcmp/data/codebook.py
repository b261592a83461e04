"""The codebook: a spreadsheet of each column's role, type and labels, like SPSS's Variable View."""

import csv
import io
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from itertools import dropwhile
from pathlib import Path
from typing import Any

import pandas as pd

from statcmp.data.names import as_text, find, folded, listed, match, tidy_name
from statcmp.data.reading.encoding import detect_encoding, guess_name, hint_at_encoding
from statcmp.data.reading.files import DAMAGE
from statcmp.data.reading.missing_codes import parse_range
from statcmp.data.reading.substitutions import parse_substitutions
from statcmp.data.reading.workbook import read_sheet
from statcmp.data.roles.kinds import has_fractions
from statcmp.errors import InputError, unknown_name

DECLARATION_HEADINGS = ("role", "type", "label", "unit", "missing", "substitutions", "plausible", "reference")
HEADINGS = ("column", *DECLARATION_HEADINGS, "values", "question", "inferred")
INFERRED_HEADINGS = ("role", "type")
GROUPS = ("groups", "groups:fill", "groups:stem", *(f"groups:stem{cuts}" for cuts in range(2, 10)))
ROLES = ("outcome", "predictor", "excluded", "identifier", *GROUPS)
TYPES = ("numeric", "categorical", "text", "date")
MAX_BYTES = 20 * 10**6
# What a spreadsheet might turn into a formula, a number, a truth value or a date, as it does `SEPT2`.
SPREADSHEET_WOULD_CONVERT = re.compile(
    r"(?is)[\W\d].*|true|false|wahr|falsch|vrai|faux|verdadero|falso|vero|waar|onwaar"
    r"|(jan|ene|gen|feb|fév|m[aä]r|a[pbv]r|ma[yijg]|mei|jun|giu|jul|jui|lug|aug|ago|aoû|se[pt]|o[cku]t|nov"
    r"|d[eéi][cz])[^\W\d]*[-/. ]*\d+"
)


@dataclass(frozen=True)
class Codebook:
    """The filled cells of a codebook. Each field maps a column's name to what is declared about it."""

    roles: dict[str, str] = field(default_factory=dict)
    types: dict[str, str] = field(default_factory=dict)
    labels: dict[str, str] = field(default_factory=dict)
    units: dict[str, str] = field(default_factory=dict)
    missing: dict[str, list[str]] = field(default_factory=dict)
    substitutions: dict[str, dict[str, str]] = field(default_factory=dict)
    plausible: dict[str, tuple[float, float]] = field(default_factory=dict)
    reference_levels: dict[str, str] = field(default_factory=dict)
    guessed_encoding: str | None = None


def codebook_text(rows: pd.DataFrame, separator: str) -> str:
    """Return a codebook as CSV text.

    A cell that a spreadsheet would convert gets a leading apostrophe, which `read_codebook` drops.
    """
    guarded = rows.map(lambda cell: f"'{cell}" if SPREADSHEET_WOULD_CONVERT.fullmatch(cell) else cell)
    return guarded.to_csv(sep=separator, index=False, lineterminator="\r\n")


def read_codebook(given: Any, table: pd.DataFrame) -> Codebook:
    """Read a codebook from a file or a DataFrame, and check it against the table."""
    if given is None:
        return Codebook()
    cells, guess = _read_rows(given)
    with hint_at_encoding(guess, (), "codebook"):
        return replace(_parse_rows(_records(cells), table), guessed_encoding=guess)


def _parse_rows(rows: list[dict[str, str]], table: pd.DataFrame) -> Codebook:
    book = Codebook()
    names = dict.fromkeys(table.columns)
    seen: set[str] = set()
    rows = [_without_inferred(row) for row in rows]
    # If every column has its row, the other rows are not misspelt, but about columns that were dropped.
    if set(names) <= {find(row["column"], names) for row in rows}:
        rows = [row for row in rows if find(row["column"], names)]
    for row in rows:
        if not (find(row["column"], names) or any(row.get(heading) for heading in DECLARATION_HEADINGS)):
            continue
        name = match("column in the codebook", row["column"], names)
        if name in seen:
            raise InputError(f"The codebook has two rows for {name!r}. Remove one.")
        seen.add(name)
        if role := row.get("role"):
            book.roles[name] = _match_word("role", role.replace(" ", ""), ROLES, name)
        if kind := row.get("type"):
            book.types[name] = _match_word("type", kind, TYPES, name)
        if codes := row.get("missing"):
            book.missing[name] = _split_missing_codes(codes, table[name])
        if row.get("substitutions"):
            book.substitutions[name] = parse_substitutions(row["substitutions"], name)
        if row.get("plausible"):
            book.plausible[name] = plausible_bounds(row["plausible"], name)
        if label := row.get("label"):
            book.labels[name] = label
        if unit := row.get("unit"):
            book.units[name] = unit
        if reference := row.get("reference"):
            book.reference_levels[name] = reference
    return book


def inferred_text(row: Mapping[str, str]) -> str:
    """Return a row's `inferred` cell, which records the role and type that statcmp filled in."""
    return "; ".join(row[heading] for heading in INFERRED_HEADINGS if row.get(heading))


def _without_inferred(row: dict[str, str]) -> dict[str, str]:
    """Blank a role and type that the user has not edited, so that they are inferred again from the data."""
    if folded(row.get("inferred", "")) != folded(inferred_text(row)):
        return row
    return row | dict.fromkeys(INFERRED_HEADINGS, "")


def plausible_bounds(given: object, name: str) -> tuple[float, float]:
    """Parse a plausible range, given as text or as a pair of numbers."""
    text = given if isinstance(given, str) else " thru ".join(map(as_text, listed(given)))
    bounds = parse_range(re.sub(r"(?<=\d) ?[-–] ?(?=\d)", " thru ", text))
    if bounds is None or bounds[0] >= bounds[1]:
        raise InputError(
            f"Write the plausible range of {name!r} as '50 thru 300' or '0 thru hi', not {text!r}."
        )
    return bounds


def _match_word(heading: str, cell: str, known: tuple[str, ...], name: str) -> str:
    if folded(cell) not in known:
        raise unknown_name(f"{heading} of {name!r} in the codebook,", cell, known)
    return folded(cell)


def _split_missing_codes(cell: str, column: pd.Series) -> list[str]:
    """Split a `missing` cell at semicolons, and numbers also at spaces and at non-decimal commas."""
    codes = []
    for part in (part.strip() for part in cell.split(";")):
        if not re.fullmatch(r"[-−\d.,\s]+", part) or re.search(r"\d\s*-\s", part):
            codes.append(part)
        elif column.dtype.kind in "fi" and not has_fractions(column):
            codes += re.split(r"[,\s]+", part)
        else:
            codes += re.split(r",?\s+", part)
    return [code.replace("−", "-") for code in codes if code]


def _records(rows: list[list[Any]]) -> list[dict[str, str]]:
    """Return each row under the headings as a mapping from heading to cell."""
    cells = [["" if cell is None else tidy_name(cell).removeprefix("'") for cell in row] for row in rows]
    cells = [row for row in cells if any(row)]
    if not cells:
        raise InputError("The codebook is empty. Make one with `statcmp inspect`.")
    start = next((position for position, row in enumerate(cells) if _holds_headings(row)), None)
    if start is None:
        raise InputError("The codebook has no heading 'column'. Make one with `statcmp inspect`.")
    headings = _standard_headings(cells[start])
    records = [dict(zip(headings, row, strict=False)) for row in cells[start + 1 :]]
    return [record for record in records if record.get("column")]


def _holds_headings(cells: list[str]) -> bool:
    return any(re.fullmatch(r"(?i)column( \S+)?", cell.strip(' "')) for cell in cells)


def _standard_headings(cells: list[str]) -> list[str]:
    """Return the standard heading that each cell names, or "" for an extra column.

    The first word is enough, as in `missing codes`, unless another cell has that heading exactly.
    """
    exact = [find(cell, HEADINGS) for cell in cells]
    headings: list[str] = []
    for cell, heading in zip(cells, exact, strict=True):
        first_word = find(cell.partition(" ")[0], HEADINGS)
        if not (heading or first_word) and get_close_matches(cell.casefold(), HEADINGS, cutoff=0.75):
            raise unknown_name("heading in the codebook", cell, HEADINGS)
        heading = heading or (None if first_word in exact else first_word)
        if heading in headings and heading in ("column", "inferred", *DECLARATION_HEADINGS):
            raise InputError(f"The codebook has two headings for {heading!r}. Rename or remove one.")
        headings.append(heading or "")
    return headings


def _read_rows(given: object) -> tuple[list[list[Any]], str | None]:
    """Return a codebook's rows, and its file's encoding if that is a guess."""
    if isinstance(given, pd.DataFrame):
        frame = given if "column" in given.columns else given.reset_index()
        return [list(frame), *frame.astype(object).where(frame.notna(), None).to_numpy().tolist()], None
    if not isinstance(given, str | Path) or not (path := Path(given).expanduser()).is_file():
        raise InputError(f"`codebook` must be a DataFrame or an existing file, not {str(given)[:200]!r}.")
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path.name!r} is too large for a codebook, which has one row for each column.")
    raw = path.read_bytes()
    try:
        if raw.startswith(b"PK"):
            columns = read_sheet(raw, 1, None).columns
            return [list(row) for row in zip(*(cells.to_pylist() for cells in columns), strict=True)], None
        detected = detect_encoding(raw)
        return _text_rows(raw.decode(detected or "utf-8")), guess_name(detected, raw)
    except (UnicodeError, csv.Error, *DAMAGE) as error:
        raise InputError(f"The codebook {path.name!r} cannot be read. Save it as CSV UTF-8.") from error


def _text_rows(text: str) -> list[list[str]]:
    """Split CSV text into rows, guessing the separator and undoing a spreadsheet's double quoting."""

    def split(text: str, separator: str) -> list[list[str]]:
        return list(csv.reader(io.StringIO(text, newline=""), delimiter=separator))

    lines = text.splitlines(keepends=True)  # a title, or Excel's `sep=;`, may stand above the headings
    lines = (
        list(dropwhile(lambda line: not _holds_headings(re.split("[,;\t]", line.strip())), lines)) or lines
    )
    if not (text := "".join(lines)).strip():
        return []
    separator = max(",;\t", key=lines[0].count)
    rows = split(text, separator)
    if len({len(row) for row in rows if row}) == 1 and not rows[0][-1].endswith((",", ";")):
        return rows
    # A spreadsheet that expects the other separator takes each line for a cell, and quotes it once more.
    other = "," if separator == ";" else ";"
    unwrapped = split("\n".join(other.join(row).rstrip(other) for row in split(text, other)), separator)
    return unwrapped if len({len(row) for row in unwrapped if row}) == 1 else rows
