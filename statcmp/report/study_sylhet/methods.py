"""How the Sylhet study was rerun: the nets' sizes, what their search chose, and the methods paragraphs."""

import pandas as pd

from statcmp.report.comparison.manuscript import MAX_T_MODIFIED
from statcmp.report.document import wording
from statcmp.report.document.blocks import Paragraph, Section, Table
from statcmp.report.document.citations import Citations
from statcmp.studies.sylhet.search import INNER_FOLDS, LEARNING_RATE
from statcmp.studies.sylhet.study import BY_ROW, TOGETHER, SylhetStudy

NAMES = {
    "naive_bayes": "Naive Bayes",
    "logistic": "Logistic regression",
    "tree": "Tree (CART)",
    "random_forest": "Random forest",
    "dense": "Dense net",
    "vb_output": "VB, output layer",
    "vb_hidden": "VB, hidden layer",
    "vw_output": "VW, output layer",
    "vw_hidden": "VW, hidden layer",
}


def search_section(study: SylhetStudy) -> Section:
    candidates = study.candidates
    sizes = candidates["parameters"].groupby(["net", "units"], sort=False).first()
    columns = {("", "Parameters"): sizes}
    for design in (BY_ROW, TOGETHER):
        for penalty, shares in candidates[design].groupby("penalty"):
            by_size = shares.groupby(["net", "units"], sort=False).sum()
            columns[f"Chosen, {design}", f"α = {penalty:g}"] = by_size.map(lambda s: wording.percent(s, 0))
    table = Table(
        "search",
        "The nets' sizes, and the share of training folds in which the search chose each size and penalty α.",
        candidates,
        note="Each VB net has the most units that fit in half the parameters of the dense net. As the paper "
        "defines it, a VB layer equals a dense layer whose weights are a sum of two matrices. Where choices "
        "gather at one end of the grid, a value beyond it might do better still.",
        shown=pd.DataFrame(columns).rename(index=NAMES).rename_axis(["Net", "Units"]),
    )
    return Section("The nets and their search", [table])


def methods_section(study: SylhetStudy) -> Section:
    settings, citations = study.settings, Citations()
    protocol = (
        "We reran the study in “Variable Weights Neural Network For Diabetes Classification” on the first "
        f"{len(study.dataset.y)} rows of the Sylhet Diabetes Hospital questionnaire (Islam, Ferdousi, "
        "Rahman and Bushra; UCI Machine Learning Repository, data set 529, doi:10.24432/C5VG8H, CC BY 4.0). "
        f"Each of {settings.n_seeds} seeds gave a stratified 10-fold cross-validation, scored as the mean "
        f"over folds, and a stratified split that held out about {wording.percent(settings.test_share, 0)}. "
        "Both were made once by row, and once with rows of identical predictors on the same side. All "
        "models shared the splits."
    )
    models = (
        "The baselines were naive Bayes (Bernoulli for the answers, Gaussian for age), logistic regression, "
        f"an unpruned CART tree in place of the paper's C4.5 (J48), and a forest of {settings.n_trees} "
        "trees, none of them tuned. The paper gives no layer sizes or training settings, so this is a test "
        "of its idea and not a replay of its code. Each net had one hidden ReLU layer and took "
        f"{settings.epochs} full-batch Adam steps, at a rate falling linearly from {LEARNING_RATE}. Inside "
        f"every training set, a {INNER_FOLDS}-fold cross-validation, split by the same rule as the outer "
        "one, chose the size and the L2 penalty by Brier score, from the same number of candidates for "
        "every net. No test row entered the scaling, the search or the training."
    )
    tests = (
        "Each variable net was compared with the dense net by the split-half t test, statcmp's "
        f"modification of Nadeau and Bengio's conservative Z {citations.cite('nadeau')}. It takes its "
        f"variance from {settings.n_halvings} pairs of disjoint halves, and repeats the search within them. "
        f"The max-t method {citations.cite('hothorn')}, {MAX_T_MODIFIED}, adjusted for the four "
        "comparisons in each metric. Folds by row were compared by the corrected resampled t test "
        f"{citations.cite('bouckaert')}."
    )
    return Section("Methods", [*map(Paragraph, (protocol, models, tests)), *citations.blocks()])
