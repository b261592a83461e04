"""A logistic model's formula: its terms, reference levels and splines."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

from statcmp.data.coding import Columns
from statcmp.errors import InputError, unknown_name

Knots = Mapping[str, np.ndarray]  # by predictor


@dataclass(frozen=True)
class Formula:
    """The terms of a model, each a tuple of predictor positions, and the choice of reference levels."""

    terms: tuple[tuple[int, ...], ...]
    names: tuple[str, ...]
    reference: Literal["first", "last"]
    reference_levels: Mapping[int, object]
    splines: tuple[int, ...] = ()
    n_knots: int = 4
    knots: Knots | None = None  # those of an earlier fit, which this one must share

    @classmethod
    def from_settings(
        cls,
        columns: Columns,
        interactions: Sequence[str] = (),
        reference: Literal["first", "last"] = "first",
        reference_levels: Mapping[str, object] | None = None,
        splines: Sequence[str] = (),
        n_knots: int = 4,
    ) -> Self:
        terms: dict[tuple[int, ...], str] = {(position,): name for position, name in enumerate(columns.names)}
        for interaction in interactions:
            term = tuple(
                sorted(_predictor_position(name.strip(), columns) for name in interaction.split("*"))
            )
            if len(term) < 2:
                raise InputError(f"Interaction {interaction!r} must join predictors with *, as in 'age*sex'.")
            # A number may be squared, as in "age*age". An indicator's square is the indicator itself.
            if any(term.count(source) > 1 and columns.levels[source] is not None for source in term):
                raise InputError(
                    f"Interaction {interaction!r} repeats a categorical predictor. Name it once."
                )
            terms[term] = "*".join(columns.names[position] for position in term)
        # reference='last' overrides the codebook's reference levels.
        declared = columns.references if reference == "first" else {}
        chosen = {
            _predictor_position(name, columns): _reference_level(name, level, columns)
            for name, level in {**declared, **(reference_levels or {})}.items()
        }
        spline_positions = tuple(sorted({_spline_position(name, columns) for name in splines}))
        return cls(tuple(terms), tuple(terms.values()), reference, chosen, spline_positions, n_knots)

    @property
    def partners(self) -> dict[int, set[int]]:
        """For each predictor that has a spline or an interaction, the predictors that it interacts with."""
        partners: dict[int, set[int]] = {source: set() for source in self.splines}
        for term in self.terms:
            if len(term) > 1:
                for source in term:
                    partners.setdefault(source, set()).update(set(term) - {source})
        return partners

    def find(self, name: str) -> int:
        """Return a term's position. An interaction's factors may come in any order."""
        for position, known in enumerate(self.names):
            if _factors(known) == _factors(name):
                return position
        raise unknown_name("term", name, self.names)


def _factors(name: str) -> list[str]:
    return sorted(factor.strip() for factor in name.split("*"))


def _predictor_position(name: str, columns: Columns) -> int:
    if name not in columns.names:
        raise unknown_name("predictor", name, columns.names)
    return columns.names.index(name)


def _reference_level(name: str, level: object, columns: Columns) -> object:
    levels = columns.levels[_predictor_position(name, columns)]
    if levels is None:
        raise InputError(f"{name!r} is a number, so it has no reference level. Make it categorical.")
    by_text = {str(known): known for known in levels}
    if str(level) not in by_text:
        raise unknown_name(f"level of {name!r}:", level, by_text)
    return by_text[str(level)]


def _spline_position(name: str, columns: Columns) -> int:
    if columns.levels[position := _predictor_position(name, columns)] is not None:
        raise InputError(
            f"{name!r} is categorical, so it has no spline. Name it in `numeric`, if it is a number."
        )
    return position
