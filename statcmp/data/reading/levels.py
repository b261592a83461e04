"""The levels of categorical columns: their order, and which spellings are the same level."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
import pandas as pd

from statcmp.data.names import NO, TYPOGRAPHY, YES, as_text, folded, tidy_name
from statcmp.data.provenance import Source, original_cells
from statcmp.data.reading.cells import PADDING

SYNONYMS = ((YES - {"on"}, NO - {"off"}), (frozenset({"male", "m"}), frozenset({"female", "f"})))
LETTERS = re.compile(r"[^\W\d_]+")
ALLELE_PAIR = re.compile(r"\b([^\W\d_]+)[^/]*/ ?\1(?![^\W\d_])")  # Lepr/lepr
BAND = re.compile(
    r"(?i)(?:(?P<below><=?|≤|under|below|less than|up to)|(?P<above>>=?|≥|over|above|more than))?[\s(\[$€£]*"
    r"(?P<bound>-?(?:[1-9][0-9]{0,2}(?:,[0-9]{3})+\b|[0-9]{1,30}(?:[.,][0-9]{1,2}\b|\.[0-9]+)?))"
)
SHORT_WORDS = frozenset({"no", "ja", "si", "ok", "of", "or", "to", "in", "on", "at", "ex", "up"})
MAX_LEVELS = 1_000


def level_keys(labels: Sequence[str]) -> list[str]:
    """Return a key for each label, equal for different spellings and for synonyms such as `Y` and `yes`."""
    plain = [folded(label) for label in labels]
    for first, second in SYNONYMS:
        is_one_letter = len(set(plain)) == 1 and len(plain[0]) == 1
        if set(plain) <= first | second and not is_one_letter:
            return [min(first if key in first else second) for key in plain]
    return spelling_keys(labels)


def spelling_keys(labels: Sequence[str]) -> list[str]:
    """Return a key for each label that ignores case in words, but not in symbols such as `Aa`."""
    runs = {run for label in labels for run in LETTERS.findall(label)}
    symbols = {run.casefold() for run in runs if _is_symbol(run)}
    symbols |= {allele for label in labels for allele in ALLELE_PAIR.findall(label.casefold())}

    def fold(run: re.Match[str]) -> str:
        return run[0] if run[0].casefold() in symbols else run[0].casefold()

    tidy = (re.sub(r"(?<=[^\W\d])\.$", "", tidy_name(label).translate(TYPOGRAPHY)) for label in labels)
    return [LETTERS.sub(fold, label) for label in tidy]


def _is_symbol(letters: str) -> bool:
    """Tell whether case matters in these letters: they are short, paired as genotypes, or mixed in case."""
    if letters not in (letters.lower(), letters.upper(), letters.capitalize()):
        return True
    lower = letters.lower()
    if len(lower) == 2:
        return lower.isascii() and lower not in SHORT_WORDS
    return len(lower) == 1 or lower[::2] == lower[1::2]


def match_levels(known: Sequence[str], labels: Sequence[str]) -> list[str | None]:
    """Return, for each of a later table's labels, the `known` level that it spells, or None."""
    keys = level_keys([*known, *labels])
    by_meaning = _unique(keys[: len(known)], known)
    # A spreadsheet drops the zeros of `01`, and pandas writes `1.0`.
    whole_numbers = [level for level in known if folded(level).isdecimal() and level not in labels]
    by_number = _unique([folded(level) for level in whole_numbers], whole_numbers)
    exact = set(known)
    return [
        label if label in exact else by_meaning.get(key) or by_number.get(folded(label))
        for label, key in zip(labels, keys[len(known) :], strict=True)
    ]


def _unique(keys: Sequence[str], levels: Sequence[str]) -> dict[str, str]:
    uses = Counter(keys)
    return {key: level for key, level in zip(keys, levels, strict=True) if uses[key] == 1}


def count_positions(positions: np.ndarray, n_levels: int) -> np.ndarray:
    """Count the rows at each level. The position -1 marks a missing cell, which is not counted."""
    return np.bincount(positions + 1, minlength=n_levels + 1)[1:]


