"""The formatting of numbers and text that every display shares."""

import math
import re
from unicodedata import category, east_asian_width

UNAVAILABLE = "n/a"


def fixed(value: float, digits: int = 3) -> str:
    """Format a number to `digits` decimals, with a true minus sign and commas between thousands.

    From 1e9 on, it has an exponent.
    """
    if math.isnan(value):
        return UNAVAILABLE
    if math.isinf(value):
        return "∞" if value > 0 else "−∞"
    text = f"{value:.2e}" if abs(value) >= 1e9 else f"{value:z,.{digits}f}"
    return text.replace("-", "−")


def pvalue(value: float) -> str:
    return "<0.001" if value < 0.001 else fixed(value)


def p_equals(value: float) -> str:
    return "p < 0.001" if value < 0.001 else f"p = {fixed(value)}"


def printable(text: str) -> str:
    """Replace the control characters that XML and TeX forbid with a mark, so that names stay distinct."""
    text = re.sub(r"\r\n?|[\v\f\x85\u2028\u2029]", "\n", text).replace("\t", " ")
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]", "\ufffd", text)


def length_on_screen(text: str) -> int:
    """Return the width of a text in a monospaced font, where East Asian letters take two places."""
    if text.isascii():
        return len(text)
    return sum(1 + (east_asian_width(letter) in "WF") for letter in text if category(letter) != "Mn")
