"""What a reader sees in place of the names of a model's terms and columns."""

from dataclasses import dataclass
from typing import Self

from statcmp.data.dataset import Dataset
from statcmp.models.logistic.design import CONSTANT, Design, Part


@dataclass(frozen=True)
class Labels:
    terms: dict[str, str]  # age*race -> Age in years × Race
    columns: dict[str, str]  # age*race[white] -> Age in years × Race: white

    @classmethod
    def of(cls, dataset: Dataset, design: Design) -> Self:
        predictors, formula = [dataset.label(name) for name in dataset.X], design.formula
        coded = [_of_part(predictors[part.source], part) for part in design.parts]
        terms = (" × ".join(predictors[position] for position in term) for term in formula.terms)
        columns = (" × ".join(coded[factor] for factor in factors) for factors in design.factors)
        return cls(
            dict(zip(formula.names, terms, strict=True)),
            dict(zip(design.names, columns, strict=True)) | {CONSTANT: "Constant"},
        )

    def __call__(self, name: str) -> str:
        """The label of a term or else of a column; any other name as it is."""
        return self.terms.get(name) or self.columns.get(name, name)


def _of_part(predictor: str, part: Part) -> str:
    if part.level is not None:
        return f"{predictor}: {part.level}"
    return f"{predictor}: bend {part.bend}" if part.bend else predictor
