"""A rerun of the Sylhet study, "Variable Weights Neural Network For Diabetes Classification".

Source: Islam, Ferdousi, Rahman and Bushra, Early Stage Diabetes Risk Prediction, UCI Machine Learning
Repository data set 529, doi:10.24432/C5VG8H, CC BY 4.0.

The paper's protocol splits by row, although half the rows are copies. It is run as published, and again
with each row's copies on its own side of every split.
"""

import os
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import product
from pathlib import Path
from typing import Any, cast

import numpy as np
import pandas as pd

from statcmp.data.dataset import Dataset
from statcmp.data.prepare import prepare
from statcmp.data.reading import read_table
from statcmp.data.units import Units
from statcmp.errors import InputError
from statcmp.evaluation.comparison.verdicts import verdict_table
from statcmp.evaluation.designs.choice import plan_splits
from statcmp.evaluation.designs.cross_validation import CrossValidated, CrossValidation
from statcmp.evaluation.engine.fitted import fit_findings
from statcmp.evaluation.engine.fitting import fit_models
from statcmp.evaluation.engine.predictions import Predictions
from statcmp.evaluation.reportable import Call, as_recorded
from statcmp.findings import Finding, Severity
from statcmp.models.catalog import build
from statcmp.models.folds import FitsFolds, Fold, FoldFit, Problem
from statcmp.models.foreign import ForeignModel
from statcmp.models.nets import DenseClassifier, VariableBiasClassifier, VariableWeightClassifier
from statcmp.models.nets.estimator import NetClassifier
from statcmp.models.search import GridSearch

with warnings.catch_warnings():
    # In a notebook, pooch's import of tqdm asks for widgets that are not used, and prints a path.
    warnings.filterwarnings("ignore", message="IProgress not found")
    import pooch

URL = "https://archive.ics.uci.edu/ml/machine-learning-databases/00529/diabetes_data_upload.csv"
SHA256 = "7889d9d0beb7dd1ccc58da99f72763f16afb259b5dbbaa086f8195366ff66137"
CACHE_VARIABLE = "STATCMP_DATA"
PAPER_ROWS = 500
INNER_FOLDS = 3
FOLDS_AT_ONCE = 10
# At the estimators' default rate, the smaller nets are still far from their least training loss.
LEARNING_RATE = 0.1
BY_ROW, TOGETHER = "by row", "copies together"
CROSS_VALIDATION, SPLIT = "cross-validation", "split"
METRICS = ("accuracy", "auc")
# Accuracy, as far as the available text gives it. It does not say where the variable layer was.
PAPER = pd.DataFrame(
    {CROSS_VALIDATION: [0.974, 0.974, 0.984, 0.984, 0.994, 0.994], SPLIT: [0.99, 0.99, 1, 1, 1, 1]},
    index=["random_forest", "dense", "vb_output", "vb_hidden", "vw_output", "vw_hidden"],
)
PAPER_POSITIVES = 186


def cached_file() -> Path:
    """Return the path at which the study's data file is cached."""
    return Path(os.environ.get(CACHE_VARIABLE) or pooch.os_cache("statcmp")).expanduser() / "sylhet.csv"


def fetch() -> Path:
    """Return the study's data file, which is downloaded unless it is cached."""
    file = cached_file()
    if not file.exists():
        _download(file)
    elif pooch.file_hash(str(file)) != SHA256:
        # pooch would overwrite it, but it may be somebody's own work.
        raise InputError(
            f"{str(file)!r} is not UCI's file: its checksum differs. Move it away to download afresh, "
            "or name it with `data` to use it as it is."
        )
    return file


