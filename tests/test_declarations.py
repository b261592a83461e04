import inspect

import pytest
from numpydoc.docscrape import FunctionDoc
from numpydoc.validate import validate

import statcmp
from statcmp.data.parameters import ReadingOptions
from statcmp.declarations import declared
from statcmp.evaluation.logistic import analyse_logistic
from statcmp.evaluation.mlp.parameters import MLPSettings
from statcmp.run.parameters import COMMANDS, TableParameters, parameters_of

FRONT_DOORS = {
    "compare": statcmp.compare,
    "predictions": statcmp.compare_predictions,
    "logistic": analyse_logistic,
}


@pytest.mark.parametrize("notebook", FRONT_DOORS)
def test_the_library_takes_a_notebooks_parameters_with_the_same_defaults(notebook):
    keywords = inspect.signature(FRONT_DOORS[notebook]).parameters
    fields = parameters_of(notebook).model_fields
    for name in fields.keys() - {*TableParameters.model_fields, "scheduler"} | {"target", "seed"}:
        assert keywords[name].default == fields[name].default
        assert fields[name].description in FRONT_DOORS[notebook].__doc__


@pytest.mark.parametrize(
    ("notebook", "estimator", "differing"),
    [("mlp", "SPSSMLPClassifier", set()), ("logistic", "IRLSLogisticRegression", {"reference"})],
)
def test_a_notebooks_defaults_are_its_estimators(notebook, estimator, differing):
    """scikit-learn wants an estimator's defaults in its own signature. SPSS's reference level is the last."""
    own = getattr(statcmp, estimator)().get_params()
    fields = parameters_of(notebook).model_fields
    shared = {name for name in own.keys() & fields.keys() if fields[name].default is not None}
    assert len(shared - MLPSettings.model_fields.keys()) > 4
    assert {name for name in shared if own[name] != fields[name].default} == differing


def test_a_misspelt_keyword_gets_the_near_name(patients):
    with pytest.raises(statcmp.InputError, match="Did you mean 'margin'"):
        statcmp.compare(patients(), target="ill", margine=0.01)


def test_the_outcome_must_be_named(patients):
    with pytest.raises(statcmp.InputError, match="`target`"):
        statcmp.compare(patients(), n_jobs=1)


@pytest.mark.parametrize("notebook", COMMANDS)
def test_declared_parameters_are_valid_numpydoc(notebook, monkeypatch):
    def analyse(table, *, settings, progress=True, **more):
        """Analyse a table.

        Parameters
        ----------
        table : DataFrame
            The table.
        progress : bool, default True
            Whether to show progress.
        **more
            Further settings.

        Notes
        -----
        There are none.
        """

    monkeypatch.setattr(statcmp, "analyse", declared(parameters_of(notebook))(analyse), raising=False)
    optional = {"ES01", "SA01", "EX01", "GL01"}
    assert [error for error in validate("statcmp.analyse")["errors"] if error[0] not in optional] == []


def test_declared_parameters_state_their_type_and_default():
    entries = {entry.name: entry.type for entry in FunctionDoc(statcmp.compare)["Parameters"]}
    assert entries["thresholds"] == "list of float, optional"
    assert entries["impute"] == "{'mean', 'regression'}, default 'mean'"
    assert entries["external"] == "path-like or DataFrame, optional"


@pytest.mark.parametrize("rest", ["", "\n\nReturns\n-------\nint\n    The count."])
def test_a_docstring_without_parameters_gets_the_section(rest):
    def count(*, settings): ...

    count.__doc__ = f"Count.{rest}"
    sections = FunctionDoc(declared(ReadingOptions)(count))
    assert [entry.name for entry in sections["Parameters"]] == list(ReadingOptions.model_fields)
    assert (sections["Summary"], len(sections["Returns"])) == (["Count."], bool(rest))
