"""The models of plain_report.ipynb, as a careful user of scikit-learn, torch and LightGBM would write them.

The grids are no larger than the part of its grids that statcmp usually tries in one fold, and are judged
as it judges them: by log loss in three inner folds.
"""

import numpy as np
from plain_torch import PlainTorchClassifier
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV
from sklearn.model_selection import GridSearchCV
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import SplineTransformer

INNER = {"cv": 3, "scoring": "neg_log_loss"}
PENALTIES = [0.5, 2, 8, 32]
HIDDEN_UNITS = [(3,), (6,), (9,)]
LEAVES = [2, 4, 8, 16]


def untuned(n_rows: int, seed: int) -> dict:
    """One MLPClassifier of fixed size stands in for the self-sizing perceptron."""
    steps = {"learning_rate_init": 0.03, "max_iter": 100, "n_iter_no_change": 100, "batch_size": n_rows}
    return {
        "logistic": LogisticRegression(),
        "mlp": MLPClassifier((7,), activation="tanh", random_state=seed),
        "dense": MLPClassifier((32,), alpha=4.0, shuffle=False, random_state=seed, **steps),
        "vb": PlainTorchClassifier("vb", random_state=seed),
        "vw": PlainTorchClassifier("vw", random_state=seed),
    }


def tuned(n_rows: int, seed: int) -> dict:
    plain = untuned(n_rows, seed)
    basis = SplineTransformer(4, extrapolation="linear")
    return {
        "logistic": plain["logistic"],
        "splines": make_pipeline(basis, LogisticRegressionCV(Cs=np.logspace(-1, 2, 5), **INNER)),
        "mlp": GridSearchCV(plain["mlp"], {"hidden_layer_sizes": HIDDEN_UNITS}, **INNER),
        **{net: GridSearchCV(plain[net], {"alpha": PENALTIES}, **INNER) for net in ("dense", "vb", "vw")},
        "boosting": TunedLightGBM(seed),
    }


class TunedLightGBM:
    """Chooses the leaves, and the rounds by early stopping, with LightGBM's own cross-validation."""

    def __init__(self, seed: int) -> None:
        self.seed = seed

    def fit(self, X: np.ndarray, y: np.ndarray) -> TunedLightGBM:
        import lightgbm  # the untuned notebook should not pay for it

        shared = {"objective": "binary", "learning_rate": 0.2, "min_data_in_leaf": 10, "lambda_l2": 1}
        shared |= {"max_bin": 63, "num_threads": 1, "force_col_wise": True, "verbose": -1, "seed": self.seed}
        rows, trials = lightgbm.Dataset(X, y, free_raw_data=False), []
        for leaves in LEAVES:
            stopping = [lightgbm.early_stopping(10, verbose=False)]
            curve = lightgbm.cv(shared | {"num_leaves": leaves}, rows, 500, nfold=3, callbacks=stopping)
            losses = curve["valid binary_logloss-mean"]
            trials.append((losses[-1], leaves, len(losses)))
        _, leaves, rounds = min(trials)
        self.booster = lightgbm.train(shared | {"num_leaves": leaves}, rows, rounds)
        return self

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        risks = np.asarray(self.booster.predict(X))
        return np.column_stack([1 - risks, risks])