def _download(file: Path) -> None:
    logger = pooch.get_logger()
    # Its progress message would put an absolute path into the notebook.
    was_disabled, logger.disabled = logger.disabled, True
    try:
        pooch.retrieve(URL, f"sha256:{SHA256}", fname=file.name, path=file.parent)
    except (OSError, ValueError) as error:
        cause = type(error).__name__ if isinstance(error, OSError) else "its checksum was wrong"
        raise InputError(
            f"Could not download the Sylhet data into {str(file.parent)!r} ({cause}). Get "
            "diabetes_data_upload.csv from UCI's data set 529 and name it with `data`."
        ) from error
    finally:
        logger.disabled = was_disabled


def paper_rows(data: str | Path | None = None) -> Dataset:
    """Read the 500 rows that the paper used, with identical rows as clusters."""
    table = read_table(fetch() if data is None else data)
    whole = prepare(table, target="class")
    if len(whole.y) < PAPER_ROWS or not whole.is_binary:
        raise InputError(
            f"{whole.source.name!r} is not the Sylhet table, which has two classes and at least {PAPER_ROWS} "
            "rows. Leave `data` out to download it."
        )
    kept = prepare(table.head(PAPER_ROWS), target="class", copies="together")
    flow = (
        ("Rows read", len(table)),
        ("Left out, to match the paper", len(table) - len(kept.y)),
        ("Rows analysed", len(kept.y)),
    )
    # The audit's remedies name settings that the study lacks, and its report tells of the copies itself.
    findings = [
        replace(finding, remedy="", severity=Severity.NOTE)
        for finding in kept.findings
        if finding.code != "copied_rows"
    ]
    if whole.source.sha256 != SHA256:
        message = "This file's checksum is not that of UCI's, so its rows may differ from the paper's."
        findings.append(Finding("other_file", message, "Leave `data` out to download the original."))
    return replace(kept, source=whole.source, flow=flow, findings=tuple(findings))


class SquaredError:
    """This search criterion is the Brier score, summed so that every training row counts alike."""

    label = "the Brier score"

    def losses(self, problem: Problem, folds: Sequence[Fold], fits: Sequence[FoldFit]) -> np.ndarray:
        truths = (np.eye(problem.n_classes)[problem.y[fold.test]] for fold in folds)
        errors = (fit.probabilities - truth for fit, truth in zip(fits, truths, strict=True))
        return np.array([np.square(error).sum() for error in errors])


def searched_nets(
    width: int, hidden_units: Sequence[int], penalties: Sequence[float], **training: Any
) -> dict[str, GridSearch]:
    """Build the paper's five nets, each with one candidate for every size and penalty."""
    training["learning_rate_init"] = LEARNING_RATE

    def search(kind: type[NetClassifier], sizes: Sequence[int], **settings: Any) -> GridSearch:
        pairs = list(product(sizes, penalties))
        nets = tuple(kind(units, alpha=alpha, **settings, **training) for units, alpha in pairs)
        grid = tuple({"hidden_layer_sizes": units, "alpha": alpha} for units, alpha in pairs)
        return GridSearch(nets, grid, SquaredError(), INNER_FOLDS, FOLDS_AT_ONCE)

    nets = {"dense": search(DenseClassifier, hidden_units)}
    for placement in ("output", "hidden"):
        sizes = [half_size_units(units, width, placement) for units in hidden_units]
        nets[f"vb_{placement}"] = search(VariableBiasClassifier, sizes, placement=placement)
    for placement in ("output", "hidden"):
        nets[f"vw_{placement}"] = search(VariableWeightClassifier, hidden_units, placement=placement)
    return nets


def half_size_units(dense_units: int, width: int, placement: str) -> int:
    """Count the most units that a variable-bias net can have on half the parameters of the dense net."""
    budget = DenseClassifier(dense_units).count_parameters(width) / 2
    units = 0
    while VariableBiasClassifier(units + 1, placement=placement).count_parameters(width) <= budget:
        units += 1
    if not units:
        raise InputError(f"No net has half the parameters of {dense_units} units. Raise `hidden_units`.")
    return units


