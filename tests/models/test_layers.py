import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from statcmp.errors import InputError
from statcmp.models.nets import layers
from statcmp.models.nets.layers import VariableBiasLayer, VariableWeightLayer

SIZES = st.integers(1, 5)
KINDS = [VariableWeightLayer, VariableBiasLayer]


def arrays(layer):
    return {name: parameter.detach().numpy() for name, parameter in layer.named_parameters()}


def count(layer):
    return sum(parameter.numel() for parameter in layer.parameters())


def output(layer, *inputs):
    return layer(*map(torch.tensor, inputs)).detach().numpy()


@given(SIZES, SIZES, SIZES, st.sampled_from([0, 0.5, 1]))
def test_variable_weights_follow_the_equation_row_by_row(n, m, k, share_variable):
    rng = np.random.default_rng(0)
    x, p, mask = rng.normal(size=(6, n)), rng.normal(size=(6, k)), rng.random((n, m)) < share_variable
    layer = VariableWeightLayer(n, m, k, variable=torch.tensor(mask), dtype=torch.float64)
    own = arrays(layer)
    for x_row, p_row, result in zip(x, p, output(layer, x, p), strict=True):
        V = np.empty((n, m))
        V[mask], V[~mask] = np.tanh(p_row @ own["A"] + own["a"]), own.get("W", [])
        np.testing.assert_allclose(result, np.maximum(x_row @ V + own["b"], 0), atol=1e-12)
    assert count(layer) == mask.sum() * (k + 1) + (~mask).sum() + m


@given(SIZES, SIZES, SIZES, st.sampled_from([0, 0.5, 1]))
def test_variable_biases_follow_the_equation_row_by_row(n, m, k, share_variable):
    rng = np.random.default_rng(0)
    x, p, mask = rng.normal(size=(6, n)), rng.normal(size=(6, k)), rng.random(m) < share_variable
    layer = VariableBiasLayer(n, m, k, variable=torch.tensor(mask), g=torch.sin, dtype=torch.float64)
    own = arrays(layer)
    for x_row, p_row, result in zip(x, p, output(layer, x, p), strict=True):
        v = np.empty(m)
        v[mask], v[~mask] = np.sin(p_row @ own["U"] + own["c"]), own.get("b", [])
        np.testing.assert_allclose(result, np.maximum(x_row @ own["W"] + v, 0), atol=1e-12)


@given(SIZES, SIZES)
def test_parameter_counts_are_the_papers(n, m):
    assert count(VariableWeightLayer(n, m)) == n * m * (n + 1) + m
    assert count(VariableBiasLayer(n, m)) == 2 * n * m + m


def test_the_papers_variable_bias_layer_is_a_dense_layer():
    layer = VariableBiasLayer(4, 3, activation=None, dtype=torch.float64)
    x, own = np.random.default_rng(0).normal(size=(6, 4)), arrays(layer)
    np.testing.assert_allclose(output(layer, x), x @ (own["W"] + own["U"]) + own["c"])


@pytest.mark.parametrize("kind", KINDS)
def test_gradients_reach_x_p_and_partly_fixed_parameters(kind):
    layer = kind(3, 2, 4, variable=torch.tensor([True, False]), activation=torch.tanh, dtype=torch.float64)
    names = [name for name, _ in layer.named_parameters()]
    x, p = (torch.rand(5, size, dtype=torch.float64, requires_grad=True) for size in (3, 4))

    def call(x, p, *parameters):
        return torch.func.functional_call(layer, dict(zip(names, parameters, strict=True)), (x, p))

    assert torch.autograd.gradcheck(call, (x, p, *layer.parameters()))


@pytest.mark.parametrize("kind", KINDS)
def test_any_leading_axes_are_rows(kind):
    layer, x = kind(3, 2), torch.rand(2, 5, 3)
    torch.testing.assert_close(layer(x)[1, 4], layer(x[1, 4]))
    assert layer(x[:0]).shape == (0, 5, 2)


@pytest.mark.parametrize("kind", KINDS)
def test_layers_live_on_the_chosen_device(kind):
    assert kind(3, 2, device="meta")(torch.empty(5, 3, device="meta")).is_meta


def test_many_rows_keep_no_weight_matrices_yet_get_the_same_gradients(monkeypatch):
    layer, x = VariableWeightLayer(20, 10, dtype=torch.float64), torch.rand(100, 20, dtype=torch.float64)
    expected = torch.autograd.grad(layer(x).sum(), layer.parameters())
    monkeypatch.setattr(layers, "MAX_WEIGHTS_AT_ONCE", 7 * 200)
    kept = []
    with torch.autograd.graph.saved_tensors_hooks(lambda t: kept.append(t.numel()) or t, lambda t: t):
        total = layer(x).sum()
    assert sum(kept) < 100 * 200 / 2
    torch.testing.assert_close(torch.autograd.grad(total, layer.parameters()), expected)


def test_a_layer_too_large_for_memory_is_refused():
    with pytest.raises(InputError, match="125,250,000 parameters"):
        VariableWeightLayer(500, 500)


@pytest.mark.parametrize("kind", KINDS)
def test_wrong_shapes_are_named(kind):
    with pytest.raises(InputError, match=r"p of 7 .* \(5, 3\)"):
        kind(3, 2, 7)(torch.rand(5, 3))
    with pytest.raises(InputError, match="`variable` must be booleans"):
        kind(3, 2, variable=torch.tensor([True, False, True]))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    "bad", [{"in_features": -1}, {"out_features": 2.0}, {"p_features": 0}, {"g": "tanh"}, {"activation": 1}]
)
def test_a_bad_setting_is_named_at_once(kind, bad):
    with pytest.raises(InputError, match=f"`{next(iter(bad))}` must be"):
        kind(**{"in_features": 2, "out_features": 3} | bad)
