"""What a comparison keeps of its fits besides their predictions: each model's description, and findings."""

import sys
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from statcmp.data.dataset import Dataset
from statcmp.data.names import match
from statcmp.errors import InputError, quoted
from statcmp.evaluation.engine.cache import PROJECT_NAMES, library_version
from statcmp.evaluation.engine.existing import horizon_findings
from statcmp.evaluation.engine.fitting import ModelFits
from statcmp.evaluation.engine.predictions import DEFAULT_THRESHOLD, Plan
from statcmp.evaluation.engine.specification import ModelSpec, setting_up
from statcmp.evaluation.engine.user_code import is_installed
from statcmp.findings import Finding, Severity
from statcmp.models import spelling
from statcmp.models.catalog import NAMED, Model, family_of
from statcmp.models.existing import ExistingModel
from statcmp.models.folds import Inputs, fits_folds_itself
from statcmp.models.search import GridSearch
lazy from statcmp.evaluation.engine.refit import refit
lazy from statcmp.models.foreign.parts import core_of, tunes_itself
lazy from statcmp.models.stored.model import FinalModel

Setting = tuple[str, str, str]  # the part that has it, its name, and its value in words
Details = Sequence[Mapping[str, Any]]  # `FoldFit.details` of each of a model's fits

CHOSEN_COLUMNS = ["model", "repeat", "fold", "setting", "value"]
TIME_COLUMNS = ["fits", "reused", "seconds", "seconds_per_fit"]
THRESHOLD_WRAPPERS = ("FixedThresholdClassifier", "TunedThresholdClassifierCV")
MAX_PREDICTORS_NAMED = 6
EXISTING = "existing"  # the family of the models that were fitted elsewhere
INPUTS_IN_WORDS: dict[Inputs, str] = {
    "coded": "filled, scaled and coded columns",
    "unfilled": "coded columns with missing values left missing",
    "raw": "the columns unprocessed",
}


@dataclass(frozen=True)
class Account:
    """What a report says of one model, in plain values that the cache can keep."""

    description: str  # for programs, with the estimator as it would be typed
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
    def from_spec(cls, spec: ModelSpec) -> Self:
        model, fitter = spec.model, spec.fitter
        if model.is_existing:
            prose = fitter.describe()
            return cls(
                prose, prose, (), spec.inputs, spec.predictors, EXISTING, {}, False, False, not model.update
            )
        with setting_up(spec.name):
            base, candidates = spec.base_estimator(), spec.candidates()
            described = base if len(candidates) > 1 else candidates[0]
            prose = (NAMED[model.model].phrase if model.is_named else "") or spelling.phrase(described)
            if isinstance(fitter, GridSearch) and len(candidates) > 1:
                prose += f", {fitter.describe_search()}"  # its `describe` would call searched settings fixed
            elif fits_folds_itself(described):
                prose = described.describe()
            families = {model.model} if model.is_named else {family_of(core_of(own)) for own in candidates}
            family = families.pop() if len(families) == 1 else None
            uses_lightgbm = model.is_named and "LightGBM" in prose  # in place of scikit-learn's boosting
            return cls(
                description=_description(model, base, prose),
                prose=prose,
                settings=tuple(_settings(model, base)),
                inputs=spec.inputs,
                predictors=spec.predictors,
                family=family,
                versions={"lightgbm": library_version("lightgbm")} if uses_lightgbm else _versions(spec),
                is_tunable=family != "logistic" and model.model != "naive_bayes",
                has_search=len(candidates) > 1 or tunes_itself(candidates),
                is_frozen=spec.is_frozen,
            )

    def without_own_threshold(self) -> Self:
        """Return the description of the model when the analysis's `threshold` classifies its risks."""
        prose = self.prose
        for name in THRESHOLD_WRAPPERS:
            prose = prose.replace(f", {spelling.WRAPPERS[name]}", "")
        settings = tuple(row for row in self.settings if row[0] not in THRESHOLD_WRAPPERS)
        return replace(self, prose=prose, settings=settings)


