"""A file's bytes, read a block at a time, so that a large text file is never held beside its cells."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
import pyarrow as pa

from statcmp.data import limits
from statcmp.errors import InputError

HEAD_BYTES = 2**20
BLOCK_BYTES = 2**19  # few enough to stay in the processor's cache


@dataclass(frozen=True)
class Scan:
    line_feeds: int
    ascii_from: int  # no later byte is above 127


@dataclass(frozen=True)
class Raw:
    """Several threads may read it at once."""

    file: pa.NativeFile
    size: int

    @classmethod
    def of(cls, content: bytes) -> Self:
        return cls(pa.BufferReader(content), len(content))

    def read(self, most: int | None = None) -> bytes:
        return self.file.read_at(self.size if most is None else min(most, self.size), 0)

    def blocks(self) -> Iterator[bytes]:
        return (self.file.read_at(BLOCK_BYTES, start) for start in range(0, self.size, BLOCK_BYTES))

    @cached_property
    def head(self) -> bytes:
        return self.read(HEAD_BYTES)

    @cached_property
    def scan(self) -> Scan:
        line_feeds = ascii_from = end = 0
        for block in self.blocks():
            end += len(block)
            codes = np.frombuffer(block, np.uint8)  # several times as fast as the methods of `bytes`
            line_feeds += int(np.count_nonzero(codes == ord("\n")))
            if codes.max(initial=0) > 127:
                ascii_from = end
        return Scan(line_feeds, ascii_from)

    @property
    def is_ascii(self) -> bool:
        return self.scan.ascii_from == 0

    def count_lines(self) -> int:
        return self.scan.line_feeds or sum(block.count(b"\r") for block in self.blocks())

    def sha256(self) -> str:
        digest = hashlib.sha256()
        for block in self.blocks():
            digest.update(block)
        return digest.hexdigest()


@contextmanager
def opened(path: Path) -> Iterator[Raw]:
    if not path.is_file():
        problem = "is a folder or device, not a file" if path.exists() else "does not exist"
        raise InputError(f"The data file {str(path)!r} {problem}. Check the path.")
    limits.check_size(path.stat().st_size, limits.MOST_BYTES, "bytes")
    try:
        file = pa.OSFile(str(path))
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else error
        raise InputError(f"The data file {path.name!r} cannot be opened: {cause}.") from None
    with file:
        yield Raw(file, file.size())
