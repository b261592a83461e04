"""Fitting SPSS-style perceptrons to rows, and the variable importance and tables of a fitted one."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
import torch
from scipy.special import xlogy

from statcmp.data.coding import Coding
from statcmp.data.units import Units
from statcmp.errors import InputError
from statcmp.models import stacked
from statcmp.models.devices import is_cpu
from statcmp.models.folds import Problem
from statcmp.models.spss_mlp import search
from statcmp.models.spss_mlp.network import CaseTensors, ForwardPass, Net, PaddedArchitecture, StackCases
from statcmp.models.spss_mlp.search import SearchStep, Task, TrainedWeights, best_network, run, train
from statcmp.models.spss_mlp.settings import PerceptronSettings
from statcmp.models.stacked import VALUES_CODED_AT_ONCE, SplitCoding, SplitInputs, row_blocks

SEARCH_CASES = 1000
SEARCH_TESTING_SHARE = 0.3
MAX_IMPORTANCE_CASES = 2000
MIN_IMPORTANCE_CASES = 50
PRODUCTS_PER_PREDICTOR = 20_000_000


@dataclass(frozen=True)
class TrainTestSplit:
    """Rows that train a network, and rows whose error steers the training."""

    training: np.ndarray
    testing: np.ndarray

    @classmethod
    def draw(cls, problem: Problem, rows: np.ndarray, share: float, rng: np.random.Generator) -> Self:
        """Set aside a random `share` of the rows for testing, stratified by class and with clusters whole."""
        is_testing = Units.among(rows, problem.y, problem.clusters).hold_out(share, rng)
        return cls(rows[~is_testing], rows[is_testing])


@dataclass(frozen=True)
class FittedNetwork:
    """A fitted network, with its coding of the inputs and the searches that chose its size."""

    settings: PerceptronSettings
    coding: Coding
    searches: list[list[SearchStep]]
    final: TrainedWeights

    def probabilities(self, values: np.ndarray) -> np.ndarray:
        """Return the class probabilities of encoded rows. Sigmoid outputs are scaled to sum to 1."""
        net = self.final.net
        outputs = np.empty((len(values), len(net[-1])))
        for block in row_blocks(len(values), VALUES_CODED_AT_ONCE // (self.coding.width + len(net[0]))):
            outputs[block] = self._outputs(net, self.coding.transform(values[block]))
        np.maximum(outputs, np.finfo(float).tiny, out=outputs)
        return outputs / outputs.sum(axis=1, keepdims=True)

    def outputs_if(self, design: np.ndarray, inputs: np.ndarray, trials: np.ndarray) -> np.ndarray:
        """Return the outputs, (trials, rows, classes), with the `inputs` set to each row of `trials`."""
        first, *rest = self.final.net
        own = first[:, inputs + 1]
        sums_of_others = design @ first[:, 1:].T - design[:, inputs] @ own.T
        # The first layer's sums replace the design, so the cost does not grow with the network's inputs.
        identity_layer = np.column_stack([first[:, 0], np.eye(len(first))])
        return np.stack(
            [self._outputs((identity_layer, *rest), sums_of_others + sums) for sums in trials @ own.T]
        )

    def _outputs(self, net: Net, design: np.ndarray) -> np.ndarray:
        """Compute the outputs in float64 on the CPU, so that a row's do not depend on the other rows."""
        network = PaddedArchitecture.from_nets([net], design.shape[1], self.settings.activations)
        inputs = stacked.stack_inputs([design], torch.float64, "cpu")
        unlabelled = CaseTensors(inputs, inputs[:, :0], inputs[:, :1], np.array([len(design)]))
        return ForwardPass(network, network.pack([net], [1]), unlabelled).outputs()[0].T


