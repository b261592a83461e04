"""What a user's estimator is told: its labels, groups, seeds and columns. test_zoo.py has the predictions."""

import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import imblearn.pipeline
import numpy as np
import pandas as pd
import pytest
import sklearn
import torch
from imblearn.under_sampling import TomekLinks
from lightgbm import LGBMClassifier
from matplotlib.figure import Figure
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_wine
from sklearn.ensemble import (
    BaggingClassifier,
    HistGradientBoostingClassifier,
    StackingClassifier,
    VotingClassifier,
)
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.feature_selection import RFECV, SelectFromModel
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV, SGDClassifier
from sklearn.model_selection import (
    FixedThresholdClassifier,
    GridSearchCV,
    GroupKFold,
    KFold,
    TunedThresholdClassifierCV,
)
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.neighbors import RadiusNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from skorch import NeuralNetClassifier
from xgboost import XGBClassifier

import statcmp
from statcmp import FitError, InputError, Model
from statcmp.findings import Severity
from statcmp.models.folds import Fold
from statcmp.models.foreign.model import repeatably

NUMBERS = ["glucose", "weight"]


def compare(table, models, **options):
    usual = {"target": "ill", "test": "holdout", "n_jobs": 1, "progress": False}
    return statcmp.compare(table, models=models, **usual | options)


def risks(result, name):
    return result.predictions.models[name].values[:, 1]


def findings(result):
    return {finding.code: finding for finding in result.findings}


@pytest.mark.parametrize(
    ("labels", "positive", "key", "weighted"),
    [
        ({"no": 1, "yes": 2}, 2, 1, "no"),
        ({"no": 1, "yes": 2}, 1, 1, "no"),
        ({"no": 0, "yes": 1}, 0, 1, "yes"),
        ({"no": False, "yes": True}, None, True, "yes"),
        ({"no": "no", "yes": "yes"}, None, "no", "no"),
        ({"no": "no", "yes": "yes"}, "no", True, "yes"),  # as YAML reads `yes`
        ({"no": "no", "yes": "yes"}, None, 1, "yes"),  # no label is 1, so it is the event
    ],
)
def test_class_weights_are_keyed_by_the_users_labels(patients, labels, positive, key, weighted):
    table = patients()
    models = {"own": Model(LogisticRegression(class_weight={key: 10}), predictors=NUMBERS, inputs="raw")}
    result = compare(table.assign(ill=table["ill"].map(labels)), models, positive=positive)
    [fold] = result.plan.folds
    train, test = table.iloc[fold.train], table.iloc[fold.test]
    expected = LogisticRegression(class_weight={weighted: 10}).fit(train[NUMBERS], train["ill"])
    event = table["ill"][result.dataset.y.argmax()]
    column = list(expected.classes_).index(event)
    np.testing.assert_allclose(
        risks(result, "own"), expected.predict_proba(test[NUMBERS])[:, column], atol=5e-3
    )


@pytest.mark.parametrize(
    ("labels", "weights"),
    [
        ((0, 1), {0: 1, 1: 5}),
        ((1, 2), {1: 1, 2: 5}),
        (("no", "yes"), {0: 1, 1: 5}),
        (("no", "yes"), {False: 1, True: 5}),
        ((False, True), {False: 1, True: 5}),
    ],
)
def test_class_weights_mean_the_same_when_papermill_has_made_their_keys_text(patients, labels, weights):
    table = patients().assign(ill=lambda t: t["ill"].map(dict(zip(("no", "yes"), labels, strict=True))))
    as_text = {str(key): weight for key, weight in weights.items()}
    path = "sklearn.linear_model.LogisticRegression"
    models = {
        "fixed": {"model": path, "class_weight": as_text},
        "searched": {"model": path, "tune": {"class_weight": [as_text]}},
    }
    expected = risks(compare(patients(), {"own": LogisticRegression(class_weight={0: 1, 1: 5})}), "own")
    result = compare(table, models, positive=labels[1])
    for name in models:
        np.testing.assert_allclose(risks(result, name), expected, atol=1e-6)


