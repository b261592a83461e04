"""What a final model says of its own rule, and of predictors that it did not keep."""

from functools import partial

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.svm import SVC

import statcmp

OPTIONS = {"target": "ill", "n_jobs": 1, "progress": False}
compare = partial(statcmp.compare, test="holdout", **OPTIONS)
develop = partial(statcmp.develop, folds=3, repeats=1, resamples=20, **OPTIONS)


def test_the_final_model_states_the_threshold_that_it_uses(patients):
    table, models = patients(), {"own": TunedThresholdClassifierCV(LogisticRegression(), cv=2)}
    own, given = (compare(table, models=models, threshold=at).refit("own") for at in (0.5, 0.3))
    assert own.threshold == own.estimator_.best_threshold_ == own.chosen_["threshold"]
    assert (given.threshold, given.chosen_) == (0.3, {})
    for model in (own, given, own.with_threshold(0.5)):
        assert ((model.predict(table) == "yes") == (model.risk(table) >= model.threshold)).all()


def test_a_model_without_risks_has_no_threshold(patients):
    model = compare(patients(), models={"own": SVC()}, threshold=0.3).refit("own")
    assert np.isnan(model.threshold)
    with pytest.raises(statcmp.InputError, match="takes no threshold"):
        model.with_threshold(0.2)


@pytest.mark.parametrize(("response", "expected"), [("predict_proba", 0.2), ("decision_function", np.nan)])
def test_develop_saves_the_models_own_threshold(patients, tmp_path, response, expected):
    model = FixedThresholdClassifier(LogisticRegression(), threshold=0.2, response_method=response)
    study = develop(patients(), model=model)
    assert study.model.threshold == pytest.approx(expected, nan_ok=True)
    study.save(tmp_path)


def test_the_answer_says_that_the_final_model_kept_no_predictor(patients, tmp_path):
    study = develop(patients(), model=statcmp.Model("lasso", alpha=1000))
    assert "The final model kept no predictor" in str(study.report()["answer"])
    study.save(tmp_path)
