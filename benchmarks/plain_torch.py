"""The variable nets as a careful engineer would write them without statcmp: one autograd loop per fit.

It has statcmp's default sizes, initial spreads, penalty and steps, and uses fused Adam, one logit for
two classes and tensors in place of a DataLoader. Put it after a scaler in a pipeline.
"""

import math

import numpy as np
import torch
from sklearn.base import BaseEstimator, ClassifierMixin
from torch import nn
from torch.nn import functional

BATCH_ROWS, STEPS, PENALTY = 512, 100, 4.0


class Net(nn.Module):
    """One ReLU layer, then an output layer that is "dense", or has variable weights or bias ("vw", "vb")."""

    def __init__(self, kind: str, n_inputs: int, n_hidden: int, n_logits: int) -> None:
        super().__init__()
        self.kind = kind
        self.hidden = nn.Linear(n_inputs, n_hidden)
        self.output = nn.Linear(n_hidden, n_logits)
        bound = math.sqrt(6 / (n_hidden + n_logits))
        bounds = [(self.hidden, math.sqrt(6 / (n_inputs + n_hidden))), (self.output, bound)]
        if kind != "dense":
            self.predictor = nn.Linear(
                n_hidden, n_hidden * n_logits if kind == "vw" else n_logits, bias=False
            )
            bounds.append((self.predictor, bound / math.sqrt(n_hidden)))
        for layer, limit in bounds:
            for parameter in layer.parameters():
                nn.init.uniform_(parameter, -limit, limit)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        h = self.hidden(x).relu_()
        if self.kind == "vw":
            # The output layer's matrix plays the part of a in V = tanh(hA + a).
            v = functional.linear(h, self.predictor.weight, self.output.weight.flatten()).tanh_()
            return (v.unflatten(1, self.output.weight.shape) * h.unsqueeze(1)).sum(2) + self.output.bias
        return self.output(h) + self.predictor(h) if self.kind == "vb" else self.output(h)

    def parameter_groups(self, alpha: float) -> list[dict]:
        groups = [
            {"params": [self.hidden.bias, self.output.bias]},
            {"params": [self.hidden.weight, self.output.weight], "weight_decay": alpha},
        ]
        if self.kind != "dense":
            groups.append(
                {"params": [self.predictor.weight], "weight_decay": alpha * self.output.in_features}
            )
        return groups


class PlainTorchClassifier(ClassifierMixin, BaseEstimator):
    def __init__(
        self, kind="dense", alpha=PENALTY, n_hidden=32, max_iter=None, learning_rate_init=0.03, random_state=0
    ):
        self.kind = kind
        self.alpha = alpha
        self.n_hidden = n_hidden
        self.max_iter = max_iter
        self.learning_rate_init = learning_rate_init
        self.random_state = random_state

    def fit(self, X, y):
        self.classes_, codes = np.unique(y, return_inverse=True)
        X, y, is_binary = _tensor(X), torch.from_numpy(codes), len(self.classes_) == 2
        y = y.float().unsqueeze(1) if is_binary else y
        loss = functional.binary_cross_entropy_with_logits if is_binary else functional.cross_entropy
        n_batches = math.ceil(len(X) / BATCH_ROWS)
        n_epochs = self.max_iter or math.ceil(STEPS / math.sqrt(n_batches))
        torch.manual_seed(self.random_state)
        self.net_ = Net(self.kind, X.shape[1], self.n_hidden, 1 if is_binary else len(self.classes_))
        adam = torch.optim.Adam(self.net_.parameter_groups(self.alpha / n_batches), fused=True)
        for step, (inputs, targets) in enumerate(_batches(X, y, n_batches, n_epochs)):
            for group in adam.param_groups:
                group["lr"] = self.learning_rate_init * (1 - step / (n_batches * n_epochs))
            adam.zero_grad()
            loss(self.net_(inputs), targets, reduction="sum").backward()
            adam.step()
        return self

    @torch.inference_mode()
    def predict_proba(self, X):
        logits = self.net_(_tensor(X)).double()
        return (functional.pad(logits, (1, 0)) if logits.shape[1] == 1 else logits).softmax(1).numpy()

    def predict(self, X):
        return self.classes_[self.predict_proba(X).argmax(axis=1)]


def _tensor(X) -> torch.Tensor:
    return torch.from_numpy(np.array(X, dtype=np.float32, order="C"))


def _batches(X, y, n_batches, n_epochs):
    for _ in range(n_epochs):
        if n_batches == 1:
            yield X, y
        else:
            order = torch.randperm(len(X))
            yield from zip(X[order].tensor_split(n_batches), y[order].tensor_split(n_batches), strict=True)
