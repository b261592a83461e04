"""Markers are planted in every kind of column, and looked for in all that a run shows or shares."""

import dataclasses
import pickle
import re
import zipfile
from functools import partial

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import statcmp
from statcmp.data import privacy
from statcmp.data.prepare import prepare
from statcmp.evaluation.logistic.analysis import analyse_logistic
from statcmp.evaluation.mlp.analysis import analyse_mlp
from statcmp.report.comparison import comparison_report
from statcmp.report.document.blocks import Table
from statcmp.report.logistic import logistic_report
from statcmp.report.mlp import mlp_report
from statcmp.report.summary import summary_report
from statcmp.report.writers.files import write_report
from statcmp.run.job_records import read_job_results, write_record

MARKER = re.compile(r"(?i)secret|(?<![\d.])7391\d{4}|1931-")
ROLES = {"target": "ill", "groups": "patient", "categorical": ["icd", "job", "stage"], "exclude": ["crp"]}
QUICK = {"n_jobs": 1, "progress": False}


def planted(first_patient=0, n_patients=60):
    rng, n = np.random.default_rng(first_patient), 3 * n_patients
    patient, x = first_patient + np.arange(n) // 3, rng.normal(size=n)
    table = pd.DataFrame(
        {
            "patient": [f"SECRET-{number}" for number in patient],
            "mrn": 73910000 + 3 * first_patient + np.arange(n),
            "remark": [f"secret remark on visit {number}, who felt unwell" for number in range(n)],
            "born": pd.date_range("1931-01-01", periods=n).strftime("%Y-%m-%d"),
            "crp": rng.normal(9, 1, n).round(1).astype(str),
            "x": x,
            "job": rng.choice(["clerk", "farmer"], n),
            "icd": rng.choice([250, 401], n),
            "ill": np.where(x + rng.logistic(size=n) > 0, "yes", "no"),
            "stage": rng.choice(["early", "late", "middle"], n),
        }
    )
    table.loc[5, "crp"] = "see secret"
    table.loc[[0, 10], "job"] = f"secret job of two rows in table {first_patient}"
    table.loc[20:20, "job"] = "secret job of one row"
    table.loc[30:32, "job"] = "secret job of one patient"
    table.loc[[40, 50], "icd"] = 73919999
    table.loc[[7, 17], "stage"] = "secret stage"
    return table


def with_level_rare_among_complete_rows(table):
    table.loc[[60, 70, 80, 90], "job"] = "secret job, mostly without x"
    table.loc[[60, 70], "x"] = np.nan
    return table


def as_sav(table, folder):
    """Rare value labels, and a label that no row has."""
    codes, jobs = pd.factorize(table["job"])
    labels = {"job": dict(enumerate([*jobs, "secret job of nobody"]))}
    pyreadstat.write_sav(table.assign(job=codes), folder / "study.sav", variable_value_labels=labels)
    return folder / "study.sav"


def comparison(folder):
    result = statcmp.compare(
        planted(), **ROLES, models=["logistic", "naive_bayes"], folds=3, repeats=1, **QUICK
    )
    return result, comparison_report(result)


def external_test(folder):
    first, models = as_sav(planted(), folder), ["logistic", "naive_bayes"]
    result = statcmp.compare(first, **ROLES, models=models, external=planted(55), **QUICK)
    return result, comparison_report(result)


def saved_predictions(folder):
    table = planted().assign(old=lambda rows: 1 / (1 + np.exp(-rows["x"])), new=np.linspace(0.1, 0.9, 180))
    events = ["late", "secret stage"]
    result = statcmp.compare_predictions(
        table, target="stage", positive=events, groups="patient", predictions=["old", "new"]
    )
    return result, comparison_report(result)


def validation(folder):
    roles = {"target": "ill", "groups": "patient"}
    first = statcmp.develop(planted(), predictors=["x", "job"], resamples=20, repeats=1, **roles, **QUICK)
    result = statcmp.validate(planted(100), model=first.model, subgroup="job", progress=False, **roles)
    return result, result.report()


def benchmark(folder):
    tables = {"north": {"data": planted(), **ROLES}, "south": {"data": planted(100), **ROLES}}
    result = statcmp.benchmark(tables, models=["ridge", "naive_bayes"], test="holdout", **QUICK)
    return result, result.report()


def learning_curve(folder):
    result = statcmp.learning_curve(planted(), **ROLES, models="ridge", repeats=1, **QUICK)
    return result, result.report()


def logistic(folder):
    table = as_sav(with_level_rare_among_complete_rows(planted()), folder)
    result = analyse_logistic(table, **ROLES, new_cases=planted(100), **QUICK)
    return result, logistic_report(result)


