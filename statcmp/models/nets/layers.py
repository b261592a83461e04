"""Layers that predict part of their own parameters, row by row, as `torch.nn.Module`s.

Source: "Variable Weights Neural Network For Diabetes Classification". Both layers take their input x
and, optionally, a vector p from any earlier layer; without one, p = x. Parameters have the paper's
names and orientation: rows are vectors, and matrices multiply them from the right.
"""

import math
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from statcmp.errors import InputError, require
from statcmp.models.base import is_count

Function = Callable[[Tensor], Tensor]

HYPERNETWORK_WEIGHTS = ("A", "U")
MAX_PARAMETERS = 50_000_000
MAX_WEIGHTS_AT_ONCE = 2**22


class _VariableLayer(nn.Module):
    """Base of the two variable layers. The buffer `variable` marks the weights or biases that vary."""

    variable: Tensor

    def __init__(
        self,
        n: int,
        m: int,
        p_features: int | None,
        mask: Tensor,
        g: Function | None,
        activation: Function | None,
    ) -> None:
        super().__init__()
        self.in_features, self.out_features = n, m
        self.p_features = n if p_features is None else p_features
        for name, function in (("g", g), ("activation", activation)):
            require(function is None or callable(function), name, function, "a function such as torch.tanh")
        self.g, self.activation = g, activation
        self.register_buffer("variable", mask)

    def reset_parameters(self) -> None:
        """Draw every parameter afresh, uniformly within Glorot and Bengio's (2010) bound."""
        for name, parameter in self.named_parameters(recurse=False):
            bound = initial_bound(name, parameter.shape, self.in_features, self.out_features)
            nn.init.uniform_(parameter, -bound, bound)

    def extra_repr(self) -> str:
        """Describe the layer's sizes, for its `repr`.

        Returns
        -------
        str
            The lengths of x, of the output and of p.
        """
        return f"{self.in_features}, {self.out_features}, p_features={self.p_features}"

    def forward(self, x: Tensor, p: Tensor | None = None) -> Tensor:
        """Compute the layer's outputs.

        Parameters
        ----------
        x : Tensor of shape (..., in_features)
            The inputs.
        p : Tensor of shape (..., p_features), optional
            What the variable parameters are predicted from, with the leading axes of x. By default x.

        Returns
        -------
        Tensor of shape (..., out_features)
            The outputs, after the activation.
        """
        p = x if p is None else p
        if x.shape[-1] != self.in_features or p.shape != (*x.shape[:-1], self.p_features):
            raise InputError(
                f"The layer takes x of {self.in_features} features and p of {self.p_features} a row, "
                f"not shapes {tuple(x.shape)} and {tuple(p.shape)}."
            )
        return _apply(self.activation, self._weighted_sums(x, p))

    def _weighted_sums(self, x: Tensor, p: Tensor) -> Tensor:
        raise NotImplementedError


