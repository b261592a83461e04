from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from statcmp.report.study_sylhet import sylhet_report
from statcmp.studies.sylhet import (
    BY_ROW,
    CROSS_VALIDATION,
    SPLIT,
    TOGETHER,
    Settings,
    half_size_units,
    run_study,
)

SMALL = Settings(n_seeds=2, n_halvings=2, hidden_units=(8,), penalties=(0.3, 3), epochs=5, n_trees=3)


@pytest.fixture(scope="module")
def study(patients, tmp_path_factory):
    """Each of 125 patients appears four times, and the outcome is noise: only memory can predict it."""
    table = patients(125).drop(columns="ill")
    table["class"] = np.random.default_rng(1).choice(["Negative", "Positive"], 125)
    file = tmp_path_factory.mktemp("sylhet") / "copies.csv"
    table.iloc[np.arange(520) % 125].to_csv(file, index=False)
    return run_study(file, SMALL, n_jobs=1, progress=False)


@given(st.integers(4, 64))
def test_half_size_nets_are_the_largest_within_half_the_parameters(units):
    half = (18 * units + 1) / 2
    assert half_size_units(units, 16, "output") == (half - 1) // 19
    assert half_size_units(units, 16, "hidden") == (half - 1) // 34


@pytest.mark.parametrize("protocol", [CROSS_VALIDATION, SPLIT])
def test_memory_passes_for_skill_only_when_copies_are_split(study, protocol):
    assert study.accuracy.loc[(BY_ROW, protocol, "tree"), "mean"] > 0.95
    assert study.accuracy.loc[(TOGETHER, protocol, "tree"), "mean"] < 0.65
    assert study.seen_share > 0.98


def test_the_tested_differences_are_those_of_the_tables(study):
    assert len(study.runs) == 2 * 2 * 9 * SMALL.n_seeds
    for design in (BY_ROW, TOGETHER):
        means = study.accuracy["mean"].xs(design).xs(CROSS_VALIDATION)
        tests = study.differences.xs(design).xs("accuracy")
        np.testing.assert_allclose(tests["difference"], means[tests["model_a"]] - means["dense"], atol=1e-12)
        np.testing.assert_allclose(study.candidates[design].groupby("net").sum(), 1)


def test_the_report_owns_up_to_a_reduced_run_and_another_file(study):
    codes = {finding.code for finding in sylhet_report(study).results["findings"]}
    assert {"reduced_run", "other_file", "copied_rows"} <= codes
    assert "labels_swapped" not in codes
    assert not Settings().is_reduced


@pytest.mark.parametrize(
    ("verdict", "words"),
    [("better", "was more accurate"), ("worse", "was less accurate"), ("inconclusive", "was not shown")],
)
def test_the_answer_follows_the_test(study, verdict, words):
    decided = replace(study, differences=study.differences.assign(verdict=verdict))
    assert words in sylhet_report(decided).results["answer"]


def test_the_study_records_its_own_settings_and_file(study):
    assert (study.call.settings["data"], study.call.settings["epochs"]) == ("copies.csv", SMALL.epochs)
    assert study.call.inputs == (study.dataset.source.path,)
