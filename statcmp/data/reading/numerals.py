"""Numbers as people write them: with either decimal mark, grouped digits or a currency sign."""

import re
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from statcmp.data.reading.cells import Cells, writable

PROBED_CELLS = 100
EXACT_WHOLE_NUMBERS = 2**53
_SPACERS = " \u00a0\u202f\u2009'’"
_SYMBOLS = ("%", "$", "€", "£")


def _pattern(mark: str) -> str:
    point, comma = (r"\.", ",") if mark == "." else (",", r"\.")
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:[{comma}{_SPACERS}]\d{{3}})+)"
    return rf"^'?[-+−–]?(?:(?:{whole}(?:{point}\d*)?|{point}\d+)(?:[eE][-+]?\d+)?|(?i:inf|infinity))$"


NUMBER = {mark: _pattern(mark) for mark in ".,"}
ANY_NUMBER = "|".join(NUMBER.values())
# A number with a bound, a unit or a partner: `<5`, `12 mg`, `EUR 4.50`, `120/80`.
DECORATED_NUMBER = (
    r"^[<>≤≥~$€£(]?=?\s*[-+]?[$€£]?\d[\d.,]*(?:\s*[^\d\s.,_\-][^\d]{0,11}[23]?|\s+[x×]?10\S{2,8})?$"
    r"|^\D{1,6} \d+[.,]\d+$|^\d{1,3}/\d{1,3}$"
)


def is_number(text: str) -> bool:
    return re.match(ANY_NUMBER, text.removesuffix("%").rstrip()) is not None


def all_match(cells: Cells, pattern: str) -> bool:
    return pc.all(pc.match_substring_regex(cells, pattern), min_count=0).as_py()


def any_holds(cells: Cells, text: str) -> bool:
    return pc.any(pc.match_substring(cells, text), min_count=0).as_py()


def without_symbol(cells: Cells) -> tuple[Cells, str]:
    """The cells less a per cent or currency sign that every one of them has, and that sign."""
    first = _first_present(cells)[0].as_py()
    for symbol in _SYMBOLS:
        if symbol in first and pc.all(pc.match_substring(cells, symbol)).as_py():
            return pc.replace_substring_regex(cells, f"[ \u00a0]?[{symbol}] ?", ""), symbol
    return cells, ""


def readings(cells: Cells, marks: str) -> dict[str, np.ndarray]:
    """The numbers that the cells spell under each decimal mark that fits them all; NaN for null.

    Whole numbers, on which the mark has no bearing, come under the empty mark.
    """
    probe = _first_present(cells)
    fitting = [mark for mark in marks if all_match(probe, NUMBER[mark])]
    seems_whole = fitting and all_match(probe, "^[^.,]*$")
    if seems_whole and not any_holds(cells, ".") and not any_holds(cells, ","):
        numbers = _parse(cells, ".")
        return {} if numbers is None or _loses_digits(cells, numbers) else {"": numbers}
    return {mark: numbers for mark in fitting if (numbers := _parse(cells, mark)) is not None}


def _first_present(cells: Cells) -> Cells:
    first = cells[: 10 * PROBED_CELLS].drop_null()
    return (first if len(first) >= PROBED_CELLS else cells.drop_null())[:PROBED_CELLS]


def _parse(cells: Cells, mark: str) -> np.ndarray | None:
    grouping = "," if mark == "." else "."
    if mark == "." or not any_holds(cells, grouping):
        with suppress(pa.ArrowInvalid):  # most columns need nothing else
            return floats(cells if mark == "." else pc.replace_substring(cells, mark, "."))
    if not all_match(cells, NUMBER[mark]):
        return None
    plain = pc.replace_substring_regex(cells, f"[{grouping}{_SPACERS}]", "")
    return floats(pc.replace_substring(pc.replace_substring_regex(plain, "[−–]", "-"), mark, "."))


def floats(cells: Cells) -> np.ndarray:
    """Raises `ArrowInvalid` unless all are written as programs write them."""
    return writable(cells.cast(pa.float64()).fill_null(np.nan).combine_chunks())


def _loses_digits(cells: Cells, numbers: np.ndarray) -> bool:
    """Long identifiers must stay text: as floats, different ones would become equal."""
    return bool((np.abs(numbers) >= EXACT_WHOLE_NUMBERS).any()) and all_match(cells, r"^-?\d+$")
