"""`Model`, and the forms that `models` may take. Reading them imports no numerical library."""

import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from importlib import import_module, invalidate_caches
from inspect import getfullargspec
from itertools import product
from math import prod
from numbers import Real
from os import PathLike
from pathlib import Path
from typing import Any, Literal

lazy from sklearn.base import clone

from statcmp.errors import InputError, require, require_choice, unknown_name
lazy from statcmp.models.nets.module import ModuleClassifier

Models = str | Sequence[Any] | Mapping[str, Any]
Grid = Mapping[str, Iterable[Any]]
MAX_CANDIDATES = 1_000
RISK_COLUMN = "column:"  # begins the name of a column that holds an existing model's risks
INTERCEPTS = ("intercept", "(intercept)", "constant")
MODEL_SUFFIXES = (".json", ".csv", ".tsv", ".txt", ".xlsx")
OPTIONS = ("predictors", "exclude", "inputs", "tune", "update")
# Settings that point at columns by name or position, in scikit-learn, LightGBM, XGBoost and CatBoost.
COLUMN_SETTINGS = {
    *("categorical_features", "categorical_feature", "categorical_column", "cat_features", "text_features"),
    *("monotonic_cst", "monotone_constraints", "interaction_cst", "interaction_constraints"),
    *("feature_types", "feature_weights", "feature_contri", "min_categories"),
}


@dataclass(frozen=True)
class NamedModel:
    """How to build a named model. Its classes are given by name, so that checking it imports no torch."""

    module: str
    estimator: str
    phrase: str = ""  # for the methods paragraph; statcmp's own estimators describe themselves
    settings: Mapping[str, Any] = field(default_factory=dict)
    # For a model that does not fit folds itself: "unfilled" leaves missing values missing.
    inputs: Literal["coded", "unfilled"] = "coded"
    tuner: str = ""  # the class, within `statcmp.models.tuned`, that chooses the estimator's settings


def _penalised(kind: str) -> NamedModel:
    return NamedModel("statcmp.models.penalised", "PenalisedLogisticRegression", settings={"kind": kind})


def _net(estimator: str) -> NamedModel:
    return NamedModel("statcmp.models.nets", estimator, tuner="nets.TunedNet")


NAMED = {
    "logistic": NamedModel("statcmp.models.logistic", "IRLSLogisticRegression"),
    "ridge": _penalised("ridge"),
    "lasso": _penalised("lasso"),
    "splines": _penalised("splines"),
    "mlp": NamedModel("statcmp.models.spss_mlp", "SPSSMLPClassifier"),
    "dense": _net("DenseClassifier"),
    "vb": _net("VariableBiasClassifier"),
    "vw": _net("VariableWeightClassifier"),
    "naive_bayes": NamedModel(
        "statcmp.models.naive_bayes",
        "MixedNaiveBayes",
        "naive Bayes, with Laplace-smoothed Bernoulli likelihoods for "
        "two-valued columns and Gaussian ones otherwise",
    ),
    "tree": NamedModel(
        "sklearn.tree", "DecisionTreeClassifier", "a CART decision tree", tuner="trees.TunedTree"
    ),
    "random_forest": NamedModel(
        "sklearn.ensemble", "RandomForestClassifier", "a random forest", tuner="trees.TunedForest"
    ),
    # Its automatic early stopping splits by row, which would cut through groups.
    "boosting": NamedModel(
        "sklearn.ensemble",
        "HistGradientBoostingClassifier",
        "gradient boosting",
        {"early_stopping": False},
        tuner="boosting.TunedBoosting",
    ),
}

DEFAULT_MODELS = ("logistic", "splines", "mlp", "dense", "vb", "vw", "boosting")

# Further classes, of any library, that are like each named model.
FAMILIES = {
    "ridge": ("LogisticRegression", "LogisticRegressionCV", "RidgeClassifier", "RidgeClassifierCV"),
    "naive_bayes": ("GaussianNB", "BernoulliNB", "CategoricalNB", "MultinomialNB"),
    "tree": ("ExtraTreeClassifier",),
    "random_forest": ("ExtraTreesClassifier",),
    "boosting": (
        *("HistGradientBoostingClassifier", "GradientBoostingClassifier"),
        *("LGBMClassifier", "XGBClassifier", "CatBoostClassifier"),
    ),
    "dense": ("MLPClassifier",),
}

# A named model does not tune itself if it has one of these settings. A search by log loss would undo
# class weights, and the rest point at the user's own columns.
DISABLE_TUNING = ("class_weight", "categorical_features", "monotonic_cst", "interaction_cst")


