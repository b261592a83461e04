"""The safe replacement of a run's folder: only after the run succeeds, and only of files statcmp wrote.

No file system replaces several files at once, so a save takes three steps under the folder's lock:

1. The run is written into a hidden *work folder*, then renamed to a visible *kept folder*.
2. A copy of it is prepared in the work folder, with a *journal* that lists its files.
3. The earlier files move out and the new ones in, with results.json out first and in last.

So runs never mix, and where there is a results.json its run is whole. An unfinished swap is rolled back:
at once after an error, and after a kill by whoever next locks the folder.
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
from typing import Any, Self

lazy from filelock import FileLock

from statcmp.errors import InputError
from statcmp.models.stored import MODEL_FILE

# A watchdog's program. Its input is empty only if its parent was killed. It deletes the folder twice, since
# a notebook's kernel may go on writing for a second after that.
_CLEAR_AFTER_A_KILL = """
import sys
if not sys.stdin.read():
    import shutil, time
    for pause in (0, 3):
        time.sleep(pause)
        shutil.rmtree(sys.argv[1], ignore_errors=True)
"""
RESULTS, PAGE, NOTEBOOK = "results.json", "report.html", "report.ipynb"
RESULTS_FORMAT = 1
CHECKSUMS = "checksums.json"  # of the run's other files, as they were written
EXECUTED = (RESULTS, PAGE, NOTEBOOK)  # what the command and batches always write
# The command and batches name the folder here, so that a kept notebook, run again, overwrites nothing.
FOLDER_VARIABLE = "STATCMP_OUT"
WORK_PREFIX, KEPT_PREFIX, LOCK = ".statcmp-unfinished-", "statcmp-finished-", ".statcmp-lock"
WRITTEN, INCOMING, OUTGOING, JOURNAL = "written", "incoming", "outgoing", "plan.json"  # in a work folder
LOCK_TIMEOUT = 30  # seconds
STUDY_KEYS = ("name", "target", "event")  # the keys under "data" in results.json that tell studies apart
NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class RunKeptError(InputError):
    """A finished run could not be put in its folder. The message says where it is kept instead."""

    @classmethod
    def from_cause(cls, cause: InputError, kept: Path) -> Self:
        return cls(f"{cause} The finished run is kept in {str(kept)!r}.")


def read_results(folder: Path) -> dict[str, Any]:
    """Read the folder's results.json. Return nothing if it is absent, or statcmp did not write it."""
    try:
        results = json.loads((folder / RESULTS).read_text(encoding="utf-8"))
        return results if "statcmp" in results["versions"] else {}
    except OSError, ValueError, KeyError, TypeError:
        return {}


def files_in(folder: Path) -> list[str]:
    """List the files in a folder and its subfolders by their relative paths, with results.json last."""
    return _results_last(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())


def check_folder(folder: Path, inputs: Iterable[str], names: Iterable[str] = (RESULTS, PAGE)) -> None:
    """Refuse a folder where writing `names`, or clearing an earlier run, would destroy someone's file."""
    _check_path(folder)
    with _locked(folder) if folder.is_dir() else nullcontext():  # another run may be replacing the files
        _check_files(folder, list(inputs), names, _replaceable_files(folder, names))


def check_analysis(folder: Path, analysis: str) -> None:
    """Refuse a folder that holds the results of another analysis, which saving would destroy."""
    _check_path(folder)
    _check_analysis(folder, analysis)


@contextmanager
def staged(
    folder: Path,
    inputs: Iterable[str],
    names: Iterable[str] = (RESULTS, PAGE),
    *,
    analysis: str | None = None,
) -> Iterator[Path]:
    """Yield an empty folder to write in, whose files replace the earlier run's if the block succeeds.

    Others who would write to `folder` wait meanwhile, so the block must be quick.
    """
    inputs = list(inputs)
    check_folder(folder, inputs, names)
    with _locked(folder):
        _check_analysis(folder, analysis)
        # Not `mkdtemp`, whose owner-only rights the files would keep on Windows.
        work = folder / f"{WORK_PREFIX}{time.strftime('%Y%m%d-%H%M%S')}-{token_hex(2)}"
        (work / WRITTEN).mkdir(parents=True)
        try:
            yield work / WRITTEN
            _put_in_place(work, inputs)
        finally:
            with suppress(OSError):  # then whoever next locks the folder does it
                _clean_up(work)


