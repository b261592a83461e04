from typing import Annotated

from pydantic import Field, PositiveInt

from statcmp.declarations import MANY, Many, one_of
from statcmp.evaluation.parameters.fitting import Dtype, Threshold
from statcmp.evaluation.parameters.mlp import MLPSettings
from statcmp.run.parameters.base import TableParameters

RESCALINGS = ("standardized", "normalized", "adjusted_normalized", "none")
SOLVERS = ("scg", "batch", "mini_batch", "online")


class Parameters(MLPSettings, TableParameters):
    """Fit a multilayer perceptron as SPSS does, with its tables and charts."""

    shown = ("data", "target", "positive", "groups", "predictors", "shares", "hidden_layer_sizes", "seed")

    hidden_layer_sizes: Annotated[list[PositiveInt] | None, Many, MANY] = Field(
        None,
        min_length=1,
        max_length=2,
        description="Units in one or two hidden layers; automatic by default.",
    )
    min_units: int = Field(1, ge=1, description="Fewest hidden units of the automatic architecture.")
    max_units: int = Field(50, ge=1, description="Most hidden units of the automatic architecture.")
    activation: Annotated[str, one_of("activation", ("tanh", "sigmoid"))] = Field(
        "tanh", description="Of the hidden units: tanh, or sigmoid with hidden_layer_sizes."
    )
    output_activation: Annotated[str, one_of("output activation", ("softmax", "sigmoid"))] = Field(
        "softmax", description="softmax (cross-entropy error) or sigmoid (sum of squares)."
    )
    rescale: Annotated[str, one_of("rescaling", RESCALINGS)] = Field(
        "standardized", description=f"Of the covariates: {', '.join(RESCALINGS)}."
    )
    solver: Annotated[str, one_of("solver", SOLVERS)] = Field(
        "scg", description="scg (scaled conjugate gradient), or gradient descent: batch, mini_batch, online."
    )
    batch_size: int | None = Field(
        None, ge=1, description="Cases in a mini-batch; a tenth of them by default."
    )
    learning_rate_init: float = Field(0.4, gt=0, description="Initial learning rate of gradient descent.")
    momentum: float = Field(0.9, ge=0, lt=1, description="Momentum of gradient descent.")
    n_iter_no_change: int = Field(
        1, ge=1, description="Stop after this many steps with no decrease in error."
    )
    max_iter: int | None = Field(None, ge=1, description="Most training steps; automatic by default.")
    max_minutes: float | None = Field(None, gt=0, description="Time limit of the final training.")
    tol: float = Field(1e-4, ge=0, description="Stop at this relative change in the training error.")
    error_ratio: float = Field(1e-3, ge=0, description="Stop at this ratio of error to the null model's.")
    threshold: Threshold = 0.5
    dtype: Dtype = None