@torch.inference_mode()
def fit_stack(
    problem: Problem,
    splits: Sequence[TrainTestSplit],
    weights: Sequence[np.ndarray],
    rngs: Sequence[np.random.Generator],
    settings: PerceptronSettings,
) -> list[FittedNetwork]:
    """Fit a network to each split, from that split's rows and generator alone.

    Each fit has its own `weights` for the problem's rows, since balanced class weights differ between folds.
    """
    codings = [
        problem.learn_coding(
            split.training, indicators="all", rescale=settings.rescale, weights=own[split.training]
        )
        for split, own in zip(splits, weights, strict=True)
    ]
    split_codings = SplitCoding.from_codings(codings, look_up=is_cpu(settings.device))

    def stack_cases(splits: Sequence[TrainTestSplit]) -> StackCases:
        rows = [split.training for split in splits]
        training = _cases(problem, rows, weights, split_codings, settings)
        testing = _cases(problem, [split.testing for split in splits], weights, split_codings, settings)
        null_errors = [
            _null_error(problem.y[at], own[at], settings) for at, own in zip(rows, weights, strict=True)
        ]
        return StackCases(training, testing, np.array(null_errors), max(coding.width for coding in codings))

    search_splits = [_search_split(problem, split, rng) for split, rng in zip(splits, rngs, strict=True)]
    tasks = [
        _choose_network(coding.width, problem.n_classes, len(split.training), settings, rng)
        for coding, split, rng in zip(codings, splits, rngs, strict=True)
    ]
    searches = run(tasks, stack_cases(search_splits), settings.activations)
    chosen = [best_network([visit for visits in own for visit in visits]).net for own in searches]
    finals = train(chosen, stack_cases(splits), settings.activations, settings.optimiser(rngs))
    if not all(np.isfinite(final.training_error + final.testing_error) for final in finals):
        raise InputError(
            "The network's error overflowed. Rescale the covariates, or correct their extreme values."
        )
    return [FittedNetwork(settings, *parts) for parts in zip(codings, searches, finals, strict=True)]


def _choose_network(
    n_inputs: int, n_outputs: int, n_training: int, settings: PerceptronSettings, rng: np.random.Generator
) -> Task[list[list[SearchStep]]]:
    if settings.hidden:
        start = yield from search.train_from_random_starts((n_inputs, *settings.hidden, n_outputs), rng)
        return [[SearchStep("start", start)]]
    low, high = settings.min_units, settings.max_units
    units = min(max(search.starting_units(n_inputs, n_outputs, n_training), low), high)
    return (yield from search.search_repeatedly((n_inputs, units, n_outputs), low, high, rng))


def _search_split(problem: Problem, split: TrainTestSplit, rng: np.random.Generator) -> TrainTestSplit:
    """Draw the search's sample: about 1,000 cases at most, from the testing sample too if there is one."""
    if not len(split.testing):
        split = TrainTestSplit.draw(problem, split.training, SEARCH_TESTING_SHARE, rng)
    share = SEARCH_CASES / (len(split.training) + len(split.testing))
    if share < 1:
        split = TrainTestSplit(
            *(_subsample(rows, problem.y[rows], share, rng) for rows in (split.training, split.testing))
        )
    # With one unit in each class nothing can be set aside, and networks are judged on their training cases.
    return split if len(split.testing) else TrainTestSplit(split.training, split.training)


def _subsample(rows: np.ndarray, y: np.ndarray, share: float, rng: np.random.Generator) -> np.ndarray:
    """Draw the same share of each class, rounded up so that a rare class is not lost."""
    by_class = [rows[y == label] for label in np.unique(y)]
    drawn = (rng.choice(own, int(np.ceil(share * len(own))), replace=False) for own in by_class)
    return np.concatenate([rows[:0], *drawn])


def _cases(
    problem: Problem,
    rows: Sequence[np.ndarray],
    weights: Sequence[np.ndarray],
    codings: Sequence[SplitCoding],
    settings: PerceptronSettings,
) -> CaseTensors:
    storage, pairs = (settings.dtype, settings.device), list(zip(rows, codings, strict=True))
    dense = stacked.stack_inputs(
        [_design(problem, own, c.dense, settings.dtype) for own, c in pairs], *storage
    )
    inputs: stacked.Inputs = dense
    if len(codings[0].looked_up):
        # Feature 0 is the bias.
        dense_features = [np.r_[0, coding.dense_columns + 1][None] for coding in codings]
        active_features = [coding.active_columns(problem.values[own]).T + 1 for own, coding in pairs]
        features = (
            stacked.stack_padded(part, torch.int64, "cpu") for part in (dense_features, active_features)
        )
        inputs = SplitInputs(dense, *features)
    targets = stacked.stack_targets([problem.y[own] for own in rows], problem.n_classes, *storage)
    row_weights = stacked.stack_padded(
        [own[None, at] for at, own in zip(rows, weights, strict=True)], *storage
    )
    return CaseTensors(inputs, targets, row_weights, np.array([len(own) for own in rows]))


