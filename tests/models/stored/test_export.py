"""A loaded model gives the probabilities that the estimator itself gives in an external test."""

import joblib
import numpy as np
import pytest
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

import statcmp
from statcmp import InputError, IRLSLogisticRegression, Model, PenalisedLogisticRegression, SPSSMLPClassifier
from statcmp.report.final_model import model_blocks, model_files

NET = {"hidden_layer_sizes": (5, 4), "max_iter": 8, "dtype": "float64", "random_state": 0}
MODELS = {
    "ridge": "ridge",
    "lasso": PenalisedLogisticRegression("lasso", alpha=6),
    "splines": PenalisedLogisticRegression("splines", alpha=1, bend_alpha=1, n_knots=5),
    "searched": Model("ridge", tune={"alpha": [0.1, 100]}, predictors=["job", "age"]),
    "interactions": IRLSLogisticRegression(interactions=["age*sex", "sex*job"], reference="last"),
    "spline terms": IRLSLogisticRegression(splines=["bmi", "age"], n_knots=3, interactions=["age*sex"]),
    "stepwise": IRLSLogisticRegression(selection="forward"),
    "mlp": SPSSMLPClassifier((4, 3), dtype="float64", random_state=0),
    "sigmoid mlp": SPSSMLPClassifier(
        3,
        activation="sigmoid",
        output_activation="sigmoid",
        rescale="normalized",
        dtype="float64",
        random_state=1,
    ),
    "dense": statcmp.DenseClassifier(activation="logistic", **NET),
    "vw": statcmp.VariableWeightClassifier(**NET),
    "hidden vw": statcmp.VariableWeightClassifier(placement="hidden", p=0, g="relu", **NET),
    "vb": statcmp.VariableBiasClassifier(**NET),
    "hidden vb": statcmp.VariableBiasClassifier(placement="hidden", p=0, g="tanh", **NET),
}


def new_rows(cohort, n_classes=2):
    new = cohort(60, seed=1, n_classes=n_classes).assign(patient_id=[f"Q{row}" for row in range(60)])
    new.loc[0:3, "job"], new.loc[4, "age"], new.loc[5, "bmi"] = "pilot", 140, 12
    new.loc[6, ["age", "bmi", "sex", "job"]] = np.nan
    return new


def assert_as_in_validation(result, new, folder):
    final = result.refit("own")
    new.to_csv(folder / "new.csv", index=False)
    loaded = statcmp.load_model(final.save(folder))
    validated, classes = result.predictions.models["own"], list(result.dataset.classes)
    found = loaded.predict_proba(folder / "new.csv")
    np.testing.assert_allclose(found, validated.values[:, [*map(classes.index, loaded.classes_)]], atol=1e-7)
    assert loaded.predict(new).tolist() == [classes[label] for label in validated.labels]
    np.testing.assert_array_equal(loaded.predict_proba(new), final.predict_proba(new))
    assert loaded.to_json() == final.to_json()


@pytest.mark.parametrize(("n_classes", "impute"), [(2, "mean"), (3, "mean"), (2, "regression")])
@pytest.mark.parametrize("name", MODELS)
def test_a_loaded_model_predicts_as_in_validation(cohort, compared, tmp_path, name, n_classes, impute):
    new = new_rows(cohort, n_classes)
    result = compared(cohort(n_classes=n_classes), MODELS[name], external=new, impute=impute, threshold=0.5)
    assert_as_in_validation(result, new, tmp_path)


@pytest.mark.parametrize("name", ["splines", "spline terms"])
def test_a_model_pooled_over_imputations_is_stored(cohort, tmp_path, name):
    new = new_rows(cohort)
    options = {"target": "ill", "impute": "multiple", "n_imputations": 3, "resamples": 20, "n_jobs": 1}
    study = statcmp.develop(cohort(), model=MODELS[name], external=new, progress=False, **options)
    risks = statcmp.load_model(study.model.save(tmp_path)).risk(new)
    [validated] = study.held_out.predictions.models.values()
    np.testing.assert_allclose(risks, validated.values[:, 1], atol=1e-7)


