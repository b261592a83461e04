"""Numbers and lists as a journal prints them. Rounding happens here and nowhere earlier."""

import math
import re
from collections.abc import Iterable
from unicodedata import east_asian_width

from statcmp.data.names import counted as counted

UNAVAILABLE = "n/a"


def fixed(value: float, digits: int = 3) -> str:
    if math.isnan(value):
        return UNAVAILABLE
    if math.isinf(value):
        return "∞" if value > 0 else "−∞"
    text = f"{value:.2e}" if abs(value) >= 1e9 else f"{value:z,.{digits}f}"
    return text.replace("-", "−")


def signed(value: float, digits: int = 3) -> str:
    return ("+" if round(value, digits) > 0 else "") + fixed(value, digits)


def significant(value: float, figures: int = 3) -> str:
    """For numbers in the data's own units, whose size is not known beforehand."""
    if not math.isfinite(value) or value == 0:
        return fixed(value, 0)
    if abs(value) < 1e-5:
        return f"{value:.{figures - 1}e}".replace("-", "−")
    return fixed(value, max(figures - 1 - math.floor(math.log10(abs(value))), 0))


def count(value: float) -> str:
    return fixed(value, 0)


def percent(share: float, digits: int = 1) -> str:
    return UNAVAILABLE if math.isnan(share) else f"{fixed(100 * share, digits)}%"


def count_and_share(part: float, whole: float) -> str:
    return f"{count(part)} ({percent(part / whole)})" if whole else count(part)


def pvalue(value: float) -> str:
    return "<0.001" if value < 0.001 else fixed(value)


def p_equals(value: float) -> str:
    return "p < 0.001" if value < 0.001 else f"p = {fixed(value)}"


def interval(low: float, high: float, digits: int = 3) -> str:
    return (
        UNAVAILABLE
        if math.isnan(low) or math.isnan(high)
        else f"{fixed(low, digits)} to {fixed(high, digits)}"
    )


def with_interval(value: float, low: float, high: float, digits: int = 3) -> str:
    if math.isnan(value) or math.isnan(low) or math.isnan(high):
        return fixed(value, digits)
    return f"{fixed(value, digits)} ({interval(low, high, digits)})"


def listed(items: Iterable[object], most: int = 8, last: str = "and") -> str:
    """ "a, b and c"; a long list ends in how many more there are."""
    words = [str(item) for item in items]
    if len(words) > most:
        words = [*words[: most - 1], f"{len(words) - most + 1:,} more"]
    return f" {last} ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def capitalized(text: str) -> str:
    return text[:1].upper() + text[1:]


def printable(text: str) -> str:
    """Without the control characters that XML and TeX forbid. Each leaves a mark, so names stay apart."""
    text = re.sub(r"\r\n?|[\v\f\x85\u2028\u2029]", "\n", text).replace("\t", " ")
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]", "\ufffd", text)


def length_on_screen(text: str) -> int:
    return len(text) if text.isascii() else sum(1 + (east_asian_width(letter) in "WF") for letter in text)


def without_folders(text: str) -> str:
    """Text from a user's machine, with each absolute path cut down to its last part."""
    return re.sub(r"(?<![\w.:/])(?:[A-Za-z]:)?(?:[\\/]+[^\\/'\"\n]+)+[\\/]+(?=[^\\/\s])", "", text)
