import json

import pytest

from statcmp.errors import InputError
from statcmp.run.batch_file import read_jobs

MODULE = """
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

text = make_column_transformer((OneHotEncoder(), make_column_selector(dtype_include="str")))
by_dtype = make_pipeline(text, LogisticRegression())
"""
TUNED = "{lgb: {model: lightgbm.LGBMClassifier, n_estimators: 3, tune: {num_leaves: [2, 4]}}}"


def test_the_command_takes_import_paths_and_a_search(patients, start, tmp_path):
    patients().to_csv(tmp_path / "table.csv", index=False)
    (tmp_path / "mine.py").write_text(MODULE)
    options = ["--target", "ill", "--test", "holdout", "--cache", "fits", "--out", "out"]
    process = start(
        "statcmp", "compare", "table.csv", "--models", "mine.by_dtype", TUNED, *options, cwd=tmp_path
    )
    _, errors = process.communicate()
    assert process.returncode == 0, errors
    results = json.loads((tmp_path / "out/results.json").read_text(encoding="utf-8"))
    assert "{'num_leaves': [2, 4]}" in results["models"]["lgb"]
    assert results["scores"][0]["model"] == "mine.by_dtype"
    assert results["scores"][0]["auc"] != 0.5
    assert list((tmp_path / "fits").glob("*.npz"))


@pytest.mark.parametrize(
    ("models", "message"),
    [("[absent.model]", "No module named 'absent'"), (TUNED.replace("leaves", "leafs"), "'num_leaves'")],
)
def test_a_batch_checks_import_paths_and_searches_before_any_job(tmp_path, models, message):
    (tmp_path / "table.csv").touch()
    (tmp_path / "jobs.yml").write_text(f"data: table.csv\ntarget: ill\nmodels: {models}\n")
    with pytest.raises(InputError, match=message):
        read_jobs(tmp_path / "jobs.yml")
