"""Substitutions, by which the user declares that some text, code or blank stands for another value.

They serve detection limits (`<0.01 = 0.005`), skipped questions and tick boxes (`blank = 0`), value labels
(`1 = mild; 2 = severe`) and the order of levels (`mild; severe`).
"""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from statcmp.data.names import MIN_CELL_COUNT, counted, folded, listed, match, split_column_name, tidy_name
from statcmp.data.provenance import OriginalColumn, Source, original_cells, spellings_of, with_notes
from statcmp.data.reading.column_types import ColumnTyper, is_mixed
from statcmp.data.reading.levels import as_categorical, count_positions, spelling_keys
from statcmp.data.reading.missing_codes import (
    match_any_code,
    match_range,
    matches_code,
    parse_numbers,
    parse_range,
)
from statcmp.errors import MAX_NAMES_LISTED, InputError, unknown_name

BLANK = ""  # an empty cell on the left of a substitution, and a missing value on its right
LIMIT = re.compile(r"[<>≤≥]=?\s*(?P<bound>\d{1,6}(?:[.,]\d{1,6})?)")
Substitutions = Mapping[str, Mapping[str, str]]  # column -> text -> value


def substitutions_by_column(given: object, names: Sequence[str]) -> dict[str, dict[str, str]]:
    """Parse `substitutions`: a mapping by column, or entries such as `troponin: <0.01 = 0.005`."""
    parsed: dict[str, dict[str, str]] = {}
    for name, entry in entries_by_column("substitutions", given, names):
        parsed.setdefault(name, {}).update(parse_substitutions(entry, name))
    return parsed


def entries_by_column(parameter: str, given: object, names: Sequence[str]) -> Iterator[tuple[str, object]]:
    """Pair each entry of a parameter, such as `age: 0 thru 120`, with its column."""
    for entry in [given] if isinstance(given, Mapping) else listed(given):
        if isinstance(entry, Mapping):
            yield from ((match(f"column in `{parameter}`", name, names), own) for name, own in entry.items())
            continue
        name, text = split_column_name(str(entry), ":", names)
        if name is None:
            if ":" in text:
                raise unknown_name(f"column in `{parameter}`", text.partition(":")[0].strip(), names)
            raise InputError(f"In `{parameter}`, begin {entry!r} with a column's name and a colon.")
        # papermill passes several columns' entries as one text.
        pieces = re.split(r"(?<=[;,])", str(entry))
        starts = [at for at, piece in enumerate(pieces) if split_column_name(piece, ":", names)[0]]
        if len(starts) > 1 and starts[0] == 0:
            parts = ["".join(pieces[: starts[1]])[:-1], "".join(pieces[starts[1] :])]
            yield from entries_by_column(parameter, parts, names)
        else:
            yield name, text


def parse_substitutions(given: object, column: str) -> dict[str, str]:
    """Parse one column's substitutions: a mapping, a list, or text with semicolons between them."""
    if isinstance(given, Mapping):
        pairs = list(given.items())
    else:
        entries = given.split(";") if isinstance(given, str) else listed(given)
        pairs = [_split_pair(entry) for entry in entries if str(entry).strip()]
    parsed: dict[str, str] = {}
    for text, value in ((_parse_side(a, "blank"), _parse_side(b, "missing")) for a, b in pairs):
        if parsed.setdefault(text, value) != value:
            raise InputError(f"The substitutions of {column!r} give {text or 'blank'!r} two values.")
    return parsed


def _split_pair(entry: object) -> tuple[object, object]:
    """Split `text = value`. A lone level stands for itself, and the sign in `<=5` splits nothing."""
    parts = re.split(r"(?<![<>])=", entry) if isinstance(entry, str) else [entry]
    if len(parts) > 2:
        raise InputError(f"Put semicolons between the substitutions in {str(entry).strip()!r}.")
    return parts[0], parts[-1]


def _parse_side(value: object, for_blank: str) -> str:
    if isinstance(value, bool | np.bool_):  # as YAML reads yes and no
        return "yes" if value else "no"
    is_blank = value is None or value != value or folded(value) in ("blank", for_blank)
    return BLANK if is_blank else tidy_name(value)