def multinomial(folder):
    result = analyse_logistic(planted(), **ROLES | {"target": "stage"}, predictors=["x", "job"], **QUICK)
    return result, logistic_report(result)


def perceptron(folder):
    dataset = prepare(with_level_rare_among_complete_rows(planted()), **ROLES | {"target": "stage"})
    result = analyse_mlp(dataset, hidden_layer_sizes=2, new_cases=planted(100), **QUICK)
    return result, mlp_report(result)


def batch_summary(folder):
    with pytest.raises(statcmp.InputError, match="see secret") as error:
        prepare(planted(), target="ill", groups="patient", predictors=["crp"])
    write_record(folder / "jobs/batch.json", jobs=["north"])
    write_record(folder / "jobs/north/job.json", cause=str(error.value))
    jobs = read_job_results(str(folder / "jobs"), None)
    assert "'crp'" in jobs[0].cause
    return jobs, summary_report(jobs)


def reprs(result, name="result"):
    """The result, and the objects within it. Its tables of rows are the user's to ask for."""
    yield name, repr(result) + getattr(result, "_repr_html_", str)()
    for field in dataclasses.fields(result) if dataclasses.is_dataclass(result) else ():
        part = getattr(result, field.name)
        if dataclasses.is_dataclass(part) or hasattr(part, "get_params"):
            yield from reprs(part, f"{name}.{field.name}")


def all_shown(result, report, out, formats=()):
    """The text of every shared file and repr, by name."""
    write_report(report, out, {}, formats=formats)
    by_row = {out / f"{name}.csv" for name in report.cases}
    files = {}
    for path in set(out.rglob("*.*")) - by_row:
        if path.suffix == ".docx":
            with zipfile.ZipFile(path) as document:
                files[path.name] = re.sub(r"<[^>]*>", " ", document.read("word/document.xml").decode())
        elif path.suffix not in (".pdf", ".png"):  # drawn as the SVG figures are
            files[path.name] = path.read_text("utf-8")
    assert {"report.html", "results.json"} < set(files)
    files["report.html"] = re.sub(r"base64,[^\"]*", "", files["report.html"])  # the figures are files too
    return files | dict(reprs(result)) | {"cells": repr(report)}


@pytest.mark.parametrize(
    "run",
    [
        comparison,
        external_test,
        saved_predictions,
        validation,
        benchmark,
        learning_curve,
        logistic,
        multinomial,
        perceptron,
        batch_summary,
    ],
)
def test_nothing_shown_quotes_a_marker(tmp_path, run):
    shown = all_shown(*run(tmp_path), tmp_path / "out")
    leaks = {
        name: text[max(hit.start() - 60, 0) :][:140]
        for name, text in shown.items()
        if (hit := MARKER.search(text))
    }
    assert leaks == {}


SPARSE = {f"in_{count}": count for count in (1, 2, 3, 15, 40)}
NUMBER = re.compile(r"(?<![\w.])\d+(?:,\d{3})*(?:\.\d+)?(?:e[+-]?\d+)?(?!\w)")
BRIEF = {"target": "ill", "folds": 2, "repeats": 1, "subgroup": "full", **QUICK}
NORMALISED = {"rescale": "normalized", "hidden_layer_sizes": 2}
BENT = {"splines": {"alpha": 1, "bend_alpha": 1}}
PIPELINE = make_pipeline(SimpleImputer(), StandardScaler(), LogisticRegression())


def measured(n=90):
    """Each number is one patient's. They are too large to be mistaken for counts, risks or coordinates."""
    rng = np.random.default_rng(0)
    counts = {"full": n, "whole": n, **SPARSE}
    table = pd.DataFrame({name: pd.Series(rng.uniform(1.1e5, 9.9e5, n)[:k]) for name, k in counts.items()})
    table = table.round(2).assign(whole=table["whole"].round())
    return table.assign(ill=np.where(table["full"].rank() / 30 + rng.logistic(size=n) > 1.5, "yes", "no"))


def quoted_values(text, values):
    """The numbers of four or more significant digits that are one of these values, to the digits shown."""
    for token in set(NUMBER.findall(text)):
        number = float(token.replace(",", ""))
        digits = len(f"{number:.7e}"[:9].replace(".", "").rstrip("0"))
        # An interpolated centile gives a value's first digits away, whatever follows them.
        if digits > 3 and (np.abs(values - number) <= 0.5 * 10 ** (6 - min(digits, 5))).any():
            yield token


def develop(table, **settings):
    return statcmp.develop(table, resamples=20, **BRIEF, **settings)


def on_complete_rows(analyse, table, **settings):
    return analyse(table[:60], target="ill", predictors=["full", "whole", "in_40"], **QUICK, **settings)