def test_a_tuned_net_is_stored_with_its_choice(cohort, compared):
    final = compared(cohort(), {"model": "vb", "max_iter": 3}).refit("own")
    table = cohort().dropna().iloc[1:]
    expected = final.estimator_.predict_proba(table[list(final.estimator_.feature_names_in_)])
    np.testing.assert_allclose(final.predict_proba(table), expected, atol=1e-9)
    assert '"alpha":' in final.to_json()


@pytest.mark.parametrize("model", [{"model": "dense", "alpha": 1, "max_iter": 2}, MODELS["hidden vw"], "mlp"])
def test_a_net_without_inputs_is_stored(cohort, reloaded, model):
    model = Model(**model, predictors=[]) if isinstance(model, dict) else Model(model, predictors=[])
    risks = reloaded(cohort(), model).risk(cohort(5))
    assert len(risks) == 5 and np.ptp(risks) == 0


def test_the_threshold_is_kept(cohort, compared, reloaded):
    table = cohort()
    for model in (reloaded(table, threshold=0.2), reloaded(table, SPSSMLPClassifier(2, threshold=0.2))):
        assert model.threshold == 0.2
        np.testing.assert_array_equal(model.predict(table) == "yes", model.risk(table) >= 0.2)
    assert (model.with_threshold(0).predict(table) == "yes").all() and model.threshold == 0.2


def test_the_event_need_not_sort_last(cohort, reloaded):
    table = cohort().assign(ill=lambda table: table["ill"].map({"yes": 1, "no": 2}))
    model = reloaded(table, "splines", positive=1)
    assert (model.classes_.tolist(), model.event_) == ([1, 2], 1)
    np.testing.assert_array_equal(model.risk(table), model.predict_proba(table)[:, 0])
    assert model.risk(table)[table["ill"] == 1].mean() > model.risk(table).mean()


def test_a_predictor_that_selection_dropped_is_not_asked_for(cohort, reloaded):
    model = reloaded(cohort(), MODELS["stepwise"])
    np.testing.assert_array_equal(model.risk(cohort().drop(columns="noise")), model.risk(cohort()))


class Halved(PenalisedLogisticRegression):
    def predict_proba(self, X):
        return 0.25 + super().predict_proba(X) / 2


PIPELINE = make_pipeline(make_column_transformer((SimpleImputer(), ["age", "bmi"])), LogisticRegression())


@pytest.mark.parametrize("model", ["tree", Halved(), PIPELINE], ids=["tree", "subclass", "pipeline"])
def test_another_estimator_is_kept_as_the_report_says(cohort, compared, tmp_path, model):
    new = new_rows(cohort)
    result = compared(cohort(), model, external=new, seed=3)
    final = result.refit("own")
    assert model_files(final) == {} and 'joblib.dump(study.model, "model.joblib")' in str(
        *model_blocks(final)
    )
    with pytest.raises(InputError, match=r"no model\.json.*joblib\.dump"):
        final.to_json()
    joblib.dump(final, tmp_path / "model.joblib")
    new.to_csv(tmp_path / "new.csv", index=False)
    scored = joblib.load(tmp_path / "model.joblib").score_cases(tmp_path / "new.csv").table
    np.testing.assert_allclose(scored["risk"], result.predictions.models["own"].values[:, 1])
    assert scored["patient_id"].tolist() == new["patient_id"].tolist()
    assert b"Mayor" not in (tmp_path / "model.joblib").read_bytes()


def test_an_estimator_without_probabilities_gives_labels(cohort, compared):
    final = compared(cohort(), SVC()).refit("own")
    scored = final.score_cases(cohort()).table
    assert "risk" not in scored and scored["predicted"].tolist() == final.predict(cohort()).tolist()
    with pytest.raises(InputError, match="gives no probabilities"):
        final.risk(cohort())


def test_a_model_shows_a_short_table_without_rows(cohort, compared):
    table = cohort().rename(columns={"age": "<b>age</b>"})
    for name, expected in (("ridge", "[job = rare levels]"), ("tree", "joblib.dump")):
        final = compared(table, name).refit("own")
        assert repr(final).startswith("Model 'own' of ill = yes, fitted to 240 rows") and expected in repr(
            final
        )
        assert len(repr(final).splitlines()) < 20 and "&lt;b&gt;age" in final._repr_html_()