@dataclass(frozen=True)
class Settings:
    """The size of a run of the Sylhet study. The defaults are those of the full study."""

    n_seeds: int = 10  # at most 10
    n_halvings: int = 20  # at most 20
    hidden_units: Sequence[int] = (16, 32)
    penalties: Sequence[float] = (0.03, 0.3, 3.0)
    epochs: int = 200
    n_trees: int = 100
    test_share: float = 0.2
    dtype: str = "float32"
    seed: int = 0

    @property
    def is_reduced(self) -> bool:
        effort = zip(self._effort(), Settings()._effort(), strict=True)
        return any(own < full for own, full in effort)

    def _effort(self) -> tuple[int, ...]:
        n_candidates = len(self.hidden_units) * len(self.penalties)
        return self.n_seeds, self.n_halvings, n_candidates, self.epochs, self.n_trees


@dataclass(frozen=True, eq=False)
class SylhetStudy:
    """The results of the Sylhet study.

    Attributes
    ----------
    runs : accuracy and AUC by design, protocol, model and seed.
    differences : each variable net against the dense one, by design and metric, laid out as
        `Comparison.differences`. With copies together the test is the split-half t; by row, the corrected t.
    candidates : by net, units and penalty: the parameter count, and the share of cross-validation's
        training folds that chose it in each design.
    seen_share : the share of test rows, in folds by row, that have a copy among the training rows.
    """

    dataset: Dataset
    settings: Settings
    runs: pd.DataFrame
    differences: pd.DataFrame
    candidates: pd.DataFrame
    seen_share: float
    findings: tuple[Finding, ...]
    call: Call

    @property
    def accuracy(self) -> pd.DataFrame:
        """The accuracy's mean, minimum and maximum over seeds, by design, protocol and model."""
        by_model = self.runs["accuracy"].groupby(["design", "protocol", "model"], sort=False)
        return by_model.agg(["mean", "min", "max"])


@dataclass(frozen=True)
class _FittedDesign:
    """Every model's fits under one way of splitting."""

    y: np.ndarray
    plans: Mapping[str, CrossValidation]
    fits: Mapping[str, Mapping[str, Sequence[FoldFit]]]  # by protocol and model

    def evidence(self, protocol: str) -> CrossValidated:
        plan = self.plans[protocol]
        return CrossValidated(
            plan, predictions=Predictions.from_fits(self.y, plan.folds, self.fits[protocol])
        )


def run_study(
    data: str | Path | None = None,
    settings: Settings | None = None,
    *,
    n_jobs: int = -1,
    progress: bool = True,
) -> SylhetStudy:
    """Run the study on a local copy of the table, or on the download."""
    settings, dataset = settings or Settings(), paper_rows(data)
    problem = Problem.from_dataset(dataset)
    width = problem.learn_coding().width
    nets = searched_nets(
        width, settings.hidden_units, settings.penalties, max_iter=settings.epochs, dtype=settings.dtype
    )
    models, designs = {**_baselines(settings), **nets}, {}
    for name, own in {BY_ROW: replace(problem, clusters=None), TOGETHER: problem}.items():
        plans = {
            CROSS_VALIDATION: _cross_validation(
                own, "corrected_t" if name == BY_ROW else "split_half", settings
            ),
            SPLIT: _percentage_splits(own, settings),
        }
        fits = {
            key: fit_models(models, own, plan, n_jobs=n_jobs, progress=progress)
            for key, plan in plans.items()
        }
        designs[name] = _FittedDesign(problem.y, plans, fits)
    runs = {
        (name, key): _runs(design.evidence(key)) for name, design in designs.items() for key in design.plans
    }
    differences = {
        (name, metric): _against_dense(design.evidence(CROSS_VALIDATION), list(nets), metric)
        for name, design in designs.items()
        for metric in METRICS
    }
    details = {
        name: [fit.details for fit in fits] for name, fits in designs[TOGETHER].fits[CROSS_VALIDATION].items()
    }
    file = None if data is None else Path(data).expanduser()
    given = {"data": file, **asdict(settings), "n_jobs": n_jobs}
    return SylhetStudy(
        dataset=dataset,
        settings=settings,
        runs=pd.concat(runs, names=["design", "protocol"]),
        differences=pd.concat(differences, names=["design", "metric"]).droplevel(-1),
        candidates=pd.concat(
            {name: _choices(name, net, designs, width) for name, net in nets.items()}, names=["net"]
        ),
        seen_share=seen_share(dataset.clusters, designs[BY_ROW].plans[CROSS_VALIDATION].folds),
        findings=(*dataset.findings, *fit_findings(details, dataset)),
        call=Call("study_sylhet", as_recorded(given), () if file is None else (str(file.resolve()),)),
    )


