"""Made-up populations, from which any number of tables can be drawn."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from statcmp.data.coding import Columns
from statcmp.evaluation.engine.designs.sites import FEWEST_SITE_ROWS
from statcmp.models.folds import Problem

Unit = Literal["row", "patient", "copy", "site"]

FEWEST_NEW_ROWS = 500
MISSING_SHARE = 0.2
SHARED_NOISE = {"row": 0.0, "patient": 0.7, "copy": 1.0, "site": 0.0}  # share of variance within a unit
SITE_SPREAD = 0.5  # standard deviation of a predictor's effect between sites


@dataclass(frozen=True)
class Population:
    """Gaussian predictors of unit variance, each shifted by its `effect` in one class.

    The independent unit is a row; a patient, with one outcome and correlated rows; a row and its copies;
    or a site, where outcomes are mixed and the effects are the site's own. Units differ in size.
    """

    n_units: int
    effects: tuple[float, ...]
    shares: tuple[float, ...] = (0.5, 0.5)
    exact_shares: bool = False  # otherwise the class counts vary between tables, as in a cohort
    unit: Unit = "row"
    mean_rows_per_unit: int = 1
    size_spread: float = 0  # between units, on the log scale
    is_mixed: bool = False  # see `_as_clinical`
    is_available = True

    def draw_with_new_rows(self, rng: np.random.Generator) -> tuple[Problem, Problem]:
        """A table, and many more rows to show how well its models really do."""
        n_new = max(self.n_units, FEWEST_NEW_ROWS // (10 if self.unit == "site" else 1))
        return self.draw(rng), self.draw(rng, n_new)

    def draw(self, rng: np.random.Generator, n_units: int | None = None) -> Problem:
        n_units, width = n_units or self.n_units, len(self.effects)
        sizes = 1 + rng.poisson(self.mean_rows_per_unit - 1, n_units)
        if self.size_spread:
            factors = rng.lognormal(0, self.size_spread, n_units)
            sizes = np.maximum(sizes * factors, FEWEST_SITE_ROWS).astype(int)
        units = np.repeat(np.arange(n_units), sizes)
        effects = np.array(self.effects)
        if self.unit == "site":
            y = self._classes(len(units), rng)
            effects = rng.normal(effects, SITE_SPREAD, (n_units, width))[units]
        else:
            y = self._classes(n_units, rng)[units]
        values = rng.standard_normal((len(units), width))
        if shared := SHARED_NOISE[self.unit]:
            of_units = rng.standard_normal((n_units, width))
            values = np.sqrt(1 - shared) * values + np.sqrt(shared) * of_units[units]
        shifted_class = 1 + np.arange(width) % (len(self.shares) - 1)  # each but the first, in turn
        values += effects * (y[:, None] == shifted_class)
        clusters = None if self.unit == "row" else units
        columns = _as_clinical(values, rng) if self.is_mixed else Columns.of_numbers(width)
        return Problem(values, columns, y, len(self.shares), clusters)

    def _classes(self, count: int, rng: np.random.Generator) -> np.ndarray:
        quantiles = (rng.permutation(count) + 0.5) / count if self.exact_shares else rng.random(count)
        return np.searchsorted(np.cumsum(self.shares)[:-1], quantiles)


def _as_clinical(values: np.ndarray, rng: np.random.Generator) -> Columns:
    """In place, of each four columns: skew one, cut one in two and one in three, and blank some cells."""
    values[:, 1::4] = np.exp(values[:, 1::4])
    values[:, 2::4] = values[:, 2::4] > 0.8
    values[:, 3::4] = np.digitize(values[:, 3::4], [0, 1])
    values[:, 1::2][rng.random(values[:, 1::2].shape) < MISSING_SHARE] = np.nan
    levels = (None, None, ("no", "yes"), ("low", "middle", "high")) * (values.shape[1] // 4)
    return Columns(Columns.of_numbers(values.shape[1]).names, levels)
