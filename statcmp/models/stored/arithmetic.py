"""What the numbers of a model file mean: from a row's values to its class probabilities."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Self

import numpy as np

from statcmp.errors import InputError
from statcmp.models.splines import nonlinear_terms
from statcmp.models.stored.schema import (
    Category,
    Factor,
    Layer,
    ModelFile,
    Network,
    Number,
    Predictor,
    Scores,
    Term,
    VariableParameters,
)

VALUES_AT_ONCE, MIN_ROWS_AT_ONCE = 2**21, 256
# A product's last bits depend on the row's position. Dropping them lets equal rows tie.
SCORE_DECIMALS = 10
ACTIVATIONS: Mapping[str, Callable[[np.ndarray], np.ndarray]] = {
    "identity": lambda sums: sums,
    "relu": lambda sums: np.maximum(sums, 0),
    "tanh": np.tanh,
    "logistic": lambda sums: np.exp(-np.logaddexp(0, -sums)),
}
MIN_RISK = 1e-6  # stands for a given risk of 0, as in `stats.calibration`
TRANSFORMS: Mapping[str, Callable[[np.ndarray], np.ndarray]] = {
    "log": np.log,
    "log10": np.log10,
    "sqrt": np.sqrt,
    "logit": lambda p: np.log(np.where(p == 0, MIN_RISK, p) / np.where(p == 1, MIN_RISK, 1 - p)),
}


@dataclass(frozen=True)
class ScoredRows:
    """Encoded rows to score. `values` holds numbers, levels by position, and NaN for what is missing."""

    predictors: Sequence[Predictor]
    positions: Mapping[str, int]  # of each predictor's column
    values: np.ndarray
    subset: np.ndarray | slice  # the rows of `values` that are meant

    @classmethod
    def from_values(cls, predictors: Sequence[Predictor], values: np.ndarray) -> Self:
        return cls(predictors, {own.name: at for at, own in enumerate(predictors)}, values, slice(None))

    def __len__(self) -> int:
        return len(self.values[self.subset, :0])

    def impute(self) -> Self:
        """Fill the gaps. A rule reads the values as given, never those that another rule has filled."""
        values = self.values.copy(order="F")
        for position, predictor in enumerate(self.predictors):
            if len(gaps := np.flatnonzero(np.isnan(values[:, position]))):
                values[gaps, position] = replace(self, subset=gaps)._fill(predictor)
        return replace(self, values=values)

    def _fill(self, predictor: Predictor) -> np.ndarray | float | None:
        if isinstance(predictor, Number):
            rule = predictor.rule
            return self.scores(rule)[:, 0].clip(rule.bounds[0], rule.bounds[1]) if rule else predictor.fill
        if not predictor.rule:
            return None if predictor.fill is None else predictor.levels.index(predictor.fill)
        positions = np.array([predictor.levels.index(level) for level in predictor.rule.levels])
        return positions[self.scores(predictor.rule).argmax(axis=1)]

    def factor(self, factor: Factor) -> np.ndarray:
        """Return a factor's value in each row, or NaN where its predictor is missing."""
        position = self.positions[factor.predictor]
        predictor, values = self.predictors[position], self.values[self.subset, position]
        if isinstance(predictor, Category):
            values = np.where(np.isnan(values), np.nan, values == predictor.levels.index(str(factor.level)))
        elif factor.transform:
            values = TRANSFORMS[factor.transform](values)
        elif factor.bend:
            values = nonlinear_terms(values[:, None], np.array([predictor.knots]))[0, factor.bend - 1]
        values = (values - (factor.center or 0)) / (factor.scale or 1)
        return values**factor.power if factor.power else values

    def term(self, term: Term) -> np.ndarray:
        return reduce(np.multiply, map(self.factor, term.factors))

    def scores(self, scores: Scores) -> np.ndarray:
        """Return the linear predictors as rows by scores. No row's rounding depends on the other rows."""
        sums = np.tile(scores.intercepts, (len(self), 1))
        for term in scores.terms:
            values = self.term(term)
            sums += np.outer(np.where(np.isnan(values), 0, values), term.coefficients)
        return sums


def probabilities(file: ModelFile, values: np.ndarray) -> np.ndarray:
    """Return the probabilities as rows by classes, for values encoded as in `ScoredRows`."""
    with np.errstate(over="ignore", invalid="ignore"):
        rows, equation = ScoredRows.from_values(file.predictors, values).impute(), file.equation
        outputs = _network_outputs(equation, rows) if isinstance(equation, Network) else rows.scores(equation)
    if not (is_finite := np.isfinite(outputs).all(axis=1)).all():
        raise InputError(f"Data row {is_finite.argmin() + 1:,} holds a number too large to compute with.")
    if isinstance(equation, Network) and equation.output == "shares":
        weights = np.maximum(outputs, np.finfo(float).tiny)
    else:
        scores = np.column_stack([np.zeros(len(values)), outputs]) if outputs.shape[1] == 1 else outputs
        weights = np.exp(scores - scores.max(axis=1, keepdims=True))
    if isinstance(equation, Network) and equation.recalibration:
        intercept, slope = equation.recalibration
        return ACTIVATIONS["logistic"](np.outer(intercept + slope * log_odds(weights), [-1, 1]))
    return weights / weights.sum(axis=1, keepdims=True)


def log_odds(probabilities: np.ndarray) -> np.ndarray:
    """Return the event's log odds from both classes' probabilities, which keeps them exact near 1 too."""
    return np.log(np.maximum(probabilities, np.finfo(float).tiny)) @ [-1, 1]


def _network_outputs(network: Network, rows: ScoredRows) -> np.ndarray:
    """Run a net on blocks of rows that are small enough to keep every layer's outputs."""
    varying = [
        own for layer in network.layers for own in (layer.variable_weights, layer.variable_bias) if own
    ]
    widths = [
        len(network.inputs),
        *(layer.units for layer in network.layers),
        *(len(v.bias) for v in varying),
    ]
    block = max(VALUES_AT_ONCE // sum(widths), MIN_ROWS_AT_ONCE)
    outputs = np.empty((len(rows), network.layers[-1].units))
    for start in range(0, len(outputs), block):
        part = replace(rows, subset=slice(start, start + block))
        inputs = [part.factor(factor) for factor in network.inputs]
        below = [np.reshape(inputs, (len(inputs), len(part))).T]
        for layer in network.layers:
            below.append(_layer_outputs(layer, below))
        outputs[start : start + block] = below[-1]
    return outputs.round(SCORE_DECIMALS) if network.output == "scores" else outputs


def _layer_outputs(layer: Layer, below: Sequence[np.ndarray]) -> np.ndarray:
    """Return a layer's outputs, given the net's inputs and the outputs of all earlier layers."""
    x = below[-1]
    if layer.variable_weights:
        weights = _variable_parameters(layer.variable_weights, below).reshape(*x.shape, layer.units)
        sums = np.einsum("ri,riu->ru", x, weights)
    else:
        sums = x @ np.reshape(layer.weights or [], (x.shape[1], layer.units))
    bias = _variable_parameters(layer.variable_bias, below) if layer.variable_bias else np.array(layer.bias)
    return ACTIVATIONS[layer.activation](sums + bias)


def _variable_parameters(varying: VariableParameters, below: Sequence[np.ndarray]) -> np.ndarray:
    p = below[varying.source]
    weights = np.reshape(varying.weights, (p.shape[1], len(varying.bias)))
    return ACTIVATIONS[varying.activation](p @ weights + varying.bias)
