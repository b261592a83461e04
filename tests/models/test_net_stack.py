import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.nn import functional

from statcmp.data.coding import Coding, Columns
from statcmp.models.nets.layers import VariableBiasLayer, VariableWeightLayer
from statcmp.models.nets.stack import Architecture, LayerShape, NetStack
from statcmp.models.nets.training import CodedRows, RowStack, Schedule, fill_gradient, train

FUNCTIONS = {"identity": None, "relu": torch.relu, "tanh": torch.tanh, "logistic": torch.sigmoid}
CPU = torch.device("cpu")


@st.composite
def architectures(draw):
    activations = st.sampled_from(list(FUNCTIONS))
    hidden = [LayerShape(size, draw(activations)) for size in draw(st.lists(st.integers(1, 4), max_size=3))]
    layers = [*hidden, LayerShape(draw(st.sampled_from([1, 3])), "identity")]
    depth = draw(st.integers(0, len(hidden)))
    kind, source = draw(st.sampled_from(["dense", "weights", "bias"])), draw(st.integers(0, depth))
    layers[depth] = layers[depth]._replace(kind=kind, source=source, g=draw(activations))
    return Architecture(tuple(layers))


def two_folds(n_logits):
    """The second has fewer rows, and is narrower because a column is constant in them."""
    rng = np.random.default_rng(0)
    values, y = rng.normal(size=(11, 4)), rng.integers(max(n_logits, 2), size=11)
    values[:7, 1] = 0
    folds = (np.arange(11), np.arange(7))
    weights, columns = rng.uniform(0.2, 3, 11), Columns.from_numbers(4)
    return values, y, [CodedRows(Coding.fit(values[rows], columns), rows, weights[rows]) for rows in folds]


def logits_by_public_modules(architecture, tensors, design):
    activations = [design]
    for layer, own in zip(architecture.layers, tensors, strict=True):
        x, p, activation = activations[-1], activations[layer.source], FUNCTIONS[layer.activation]
        if layer.kind == "dense":
            activations.append((activation or torch.clone)(x @ own["W"] + own["b"]))
            continue
        kind = VariableWeightLayer if layer.kind == "weights" else VariableBiasLayer
        module = kind(x.shape[1], layer.n_outputs, p.shape[1], g=FUNCTIONS[layer.g], activation=activation)
        shaped = {name: own[name].view(parameter.shape) for name, parameter in module.named_parameters()}
        activations.append(torch.func.functional_call(module, shaped, (x, p)))
    return activations[-1]


@settings(max_examples=200)
@given(architectures())
def test_closed_form_gradients_equal_autograd_through_the_public_layers(architecture):
    values, y, samples = two_folds(architecture.n_logits)
    nets = [architecture.initial_parameters(s.coding.width, np.random.default_rng(1)) for s in samples]
    stack = NetStack(architecture, nets, torch.float64, CPU)
    fill_gradient(stack, RowStack(samples, values, y, architecture.n_logits, torch.float64, CPU).in_order(6))
    stack.weights.copy_(stack.gradient)

    for net, gradients, (coding, rows, weights) in zip(nets, stack.parameters(), samples, strict=True):
        tensors = [{name: torch.tensor(a, requires_grad=True) for name, a in layer.items()} for layer in net]
        logits = logits_by_public_modules(architecture, tensors, torch.tensor(coding.transform(values[rows])))
        if architecture.n_logits == 1:
            logits = functional.pad(logits, (1, 0))
        losses = functional.cross_entropy(logits, torch.tensor(y[rows]), reduction="none")
        (losses @ torch.tensor(weights)).backward()
        for layer, closed_form in zip(tensors, gradients, strict=True):
            for name, tensor in layer.items():
                np.testing.assert_allclose(closed_form[name], tensor.grad, atol=1e-11)


@given(st.integers(1, 7))
def test_an_epoch_serves_each_row_once_in_batches_of_equal_size(n_batches):
    values, y, samples = two_folds(1)
    rows = RowStack(samples, values, y, 1, torch.float64, CPU)
    rngs = [np.random.default_rng(seed) for seed in (0, 1)]
    batches = [torch.cat(batch, dim=1) for batch in rows.shuffled(n_batches, 1, rngs)]
    for net, (coding, own, weights) in enumerate(samples):
        real = [batch[net].T[batch[net, 0] > 0, : 2 + coding.width] for batch in batches]
        assert np.ptp([len(batch) for batch in real]) <= 1
        expected = np.column_stack([weights, y[own], coding.transform(values[own])])
        assert sorted(torch.cat(real).tolist()) == sorted(expected.tolist())


@pytest.mark.parametrize("n_batches", [1, 2])
@pytest.mark.parametrize("kind", ["dense", "weights", "bias"])
def test_training_stays_on_the_chosen_device(kind, n_batches):
    """The meta device holds no numbers, so reading one, or mixing in a CPU tensor, raises."""
    meta = torch.device("meta")
    architecture = Architecture((LayerShape(3, "relu"), LayerShape(1, "identity", kind, 1, "tanh")))
    values, y, samples = two_folds(1)
    rngs = [np.random.default_rng(seed) for seed in (0, 1)]
    nets = [architecture.initial_parameters(sample.coding.width, rngs[0]) for sample in samples]
    stack = NetStack(architecture, nets, torch.float32, meta)
    schedule = Schedule(n_batches, 2, learning_rate=0.1, linear_decay=True, patience=1, tolerance=0)
    epochs = train(stack, schedule, [1, 1], RowStack(samples, values, y, 1, torch.float32, meta), None, rngs)
    assert stack.weights.is_meta
    assert epochs.tolist() == [2, 2]
