"""Estimators as text: their settings in full, and a phrase for a methods paragraph."""

import inspect
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

# Anything longer is data, such as the rows of a split, and a report holds none.
MAX_VALUES = 100
MAX_COLUMNS_NAMED = 6
UNCHANGED = ("all", "default")
# The classes whose names, split into words, would not say what they are.
NOUNS = {
    "AdaBoostClassifier": "adaptive boosting",
    "BaggingClassifier": "a bagged ensemble",
    "BernoulliNB": "Bernoulli naive Bayes",
    "CatBoostClassifier": "gradient boosting in CatBoost",
    "CategoricalNB": "categorical naive Bayes",
    "ComplementNB": "complement naive Bayes",
    "CountVectorizer": "word counts",
    "GaussianNB": "Gaussian naive Bayes",
    "GaussianProcessClassifier": "a Gaussian process classifier",
    "GradientBoostingClassifier": "gradient boosting",
    "HistGradientBoostingClassifier": "histogram-based gradient boosting",
    "IRLSLogisticRegression": "logistic regression",
    "KBinsDiscretizer": "binning",
    "KNNImputer": "nearest-neighbour imputation",
    "KNeighborsClassifier": "a nearest-neighbour classifier",
    "LGBMClassifier": "gradient boosting in LightGBM",
    "LinearDiscriminantAnalysis": "linear discriminant analysis",
    "LinearSVC": "a linear support vector machine",
    "LogisticRegression": "scikit-learn's logistic regression",
    "MLPClassifier": "a multilayer perceptron",
    "MinMaxScaler": "scaling to a fixed range",
    "MultinomialNB": "multinomial naive Bayes",
    "NuSVC": "a support vector machine",
    "OneHotEncoder": "one-hot encoding",
    "OrdinalEncoder": "ordinal encoding",
    "PCA": "principal component analysis",
    "PolynomialFeatures": "polynomial terms",
    "QuadraticDiscriminantAnalysis": "quadratic discriminant analysis",
    "RFE": "recursive feature elimination",
    "RandomForestClassifier": "a random forest",
    "SGDClassifier": "a linear model fitted by stochastic gradient descent",
    "SMOTE": "oversampling by SMOTE",
    "SPSSMLPClassifier": "an SPSS-style multilayer perceptron",
    "SVC": "a support vector machine",
    "SelectFromModel": "feature selection",
    "SelectKBest": "univariate feature selection",
    "SelectPercentile": "univariate feature selection",
    "SimpleImputer": "simple imputation",
    "StandardScaler": "standardisation",
    "TfidfVectorizer": "TF-IDF word weights",
    "VotingClassifier": "a vote",
    "XGBClassifier": "gradient boosting in XGBoost",
}
# What is done to the estimator inside.
WRAPPERS = {
    "CalibratedClassifierCV": "with its probabilities recalibrated",
    "FixedThresholdClassifier": "with a fixed threshold",
    "FrozenEstimator": "fitted beforehand",
    "GridSearchCV": "tuned by a cross-validated grid search",
    "HalvingGridSearchCV": "tuned by successive halving",
    "HalvingRandomSearchCV": "tuned by successive halving",
    "OneVsOneClassifier": "fitted to each pair of classes",
    "OneVsRestClassifier": "fitted to each class against the rest",
    "RandomizedSearchCV": "tuned by a cross-validated random search",
    "TunedThresholdClassifierCV": "with its threshold chosen by cross-validation",
}


def constructor_text(value: Any) -> str:
    """Return a value as text, much as it would be typed. Data are only counted.

    >>> from sklearn.svm import SVC
    >>> constructor_text([SVC(C=2.0, kernel="rbf"), np.log1p])
    '[SVC(C=2.0), log1p]'
    """
    if hasattr(value, "__qualname__") or isinstance(value, np.ufunc):
        return value.__name__
    if hasattr(value, "shape") and hasattr(value, "__array__") and np.ndim(value):
        is_data = np.prod(value.shape) > MAX_VALUES or hasattr(value, "columns")
        return (
            f"<{' by '.join(map(str, value.shape))} values>" if is_data else constructor_text(value.tolist())
        )
    if isinstance(value, np.generic):
        return repr(value.item())
    if isinstance(value, Mapping | list | tuple | set | frozenset):
        return _collection(value)
    if isinstance(value, partial):
        return _call("partial", value.keywords, value.func, *value.args)
    if hasattr(value, "rvs") and hasattr(value, "dist"):  # one of SciPy's distributions
        return _call(value.dist.name, value.kwds, *value.args)
    is_splitter = hasattr(value, "get_n_splits")
    if hasattr(value, "get_params") or is_splitter or type(value).__repr__ is object.__repr__:
        return _call(type(value).__name__, changed_settings(value))
    if isinstance(value, str):
        return repr(value)
    return re.sub(r" at 0x[0-9a-fA-F]+", "", " ".join(repr(value).split()))


