"""Are the nets' defaults fair opponents? AUC and log loss beside scikit-learn's scaled MLPClassifier.

    python benchmarks/net_quality.py FOLDER

FOLDER holds the UCI files named below. Every model sees the same stratified folds, with patients and
copied rows kept whole. The exit status is 1 if a target is missed on the five check tables.
"""

import argparse
import sys
from dataclasses import dataclass, field, replace
from pathlib import Path

import pandas as pd
from sklearn.neural_network import MLPClassifier

import statcmp
from statcmp.data.prepare import prepare
from statcmp.evaluation.designs.choice import plan_splits
from statcmp.evaluation.engine.fitting import fit_models
from statcmp.evaluation.engine.predictions import Predictions
from statcmp.models.folds import Problem
from statcmp.models.foreign import ForeignModel

PEER = "MLPClassifier"
MODELS = {
    PEER: ForeignModel(MLPClassifier()),
    "dense": statcmp.DenseClassifier(),
    "vb": statcmp.VariableBiasClassifier(),
    "vw": statcmp.VariableWeightClassifier(),
}
METRICS = ("auc", "log_loss")
AUC_MARGIN = 0.01
MAX_REPEATS = 3


@dataclass(frozen=True)
class Table:
    file: str
    target: str | int  # a position, in a file without a header
    roles: dict = field(default_factory=dict)

    def prepare(self, folder: Path):
        has_header = isinstance(self.target, str)
        table = statcmp.read_table(folder / self.file, header=None if has_header else 0)
        return prepare(table, target=self.target if has_header else table.columns[self.target], **self.roles)


# The defaults were chosen on the design tables and on simulated ones, and then frozen.
TABLES = {
    "check": [
        Table("sylhet.csv", "class"),
        Table("processed.cleveland.data", 13, {"positive": [1, 2, 3, 4]}),
        Table("wdbc.data", 1, {"positive": "M"}),
        Table("ilpd.csv", 10, {"positive": 1}),
        Table(
            "risk_factors_cervical_cancer.csv",
            "Biopsy",
            {
                "exclude": ["Hinselmann", "Schiller", "Citology"],
                "substitutions": {
                    f"STDs: Time since {which} diagnosis": "blank = missing" for which in ("first", "last")
                },
            },
        ),
    ],
    "large check": [Table("adult.data", 14, {"positive": ">50K"})],
    "design": [
        Table("bank-additional.csv", "y", {"exclude": ["duration"]}),
        Table("hcvdat0.csv", "Category"),
        Table("parkinsons.data", "status"),
        Table("dataR2.xlsx", "Classification", {"positive": 2}),
    ],
}


def score(dataset, n_jobs: int) -> pd.Series:
    """Each model's mean of each metric over up to three repeats of cross-validation."""
    plan = plan_splits(dataset.y, dataset.clusters, test="corrected_t", seed=0)
    n_repeats = min(plan.n_repeats, MAX_REPEATS)
    plan = replace(plan, folds=plan.folds[: n_repeats * plan.n_folds], n_repeats=n_repeats)
    fits = fit_models(MODELS, Problem.from_dataset(dataset), plan, n_jobs=n_jobs, progress=False)
    predictions = Predictions.from_fits(dataset.y, plan.folds, fits)
    means = {name: pd.DataFrame(predictions.scores(name, plan.n_main, METRICS)).mean() for name in MODELS}
    return pd.DataFrame(means).stack()


def targets(means: pd.Series) -> dict[str, bool]:
    auc, log_loss = means["auc"], means["log_loss"]
    floor = max(auc["dense"], auc[PEER]) - AUC_MARGIN
    return {
        f"dense AUC no worse than {PEER}'s": auc["dense"] >= auc[PEER],
        f"dense log loss no worse than {PEER}'s": log_loss["dense"] <= log_loss[PEER],
        f"vb AUC within {AUC_MARGIN} of the better of those two": auc["vb"] >= floor,
        f"vw AUC within {AUC_MARGIN} of the better of those two": auc["vw"] >= floor,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--n-jobs", type=int, default=-1)
    arguments = parser.parse_args()
    means = {}
    for group, tables in TABLES.items():
        scores = pd.DataFrame(
            {t.file: score(t.prepare(arguments.folder), arguments.n_jobs) for t in tables}
        ).T
        scores.loc["mean"] = means[group] = scores.mean()
        print(f"\n{group.capitalize()} tables\n{scores.round(3).to_string()}", flush=True)
    met = targets(means["check"])
    print("", *(f"{'met' if is_met else 'MISSED'}: {target}" for target, is_met in met.items()), sep="\n")
    sys.exit(not all(met.values()))


if __name__ == "__main__":
    main()
