"""The codes given as `missing`: `999` for every column, `glucose=0` or `drinks=98, 99` for one."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from statcmp.data.names import as_text, find, listed
from statcmp.errors import quoted, unknown_name

# One number with a decimal comma, or two whole numbers: the column's own numbers decide.
NUMBER_OR_PAIR = re.compile(r"-?\d+,\d+")
OTHER_NAME = re.compile(r"(?:^|,)\s*([^\W\d_][^,]*)=")


def codes_by_column(entries: object, names: list[str]) -> dict[str, list[str]]:
    codes = defaultdict(list)
    for entry in _as_entries(entries):
        for name, code in _codes(as_text(entry), names):
            for owner in [name] if name else names:
                codes[owner].append(code)
    return dict(codes)


def is_coded(numbers: np.ndarray, code: str) -> np.ndarray:
    """Which numbers a code stands for. It may be a range, as in SPSS: `97 thru 99`, `-inf thru -1`."""
    first, is_range, last = code.replace(",", ".").partition(" thru ")
    value = pd.to_numeric(first, errors="coerce")
    if is_range:
        return (numbers >= value) & (numbers <= pd.to_numeric(last, errors="coerce"))
    if value % 1:  # Stata's floats, for one, hold 99.9 as 99.90000153
        return (numbers == value) | (numbers == np.float32(value))
    return numbers == value


def given_notes(given: object) -> list[str]:
    entries = _as_entries(given)
    return [f"Codes given as missing: {quoted(map(as_text, entries))}."] if entries else []


def _as_entries(given: object) -> list[object]:
    """A dict gives each column's codes, as for pandas' `na_values`."""
    if not isinstance(given, Mapping):
        return listed(given)
    return [f"{name}={as_text(code)}" for name, codes in given.items() for code in listed(codes)]


def _codes(entry: str, names: list[str]) -> Iterator[tuple[str | None, str]]:
    """Each code with its column, if it has one. Names and labels may hold commas and equals signs."""
    name, text = _split_off_name(entry, names)
    for comma in re.finditer(",", text):
        if _split_off_name(text[comma.end() :], names)[0]:
            yield from _codes(entry[: len(entry) - len(text) + comma.start()], names)
            yield from _codes(text[comma.end() :], names)
            return
    for other in OTHER_NAME.finditer(text):
        if name is None or other[0].startswith(","):
            raise unknown_name("column in `missing`", other[1], names)
    text = text.strip().removesuffix(",") or text
    parts = [] if NUMBER_OR_PAIR.fullmatch(text) else [part.strip() for part in text.split(",")]
    yield from ((name, code) for code in dict.fromkeys([text, *parts]) if code)


def _split_off_name(entry: str, names: list[str]) -> tuple[str | None, str]:
    for sign in reversed(list(re.finditer("=", entry))):
        if name := find(entry[: sign.start()], names):
            return name, entry[sign.end() :]
    return None, entry
