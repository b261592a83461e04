"""What a comparison keeps of its fits, besides their predictions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import pandas as pd

from statcmp.data.dataset import Dataset
from statcmp.data.names import match
from statcmp.errors import InputError
from statcmp.evaluation.engine.lineup.accounts import Account
from statcmp.evaluation.engine.lineup.entrants import Entrant
from statcmp.findings import Finding

if TYPE_CHECKING:
    from statcmp.models.stored.model import FinalModel

CHOSEN_COLUMNS = ["model", "repeat", "fold", "setting", "value"]
TIME_COLUMNS = ["fits", "reused", "seconds", "seconds_per_fit"]


@dataclass(frozen=True, repr=False, eq=False)
class Fitted:
    """Empty for models that were fitted elsewhere.

    Attributes
    ----------
    chosen : a row for each tuned setting in each fold: model, repeat, fold, setting and value.
    fit_times : by model: its fits, how many were `reused` from the cache, and the seconds that they took
        on one core, with any search and the predictions.
    """

    accounts: Mapping[str, Account] = field(default_factory=dict)
    details: Mapping[str, Sequence[Mapping[str, Any]]] = field(default_factory=dict)  # by model and fit
    findings: tuple[Finding, ...] = ()
    chosen: pd.DataFrame = field(default_factory=lambda: pd.DataFrame(columns=CHOSEN_COLUMNS))
    fit_times: pd.DataFrame = field(default_factory=lambda: pd.DataFrame(columns=TIME_COLUMNS))
    entrants: Mapping[str, Entrant] = field(default_factory=dict)
    dataset: Dataset | None = None  # the rows learnt from
    seed: int = 0
    array_width: int | None = None  # if they came as an array

    @property
    def descriptions(self) -> dict[str, str]:
        return {name: account.description for name, account in self.accounts.items()}

    @property
    def kinds(self) -> dict[str, str | None]:
        """The named model that each model is, or is like; None if there is none."""
        return {name: account.family for name, account in self.accounts.items()}

    @property
    def n_predictors(self) -> dict[str, int]:
        return {name: len(account.predictors) for name, account in self.accounts.items()}

    def refit(self, name: str) -> "FinalModel":
        """The model fitted to all rows, and tuned on them. It predicts from a raw table, in its labels."""
        from statcmp.evaluation.engine.lineup.refit import refit

        if self.dataset is None:
            raise InputError("These models were fitted elsewhere, so they cannot be fitted again here.")
        entrant = self.entrants[match("model", name, self.entrants)]
        return refit(entrant, self.dataset, self.seed, self.array_width)


def choices_in(details: Mapping[str, Any]) -> dict[str, Any]:
    """What one fit chose: tuned settings, the perceptron's size and the terms of a stepwise selection."""
    own = {name: details[name] for name in ("hidden_units", "selected") if name in details}
    return {**details.get("chosen", {}), **own}


def without_own_threshold(details: Mapping[str, Any]) -> dict[str, Any]:
    """Drop the threshold that a fit chose, since the analysis's `threshold` was used instead."""
    chosen = {name: value for name, value in details.get("chosen", {}).items() if name != "threshold"}
    return {**details, "chosen": chosen}


def chosen_table(
    details: Mapping[str, Sequence[Mapping[str, Any]]], n_main: int, n_folds: int
) -> pd.DataFrame:
    rows = [
        (model, position // n_folds + 1, position % n_folds + 1, setting, value)
        for model, fits in details.items()
        for position, fit in enumerate(fits[:n_main])
        for setting, value in choices_in(fit).items()
    ]
    # As objects, the values keep their types: 4 stays 4 beside 0.1, and None stays None.
    table = pd.DataFrame(rows, columns=CHOSEN_COLUMNS, dtype=object)
    return table.astype({"model": "str", "repeat": int, "fold": int, "setting": "str"})
