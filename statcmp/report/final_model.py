"""What a report says of the model fitted to all rows: its equation, if it has one, and how to use it."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from statcmp.data.privacy import POOLED
from statcmp.data.reading.substitutions import substitutions_text
from statcmp.models.stored import MODEL_FILE
from statcmp.models.stored.arithmetic import ScoredRows, probabilities
from statcmp.models.stored.equation import UNBOUNDED
from statcmp.models.stored.model import FinalModel
from statcmp.models.stored.schema import (
    INTERCEPT,
    About,
    Category,
    Factor,
    ModelFile,
    Number,
    Predictor,
    Regression,
    Scores,
    Term,
    factor_name,
    score_names,
    term_name,
)
from statcmp.report.document import wording
from statcmp.report.document.blocks import Block, Paragraph, Table

MIN_DIGITS, MAX_DIGITS = 6, 17
SCORE_DECIMALS = 5  # decimals of the linear predictor that the printed coefficients must reproduce
BY_RULE, NO_RISK = "by its rule", "no risk"
# Plain letters, since LaTeX and many fonts lack subscripts.
SPLINE_FORMULA = (
    "A number x with knots is a restricted cubic spline. Call its first knot a, its last but one b and its "
    "last c. The term x′ takes the first knot as t, x′′ the second, and so on, and each is "
    "(P(x − t) − P(x − b) × (c − t) / (c − b) + P(x − c) × (b − t) / (c − b)) / (c − a)², "
    "where P(u) is u³ if u is above 0, and otherwise 0."
)


@dataclass(frozen=True)
class PrintedModel:
    """A regression written out in full, so that a reader can compute a risk by hand."""

    file: ModelFile
    regression: Regression

    def blocks(self) -> list[Block]:
        blocks: list[Block] = [self._equation()]
        if self.file.rows is None:  # a published equation says nothing of its patients
            return blocks
        if self.file.predictors:
            blocks.append(self._predictors())
        if any(factor.bend for factor in self.regression.factors):
            blocks.append(Paragraph(SPLINE_FORMULA))
        if any(predictor.rule for predictor in self.file.predictors):
            blocks.append(self._rules())
        return [*blocks, *self._example()] if self.regression.terms else blocks

    @cached_property
    def _n_digits(self) -> int:
        """The significant digits to print: more where large products cancel, as with a calendar year."""
        numbers = [predictor for predictor in self.file.predictors if isinstance(predictor, Number)]
        largest = {
            number.name: max(map(abs, number.range)) for number in numbers if number.range != UNBOUNDED
        }
        size = max(map(abs, self.regression.intercepts))
        for term in self.regression.terms:
            # A non-linear spline term, and its derivative by a knot, are at most about 3 times as large.
            factors = (
                largest.get(factor.predictor, 1) * (3 if factor.bend else 1) for factor in term.factors
            )
            size += max(map(abs, term.coefficients)) * math.prod(factors)
        return min(max(round(math.log10(size + 1)) + SCORE_DECIMALS, MIN_DIGITS), MAX_DIGITS)

    def _number(self, value: float) -> str:
        """Format a number without commas between thousands, so that it can be typed into a calculator."""
        rounded = float(f"{value:.{self._n_digits}g}")
        if rounded and not 1e-7 <= abs(rounded) < 1e16:
            return repr(rounded).replace("-", "−")
        return np.format_float_positional(rounded + 0.0, trim="-").replace("-", "−")

    @property
    def _score_columns(self) -> list[str]:
        if len(self.regression.intercepts) == 1:
            return ["Coefficient"]
        return [f"Coefficient for {name}" for name in score_names(self.regression, self.file.outcome)]

    def _formula(self) -> str:
        outcome = self.file.outcome
        score = "the intercept plus each term times its coefficient"
        if len(self.regression.intercepts) == 1:
            event = "the event" if self.file.rows is None else f"{outcome.name} = {outcome.classes[1]}"
            by = f" by {outcome.followup} = {self._number(outcome.horizon)}" if outcome.horizon else ""
            text = f"The risk of {event}{by} is 1 / (1 + exp(−S)), where S is {score}."
        else:
            text = (
                f"Each class of {outcome.name} has a score S: {score}. The probability of a class is its "
                "exp(S) over the sum of exp(S) for all classes."
            )
        if any(factor.level is not None for factor in self.regression.factors):
            text += " A term in square brackets is 1 where it is true, and otherwise 0."
        return f"{text} Numbers are in the table's own units."

    def _equation(self) -> Table:
        terms = self.regression.terms
        frame = pd.DataFrame(
            [self.regression.intercepts, *(term.coefficients for term in terms)], columns=self._score_columns
        )
        frame.insert(0, "Term", [INTERCEPT, *map(term_name, terms)])
        formats = dict.fromkeys(self._score_columns, self._number)
        return Table("equation", "The full model.", frame, formats, self._formula())

    def _predictors(self) -> Table:
        frame = pd.DataFrame(map(self._predictor_row, self.file.predictors)).set_index("Predictor")
        note = "The range of the development data is rounded outwards; beyond it the model extrapolates."
        if any(isinstance(predictor, Category) for predictor in self.file.predictors):
            note += (
                f" A level that is not listed counts as “{POOLED}” where that is listed, and otherwise "
                "gets no risk. A reference level has no term."
            )
        for predictor in self.file.predictors:
            if any(predictor.substitutions.values()):
                note += f" In {predictor.name}, {substitutions_text(predictor.substitutions)}."
        return Table(
            "equation_predictors", "The model's predictors.", frame.loc[:, frame.ne("").any()], note=note
        )

    @cached_property
    def _factors(self) -> dict[str, list[Factor]]:
        by_predictor: dict[str, list[Factor]] = {predictor.name: [] for predictor in self.file.predictors}
        for factor in self.regression.factors:
            by_predictor[factor.predictor].append(factor)
        return by_predictor

    def _predictor_row(self, predictor: Predictor) -> dict[str, str]:
        factors = self._factors[predictor.name]
        knots, references = [], []
        if isinstance(predictor, Number):
            values = " to ".join(map(self._number, predictor.range))
            fill = NO_RISK if predictor.fill is None else self._number(predictor.fill)
            knots = predictor.knots if any(factor.bend for factor in factors) else []
        else:
            values, fill = "; ".join(predictor.levels), predictor.fill or NO_RISK
            with_terms = {factor.level for factor in factors}
            references = [level for level in predictor.levels if factors and level not in with_terms]
        if not factors:
            fill = "only used in rules"
        return {
            "Predictor": predictor.name,
            "Label": predictor.label or "",
            "Range or levels": values,
            "Reference": "; ".join(references),
            "Knots": "; ".join(map(self._number, knots)),
            "If missing": BY_RULE if predictor.rule else fill,
        }

    def _rules(self) -> Table:
        rows = []
        for predictor in self.file.predictors:
            if isinstance(predictor, Number) and predictor.rule:
                held = f"held within {' to '.join(map(self._number, predictor.rule.bounds))}"
                rows.append((predictor.name, held, self._rule_formula(predictor.rule, 0)))
            elif isinstance(predictor, Category) and predictor.rule:
                levels = enumerate(predictor.rule.levels)
                rows += [
                    (predictor.name, f"score of {level}", self._rule_formula(predictor.rule, at))
                    for at, level in levels
                ]
        note = (
            "A missing number is the value of its rule. A missing level is the one with the highest score. "
            "Leave out any product whose own predictor is missing too."
        )
        frame = pd.DataFrame(rows, columns=["Predictor", "Result", "Rule"]).set_index("Predictor")
        return Table("equation_imputation", "Rules for missing values.", frame, note=note)

    def _rule_formula(self, rule: Scores, score: int) -> str:
        products = (
            f"{self._signed_number(term.coefficients[score])} × {self._centred_term(term)}"
            for term in rule.terms
        )
        return " ".join([self._number(rule.intercepts[score]), *products])

    def _centred_term(self, term: Term) -> str:
        return " × ".join(
            f"({factor_name(factor)} {self._signed_number(-(factor.center or 0))})" for factor in term.factors
        )

    def _signed_number(self, value: float) -> str:
        return f"{'−' if value < 0 else '+'} {self._number(abs(value))}"

    def _example(self) -> list[Block]:
        predictors, regression = self.file.predictors, self.regression
        rows = ScoredRows.from_values(
            predictors, np.array([[_typical_value(predictor) for predictor in predictors]])
        )
        case = "; ".join(
            f"{predictor.name} = {self._format_value(predictor, value)}"
            for predictor, value in zip(predictors, rows.values[0], strict=True)
            if self._factors[predictor.name]
        )
        values = [1.0, *(rows.term(term).item() for term in regression.terms)]
        coefficients = [regression.intercepts, *(term.coefficients for term in regression.terms)]
        columns = [f"Value × {name[0].lower()}{name[1:]}" for name in self._score_columns]
        frame = pd.DataFrame(np.array(values)[:, None] * coefficients, columns=columns)
        frame.insert(0, "Value", values)
        frame.insert(0, "Term", [INTERCEPT, *map(term_name, regression.terms)])
        frame = frame[frame["Value"] != 0]
        formats = dict.fromkeys(["Value", *columns], self._number)
        note = "Terms that are 0 are left out." if len(frame) < len(values) else ""
        return [
            Paragraph(f"As an example, take an invented patient with typical values: {case}."),
            Table("equation_example", "The worked example.", frame, formats, note),
            Paragraph(self._example_result(rows)),
        ]

    def _format_value(self, predictor: Predictor, value: float) -> str:
        return predictor.levels[int(value)] if isinstance(predictor, Category) else self._number(value)

    def _example_result(self, rows: ScoredRows) -> str:
        scores = [wording.fixed(score, 4) for score in rows.scores(self.regression)[0]]
        risks = [wording.fixed(risk, 4) for risk in probabilities(self.file, rows.values)[0]]
        if len(scores) == 1:
            return f"The sum is S = {scores[0]}, so the risk is {risks[1]}."
        names = score_names(self.regression, self.file.outcome)
        each = (
            f"{name}, S = {s} and probability {p}" for name, s, p in zip(names, scores, risks, strict=True)
        )
        return f"The sums give: {'; '.join(each)}."


def _typical_value(predictor: Predictor) -> float:
    """Return the commonest level's code, or a round number near the mean: a whole one for a count."""
    if isinstance(predictor, Category):
        return predictor.levels.index(predictor.fill or predictor.levels[0])
    low, high = predictor.range
    mean = (low + high) / 2 if predictor.fill is None else predictor.fill
    if predictor.may_be_codes or (low.is_integer() and high.is_integer() and 1 < high - low < 300):
        return round(mean)
    return round(mean, 1 - math.floor(math.log10(high - low))) if high > low else mean


