"""A cache fits only what is missing, and never gives the fit of something else."""

import importlib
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
from statcmp.evaluation.engine.cache import fingerprint, libraries
from statcmp.evaluation.engine.cache.fingerprint import Fingerprint
from statcmp.evaluation.engine.lineup import entrants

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
    monkeypatch.setattr(fingerprint, "library_version", libraries.library_version.__wrapped__)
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
    assert len({Fingerprint.of(cell["Own"]()).digest for cell in cells} - {None}) == 2


def test_a_function_is_known_by_what_it_closes_over_and_the_modules_that_it_uses():
    def digest(factor, source):
        helpers = ModuleType("helpers")
        exec(source, vars(helpers))
        return Fingerprint.of(FunctionTransformer(lambda X: helpers.helper(X) * factor)).digest

    assert digest(1, SOURCE) == digest(1, SOURCE) is not None
    assert len({digest(1, SOURCE), digest(2, SOURCE), digest(1, SOURCE.replace(*EDITS[0]))}) == 3


@pytest.mark.parametrize(
    "source",
    [
        "K = {}\ndef f(X): return X.query('age > @K')",
        "K, RULE = {}, 'age > @K'\ndef f(X): return X.eval(RULE)",
        "K = {}\ndef f(X): return dmatrix('~ bs(age, df=K)', X)",
        "def f(X): return X * f.scale\nf.scale = {}",
        "import pandas as pd\nIDS = pd.Series([None, 2**60 + {}], dtype='Int64')\nf = lambda X: X.isin(IDS)",
        "from typing import *\nclass Box(Generic[TypeVar('T')]): k = {}\nf = lambda X: X * Box.k",
    ],
)
def test_a_value_counts_however_a_function_reaches_it(source):
    first, again, other = (Fingerprint.of(in_a_notebook(source.format(k))["f"]).digest for k in (1, 1, 2))
    assert first == again != other


@pytest.mark.parametrize(
    "source", ["f = lambda name: globals()[name]", "f = lambda X: eval('X')", "f = np.frompyfunc(abs, 1, 1)"]
)
def test_code_that_hides_what_it_uses_is_not_cached(source):
    assert Fingerprint.of(in_a_notebook(f"import numpy as np\n{source}")["f"]).digest is None


def test_a_global_that_only_text_names_keeps_a_model_from_the_workers():
    function = in_a_notebook("K = 1\ndef f(X): return X.query('age > @K')")["f"]
    assert entrants.portable(function, Fingerprint.of(function)) is None


def test_a_package_that_is_installed_again_under_one_version_counts_as_another(tmp_path, monkeypatch):
    package = tmp_path / "site-packages" / "lab_models"
    package.mkdir(parents=True)
    monkeypatch.syspath_prepend(package.parent)
    monkeypatch.setattr(fingerprint, "library_version", libraries.library_version.__wrapped__)
    digests = set()
    for source in (SOURCE, SOURCE, SOURCE.replace(*EDITS[1])):
        (package / "__init__.py").write_text(f"__version__ = '0.1'\n{source}")
        digests.add(Fingerprint.of(importlib.import_module("lab_models").Own()).digest)
        del sys.modules["lab_models"]
    assert len(digests - {None}) == 2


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
    entrant = before.fitted.entrants["Own"]
    (tmp_path / "sent").write_bytes(pickle.dumps(entrants.portable(entrant.model, entrant.fingerprint)))
    worker = "import pickle; print(pickle.load(open('sent', 'rb')).estimator.fit.__globals__['helper'](3))"
    assert subprocess.check_output([sys.executable, "-c", worker], cwd=tmp_path, text=True) == "3\n"
    after = compare([importlib.reload(own_module).Own()])
    assert reused(after) == [0]
    assert after.scores["auc"].item() != before.scores["auc"].item()


def test_a_module_that_is_imported_inside_a_function_counts_too(own_module, monkeypatch):
    function = in_a_notebook("def late(X):\n    from edited import helper\n    return helper(X)")["late"]
    before = Fingerprint.of(function)
    monkeypatch.setattr(own_module, "POWER", 2)
    assert before.needs_this_process
    assert Fingerprint.of(function).digest not in (before.digest, None)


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
