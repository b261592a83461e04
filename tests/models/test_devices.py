import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from statcmp.data.coding import Columns
from statcmp.errors import InputError
from statcmp.models import devices
from statcmp.models.catalog import build
from statcmp.models.folds import Fold, Problem
from statcmp.models.threads import single_thread

RNG = np.random.default_rng(0)
X = RNG.normal(size=(90, 3))
PROBLEM = Problem(X, Columns.from_numbers(3), np.digitize(X[:, 0] + RNG.normal(size=90), [-0.5, 0.5]), 3)
FOLDS = [Fold(np.arange(70), np.arange(70, 90), 0), Fold(np.arange(30, 90), np.arange(30), 1)]


class Remote(torch.Tensor):
    """Says that it is on the meta device, and so refuses NumPy, but keeps its numbers on the processor."""

    def __new__(cls, held):
        remote = torch.Tensor._make_wrapper_subclass(
            cls, held.shape, held.stride(), held.storage_offset(), dtype=held.dtype, device="meta"
        )
        remote.held = held
        return remote

    @classmethod
    def __torch_dispatch__(cls, operation, types, args=(), kwargs=None):
        return NotImplemented


class LikeMps(TorchDispatchMode):
    """Makes "meta" an accelerator that has no float64, and does not mix its tensors with the processor's."""

    n_operations = 0

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        kwargs = dict(kwargs or {})
        tensors = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, torch.Tensor)]
        from_remote = any(isinstance(tensor, Remote) for tensor in tensors)
        to_remote = kwargs["device"].type == "meta" if kwargs.get("device") else from_remote
        if not (from_remote or to_remote):
            return operation(*args, **kwargs)
        self.n_operations += 1
        assert not from_remote or all(isinstance(t, Remote) or not t.ndim for t in tensors), operation
        if kwargs.get("device"):
            kwargs["device"] = torch.device("cpu")
        args, kwargs = tree_map_only(Remote, lambda remote: remote.held, (args, kwargs))
        result = operation(*args, **kwargs)
        assert torch.float64 not in {getattr(t, "dtype", None) for t in tree_leaves((tensors, result))}
        return tree_map_only(torch.Tensor, Remote, result) if to_remote else result


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("mlp", {"min_units": 2, "max_units": 2}),
        ("mlp", {"hidden_layer_sizes": (2,), "solver": "mini_batch", "max_iter": 2}),
        ("dense", {"alpha": 1, "max_iter": 3, "batch_size": 30, "early_stopping": True}),
        ("vb", {"alpha": 1, "max_iter": 3}),
        ("vw", {"max_iter": 2}),
    ],
)
def test_an_accelerator_without_float64_predicts_what_the_processor_does(name, settings):
    expected = build(name, settings).predict_folds(PROBLEM, FOLDS)
    with LikeMps() as accelerator:
        fits = build(name, settings | {"device": "meta"}).predict_folds(PROBLEM, FOLDS)
    assert accelerator.n_operations > 100
    for fit, on_processor in zip(fits, expected, strict=True):
        np.testing.assert_allclose(fit.probabilities, on_processor.probabilities, atol=1e-3)


@pytest.mark.parametrize("name", ["mlp", "dense", "vw"])
@pytest.mark.parametrize("n_train", [450, 45_000])
def test_an_accelerator_gets_larger_stacks(name, n_train):
    sizes = [build(name, {"device": device}).stack_size(PROBLEM, n_train) for device in ("cpu", "meta")]
    assert sizes[1] >= 16 * sizes[0]


@pytest.mark.parametrize("name", ["mlp", "vb", "vw"])
def test_numpys_products_predict_what_torchs_do(name, monkeypatch):
    model, predictions = build(name, {"dtype": "float64", "max_iter": 6}), []
    for by_numpy in (True, False):
        monkeypatch.setattr(devices, "numpy_has_avx_512", lambda by_numpy=by_numpy: by_numpy)
        with single_thread():
            predictions.append(np.vstack([fit.probabilities for fit in model.predict_folds(PROBLEM, FOLDS)]))
    np.testing.assert_allclose(*predictions, atol=1e-7)


def test_float64_on_mps_is_refused_in_one_line(monkeypatch):
    on_mps = type("OnMps", (), {"device": torch.device("mps")})
    monkeypatch.setattr(torch, "empty", lambda *args, **kwargs: on_mps)
    assert devices.storage_of("float32", "mps") == (torch.float32, torch.device("mps"))
    with pytest.raises(InputError, match="'mps' has no float64"):
        devices.storage_of("float64", "mps")
