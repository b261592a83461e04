"""How often the copies rule says yes: on simulated and on published tables, with and without added copies.

Run: python benchmarks/copies_rule.py [simulated tables per design]
"""

import sys
import zlib
from itertools import product

import numpy as np
import pandas as pd
from r_tables import real_tables

from statcmp.data.reading import typed_table
from statcmp.data.roles.copies import compared_columns, find_repeats
from statcmp.data.roles.kinds import ColumnKind, kind_of

STRUCTURES = ("one factor", "three factors", "chain", "subtypes")
SHAPES = ((200, 16), (500, 10), (500, 16), (2000, 16))
OUTCOMES = {"noisy": 1.5, "nearly certain": 30.0}  # log odds per standard deviation of the risk score
COPIED_SHARES = (0.0, 0.1, 0.3)
KNOWN_FALSE_FINDS = ("strep_tb", "alitoconfirmation")  # seen beforehand, so never held out


def symptoms(structure: str, n_rows: int, n_columns: int, rng: np.random.Generator) -> np.ndarray:
    """Correlated yes/no symptoms of independent patients."""
    noise = rng.normal(size=(n_rows, n_columns))
    if structure == "chain":
        for column in range(1, n_columns):
            noise[:, column] = 0.8 * noise[:, column - 1] + 0.6 * noise[:, column]
        latent = noise
    elif structure == "subtypes":
        latent = rng.choice([-1.0, 1.0], (4, n_columns))[rng.integers(4, size=n_rows)] + 0.8 * noise
    else:
        n_factors = 1 if structure == "one factor" else 3
        latent = 0.8 * rng.normal(size=(n_rows, n_factors))[:, np.arange(n_columns) % n_factors] + 0.6 * noise
    return (latent > rng.uniform(-0.2, 0.9, n_columns)).astype(int)


def simulate(n_tables: int) -> pd.DataFrame:
    rng, verdicts = np.random.default_rng(2026), []
    designs = product(OUTCOMES, COPIED_SHARES, STRUCTURES, SHAPES, range(n_tables))
    for outcome, share, structure, (n_rows, n_columns), _ in designs:
        n_patients = round(n_rows * (1 - share))
        X = symptoms(structure, n_patients, n_columns, rng)
        score = X @ rng.uniform(0.5, 1.5, n_columns)
        log_odds = OUTCOMES[outcome] * (score - np.median(score)) / score.std()
        y = (log_odds + rng.logistic(size=n_patients) > 0).astype(int)
        rows = np.concatenate([np.arange(n_patients), rng.integers(n_patients, size=n_rows - n_patients)])
        verdicts.append((outcome, share, find_repeats(pd.DataFrame(X[rows]), y[rows]).are_copies))
    return pd.DataFrame(verdicts, columns=["outcome", "copied share", "found"])


def published() -> pd.DataFrame:
    """Each table as it is, and with rows repeated whole. The rule was developed on one half alone."""
    verdicts = []
    for real in real_tables():
        table = typed_table(real.frame[real.frame[real.target].notna()])[0]
        y, rows = pd.factorize(table.pop(real.target))[0], np.arange(len(table))
        measures = [name for name in table if kind_of(table[name]) == ColumnKind.MEASURE]
        if not measures:
            continue
        compared, drawn = (
            compared_columns(table[measures], y, ()),
            np.random.default_rng(0).choice(rows, len(rows)),
        )
        added = {
            "as it is": drawn[:0],
            "1 row": drawn[:1],
            "5%": drawn[: len(rows) // 19],
            "30%": drawn[: len(rows) * 3 // 7],
            "all": rows,
        }
        found = {"half": ("development", "held-out")[is_held_out(real.name)]}
        for name, copies in added.items():
            taken = table.iloc[np.r_[rows, copies]]
            found[name] = find_repeats(
                taken[compared], y[np.r_[rows, copies]], taken.drop(columns=compared)
            ).are_copies
        verdicts.append(found)
    return pd.DataFrame(verdicts)


def is_held_out(name: str) -> bool:
    """By the item's name, so that a table that two packages ship falls in one half."""
    item = name.split("/")[1].lower()
    return item not in KNOWN_FALSE_FINDS and zlib.crc32(item.encode()) % 2 == 1


if __name__ == "__main__":
    simulated = simulate(int(sys.argv[1]) if len(sys.argv) > 1 else 10)
    print(
        simulated.groupby(["outcome", "copied share"], sort=False)
        .mean()
        .to_string(float_format="{:.0%}".format),
        flush=True,
    )
    by_half = published().groupby("half")
    print(by_half.sum().assign(tables=by_half.size()).to_string())
