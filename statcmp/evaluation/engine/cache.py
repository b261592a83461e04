"""The cache: a folder of finished fits, each under a digest of all that went into it.

The digest is that of a pickle, which cannot see everything that a user's code depends on. So before
`fitting.ModelFits` reuses a user's model, it refits one fold and compares.
"""

import hashlib
import io
import json
import platform
import sys
import types
from collections.abc import Mapping, Sequence
from dataclasses import fields, is_dataclass
from functools import cache, cached_property
from importlib import metadata
from math import prod
from pathlib import Path
from typing import Any, TypeVar
from uuid import uuid4

import numpy as np
import pandas as pd

import statcmp
from statcmp.errors import InputError
from statcmp.evaluation.engine.user_code import UserCodePickler
from statcmp.models.folds import Fold, FoldFit, LabelledFoldFit
from statcmp.models.spelling import plain

# Any fit may rest on these, whether or not its model names them.
CORE_LIBRARIES = ("numpy", "scipy", "pandas", "sklearn", "statsmodels", "torch", "lightgbm")
PROJECT_NAMES = {"sklearn": "scikit-learn", "imblearn": "imbalanced-learn"}
# What Python adds to a class or module by itself, sometimes only once it has been used.
BOOKKEEPING = {
    *("__dict__", "__weakref__", "__slotnames__", "__annotations__", "__doc__", "__firstlineno__"),
    *("__builtins__", "__cached__", "__file__", "__loader__", "__path__", "__spec__", "__warningregistry__"),
    *("_abc_impl", "__annotate_func__", "__annotations_cache__"),
}
BUILTIN_TYPES = [kind for kind in vars(types).values() if isinstance(kind, type)]
CACHED_FUNCTION = type(cache(print))
ARRAYS = ("probabilities", "labels", "decisions")


def digest(*values: Any) -> str | None:
    """Return a hash of the values and of the software's versions, or None if a value cannot be pickled."""
    pickler = _StablePickler(file := io.BytesIO())
    try:
        pickler.dump(values)
    except Exception:  # an object that cannot be pickled may raise anything
        return None
    named = {module.partition(".")[0] for module, is_library in pickler.is_library.items() if is_library}
    libraries = sorted({*CORE_LIBRARIES, *named} - {"statcmp", *sys.stdlib_module_names})
    software = platform.python_version(), platform.machine(), _own_source(), *map(library_version, libraries)
    file.write(repr(software).encode())
    return hashlib.sha256(file.getbuffer()).hexdigest()


def folds_digest(folds: Sequence[Fold]) -> str:
    """Return a hash of the folds' rows and seeds."""
    hashed = hashlib.sha256()
    for fold in folds:
        hashed.update(f" {fold.seed} {len(fold.train)} {len(fold.test)} ".encode())
        hashed.update(np.concatenate([fold.train, fold.test], dtype=np.int64).data)
    return hashed.hexdigest()


def library_version(package: str) -> str:
    """Return the loaded version of a package, or else the installed one, without importing it."""
    version = getattr(sys.modules.get(package), "__version__", None)
    return str(version or _version_on_disk(package)).partition("+")[0]


@cache
def _version_on_disk(package: str) -> str:
    try:
        return metadata.version(PROJECT_NAMES.get(package, package))
    except metadata.PackageNotFoundError:
        return ""


@cache
def _own_source() -> str:
    """Return a hash of the source of statcmp's numerical layers, which may change within a version."""
    root = Path(statcmp.__file__).parent
    layers = ("data", "stats", "models", "evaluation")
    files = (file for layer in layers for file in sorted((root / layer).rglob("*.py")))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()


class _StablePickler(UserCodePickler):
    """Gives equal values equal bytes in every process. Its pickles are only hashed, and cannot be loaded."""

    def persistent_id(self, value: Any) -> Any:
        """Return a canonical form of a value whose pickle would depend on where it lies in memory."""
        kind = type(value)
        if kind is str:
            return sys.intern(value)
        if kind in (tuple, bytes):  # pickle would record which of the equal ones are the same object
            return ["tuple", *value] if kind is tuple else bytearray(value)
        if kind in (set, frozenset):
            return ["set", *sorted(value, key=repr)]
        if kind is pd.DataFrame:
            return ["frame", value.index, *(column for _, column in value.items())]
        if kind is pd.Series:
            cells = value.to_numpy() if isinstance(value.dtype, np.dtype) else value.to_numpy(object)
            return ["series", value.name, value.dtype, value.index, cells]
        if (torch := sys.modules.get("torch")) and isinstance(value, torch.Tensor):
            return [kind, value.requires_grad, value.detach().cpu().numpy()]
        if is_dataclass(kind) and kind.__module__.startswith("statcmp."):  # without its cached properties
            return [kind, *(getattr(value, field.name) for field in fields(kind))]
        if kind is TypeVar:
            return repr(value)
        if kind is CACHED_FUNCTION:
            return [value.__wrapped__]
        return [value.func] if kind is cached_property else None

    def reducer_override(self, value: Any) -> Any:
        """Leave out where code was typed, and the random number by which cloudpickle knows a class."""
        if isinstance(value, types.CodeType):
            unplaced = value.replace(co_filename="", co_firstlineno=1, co_linetable=b"")
            return self.dispatch_table[types.CodeType](unplaced)
        reduced = super().reducer_override(value)
        is_own_module = isinstance(value, types.ModuleType) and not self.is_library[value.__name__]
        is_own_class = (
            isinstance(value, type) and reduced is not NotImplemented and value not in BUILTIN_TYPES
        )
        if is_own_module or is_own_class:
            members = {name: member for name, member in vars(value).items() if name not in BOOKKEEPING}
            return str, (value.__name__,), (getattr(value, "__bases__", ()), members)
        return reduced


