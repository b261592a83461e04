"""Saved predictions and scores on which to try `compare_predictions` and `compare_scores`."""

from dataclasses import replace

import pandas as pd
from sklearn.datasets import make_classification
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier

from statcmp.data.examples import breast_cancer
from statcmp.data.provenance import with_source
from statcmp.data.reading import typed_table
from statcmp.models.logistic import IRLSLogisticRegression

SIZE, SHAPE = ["mean radius", "mean texture"], ["mean concavity", "mean symmetry"]
PREDICTORS = {"size_only": SIZE, "shape_only": SHAPE, "combined": SIZE + SHAPE}
N_TABLES = 14
MODELS = {
    "discriminant": LinearDiscriminantAnalysis(),
    "naive_bayes": GaussianNB(),
    "1_neighbour": KNeighborsClassifier(1),
    "15_neighbours": KNeighborsClassifier(15),
}


def example_predictions() -> pd.DataFrame:
    """Half of the breast cancer table, with the risks that three models fitted to the other half give it."""
    table, source = typed_table(breast_cancer())
    train, test = table.iloc[::2], table.iloc[1::2].reset_index(drop=True)
    is_event = train["diagnosis"] == "malignant"
    risks = {
        name: IRLSLogisticRegression().fit(train[columns], is_event).predict_proba(test[columns])[:, 1]
        for name, columns in PREDICTORS.items()
    }
    note = "Three logistic regressions were fitted to its odd rows; these are their risks for the even rows."
    return with_source(test[["diagnosis"]].assign(**risks), replace(source, notes=(*source.notes, note)))


def example_scores() -> pd.DataFrame:
    """The cross-validated AUCs of four of scikit-learn's classifiers on simulated tables, in long form."""
    rows = []
    for seed in range(N_TABLES):
        X, y = make_classification(200, 10, n_informative=2 + seed % 5, n_redundant=0, random_state=seed)
        rows += [
            (f"table {seed + 1}", name, cross_val_score(model, X, y, scoring="roc_auc").mean().round(4))
            for name, model in MODELS.items()
        ]
    table, source = typed_table(pd.DataFrame(rows, columns=["dataset", "model", "auc"]))
    note = "The scores are means over 5-fold cross-validation of tables that scikit-learn simulated."
    return with_source(table, replace(source, name="simulated example", notes=(note,)))
