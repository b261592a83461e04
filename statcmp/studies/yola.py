"""The Yola study's protocol, on your records or on a synthetic cohort."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.base import clone

from statcmp.data.coding import Columns
from statcmp.data.dataset import Dataset
from statcmp.data.parameters import ReadingOptions, Roles
from statcmp.data.provenance import with_source
from statcmp.data.reading import typed_table
from statcmp.data.reading.levels import as_categorical
from statcmp.errors import InputError
from statcmp.evaluation.comparison.compare import compare
from statcmp.evaluation.comparison.result import Comparison
from statcmp.evaluation.engine.progress import progress_bar
from statcmp.evaluation.logistic.analysis import analyse_logistic
from statcmp.evaluation.logistic.result import LogisticAnalysis
from statcmp.evaluation.mlp.analysis import MLPAnalysis, analyse_mlp
from statcmp.evaluation.mlp.partition import HOLDOUT, SAMPLES, TESTING, TRAINING
from statcmp.evaluation.reportable import Call, as_recorded
from statcmp.models.base import TableClassifier
from statcmp.models.folds import Fold, FoldFit, Problem
from statcmp.models.logistic import IRLSLogisticRegression
from statcmp.models.spss_mlp import SPSSMLPClassifier
from statcmp.stats import mcnemar
from statcmp.studies.yola_published import N_EVENTS, N_NON_EVENTS, paired_tables

TARGET, EVENT, NON_EVENT = "diabetes", "diabetic", "not diabetic"
# Log odds per unit. They are invented: large enough for about 90% accuracy, with one predictor idle.
# The constant gives the study's prevalence, so that drawing its exact counts leaves the model true.
TRUTH = pd.Series(
    {"const": -32.03, "glucose": 0.15, "pressure": 0.0, "insulin": 0.005, "mass": 0.25, "age": 0.1}
)
NOTE = "Synthetic data, drawn from a known logistic model. They say nothing about diabetes or about Yola."
LOGISTIC, MLP, FACTOR_MLP = "logistic", "MLP", "factor MLP"
SHARES = (70, 20, 10)
# SPSS's partial correlation R has no test of its own, so the study's removal is taken to be by Wald's.
REMOVAL: dict[str, Any] = {"selection": "backward", "removal": "wald", "p_remove": 0.05}
N_FRESH = 20_000  # new synthetic rows, which give a model's true accuracy
MAX_FACTOR_LEVELS = 1_000


def synthetic_cohort(seed: int = 0) -> pd.DataFrame:
    """Simulate 553 women, 306 of them diabetic, whose outcomes follow `TRUTH`.

    >>> synthetic_cohort()["diabetes"].value_counts().to_dict()
    {'diabetic': 306, 'not diabetic': 247}
    """
    pool = synthetic_population(10 * (N_EVENTS + N_NON_EVENTS), np.random.default_rng(seed))
    quota = pool[TARGET].eq(EVENT).map({True: N_EVENTS, False: N_NON_EVENTS})
    table, source = typed_table(pool[pool.groupby(TARGET).cumcount() < quota].reset_index(drop=True))
    return with_source(table, replace(source, name="Synthetic cohort", notes=(NOTE,)))


def synthetic_population(n: int, rng: np.random.Generator) -> pd.DataFrame:
    """Simulate correlated measurements, rounded as a clinic does, and an outcome at its true risk."""
    metabolic, ageing, *own = rng.standard_normal((7, n))
    table = pd.DataFrame(
        {
            "glucose": np.rint(135 * np.exp(0.14 * metabolic + 0.04 * ageing + 0.18 * own[0])),
            "pressure": 2 * np.rint((76 + 3 * metabolic + 4 * ageing + 10 * own[1]) / 2),
            "insulin": 5 * np.rint(120 * np.exp(0.3 * metabolic + 0.4 * own[2]) / 5),
            "mass": np.rint(30 * np.exp(0.1 * metabolic + 0.16 * own[3])),
            "age": np.rint(18 + 62 * expit(0.65 * ageing + 0.35 * own[4] - 0.5)),
        }
    )
    return table.assign(**{TARGET: np.where(rng.random(n) < true_risk(table), EVENT, NON_EVENT)})


def true_risk(table: pd.DataFrame) -> np.ndarray:
    slopes = TRUTH.drop("const")
    return expit(TRUTH["const"] + table[slopes.index].to_numpy(dtype=float) @ slopes.to_numpy())


@dataclass(frozen=True)
class YolaStudy:
    """The results of the Yola study's protocol.

    `partitions` has a row per seed and model: accuracy by sample, input and hidden units, cases lost,
    the holdout's McNemar test against logistic regression, and for synthetic data the true accuracy.
    """

    is_synthetic: bool
    published_tables: pd.DataFrame
    entered: LogisticAnalysis
    reduced: LogisticAnalysis
    network: MLPAnalysis
    partitions: pd.DataFrame
    comparison: Comparison
    best_accuracy: float  # that of the true risks; NaN for real records
    call: Call


def yola_study(
    data: pd.DataFrame | str | Path | None = None,
    *,
    n_partitions: int = 30,
    test: str = "split_half",
    dtype: str = "float64",
    seed: int = 0,
    n_jobs: int = -1,
    progress: bool = True,
    **roles: Any,
) -> YolaStudy:
    """Run the protocol on a table, with `target` and the other `roles` of `prepare`, or on synthetic data."""
    fresh = None
    if data is None:
        data = synthetic_cohort(seed)
        roles = {"target": TARGET, "positive": EVENT}
        fresh = synthetic_population(N_FRESH, np.random.default_rng([seed, 1]))
    running: dict[str, Any] = {"seed": seed, "n_jobs": n_jobs, "progress": progress}
    entered = analyse_logistic(data, **roles, **running)
    dataset = entered.dataset
    if not dataset.is_binary:
        raise InputError("The Yola protocol needs two classes. Name the event's labels in `positive`.")
    reduced = analyse_logistic(data, **roles, **REMOVAL, **running)
    assert isinstance(entered, LogisticAnalysis) and isinstance(reduced, LogisticAnalysis)
    mlp = SPSSMLPClassifier(validation_fraction=SHARES[1] / sum(SHARES[:2])).set_params(dtype=dtype)
    models: dict[str, Any] = {LOGISTIC: IRLSLogisticRegression(**REMOVAL), MLP: mlp}
    if dataset.X.nunique().sum() <= MAX_FACTOR_LEVELS:
        models[FACTOR_MLP] = NumbersAsFactors(mlp)
    rows: list[dict[str, Any]] = []
    with progress_bar(n_partitions, "Partitions", "partition", show=progress) as bar:
        for partition_seed in range(seed, seed + n_partitions):
            rows += _one_partition(dataset, models, partition_seed, fresh)
            bar.update()
    of_data = ("data", "second_sheet", *Roles.model_fields, *ReadingOptions.model_fields)
    given = {name: entered.call.settings[name] for name in of_data}
    given |= {"n_partitions": n_partitions, "test": test, "dtype": dtype, "seed": seed, "n_jobs": n_jobs}
    roles.update(predictors=list(dataset.X), exclude=None)
    return YolaStudy(
        is_synthetic=fresh is not None,
        published_tables=paired_tables(),
        entered=entered,
        reduced=reduced,
        network=analyse_mlp(dataset, mlp, shares=SHARES, sensitivity=True, **running),
        partitions=pd.DataFrame(rows).set_index(["seed", "model"]),
        comparison=compare(
            with_source(dataset.table.copy(), dataset.source),
            **roles,
            models=models,
            metric="accuracy",
            reference=LOGISTIC,
            test=test,
            **running,
        ),
        best_accuracy=np.nan if fresh is None else _accuracy(true_risk(fresh) >= 0.5, fresh),
        call=Call("study_yola", as_recorded(given), entered.call.inputs),
    )


@dataclass(frozen=True)
class NumbersAsFactors:
    """A perceptron that gives every distinct number in a training fold an input unit of its own."""

    model: SPSSMLPClassifier

    def stack_size(self, problem: Problem, n_train: int) -> int:
        return self.model.stack_size(_with_levels(problem), n_train)

    def predict_folds(self, problem: Problem, folds: Sequence[Fold]) -> list[FoldFit]:
        return self.model.predict_folds(_with_levels(problem), folds)

    def describe(self) -> str:
        return f"{self.model.describe()}, with every predictor entered as a factor"


def _with_levels(problem: Problem) -> Problem:
    frame = pd.DataFrame(problem.values, columns=list(problem.columns.names)).astype("category")
    columns = Columns.from_frame(frame)
    return replace(problem, values=columns.encode(frame), columns=columns)


def _as_factors(X: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame({name: as_categorical(column) for name, column in X.items()})


def _one_partition(
    dataset: Dataset, models: dict[str, Any], seed: int, fresh: pd.DataFrame | None
) -> Iterator[dict[str, Any]]:
    """Fit all models to one 70/20/10 partition. Logistic regression learns from all that a net sees."""
    codings = {MLP: pd.DataFrame.copy} | ({FACTOR_MLP: _as_factors} if FACTOR_MLP in models else {})
    networks = {
        name: analyse_mlp(replace(dataset, X=code(dataset.X)), models[MLP], shares=SHARES, seed=seed)
        for name, code in codings.items()
    }
    parts = networks[MLP].partition
    seen = parts.rows(TRAINING, TESTING)
    groups = None if dataset.clusters is None else dataset.clusters[seen]
    logistic = clone(models[LOGISTIC]).fit(dataset.X.iloc[seen], dataset.y[seen], groups=groups)
    labels = logistic.predict(dataset.X)

    def truth(model: TableClassifier, name: str) -> dict[str, float]:
        if fresh is None:
            return {}
        return {"true": _accuracy(model.predict(codings[name](fresh[dataset.X.columns])) == 1, fresh)}

    is_right = pd.Series(labels == dataset.y)
    by_sample = {"Training": is_right[seen].mean(), "Holdout": is_right[parts.rows(HOLDOUT)].mean()}
    yield {"seed": seed, "model": LOGISTIC, **by_sample, **truth(logistic, MLP)}
    for name, network in networks.items():
        yield {
            "seed": seed,
            "model": name,
            **(1 - network.summary["incorrect"]).reindex(SAMPLES),
            **truth(network.model, name),
            "input_units": len(network.model.weights_[0]) - 1,
            "hidden_units": network.model.n_hidden_,
            "lost": sum(count for _, count in network.partition.exclusions),
            **_holdout_test(network, labels),
        }


def _holdout_test(network: MLPAnalysis, logistic_labels: np.ndarray) -> dict[str, float]:
    rows, dataset = network.partition.rows(HOLDOUT), network.dataset
    clusters = None if dataset.clusters is None else dataset.clusters[rows]
    if len(np.unique(rows if clusters is None else clusters)) < 2:
        return {"difference": np.nan, "pvalue": np.nan}
    labels = (network.probabilities[rows, 1] >= network.model.threshold).astype(int)
    test = mcnemar(dataset.y[rows], labels, logistic_labels[rows], clusters=clusters)
    return {"difference": test.difference, "pvalue": test.pvalue}


def _accuracy(predicts_event: np.ndarray, fresh: pd.DataFrame) -> float:
    return float(np.mean(predicts_event == (fresh[TARGET] == EVENT)))
