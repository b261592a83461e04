"""Codes for missing values: the usual ones, and the user's, such as `999`, `glucose=0` or `drinks=98, 99`."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd

from statcmp.data.names import as_text, folded, listed, split_column_name
from statcmp.data.provenance import Source
from statcmp.errors import InputError, quoted, unknown_name

# One number with a decimal comma, or two whole numbers: the column's own numbers decide.
NUMBER_OR_PAIR = re.compile(r"-?\d+,\d+")
PLAIN_NUMBER = r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
RANGE = re.compile(
    rf"({PLAIN_NUMBER}|lo|lowest|-inf)\s+(?:thru|through|to)\s+({PLAIN_NUMBER}|hi|highest|inf)"
)
THOUSANDS = re.compile(r"[1-9]\d{0,2},\d{3}\b")  # 1,000 would be read as 1.0
OPEN_ENDS = {"lo": "-inf", "lowest": "-inf", "hi": "inf", "highest": "inf"}
UNKNOWN_COLUMN_PREFIX = re.compile(r"(?:^|,)\s*([^\W\d_][^,]*)=")
DEFAULT_CODES = (
    *("?", ".", "NA", "na", "N/A", "n/a", "N/a", "N.A.", "n.a.", "<NA>", "NaN", "nan", "NAN", "NaT"),
    *("NULL", "null", "Null", "\\N", "#N/A", "#NULL!", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?"),
)
# These can be levels, so they are missing only among numbers.
CODES_IN_NUMBERS = (
    *("-", "--", "–", "—", "..", ","),
    *("Na", "missing", "Missing", "MISSING", "Nan", "-nan", "-NaN"),
)


def codes_by_column(entries: object, names: list[str]) -> dict[str, list[str]]:
    """Parse `missing` into each column's codes. A code without a column applies to all."""
    codes = defaultdict(list)
    for entry in _as_entries(entries):
        for name, code in _codes(as_text(entry), names):
            for owner in [name] if name else names:
                codes[owner].append(code)
    return dict(codes)


def matches_code(numbers: np.ndarray, code: str) -> np.ndarray:
    """Mark the numbers that match a code, which may be a range."""
    if bounds := parse_range(code):
        return (numbers >= bounds[0]) & (numbers <= bounds[1])
    value = pd.to_numeric(code.replace(",", "."), errors="coerce")
    if not float(value).is_integer():  # Stata's floats, for one, hold 99.9 as 99.90000153
        return (numbers == value) | (numbers == np.float32(value))
    return numbers == value


def parse_range(text: str) -> tuple[float, float] | None:
    """Return the ends of a range written as in SPSS, such as `97 thru 99` or `lo thru -1`, or None."""
    found = match_range(text)
    if found is None or THOUSANDS.search(text):
        return None
    return float(OPEN_ENDS.get(found[1], found[1])), float(OPEN_ENDS.get(found[2], found[2]))


def match_range(text: str) -> re.Match[str] | None:
    """Match a text that has the form of a range, whatever its commas mean."""
    return RANGE.fullmatch(text.strip().casefold().replace("−", "-").replace(",", "."))


def parse_numbers(spellings: pd.Index) -> np.ndarray:
    """Parse each text as a plain number with either decimal mark, or as NaN."""
    plain = spellings.astype("str").str.replace(",", ".").str.replace("−", "-")
    return np.asarray(
        pd.to_numeric(plain.where(plain.str.fullmatch(PLAIN_NUMBER)), errors="coerce"), dtype=float
    )


def match_any_code(spellings: pd.Index, codes: Sequence[str]) -> np.ndarray:
    """Mark the spellings that match one of the codes, as text or as a number."""
    is_code = spellings.isin([*codes, *map(folded, codes)])
    if codes:
        numbers = parse_numbers(spellings)
        for code in codes:
            is_code = is_code | matches_code(numbers, code)
    return is_code


def check_missing_codes(table: pd.DataFrame, source: Source, codes: Mapping[str, Sequence[str]]) -> None:
    """Refuse a code that looks like a mistyped range, such as `8-9` or `>90`, unless a cell holds it."""
    for code in dict.fromkeys(code for given in codes.values() for code in given):
        if bounds := parse_range(code):
            is_malformed = bounds[0] > bounds[1]
        else:
            is_numbers = re.fullmatch(rf"{PLAIN_NUMBER}|.*,.*", code.replace("−", "-"))
            holds_range = RANGE.search(code.casefold())
            is_malformed = bool(re.search(r"\d", code) and (holds_range or not is_numbers))
        names = [name for name, given in codes.items() if code in given]
        # A code that is given for one categorical column alone may be a level that this table lacks.
        dtype = table[names[0]].dtype
        may_be_level = len(names) == 1 and dtype.kind not in "fi" and dtype != "str"
        if not is_malformed or may_be_level:
            continue
        if not any(source.written[name].spellings()[1].isin([code, folded(code)]).any() for name in names):
            raise InputError(
                f"The code {code!r} for missing matches no cell of {quoted(names)}. Give each number, or a "
                "rising range such as '8 thru 9' or '9000 thru hi'."
            )


def missing_code_notes(given: object) -> list[str]:
    """Return the note that lists the codes given as `missing`, if there are any."""
    entries = _as_entries(given)
    return [f"Codes given as missing: {quoted(map(as_text, entries))}."] if entries else []


def _as_entries(given: object) -> list[object]:
    """Return `missing` as a list of entries. It may be a mapping by column, like pandas' `na_values`."""
    if not isinstance(given, Mapping):
        return listed(given)
    return [f"{name}={as_text(code)}" for name, codes in given.items() for code in listed(codes)]


def _codes(entry: str, names: list[str]) -> Iterator[tuple[str | None, str]]:
    """Yield an entry's codes, each with its column or None. Names may hold commas and equals signs."""
    name, text = split_column_name(entry, "=", names)
    for comma in re.finditer(",", text):
        if split_column_name(text[comma.end() :], "=", names)[0]:
            yield from _codes(entry[: len(entry) - len(text) + comma.start()], names)
            yield from _codes(text[comma.end() :], names)
            return
    for other in UNKNOWN_COLUMN_PREFIX.finditer(text):
        if name is None or other[0].startswith(","):
            raise unknown_name("column in `missing`", other[1], names)
    text = text.strip().removesuffix(",") or text
    parts = [part for piece in re.split(r",\s+", text) for part in _split_at_commas(piece)]
    whole = [] if any(map(match_range, parts)) else [text]  # a level may itself hold a comma
    yield from ((name, code) for code in dict.fromkeys([*whole, *parts]) if code)


def _split_at_commas(text: str) -> list[str]:
    """Split a list that is written without spaces, unless its commas may be within numbers."""
    if parse_range(text) and text.count(",") == 1:
        raise InputError(
            f"In `missing`, {text!r} may be one range or two codes. Write a decimal point, or put a space "
            "after the comma."
        )
    if match_range(text) or NUMBER_OR_PAIR.fullmatch(text):
        return [text]
    return [part.strip() for part in text.split(",")]