@contextmanager
def staged_apart(
    folder: Path, inputs: Iterable[str], names: Iterable[str] = EXECUTED, *, analysis: str | None = None
) -> Iterator[Path]:
    """Stage a long run in a temporary folder, without the lock. It is kept there if it cannot be saved."""
    inputs = list(inputs)
    check_folder(folder, inputs, names)
    with _locked(folder):  # which also shows, before the run, that it can be written to
        _check_analysis(folder, analysis)
    with _report_full_disk(Path(gettempdir())), scratch_folder("statcmp-run-") as scratch:
        try:
            with _report_full_disk(scratch.parent):
                yield scratch
            with staged(folder, inputs, names, analysis=analysis) as staging:
                _copy_files(scratch, staging)
        except InputError as error:
            if isinstance(error, RunKeptError) or not read_results(scratch):  # kept already, or unfinished
                raise
            kept = scratch.rename(scratch.with_name(scratch.name.replace("-run-", "-finished-")))
            raise RunKeptError.from_cause(error, kept) from None


@contextmanager
def scratch_folder(prefix: str) -> Iterator[Path]:
    """Yield a temporary folder, which a watchdog process removes even if this process is killed."""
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
def naming_cause(folder: Path) -> Iterator[None]:
    """Turn a failure to write to `folder` into an `InputError` that names the cause."""
    try:
        yield
    except TimeoutError:
        raise InputError(f"Another run is still writing to {str(folder)!r}.") from None
    except OSError as error:
        if isinstance(error, PermissionError) and (file := Path(error.filename or "")).is_file():
            raise InputError(f"Cannot replace {str(file)!r}. If it is open, as in Excel, close it.") from None
        raise _cannot_write(folder, error) from None


@contextmanager
def _report_full_disk(folder: Path) -> Iterator[None]:
    """Turn a full disk into an `InputError`. Other errors pass, as they need not come from writing."""
    try:
        yield
    except OSError as error:
        if error.errno not in NO_ROOM:
            raise
        raise _cannot_write(folder, error) from None


def _cannot_write(folder: Path, error: OSError) -> InputError:
    return InputError(f"Cannot write to {str(folder)!r}: {error.strerror or error}.")


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """Lock the folder, and clean up after any killed run. A new folder that stays empty is removed again."""
    is_new = not folder.exists()
    try:
        with naming_cause(folder):
            folder.mkdir(parents=True, exist_ok=True)
            with FileLock(folder / LOCK, timeout=LOCK_TIMEOUT):
                try:
                    # A lock ends with its process, so no live run owns a work folder that is found now.
                    for work in sorted(folder.glob(f"{WORK_PREFIX}*/")):
                        _clean_up(work)
                    yield
                finally:
                    with suppress(OSError):  # Windows deletes it when it is released
                        (folder / LOCK).unlink()
    finally:
        if is_new:
            with suppress(OSError):
                folder.rmdir()


def _check_path(folder: Path) -> None:
    """Refuse a path that no folder can have. Clean up after a kill, or wait for a run being saved."""
    with naming_cause(folder):
        if blocker := next((path for path in (folder, *folder.parents) if path.is_file()), None):
            raise InputError(f"`out` must name a folder, and {str(blocker)!r} is a file.")
    if any(folder.glob(f"{WORK_PREFIX}*/")):
        with _locked(folder):
            pass


def _check_analysis(folder: Path, analysis: str | None) -> None:
    if analysis is not None and (earlier := read_results(folder).get("notebook", analysis)) != analysis:
        raise InputError(
            f"{str(folder)!r} holds the results of {earlier!r}, which would be lost. Choose another `out`."
        )


def _check_study(folder: Path, results: dict[str, Any]) -> None:
    """Refuse to replace the model of another table or outcome."""
    if MODEL_FILE not in _listed_files(folder):
        return
    earlier, own = (
        [run.get("data", {}).get(key) for key in STUDY_KEYS] for run in (read_results(folder), results)
    )
    if earlier != own:
        name, target, event = earlier
        raise InputError(
            f"{str(folder)!r} holds a model of {target!r} = {event!r} in {name!r}, which would be lost. "
            "Choose another `out`."
        )


