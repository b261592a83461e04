"""To statcmp "cpu:0" is a device like any other, and every machine has it."""

import os

import pandas as pd
import pytest
from sklearn.ensemble import VotingClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline

import statcmp
from statcmp.errors import InputError
from statcmp.evaluation.engine import fitting
from statcmp.evaluation.engine.specification import ModelSpec
from statcmp.models.catalog import parse_models
from statcmp.models.nets import DenseClassifier

OPTIONS = {"target": "ill", "test": "corrected_t", "folds": 2, "repeats": 1, "progress": False}
MODELS = {"dense": {"alpha": 1, "max_iter": 5}, "naive_bayes": None}


def devices(model):
    [model] = parse_models({"model": model}).values()
    spec = ModelSpec("model", model, problem=None, estimator=model.build(), device="cpu:0")
    settings = [part.get_params(deep=False) for part in spec.parts()]
    return {own["device"] for own in settings if "device" in own}, spec.uses_device


@pytest.mark.parametrize(
    "model",
    [
        *("mlp", "dense", "vb", "vw"),
        statcmp.Model("dense", tune={"alpha": [1, 2]}),
        VotingClassifier([("net", make_pipeline(DenseClassifier())), ("bayes", GaussianNB())]),
    ],
    ids=str,
)
def test_it_reaches_every_net(model):
    assert devices(model) == ({"cpu:0"}, True)


def test_it_reaches_skorch_but_neither_a_booster_nor_the_users_object():
    skorch, xgboost = pytest.importorskip("skorch"), pytest.importorskip("xgboost")
    net = skorch.NeuralNetClassifier(pytest.importorskip("torch").nn.Identity)
    assert devices(net) == ({"cpu:0"}, True)
    assert net.device == "cpu"
    assert devices(xgboost.XGBClassifier(device="cpu")) == ({"cpu"}, False)


def test_a_models_own_device_wins():
    assert devices(statcmp.Model("dense", device="cpu")) == ({"cpu"}, False)
    assert devices(DenseClassifier(device="meta")) == ({"meta"}, True)


def test_this_process_feeds_the_device_and_workers_fit_the_rest(patients, monkeypatch):
    on_the_cpu = statcmp.compare(patients(), models=MODELS, n_jobs=1, **OPTIONS)
    run_tasks, kept_here = fitting.run_tasks, set()

    def spy(stacks, *, here, **options):
        kept_here.update(stacks[position].args[0] for position in here)
        return run_tasks(stacks, here=here, **options)

    monkeypatch.setattr(fitting, "run_tasks", spy)
    result = statcmp.compare(patients(), models=MODELS, device="cpu:0", n_jobs=2, **OPTIONS)
    assert kept_here == {"dense"}
    pd.testing.assert_frame_equal(result.predictions_table(), on_the_cpu.predictions_table())


def test_another_device_fits_the_nets_again_and_nothing_else(patients, tmp_path):
    def reused(device):
        options = OPTIONS | {"cache": os.fspath(tmp_path), "device": device, "n_jobs": 1}
        return statcmp.compare(patients(), models=MODELS, **options).fit_times["reused"].tolist()

    assert [reused(device) for device in ("cpu", "cpu:0", "cpu:0")] == [[0, 0], [0, 2], [2, 2]]


@pytest.mark.parametrize("device", ["cuda:99", "gpu", ""])
def test_an_absent_device_is_refused_before_the_table_is_read(device):
    with pytest.raises(InputError, match=f"device '{device}'"):
        statcmp.compare("no such file.csv", target="ill", device=device)
