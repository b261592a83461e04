from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest

from statcmp.errors import InputError
from statcmp.evaluation.mlp.analysis import analyse_mlp
from statcmp.models.logistic import IRLSLogisticRegression
from statcmp.report.document.blocks import Figure, Table
from statcmp.report.study_yola import yola_report
from statcmp.run.parameters import YolaParameters
from statcmp.studies import yola
from statcmp.studies.yola import TRUTH, synthetic_cohort, synthetic_population, true_risk
from statcmp.studies.yola_published import correct_by_class_rates, paired_tables

small_study = partial(yola.yola_study, n_partitions=2, test="holdout", n_jobs=1, progress=False)


@pytest.fixture(scope="module", autouse=True)
def without_sensitivity_analyses():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            yola, "analyse_mlp", lambda *data, **own: analyse_mlp(*data, **own | {"sensitivity": False})
        )
        yield


@pytest.fixture(scope="module")
def study():
    return small_study()


def test_no_table_that_fits_the_published_figures_is_significant():
    tables = paired_tables()
    assert tables["only_logistic"].tolist() == list(range(51))
    assert (tables["both"] + tables["only_mlp"] == 503).all()
    exact = [binomtest(c, 2 * c + 2).pvalue for c in range(51)]
    assert tables["pvalue"].tolist() == pytest.approx(exact)
    assert tables["pvalue"].min() == 0.5
    assert (tables["low"] < 0).all()


def test_the_class_rates_give_both_models_501_correct():
    assert correct_by_class_rates("MLP") == correct_by_class_rates("Logistic regression") == 501


def test_the_cohort_has_the_studys_shape_and_follows_its_seed():
    cohort = synthetic_cohort(3)
    assert list(cohort) == ["glucose", "pressure", "insulin", "mass", "age", "diabetes"]
    assert cohort["diabetes"].value_counts().tolist() == [306, 247]
    assert cohort.equals(synthetic_cohort(3))
    assert not cohort.equals(synthetic_cohort(4))


def test_drawing_exact_counts_leaves_the_model_true():
    prevalence = true_risk(synthetic_population(200_000, np.random.default_rng(0))).mean()
    assert prevalence == pytest.approx(306 / 553, abs=0.005)
    pooled = pd.concat(map(synthetic_cohort, range(20)))
    model = IRLSLogisticRegression().fit(pooled[TRUTH.index[1:]], pooled["diabetes"] == "diabetic")
    assert (abs(model.params_ - TRUTH) < 3.5 * np.diag(model.cov_params_) ** 0.5).all()


def test_removal_drops_the_idle_predictor(study):
    assert "pressure" not in study.reduced.model.selected_
    assert {"glucose", "mass", "age"} <= set(study.reduced.model.selected_)


def test_factors_multiply_the_inputs_lose_cases_and_cost_accuracy(study):
    means = study.partitions.groupby("model").mean()
    numbers, factors = means.loc[yola.MLP], means.loc[yola.FACTOR_MLP]
    assert (numbers["input_units"], numbers["lost"]) == (5, 0)
    assert factors["input_units"] > 250
    assert factors["lost"] > 0
    assert factors["true"] < numbers["true"] - 0.1 < study.best_accuracy - 0.1
    assert study.comparison.differences.set_index("model_a")["verdict"][yola.FACTOR_MLP] == "worse"


def test_everything_simulated_is_labelled_synthetic(study):
    report = yola_report(study)
    unlabelled = [
        b.name for b in report.blocks(Table | Figure) if not b.caption.startswith("Synthetic data.")
    ]
    assert unlabelled == ["published", "paired_tables"]
    assert "synthetic" in report.heading.title
    assert report.results["synthetic"]


@pytest.mark.parametrize("n", [120, 600])
def test_real_records_run_with_gaps_groups_and_unrounded_numbers(n):
    rng = np.random.default_rng(0)
    records = pd.DataFrame(
        {"sugar": rng.normal(size=n), "bmi": rng.normal(size=n), "ward": rng.choice(["a", "b"], n)}
    )
    records["ill"] = np.where(records["sugar"] + rng.normal(size=n) > 0, "yes", "no")
    records["patient"], records.loc[:4, "bmi"] = np.arange(n) // 2, np.nan
    study = small_study(records, target="ill", groups="patient")
    assert len(study.comparison.dataset.y) == len(study.entered.dataset.y) == n - 5
    assert study.comparison.dataset.clusters is not None
    assert (yola.FACTOR_MLP in study.comparison.scores.index) == (n == 120)
    assert "ynthetic" not in repr(yola_report(study))


def test_real_records_get_the_valid_test_and_roles_need_records():
    assert YolaParameters.check({"data": __file__, "target": "ill"}).protocol["test"] == "split_half"
    with pytest.raises(InputError, match="Name their file"):
        YolaParameters.check({"target": "ill"})
