"""The parameters that several analyses take, as annotated types, and the checks that they share.

Each analysis lists its parameters in one class, in the `parameters` module of its package, with a line like
`seed: Seed = 0` for each of these. The library's keywords and docstrings, the command's flags and the checks
of a batch file all follow from that class.
"""

from collections.abc import Hashable, Mapping
from numbers import Integral
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field
lazy from sklearn.metrics import get_scorer_names

from statcmp.declarations import MANY, Declaration, InputFile, Many, Name, Names, Text, TypeName, one_of
from statcmp.errors import InputError, unknown_name
from statcmp.stats.metrics import METRICS

FORMATS = ("docx", "latex", "pdf", "png")
MAX_THRESHOLDS = 20
SCIKIT_LEARN_NAMES = {
    "roc_auc": "auc",
    "roc_auc_ovr": "auc",
    "neg_brier_score": "brier",
    "neg_log_loss": "log_loss",
    "recall": "sensitivity",
    "precision": "ppv",
    "matthews_corrcoef": "mcc",
}
# Each way of splitting a table, with the values of `test` that it allows.
ALLOWED_TESTS = {
    "folds": ("split_half", "corrected_t"),
    "repeats": ("split_half", "corrected_t"),
    "cv": ("split_half", "corrected_t"),
    "site": (),
    "time": ("holdout",),
    "external": ("holdout",),
}


def _check_metric(metric: Any) -> Any:
    """Return a metric's built-in name. An import path or an object is checked when it is used."""
    if not isinstance(metric, str) or "." in metric:
        return metric
    name = SCIKIT_LEARN_NAMES.get(metric.casefold(), metric.casefold())
    if name not in METRICS and name not in get_scorer_names():
        raise unknown_name("metric", metric, [*METRICS, *get_scorer_names()])
    return name


def _check_n_jobs(n_jobs: int) -> int:
    if n_jobs == 0:
        raise InputError("Parameter 'n_jobs': give a number of processes, or -1 for every core, not 0.")
    return n_jobs


# How the table is split. A class with these also calls `check_design`.
FoldCount = Annotated[
    int | None, Field(ge=2, le=100, description="Folds of cross-validation; 10 by default.")
]
RepeatCount = Annotated[
    int | None,
    Field(
        ge=1, le=100, description="Repeats of cross-validation; by default 10, or fewer for a large table."
    ),
]
SiteColumn = Annotated[
    Name | None, Field(description="Column of four or more sites, to hold out one at a time.")
]
TimeColumn = Annotated[Name | None, Field(description="Column of dates or years, to test on the later rows.")]
SplitAt = Annotated[
    Any,
    TypeName("date, str or float"),
    Field(description="The first time that is tested; by default the last 30% are."),
]
ExternalFile = Annotated[
    InputFile, Field(description="A second file to test on, after fitting on all of the first.")
]

# How models are judged.
PrimaryMetric = Annotated[
    Any,
    AfterValidator(_check_metric),
    TypeName("str, Metric or callable"),
    Field(
        description="The metric that decides: a built-in, a scikit-learn scorer or your own; auc by default."
    ),
]
ReferenceModel = Annotated[
    Name | None, Field(description="Compare each model with this one only, not all pairs.")
]
Margin = Annotated[
    float | None,
    Field(gt=0, description="A difference too small to matter; allows 'equivalent' and 'non-inferior'."),
]

# Where a model would be used: at which risks, and for whom.
Risk = Annotated[float, Field(gt=0, lt=1)]
Threshold = Annotated[Risk, Field(description="Predicted risk from which a case is classed an event.")]
ModelThreshold = Annotated[
    Risk | None,
    Field(description="Risk from which an event is predicted; by default a round one near the prevalence."),
]
Thresholds = Annotated[
    Annotated[list[Risk], Field(max_length=MAX_THRESHOLDS)] | None,
    Many,
    MANY,
    Field(description="Risks at which to list sensitivity, specificity and net benefit side by side."),
]
WantedSensitivity = Annotated[
    Risk | None,
    Field(description="A wanted sensitivity, such as 0.9; its threshold is chosen inside each fold."),
]
Subgroup = Annotated[Names, Field(description="Columns by whose levels performance is also given.")]
NewCases = Annotated[InputFile, Field(description="A second file to score, into new_cases.csv.")]

# How models are fitted.
Imputations = Annotated[int, Field(ge=2, le=200, description="How many imputations `multiple` pools.")]
Seed = Annotated[int, Field(ge=0, lt=2**32, description="Fixes every random choice.")]
Jobs = Annotated[
    int, AfterValidator(_check_n_jobs), Field(description="Processes to fit with; -1 uses every core.")
]
CacheFolder = Annotated[
    Text | None,
    TypeName("path-like"),
    Field(description="Folder that keeps the fits, so that a rerun reuses them."),
]
Dtype = Annotated[
    Literal["float32", "float64"] | None,
    Field(description="Precision of the nets: float32, or float64 as the embedded example has it."),
]
Device = Annotated[
    str, Field(description="Where the nets train: cpu, or a torch device such as cuda, cuda:1 or mps.")
]

Formats = Annotated[
    list[Annotated[str, one_of("format", FORMATS)]],
    BeforeValidator(lambda formats: formats or []),
    Many,
    MANY,
    Field(description="Files for a journal: docx (the report), latex (tables), pdf and png (figures)."),
]


class SavingOptions(Declaration):
    """The parameters that say where a report is saved, and in which formats beside its page."""

    out: Text | None = Field(None, description="Folder for the report, results.json, tables and figures.")
    formats: Formats = Field([])


def check_design(settings: Mapping[str, Any]) -> None:
    """Refuse settings that ask for two ways of splitting a table, or for a test that does not suit theirs."""
    given = [name for name in ALLOWED_TESTS if settings.get(name) is not None]
    test, cv = settings.get("test"), settings.get("cv")
    if len(given) > 1 and given != ["folds", "repeats"]:
        raise InputError(f"`{given[0]}` and `{given[-1]}` are different ways to split a table. Give one.")
    if given and test not in (None, *ALLOWED_TESTS[given[0]]):
        raise InputError(f"`{given[0]}` cannot be combined with test {test!r}. Leave one of them out.")
    if settings.get("split_at") is not None and "time" not in given:
        raise InputError("`split_at` needs `time`, the column of dates.")
    if isinstance(cv, Integral) or (isinstance(cv, str) and cv.isdigit()):
        raise InputError(f"`cv` takes a column or a splitter. For {cv} folds, give `folds`.")
    if isinstance(cv, type):
        raise InputError(f"`cv` takes a splitter, not its class. Write {cv.__name__}().")
    for name in ("site", "time"):
        if not isinstance(settings.get(name), Hashable):
            raise InputError(f"`{name}` takes a column's name. Add these values to the table first.")