def substitutions_text(substitutions: Mapping[str, str]) -> str:
    """Write one column's substitutions as `parse_substitutions` reads them."""
    return "; ".join(
        text if text and text == value else f"{text or 'blank'} = {value or 'missing'}"
        for text, value in substitutions.items()
    )


def matching_texts(spellings: pd.Index, texts: Sequence[str], as_written: bool = False) -> np.ndarray:
    """Return, for each spelling, the position of the text that it matches, or -1.

    A text may be a range. With `as_written`, `250.10` does not match `250.1`.
    """
    if not texts:
        return np.full(len(spellings), -1)
    numbers, found = parse_numbers(spellings), np.full(len(spellings), -1)
    for position, text in reversed(list(enumerate(texts))):
        is_exact = as_written and not parse_range(text)
        found[spellings == f"{text}.0" if is_exact else matches_code(numbers, text.replace("−", "-"))] = (
            position
        )
    words = np.flatnonzero(np.isnan(numbers))
    keys = [re.sub(r"\s", "", key).replace(",", ".") for key in spelling_keys([*texts, *spellings[words]])]
    position_of = {key: position for position, key in enumerate(keys[: len(texts)])}
    found[words] = [position_of.get(key, -1) for key in keys[len(texts) :]]
    exact = pd.Index(texts, dtype="str").get_indexer(spellings)
    return np.where(exact >= 0, exact, found)


def with_substitutions(
    table: pd.DataFrame,
    source: Source,
    substitutions: Substitutions,
    missing: Mapping[str, Sequence[str]],
    as_written: Collection[str] = (),
) -> tuple[pd.DataFrame, Source]:
    """Make the substitutions in a typed table, in which the columns `as_written` stay categories.

    A cell with one of the codes for `missing` is not blank.
    """
    table = table.copy(deep=False)
    for name, given in substitutions.items():
        codes = source.codes.get(name, {})
        own = _with_labels_and_codes(given, codes)
        positions, spellings = spellings_of(table[name], source)
        hits = matching_texts(spellings, list(own), name in as_written)[positions]
        if BLANK in own:
            is_blank = blank_cells(table[name], source, missing.get(name, ()))
            hits[(hits < 0) & is_blank] = list(own).index(BLANK)
        rest = table[name].mask(hits >= 0)
        column = table[name] = _combine(rest if name in as_written else _retype(rest, source), hits, own)
        if column.dtype == "category":
            labels = {text: value for text, value in own.items() if value and re.fullmatch(r"-?\d+", text)}
            codes = {code: own.get(label, label) for code, label in codes.items()} | labels
        source = replace(
            with_notes(source, _notes(name, own, hits)),
            codes=source.codes | {name: codes},
            substitutions=source.substitutions | {name: own},
            written=source.written | {name: OriginalColumn(column, column)},
        )
    return table, source


def _with_labels_and_codes(given: Mapping[str, str], codes: Mapping[str, str]) -> dict[str, str]:
    """Extend a substitution for a labelled code to its label, and the other way round."""
    other_name = {**codes, **{label: code for code, label in codes.items()}}
    texts, own = list(given), dict(given)
    for name, at in zip(other_name, matching_texts(pd.Index(other_name, dtype="str"), texts), strict=True):
        if at >= 0:
            own.setdefault(other_name[name], given[texts[at]])
    return own


def blank_cells(column: pd.Series, source: Source, missing: Sequence[str]) -> np.ndarray:
    """Mark the missing cells of a typed column, except those that hold a code for missing."""
    name = str(column.name)
    codes, labels = [*source.missing.get(name, ()), *missing], source.codes.get(name, {})
    positions, spellings = spellings_of(column, source)
    is_code = match_any_code(spellings, [*codes, *(labels.get(code, code) for code in codes)])
    return column.isna().to_numpy() & ~is_code[positions]


