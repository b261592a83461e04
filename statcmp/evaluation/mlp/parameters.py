"""The parameters of `analyse_mlp`."""

from typing import Annotated

from pydantic import Field, NonNegativeFloat, PositiveInt

from statcmp.data.parameters import Allow, Roles
from statcmp.declarations import AS_GIVEN, MANY, Declaration, Many, Name, one_of
from statcmp.evaluation import parameters as shared

RESCALINGS = ("standardized", "normalized", "adjusted_normalized", "none")
SOLVERS = ("scg", "batch", "mini_batch", "online")


class MLPSettings(Roles):
    """The parameters of `analyse_mlp`, other than those that it passes on to the network."""

    allow: Allow = None
    shares: Annotated[list[NonNegativeFloat], Field(min_length=3, max_length=3), Many, AS_GIVEN, MANY] = (
        Field([60, 20, 20], description="Relative sizes of training, testing and holdout.")
    )
    partition: Name | None = Field(
        None, description="Column that replaces shares: above 0 trains, 0 tests, below 0 is held out."
    )
    sensitivity: bool = Field(False, description="Also cross-validate other settings, without the holdout.")
    new_cases: shared.NewCases = None
    seed: shared.Seed = 0
    n_jobs: shared.Jobs = -1


class MLPNetworkSettings(Declaration):
    """The parameters of `SPSSMLPClassifier` that the notebook and the command offer."""

    hidden_layer_sizes: Annotated[list[PositiveInt] | None, Many, MANY] = Field(
        None,
        min_length=1,
        max_length=2,
        description="Units in one or two hidden layers; automatic by default.",
    )
    min_units: int = Field(1, ge=1, description="Fewest hidden units of the automatic architecture.")
    max_units: int = Field(50, ge=1, description="Most hidden units of the automatic architecture.")
    activation: Annotated[str, one_of("activation", ("tanh", "sigmoid"))] = Field(
        "tanh", description="Hidden activation: tanh, or sigmoid with hidden_layer_sizes."
    )
    output_activation: Annotated[str, one_of("output activation", ("softmax", "sigmoid"))] = Field(
        "softmax", description="Output activation: softmax (cross-entropy error) or sigmoid (sum of squares)."
    )
    rescale: Annotated[str, one_of("rescaling", RESCALINGS)] = Field(
        "standardized", description=f"Rescaling of the covariates: {', '.join(RESCALINGS)}."
    )
    solver: Annotated[str, one_of("solver", SOLVERS)] = Field(
        "scg", description="Scaled conjugate gradient (scg), or gradient descent: batch, mini_batch, online."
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
    threshold: shared.Threshold = 0.5
    dtype: shared.Dtype = None
