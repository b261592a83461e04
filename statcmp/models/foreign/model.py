"""Fitting a clone of the user's estimator in each fold."""

import io
import random
import sys
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, redirect_stdout
from dataclasses import dataclass, field
from numbers import Real
from typing import Any

import numpy as np
from sklearn import config_context, get_config
from sklearn.base import clone

from statcmp.models.folds import Fold, FoldFit, Inputs, LabelledFoldFit, Problem
from statcmp.models.foreign.inputs import Reader
from statcmp.models.foreign.outputs import number_class_weights, predictions_of
from statcmp.models.foreign.parts import is_frozen, parts_of, predicting_parts
from statcmp.models.foreign.routing import check_takes_weights, fit_with_metadata
from statcmp.models.spelling import constructor_text

ROWS_PER_TASK = 5_000
_GLOBAL_GENERATORS = threading.RLock()  # threads share them, and would draw each other's numbers


@dataclass(frozen=True)
class Trained:
    """A fitted estimator, with what it needs to predict other rows."""

    estimator: Any
    reader: Reader
    labels: np.ndarray
    config: Mapping[str, Any]

    def predict(self, problem: Problem, rows: np.ndarray) -> LabelledFoldFit:
        with config_context(**self.config):
            X = self.reader.read(problem, rows)
            return predictions_of(self.estimator, X, self.labels)

    def threshold(self, problem: Problem, rows: np.ndarray) -> float:
        """Return the event's risk from which `predict` gives the event; NaN if it follows another rule.

        An estimator may apply its threshold to the other class or to scores, so these rows must bear it out.
        """
        with repeatably(0):
            fit = self.predict(problem, rows)
        parts = predicting_parts(self.estimator)
        stated = (getattr(part, name, None) for part in parts for name in ("best_threshold_", "threshold"))
        own = next((float(value) for value in stated if isinstance(value, Real)), 0.5)
        risks = fit.probabilities[:, -1]
        for threshold in (own, 1 - own) if fit.output == "probabilities" and 0 <= own <= 1 else ():
            if ((fit.labels == (risks >= threshold)) | np.isclose(risks, threshold)).all():
                return threshold
        return np.nan


@dataclass(frozen=True, eq=False)
class ForeignModel:
    """Any scikit-learn classifier behind the interface that fits many folds."""

    estimator: Any
    inputs: Inputs = "coded"
    labels: np.ndarray | None = None  # of the classes; by default 0, 1, ...
    # scikit-learn keeps its settings by thread, so a worker would not know them.
    config: Mapping[str, Any] = field(default_factory=get_config)

    def stack_size(self, problem: Problem, n_train: int) -> int:
        return min(max(ROWS_PER_TASK // n_train, 1), 10)

    def predict_folds(self, problem: Problem, folds: Sequence[Fold]) -> list[FoldFit]:
        fits: list[FoldFit] = []
        for fold in folds:
            with repeatably(fold.seed):
                fits.append(self.train(problem, fold).predict(problem, fold.test))
        return fits

    def describe(self) -> str:
        return constructor_text(self.estimator)

    def check_weights(self, problem: Problem) -> None:
        """Refuse a problem whose rows have weights if the estimator cannot take them."""
        if problem.weights is not None:
            check_takes_weights(self.estimator)

    def train(self, problem: Problem, fold: Fold) -> Trained:
        """Fit a clone. Call it within `repeatably`."""
        labels = np.arange(problem.n_classes) if self.labels is None else self.labels
        y = labels[problem.y[fold.train]]
        reader = Reader.learn(self.estimator, self.inputs, problem, fold.train)
        clusters = None if problem.clusters is None else problem.clusters[fold.train]
        with config_context(**self.config):
            estimator = _seeded_clone(self.estimator, fold.seed)
            if self.labels is not None:
                number_class_weights(estimator, labels)
            X, weights = reader.read(problem, fold.train), problem.row_weights(fold.train)
            fit_with_metadata(estimator, X, y, clusters, weights)
        return Trained(estimator, reader, labels, self.config)


def _seeded_clone(estimator: Any, seed: int) -> Any:
    copy = clone(estimator)
    for part in parts_of(copy):
        if is_frozen(part):
            continue
        for name, value in part.get_params(deep=False).items():
            if name.endswith("random_state") and value is None:
                part.set_params(**{name: seed})
            elif name == "n_jobs" and value is None and not type(part).__module__.startswith("sklearn."):
                part.set_params(n_jobs=1)  # for LightGBM, None is every core
            elif hasattr(value, "get_n_splits") and getattr(value, "random_state", 0) is None:
                value.random_state = seed
    return copy


@contextmanager
def repeatably(seed: int) -> Iterator[None]:
    """Seed the global generators, which some estimators draw from, and put them back afterwards.

    What the estimator prints is dropped: over hundreds of fits it would bury the result.
    """
    with _GLOBAL_GENERATORS, ExitStack() as restore:
        restore.callback(random.setstate, random.getstate())
        restore.callback(np.random.set_state, np.random.get_state())  # noqa: NPY002
        random.seed(seed)
        np.random.seed(seed % 2**32)  # noqa: NPY002
        if torch := sys.modules.get("torch"):
            restore.callback(torch.set_rng_state, torch.get_rng_state())
            torch.default_generator.manual_seed(seed)
            if torch.cuda.is_initialized():
                torch.cuda.manual_seed_all(seed)
        # Threads share one standard output, and would put back each other's.
        if threading.current_thread() is threading.main_thread():
            restore.enter_context(redirect_stdout(io.StringIO()))
        yield