@pytest.mark.parametrize("kind", ["tree", "random_forest", "boosting"])
def test_a_named_model_takes_class_weights_by_label_too(patients, kind):
    table = patients().assign(ill=lambda t: t["ill"].map({"no": 1, "yes": 2}))
    models = {
        str(key): {"model": kind, "max_depth": 2, "class_weight": {key: 50, 3 - key: 1}} for key in (1, 2)
    }
    sensitivity = compare(table, models, positive=2).scores["sensitivity"]
    assert sensitivity["1"] + 0.2 < sensitivity["2"]


def test_class_weights_keep_their_meaning_in_an_ensemble_that_numbers_the_classes(patients):
    weighted = LogisticRegression(class_weight={"no": 10})
    result = compare(
        patients(), {"alone": weighted, "vote": VotingClassifier([("one", weighted)], voting="soft")}
    )
    np.testing.assert_allclose(risks(result, "vote"), risks(result, "alone"))


@pytest.mark.parametrize(
    "estimator",
    [
        imblearn.pipeline.make_pipeline(TomekLinks(sampling_strategy=[1]), GaussianNB()),
        RadiusNeighborsClassifier(0.5, outlier_label=1),
        GridSearchCV(LogisticRegression(), {"class_weight": np.array([{1: 9}, {1: 8}])}, cv=2),
    ],
)
def test_other_settings_that_name_a_class_mean_the_users_label(patients, estimator):
    table = patients()
    X, y = table[NUMBERS], table["ill"].map({"no": 1, "yes": 2})
    result = compare(X.assign(ill=y), {"own": Model(estimator, inputs="raw")}, positive=2)
    fold = result.plan.folds[0]
    expected = sklearn.clone(estimator).fit(X.iloc[fold.train], y[fold.train]).predict(X.iloc[fold.test])
    assert (result.predictions.models["own"].labels + 1).tolist() == expected.tolist()


@pytest.mark.parametrize(
    "booster",
    [
        LGBMClassifier(n_estimators=5, verbose=-1),
        XGBClassifier(n_estimators=5, enable_categorical=True),
        HistGradientBoostingClassifier(max_iter=5, monotonic_cst={"glucose": 1}),
    ],
)
def test_raw_text_reaches_a_booster_as_categories(patients, booster):
    table = patients()
    result = compare(table, {"own": Model(booster, inputs="raw")})
    X, y = table.drop(columns="ill").astype({"smoker": "category", "site": "category"}), table["ill"] == "yes"
    fold = result.plan.folds[0]
    expected = sklearn.clone(booster).fit(X.iloc[fold.train], y[fold.train]).predict_proba(X.iloc[fold.test])
    np.testing.assert_allclose(risks(result, "own"), expected[:, 1], rtol=1e-6)
    final = result.refit("own")
    unseen, blank = (final.predict_proba(table.assign(smoker=to), allow="smoker") for to in ("former", None))
    np.testing.assert_array_equal(unseen, blank)


def test_class_weights_that_fit_no_label_are_refused(patients):
    with pytest.raises(InputError, match="name the classes 'sick', but the outcome's labels are 'no', 'yes'"):
        compare(patients(), [LogisticRegression(class_weight={"sick": 2})])
    table = patients().assign(ill=lambda t: t["site"])
    with pytest.raises(InputError, match="Name one label of each class"):
        compare(
            table, [SVC(class_weight={"north": 2, "south": 3})], positive=["north", "south"], exclude="site"
        )


class Spy(ClassifierMixin, BaseEstimator):
    """Its one column is the patient, and it fails on meeting a patient again after training."""

    def fit(self, X, y):
        self.seen_, self.classes_ = set(np.asarray(X)[:, 0]), np.unique(y)
        return self

    def predict_proba(self, X):
        patients = np.asarray(X)[:, 0]
        assert not self.seen_ & set(patients), "a patient was on both sides of a split"
        risk = (patients % 7 + 1) / 9
        return np.column_stack([1 - risk, risk])

    def predict(self, X):
        return self.classes_[self.predict_proba(X).argmax(axis=1)]


