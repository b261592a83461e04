"""The conversion of statcmp's fitted estimators into the parts of a model file."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from statcmp.data.coding import Coding
from statcmp.data.dataset import Dataset
from statcmp.data.description import describe
from statcmp.data.ranges import rounded_mean
from statcmp.models.stored.schema import (
    Activation,
    Category,
    Factor,
    Layer,
    LevelRule,
    Network,
    Number,
    NumberRule,
    Predictor,
    Regression,
    Term,
    VariableParameters,
)


@dataclass(frozen=True)
class ExportedEquation:
    """An estimator's equation, with the coding and knots from which its predictors are described."""

    equation: Regression | Network
    coding: Coding
    knots: Mapping[str, list[float]] = field(default_factory=dict)

    def predictors(self, read: Sequence[Predictor]) -> list[Predictor]:
        """Return the predictors that the equation or their imputation needs, with what the fit learnt."""
        used = {factor.predictor for factor in self.equation.factors}
        learnt = [self._as_learnt(own, at, own.name in used) for at, own in enumerate(read)]
        used |= {factor.predictor for own in learnt if own.rule for factor in own.rule.factors}
        return [predictor for predictor in learnt if predictor.name in used]

    @cached_property
    def _regressions(self) -> dict[int, Any]:
        return {own.column: own for own in self.coding.rule.regressions} if self.coding.rule else {}

    @cached_property
    def _fills(self) -> dict[int, float]:
        return dict(zip(self.coding.numeric.tolist(), self.coding.fill.tolist(), strict=True))

    def _as_learnt(self, predictor: Predictor, position: int, is_used: bool) -> Predictor:
        coding, regression = self.coding, self._regressions.get(position)
        if isinstance(predictor, Category):
            learnt = _learnt_levels(predictor, coding, position, regression)
        else:
            knots = self.knots.get(predictor.name, [])
            learnt = {"fill": self._fills.get(position, predictor.fill), "knots": knots}
        if regression and is_used:
            learnt |= _imputation_fields(predictor, regression, coding)
        return predictor.model_validate(dict(predictor) | learnt)


def predictors_of(dataset: Dataset, names: Iterable[str]) -> list[Predictor]:
    """Describe these predictors, each with the mean or commonest level that fills its gaps."""
    predictors: list[Predictor] = []
    for description in describe(dataset, names):
        column = dataset.X[description.name]
        if description.type == "number":
            predictors.append(
                Number(
                    **dict(description),
                    fill=rounded_mean(column.dropna().to_numpy()) if column.count() else 0.0,
                )
            )
        else:
            predictors.append(Category(**dict(description), fill=column.value_counts(sort=False).idxmax()))
    return predictors


def export(estimator: Any) -> ExportedEquation | None:
    """Export one of statcmp's own estimators, or return None. They are known by name, to spare imports."""
    kind = type(estimator)
    if not kind.__module__.startswith("statcmp.") or kind.__name__ not in EXPORTS:
        return None
    return EXPORTS[kind.__name__](estimator)


def _export_penalised(estimator: Any) -> ExportedEquation:
    equation = estimator.equation_
    coded, knots = _spline_factors(equation.coding, equation.spline_columns, equation.knots)
    terms = _terms([[factor] for factor in coded], equation.coefficients)
    names = {name: position for position, name in enumerate(equation.coding.columns.names)}
    terms.sort(key=lambda term: names[term.factors[0].predictor])
    regression = Regression(type="regression", intercepts=equation.intercept.tolist(), terms=terms)
    return ExportedEquation(regression, equation.coding, knots)


def _export_logistic(estimator: Any) -> ExportedEquation:
    solution = estimator.solution_
    design = solution.design
    by_class = solution.unstandardise(solution.beta).reshape(-1, len(solution.columns))
    if len(by_class) > 1:
        by_class = np.vstack([np.zeros(by_class.shape[1]), by_class])
    coded, knots = _spline_factors(design.coding, design.spline_columns, design.knots)
    products = [[coded[at] for at in design.factors[column]] for column in solution.columns[1:]]
    terms = _terms(products, by_class[:, 1:])
    regression = Regression(type="regression", intercepts=by_class[:, 0].tolist(), terms=terms)
    return ExportedEquation(regression, design.coding, knots)


def _spline_factors(
    coding: Coding, spline_columns: np.ndarray, knots: np.ndarray
) -> tuple[list[Factor], dict[str, list[float]]]:
    """Return factors for the coded columns and then for the non-linear terms, and the knots by name."""
    linear = _factors(coding)
    by_name = {linear[at].predictor: own.tolist() for at, own in zip(spline_columns, knots, strict=True)}
    nonlinear = [Factor(predictor=name, bend=at) for name in by_name for at in range(1, knots.shape[1] - 1)]
    return linear + nonlinear, by_name


