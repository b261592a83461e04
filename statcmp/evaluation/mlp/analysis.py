"""One perceptron on one partition of a table, with the tables of SPSS's Multilayer Perceptron."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from statcmp.data.dataset import Dataset
from statcmp.data.names import counted
from statcmp.data.parameters import Roles
from statcmp.data.prepare import prepare
from statcmp.declarations import declared
from statcmp.errors import InputError, quoted, unknown_name
from statcmp.evaluation.complete_cases import complete_cases
from statcmp.evaluation.designs.base import Scoring
from statcmp.evaluation.designs.holdout import OneTestSet, units_per_class
from statcmp.evaluation.engine.predictions import ModelOutput, Predictions
from statcmp.evaluation.enough_rows import few_rows, parameters_of
from statcmp.evaluation.mlp.partition import HOLDOUT, SAMPLES, TESTING, TRAINING, Partition
from statcmp.evaluation.mlp.sensitivity import Sensitivity, sensitivity_analysis
from statcmp.evaluation.new_cases import known_probabilities, prediction_columns, scored_cases
from statcmp.evaluation.parameters.mlp import MLPSettings
from statcmp.evaluation.reportable import Call, Reportable, as_recorded
from statcmp.findings import Finding, Severity
from statcmp.models.spss_mlp import SPSSMLPClassifier
from statcmp.stats.scoring import confusion_counts

HOLDOUT_METRICS = ("auc", "accuracy", "sensitivity", "specificity")
FEW_HOLDOUT_UNITS = 10


@dataclass(frozen=True, repr=False)
class MLPAnalysis(Reportable):
    """A fitted network and its tables. The model's classes are positions in `dataset.classes`."""

    dataset: Dataset  # the complete rows
    partition: Partition
    model: SPSSMLPClassifier
    probabilities: np.ndarray  # rows by classes; NaN where a level is absent from training
    case_processing: pd.DataFrame  # n, and share of the valid cases
    summary: pd.DataFrame  # by sample: error, incorrect (a share), auc
    classification: pd.DataFrame  # counts: (sample, observed) by predicted
    holdout: pd.DataFrame | None  # by metric: estimate, low, high
    importance: pd.DataFrame
    sensitivity: Sensitivity | None
    new_cases: pd.DataFrame | None
    findings: tuple[Finding, ...]

    @property
    def predictions(self) -> pd.DataFrame:
        """A row per case, numbered as in the table read."""
        known = {
            "row": self.dataset.rows,
            "sample": np.array([*SAMPLES, "Excluded"])[self.partition.samples],
            "observed": np.array(self.dataset.classes)[self.dataset.y],
        }
        predicted = prediction_columns(self.probabilities, self.dataset.classes, self.model.threshold)
        return pd.DataFrame(known).join(predicted)


@declared(MLPSettings)
def analyse_mlp(
    data: Any,
    model: SPSSMLPClassifier | None = None,
    *,
    settings: MLPSettings,
    progress: bool = True,
    **network: Any,
) -> MLPAnalysis:
    """Drop incomplete rows, partition the rest, fit a copy of `model`, and tabulate it.

    Only the holdout gives an unbiased error.

    Parameters
    ----------
    data : a DataFrame, a file's path, or a `Dataset` from `prepare`, with any `partition` as `reserved`.
    network : settings of `SPSSMLPClassifier`. Those that are not None replace the model's own, and the
        partition replaces its `validation_fraction`.

    Examples
    --------
    >>> from statcmp.data.examples import breast_cancer
    >>> analysis = analyse_mlp(breast_cancer(), target="diagnosis")
    >>> analysis.case_processing["n"].to_dict()
    {'Training': 341, 'Testing': 115, 'Holdout': 113, 'Valid': 569, 'Excluded': 0, 'Total': 569}
    """
    model, seed = _with_settings(model, network), settings.seed
    dataset = complete_cases(_prepared(data, settings))
    call = _call(settings, dataset, model)
    if settings.partition is None:
        parts = Partition.by_shares(dataset, settings.shares, seed)
    else:
        parts = Partition.by_column(dataset, settings.partition)
        dataset = replace(dataset, roles=dataset.roles.replace({"role": {"reserved": "partition"}}))
    _fit(model, dataset, parts, seed)
    training, seen = dataset.X.iloc[parts.rows(TRAINING)], parts.rows(TRAINING, TESTING)
    probabilities, _ = known_probabilities(model, dataset.X, training)
    judged = {
        name: _test_set(dataset, rows, probabilities, model, seed) for name, rows in parts.present.items()
    }
    scored = varied = None
    if settings.new_cases is not None:
        scored = scored_cases(
            model, dataset, training, settings.new_cases, model.threshold, allow=settings.allow
        )
    if settings.sensitivity:
        varied = sensitivity_analysis(
            model, dataset, seen, seed=seed, n_jobs=settings.n_jobs, progress=progress
        )
    return MLPAnalysis(
        dataset=dataset,
        partition=parts,
        model=model,
        probabilities=probabilities,
        case_processing=_case_processing(dataset, parts),
        summary=_summary(judged, model),
        classification=_classification(judged, dataset.classes),
        holdout=_holdout_estimates(judged["Holdout"]) if "Holdout" in judged else None,
        importance=model.variable_importance(dataset.X.iloc[seen]),
        sensitivity=varied,
        new_cases=scored,
        findings=(
            *_caveats(dataset, parts, model),
            *parts.findings,
            *dataset.findings,
            *few_rows(dataset, parameters_of(dataset.X)),
        ),
        call=call,
    )