class TakesGroups(Spy):
    def fit(self, X, y, groups):
        assert (pd.factorize(groups)[0] == pd.factorize(np.asarray(X)[:, 0])[0]).all()
        return super().fit(X, y)


def searching(estimator, cv):
    return GridSearchCV(estimator, {}, cv=cv, error_score="raise")


def selecting(estimator):
    return SelectFromModel(estimator, importance_getter=lambda fitted: np.ones(1))


@pytest.mark.parametrize(
    "build",
    [
        lambda cv: CalibratedClassifierCV(Spy(), cv=cv),
        lambda cv: StackingClassifier([("spy", Spy())], cv=cv),
        lambda cv: make_pipeline(FunctionTransformer(), searching(Spy(), cv)),
        lambda cv: searching(CalibratedClassifierCV(Spy(), cv=cv), cv),
        lambda cv: StackingClassifier([("search", searching(Spy(), cv))], cv=cv),
        lambda cv: StackingClassifier([("spy", Spy())], searching(GaussianNB(), cv), cv=cv),
        lambda cv: VotingClassifier([("calibrated", CalibratedClassifierCV(Spy(), cv=cv))], voting="soft"),
        lambda cv: searching(make_pipeline(FunctionTransformer(), TakesGroups()), cv),
        lambda cv: make_pipeline(selecting(searching(Spy(), cv)), GaussianNB()),
        lambda cv: make_pipeline(
            make_column_transformer((selecting(searching(Spy(), cv)), [0])), GaussianNB()
        ),
    ],
)
def test_an_inner_group_splitter_keeps_patients_whole_at_any_depth(patients, build):
    table = patients().assign(patient=np.arange(160) % 40, dose=np.arange(160) % 40 + 0.5)

    def run(splitter):
        return compare(table, [Model(build(splitter), predictors="dose", inputs="raw")], groups="patient")

    assert run(GroupKFold(3)).scores["auc"].notna().all()
    with pytest.raises(FitError, match="both sides"):
        run(KFold(3))


NET = statcmp.DenseClassifier(2, max_iter=2, early_stopping=True)