def _design(problem: Problem, rows: np.ndarray, coding: Coding, dtype: torch.dtype) -> np.ndarray:
    design = torch.empty((len(rows), coding.width), dtype=dtype).numpy()
    for block in row_blocks(len(rows), VALUES_CODED_AT_ONCE // (coding.width + 1)):
        design[block] = coding.transform(problem.values[rows[block]])
    return design


def _null_error(y: np.ndarray, weights: np.ndarray, settings: PerceptronSettings) -> float:
    """Return the error of always predicting each class's weighted share."""
    totals = np.bincount(y, weights)
    shares = totals / totals.sum()
    is_softmax = settings.activations.output == "softmax"
    return float(-xlogy(totals, shares).sum() if is_softmax else totals @ (1 - shares) / 2)


def mean_ranges(fitted: FittedNetwork, values: np.ndarray) -> np.ndarray:
    """Return, for each predictor, the mean over encoded rows of how far it can move the outputs."""
    coding = fitted.coding
    # A fixed draw, not every nth row: sorted or alternating rows must not bias the mean.
    drawn = np.random.default_rng(0).permutation(len(values))[:MAX_IMPORTANCE_CASES]
    design, sources = coding.transform(values[drawn]), coding.sources
    ranges = np.zeros(values.shape[1])
    for predictor in np.unique(sources):
        inputs = np.flatnonzero(sources == predictor)
        if coding.columns.levels[predictor] is None:
            quartiles = np.nanquantile(values[:, predictor], np.linspace(0, 1, 5))[:, None]
            trials = (quartiles - coding.center[inputs]) / coding.scale[inputs]
        else:
            trials = np.eye(len(inputs))
        affordable = max(PRODUCTS_PER_PREDICTOR // len(trials) ** 2, MIN_IMPORTANCE_CASES)
        ranges[predictor] = _widest_distances(fitted.outputs_if(design[:affordable], inputs, trials)).mean()
    return ranges


def _widest_distances(outputs: np.ndarray) -> np.ndarray:
    """Return each case's greatest distance between two trials, from outputs (trials, cases, classes)."""
    widest = np.zeros(outputs.shape[1])
    for trial in range(1, len(outputs)):
        gaps = outputs[:trial] - outputs[trial]
        np.maximum(widest, np.einsum("tcr,tcr->tc", gaps, gaps).max(axis=0), out=widest)
    return np.sqrt(widest)


def search_path(fitted: FittedNetwork) -> pd.DataFrame:
    """Tabulate every network that the searches visited, and mark the chosen one."""
    chosen = best_network([visit for visits in fitted.searches for visit in visits])
    facts = ["hidden_units", "training_error", "testing_error", "error_ratio"]
    rows = [
        (number, visit.move, *(getattr(visit.trained, fact) for fact in facts), visit.trained is chosen)
        for number, visits in enumerate(fitted.searches, 1)
        for visit in visits
    ]
    return pd.DataFrame(rows, columns=["search", "move", *facts, "chosen"])


def weight_tables(fitted: FittedNetwork, classes: np.ndarray) -> list[pd.DataFrame]:
    """Tabulate each layer's weights, with the units labelled as SPSS labels them."""
    net = fitted.final.net
    hidden = [
        [f"H({depth}:{unit + 1})" for unit in range(len(layer))] for depth, layer in enumerate(net[:-1], 1)
    ]
    units = [fitted.coding.names, *hidden, list(classes)]
    return [
        pd.DataFrame(layer.T, index=["(Bias)", *units[depth]], columns=units[depth + 1])
        for depth, layer in enumerate(net)
    ]


def searches_table(path: pd.DataFrame) -> pd.DataFrame:
    """Summarise `search_path_` in a row per search: the sizes in the order tried, and its best network."""
    rows = {}
    for number, visits in path.groupby("search"):
        best = visits.sort_values(["chosen", "testing_error"], ascending=[False, True]).iloc[0]
        rows[number] = {
            "Units tried": ", ".join(map(str, visits["hidden_units"])),
            "Best": f"{best['hidden_units']}, chosen" if best["chosen"] else str(best["hidden_units"]),
            "Testing error": best["testing_error"],
        }
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("Search")
