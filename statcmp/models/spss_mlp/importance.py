"""SPSS's independent variable importance: how far each predictor can move the network's outputs."""

import numpy as np

from statcmp.models.spss_mlp.fitting import Fitted

MOST_CASES = 2000
FEWEST_CASES = 50
PRODUCTS_PER_PREDICTOR = 20_000_000


def mean_ranges(fitted: Fitted, values: np.ndarray) -> np.ndarray:
    """For each predictor, the mean over encoded rows of the widest distance that it can move the outputs."""
    coding = fitted.coding
    # A fixed draw, not every nth row: sorted or alternating rows must not bias the mean.
    drawn = np.random.default_rng(0).permutation(len(values))[:MOST_CASES]
    design, sources = coding.transform(values[drawn]), coding.sources
    ranges = np.zeros(values.shape[1])
    for predictor in np.unique(sources):
        inputs = np.flatnonzero(sources == predictor)
        if coding.columns.levels[predictor] is None:
            quartiles = np.nanquantile(values[:, predictor], np.linspace(0, 1, 5))[:, None]
            trials = (quartiles - coding.center[inputs]) / coding.scale[inputs]
        else:
            trials = np.eye(len(inputs))
        affordable = max(PRODUCTS_PER_PREDICTOR // len(trials) ** 2, FEWEST_CASES)
        ranges[predictor] = _widest_distances(fitted.outputs_if(design[:affordable], inputs, trials)).mean()
    return ranges


def _widest_distances(outputs: np.ndarray) -> np.ndarray:
    """From (trials, cases, classes), each case's greatest Euclidean distance between two trials."""
    widest = np.zeros(outputs.shape[1])
    for trial in range(1, len(outputs)):
        gaps = outputs[:trial] - outputs[trial]
        np.maximum(widest, np.einsum("tcr,tcr->tc", gaps, gaps).max(axis=0), out=widest)
    return np.sqrt(widest)
