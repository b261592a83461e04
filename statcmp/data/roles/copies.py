"""Telling copied rows from independent patients who happen to share a row.

Repeats are counted in the table and in two shuffled versions of it, which hold no copies. One
shuffles each column within class. The other also keeps the columns' associations, since patients
whose symptoms go together share rows far more often than the first shuffle would have it. What both
miss, such as pupils who share a school's figures, shows in the rows that differ in one column only.
"""

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from statcmp.findings import Finding, Severity

NEIGHBOURS = 20
SHUFFLED_ROWS = 20_000
MAX_REGRESSORS = 50
MIN_LEFT_OUT, MAX_LEFT_OUT, LEFT_OUT_CELLS = 5, 100, 2_000_000  # columns probed for near copies
PROBED_PAIRS = 2000
# A column follows another, exactly or closely, if it has at most this share of the mismatches of chance.
FOLLOWING = (0.0, 0.5)
MIN_DISAGREEMENT = 0.25  # one near copy that differs in a rare flag must not explain a hundred copies
EXCESS = 1.5  # the ratio of the repeats to those of the plain shuffle
# The ratio of the repeats to those that near copies imply, which are too few if columns are correlated.
# Rows with different identifiers can still be copies that were numbered later, but that takes more evidence.
NEAR_EXCESS, NEAR_EXCESS_IF_TOLD_APART = 2.0, 8.0
MAX_DISAGREEMENT = 0.1  # relative to random pairs of rows
MIN_Z, STRONG_Z, STRONG_EXCESS = 2.0, 4.0, 1.2  # against the repeats expected
MIN_PASTED_ROWS = 20  # distinct rows; by chance all have even counts once in a million tables
MAX_SHUFFLES = 10
PROBED_ROWS = 20_000
Count = Callable[[np.ndarray], int]  # row patterns -> how many are repeats


def row_patterns(columns: Iterable[np.ndarray], n_rows: int) -> np.ndarray:
    """Number the distinct rows of integer columns, stopping as soon as all rows differ."""
    patterns = None
    for codes in columns:
        keys = codes if patterns is None else patterns * (int(codes.max()) + 1) + codes
        patterns, distinct = pd.factorize(keys)
        if len(distinct) == n_rows:
            break
    return np.arange(n_rows) if patterns is None else patterns


