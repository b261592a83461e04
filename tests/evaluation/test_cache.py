"""A cache fits only what is missing, and never gives the fit of something else."""

import importlib
import os
import pickle
import subprocess
import sys
import threading
from types import ModuleType

import numpy as np
import pandas as pd
import pytest
import scipy
import sklearn
import xgboost
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import BernoulliNB, GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import LinearSVC

import statcmp
from statcmp import FitError, InputError, Model
from statcmp.evaluation.engine.cache import digest
from statcmp.evaluation.engine.user_code import make_portable

SOURCE = """
import numpy as np
from sklearn.naive_bayes import GaussianNB

POWER = 1

def helper(X):
    return np.abs(X) ** POWER + 0

class Base(GaussianNB):
    shift = 0
    def fit(self, X, y, scale=1):
        return super().fit(helper(X) * scale + self.shift, y)

class Own(Base):
    pass
"""
EDITS = [("POWER = 1", "POWER = 2"), ("+ 0", "+ 1"), ("shift = 0", "shift = 1"), ("scale=1", "scale=2")]


@pytest.fixture
def compare(patients, tmp_path):
    def run(models, table=None, **options):
        usual = {
            "target": "ill",
            "test": "5x2cv_f",
            "n_jobs": 1,
            "progress": False,
            "cache": tmp_path / "fits",
        }
        return statcmp.compare(patients() if table is None else table, models=models, **usual | options)

    return run


def reused(result):
    return result.fit_times["reused"].tolist()


def test_a_rerun_is_the_same_result_and_an_added_model_is_all_that_is_fitted(compare):
    models = {
        "mlp": None,
        "stepwise": {"model": "logistic", "selection": "forward"},
        "svm": Model(LinearSVC(max_iter=1), tune={"C": [0.01, 1], "class_weight": [None, {"yes": 2}]}),
    }
    cold, warm = compare(models), compare(models)
    assert (reused(cold), reused(warm)) == ([0, 0, 0], [10, 10, 10])
    for table in ("scores", "differences", "chosen"):
        pd.testing.assert_frame_equal(getattr(cold, table), getattr(warm, table), check_exact=True)
    assert pickle.loads(pickle.dumps(warm)).refit("svm").chosen_.keys() == {"C", "class_weight"}
    assert (cold.findings, cold.fitted.accounts) == (warm.findings, warm.fitted.accounts)
    pipeline = make_pipeline(make_column_transformer(("passthrough", ["weight"])), GaussianNB())
    assert reused(compare({"new": pipeline, "renamed": "mlp"}, metric="accuracy")) == [0, 10]


def test_the_order_of_the_models_does_not_matter(compare):
    models = [{"dense": {"alpha": 1, "max_iter": 2}}, "logistic", "ridge"]
    compare(models)
    assert reused(compare(models[::-1])) == [10, 10, 10]


def test_a_test_that_adds_folds_reuses_those_that_it_shares(compare):
    compare(["logistic"], test="corrected_t")
    assert reused(compare(["logistic"], test="split_half")) == [100]


def test_changed_data_splits_or_settings_reuse_nothing(compare, patients):
    def models(C=1, **options):
        raw = Model(LogisticRegression(C=C), predictors="glucose", inputs="raw")
        return {"raw": raw, "named": Model("naive_bayes", alpha=C, **options)}

    table = patients()
    compare(models())
    assert reused(compare(models(), table.assign(glucose=table["glucose"] + (table.index == 7) * 1e-9))) == [
        0,
        0,
    ]
    assert reused(compare(models(), table.assign(site=table["site"][::-1].to_numpy()))) == [10, 0]
    assert reused(compare(models(), positive="no")) == [0, 0]
    assert reused(compare(models(), seed=1)) == [0, 0]
    assert reused(compare(models(C=2))) == [0, 0]
    assert reused(compare(models(exclude="site"))) == [10, 0]
    with sklearn.config_context(transform_output="pandas"):
        assert reused(compare(models()))[0] == 0


def test_a_search_is_repeated_for_another_metric(compare):
    models = [Model(GaussianNB(), tune={"var_smoothing": [1e-9, 1]})]
    assert [reused(compare(models, metric=metric)) for metric in ("auc", "brier", "auc")] == [[0], [0], [10]]


