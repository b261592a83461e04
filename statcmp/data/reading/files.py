"""A data file's bytes: limits on their size, decompression, and detection of the format."""

import bz2
import gzip
import hashlib
import io
import lzma
import os
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import IO, Any, Self
from xml.etree.ElementTree import ParseError

import numpy as np
import pyarrow as pa
from pyreadstat import PyreadstatError, ReadstatError
from python_calamine import CalamineError

from statcmp.errors import InputError, quoted

MAX_BYTES = 4 * 10**9
MAX_ROWS = 5_000_000
MAX_COLUMNS = 10_000
MAX_CELLS = 300_000_000

HEAD_BYTES = 2**20
BLOCK_BYTES = 2**19  # few enough to stay in the processor's cache
SIGNATURES = {
    "Excel": rb"PK\x03\x04|\xd0\xcf\x11\xe0",
    "SPSS": rb"\$FL[23]",
    "SPSS portable": rb"(?s).{200,480}SPSSPORT",
    "Stata": rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01",
    "SAS": rb"\x00{12}\xc2\xea\x81\x60\xb3\x14\x11\xcf",
    "SAS transport": rb"HEADER RECORD\*{7}LIB",
    "Parquet": rb"PAR1\x15",
    "ARFF": rb"(?i)(?:\xef\xbb\xbf)?(?:\s|%[^\r\n]*+)*+@relation\s",
}
COMPRESSIONS: dict[str, tuple[bytes, Any]] = {
    "gzip": (rb"\x1f\x8b\x08", gzip.open),
    "bzip2": (rb"BZh[1-9](1AY&SY|\x17rE8P)", bz2.open),
    "xz": (rb"\xfd7zXZ\x00", lzma.open),
}
# Documentation and scripts, which an archive may hold beside the table.
NON_TABLE_FILES = re.compile(
    r"(?i)(^|/)(\.|__MACOSX/|(read.?me|licen[cs]e|index)(\.[^/]*)?$)|/$|\.(pdf|docx?|md|html?|names|r|do|sas|sps|py)$"
)
WORKBOOK_PARTS = {"[Content_Types].xml", "mimetype"}
DAMAGE = (
    *(CalamineError, ParseError, PyreadstatError, ReadstatError, pa.ArrowException),
    *(zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, OSError, OverflowError, UnicodeError),
)


def check_size(count: int, limit: int, what: str) -> None:
    """Refuse a size above its limit. Readers call this before they take the memory."""
    if count > limit:
        raise InputError(
            f"The table has {count:,} {what}, and the limit is {limit:,}. "
            "Save the rows and columns that you need in a smaller file."
        )


def check_shape(rows: int, columns: int) -> None:
    check_size(rows, MAX_ROWS, "rows")
    check_size(columns, MAX_COLUMNS, "columns")
    check_size(rows * columns, MAX_CELLS, "cells")


@dataclass(frozen=True)
class FileBytes:
    """The bytes of an open or unpacked file. Several threads may read them at once."""

    file: pa.NativeFile
    size: int

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        return cls(pa.BufferReader(content), len(content))

    def read(self, limit: int | None = None) -> bytes:
        return self.file.read_at(self.size if limit is None else min(limit, self.size), 0)

    def blocks(self) -> Iterator[bytes]:
        return (self.file.read_at(BLOCK_BYTES, start) for start in range(0, self.size, BLOCK_BYTES))

    @cached_property
    def head(self) -> bytes:
        return self.read(HEAD_BYTES)

    @cached_property
    def non_ascii_end(self) -> int:
        """The end of the last block that holds a byte above 127, or 0 if the file is all ASCII."""
        end = last = 0
        for block in self.blocks():
            end += len(block)
            last = last if block.isascii() else end
        return last

    @property
    def is_ascii(self) -> bool:
        return self.non_ascii_end == 0

    def count_lines(self) -> int:
        # NumPy counts several times as fast as `bytes.count`.
        blocks = (np.frombuffer(block, np.uint8) for block in self.blocks())
        line_feeds = sum(int(np.count_nonzero(block == ord("\n"))) for block in blocks)
        return line_feeds or sum(block.count(b"\r") for block in self.blocks())

    def sha256(self) -> str:
        digest = hashlib.sha256()
        for block in self.blocks():
            digest.update(block)
        return digest.hexdigest()


@contextmanager
def open_file(path: Path) -> Iterator[FileBytes]:
    """Open a data file, explaining why if that is not possible."""
    if not path.is_file():
        problem = "is a folder or device, not a file" if path.exists() else "does not exist"
        raise InputError(f"The data file {str(path)!r} {problem}. Check the path.")
    check_size(path.stat().st_size, MAX_BYTES, "bytes")
    try:
        file = pa.OSFile(str(path))
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else error
        raise InputError(f"The data file {path.name!r} cannot be opened: {cause}.") from None
    with file:
        yield FileBytes(file, file.size())


def detect_format(raw: FileBytes) -> str:
    """Return a file's format, judged by its first bytes and never by its name."""
    return next((name for name, signature in SIGNATURES.items() if re.match(signature, raw.head)), "text")


def unpack(raw: FileBytes) -> tuple[FileBytes, list[str]]:
    """Return the table in a compressed file or archive, with a note on that, or else the file itself."""
    for name, (signature, open_packed) in COMPRESSIONS.items():
        if re.match(signature, raw.head):
            with open_packed(io.BytesIO(raw.read())) as stream:
                return FileBytes.from_bytes(_within_limit(stream)), [f"Unpacked from {name}."]
    if raw.head.startswith(b"PK\x03\x04"):
        with zipfile.ZipFile(io.BytesIO(raw.read())) as archive:
            if not WORKBOOK_PARTS & set(archive.namelist()):
                return FileBytes.from_bytes(_only_table(archive)), ["Unpacked from a zip archive."]
    return raw, []


def _within_limit(stream: IO[bytes]) -> bytes:
    """Decompress a stream, first measuring its size without keeping anything."""
    size = stream.seek(MAX_BYTES + 1)
    check_size(size, MAX_BYTES, "bytes or more unpacked")
    stream.seek(0)
    return stream.read(size)


def _only_table(archive: zipfile.ZipFile) -> bytes:
    members = [member for member in archive.infolist() if not NON_TABLE_FILES.search(member.filename)]
    if len(members) != 1:
        held = f"several files: {quoted(member.filename for member in members)}" if members else "no table"
        raise InputError(f"The zip archive holds {held}. Unpack it, and name the file to read.")
    check_size(members[0].file_size, MAX_BYTES, "bytes unpacked")
    try:
        with archive.open(members[0]) as stream:
            return stream.read(members[0].file_size)
    except RuntimeError, NotImplementedError:
        raise InputError("The zip archive has a password or an unusual compression. Unpack it.") from None


@contextmanager
def explain_damage(name: str, kind: str) -> Iterator[None]:
    """Turn the errors that libraries raise for a damaged file into an `InputError`."""
    try:
        yield
    except MemoryError:
        raise InputError(f"{name!r} does not fit in memory. Save fewer rows or columns.") from None
    except DAMAGE as error:
        cause = " ".join(str(error).split())[:120]
        raise InputError(
            f"{name!r} is a damaged or protected {kind} file ({cause}). Save it anew."
        ) from error
