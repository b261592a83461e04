"""Writing a file atomically, so that it is either complete or unchanged."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from statcmp.errors import InputError


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary path to write to, which replaces `path` if the block succeeds."""
    target = path.resolve()
    unfinished = target.with_name(f".statcmp-unfinished-{os.getpid()}{target.suffix}")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        yield unfinished
        if target.exists():
            shutil.copymode(target, unfinished)  # a file of patients' risks may have been made private
        unfinished.replace(target)
    except OSError as error:
        hint = " If it is open, as in Excel, close it." if isinstance(error, PermissionError) else ""
        raise InputError(f"Cannot write {str(path)!r}: {error.strerror}.{hint}") from None
    finally:
        with suppress(OSError):
            unfinished.unlink()
