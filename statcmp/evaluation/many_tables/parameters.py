"""The parameters of `benchmark`."""

from collections.abc import Mapping
from os import PathLike
from typing import Any

from pydantic import Field

from statcmp.data.parameters import ReadingOptions, Target
from statcmp.declarations import IN_LIBRARY, Declaration
from statcmp.errors import InputError
from statcmp.evaluation import parameters as shared
from statcmp.evaluation.comparison.parameters import CompareSettings, Imputing, Models, TestName
from statcmp.models.catalog import DEFAULT_MODELS

# The settings of `compare` that no table may have for itself.
FOR_ALL_TABLES = ("models", "reference", "cache", "n_jobs", "sensitivity")


class BenchmarkSettings(Declaration):
    """The parameters of `benchmark`."""

    models: Models = Field(list(DEFAULT_MODELS))
    reference: shared.ReferenceModel = None
    target: Target = None
    metric: shared.PrimaryMetric = None
    margin: shared.Margin = None
    test: TestName = None
    folds: shared.FoldCount = None
    repeats: shared.RepeatCount = None
    impute: Imputing = "mean"
    seed: shared.Seed = 0
    cache: shared.CacheFolder = None
    dtype: shared.Dtype = None
    device: shared.Device = "cpu"
    n_jobs: shared.Jobs = -1

    def for_table(self, entry: Any) -> tuple[Any, dict[str, Any], CompareSettings]:
        """Return a table's data, the options for reading it, and the settings of its comparison.

        That comparison tests all pairs, whatever the `reference`, since it must find the unbeaten models.
        """
        own = dict(entry) if isinstance(entry, Mapping) else {"data": entry}
        if "data" not in own:
            raise InputError('It needs its "data": a DataFrame or a file.')
        if refused := [name for name in FOR_ALL_TABLES if name in own]:
            raise InputError(f"`{refused[0]}` cannot be set for one table of a benchmark.")
        reading = {
            name: own.pop(name) for name in ReadingOptions.model_fields.keys() - {"missing"} if name in own
        }
        data, common = own.pop("data"), self.part(CompareSettings) | {"reference": None}
        if own.keys() & {"test", "cv", "site", "time", "external"}:
            common |= dict.fromkeys(("test", "folds", "repeats"))  # the table is split in its own way
        return data, reading, CompareSettings.check(common | own, IN_LIBRARY)


def table_files(tables: Any) -> list[str]:
    """List the files that the `tables` of a benchmark name."""
    entries = tables.values() if isinstance(tables, Mapping) else ()
    by_name = (entry if isinstance(entry, Mapping) else {"data": entry} for entry in entries)
    named = (entry.get(name) for entry in by_name for name in ("data", "codebook", "external"))
    return [str(file) for file in named if isinstance(file, str | PathLike)]