def _check_files(folder: Path, inputs: list[str], names: Iterable[str], replaced: set[str]) -> None:
    """Refuse to overwrite an input, or any file that is not among those that may be `replaced`."""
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
    """Return the files inside the folder that its results.json lists as the earlier run's."""
    if not (results := read_results(folder)):
        return set()
    paths = {name: folder / name for name in (*results["files"], RESULTS, CHECKSUMS)}
    inside = folder.resolve()
    return {name for name, path in paths.items() if path.is_file() and path.resolve().is_relative_to(inside)}


def _replaceable_files(folder: Path, names: Iterable[str]) -> set[str]:
    """Return the earlier run's unedited files, which a run that writes `names` may delete."""
    listed = _listed_files(folder)
    try:
        checksums = dict(json.loads((folder / CHECKSUMS).read_text(encoding="utf-8")))
    except OSError, ValueError, TypeError:
        # Edits cannot be detected, so spare what people edit, and a notebook that papermill may be running.
        editable = {name for name in listed if name.endswith((".docx", ".tex", MODEL_FILE))}
        return listed - editable - ({NOTEBOOK} - set(names))
    return {name for name in listed if name == CHECKSUMS or checksums.get(name) == _checksum(folder / name)}


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return file_digest(file, "sha256").hexdigest()


def _put_in_place(work: Path, inputs: list[str]) -> None:
    """Add checksums to the run that was written in `work`, keep it, and swap it for the earlier run."""
    folder, kept = work.parent, _kept_folder(work)
    written = work / WRITTEN
    checksums = {name: _checksum(written / name) for name in sorted(files_in(written))}
    (written / CHECKSUMS).write_text(json.dumps(checksums, indent=1), encoding="utf-8")
    written.replace(kept)
    try:
        with naming_cause(folder):
            names = files_in(kept)
            _check_study(folder, read_results(kept))
            replaced = _replaceable_files(folder, names)
            _check_files(folder, inputs, names, replaced)
            _swap(work, replaced)
    except InputError as error:
        raise RunKeptError.from_cause(error, kept) from None


def _kept_folder(work: Path) -> Path:
    """Return where the finished run lies until it is in place, and stays if it cannot be put there."""
    return work.with_name(KEPT_PREFIX + work.name.removeprefix(WORK_PREFIX))


def _swap(work: Path, earlier: Iterable[str]) -> None:
    """Move the `earlier` files out of the folder and the kept run in. Call `_clean_up` afterwards."""
    folder = work.parent
    _copy_files(_kept_folder(work), work / INCOMING)
    names = files_in(work / INCOMING)
    (work / JOURNAL).write_text(json.dumps(names), encoding="utf-8")
    _move(reversed(_results_last(earlier)), folder, work / OUTGOING)
    _move(names, work / INCOMING, folder)


def _clean_up(work: Path) -> None:
    """Remove a work folder, rolling back an unfinished swap. It can be interrupted and called again."""
    folder, kept = work.parent, _kept_folder(work)
    if names := _read_journal(work):
        if (work / INCOMING / names[-1]).exists():
            _move([name for name in names if not (work / INCOMING / name).exists()], folder, work / INCOMING)
            _move(files_in(work / OUTGOING), work / OUTGOING, folder)
        elif kept.exists():
            kept.replace(work / WRITTEN)
        for subfolder in {(folder / name).parent for name in (*names, *files_in(work / OUTGOING))} - {folder}:
            with suppress(OSError):  # unless it is empty
                subfolder.rmdir()
        (work / JOURNAL).unlink()
    shutil.rmtree(work, ignore_errors=True)


def _read_journal(work: Path) -> list[str]:
    """List the files to move in. Without a whole journal, nothing has moved yet and the list is empty."""
    try:
        return json.loads((work / JOURNAL).read_text(encoding="utf-8"))
    except FileNotFoundError, ValueError:
        return []


def _copy_files(source: Path, target: Path) -> None:
    """Copy the files' contents alone, so that the copies get the rights of their new folder."""
    for name in files_in(source):
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source / name, target / name)


def _move(names: Iterable[str], source: Path, target: Path) -> None:
    """Move files, but never over another, which the user may have put there after a kill."""
    for name in names:
        if (source / name).exists() and not (target / name).exists():
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            (source / name).replace(target / name)


def _results_last(names: Iterable[str]) -> list[str]:
    return sorted(names, key=lambda name: (name == RESULTS, name))