def test_a_search_is_repeated_for_another_threshold_only_if_that_decides_its_metric(compare):
    models = [Model(model, tune={"alpha": [1, 2]}) for model in ("naive_bayes", BernoulliNB())]
    compare(models)
    assert reused(compare(models, metric="auc", threshold=0.2)) == [10, 10]
    compare(models, metric="f1")
    assert reused(compare(models, metric="f1", threshold=0.2)) == [0, 0]


def test_another_version_of_a_library_reuses_nothing(compare, monkeypatch):
    models = [xgboost.XGBClassifier(n_estimators=2), "logistic"]
    compare(models)
    monkeypatch.setattr(xgboost, "__version__", "99")
    assert reused(compare(models)) == [0, 10]
    monkeypatch.setattr(scipy, "__version__", "99")
    assert reused(compare(models)) == [0, 0]


def in_a_notebook(source):
    cell = {"__name__": "__main__"}
    exec(source, cell)
    return cell


@pytest.mark.parametrize("edit", EDITS)
def test_a_class_in_a_notebook_is_known_by_all_the_code_that_it_runs(compare, edit):
    compare([in_a_notebook(SOURCE)["Own"]()])
    assert reused(compare([in_a_notebook(f"\n# Run again\n{SOURCE}")["Own"]()])) == [10]
    assert reused(compare([in_a_notebook(SOURCE.replace(*edit))["Own"]()])) == [0]


def test_a_class_that_belongs_to_no_module_is_known_by_its_code_too():
    cells = [{}, {}]
    for cell, source in zip(cells, (SOURCE, SOURCE.replace(*EDITS[1])), strict=True):
        exec(source, cell)
    assert len({digest(cell["Own"]()) for cell in cells} - {None}) == 2


def test_a_function_is_known_by_what_it_closes_over_and_the_modules_that_it_uses():
    def key(factor, source):
        helpers = ModuleType("helpers")
        exec(source, vars(helpers))
        return digest(FunctionTransformer(lambda X: helpers.helper(X) * factor))

    assert key(1, SOURCE) == key(1, SOURCE) is not None
    assert len({key(1, SOURCE), key(2, SOURCE), key(1, SOURCE.replace(*EDITS[0]))}) == 3


@pytest.mark.parametrize(
    "source",
    [
        "from functools import cache\n@cache\ndef k(): return {}\nf = lambda X: X * k()",
        "import functools\nclass f:\n    @functools.cached_property\n    def k(self): return {}",
        "import dataclasses\n@dataclasses.dataclass\nclass f: k: int = {}",
        "def f(X): return X * f.scale\nf.scale = {}",
        "import pandas as pd\nIDS = pd.Series([None, 2**60 + {}], dtype='Int64')\nf = lambda X: X.isin(IDS)",
        "from typing import *\nclass Box(Generic[TypeVar('T')]): k = {}\nf = lambda X: X * Box.k",
    ],
)
def test_a_value_counts_however_a_function_reaches_it(source):
    first, again, other = (digest(in_a_notebook(source.format(k))["f"]) for k in (1, 1, 2))
    assert first == again != other


def transformed(function):
    return [Model(make_pipeline(FunctionTransformer(function), GaussianNB()), predictors=["glucose"])]


def assert_refitted(compare, models, before, **options):
    """The cached run gives what a run without a cache gives, and is then cached itself."""
    after, fresh = compare(models, **options), compare(models, cache=None)
    assert reused(after) == [0]
    pd.testing.assert_frame_equal(after.predictions_table(), fresh.predictions_table())
    assert not after.predictions_table().equals(before.predictions_table())
    assert reused(compare(models)) == [10]


@pytest.mark.parametrize(
    "source",
    [
        "def f(X): return X.assign(glucose=pd.eval('X.glucose ** K'))",
        "def f(X): return X.assign(glucose=X.eval('glucose ** @K'))",
        "def f(X): return X ** globals()['K']",
        "def f(X): return eval('X ** K')",
    ],
)
def test_a_change_to_a_global_that_only_text_names_is_refitted(compare, source):
    cell = in_a_notebook(f"import pandas as pd\nK = 1\n{source}")
    before = compare(transformed(cell["f"]))
    assert reused(compare(transformed(cell["f"]))) == [10]
    cell["K"] = 2
    assert_refitted(compare, transformed(cell["f"]), before)


def test_a_patched_method_of_a_library_is_refitted_in_the_process_that_has_the_patch(
    compare, monkeypatch, in_workers
):
    before = compare([GaussianNB()])
    monkeypatch.setattr(GaussianNB, "predict_proba", lambda self, X: np.full((len(X), 2), 0.5))
    with in_workers():
        assert_refitted(compare, [GaussianNB()], before, n_jobs=2)


