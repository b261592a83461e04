"""One perceptron on one partition of a table, with the tables of SPSS's Multilayer Perceptron."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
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
from statcmp.evaluation.clinical import intervals_of
from statcmp.evaluation.complete_cases import complete_cases
from statcmp.evaluation.curves import MODEL, confusion_matrix, mean_scores, record_from_probabilities
from statcmp.evaluation.designs.base import Scoring
from statcmp.evaluation.designs.holdout import OneTestSet, units_per_class
from statcmp.evaluation.engine.predictions import Predictions
from statcmp.evaluation.mlp.parameters import MLPSettings
from statcmp.evaluation.mlp.partition import HOLDOUT, SAMPLES, TESTING, TRAINING, Partition
from statcmp.evaluation.mlp.sensitivity import Sensitivity, sensitivity_analysis
from statcmp.evaluation.new_cases import known_probabilities, prediction_columns, score_new_cases
from statcmp.evaluation.reportable import Call, Reportable, as_recorded
from statcmp.findings import Finding, Severity
from statcmp.models.spss_mlp import SPSSMLPClassifier

HOLDOUT_METRICS = ("auc", "accuracy", "sensitivity", "specificity")
FEW_HOLDOUT_UNITS = 10


@dataclass(frozen=True, repr=False)
class MLPAnalysis(Reportable):
    """What `analyse_mlp` returns: a fitted network and its tables.

    Attributes
    ----------
    dataset : Dataset
        The complete rows.
    partition : Partition
        Each row's sample.
    model : SPSSMLPClassifier
        The fitted network, whose classes are positions in `dataset.classes`.
    record : Predictions
        The network's predictions for every row.
    holdout : DataFrame or None
        Estimate, low and high of each metric in the holdout.
    importance : DataFrame
        Each predictor's importance, plain and normalized.
    sensitivity : Sensitivity or None
        Cross-validated performance under other settings, if it was asked for.
    new_cases : DataFrame or None
        The second table with its predictions.
    findings : tuple of Finding
        What the reader must know.
    """

    dataset: Dataset
    partition: Partition
    model: SPSSMLPClassifier
    record: Predictions
    holdout: pd.DataFrame | None
    importance: pd.DataFrame
    sensitivity: Sensitivity | None
    new_cases: pd.DataFrame | None
    findings: tuple[Finding, ...]

    @property
    def probabilities(self) -> np.ndarray:
        """The probabilities, rows by classes. They are NaN where a level is absent from training."""
        return self.record.models[MODEL].values

    @property
    def input_predictors(self) -> np.ndarray:
        """For each input unit, the position of its predictor."""
        return self.model.network_.coding.sources

    @property
    def samples(self) -> dict[str, Predictions]:
        """The predictions for each sample that has any rows."""
        return {name: self.record.where(rows) for name, rows in self.partition.present.items()}

    @cached_property
    def case_processing(self) -> pd.DataFrame:
        """Each sample's count `n`, and its `share` of the valid cases."""
        sizes = {name: len(rows) for name, rows in self.partition.present.items()}
        valid, total = sum(sizes.values()), self.dataset.flow[0][1]
        counts = pd.Series({**sizes, "Valid": valid, "Excluded": total - valid, "Total": total})
        return pd.DataFrame({"n": counts, "share": counts[:-2] / valid}, counts.index).rename_axis("sample")

    @cached_property
    def summary(self) -> pd.DataFrame:
        """Each sample's `error`, the share that it classifies `incorrect`, and its `auc`."""
        scores = pd.DataFrame(
            {name: mean_scores(own, ["accuracy", "auc"]) for name, own in self.samples.items()}
        ).T
        errors = pd.Series({"Training": self.model.training_error_, "Testing": self.model.testing_error_})
        columns = {"error": errors, "incorrect": 1 - scores["accuracy"], "auc": scores["auc"]}
        return pd.DataFrame(columns, scores.index, dtype=float).rename_axis("sample")

    @cached_property
    def classification(self) -> pd.DataFrame:
        """The cases of each sample and observed class, by predicted class."""
        matrices = {name: confusion_matrix(own, self.dataset.classes) for name, own in self.samples.items()}
        return pd.concat(matrices, names=["sample"]).astype(int)

    @property
    def predictions(self) -> pd.DataFrame:
        """Each case's row number in the table read, its sample, and its observed and predicted class."""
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
    """Fit and tabulate a multilayer perceptron, as SPSS's procedure of that name does.

    Incomplete rows are dropped, and the rest are divided into training, testing and holdout samples.
    The testing sample steers the training, so only the holdout gives an unbiased error.

    Parameters
    ----------
    data : DataFrame, path or Dataset
        The table. A `Dataset` from `prepare` must have any `partition` column as `reserved`.
    model : SPSSMLPClassifier, optional
        The network of which a copy is fitted. By default it has SPSS's settings.
    progress : bool, default True
        Whether to show a progress bar during the sensitivity analysis.
    **network : dict
        Settings of `SPSSMLPClassifier`. Those that are not None replace the model's own, and the
        partition replaces its `validation_fraction`.

    Returns
    -------
    MLPAnalysis
        The fitted `model`, with `case_processing`, `summary`, `classification`, `holdout`, `importance`
        and `predictions` as DataFrames. It displays its answer, and has `plot`, `report` and `save`.

    Raises
    ------
    InputError
        If a setting does not fit the table, or if over half of the cases or of a class are incomplete.

    References
    ----------
    .. [1] IBM Corporation. IBM SPSS Neural Networks: Multilayer Perceptron.
    .. [2] Møller MF. A scaled conjugate gradient algorithm for fast supervised learning. Neural Netw
       1993;6:525–33.

    Examples
    --------
    >>> from statcmp.data.examples import breast_cancer
    >>> analysis = analyse_mlp(breast_cancer(), target="diagnosis")
    >>> analysis.case_processing["n"].to_dict()
    {'Training': 341, 'Testing': 115, 'Holdout': 113, 'Valid': 569, 'Excluded': 0, 'Total': 569}
    """
    model, seed = _with_settings(model, network), settings.seed
    dataset = complete_cases(_as_dataset(data, settings))
    call = _record_call(settings, dataset, model)
    if settings.partition is None:
        parts = Partition.by_shares(dataset, settings.shares, seed)
    else:
        parts = Partition.by_column(dataset, settings.partition)
        dataset = replace(dataset, roles=dataset.roles.replace({"role": {"reserved": "partition"}}))
    _fit(model, dataset, parts, seed)
    training, seen = dataset.X.iloc[parts.rows(TRAINING)], parts.rows(TRAINING, TESTING)
    probabilities, _ = known_probabilities(model, dataset.X, training)
    record = record_from_probabilities(dataset.y, probabilities, model.threshold, clusters=dataset.clusters)
    holdout = scored = varied = None
    if len(held := parts.rows(HOLDOUT)):
        test_set = OneTestSet(record.where(held), Scoring(seed, model.threshold))
        holdout = intervals_of(test_set, [MODEL], HOLDOUT_METRICS).droplevel("model")
    if settings.new_cases is not None:
        scored = score_new_cases(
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
        record=record,
        holdout=holdout,
        importance=model.variable_importance(dataset.X.iloc[seen]),
        sensitivity=varied,
        new_cases=scored,
        findings=(
            *_caveats(dataset, parts, model),
            *parts.findings,
            *dataset.findings,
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


def _as_dataset(data: Any, settings: MLPSettings) -> Dataset:
    if not isinstance(data, Dataset):
        return prepare(data, **settings.part(Roles), reserved=settings.partition)
    if late := [name for name in Roles.model_fields if name in settings.model_fields_set]:
        raise InputError(f"The data set is prepared already, so give `{late[0]}` to `prepare`.")
    return data


def _record_call(settings: MLPSettings, dataset: Dataset, model: SPSSMLPClassifier) -> Call:
    """Record the settings, with the roles that the data set was prepared by and the network's own."""
    with_roles = settings.model_copy(update=dict(dataset.settings or {}))
    call = Call.from_settings("mlp", with_roles, dataset.source, dataset.hidden)
    network = model.get_params()
    del network["validation_fraction"], network["class_weight"]
    return replace(call, settings={**call.settings, **as_recorded(network)})


def _fit(model: SPSSMLPClassifier, dataset: Dataset, parts: Partition, seed: int) -> None:
    """Fit the model to the training and testing samples. It never sees a holdout row."""
    rows = parts.rows(TRAINING, TESTING)
    trains = parts.samples[rows] == TRAINING
    own_seed = seed if model.random_state is None else model.random_state
    model.set_params(random_state=own_seed, validation_fraction=float(np.mean(~trains)))
    clusters = None if dataset.clusters is None else dataset.clusters[rows]
    model.fit(dataset.X.iloc[rows], dataset.y[rows], clusters, partition=trains)
    model.hidden_levels_ = dataset.hidden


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
