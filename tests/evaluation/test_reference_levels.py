"""A codebook's reference levels, in the analyses that make a final model."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

import statcmp

QUICK = {"target": "ill", "folds": 2, "repeats": 1, "n_jobs": 1, "progress": False}
develop = partial(statcmp.develop, resamples=20, **QUICK)
CODEBOOK = pd.DataFrame({"column": ["smoker", "site"], "reference": ["yes", "south"]})


def levels_with_terms(model):
    return [factor.level for factor in model.about.equation.factors if factor.level]


def test_odds_ratios_are_those_of_statsmodels_against_the_references(patients):
    table = patients(300)
    study = develop(table, model="logistic", codebook=CODEBOOK)
    design = (
        pd.get_dummies(table.drop(columns="ill")).drop(columns=["smoker_yes", "site_south"]).astype(float)
    )
    b = sm.Logit(table["ill"] == "yes", sm.add_constant(design)).fit(disp=False).params
    ratios = study.odds_ratios.dropna(subset="level")
    assert ratios["against_level"].tolist() == ["yes", "south", "south"]
    assert_allclose(ratios["odds_ratio"], np.exp(b[["smoker_no", "site_north", "site_west"]]))
    assert study.effects.loc["site", "level"].tolist() == ["north", "south", "west"]
    typical = table[:1].assign(glucose=study.effects["value"].iloc[0], smoker="yes", site="south")
    typical["weight"] = np.sort(table["weight"])[150].round(1)
    assert study.effects["risk"].iloc[0] == pytest.approx(study.model.risk(typical)[0])


@pytest.mark.parametrize("model", ["logistic", "ridge", "splines"])
@pytest.mark.parametrize("settings", [{}, {"impute": "multiple", "n_imputations": 2}])
def test_the_equation_is_against_the_references_and_gives_the_same_risks(patients, model, settings):
    table = patients()
    table.loc[::9, "site"] = table.loc[::11, "smoker"] = None
    study, plain = (develop(table, model=model, codebook=own, **settings) for own in (CODEBOOK, None))
    assert levels_with_terms(study.model) == ["no", "north", "west"]
    assert study.odds_ratios["against_level"].dropna().tolist() == ["yes", "south", "south"]
    assert_allclose(study.model.risk(table), plain.model.risk(table), atol=1e-5)


def test_a_comparisons_regressions_obey_unless_they_have_their_own_reference(patients):
    models = {
        "plain": "logistic",
        "lasso": statcmp.Model("lasso", alpha=0.01),
        "own": statcmp.IRLSLogisticRegression(reference_levels={"site": "west"}),
        "last": statcmp.IRLSLogisticRegression(reference="last"),
    }
    result = statcmp.compare(patients(), models=models, codebook=CODEBOOK, **QUICK)
    assert {name: levels_with_terms(result.refit(name)) for name in models} == {
        "plain": ["no", "north", "west"],
        "lasso": ["no", "north", "west"],
        "own": ["no", "north", "south"],
        "last": ["no", "north", "south"],
    }


def test_odds_ratios_follow_an_estimators_own_reference(patients):
    model = statcmp.IRLSLogisticRegression(reference_levels={"site": "west"})
    ratios = develop(patients(), model=model, codebook=CODEBOOK).odds_ratios
    assert ratios["against_level"].dropna().tolist() == ["yes", "west", "west"]