def _export_perceptron(estimator: Any) -> ExportedEquation:
    fitted = estimator.network_
    activations, net = fitted.settings.activations, fitted.final.net
    hidden: Activation = "tanh" if activations.hidden == "tanh" else "logistic"
    last: Activation = "identity" if activations.output == "softmax" else "logistic"
    layers = [
        Layer(units=len(matrix), activation=own, weights=matrix[:, 1:].T.tolist(), bias=matrix[:, 0].tolist())
        for matrix, own in zip(net, [hidden] * (len(net) - 1) + [last], strict=True)
    ]
    output: Any = "scores" if last == "identity" else "shares"
    network = Network(type="network", inputs=_factors(fitted.coding), layers=layers, output=output)
    return ExportedEquation(network, fitted.coding)


def _export_net(estimator: Any) -> ExportedEquation:
    layers = list(map(_net_layer, estimator.architecture_.layers, estimator.parameters_, strict=True))
    network = Network(type="network", inputs=_factors(estimator.coding_), layers=layers, output="scores")
    return ExportedEquation(network, estimator.coding_)


def _net_layer(layer: Any, parameters: Mapping[str, np.ndarray]) -> Layer:
    def varying(matrix: str, bias: str) -> VariableParameters | None:
        if matrix not in parameters:
            return None
        flat = parameters[bias].ravel()
        weights = parameters[matrix].reshape(len(parameters[matrix]), len(flat))
        return VariableParameters(
            source=layer.source, weights=weights.tolist(), bias=flat.tolist(), activation=layer.g
        )

    return Layer(
        units=layer.n_outputs,
        activation=layer.activation,
        weights=parameters["W"].tolist() if "W" in parameters else None,
        variable_weights=varying("A", "a"),
        bias=parameters["b"].tolist() if "b" in parameters else None,
        variable_bias=varying("U", "c"),
    )


EXPORTS: Mapping[str, Callable[[Any], ExportedEquation | None]] = {
    "PenalisedLogisticRegression": _export_penalised,
    "IRLSLogisticRegression": _export_logistic,
    "SPSSMLPClassifier": _export_perceptron,
    "DenseClassifier": _export_net,
    "VariableWeightClassifier": _export_net,
    "VariableBiasClassifier": _export_net,
    "TunedNet": lambda tuned: export(tuned.model_),
}


def _factors(coding: Coding) -> list[Factor]:
    """Return a factor for each coded column."""
    names = [coding.columns.names[source] for source in coding.sources]
    numbers = [
        Factor(predictor=name, center=center or None, scale=None if scale == 1 else scale)
        for name, center, scale in zip(names, coding.center.tolist(), coding.scale.tolist(), strict=False)
    ]
    levels = zip(names, coding.levels, strict=True)
    return numbers + [Factor(predictor=name, level=str(level)) for name, level in levels if level is not None]


def _terms(products: Iterable[list[Factor]], coefficients: np.ndarray) -> list[Term]:
    """Pair products with their coefficients, leaving out those that a lasso has set to 0."""
    by_term = zip(products, coefficients.T, strict=True)
    return [Term(factors=factors, coefficients=own.tolist()) for factors, own in by_term if own.any()]


def _learnt_levels(predictor: Category, coding: Coding, position: int, regression: Any) -> dict[str, Any]:
    """Return a category's fields as learnt. A level that the training rows lacked counts as missing."""
    start = coding.columns.slot_starts[np.searchsorted(coding.columns.categorical, position)]
    slots = start + 1 + np.arange(len(predictor.levels))
    targets = coding.slot_targets[slots]
    is_seen = np.isin(slots, coding.indicator_slots) | (targets == coding.width)
    if regression:
        is_seen &= np.isin(np.arange(len(slots)), regression.outputs)
    levels = [predictor.levels[at] for at in np.flatnonzero(is_seen)]
    lacked = set(predictor.levels) - set(levels)
    texts = predictor.substitutions | predictor.codes | {level: level for level in predictor.levels}
    return {
        "levels": levels,
        "substitutions": predictor.substitutions | {text: "" for text, own in texts.items() if own in lacked},
        "fill": predictor.levels[np.argmax(is_seen & (targets == coding.slot_targets[start]))],
        "codes": {code: level for code, level in predictor.codes.items() if level in levels},
    }


def _imputation_fields(predictor: Predictor, regression: Any, coding: Coding) -> dict[str, Any]:
    """Return the rule of an imputing regression, or the one value that it gives if it has no terms."""
    names, levels = coding.columns.names, coding.columns.levels
    factors = [
        [Factor(predictor=names[at], level=str(own[level]) if (own := levels[at]) else None, center=center)]
        for at, level, center in zip(
            regression.sources, regression.levels, regression.centers.tolist(), strict=True
        )
    ]
    can_win = np.isfinite(regression.intercepts)
    intercepts = regression.intercepts[can_win].tolist()
    terms = _terms(factors, regression.coefficients[can_win])
    if isinstance(predictor, Number):
        bounds = [float(regression.low), float(regression.high)]
        if not terms:
            return {"fill": min(max(intercepts[0], bounds[0]), bounds[1])}
        return {"rule": NumberRule(intercepts=intercepts, terms=terms, bounds=bounds)}
    filled = [predictor.levels[at] for at in regression.outputs[can_win]]
    if not terms:
        return {"fill": filled[np.argmax(intercepts)]}
    return {"rule": LevelRule(intercepts=intercepts, terms=terms, levels=filled)}
