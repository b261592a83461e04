"""The training and testing cases of a stack of fits."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor

from statcmp.models.many_levels import SplitInputs
from statcmp.models.stacked import Inputs


@dataclass(frozen=True)
class Cases:
    """Inputs (nets, 1 + features, rows) and one-of-c targets (nets, classes, rows), padded with zeros."""

    inputs: Inputs
    targets: Tensor
    counts: np.ndarray  # each net's real rows

    @property
    def plain(self) -> Tensor:
        """The inputs that are multiplied, not looked up."""
        return self.inputs.plain if isinstance(self.inputs, SplitInputs) else self.inputs

    @property
    def present(self) -> Tensor:
        """1 in real rows, 0 in padding."""
        return self.plain[:, :1]

    def take(self, nets: np.ndarray) -> Self:
        if np.array_equal(nets, np.arange(len(self.counts))):
            return self
        index, inputs = torch.from_numpy(nets).to(self.targets.device), self.inputs
        inputs = inputs.of_nets(index) if isinstance(inputs, SplitInputs) else inputs.index_select(0, index)
        return type(self)(inputs, self.targets.index_select(0, index), self.counts[nets])

    def take_rows(self, rows: np.ndarray) -> Self:
        """Each net's own choice of rows, where -1 pads."""
        index = torch.from_numpy(rows[:, None]).to(self.targets.device)
        real, index = index >= 0, index.clamp(min=0)

        def chosen(tensor: Tensor) -> Tensor:
            return torch.take_along_dim(tensor, index, dim=2) * real

        plain = chosen(self.plain)
        inputs: Inputs = plain
        if isinstance(self.inputs, SplitInputs):
            inputs = self.inputs._replace(plain=plain, set_features=chosen(self.inputs.set_features))
        return type(self)(inputs, chosen(self.targets), (rows >= 0).sum(axis=1))


@dataclass(frozen=True)
class Samples:
    """Each net's cases, with the training error of always predicting the class shares."""

    training: Cases
    testing: Cases
    null_error: np.ndarray
    n_inputs: int  # of the widest net

    def take(self, nets: np.ndarray) -> Self:
        return type(self)(
            self.training.take(nets), self.testing.take(nets), self.null_error[nets], self.n_inputs
        )
