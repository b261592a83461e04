"""A file's bytes, unpacked if need be, and the format that they are in. Its name is never asked."""

import bz2
import gzip
import io
import lzma
import re
import zipfile
from typing import IO, Any

from statcmp.data import limits
from statcmp.data.reading.raw import Raw
from statcmp.errors import InputError, quoted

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
# What travels in an archive beside the table.
PAPERS = re.compile(
    r"(?i)(^|/)(\.|__MACOSX/|(read.?me|licen[cs]e|index)(\.[^/]*)?$)|/$|\.(pdf|docx?|md|html?|names|r|do|sas|sps|py)$"
)
WORKBOOK_PARTS = {"[Content_Types].xml", "mimetype"}


def format_of(raw: Raw) -> str:
    return next((name for name, signature in SIGNATURES.items() if re.match(signature, raw.head)), "text")


def unpacked(raw: Raw) -> tuple[Raw, list[str]]:
    """The table in a compressed file or an archive, with a note on that; any other file as it is."""
    for name, (signature, open_packed) in COMPRESSIONS.items():
        if re.match(signature, raw.head):
            with open_packed(io.BytesIO(raw.read())) as stream:
                return Raw.of(_within_limit(stream)), [f"Unpacked from {name}."]
    if raw.head.startswith(b"PK\x03\x04"):
        with zipfile.ZipFile(io.BytesIO(raw.read())) as archive:
            if not WORKBOOK_PARTS & set(archive.namelist()):
                return Raw.of(_only_table(archive)), ["Unpacked from a zip archive."]
    return raw, []


def _within_limit(stream: IO[bytes]) -> bytes:
    """These formats do not state their size, so it is first measured without keeping anything."""
    size = stream.seek(limits.MOST_BYTES + 1)
    limits.check_size(size, limits.MOST_BYTES, "bytes or more unpacked")
    stream.seek(0)
    return stream.read(size)


def _only_table(archive: zipfile.ZipFile) -> bytes:
    members = [member for member in archive.infolist() if not PAPERS.search(member.filename)]
    if len(members) != 1:
        held = f"several files: {quoted(member.filename for member in members)}" if members else "no table"
        raise InputError(f"The zip archive holds {held}. Unpack it, and name the file to read.")
    limits.check_size(members[0].file_size, limits.MOST_BYTES, "bytes unpacked")
    try:
        with archive.open(members[0]) as stream:
            return stream.read(members[0].file_size)
    except (RuntimeError, NotImplementedError):
        raise InputError("The zip archive has a password or an unusual compression. Unpack it.") from None
