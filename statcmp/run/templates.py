"""The notebooks that ship with statcmp, and the working folder made from them."""

import shutil
from pathlib import Path

from statcmp.errors import InputError
from statcmp.run.parameters import LESSONS, NOTEBOOKS

_PACKAGE = Path(__file__).parents[1]
EXAMPLE_JOBS = "jobs.yml"


def shipped(name: str) -> Path:
    """A wheel holds the notebooks' folder inside the package, a checkout beside it."""
    inside = _PACKAGE / "notebooks"
    return (inside if inside.is_dir() else _PACKAGE.parent / "notebooks") / name


def notebook_path(notebook: str) -> Path:
    return shipped(f"{notebook}.ipynb")


def init_folder(folder: Path) -> list[str]:
    """Copy the notebooks and an example batch file. Returns the names that were there and were kept."""
    sources = [*map(notebook_path, (*NOTEBOOKS, *LESSONS)), shipped(EXAMPLE_JOBS)]
    kept = [source.name for source in sources if (folder / source.name).exists()]
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for source in sources:
            if source.name not in kept:
                shutil.copyfile(source, folder / source.name)
    except OSError as error:
        raise InputError(f"Cannot write to {str(folder)!r}: {error.strerror}.") from None
    return kept
