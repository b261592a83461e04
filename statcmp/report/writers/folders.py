"""A run's folder changes only once the run has succeeded, and only in files that statcmp wrote."""

import json
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

from statcmp.errors import InputError

RESULTS, NOTEBOOK, PAGE = "results.json", "report.ipynb", "report.html"
RESULTS_FORMAT = 1
# The command and batches name the folder here, so that a kept notebook, run again, overwrites nothing.
FOLDER_VARIABLE = "STATCMP_OUT"
EXECUTED = (RESULTS, PAGE, NOTEBOOK)  # what the command and batches always write
STAGING_PREFIX = ".statcmp-unfinished-"


def check_folder(folder: Path, inputs: Iterable[str], names: Iterable[str] = (RESULTS, PAGE)) -> None:
    """Refuse a folder where writing `names`, or clearing an earlier run, would destroy someone's file."""
    if blocker := next((path for path in (folder, *folder.parents) if path.is_file()), None):
        raise InputError(f"`out` must name a folder, and {str(blocker)!r} is a file.")
    earlier = _earlier_files(folder)
    for name in sorted({*names, *earlier}):
        if not (path := folder / name).exists():
            continue
        if any(path.samefile(source) for source in inputs):
            raise InputError(
                f"The run would overwrite its input {str(path)!r}. Choose another folder for `out`."
            )
        if name not in earlier:
            raise InputError(
                f"{str(path)!r} is not from an earlier run and would be lost. Choose another `out`."
            )


def check_analysis(folder: Path, notebook: str) -> None:
    """Running an analysis again replaces it. Another analysis would only destroy it."""
    if (earlier := read_results(folder).get("notebook", notebook)) != notebook:
        raise InputError(
            f"{str(folder)!r} holds the results of {earlier!r}, which would be lost. Choose another `out`."
        )


@contextmanager
def staged(
    folder: Path,
    inputs: Iterable[str],
    names: Iterable[str] = (RESULTS, PAGE),
    *,
    analysis: str | None = None,
) -> Iterator[Path]:
    """Give an empty folder to write in, whose files replace the earlier run's if the block succeeds."""
    inputs = list(inputs)
    if analysis is not None:
        check_analysis(folder, analysis)
    check_folder(folder, inputs, names)
    is_new = not folder.exists()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        staging = Path(mkdtemp(prefix=STAGING_PREFIX, dir=folder))
    except OSError as error:
        raise InputError(f"Cannot write to {str(folder)!r}: {error.strerror}.") from None
    try:
        yield staging
        _publish(staging, folder, inputs)
    finally:
        shutil.rmtree(staging, ignore_errors=True)
        if is_new and not any(folder.iterdir()):
            folder.rmdir()


def _publish(staging: Path, folder: Path, inputs: list[str]) -> None:
    names = [path.relative_to(staging).as_posix() for path in staging.rglob("*") if path.is_file()]
    check_folder(folder, inputs, names)
    # Under bare papermill, the notebook in the folder may be the one that is running.
    for name in _earlier_files(folder) - {*names, NOTEBOOK}:
        (folder / name).unlink(missing_ok=True)
    # The list of files goes first, so that a run killed here is still known as statcmp's own.
    for name in sorted(names, key=lambda name: name != RESULTS):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (staging / name).replace(folder / name)


def read_results(folder: Path) -> dict[str, Any]:
    """The folder's results.json; empty if there is none, or if statcmp did not write it."""
    try:
        results = json.loads((folder / RESULTS).read_text(encoding="utf-8"))
        return results if "statcmp" in results["versions"] else {}
    except (OSError, ValueError, KeyError, TypeError):
        return {}


def _earlier_files(folder: Path) -> set[str]:
    if not (results := read_results(folder)):
        return set()
    inside = {name for name in results["files"] if (folder / name).resolve().is_relative_to(folder.resolve())}
    return inside | {RESULTS}
