"""A user's own torch module as a classifier."""

import math
from collections.abc import Callable
from typing import Any, Self

import numpy as np
import torch
from sklearn.base import BaseEstimator, ClassifierMixin
from torch import nn

from statcmp.errors import InputError, require
from statcmp.models.base import is_count
from statcmp.models.nets.estimator import AUTO_BATCH_ROWS, AUTO_STEPS
from statcmp.models.nets.training import AUTO_PENALTY


class ModuleClassifier(ClassifierMixin, BaseEstimator):
    """Builds ``module(n_features, n_classes, **arguments)`` in each fit, and trains it as the named nets are.

    The module must return a logit for each class. It gets coded columns, from a seeded global generator.
    """

    def __init__(
        self,
        module: Callable[..., nn.Module],
        *,
        alpha: float | None = None,
        batch_size: int = AUTO_BATCH_ROWS,
        learning_rate_init: float = 0.03,
        max_iter: int | None = None,
        dtype: str = "float32",
        device: str = "cpu",
        **arguments: Any,
    ) -> None:
        self.module, self.alpha, self.batch_size = module, alpha, batch_size
        self.learning_rate_init, self.max_iter = learning_rate_init, max_iter
        self.dtype, self.device, self._arguments = dtype, device, arguments

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return super().get_params(deep=False) | self._arguments

    def set_params(self, **params: Any) -> Self:
        own = params.keys() & super().get_params(deep=False)
        self._arguments = self._arguments | {name: params[name] for name in params.keys() - own}
        return super().set_params(**{name: params[name] for name in own})

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        require(is_count(self.batch_size), "batch_size", self.batch_size, "a row count")
        self.classes_, codes = np.unique(y, return_inverse=True)
        inputs, targets = self._tensor(X), torch.as_tensor(codes, device=self.device)
        weights = self._tensor(np.ones(len(codes)) if sample_weight is None else sample_weight)
        net = self.module(inputs.shape[1], len(self.classes_), **self._arguments).to(
            self.device, inputs.dtype
        )
        if (shape := net.eval()(inputs[:2]).shape) != (2, len(self.classes_)):  # this also sizes lazy layers
            raise InputError(
                f"For 2 rows, the module must return 2 × {len(self.classes_)} logits, not {tuple(shape)}."
            )
        n_batches = math.ceil(len(codes) / self.batch_size)
        n_epochs = self.max_iter or math.ceil(AUTO_STEPS / math.sqrt(n_batches))
        alpha = AUTO_PENALTY / n_batches if self.alpha is None else self.alpha
        # Biases and other vectors are not penalised.
        groups = [{"params": own, "weight_decay": alpha * (own.ndim > 1)} for own in net.train().parameters()]
        adam = torch.optim.Adam(groups, self.learning_rate_init)
        schedule = torch.optim.lr_scheduler.LinearLR(adam, 1, 0, n_epochs * n_batches)
        for _ in range(n_epochs):
            for rows in torch.randperm(len(codes)).tensor_split(n_batches):
                adam.zero_grad()
                losses = nn.functional.cross_entropy(net(inputs[rows]), targets[rows], reduction="none")
                (losses @ weights[rows]).backward()
                adam.step()
                schedule.step()
        self.module_ = net.eval()
        return self

    @torch.no_grad()
    def predict_proba(self, X: Any) -> np.ndarray:
        logits = torch.cat([self.module_(rows) for rows in self._tensor(X).split(self.batch_size)])
        return logits.cpu().double().softmax(dim=1).numpy()

    def predict(self, X: Any) -> np.ndarray:
        return self.classes_[self.predict_proba(X).argmax(axis=1)]

    def _tensor(self, values: Any) -> torch.Tensor:
        return torch.tensor(np.asarray(values, dtype=self.dtype), device=self.device)
