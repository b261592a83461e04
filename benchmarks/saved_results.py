"""False winners of the tests for saved predictions and scores, when the methods are equally good.

Usage: python benchmarks/saved_results.py
"""

from itertools import combinations

import numpy as np
import pandas as pd
from sklearn.model_selection import RepeatedStratifiedKFold, StratifiedShuffleSplit

from statcmp.evaluation.engine.fitting import fit_models
from statcmp.evaluation.engine.predictions import Plan, Predictions
from statcmp.evaluation.saved.scores import OUT_OF_BAG_SHARE
from statcmp.models.folds import Fold
from statcmp.stats import corrected_t
from statcmp.stats.decisions import ALPHA, bonferroni
from statcmp.stats.many_tables import signed_ranks
from statcmp.studies.validity.scenarios import SCENARIOS

TABLES, COLLECTIONS = 1000, 2000


def schemes(y, seed):
    """Each way of splitting: its name, the share that a split tests, and its splits."""
    for repeats, folds in ((1, 5), (1, 10), (5, 2), (3, 5), (10, 10)):
        splitter = RepeatedStratifiedKFold(n_splits=folds, n_repeats=repeats, random_state=seed)
        yield f"{repeats} × {folds} folds", 1 / folds, splitter.split(y, y)
    for count, share in ((25, 0.25), (100, 0.2)):
        splitter = StratifiedShuffleSplit(count, test_size=share, random_state=seed)
        yield f"{count} random splits of {share:.0%}", share, splitter.split(y, y)
    draws = np.random.default_rng(seed).integers(len(y), size=(25, len(y)))
    yield "25 bootstraps", OUT_OF_BAG_SHARE, [(rows, np.delete(np.arange(len(y)), rows)) for rows in draws]


def saved_folds(scenario):
    models, rejected = dict(zip("ab", scenario.learners, strict=True)), []
    for seed in range(TABLES):
        problem = scenario.population.draw(np.random.default_rng([7, seed]))
        for name, share, splits in schemes(problem.y, seed):
            folds = tuple(Fold(train, test, 0) for train, test in splits)
            fits = fit_models(models, problem, Plan(folds, 1, len(folds)), n_jobs=1, progress=False)
            predictions = Predictions.from_fits(problem.y, folds, fits)
            a, b = (predictions.scores(model, len(folds), scenario.metrics) for model in models)
            tests = {m: corrected_t(a[m] - b[m], test_train_ratio=share / (1 - share)) for m in a}
            rejected.append({"scheme": name} | {m: test.pvalue < ALPHA for m, test in tests.items()})
    return 100 * pd.DataFrame(rejected).groupby("scheme", sort=False).mean().max(axis=1)


def by_dataset(n_datasets, n_models):
    """Each data set has a level and a spread of its own."""
    rng, rates = np.random.default_rng([7, n_datasets, n_models]), {}
    for errors, df, digits in (("normal", 1e9, 12), ("heavy tails", 2, 12), ("two decimals", 1e9, 2)):
        level, spread = (
            rng.uniform(*ends, (COLLECTIONS, n_datasets, 1)) for ends in ((0.6, 0.9), (0.003, 0.03))
        )
        collections = (level + spread * rng.standard_t(df, (COLLECTIONS, n_datasets, n_models))).round(digits)
        pvalues = (
            [signed_ranks(a - b).pvalue for a, b in combinations(scores.T, 2)] for scores in collections
        )
        rates[errors] = 100 * np.mean([bonferroni(own).adjusted.min() < ALPHA for own in pvalues])
    return rates


if __name__ == "__main__":
    print(pd.DataFrame({name: saved_folds(SCENARIOS[name]) for name in ("noise", "small", "neighbour")}))
    sizes = ((6, 2), (10, 2), (10, 5), (30, 2), (30, 5), (80, 3))
    print(pd.DataFrame({size: by_dataset(*size) for size in sizes}).T.rename_axis(["data sets", "models"]))