def test_a_stale_model_loses_its_fits_in_every_plan_and_other_models_keep_theirs(compare, monkeypatch):
    models, design = [GaussianNB(), "logistic"], {"folds": 5, "repeats": 2}
    compare(models, test="split_half", **design)
    monkeypatch.setattr(GaussianNB, "predict_proba", lambda self, X: np.full((len(X), 2), 0.5))
    assert reused(compare(models, test="corrected_t", **design)) == [0, 10]
    longer = compare(models, test="split_half", **design)
    assert reused(longer) == [10, longer.fit_times["fits"].iloc[1]]


def test_the_check_costs_one_fit(compare, monkeypatch):
    compare([GaussianNB()])
    fit, calls = GaussianNB.fit, []
    monkeypatch.setattr(GaussianNB, "fit", lambda *arguments: calls.append(1) or fit(*arguments))
    assert (reused(compare([GaussianNB()])), len(calls)) == ([10], 1)


def test_code_that_fails_only_in_a_worker_is_fitted_here(compare, in_workers):
    models = transformed(in_a_notebook("K = 2\ndef f(X): return X.eval('glucose ** @K').to_frame()")["f"])
    with in_workers():
        result = compare(models, cache=None, n_jobs=2)
    pd.testing.assert_frame_equal(result.predictions_table(), compare(models).predictions_table())


def test_a_package_that_is_installed_again_under_one_version_is_refitted(compare, tmp_path, monkeypatch):
    package = tmp_path / "site-packages" / "lab_models"
    package.mkdir(parents=True)
    monkeypatch.syspath_prepend(package.parent)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    counts = []
    for source in (SOURCE, SOURCE, SOURCE.replace(*EDITS[0])):
        (package / "__init__.py").write_text(f"__version__ = '0.1'\n{source}")
        counts += reused(compare([importlib.import_module("lab_models").Own()]))
        del sys.modules["lab_models"]
    assert counts == [0, 10, 0]


@pytest.fixture
def own_module(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    (tmp_path / "edited.py").write_text(SOURCE)
    yield importlib.import_module("edited")
    del sys.modules["edited"]


def test_a_module_counts_as_it_is_loaded_whatever_its_file_says_by_now(compare, own_module, tmp_path):
    before = compare([own_module.Own()])
    (tmp_path / "edited.py").write_text(SOURCE.replace(*EDITS[0]))
    assert reused(compare([own_module.Own()])) == [10]
    (tmp_path / "sent").write_bytes(pickle.dumps(make_portable(own_module.helper)))
    worker = "import pickle; print(pickle.load(open('sent', 'rb'))(3))"
    assert subprocess.check_output([sys.executable, "-c", worker], cwd=tmp_path, text=True) == "3\n"
    after = compare([importlib.reload(own_module).Own()])
    assert reused(after) == [0]
    assert after.scores["auc"].item() != before.scores["auc"].item()


@pytest.mark.parametrize(
    "source",
    [
        "def f(X):\n    from edited import helper\n    return helper(X)",
        "import importlib\ndef f(X): return importlib.import_module('edited').helper(X)",
    ],
)
def test_a_change_to_a_module_that_a_function_imports_is_refitted(compare, own_module, monkeypatch, source):
    models = transformed(in_a_notebook(source)["f"])
    before = compare(models)
    monkeypatch.setattr(own_module, "POWER", 2)
    assert_refitted(compare, models, before)


def test_workers_see_an_edit_to_a_module_that_a_function_imports(compare, own_module, tmp_path, in_workers):
    models = transformed(in_a_notebook("def f(X):\n    import edited\n    return edited.helper(X)")["f"])
    with in_workers():
        compare(models, cache=None, n_jobs=2)
        (tmp_path / "edited.py").write_text(SOURCE.replace(*EDITS[0]))
        importlib.reload(own_module)
        result = compare(models, cache=None, n_jobs=2)
    pd.testing.assert_frame_equal(result.predictions_table(), compare(models).predictions_table())


NOTEBOOK = f"""
import pandas as pd, statcmp, torch, edited
from lightgbm import LGBMClassifier
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder
from skorch import NeuralNetClassifier
{SOURCE}
def numbers(X):
    return X[[name for name in X if name in {{"glucose", "weight", "age", "height"}}]]

torch.manual_seed(0)
columns = make_column_transformer((OneHotEncoder(), make_column_selector(dtype_exclude="number")))
models = {{
    "named": statcmp.Model("naive_bayes", tune={{"alpha": [1, 2]}}),
    "booster": LGBMClassifier(n_estimators=2),
    "search": GridSearchCV(make_pipeline(columns, LogisticRegression()), {{}}, cv=KFold(2), scoring="f1"),
    "class": Own(),
    "module": edited.Own(),
    "function": make_pipeline(FunctionTransformer(numbers), FunctionTransformer(lambda X: -X), Own()),
    "net": NeuralNetClassifier(torch.nn.Sequential(torch.nn.Linear(6, 2), torch.nn.Softmax(1)), max_epochs=1),
}}
options = dict(target="ill", test="holdout", cache="fits", n_jobs=1, progress=False)
for run in range(2):
    print(statcmp.compare(pd.read_csv("table.csv"), models=models, **options).fit_times["reused"].tolist())
"""


def test_ordinary_models_are_reused_in_another_kernel(patients, own_module, tmp_path):
    patients().to_csv(tmp_path / "table.csv", index=False)

    def run_in_kernel(number):
        # Each kernel has its own hash seed and its own file names for cells.
        script = f"exec(compile({chr(10) * number + NOTEBOOK!r}, 'ipykernel_{number}/cell.py', 'exec'))"
        environment = os.environ | {"PYTHONHASHSEED": str(number)}
        output = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, env=environment)
        return output.decode().splitlines()

    assert run_in_kernel(1) == [str([0] * 7), str([1] * 7)]
    assert run_in_kernel(2) == [str([1] * 7)] * 2


