"""Dense, variable-weight and variable-bias networks as scikit-learn classifiers."""

import math
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from inspect import cleandoc
from typing import Any, ClassVar, Self, get_args

import numpy as np
import pandas as pd
import torch
from numpy.typing import ArrayLike

from statcmp.errors import require, require_choice
from statcmp.models.base import TableClassifier, TableLike, as_number, is_count
from statcmp.models.folds import Fold, FoldFit, Problem
from statcmp.models.nets.stack import Architecture, Kind, LayerShape
from statcmp.models.nets.training import AUTO_PENALTY, NetTask, Schedule, TrainedNet, Trainer, predict
from statcmp.models.stacked import Activation
from statcmp.models.weights import ClassWeight, check_class_weight, describe_class_weight, with_class_weight
from statcmp.printout import Printout

AUTO_BATCH_ROWS = 512
AUTO_STEPS = 100
ACTIVATION_NAMES = {"relu": "ReLU", "identity": "linear", "tanh": "tanh", "logistic": "logistic"}


@dataclass(repr=False, eq=False)
class NetClassifier(TableClassifier):
    """Base of the three net classifiers. `_SHARED_DOCS` documents its parameters."""

    hidden_layer_sizes: int | Sequence[int] = (32,)
    activation: Activation = "relu"
    _: KW_ONLY
    alpha: float | str = "auto"
    batch_size: int | str = "auto"
    learning_rate: str = "linear"
    learning_rate_init: float = 0.03
    max_iter: int | str = "auto"
    early_stopping: bool = False
    validation_fraction: float = 0.1
    n_iter_no_change: int = 10
    tol: float = 1e-4
    class_weight: ClassWeight = None
    random_state: Any = None
    device: str | torch.device = "cpu"
    dtype: str = "float32"

    def fit(
        self, X: TableLike, y: Any, groups: ArrayLike | None = None, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Train the net.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_samples, n_features)
            The predictors. Values may be missing, and a DataFrame may have text columns.
        y : array-like of shape (n_samples,)
            The class labels.
        groups : array-like of shape (n_samples,), optional
            Each row's group. A group stays on one side of early stopping's split.
        sample_weight : array-like of shape (n_samples,), optional
            Each row's weight in the training and validation losses. Rows of weight 0 are left out.

        Returns
        -------
        self
            The fitted classifier.
        """
        self._check_settings()
        problem = self._validate_training_data(X, y, groups, sample_weight)
        fold = self._whole_fold(problem)
        problem = with_class_weight(problem, self.class_weight, fold.train, self.classes_)
        trainer = make_trainer(self, problem)
        [net] = trainer.fit(problem, [NetTask.from_fold(problem, fold, self.alpha)])
        self.architecture_, self.coding_ = trainer.architecture, net.coding
        self.parameters_, self.n_iter_ = net.parameters, net.n_epochs
        self.n_parameters_ = self.architecture_.n_parameters(net.coding.width)
        return self

    def predict_proba(self, X: TableLike) -> np.ndarray:
        """Predict class probabilities.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_samples, n_features)
            The predictors, as in training.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            The probabilities, in the order of `classes_`.
        """
        values = self._encode(X)
        net = TrainedNet(self.coding_, self.parameters_, self.n_iter_)
        return predict(self.architecture_, [net], values, [np.arange(len(values))])[0]

    def count_parameters(self, width: int, n_classes: int = 2) -> int:
        """Count the net's parameters without fitting it.

        Parameters
        ----------
        width : int
            The number of coded inputs.
        n_classes : int, default=2
            The number of classes.

        Returns
        -------
        int
            What `n_parameters_` would be.
        """
        return self._architecture(n_classes).n_parameters(width)

    def stack_size(self, problem: Problem, n_train: int) -> int:
        """Say how many folds a comparison should pass to `predict_folds` at once.

        Parameters
        ----------
        problem : Problem
            The encoded table.
        n_train : int
            The number of training rows in a fold.

        Returns
        -------
        int
            The number of folds.
        """
        return make_trainer(self, problem).stack_size(problem, n_train)

    def predict_folds(self, problem: Problem, folds: Sequence[Fold]) -> list[FoldFit]:
        """Train a net on each fold, all at once, and predict the folds' test rows.

        Parameters
        ----------
        problem : Problem
            The encoded table, with its row weights.
        folds : sequence of Fold
            The training rows, test rows and seed of each fit.

        Returns
        -------
        list of FoldFit
            Each fold's probabilities, as `fit` and `predict_proba` would give them.
        """
        tasks = [
            NetTask.from_fold(with_class_weight(problem, self.class_weight, fold.train), fold, self.alpha)
            for fold in folds
        ]
        return make_trainer(self, problem).fit_predict(problem, tasks)

    def describe(self, penalty: str | None = None) -> str:
        """Describe the net and its training.

        Parameters
        ----------
        penalty : str, optional
            Words for the size of the penalty, in place of `alpha`. A search gives its range here.

        Returns
        -------
        str
            A phrase for a methods paragraph.
        """
        self._check_settings()
        sizes, units = self._hidden_sizes(), ACTIVATION_NAMES[self.activation]
        layers = "one hidden layer" if len(sizes) == 1 else "hidden layers"
        hidden = f"{layers} of {', '.join(map(str, sizes))} {units} units" if sizes else "no hidden layer"
        if penalty is None:
            penalty = f"{AUTO_PENALTY:g} per epoch" if self.alpha == "auto" else f"{self.alpha:g} per batch"
        epochs = f"{AUTO_STEPS}/√B epochs of B" if self.max_iter == "auto" else f"{self.max_iter} epochs in"
        falling = " falling linearly to 0" if self.learning_rate == "linear" else ""
        stopping = f", stopping early on {self.validation_fraction:.0%} of the training data"
        return (
            f"{self._describe_net(hidden)}, trained by Adam (learning rate {self.learning_rate_init:g}"
            f"{falling}, L2 penalty {penalty}) for {epochs} batches of at most {self._batch_rows():,} rows"
            f"{stopping if self.early_stopping else ''}{describe_class_weight(self.class_weight)}"
        )

    def _describe_net(self, hidden: str) -> str:
        return f"a dense network with {hidden}"

    def _printout(self) -> Printout:
        kinds = {"dense": "dense", "weights": "variable weights", "bias": "variable bias"}
        rows = [
            (kinds[layer.kind], layer.n_outputs, layer.activation, sum(array.size for array in own.values()))
            for layer, own in zip(self.architecture_.layers, self.parameters_, strict=True)
        ]
        table = pd.DataFrame(rows, columns=["Layer", "Units", "Activation", "Parameters"])
        note = f"Coded inputs: {self.coding_.width:,}. Epochs: {self.n_iter_:,}. The last layer gives logits."
        return Printout(self._title(), table, [note])

    def _hidden_sizes(self) -> tuple[int, ...]:
        given: Any = self.hidden_layer_sizes
        sizes = tuple(given) if np.iterable(given) else (given,)
        require(all(map(is_count, sizes)), "hidden_layer_sizes", given, "counts of 1 or more")
        return tuple(map(int, sizes))

    def _architecture(self, n_classes: int) -> Architecture:
        hidden = (LayerShape(size, self.activation) for size in self._hidden_sizes())
        return Architecture((*hidden, LayerShape(n_classes if n_classes > 2 else 1, "identity")))

    def _batch_rows(self) -> int:
        return AUTO_BATCH_ROWS if self.batch_size == "auto" else int(self.batch_size)

    def _schedule(self, n_rows: int) -> Schedule:
        """Return the schedule for training on this many rows, with every "auto" worked out."""
        n_batches = math.ceil(n_rows / self._batch_rows())
        auto_epochs = math.ceil(AUTO_STEPS / math.sqrt(n_batches))
        return Schedule(
            n_batches=n_batches,
            n_epochs=auto_epochs if self.max_iter == "auto" else int(self.max_iter),
            learning_rate=float(self.learning_rate_init),
            linear_decay=self.learning_rate == "linear",
            patience=self.n_iter_no_change,
            tolerance=self.tol,
        )

    def _check_settings(self) -> None:
        require_choice("activation", self.activation, get_args(Activation))
        require_choice("learning_rate", self.learning_rate, ("linear", "constant"))
        check_class_weight(self.class_weight)
        for name, holds, expected in (
            ("alpha", self.alpha == "auto" or as_number(self.alpha) >= 0, "'auto', or 0 or more"),
            ("batch_size", self.batch_size == "auto" or is_count(self.batch_size), "'auto' or a row count"),
            ("max_iter", self.max_iter == "auto" or is_count(self.max_iter), "'auto' or a count of epochs"),
            ("learning_rate_init", as_number(self.learning_rate_init) > 0, "a positive number"),
            ("early_stopping", isinstance(self.early_stopping, bool | np.bool_), "True or False"),
            ("validation_fraction", 0 < as_number(self.validation_fraction) < 1, "between 0 and 1"),
            ("n_iter_no_change", is_count(self.n_iter_no_change), "a count of epochs"),
            ("tol", as_number(self.tol) >= 0, "0 or more"),
        ):
            require(holds, name, getattr(self, name), expected)


def make_trainer(net: NetClassifier, problem: Problem) -> Trainer:
    """Check a classifier's settings, and return the trainer that applies them to this problem."""
    net._check_settings()
    share = net.validation_fraction if net.early_stopping else None
    return Trainer(net._architecture(problem.n_classes), net._schedule, share, net.dtype, net.device)


