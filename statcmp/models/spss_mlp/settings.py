"""The estimator's parameters, checked and sorted by the part of the algorithm that uses them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, Self, get_args

import numpy as np
import torch

from statcmp.data.coding import Rescale
from statcmp.errors import InputError, require, require_choice
from statcmp.models.base import as_number, is_count
from statcmp.models.devices import storage_of
from statcmp.models.spss_mlp import optimisers
from statcmp.models.spss_mlp.network import Activations, HiddenActivation, OutputActivation
from statcmp.models.spss_mlp.optimisers import StoppingRules
from statcmp.models.spss_mlp.search import Optimiser
from statcmp.models.weights import check_class_weight

MAX_UNITS = 1000

Solver = Literal["scg", "batch", "mini_batch", "online"]

_METHODS = {
    "scg": "batch scaled conjugate gradient",
    "batch": "batch gradient descent",
    "mini_batch": "mini-batch gradient descent",
    "online": "online gradient descent",
}


@dataclass(frozen=True)
class PerceptronSettings:
    """The checked parameters of an `SPSSMLPClassifier` that decide its network and training."""

    hidden: tuple[int, ...] | None  # None: search between the two limits
    min_units: int
    max_units: int
    activations: Activations
    rescale: Rescale
    testing_share: float
    solver: Solver
    batch_size: int | None
    descent: optimisers.GradientDescentSettings
    rules: StoppingRules
    threshold: float
    dtype: torch.dtype
    device: torch.device

    @classmethod
    def from_estimator(cls, model: Any) -> Self:
        _check_each(model.get_params())
        check_class_weight(model.class_weight)
        hidden = _hidden_layers(model.hidden_layer_sizes)
        in_order = model.min_units <= model.max_units <= MAX_UNITS
        require(
            in_order, "max_units", model.max_units, f"from min_units ({model.min_units}) to {MAX_UNITS:,}"
        )
        if hidden is None and model.activation != "tanh":
            raise InputError(
                "The automatic architecture has tanh units. For sigmoid, give the layers' sizes."
            )
        dtype, device = storage_of(model.dtype, model.device)
        return cls(
            hidden=hidden,
            min_units=model.min_units,
            max_units=model.max_units,
            activations=Activations(model.activation, model.output_activation),
            rescale=model.rescale,
            testing_share=model.validation_fraction,
            solver=model.solver,
            batch_size=None if model.batch_size == "auto" else model.batch_size,
            descent=optimisers.GradientDescentSettings(
                model.learning_rate_init,
                model.momentum,
                min(model.learning_rate_min, model.learning_rate_init),
                model.learning_epochs,
            ),
            rules=StoppingRules(
                model.n_iter_no_change, model.max_minutes, model.max_iter, model.tol, model.error_ratio
            ),
            threshold=model.threshold,
            dtype=dtype,
            device=device,
        )

    def optimiser(self, rngs: Sequence[np.random.Generator]) -> Optimiser:
        """Return the optimiser of the final training. `rngs` shuffle each network's cases."""
        if self.solver == "scg":
            return partial(optimisers.scaled_conjugate_gradient, rules=self.rules)
        if self.solver == "batch":
            return partial(optimisers.batch_descent, rules=self.rules, descent=self.descent)
        size = 1 if self.solver == "online" else self.batch_size
        return partial(
            optimisers.mini_batch_descent, rules=self.rules, descent=self.descent, batch_size=size, rngs=rngs
        )

    @property
    def method(self) -> str:
        return _METHODS[self.solver]

    @property
    def error_function(self) -> str:
        return "cross-entropy" if self.activations.output == "softmax" else "sum-of-squares"

    def describe_network(self) -> str:
        if self.hidden is None:
            hidden = (
                f"one hidden layer of {self.min_units} to {self.max_units} tanh units, "
                "their number chosen by pruning and growing"
            )
        else:
            layers = "one hidden layer" if len(self.hidden) == 1 else "two hidden layers"
            hidden = f"{layers} of {' and '.join(map(str, self.hidden))} {self.activations.hidden} units"
        covariates = "unscaled" if self.rescale == "none" else self.rescale.replace("_", " ")
        return (
            f"an SPSS-style multilayer perceptron ({hidden}; {self.activations.output} outputs with "
            f"{self.error_function} error; {covariates} covariates and one-of-c factors) "
            f"trained by {self.method}"
        )


def _check_each(given: dict[str, Any]) -> None:
    choices = {
        "activation": HiddenActivation,
        "output_activation": OutputActivation,
        "rescale": Rescale,
        "solver": Solver,
    }
    for name, kind in choices.items():
        require_choice(name, given[name], get_args(kind))
    ranges: dict[str, tuple[tuple[str, ...], Callable[[Any], bool]]] = {
        "a whole number from 1": (
            ("min_units", "max_units", "learning_epochs", "n_iter_no_change"),
            is_count,
        ),
        "a whole number from 1, or None": (("max_iter",), lambda x: x is None or is_count(x)),
        "a whole number from 1, or 'auto'": (("batch_size",), lambda x: x == "auto" or is_count(x)),
        "above 0": (("learning_rate_init", "learning_rate_min"), lambda x: as_number(x) > 0),
        "above 0, or None": (("max_minutes",), lambda x: x is None or as_number(x) > 0),
        "0 or more": (("tol", "error_ratio"), lambda x: as_number(x) >= 0),
        "at least 0 and below 1": (("validation_fraction", "momentum"), lambda x: 0 <= as_number(x) < 1),
        "between 0 and 1": (("threshold",), lambda x: 0 < as_number(x) < 1),
    }
    for expected, (names, is_valid) in ranges.items():
        for name in names:
            require(is_valid(given[name]), name, given[name], expected)


def _hidden_layers(given: Any) -> tuple[int, ...] | None:
    if given is None:
        return None
    sizes = tuple(given) if np.iterable(given) else (given,)
    is_valid = len(sizes) in (1, 2) and all(is_count(size) and size <= MAX_UNITS for size in sizes)
    require(is_valid, "hidden_layer_sizes", given, f"one or two whole numbers from 1 to {MAX_UNITS:,}")
    return tuple(map(int, sizes))