def family_of(estimator: Any) -> str | None:
    """Return the named model that an estimator is, or is like; None if there is none."""
    name = type(estimator).__name__
    for family, named in NAMED.items():
        is_alike = all(getattr(estimator, key, None) == value for key, value in named.settings.items())
        if name == named.estimator and is_alike:
            return family
    return next((family for family, classes in FAMILIES.items() if name in classes), None)


def build(kind: str, settings: Mapping[str, Any], dtype: str | None = None, *, tuned: bool = True) -> Any:
    """Build a named model's estimator. Unless `tuned`, it searches only what its plain class would."""
    named = NAMED[kind]
    estimator = getattr(import_module(named.module), named.estimator)(**named.settings)
    known = estimator.get_params()
    for setting in settings:
        if setting not in known:
            raise unknown_name(f"setting of model {kind!r}:", setting, known)
    precision = {"dtype": dtype} if dtype and "dtype" in known else {}
    estimator.set_params(**{**precision, **settings})
    if not (tuned and named.tuner) or any(settings.get(name) is not None for name in DISABLE_TUNING):
        return estimator
    module, _, name = named.tuner.partition(".")
    tuner = getattr(import_module(f"statcmp.models.tuned.{module}"), name)
    tuning = tuner(estimator, tuple(settings), settings.get("random_state"))
    return tuning if tuning.free_settings() else estimator


class Model:
    """A model with the columns that it is given and the settings that it searches.

    Parameters
    ----------
    model : str or estimator
        A named model such as "logistic", a scikit-learn classifier, or the import path of a classifier, of
        its class or of a function that makes one. Or a torch module's class, which takes the numbers of
        features and classes, and returns logits. Or an existing model, which is not refitted: a
        `FinalModel`, a model.json, a dict or file of coefficients, or "column:NAME" for a column of risks.
    predictors : str or list of str, optional
        Those of the comparison's predictors that this model gets. By default it gets them all.
    exclude : str or list of str, optional
        Predictors that this model does not get.
    inputs : {"raw", "coded"}, optional
        "raw" gives it the columns as you gave them. "coded" gives it what statcmp's own models get: columns
        that are filled, scaled and turned into indicators. The default depends on the estimator.
    tune : dict or list of dict, optional
        Each setting's values, or a list of such grids. Every combination is tried inside each training
        fold, by a cross-validation that keeps groups whole, and the best in the deciding metric is fitted.
    update : {"intercept", "slope", "revise"}, optional
        For an existing model, what to refit: the intercept, also the calibration slope, or also each
        coefficient, which is shrunk towards its recalibrated value.
    **settings : dict
        Fixed settings of the estimator, named as in its `set_params`.

    See Also
    --------
    compare : Compare several models on shared splits.
    develop : Fit one model to all rows, and validate it.

    Examples
    --------
    >>> Model("tree", predictors=["age", "sex"], tune={"max_depth": [2, 4]}, min_samples_leaf=5)
    Model('tree', predictors=['age', 'sex'], tune={'max_depth': [2, 4]}, min_samples_leaf=5)
    """

    def __init__(
        self,
        model: Any,
        *,
        predictors: Any = None,
        exclude: Any = None,
        inputs: str | None = None,
        tune: Grid | Sequence[Grid] | None = None,
        update: str | None = None,
        **settings: Any,
    ) -> None:
        if update is not None:
            require_choice("value of `update`", update, ("intercept", "slope", "revise"))
        if is_existing(model):
            if settings or any(option is not None for option in (predictors, exclude, inputs, tune)):
                raise InputError(
                    "An existing model has its own predictors and settings. It takes only `update`."
                )
        elif update is not None:
            raise InputError("`update` is for an existing model, such as a model.json. This one learns anew.")
        else:
            _check_form(model)
        if inputs is not None:
            require_choice("value of `inputs`", inputs, ("raw", "coded"))
        self.model, self.predictors, self.exclude, self.inputs = model, predictors, exclude, inputs
        self.tune, self.update = tune, update
        self.settings = {name: _from_yaml(value) for name, value in settings.items()}
        self.grids = _grids(tune)
        if both := [name for grid in self.grids for name in grid if name in settings]:
            raise InputError(f"The setting {both[0]!r} is both fixed and in `tune`. Leave one of them out.")

    def __repr__(self) -> str:
        options = {name: getattr(self, name) for name in OPTIONS}
        given = {name: value for name, value in options.items() if value is not None} | self.settings
        return f"Model({', '.join([repr(self.model), *(f'{k}={v!r}' for k, v in given.items())])})"

    @property
    def is_named(self) -> bool:
        return isinstance(self.model, str) and self.model in NAMED

    @property
    def is_existing(self) -> bool:
        return is_existing(self.model)

    @property
    def combinations(self) -> list[dict[str, Any]]:
        """The settings of each candidate; without `tune`, one candidate with none."""
        searched = [dict(zip(g, values, strict=True)) for g in self.grids for values in product(*g.values())]
        return searched or [{}]

    def build(self, dtype: str | None = None) -> Any:
        """Build a new, unfitted estimator with the fixed settings.

        Parameters
        ----------
        dtype : {"float32", "float64"}, optional
            The precision of a named net.

        Returns
        -------
        estimator
            A scikit-learn classifier. A named model tunes itself, unless `tune` is given.
        """
        if self.is_named:
            return build(self.model, self.settings, dtype, tuned=not self.grids)
        found = imported(self.model, "model") if isinstance(self.model, str) else self.model
        if _is_torch_module(found):
            return ModuleClassifier(found, dtype=dtype or "float32").set_params(**self.settings)
        if isinstance(found, type) or (callable(found) and not _is_estimator(found)):
            return _call_factory(self.model, found, self.settings)
        if not _is_estimator(found):
            raise InputError(f"{self.model!r} is a {type(found).__name__}, not a scikit-learn classifier.")
        return with_settings(found, self.settings)


