"""Detecting a text file's encoding. Any but Unicode is a guess, which is shown to the user."""

import io
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import filterfalse, islice

import chardet
import pandas as pd

from statcmp.errors import UnknownName, quoted
from statcmp.findings import Finding

REMEDIES = {
    "file": "If that is wrong, give `encoding`, such as 'cp1252' for Western Europe, or save it as UTF-8.",
    "codebook": "If that is wrong, save it as CSV UTF-8.",
}

# What spreadsheets and statistics programs write. Any further encoding causes wrong guesses:
# cp850 reads `µg` as `Ág`, ISO 8859-2 reads `µmol` as `ľmol`, and in UTF-7 a plus sign starts an escape.
ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"),
    *("cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1256", "cp1257", "cp874"),
    *("cp932", "euc-jp", "iso2022-jp", "gb18030", "big5", "cp949"),
    *("koi8-r", "koi8-u", "mac-roman", "mac-cyrillic", "cp437", "cp866"),
)
# A bar can also be the second byte of a Chinese or Japanese character.
BETWEEN_WORDS = re.compile(rb'[\s,;"()]|(?<![\x80-\xff])\|')
SAMPLED_LINES, SAMPLED_BYTES = 10_000, 2**20


def detect_encoding(raw: bytes) -> str | None:
    """Return the encoding of a text file, or None if the bytes are not text."""
    sample = _non_ascii_words(raw) or raw
    return chardet.detect(sample, max_bytes=len(sample) + 1, include_encodings=ENCODINGS)["encoding"]


def _non_ascii_words(raw: bytes) -> bytes:
    """Return each non-ASCII word once. In a whole table, the numbers would drown the evidence."""
    if b"\0" in raw:  # UTF-16 and UTF-32 cannot be cut between any two bytes
        return b""
    lines = filterfalse(bytes.isascii, io.BytesIO(raw.replace(b"\r", b"\n")))
    text = b"".join([*islice(lines, SAMPLED_LINES), b"\n"])[:SAMPLED_BYTES]
    words = BETWEEN_WORDS.split(text)[:-1]  # the last is empty or cut short
    return b"".join(word + b"\r\n" for word in dict.fromkeys(words) if not word.isascii())


def guess_name(encoding: str | None, raw: bytes) -> str | None:
    """Return the name to show for a detected encoding, or None if there is no doubt about it."""
    if encoding is None or encoding.upper().startswith("UTF") or raw.isascii():
        return None
    return encoding.upper()


def guess_findings(encoding: str | None, table: pd.DataFrame) -> Iterator[Finding]:
    """Report a file's guessed encoding. No cell is quoted, since it may be about a patient."""
    if encoding is None:
        return
    with_cells = [name for name, x in table.items() if x.dtype.kind == "O" and _affected(x.dropna().unique())]
    cells = f" The guess affects the text in {quoted(with_cells)}." if with_cells else ""
    message = _guess("file", encoding, "column names", table.columns) + cells
    yield Finding("guessed_encoding", message, REMEDIES["file"])


def codebook_findings(encoding: str | None, cells: Iterable[str]) -> Iterator[Finding]:
    """Report a codebook's guessed encoding, if it affects any of these cells."""
    if encoding is not None and (affected := _affected(cells)):
        message = _guess("codebook", encoding, "labels and units", affected)
        yield Finding("guessed_encoding", message, REMEDIES["codebook"])


@contextmanager
def hint_at_encoding(encoding: str | None, names: Iterable[str], what: str = "file") -> Iterator[None]:
    """Add to an `UnknownName` error that the file's own names may have been decoded wrongly."""
    try:
        yield
    except UnknownName as error:
        if encoding is None:
            raise
        guess = _guess(what, encoding, "column names", names)
        raise UnknownName(f"{error} {guess} {REMEDIES[what]}") from None


def _guess(what: str, encoding: str, kind: str, texts: Iterable[str]) -> str:
    reading = f", which gives the {kind} {quoted(affected)}" if (affected := _affected(texts)) else ""
    return f"The {what} is not Unicode. Its encoding was guessed to be {encoding}{reading}."


def _affected(texts: Iterable[object]) -> list[str]:
    return [str(text) for text in texts if not str(text).isascii()]