class VariableWeightLayer(_VariableLayer):
    """A layer that predicts its own weights for each row.

    It computes activation(xV + b), where V = g(pA + a), reshaped to inputs by outputs [1]_. Rows are taken in
    blocks, and their weights recomputed for the backward pass, so memory does not grow with rows × n × m.

    Parameters
    ----------
    in_features, out_features : int
        The lengths n of x and m of the output. With p = x the layer has nm(n + 1) + m parameters.
    p_features : int, optional
        The length of p, if it differs from n.
    variable : bool Tensor that broadcasts to (n, m), optional
        Which weights are variable; by default all. The others are ordinary weights, kept in `W`.
        `A`, `a` and `W` list their weights in row-major order.
    g : callable or None, default=torch.tanh
        The function that gives the variable weights. None is the identity.
    activation : callable or None, default=torch.relu
        The function that gives the outputs. None is the identity, as an output layer needs.
    device : torch.device or str, optional
        Where the parameters are stored.
    dtype : torch.dtype, optional
        The type of the parameters.

    References
    ----------
    .. [1] "Variable Weights Neural Network For Diabetes Classification".

    Examples
    --------
    >>> layer = VariableWeightLayer(4, 3)
    >>> layer(torch.ones(10, 4)).shape, sum(p.numel() for p in layer.parameters())
    (torch.Size([10, 3]), 63)
    """

    def __init__(
        self,
        in_features: int,
        out_features: int,
        p_features: int | None = None,
        *,
        variable: Tensor | None = None,
        g: Function | None = torch.tanh,
        activation: Function | None = torch.relu,
        device: torch.device | str | None = None,
        dtype: torch.dtype | None = None,
    ) -> None:
        _check_sizes(in_features, out_features, p_features)
        mask = _mask(variable, (in_features, out_features))
        n_variable = int(mask.sum())
        super().__init__(in_features, out_features, p_features, mask.to(device), g, activation)
        check_parameter_count(n_variable * (self.p_features + 1))
        self.A = _parameter((self.p_features, n_variable), device, dtype)
        self.a = _parameter((n_variable,), device, dtype)
        self.W = _parameter((mask.numel() - n_variable,), device, dtype) if not mask.all() else None
        self.b = _parameter((out_features,), device, dtype)
        self.reset_parameters()

    def _weighted_sums(self, x: Tensor, p: Tensor) -> Tensor:
        block = max(MAX_WEIGHTS_AT_ONCE // self.variable.numel(), 1)
        x_blocks, p_blocks = (rows.reshape(-1, rows.shape[-1]).split(block) for rows in (x, p))
        if len(x_blocks) == 1:
            products = [self._product(*x_blocks, *p_blocks)]
        else:
            blocks = zip(x_blocks, p_blocks, strict=True)
            products = [checkpoint(self._product, *rows, use_reentrant=False) for rows in blocks]
        return torch.cat(products).reshape(*x.shape[:-1], self.out_features) + self.b

    def weights(self, p: Tensor) -> Tensor:
        """Compute the weight matrix of each row.

        Parameters
        ----------
        p : Tensor of shape (..., p_features)
            What the variable weights are predicted from.

        Returns
        -------
        Tensor of shape (..., in_features, out_features)
            The variable weights together with the ordinary ones.
        """
        predicted = _apply(self.g, p @ self.A + self.a)
        if self.W is None:
            return predicted.unflatten(-1, self.variable.shape)
        fixed = self.W.new_zeros(self.variable.shape).masked_scatter(~self.variable, self.W)
        return fixed.expand(*p.shape[:-1], -1, -1).masked_scatter(self.variable, predicted)

    def _product(self, x: Tensor, p: Tensor) -> Tensor:
        return (x.unsqueeze(-1) * self.weights(p)).sum(dim=-2)


class VariableBiasLayer(_VariableLayer):
    """A layer that predicts its own biases for each row.

    It computes activation(xW + v), where v = g(pU + c) [1]_. With p = x and the default, linear g, this is a
    dense layer with weights W + U: it trains differently but can represent nothing more. Another p or g adds
    capacity.

    Parameters
    ----------
    in_features, out_features : int
        The lengths n of x and m of the output. With p = x the layer has 2nm + m parameters.
    p_features : int, optional
        The length of p, if it differs from n.
    variable : bool Tensor that broadcasts to (m,), optional
        Which biases are variable; by default all. The others are ordinary biases, kept in `b`.
    g : callable or None, default=None
        The function that gives the variable biases. None is the identity.
    activation : callable or None, default=torch.relu
        The function that gives the outputs. None is the identity, as an output layer needs.
    device : torch.device or str, optional
        Where the parameters are stored.
    dtype : torch.dtype, optional
        The type of the parameters.

    References
    ----------
    .. [1] "Variable Weights Neural Network For Diabetes Classification".

    Examples
    --------
    >>> layer = VariableBiasLayer(4, 3, p_features=7, g=torch.tanh)
    >>> layer(torch.ones(10, 4), torch.ones(10, 7)).shape
    torch.Size([10, 3])
    """

    def __init__(
        self,
        in_features: int,
        out_features: int,
        p_features: int | None = None,
        *,
        variable: Tensor | None = None,
        g: Function | None = None,
        activation: Function | None = torch.relu,
        device: torch.device | str | None = None,
        dtype: torch.dtype | None = None,
    ) -> None:
        _check_sizes(in_features, out_features, p_features)
        mask = _mask(variable, (out_features,))
        n_variable = int(mask.sum())
        super().__init__(in_features, out_features, p_features, mask.to(device), g, activation)
        self.W = _parameter((in_features, out_features), device, dtype)
        self.U = _parameter((self.p_features, n_variable), device, dtype)
        self.c = _parameter((n_variable,), device, dtype)
        self.b = _parameter((out_features - n_variable,), device, dtype) if not mask.all() else None
        self.reset_parameters()

    def _weighted_sums(self, x: Tensor, p: Tensor) -> Tensor:
        return x @ self.W + self.biases(p)

    def biases(self, p: Tensor) -> Tensor:
        """Compute the bias vector of each row.

        Parameters
        ----------
        p : Tensor of shape (..., p_features)
            What the variable biases are predicted from.

        Returns
        -------
        Tensor of shape (..., out_features)
            The variable biases together with the ordinary ones.
        """
        predicted = _apply(self.g, p @ self.U + self.c)
        if self.b is None:
            return predicted
        fixed = self.b.new_zeros(self.out_features).masked_scatter(~self.variable, self.b)
        return fixed.expand(*p.shape[:-1], -1).masked_scatter(self.variable, predicted)


def initial_bound(name: str, shape: tuple[int, ...], n_inputs: int, n_outputs: int) -> float:
    """Return the bound of a parameter's uniform start: Glorot and Bengio's (2010), as in `MLPClassifier`.

    It is narrower for A and U, since a predicted value sums one of their entries for each feature of p.
    """
    n_terms = max(shape[0], 1) if name in HYPERNETWORK_WEIGHTS else 1
    return math.sqrt(6 / (n_inputs + n_outputs) / n_terms)


def check_parameter_count(count: int) -> None:
    if count > MAX_PARAMETERS:
        raise InputError(
            f"This net would have at least {count:,} parameters; the limit is {MAX_PARAMETERS:,}. "
            "Use fewer units, or put the variable layer after a narrow hidden layer."
        )


def _check_sizes(n: int, m: int, p_features: int | None) -> None:
    sizes = {"in_features": n, "out_features": m, "p_features": n if p_features is None else p_features}
    for name, size in sizes.items():
        require(is_count(size), name, size, "a count of 1 or more")


def _mask(variable: Tensor | None, shape: tuple[int, ...]) -> Tensor:
    mask = torch.as_tensor(True if variable is None else variable, device="cpu")
    fits = mask.ndim <= len(shape) and all(
        n in (1, full) for n, full in zip(mask.shape[::-1], shape[::-1], strict=False)
    )
    if mask.dtype != torch.bool or not fits:
        raise InputError(
            f"`variable` must be booleans of shape {shape}, not {mask.dtype} {tuple(mask.shape)}."
        )
    return mask.expand(shape).clone()


def _parameter(
    shape: tuple[int, ...], device: torch.device | str | None, dtype: torch.dtype | None
) -> nn.Parameter:
    return nn.Parameter(torch.empty(shape, device=device, dtype=dtype))


def _apply(function: Function | None, values: Tensor) -> Tensor:
    return values if function is None else function(values)
