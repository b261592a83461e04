"""How much the perceptron's performance depends on its settings, one setting at a time."""

from dataclasses import dataclass
from typing import Any, get_args

import numpy as np
import pandas as pd
from sklearn.base import clone

from statcmp.data.coding import Rescale
from statcmp.data.dataset import Dataset
from statcmp.data.units import Units
from statcmp.evaluation.designs.choice import plan_splits
from statcmp.evaluation.engine.fitting import fit_models
from statcmp.evaluation.engine.predictions import Plan, Predictions
from statcmp.models.folds import FoldFit, Problem
from statcmp.models.spss_mlp import SPSSMLPClassifier
from statcmp.stats import corrected_t

HIDDEN_UNITS = (1, 2, 3, 5, 10, 20)
ITERATIONS = (1, 10, 30, 100)
TESTING_SHARES = (0, 0.1, 0.2, 0.3, 0.5)
THRESHOLDS = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)
UNITS_WHEN_ACTIVATIONS_VARY = 5

MAX_ROWS = 10_000
MAX_REPEATS = 3
SPECIFIED = "As specified"


@dataclass(frozen=True)
class Sensitivity:
    """The performance of a network's variants, as means over the folds of one shared cross-validation.

    `variants` has the index (setting, value), the model as specified first, and the columns auc, accuracy,
    difference (in AUC, from the model as specified), low and high (its corrected-t 95% interval).
    `thresholds` has sensitivity, specificity and accuracy by threshold; it is None beyond two classes.
    """

    variants: pd.DataFrame
    thresholds: pd.DataFrame | None
    n_rows: int
    n_repeats: int
    n_folds: int


def sensitivity_analysis(
    model: SPSSMLPClassifier,
    dataset: Dataset,
    rows: np.ndarray,
    *,
    seed: int = 0,
    n_jobs: int = -1,
    progress: bool = True,
) -> Sensitivity:
    """Vary hidden units, iterations, testing share, rescaling, activation and threshold.

    Variants are cross-validated within `rows` (positions in `dataset`; about 10,000 are drawn if there are
    more). Pass the training and testing rows: the holdout is then never read, and nothing is selected.
    """
    problem = _problem_within(dataset, rows, seed)
    plan = plan_splits(problem.y, problem.clusters, test="corrected_t", seed=seed).first_repeats(MAX_REPEATS)
    changes = _changed_settings(model)
    variants = {key: clone(model).set_params(random_state=None, **own) for key, own in changes.items()}
    # Variants with the same settings are fitted once, under the first one's name.
    first: dict[Any, str] = {}
    names = {key: first.setdefault(variant.settings, ": ".join(key)) for key, variant in variants.items()}
    distinct = {names[key]: variant for key, variant in variants.items()}
    fits = fit_models(distinct, problem, plan, n_jobs=n_jobs, progress=progress)
    specified = fits[names[SPECIFIED, ""]]

    def scores(own: list[FoldFit], threshold: float, *metrics: str) -> pd.DataFrame:
        predictions = Predictions.from_fits(problem.y, plan.folds, {"mlp": own}, threshold)
        return pd.DataFrame(predictions.scores("mlp", len(plan.folds), metrics))

    by_variant = {key: scores(fits[name], model.threshold, "auc", "accuracy") for key, name in names.items()}
    thresholds = None
    if dataset.is_binary:
        cuts = sorted({*THRESHOLDS, model.threshold})
        rates = [scores(specified, cut, "sensitivity", "specificity", "accuracy").mean() for cut in cuts]
        thresholds = pd.DataFrame(rates, index=pd.Index(cuts, name="threshold"))
    return Sensitivity(_summarise(by_variant, plan), thresholds, len(problem.y), plan.n_repeats, plan.n_folds)


def _changed_settings(model: SPSSMLPClassifier) -> dict[tuple[str, str], dict[str, Any]]:
    """Return the parameters that each variant changes, by the setting and value that the report shows."""
    variants: dict[tuple[str, str], dict[str, Any]] = {(SPECIFIED, ""): {}}
    for units in HIDDEN_UNITS:
        variants["Hidden units", str(units)] = {"hidden_layer_sizes": units}
    for share in TESTING_SHARES:
        variants["Testing share", f"{share:.0%}"] = {"validation_fraction": share}
    # A testing sample stops training within a few steps, and a cap would change nothing.
    for steps in ITERATIONS:
        variants["Iterations, no testing sample", str(steps)] = {"max_iter": steps, "validation_fraction": 0}
    for rescale in get_args(Rescale):
        variants["Rescaling", rescale.replace("_", " ")] = {"rescale": rescale}
    # The automatic architecture is always tanh.
    hidden = model.settings.hidden or (UNITS_WHEN_ACTIVATIONS_VARY,)
    setting = f"Activations, {' + '.join(map(str, hidden))} units"
    for activation in ("tanh", "sigmoid"):
        for output in ("softmax", "sigmoid"):
            own = {"hidden_layer_sizes": hidden, "activation": activation, "output_activation": output}
            variants[setting, f"{activation}, {output} output"] = own
    return variants


def _problem_within(dataset: Dataset, rows: np.ndarray, seed: int) -> Problem:
    if len(rows) > MAX_ROWS:
        units = Units.among(rows, dataset.y, dataset.clusters)
        rows = rows[~units.hold_out(1 - MAX_ROWS / len(rows), np.random.default_rng(seed))]
    return Problem.from_dataset(dataset).take_rows(rows)


def _summarise(by_variant: dict[tuple[str, str], pd.DataFrame], plan: Plan) -> pd.DataFrame:
    rows = []
    for scores in by_variant.values():
        gains = scores["auc"] - by_variant[SPECIFIED, ""]["auc"]
        test = corrected_t(gains.to_numpy(), test_train_ratio=1 / (plan.n_folds - 1))
        rows.append({**scores.mean(), "difference": test.difference, "low": test.low, "high": test.high})
    return pd.DataFrame(rows, index=pd.MultiIndex.from_tuples(by_variant, names=["setting", "value"]))
