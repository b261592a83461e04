# %% [markdown]
# # Five classifiers, compared by hand
#
# The peer of statcmp's default report, as notebook cells: the same splits, nets of the same size and
# steps, the same metrics and test, and the main figures. One MLPClassifier of fixed size stands in for
# the self-sizing perceptron. It does no audit, and does not look for separation.

# %%
data, target, positive, splits_file = "", "", "", ""

# %%
import pickle
import warnings
from itertools import combinations
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy import stats
from sklearn import metrics
from sklearn.calibration import calibration_curve

table = pd.read_csv(data)
y = (table.pop(target).astype(str) == positive).to_numpy(dtype=int)
X = pd.get_dummies(table, drop_first=True).to_numpy(dtype=np.float32)
splits = pickle.loads(Path(splits_file).read_bytes())
table.groupby(y).describe(include="all").T.dropna().head(40)


# %%
def fit_all(train, test, seed):
    from plain_torch import PlainTorchClassifier
    from sklearn.linear_model import LogisticRegression
    from sklearn.neural_network import MLPClassifier
    from sklearn.preprocessing import StandardScaler

    warnings.simplefilter("ignore")
    dense = {"learning_rate_init": 0.03, "alpha": 4.0, "max_iter": 100, "n_iter_no_change": 100}
    models = {
        "logistic": LogisticRegression(),
        "mlp": MLPClassifier((7,), activation="tanh", random_state=seed),
        "dense": MLPClassifier((32,), batch_size=len(train), shuffle=False, random_state=seed, **dense),
        "vb": PlainTorchClassifier("vb", random_state=seed),
        "vw": PlainTorchClassifier("vw", random_state=seed),
    }
    scaler = StandardScaler().fit(X[train])
    seen, unseen = scaler.transform(X[train]), scaler.transform(X[test])
    risks = {name: model.fit(seen, y[train]).predict_proba(unseen)[:, 1] for name, model in models.items()}
    return risks, {name: score(y[test], risk) for name, risk in risks.items()}


def score(truth, risk):
    (tn, fp), (fn, tp) = np.bincount(2 * truth + (risk >= 0.5), minlength=4).reshape(2, 2).astype(float)
    return {
        "auc": metrics.roc_auc_score(truth, risk),
        "brier": np.mean((risk - truth) ** 2),
        "log_loss": -np.log(np.where(truth, risk, 1 - risk).clip(1e-15)).mean(),
        "accuracy": (tp + tn) / len(truth),
        "balanced_accuracy": (tp / (tp + fn) + tn / (tn + fp)) / 2,
        "sensitivity": tp / (tp + fn),
        "specificity": tn / (tn + fp),
        "ppv": tp / (tp + fp),
        "npv": tn / (tn + fn),
        "mcc": (tp * tn - fp * fn) / np.sqrt((tp + fp) * (tp + fn) * (tn + fp) * (tn + fn)),
    }


fits = Parallel(-1)(delayed(fit_all)(*split, seed) for seed, split in enumerate(splits))
scores = pd.concat({fold: pd.DataFrame(fit[1]).T for fold, fit in enumerate(fits)})
means = scores.loc[:99].groupby(level=1, sort=False).mean()
means.to_csv("scores.csv")
means

# %%
auc = scores["auc"].unstack()
rows = {}
for a, b in combinations(means.index, 2):
    gaps = (auc[a] - auc[b]).to_numpy()
    error = np.sqrt(np.mean(np.diff(gaps[100:].reshape(20, 2, 5).mean(axis=2)) ** 2) / 4)
    rows[f"{a} - {b}"] = (gaps[:100].mean(), error, 2 * stats.t.sf(abs(gaps[:100].mean()) / error, 20))
tests = pd.DataFrame(rows, ["difference", "error", "p"]).T.sort_values("p")
tests["holm"] = (tests["p"] * np.arange(len(tests), 0, -1)).cummax().clip(upper=1)
plt.errorbar(tests["difference"], tests.index, xerr=stats.t.ppf(0.975, 20) * tests["error"], fmt="o")
tests

# %%
truth = np.concatenate([y[test] for _, test in splits[:100]])
thresholds = np.linspace(0.01, 0.95, 95)
_, (roc, precision, calibration, benefit, spread) = plt.subplots(5, figsize=(7, 18))
for name in means.index:
    risk = np.concatenate([fit[0][name] for fit in fits[:100]])
    roc.plot(*metrics.roc_curve(truth, risk)[:2], label=name)
    precision.plot(*metrics.precision_recall_curve(truth, risk)[1::-1])
    calibration.plot(*calibration_curve(truth, risk, n_bins=10)[::-1])
    treated = risk >= thresholds[:, None]
    odds = thresholds / (1 - thresholds)
    benefit.plot(thresholds, (treated @ truth - odds * (treated @ (1 - truth))) / len(truth))
    spread.hist([risk[truth == 0], risk[truth == 1]], bins=20, histtype="step")
legend = roc.legend()
