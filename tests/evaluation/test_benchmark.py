"""Models on many tables, by `benchmark` and from a batch's stored results."""

import zipfile
from functools import partial

import numpy as np
import pandas as pd
import pytest
import torch
from scipy import stats
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier

import statcmp
from statcmp.data.examples import small_tables
from statcmp.evaluation.many_tables.result import Benchmark
from statcmp.report.writers.folders import read_results

QUICK = {"target": "y", "test": "corrected_t", "folds": 3, "repeats": 1, "n_jobs": 1, "progress": False}
MODELS = {"ridge": "ridge", "bayes": GaussianNB(), "neighbour": KNeighborsClassifier(1)}
benchmark = partial(statcmp.benchmark, models=MODELS, **QUICK)


@pytest.fixture(scope="module")
def tables():
    return small_tables()


@pytest.fixture(scope="module")
def suite(tables):
    return benchmark(tables, reference="ridge")


def test_each_table_is_the_comparison_that_compare_makes(suite, tables):
    alone = statcmp.compare(tables["simulated circles"], models=MODELS, **QUICK)
    pd.testing.assert_frame_equal(suite.results["simulated circles"].differences, alone.differences)
    assert suite.scores.loc["simulated circles"].to_dict() == alone.scores["auc"].to_dict()
    unbeaten = suite.intervals.loc["simulated circles", "unbeaten"]
    assert set(unbeaten.index[unbeaten]) == set(alone.best) != set(MODELS)


def test_the_figures_across_tables_are_scipys(suite):
    scores, ranking = suite.scores, suite.ranking.loc[list(MODELS)]
    assert suite.differences["model_b"].tolist() == ["ridge", "ridge"]
    expected = [stats.wilcoxon(scores[name], scores["ridge"]).pvalue for name in ("bayes", "neighbour")]
    assert suite.differences["pvalue"].tolist() == pytest.approx(expected)
    np.testing.assert_allclose(ranking["mean_rank"], stats.rankdata(-scores, axis=1).mean(axis=0))
    pairs = pd.concat(own.differences for own in suite.results.values())
    verdicts = pairs.query("model_a == 'ridge' and model_b == 'neighbour'")["verdict"].tolist()
    counts = [verdicts.count(verdict) for verdict in ("worse", "inconclusive", "better")]
    assert ranking.loc["neighbour", ["wins", "ties", "losses"]].tolist() == counts
    assert (ranking[["fit_seconds", "predict_seconds"]] > 0).all(axis=None)


def test_tables_may_differ_in_metric(tables):
    entries = {
        name: {"data": table, "metric": "brier" if "sim" in name else "auc"} for name, table in tables.items()
    }
    mixed = benchmark(entries)
    signed = mixed.scores.mul([1 if "sim" in name else -1 for name in tables], axis=0)
    np.testing.assert_allclose(
        mixed.ranking["mean_rank"][list(MODELS)], stats.rankdata(signed, axis=1).mean(axis=0)
    )
    assert "simulated moons (Brier score)" in repr(mixed)


def test_stored_results_give_the_same_benchmark(tables, tmp_path):
    tables = dict(list(tables.items())[3:])
    whole = benchmark(tables)
    stored = [
        read_results(own.save(tmp_path / str(at)).folder) for at, own in enumerate(whole.results.values())
    ]
    again = Benchmark.from_results([*stored, {}])
    np.testing.assert_array_equal(
        *(own.intervals.drop(columns="predict_seconds").astype(float) for own in (again, whole))
    )
    pd.testing.assert_frame_equal(again.differences, whole.differences)


def test_a_stored_run_with_a_reference_sets_no_untested_model_in_bold(tables, tmp_path):
    result = statcmp.compare(tables["simulated moons"], models=MODELS, reference="neighbour", **QUICK)
    unbeaten = Benchmark.from_results([read_results(result.save(tmp_path).folder)]).intervals["unbeaten"]
    assert not unbeaten.drop("neighbour", level="model").any()


def test_seeds_and_outcomes_of_one_file_are_one_data_set():
    def stored(score, target="y"):
        data = {"sha256": "f", "name": "table.csv", "target": target, "classes": ["0", "1"], "rows": 99}
        row = {"model": "a", "metric": "auc", "estimate": score, "low": None, "high": None}
        about = {"criteria": {"reference": None}, "splits": {"design": ""}}
        return {"data": data, "metric": "auc", "intervals": [row], "differences": [], **about}

    averaged = Benchmark.from_results([stored(0.9), stored(0.8), stored(0.65, "z")])
    assert averaged.across is None
    assert averaged.scores.to_numpy().tolist() == [pytest.approx([0.75])]