class FitCache:
    """The cached entries of one model on one table. They hold arrays and JSON, so reading runs no code."""

    def __init__(self, folder: str | Path, key: str) -> None:
        self.folder, self.key = Path(folder).expanduser(), key
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise self._unusable(error) from None

    def read(self, name: str) -> tuple[Any, Mapping[str, np.ndarray]] | None:
        """Return an entry's record and arrays, or None if it is absent or fails zip's checksums."""
        path = self._path(name)
        try:
            with path.open("rb") as file, np.load(file, allow_pickle=False) as entry:
                stored, numbers = json.loads(entry["record"].tobytes()), entry["numbers"]
            arrays = _unpack_arrays(numbers, stored["arrays"])
            return (_lists_to_tuples(stored["record"]), arrays) if stored["file"] == path.name else None
        except Exception:  # zipfile and NumPy raise a dozen kinds for a damaged file
            return None

    def write(self, name: str, record: Any, arrays: Mapping[str, np.ndarray] | None = None) -> None:
        """Write an entry. It appears whole or not at all, whatever kills the run or runs beside it."""
        path, arrays = self._path(name), arrays or {}
        layout = {label: (array.dtype.str, array.shape) for label, array in arrays.items()}
        text = json.dumps({"file": path.name, "arrays": layout, "record": record}, default=plain).encode()
        # One member for all arrays, since opening hundreds takes as long as fitting a cheap model.
        numbers = b"".join(array.tobytes() for array in arrays.values())
        partial = self.folder / f"{uuid4().hex}.partial"
        try:
            with partial.open("wb") as file:
                np.savez(file, record=np.frombuffer(text, np.uint8), numbers=np.frombuffer(numbers, np.uint8))
            partial.replace(path)
        except OSError as error:
            raise self._unusable(error) from None
        finally:
            partial.unlink(missing_ok=True)

    def read_fits(self, folds: Sequence[Fold]) -> tuple[list[FoldFit], float] | None:
        """Return the fits to a stack of folds and the seconds that they took, or None if they are absent."""
        if (entry := self.read(folds_digest(folds))) is None:
            return None
        record, arrays = entry
        fits: list[FoldFit] = []
        for position, (details, output) in enumerate(record["fits"]):
            own = {name: arrays[key] for name in ARRAYS if (key := f"{name}_{position}") in arrays}
            if output is None:
                fits.append(FoldFit(own["probabilities"], details))
            else:
                fits.append(LabelledFoldFit(details=details, output=output, **own))
        return fits, record["seconds"]

    def write_fits(self, folds: Sequence[Fold], fits: Sequence[FoldFit], seconds: float) -> None:
        arrays = {
            f"{name}_{position}": array
            for position, fit in enumerate(fits)
            for name in ARRAYS
            if (array := getattr(fit, name, None)) is not None
        }
        records = [(dict(fit.details), getattr(fit, "output", None)) for fit in fits]
        self.write(folds_digest(folds), {"fits": records, "seconds": seconds}, arrays)

    def clear(self) -> None:
        """Delete this model's entries, for every plan."""
        try:
            for path in self.folder.glob(self._path("*").name):
                path.unlink(missing_ok=True)
        except OSError as error:
            raise self._unusable(error) from None

    def _path(self, name: str) -> Path:
        return self.folder / f"{self.key[:32]}-{name[:32]}.npz"

    def _unusable(self, error: OSError) -> InputError:
        return InputError(
            f"Fits cannot be kept in {str(self.folder)!r}: {error.strerror}. Name another `cache`."
        )


def _unpack_arrays(numbers: np.ndarray, layout: Mapping[str, Any]) -> dict[str, np.ndarray]:
    arrays, start = {}, 0
    for name, (dtype, shape) in layout.items():
        arrays[name] = np.frombuffer(numbers, dtype, prod(shape), start).reshape(shape).copy()
        start += arrays[name].nbytes
    return arrays


def _lists_to_tuples(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _lists_to_tuples(item) for key, item in value.items()}
    return tuple(map(_lists_to_tuples, value)) if isinstance(value, list) else value
