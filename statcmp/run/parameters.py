"""The parameters of each notebook, which are also those of its command and of its jobs in a batch.

An analysis's notebook takes the library function's settings, and adds the data file, how to read it and where
to save. To add a notebook, declare its class here and enter it in `COMMANDS` or `NOTEBOOKS`, at the end.
"""

import json
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, model_validator
from pydantic.fields import FieldInfo

from statcmp.data.parameters import Groups, Positive, PredictorNames, ReadingOptions, Target
from statcmp.declarations import INPUT, MANY, InputFile, Many, Text, one_of
from statcmp.errors import InputError, unknown_name
from statcmp.evaluation.comparison.parameters import CompareSettings
from statcmp.evaluation.designs import TESTS
from statcmp.evaluation.development.parameters import DevelopSettings
from statcmp.evaluation.logistic.parameters import LogisticSettings
from statcmp.evaluation.many_tables.parameters import BenchmarkSettings, table_files
from statcmp.evaluation.mlp.parameters import MLPNetworkSettings, MLPSettings
from statcmp.evaluation.parameters import Jobs, SavingOptions, Seed
from statcmp.evaluation.saved.parameters import PredictionsSettings, ScoresSettings
from statcmp.evaluation.validation.parameters import ValidateSettings
from statcmp.models.catalog import check_models
lazy from statcmp.data.examples import breast_cancer
lazy from statcmp.evaluation.saved.examples import example_predictions, example_scores

FURTHER_HEADING = """## Further parameters

Add any of these as a line of the parameters cell. The command and batch files take them all.

| With its default | Meaning |
|:--|:--|"""
# The example's 30 measurements nearly repeat each other and separate the classes. These five do neither.
EXAMPLE_PREDICTORS = ("mean radius", "mean texture", "mean smoothness", "mean concavity", "mean symmetry")

DataFile = Annotated[
    InputFile,
    Field(description="CSV, Excel, SPSS, Stata, SAS, ARFF or Parquet file; else the embedded example."),
]
SecondSheet = Annotated[int | str | None, Field(description="Sheet of the external or new cases' file.")]
Scheduler = Annotated[str | None, Field(description="Address of a Dask scheduler to spread the fits over.")]


class NotebookParameters(SavingOptions):
    """The parameters that every notebook takes. A subclass's docstring is its command's help."""

    seed: Seed = 0

    # The parameters that stand in the parameters cell, before `out` and `formats`. Others may be added to it.
    shown: ClassVar[tuple[str, ...]] = ()
    # The values that go with the example, which is analysed when `data` is None.
    example_settings: ClassVar[dict[str, Any]] = {}

    @staticmethod
    def example() -> Any:
        """Return the table to analyse when `data` is None, if the notebook has one."""

    @classmethod
    def ordered_fields(cls) -> dict[str, FieldInfo]:
        """List the parameters as help shows them: the data, the analysis's own, then reading and saving."""
        last = [*ReadingOptions.model_fields, "second_sheet", *NotebookParameters.model_fields]
        names = ["data", *(name for name in cls.model_fields if name not in last), *last]
        return {name: cls.model_fields[name] for name in names if name in cls.model_fields}

    @classmethod
    def input_names(cls) -> list[str]:
        """List the parameters that name a file to read."""
        return [name for name, field in cls.model_fields.items() if INPUT in field.metadata]

    @classmethod
    def in_cell(cls) -> tuple[str, ...]:
        """List the parameters that stand in the parameters cell."""
        return (*cls.shown, *SavingOptions.model_fields)

    @classmethod
    def parameters_cell(cls) -> str:
        """Write the source of the notebook's parameters cell."""
        fields = ((name, cls.model_fields[name]) for name in cls.in_cell())
        lines = (f"{name} = {_literal(field.default)}  # {field.description}" for name, field in fields)
        return "\n".join(["# Parameters", *lines])

    @classmethod
    def further_parameters_cell(cls) -> str:
        """Write the source of the notebook's Markdown cell that lists the remaining parameters."""
        fields = ((name, field) for name, field in cls.ordered_fields().items() if name not in cls.in_cell())
        rows = (f"| `{name} = {_literal(field.default)}` | {field.description} |" for name, field in fields)
        return "\n".join([FURTHER_HEADING, *rows])

    def inputs(self) -> dict[str, str]:
        """Return the path of each file to read, by its parameter."""
        return {name: path for name in self.input_names() if isinstance(path := getattr(self, name), str)}

    def files_read(self) -> list[str]:
        """List every file that the run reads, and so must not replace."""
        return [*self.inputs().values(), *self.model_files()]

    def check_ahead(self) -> None:
        """Raise, before a batch starts, what the analysis would raise whatever its table holds."""