def is_equation(mapping: Mapping[Any, Any]) -> bool:
    """Tell a mapping of coefficients, whose intercept is a number, from one of models or settings."""
    intercepts = (own for key, own in mapping.items() if str(key).casefold() in INTERCEPTS)
    return any(isinstance(_from_yaml(own), Real) and not isinstance(own, bool) for own in intercepts)


def is_existing(model: Any) -> bool:
    """Tell whether a model is one that was fitted elsewhere, or a file or column that holds one."""
    if isinstance(model, Mapping):
        return is_equation(model)
    if isinstance(model, str):
        return model.startswith(RISK_COLUMN) or model.lower().endswith(MODEL_SUFFIXES)
    return isinstance(model, PathLike) or getattr(model, "is_storable", None) is True


def model_files(models: Models | None) -> list[str]:
    """List the files from which existing models are read."""
    given = (model.model for model in parse_models(models).values() if model.is_existing)
    return [
        str(own) for own in given if isinstance(own, str | PathLike) and not str(own).startswith(RISK_COLUMN)
    ]


def with_settings(estimator: Any, settings: Mapping[str, Any]) -> Any:
    """Return a clone of an estimator with some settings changed. An unknown setting is refused."""
    if not hasattr(estimator, "get_params") and not settings:
        return estimator
    copy = clone(estimator)
    # A setting may put another part in place, and so come before the settings of that part.
    for name in sorted(settings, key=lambda name: name.count("__")):
        known = copy.get_params()
        if name not in known and not _may_be_unlisted(name, copy, known):
            raise unknown_name(f"setting of {type(estimator).__name__}:", name, known)
        copy.set_params(**{name: clone(settings[name], safe=False)})
    return copy


def _may_be_unlisted(name: str, estimator: Any, known: Mapping[str, Any]) -> bool:
    """Return whether a setting that `get_params` does not list may still be valid.

    LightGBM and XGBoost take any keyword, misspelt too. skorch's module is a class, which lists none.
    """
    path, _, own = name.rpartition("__")
    owner: Any = known.get(path) if path else estimator
    if isinstance(owner, type):
        return True
    takes_any = hasattr(owner, "get_params") and getfullargspec(type(owner).__init__).varkw is not None
    return takes_any and not get_close_matches(own, owner.get_params(deep=False), cutoff=0.8)


def parse_models(models: Models | None) -> dict[str, Model]:
    """Return each model of a `models` argument by its name.

    An entry is anything that `Model` takes, a `Model`, or a mapping from a name to one of those or to the
    arguments of `Model` (among which "model" may be left out if the name says what to build).
    """
    entries = DEFAULT_MODELS if models is None else models
    if (
        isinstance(entries, str | PathLike | Mapping | Model)
        or hasattr(entries, "fit")
        or _is_torch_module(entries)
    ):
        entries = [entries]
    require(isinstance(entries, Iterable), "models", models, "a list of models, or a dict of them by name")
    parsed: dict[str, Model] = {}
    for entry in entries:
        named = entry if isinstance(entry, Mapping) and not is_equation(entry) else {_name_of(entry): entry}
        for name, model in named.items():
            if str(name) in parsed:
                raise InputError(
                    f"Two models are called {str(name)!r}. Give each a name of its own in a dict."
                )
            parsed[str(name)] = _as_model(str(name), model)
    if not parsed:
        raise InputError(f"`models` is empty. Name at least one of {', '.join(NAMED)}.")
    return parsed


