"""A reader who has only the printed page arrives at the model's risks."""

import math
import re

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup

from statcmp import IRLSLogisticRegression, Model, PenalisedLogisticRegression
from statcmp.report.document.blocks import Section
from statcmp.report.final_model import model_blocks
from statcmp.report.writers.html import page

SPLINES = PenalisedLogisticRegression("splines", alpha=1, bend_alpha=0.1, n_knots=5)
INTERACTIONS = IRLSLogisticRegression(
    splines=["age"], interactions=["age*sex", "age*bmi"], reference_levels={"job": "nurse"}
)


class Reader:
    """Follows the page's words, and uses nothing of statcmp."""

    def __init__(self, html):
        soup = BeautifulSoup(html.replace("−", "-"), "html.parser")
        self.text = soup.get_text(" ")
        self.tables = {}
        for figure in soup.select("figure.table"):
            parts = [self._rows(table) for table in figure.select("table")]
            rows = [{k: v for part in row for k, v in part.items()} for row in zip(*parts, strict=True)]
            self.tables[re.sub(r"^Table \d+\.\s*", "", figure.figcaption.get_text().strip(" \n."))] = rows
        self.predictors = {row["Predictor"]: row for row in self.tables["The model's predictors"]}

    @staticmethod
    def _rows(table):
        header, *rows = ([cell.get_text() for cell in row.select("th, td")] for row in table.select("tr"))
        return [dict(zip(header, row, strict=True)) for row in rows]

    def bend(self, name, x, number):
        knots = [float(knot) for knot in self.predictors[name]["Knots"].split(";")]
        formula = re.search(r"and each is (.*), where P", self.text)[1].replace("×", "*").replace("²", "**2")
        names = {"a": knots[0], "b": knots[-2], "c": knots[-1], "t": knots[number - 1], "x": x}
        return eval(formula, names | {"P": lambda u: max(u, 0) ** 3})

    def factor(self, text, case):
        if level := re.fullmatch(r"\[(.*) = (.*)\]", text):
            return None if case[level[1]] is None else float(case[level[1]] == level[2])
        name = text.rstrip("′")
        return self.bend(name, case[name], text.count("′")) if name != text else case[name]

    def rule(self, text, case):
        total = float(text.split()[0])
        for slope, name, shift in re.findall(r" ([+-] \S+) × \((.*?) ([+-] [\d.e-]+)\)", text):
            if (value := self.factor(name, case)) is not None:
                total += float(slope.replace(" ", "")) * (value + float(shift.replace(" ", "")))
        return total

    def filled(self, name, case):
        stated = self.predictors[name]["If missing"]
        if stated != "by its rule":
            return float(stated) if re.fullmatch(r"[\d.e-]+", stated) else stated
        rules, owner = {}, None
        for row in self.tables["Rules for missing values"]:
            if (owner := row["Predictor"] or owner) == name:
                rules[row["Result"]] = self.rule(row["Rule"], case)
        result = max(rules, key=rules.get)
        if bounds := re.fullmatch(r"held within (\S+) to (\S+)", result):
            return min(max(rules[result], float(bounds[1])), float(bounds[2]))
        return result.removeprefix("score of ")

    def probabilities(self, row):
        case = {}
        for name, about in self.predictors.items():
            value = row.get(name)
            is_unlisted = isinstance(value, str) and value not in about["Range or levels"].split("; ")
            case[name] = None if pd.isna(value) else "rare levels" if is_unlisted else value
        case = {name: self.filled(name, case) if value is None else value for name, value in case.items()}
        scores = {}
        for line in self.tables["The full model"]:
            factors = [] if line["Term"] == "Intercept" else line["Term"].split(" × ")
            value = math.prod(self.factor(text, case) for text in factors)
            for column in list(line)[1:]:
                scores[column] = scores.get(column, 0) + value * float(line[column])
        if "Coefficient" in scores:
            return {
                re.search(r"The risk of ill = (\w+)", self.text)[1]: 1
                / (1 + math.exp(-scores["Coefficient"]))
            }
        total = sum(map(math.exp, scores.values()))
        return {column.split()[-1]: math.exp(score) / total for column, score in scores.items()}


def reader_of(model):
    return Reader(page(Section("The model", model_blocks(model))._repr_html_()))


def assert_by_hand(model, new):
    by_hand = pd.DataFrame(map(reader_of(model).probabilities, new.to_dict("records")))
    expected = pd.DataFrame(
        model.predict_proba(new, allow=list(reader_of(model).predictors)), columns=model.classes_
    )
    np.testing.assert_allclose(by_hand, expected[list(by_hand)], atol=1e-5)


@pytest.mark.parametrize(("n_classes", "impute"), [(2, "mean"), (2, "regression"), (3, "regression")])
@pytest.mark.parametrize("model", [SPLINES, INTERACTIONS, "lasso"], ids=["splines", "interactions", "lasso"])
def test_risks_by_hand(cohort, compared, model, n_classes, impute):
    final = compared(cohort(n_classes=n_classes), model, impute=impute).refit("own")
    new = cohort(40, seed=1).iloc[1:]
    new.loc[1:3, "job"], new.loc[4, "age"], new.loc[5, "age"] = "pilot", 110, 10
    assert_by_hand(final, new)


@pytest.mark.parametrize("model", [SPLINES, INTERACTIONS], ids=["splines", "interactions"])
def test_there_are_digits_enough_for_any_units(cohort, compared, model):
    table = cohort().eval("age = 2000 + age / 7").eval("bmi = bmi * 1e5").eval("noise = noise * 1e-9")
    assert_by_hand(compared(table, model, impute="regression").refit("own"), table.iloc[1:40])


def test_the_worked_example_is_right_and_is_nobody(cohort, compared):
    final = compared(cohort(), SPLINES).refit("own")
    reader = reader_of(final)
    pairs = [
        pair.split(" = ") for pair in re.search(r"typical values: (.*?)\.\s", reader.text)[1].split("; ")
    ]
    case = {name: value if name in ("sex", "job") else float(value) for name, value in pairs}
    score, risk = map(float, re.search(r"S = (\S+), so the risk is (\S+)\.", reader.text).groups())
    products = [float(row["Value × coefficient"]) for row in reader.tables["The worked example"]]
    assert score == pytest.approx(sum(products), abs=1e-4)
    assert risk == pytest.approx(reader.probabilities(case)["yes"], abs=1e-4)
    assert risk == pytest.approx(final.risk(pd.DataFrame([case]))[0], abs=1e-4)
    assert not cohort()[list(case)].eq(pd.Series(case)).all(axis=1).any() and "Mayor" not in reader.text


def test_reference_levels_are_named(cohort, compared):
    predictors = reader_of(compared(cohort(), INTERACTIONS).refit("own")).predictors
    assert (predictors["job"]["Reference"], predictors["sex"]["Reference"]) == ("nurse", "female")


def test_a_model_without_terms_prints_its_intercept(cohort, compared):
    table = cohort()
    blocks = model_blocks(compared(table, Model("logistic", predictors=[])).refit("own"))
    share = (table["ill"] == "yes").mean()
    assert blocks[0].frame.to_numpy().tolist() == [
        ["Intercept", pytest.approx(math.log(share / (1 - share)))]
    ]