def constructor_text_without(estimator: Any, names: Collection[str]) -> str:
    """Return an estimator as it would be typed, leaving out the settings of these names."""
    settings = {name: value for name, value in changed_settings(estimator).items() if name not in names}
    return _call(type(estimator).__name__, settings)


def plain(value: Any) -> Any:
    """Return a setting as JSON can hold it: numbers, text and tuples as they are, the rest as text."""
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, list | tuple):
        return tuple(map(plain, value))
    return value if isinstance(value, int | float | str | None) else constructor_text(value)


def _collection(values: Any) -> str:
    if len(values) > MAX_VALUES:
        return f"<{len(values)} values>"
    if isinstance(values, Mapping):
        pairs = (f"{constructor_text(key)}: {constructor_text(value)}" for key, value in values.items())
        return f"{{{', '.join(pairs)}}}"
    items = [constructor_text(value) for value in values]
    if isinstance(values, tuple):
        return f"({items[0]},)" if len(items) == 1 else f"({', '.join(items)})"
    return f"[{', '.join(items)}]" if isinstance(values, list) else f"{{{', '.join(sorted(items))}}}"


def _call(name: str, keywords: Mapping[str, Any], *arguments: Any) -> str:
    parts = [
        *map(constructor_text, arguments),
        *(f"{key}={constructor_text(value)}" for key, value in keywords.items()),
    ]
    return f"{name}({', '.join(parts)})"


def changed_settings(value: Any) -> dict[str, Any]:
    """Return the settings of an estimator or splitter that differ from their defaults."""
    defaults = _defaults(type(value))
    if hasattr(value, "get_params"):
        settings = value.get_params(deep=False)
    else:
        known = {**getattr(value, "cvargs", {}), **getattr(value, "__dict__", {})}
        arguments = inspect.signature(type(value).__init__).parameters
        settings = {name: known[name] for name in arguments if name in known}
    return {
        name: setting
        for name, setting in settings.items()
        if name not in defaults or constructor_text(setting) != constructor_text(defaults[name])
    }


def _defaults(kind: type) -> dict[str, Any]:
    """Return the defaults of a class and its bases, to which XGBoost hands most settings as `**kwargs`."""
    defaults: dict[str, Any] = {}
    for base in kind.__mro__:
        if inspect.isfunction(initialiser := vars(base).get("__init__")):
            for name, parameter in inspect.signature(initialiser).parameters.items():
                defaults.setdefault(name, parameter.default)
    return defaults


def phrase(estimator: Any) -> str:
    """Return a noun phrase that says what an estimator is, without its settings.

    >>> from sklearn.pipeline import make_pipeline
    >>> from sklearn.preprocessing import StandardScaler
    >>> from sklearn.svm import SVC
    >>> phrase(make_pipeline(StandardScaler(), SVC(C=2)))
    'a pipeline of standardisation, then a support vector machine'
    """
    name, settings = type(estimator).__name__, changed_settings(estimator)
    members = {key: list(map(phrase, parts)) for key, own in settings.items() if (parts := _members(own))}
    inner = [member for own in members.values() for member in own]
    if name in WRAPPERS and "estimator" in members:
        return f"{members['estimator'][0]}, {WRAPPERS[name]}"
    if "steps" in members:
        return inner[0] if len(inner) == 1 else f"a pipeline of {', then '.join(inner)}"
    if name == "ModuleClassifier":
        return f"the torch module {estimator.module.__name__}, trained by Adam on the penalised cross-entropy"
    if name == "ColumnTransformer":
        return f"preprocessing by column ({'; '.join(_by_column(estimator))})"
    if name == "StackingClassifier":
        final = members.get("final_estimator", [NOUNS["LogisticRegression"]])[0]
        return f"a stack of {_listed(members['estimators'])}, combined by {final}"
    return f"{_noun(estimator)} (using {_listed(inner)})" if inner else _noun(estimator)


