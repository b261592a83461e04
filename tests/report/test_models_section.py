import re
from functools import partial

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from scipy.stats import loguniform
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, RepeatedKFold, TunedThresholdClassifierCV
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import SVC

import statcmp
from statcmp import Model
from statcmp.models.spelling import constructor_text
from statcmp.report.comparison.models import methods_sentences, models_section
from statcmp.report.document.blocks import Citations, Table


def compare(table, models, **options):
    return statcmp.compare(table, target="ill", models=models, n_jobs=1, progress=False, **options)


def methods(result):
    return " ".join(methods_sentences(result, Citations()))


@pytest.fixture(scope="module")
def result(patients):
    table = patients()
    table.loc[::9, "weight"] = np.nan
    models = {
        "base": Model("logistic", predictors=["glucose"]),
        "xgb": Model(xgboost.XGBClassifier(n_estimators=2, max_depth=2), exclude="site"),
        "lgb": Model(lightgbm.LGBMClassifier(n_estimators=3, num_leaves=9), tune={"num_leaves": [2, 4]}),
        "searched": GridSearchCV(GaussianNB(), {"var_smoothing": [1e-9, 1]}, cv=2),
        "piped": make_pipeline(make_column_transformer(("passthrough", ["glucose"])), SVC()),
    }
    return compare(table, models, test="corrected_t", folds=2, repeats=2)


def test_the_methods_give_each_models_kind_inputs_and_library(result):
    text = methods(result)
    for sentence in (
        "It was given only glucose.",
        "“xgb” was gradient boosting in XGBoost. It was given all predictors but site.",
        "“lgb” was gradient boosting in LightGBM, tuned in each training set over 2 candidates "
        "by AUC in an inner 3-fold cross-validation.",
        f"xgboost {xgboost.__version__}, lightgbm {lightgbm.__version__}",
        "“base” and “searched” received the predictors with numbers scaled, categories as indicators and "
        "missing values filled",
        "“xgb” and “lgb” received the predictors with numbers as they are",
        "“piped” received the predictors unprocessed.",
        "“xgb” and “piped” were not tuned",
    ):
        assert sentence in text


def test_settings_are_in_a_table_and_no_code_is_in_the_methods(result):
    assert not re.search(r"\w\(|=|\['|Classifier", methods(result))
    table = next(block for block in result.report().blocks(Table) if block.name == "model_settings")
    assert table.frame.reset_index().to_numpy().tolist() == [
        ["xgb", "XGBClassifier", "max_depth", "2"],
        ["xgb", "XGBClassifier", "n_estimators", "2"],
        ["lgb", "LGBMClassifier", "n_estimators", "3"],
        ["lgb", "Searched", "num_leaves", "2, 4"],
        ["searched", "GridSearchCV", "cv", "2"],
        ["searched", "GridSearchCV", "param_grid", "var_smoothing: 1e−09, 1"],
        ["searched", "GaussianNB", "all", "default"],
        ["piped", "ColumnTransformer", "columns of passthrough", "glucose"],
        ["piped", "SVC", "all", "default"],
    ]


def test_the_methods_say_how_gaps_were_imputed(patients):
    table = patients()
    table.loc[::9, "weight"] = np.nan
    text = methods(compare(table, ["logistic"], test="holdout", impute="regression"))
    assert "Missing values were imputed from up to" in text
    assert "commonest level" not in text


def test_the_methods_say_when_a_ridge_stood_in_for_maximum_likelihood():
    wide = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 80))).add_prefix("gene")
    text = methods(compare(wide.assign(ill=[0, 1] * 30), ["logistic"], test="holdout"))
    assert "Where the coefficients were too many, “logistic” used a ridge penalty." in text
    assert "Where the classes were separated" not in text


def test_the_section_counts_what_was_chosen(result):
    tables = {block.name: block.frame for block in models_section(result).blocks if hasattr(block, "frame")}
    assert tables["models"]["Inputs"].tolist() == ["coded", "unfilled", "unfilled", "coded", "raw"]
    leaves = result.chosen.query("model == 'lgb'")["value"]
    assert len(leaves) == 4
    for value, share in leaves.value_counts(normalize=True).items():
        assert f"{value} ({share:.0%})" in tables["chosen"].loc[("lgb", "num_leaves"), "Chosen"]
    assert ("searched", "var_smoothing") in tables["chosen"].index


def test_the_untuned_are_those_with_settings_that_nothing_searched(patients):
    models = {
        "irls": statcmp.IRLSLogisticRegression(),
        "lasso": None,
        "mlp": {"hidden_layer_sizes": 2},
        "ridge": {"alpha": 1},
        "cut": TunedThresholdClassifierCV(LogisticRegression(), cv=2, thresholds=3),
        "one": statcmp.Model(LogisticRegression(), tune={"C": [2]}),
    }
    result = statcmp.compare(
        patients(), target="ill", models=models, test="holdout", n_jobs=1, progress=False
    )
    sentences = list(methods_sentences(result, Citations()))
    assert [text.partition(" were")[0] for text in sentences if "not tuned" in text] == [
        "The models “mlp”, “ridge”, “cut” and “one”"
    ]


def test_the_methods_claim_no_training_rows_for_a_frozen_model(patients):
    table = patients()[["glucose", "ill"]]
    frozen = FrozenEstimator(LogisticRegression().fit(table[["glucose"]], table["ill"]))
    text = methods(compare(table, {"old": frozen}, external=patients(seed=1)))
    assert "“old” had been fitted beforehand" in text
    assert "training rows alone" not in text


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (xgboost.XGBClassifier(), "XGBClassifier()"),
        (lightgbm.LGBMClassifier(max_bin=7), "LGBMClassifier(max_bin=7)"),
        (make_column_selector(dtype_include=np.number), "make_column_selector(dtype_include=number)"),
        (loguniform(0.1, 10), "loguniform(0.1, 10)"),
        (RepeatedKFold(n_splits=3), "RepeatedKFold(n_splits=3)"),
        (FunctionTransformer(partial(np.clip, a_min=0)), "FunctionTransformer(func=partial(clip, a_min=0))"),
        (GaussianNB(priors=np.array([0.25, 0.75])), "GaussianNB(priors=[0.25, 0.75])"),
        (GaussianNB(priors=np.zeros((300, 2))), "GaussianNB(priors=<300 by 2 values>)"),
    ],
)
def test_an_estimator_is_spelt_with_the_settings_that_differ_from_its_defaults(value, text):
    assert constructor_text(value) == text


def test_a_long_pipeline_is_not_cut_off():
    text = constructor_text(
        make_pipeline(*(FunctionTransformer(kw_args={"step": step}) for step in range(40)), SVC())
    )
    assert all(f"{{'step': {step}}}" in text for step in range(40))
