"""Times the models that tune themselves beside their peers in scikit-learn and R, on one core each.

    python benchmarks/tuned.py [--peer-folds N]

The work is 10x10 cross-validation of a simulated table of 500 x 16. statcmp fits all 100 folds. A peer's time
is scaled up from the first N, on which both sides' held-out log loss is taken. Imports are left out for both.
"""

import argparse
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, partial

import numpy as np
import pandas as pd
from nets import SMALL, never_stopping, scaled, table
from r_peer import run_r
from sklearn.linear_model import LogisticRegressionCV
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV, cross_val_score
from timing import Race, Skipped, Timed, print_races, race, timed

from statcmp.data.coding import Columns
from statcmp.evaluation.designs.choice import plan_splits
from statcmp.evaluation.engine.fitting import fit_models
from statcmp.evaluation.engine.predictions import Plan
from statcmp.models.catalog import build
from statcmp.models.folds import Problem
from statcmp.models.threads import single_thread
from statcmp.models.tuned.nets import N_INNER, PENALTIES

EACH_FOLD = """
X <- as.matrix(cases[names(cases) != "y"])
mean(sapply(tests, function(held) {{
  held <- as.logical(held)
  risk <- {{ {fit_and_predict} }}
  -mean(log(ifelse(cases$y[held] == 1, risk, 1 - risk)))
}}))
"""
GLMNET = """
fit <- cv.glmnet(X[!held, ], cases$y[!held], family = "binomial", alpha = 0)
predict(fit, X[held, ], s = "lambda.min", type = "response")
"""
# Four knots, as in `splines`. Discretising is bam's quickest way.
BAM = """
smooths <- reformulate(sprintf("s(%s, bs = 'cr', k = 4)", colnames(X)), "y")
predict(bam(smooths, binomial, cases[!held, ], discrete = TRUE), cases[held, ], type = "response")
"""


@dataclass(frozen=True)
class Work:
    problem: Problem
    plan: Plan
    peer_folds: int

    def own(self, name: str) -> float:
        fits = fit_models({name: build(name, {})}, self.problem, self.plan, n_jobs=1, progress=False)[name]
        scored = zip(self.plan.folds[: self.peer_folds], fits, strict=False)
        return float(
            np.mean([log_loss(self.problem.y[fold.test], fit.probabilities) for fold, fit in scored])
        )

    def in_scikit_learn(self, classifier, dtype: type = np.float64) -> Timed:
        X, y = self.problem.values.astype(dtype), self.problem.y
        splits = [(fold.train, fold.test) for fold in self.plan.folds[: self.peer_folds]]
        run = timed(
            lambda: -cross_val_score(scaled(classifier), X, y, cv=splits, scoring="neg_log_loss").mean()
        )
        return run.scaled(len(self.plan.folds) / self.peer_folds)

    def in_r(self, package: str, fit_and_predict: str) -> Timed:
        cases = pd.DataFrame(self.problem.values).add_prefix("x").assign(y=self.problem.y)
        held = [cases.index.isin(fold.test) for fold in self.plan.folds[: self.peer_folds]]
        code = EACH_FOLD.format(fit_and_predict=fit_and_predict)
        run = run_r(code, [package], cases=cases, tests=pd.DataFrame(held, dtype=int).T)
        return run.scaled(len(self.plan.folds) / self.peer_folds)


def races(peer_folds: int) -> Iterator[Race | Skipped]:
    X, y = table(500, 16)
    problem = Problem(X.astype(float), Columns.from_numbers(X.shape[1]), y, 2)
    work = Work(problem, plan_splits(y, None, test="corrected_t", seed=0), peer_folds)
    regression = LogisticRegressionCV(scoring="neg_log_loss")
    net = never_stopping({**SMALL, "shuffle": False})
    grid = GridSearchCV(net, {"alpha": PENALTIES}, scoring="neg_log_loss", cv=N_INNER)
    net_peer = cache(partial(work.in_scikit_learn, grid, np.float32))
    contests = [
        ("ridge", "LogisticRegressionCV", partial(work.in_scikit_learn, regression), 40, 3),
        ("ridge", "cv.glmnet", partial(work.in_r, "glmnet", GLMNET), 5, 3),
        ("splines", "mgcv::bam", partial(work.in_r, "mgcv", BAM), 5, 1),
        *((name, "GridSearchCV(MLPClassifier)", net_peer, 20, 1) for name in ("dense", "vb", "vw")),
    ]
    with single_thread(), warnings.catch_warnings(action="ignore"):
        for name, peer_name, peer, target, rounds in contests:
            title = f"Tuned `{name}` against {peer_name}, timed on {peer_folds} of the 100 folds"
            own = partial(work.own, name)
            yield race(title, peer=peer, own=own, target=target, rounds=rounds, measure="log loss")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--peer-folds", type=int, default=20, choices=range(1, 101), metavar="N")
    print_races(races(parser.parse_args().peer_folds))
