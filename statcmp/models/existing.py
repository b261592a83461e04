"""An existing model among those that are fitted to folds: as it is, or updated to the training rows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from statcmp.models.folds import Fold, FoldFit, Problem
from statcmp.models.logistic.likelihood import Likelihood
from statcmp.models.logistic.ridge import Ridge
from statcmp.models.stored import arithmetic
from statcmp.models.stored.schema import ModelFile, Network, Regression
from statcmp.stats.newton import maximise

UPDATES = {
    "intercept": "its intercept refitted",
    "slope": "its intercept and calibration slope refitted",
    "revise": "its coefficients refitted and shrunk towards their recalibrated values",
}
SLOPE_PENALTY = 1e-4  # keeps the slope finite where the risks separate the training rows
PENALTIES = np.geomspace(1e7, 0.1, 65)  # on the changes of standardised coefficients
CELLS_PER_STACK = 10_000_000


@dataclass(frozen=True)
class ExistingModel:
    """A model file behind the interface that fits folds. A problem's values are coded by that file.

    An update adds to the old log odds a regression on a constant, on those log odds and on the model's own
    terms (Steyerberg et al. 2004, Stat Med 23:2567–86).
    """

    file: ModelFile
    update: str | None = None

    @property
    def n_parameters(self) -> int:
        """The number of coefficients that the update estimates besides the intercept."""
        equation = self.file.equation
        if self.update == "revise" and isinstance(equation, Regression):
            return len(equation.terms)
        return int(self.update == "slope")

    def describe(self) -> str:
        how = f"with {UPDATES[self.update]}" if self.update else "applied as it is"
        return f"an existing model ({self.file.description}), {how}"

    def stack_size(self, problem: Problem, n_train: int) -> int:
        return max(CELLS_PER_STACK // len(problem.y), 1)

    def predict_folds(self, problem: Problem, folds: Sequence[Fold]) -> list[FoldFit]:
        if self.update is None:
            probabilities = arithmetic.probabilities(self.file, problem.values)
            return [FoldFit(probabilities[fold.test]) for fold in folds]
        log_odds, design = self._design(problem)
        fits = []
        for fold in folds:
            changed = log_odds[fold.test] + design[fold.test] @ _changes(
                design, log_odds, problem, fold.train
            )
            fits.append(FoldFit(np.column_stack([expit(-changed), expit(changed)])))
        return fits

    def updated_equation(self, problem: Problem, rows: np.ndarray) -> Regression | Network:
        """Update the model to these rows, and return its new equation."""
        log_odds, design = self._design(problem)
        shift, *changes = _changes(design, log_odds, problem, rows).tolist()
        slope, equation = 1 + sum(changes[:1]), self.file.equation
        if isinstance(equation, Network):
            intercept, old_slope = equation.recalibration or (0, 1)
            return equation.model_copy(
                update={"recalibration": [shift + slope * intercept, slope * old_slope]}
            )

        def changed(old: list[float], change: float) -> list[float]:
            return [*(slope * own for own in old[:-1]), slope * old[-1] + change]

        by_term = zip(equation.terms, changes[1:] or [0] * len(equation.terms), strict=True)
        terms = [
            term.model_copy(update={"coefficients": changed(term.coefficients, change)})
            for term, change in by_term
        ]
        return Regression(type="regression", intercepts=changed(equation.intercepts, shift), terms=terms)

    def _design(self, problem: Problem) -> tuple[np.ndarray, np.ndarray]:
        """Return the old log odds, and the columns whose coefficients the update estimates."""
        log_odds = arithmetic.log_odds(arithmetic.probabilities(self.file, problem.values))
        columns = [np.ones(len(log_odds)), log_odds][: 1 if self.update == "intercept" else 2]
        if self.update == "revise" and isinstance(equation := self.file.equation, Regression):
            rows = arithmetic.ScoredRows.from_values(self.file.predictors, problem.values).impute()
            columns += map(rows.term, equation.terms)
        return log_odds, np.column_stack(columns)


def _changes(design: np.ndarray, log_odds: np.ndarray, problem: Problem, rows: np.ndarray) -> np.ndarray:
    """Fit the coefficients of `design` to these rows, with the old log odds as an offset."""
    X, weights = design[rows], _effective_weights(problem, rows)
    center = np.average(X, axis=0, weights=weights)
    scale = np.sqrt(np.average((X - center) ** 2, axis=0, weights=weights))
    center[0], scale[np.ptp(X, axis=0) == 0] = 0, 1
    likelihood = Likelihood((X - center) / scale, problem.y[rows], 2, weights, offset=log_odds[rows])
    free = np.arange(min(likelihood.width, 2))
    beta = np.zeros(likelihood.width)
    beta[free] = maximise(Ridge(likelihood.on(free), SLOPE_PENALTY * free), beta[free]).beta
    if likelihood.width > 2:
        penalties = np.r_[0, SLOPE_PENALTY, np.full(likelihood.width - 2, _best_penalty(likelihood, beta))]
        beta = maximise(Ridge(likelihood, penalties), beta).beta
    beta /= scale
    beta[0] -= beta @ center
    return beta


def _effective_weights(problem: Problem, rows: np.ndarray) -> np.ndarray:
    """Scale the weights to sum to Kish's effective number of independent units, which sets the shrinkage."""
    weights = np.ones(len(rows)) if problem.weights is None else problem.weights[rows]
    by_unit = weights if problem.clusters is None else np.bincount(problem.clusters[rows], weights)
    return weights * weights.sum() / (by_unit @ by_unit)


def _best_penalty(likelihood: Likelihood, recalibrated: np.ndarray) -> float:
    """Choose the ridge penalty of the highest marginal likelihood, by Laplace's approximation."""
    point = likelihood(recalibrated)
    information = np.asarray(point.curvature)
    explained = information[2:, :2] @ np.linalg.pinv(information[:2, :2]) @ information[:2, 2:]
    curvatures, directions = np.linalg.eigh(information[2:, 2:] - explained)
    curvatures, scores, penalties = (
        curvatures.clip(min=0),
        point.gradient[2:] @ directions,
        PENALTIES[:, None],
    )
    evidence = scores**2 / (curvatures + penalties) - np.log1p(curvatures / penalties)
    return float(PENALTIES[evidence.sum(axis=1).argmax()])