def _literal(value: Any) -> str:
    """Write a default as Python source, with text in double quotes."""
    if isinstance(value, list):
        return f"[{', '.join(map(_literal, value))}]"
    return json.dumps(value) if isinstance(value, str) else repr(value)


class TableParameters(NotebookParameters, ReadingOptions):
    """The parameters that the notebooks which analyse a table of cases add to their analysis's."""

    data: DataFile = None
    second_sheet: SecondSheet = None

    # Double precision gives the example the same figures on every processor.
    example_settings: ClassVar[dict[str, Any]] = {"target": "diagnosis", "dtype": "float64"}

    @staticmethod
    def example() -> Any:
        return breast_cancer()

    def check_ahead(self) -> None:
        # A single run is better left to `prepare`, which has the table and lists the likely outcomes.
        values = dict(self)
        if self.data is not None and values["target"] is None and values["codebook"] is None:
            raise InputError("Name the outcome column with `target`, or in a codebook.")


class CompareParameters(CompareSettings, TableParameters):
    """Compare classifiers on a table."""

    shown = ("data", "target", "positive", "groups", "exclude", "models", "metric", "seed")

    scheduler: Scheduler = None

    def check_ahead(self) -> None:
        super().check_ahead()
        check_models(self.models)


class DevelopParameters(DevelopSettings, TableParameters):
    """Develop and validate one prediction model, ready to publish and use."""

    shown = ("data", "target", "positive", "groups", "predictors", "model", "impute", "subgroup", "seed")
    # All 30 measurements would leave hardly a risk between 0 and 1.
    example_settings: ClassVar[dict[str, Any]] = TableParameters.example_settings | {
        "predictors": ["mean texture", "mean smoothness", "mean compactness", "mean symmetry"]
    }

    scheduler: Scheduler = None

    def check_ahead(self) -> None:
        super().check_ahead()
        check_models(self.model)


class ValidateParameters(ValidateSettings, TableParameters):
    """Validate an existing model on a new cohort, and find the update that it needs."""

    shown = ("data", "model", "target", "positive", "followup", "horizon", "subgroup", "seed")
    # An invented equation, which overstates the risks.
    example_settings: ClassVar[dict[str, Any]] = {
        "target": "diagnosis",
        "model": {"intercept": -11, "mean texture": 0.25, "mean smoothness": 45, "mean symmetry": 14},
    }

    def check_ahead(self) -> None:
        if self.data is not None:
            _ = self.existing


class LogisticParameters(LogisticSettings, TableParameters):
    """Fit a logistic regression, with the tables of SPSS."""

    shown = ("data", "target", "positive", "groups", "predictors", "categorical", "reference", "selection")

    @model_validator(mode="before")
    @classmethod
    def _choose_example_predictors(cls, values: dict[str, Any]) -> dict[str, Any]:
        chosen = ("data", "predictors", "exclude", "interactions", "splines", "keep")
        is_plain = all(values.get(name) is None for name in chosen)
        return values | {"predictors": EXAMPLE_PREDICTORS} if is_plain else values


class MLPParameters(MLPNetworkSettings, MLPSettings, TableParameters):
    """Fit a multilayer perceptron as SPSS does, with its tables and charts."""

    shown = ("data", "target", "positive", "groups", "predictors", "shares", "hidden_layer_sizes", "seed")


class PredictionsParameters(PredictionsSettings, TableParameters):
    """Compare models from their saved predictions."""

    shown = ("data", "target", "positive", "groups", "predictions", "metric")
    example_settings: ClassVar[dict[str, Any]] = {
        "target": "diagnosis",
        "predictions": ["size_only", "shape_only", "combined"],
    }

    @staticmethod
    def example() -> Any:
        return example_predictions()


class ScoresParameters(ScoresSettings, NotebookParameters, ReadingOptions):
    """Compare models from their scores in the folds of a cross-validation, or on many data sets."""

    shown = ("data", "metric", "folds", "test_share", "dataset")

    data: DataFile = None

    @staticmethod
    def example() -> Any:
        return example_scores()


class BenchmarkParameters(BenchmarkSettings, NotebookParameters):
    """Compare the same models on several tables."""

    shown = ("tables", "target", "models", "reference", "metric", "test", "cache", "seed")

    tables: dict[Text, Any] | None = Field(
        None, description="By name, each file, or a dict of its data and its own settings; else an example."
    )
    scheduler: Scheduler = None

    def files_read(self) -> list[str]:
        return table_files(self.tables)


class SummaryParameters(NotebookParameters):
    """Index the reports of a batch, and compare its models across data sets."""

    shown = ("jobs",)

    jobs: Text | None = Field(
        None, description="Folder that holds one run's folder per job; else an example."
    )


