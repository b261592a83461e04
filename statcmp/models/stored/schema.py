"""Formats 1 and 2 of model.json, which docs/file-formats.md describes. Format 2 only adds keys.

Every later release must read these files and give the same risks. So nothing here changes its meaning,
and whatever an earlier release could not read takes a new format number.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Annotated, Any, Final, Literal, Self

from pydantic import Field, model_validator

from statcmp.data.description import (
    YES_NO_CODES,
    Bounds,
    CategoryDescription,
    NumberDescription,
    Stored,
    plausible_range,
)

FORMAT: Final = 2
MAX_SKEW = 30  # a column's mean is seldom more than this many times its median
KIND: Final = "statcmp model"
Activation = Literal["identity", "relu", "tanh", "logistic"]
INTERCEPT = "Intercept"


class Factor(Stored):
    """One value of a row, ((v - center) / scale) ** power.

    v is a number, its `transform`, its spline's non-linear term number `bend`, or a `level`'s 0/1 indicator.
    """

    predictor: str
    level: str | None = None
    bend: int | None = Field(default=None, ge=1)
    transform: Literal["log", "log10", "sqrt", "logit"] | None = None
    center: float | None = None
    scale: float | None = Field(default=None, gt=0)
    power: float | None = None


class Term(Stored):
    """A term of a regression: the product of its factors, with a coefficient for each score."""

    factors: list[Factor] = Field(min_length=1)
    coefficients: list[float]


class Scores(Stored):
    """One or more linear predictors, each an intercept plus terms times their coefficients."""

    intercepts: list[float] = Field(min_length=1)
    terms: list[Term]

    @property
    def factors(self) -> list[Factor]:
        return [factor for term in self.terms for factor in term.factors]

    @model_validator(mode="after")
    def _check_terms(self) -> Self:
        is_whole = all(len(term.coefficients) == len(self.intercepts) for term in self.terms)
        _require(is_whole, "a term does not have one coefficient for each intercept")
        return self


class NumberRule(Scores):
    """A rule that imputes a number by its one score, held within `bounds`. A missing term counts as 0."""

    bounds: Bounds


class LevelRule(Scores):
    """A rule that imputes the one of `levels` that scores highest. A missing term counts as 0."""

    levels: list[str]


class Number(NumberDescription):
    """A numeric predictor. Its gaps are imputed by `rule`, else by `fill`; with neither they get no risk."""

    fill: float | None = None
    rule: NumberRule | None = None
    knots: list[float] = Field(default=[])

    @property
    def description(self) -> NumberDescription:
        """The column's description. What format 1 lacks is guessed, loosely, from its range and fill."""
        if self.plausible:
            return self
        (low, high), mean = self.range, self.fill or 0
        centiles = [mean / MAX_SKEW, mean, high] if low >= 0 and mean > 0 else None
        added = {
            "plausible": plausible_range(low, high, centiles or [1, 1, 1], 1),
            "centiles": centiles,
            "may_be_codes": self.range in YES_NO_CODES,
        }
        return self.model_copy(update=added)

    @model_validator(mode="after")
    def _check(self) -> Self:
        _require(all(a < b for a, b in pairwise(self.knots)), "the knots do not rise")
        _require(self.range[0] <= self.range[1], "the range does not rise")
        _require(
            not self.plausible or self.plausible[0] <= self.plausible[1], "the plausible range does not rise"
        )
        if self.rule:
            _require(len(self.rule.intercepts) == 1, "the rule must have one intercept")
            _require(self.rule.bounds[0] <= self.rule.bounds[1], "the rule's bounds do not rise")
        return self


class Category(CategoryDescription):
    """A categorical predictor. Its gaps are treated as a `Number`'s are."""

    fill: str | None = None
    rule: LevelRule | None = None

    @property
    def description(self) -> CategoryDescription:
        return self

    @model_validator(mode="after")
    def _check(self) -> Self:
        _require(_are_distinct(self.levels), "a level occurs twice")
        filled = self.rule.levels if self.rule else []
        for level in (self.fill, *filled, *self.codes.values()):
            _require(level in (None, *self.levels), f"{level!r} is not among the levels")
        if self.rule:
            _require(len(filled) == len(self.rule.intercepts), "the rule needs an intercept for each level")
        return self


Predictor = Annotated[Number | Category, Field(discriminator="type")]


class Regression(Scores):
    """A logistic regression, with one score (the event's log odds) or a score for each class."""

    type: Literal["regression"]


class VariableParameters(Stored):
    """Weights or biases that a layer computes for each row: activation(p @ weights + bias)."""

    source: int = Field(ge=0)  # p is the inputs (0), or the output of that layer
    weights: list[list[float]]
    bias: list[float]
    activation: Activation


class Layer(Stored):
    """A net's layer, activation(x @ weights + bias). Variable weights are inputs by units, flattened."""

    units: int = Field(ge=1)
    activation: Activation
    weights: list[list[float]] | None = None
    variable_weights: VariableParameters | None = None
    bias: list[float] | None = None
    variable_bias: VariableParameters | None = None

    def fits(self, widths: Sequence[int]) -> bool:
        """Return whether the layer's shapes suit the inputs and earlier layers, which have these widths."""

        def gives(varying: VariableParameters, size: int) -> bool:
            is_earlier = varying.source < len(widths)
            has_weights = is_earlier and _has_shape(varying.weights, widths[varying.source], size)
            return has_weights and len(varying.bias) == size

        if self.variable_weights:
            has_weights = self.weights is None and gives(self.variable_weights, widths[-1] * self.units)
        else:
            has_weights = self.weights is not None and _has_shape(self.weights, widths[-1], self.units)
        if self.variable_bias:
            return has_weights and self.bias is None and gives(self.variable_bias, self.units)
        return has_weights and len(self.bias or ()) == self.units


