"""A text file's encoding. Any but Unicode is a guess, so the user is shown what it made of the text."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import chardet
import pandas as pd

from statcmp.errors import InputError, quoted
from statcmp.findings import Finding

REMEDIES = {
    "file": "If that is wrong, give `encoding`, such as 'cp1252' for Western Europe, or save it as UTF-8.",
    "codebook": "If that is wrong, save it as CSV UTF-8.",
}


def detect(raw: bytes) -> str | None:
    """None if the bytes are not text."""
    # Nobody saves a table as UTF-7, in which a plus sign would start an escape.
    guess = chardet.detect(
        raw, max_bytes=len(raw), prefer_superset=not raw.isascii(), exclude_encodings=["utf-7"]
    )
    return guess["encoding"]


def as_guess(encoding: str | None, raw: bytes) -> str | None:
    """The name to show for a detected encoding, or None if there is no doubt about it."""
    if encoding is None or encoding.upper().startswith("UTF") or raw.isascii():
        return None
    return encoding.upper()


def guess_findings(encoding: str | None, table: pd.DataFrame) -> Iterator[Finding]:
    """Cells are not quoted, since they may be about a patient."""
    if encoding is None:
        return
    with_cells = [name for name, x in table.items() if x.dtype.kind == "O" and _affected(x.dropna().unique())]
    cells = f" The guess affects the text in {quoted(with_cells)}." if with_cells else ""
    message = _guess("file", encoding, "column names", table.columns) + cells
    yield Finding("guessed_encoding", message, REMEDIES["file"])


def codebook_findings(encoding: str | None, cells: Iterable[str]) -> Iterator[Finding]:
    if encoding is not None and (affected := _affected(cells)):
        message = _guess("codebook", encoding, "labels and units", affected)
        yield Finding("guessed_encoding", message, REMEDIES["codebook"])


@contextmanager
def hint_at_guess(encoding: str | None, names: Iterable[str], what: str = "file") -> Iterator[None]:
    """A name or label that the user typed may be unknown because the file's own was misread."""
    try:
        yield
    except InputError as error:
        if encoding is None or not str(error).startswith("Unknown "):
            raise
        raise InputError(
            f"{error} {_guess(what, encoding, 'column names', names)} {REMEDIES[what]}"
        ) from None


def _guess(what: str, encoding: str, kind: str, texts: Iterable[str]) -> str:
    reading = f", which gives the {kind} {quoted(affected)}" if (affected := _affected(texts)) else ""
    return f"The {what} is not Unicode. Its encoding was guessed to be {encoding}{reading}."


def _affected(texts: Iterable[object]) -> list[str]:
    return [str(text) for text in texts if not str(text).isascii()]