class ValidityParameters(NotebookParameters):
    """Measure the tests' false positives, power and coverage by simulation."""

    shown = ("tables", "scenarios", "checkpoints", "n_jobs", "seed")

    tables: int = Field(6, ge=1, description="Simulated tables a scenario; 2000 in the full study.")
    scenarios: Annotated[list[str] | None, Many, MANY] = Field(
        None, description="Names of the scenarios to run; by default all."
    )
    checkpoints: Text | None = Field(None, description="Folder that lets an interrupted run resume.")
    n_jobs: Jobs = -1


class SylhetParameters(NotebookParameters):
    """Rerun the published study of variable-weight nets on the Sylhet questionnaire."""

    shown = (
        "data",
        "n_seeds",
        "n_halvings",
        "hidden_units",
        "penalties",
        "epochs",
        "n_trees",
        "test_share",
        "dtype",
        "n_jobs",
        "seed",
    )

    data: InputFile = Field(None, description="A local copy of UCI's data set 529; else it is downloaded.")
    n_seeds: int = Field(2, ge=2, le=10, description="Runs of each protocol; 10 in the full study.")
    n_halvings: int = Field(2, ge=2, le=20, description="Halvings for the test; 20 in the full study.")
    hidden_units: Annotated[list[Annotated[int, Field(ge=4, le=256)]], Many, MANY] = Field(
        [8], min_length=1, description="Sizes that the search tries; 16 and 32 in the full study."
    )
    penalties: Annotated[list[Annotated[float, Field(ge=0)]], Many, MANY] = Field(
        [0.3, 3.0], min_length=1, description="L2 penalties that it tries; 0.03, 0.3 and 3 in the full study."
    )
    epochs: int = Field(30, ge=1, description="Training steps of each net; 200 in the full study.")
    n_trees: int = Field(10, ge=1, description="Trees of the forest; 100 in the full study.")
    test_share: float = Field(0.2, ge=0.05, le=0.5, description="Share that the percentage split holds out.")
    dtype: Literal["float32", "float64"] = Field(
        "float64", description="Precision of the nets; float32, which is faster, in the full study."
    )
    n_jobs: Jobs = -1


class YolaParameters(NotebookParameters, ReadingOptions):
    """Run the Yola diabetes study's protocol, on a synthetic cohort or on real records."""

    roles: ClassVar[tuple[str, ...]] = ("target", "positive", "groups", "predictors")
    shown = ("data", *roles, "n_partitions", "test", "dtype", "n_jobs", "seed")

    data: InputFile = Field(None, description="A file of real records; else a synthetic cohort is drawn.")
    second_sheet: SecondSheet = None
    target: Target = None
    positive: Positive = None
    groups: Groups = None
    predictors: PredictorNames = None
    n_partitions: int = Field(
        2, ge=1, le=200, description="Random 70/20/10 partitions; 30 in the full study."
    )
    test: Annotated[str, one_of("test", TESTS)] | None = Field(
        None, description="By default split_half for real records, else the quicker 5x2cv_f."
    )
    dtype: Literal["float32", "float64"] = Field("float64", description="Precision of the nets.")
    n_jobs: Jobs = -1

    @model_validator(mode="after")
    def _check_roles(self) -> Self:
        if self.data is not None and self.target is None:
            raise InputError("Name the outcome column with `target`.")
        if self.data is None and (given := [name for name in self.roles if getattr(self, name) is not None]):
            raise InputError(f"`{given[0]}` describes real records. Name their file with `data`.")
        return self

    @property
    def protocol(self) -> dict[str, Any]:
        """The arguments of `yola_study`, other than the data."""
        test = self.test or ("5x2cv_f" if self.data is None else "split_half")
        return self.model_dump(include=set(self.shown) - {"data"}) | {"test": test}


COMMANDS: dict[str, type[NotebookParameters]] = {
    "compare": CompareParameters,
    "develop": DevelopParameters,
    "validate": ValidateParameters,
    "predictions": PredictionsParameters,
    "scores": ScoresParameters,
    "logistic": LogisticParameters,
    "mlp": MLPParameters,
}
NOTEBOOKS: dict[str, type[NotebookParameters]] = COMMANDS | {
    "benchmark": BenchmarkParameters,
    "summary": SummaryParameters,
    "validity": ValidityParameters,
    "study_sylhet": SylhetParameters,
    "study_yola": YolaParameters,
}
LESSONS = ("learn_models", "learn_tests")  # notebooks to read, which take no parameters


def parameters_of(notebook: str) -> type[NotebookParameters]:
    """Return the declaration of a notebook's parameters."""
    if notebook not in NOTEBOOKS:
        raise unknown_name("notebook", notebook, NOTEBOOKS)
    return NOTEBOOKS[notebook]
