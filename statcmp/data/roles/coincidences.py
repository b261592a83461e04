"""How often the rows of different people would be equal by chance. Columns are given as codes from 0."""

from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd

NEIGHBOURS = 20
SHUFFLED_ROWS = 20_000
MOST_REGRESSORS = 50
FEWEST_LEFT_OUT, MOST_LEFT_OUT, LEFT_OUT_CELLS = 5, 100, 2_000_000  # a large table gets a sample of columns
PROBED_PAIRS = 2000
# A column follows another, exactly or closely, if it has at most this share of the mismatches of chance.
FOLLOWING = (0.0, 0.5)
LEAST_DISAGREEMENT = 0.25  # one near copy that differs in a rare flag must not explain a hundred copies


def row_patterns(columns: Iterable[np.ndarray], n_rows: int) -> np.ndarray:
    """Number the distinct rows, stopping as soon as all rows differ."""
    patterns = None
    for codes in columns:
        keys = codes if patterns is None else patterns * (int(codes.max()) + 1) + codes
        patterns, distinct = pd.factorize(keys)
        if len(distinct) == n_rows:
            break
    return np.arange(n_rows) if patterns is None else patterns


def implied_by_near_copies(columns: list[np.ndarray]) -> float:
    """The repeats to expect, given the distinct rows that differ in one column only.

    Rows that agree in all other columns by chance agree in this one too, at its usual rate. Copying
    makes no such rows. A column is left out together with those that follow it, as a square follows age.
    """
    rng = np.random.default_rng(0)
    # In random order, or neighbours in a sorted table would make every column seem determined.
    distinct = rng.permutation(np.unique(row_patterns(columns, len(columns[0])), return_index=True)[1])
    codes = np.array([column[distinct] for column in columns])
    agreement = np.array([_agreement(column) for column in codes])
    multipliers = rng.integers(2**63, size=len(codes), dtype=np.uint64)

    def hashed(block: Iterable[int | np.intp]) -> np.ndarray:
        """A sum over columns, so that a block's part can be taken out of the rows' hashes."""
        hashes = np.zeros(len(distinct), dtype=np.uint64)
        for at in block:
            hashes += pd.util.hash_array(codes[at]) * multipliers[at]
        return hashes

    row_hashes, implied = hashed(range(len(codes))), [0.0]
    n_left_out = np.clip(LEFT_OUT_CELLS // len(distinct), FEWEST_LEFT_OUT, MOST_LEFT_OUT)
    for position in rng.permutation(np.flatnonzero((agreement > 0) & (agreement < 1)))[:n_left_out]:
        mismatches = _mismatches(codes, position)
        for block in {tuple(np.flatnonzero(mismatches <= limit * (1 - agreement))) for limit in FOLLOWING}:
            block_hashes = hashed(block)
            if rate := _agreement(pd.factorize(block_hashes)[0]):
                sizes = np.bincount(pd.factorize(row_hashes - block_hashes)[0])
                collisions = sizes - (1 - (1 - rate) ** sizes) / rate
                implied.append(collisions.sum() / max(1 - rate, LEAST_DISAGREEMENT))
    return float(max(implied))


def _agreement(codes: np.ndarray) -> float:
    """The chance that two rows hold the same value."""
    counts = np.bincount(codes)
    return float(counts @ (counts - 1) / max(len(codes) * (len(codes) - 1), 1))


def _mismatches(codes: np.ndarray, position: int) -> np.ndarray:
    """For each column, how often it differs between two rows that agree in the column at `position`."""
    order = np.argsort(codes[position], kind="stable")
    ties = np.flatnonzero(np.diff(codes[position, order]) == 0)
    ties = ties[:: len(ties) // PROBED_PAIRS + 1]
    return (codes[:, order[ties]] != codes[:, order[ties + 1]]).mean(axis=1)


def shuffled_in_class(
    columns: list[np.ndarray], y: np.ndarray, rng: np.random.Generator
) -> Iterator[np.ndarray]:
    members = [np.flatnonzero(y == label) for label in np.unique(y)]
    for codes in columns:
        shuffled = np.empty_like(codes)
        for rows in members:
            shuffled[rows] = rng.permutation(codes[rows])
        yield shuffled


def shuffled_among_alike(
    columns: list[np.ndarray], y: np.ndarray, rng: np.random.Generator
) -> Iterator[np.ndarray]:
    """Build new rows a column at a time, by predictive mean matching.

    A column is regressed on the outcome and the columns before it. Each new row then takes its value
    from one of the real rows whose prediction has about the same rank.
    """
    n_rows, blocks = len(y), np.arange(len(y)) // NEIGHBOURS
    real = np.empty((min(len(columns), MOST_REGRESSORS) + 1, n_rows), dtype=np.float32)
    made = np.empty_like(real)
    real[0] = made[0] = (y - y.mean()) / y.std()
    for position, codes in enumerate(columns):
        known = min(position + 1, len(real))
        center, scale = codes.mean(), codes.std() or 1
        sample = real[:known, :: n_rows // SHUFFLED_ROWS + 1].astype(float)
        values = (codes[:: n_rows // SHUFFLED_ROWS + 1] - center) / scale
        slopes = np.linalg.solve(sample @ sample.T + 0.01 * np.eye(known), sample @ values).astype(np.float32)
        donors, takers = (np.argsort(slopes @ x[:known] + 1e-4 * rng.random(n_rows)) for x in (real, made))
        shuffled = np.empty_like(codes)
        shuffled[takers] = codes[donors[np.argsort(blocks + rng.random(n_rows))]]
        slot = position % (len(real) - 1) + 1
        real[slot], made[slot] = (codes - center) / scale, (shuffled - center) / scale
        yield shuffled
