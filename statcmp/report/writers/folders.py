"""A run's folder changes only once the run has succeeded, and only in files that statcmp wrote.

No system replaces several files at once. So the new run is first kept whole in a subfolder of its own.
Then all the earlier files move out before any new one moves in, with results.json out first and in last:
runs never mix, and where there is a results.json its run is whole. An exchange that did not end is undone,
at once after an error, and after a kill by whoever next holds the folder.
"""

import errno
import json
import shutil
import subprocess
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from hashlib import file_digest
from pathlib import Path
from secrets import token_hex
from tempfile import gettempdir, mkdtemp
from typing import Any

from statcmp.errors import InputError

# Its input ends empty only if its parent has died. It clears twice, since a kernel outlives that by a second.
_CLEAR_AFTER_A_KILL = """
import sys
if not sys.stdin.read():
    import shutil, time
    for pause in (0, 3):
        time.sleep(pause)
        shutil.rmtree(sys.argv[1], ignore_errors=True)
"""
RESULTS = "results.json"
WORK_PREFIX, KEPT_PREFIX, LOCK = ".statcmp-unfinished-", "statcmp-finished-", ".statcmp-lock"
LONGEST_WAIT = 30  # seconds
# The parts of a folder of work.
WRITTEN, INCOMING, OUTGOING, PLAN = "written", "incoming", "outgoing", "plan.json"
NOTEBOOK, PAGE = "report.ipynb", "report.html"
RESULTS_FORMAT = 1
# The command and batches name the folder here, so that a kept notebook, run again, overwrites nothing.
FOLDER_VARIABLE = "STATCMP_OUT"
EXECUTED = (RESULTS, PAGE, NOTEBOOK)  # what the command and batches always write
CHECKSUMS = "checksums.json"  # of the run's other files, as they were written
MODEL = "model.json"
STUDY = ("name", "target", "event")  # the keys under "data" in results.json that tell studies apart
NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
KEPT = "The finished run is kept in"


@contextmanager
def scratch_folder(prefix: str) -> Iterator[Path]:
    """A killed process runs no more code, so a small one beside it removes the folder then."""
    folder = Path(mkdtemp(prefix=prefix))
    watcher = subprocess.Popen(
        [sys.executable, "-I", "-S", "-c", _CLEAR_AFTER_A_KILL, folder],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,  # out of reach of a kill of the whole job
    )
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)
        watcher.communicate(b"ended")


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


def check_folder(folder: Path, inputs: Iterable[str], names: Iterable[str] = (RESULTS, PAGE)) -> None:
    """Refuse a folder where writing `names`, or clearing an earlier run, would destroy someone's file."""
    _make_ready(folder)
    with _held(folder) if folder.is_dir() else nullcontext():  # another run may be replacing the files
        _check_files(folder, list(inputs), names, _replaced_files(folder, names))


def check_analysis(folder: Path, analysis: str) -> None:
    """Running an analysis again replaces it. Another analysis would only destroy it."""
    _make_ready(folder)
    _check_analysis(folder, analysis)


@contextmanager
def staged(
    folder: Path,
    inputs: Iterable[str],
    names: Iterable[str] = (RESULTS, PAGE),
    *,
    analysis: str | None = None,
) -> Iterator[Path]:
    """Give an empty folder to write in, whose files replace the earlier run's if the block succeeds.

    Others who would write to `folder` wait meanwhile, so the block must be quick.
    """
    inputs = list(inputs)
    check_folder(folder, inputs, names)
    with _held(folder):
        _check_analysis(folder, analysis)
        work = new_work(folder)
        try:
            yield work / WRITTEN
            _put_in_place(work, inputs)
        finally:
            with suppress(OSError):  # then whoever next holds the folder does it
                wind_up(work)


@contextmanager
def staged_apart(
    folder: Path, inputs: Iterable[str], names: Iterable[str] = EXECUTED, *, analysis: str | None = None
) -> Iterator[Path]:
    """`staged`, for a long block. It writes to a temporary folder, which is kept if `folder` has no room."""
    inputs = list(inputs)
    check_folder(folder, inputs, names)
    with _held(folder):  # which also shows, before the run, that it can be written to
        _check_analysis(folder, analysis)
    with _naming_no_room(Path(gettempdir())), scratch_folder("statcmp-run-") as scratch:
        try:
            with _naming_no_room(scratch.parent):
                yield scratch
            with staged(folder, inputs, names, analysis=analysis) as staging:
                copy_files(scratch, staging)
        except InputError as error:
            if not read_results(scratch) or KEPT in str(error):  # unfinished, or kept in `folder` already
                raise
            kept = scratch.rename(scratch.with_name(scratch.name.replace("-run-", "-finished-")))
            raise InputError(f"{error} {KEPT} {str(kept)!r}.") from None


def read_results(folder: Path) -> dict[str, Any]:
    """The folder's results.json; empty if there is none, or if statcmp did not write it."""
    try:
        results = json.loads((folder / RESULTS).read_text(encoding="utf-8"))
        return results if "statcmp" in results["versions"] else {}
    except (OSError, ValueError, KeyError, TypeError):
        return {}