def test_a_model_that_cannot_be_read_is_fitted_here_and_not_kept(compare):
    lock = threading.Lock()
    models = [make_pipeline(FunctionTransformer(lambda X: lock and X[["glucose"]]), GaussianNB())]
    compare(models)
    result = compare(models, n_jobs=2)
    assert reused(result) == [0]
    assert "not_cached" in {finding.code for finding in result.findings}


def test_the_fits_before_a_failure_are_kept(compare):
    with pytest.raises(FitError):
        compare(["logistic", LogisticRegression(C=-1)])
    assert reused(compare(["logistic", LogisticRegression()])) == [10, 0]


class Trap:
    def __reduce__(self):
        return pytest.fail, ("a pickle was loaded",)


def with_a_bit_changed(content):
    at = content.index(b"\x93NUMPY") + 140
    return content[:at] + bytes([content[at] ^ 1]) + content[at + 1 :]


@pytest.mark.parametrize(
    "damage",
    [
        lambda file, other: file.write_bytes(b""),
        lambda file, other: file.write_bytes(file.read_bytes()[:-40]),
        lambda file, other: file.write_bytes(with_a_bit_changed(file.read_bytes())),
        lambda file, other: file.write_bytes(other),
        lambda file, other: file.write_bytes(pickle.dumps(Trap())),
        lambda file, other: np.savez(file, record=np.array([Trap()])),
    ],
)
def test_a_damaged_entry_is_fitted_again(compare, tmp_path, damage):
    compare([GaussianNB()], cache=tmp_path / "other")
    other = max((file.read_bytes() for file in (tmp_path / "other").iterdir()), key=len)
    whole = compare(["logistic"])
    for file in (tmp_path / "fits").iterdir():
        damage(file, other)
    mended = compare(["logistic"])
    assert (reused(mended), reused(compare(["logistic"]))) == ([0], [10])
    pd.testing.assert_frame_equal(mended.scores, whole.scores)


def test_a_cache_that_is_no_folder_is_refused(compare, tmp_path):
    (tmp_path / "fits").touch()
    with pytest.raises(InputError, match="Fits cannot be kept"):
        compare(["logistic"])


def test_a_warm_run_in_a_new_process_starts_no_worker_and_imports_no_torch(compare, patients, tmp_path):
    patients().to_csv(tmp_path / "table.csv", index=False)
    compare(["logistic", {"dense": {"alpha": 1}}], tmp_path / "table.csv")
    script = """
import multiprocessing, sys, statcmp
models = ["logistic", {"dense": {"alpha": 1}}]
result = statcmp.compare("table.csv", target="ill", models=models, test="5x2cv_f", cache="fits", n_jobs=2)
print(result.fit_times["reused"].tolist(), "torch" in sys.modules, multiprocessing.active_children())
"""
    assert (
        subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
        == "[10, 10] False []\n"
    )
