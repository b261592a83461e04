"""The SPSS-style multilayer perceptron as a scikit-learn classifier."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils import check_consistent_length

from statcmp.data.coding import Rescale
from statcmp.data.names import counted
from statcmp.errors import InputError, quoted
from statcmp.models.base import TableClassifier, TableLike
from statcmp.models.devices import is_cpu, stack_multiplier
from statcmp.models.folds import Fold, FoldFit, Problem
from statcmp.models.spss_mlp import fitting
from statcmp.models.spss_mlp.fitting import TrainTestSplit, fit_stack
from statcmp.models.spss_mlp.network import HiddenActivation, OutputActivation
from statcmp.models.spss_mlp.search import MAX_STARTING_UNITS, training_memory
from statcmp.models.spss_mlp.settings import PerceptronSettings, Solver
from statcmp.models.stacked import stored_width
from statcmp.models.threads import single_thread
from statcmp.models.weights import ClassWeight, describe_class_weight, weights_or_ones, with_class_weight
from statcmp.printout import Printout, number
from statcmp.stats.scoring import predicted_classes

MAX_FOLDS_PER_STACK = 50
NUMBERS_PER_FOLD_STACK = 20_000_000


@dataclass(repr=False, eq=False)
class SPSSMLPClassifier(TableClassifier):
    """A multilayer perceptron that chooses its hidden units and trains as SPSS's procedure does.

    The defaults are those of SPSS's dialog. On a sample of about 1,000 cases at most, a search starts from
    min(g, 20, h) tanh units, then prunes or grows while the testing error falls; the best network of up to
    five searches is retrained on all training cases. SPSS does not disclose its random draws, so results
    agree with it in distribution, not digit for digit.

    Parameters
    ----------
    hidden_layer_sizes : int or tuple of one or two ints, optional
        A custom architecture. By default the size of one hidden layer is searched.
    min_units, max_units : int, default=1 and 50
        The range of the search for the number of hidden units.
    activation : {"tanh", "sigmoid"}, default="tanh"
        The activation of the hidden units. Sigmoid needs a custom architecture.
    output_activation : {"softmax", "sigmoid"}, default="softmax"
        Softmax minimises cross-entropy. Sigmoid minimises the sum of squares, and its outputs are scaled
        to sum to 1 by `predict_proba`.
    rescale : {"standardized", "normalized", "adjusted_normalized", "none"}, default="standardized"
        How the covariates are scaled, from the training cases. Factors get one input per level.
    validation_fraction : float, default=0.3
        The share of cases in the testing sample, which steers the search and stops the training.
    solver : {"scg", "batch", "mini_batch", "online"}, default="scg"
        Scaled conjugate gradient [1]_, or one of three kinds of gradient descent. It and the
        parameters down to `error_ratio` govern the final training only.
    batch_size : int or "auto", default="auto"
        The size of a mini-batch. "auto" is a tenth of the training cases, between 2 and 1,000.
    learning_rate_init, momentum : float, default=0.4 and 0.9
        The first learning rate and the momentum of gradient descent.
    learning_rate_min, learning_epochs : float and int, default=0.001 and 10
        In mini-batch and online training the rate falls to this value over this many passes.
    n_iter_no_change : int, default=1
        Stop after this many steps without a new lowest testing error.
    max_minutes : float, default=None
        Stop after this time. With a limit the seed no longer fixes the result.
    max_iter : int, default=None
        Stop after this many steps. None is twice the number of weights plus one, and at least 100.
    tol, error_ratio : float, default=1e-4 and 1e-3
        Stop when the training error changes by less than `tol` of itself, or falls below `error_ratio`
        of the error of always predicting the class shares.
    threshold : float, default=0.5
        With two classes, `predict` gives the second where its probability is at least this. A comparison
        applies its own threshold to all models instead.
    class_weight : dict or "balanced", optional
        A positive weight for each class label, which multiplies `sample_weight`; 1 for a class not named.
        "balanced" gives the classes equal total weights in the training and testing samples together.
    dtype : {"float32", "float64"}, default="float32"
        The precision of training. Predictions are made in float64.
    device : str, default="cpu"
        Where the network trains. It predicts on the CPU.
    random_state : int or RandomState, optional
        Decides the testing sample, the search's sample and the initial weights.

    Attributes
    ----------
    n_hidden_ : int
        Units in the first hidden layer.
    search_path_ : DataFrame
        A row per network visited: search, move, hidden_units, its errors on the search sample, chosen.
    weights_ : list of DataFrames
        Per layer, from the bias and the units below (rows) to the layer's units (columns).
    partition_ : ndarray
        Each row's part in the fit: 1 training, 0 testing, -1 neither.
    training_error_, testing_error_ : float
        The weighted sums of errors in the two samples. The second is NaN without a testing sample.
    error_ratio_ : float
        The training error over that of always predicting the class shares.
    n_iter_, stopping_rule_ : int and str
        The steps of the final training, and what ended it.

    References
    ----------
    .. [1] Møller (1993), "A scaled conjugate gradient algorithm for fast supervised learning",
       Neural Networks 6, 525-533.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> model = SPSSMLPClassifier(random_state=0).fit(X, y)
    >>> int(model.search_path_["hidden_units"].iloc[0]), bool(model.score(X, y) > 0.9)
    (4, True)
    """

    hidden_layer_sizes: int | Sequence[int] | None = None
    _: KW_ONLY
    min_units: int = 1
    max_units: int = 50
    activation: HiddenActivation = "tanh"
    output_activation: OutputActivation = "softmax"
    rescale: Rescale = "standardized"
    validation_fraction: float = 0.3
    solver: Solver = "scg"
    batch_size: int | Literal["auto"] = "auto"
    learning_rate_init: float = 0.4
    momentum: float = 0.9
    learning_rate_min: float = 0.001
    learning_epochs: int = 10
    n_iter_no_change: int = 1
    max_minutes: float | None = None
    max_iter: int | None = None
    tol: float = 1e-4
    error_ratio: float = 1e-3
    threshold: float = 0.5
    class_weight: ClassWeight = None
    dtype: Literal["float32", "float64"] = "float32"
    device: str = "cpu"
    random_state: Any = None

    def fit(
        self,
        X: TableLike,
        y: ArrayLike,
        groups: ArrayLike | None = None,
        partition: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Choose the network's size, and train it.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_samples, n_features)
            The predictors. Values may be missing, and a DataFrame may have text columns.
        y : array-like of shape (n_samples,)
            The class labels.
        groups : array-like of shape (n_samples,), optional
            Each row's group. A group stays on one side of every random split.
        partition : array-like of shape (n_samples,), optional
            Replaces `validation_fraction`. As in SPSS, a row trains where this is above 0, tests where it
            is 0, and is left out where it is below 0 or missing.
        sample_weight : array-like of shape (n_samples,), optional
            Each row's weight in the training and testing errors. Rows of weight 0 are left out.

        Returns
        -------
        self
            The fitted classifier.
        """
        settings = self.settings
        problem = self._validate_training_data(X, y, groups, sample_weight)
        fold = self._whole_fold(problem)
        rng = np.random.default_rng(fold.seed)
        if partition is None:
            split = TrainTestSplit.draw(problem, fold.train, settings.testing_share, rng)
        else:
            split = self._given_split(problem, fold.train, partition)
        used = np.union1d(split.training, split.testing)
        weights = weights_or_ones(with_class_weight(problem, self.class_weight, used, self.classes_))
        with single_thread():
            [self.network_] = fit_stack(problem, [split], [weights], [rng], settings)

        final = self.network_.final
        self.partition_ = np.full(len(problem.y), -1, dtype=np.int8)
        self.partition_[split.training], self.partition_[split.testing] = 1, 0
        self.n_hidden_, self.n_iter_ = final.hidden_units, final.steps
        self.stopping_rule_ = final.stop.name.lower()
        self.training_error_, self.error_ratio_ = final.training_error, final.error_ratio
        self.testing_error_ = final.testing_error if len(split.testing) else np.nan
        self.search_path_ = fitting.search_path(self.network_)
        self.weights_ = fitting.weight_tables(self.network_, self.classes_)
        return self

    def predict_proba(self, X: TableLike) -> np.ndarray:
        """Predict class probabilities. A missing or unseen value is read as the training mean or mode.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_samples, n_features)
            The predictors, as in training.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            The probabilities, in the order of `classes_`.
        """
        values = self._encode(X)
        return self.network_.probabilities(values)

    def predict(self, X: TableLike) -> np.ndarray:
        """Predict class labels.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_samples, n_features)
            The predictors, as in training.

        Returns
        -------
        ndarray of shape (n_samples,)
            The most probable class, or with two classes the second where it reaches `threshold`.
        """
        positions = predicted_classes(self.predict_proba(X), self.settings.threshold)
        return self.classes_[positions]

    def variable_importance(self, X: TableLike) -> pd.DataFrame:
        """Compute SPSS's importance of each predictor over the cases `X`.

        In each case a predictor is set to each of its levels, or to its minimum, quartiles and maximum; d is
        the mean over cases (2,000 at most) of the greatest distance between two of the resulting outputs.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_samples, n_features)
            The predictors, as in training.

        Returns
        -------
        DataFrame
            A row per predictor, largest first: `importance` is d / Σd, and `normalized` is 100 d / max d.
        """
        values = self._encode(X)
        ranges = pd.Series(fitting.mean_ranges(self.network_, values), index=list(self.columns_.names))
        table = pd.DataFrame({"importance": ranges / ranges.sum(), "normalized": 100 * ranges / ranges.max()})
        return (
            table.fillna(0).rename_axis("predictor").sort_values("importance", ascending=False, kind="stable")
        )

    @property
    def settings(self) -> PerceptronSettings:
        """The parameters, checked and grouped by the part of the algorithm that uses them."""
        return PerceptronSettings.from_estimator(self)

    def stack_size(self, problem: Problem, n_train: int) -> int:
        """Say how many folds a comparison should pass to `predict_folds` at once.

        Parameters
        ----------
        problem : Problem
            The encoded table.
        n_train : int
            The number of training rows in a fold.

        Returns
        -------
        int
            The number of folds.
        """
        width = problem.columns.most_coded
        stored = stored_width(problem.columns) if is_cpu(self.device) else width
        units = self.settings.hidden or (max(MAX_STARTING_UNITS, self.min_units),)
        per_fold = training_memory(n_train, stored, width, (*units, problem.n_classes))
        return max(
            int(min(NUMBERS_PER_FOLD_STACK / per_fold, MAX_FOLDS_PER_STACK) * stack_multiplier(self.device)),
            1,
        )

    def predict_folds(self, problem: Problem, folds: Sequence[Fold]) -> list[FoldFit]:
        """Train a network on each fold, all at once, and predict the folds' test rows.

        Parameters
        ----------
        problem : Problem
            The encoded table, with its row weights.
        folds : sequence of Fold
            The training rows, test rows and seed of each fit.

        Returns
        -------
        list of FoldFit
            Each fold's probabilities, as `fit` and `predict_proba` would give them.
        """
        settings = self.settings
        rngs = [np.random.default_rng(fold.seed) for fold in folds]
        splits = [
            TrainTestSplit.draw(problem, fold.train, settings.testing_share, rng)
            for fold, rng in zip(folds, rngs, strict=True)
        ]
        weights = [
            weights_or_ones(with_class_weight(problem, self.class_weight, fold.train)) for fold in folds
        ]
        fits = []
        for fold, fitted in zip(folds, fit_stack(problem, splits, weights, rngs, settings), strict=True):
            details = {} if settings.hidden else {"hidden_units": fitted.final.hidden_units}
            fits.append(FoldFit(fitted.probabilities(problem.values[fold.test]), details))
        return fits

    def describe(self) -> str:
        """Describe the network and its training.

        Returns
        -------
        str
            A phrase for a methods paragraph.
        """
        phrase, share = self.settings.describe_network(), self.settings.testing_share
        if share:
            phrase += (
                f", with {share:.0%} of its training rows set aside to select the network and stop early"
            )
        return phrase + describe_class_weight(self.class_weight)

    def _printout(self) -> Printout:
        units = " and ".join(str(layer.shape[1]) for layer in self.weights_[:-1])
        errors = f"training error {number(self.training_error_)}, testing error {number(self.testing_error_)}"
        note = f"Hidden units: {units}. Final training: {counted(self.n_iter_, 'step')}, {errors}."
        return Printout(
            self._title(), None if self.settings.hidden else fitting.searches_table(self.search_path_), [note]
        )

    def _given_split(self, problem: Problem, rows: np.ndarray, partition: ArrayLike) -> TrainTestSplit:
        """Split `rows` as the partition variable says."""
        check_consistent_length(problem.y, partition)
        try:
            codes = pd.Series(partition).to_numpy(dtype=float, na_value=np.nan)
        except TypeError, ValueError:
            raise InputError(
                "`partition` must hold numbers: above 0 trains, 0 tests, below 0 is held out."
            ) from None
        split = TrainTestSplit(rows[codes[rows] > 0], rows[codes[rows] == 0])
        absent = np.delete(self.classes_, problem.y[split.training])
        if len(absent):
            raise InputError(
                f"The training sample (partition above 0) has no case of class {quoted(absent)}."
            )
        return split
