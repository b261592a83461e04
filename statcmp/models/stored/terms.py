"""The names under which a model's terms and scores are shown."""

from statcmp.models.stored.schema import Factor, Outcome, Regression, Term

INTERCEPT = "Intercept"


def factor_name(factor: Factor) -> str:
    """`age`, its bends `age′` and `age′′` as in R's rms, or `[sex = male]`, which is 1 or 0."""
    if factor.level is not None:
        return f"[{factor.predictor} = {factor.level}]"
    return factor.predictor + "′" * (factor.bend or 0)


def term_name(term: Term) -> str:
    return " × ".join(map(factor_name, term.factors))


def score_names(regression: Regression, outcome: Outcome) -> list[str]:
    """The class that each score speaks for."""
    return [str(label) for label in outcome.classes[-len(regression.intercepts) :]]
