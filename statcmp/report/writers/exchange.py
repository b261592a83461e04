"""Exchanging one run's files in a folder for another's, so that a kill or an error at any step loses neither.

No system replaces several files at once. So the new run is first kept whole in a subfolder of its own.
Then all the earlier files move out before any new one moves in, with results.json out first and in last:
runs never mix, and where there is a results.json its run is whole. An exchange that did not end is undone,
at once after an error, and after a kill by whoever next holds the folder.
"""

import json
import shutil
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from secrets import token_hex

RESULTS = "results.json"
WORK_PREFIX, KEPT_PREFIX, LOCK = ".statcmp-unfinished-", "statcmp-finished-", ".statcmp-lock"
LONGEST_WAIT = 30  # seconds
# The parts of a folder of work.
WRITTEN, INCOMING, OUTGOING, PLAN = "written", "incoming", "outgoing", "plan.json"


@contextmanager
def held(folder: Path) -> Iterator[None]:
    """Have the folder to oneself. A lock ends with its process, so any work found here has no live owner."""
    from filelock import FileLock

    with FileLock(folder / LOCK, timeout=LONGEST_WAIT):
        try:
            for work in sorted(folder.glob(f"{WORK_PREFIX}*/")):
                wind_up(work)
            yield
        finally:
            with suppress(OSError):  # on Windows it goes when it is released
                (folder / LOCK).unlink()


def new_work(folder: Path) -> Path:
    """Not by `mkdtemp`, whose owner-only rights the files would keep on Windows."""
    work = folder / f"{WORK_PREFIX}{time.strftime('%Y%m%d-%H%M%S')}-{token_hex(2)}"
    (work / WRITTEN).mkdir(parents=True)
    return work


def kept_beside(work: Path) -> Path:
    """Where the finished run lies until it is in place, and stays if it cannot be."""
    return work.with_name(KEPT_PREFIX + work.name.removeprefix(WORK_PREFIX))


def files_in(folder: Path) -> list[str]:
    return _results_last(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())


def copy_files(source: Path, target: Path) -> None:
    """Their contents alone: the copies get the rights of the folder that they are made in."""
    for name in files_in(source):
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source / name, target / name)


def exchange(work: Path, earlier: Iterable[str]) -> None:
    """Put the run that is kept beside `work` in place of the files `earlier`. Call `wind_up` afterwards."""
    folder = work.parent
    copy_files(kept_beside(work), work / INCOMING)
    names = files_in(work / INCOMING)
    (work / PLAN).write_text(json.dumps(names), encoding="utf-8")
    _move(reversed(_results_last(earlier)), folder, work / OUTGOING)
    _move(names, work / INCOMING, folder)


def wind_up(work: Path) -> None:
    """Remove a folder of work, undoing an exchange that did not end. Each step can be taken again."""
    folder, kept = work.parent, kept_beside(work)
    if names := _planned(work):
        if (work / INCOMING / names[-1]).exists():
            _move([name for name in names if not (work / INCOMING / name).exists()], folder, work / INCOMING)
            _move(files_in(work / OUTGOING), work / OUTGOING, folder)
        elif kept.exists():
            kept.replace(work / WRITTEN)
        for subfolder in {(folder / name).parent for name in (*names, *files_in(work / OUTGOING))} - {folder}:
            with suppress(OSError):  # unless it is empty
                subfolder.rmdir()
        (work / PLAN).unlink()
    shutil.rmtree(work, ignore_errors=True)


def _planned(work: Path) -> list[str]:
    """The files to move in. Nothing moves before the plan is written whole."""
    try:
        return json.loads((work / PLAN).read_text(encoding="utf-8"))
    except (FileNotFoundError, ValueError):
        return []


def _move(names: Iterable[str], source: Path, target: Path) -> None:
    """Never over a file, which after a kill may be one that the user has put there since."""
    for name in names:
        if (source / name).exists() and not (target / name).exists():
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            (source / name).replace(target / name)


def _results_last(names: Iterable[str]) -> list[str]:
    return sorted(names, key=lambda name: (name == RESULTS, name))
