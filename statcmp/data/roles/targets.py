"""The columns that may be the outcome, to offer when `target` is missing or wrong. None is ever chosen."""

import re

import pandas as pd

from statcmp.data.names import counted, detailed, find
from statcmp.data.roles.kinds import MANY_VALUES, words
from statcmp.errors import InputError, quoted, unknown_name

MOST_OFFERED = 6
OUTCOME_NAME = re.compile(
    r"\b(outcome|target|class|classification|label|y|diagnosis|status|event|response|result|disease"
    r"|death|dead|died|mortality|survived|relapse|recurrence|case)\b"
)
BACKGROUND_NAME = re.compile(r"\b(sex|gender|male|female|race|ethnicity)\b")


def target_column(target: object, table: pd.DataFrame) -> str:
    if (found := find(target, list(table.columns))) is not None:
        return found
    unknown = unknown_name("column", target, table.columns)
    near = re.search(r" Did you mean .*", str(unknown))
    raise InputError(f"Unknown column {str(target)!r}.{near[0] if near else ''} {offer(table)}")


def offer(table: pd.DataFrame) -> str:
    """A sentence that names the likely outcomes, and none of their values."""
    sizes = likely_outcomes(table)
    if sizes.empty:
        return f"No column has from 2 to {MANY_VALUES} classes. The columns are {quoted(table.columns)}."
    shown = {str(name): counted(size, "class", "classes") for name, size in sizes[:MOST_OFFERED].items()}
    rest = f" and {len(sizes) - len(shown):,} more" if len(sizes) > len(shown) else ""
    return f"Likely outcomes: {detailed(shown)}{rest}."


def likely_outcomes(table: pd.DataFrame) -> pd.Series:
    """The number of classes of each column that has a few, the likeliest first."""
    sizes = table.nunique()
    sizes = sizes[sizes.between(2, MANY_VALUES) & (sizes < table.count())]
    # Outcomes tend to stand last or first, among the columns that could be one if not among all.
    position = {name: at for at, name in enumerate(sizes.index)}

    def unlikeliness(name: str) -> tuple[bool | int, ...]:
        return (
            not OUTCOME_NAME.search(words(name)),
            bool(BACKGROUND_NAME.search(words(name))),
            name != table.columns[-1],
            position[name] not in (0, len(sizes) - 1),
            sizes[name] > 2,
            -position[name],
        )

    return sizes[sorted(sizes.index, key=unlikeliness)]
