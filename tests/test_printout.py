import numpy as np
import pandas as pd
import pytest
from sklearn import config_context
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_html_repr

import statcmp
from statcmp import stats
from statcmp.data.inspection import inspect
from statcmp.printout import Printout
from statcmp.stats.many_tables import signed_ranks

rng = np.random.default_rng(0)
Y = rng.integers(2, size=200)
A, B = (1 / (1 + np.exp(gap / 2 - gap * Y + rng.normal(size=200))) for gap in (2, 1))
GAPS = rng.normal(0.01, 0.02, (5, 2))
TESTS = {
    "delong": (lambda: stats.delong(Y, A, B), "difference"),
    "auc_interval": (lambda: stats.auc_interval(Y, A), "low"),
    "mcnemar": (lambda: stats.mcnemar(Y, A.round(), B.round()), "high"),
    "cochran_q": (lambda: stats.cochran_q(Y, [A.round(), B.round(), 1 - B.round()]), "statistic"),
    "five_by_two_t": (lambda: stats.five_by_two_t(GAPS), "statistic"),
    "five_by_two_f": (lambda: stats.five_by_two_f(GAPS), "statistic"),
    "hosmer_lemeshow": (lambda: stats.hosmer_lemeshow(Y, A), "statistic"),
    "friedman": (
        lambda: stats.friedman(pd.DataFrame(A[:24].reshape(8, 3), columns=list("abc"))),
        "statistic",
    ),
    "signed_ranks": (lambda: signed_ranks(GAPS.ravel()), "statistic"),
    "random_effects": (lambda: stats.random_effects(A[:4], [0.001] * 4), "between_sites"),
}
ESTIMATORS = [
    statcmp.IRLSLogisticRegression(),
    statcmp.PenalisedLogisticRegression(alpha=1.0),
    statcmp.SPSSMLPClassifier(max_units=3, random_state=0),
    statcmp.VariableBiasClassifier(max_iter=2),
]


def test_a_printout_is_aligned_cut_and_escaped():
    table = pd.DataFrame(
        {"Risk": [0.123456, 12.0, np.nan]}, pd.Index(["<b>", "two\nlines", "c"], name="Term")
    )
    printout = Printout("A <title>", table, ["A & B."], most_rows=2)
    assert printout.text().splitlines() == [
        "A <title>",
        "Term         Risk",
        "<b>        0.1235",
        "two lines      12",
        "… and 1 more.",
        "A & B.",
    ]
    assert all(part in printout.html() for part in ("A &lt;title&gt;", ">&lt;b&gt;<", "0.1235", "A &amp; B."))


def test_a_printout_without_a_table_shows_its_title_and_notes():
    printout = Printout("A title", notes=["One.", "Two."])
    assert printout.text() == "A title\nOne.\nTwo."
    assert "<table" not in printout.html() and ">One.</p>" in printout.html()


@pytest.mark.parametrize("name", TESTS)
def test_a_test_shows_a_short_table(name):
    run, attribute = TESTS[name]
    result = run()
    figure = f"{getattr(result, attribute):.4g}"
    assert figure in repr(result) and len(repr(result)) < 700
    assert figure in result._repr_html_() and "<table" in result._repr_html_()


def test_the_other_results_of_stats_show_tables_without_rows():
    for result in (
        stats.bootstrap_scores(Y, {"a": A}, n_resamples=50, metrics=["auc"]),
        stats.calibration(Y, A),
        stats.bonferroni([0.01, 0.2]),
        stats.probabilities(stats.five_by_two_t(GAPS)),
        stats.sample_size(parameters=24, prevalence=0.174),
    ):
        assert len(repr(result)) < 400 and "<table" in result._repr_html_()


def test_an_inspection_lists_every_column():
    table = pd.DataFrame(rng.normal(size=(30, 60))).add_prefix("<v>")
    assert "<v>59" in repr(inspect(table)) and "&lt;v&gt;59" in inspect(table)._repr_html_()


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=lambda estimator: type(estimator).__name__)
def test_an_estimator_shows_a_table_once_fitted_but_not_in_a_pipeline(estimator, patients):
    table, typed = patients(), repr(estimator)
    assert typed.startswith(f"{type(estimator).__name__}(") and typed.endswith(")")
    assert "sk-container" in estimator._repr_mimebundle_()["text/html"]

    fitted = clone(estimator).fit(table.drop(columns="ill"), table["ill"])
    shown = fitted._repr_mimebundle_()
    assert shown["text/plain"] == repr(fitted) and 3 < len(repr(fitted).splitlines()) < 20
    assert "<table" in shown["text/html"] and "sk-container" not in shown["text/html"]
    assert repr(make_pipeline(fitted)) == repr(make_pipeline(estimator))
    assert "sk-container" in estimator_html_repr(make_pipeline(fitted))
    with config_context(display="text"):
        assert list(fitted._repr_mimebundle_()) == list(estimator._repr_mimebundle_()) == ["text/plain"]


def test_columns_of_text_line_up_after_wide_letters_and_combining_marks():
    table = pd.DataFrame({"name": ["血圧血圧", "abcd", "e\u0301"], "n": [1, 2, 3]})
    assert Printout("", table).text().splitlines()[1:] == ["血圧血圧  1", "abcd      2", "e\u0301         3"]