def _with_settings(model: SPSSMLPClassifier | None, network: Mapping[str, Any]) -> SPSSMLPClassifier:
    if not isinstance(model, SPSSMLPClassifier | None):
        raise InputError("`model` must be an SPSSMLPClassifier. Name the outcome column with `target`.")
    model = SPSSMLPClassifier() if model is None else clone(model)
    if unknown := [name for name in network if name not in model.get_params()]:
        raise unknown_name("parameter", unknown[0], [*MLPSettings.model_fields, *model.get_params()])
    model.set_params(**{name: value for name, value in network.items() if value is not None})
    if model.class_weight is not None:
        raise InputError("The analysis reports unweighted errors, as SPSS does. Leave `class_weight` out.")
    return model


def _prepared(data: Any, settings: MLPSettings) -> Dataset:
    if not isinstance(data, Dataset):
        return prepare(data, **settings.part(Roles), reserved=settings.partition)
    if late := [name for name in Roles.model_fields if name in settings.model_fields_set]:
        raise InputError(f"The data set is prepared already, so give `{late[0]}` to `prepare`.")
    return data


def _call(settings: MLPSettings, dataset: Dataset, model: SPSSMLPClassifier) -> Call:
    """With the roles that the data set was prepared by, and the network's own settings."""
    with_roles = settings.model_copy(update=dict(dataset.settings or {}))
    call = Call.from_settings("mlp", with_roles, dataset.source, dataset.hidden)
    network = model.get_params()
    del network["validation_fraction"], network["class_weight"]
    return replace(call, settings={**call.settings, **as_recorded(network)})


def _fit(model: SPSSMLPClassifier, dataset: Dataset, parts: Partition, seed: int) -> None:
    """The model is never shown a holdout row."""
    rows = parts.rows(TRAINING, TESTING)
    trains = parts.samples[rows] == TRAINING
    own_seed = seed if model.random_state is None else model.random_state
    model.set_params(random_state=own_seed, validation_fraction=float(np.mean(~trains)))
    clusters = None if dataset.clusters is None else dataset.clusters[rows]
    model.fit(dataset.X.iloc[rows], dataset.y[rows], clusters, partition=trains)
    model.hidden_levels_ = dataset.hidden


def _test_set(
    dataset: Dataset, rows: np.ndarray, probabilities: np.ndarray, model: SPSSMLPClassifier, seed: int
) -> OneTestSet:
    output = ModelOutput.of_probabilities(probabilities[rows], model.threshold)
    return OneTestSet(
        Predictions(rows, np.zeros_like(rows), dataset.y[rows], {"mlp": output}).with_weights_and_clusters(
            dataset
        ),
        Scoring(seed, model.threshold),
    )


def _case_processing(dataset: Dataset, parts: Partition) -> pd.DataFrame:
    sizes = {name: len(rows) for name, rows in parts.present.items()}
    valid, total = sum(sizes.values()), dataset.flow[0][1]
    counts = pd.Series({**sizes, "Valid": valid, "Excluded": total - valid, "Total": total})
    return pd.DataFrame({"n": counts, "share": counts[:-2] / valid}, index=counts.index).rename_axis("sample")


def _summary(judged: dict[str, OneTestSet], model: SPSSMLPClassifier) -> pd.DataFrame:
    errors = {"Training": model.training_error_, "Testing": model.testing_error_, "Holdout": np.nan}
    rows = {}
    for name, test_set in judged.items():
        scores = test_set.predictions.scores("mlp", 1, ("accuracy", "auc"))
        rows[name] = {"error": errors[name], "incorrect": 1 - scores["accuracy"][0], "auc": scores["auc"][0]}
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("sample")


def _classification(judged: dict[str, OneTestSet], classes: Sequence[str]) -> pd.DataFrame:
    tested = [each.predictions for each in judged.values()]
    counts = np.concatenate(
        [confusion_counts(own.y, own.models["mlp"].labels, len(classes)) for own in tested]
    )
    index = pd.MultiIndex.from_product([list(judged), classes], names=["sample", "observed"])
    return pd.DataFrame(counts, index, list(classes))


def _holdout_estimates(test_set: OneTestSet) -> pd.DataFrame:
    rows = {metric: asdict(test_set.estimate("mlp", metric)) for metric in HOLDOUT_METRICS}
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("metric")[["estimate", "low", "high"]]


def _caveats(dataset: Dataset, parts: Partition, model: SPSSMLPClassifier) -> Iterator[Finding]:
    held = parts.rows(HOLDOUT)
    if not len(held):
        yield Finding(
            "no_holdout",
            "Nothing was held out. The training and testing cases built the network, and flatter it.",
            "Give the holdout a share, or cross-validate with the `compare` command.",
        )
    else:
        units = units_per_class(dataset.y, dataset.clusters, held)
        if units.min() < FEW_HOLDOUT_UNITS:
            yield Finding(
                "small_holdout",
                f"The holdout has {counted(units.min(), 'independent case')} of "
                f"{dataset.classes[units.argmin()]!r}, so its figures are imprecise.",
                "Cross-validate with the `compare` command, which tests on every case.",
            )
    n_weights, n_training = sum(layer.size for layer in model.weights_), len(parts.rows(TRAINING))
    if n_weights > n_training:
        yield Finding(
            "more_weights_than_cases",
            f"With {n_weights:,} weights, the network can memorise its {n_training:,} training cases.",
            "Disregard the training sample's figures.",
        )
    if len(constant := np.delete(dataset.X.columns, model.network_.coding.sources)):
        message = f"Constant in the training sample, and left out of the network: {quoted(constant)}."
        yield Finding("constant_in_training", message, severity=Severity.NOTE)
