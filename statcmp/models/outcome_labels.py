"""The outcome's labels, in each of the ways that a user may write them."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from statcmp.data.dataset import Dataset
from statcmp.data.names import NO, YES, folded


@dataclass(frozen=True)
class OutcomeLabels:
    """The labels of an outcome, by which an estimator's settings may refer to its classes."""

    classes: tuple[str, ...]
    class_of: Mapping[str, int]  # `positive` may put several labels in one class
    codes: Mapping[str, str]  # SPSS's or Stata's code -> label

    @classmethod
    def from_dataset(cls, dataset: Dataset) -> Self:
        return cls(dataset.classes, dataset.class_of, dataset.source.codes.get(dataset.target, {}))

    @property
    def natural(self) -> np.ndarray:
        """Each class as the table holds it: a number, a boolean or text. Merged labels are joined by "or"."""
        if set(self.classes) == {"False", "True"}:
            return np.array([label == "True" for label in self.classes])
        numbers = _as_numbers({label: position for position, label in enumerate(self.classes)})
        return np.array(list(numbers) or self.classes)

    def as_meant(self, key: Any) -> Any:
        """Return the label that a mapping's key stands for. papermill and JSON turn every key into text."""
        text = str(key)
        if text in self.class_of and not _as_numbers(self.class_of) and self.natural.dtype != bool:
            return text
        if re.fullmatch(r"-?\d+(\.0)?", text):
            return int(text.removesuffix(".0"))
        return {"True": True, "False": False}.get(text, key)

    def spellings(self, *, as_booleans: bool) -> Iterator[Mapping[Any, int]]:
        """Yield mappings from label to class, the likeliest first. YAML reads `yes` as True."""
        answers = {
            folded(label) in YES: position
            for label, position in self.class_of.items()
            if folded(label) in YES | NO
        }
        coded = {code: self.class_of[label] for code, label in self.codes.items() if label in self.class_of}
        spellings: list[Mapping[Any, int]] = [
            self.class_of,
            _as_numbers(self.class_of),
            answers if as_booleans or set(self.class_of) == {"False", "True"} else {},
            _as_numbers(coded),
            {position: position for position in range(len(self.classes))},
        ]
        return (spelling for spelling in spellings if len(set(spelling.values())) == len(self.classes))


def _as_numbers(class_of: Mapping[str, int]) -> dict[float, int]:
    """Return the mapping with numbers as keys; empty unless every label is a different number."""
    for number in (int, float):
        with suppress(ValueError):
            numbers: dict[float, int] = {number(label): position for label, position in class_of.items()}
            return numbers if len(numbers) == len(class_of) else {}
    return {}