ANALYSES = {
    "compare": partial(statcmp.compare, models=["logistic", "splines"], **BRIEF),
    "develop": partial(develop, model="logistic"),
    "develop splines": partial(develop, model=BENT, impute="regression"),
    "develop multiple": partial(develop, model=BENT, impute="multiple", n_imputations=2),
    "develop mlp": partial(develop, model={"mlp": NORMALISED}),
    "develop pipeline": partial(develop, model=PIPELINE),
    "validate": lambda table: statcmp.validate(
        table[40:],
        model=develop(table, model="logistic", predictors=["full", "whole"]).model,
        subgroup="full",
    ),
    "logistic": partial(on_complete_rows, analyse_logistic, splines=["full", "in_40"]),
    "logistic multiple": partial(
        analyse_logistic,
        target="ill",
        splines="in_15",
        n_knots=3,
        impute="multiple",
        n_imputations=2,
        **QUICK,
    ),
    "mlp": partial(on_complete_rows, analyse_mlp, **NORMALISED),
}


@pytest.mark.parametrize("name", ANALYSES)
def test_nothing_shown_holds_one_patients_number(tmp_path, name):
    table = measured()
    result, values = ANALYSES[name](table), table.drop(columns="ill").stack().dropna().to_numpy()
    # Word and LaTeX are slow to write, and show the page's own blocks.
    formats = ["docx", "latex"] if name in ("develop splines", "logistic") else []
    shown = all_shown(result, result.report(), tmp_path / "out", formats)
    if name == "compare":
        shown["model.json"] = result.refit("splines").to_json()
    if name.startswith("develop"):
        shown["model"] = repr(result.model) + result.model._repr_html_()
    leaks = {place: found for place, text in shown.items() if (found := sorted(quoted_values(text, values)))}
    assert leaks == {}


def test_table_1_summarises_no_handful_of_values():
    table = statcmp.compare(measured(), models="logistic", **BRIEF).report().blocks(Table)
    cells = next(own for own in table if own.name == "baseline").frame.iloc[:, 0].droplevel(1)
    cells = cells.rename(lambda heading: heading.partition(",")[0])
    assert cells[["in_2", "in_3"]].tolist() == ["n/a", "n/a"]
    assert re.fullmatch(r"\d\d0,000 \(\d\d0,000 to \d\d0,000\)", cells["in_15"])


def test_neutral_names_change_no_number_and_no_new_cases_risk(monkeypatch):
    table = planted()
    table.loc[[0, 10], "ill"] = ["yes", "no"]
    table = table[~table["job"].str.contains("one")]
    settings = {"target": "ill", "predictors": ["x", "job"], "groups": "none", "new_cases": table, **QUICK}
    settings["reference_levels"] = {"job": table["job"][0]}
    hidden = analyse_logistic(table, **settings)
    monkeypatch.setattr(privacy, "MIN_CELL_COUNT", 0)
    named = analyse_logistic(table, **settings)
    assert (hidden.dataset.X["job"][0], named.dataset.X["job"][0]) == ("rare level 1", table["job"][0])
    np.testing.assert_array_equal(hidden.fitted, named.fitted)
    np.testing.assert_array_equal(hidden.model.coef_, named.model.coef_)
    np.testing.assert_allclose(hidden.new_cases["probability_yes"], named.fitted[:, 1])
    np.testing.assert_allclose(hidden.model.predict_proba(table[["x", "job"]]), named.fitted)


def test_an_exported_network_scores_rare_levels_by_their_own_names():
    table = planted().assign(sample=1)
    dataset = prepare(table, target="ill", predictors=["x", "job"], groups="patient", reserved="sample")
    analysis = analyse_mlp(dataset, partition="sample", hidden_layer_sizes=2, **QUICK)
    exported = pickle.loads(pickle.dumps(analysis.model))
    np.testing.assert_allclose(exported.predict_proba(table[["x", "job"]]), analysis.probabilities)


def test_a_table_of_counts_keeps_the_names_of_levels_with_many_cases():
    table = pd.DataFrame(
        {"drug": ["old", "old", "new", "new"], "fate": ["alive", "dead"] * 2, "n": [15, 5, 5, 15]}
    )
    dataset = analyse_logistic(table, target="fate", weights="n", **QUICK).dataset
    assert (dataset.classes, list(dataset.X["drug"].cat.categories)) == (("alive", "dead"), ["new", "old"])


def test_a_level_of_three_patients_is_named():
    table = planted()
    table.loc[[100, 110, 120], "job"] = "nurse"
    levels = prepare(table, **ROLES).X["job"].cat.categories.tolist()
    assert levels == ["clerk", "farmer", "nurse", "rare level 1", "rare level 2", "rare level 3"]
