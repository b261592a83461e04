"""What separates the cells of a text file, as its first lines show."""

import csv
import io
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from statcmp.data.reading.grid import SAMPLED_ROWS
from statcmp.errors import InputError

# Where two fit equally the earlier wins, since commas also occur in numbers and spaces in text.
SEPARATORS = {"\t": "tab", ";": "semicolon", "|": "bar", ",": "comma", " ": "space"}


def given_separator(separator: str) -> str:
    by_name = {name: character for character, name in SEPARATORS.items()} | {"\\t": "\t"}
    separator = by_name.get(separator.lower(), separator)
    if len(separator) != 1 or not separator.isascii() or separator in '"\r\n\0':
        raise InputError(f"`separator` must be one character, 'tab' or 'space', not {separator!r}.")
    return separator


def records(text: str, separator: str) -> Iterator[list[str]]:
    """The cells of each line, without the spaces that align them."""
    lines = io.StringIO(text, newline=None)
    stripped = (line.strip() + "\n" for line in lines) if separator == " " else lines
    return csv.reader(stripped, delimiter=separator, skipinitialspace=True)


def usual_width(head: str, separator: str) -> tuple[int, float]:
    """The commonest number of cells on a line, and the share of lines that have it."""
    widths: Counter[int] = Counter()
    with suppress(csv.Error):  # an overlong cell: the lines before it are evidence enough
        widths.update(islice((len(row) for row in records(head, separator) if any(row)), SAMPLED_ROWS))
    width = max(widths, key=lambda cells: (widths[cells], cells), default=1)
    return width, widths[width] / max(widths.total(), 1)


def choose_separator(head: str) -> str:
    fits = {separator: usual_width(head, separator) for separator in SEPARATORS}
    shares = {separator: share for separator, (width, share) in fits.items() if width > 1}
    if " " in shares and (shares[" "] < 0.6 or (len(shares) > 1 and fits[" "][0] < 3)):
        del shares[" "]  # the spaces are those between words
    return max(shares, key=shares.__getitem__, default=",")
