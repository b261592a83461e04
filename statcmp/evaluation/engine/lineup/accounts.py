"""What a report says of each model, in plain values that a cache can keep."""

import sys
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

from statcmp.evaluation.engine.cache.libraries import PROJECT_NAMES, installed_version, is_installed
from statcmp.evaluation.engine.lineup.entries import Context, Entry
from statcmp.models.catalog import NAMED
from statcmp.models.folds import FitsFolds, Inputs, fits_folds_itself
from statcmp.models.search import Searched
from statcmp.models.spelling import (
    UNCHANGED,
    WRAPPERS,
    in_words,
    phrase,
    settings_of_parts,
    spelt,
    spelt_without,
)

Setting = tuple[str, str, str]  # the part that has it, its name, and its value in words

THRESHOLD_WRAPPERS = ("FixedThresholdClassifier", "TunedThresholdClassifierCV")
FAMILIES = {
    "logistic": ("IRLSLogisticRegression",),
    "ridge": ("LogisticRegression", "LogisticRegressionCV", "RidgeClassifier", "RidgeClassifierCV"),
    "naive_bayes": ("GaussianNB", "BernoulliNB", "CategoricalNB", "MultinomialNB"),
    "tree": ("DecisionTreeClassifier", "ExtraTreeClassifier"),
    "random_forest": ("RandomForestClassifier", "ExtraTreesClassifier"),
    "boosting": (
        *("HistGradientBoostingClassifier", "GradientBoostingClassifier"),
        *("LGBMClassifier", "XGBClassifier", "CatBoostClassifier"),
    ),
    "dense": ("DenseClassifier", "MLPClassifier"),
    "vb": ("VariableBiasClassifier",),
    "vw": ("VariableWeightClassifier",),
}


@dataclass(frozen=True)
class Account:
    description: str
    prose: str  # completes “The model was”
    settings: tuple[Setting, ...]
    inputs: Inputs
    predictors: tuple[str, ...]
    family: str | None  # the named model that it is, or is like
    versions: Mapping[str, str]  # of the libraries that its parts come from
    is_tunable: bool  # whether a reader would expect its settings to be searched
    has_search: bool
    is_frozen: bool

    @classmethod
    def of(cls, entry: Entry, model: FitsFolds, predictors: tuple[str, ...], context: Context) -> Self:
        from statcmp.models.foreign.parts import parts_of, tunes_itself

        estimators = entry.estimators(context.dtype)
        base = entry.model.build(context.dtype) if entry.model.is_named else entry.users_estimator
        prose = _prose(entry, model, base if len(estimators) > 1 else estimators[0])
        versions = _versions(parts_of(estimators))
        if entry.model.is_named and "LightGBM" in prose:
            versions = {"lightgbm": installed_version("lightgbm")}  # it stands in for scikit-learn's boosting
        family = entry.model.model if entry.model.is_named else _family(estimators)
        return cls(
            description=_description(entry, base, prose),
            prose=prose,
            settings=tuple(_settings(entry, base)),
            inputs=entry.inputs,
            predictors=predictors,
            family=family,
            versions=versions,
            is_tunable=family != "logistic" and entry.model.model != "naive_bayes",
            has_search=len(estimators) > 1 or tunes_itself(estimators),
            is_frozen=entry.is_frozen,
        )

    def without_own_threshold(self) -> Self:
        """Return the account of the model when the analysis's `threshold` classifies its risks."""
        prose = self.prose
        for name in THRESHOLD_WRAPPERS:
            prose = prose.replace(f", {WRAPPERS[name]}", "")
        settings = tuple(row for row in self.settings if row[0] not in THRESHOLD_WRAPPERS)
        return replace(self, prose=prose, settings=settings)


def _prose(entry: Entry, model: FitsFolds, base: Any) -> str:
    noun = (NAMED[entry.model.model].phrase if entry.model.is_named else "") or phrase(base)
    if isinstance(model, Searched) and len(model.candidates) > 1:
        # Its own account would state the searched settings as if they were fixed.
        return f"{noun}, {model.describe_search()}"
    return base.describe() if fits_folds_itself(base) else noun


def _settings(entry: Entry, base: Any) -> Iterator[Setting]:
    tried = _tried(entry)
    if entry.model.is_named:
        stated = base.stated_settings() if hasattr(base, "stated_settings") else entry.model.settings
        yield from ((f"statcmp's {entry.model.model}", name, in_words(own)) for name, own in stated.items())
    else:
        yield from (row for row in settings_of_parts(base, tried) if not (tried and row[1:] == UNCHANGED))
    searched = "Searched" if len(entry.model.combinations) > 1 else "Set"
    yield from ((searched, name, in_words(values)) for name, values in tried.items())


def _tried(entry: Entry) -> dict[str, list[Any]]:
    tried: dict[str, list[Any]] = {}
    for grid in entry.model.grids:
        for name, values in grid.items():
            tried.setdefault(name, []).extend(values)
    return tried


def _description(entry: Entry, base: Any, prose: str) -> str:
    """For programs, an estimator that does not describe itself is spelt as it would be typed."""
    if tried := _tried(entry):
        return f"{prose}: {spelt_without(base, tried)} with {spelt(tried)}"
    if hasattr(base, "stated_settings"):
        return f"{prose}: {spelt(base.stated_settings())}"
    if fits_folds_itself(base):
        return prose
    return f"{prose}: {spelt(base)}" if entry.model.is_named else spelt(base)


def _family(estimators: Iterable[Any]) -> str | None:
    from statcmp.models.foreign.parts import core_of

    families = {_family_of(core_of(estimator)) for estimator in estimators}
    return families.pop() if len(families) == 1 else None


def _family_of(estimator: Any) -> str | None:
    name = type(estimator).__name__
    for family, named in NAMED.items():
        is_alike = all(getattr(estimator, key, None) == value for key, value in named.settings.items())
        if name == named.estimator and is_alike:
            return family
    return next((family for family, classes in FAMILIES.items() if name in classes), None)


def _versions(parts: Iterable[Any]) -> dict[str, str]:
    packages = {type(part).__module__.partition(".")[0] for part in parts} - {"statcmp"}
    return {
        PROJECT_NAMES.get(package, package): str(version)
        for package in sorted(packages)
        if is_installed(package) and (version := getattr(sys.modules[package], "__version__", None))
    }