def seen_share(clusters: np.ndarray | None, folds: Sequence[Fold]) -> float:
    if clusters is None:
        return 0.0
    return float(
        np.concatenate([np.isin(clusters[fold.test], clusters[fold.train]) for fold in folds]).mean()
    )


def _baselines(settings: Settings) -> dict[str, FitsFolds]:
    forest = build("random_forest", {"n_estimators": settings.n_trees}, tuned=False)
    return {
        "naive_bayes": ForeignModel(build("naive_bayes", {}, tuned=False)),
        "logistic": build("logistic", {}, tuned=False),
        "tree": ForeignModel(build("tree", {}, tuned=False)),
        "random_forest": ForeignModel(forest),
    }


def _cross_validation(problem: Problem, test: str, settings: Settings) -> CrossValidation:
    """Plan the test's usual splits, cut to one repeat for each seed and to the halvings asked for."""
    plan = plan_splits(problem.y, problem.clusters, test=test, seed=settings.seed)
    return plan.first_repeats(settings.n_seeds, settings.n_halvings)


def _percentage_splits(problem: Problem, settings: Settings) -> CrossValidation:
    units, rng, folds = (
        Units.from_outcome(problem.y, problem.clusters),
        np.random.default_rng(settings.seed),
        [],
    )
    for _ in range(settings.n_seeds):
        held = units.hold_out(settings.test_share, rng)
        folds.append(Fold(np.flatnonzero(~held), np.flatnonzero(held), int(rng.integers(2**31))))
    return CrossValidation(tuple(folds), n_repeats=len(folds), n_folds=1)


def _runs(evidence: CrossValidated) -> pd.DataFrame:
    plan = evidence.plan
    by_model = {
        model: pd.DataFrame(
            {
                m: evidence.by_fold(model, m)[: plan.n_main].reshape(-1, plan.n_folds).mean(axis=1)
                for m in METRICS
            }
        )
        for model in evidence.predictions.models
    }
    return pd.concat(by_model, names=["model", "seed"])


def _against_dense(evidence: CrossValidated, nets: Sequence[str], metric: str) -> pd.DataFrame:
    results = {(net, "dense"): evidence.difference(net, "dense", metric) for net in nets if net != "dense"}
    return verdict_table(results, metric, None, evidence.deviations(list(results), metric))


def _choices(name: str, net: GridSearch, designs: Mapping[str, _FittedDesign], width: int) -> pd.DataFrame:
    nets = cast(Sequence[NetClassifier], net.candidates)
    rows = [(c.hidden_layer_sizes, c.alpha, c.count_parameters(width)) for c in nets]
    table = pd.DataFrame(rows, columns=["units", "penalty", "parameters"])
    candidates = [net.candidate_settings(position) for position in range(len(nets))]
    for key, design in designs.items():
        fits = design.fits[CROSS_VALIDATION][name][: design.plans[CROSS_VALIDATION].n_main]
        choices = [candidates.index(fit.details["chosen"]) for fit in fits]
        table[key] = np.bincount(choices, minlength=len(table)) / len(fits)
    return table.set_index(["units", "penalty"])
