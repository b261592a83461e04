"""Which modules are installed libraries, and their versions."""

import hashlib
import platform
import sys
from collections.abc import Iterable
from functools import cache
from importlib import import_module, metadata
from importlib.util import find_spec
from pathlib import Path

import statcmp

# Any fit may rest on these, whether or not it names them.
FOUNDATIONS = ("numpy", "scipy", "pandas", "sklearn", "statsmodels", "torch", "lightgbm")
PROJECT_NAMES = {"sklearn": "scikit-learn", "imblearn": "imbalanced-learn"}


def is_installed(module: str) -> bool:
    """Whether a module is statcmp's, Python's, or in site-packages, where only an upgrade changes it."""
    package = module.partition(".")[0]
    if package in ("statcmp", *FOUNDATIONS, *sys.builtin_module_names):
        return True
    if package in sys.modules:
        loaded = vars(sys.modules[package])
        place = loaded.get("__file__") or next(iter(loaded.get("__path__", ())), None)
    else:
        spec = find_spec(package)
        place = spec and (spec.origin or next(iter(spec.submodule_search_locations or ()), None))
    if package == "__main__" or not place:
        return package in sys.stdlib_module_names
    is_pythons = package in sys.stdlib_module_names and Path(place).is_relative_to(
        Path(platform.__file__).parent
    )
    return is_pythons or not {"site-packages", "dist-packages"}.isdisjoint(Path(place).parts)


@cache
def library_version(package: str) -> str:
    if package == "statcmp" or package in sys.stdlib_module_names:
        return ""  # `environment` has those
    module = import_module(package)
    version = getattr(module, "__version__", None) or " ".join(
        map(metadata.version, metadata.packages_distributions().get(package, ()))
    )
    if package in FOUNDATIONS:
        return str(version)
    # Installing the user's own package again, from its folder or from git, need not change its version.
    places = vars(module).get("__path__") or filter(None, [vars(module).get("__file__")])
    return f"{version} {_source_digest(map(Path, places))}"


def environment() -> tuple[str, ...]:
    """Python, the processor's kind, statcmp's source and the numerical libraries, without importing them."""
    return platform.python_version(), platform.machine(), _own_source(), *map(installed_version, FOUNDATIONS)


@cache
def _own_source() -> str:
    root = Path(statcmp.__file__).parent
    return _source_digest(root / layer for layer in ("data", "stats", "models", "evaluation"))


def _source_digest(places: Iterable[Path]) -> str:
    source = hashlib.sha256()
    for place in places:
        for file in [place] if place.is_file() else sorted(place.rglob("*.py")):
            source.update(file.read_bytes())
    return source.hexdigest()


def installed_version(package: str) -> str:
    """That which is loaded, if one is: the package may have been upgraded since. Empty if it is absent."""
    version = getattr(sys.modules.get(package), "__version__", None)
    return str(version or _version_on_disk(package)).partition("+")[0]


@cache
def _version_on_disk(package: str) -> str:
    try:
        return metadata.version(PROJECT_NAMES.get(package, package))
    except metadata.PackageNotFoundError:
        return ""
