"""A published equation, or a column of risks, as a model file. Terms are parsed and never evaluated."""

import math
import re
from collections.abc import Iterable, Mapping
from os import PathLike
from typing import Any

import pandas as pd

import statcmp
from statcmp.data.coding import LARGEST_NUMBER
from statcmp.data.names import TYPOGRAPHY, folded, tidy_name
from statcmp.data.reading import read_table
from statcmp.errors import InputError, quoted
from statcmp.models.catalog import INTERCEPTS
from statcmp.models.stored import schema
from statcmp.models.stored.schema import Category, Factor, ModelFile, Number, Outcome, Regression, Term

TERM_HEADINGS, COEFFICIENT_HEADINGS = ("term", "variable"), ("coefficient", "b", "beta", "estimate")
UNBOUNDED = [-LARGEST_NUMBER, LARGEST_NUMBER]
_NUMBER = r"\d*\.?\d+"
_TIMES = re.compile(r"[*×](?![^\[]*\])")  # but not inside a level's brackets
_POWER = re.compile(r"(.+?) ?\^ ?\(?(-?\d*\.?\d+)\)?")
_LEVEL = re.compile(r"(.+?) ?\[(.+)\]")
_SCALED = re.compile(rf"(.+?) ?/ ?({_NUMBER})")
_CENTRED = re.compile(rf"\((.+?) ?([-+]) ?({_NUMBER})\)")
_FUNCTION = re.compile(r"(ln|log|log10|sqrt|logit) ?\((.+)\)")


def equation_file(
    coefficients: Any, description: str = "a logistic regression, given by its coefficients"
) -> ModelFile:
    """Make the model file of a logistic regression from a mapping, a table or a file of its terms."""
    intercepts, terms, seen = [], [], set()
    for text, coefficient in _pairs(coefficients):
        text, number = tidy_name(text), _coefficient(text, coefficient)
        if folded(text) in INTERCEPTS:
            intercepts.append(number)
            continue
        factors = [factor for part in _TIMES.split(text) for factor in _parse_factors(part.strip(), text)]
        if (key := tuple(sorted(map(repr, factors)))) in seen:
            raise InputError(f"The equation has the term {text!r} twice.")
        seen.add(key)
        terms.append(Term(factors=factors, coefficients=[number]))
    if len(intercepts) != 1 or not terms:
        raise InputError(
            "An equation needs one term called 'intercept' and at least one other. Without an intercept it "
            "gives no risks: compare such a score with `compare_predictions`."
        )
    return _file(Regression(type="regression", intercepts=intercepts, terms=terms), description)


def column_file(column: str) -> ModelFile:
    """Make the model file that gives each row the risk which stands in one of its columns."""
    term = Term(factors=[Factor(predictor=tidy_name(column), transform="logit")], coefficients=[1.0])
    regression = Regression(type="regression", intercepts=[0.0], terms=[term])
    return _file(regression, f"the risks in the column “{column}”")


def _pairs(coefficients: Any) -> Iterable[tuple[Any, Any]]:
    if isinstance(coefficients, Mapping | pd.Series):
        return coefficients.items()
    if not isinstance(coefficients, str | PathLike | pd.DataFrame):
        raise InputError("Give the coefficients as a dict by term, or as a table or file of two columns.")
    table = (
        coefficients if isinstance(coefficients, pd.DataFrame) else read_table(coefficients, keep_mixed=True)
    )
    columns = {folded(name): column for name, column in table.items()}
    terms, numbers = (
        [columns[heading] for heading in headings if heading in columns]
        for headings in (TERM_HEADINGS, COEFFICIENT_HEADINGS)
    )
    if len(terms) != 1 or len(numbers) != 1:
        raise InputError(
            "A table of coefficients needs one column 'term' and one column 'coefficient', on the scale of "
            f"log odds. This one has {quoted(table.columns)}."
        )
    return zip(terms[0].astype(object).fillna(""), numbers[0], strict=True)


def _coefficient(term: object, value: Any) -> float:
    try:
        number = float(str(value).translate(TYPOGRAPHY))
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise InputError(f"The coefficient of {term!r} is {value!r}. Give a number: 0 for a reference level.")
    return number


def _parse_factors(text: str, term: str) -> list[Factor]:
    """Parse one side of a product, such as `sex[male]`, `log(bili)` or `((age - 60)/10)^2`."""
    if not text:
        raise InputError(f"The term {term!r} lacks a column's name. Write a square as age^2.")
    if level := _LEVEL.fullmatch(text):
        return [Factor(predictor=level[1], level=level[2].strip())]
    if (power := _POWER.fullmatch(text)) and float(power[2]):
        base = _parse_factors(power[1], term)
        return [own.model_copy(update={"power": float(power[2]) * (own.power or 1)}) for own in base]
    fields: dict[str, Any] = {}
    if (scaled := _SCALED.fullmatch(text)) and float(scaled[2]):
        text, fields["scale"] = scaled[1], float(scaled[2])
    if centred := _CENTRED.fullmatch(text.translate(TYPOGRAPHY)):
        text, fields["center"] = centred[1], float(centred[3]) * (1 if centred[2] == "-" else -1)
    elif text[0] + text[-1] == "()" and not fields:
        return _parse_factors(text[1:-1].strip(), term)
    if function := _FUNCTION.fullmatch(text):
        text, fields["transform"] = function[2].strip(), function[1].replace("ln", "log")
        if (inner := _SCALED.fullmatch(text)) and float(inner[2]) and function[1] in ("ln", "log", "log10"):
            shift = (math.log10 if function[1] == "log10" else math.log)(float(inner[2]))
            text, fields["center"] = inner[1], fields.get("center", 0) + shift
    return [Factor(predictor=text, **fields)]


def _file(regression: Regression, description: str) -> ModelFile:
    names = dict.fromkeys(factor.predictor for factor in regression.factors)
    return ModelFile(
        kind=schema.KIND,
        format=schema.FORMAT,
        statcmp=statcmp.__version__,
        name="existing",
        description=description,
        chosen={},
        outcome=Outcome(name="event", classes=[0, 1], threshold=0.5),
        predictors=[_predictor(name, regression) for name in names],
        equation=regression,
    )


def _predictor(name: str, regression: Regression) -> Number | Category:
    """Describe a predictor from its terms alone. Nothing tells its usual values, so no gap is filled."""
    factors = [factor for factor in regression.factors if factor.predictor == name]
    levels = list(dict.fromkeys(factor.level for factor in factors))
    if levels == [None]:
        bounds = [0.0, 1.0] if any(factor.transform == "logit" for factor in factors) else UNBOUNDED
        return Number(type="number", name=name, range=bounds, plausible=bounds)
    if None in levels:
        raise InputError(f"The equation uses {name!r} both as a number and with levels.")
    effects = {factor for term in regression.terms if any(term.coefficients) for factor in term.factors}
    has_reference = any(factor not in effects for factor in factors)
    named = list(map(str, levels))
    return Category(
        type="category", name=name, levels=named, pooled_share=0, has_unnamed_reference=not has_reference
    )
