"""Carrying a table's source along with it, in `DataFrame.attrs`.

pandas deep-copies attrs in most operations and keeps them through edits. So the record is one JSON
string, which costs nothing to copy and survives `to_parquet`, and it holds a digest of each column
to tell whether it still applies.
"""

import hashlib
import json
from dataclasses import asdict, replace

import numpy as np
import pandas as pd

from statcmp.data.dataset import Source

KEY = "statcmp"


def with_source(table: pd.DataFrame, source: Source) -> pd.DataFrame:
    table.attrs = {KEY: json.dumps({"source": asdict(source), "digests": _digests(table)})}
    return table


def source_of(table: pd.DataFrame, attrs: dict) -> Source:
    """The source recorded in `attrs`, as far as it is still true of the typed `table`."""
    digests = _digests(table)
    content = hashlib.sha256(json.dumps(digests).encode()).hexdigest()
    if KEY not in attrs:
        return Source("a DataFrame", content, ("The hash is of the table's contents.",))
    record = json.loads(attrs[KEY])
    source = Source(**record["source"] | {"notes": tuple(record["source"]["notes"])})
    if list(digests.items()) == list(record["digests"].items()):
        return source
    # A label outlives a choice of rows, which changes every column, but not a change to its own column.
    described = {name for name, digest in digests.items() if record["digests"].get(name) == digest}
    described = described or set(digests)
    return Source(
        f"{source.name}, edited after reading",
        content,
        (*source.notes, "The table was edited after reading, so the hash is of its contents."),
        {name: label for name, label in source.labels.items() if name in described},
        {name: codes for name, codes in source.codes.items() if name in described},
        {name: width for name, width in source.padded.items() if name in described},
    )


def with_notes(source: Source, notes: list[str]) -> Source:
    return replace(source, notes=(*source.notes, *notes))


def _digests(table: pd.DataFrame) -> dict[str, str]:
    return {str(name): _digest(column) for name, column in table.items()}


def _digest(column: pd.Series) -> str:
    if column.dtype.kind in "fi":
        content = column.to_numpy()
    else:
        content = pd.util.hash_pandas_object(column, index=False).to_numpy()
    return hashlib.sha256(np.ascontiguousarray(content).data).hexdigest()[:16]
