import numpy as np
import pandas as pd
import pytest

from statcmp.data.examples import breast_cancer
from statcmp.data.prepare import prepare
from statcmp.evaluation.comparison.caveats import too_good_findings
from statcmp.findings import Severity

ITEMS = [f"item{number}" for number in range(7)]


def patients(seed, n=600):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.integers(4, size=(n, 7)), columns=ITEMS)
    table["height"], table["age"] = rng.normal(170, 10, n).round(), rng.normal(65, 12, n).round()
    table["weight"] = (rng.normal(27, 5, n) * (table["height"] / 100) ** 2).round(1)
    table["waist"] = (table["weight"] + rng.normal(15, 8, n)).round()
    table["died"], table["stay"] = rng.choice(["yes", "no"], n), rng.integers(1, 40, n)
    table["followed"] = table["stay"] + rng.integers(1, 60, n) * (rng.random(n) < 0.7)
    return table


LEAKS = {
    "died in hospital": (
        lambda t: (t["died"] == "yes") & (t["stay"] == t["followed"]),
        ["died", "stay", "followed"],
    ),
    "body mass index": (lambda t: t["weight"] / (t["height"] / 100) ** 2 >= 30, ["height", "weight"]),
    "questionnaire": (lambda t: t[ITEMS].sum(axis=1) >= 12, ITEMS),
    "either criterion": (lambda t: (t["age"] >= 75) | (t["item0"] == 3), ["item0", "age"]),
    "grade": (
        lambda t: pd.cut(t["item1"] * 10 + t["age"], [0, 70, 90, 999], labels=list("abc")),
        ["item1", "age"],
    ),
}


def findings(table, target="y", auc=0.99, balanced_accuracy=np.nan):
    scores = pd.DataFrame({"auc": [0.7, auc], "balanced_accuracy": [0.6, balanced_accuracy]})
    return list(too_good_findings(prepare(table, target=target, groups="none"), scores))


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("leak", LEAKS)
def test_the_columns_that_together_give_the_outcome_away_are_named_and_no_others(leak, seed):
    table, (outcome, culprits) = patients(seed), LEAKS[leak]
    (finding,) = findings(table.assign(y=outcome(table)))
    assert finding.severity == Severity.CRITICAL
    assert [name for name in table if repr(name) in finding.message] == culprits


def test_an_easy_honest_table_is_quiet_until_it_scores_next_to_perfectly():
    assert not findings(breast_cancer(), "diagnosis", auc=0.996, balanced_accuracy=0.975)
    (finding,) = findings(breast_cancer(), "diagnosis", auc=1.0)
    assert "next to perfect" in finding.message and "'worst perimeter'" in finding.message


def test_nothing_is_sought_at_ordinary_scores_or_said_twice():
    table = patients(0)
    assert not findings(table.assign(y=LEAKS["body mass index"][0](table)), auc=0.9)
    assert not findings(table.assign(y=table["age"] > 70), auc=1.0)


def test_models_that_give_only_labels_are_judged_by_balanced_accuracy():
    table = patients(0)
    assert findings(table.assign(y=LEAKS["either criterion"][0](table)), auc=np.nan, balanced_accuracy=0.97)
