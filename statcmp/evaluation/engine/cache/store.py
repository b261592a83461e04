"""A folder of finished fits. An entry holds arrays and JSON, so reading one runs no code."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from math import prod
from pathlib import Path
from typing import Any, Self
from uuid import uuid4

import numpy as np

from statcmp.errors import InputError
from statcmp.evaluation.engine.fitting import StackFits
from statcmp.models.folds import FoldFit, LabelledFoldFit
from statcmp.models.spelling import plain

ARRAYS = ("probabilities", "labels", "decisions")


@dataclass(frozen=True)
class FitCache:
    folder: Path

    @classmethod
    def at(cls, folder: str | Path) -> Self:
        cache = cls(Path(folder).expanduser())
        try:
            cache.folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise cache._unusable(error) from None
        return cache

    def read(self, key: str) -> tuple[Any, Mapping[str, np.ndarray]] | None:
        """A record with its arrays, or None if absent or damaged, which zip's checksums reveal."""
        try:
            with self._file(key).open("rb") as file, np.load(file, allow_pickle=False) as entry:
                stored, numbers = json.loads(entry["record"].tobytes()), entry["numbers"]
            arrays = _unpacked(numbers, stored["arrays"])
            return (_with_tuples(stored["record"]), arrays) if stored["key"] == key else None
        except Exception:  # zipfile and NumPy raise a dozen kinds for a damaged file
            return None

    def write(self, key: str, record: Any, arrays: Mapping[str, np.ndarray] | None = None) -> None:
        """An entry appears whole or not at all, whatever kills the run or runs beside it."""
        arrays = arrays or {}
        layout = {name: (array.dtype.str, array.shape) for name, array in arrays.items()}
        text = json.dumps({"key": key, "arrays": layout, "record": record}, default=plain)
        # One member for all arrays, since opening hundreds takes as long as fitting a cheap model.
        numbers = b"".join(array.tobytes() for array in arrays.values())
        partial = self.folder / f"{key}.{uuid4().hex}.partial"
        try:
            with partial.open("wb") as file:
                np.savez(
                    file,
                    record=np.frombuffer(text.encode(), np.uint8),
                    numbers=np.frombuffer(numbers, np.uint8),
                )
            partial.replace(self._file(key))
        except OSError as error:
            raise self._unusable(error) from None
        finally:
            partial.unlink(missing_ok=True)

    def read_fits(self, key: str) -> StackFits | None:
        if (entry := self.read(key)) is None:
            return None
        record, arrays = entry
        fits: list[FoldFit] = []
        for position, (details, output) in enumerate(record["fits"]):
            probabilities, labels, decisions = (arrays.get(f"{name}_{position}") for name in ARRAYS)
            assert probabilities is not None
            fits.append(
                FoldFit(probabilities, details)
                if output is None
                else LabelledFoldFit(probabilities, details, labels, output, decisions)
            )
        return StackFits(fits, record["seconds"])

    def write_fits(self, key: str, stack: StackFits) -> None:
        arrays = {
            f"{name}_{position}": array
            for position, fit in enumerate(stack.fits)
            for name in ARRAYS
            if (array := getattr(fit, name, None)) is not None
        }
        fits = [(dict(fit.details), getattr(fit, "output", None)) for fit in stack.fits]
        self.write(key, {"fits": fits, "seconds": stack.seconds}, arrays)

    def _file(self, key: str) -> Path:
        return self.folder / f"{key}.npz"

    def _unusable(self, error: OSError) -> InputError:
        return InputError(
            f"Fits cannot be kept in {str(self.folder)!r}: {error.strerror}. Name another `cache`."
        )


def _unpacked(numbers: np.ndarray, layout: Mapping[str, Any]) -> dict[str, np.ndarray]:
    arrays, start = {}, 0
    for name, (dtype, shape) in layout.items():
        arrays[name] = np.frombuffer(numbers, dtype, prod(shape), start).reshape(shape).copy()
        start += arrays[name].nbytes
    return arrays


def _with_tuples(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _with_tuples(item) for key, item in value.items()}
    return tuple(map(_with_tuples, value)) if isinstance(value, list) else value