_SHARED_DOCS = """\
Parameters
----------
hidden_layer_sizes : int or sequence of int, default=(32,)
    The number of units in each hidden layer.
activation : {"relu", "tanh", "logistic", "identity"}, default="relu"
    The activation of the hidden units.
alpha : float or "auto", default="auto"
    The L2 penalty of one batch. "auto" is 4 / B for B batches an epoch: a normal prior with SD 0.5 on
    each weight, which matters less as rows grow.
batch_size : int or "auto", default="auto"
    The most rows in a batch; "auto" is 512. An epoch's batches differ by one row at most.
learning_rate : {"linear", "constant"}, default="linear"
    Whether the rate falls from `learning_rate_init` to 0 over the steps.
learning_rate_init : float, default=0.03
    Adam's first learning rate.
max_iter : int or "auto", default="auto"
    The number of epochs. "auto" is 100 / √B, rounded up.
early_stopping : bool, default=False
    Whether to stop once the log loss of validation rows stops falling, and keep the best epoch.
validation_fraction : float, default=0.1
    The share of each class's groups, or rows, that early stopping sets aside.
n_iter_no_change : int, default=10
    Early stopping ends training after this many epochs without a gain.
tol : float, default=1e-4
    The least fall in the mean validation log loss that counts as a gain.
class_weight : dict or "balanced", optional
    A positive weight for each class label, which multiplies `sample_weight`; 1 for a class not named.
    "balanced" gives the classes equal total weights.
random_state : int or RandomState, optional
    Decides the initial weights, the batches and the validation rows.
device : str or torch.device, default="cpu"
    Where the net trains. It predicts on the CPU.
dtype : {"float32", "float64"}, default="float32"
    The precision of training. Predictions are made in float64.
%s
Attributes
----------
classes_ : ndarray of shape (n_classes,)
    The class labels.
parameters_ : list of dict
    Each layer's arrays, named as in `VariableWeightLayer` and `VariableBiasLayer`. The first layer acts on
    the columns `coding_.names`.
n_parameters_ : int
    The number of parameters.
n_iter_ : int
    The number of epochs run."""

