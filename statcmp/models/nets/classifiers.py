"""Dense, variable-weight and variable-bias networks as scikit-learn classifiers."""

from collections.abc import Sequence
from typing import Any, ClassVar, get_args

import torch

from statcmp.errors import require, require_choice
from statcmp.models.base import is_count
from statcmp.models.nets.estimator import NetClassifier
from statcmp.models.nets.stack import Architecture, Kind
from statcmp.models.stacked import Activation


class DenseClassifier(NetClassifier):
    """A multilayer perceptron trained by Adam, which imputes, scales and codes its own inputs.

    Each step lowers the batch's summed cross-entropy plus `alpha` / 2 times the sum of squared weights,
    as `MLPClassifier` does. Two classes share one logit.

    Parameters
    ----------
    hidden_layer_sizes : int or sequence of int, default (32,)
    activation : {"relu", "tanh", "logistic", "identity"}, default "relu"
    alpha : float or "auto"
        The L2 penalty of one batch. "auto" is 4 / B for B batches an epoch: a normal prior with SD 0.5 on
        each weight, which matters less as rows grow.
    batch_size : int or "auto"
        The most rows in a batch; "auto" is 512. An epoch's batches differ by one row at most.
    learning_rate : {"linear", "constant"}, default "linear"
        Whether the rate falls from `learning_rate_init` to 0 over the steps.
    learning_rate_init : float, default 0.03
    max_iter : int or "auto"
        The number of epochs. "auto" is 100 / √B, rounded up.
    early_stopping : bool, default False
        Set aside `validation_fraction` of each class's groups or rows, stop when their log loss has not
        fallen by `tol` for `n_iter_no_change` epochs, and keep the best epoch's weights.
    random_state : int, RandomState or None
        Decides the initial weights, the batches and the validation rows.
    device : str or torch.device, default "cpu"
    dtype : {"float32", "float64"}, default "float32"

    Attributes
    ----------
    parameters_ : list of dict
        Each layer's arrays, named as in `nets.layers`. They act on the columns `coding_.names`.
    n_parameters_ : int
    n_iter_ : int
        The number of epochs run.

    Examples
    --------
    >>> X, y = [[0, 0], [0, 1], [1, 0], [1, 1]] * 25, [0, 1, 1, 0] * 25
    >>> net = DenseClassifier(random_state=0).fit(X, y)
    >>> net.score(X, y), net.n_parameters_
    (1.0, 129)
    """


class _VariableClassifier(NetClassifier):
    _kind: ClassVar[Kind]
    _paper_g: ClassVar[Activation]

    def __init__(
        self,
        hidden_layer_sizes: int | Sequence[int] = (32,),
        activation: Activation = "relu",
        *,
        placement: str = "output",
        p: int | None = None,
        g: Activation | None = None,
        alpha: float | str = "auto",
        batch_size: int | str = "auto",
        learning_rate: str = "linear",
        learning_rate_init: float = 0.03,
        max_iter: int | str = "auto",
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        n_iter_no_change: int = 10,
        tol: float = 1e-4,
        random_state: Any = None,
        device: str | torch.device = "cpu",
        dtype: str = "float32",
    ) -> None:
        super().__init__(
            hidden_layer_sizes=hidden_layer_sizes,
            activation=activation,
            alpha=alpha,
            batch_size=batch_size,
            learning_rate=learning_rate,
            learning_rate_init=learning_rate_init,
            max_iter=max_iter,
            early_stopping=early_stopping,
            validation_fraction=validation_fraction,
            n_iter_no_change=n_iter_no_change,
            tol=tol,
            random_state=random_state,
            device=device,
            dtype=dtype,
        )
        self.placement = placement
        self.p = p
        self.g = g

    def _variable_layer(self) -> tuple[int, int, Activation]:
        """The number of hidden layers below the variable layer, the source of p, and g."""
        require_choice("placement", self.placement, ("output", "hidden"))
        depth = len(self._hidden_sizes()) - (self.placement == "hidden")
        require(depth >= 0, "placement", self.placement, "'output' in a net with no hidden layer")
        source = depth if self.p is None else self.p
        earlier = f"None or an earlier layer, from 0 (the inputs) to {depth}"
        require(is_count(source, 0) and source <= depth, "p", self.p, earlier)
        g = self._paper_g if self.g is None else self.g
        require_choice("g", g, get_args(Activation))
        return depth, int(source), g

    def _architecture(self, n_classes: int) -> Architecture:
        depth, source, g = self._variable_layer()
        layers = list(super()._architecture(n_classes).layers)
        layers[depth] = layers[depth]._replace(kind=self._kind, source=source, g=g)
        return Architecture(tuple(layers))

    def _describe_net(self, hidden: str) -> str:
        _, source, g = self._variable_layer()
        name, varying = ("weight", "weights") if self._kind == "weights" else ("bias", "biases")
        layer = "output layer" if self.placement == "output" else "last hidden layer"
        function = {"relu": "ReLU", "identity": "linear"}.get(g, g)
        origin = f"hidden layer {source}" if source else "the inputs"
        rule = f"the {layer}'s {varying} being a {function} function of {origin}"
        return f"a variable-{name} network with {hidden} ({rule})"


class VariableWeightClassifier(_VariableClassifier):
    """A net in which one layer predicts its own weights for each row: xV + b, with V = g(pA + a).

    Source: "Variable Weights Neural Network For Diabetes Classification". It takes the settings and has
    the attributes of `DenseClassifier`. `alpha` applies to a, and times the length of p to A.

    Parameters
    ----------
    placement : {"output", "hidden"}, default "output"
        Whether the output layer or the last hidden layer is the variable one. With n inputs and m
        outputs it has nm(n + 1) + m parameters, so "hidden" is far dearer on wide tables.
    p : int or None
        What feeds the prediction: 0 for the net's inputs, k for hidden layer k, None for x itself.
    g : {"tanh", "logistic", "relu", "identity"} or None
        None is the paper's choice, tanh.

    Examples
    --------
    >>> X, y = [[0, 0], [0, 1], [1, 0], [1, 1]] * 25, [0, 1, 1, 0] * 25
    >>> net = VariableWeightClassifier((), random_state=0).fit(X, y)  # needs no hidden layer for this
    >>> net.score(X, y), net.n_parameters_
    (1.0, 7)
    """

    _kind, _paper_g = "weights", "tanh"


class VariableBiasClassifier(_VariableClassifier):
    """A net in which one layer predicts its own biases for each row: xW + v, with v = g(pU + c).

    Source: "Variable Weights Neural Network For Diabetes Classification". It takes the settings and has
    the attributes of `DenseClassifier`. `alpha` applies to W, and times the length of p to U. With the
    default p and g, which are the paper's, the layer equals a dense one with weights W + U, and differs
    only in how it trains.

    Parameters
    ----------
    placement : {"output", "hidden"}, default "output"
        Whether the output layer or the last hidden layer is the variable one.
    p : int or None
        What feeds the prediction: 0 for the net's inputs, k for hidden layer k, None for x itself.
    g : {"identity", "tanh", "logistic", "relu"} or None
        None is the paper's choice, the identity.

    Examples
    --------
    >>> X, y = [[0, 0], [0, 1], [1, 0], [1, 1]] * 25, [0, 1, 1, 0] * 25
    >>> net = VariableBiasClassifier(p=0, g="tanh", random_state=0).fit(X, y)
    >>> net.score(X, y), net.n_parameters_
    (1.0, 131)
    """

    _kind, _paper_g = "bias", "identity"
