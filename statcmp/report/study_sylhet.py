"""The report on the Sylhet study: the paper's figures beside a rerun, with and without leaking copies."""

from dataclasses import asdict
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from statcmp.findings import Finding, Severity
from statcmp.report.comparison.manuscript import MAX_T_MODIFIED
from statcmp.report.data_section import data_results, data_section, findings_block, subtitle
from statcmp.report.document import wording
from statcmp.report.document.blocks import (
    Block,
    Citations,
    Figure,
    Heading,
    Paragraph,
    Report,
    Section,
    Table,
)
from statcmp.report.document.plotting import COLORS, FAINT, INK, Canvas, legend_below
from statcmp.studies.sylhet import (
    BY_ROW,
    CROSS_VALIDATION,
    INNER_FOLDS,
    LEARNING_RATE,
    PAPER,
    PAPER_POSITIVES,
    SPLIT,
    TOGETHER,
    SylhetStudy,
)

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
VW_NETS = {"vw_output": "as the output layer", "vw_hidden": "as the hidden layer"}
DESIGNS = {
    BY_ROW: ("Rerun, split by row", COLORS[1]),
    TOGETHER: ("Rerun, copies together", COLORS[0]),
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


def sylhet_report(study: SylhetStudy) -> Report:
    """Build the report: "answer", "published", "together", "tests", "search", "data" and "methods"."""
    findings = (*_study_findings(study), *study.findings)
    lead, *rest = _answer(study)
    answer: list[Block] = [
        Paragraph(lead, "lead"),
        *findings_block(findings, Severity.CRITICAL),
        Paragraph(" ".join(rest)),
        _accuracy_figure(study),
        *findings_block(findings, Severity.WARNING),
    ]
    sections = {
        "answer": Section("", answer),
        "published": _published_section(study),
        "together": _together_section(study),
        "tests": _tests_section(study),
        "search": search_section(study),
        "data": data_section(study.dataset, findings),
        "methods": methods_section(study),
    }
    results = {
        "answer": lead,
        "data": data_results(study.dataset),
        "study": asdict(study.settings),
        "runs": study.runs,
        "against_dense": study.differences,
        "seen_share": study.seen_share,
        "findings": findings,
    }
    heading = Heading(
        "Do variable weights beat a dense net? The Sylhet study, rerun", subtitle(study.dataset)
    )
    return Report(heading, sections, results, call=study.call)


def _answer(study: SylhetStudy) -> list[str]:
    tests = _tests(study, TOGETHER, "accuracy").loc[list(VW_NETS)]
    by_row, together = (_accuracy(study, design, CROSS_VALIDATION) for design in DESIGNS)
    vw = by_row.loc[list(VW_NETS)]
    paper, best = PAPER[CROSS_VALIDATION], vw["max"].max()
    gaps = [
        f"{_points(row.difference)} points {VW_NETS[net]} (interval {_interval(row.low, row.high)})"
        for net, row in tests.iterrows()
    ]
    return [
        _verdict(tests),
        f"In cross-validation the paper reports {wording.percent(paper['vw_output'])} accuracy for its "
        f"variable-weight (VW) net and {wording.percent(paper['dense'])} for a dense net. Under its "
        f"protocol the rerun gave {wording.listed(map(wording.percent, vw['mean']))} for the two placements "
        f"of the VW layer, and {wording.percent(by_row.loc['dense', 'mean'])} for the dense net; no seed "
        f"took a VW net above {wording.percent(best)}.",
        f"With copies kept together the dense net had {wording.percent(together.loc['dense', 'mean'])}, and "
        f"the VW layer changed that by {wording.listed(gaps)}.",
    ]


def _verdict(tests: pd.DataFrame) -> str:
    claims = [
        f"{'more' if verdict == 'better' else 'less'} accurate than a dense net with its layer {VW_NETS[net]}"
        for net, verdict in tests["verdict"].items()
        if verdict in ("better", "worse")
    ]
    claim = wording.listed(claims) if claims else "not shown to be more or less accurate than a dense net"
    return f"On rows that it had not seen in training, the variable-weight net was {claim}."


def _study_findings(study: SylhetStudy) -> list[Finding]:
    dataset = study.dataset
    negatives, positives = np.bincount(dataset.y)
    findings = []
    if study.settings.is_reduced:
        message = "This is a reduced run, with fewer seeds or less training than the full study."
        remedy = "Do not quote its figures; the parameters cell gives the full settings."
        findings.append(Finding("reduced_run", message, remedy, Severity.CRITICAL))
    if dataset.n_copies:
        message = (
            f"Of the {len(dataset.y)} rows, {dataset.n_copies} are copies of other rows. In folds by row, "
            f"{wording.percent(study.seen_share, 0)} of test rows had a copy among the training rows, so the "
            "paper's protocol rewards memory."
        )
        findings.append(Finding("copied_rows", message))
    if negatives == PAPER_POSITIVES:
        message = (
            f"The paper reports {negatives} diabetic and {positives} non-diabetic patients. These rows hold "
            f"{positives} positive and {negatives} negative: the same counts, with the labels swapped."
        )
        findings.append(Finding("labels_swapped", message))
    return findings


def _accuracy(study: SylhetStudy, design: str, protocol: str) -> pd.DataFrame:
    return study.accuracy.xs(design).xs(protocol)


def _tests(study: SylhetStudy, design: str, metric: str) -> pd.DataFrame:
    return study.differences.xs(design).xs(metric).set_index("model_a")


def _protocol_names(study: SylhetStudy) -> dict[str, str]:
    held = round(100 * study.settings.test_share)
    return {CROSS_VALIDATION: "10-fold cross-validation", SPLIT: f"{100 - held}:{held} split"}


def _points(difference: float) -> str:
    return wording.signed(100 * difference, 1)


def _interval(low: float, high: float) -> str:
    return wording.interval(100 * low, 100 * high, 1)


def _spread(accuracy: pd.DataFrame) -> pd.Series:
    return (100 * accuracy).apply(
        lambda row: wording.with_interval(row["mean"], row["min"], row["max"], 1), axis=1
    )


def _by_model(columns: dict[tuple[str, str], pd.Series]) -> pd.DataFrame:
    return (
        pd.DataFrame(columns)
        .reindex(list(NAMES))
        .fillna(wording.UNAVAILABLE)
        .rename(index=NAMES)
        .rename_axis("Model")
    )


def _published_section(study: SylhetStudy) -> Section:
    columns = {}
    for protocol, title in _protocol_names(study).items():
        columns[title, "Paper"] = PAPER[protocol].map(lambda share: f"{100 * share:.3g}")
        columns[title, "Rerun"] = _spread(_accuracy(study, BY_ROW, protocol))
    table = Table(
        "by_row",
        f"Accuracy (%) with rows split at random: mean and range over {study.settings.n_seeds} seeds.",
        study.accuracy.xs(BY_ROW),
        note="The paper does not say where its variable layer was, so its figure stands beside both "
        "placements; its 98.4 is approximate. Nor does it give its split's share. n/a: no figure in the "
        "available text.",
        shown=_by_model(columns),
    )
    return Section("The paper's protocol", [table])


def _together_section(study: SylhetStudy) -> Section:
    columns = {}
    for protocol, title in _protocol_names(study).items():
        by_row, together = (_accuracy(study, design, protocol) for design in DESIGNS)
        columns[title, "Accuracy"] = _spread(together)
        columns[title, "Change"] = (together["mean"] - by_row["mean"]).map(_points)
    table = Table(
        "copies_together",
        f"Accuracy (%) on rows with no copy in training: mean and range over {study.settings.n_seeds} seeds.",
        study.accuracy.xs(TOGETHER),
        note="Change: in points, from the split by row. A range over seeds shows the luck of splits and "
        "starting weights on these same patients; it is no confidence interval.",
        shown=_by_model(columns),
    )
    return Section("With copies kept together", [table])


def _tests_section(study: SylhetStudy) -> Section:
    widened = "Intervals hold together with 95% confidence over the four comparisons, by the max-t method."
    together = Table(
        "tests",
        "Each variable net minus the dense net, with copies kept together, by the split-half t test.",
        study.differences.xs(TOGETHER),
        note=f"{widened} Detectable: the true difference that these data would find with 80% power. "
        "Inconclusive does not mean equal.",
        shown=_test_rows(study, TOGETHER),
    )
    by_row = Table(
        "tests_by_row",
        "The same differences under the paper's protocol, by the corrected resampled t test.",
        study.differences.xs(BY_ROW),
        note="For comparison only: this test takes the copies for independent patients, so it gives no "
        "verdict.",
        shown=_test_rows(study, BY_ROW).drop(columns=["Detectable", "Verdict"]),
    )
    return Section("Tests", [together, by_row])


def _test_rows(study: SylhetStudy, design: str) -> pd.DataFrame:
    rows = {}
    for metric, label, scale, digits in (("accuracy", "Accuracy, %", 100, 1), ("auc", "AUC", 1, 3)):
        for net, test in _tests(study, design, metric).iterrows():
            rows[label, NAMES[net]] = {
                "Difference": wording.signed(scale * test.difference, digits),
                "Interval": wording.interval(scale * test.low, scale * test.high, digits),
                "Adjusted p": wording.pvalue(test.pvalue_adjusted),
                "Detectable": wording.fixed(scale * test.detectable, digits),
                "Verdict": test.verdict,
            }
    return pd.DataFrame(rows).T.rename_axis(["Metric", "Net"])


def _accuracy_figure(study: SylhetStudy) -> Figure:
    return Figure(
        "accuracy",
        f"Accuracy in the paper and in the rerun. Each dot is one of {study.settings.n_seeds} seeds, and "
        "each bar their mean. VB: variable bias, with half the dense net's parameters.",
        alt="Dot plot of nine models' accuracy when split by row and with copies kept together, beside the "
        "paper's figures. The two tables that follow hold the same numbers.",
        draw=partial(_draw_accuracy, study),
        height=3.7,
    )


def _draw_accuracy(study: SylhetStudy, canvas: Canvas) -> None:
    panels = canvas.subplots(1, 2, sharex=True, sharey=True)
    for axes, (protocol, title) in zip(panels, _protocol_names(study).items(), strict=True):
        _draw_protocol(axes, study, protocol)
        axes.set(title=title, xlabel="Accuracy, %")
    panels[0].set_yticks(range(len(NAMES)), list(NAMES.values()))
    panels[0].set_ylim(len(NAMES) - 0.5, -0.5)
    legend_below(canvas, *panels[0].get_legend_handles_labels())


def _draw_protocol(axes: Axes, study: SylhetStudy, protocol: str) -> None:
    rows = pd.Series(range(len(NAMES)), list(NAMES))
    paper = 100 * PAPER[protocol]
    axes.scatter(paper, rows[paper.index] - 0.17, s=22, marker="D", color=INK, lw=0, label="Paper", zorder=3)
    for offset, (design, (label, color)) in zip((-0.17, 0.17), DESIGNS.items(), strict=True):
        runs = 100 * study.runs["accuracy"].xs(design).xs(protocol).droplevel("seed")
        means = runs.groupby("model").mean()
        axes.scatter(runs, rows[runs.index] + offset, s=14, color=color, alpha=0.5, lw=0, label=label)
        axes.scatter(means, rows[means.index] + offset, s=70, marker="|", color=color)
    for boundary in rows[1:] - 0.5:
        axes.axhline(boundary, color=FAINT, linewidth=0.4, zorder=0)
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))