_VARIABLE_DOCS = """\
placement : {"output", "hidden"}, default="output"
    Whether the output layer or the last hidden layer is the variable one.
p : int, optional
    What the variable layer predicts from: 0 for the net's inputs, k for hidden layer k. By default x.
g : {"tanh", "logistic", "relu", "identity"}, optional
    The function that gives the predicted parameters. By default the paper's choice.
"""


def _insert_shared_docs[Net: type[NetClassifier]](cls: Net) -> Net:
    """Replace `{shared}` in a class's docstring with its Parameters and Attributes sections."""
    shared = _SHARED_DOCS % (_VARIABLE_DOCS if hasattr(cls, "placement") else "")
    cls.__doc__ = cleandoc(cls.__doc__ or "").replace("{shared}", shared) + "\n"
    return cls


@_insert_shared_docs
class DenseClassifier(NetClassifier):
    """A multilayer perceptron trained by Adam, which imputes, scales and codes its own inputs.

    Each step of Adam [1]_ lowers the batch's weighted sum of cross-entropies plus `alpha` / 2 times the sum
    of squared weights, as `MLPClassifier` does. Two classes share one logit.

    {shared}

    References
    ----------
    .. [1] Kingma and Ba (2015), "Adam: A method for stochastic optimization".

    Examples
    --------
    >>> X, y = [[0, 0], [0, 1], [1, 0], [1, 1]] * 25, [0, 1, 1, 0] * 25
    >>> net = DenseClassifier(random_state=0).fit(X, y)
    >>> net.score(X, y), net.n_parameters_
    (1.0, 129)
    """