def equation_blocks(about: About) -> list[Block]:
    """Give all that it takes to compute a risk by hand, if the model is a regression."""
    if isinstance(about, ModelFile) and isinstance(about.equation, Regression):
        return PrintedModel(about, about.equation).blocks()
    return []


def model_blocks(model: FinalModel) -> list[Block]:
    """Say how to keep and use a model, and for a regression, give all that a risk by hand takes."""
    about = model.about
    if not isinstance(about, ModelFile):
        return [
            Paragraph(
                f"This model has no equation to print and no {MODEL_FILE}. Keep it in Python with "
                'joblib.dump(study.model, "model.joblib"). With the same versions of statcmp and its '
                'libraries, joblib.load("model.joblib").score_cases("new.csv").table then gives the '
                "predictions for a new file. Loading such a file runs code, so open only your own."
            )
        ]
    use = (
        f"The whole model is saved as {MODEL_FILE}, which holds no patient's row. For a new file's risks, "
        f"run: statcmp score {MODEL_FILE} new.csv --out risks.csv"
    )
    blocks = equation_blocks(about)
    return [*blocks, Paragraph(use if blocks else f"A network has no short equation. {use}")]


def model_files(model: FinalModel) -> dict[str, str]:
    """Return model.json for `Report.files`, if the model can be stored."""
    return {MODEL_FILE: model.to_json()} if model.is_storable else {}
