import shutil

import pytest

from statcmp.errors import InputError
from statcmp.run.batch_file import read_jobs
from statcmp.run.templates import notebook_path, shipped


@pytest.fixture
def jobs_of(tmp_path, write_notebook):
    for name in ("a.csv", "b.csv"):
        (tmp_path / name).write_text("x,y\n1,0\n")
    write_notebook(tmp_path / "own.ipynb", "size = 1\ntable: str = 'a.csv'")
    shutil.copy(notebook_path("compare"), tmp_path / "edited.ipynb")

    def jobs_of(text):
        (tmp_path / "jobs.yml").write_text(text, encoding="utf-8")
        return {job.name: job for job in read_jobs(tmp_path / "jobs.yml")}

    return jobs_of


def test_a_grid_crosses_data_sets_and_seeds(jobs_of):
    jobs = jobs_of("target: y\ngrid: {data: [a.csv, b.csv], seed: [0, 1]}")
    assert list(jobs) == ["a_y_seed-0", "a_y_seed-1", "b_y_seed-0", "b_y_seed-1"]
    assert jobs["b_y_seed-1"].parameters == {"target": "y", "data": "b.csv", "seed": 1}


def test_shared_settings_reach_only_the_notebooks_that_take_them(jobs_of):
    jobs = jobs_of("models: [tree]\nsize: 3\njobs: [{name: first}, {notebook: own.ipynb}]")
    assert [job.parameters for job in jobs.values()] == [{"models": ["tree"]}, {"size": 3}]
    assert jobs["own"].inputs["table"].name == "a.csv"


def test_a_shared_reference_reaches_the_notebooks_in_which_it_has_a_meaning(jobs_of):
    both = "jobs: [{name: c}, {name: l, notebook: logistic}]"
    references = {"splines": ["splines", None], "first": [None, "first"]}
    for value, expected in references.items():
        jobs = jobs_of(f"reference: {value}\n{both}")
        assert [job.parameters.get("reference") for job in jobs.values()] == expected
    assert list(jobs_of(f"grid: {{reference: [vb, last]}}\n{both}")) == ["c_reference-vb", "l_reference-last"]


@pytest.mark.parametrize(
    ("name", "value", "meant", "other"),
    [
        ("sensitivity", "true", "mlp", "compare"),
        ("sensitivity", "0.90", "compare", "mlp"),
        ("model", "ridge", "develop", "scores"),
        ("exclude", "[id]", "compare", "predictions"),
        ("categorical", "[ward]", "logistic", "predictions"),
    ],
)
def test_a_shared_name_of_two_meanings_reaches_the_notebook_that_is_meant(jobs_of, name, value, meant, other):
    jobs = jobs_of(f"{name}: {value}\njobs: [{{notebook: {meant}}}, {{notebook: {other}}}]")
    assert [name in job.parameters for job in jobs.values()] == [True, False]


def test_a_label_with_a_decimal_point_stays_as_typed(jobs_of):
    text = "notebook: logistic\nthreshold: 0.20\nreference_levels: {icd: 1.50}\ngrid: {positive: [250.10]}"
    [job] = jobs_of(text).values()
    assert job.parameters == {"threshold": 0.2, "reference_levels": {"icd": "1.50"}, "positive": "250.10"}


def test_a_column_with_a_decimal_point_stays_as_typed_and_a_setting_is_a_number(jobs_of):
    models = "models: {a: {model: ridge, alpha: 0.50, predictors: [1.10]}}"
    [job] = jobs_of(f"target: 2.10\nexclude: [1.1, 1.20]\nmissing: {{1.1: 8, 1.10: 9}}\n{models}").values()
    assert job.parameters == {
        "target": "2.10",
        "exclude": [1.1, "1.20"],
        "missing": {1.1: 8, "1.10": 9},
        "models": {"a": {"model": "ridge", "alpha": 0.5, "predictors": ["1.10"]}},
    }
    [job] = jobs_of("notebook: own.ipynb\nsize: [2.50]").values()
    assert job.parameters == {"size": [2.5]}