@contextmanager
def naming_cause(folder: Path) -> Iterator[None]:
    """Turn what stops the writing into one line."""
    try:
        yield
    except TimeoutError:
        raise InputError(f"Another run is still writing to {str(folder)!r}.") from None
    except OSError as error:
        if isinstance(error, PermissionError) and (file := Path(error.filename or "")).is_file():
            raise InputError(f"Cannot replace {str(file)!r}. If it is open, as in Excel, close it.") from None
        raise _cannot_write(folder, error) from None


@contextmanager
def _naming_no_room(folder: Path) -> Iterator[None]:
    """For a block whose other errors need not come from writing."""
    try:
        yield
    except OSError as error:
        if error.errno not in NO_ROOM:
            raise
        raise _cannot_write(folder, error) from None


def _cannot_write(folder: Path, error: OSError) -> InputError:
    return InputError(f"Cannot write to {str(folder)!r}: {error.strerror or error}.")


def _put_in_place(work: Path, inputs: list[str]) -> None:
    folder, kept = work.parent, kept_beside(work)
    written = work / WRITTEN
    checksums = {name: _checksum(written / name) for name in sorted(files_in(written))}
    (written / CHECKSUMS).write_text(json.dumps(checksums, indent=1), encoding="utf-8")
    written.replace(kept)
    try:
        with naming_cause(folder):
            names = files_in(kept)
            _check_study(folder, read_results(kept))
            replaced = _replaced_files(folder, names)
            _check_files(folder, inputs, names, replaced)
            exchange(work, replaced)
    except InputError as error:
        raise InputError(f"{error} {KEPT} {str(kept)!r}.") from None


@contextmanager
def _held(folder: Path) -> Iterator[None]:
    """A folder that was made for nothing goes again."""
    is_new = not folder.exists()
    try:
        with naming_cause(folder):
            folder.mkdir(parents=True, exist_ok=True)
            with held(folder):
                yield
    finally:
        if is_new:
            with suppress(OSError):
                folder.rmdir()


def _make_ready(folder: Path) -> None:
    """Refuse a name that no folder can have. Clear up after a kill, or wait for a run being stored."""
    with naming_cause(folder):
        if blocker := next((path for path in (folder, *folder.parents) if path.is_file()), None):
            raise InputError(f"`out` must name a folder, and {str(blocker)!r} is a file.")
    if any(folder.glob(f"{WORK_PREFIX}*/")):
        with _held(folder):
            pass


def _check_analysis(folder: Path, analysis: str | None) -> None:
    if analysis is not None and (earlier := read_results(folder).get("notebook", analysis)) != analysis:
        raise InputError(
            f"{str(folder)!r} holds the results of {earlier!r}, which would be lost. Choose another `out`."
        )


def _check_study(folder: Path, results: dict[str, Any]) -> None:
    """Refuse to replace the model of another table or outcome."""
    if MODEL not in _listed_files(folder):
        return
    earlier, own = (
        [run.get("data", {}).get(key) for key in STUDY] for run in (read_results(folder), results)
    )
    if earlier != own:
        name, target, event = earlier
        raise InputError(
            f"{str(folder)!r} holds a model of {target!r} = {event!r} in {name!r}, which would be lost. "
            "Choose another `out`."
        )


def _check_files(folder: Path, inputs: list[str], names: Iterable[str], replaced: set[str]) -> None:
    listed = _listed_files(folder)
    subfolders = {parent.as_posix() for name in names for parent in Path(name).parents}
    in_the_way = {name for name in subfolders if (folder / name).is_file()}
    for name in sorted({*names, *replaced, *in_the_way}):
        if not (path := folder / name).exists():
            continue
        if any(Path(source).exists() and path.samefile(source) for source in inputs):
            raise InputError(
                f"The run would overwrite its input {str(path)!r}. Choose another folder for `out`."
            )
        if name not in replaced:
            whose = "may have been edited after its run" if name in listed else "is not from an earlier run"
            raise InputError(f"{str(path)!r} {whose} and would be lost. Rename it, or choose another `out`.")


def _listed_files(folder: Path) -> set[str]:
    if not (results := read_results(folder)):
        return set()
    paths = {name: folder / name for name in (*results["files"], RESULTS, CHECKSUMS)}
    inside = folder.resolve()
    return {name for name, path in paths.items() if path.is_file() and path.resolve().is_relative_to(inside)}


def _replaced_files(folder: Path, names: Iterable[str]) -> set[str]:
    """The earlier run's files that are as it wrote them, and so may go for a run that writes `names`."""
    listed = _listed_files(folder)
    try:
        checksums = dict(json.loads((folder / CHECKSUMS).read_text(encoding="utf-8")))
    except (OSError, ValueError, TypeError):
        # Then what people are meant to edit stays, and so does a notebook that papermill may be running.
        precious = {name for name in listed if name.endswith((".docx", ".tex", MODEL))}
        return listed - precious - ({NOTEBOOK} - set(names))
    return {name for name in listed if name == CHECKSUMS or checksums.get(name) == _checksum(folder / name)}


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return file_digest(file, "sha256").hexdigest()