class Network(Stored):
    """A neural net. Its outputs are scores as in a regression or, as "shares", are divided by their sum."""

    type: Literal["network"]
    inputs: list[Factor]
    layers: list[Layer] = Field(min_length=1)
    output: Literal["scores", "shares"]
    recalibration: Bounds | None = None  # an intercept and a slope for the log odds of two classes

    @property
    def factors(self) -> list[Factor]:
        return self.inputs

    @model_validator(mode="after")
    def _check_layers(self) -> Self:
        widths = [len(self.inputs)]
        for number, layer in enumerate(self.layers, 1):
            _require(layer.fits(widths), f"the weights or biases of layer {number} do not fit its inputs")
            widths.append(layer.units)
        has_shares = self.layers[-1].activation == "logistic" and widths[-1] > 1
        _require(self.output == "scores" or has_shares, "shares need a logistic unit for each class")
        return self


class Outcome(Stored):
    """The outcome's name and classes, and the risk from which the event is predicted."""

    name: str
    classes: list[bool | int | float | str] = Field(min_length=2)  # with two, the second is the event
    threshold: float = Field(ge=0, le=1)
    horizon: float | None = Field(default=None, gt=0)  # the event is that by this time
    followup: str | None = None  # the column in whose unit that is


class About(Stored):
    """The description of a final model, which even one without a model.json has."""

    kind: Literal["statcmp model"]
    format: Literal[1, 2]
    statcmp: str  # the release that fitted it
    name: str
    description: str
    rows: int | None = Field(default=None, ge=1)  # fitted to; None for a published equation
    chosen: dict[str, Any]
    outcome: Outcome
    array_widths: list[int] = Field(default=[])  # allowed in a new array, if the model was fitted to one
    refuses_blank_rows: bool = False  # true if every training row had some of these predictors
    predictors: list[Predictor]


class ModelFile(About):
    """The contents of model.json: a model's description and its equation."""

    equation: Annotated[Regression | Network, Field(discriminator="type")]

    @model_validator(mode="after")
    def _check(self) -> Self:
        by_name = {predictor.name: predictor for predictor in self.predictors}
        _require(len(by_name) == len(self.predictors), "a predictor occurs twice")
        _require(_are_distinct(self.outcome.classes), "a class occurs twice")
        for factor in _all_factors(self.equation, self.predictors):
            _check_factor(factor, by_name)
        equation, n_classes = self.equation, len(self.outcome.classes)
        n_scores = equation.layers[-1].units if isinstance(equation, Network) else len(equation.intercepts)
        fits_classes = n_scores == n_classes or (n_scores, n_classes) == (1, 2)
        _require(fits_classes, "the equation does not fit the number of classes")
        _require(n_classes == 2 or not getattr(equation, "recalibration", None), "it has no one log odds")
        return self


def _all_factors(equation: Regression | Network, predictors: Iterable[Predictor]) -> Iterator[Factor]:
    """Yield the factors of the equation and of the predictors' imputation rules."""
    yield from equation.factors
    for predictor in predictors:
        yield from predictor.rule.factors if predictor.rule else ()


def _check_factor(factor: Factor, predictors: Mapping[str, Predictor]) -> None:
    name = factor.predictor
    _require(name in predictors, f"{name!r} is used, but is not among the predictors")
    predictor = predictors[name]
    if isinstance(predictor, Category):
        _require(factor.level in predictor.levels, f"{name!r} has no level {factor.level!r}")
        _require(not (factor.bend or factor.transform), f"{name!r} is a category, and has no spline")
    else:
        _require(factor.level is None, f"{name!r} is a number, and has no levels")
        _require(not factor.bend or factor.bend <= len(predictor.knots) - 2, f"{name!r} has too few knots")


def _has_shape(matrix: list[list[float]], n_rows: int, n_columns: int) -> bool:
    return len(matrix) == n_rows and all(len(row) == n_columns for row in matrix)


def _are_distinct(items: Sequence[object]) -> bool:
    return len(set(items)) == len(items)


def _require(holds: bool, fault: str) -> None:
    if not holds:
        raise ValueError(fault)


def factor_name(factor: Factor) -> str:
    """Name a factor: `age`, its non-linear terms `age′` and `age′′` as in R's rms, or `[sex = male]`."""
    if factor.level is not None:
        return f"[{factor.predictor} = {factor.level}]"
    if factor.transform:
        return f"{factor.transform}({factor.predictor})"
    return factor.predictor + "′" * (factor.bend or 0)


def scaled_name(factor: Factor) -> str:
    """Name a factor with any centring and scaling, as in `(age − 60)/10`."""
    name = factor_name(factor)
    if factor.center:
        name = f"({name} {'−' if factor.center > 0 else '+'} {abs(factor.center):.15g})"
    name = f"{name}/{factor.scale:.15g}" if factor.scale else name
    return f"({name})^{factor.power:g}" if factor.power else name


def term_name(term: Term) -> str:
    return " × ".join(map(scaled_name, term.factors))


def score_names(regression: Regression, outcome: Outcome) -> list[str]:
    """Return the class to which each score belongs."""
    return [str(label) for label in outcome.classes[-len(regression.intercepts) :]]