def make_categorical(positions: np.ndarray, labels: Sequence[str], *, keep_order: bool) -> pd.Categorical:
    """Make a Categorical from positions in `labels` (-1 if missing), merging spellings of one level.

    Each level gets its commonest spelling. Past the limit on levels the labels are identifiers or prose, and
    are left as they are.
    """
    counts = count_positions(positions, len(labels))
    used = np.flatnonzero(counts)
    names = pd.Index(labels, dtype="str")[used]
    if len(used) > MAX_LEVELS:
        places, levels = names.factorize(sort=not keep_order)
    else:
        merged = _commonest_spellings([tidy_name(name) for name in names], counts[used])
        levels = list(dict.fromkeys(merged)) if keep_order else sorted(set(merged), key=natural_order)
        place_of = {level: place for place, level in enumerate(levels)}
        places = [place_of[name] for name in merged]
    codes = np.full(len(labels) + 1, -1, dtype=np.min_scalar_type(-len(labels) - 1))
    codes[used] = places
    return pd.Categorical.from_codes(codes.take(positions), pd.Index(levels, dtype="str"), validate=False)


def _commonest_spellings(labels: list[str], counts: np.ndarray) -> list[str]:
    """Return, for each label, the commonest one that means the same. Ties go alphabetically."""
    keys = level_keys(labels)
    commonest: dict[str, str] = {}
    for _, label, key in sorted(zip(-counts, labels, keys, strict=True)):
        commonest.setdefault(key, label)
    return [commonest[key] for key in keys]


def natural_order(label: str) -> tuple[float, int, list[object], str]:
    """Return a sort key that puts `stage 2` before `stage 10`, and `<10` before `10-20`."""
    parts = re.split("([0-9]{1,30})", label.casefold())
    by_parts: list[object] = [int(part) if position % 2 else part for position, part in enumerate(parts)]
    if not (band := BAND.match(label)):
        return np.inf, 0, by_parts, label
    bound = float(re.sub(r",(?=\d{3}\b)", "", band["bound"]).replace(",", "."))
    return bound, bool(band["above"]) - bool(band["below"]), by_parts, label


def as_categorical(column: pd.Series) -> pd.Series:
    """Return any typed column as categories with text levels. Numbers keep their order."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        counts = count_positions(column.cat.codes.to_numpy(np.intp), len(column.cat.categories))
        return column if counts.all() else column.cat.remove_unused_categories()
    positions, values = pd.factorize(column, sort=True)
    levels = pd.Index([as_text(value) for value in values], dtype="str")
    return pd.Series(pd.Categorical.from_codes(positions, levels), index=column.index, name=column.name)


def as_written(column: pd.Series, source: Source) -> pd.Series:
    """Return a column as categories of its original spellings, in which `250.1` and `250.10` differ.

    `column` is from the table of `typed_table`, and may hold only some of its rows, under their index there.
    """
    cells = original_cells(column, source)
    positions, values = pd.factorize(cells, sort=isinstance(cells.dtype, pd.CategoricalDtype))
    spellings = pd.Series([as_text(value).strip(PADDING) for value in np.asarray(values)], dtype="str")
    if column.dtype.kind in "fi":
        spellings = _without_padding_zeros(spellings, source)
        numbers = column.groupby(positions).first().drop(-1, errors="ignore").to_numpy()  # one per spelling
        levels = spellings.iloc[np.lexsort((spellings, numbers))].unique()  # by number, then by spelling
    elif isinstance(cells.dtype, pd.CategoricalDtype):
        levels = spellings.unique()
    else:
        levels = sorted(spellings.unique(), key=natural_order)
    levels = pd.Index(levels, dtype="str")
    codes = np.append(levels.get_indexer(spellings), -1)[positions]
    return pd.Series(pd.Categorical.from_codes(codes, levels), index=column.index, name=column.name)


def _without_padding_zeros(spellings: pd.Series, source: Source) -> pd.Series:
    """Drop the `.0` that programs give whole numbers, or the zero that `read_sheet` adds."""
    if source.is_workbook:
        return spellings.str.replace(r"([.,]\d{3})0$", r"\1", regex=True)
    return spellings.str.removesuffix(".0") if spellings.str.endswith(".0").all() else spellings