def check_models(models: Models | None) -> None:
    """Raise now what building the models would raise later. A bare name needs no import to be checked."""
    for model in parse_models(models).values():
        if model.settings or model.grids or not (model.is_named or model.is_existing):
            estimator = model.build()
            for settings in model.combinations:
                with_settings(estimator, settings)


def _name_of(entry: Any) -> str:
    model = entry.model if isinstance(entry, Model) else entry
    if isinstance(entry, Model) and entry.update:
        return "updated"
    if is_existing(model):
        return model.removeprefix(RISK_COLUMN) if str(model).startswith(RISK_COLUMN) else "existing"
    return model if isinstance(model, str) else getattr(model, "__name__", type(model).__name__)


def _as_model(name: str, entry: Any) -> Model:
    if entry is None or (isinstance(entry, Mapping) and not is_equation(entry)):
        arguments: dict[str, Any] = {str(key): value for key, value in (entry or {}).items()}
        return Model(arguments.pop("model", name), **arguments)
    return entry if isinstance(entry, Model) else Model(entry)


def _is_estimator(model: Any) -> bool:
    return hasattr(model, "get_params") or hasattr(model, "predict_folds")


def _is_torch_module(model: Any) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(model, type) and issubclass(model, torch.nn.Module)


def _check_form(model: Any) -> None:
    if _is_torch_module(model):
        return
    if _is_torch_module(type(model)):
        raise InputError(f"Pass the class {type(model).__name__}, not an instance: each fit builds its own.")
    if isinstance(model, type):
        raise InputError(f"The model {model.__name__} is a class. Pass an instance: {model.__name__}().")
    if isinstance(model, str):
        parts = model.split(".")
        if model not in NAMED and not (len(parts) > 1 and all(part.isidentifier() for part in parts)):
            raise unknown_name("model", model, NAMED)
    elif not _is_estimator(model):
        raise InputError(
            "A model must be a name, an import path or a scikit-learn classifier with `get_params`, "
            f"not a {type(model).__name__}."
        )


def _grids(tune: Any) -> list[dict[str, list[Any]]]:
    grids = [] if tune is None else tune if isinstance(tune, list | tuple) else [tune]
    require(all(isinstance(g, Mapping) for g in grids), "tune", tune, "a dict from a setting to its values")
    listed = [{str(name): _values(name, values) for name, values in grid.items()} for grid in grids]
    count = sum(prod(map(len, grid.values())) for grid in listed)
    if count > MAX_CANDIDATES:
        raise InputError(
            f"`tune` has {count:,} combinations, and the limit is {MAX_CANDIDATES:,}. List fewer values."
        )
    return listed if any(listed) else []


def _values(name: str, values: Any) -> list[Any]:
    is_list = isinstance(values, Sequence) or getattr(values, "ndim", 0) > 0
    if not is_list or isinstance(values, str) or not len(values):
        raise InputError(f"`tune` must give a list of values for {name!r}, not {values!r}.")
    return [_from_yaml(value) for value in (values.tolist() if hasattr(values, "tolist") else values)]


def _from_yaml(value: Any) -> Any:
    """Convert the numbers such as 1e-3, and the None, that YAML leaves as text."""
    if isinstance(value, str) and re.fullmatch(r"[\d.]*\d\.?e[+-]?\d+", value, flags=re.IGNORECASE):
        return float(value)
    return None if isinstance(value, str) and value == "None" else value


def imported(path: str, kind: str) -> Any:
    """Return what an import path names, among the installed packages or else in the working folder."""
    folder = str(Path.cwd())
    is_added = folder not in sys.path
    if is_added:
        sys.path.append(folder)
    invalidate_caches()
    try:
        module, _, name = path.rpartition(".")
        return getattr(import_module(module), name)
    except Exception as error:
        cause = " ".join(f"{type(error).__name__}: {error}".split())
        raise InputError(
            f"The {kind} {path!r} cannot be imported ({cause}). "
            "Its module must be installed, or lie in the working folder."
        ) from error
    finally:
        if is_added:
            sys.path.remove(folder)


def _call_factory(path: str, make: Any, settings: Mapping[str, Any]) -> Any:
    try:
        estimator = make(**settings)
    except TypeError as error:
        raise InputError(f"The model {path!r} cannot be made with these settings: {error}.") from None
    if not _is_estimator(estimator):
        raise InputError(f"{path!r} makes a {type(estimator).__name__}, not a scikit-learn classifier.")
    return estimator