def settings_of_parts(estimator: Any, without: Collection[str] = ()) -> Iterator[tuple[str, str, str]]:
    """Yield the class, name and value in words of each setting, at any depth, that is not the default.

    `without` names settings to leave out, as `set_params` does.
    """
    name, settings = type(estimator).__name__, changed_settings(estimator)
    own = {
        key: in_words(value) for key, value in settings.items() if key not in without and not _members(value)
    }
    if name == "ColumnTransformer":
        own |= {f"columns of {label}": in_words(columns) for label, _, columns in estimator.transformers}
        own.pop("transformers", None)
    if not own and not any(map(_members, settings.values())):
        own = dict([UNCHANGED])
    yield from ((name, key, value) for key, value in own.items())
    for key, value in settings.items():
        for label, part in _labelled(key, value):
            prefix = f"{label}__"
            yield from settings_of_parts(
                part, [n.removeprefix(prefix) for n in without if n.startswith(prefix)]
            )


def in_words(value: Any) -> str:
    """Return a setting's value as a reader would write it.

    >>> in_words({"depth": [2, None], "shuffle": True})
    'depth: 2, none; shuffle: yes'
    """
    if isinstance(value, np.generic | np.ndarray) and value.size <= MAX_VALUES:
        value = value.tolist()
    if value is None or isinstance(value, bool):
        return {None: "none", True: "yes", False: "no"}[value]
    if isinstance(value, str):
        return value
    if isinstance(value, float):
        return f"{value:.10g}".replace("-", "−")
    if isinstance(value, Mapping) and len(value) <= MAX_VALUES:
        return "; ".join(f"{in_words(key)}: {_as_item(own, Mapping)}" for key, own in value.items()) or "none"
    if isinstance(value, list | tuple | range) and len(value) <= MAX_VALUES:
        return ", ".join(_as_item(item, Mapping | list | tuple) for item in value) or "none"
    if isinstance(value, partial):
        return f"{in_words(value.func)} with {in_words(value.keywords or value.args)}"
    if hasattr(value, "rvs") and hasattr(value, "dist"):  # one of SciPy's distributions
        return f"{value.dist.name} with {in_words([*value.args, *filter(None, [value.kwds])])}"
    name, text = type(value).__name__, constructor_text(value)
    if text.startswith(f"{name}("):
        return f"{name} ({in_words(settings)})" if (settings := changed_settings(value)) else name
    return "an unnamed function" if text == "<lambda>" else text.strip("<>{}")


def _as_item(value: Any, bracketed: Any) -> str:
    return f"({in_words(value)})" if isinstance(value, bracketed) else in_words(value)


def _is_estimator(value: Any) -> bool:
    return hasattr(value, "fit") and not isinstance(value, type)


def _labelled(key: str, value: Any) -> Iterator[tuple[str, Any]]:
    """Yield the estimators that a setting holds, each with its name in `set_params`."""
    if _is_estimator(value):
        yield key, value
    elif isinstance(value, list | tuple):
        named = (item for item in value if isinstance(item, list | tuple) and len(item) > 1)
        yield from ((item[0], item[1]) for item in named if _is_estimator(item[1]))


def _members(value: Any) -> list[Any]:
    return [part for _, part in _labelled("", value)]


def _by_column(transformer: Any) -> Iterator[str]:
    for _, step, columns in [*transformer.transformers, ("", transformer.remainder, None)]:
        if step != "drop":
            action = "no change" if step == "passthrough" else phrase(step)
            yield f"{action} for {_columns(columns)}"


def _columns(columns: Any) -> str:
    if columns is None:
        return "the rest"
    if isinstance(columns, str):
        return columns
    names = list(columns) if np.iterable(columns) else []
    if names and all(isinstance(name, str) for name in names):
        return _listed(names) if len(names) <= MAX_COLUMNS_NAMED else f"{len(names)} columns"
    return "selected columns"


def _noun(estimator: Any) -> str:
    name = type(estimator).__name__
    if name in NOUNS:
        return NOUNS[name]
    if name.endswith("CV") and name[:-2] in NOUNS:
        return f"{NOUNS[name[:-2]]}, tuned by cross-validation"
    words = re.findall(r"[A-Z]+(?![a-z])\d*|[^\W_][^\WA-Z_]*", name)
    noun = " ".join(word if word.isupper() else word.lower() for word in words)
    if len(words) == 1:
        noun += " model" if hasattr(type(estimator), "predict") else " step"
    return f"{'an' if noun[:1] in 'aeiouAEIOU' else 'a'} {noun}"


def _listed(items: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), items[-1]]))