@dataclass(repr=False, eq=False, kw_only=True)
class _VariableClassifier(NetClassifier):
    """Base of the classifiers that have one variable layer."""

    placement: str = "output"
    p: int | None = None
    g: Activation | None = None

    _kind: ClassVar[Kind]
    _default_g: ClassVar[Activation]

    def _variable_layer(self) -> tuple[int, int, Activation]:
        """Return the number of hidden layers below the variable layer, the source of p, and g."""
        require_choice("placement", self.placement, ("output", "hidden"))
        depth = len(self._hidden_sizes()) - (self.placement == "hidden")
        require(depth >= 0, "placement", self.placement, "'output' in a net with no hidden layer")
        source = depth if self.p is None else self.p
        earlier = f"None or an earlier layer, from 0 (the inputs) to {depth}"
        require(is_count(source, 0) and source <= depth, "p", self.p, earlier)
        g = self._default_g if self.g is None else self.g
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
        origin = f"hidden layer {source}" if source else "the inputs"
        rule = f"the {layer}'s {varying} being a {ACTIVATION_NAMES[g]} function of {origin}"
        return f"a variable-{name} network with {hidden} ({rule})"


@_insert_shared_docs
class VariableWeightClassifier(_VariableClassifier):
    """A net in which one layer predicts its own weights for each row.

    That layer computes xV + b, with V = g(pA + a) and by default g = tanh [1]_. With n inputs and m outputs
    it has nm(n + 1) + m parameters, so `placement="hidden"` is far slower on wide tables. The net trains as
    `DenseClassifier` does. The penalty is `alpha` on a, and `alpha` times the length of p on A.

    {shared}

    References
    ----------
    .. [1] "Variable Weights Neural Network For Diabetes Classification".

    Examples
    --------
    >>> X, y = [[0, 0], [0, 1], [1, 0], [1, 1]] * 25, [0, 1, 1, 0] * 25
    >>> net = VariableWeightClassifier((), random_state=0).fit(X, y)  # needs no hidden layer for this
    >>> net.score(X, y), net.n_parameters_
    (1.0, 7)
    """

    _kind, _default_g = "weights", "tanh"


@_insert_shared_docs
class VariableBiasClassifier(_VariableClassifier):
    """A net in which one layer predicts its own biases for each row.

    That layer computes xW + v, with v = g(pU + c) and by default a linear g [1]_. With the default p and g it
    equals a dense layer with weights W + U, and differs only in how it trains. The net trains as
    `DenseClassifier` does. The penalty is `alpha` on W, and `alpha` times the length of p on U.

    {shared}

    References
    ----------
    .. [1] "Variable Weights Neural Network For Diabetes Classification".

    Examples
    --------
    >>> X, y = [[0, 0], [0, 1], [1, 0], [1, 1]] * 25, [0, 1, 1, 0] * 25
    >>> net = VariableBiasClassifier(p=0, g="tanh", random_state=0).fit(X, y)
    >>> net.score(X, y), net.n_parameters_
    (1.0, 131)
    """

    _kind, _default_g = "bias", "identity"