@dataclass(frozen=True, repr=False, eq=False)
class Fitted:
    """The summary of a comparison's fits, by model. It is empty if the predictions were made by other tools.

    Attributes
    ----------
    chosen : pandas.DataFrame
        A row for each tuned setting in each fold: model, repeat, fold, setting and value.
    fit_times : pandas.DataFrame
        For each model its fits, how many were `reused` from the cache, and the seconds that they took on
        one core, with any search and the predictions.
    """

    specs: Mapping[str, ModelSpec] = field(default_factory=dict)
    accounts: Mapping[str, Account] = field(default_factory=dict)
    details: Mapping[str, Details] = field(default_factory=dict)
    findings: tuple[Finding, ...] = ()
    chosen: pd.DataFrame = field(default_factory=lambda: pd.DataFrame(columns=CHOSEN_COLUMNS))
    fit_times: pd.DataFrame = field(default_factory=lambda: pd.DataFrame(columns=TIME_COLUMNS))
    dataset: Dataset | None = None  # the rows learnt from
    seed: int = 0
    array_width: int | None = None  # the number of columns, if the table came as an array

    @classmethod
    def from_fits(
        cls, models: Mapping[str, ModelFits], dataset: Dataset, seed: int, array_width: int | None
    ) -> Self:
        """Summarise the finished fits of models that share a plan."""
        specs, plan = {name: own.spec for name, own in models.items()}, next(iter(models.values())).plan
        accounts, details = {}, {}
        for name, own in models.items():
            accounts[name], details[name] = _account_and_details(own)
        learners = {name: spec for name, spec in specs.items() if not spec.model.is_existing}
        findings = [*_inputs_differ(learners), *_predictors_differ(learners), *fit_findings(details, dataset)]
        for name, spec in specs.items():
            if isinstance(spec.prebuilt, ExistingModel):
                findings += horizon_findings(name, spec.prebuilt.file, dataset)
            elif spec.predictors:
                findings += _kept_nothing(name, details[name][: plan.n_main])
        findings += [_not_cached(name) for name, own in models.items() if own.is_uncacheable]
        n_fits = len(plan.folds)
        times = [(n_fits, own.n_reused, own.seconds, own.seconds / n_fits) for own in models.values()]
        fit_times = pd.DataFrame(times, pd.Index(list(models), name="model"), TIME_COLUMNS)
        chosen = _chosen_table(details, plan)
        return cls(specs, accounts, details, tuple(findings), chosen, fit_times, dataset, seed, array_width)

    @property
    def descriptions(self) -> dict[str, str]:
        return {name: account.description for name, account in self.accounts.items()}

    @property
    def kinds(self) -> dict[str, str | None]:
        """The named model that each model is, or is like; None if there is none."""
        return {name: account.family for name, account in self.accounts.items()}

    @property
    def n_predictors(self) -> dict[str, int]:
        return {name: len(account.predictors) for name, account in self.accounts.items()}

    def refit(self, name: str) -> FinalModel:
        """Fit a model to all rows, and tune it on them. It predicts from a raw table, in its labels."""
        if self.dataset is None:
            raise InputError("These models were fitted elsewhere, so they cannot be fitted again here.")
        return refit(self.specs[match("model", name, self.specs)], self.dataset, self.seed, self.array_width)


def _account_and_details(model: ModelFits) -> tuple[Account, Details]:
    account = Account(**model.remember("account", lambda: asdict(Account.from_spec(model.spec))))
    fits = model.by_fold
    details = [fit.details for fit in fits]
    if model.spec.threshold == DEFAULT_THRESHOLD or getattr(fits[0], "output", None) != "probabilities":
        return account, details
    # The analysis's `threshold` was used in place of any that the estimator has or chose.
    chosen = ({k: v for k, v in own.get("chosen", {}).items() if k != "threshold"} for own in details)
    return account.without_own_threshold(), [{**d, "chosen": c} for d, c in zip(details, chosen, strict=True)]


def _chosen_table(details: Mapping[str, Details], plan: Plan) -> pd.DataFrame:
    """Tabulate the tuned settings, the perceptron's size and the terms of a stepwise selection."""
    rows = []
    for model, fits in details.items():
        for position, fit in enumerate(fits[: plan.n_main]):
            repeat, fold = divmod(position, plan.n_folds)
            structure = {name: fit[name] for name in ("hidden_units", "selected") if name in fit}
            rows += [
                (model, repeat + 1, fold + 1, *pair) for pair in (fit.get("chosen", {}) | structure).items()
            ]
    # As objects, the values keep their types: 4 stays 4 beside 0.1, and None stays None.
    table = pd.DataFrame(rows, columns=CHOSEN_COLUMNS, dtype=object)
    return table.astype({"model": "str", "repeat": int, "fold": int, "setting": "str"})


def _settings(model: Model, base: Any) -> Iterator[Setting]:
    tried, in_words = _values_tried(model), spelling.in_words
    if model.is_named:
        stated = base.stated_settings() if hasattr(base, "stated_settings") else model.settings
        yield from ((f"statcmp's {model.model}", name, in_words(value)) for name, value in stated.items())
    else:
        rows = spelling.settings_of_parts(base, tried)
        yield from (row for row in rows if not (tried and row[1:] == spelling.UNCHANGED))
    heading = "Searched" if len(model.combinations) > 1 else "Set"
    yield from ((heading, name, in_words(values)) for name, values in tried.items())


def _values_tried(model: Model) -> dict[str, list[Any]]:
    tried: dict[str, list[Any]] = {}
    for grid in model.grids:
        for name, values in grid.items():
            tried.setdefault(name, []).extend(values)
    return tried


def _description(model: Model, base: Any, prose: str) -> str:
    if tried := _values_tried(model):
        fixed = spelling.constructor_text_without(base, tried)
        return f"{prose}: {fixed} with {spelling.constructor_text(tried)}"
    if hasattr(base, "stated_settings"):
        return f"{prose}: {spelling.constructor_text(base.stated_settings())}"
    if fits_folds_itself(base):
        return prose
    return (
        f"{prose}: {spelling.constructor_text(base)}" if model.is_named else spelling.constructor_text(base)
    )


