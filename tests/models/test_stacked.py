import numpy as np
import pytest
import torch
from torch.nn import functional

from statcmp.models import stacked

ACTIVATIONS = {"identity": lambda z: z, "relu": torch.relu, "tanh": torch.tanh, "logistic": torch.sigmoid}
SHAPES = [(9, 3), (6, 5), (8, 0)]  # rows and width of each fold


def summed_cross_entropy(logits, y):
    if logits.shape[1] == 1:
        return functional.binary_cross_entropy_with_logits(logits[:, 0], y.double(), reduction="sum")
    return functional.cross_entropy(logits, y, reduction="sum")


def half_sum_of_squares(outputs, y):
    targets = y[:, None] if outputs.shape[1] == 1 else functional.one_hot(y, outputs.shape[1])
    return ((outputs - targets) ** 2).sum() / 2


@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize("n_outputs", [1, 3])
@pytest.mark.parametrize(
    ("error", "gradient", "reference"),
    [
        (stacked.cross_entropy, stacked.cross_entropy_gradient, summed_cross_entropy),
        (stacked.squared_error, stacked.squared_error_gradient, half_sum_of_squares),
    ],
)
def test_a_padded_stack_has_the_errors_and_gradients_of_each_net_under_autograd(
    activation, n_outputs, error, gradient, reference
):
    rng = np.random.default_rng(0)
    designs = [rng.normal(size=shape) for shape in SHAPES]
    outcomes = [rng.integers(max(n_outputs, 2), size=len(design)) for design in designs]
    inputs = stacked.stack_inputs(designs, torch.float64, "cpu")
    targets = stacked.stack_targets(outcomes, n_outputs, torch.float64, "cpu")
    shapes = [(3, 4, 6), (3, n_outputs, 4), (3, n_outputs, 1)]
    first, second, bias = (torch.tensor(rng.normal(size=shape)) for shape in shapes)

    hidden, output = stacked.StackedDense(activation), stacked.StackedDense()
    outputs = output.forward(hidden.forward(inputs, first), second, bias)
    errors = error(outputs, targets, inputs[:, :1])
    output_gradients = output.backward(gradient(outputs, targets, inputs[:, :1]))
    gradients = [hidden.backward(output.input_gradient())[0], *output_gradients]

    for net, (design, y) in enumerate(zip(designs, outcomes, strict=True)):
        own = [parameter[net].clone().requires_grad_() for parameter in (first, second, bias)]
        units = ACTIVATIONS[activation](
            torch.tensor(design) @ own[0].T[1 : 1 + design.shape[1]] + own[0].T[0]
        )
        expected = reference(units @ own[1].T + own[2].T, torch.tensor(y))
        torch.testing.assert_close(errors[net], expected.detach())
        torch.testing.assert_close([g[net] for g in gradients], list(torch.autograd.grad(expected, own)))
