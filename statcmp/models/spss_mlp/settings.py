"""The estimator's parameters, checked and sorted by the part of the algorithm that uses them."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BaseModel, Field, NonNegativeFloat, PositiveFloat, PositiveInt, ValidationError

from statcmp.data.coding import Rescale
from statcmp.errors import InputError
from statcmp.models.spss_mlp import optimisers
from statcmp.models.spss_mlp.network import Activations, HiddenActivation, OutputActivation
from statcmp.models.spss_mlp.scheduler import Optimiser
from statcmp.models.spss_mlp.stopping import StoppingRules

MOST_UNITS = 1000

Solver = Literal["scg", "batch", "mini_batch", "online"]
_Units = Annotated[int, Field(ge=1, le=MOST_UNITS)]
_Fraction = Annotated[float, Field(ge=0, lt=1)]

_METHODS = {
    "scg": "batch scaled conjugate gradient",
    "batch": "batch gradient descent",
    "mini_batch": "mini-batch gradient descent",
    "online": "online gradient descent",
}


class Settings(BaseModel, frozen=True, allow_inf_nan=False):
    hidden_layer_sizes: Annotated[tuple[_Units, ...], Field(min_length=1, max_length=2)] | None
    min_units: _Units
    max_units: _Units
    activation: HiddenActivation
    output_activation: OutputActivation
    rescale: Rescale
    validation_fraction: _Fraction
    solver: Solver
    batch_size: PositiveInt | None
    learning_rate_init: PositiveFloat
    learning_rate_min: PositiveFloat
    learning_epochs: PositiveInt
    momentum: _Fraction
    n_iter_no_change: PositiveInt
    max_minutes: PositiveFloat | None
    max_iter: PositiveInt | None
    tol: NonNegativeFloat
    error_ratio: NonNegativeFloat
    threshold: Annotated[float, Field(gt=0, lt=1)]
    dtype: Literal["float32", "float64"]
    device: Any

    @classmethod
    def checked(cls, parameters: Mapping[str, Any]) -> Self:
        given = dict(parameters)
        if np.isscalar(given["hidden_layer_sizes"]):
            given["hidden_layer_sizes"] = (given["hidden_layer_sizes"],)
        if given["batch_size"] == "auto":
            given["batch_size"] = None
        try:
            settings = cls(**given)
        except ValidationError as error:
            first = error.errors()[0]
            name = str(first["loc"][0])
            raise InputError(f"`{name}` cannot be {parameters[name]!r}. {first['msg']}.") from None
        settings._check_together()
        return settings

    def _check_together(self) -> None:
        if self.min_units > self.max_units:
            raise InputError(
                f"`min_units` is {self.min_units}, above `max_units`, which is {self.max_units}."
            )
        if self.hidden_layer_sizes is None and self.activation != "tanh":
            raise InputError(
                "The automatic architecture has tanh units. For sigmoid ones, give the layer sizes."
            )
        if self.solver in ("mini_batch", "online") and self.learning_rate_min > self.learning_rate_init:
            raise InputError(
                f"`learning_rate_init` must be at least `learning_rate_min`, {self.learning_rate_min}."
            )

    @property
    def activations(self) -> Activations:
        return Activations(self.activation, self.output_activation)

    def optimiser(self, rngs: Sequence[np.random.Generator]) -> Optimiser:
        """For the final training; `rngs` shuffle each network's cases."""
        rules = StoppingRules(
            self.n_iter_no_change, self.max_minutes, self.max_iter, self.tol, self.error_ratio
        )
        if self.solver == "scg":
            return partial(optimisers.scaled_conjugate_gradient, rules=rules)
        descent = optimisers.Descent(
            self.learning_rate_init, self.momentum, self.learning_rate_min, self.learning_epochs
        )
        if self.solver == "batch":
            return partial(optimisers.batch_descent, rules=rules, descent=descent)
        size = 1 if self.solver == "online" else self.batch_size
        return partial(
            optimisers.mini_batch_descent, rules=rules, descent=descent, batch_size=size, rngs=rngs
        )

    @property
    def method(self) -> str:
        return _METHODS[self.solver]

    @property
    def error_function(self) -> str:
        return "cross-entropy" if self.output_activation == "softmax" else "sum of squares"

    def describe_network(self) -> str:
        if self.hidden_layer_sizes is None:
            hidden = (
                f"one hidden layer of {self.min_units} to {self.max_units} tanh units, "
                "their number chosen by pruning and growing"
            )
        else:
            layers = "one hidden layer" if len(self.hidden_layer_sizes) == 1 else "two hidden layers"
            hidden = f"{layers} of {' and '.join(map(str, self.hidden_layer_sizes))} {self.activation} units"
        covariates = "unscaled" if self.rescale == "none" else self.rescale.replace("_", " ")
        return (
            f"an SPSS-style multilayer perceptron ({hidden}; {self.output_activation} outputs with "
            f"{self.error_function} error; {covariates} covariates and one-of-c factors) "
            f"trained by {self.method}"
        )
