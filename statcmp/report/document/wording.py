"""Numbers and lists as a journal prints them."""

import math
import re
from collections.abc import Iterable
from typing import Any

from statcmp.data.names import counted as counted
from statcmp.printout.text import UNAVAILABLE, fixed
from statcmp.printout.text import p_equals as p_equals
from statcmp.printout.text import pvalue as pvalue

_FOLDERS = re.compile(
    r"""
    (?<![\w.:/]) (?:[A-Za-z]:)?           # the start of a path, with any drive
    (?:[\\/]+ [^\\/:'"\n]* [^\\/:'"\s])+  # folders, whose names may hold a space but not end in one
    [\\/]+ (?=[^\\/\s])                   # the slash before the last part
    """,
    re.VERBOSE,
)


def signed(value: float, digits: int = 3) -> str:
    return ("+" if round(value, digits) > 0 else "") + fixed(value, digits)


def significant(value: float, figures: int = 3) -> str:
    """Format a number to significant figures, which suits values in the data's own units."""
    if not math.isfinite(value) or value == 0:
        return fixed(value, 0)
    if abs(value) < 1e-5:
        return f"{value:.{figures - 1}e}".replace("-", "−")
    return fixed(value, max(figures - 1 - math.floor(math.log10(abs(value))), 0))


def count(value: float) -> str:
    return fixed(value, 0)


def percent(share: float, digits: int = 1) -> str:
    return UNAVAILABLE if math.isnan(share) else f"{fixed(100 * share, digits)}%"


def count_and_share(part: Any, whole: Any) -> str:
    return f"{count(part)} ({percent(part / whole)})" if whole else count(part)


def interval(low: float, high: float, digits: int = 3) -> str:
    if math.isnan(low) or math.isnan(high):
        return UNAVAILABLE
    return f"{fixed(low, digits)} to {fixed(high, digits)}"


def with_interval(value: float, low: float, high: float, digits: int = 3, *, label: str = "") -> str:
    """Format an estimate and any interval, as in "0.81 (95% CI 0.76 to 0.86)" with the label "95% CI "."""
    if math.isnan(value) or math.isnan(low) or math.isnan(high):
        return fixed(value, digits)
    return f"{fixed(value, digits)} ({label}{interval(low, high, digits)})"


def listed(items: Iterable[object], most: int = 8, last: str = "and") -> str:
    """Join items as "a, b and c". A list of over `most` items ends in how many more there are."""
    words = [str(item) for item in items]
    if len(words) > most:
        words = [*words[: most - 1], f"{len(words) - most + 1:,} more"]
    return f" {last} ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def capitalized(text: str) -> str:
    return text[:1].upper() + text[1:]


def without_folders(text: str) -> str:
    """Cut each absolute path in a text down to its last part, so that no user's folder is named."""
    return _FOLDERS.sub("", text)
