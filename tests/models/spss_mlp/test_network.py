from itertools import pairwise

import numpy as np
import pytest
import torch

from statcmp.models.spss_mlp.network import Activations, CaseTensors, ForwardPass, PaddedArchitecture
from statcmp.models.stacked import stack_inputs, stack_padded, stack_targets

SQUASH = {"tanh": torch.tanh, "sigmoid": torch.sigmoid}


def case_weights(y):
    return np.linspace(0.2, 3, len(y))


def cases_of(designs, outcomes, dtype=torch.float64):
    inputs, targets = stack_inputs(designs, dtype, "cpu"), stack_targets(outcomes, 3, dtype, "cpu")
    weights = stack_padded([case_weights(y)[None] for y in outcomes], dtype, "cpu")
    return CaseTensors(inputs, targets, weights, np.array([len(y) for y in outcomes]))


def random_fit(sizes, n_rows, rng):
    net = tuple(rng.uniform(-1, 1, (units, below + 1)) for below, units in pairwise(sizes))
    return net, rng.normal(size=(n_rows, sizes[0])), rng.integers(3, size=n_rows)


def plain_error(flat, net, design, y, activations):
    signal, row_weights = torch.tensor(design), torch.tensor(case_weights(y))
    for layer, weights in zip(net, flat.split([layer.size for layer in net]), strict=True):
        weights = weights.view(layer.shape)
        sums = signal @ weights[:, 1:].T + weights[:, 0]
        signal = SQUASH[activations.hidden](sums)
    if activations.output == "softmax":
        return torch.nn.functional.cross_entropy(sums, torch.tensor(y), reduction="none") @ row_weights
    return (sums.sigmoid() - torch.eye(3)[y]).square().sum(dim=1) @ row_weights / 2


@pytest.mark.parametrize("sizes", [(4, 1, 3), (4, 5, 3), (4, 5, 2, 3)])
@pytest.mark.parametrize("hidden", ["tanh", "sigmoid"])
@pytest.mark.parametrize("output", ["softmax", "sigmoid"])
def test_error_gradient_and_curvature_match_autograd(sizes, hidden, output):
    rng, activations = np.random.default_rng(0), Activations(hidden, output)
    net, design, y = random_fit(sizes, 30, rng)
    network = PaddedArchitecture.from_nets([net], 4, activations)
    weights = network.pack([net], [1])
    direction = rng.normal(size=weights.shape)
    point = ForwardPass(network, weights, cases_of([design], [y]))

    flat, along = torch.tensor(weights[0], requires_grad=True), torch.tensor(direction[0])
    error = plain_error(flat, net, design, y, activations)
    (gradient,) = torch.autograd.grad(error, flat, create_graph=True)
    (hessian_product,) = torch.autograd.grad(gradient @ along, flat)

    assert point.error[0] == pytest.approx(error.item(), rel=1e-12)
    np.testing.assert_allclose(point.gradient[0], gradient.detach(), atol=1e-12)
    assert point.curvature(direction)[0] == pytest.approx((hessian_product @ along).item(), rel=1e-10)


def test_curvature_keeps_its_precision_in_float32():
    rng = np.random.default_rng(1)
    net, design, y = random_fit((10, 8, 3), 500, rng)
    network = PaddedArchitecture.from_nets([net], 10, Activations())
    weights = network.pack([net], [1])
    double, single = (
        ForwardPass(network, weights, cases_of([design], [y], t)) for t in (torch.float64, torch.float32)
    )
    assert single.curvature(double.gradient) == pytest.approx(double.curvature(double.gradient), rel=1e-5)


def test_padding_changes_no_error_and_gets_no_gradient():
    rng = np.random.default_rng(2)
    nets, designs, outcomes = zip(random_fit((2, 1, 3), 10, rng), random_fit((5, 4, 3), 25, rng), strict=True)
    wide, narrow = (
        PaddedArchitecture.from_nets(nets, 5, Activations()),
        PaddedArchitecture.from_nets(nets[:1], 2, Activations()),
    )
    weights = wide.pack(nets, [1, 1])
    stacked = ForwardPass(wide, weights, cases_of(designs, outcomes))
    alone = ForwardPass(narrow, narrow.pack(nets[:1], [1]), cases_of(designs[:1], outcomes[:1]))

    is_real = weights[0] != 0
    assert not stacked.gradient[0, ~is_real].any()
    np.testing.assert_allclose(stacked.gradient[0, is_real], alone.gradient[0])
    assert stacked.error[0] == pytest.approx(alone.error[0])
    assert stacked.curvature(stacked.gradient)[0] == pytest.approx(alone.curvature(alone.gradient)[0])