def as_if_blank(column: pd.Series, substitutions: Mapping[str, str]) -> pd.Series:
    """Mark the cells that are missing, or hold the value that a blank stands for."""
    if not (value := substitutions.get(BLANK)):
        return column.isna()
    typed_value = parse_numbers(pd.Index([value]))[0] if column.dtype.kind in "fi" else value
    return column.isna() | (column == typed_value)


def _retype(rest: pd.Series, source: Source) -> pd.Series:
    """Type the cells that no substitution replaces, which may now all be numbers."""
    if rest.dtype.kind in "fi":
        return rest
    cells, name = original_cells(rest, source), str(rest.name)
    if cells.dtype == "category" and not np.isnan(parse_numbers(pd.Index(cells.dropna().unique()))).any():
        cells = cells.astype("str")
    return ColumnTyper(source.options.get("decimal")).table({name: cells})[name]


def _combine(rest: pd.Series, hits: np.ndarray, own: Mapping[str, str]) -> pd.Series:
    """Combine the substituted values with the `rest` of the column, as numbers if all are."""
    values = pd.Index([*own.values(), BLANK], dtype="str")
    numbers, is_used = parse_numbers(values), np.isin(np.arange(len(values)), hits) & (values != BLANK)
    is_order = BLANK not in own and list(own) == list(own.values())
    are_numbers = not np.isnan(numbers[is_used]).any() and not is_order
    if are_numbers and rest.dtype.kind in "fi":
        numbers = np.where(hits >= 0, numbers[hits], rest.astype(float))
        return pd.Series(numbers, rest.index, name=rest.name)
    given = pd.Series(values[hits], rest.index).replace(BLANK, np.nan)
    if are_numbers and is_mixed(rest):
        return rest.fillna(given).rename(rest.name)
    rest = as_categorical(rest)
    levels = pd.Index(dict.fromkeys([*values[values != BLANK], *rest.cat.categories]), dtype="str")
    merged = pd.Categorical(given.fillna(rest.astype("str")), levels).remove_unused_categories()
    return pd.Series(merged, rest.index, name=rest.name)


def _notes(name: str, own: Mapping[str, str], hits: np.ndarray) -> list[str]:
    """Describe the substitutions made, except those of so few cells that they might identify a patient."""
    counts = count_positions(hits, len(own))
    made = [
        f"{repr(text) if text else 'a blank'} as {repr(value) if value else 'missing'} ({counted(n, 'cell')})"
        for (text, value), n in zip(own.items(), counts, strict=True)
        if text != value and n >= MIN_CELL_COUNT
    ]
    return [f"Read in {name!r}: {', '.join(made[:MAX_NAMES_LISTED])}."] if made else []


def check_substitutions(before: pd.Series, after: pd.Series, own: Mapping[str, str]) -> None:
    """Refuse substitutions that miss a column's levels altogether, or label only some of its numbers."""
    if before.dtype.kind in "fi":
        if unclear := [text for text in own if match_range(text) and not parse_range(text)]:
            raise InputError(f"Write the range {unclear[0]!r} of {before.name!r} without commas.")
        for limit in filter(None, map(LIMIT.fullmatch, own)):
            bound = float(limit["bound"].replace(",", "."))
            if (before < bound if limit[0][0] in "<≤" else before > bound).any():
                raise InputError(
                    f"No cell of {before.name!r} holds the text {limit[0]!r}. To replace its numbers, "
                    "write a range such as '40 thru hi'."
                )
    if after.dtype != "category":
        return
    name, is_named = before.name, after.isin(list(own.values()))
    if before.dtype == "category" and BLANK not in own and before.equals(after) and not is_named.any():
        raise InputError(f"The substitutions of {name!r} name none of its values. Check their spelling.")
    is_number = ~np.isnan(parse_numbers(after.cat.categories))
    unlabelled = after.isin(after.cat.categories[is_number]) & ~is_named
    if before.dtype != "category" and unlabelled.any():
        raise InputError(
            f"The substitutions make {name!r} a category, but give no label for the number in data row "
            f"{unlabelled.argmax() + 1:,}. Label every code, or list it in `missing`."
        )