@pytest.mark.parametrize(
    "ensemble",
    [
        GridSearchCV(NET, {"alpha": [1]}, cv=2),
        CalibratedClassifierCV(NET, cv=2),
        BaggingClassifier(NET, 2),
        VotingClassifier([("net", NET), ("bayes", GaussianNB())]),
        GridSearchCV(StackingClassifier([("net", NET)], SVC(), cv=2), {"final_estimator__C": [1]}, cv=2),
    ],
)
def test_statcmps_estimator_gets_the_groups_inside_an_ensemble(patients, ensemble, monkeypatch):
    given, learn = [], statcmp.DenseClassifier._validate_training_data

    def recording(net, X, y, groups, sample_weight):
        given.append(groups is not None and len(groups) == len(y))
        return learn(net, X, y, groups, sample_weight)

    monkeypatch.setattr(statcmp.DenseClassifier, "_validate_training_data", recording)
    compare(patients().assign(patient=np.arange(160) // 2), [ensemble], groups="patient")
    assert given
    assert all(given)


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_a_selector_gets_the_groups_in_a_column_transformer_in_a_search(patients):
    pytest.importorskip("sklearn", minversion="1.9.1")  # earlier ones lose the groups, and the fit fails
    table = patients().assign(patient=np.arange(160) % 40, dose=np.arange(160) % 40 + 0.5)
    selector = RFECV(Spy(), cv=GroupKFold(2), importance_getter=lambda fitted: np.array([2, 1]))
    pipeline = make_pipeline(make_column_transformer((selector, ["dose", "weight"])), GaussianNB())
    assert compare(table, [searching(pipeline, 2)], groups="patient").scores["auc"].notna().all()


def test_logistic_regression_cv_gets_the_groups(patients):
    table = patients().assign(patient=np.arange(160) % 40)
    own = LogisticRegressionCV(alphas=[1000, 1], cv=GroupKFold(3), scoring="neg_log_loss")
    result = compare(table, [Model(own, predictors=NUMBERS, inputs="raw")], groups="patient")
    train = table.iloc[result.plan.folds[0].train]
    own.set_params(cv=list(GroupKFold(3).split(train, groups=train["patient"]))).fit(
        train[NUMBERS], train["ill"]
    )
    assert result.chosen["value"].tolist() == [np.ravel(own.alpha_)[0]]


class Net(torch.nn.Sequential):
    def __init__(self):
        super().__init__(torch.nn.Linear(6, 2), torch.nn.Softmax(dim=1))


class DrawsFromEverywhere(GaussianNB):
    def predict_proba(self, X):
        risk = (np.random.rand(len(X)) + random.random()) / 2  # noqa: NPY002
        return np.column_stack([1 - risk, risk])


def test_one_seed_gives_one_result_and_leaves_the_users_generators_alone(patients, capsys):
    models = {
        "shuffled": CalibratedClassifierCV(SVC(), cv=KFold(3, shuffle=True)),
        "skorch": NeuralNetClassifier(Net, max_epochs=2),
        "global": DrawsFromEverywhere(),
    }
    first = compare(patients(), models).predictions_table()
    np.random.rand(), random.random(), torch.rand(1)  # noqa: NPY002
    states = np.random.get_state()[2], random.getstate(), torch.get_rng_state().tolist()  # noqa: NPY002
    pd.testing.assert_frame_equal(first, compare(patients(), models).predictions_table(), check_exact=True)
    assert states == (np.random.get_state()[2], random.getstate(), torch.get_rng_state().tolist())  # noqa: NPY002
    assert not capsys.readouterr().out


def test_a_worker_shares_scikit_learns_configuration(patients):
    by_name = make_column_transformer(("passthrough", ["glucose"]))
    model = Model(make_pipeline(StandardScaler(), by_name, GaussianNB()), predictors=NUMBERS)
    with sklearn.config_context(transform_output="pandas"):
        spec = compare(patients(), {"own": model}).fitted.specs["own"]
    fits, folds = [], [Fold(np.arange(100), np.arange(100, 160), 0)]
    thread = threading.Thread(target=lambda: fits.extend(spec.fitter.predict_folds(spec.problem, folds)))
    thread.start()
    thread.join()
    assert len(fits) == 1
    with pytest.raises(FitError):
        compare(patients(), {"own": model})


def test_a_frozen_model_is_tested_on_new_rows_only(patients):
    table, new = patients(), patients(seed=1)
    fitted = LogisticRegression().fit(table[NUMBERS], table["ill"])
    scaled = make_pipeline(FrozenEstimator(StandardScaler().fit(table[NUMBERS])), SVC())
    for frozen in (FrozenEstimator(fitted), CalibratedClassifierCV(FrozenEstimator(fitted)), scaled):
        with pytest.raises(InputError, match="frozen"):
            compare(table, [frozen], test="corrected_t", predictors=NUMBERS)
    result = compare(table, {"old": FrozenEstimator(fitted)}, test=None, external=new, predictors=NUMBERS)
    np.testing.assert_allclose(risks(result, "old"), fitted.predict_proba(new[NUMBERS])[:, 1])
    assert fitted.random_state is None


def test_a_missing_level_that_tells_the_outcome_reaches_a_model_that_takes_missing_values(patients):
    table = patients(300)
    table["site"] = table["site"].mask((table["ill"] == "yes") & (table.index % 5 > 0))
    models = {
        "bare": LGBMClassifier(n_estimators=10),
        "level": Model(LGBMClassifier(n_estimators=10), inputs="coded"),
    }
    result = compare(table, models, predictors=["site", "weight"])
    assert result.scores.loc["bare", "auc"] > result.scores.loc["level", "auc"] + 0.05
    assert "left missing" in findings(result)["inputs_differ"].message


def test_settings_that_count_columns_are_refused_with_coded_inputs(patients):
    with pytest.raises(InputError, match="'categorical_features' points at columns"):
        compare(patients(), [Model(HistGradientBoostingClassifier(categorical_features=[2]), inputs="coded")])


def test_unequal_inputs_stand_beside_the_answer_until_they_are_levelled_or_declared(patients):
    def finding(pipeline):
        result = compare(patients(), {"bare": SVC(), "piped": pipeline}, predictors=NUMBERS)
        return findings(result).get("inputs_differ"), result.scores["auc"].nunique()

    undeclared, n_scores = finding(make_pipeline(SVC()))
    assert (undeclared.severity, n_scores) == (Severity.CRITICAL, 2)
    assert 'inputs="coded"' in undeclared.remedy
    assert finding(Model(make_pipeline(SVC()), inputs="raw"))[0].severity == Severity.WARNING
    assert finding(Model(make_pipeline(SVC()), inputs="coded")) == (None, 1)


def test_raw_inputs_escape_the_limit_on_levels():
    rng = np.random.default_rng(0)
    codes = rng.integers(1_200, size=7_000)
    is_ill = rng.random(len(codes)) < np.where(codes % 2, 0.9, 0.1)
    table = pd.DataFrame(
        {"diagnosis": [f"D{code}" for code in codes], "age": rng.normal(size=len(codes)), "ill": is_ill}
    )
    levels = make_column_transformer((OneHotEncoder(handle_unknown="ignore"), ["diagnosis"]))
    result = compare(
        table, {"own": make_pipeline(levels, LogisticRegression()), "logistic": None}, groups="none"
    )
    assert result.scores.loc["own", "auc"] > 0.85
    assert "'diagnosis'" in findings(result)["predictors_differ"].message


def test_text_alone_can_be_compared_and_tested_on_a_second_file(patients, tmp_path):
    def notes(seed):
        table, rng = patients(seed=seed), np.random.default_rng(seed)
        words = [" ".join(rng.choice(list("abcdefghij"), 5) + "ache") for _ in range(len(table))]
        return table[["ill"]].assign(note="The patient has " + table["ill"] + " fever and " + words)

    notes(1).to_csv(tmp_path / "new.csv", index=False)
    own = make_pipeline(make_column_transformer((CountVectorizer(), "note")), LogisticRegression())
    assert compare(notes(0), [own], test=None, external=tmp_path / "new.csv").scores["auc"].item() == 1
    with pytest.raises(InputError, match="'logistic': No predictors are left"):
        compare(notes(0), [own, "logistic"])


def test_declared_missing_codes_are_missing_in_raw_inputs_too(patients):
    table, new = (patients(seed=seed) for seed in (0, 1))
    for own in (table, new):
        own.loc[::7, ["glucose", "site"]] = np.nan
    steps = make_column_transformer(("passthrough", ["glucose"]), (OneHotEncoder(), ["site"]))
    models, codes = (
        {"own": make_pipeline(steps, DecisionTreeClassifier())},
        {"glucose": 999, "site": "elsewhere"},
    )
    blank = compare(table, models, test=None, external=new)
    coded = compare(
        table.fillna(codes), models, test=None, external=new.fillna(codes), missing=list(codes.values())
    )
    np.testing.assert_array_equal(risks(coded, "own"), risks(blank, "own"))
    np.testing.assert_array_equal(
        coded.refit("own").predict_proba(new.fillna(codes))[:, 1], risks(blank, "own")
    )


def test_an_array_reaches_a_pipeline_as_an_array(patients):
    X, y = patients()[NUMBERS].to_numpy(), patients()["ill"].to_numpy()
    pipeline = make_pipeline(FunctionTransformer(lambda X: X[:, :1]), GaussianNB())
    refitted = compare(X, {"own": pipeline}, target=y).refit("own")
    np.testing.assert_allclose(refitted.predict_proba(X), pipeline.fit(X, y).predict_proba(X))


def test_a_model_of_counts_gets_them_unscaled(patients):
    table = patients()[[*NUMBERS, "ill"]].round()
    expected = MultinomialNB().fit(table[NUMBERS], table["ill"]).predict_proba(table[NUMBERS])
    np.testing.assert_allclose(
        compare(table, {"own": MultinomialNB()}).refit("own").predict_proba(table), expected
    )


class Unclonable(GaussianNB):
    def __init__(self, sizes=(1,)):
        self.sizes = list(sizes)


def test_an_estimator_that_cannot_be_cloned_is_named(patients):
    with pytest.raises(FitError, match=r"'Unclonable' failed in its set-up. RuntimeError: Cannot clone"):
        compare(patients(), [Unclonable()])


def test_a_pipeline_gets_the_tables_index(patients):
    table = patients().set_axis(np.arange(160)[::-1] + 1_000)
    by_index = FunctionTransformer(lambda X: table.loc[X.index, ["glucose"]])
    assert compare(table, [make_pipeline(by_index, GaussianNB())]).scores["auc"].item() > 0.75


def test_a_pipeline_that_cannot_take_dates_is_told_to_exclude_them(patients):
    table = patients()[[*NUMBERS, "ill"]].assign(seen=pd.date_range("2020", periods=160)[::-1].astype(str))
    with pytest.raises(FitError, match="include 'seen'; if it cannot take those, `exclude` them"):
        compare(table, [make_pipeline(StandardScaler(), SVC())])


def test_a_pipeline_sees_no_identifier_group_or_excluded_column(patients):
    table = patients().assign(patient=np.arange(160) // 2, record_id=np.arange(160) + 5_000)
    own = make_pipeline(make_column_transformer(("passthrough", NUMBERS)), GaussianNB())
    result = compare(table, {"own": own}, groups="patient", exclude="site")
    assert list(result.refit("own").estimator_.feature_names_in_) == ["glucose", "weight", "smoker"]


def test_decisions_between_pairs_of_classes_are_not_taken_for_those_of_classes():
    table = load_wine(as_frame=True).frame
    scores = compare(
        table, {shape: SVC(decision_function_shape=shape) for shape in ("ovr", "ovo")}, target="target"
    ).scores
    assert scores["auc"].notna().tolist() == [True, False]
    assert scores["accuracy"].nunique() == 1


class GivesLogs(GaussianNB):
    def predict_proba(self, X):
        return self.predict_log_proba(X)


def test_risks_that_are_no_probabilities_name_their_model(patients):
    with pytest.raises(FitError, match=r"'GivesLogs' failed .* must sum to 1"):
        compare(patients(), [GivesLogs()])


def test_a_net_that_learns_its_width_from_the_first_rows_is_fitted(patients):
    module = torch.nn.Sequential(torch.nn.LazyLinear(2), torch.nn.Softmax(dim=1))
    result = compare(patients(), {"lazy": NeuralNetClassifier(module, max_epochs=20, lr=0.5)})
    assert result.scores.loc["lazy", "auc"] > 0.75


def test_threads_do_not_draw_each_others_random_numbers():
    def draw(seed):
        with repeatably(seed):
            return [time.sleep(0.001) or np.random.rand() for _ in range(20)]  # noqa: NPY002

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(draw, [1, 2])) == [draw(1), draw(2)]


def kept_nothing(result):
    return [finding for finding in result.findings if finding.code == "kept_nothing"]


@pytest.mark.parametrize(
    "model",
    [
        Model("lasso", alpha=1000),
        Model("logistic", selection="forward", p_enter=1e-30),
        make_pipeline(statcmp.IRLSLogisticRegression(selection="forward", p_enter=1e-30)),
        GridSearchCV(SGDClassifier(loss="log_loss", penalty="l1"), {"alpha": [100]}, cv=2),
    ],
)
def test_the_answer_says_that_a_model_kept_no_predictor(patients, model):
    models = {"empty": model, "lasso": None, "null": Model("logistic", predictors=[])}
    result = compare(patients(), models)
    [finding] = kept_nothing(result)
    assert np.ptp(risks(result, "empty")) == 0 and finding.severity == Severity.CRITICAL
    assert "'empty' kept no predictor" in str(result.report()["answer"])


def test_develop_counts_the_training_sets_in_which_a_lasso_kept_nothing(patients):
    table = patients()[["weight", "site", "ill"]]
    study = statcmp.develop(table, target="ill", model="lasso", folds=5, repeats=1, resamples=20, n_jobs=1)
    stored = study.held_out.predictions
    n_flat = sum(np.ptp(risks(study.held_out, "lasso")[stored.folds == fold]) == 0 for fold in range(5))
    assert f"kept no predictor in {n_flat} of 5 training sets" in str(study.report()["answer"])


def tuned(estimator, **settings):
    return TunedThresholdClassifierCV(estimator, cv=2, thresholds=20, **settings)


@pytest.mark.parametrize(
    "model", [tuned(LogisticRegression()), FixedThresholdClassifier(LogisticRegression(), threshold=0.2)]
)
def test_a_given_threshold_replaces_a_models_own_in_the_report_too(patients, model):
    own, given = (compare(patients(), {"own": model}, threshold=threshold) for threshold in (0.5, 0.5001))
    assert "threshold" in own.fitted.accounts["own"].prose and "own rule" in str(own.report()["methods"])
    assert (given.predictions.models["own"].labels == (risks(given, "own") >= 0.5001)).all()
    assert given.chosen.empty and "threshold" not in str(given.report()["models"]).lower()
    methods = str(given.report()["methods"])
    assert "was scikit-learn's logistic regression." in methods and "at a threshold of 0.5001" in methods


def test_a_model_without_risks_keeps_its_own_threshold(patients):
    result = compare(patients(), {"own": tuned(SVC())}, threshold=0.3)
    assert result.chosen["setting"].tolist() == ["threshold"]
    assert "threshold chosen" in str(result.report()["methods"])


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        (LogisticRegression(), 0.5),
        (FixedThresholdClassifier(LogisticRegression(), threshold=0.2), 0.2),
        (make_pipeline(FixedThresholdClassifier(LogisticRegression(), threshold=0.2, pos_label=0)), 0.8),
        (GridSearchCV(FixedThresholdClassifier(LogisticRegression()), {"threshold": [0.3]}, cv=2), 0.3),
        (
            FixedThresholdClassifier(LogisticRegression(), threshold=1, response_method="decision_function"),
            np.nan,
        ),
        (SVC(), np.nan),
    ],
)
def test_a_fitted_estimator_tells_the_risk_from_which_it_predicts_the_event(patients, model, expected):
    spec = compare(patients(), {"own": Model(model, predictors=NUMBERS)}).fitted.specs["own"]
    rows = np.arange(160)
    trained = spec.fitter.train(spec.problem, Fold(rows, rows[:0], 0))
    assert trained.threshold(spec.problem, rows) == pytest.approx(expected, nan_ok=True)


def test_the_risks_figure_draws_no_threshold_that_a_model_does_not_use(patients):
    result = compare(
        patients(),
        {"plain": LogisticRegression(), "own": FixedThresholdClassifier(LogisticRegression(), threshold=0.2)},
    )
    blocks = (block for section in result.report().sections.values() for block in section.blocks)
    [figure] = [block for block in blocks if getattr(block, "name", "") == "risk_distributions"]
    figure.draw(canvas := Figure())
    assert [len(axes.lines) for axes in canvas.axes] == [1, 0]