def _implied_by_near_copies(columns: list[np.ndarray]) -> float:
    """Return the repeats to expect by chance, given the rows that differ in one column only.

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
        """Hash rows as a sum over columns, so that a block's part can be subtracted."""
        hashes = np.zeros(len(distinct), dtype=np.uint64)
        for at in block:
            hashes += pd.util.hash_array(codes[at]) * multipliers[at]
        return hashes

    row_hashes, implied = hashed(range(len(codes))), [0.0]
    n_left_out = np.clip(LEFT_OUT_CELLS // len(distinct), MIN_LEFT_OUT, MAX_LEFT_OUT)
    for position in rng.permutation(np.flatnonzero((agreement > 0) & (agreement < 1)))[:n_left_out]:
        mismatches = _mismatches(codes, position)
        for block in {tuple(np.flatnonzero(mismatches <= limit * (1 - agreement))) for limit in FOLLOWING}:
            block_hashes = hashed(block)
            if rate := _agreement(pd.factorize(block_hashes)[0]):
                sizes = np.bincount(pd.factorize(row_hashes - block_hashes)[0])
                collisions = sizes - (1 - (1 - rate) ** sizes) / rate
                implied.append(collisions.sum() / max(1 - rate, MIN_DISAGREEMENT))
    return float(max(implied))


def _agreement(codes: np.ndarray) -> float:
    """Return the probability that two rows hold the same value."""
    counts = np.bincount(codes)
    return float(counts @ (counts - 1) / max(len(codes) * (len(codes) - 1), 1))


def _mismatches(codes: np.ndarray, position: int) -> np.ndarray:
    """Return how often each column differs between rows that agree in the column at `position`."""
    order = np.argsort(codes[position], kind="stable")
    ties = np.flatnonzero(np.diff(codes[position, order]) == 0)
    ties = ties[:: len(ties) // PROBED_PAIRS + 1]
    return (codes[:, order[ties]] != codes[:, order[ties + 1]]).mean(axis=1)


def _shuffle_within_class(
    columns: list[np.ndarray], y: np.ndarray, rng: np.random.Generator
) -> Iterator[np.ndarray]:
    """Yield each column permuted within the outcome's classes."""
    members = [np.flatnonzero(y == label) for label in np.unique(y)]
    for codes in columns:
        shuffled = np.empty_like(codes)
        for rows in members:
            shuffled[rows] = rng.permutation(codes[rows])
        yield shuffled


def _shuffle_with_associations(
    columns: list[np.ndarray], y: np.ndarray, rng: np.random.Generator
) -> Iterator[np.ndarray]:
    """Yield synthetic columns that keep the real ones' associations, by predictive mean matching.

    A column is regressed on the outcome and the columns before it. Each new row then takes its value
    from one of the real rows whose prediction has about the same rank.
    """
    n_rows, blocks = len(y), np.arange(len(y)) // NEIGHBOURS
    real = np.empty((min(len(columns), MAX_REGRESSORS) + 1, n_rows), dtype=np.float32)
    made = np.empty_like(real)
    real[0] = made[0] = (y - y.mean()) / y.std()
    for position, codes in enumerate(columns):
        known = min(position + 1, len(real))
        center, scale = codes.mean(), codes.std() or 1
        sample = real[:known, :: n_rows // SHUFFLED_ROWS + 1].astype(float)
        values = (codes[:: n_rows // SHUFFLED_ROWS + 1] - center) / scale
        slopes = np.linalg.solve(sample @ sample.T + 0.01 * np.eye(known), sample @ values).astype(np.float32)
        donors, recipients = (
            np.argsort(slopes @ x[:known] + 1e-4 * rng.random(n_rows)) for x in (real, made)
        )
        shuffled = np.empty_like(codes)
        shuffled[recipients] = codes[donors[np.argsort(blocks + rng.random(n_rows))]]
        slot = position % (len(real) - 1) + 1
        real[slot], made[slot] = (codes - center) / scale, (shuffled - center) / scale
        yield shuffled


@dataclass(frozen=True)
class Repeats:
    """Rows that equal another in every compared column, and the evidence that they are copies."""

    patterns: np.ndarray  # equal rows share a number
    count: int
    shuffled: float = 0.0  # repeats after the plain shuffle
    disagreement: float = 0.0  # how often equal rows differ in outcome, relative to random pairs
    implied: float = 0.0  # repeats that the near copies imply
    expected: float = np.inf  # repeats by chance, all things considered
    surplus_disagreement: float = np.inf  # the disagreement of the repeats beyond those expected
    is_pasted: bool = False  # the whole table stands several times
    are_told_apart: bool = False  # by a column that was not compared, such as a name

    @property
    def are_excessive(self) -> bool:
        return self.count > EXCESS * self.shuffled

    @property
    def z(self) -> float:
        """The z-score of the repeats against those expected by chance, or 0 if chance explains them."""
        if self.is_pasted:
            return np.inf
        near_excess = NEAR_EXCESS_IF_TOLD_APART if self.are_told_apart else NEAR_EXCESS
        if self.count <= max(self.expected, near_excess * self.implied):
            return 0.0
        variance = self.expected * (1 - self.expected / len(self.patterns))
        return (self.count - self.expected) / np.sqrt(max(variance, 0.05))

    @property
    def are_copies(self) -> bool:
        if self.is_pasted or (self.are_excessive and self.disagreement <= MAX_DISAGREEMENT):
            return self.z > MIN_Z
        # Copies among many chance repeats: the chance ones disagree, but the surplus does not.
        is_strong = self.z > STRONG_Z and self.count > STRONG_EXCESS * self.expected
        return is_strong and self.surplus_disagreement <= MAX_DISAGREEMENT


def find_repeats(table: pd.DataFrame, y: np.ndarray, others: pd.DataFrame | None = None) -> Repeats:
    """Count the rows that equal an earlier one, and weigh the evidence that they are copies.

    `others` holds the columns that are not compared, which may tell equal rows apart.
    """
    patterns = patterns_of(table)
    repeats = _weigh_evidence(table, y, patterns, _count_repeats)
    if others is None or not repeats.count:
        return repeats
    with_each = (row_patterns([patterns, _codes(column, sort=False)], len(y)) for _, column in others.items())
    return replace(repeats, are_told_apart=any(_count_repeats(own) == 0 for own in with_each))


def patterns_of(table: pd.DataFrame) -> np.ndarray:
    """Return a number for each row, which equal rows share."""
    return row_patterns((_codes(column, sort=False) for _, column in table.items()), len(table))


def compared_columns(table: pd.DataFrame, y: np.ndarray, excluded: Collection[str]) -> list[str]:
    """Return the columns on which to compare rows: all but any serial number that hides copies."""
    serial = [
        name
        for name, column in table.items()
        if (column.dtype.kind == "i" or name in excluded) and column.iloc[:PROBED_ROWS].is_unique
    ]
    rest = [name for name in table.columns if name not in serial]
    if serial and rest and (repeats := find_repeats(table[rest], y)).are_copies and repeats.z > STRONG_Z:
        return rest
    return list(table.columns)


def find_shared(table: pd.DataFrame, y: np.ndarray, n_first: int) -> tuple[Repeats, np.ndarray]:
    """Do as `find_repeats` for the rows from `n_first` on that equal one before it, and mark them."""

    def in_first(patterns: np.ndarray) -> np.ndarray:
        return np.isin(patterns[n_first:], patterns[:n_first])

    patterns = patterns_of(table)
    return _weigh_evidence(table, y, patterns, lambda patterns: int(in_first(patterns).sum())), in_first(
        patterns
    )


def copy_findings(repeats: Repeats, together: bool) -> list[Finding]:
    """Report the repeated rows, and whether they were kept `together`."""
    count, total = repeats.count, len(repeats.patterns)
    rows = "1 row is a copy of another" if count == 1 else f"{count:,} rows are copies of other rows"
    if together:
        message = (
            f"{rows}: only {total - count:,} of the {total:,} are distinct. Copies were kept together, "
            "on one side of every split, and count as one case in every interval."
        )
        remedy = "If they are different patients who happen to be alike, set `copies` to 'apart'."
        return [Finding("copied_rows", message, remedy)]
    if repeats.are_copies:
        message = f"{rows}, but `copies` is 'apart'. Models were tested on rows that they had seen."
        return [Finding("copies_split", message, "Leave `copies` at 'auto'.", Severity.CRITICAL)]
    if not repeats.are_excessive:
        return []
    is_unexplained = repeats.z > MIN_Z
    reason = "equal rows often differ in outcome" if is_unexplained else "chance explains that many"
    message = (
        f"Rows equal to an earlier row: {count:,} of {total:,}. "
        f"They were treated as different patients, since {reason}."
    )
    remedy = "If they are copies, set `copies` to 'together'."
    return [Finding("repeated_rows", message, remedy, Severity.WARNING if is_unexplained else Severity.NOTE)]


def _weigh_evidence(table: pd.DataFrame, y: np.ndarray, patterns: np.ndarray, count: Count) -> Repeats:
    """Compare the repeats that `count` finds in a table with those in shuffled versions of it."""
    observed = count(patterns)
    if not observed:
        return Repeats(patterns, 0)
    rng, n_rows = np.random.default_rng(0), len(y)
    shuffles = range(np.clip(SHUFFLED_ROWS // n_rows, 1, MAX_SHUFFLES))
    columns = [_codes(column, sort=True) for _, column in table.items()]
    plain = (row_patterns(_shuffle_within_class(columns, y, rng), n_rows) for _ in shuffles)
    shuffled = float(np.mean([count(own) for own in plain]))
    at_random = _disagreement(np.zeros_like(y), y)
    disagreement = _disagreement(patterns, y) / at_random
    if observed <= STRONG_EXCESS * shuffled:
        return Repeats(patterns, observed, shuffled, disagreement)

    def tally(patterns: np.ndarray) -> np.ndarray:
        """Count all repeats, and those whose outcome differs from that of the rows they equal."""
        return np.array([count(patterns), count(patterns) - count(row_patterns([patterns, y], n_rows))])

    alike = [list(_shuffle_with_associations(columns, y, rng)) for _ in shuffles]
    expected = np.mean([tally(row_patterns(made, n_rows)) for made in alike], axis=0)
    surplus, discordant = tally(patterns) - expected
    # A shuffle that makes too few near copies makes too few equal rows by at least as much.
    implied = _implied_by_near_copies(columns)
    shortfall = max((implied + 1) / (_implied_by_near_copies(alike[0]) + 1), 1)
    implied *= observed / _count_repeats(patterns)
    sizes = np.bincount(row_patterns([patterns, y], n_rows))
    return Repeats(
        patterns,
        observed,
        shuffled,
        disagreement,
        implied=implied,
        expected=max(expected[0] * shortfall, implied),
        surplus_disagreement=discordant / surplus / at_random if surplus > 0 else np.inf,
        is_pasted=bool(len(sizes) >= MIN_PASTED_ROWS and np.gcd.reduce(sizes) > 1),
    )


def _count_repeats(patterns: np.ndarray) -> int:
    return int(len(patterns) - patterns.max() - 1)


def _codes(column: pd.Series, *, sort: bool) -> np.ndarray:
    return (pd.factorize(column, sort=sort)[0] + 1).astype(np.int32)


def _disagreement(patterns: np.ndarray, y: np.ndarray) -> float:
    """Return the share of pairs of equal rows that differ in outcome."""
    equal, agreeing = np.bincount(patterns), np.bincount(row_patterns([patterns, y], len(y)))
    return float(1 - (agreeing @ (agreeing - 1)) / (equal @ (equal - 1)))
