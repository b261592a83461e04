"""The training and testing cases of a stack of fits."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor


@dataclass(frozen=True)
class Cases:
    """Inputs (nets, 1 + features, rows) and one-of-c targets (nets, classes, rows), padded with zeros."""

    inputs: Tensor
    targets: Tensor
    counts: np.ndarray  # each net's real rows

    @property
    def present(self) -> Tensor:
        """1 in real rows, 0 in padding."""
        return self.inputs[:, :1]

    def take(self, nets: np.ndarray) -> Self:
        if np.array_equal(nets, np.arange(len(self.counts))):
            return self
        index = torch.from_numpy(nets).to(self.inputs.device)
        return type(self)(
            self.inputs.index_select(0, index), self.targets.index_select(0, index), self.counts[nets]
        )

    def take_rows(self, rows: np.ndarray) -> Self:
        """Each net's own choice of rows, where -1 pads."""
        index = torch.from_numpy(rows[:, None]).to(self.inputs.device)
        real, index = index >= 0, index.clamp(min=0)
        inputs, targets = (torch.take_along_dim(t, index, dim=2) * real for t in (self.inputs, self.targets))
        return type(self)(inputs, targets, (rows >= 0).sum(axis=1))


@dataclass(frozen=True)
class Samples:
    """Each net's cases, with the training error of always predicting the class shares."""

    training: Cases
    testing: Cases
    null_error: np.ndarray

    @property
    def n_inputs(self) -> int:
        return self.training.inputs.shape[1] - 1

    def take(self, nets: np.ndarray) -> Self:
        return type(self)(self.training.take(nets), self.testing.take(nets), self.null_error[nets])