def test_one_table_under_two_names_counts_once(tables):
    twice = benchmark({"a": tables["iris"], "b": tables["iris"], "c": tables["wine"]})
    assert (len(twice.scores), twice.across.plan.size) == (3, 2)
    once = twice.normalised.loc[["a", "c"]].mean()
    assert twice.ranking["normalised_score"].to_dict() == pytest.approx(once.to_dict())


class Narrow(LogisticRegression):
    def fit(self, X, y):
        if X.shape[1] == 40:
            raise ValueError("too wide")
        return super().fit(X, y)


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_a_model_that_fails_on_one_table_is_shown_as_failed_there(tables, n_jobs):
    found = benchmark(tables, models={"ridge": "ridge", "narrow": Narrow()}, n_jobs=n_jobs)
    [(key, cause)] = found.failures.items()
    assert key == ("simulated, 40 columns", "narrow") and "too wide" in cause
    assert found.scores.isna().sum(axis=None) == 1 and found.across.plan.size == 7
    assert "failed" in repr(found.report()["answer"].blocks[1].text())


def test_a_failure_leaves_the_order_and_is_told_if_it_takes_the_reference(tables):
    wide = tables["simulated, 40 columns"]
    found = benchmark({"a": wide, "b": wide[::2]}, models={"narrow": Narrow(), **MODELS}, reference="narrow")
    assert list(found.scores) == ["narrow", *MODELS]
    assert "no_reference" in [finding.code for finding in found.findings]
    assert "recommended" not in repr(found.report()["methods"])


def test_all_questions_come_before_any_fit(tables):
    asked = tables["simulated moons"].assign(futime=np.arange(300.0) ** 1.5 % 97)
    with pytest.raises(statcmp.OpenQuestions) as raised:
        benchmark({"north": asked, "fine": tables["iris"], "south": asked}, models=Narrow(max_iter=-1))
    assert [question.text[:10] for question in raised.value.questions] == ["In 'north'", "In 'south'"]


def test_with_a_cache_only_what_was_added_is_fitted(tables, tmp_path):
    first, more = ({name: tables[name] for name in names} for names in (["iris"], ["iris", "wine"]))
    benchmark(first, models="ridge", cache=tmp_path)
    results = benchmark(more, models=["ridge", "naive_bayes"], cache=tmp_path).results
    assert [own.fit_times["reused"].tolist() for own in results.values()] == [[3, 0], [0, 0]]


def test_word_and_latex_set_the_unbeaten_in_bold(suite, tmp_path):
    suite.save(tmp_path, formats=["docx", "latex"])
    best = suite.intervals.query("unbeaten")["estimate"]
    assert (tmp_path / "report.html").read_text("utf-8").count("><b>0.") == (best < 0.9995).sum()
    assert rf"\textbf{{{best.iloc[0]:.3f}" in (tmp_path / "tables/scores.tex").read_text("utf-8")
    with zipfile.ZipFile(tmp_path / "report.docx") as document:
        assert document.read("word/document.xml").count(b"<w:b/>") == len(best)


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ([], "a dict of tables"),
        ({"a": {"target": "y"}}, "In 'a': It needs its \"data\""),
        ({"a": {"data": "a.csv", "models": "ridge"}}, "`models` cannot be set for one table"),
        ({"a": {"data": "a.csv", "taget": "y"}, "b": "b.csv"}, "(?s)In 'a'.*'target'.*In 'b'"),
    ],
)
def test_bad_tables_are_refused_by_name(entries, message):
    with pytest.raises(statcmp.InputError, match=message):
        benchmark(entries)


class Linear(torch.nn.Module):
    def __init__(self, n_features, n_classes, outputs=None):
        super().__init__()
        self.layer = torch.nn.Linear(n_features, outputs or n_classes)

    def forward(self, x):
        return self.layer(x)


def test_a_torch_module_is_built_for_each_table_and_reaches_the_penalised_fit(tables):
    models = {
        "own": statcmp.Model(Linear, alpha=2, max_iter=400),
        "peer": LogisticRegression(C=0.5, tol=1e-8),
    }
    scores = benchmark(
        {name: tables[name] for name in ("iris", "wine")}, models=models, metric="log_loss"
    ).scores
    np.testing.assert_allclose(scores["own"], scores["peer"], rtol=0.1)


def test_a_torch_modules_arguments_can_be_tuned_and_its_output_is_checked(tables):
    tuned = statcmp.Model(Linear, max_iter=5, tune={"outputs": [None, 3]})
    assert set(statcmp.compare(tables["iris"], models=tuned, **QUICK).chosen["setting"]) == {"outputs"}
    with pytest.raises(statcmp.InputError, match="must return 2 × 3 logits"):
        statcmp.compare(tables["iris"], models=statcmp.Model(Linear, outputs=1), **QUICK)