def _versions(spec: ModelSpec) -> dict[str, str]:
    packages = {type(part).__module__.partition(".")[0] for part in spec.parts()} - {"statcmp"}
    return {
        PROJECT_NAMES.get(package, package): str(version)
        for package in sorted(packages)
        if is_installed(package) and (version := getattr(sys.modules[package], "__version__", None))
    }


def _inputs_differ(specs: Mapping[str, ModelSpec]) -> Iterator[Finding]:
    """Report models that got their predictors in different forms, and so differ in more than method."""
    by_form: dict[Inputs, list[str]] = defaultdict(list)
    for name, spec in specs.items():
        # With no value missing, unfilled columns differ only in scale, which the trees that take them ignore.
        is_complete = spec.inputs == "unfilled" and not np.isnan(spec.problem.values).any()
        by_form["coded" if spec.inputs == "typed" or is_complete else spec.inputs].append(name)
    if len(by_form) <= 1:
        return
    given = (
        f"{quoted(by_form[form])} got {words}" for form, words in INPUTS_IN_WORDS.items() if by_form[form]
    )
    message = f"The models' inputs differ, which may explain a difference between them: {'; '.join(given)}."
    remedy = 'To level them, give each the same inputs, as in `Model(estimator, inputs="coded")`.'
    severity = _raw_severity(specs[name] for name in by_form["raw"])
    if severity == Severity.CRITICAL:
        remedy += ' If a pipeline\'s own preprocessing is part of the comparison, say so with `inputs="raw"`.'
    yield Finding("inputs_differ", message, remedy, severity)


def _predictors_differ(specs: Mapping[str, ModelSpec]) -> Iterator[Finding]:
    """Report the text and dates that models with raw inputs got, unless the user chose their columns."""
    unchosen = {name: spec for name, spec in specs.items() if spec.model.predictors is None}
    takers = {name: spec for name, spec in unchosen.items() if spec.uncodable}
    if not takers:
        return
    columns = quoted(dict.fromkeys(column for spec in takers.values() for column in spec.uncodable))
    message = (
        f"{quoted(takers)} also got columns that statcmp cannot code, such as text and dates: {columns}."
    )
    remedy = "To leave them out, name them in `exclude`."
    if coded := [name for name, spec in unchosen.items() if spec.inputs != "raw"]:
        message += f" {quoted(coded)} did not, which may explain a difference."
        yield Finding("predictors_differ", message, remedy, _raw_severity(takers.values()))
    else:
        yield Finding("uncodable_predictors", message, remedy, Severity.NOTE)


def _raw_severity(raw: Iterable[ModelSpec]) -> Severity:
    """Return CRITICAL, which stands beside the answer, unless the user asked for these raw inputs."""
    return Severity.WARNING if all(spec.model.inputs for spec in raw) else Severity.CRITICAL


def fit_findings(details: Mapping[str, Details], dataset: Dataset) -> Iterator[Finding]:
    """Report separation, aliased columns and warnings in each model's fits."""
    for model, fits in details.items():
        n_fits, names = _tally(fits, "separated")
        if n_fits:
            method = "Firth's penalised likelihood" if dataset.is_binary else "a ridge penalty"
            are_few = len(names) <= MAX_PREDICTORS_NAMED
            cause = quoted(names) if are_few else f"{len(names)} predictors, alone or together"
            yield Finding(
                "separation",
                f"In {n_fits} of {len(fits)} fits of {model}, the classes were separated (by {cause}), "
                f"so maximum likelihood had no finite answer and {method} was used.",
                severity=Severity.NOTE,
            )
        n_fits, names = _tally(fits, "aliased")
        if n_fits:
            yield Finding(
                "aliased_columns",
                f"In {n_fits} of {len(fits)} fits of {model}, columns that repeat the information of others "
                f"were left out: {quoted(names)}.",
                severity=Severity.NOTE,
            )
        n_fits, names = _tally(fits, "warnings")
        if n_fits:
            yield Finding(
                "model_warning",
                f"Fitting {model} raised {', '.join(names)}, so it may not have been at its best.",
                "Fit it once alone to read the warning.",
            )


def _tally(fits: Details, key: str) -> tuple[int, list[str]]:
    """Return how many fits have a detail, and the names that it lists, commonest first."""
    names = Counter(name for details in fits for name in details.get(key, ()))
    return sum(key in details for details in fits), [name for name, _ in names.most_common()]


def _kept_nothing(model: str, fits: Details) -> Iterator[Finding]:
    """Report the fits in which a penalty or a selection left only the intercept."""
    if n_fits := sum("kept_nothing" in details for details in fits):
        where = f" in {n_fits} of {len(fits)} training sets" if len(fits) > 1 else ""
        yield Finding(
            "kept_nothing",
            f"The model {model!r} kept no predictor{where}, and so gave every case there the same risk.",
            "The predictors say little about the outcome, or the penalty or selection is too strict.",
            Severity.CRITICAL if 2 * n_fits >= len(fits) else Severity.WARNING,
        )


def _not_cached(model: str) -> Finding:
    message = f"The fits of {model} were not kept: it holds something that cannot be pickled, such as a lock."
    return Finding("not_cached", message, severity=Severity.NOTE)
