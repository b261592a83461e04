"""Matching the names and labels that users type to those of a table, and quoting them in messages.

Matching is lenient because papermill and YAML turn `007` into 7 and `no` into False, and cannot pass a list
of one item.
"""

import re
import unicodedata
from collections.abc import Collection, Iterable, Mapping
from itertools import islice

import numpy as np
lazy import pandas as pd

from statcmp.errors import MAX_NAMES_LISTED, unknown_name

YES = frozenset({"yes", "y", "true", "on", "1"})
NO = frozenset({"no", "n", "false", "off", "0"})
MIN_CELL_COUNT = 3  # a level that fewer rows hold may point to a person, and is never shown
TYPOGRAPHY = str.maketrans("‘’“”–—−", "''\"\"---")
QUOTED = re.compile(r"""(?<!\w)(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|“[^”]*”)""")
BEFORE_A_NAME = re.compile(r"(?i)\b(column|outcome|predictor|parameter|model|file|sheet) $")
UNKNOWN_NAME = re.compile(r"Unknown (column|predictor|parameter|model|metric|test)\b")


def as_text(value: object) -> str:
    """Return a name or label as text, in which the number 2.0 is `2`."""
    if isinstance(value, float | np.floating) and float(value).is_integer() and abs(float(value)) < 1e16:
        return str(int(value))
    return str(value)


def tidy_name(name: object) -> str:
    """Return a name in Unicode's composed form with single spaces. A tuple's parts are joined."""
    parts = name if isinstance(name, tuple) else (name,)
    return " ".join(unicodedata.normalize("NFC", " ".join(map(as_text, parts))).split())


def folded(value: object) -> str:
    """Return a key that is equal for spellings of one label, such as `Yes` and `yes`, or `1.0` and `01`."""
    text = unicodedata.normalize("NFKC", tidy_name(value)).casefold().translate(TYPOGRAPHY)
    text = re.sub(r"(?<=[^\W\d])\.$", "", text)  # a full stop after a word, as in `Pos.`
    number = re.fullmatch(r"(-?)0*(\d+)(?:\.0*)?", text)
    return number[1] + number[2] if number else text


def find(name: object, known: Collection[str]) -> str | None:
    """Return the one known name that `name` spells, or None."""
    if as_text(name) in known:
        return as_text(name)
    spellings = [{folded(name)}]
    if isinstance(name, bool | np.bool_):
        spellings.append(set(YES if name else NO))
    if re.fullmatch(r"-?\d+\.\d+0", str(name)):
        spellings.append({str(name).rstrip("0")})  # a column of numbers has lost its last zeros
    for wanted in spellings:
        found = [candidate for candidate in known if folded(candidate) in wanted]
        if len(found) == 1:
            return found[0]
    return None


def match(kind: str, name: object, known: Collection[str], shown: Collection[str] | None = None) -> str:
    """Return the known name that `name` spells, or raise `UnknownName`, which offers those `shown`."""
    found = find(name, known)
    if found is None:
        raise unknown_name(kind, name, known if shown is None else shown)
    return found


def split_column_name(text: str, separator: str, names: Collection[str]) -> tuple[str | None, str]:
    """Split `age=999` into the column's name and the rest, or return None and the whole text.

    A name may itself contain the separator, so the longest one that is known counts.
    """
    for found in reversed(list(re.finditer(separator, text))):
        if name := find(text[: found.start()], names):
            return name, text[found.end() :]
    return None, text


def says_none(given: object, known: Collection[str]) -> bool:
    """Tell whether a parameter is the word `none` or `false`, and not a column of that name."""
    is_word = isinstance(given, str | bool | np.bool_) and folded(given) in ("none", "false")
    return is_word and find(given, known) is None


def listed(names: object) -> list[object]:
    """Return None as an empty list, one name as a list of one, and several names as a list."""
    if names is None:
        return []
    return list(names) if isinstance(names, Iterable) and not isinstance(names, str) else [names]


def match_all(
    kind: str,
    names: object,
    known: Collection[str],
    codes: Mapping[str, str] | None = None,
    shown: Collection[str] | None = None,
) -> list[str]:
    """Match one name, a list, or a list typed as `a, b`. `codes` gives other names for known ones."""
    codes = codes or {}

    def find_one(name: object) -> str | None:
        return find(name, known) or codes.get(find(name, codes) or "")

    matched = []
    for name in listed(names):
        is_typed_list = isinstance(name, str) and find_one(name) is None
        parts = [part.strip(" '\"") for part in str(name).strip("[]").split(",")] if is_typed_list else [name]
        matched += [find_one(part) or match(kind, part, known, shown) for part in parts]
    return list(dict.fromkeys(matched))


def match_labels(kind: str, names: object, counts: pd.Series, codes: Mapping[str, str] | None) -> list[str]:
    """Match labels of a column whose value `counts` are given. An error offers no rare label."""
    common = list(counts.index[counts >= MIN_CELL_COUNT])
    return match_all(kind, names, list(counts.index), codes, common or ["(only rare labels)"])


def detailed(details: Mapping[str, object]) -> str:
    """List names with a detail each, as in `'age' (3 rows)`, cutting a long list short."""
    shown = [f"{name!r} ({detail})" for name, detail in islice(details.items(), MAX_NAMES_LISTED)]
    rest = len(details) - len(shown)
    return ", ".join(shown) + (f" and {rest:,} more" if rest else "")


def counted(count: int | np.integer, noun: str, plural: str = "") -> str:
    """Return a count with its noun, as in `1 row` or `1,200 rows`."""
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def without_cells(message: str) -> str:
    """Replace the quotations in an error message that may be cells, so that it can be published.

    >>> without_cells("Column 'crp' has 1 odd cell, 'ask Ann' in row 3.")
    "Column 'crp' has 1 odd cell, … in row 3."
    """
    if UNKNOWN_NAME.match(message):
        return message
    return QUOTED.sub(lambda text: text[0] if BEFORE_A_NAME.search(message[: text.start()]) else "…", message)