def test_the_models_of_saved_scores_may_have_any_names(jobs_of):
    [job] = jobs_of("notebook: scores\ndata: a.csv\nmodels: [glm, rf]").values()
    assert job.parameters["models"] == ["glm", "rf"]


def test_a_module_that_holds_the_model_to_develop_belongs_to_the_job(jobs_of, tmp_path):
    (tmp_path / "to_develop.py").write_text("from sklearn.naive_bayes import GaussianNB as Mine")
    [job] = jobs_of("notebook: develop\nmodel: to_develop.Mine").values()
    assert job.modules == (tmp_path / "to_develop.py",)


def test_a_grid_may_vary_the_notebook(jobs_of):
    grid = "grid: {notebook: [compare, logistic]}"
    assert list(jobs_of(f"data: a.csv\ntarget: y\n{grid}")) == ["a_y", "logistic_a_y"]
    jobs = jobs_of(f"jobs: [{{name: n, models: [tree], {grid}}}]")
    assert {name: job.parameters for name, job in jobs.items()} == {
        "n_compare": {"models": ["tree"]},
        "n_logistic": {},
    }


@pytest.mark.parametrize("label", ["010", "0x1F", "12:30", "1:30.5", "2020_1", "2021-03-04", "-07"])
def test_a_label_stays_as_it_was_typed(jobs_of, label):
    (job,) = jobs_of(f"positive: {label}\nseed: 1_000\nmargin: 0.010").values()
    assert job.parameters == {"positive": label, "seed": 1000, "margin": 0.01}


def test_names_are_distinct_and_stay_inside_the_output_folder(jobs_of):
    jobs = jobs_of("jobs: [{name: ../X, seed: 1}, {name: x, seed: 2}, {name: summary}, {name: রোগ}]")
    assert [name.split("_")[0] for name in jobs] == ["X", "x", "summary", "রোগ"]
    assert len({name.casefold() for name in jobs} - {"summary"}) == 4


def test_the_example_file_is_valid():
    assert len(read_jobs(shipped("jobs.yml"))) == 3


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("jobs: [{seed: 1}, {sede: 2}]", "job 2: Unknown parameter 'sede'. Did you mean 'seed'"),
        ("modles: [tree]", "Did you mean 'models'"),
        ("grid: {metric: [auc, acuracy]}", "Did you mean 'accuracy'"),
        ("jobs: [{notebook: edited.ipynb, models: [tre]}]", "Did you mean 'tree'"),
        ("jobs: [{notebook: own.ipynb, sise: 2}]", "Did you mean 'size'"),
        ("jobs: [{notebook: logistc}]", "Did you mean 'logistic'"),
        ("jobs: [{data: c.csv, target: y}]", "there is no file"),
        ("models: [{tree: {max_dept: 2}}]", "Did you mean 'max_depth'"),
        ("{notebook: develop, model: {tree: {max_dept: 2}}}", "Did you mean 'max_depth'"),
        ("{external: a.csv, test: corrected_t}", "cannot be combined"),
        ("seed: 1\nseed: 2", "line 2: 'seed' is given twice"),
        ("jobs: [{seed: 1}, {seed: 1}]", "twice with the same settings"),
        ("{notebook: logistic, reference: splines}", "reference"),
        ("grid: {name: [a, b]}", "varies parameters"),
        ("jobs: [{notebook: edited.ipynb, folds: 5, data: a.csv}]", "Name the outcome"),
        ("grid: {seed: 3}", "a list of values"),
        ("jobs: [{out: here}]", "Leave `out` to the command"),
        ("jobs: [", "line 1"),
        ("", "must hold settings"),
        ("seed: &a [*a]", "expands to more than"),
        (f"grid: {{seed: {list(range(200))}, footer: {list(range(200))}}}", "more than 10,000 jobs"),
    ],
    ids=lambda value: value[:30],
)
def test_a_faulty_file_is_refused_with_the_cause(jobs_of, text, message):
    with pytest.raises(InputError, match=message):
        jobs_of(text)
